import { commonHash, type SketchHash } from "./hash.ts";
import { countRanks, harmonicSum, HLL_LAYOUTS, hllHashOf, HYPER_UNIQUE_LG_K, MAX_LG_K } from "./hll-layouts.ts";
import { ENTRY_BYTES, type Sketch } from "./state-bytes.ts";

function sigma(share: number): number {
  let sum = share;
  for (let power = share * share, weight = 1; sum + power * weight !== sum; power *= power, weight *= 2)
    sum += power * weight;
  return sum;
}

/** Otmar Ertl's estimator, which needs no table of corrections for sparsely filled registers. */
function ertlEstimate(counts: Uint32Array, m: number): number {
  return counts[0] === m ? 0 : (m * m) / (2 * Math.LN2 * (harmonicSum(counts, 1) + m * sigma(counts[0]! / m)));
}

/** Flajolet's estimator, which Druid's hyperUnique uses, so that both systems give one number for one sketch. */
function flajoletEstimate(counts: Uint32Array, m: number): number {
  const raw = ((0.7213 / (1 + 1.079 / m)) * m * m) / harmonicSum(counts, 0);
  return raw <= 2.5 * m && counts[0]! > 0 ? m * Math.log(m / counts[0]!) : raw;
}

/**
 * HyperLogLog. While that is smaller it keeps each distinct coupon, and counts those. It depends only on which values
 * went in, not on their order or on how they were split.
 */
export class HllSketch implements Sketch<number> {
  #lgK: number;
  /** Null while the sketch is empty. */
  #hash: SketchHash | null = null;
  #maxCoupons = 0;
  #coupons = new Set<number>();
  #registers: Uint8Array | null = null;
  #history: number | undefined;
  readonly #itemHash: SketchHash;

  /** `itemHash` made the coupons that `add` is given. */
  constructor(lgK: number, itemHash: SketchHash = "datasketches") {
    this.#lgK = lgK;
    this.#itemHash = itemHash;
  }

  add(coupon: number): void {
    if (this.#hash !== this.#itemHash) this.#adopt(this.#itemHash, this.#lgK);
    this.#history = undefined;
    this.#addCoupon(coupon);
  }

  merge(bytes: Uint8Array): void {
    const hash = hllHashOf(bytes);
    const content = HLL_LAYOUTS[hash].read(bytes);
    if (content.coupons && content.coupons.length === 0) return;
    const isCopy = this.#hash === null && content.lgK <= this.#lgK;
    this.#adopt(hash, content.lgK);
    this.#history = isCopy && content.registers ? content.history : undefined;
    if (content.registers) this.#raise(content.registers);
    else for (const coupon of content.coupons) this.#addCoupon(coupon);
  }

  heapBytes(): number {
    return this.#registers?.length ?? this.#coupons.size * ENTRY_BYTES;
  }

  toBytes(): Uint8Array | null {
    const [lgK, registers] = [this.#lgK, this.#registers];
    const content = registers ? { lgK, registers, history: this.#history } : { lgK, coupons: [...this.#coupons] };
    return this.#hash && HLL_LAYOUTS[this.#hash].write(content);
  }

  estimate(): number {
    if (this.#hash === "hyperUnique") return flajoletEstimate(countRanks(this.#dense()), 2 ** this.#lgK);
    if (!this.#registers) return this.#coupons.size;
    return this.#history ?? ertlEstimate(countRanks(this.#registers), this.#registers.length);
  }

  /** One standard deviation of the estimate, as a share of it. */
  relativeError(): number {
    return this.#registers ? 1.04 / Math.sqrt(this.#registers.length) : 0;
  }

  /** Takes on the hash, and folds the registers if `lgK` is less than the sketch's. A hyperUnique has only one size. */
  #adopt(hash: SketchHash, lgK: number): void {
    this.#hash = commonHash(this.#hash, hash);
    const wider = this.#registers;
    this.#lgK = hash === "hyperUnique" ? HYPER_UNIQUE_LG_K : Math.min(this.#lgK, lgK);
    this.#maxCoupons = HLL_LAYOUTS[hash].maxCoupons(this.#lgK);
    if (wider && wider.length > 2 ** this.#lgK) {
      this.#registers = null;
      this.#raise(wider);
    } else if (this.#coupons.size > this.#maxCoupons) this.#dense();
  }

  #addCoupon(coupon: number): void {
    const registers = this.#registers;
    if (registers) {
      const index = (coupon >>> 6) & (registers.length - 1);
      registers[index] = Math.max(registers[index]!, coupon & 63);
    } else if (this.#coupons.add(coupon).size > this.#maxCoupons) this.#dense();
  }

  #dense(): Uint8Array {
    if (this.#registers) return this.#registers;
    this.#registers = new Uint8Array(1 << this.#lgK);
    for (const coupon of this.#coupons) this.#addCoupon(coupon);
    this.#coupons.clear();
    return this.#registers;
  }

  /** `ranks` are at least as many as this sketch's registers. */
  #raise(ranks: Uint8Array): void {
    const registers = this.#dense();
    const mask = registers.length - 1;
    for (let i = 0; i < ranks.length; i++) if (ranks[i]! > registers[i & mask]!) registers[i & mask] = ranks[i]!;
  }
}

export function readHll(bytes: Uint8Array | null): HllSketch {
  const sketch = new HllSketch(MAX_LG_K);
  if (bytes) sketch.merge(bytes);
  return sketch;
}
