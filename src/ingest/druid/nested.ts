// `auto` and JSON columns. Their parts are internal files of their own, whose names start with the column's.
import { columnOfValues, type CodedData, type ColumnData } from "../../core/batch.ts";
import { storedJson } from "../../core/json.ts";
import { isArrayType, isComplexType, JSON_TYPE, parseColumnType, type ColumnType } from "../../core/types.ts";
import { emptyObject, isJsonObject, type JsonObject, type Value } from "../../core/values.ts";
import { parseJsonPath, type PathStep } from "../../expression/json-path.ts";
import { JSON_EXPANSION } from "../build/spill.ts";
import { viewOf } from "../input/chunks.ts";
import { ByteDictionary } from "../rows/byte-dictionary.ts";
import { fitValue } from "../rows/fit.ts";
import { readNullFlags } from "./bitmaps.ts";
import { readBlobColumn } from "./blobs.ts";
import { ByteReader, damaged, unknown } from "./bytes.ts";
import { gather, pickRows, type ColumnSource, type OpenColumn, type Rows } from "./column.ts";
import {
  checkIndex,
  readFixedIndexed,
  readFrontCoded,
  readGenericIndexed,
  readStringDictionary,
  textsOf,
} from "./lists.ts";
import { readCompressedInts, readPlainInts } from "./numbers.ts";
import { numericColumn } from "./numeric-columns.ts";
import { parseSmile } from "./smile.ts";
import { codedStrings } from "./strings.ts";

/** `name` is what the names of the column's files start with. */
export type NamedSource = ColumnSource & { name: string };

const partOf = ({ files, name }: NamedSource, part: string): ByteReader => files.read(`${name}.__${part}`);

const stringsOf = (source: NamedSource) =>
  readStringDictionary(partOf(source, "stringDictionary"), source.files, source.isLittle);

const idsOf = (source: NamedSource): Uint32Array =>
  readCompressedInts(partOf(source, "encodedColumn"), source, source.rows);

/** Gives the value of an id. Ids number the strings, the longs, the doubles and then the arrays, which are lists of ids. */
function valuesById(source: NamedSource): (id: number) => Value {
  const { isLittle } = source;
  const arrays = partOf(source, "arrayDictionary");
  arrays.version("a dictionary of arrays", 0);
  const dictionaries = [
    { list: stringsOf(source), read: (entry: ByteReader): Value => entry.text(entry.remaining) },
    { list: readFixedIndexed(partOf(source, "longDictionary"), 8, isLittle), read: (entry) => entry.long(isLittle) },
    {
      list: readFixedIndexed(partOf(source, "doubleDictionary"), 8, isLittle),
      read: (entry) => entry.double(isLittle),
    },
    { list: readFrontCoded(arrays, { width: 4, isIncremental: true, isLittle }), read: elementsOf },
  ] satisfies { list: unknown; read: (entry: ByteReader) => Value }[];
  const scalars = dictionaries.slice(0, -1).reduce((sum, { list }) => sum + list.length, 0);
  function elementsOf(entry: ByteReader): Value {
    return Array.from({ length: entry.remaining / 4 }, () => valueOf(checkIndex(entry.count(isLittle), scalars)));
  }
  function valueOf(id: number): Value {
    let index = id;
    for (const { list, read } of dictionaries) {
      const entry = index < list.length ? list.at(index) : undefined;
      if (entry !== undefined) return entry && read(new ByteReader(entry));
      index -= list.length;
    }
    throw damaged(`it refers to entry ${id}, which its dictionaries lack`);
  }
  return valueOf;
}

/** A column of arrays, or of mixed types. Each value is cast to the column's type, as Druid's SQL casts it. */
function readVariants(source: NamedSource, type: ColumnType, rows: Rows): ColumnData {
  const [ids, valueOf, indexOfId] = [idsOf(source), valuesById(source), new Map<number, number>()];
  const distinct: Value[] = [];
  const indexes = rows.map((row) => {
    const id = ids[row]!;
    if (!indexOfId.has(id)) indexOfId.set(id, distinct.push(fitValue(valueOf(id), type)) - 1);
    return indexOfId.get(id)!;
  });
  return gather(columnOfValues({ name: source.name, type, multiValue: false }, distinct).data, indexes);
}

/** Documents are kept only as text, since parsed ones take many times the memory. */
function codedDocuments(rows: Rows, documentAt: (row: number) => Value): CodedData {
  const texts = new ByteDictionary();
  const ids = rows.map((row) => {
    const document = documentAt(row);
    const text = document === null ? undefined : Buffer.from(storedJson(document));
    return text ? texts.idOf(viewOf(text), 0, text.length) : 0;
  });
  const { dictionary, newIds } = texts.sorted();
  return { kind: "coded", ids: ids.map((id) => id && newIds[id]!), dictionary: { ...dictionary, codec: "json" } };
}

const JSON_COLUMN = { type: JSON_TYPE, multiValue: false, sortsAlike: false } as const;

/** A JSON column that keeps each document whole. Its fields' own columns then add nothing. */
export function openDocuments(source: NamedSource): OpenColumn {
  const blobs = readBlobColumn(`${source.name}.__raw`, source, source.rows);
  function documentAt(row: number): Value {
    const bytes = blobs.at(row)!;
    return bytes.length === 0 ? null : parseSmile(bytes);
  }
  return { ...JSON_COLUMN, blobBytes: blobs.bytes * JSON_EXPANSION, read: (rows) => codedDocuments(rows, documentAt) };
}

