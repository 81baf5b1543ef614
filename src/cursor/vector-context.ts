// The rows that vectors are read for at this moment, and the stored columns' vectors for them.
import { MISSING_COLUMN, type SelectorFactory } from "../core/values.ts";
import type { Arena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { Loop } from "../kernels/loop.ts";
import { element, fixed, POSITION } from "../kernels/terms.ts";
import { withVirtualColumns, type VirtualColumn } from "../expression/virtual-columns.ts";
import type { ColumnLayout } from "../segment/header.ts";
import type { PackedBlock, PackedColumn, PackedTable } from "./packed-table.ts";
import { storedTerms, type StoredTerms } from "./stored-terms.ts";
import {
  valueAt,
  VECTOR_ROWS,
  type CodedVector,
  type CursorControl,
  type Magnitude,
  type NumberVector,
  type Vector,
  type VectorSelector,
} from "./vectors.ts";

export type StoredVectors = VectorSelector & {
  name: string;
  column: PackedColumn;
  block: () => PackedBlock;
  terms: StoredTerms;
  magnitude: Magnitude;
  /** For a coded column: maps each row's id through a table of bytes, into `output`. */
  lookUp: (table: Ptr, output: Ptr) => void;
};

export class VectorContext {
  readonly arena: Arena;
  readonly table: PackedTable;
  readonly virtualColumns: VirtualColumn[];
  readonly control: CursorControl;
  /** Row selectors, virtual columns included, that read the current vector at `row`. */
  readonly rowSelector: SelectorFactory;
  readonly columnVectors = new Map<string, VectorSelector>();
  /** The compiler of its steps. A WeakMap would keep every context alive until the next full garbage collection. */
  compiler: unknown;
  /** Masks that must not be written to. */
  readonly everyRow: Ptr;
  readonly noRow: Ptr;

  block = -1;
  size = 0;
  /** The vector is these rows of the block or, if this is 0, the rows from `start` on. */
  rows: Ptr = 0;
  start = 0;
  row = 0;

  /** The only rows of the block that may still be read, if they are listed. */
  offered: Uint32Array | null = null;

  #moves = 0;
  readonly #opened = new Map<string, StoredVectors | undefined>();

  constructor(arena: Arena, table: PackedTable, virtualColumns: VirtualColumn[], control: CursorControl) {
    this.arena = arena;
    this.table = table;
    this.virtualColumns = virtualColumns;
    this.control = control;
    this.everyRow = this.newMask().fill(0xff).byteOffset;
    this.noRow = this.newMask().fill(0).byteOffset;
    this.rowSelector = withVirtualColumns(virtualColumns, (name) => {
      const stored = this.stored(name);
      if (!stored) return MISSING_COLUMN;
      const { type, multiValue, get } = stored;
      return { type, multiValue, get: () => valueAt(get(), this.row) };
    });
  }

  /** Moves to `size` of the block's rows: entries of `rows` from `position` on, or without a list the rows from there. */
  moveTo(rows: Ptr, position: number, size: number): void {
    this.rows = rows && rows + position * 4;
    this.start = position;
    this.size = size;
    this.#moves++;
  }

  /** Promises that no row of the block but these will be read. Of a few, only their own bytes are loaded. */
  offer(rows: Ptr, count: number): void {
    // A longer list may be rewritten while it is being read.
    this.offered = rows && count <= VECTOR_ROWS ? this.arena.view(Uint32Array, rows, count) : null;
  }

  /** Runs `compute` at most once for each vector, and only if it is asked for. */
  perVector<T>(compute: () => T): () => T {
    let seen = -1;
    let result: T;
    return () => {
      if (seen !== this.#moves) {
        result = compute();
        seen = this.#moves;
      }
      return result;
    };
  }

  perBlock<T>(compute: (block: number) => T): () => T {
    let seen = -1;
    let result: T;
    return () => {
      if (seen !== this.block) {
        result = compute(this.block);
        seen = this.block;
      }
      return result;
    };
  }

  newMask(): Uint8Array {
    return this.arena.array(Uint8Array, VECTOR_ROWS);
  }

  newIds(): Uint32Array {
    return this.arena.array(Uint32Array, VECTOR_ROWS);
  }

  newNumbers(kind: NumberVector["kind"]): NumberVector {
    return kind === "long"
      ? { kind, values: this.arena.array(BigInt64Array, VECTOR_ROWS), nulls: null }
      : { kind, values: this.arena.array(Float64Array, VECTOR_ROWS), nulls: null };
  }

  virtual(name: string): VirtualColumn | undefined {
    return this.virtualColumns.find((column) => column.name === name);
  }

  /** A stored column's vectors, or undefined if the table lacks it. Virtual columns are not consulted. */
  stored(name: string): StoredVectors | undefined {
    if (!this.#opened.has(name)) {
      const column = this.table.column(name);
      this.#opened.set(name, column && openVectors(this, name, column));
    }
    return this.#opened.get(name);
  }
}

function codedReader(context: VectorContext, column: PackedColumn, block: () => PackedBlock): () => CodedVector {
  const [{ kernels }, ids] = [context.arena, context.newIds()];
  const vector = context.perBlock((index): CodedVector => ({
    kind: "coded",
    ids,
    dictionary: column.dictionary(index),
  }));
  return () => {
    const [{ values, width, base }, { rows, start, size }] = [block(), context];
    if (rows) kernels.gatherIds(values, width, Number(base), rows, size, ids.byteOffset);
    else kernels.unpackIds(values + start * width, width, Number(base), size, ids.byteOffset);
    return vector();
  };
}

function numberReader(context: VectorContext, { value }: StoredTerms, block: () => PackedBlock): () => NumberVector {
  const { kernels } = context.arena;
  const [vector, mask] = [context.newNumbers(value.type === "f64" ? "double" : "long"), context.newMask()];
  const output = vector.values.byteOffset;
  const doubles = value.type === "f64" && new Loop([{ target: element("f64", fixed("i32", output), POSITION), value }]);
  return () => {
    const [{ values, width, base, nulls }, { rows, start, size }] = [block(), context];
    if (doubles) doubles.run(context, 0);
    else if (rows) kernels.gatherLongs(values, width, base, rows, size, output);
    else kernels.unpackLongs(values + start * width, width, base, size, output);
    vector.nulls = nulls ? mask : null;
    if (nulls && rows) kernels.gatherBytes(nulls, rows, size, mask.byteOffset);
    else if (nulls) kernels.copyMask(nulls + start, size, mask.byteOffset);
    return vector;
  };
}

const magnitudes = new WeakMap<ColumnLayout, Magnitude>();

function magnitudeOf(layout: ColumnLayout | null): Magnitude {
  if (layout?.kind !== "long") return Infinity;
  const greater = (most: number, min: bigint, block: number): number =>
    Math.max(most, -Number(min), Number(layout.max[block]));
  if (!magnitudes.has(layout)) magnitudes.set(layout, layout.min.reduce(greater, 0));
  return magnitudes.get(layout)!;
}

function openVectors(context: VectorContext, name: string, column: PackedColumn): StoredVectors {
  const { kernels } = context.arena;
  const block = context.perBlock((index) => column.load(index, context.offered));
  const terms = storedTerms(column, block);
  // Generated loops read blocks in place, so many columns never need vectors.
  let read: (() => Vector) | undefined;
  const reader = () =>
    column.kind === "coded" ? codedReader(context, column, block) : numberReader(context, terms, block);
  const get = context.perVector(() => (read ??= reader())());
  const lookUp: StoredVectors["lookUp"] = (table, output) => {
    if (context.rows) return kernels.gatherBytes(table, (get() as CodedVector).ids.byteOffset, context.size, output);
    const { values, width, base } = block();
    kernels.lookUpBytes(values + context.start * width, width, context.size, table + Number(base), output);
  };
  const { type, multiValue, layout } = column;
  return { name, type, multiValue, get, column, block, terms, magnitude: magnitudeOf(layout), lookUp };
}
