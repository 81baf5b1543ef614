// Copies a cursor's rows into batches, usually one for each block. A column that the segment lacks is left out.
import { batchBytes, columnOfValues, type Batch, type CodedData, type ColumnData } from "../../core/batch.ts";
import { isNumericType, type ColumnInfo, type ColumnSchema } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { heapBudget } from "../../cursor/heap-budget.ts";
import type { Cursor } from "../../cursor/row-cursor.ts";
import type { RowSource } from "../../cursor/row-source.ts";
import type { VectorCursor } from "../../cursor/vector-cursor.ts";
import type { CursorControl, Vector, VectorSelector } from "../../cursor/vectors.ts";
import { withArena } from "../../kernels/arena.ts";
import { concatCoded } from "../../kernels/dictionaries.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { withConcatenated } from "../batches.ts";
import { copyNumbersOut } from "../grouping/arena-arrays.ts";

export type Collecting = {
  columns: readonly string[];
  /** Only the rows at these ascending positions among those that the cursor visits; null for all. */
  positions: Uint32Array | null;
  /** No more rows than this are wanted at all. */
  limit: number;
  /** With this many rows, stop at the end of the block and say where to resume. With this many bytes, stop sooner. */
  enough: { rows: number; bytes: number };
  /** A block whose rows take more than this becomes several batches. */
  maxBatchBytes?: number | undefined;
};

export type Collected = { batches: Batch[]; resumeAt: number | undefined };

/** Steps through a row cursor or a vector cursor alike. Each step covers one or more rows. */
type Collector = {
  cursor: Cursor | VectorCursor;
  stepRows: () => number;
  /** Keeps the step's first `count` rows or, given `offsets`, those. */
  keep: (count: number, offsets: Uint32Array | null) => void;
  /** The rows kept since the last call. */
  take: (rows: number) => Batch;
};

function present<S extends ColumnInfo>(
  names: readonly string[],
  select: (name: string) => S,
): { schema: ColumnSchema; selector: S }[] {
  return [...new Set(names)].flatMap((name) => {
    const selector = select(name);
    return selector.type === null
      ? []
      : [{ schema: { name, type: selector.type, multiValue: selector.multiValue }, selector }];
  });
}

function rowCollector(cursor: Cursor, names: readonly string[]): Collector {
  const columns = present(names, cursor.columnSelector).map((column) => ({ ...column, values: [] as Value[] }));
  const counted = heapBudget();
  return {
    cursor,
    stepRows: () => 1,
    keep: () => {
      for (const { selector, values } of columns) values.push(counted(selector.get()));
    },
    take: (rows) => ({ rows, columns: columns.map(({ schema, values }) => columnOfValues(schema, values.splice(0))) }),
  };
}

function blockBuffer(
  { context }: VectorCursor,
  selector: VectorSelector,
  moreRows = 0,
): { keep: Collector["keep"]; take: (isTemporary?: boolean) => ColumnData } {
  const { arena } = context;
  const { kernels, memory } = arena;
  const capacity = Math.min(context.table.rows, context.table.blockRows + moreRows);
  const [values, nulls, picked] = [arena.allocate(capacity * 8), arena.allocate(capacity), context.newIds().byteOffset];
  let rows = 0;
  let vector: Vector;
  const keep: Collector["keep"] = (count, offsets) => {
    vector = selector.get();
    if (offsets) arena.write(offsets, picked);
    const copy = (from: Ptr, width: 1 | 4 | 8, all: Ptr): void => {
      const to = all + rows * width;
      if (!offsets) memory.copyWithin(to, from, from + count * width);
      else if (width === 1) kernels.gatherBytes(from, picked, count, to);
      else if (width === 4) kernels.gatherIds(from, 4, 0, picked, count, to);
      else kernels.gatherLongs(from, 8, 0n, picked, count, to);
    };
    if (vector.kind === "coded") copy(vector.ids.byteOffset, 4, values);
    else {
      copy(vector.values.byteOffset, 8, values);
      copy(vector.nulls?.byteOffset ?? context.noRow, 1, nulls);
    }
    rows += count;
  };
  const take = (isTemporary = false): ColumnData => {
    const count = rows;
    rows = 0;
    if (vector.kind === "coded") return vector.dictionary.extract(arena.view(Uint32Array, values, count));
    if (!isTemporary || kernels.countMask(nulls, count) > 0)
      return copyNumbersOut(arena, vector.kind, values, nulls, count);
    return vector.kind === "long"
      ? { kind: "long", values: arena.view(BigInt64Array, values, count), nulls: null }
      : { kind: "double", values: arena.view(Float64Array, values, count), nulls: null };
  };
  return { keep, take };
}

