// Aggregates over frames, in time linear in the rows however wide the frames are.
//
// The frame is kept as two stacks. The front holds the aggregate of each suffix of the older rows, and the back one
// aggregate of the newer ones. When the frame's start passes into the back, that becomes the front. Nothing is ever
// subtracted, so MIN and ARRAY_AGG work as SUM does, and a sum of doubles does not drift.
import {
  batchSelectors,
  columnOfValues,
  findColumn,
  NULL_FLAG,
  type Batch,
  type BatchColumn,
  type ColumnData,
  type LongData,
} from "../../core/batch.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import type { Selector, Value } from "../../core/values.ts";
import { heapBudget } from "../../cursor/heap-budget.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import {
  aggregatorColumns,
  bindAggregator,
  combiningAggregator,
  dependsOnOrder,
  finalizeState,
  kernelOperation,
  resultType,
  stateType,
} from "../../expression/aggregators/index.ts";
import type { Aggregator } from "../../expression/aggregators/model.ts";
import type { Options } from "../../expression/aggregators/percentile.ts";
import { columnExpr, exprColumns } from "../../expression/ast.ts";
import { scratch } from "../../kernels/arena.ts";
import type { WindowCall } from "../../plan/window.ts";
import { doublesOf, longColumnOf } from "../batches.ts";
import type { Frames, Sorted } from "./frames.ts";
import { framePercentiles } from "./percentiles.ts";

/** `keep` stores the aggregate so far as that of the suffix from `row`. `emit` is given -1 if the front is empty. */
type Stacks = {
  clear(): void;
  add(row: number): void;
  keep(row: number): void;
  emit(index: number, front: number): void;
  /** For a frame that is the same as the one before. */
  repeat(index: number): void;
};

function slide({ starts, ends }: Frames, stacks: Stacks): void {
  let [first, middle, last] = [0, 0, 0];
  for (let index = 0; index < starts.length; index++) {
    const start = starts[index]!;
    const end = Math.max(ends[index]!, start);
    if (index > 0 && start === starts[index - 1] && end === last) {
      stacks.repeat(index);
      continue;
    }
    if (start < first || end < last || start >= last) {
      stacks.clear();
      first = middle = last = start;
    } else if (start > middle) {
      stacks.clear();
      for (let row = end - 1; row >= start; row--) {
        stacks.add(row);
        stacks.keep(row);
      }
      stacks.clear();
      [first, middle, last] = [start, end, end];
    }
    for (; last < end; last++) stacks.add(last);
    stacks.emit(index, start < middle ? start : -1);
  }
}

/** 1 for each row that the aggregator's filter lets through, and whose input is not null if that is a number. */
function countedRows(batch: Batch, { filter }: Aggregator, nulls: Uint8Array | null): Uint8Array {
  const passes = filter && findColumn(batch, exprColumns(filter)[0]!)?.data;
  const counted = filter
    ? Uint8Array.from(passes ? doublesOf(passes as LongData) : scratch(Uint8Array, batch.rows), (flag) =>
        Number(flag !== 0),
      )
    : scratch(Uint8Array, batch.rows).fill(1);
  if (nulls) for (let row = 0; row < nulls.length; row++) if (nulls[row] !== 0) counted[row] = 0;
  return counted;
}

/** How many of each frame's rows are counted. */
function countsIn({ starts, ends }: Frames, counted: Uint8Array): Int32Array {
  const before = scratch(Int32Array, counted.length + 1);
  const counts = scratch(Int32Array, starts.length);
  for (let row = 0; row < counted.length; row++) before[row + 1] = before[row]! + counted[row]!;
  for (let index = 0; index < counts.length; index++)
    counts[index] = Math.max(before[ends[index]!]! - before[starts[index]!]!, 0);
  return counts;
}

/** False for NaN too. */
function areWithin(values: Float64Array, most: number): boolean {
  for (let row = 0; row < values.length; row++) if (!(Math.abs(values[row]!) <= most)) return false;
  return true;
}

const IDENTITY = { sum: 0, min: Infinity, max: -Infinity };

