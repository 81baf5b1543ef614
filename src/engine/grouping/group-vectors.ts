// Grouping on vectors: keys become codes, and codes index arrays of states.
import type { Batch } from "../../core/batch.ts";
import { isNumericType, TIME_COLUMN, type ColumnSchema } from "../../core/types.ts";
import { bucketStarts, numberedBuckets } from "../../cursor/granularizer.ts";
import type { VectorCursor } from "../../cursor/vector-cursor.ts";
import { vectorOf } from "../../cursor/steps/fused.ts";
import { idTerms } from "../../cursor/vector-expressions.ts";
import type { NumberVector, VectorSelector } from "../../cursor/vectors.ts";
import type { Aggregator } from "../../expression/aggregators/index.ts";
import { op } from "../../kernels/terms.ts";
import { rowsInBlock } from "../../segment/header.ts";
import type { GroupBatch, Grouping, Groups } from "./grouping.ts";
import { HeapStates } from "./heap-states.ts";
import {
  bucketCoder,
  coderOfAll,
  dictionaryCoder,
  hashCoder,
  maxDirectSlots,
  offsetCoder,
  pairCoder,
  STRIPE,
  STRIPES,
  type KeyCoder,
} from "./key-coders.ts";
import type { TableLimits } from "./key-table.ts";
import { stateInput, StateTable } from "./states.ts";

type Key = { schema: ColumnSchema; newCoder: () => KeyCoder };

/** The bounds of a long column over the cursor's blocks. */
function storedBounds({ context, blocks }: VectorCursor, name: string): [min: bigint, max: bigint] | undefined {
  const { layout, findBounds } = (context.virtual(name) ? undefined : context.stored(name)?.column) ?? {};
  if (findBounds) return findBounds();
  if (layout?.kind !== "long") return undefined;
  const filled = [...blocks].filter((block) => layout.nullCounts[block]! < rowsInBlock(context.table, block));
  if (filled.length === 0) return undefined;
  return [
    filled.map((block) => layout.min[block]!).reduce((a, b) => (a < b ? a : b)),
    filled.map((block) => layout.max[block]!).reduce((a, b) => (a > b ? a : b)),
  ];
}

function columnKey(cursor: VectorCursor, name: string, limits: TableLimits): Key {
  const { context } = cursor;
  const selector = cursor.vectorSelector(name);
  const schema = { name, type: selector.type ?? "STRING", multiValue: selector.multiValue };
  if (!isNumericType(selector.type)) {
    const ids = idTerms(context, name);
    return { schema, newCoder: () => dictionaryCoder(context, ids) };
  }
  const numbers = selector as VectorSelector<NumberVector>;
  const bounds = storedBounds(cursor, name);
  const isNarrow = bounds && bounds[1] - bounds[0] < maxDirectSlots(limits);
  return {
    schema,
    newCoder: () =>
      isNarrow ? offsetCoder(context, context.stored(name)!.terms, ...bounds) : hashCoder(context, numbers, limits),
  };
}

function timeKey(
  cursor: VectorCursor,
  { granularity, span, isSortedByTime }: NonNullable<Grouping["buckets"]>,
  limits: TableLimits,
): Key {
  const schema: ColumnSchema = { name: TIME_COLUMN, type: "LONG", multiValue: false };
  const numbered = numberedBuckets(cursor, granularity, span, isSortedByTime);
  if (numbered) return { schema, newCoder: () => bucketCoder(cursor.context, numbered) };
  const starts = bucketStarts(cursor, granularity);
  return { schema, newCoder: () => hashCoder(cursor.context, starts, limits) };
}

/** Striping stops above this many groups: neighbouring rows seldom share one, and the stripes cost more to merge. */
const maxStripedGroups = (rows: number): number => Math.min(512, rows / (16 * STRIPES));

type GroupTable = { coder: KeyCoder; states: StateTable; size: number };

/** An aggregator's states are in the table, unless they are on the heap. */
type Accumulated = { aggregator: Aggregator; onHeap: HeapStates | undefined };

