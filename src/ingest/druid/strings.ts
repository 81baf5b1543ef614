// String columns, dictionary to dictionary: no row's text is ever decoded.
import { isUtf8 } from "node:buffer";
import { encodeValues, type CodedData, type ColumnData, type Dictionary } from "../../core/batch.ts";
import { rowOfValues, type Value } from "../../core/values.ts";
import { viewOf } from "../input/chunks.ts";
import { ByteDictionary, grown } from "../rows/byte-dictionary.ts";
import { damaged } from "./bytes.ts";
import { gather, pickRows, type ColumnSource, type OpenColumn, type Rows } from "./column.ts";
import { checkIndex, forEachEntry, readStringDictionary, textsOf, type ByteList } from "./lists.ts";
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
  let a = start;
  let b = middle;
  for (; a < middle && b < end && bytes[a] === bytes[b]; b++) a++;
  return b < end && (a === middle || utf16Rank(bytes[a]!) < utf16Rank(bytes[b]!));
}

const isContinuation = (byte: number): boolean => (byte & 0xc0) === 0x80;

/** Java writes half a surrogate pair as a question mark, which leaves entries out of order, and may repeat one. */
function isInOrder({ offsets, bytes }: Dictionary): boolean {
  for (let id = 2; id + 1 < offsets.length; id++)
    if (!isAscending(bytes, offsets[id - 1]!, offsets[id]!, offsets[id + 1]!) || isContinuation(bytes[offsets[id]!]!))
      return false;
  return isUtf8(bytes);
}

function copyBytes(source: Uint8Array, start: number, end: number, target: Uint8Array, to: number): number {
  if (end - start > 64) target.set(source.subarray(start, end), to);
  else for (let from = start, at = to; from < end; from++) target[at++] = source[from]!;
  return to + end - start;
}

/** The dictionary's entries as the rows of a column. */
function entriesOf(list: ByteList): CodedData {
  const [ids, offsets] = [new Uint32Array(list.length), new Uint32Array(list.length + 2)];
  const filled = { bytes: new Uint8Array(16 * list.length), size: 1 };
  forEachEntry(list, (index, source, start, end) => {
    const id = (ids[index] = filled.size++);
    const needed = offsets[id]! + end - start;
    if (needed > filled.bytes.length) filled.bytes = grown(filled.bytes, needed);
    offsets[id + 1] = copyBytes(source, start, end, filled.bytes, offsets[id]!);
  });
  const { bytes, size } = filled;
  const dictionary: Dictionary = {
    codec: "text",
    offsets: offsets.subarray(0, size + 1),
    bytes: bytes.subarray(0, offsets[size]),
  };
  return isInOrder(dictionary) ? { kind: "coded", ids, dictionary } : encodeValues(textsOf(list), "text");
}

function renumber(ids: Uint32Array, newIds: Uint32Array): void {
  for (let row = 0; row < ids.length; row++) ids[row] = newIds[checkIndex(ids[row]!, newIds.length)]!;
}

/** Overwrites `ids`, which are Druid's. */
export function codedStrings(list: ByteList, ids: Uint32Array): CodedData {
  const entries = entriesOf(list);
  renumber(ids, entries.ids);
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
