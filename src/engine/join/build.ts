// The build side of a hash join: its rows and their table, in memory that all actors share.
import {
  asBuffer,
  batchBytes,
  dictionarySize,
  entryReader,
  type Batch,
  type BatchColumn,
  type ColumnData,
  type LongData,
} from "../../core/batch.ts";
import { indexEntries, type EntryIndex } from "../../core/dictionary-index.ts";
import { indexesBelow } from "../../core/search.ts";
import { sortedLongList, valueList } from "../../expression/filters/value-list.ts";
import { longBounds, scratch, withArena } from "../../kernels/arena.ts";
import type { KeyBounds } from "../../plan/key-filters.ts";
import type { Join } from "../../plan/stage.ts";
import { withConcatenated } from "../batches.ts";
import { openBatch, totalRows, type BatchRef } from "../exchange/batch-ref.ts";
import { buildHashTable, bytesOfTable, rankKeys, type HashTable, type KeyRanks } from "./hash-table.ts";
import { keyColumn, keyWords, singleValued } from "./keys.ts";

export type BuildSide = {
  /** If the join pads rows, there is one more than `rows`, which is all nulls. */
  batch: Batch;
  rows: number;
  table: HashTable;
  /** For each key that is a string, its dictionary. */
  indexes: (EntryIndex | undefined)[];
  /** Probes flag the rows that they match, if the join keeps any of this side's by that. */
  matched: Uint8Array | null;
  bytes: number;
};

/** A longer list takes more time to make and to look rows up in than the probe that it spares. */
const MAX_LISTED_KEYS = 2 ** 19;
/** The same for keys that are strings, or integers far apart. */
const MAX_SORTED_KEYS = 2 ** 16;

type SharedArrayType<A> = {
  new (buffer: SharedArrayBuffer, byteOffset: number, length: number): A;
  BYTES_PER_ELEMENT: number;
};

/** Hands out parts of the buffer, and new shared memory once that is full. `newBytes` counts the latter. */
function sharedMemory(buffer: SharedArrayBuffer) {
  let [top, newBytes] = [0, 0];
  function array<A>(type: SharedArrayType<A>, length: number): A {
    const [start, bytes] = [top, length * type.BYTES_PER_ELEMENT];
    if (start + bytes > buffer.byteLength) {
      newBytes += bytes;
      return new type(new SharedArrayBuffer(bytes), 0, length);
    }
    top += Math.ceil(bytes / 8) * 8;
    return new type(buffer, start, length);
  }
  function copy<A extends ArrayBufferView & { length: number }>(type: SharedArrayType<A>, from: A): A {
    const to = array(type, from.length);
    asBuffer(to).set(asBuffer(from));
    return to;
  }
  return { array, copy, newBytes: () => newBytes };
}

function sharedData(data: ColumnData, { copy }: ReturnType<typeof sharedMemory>): ColumnData {
  if (data.kind === "coded") {
    const { codec, offsets, bytes } = data.dictionary;
    return {
      ...data,
      ids: copy(Uint32Array, data.ids),
      dictionary: { codec, offsets: copy(Uint32Array, offsets), bytes: copy(Uint8Array, bytes) },
    };
  }
  const nulls = data.nulls && copy(Uint8Array, data.nulls);
  return data.kind === "long"
    ? { ...data, nulls, values: copy(BigInt64Array, data.values) }
    : { ...data, nulls, values: copy(Float64Array, data.values) };
}

/** The distinct values of a LONG column, ascending. Undefined if listing them would take a long sort. */
function distinctLongs(data: LongData, rows: number, known: KeyRanks | null): BigInt64Array | undefined {
  const ranks =
    known ?? rankKeys(keyWords([{ data, matchesNull: false }], rows), rows, (length) => scratch(Int32Array, length));
  if (!ranks) {
    const sorted =
      rows > MAX_SORTED_KEYS
        ? undefined
        : data.values
            .slice(0, rows)
            .filter((_, row) => !data.nulls?.[row])
            .sort();
    return sorted?.filter((value, index) => value !== sorted[index - 1]);
  }
  const [{ counts, least }, keys] = [ranks, scratch(BigInt64Array, ranks.keys)];
  const words = new Int32Array(keys.buffer, keys.byteOffset, 2 * keys.length);
  for (let at = 0, word = 0; at < counts.length; at += 2) {
    for (let bits = counts[at]!; bits !== 0; bits &= bits - 1, word += 2)
      words[word + 1] = (words[word] = least + at * 16 + 31 - Math.clz32(bits & -bits)) >> 31;
  }
  return keys;
}

/** `ranks` are those of this key, if the table has them. */
function boundsOf({ type, data }: BatchColumn, rows: number, ranks: KeyRanks | null): KeyBounds | null {
  if (data.kind === "coded") {
    const [entry, size] = [entryReader(data.dictionary), dictionarySize(data.dictionary)];
    const values = size > MAX_SORTED_KEYS ? null : valueList(indexesBelow(size).slice(1).map(entry));
    return { type, least: entry(Math.min(1, size - 1)), greatest: entry(size - 1), values };
  }
  if (data.kind === "double") return null;
  const keys = ranks && ranks.keys > MAX_LISTED_KEYS ? undefined : distinctLongs(data, rows, ranks);
  // Nulls are held as zeros, which only widen the bounds.
  const [least = null, greatest = null] = keys
    ? [keys[0], keys.at(-1)]
    : withArena((arena) => longBounds(arena.locate(data.values), rows));
  const isWorthListing = keys && least !== null && keys.length <= MAX_LISTED_KEYS && greatest! - least >= keys.length;
  return { type, least, greatest, values: isWorthListing ? sortedLongList(keys) : null };
}

type Building = { join: Join; inputs: BatchRef[]; wantsBounds: boolean; buffer: SharedArrayBuffer };

/** Builds the side in `buffer`. What does not fit there gets shared memory of its own, which `newBytes` counts. */
export function buildSide({ join, inputs, wantsBounds, buffer }: Building) {
  const [rows, memory] = [totalRows(inputs), sharedMemory(buffer)];
  const zeros = (length: number): Int32Array => memory.array(Int32Array, length).fill(0);
  const padding = join.givesPairs && join.keeps.probe ? [{ rows: 1, columns: [] }] : [];
  const batch = withConcatenated([...inputs.map(openBatch), ...padding], (all) => ({
    rows: all.rows,
    columns: all.columns.map((column) => {
      const own = join.keys.some(({ build }) => build === column.name) ? singleValued(column) : column;
      return { ...own, data: sharedData(own.data, memory) };
    }),
  }));
  const keyColumns = join.keys.map((key) => ({ ...key, data: keyColumn(batch, key.build, key).data }));
  const table = buildHashTable(keyWords(keyColumns, rows), rows, zeros);
  const side: BuildSide = {
    batch,
    rows,
    table,
    indexes: keyColumns.map(({ data }) => (data.kind === "coded" ? indexEntries(data.dictionary, zeros) : undefined)),
    matched: join.keeps.build ? memory.array(Uint8Array, rows).fill(0) : null,
    bytes: batchBytes(batch) + bytesOfTable(table),
  };
  const bounds = join.keys.map((key) =>
    wantsBounds && !key.matchesNull
      ? boundsOf(keyColumn(batch, key.build, key), rows, join.keys.length === 1 ? table.ranks : null)
      : null,
  );
  return { side, bounds, newBytes: memory.newBytes() };
}
