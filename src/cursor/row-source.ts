// The rows that an engine reads: those of a segment's holder, or those of a batch from an earlier stage. Everything was
// decided when the holder was built; this only opens cursors.
import { findColumn, type Batch } from "../core/batch.ts";
import { invalidInput, ThawError } from "../core/errors.ts";
import { ETERNITY, type Interval } from "../core/interval.ts";
import { indexesBelow } from "../core/search.ts";
import { TIME_COLUMN, type ColumnSchema, type OrderBy } from "../core/types.ts";
import type { Aggregator } from "../expression/aggregators/model.ts";
import { Arena, longBounds, threadArena, withArena } from "../kernels/arena.ts";
import type { RowSteps } from "../plan/stage.ts";
import { blockCount, rowsInBlock, type ColumnLayout } from "../segment/header.ts";
import { CachingReader } from "./block-cache.ts";
import { restored } from "./flattened.ts";
import { VectorContext } from "./vector-context.ts";
import { rowAt, selectedBetween, type HolderData } from "./holder-data.ts";
import { packBatch, packHolder, type PackedTable } from "./packed-table.ts";
import { timeSpan } from "./plan.ts";
import { constant, toPredicate } from "./predicate.ts";
import { batchRows, openRowCursor, storedRows, type Cursor, type RowOrder, type RowTable } from "./row-cursor.ts";
import { openTable } from "./stored-table.ts";
import { columnsByName, typeResolver } from "./table-columns.ts";
import { VectorCursor } from "./vector-cursor.ts";
import type { CursorControl } from "./vectors.ts";

/** A segment's table or an in-memory batch, as both cursors read it. */
export type Table = RowTable & {
  columns: ColumnSchema[];
  layoutOf(name: string): ColumnLayout | undefined;
  timeSpan(blocks: Uint32Array): Interval | undefined;
  pack(arena: Arena): PackedTable;
};

/** Which of a table's rows are read, and how. */
type Reading = RowOrder &
  Pick<HolderData, "virtualColumns" | "aggregators" | "canVectorize" | "firstRow"> & { ordering: OrderBy[] };

export class RowSource {
  readonly #table: Table;
  readonly #reading: Reading;
  readonly #control: CursorControl;

  constructor(table: Table, reading: Reading, control: CursorControl) {
    this.#table = table;
    this.#reading = reading;
    this.#control = control;
  }

  /** The order in which cursors deliver rows. */
  get ordering(): OrderBy[] {
    const { ordering, isReversed } = this.#reading;
    return ordering.map(({ column, descending }) => ({ column, descending: descending !== isReversed }));
  }

  /** To be used in place of the spec's, with which they share names and order. Over a projection they merge its states. */
  get aggregators(): Aggregator[] {
    return this.#reading.aggregators;
  }

  /** The stored columns that were planned, in the table's order. */
  get columns(): ColumnSchema[] {
    return this.#table.columns;
  }

  /** Covers every row's time. Undefined over a projection that keeps none. */
  get timeSpan(): Interval | undefined {
    return this.#table.timeSpan(this.#reading.blocks);
  }

  /** How many rows its blocks have, whether they pass or not. */
  get rowsInBlocks(): number {
    return this.#reading.blocks.reduce((sum, block) => sum + rowsInBlock(this.#table, block), 0);
  }

  canVectorize(): boolean {
    return this.#reading.canVectorize;
  }