function toBatch(
  { context: { arena } }: VectorCursor,
  keys: readonly Key[],
  aggregators: readonly Accumulated[],
  { coder, states, size }: GroupTable,
): Batch {
  return arena.scope(() => {
    const groups = states.occupied(size);
    const keyColumns = arena
      .scope(() => coder.decode(groups.codes, groups.count))
      .map((data, index) => ({ ...keys[index]!.schema, data }));
    const stateColumns = aggregators.map(({ aggregator, onHeap }) =>
      onHeap
        ? onHeap.take(arena.view(Uint32Array, groups.codes, groups.count))
        : arena.scope(() => states.column(aggregator, groups)),
    );
    return { rows: groups.count, columns: [...keyColumns, ...stateColumns] };
  });
}

export function groupVectors(cursor: VectorCursor, grouping: Grouping): Groups {
  const { context } = cursor;
  const batches: GroupBatch[] = [];
  if (cursor.isDone()) return { batches, resumeAt: undefined };

  const rows = Math.min(cursor.blocks.length * context.table.blockRows, context.table.rows);
  const inputs = grouping.aggregators.map((aggregator) => stateInput(context, aggregator));
  const aggregators = grouping.aggregators.map((aggregator, index) => ({
    aggregator,
    onHeap: inputs[index] ? undefined : new HeapStates(context, aggregator),
  }));
  const onHeap = aggregators.flatMap((own) => own.onHeap ?? []);
  const heapBytes = (): number => onHeap.reduce((sum, states) => sum + states.bytes(), 0);
  // A state on the heap costs far more to make, send and merge than any lookup.
  const mayGiveUpAt = onHeap.length === 0 ? grouping.mayRepeatFrom : Infinity;
  const limits: TableLimits = { rows, likelyRows: rows * cursor.passingShare(), mayGiveUpAt, hasGivenUp: false };
  const keys = [
    ...(grouping.buckets ? [timeKey(cursor, grouping.buckets, limits)] : []),
    ...grouping.keys.map((name) => columnKey(cursor, name, limits)),
  ];

  let block = cursor.block();
  let finished = 0;
  // Ids of different dictionaries cannot share a table, so a column with one for each block gives a batch for each.
  while (!cursor.isDone()) {
    const firstBlock = block;
    const paired = coderOfAll(
      context,
      keys.map(({ newCoder }) => newCoder()),
      limits,
    );
    const isStriped =
      mayGiveUpAt < Infinity &&
      grouping.keys.length > 0 &&
      !paired.grows &&
      paired.size() <= maxStripedGroups(limits.likelyRows);
    const coder = isStriped ? pairCoder(context, paired, STRIPE, Infinity, limits) : paired;
    const states = new StateTable(
      context,
      coder,
      inputs.filter((input) => input !== undefined),
    );
    const codes = vectorOf(context, op("i64.extend_i32_u", coder.code));
    const heapLimit = heapBytes() + (grouping.maxHeapBytes ?? Infinity);
    let [size, rowsSeen, isFull] = [0, 0, false];
    do {
      if (onHeap.length === 0 && states.takesAnyLength()) cursor.extend(() => states.takesAnyLength());
      size = coder.size();
      rowsSeen += cursor.size;
      // A table that has merged little is not worth sending apart from the rows that will follow it.
      if (limits.hasGivenUp && rowsSeen < 2 * size) return { batches, resumeAt: firstBlock, hasGivenUp: true };
      states.add(size);
      const groups = onHeap.length > 0 ? codes() : 0;
      for (const own of onHeap) own.add(groups);
      cursor.advance();
      if (cursor.isDone()) break;
      const isHeapFull = heapBytes() > heapLimit;
      if (cursor.block() === block && !isHeapFull) continue;
      block = cursor.block();
      isFull = grouping.isFull(finished + (coder.grows ? size : 0), cursor.place(), heapBytes());
      if (isFull || isHeapFull || limits.hasGivenUp || coder.isOutdated()) break;
    } while (!cursor.isDone());

    batches.push({ ...toBatch(cursor, keys, aggregators, { coder, states, size }), mayRepeat: isStriped });
    finished += batches.at(-1)!.rows;
    if (isFull) return { batches, resumeAt: cursor.place() };
    if (limits.hasGivenUp && !cursor.isDone()) return { batches, resumeAt: block, hasGivenUp: true };
  }
  return { batches, resumeAt: undefined };
}
