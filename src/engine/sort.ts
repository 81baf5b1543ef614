// Sorting batches. Every key becomes an unsigned 64-bit number, so that one radix sort serves all types.
import {
  dictionarySize,
  encodeValues,
  entryReader,
  findColumn,
  valuesOfColumn,
  type Batch,
  type BatchColumn,
  type CodedData,
  type ColumnData,
} from "../core/batch.ts";
import { castToString } from "../core/cast.ts";
import { indexesBelow } from "../core/search.ts";
import { compareValues, LONG_MIN, type Value } from "../core/values.ts";
import { stringComparator, type StringOrder } from "../expression/comparators.ts";
import { withArena, type Arena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import type { SortKey } from "../plan/stage.ts";
import { rowsBetween, takeRows } from "./batches.ts";

function comparatorFor(order: StringOrder | null): (a: Value, b: Value) => number {
  if (!order) return compareValues;
  const compare = stringComparator(order);
  const byElement = (a: Value, b: Value): number => {
    if (!Array.isArray(a) || !Array.isArray(b)) return compare(castToString(a), castToString(b));
    for (let i = 0; i < Math.min(a.length, b.length); i++) {
      const result = byElement(a[i]!, b[i]!);
      if (result !== 0) return result;
    }
    return a.length - b.length;
  };
  return byElement;
}

/** Ids that order as the values do. Text ids already do. */
function ranks(data: CodedData, order: StringOrder | null): CodedData {
  const { dictionary, ids } = data;
  if (dictionary.codec === "text" && (order ?? "lexicographic") === "lexicographic") return data;
  const values = indexesBelow(dictionarySize(dictionary)).map(entryReader(dictionary));
  const compare = comparatorFor(order);
  const sorted = indexesBelow(values.length).sort((a, b) => compare(values[a]!, values[b]!));
  const rankOf = new Uint32Array(values.length);
  for (let i = 1; i < sorted.length; i++) {
    rankOf[sorted[i]!] = rankOf[sorted[i - 1]!]! + Number(compare(values[sorted[i - 1]!]!, values[sorted[i]!]!) !== 0);
  }
  return { ...data, ids: ids.map((id) => rankOf[id]!) };
}

function sortableData(column: BatchColumn, order: StringOrder | null): ColumnData {
  if (column.data.kind === "coded") return ranks(column.data, order);
  if (order === null || order === "numeric") return column.data;
  return ranks(
    encodeValues(
      valuesOfColumn(column).map((value) => castToString(value, column.type)),
      "text",
    ),
    order,
  );
}

/** Loads a sort key for each row. A null number ties with the least number, and `loadNullFlags` breaks that tie. */
function loadKeys(arena: Arena, data: ColumnData, rows: number, descending: boolean): Ptr {
  const { kernels } = arena;
  const keys = data.kind === "coded" ? arena.allocate(rows * 8) : arena.copyIn(data.values);
  if (data.kind === "coded") kernels.unpackLongs(arena.copyIn(data.ids), 4, 0n, rows, keys);
  if (data.kind === "double") kernels.doublesToOrdered(keys, rows, keys);
  if (data.kind !== "coded" && data.nulls) kernels.fillMasked(keys, arena.copyIn(data.nulls), rows, LONG_MIN, keys);
  kernels.flipBits(keys, rows, descending ? ~LONG_MIN : LONG_MIN);
  return keys;
}

/** A sort key together with the column that it is. Nulls are least, and a column that is absent is all nulls. */
export type Ranking = Omit<SortKey, "column"> & { by: BatchColumn | undefined };

export const inOrderOf = (by: BatchColumn | undefined, descending = false): Ranking => ({
  by,
  descending,
  order: null,
});

function loadNullFlags(arena: Arena, nulls: Uint8Array, descending: boolean): Ptr {
  const keys = arena.allocate(nulls.length * 8);
  arena.kernels.unpackLongs(arena.copyIn(nulls), 1, 0n, nulls.length, keys);
  arena.kernels.flipBits(keys, nulls.length, descending ? 0n : -1n);
  return keys;
}

/** Each loader writes one key for every row to the arena. Rows sort by these keys, most significant first. */
export const sortKeyLoaders = (arena: Arena, rankings: readonly Ranking[], rows: number): (() => Ptr)[] =>
  rankings.flatMap(({ by, order, descending }) => {
    if (!by) return [];
    const load = (): Ptr => loadKeys(arena, sortableData(by, order), rows, descending);
    const { data } = by;
    return data.kind !== "coded" && data.nulls ? [() => loadNullFlags(arena, data.nulls!, descending), load] : [load];
  });

function sortAll(rankings: readonly Ranking[], count: number): Uint32Array {
  return withArena((arena) => {
    const { kernels } = arena;
    const [rows, spareRows, keys] = [arena.allocate(count * 4), arena.allocate(count * 4), arena.allocate(count * 8)];
    const ties = arena.array(Uint8Array, count).fill(1).byteOffset;
    kernels.countUp(rows, count);
    for (const load of sortKeyLoaders(arena, rankings, count)) {
      const tied = arena.scope(() => {
        const loaded = load();
        kernels.gatherLongs(loaded, 8, 0n, rows, count, keys);
        return kernels.sortTies(keys, rows, ties, count, loaded, spareRows);
      });
      if (tied === 0) break;
    }
    return arena.copyOut(Uint32Array, rows, count);
  });
}

/** The rows that the first key alone does not rule out of the first `limit`. */
function topKCandidates({ by, order, descending }: Ranking, count: number, limit: number): Uint32Array {
  return withArena((arena) => {
    const keys = loadKeys(arena, sortableData(by!, order), count, descending);
    const rows = arena.allocate(count * 4);
    return arena.copyOut(
      Uint32Array,
      rows,
      arena.kernels.leastRows(keys, count, limit, arena.allocate(limit * 8), rows),
    );
  });
}

/** The first `limit` of `count` rows in order; ties keep their places. */
export function rankedRows(count: number, given: readonly Ranking[], limit: number): Uint32Array {
  const rankings = given.filter(({ by }) => by);
  const wanted = Math.min(limit, count);
  if (rankings.length === 0 || wanted === 0 || count === 1) return rowsBetween(0, wanted);
  if (wanted * 4 > count) return sortAll(rankings, count).subarray(0, wanted);

  const rows = topKCandidates(rankings[0]!, count, wanted);
  const { columns } = takeRows({ rows: count, columns: rankings.map(({ by }) => by!) }, rows);
  const order = sortAll(
    rankings.map((ranking, index) => ({ ...ranking, by: columns[index] })),
    rows.length,
  );
  return order.subarray(0, wanted).map((position) => rows[position]!);
}

export const rankingsOf = (batch: Batch, keys: readonly SortKey[]): Ranking[] =>
  keys.map((key) => ({ ...key, by: findColumn(batch, key.column) }));

export const sortedRows = (batch: Batch, keys: readonly SortKey[], limit = Infinity): Uint32Array =>
  rankedRows(batch.rows, rankingsOf(batch, keys), limit);

export const sortBatch = (batch: Batch, keys: readonly SortKey[], limit = Infinity): Batch =>
  takeRows(batch, sortedRows(batch, keys, limit));

export const ascending = (column: string): SortKey => ({ column, descending: false, order: null });
