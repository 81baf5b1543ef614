// What a vector cursor hands out. The arrays are views of the thread's arena, good until the cursor advances.
import type { CodedData } from "../core/batch.ts";
import type { ColumnInfo } from "../core/types.ts";
import type { Value } from "../core/values.ts";

export const VECTOR_ROWS = 2048;

export type VectorDictionary = {
  /** Ids are below this. Id 0 is null. */
  readonly size: number;
  /** The position of this dictionary among its column's dictionaries. */
  readonly index: number;
  /** True for computed values, which get ids as they turn up; otherwise ids are in the order of the encoded values. */
  readonly grows: boolean;
  readonly value: (id: number) => Value;
  /** These ids' values, in a form that outlives the cursor. */
  readonly extract: (ids: Uint32Array) => CodedData;
};

/** `nulls` holds 0xff for a null row, whose value is arbitrary. It is null where no row can be. */
export type LongVector = { kind: "long"; values: BigInt64Array; nulls: Uint8Array | null };
export type DoubleVector = { kind: "double"; values: Float64Array; nulls: Uint8Array | null };
export type NumberVector = LongVector | DoubleVector;
/** The dictionary may change from one block to the next. */
export type CodedVector = { kind: "coded"; ids: Uint32Array; dictionary: VectorDictionary };
export type Vector = NumberVector | CodedVector;

/** LONG gives long vectors, FLOAT and DOUBLE give double vectors, and every other type gives coded ones. */
export type VectorSelector<V extends Vector = Vector> = ColumnInfo & { get: () => V };

/** A bound on the size of a table's longs, known without reading them, or else Infinity. */
export type Magnitude = number;

/** Longs below this size cannot have overflowed. It leaves room for the rounding of a magnitude. */
export const SAFE_MAGNITUDE = 9.2e18;

/** How a cursor reports to the task that runs it. */
export type CursorControl = {
  /** Throws if the query has been canceled. */
  checkCanceled: () => void;
  /** Names something that has no kernel and runs row by row. */
  noteFallback: (what: string) => void;
  /** The most memory that one group's state of one aggregator may take. */
  maxStateBytes?: number | undefined;
  /** A scan gives batches of about this size at the most, so that later tasks stay within their share of memory. */
  maxBatchBytes?: number | undefined;
};

export const UNCONTROLLED: CursorControl = { checkCanceled: () => {}, noteFallback: () => {} };

export function valueAt(vector: Vector, row: number): Value {
  if (vector.kind === "coded") return vector.dictionary.value(vector.ids[row]!);
  return vector.nulls?.[row] ? null : vector.values[row]!;
}
