import type { Arena } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { GrowingArray } from "./arena-arrays.ts";

const MAX_LOAD = 0.5;
/** Growing by much spares rehashing, and slots are small. */
const GROWTH = 8;
/** If more of a vector's keys than this are new, looking them up merges too little to pay for its cache misses. */
const MAX_NEW_SHARE = 0.6;

/** Limits that all the key tables of one grouping share. */
export type TableLimits = {
  /** The most rows that there can be. */
  rows: number;
  /** A guess at how many of them pass the filter. */
  likelyRows: number;
  /** From this size on, a table may find that looking keys up is not worth while. */
  mayGiveUpAt: number;
  hasGivenUp: boolean;
};

/** Numbers 64-bit keys from 1 up, in the order that they turn up. */
export class KeyTable {
  size = 1;
  #bits = 0;
  #slots: Ptr = 0;
  readonly #arena: Arena;
  readonly #limits: TableLimits;
  readonly #keyOfCode: GrowingArray;

  constructor(arena: Arena, limits: TableLimits) {
    this.#arena = arena;
    this.#limits = limits;
    this.#keyOfCode = new GrowingArray(arena, [0n]);
  }

  /** Writes the keys' codes, and gives the table's size. */
  code(keys: Ptr, nulls: Ptr, count: number, codes: Ptr): number {
    const [arena, limits, before] = [this.#arena, this.#limits, this.size];
    const keyOfCode = this.#keyOfCode.reserve(before + count);
    if (before + count > MAX_LOAD * 2 ** this.#bits) {
      const room = Math.max(Math.min(GROWTH * before, limits.rows) / 2, before) + count;
      this.#bits = Math.ceil(Math.log2(room / MAX_LOAD));
      this.#slots = arena.zeros(4 * 2 ** this.#bits);
      arena.kernels.rehash(keyOfCode, before, this.#slots, this.#bits);
    }
    this.size = arena.kernels.hashCodes(keys, nulls, count, this.#slots, this.#bits, keyOfCode, before, codes);
    limits.hasGivenUp ||= before >= limits.mayGiveUpAt && this.size - before > MAX_NEW_SHARE * count;
    return this.size;
  }

  keysOf(codes: Ptr, count: number): Ptr {
    const keys = this.#arena.allocate(count * 8);
    this.#arena.kernels.gatherLongs(this.#keyOfCode.address, 8, 0n, codes, count, keys);
    return keys;
  }
}