/** COUNT, and SUM, MIN and MAX of numbers that doubles hold exactly. Undefined for anything else. */
function numericAggregate(batch: Batch, aggregator: Aggregator, frames: Frames, name: string): BatchColumn | undefined {
  const operation = kernelOperation(aggregator);
  const data = operation?.op === "count" ? null : findColumn(batch, aggregatorColumns(aggregator)[0]!)?.data;
  if (
    !operation ||
    data === undefined ||
    data?.kind === "coded" ||
    (data?.kind === "double" && operation.type === "LONG")
  )
    return undefined;
  const counted = countedRows(batch, aggregator, data && data.nulls);
  const counts = countsIn(frames, counted);
  const { op, type } = operation;
  if (op === "count") return longColumnOf(name, counts);

  const values = doublesOf(data!);
  const most = type === "DOUBLE" ? Infinity : Number.MAX_SAFE_INTEGER / (op === "sum" ? batch.rows : 1);
  if (!areWithin(values, most)) return undefined;
  const combine = (a: number, b: number): number =>
    op === "sum" ? a + b : op === "min" ? Math.min(a, b) : Math.max(a, b);
  const [suffixes, results, nulls] = [
    scratch(Float64Array, batch.rows),
    scratch(Float64Array, counts.length),
    scratch(Uint8Array, counts.length),
  ];
  const total = new Float64Array(1);
  slide(frames, {
    clear: () => (total[0] = IDENTITY[op]),
    add: (row) => counted[row] !== 0 && (total[0] = combine(total[0]!, values[row]!)),
    keep: (row) => (suffixes[row] = total[0]!),
    emit(index, front) {
      if (counts[index] === 0) nulls[index] = NULL_FLAG;
      else results[index] = front < 0 ? total[0]! : combine(suffixes[front]!, total[0]!);
    },
    repeat(index) {
      nulls[index] = nulls[index - 1]!;
      results[index] = results[index - 1]!;
    },
  });
  const numbers = type === "LONG" ? longColumnOf(name, results).data : { kind: "double", values: results };
  return {
    name,
    type: resultType(aggregator),
    multiValue: false,
    data: { ...numbers, nulls: nulls.includes(NULL_FLAG) ? nulls : null } as ColumnData,
  };
}

/** The aggregator over rows by their numbers. One that keeps its values in order is given each row's position as its time. */
export function rowAggregator({ batch, position }: Pick<Sorted, "batch" | "position">, given: Aggregator) {
  const at = { row: 0 };
  const [columns, counted] = [batchSelectors(batch, at), countedRows(batch, given, null)];
  const inputs = dependsOnOrder(given) ? [given.inputs[0]!, columnExpr(TIME_COLUMN)] : given.inputs;
  const place: Selector = { type: "LONG", multiValue: false, get: () => BigInt(position + at.row) };
  const accumulator = bindAggregator({ ...given, inputs, filter: null }, (name) =>
    name === TIME_COLUMN ? place : columns(name),
  );
  let state = accumulator.start();
  return {
    clear: (): void => void (state = accumulator.start()),
    add(row: number): void {
      at.row = row;
      if (counted[row] !== 0) state = accumulator.add(state);
    },
    state: (): Value => accumulator.state(state),
  };
}

export function mergerOfStates(aggregator: Aggregator): (states: Value[]) => Value {
  let current: Value = null;
  const accumulator = bindAggregator(combiningAggregator(aggregator), () => ({
    type: stateType(aggregator),
    multiValue: false,
    get: () => current,
  }));
  return (states) => {
    if (states.length === 1) return states[0]!;
    let merged = accumulator.start();
    for (current of states) merged = accumulator.add(merged);
    return accumulator.state(merged);
  };
}

/** `statesBeyond` gives the states of the rows in a frame that are outside the batch, if any frame has such rows. */
export function aggregateFrames(
  sorted: Sorted,
  { id: name, aggregator }: WindowCall<"aggregate">,
  frames: Frames,
  statesBeyond: ((index: number) => Value[]) | undefined,
  control: CursorControl,
): BatchColumn {
  const [{ batch }, schema] = [sorted, { name, type: resultType(aggregator), multiValue: false }];
  const numeric = statesBeyond ? undefined : numericAggregate(batch, aggregator, frames, name);
  if (numeric) return numeric;
  const input = findColumn(batch, aggregatorColumns(aggregator)[0]!);
  if (!statesBeyond && input && input.data.kind !== "coded" && aggregator.type.endsWith("Percentile")) {
    const counted = countedRows(batch, aggregator, input.data.nulls);
    return columnOfValues(schema, framePercentiles(input, counted, frames, aggregator as Aggregator & Options));
  }
  const [rows, merge, counted] = [rowAggregator(sorted, aggregator), mergerOfStates(aggregator), heapBudget()];
  const [suffixes, results] = [new Map<number, Value>(), [] as Value[]];
  const countedSuffix = heapBudget();
  slide(frames, {
    ...rows,
    keep: (row) => suffixes.set(row, countedSuffix(rows.state())),
    repeat: () => results.push(results.at(-1)!),
    emit(index, front) {
      if (index % 1024 === 0) control.checkCanceled();
      const states = [...(front < 0 ? [] : [suffixes.get(front)!]), rows.state(), ...(statesBeyond?.(index) ?? [])];
      results.push(counted(finalizeState(aggregator, merge(states))));
    },
  });
  return columnOfValues(schema, results);
}
