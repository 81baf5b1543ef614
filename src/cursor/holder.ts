// The processing side of a holder. Everything was decided when it was built; this only opens cursors.
import { ThawError } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import { TIME_COLUMN, type ColumnSchema, type OrderBy } from "../core/types.ts";
import { threadArena } from "../kernels/arena.ts";
import type { Aggregator } from "../query/aggregators/index.ts";
import type { ColumnLayout } from "../segment/header.ts";
import { PinnedReader } from "../segment/pinned-files.ts";
import { restored } from "./flattened.ts";
import { Frame } from "./frame.ts";
import { holderRows, selectedBetween, sliceHolder, type HolderData } from "./holder-data.ts";
import { packHolder } from "./packed-table.ts";
import { timeSpan } from "./plan.ts";
import { constant } from "./predicate.ts";
import { openRowCursor, type Cursor } from "./row-cursor.ts";
import { openTable, type OpenTable } from "./stored-table.ts";
import { columnsByName } from "./table-columns.ts";
import { VectorCursor } from "./vector-cursor.ts";
import type { CursorControl } from "./vectors.ts";

export class CursorHolder implements Disposable {
  private readonly data: HolderData;
  private readonly table: OpenTable;
  private readonly control: CursorControl;

  constructor(data: HolderData, control: CursorControl, table = openTable(data, new PinnedReader(data.pinned))) {
    this.data = data;
    this.table = table;
    this.control = control;
  }

  /** The order in which cursors deliver rows. */
  get ordering(): OrderBy[] {
    const { ordering, isReversed } = this.data;
    return restored(ordering).map(({ column, descending }) => ({ column, descending: descending !== isReversed }));
  }

  /** True over a projection, whose rows are states that only this holder's `aggregators` can read. */
  get isPreAggregated(): boolean {
    return this.data.projection !== null;
  }

  /** To be used in place of the spec's, with which they share names and order. */
  get aggregators(): Aggregator[] {
    return this.data.aggregators;
  }

  /** The stored columns that were planned, in the table's order. */
  get columns(): ColumnSchema[] {
    return this.table.planned
      .filter(({ path }) => !path)
      .map(({ name, type, multiValue }) => ({ name, type, multiValue }));
  }

  /** Covers every row's time. Undefined over a projection that keeps none. */
  get timeSpan(): Interval | undefined {
    return timeSpan(columnsByName(this.table.planned).get(TIME_COLUMN)?.layout, this.data.blocks);
  }

  canVectorize(): boolean {
    return this.data.canVectorize;
  }

  asCursor(): Cursor {
    return openRowCursor(this.data, this.table, this.control);
  }

  /** The cursor's memory is freed when the task that opened it ends. `compareBlocks` sets the order of blocks. */
  asVectorCursor(compareBlocks?: (a: number, b: number) => number): VectorCursor {
    if (!this.canVectorize())
      throw new ThawError("unsupported", "this holder is reversed or has vectorize: false, so it has no vector cursor");
    const arena = threadArena();
    const frame = new Frame(arena, packHolder(arena, this.data, this.table), this.data.virtualColumns, this.control);
    return new VectorCursor(
      frame,
      compareBlocks ? { ...this.data, blocks: this.data.blocks.toSorted(compareBlocks) } : this.data,
    );
  }

  /** How many rows its blocks have, whether they pass or not. */
  get rowsInBlocks(): number {
    return holderRows(this.data);
  }

  /** A stored column's bounds, unless a virtual one hides it. */
  layoutOf(name: string): ColumnLayout | undefined {
    const isVirtual = this.data.virtualColumns.some((column) => column.name === name);
    return isVirtual ? undefined : columnsByName(this.table.planned).get(name)?.layout;
  }

  /** A holder of just these ascending rows of the table, which have passed. It is closed along with this one. */
  withRows(selection: Uint32Array): CursorHolder {
    const { blockRows } = this.data;
    const blocks = this.data.blocks.filter(
      (block) => selectedBetween(selection, block * blockRows, (block + 1) * blockRows).length > 0,
    );
    return new CursorHolder({ ...this.data, blocks, selection, residual: constant(true) }, this.control, this.table);
  }

  /** A holder of the blocks from this one on. It is closed along with this one. */
  fromBlock(block: number): CursorHolder {
    return new CursorHolder(sliceHolder(this.data, this.data.blocks.indexOf(block)), this.control, this.table);
  }

  [Symbol.dispose](): void {
    this.table.reader[Symbol.dispose]();
  }
}
