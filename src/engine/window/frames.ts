// Where each row's partition, peers and frame start and end, among rows that are sorted by the window's keys.
import { cellReader, findColumn, type Batch } from "../../core/batch.ts";
import { firstIndex } from "../../core/search.ts";
import { compareValues, type Value } from "../../core/values.ts";
import { exprColumns, type Expr } from "../../expression/ast.ts";
import { scratch, threadArena } from "../../kernels/arena.ts";
import type { WindowStep } from "../../plan/stage.ts";
import { isValueBound, type FrameBound } from "../../plan/window.ts";
import type { RowRange } from "../engine.ts";
import { keyWords, type KeyWords } from "../join/keys.ts";

/** Rows are alike at the level `partition` if they share PARTITION BY's values, and are `peers` if ORDER BY's too. */
export type Level = "partition" | "peers";

/** For each row, the first of those that are like it, and the first after them. */
export type Runs = { starts: Int32Array; ends: Int32Array };

/** The rows that a task has, of which it gives those in `range`. `position` is the first's among all the window's. */
export type Sorted = { batch: Batch; runs: Record<Level, Runs>; range: RowRange; position: number };

export const keysAt = ({ partitionBy, orderBy }: WindowStep, level: Level): string[] =>
  level === "partition" ? partitionBy : [...partitionBy, ...orderBy.map(({ column }) => column)];

export const ownKeyWords = (batch: Batch, names: string[]): KeyWords =>
  keyWords(
    names
      .flatMap((name) => findColumn(batch, name) ?? [])
      .map(({ data }) => ({ data, matchesNull: data.kind === "coded" || data.nulls !== null })),
    batch.rows,
  );

export function runsOf(batch: Batch, names: string[]): Runs {
  const [{ rows }, { words, width }] = [batch, ownKeyWords(batch, names)];
  const arena = threadArena();
  const [starts, ends] = [arena.array(Int32Array, rows), arena.array(Int32Array, rows)];
  arena.scope(() => arena.kernels.findRuns(arena.locate(words), width, rows, starts.byteOffset, ends.byteOffset));
  return { starts, ends };
}

/** The level whose run a bound follows, if it is no offset. */
export const levelOf = (bound: FrameBound): Level | undefined =>
  bound === null ? "partition" : bound === "peers" ? bound : undefined;

/** For RANGE with an offset: where the rows end whose key is before the bound's value or, for an end, not after it. */
function valueEdge(
  { batch, runs }: Sorted,
  { orderBy }: WindowStep,
  bound: Expr,
  isEnd: boolean,
): (row: number) => number {
  const { column, descending } = orderBy.at(-1)!;
  const read = columnReaders(batch);
  const [key, limit] = [read(column), read(exprColumns(bound)[0]!)];
  const { partition, peers } = runs;
  return (row) => {
    const value = limit(row);
    if (value === null) return (isEnd ? peers.ends : peers.starts)[row]!;
    // Nulls are at one end of the partition, and in no other row's frame.
    const [first, last] = [partition.starts[row]!, partition.ends[row]! - 1];
    const [from, until] = [
      key(first) === null ? peers.ends[first]! : first,
      key(last) === null ? peers.starts[last]! : last + 1,
    ];
    const isPast = (offset: number): boolean =>
      compareValues(key(from + offset), value) * (descending ? -1 : 1) >= Number(isEnd);
    return from + firstIndex(until - from, isPast);
  };
}

/** A reader of each column by row. One that is absent is all nulls. */
export const columnReaders =
  (batch: Batch) =>
  (name: string): ((row: number) => Value) => {
    const column = findColumn(batch, name);
    return column ? cellReader(column.data) : () => null;
  };

/** One end of the frame of each row in the range. An end is the first row that is left out. */
export function edgesOf(sorted: Sorted, window: WindowStep, bound: FrameBound, isEnd: boolean): Int32Array {
  const { runs, range } = sorted;
  const level = levelOf(bound);
  if (level) return runs[level][isEnd ? "ends" : "starts"].subarray(range.from, range.until);
  const [{ starts, ends }, edges] = [runs.partition, scratch(Int32Array, range.until - range.from)];
  const edgeOf = isValueBound(bound)
    ? valueEdge(sorted, window, bound, isEnd)
    : (row: number): number => row + (bound as number) + Number(isEnd);
  for (let row = range.from; row < range.until; row++)
    edges[row - range.from] = Math.min(Math.max(edgeOf(row), starts[row]!), ends[row]!);
  return edges;
}

/** The frames of consecutive rows: each from its start up to its end. */
export type Frames = { starts: Int32Array; ends: Int32Array };