  asCursor(): Cursor {
    return openRowCursor(this.#table, this.#reading, this.#control);
  }

  /** The cursor's memory is freed when the task that opened it ends. `compareBlocks` sets the order of blocks. */
  asVectorCursor(compareBlocks?: (a: number, b: number) => number): VectorCursor {
    if (!this.canVectorize())
      throw new ThawError("unsupported", "this holder is reversed or has vectorize: false, so it has no vector cursor");
    const [arena, reading] = [threadArena(), this.#reading];
    const context = new VectorContext(arena, this.#table.pack(arena), reading.virtualColumns, this.#control);
    return new VectorCursor(
      context,
      compareBlocks ? { ...reading, blocks: reading.blocks.toSorted(compareBlocks) } : reading,
    );
  }

  /** A stored column's bounds, unless a virtual one hides it. */
  layoutOf(name: string): ColumnLayout | undefined {
    return this.#reading.virtualColumns.some((column) => column.name === name) ? undefined : this.#table.layoutOf(name);
  }

  /** A source of only the selected rows, which ascend and have passed the filter already. */
  withRows(selection: Uint32Array): RowSource {
    const { blockRows } = this.#table;
    const blocks = this.#reading.blocks.filter(
      (block) => selectedBetween(selection, block * blockRows, (block + 1) * blockRows).length > 0,
    );
    return new RowSource(this.#table, { ...this.#reading, blocks, selection, residual: constant(true) }, this.#control);
  }

  fromBlock(first: number): RowSource {
    const blocks = this.#reading.blocks.filter((block) => block + 1 > first);
    const firstRow = Math.max(rowAt(this.#table, first), this.#reading.firstRow);
    return new RowSource(this.#table, { ...this.#reading, blocks, firstRow }, this.#control);
  }
}

/** The holder's files are open, and the arena holds its cursors, only while `read` runs. */
export function withHolder<T>(holder: HolderData, control: CursorControl, read: (source: RowSource) => T): T {
  const parts = restored(holder.stored);
  using reader = new CachingReader(parts.pinned);
  const stored = openTable(parts, reader);
  const layoutOf = (name: string): ColumnLayout | undefined => columnsByName(stored.planned).get(name)?.layout;
  const table: Table = {
    ...storedRows(holder, stored),
    columns: stored.planned
      .filter(({ path }) => !path)
      .map(({ name, type, multiValue }) => ({ name, type, multiValue })),
    layoutOf,
    timeSpan: (blocks) => timeSpan(layoutOf(TIME_COLUMN), blocks),
    pack: (arena) => packHolder(arena, holder, stored),
  };
  return withArena(() => read(new RowSource(table, { ...holder, ordering: parts.ordering }, control)));
}

export function timeSpanOf(batch: Batch): Interval | undefined {
  const data = findColumn(batch, TIME_COLUMN)?.data;
  if (data?.kind !== "long" || batch.rows === 0) return undefined;
  const [min, max] = withArena((arena) => longBounds(arena.locate(data.values), batch.rows));
  if (min > ETERNITY.start && max < ETERNITY.end) return { start: Number(min), end: Number(max) + 1 };
  throw invalidInput(`dataSource: ${max < ETERNITY.end ? min : max} is not a time, so it cannot be in ${TIME_COLUMN}`);
}

/** Rows that are in memory already. They need no holder, since nothing has to be fetched, pinned or looked up. */
export function batchSource(
  batch: Batch,
  {
    filter,
    virtualColumns,
    canVectorize = true,
    aggregators = [],
  }: Pick<RowSteps, "filter" | "virtualColumns"> & Partial<Reading>,
  control: CursorControl,
): RowSource {
  const table: Table = {
    ...batchRows(batch),
    columns: batch.columns.map(({ name, type, multiValue }) => ({ name, type, multiValue })),
    layoutOf: () => undefined,
    timeSpan: () => timeSpanOf(batch),
    pack: (arena) => packBatch(arena, batch),
  };
  const residual = filter
    ? toPredicate(
        filter,
        typeResolver((name) => findColumn(batch, name), virtualColumns),
      )
    : constant(true);
  const rows = {
    blocks: Uint32Array.from(indexesBelow(blockCount(table))),
    firstRow: 0,
    selection: null,
    residual,
    isReversed: false,
  };
  return new RowSource(table, { ...rows, ordering: [], virtualColumns, aggregators, canVectorize }, control);
}