function vectorCollector(cursor: VectorCursor, names: readonly string[]): Collector {
  const columns = present(names, (name) => cursor.vectorSelector(name)).map(({ schema, selector }) => ({
    schema,
    ...blockBuffer(cursor, selector),
  }));
  return {
    cursor,
    stepRows: () => cursor.size,
    keep: (count, offsets) => {
      for (const { keep } of columns) keep(count, offsets);
    },
    take: (rows) => ({ rows, columns: columns.map(({ schema, take }) => ({ ...schema, data: take() })) }),
  };
}

/** Rows are taken to be this large until some have been seen. */
const ASSUMED_ROW_BYTES = 128;

function collect({ cursor, stepRows, keep, take }: Collector, collecting: Collecting): Collected {
  const { positions, limit, enough, maxBatchBytes = Infinity } = collecting;
  const batches: Batch[] = [];
  const wanted = Math.min(limit, positions?.length ?? Infinity);
  let [visited, kept, taken, bytes, block, batchRows] = [0, 0, 0, 0, -1, maxBatchBytes / ASSUMED_ROW_BYTES];
  while (!cursor.isDone() && kept < wanted) {
    if (cursor.block() !== block && taken > 0 && (taken >= enough.rows || bytes >= enough.bytes))
      return { batches, resumeAt: cursor.block() };
    if (kept === taken && bytes >= enough.bytes && "place" in cursor) return { batches, resumeAt: cursor.place() };
    const start = visited;
    block = cursor.block();
    visited += stepRows();
    let count = positions ? 0 : Math.min(stepRows(), wanted - kept);
    while (positions && positions[kept + count]! < visited) count++;
    if (count > 0) keep(count, positions?.subarray(kept, kept + count).map((position) => position - start) ?? null);
    kept += count;
    if (kept < wanted) cursor.advance();
    if (kept > taken && (kept >= wanted || cursor.isDone() || cursor.block() !== block || kept - taken >= batchRows)) {
      batches.push(take(kept - taken));
      [taken, bytes] = [kept, bytes + batchBytes(batches.at(-1)!)];
      batchRows = (maxBatchBytes * taken) / bytes;
    }
  }
  return { batches, resumeAt: undefined };
}

export function collectRows(source: RowSource, collecting: Collecting, control: CursorControl): Collected {
  if (source.canVectorize())
    return withArena(() => collect(vectorCollector(source.asVectorCursor(), collecting.columns), collecting));
  control.noteFallback("row cursor");
  return collect(rowCollector(source.asCursor(), collecting.columns), collecting);
}

/**
 * Gives `use` the source's rows, whole blocks of at least `enough` of them at a time, for as long as it returns true. A
 * batch lasts only while `use` runs, so its numbers are never copied out. Returns the block at which the rest start.
 */
export function eachChunk(
  source: RowSource,
  names: string[],
  enough: number,
  control: CursorControl,
  use: (batch: Batch) => boolean,
): number | undefined {
  if (!source.canVectorize()) {
    const { batches, resumeAt } = collectRows(
      source,
      { columns: names, positions: null, limit: Infinity, enough: { rows: enough, bytes: Infinity } },
      control,
    );
    withConcatenated(batches, use);
    return resumeAt;
  }
  return withArena((arena) => {
    const cursor = source.asVectorCursor();
    const columns = present(names, (name) => cursor.vectorSelector(name)).map(({ schema, selector }) => ({
      schema,
      ...blockBuffer(cursor, selector, enough),
      // Each block of a string column may have a dictionary of its own.
      blocks: isNumericType(schema.type) ? null : ([] as CodedData[]),
    }));
    for (let rows = 0; !cursor.isDone();) {
      const block = cursor.block();
      for (const { keep } of columns) keep(cursor.size, null);
      rows += cursor.size;
      cursor.advance();
      if (!cursor.isDone() && cursor.block() === block) continue;
      for (const { blocks, take } of columns) blocks?.push(take() as CodedData);
      if (rows < enough && !cursor.isDone()) continue;
      const dataOf = ({ blocks, take }: (typeof columns)[number]): ColumnData =>
        !blocks ? take(true) : blocks.length === 1 ? blocks.pop()! : concatCoded(arena, blocks.splice(0));
      const goesOn = arena.scope(() =>
        use({ rows, columns: columns.map((column) => ({ ...column.schema, data: dataOf(column) })) }),
      );
      if (!goesOn && !cursor.isDone()) return cursor.block();
      rows = 0;
    }
    return undefined;
  });
}
