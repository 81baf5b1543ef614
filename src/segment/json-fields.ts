// The commonest fields of a JSON column are stored again as columns of their own, so that a query on one field reads
// neither the other fields nor any JSON text.
import { columnOfValues, dictionarySize, entryReader } from "../core/batch.ts";
import type { BatchColumn, CodedData, ColumnData } from "../core/batch.ts";
import { JSON_TYPE, type ColumnType } from "../core/types.ts";
import { isJsonObject, type Value } from "../core/values.ts";

const MAX_FIELDS = 256;
const MAX_PATH_LENGTH = 256;
/** How JSON text writes a lone surrogate, which the header could not hold. */
const HALF_A_PAIR = /\\ud[89a-f]/;

/** Visits each field that is neither null nor an object. Its `key` is its path, as JSON text less the brackets. */
function visitFields(value: Value, key: string, visit: (key: string, value: Value) => void): void {
  if (value === null) return;
  if (!isJsonObject(value)) {
    if (key !== "") visit(key, value);
    return;
  }
  for (const name in value) visitFields(value[name]!, `${key}${key && ","}${JSON.stringify(name)}`, visit);
}

function typeOf(value: Value): ColumnType {
  if (typeof value === "bigint") return "LONG";
  if (typeof value === "number") return "DOUBLE";
  return typeof value === "string" && value.isWellFormed() ? "STRING" : JSON_TYPE;
}

/** Expands a column with one row per distinct document to one with a row per table row. */
function spread(data: ColumnData, sourceOf: Uint32Array, documents: Uint32Array): ColumnData {
  const rows = documents.length;
  if (data.kind === "coded") {
    const ids = new Uint32Array(rows);
    for (let row = 0; row < rows; row++) ids[row] = data.ids[sourceOf[documents[row]!]!]!;
    return { ...data, ids };
  }
  const [from, to, nulls] = [new Int32Array(data.values.buffer), new Int32Array(rows * 2), new Uint8Array(rows)];
  for (let row = 0; row < rows; row++) {
    const source = sourceOf[documents[row]!]!;
    to[2 * row] = from[2 * source]!;
    to[2 * row + 1] = from[2 * source + 1]!;
    nulls[row] = data.nulls![source]!;
  }
  return data.kind === "long"
    ? { kind: "long", values: new BigInt64Array(to.buffer), nulls }
    : { kind: "double", values: new Float64Array(to.buffer), nulls };
}

type FieldColumn = BatchColumn & { path: string[] };

/** A field whose values are not all of one scalar type is itself JSON, so no value changes on the way. */
function* fieldColumns(name: string, { ids, dictionary }: CodedData, keys: readonly string[]): Generator<FieldColumn> {
  if (keys.length === 0) return;
  const [size, document] = [dictionarySize(dictionary), entryReader(dictionary)];
  const fields = new Map(keys.map((key) => [key, { documents: [0], values: [null] as Value[] }]));
  for (let id = 1; id < size; id++) {
    visitFields(document(id), "", (key, value) => {
      const field = fields.get(key);
      field?.documents.push(id);
      field?.values.push(value);
    });
  }

  for (const [key, { documents, values }] of fields) {
    const firstType = typeOf(values[1]!);
    const type = values.every((value) => value === null || typeOf(value) === firstType) ? firstType : JSON_TYPE;
    const sourceOf = new Uint32Array(size);
    for (const [source, id] of documents.entries()) sourceOf[id] = source;
    const column = columnOfValues({ name, type, multiValue: false }, values);
    yield { ...column, data: spread(column.data, sourceOf, ids), path: JSON.parse(`[${key}]`) as string[] };
  }
}

/** The documents are parsed twice, because holding them all parsed would take many times their size. */
export function jsonFields(name: string, data: CodedData): { columns: Iterable<FieldColumn>; areAll: boolean } {
  const document = entryReader(data.dictionary);
  const rowsOf = new Uint32Array(dictionarySize(data.dictionary));
  for (let row = 0; row < data.ids.length; row++) rowsOf[data.ids[row]!]!++;
  const rowsWith = new Map<string, number>();
  for (let id = 1; id < rowsOf.length; id++) {
    if (rowsOf[id]! > 0)
      visitFields(document(id), "", (key) => rowsWith.set(key, (rowsWith.get(key) ?? 0) + rowsOf[id]!));
  }
  const commonest = [...rowsWith]
    .filter(([key]) => key.length <= MAX_PATH_LENGTH && !HALF_A_PAIR.test(key))
    .sort(([, a], [, b]) => b - a)
    .slice(0, MAX_FIELDS);
  return {
    columns: fieldColumns(
      name,
      data,
      commonest.map(([key]) => key),
    ),
    areAll: commonest.length === rowsWith.size,
  };
}
