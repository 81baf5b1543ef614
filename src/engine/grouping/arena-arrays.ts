// Arrays in the arena that hold a grouping's keys and states, and the way out of the arena for them.
import type { DoubleData, LongData } from "../../core/batch.ts";
import type { Arena } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";

/** One element for each group. It moves when it grows, so read `address` only after `reserve`. */
export class GrowingArray {
  address: Ptr = 0;
  #length = 0;
  #capacity = 0;
  readonly #arena: Arena;
  readonly #initial: readonly bigint[];

  /** An element is some 64-bit words, which start out as `initial`. */
  constructor(arena: Arena, initial: readonly bigint[]) {
    this.#arena = arena;
    this.#initial = initial;
  }

  reserve(length: number): Ptr {
    const [arena, width, old, kept] = [this.#arena, 8 * this.#initial.length, this.address, this.#length];
    if (length <= kept) return old;
    if (length > this.#capacity) {
      this.#capacity = Math.max(length, 3 * this.#capacity);
      this.address = arena.allocate(this.#capacity * width);
      arena.memory.copyWithin(this.address, old, old + kept * width);
    }
    const [start, bytes] = [this.address + kept * width, (length - kept) * width];
    if (this.#initial.every((word) => word === 0n)) arena.memory.fill(0, start, start + bytes);
    else {
      arena.longs.set(this.#initial, start / 8);
      for (let done = width; done < bytes; done *= 2)
        arena.memory.copyWithin(start + done, start, start + Math.min(done, bytes - done));
    }
    this.#length = length;
    return this.address;
  }
}

/** Copies numbers out of the arena, overwriting the null ones with zero on the way. `nulls` may be 0. */
export function copyNumbersOut(
  arena: Arena,
  kind: "long" | "double",
  values: Ptr,
  nulls: Ptr,
  count: number,
): LongData | DoubleData {
  const hasNulls = nulls !== 0 && arena.kernels.countMask(nulls, count) > 0;
  if (hasNulls) arena.kernels.fillMasked(values, nulls, count, 0n, values);
  const flags = hasNulls ? arena.copyOut(Uint8Array, nulls, count) : null;
  return kind === "long"
    ? { kind, values: arena.copyOut(BigInt64Array, values, count), nulls: flags }
    : { kind, values: arena.copyOut(Float64Array, values, count), nulls: flags };
}

/** A mask of the elements that are zero. */
export function maskOfZeros(arena: Arena, elements: Ptr, width: number, count: number): Ptr {
  const mask = arena.zeros(count);
  arena.kernels.markRange(elements, width, count, 0n, 0n, mask);
  return mask;
}