/** The rows, among those wanted, in which a field has a value, and the id of each value. `next` is the first not yet used. */
type Field = { path: PathStep[]; rows: Rows; ids: Uint32Array; next: number };

const COMPRESSED_IDS = 2;

function readField(source: NamedSource, path: string, index: number, wanted: Rows): Field {
  const reader = partOf(source, `field_${index}`);
  const version = reader.version("a field of a JSON column", 0, COMPRESSED_IDS, 3);
  reader.skip(4);
  const list = readFixedIndexed(reader, 4, source.isLittle);
  const ownIds = Array.from({ length: list.length }, (_, i) =>
    new ByteReader(list.at(i) ?? Buffer.alloc(4)).count(source.isLittle),
  );
  // A field of numbers has them twice, and these are the sizes of the other copy.
  reader.skip(reader.count(source.isLittle) + reader.count(source.isLittle));
  const ids =
    version === COMPRESSED_IDS ? readCompressedInts(reader, source, source.rows) : readPlainInts(reader, source.rows);
  const idAt = (row: number): number => ownIds[checkIndex(ids[row]!, ownIds.length)]!;
  const rows = wanted.filter((row) => idAt(row) !== 0);
  return { path: parseJsonPath(path), rows, ids: rows.map(idAt), next: 0 };
}

/** An index past this could only come from a damaged path, and would fill the memory with nulls. */
const MAX_ARRAY_INDEX = 2 ** 16;

function withValueAt(parent: Value | undefined, [step, ...rest]: PathStep[], value: Value): Value {
  if (step === undefined) return value;
  if (typeof step === "string") {
    const object: JsonObject = parent !== undefined && isJsonObject(parent) ? parent : emptyObject();
    object[step] = withValueAt(object[step], rest, value);
    return object;
  }
  const array = Array.isArray(parent) ? parent : [];
  while (array.length <= checkIndex(step >>> 0, MAX_ARRAY_INDEX)) array.push(null);
  array[step] = withValueAt(array[step], rest, value);
  return array;
}

/** A JSON column that keeps only its fields, from which Druid too puts each document together. */
function openFields(source: NamedSource): OpenColumn {
  const { reader, files, isLittle, name, bitmapType } = source;
  const paths = textsOf(readStringDictionary(reader, files, isLittle));
  function read(rows: Rows): ColumnData {
    const bitmap = files.has(`${name}.__nullIndex`) ? partOf(source, "nullIndex") : undefined;
    const nulls = bitmap && readNullFlags(bitmap.take(bitmap.count()), bitmapType, source.rows);
    const [valueOf, fields] = [
      valuesById(source),
      paths.map((path, index) => readField(source, path ?? "", index, rows)),
    ];
    return codedDocuments(rows, (row) => {
      let document: Value = emptyObject();
      for (const field of fields)
        if (field.rows[field.next] === row)
          document = withValueAt(document, field.path, valueOf(field.ids[field.next++]!));
      return nulls?.[row] ? null : document;
    });
  }
  // Nothing tells the documents' size, so each is taken to have up to 64 fields of 32 bytes.
  return { ...JSON_COLUMN, blobBytes: source.rows * Math.min(paths.length, 64) * 32, read };
}

/** Druid sorts an auto column's longs as doubles, which cannot tell all of these apart. */
function hasWideLongs(source: NamedSource): boolean {
  const { length, at } = readFixedIndexed(partOf(source, "longDictionary"), 8, source.isLittle);
  const ends = length > 1 ? [at(1)!, at(length - 1)!] : [];
  return ends.some((entry) => !Number.isSafeInteger(Number(new ByteReader(entry).long(source.isLittle))));
}

/** Druid's nestedCommonFormat. */
export function openAuto(given: ColumnSource): OpenColumn {
  const { reader, files, logicalType, isVariantType } = given;
  reader.version("an auto column", 0);
  const source = { ...given, name: reader.text(reader.vbyte()) };
  const type = parseColumnType(logicalType ?? "");
  if (type === undefined || type === "FLOAT") throw unknown("an auto column of the type", logicalType ?? "");
  if (isComplexType(type) || type.includes("COMPLEX") || type.includes("<ARRAY"))
    return files.has(`${source.name}.__raw`) ? openDocuments(source) : openFields(source);
  if (isVariantType || isArrayType(type))
    return { type, multiValue: false, sortsAlike: false, read: (rows) => readVariants(source, type, rows) };
  if (type === "STRING") {
    const read = (rows: Rows) => pickRows(codedStrings(stringsOf(source), idsOf(source)), rows);
    return { type, multiValue: false, sortsAlike: true, read };
  }
  // The first of a number's indexes has its null rows.
  const column = numericColumn(source, type, () => [
    partOf(source, type === "LONG" ? "longColumn" : "doubleColumn"),
    readGenericIndexed(partOf(source, "valueIndexes"), files).at(0),
  ]);
  return { ...column, sortsAlike: type === "DOUBLE" || !hasWideLongs(source) };
}
