// String columns, dictionary to dictionary: no row's text is ever decoded.
import { isUtf8 } from "node:buffer";
import { encodeValues, type CodedData, type ColumnData } from "../../core/batch.ts";
import { rowOfValues, type Value } from "../../core/values.ts";
import { viewOf } from "../input/chunks.ts";
import { ByteDictionary, grown } from "../rows/byte-dictionary.ts";
import { damaged } from "./bytes.ts";
import { gather, pickRows, type ColumnSource, type OpenColumn, type Rows } from "./column.ts";
import { checkIndex, readStringDictionary, textsOf, type ByteList } from "./lists.ts";
import {
  readCompressedIntLists,
  readCompressedInts,
  readPlainIntLists,
  readPlainInts,
  type IntLists,
} from "./numbers.ts";

/** UTF-8 sorts as UTF-16 does, except that characters from U+E000 come after those that take a surrogate pair. */
const utf16Rank = (byte: number): number => (byte === 0xee || byte === 0xef ? byte + 16 : byte);

/** Whether the entry that ends at `middle` sorts before the one that starts there. */
function isAscending(bytes: Uint8Array, start: number, middle: number, end: number): boolean {
  let [a, b] = [start, middle];
  while (a < middle && b < end && bytes[a] === bytes[b]) [a, b] = [a + 1, b + 1];
  return b < end && (a === middle || utf16Rank(bytes[a]!) < utf16Rank(bytes[b]!));
}

const isContinuation = (byte: number | undefined): boolean => (byte! & 0xc0) === 0x80;

/** The dictionary's entries as the rows of a column. */
function entriesOf(list: ByteList): CodedData {
  const [ids, offsets] = [new Uint32Array(list.length), new Uint32Array(list.length + 2)];
  let [bytes, size, isInOrder] = [new Uint8Array(1024), 1, true];
  for (let index = 0; index < list.length; index++) {
    const entry = list.at(index);
    if (entry === null) continue;
    const [start, end] = [offsets[size]!, offsets[size]! + entry.length];
    if (end > bytes.length) bytes = grown(bytes, end);
    bytes.set(entry, start);
    isInOrder &&= !isContinuation(entry[0]) && (size === 1 || isAscending(bytes, offsets[size - 1]!, start, end));
    ids[index] = size++;
    offsets[size] = end;
  }
  const dictionary = {
    codec: "text",
    offsets: offsets.slice(0, size + 1),
    bytes: bytes.slice(0, offsets[size]),
  } as const;
  // Java writes half a surrogate pair as a question mark, which leaves entries out of order, and may repeat one.
  return isInOrder && isUtf8(dictionary.bytes)
    ? { kind: "coded", ids, dictionary }
    : encodeValues(textsOf(list), "text");
}

/** Overwrites `ids`, which are Druid's. */
export function codedStrings(list: ByteList, ids: Uint32Array): CodedData {
  const entries = entriesOf(list);
  for (let row = 0; row < ids.length; row++) ids[row] = entries.ids[checkIndex(ids[row]!, list.length)]!;
  return { ...entries, ids };
}

/** Each distinct list of ids is made into a value once. */
function codedLists(list: ByteList, { offsets, values }: IntLists, rows: Rows): ColumnData {
  const [texts, lists, view] = [textsOf(list), new ByteDictionary(), viewOf(new Uint8Array(values.buffer))];
  const distinct: Value[] = [null];
  const indexes = rows.map((row) => {
    const [start, end] = [offsets[row]!, offsets[row + 1]!];
    if (start > end || end > values.length) throw damaged("a row's values lie outside its column");
    const index = lists.idOf(view, 4 * start, 4 * end);
    if (index === distinct.length)
      distinct.push(rowOfValues(Array.from(values.subarray(start, end), (id) => texts[checkIndex(id, texts.length)]!)));
    return index;
  });
  return gather(encodeValues(distinct, "json"), indexes);
}

const [SINGLE_VALUE, MULTI_VALUE, COMPRESSED, WITH_FLAGS] = [0, 1, 2, 3];
const [MULTI_VALUE_FLAGS, NO_INDEX_FLAG] = [3, 4];

/** The indexes that follow the ids, spatial ones included, are not read. */
export function openStrings(source: ColumnSource): OpenColumn {
  const { reader, files, isLittle, rows: count } = source;
  const version = reader.version("a string column", SINGLE_VALUE, MULTI_VALUE, COMPRESSED, WITH_FLAGS);
  const flags = version >= COMPRESSED ? reader.int() : version;
  const [multiValue, isCompressed] = [(flags & MULTI_VALUE_FLAGS) !== 0, version === COMPRESSED];
  function read(rows: Rows): ColumnData {
    const list = readStringDictionary(reader, files, isLittle);
    if (multiValue) {
      const lists = isCompressed ? readCompressedIntLists(reader, source, count) : readPlainIntLists(reader, count);
      return codedLists(list, lists, rows);
    }
    const ids = isCompressed ? readCompressedInts(reader, source, count) : readPlainInts(reader, count);
    return pickRows(codedStrings(list, ids), rows);
  }
  return { type: "STRING", multiValue, sortsAlike: !multiValue, isUnindexed: (flags & NO_INDEX_FLAG) !== 0, read };
}
