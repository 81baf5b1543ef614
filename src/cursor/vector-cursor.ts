// The vector cursor. It filters a whole block first, so that its vectors are full however few rows pass.
import { firstIndex } from "../core/search.ts";
import type { SelectorFactory } from "../core/values.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { rowsInBlock } from "../segment/header.ts";
import { blockFilter, type BlockFilter } from "./block-filter.ts";
import { VectorContext } from "./vector-context.ts";
import { selectedBetween } from "./holder-data.ts";
import { passesAll, type Predicate } from "./predicate.ts";
import { columnVectors } from "./vector-expressions.ts";
import { VECTOR_ROWS, type VectorSelector } from "./vectors.ts";

/** Which of a table's rows a cursor visits. */
export type RowChoice = { blocks: Uint32Array; firstRow: number; selection: Uint32Array | null; residual: Predicate };

/** Starts on the first vector. A vector is never empty, and never spans two blocks. */
export class VectorCursor {
  /** The built-in engines run their kernels in this context. */
  readonly context: VectorContext;
  readonly blocks: Uint32Array;
  /** Called before each further block is read. True skips the block. */
  skipsBlock: (block: number) => boolean = () => false;

  readonly #firstRow: number;
  readonly #selection: Uint32Array | null;
  readonly #filter: BlockFilter | undefined;
  readonly #list: Ptr;
  #nextBlock = 0;
  /** The current block's passing rows: `count` of them, listed at `rows` unless that is 0 and they are all its rows. */
  #rows: Ptr = 0;
  #count = 0;
  #position = 0;
  #rowsEntered = 0;
  #rowsPassed = 0;

  constructor(context: VectorContext, { blocks, firstRow, selection, residual }: RowChoice) {
    this.context = context;
    this.blocks = blocks;
    this.#firstRow = firstRow;
    this.#selection = selection;
    this.#filter = passesAll(residual) ? undefined : blockFilter(context, residual);
    this.#list = context.arena.allocate(Math.min(context.table.rows, context.table.blockRows) * 4);
    this.advance();
  }

  /** How many rows the current vector has. */
  get size(): number {
    return this.context.size;
  }

  /** Selectors for stored and virtual columns. */
  vectorSelector(name: string): VectorSelector {
    return columnVectors(this.context, name);
  }

  /** Row selectors, which read the current vector at the row given to `seek`. */
  get rowSelector(): SelectorFactory {
    return this.context.rowSelector;
  }

  seek(row: number): void {
    this.context.row = row;
  }

  block(): number {
    return this.context.block;
  }

  /** Where a later cursor would go on with the current vector: its block, with a fraction unless it is the first there. */
  place(): number {
    return this.block() + (this.#position === 0 ? 0 : this.#rowAt(this.#position) / this.context.table.blockRows);
  }

  /** The share of rows that have passed, in the blocks that have been entered. */
  passingShare(): number {
    return this.#rowsPassed / this.#rowsEntered;
  }

  isDone(): boolean {
    return this.context.size === 0;
  }

  /**
   * Lengthens the current vector to the rest of its block, or else to half of that and so on, until `isFit` holds. Only
   * a loop that needs no vectors may read the result.
   */
  extend(isFit: () => boolean): void {
    const { size } = this.context;
    for (let longer = this.#count - this.#position; longer > size; longer >>= 1) {
      this.context.moveTo(this.#rows, this.#position, longer);
      if (isFit()) return;
    }
    this.context.moveTo(this.#rows, this.#position, size);
  }

  advance(): void {
    this.#position += this.context.size;
    while (this.#position >= this.#count && this.#nextBlock < this.blocks.length) {
      const block = this.blocks[this.#nextBlock++]!;
      if (!this.skipsBlock(block)) this.#enter(block);
    }
    this.context.control.checkCanceled();
    this.context.moveTo(this.#rows, this.#position, Math.min(VECTOR_ROWS, this.#count - this.#position));
  }

  #rowAt(position: number): number {
    return this.#rows ? this.context.arena.words[this.#rows / 4 + position]! : position;
  }

  #enter(block: number): void {
    const [context, list, selection] = [this.context, this.#list, this.#selection];
    const blockRows = rowsInBlock(context.table, block);
    context.block = block;
    context.offer(0, 0);
    [this.#count, this.#position] = [blockRows, 0];
    if (selection) {
      const start = block * context.table.blockRows;
      const selected = selectedBetween(selection, start, start + blockRows);
      context.arena.write(selected, list);
      context.arena.kernels.unpackIds(list, 4, -start, selected.length, list);
      this.#count = selected.length;
    }
    if (this.#filter) this.#count = this.#filter(list, this.#count, selection !== null);
    this.#rowsEntered += blockRows;
    this.#rowsPassed += this.#count;
    this.#rows = this.#count === blockRows ? 0 : list;
    const skipped = this.#firstRow - block * context.table.blockRows;
    if (skipped > 0) this.#position = firstIndex(this.#count, (position) => this.#rowAt(position) >= skipped);
    context.offer(this.#rows, this.#count);
  }
}
