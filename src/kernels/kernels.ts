// The kernels as TypeScript sees them. Each is described where it is written, in assembly/, and the build derives their
// types from there.
import type { instantiate } from "#kernels";

export type Kernels = Awaited<ReturnType<typeof instantiate>>;

/** An address in the arena. */
export type Ptr = number;

export const RELATIONS = { equal: 0, less: 1 } as const;
/** The states of a memoized result, besides a mask's two bytes for true and false. */
export const STATES = { unknown: 1, failed: 2 } as const;
/** The room that a printed number or time is given. */
export const CELL_BYTES = 32;
/** In a pattern, this matches every byte. */
export const ANY_BYTE = 0xff;
