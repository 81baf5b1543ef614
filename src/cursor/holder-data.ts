// A CursorHolder as it crosses threads.
import type { OrderBy } from "../core/types.ts";
import type { Aggregator } from "../expression/aggregators/index.ts";
import type { VirtualColumn } from "../expression/virtual-columns.ts";
import { firstIndex } from "../core/search.ts";
import { rowsInBlock, type StoredColumn } from "../segment/header.ts";
import type { PinnedFiles } from "../segment/pinned-files.ts";
import type { Flattened } from "./flattened.ts";
import type { Predicate } from "./predicate.ts";

/** The part of a holder that only cursors look into. */
export type StoredParts = {
  ordering: OrderBy[];
  /** The planned columns, and the time column, whose bounds are always needed. */
  columns: Flattened<StoredColumn>[];
  /** The rest, so that reading one is an error and not a column of nulls. */
  unplannedColumns: string[];
  pinned: PinnedFiles;
};

export type HolderData = {
  /** The projection that stands in for the base table, if one does. */
  projection: string | null;
  /** The whole table's. */
  rows: number;
  blockRows: number;
  stored: Flattened<StoredParts>;
  /** Whether the cursor runs from the last row to the first, against the stored order. */
  isReversed: boolean;
  canVectorize: boolean;
  virtualColumns: VirtualColumn[];
  /** The spec's aggregators, or over a projection the ones that combine its states. */
  aggregators: Aggregator[];
  /** Ascending. */
  blocks: Uint32Array;
  /** Rows before this one are skipped. A scan that stopped within a block goes on here. */
  firstRow: number;
  /** The rows that bitmap indexes left, ascending; null if none was used. */
  selection: Uint32Array | null;
  residual: Predicate;
};

/** Where a reading stops and goes on is counted in blocks. A fraction is a row within one. */
export const rowAt = ({ blockRows }: { blockRows: number }, block: number): number => Math.round(block * blockRows);

export const holderRows = (holder: HolderData): number =>
  holder.blocks.reduce((sum, block) => sum + rowsInBlock(holder, block), 0);

/** The part of a selection that lies from row `start` up to row `end`. */
export function selectedBetween(selection: Uint32Array, start: number, end: number): Uint32Array {
  const position = (row: number): number => firstIndex(selection.length, (index) => selection[index]! >= row);
  return selection.subarray(position(start), position(end));
}

/** The holder for `blocks[from]` up to `blocks[until]`. It shares the whole holder's work and pins. */
export function sliceHolder(holder: HolderData, from: number, until = holder.blocks.length): HolderData {
  if (from === 0 && until >= holder.blocks.length) return holder;
  const { selection, blockRows } = holder;
  const blocks = holder.blocks.slice(from, until);
  const [start, end] = [blocks[0]! * blockRows, (blocks.at(-1)! + 1) * blockRows];
  return { ...holder, blocks, selection: selection && selectedBetween(selection, start, end).slice() };
}
