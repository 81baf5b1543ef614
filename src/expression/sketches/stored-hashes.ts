// Which hash made the sketches of a stored column, so that the rows that are added to it can be hashed alike.
import type { ColumnType } from "../../core/types.ts";
import type { SketchHash } from "./hash.ts";
import { hllHashOf } from "./hll-layouts.ts";
import { isThawLayout } from "./state-bytes.ts";

const HASH_READERS = new Map<ColumnType, (state: Uint8Array) => SketchHash>([
  ["COMPLEX<HLLSketch>", hllHashOf],
  ["COMPLEX<hyperUnique>", hllHashOf],
  ["COMPLEX<thetaSketch>", (state) => (isThawLayout(state) ? "thaw" : "datasketches")],
]);

export const isHashedType = (type: ColumnType): boolean => HASH_READERS.has(type);

export const hashOfState = (type: ColumnType, state: Uint8Array): SketchHash => HASH_READERS.get(type)!(state);
