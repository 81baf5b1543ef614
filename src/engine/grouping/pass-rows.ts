// Skips partial aggregation when keys seldom repeat: each row becomes a group of its own, for a later step to merge.
import type { BatchColumn, CodedData, ColumnData } from "../../core/batch.ts";
import { isNumericType, TIME_COLUMN, type ColumnSchema } from "../../core/types.ts";
import { bucketStarts } from "../../cursor/granularizer.ts";
import { fusedStep } from "../../cursor/steps/fused.ts";
import type { VectorContext } from "../../cursor/vector-context.ts";
import type { VectorCursor } from "../../cursor/vector-cursor.ts";
import type { CodedVector, NumberVector, VectorDictionary, VectorSelector } from "../../cursor/vectors.ts";
import { addressOf, type Arena } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { FALSE, not, op } from "../../kernels/terms.ts";
import { rowsBetween } from "../batches.ts";
import type { GroupBatch, Grouping, Groups } from "./grouping.ts";
import { stateInput, stateSchema, type StateInput } from "./states.ts";

/** A column that is being filled. `append` puts the current vector at a row. */
type Filling = { append: (row: number) => void; isOutdated?: () => boolean; take: (rows: number) => ColumnData };

type ColumnCopier = { schema: ColumnSchema; start: (capacity: number) => Filling };

/** Gives the current vector of a column of numbers. `nulls` may be 0. */
type Numbers = { kind: "long" | "double"; get: () => { values: Ptr; nulls: Ptr } };

/** The state that each row would have as a group of its own. */
function rowStates(context: VectorContext, { isUsed, input }: StateInput): Numbers {
  const [value, isNull] = input ? [input.value, not(isUsed)] : [op("i64.extend_i32_u", isUsed), FALSE];
  const kind = value.type === "f64" ? "double" : "long";
  const { get } = fusedStep(context, kind, [], { value, isNull, isFallback: FALSE });
  return { kind, get: () => get(context.everyRow) };
}

function numberFilling(context: VectorContext, { kind, get }: Numbers, capacity: number): Filling {
  const { arena } = context;
  const { kernels } = arena;
  const [values, nulls] = [arena.allocate(capacity * 8), arena.allocate(capacity)];
  let hasNulls = false;
  const append = (row: number): void => {
    const vector = get();
    if (vector.nulls) kernels.fillMasked(vector.values, vector.nulls, context.size, 0n, values + row * 8);
    else kernels.unpackLongs(vector.values, 8, 0n, context.size, values + row * 8);
    kernels.copyMask(vector.nulls || context.noRow, context.size, nulls + row);
    hasNulls ||= vector.nulls !== 0 && kernels.countMask(vector.nulls, context.size) > 0;
  };
  const take = (rows: number): ColumnData => {
    const flags = hasNulls ? arena.view(Uint8Array, nulls, rows) : null;
    return kind === "long"
      ? { kind, values: arena.view(BigInt64Array, values, rows), nulls: flags }
      : { kind, values: arena.view(Float64Array, values, rows), nulls: flags };
  };
  return { append, take };
}

/** Where rows far outnumber entries, finding out which of those are used costs more than sending them all. */
function withDictionary(arena: Arena, dictionary: VectorDictionary, ids: Ptr, rows: number): CodedData {
  if (2 * dictionary.size > rows) return dictionary.extract(arena.view(Uint32Array, ids, rows));
  const whole = dictionary.extract(rowsBetween(0, dictionary.size));
  if (dictionary.grows) arena.scope(() => arena.kernels.gatherIds(arena.copyIn(whole.ids), 4, 0, ids, rows, ids));
  return { ...whole, ids: arena.view(Uint32Array, ids, rows) };
}

function codedFilling(context: VectorContext, selector: VectorSelector<CodedVector>, capacity: number): Filling {
  const { arena } = context;
  const [ids, { dictionary }] = [arena.allocate(capacity * 4), selector.get()];
  return {
    append: (row) => arena.kernels.unpackIds(selector.get().ids.byteOffset, 4, 0, context.size, ids + row * 4),
    isOutdated: () => selector.get().dictionary !== dictionary,
    take: (rows) => withDictionary(arena, dictionary, ids, rows),
  };
}

function keySource(context: VectorContext, name: string, selector: VectorSelector): ColumnCopier {
  const schema = { name, type: selector.type ?? "STRING", multiValue: selector.multiValue };
  if (!isNumericType(selector.type))
    return { schema, start: (capacity) => codedFilling(context, selector as VectorSelector<CodedVector>, capacity) };
  const get: Numbers["get"] = () => {
    const { values, nulls } = selector.get() as NumberVector;
    return { values: values.byteOffset, nulls: addressOf(nulls) };
  };
  const kind = selector.type === "LONG" ? "long" : "double";
  return { schema, start: (capacity) => numberFilling(context, { kind, get }, capacity) };
}

function sourcesOf(cursor: VectorCursor, { buckets, keys, aggregators }: Grouping): ColumnCopier[] {
  const { context } = cursor;
  const times = buckets && bucketStarts(cursor, buckets.granularity);
  return [
    ...(times ? [keySource(context, TIME_COLUMN, times)] : []),
    ...keys.map((name) => keySource(context, name, cursor.vectorSelector(name))),
    ...aggregators.map((aggregator): ColumnCopier => {
      const states = rowStates(context, stateInput(context, aggregator)!);
      return { schema: stateSchema(aggregator), start: (capacity) => numberFilling(context, states, capacity) };
    }),
  ];
}

/** No aggregator may have its states on the heap. The batches lie in the arena, and take about `batchBytes` each at the most. */
export function passRows(cursor: VectorCursor, grouping: Grouping, batchBytes: number): Groups {
  const { blockRows, rows: tableRows } = cursor.context.table;
  const sources = sourcesOf(cursor, grouping);
  const mostBlocks = Math.max(Math.floor(batchBytes / (8 * sources.length * blockRows)), 1);
  const batches: GroupBatch[] = [];
  let finished = 0;
  while (!cursor.isDone()) {
    let block = cursor.block();
    const blocksLeft = cursor.blocks.length - cursor.blocks.indexOf(block);
    const capacity = Math.min(Math.min(mostBlocks, blocksLeft) * blockRows, tableRows);
    const fillings = sources.map(({ start }) => start(capacity));
    let [rows, isFull] = [0, false];
    do {
      for (const { append } of fillings) append(rows);
      rows += cursor.size;
      cursor.advance();
      if (cursor.isDone() || cursor.block() === block) continue;
      block = cursor.block();
      const hasRoom = rows + Math.min(blockRows, tableRows - block * blockRows) <= capacity;
      isFull = grouping.isFull(hasRoom ? finished + rows : Infinity, block, 0);
      if (isFull || !hasRoom || fillings.some(({ isOutdated }) => isOutdated?.())) break;
    } while (!cursor.isDone());

    const columns = fillings.map(({ take }, index): BatchColumn => ({ ...sources[index]!.schema, data: take(rows) }));
    batches.push({ rows, columns, mayRepeat: true });
    finished += rows;
    if (isFull) return { batches, resumeAt: block };
  }
  return { batches, resumeAt: undefined };
}
