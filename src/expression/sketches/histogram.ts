import type { Distribution } from "./distribution.ts";
import { ENTRY_BYTES, malformed, newState, stateBody, type Sketch } from "./state-bytes.ts";

const FAMILY = "a quantiles sketch";

const MANTISSA_BITS = 52;
const HEADER_BYTES = 19;
const MAX_LG_CAPACITY = 19;
const BUCKETS_PER_K = 16;

const scratch = new DataView(new ArrayBuffer(8));

/** The value with the lowest `shift` bits of its mantissa cleared: the end of its bucket that is nearer zero. */
function bucketOf(value: number, shift: number): number {
  if (shift === 0) return value;
  scratch.setFloat64(0, value);
  scratch.setUint32(4, shift < 32 ? scratch.getUint32(4) & (-1 << shift) : 0);
  if (shift > 32) scratch.setUint32(0, scratch.getUint32(0) & (-1 << (shift - 32)));
  return scratch.getFloat64(0);
}

function middleOf(bucket: number, shift: number): number {
  if (shift === 0 || bucket === 0 || !Number.isFinite(bucket)) return bucket;
  scratch.setFloat64(0, bucket);
  scratch.setBigUint64(0, scratch.getBigUint64(0) | (1n << BigInt(shift - 1)));
  return scratch.getFloat64(0);
}

/** How many leading bytes of a bucket's double can be other than zero. */
const keyBytes = (shift: number): number => 8 - (shift >> 3);

/**
 * Counts values in buckets of equal leading bits, using as many bits as leave at most `2 ** lgCapacity` buckets. So it is
 * exact while there are few distinct values, and then errs by a share of each value that shrinks with the data's range.
 * Its bytes depend only on which values went in, not on their order or on how they were split.
 */
export class Histogram implements Sketch<number> {
  #lgCapacity: number;
  #shift = 0;
  #counts = new Map<number, number>();
  #min = Infinity;
  #max = -Infinity;
  #allWhole = true;

  /** `k` is a power of two. */
  constructor(k: number) {
    this.#lgCapacity = Math.log2(k * BUCKETS_PER_K);
  }

  add(value: number, times = 1): void {
    if (Number.isNaN(value)) return;
    this.#min = Math.min(this.#min, value);
    this.#max = Math.max(this.#max, value);
    this.#allWhole &&= Number.isInteger(value);
    this.#count(value, times);
    this.#fit();
  }

  merge(bytes: Uint8Array): void {
    const body = stateBody(bytes, FAMILY, HEADER_BYTES);
    const [lgCapacity, shift] = [body[0]!, body[1]!];
    if (lgCapacity > MAX_LG_CAPACITY || shift > MANTISSA_BITS) throw malformed(FAMILY);
    this.#lgCapacity = Math.min(this.#lgCapacity, lgCapacity);
    if (shift > this.#shift) this.#coarsen(shift);
    this.#allWhole &&= body[2] === 1;
    this.#min = Math.min(this.#min, body.readDoubleLE(3));
    this.#max = Math.max(this.#max, body.readDoubleLE(11));

    const width = keyBytes(shift);
    for (let at = HEADER_BYTES; at < body.length;) {
      for (let i = 0; i < 8; i++) scratch.setUint8(i, i < width ? body[at++]! : 0);
      let count = 0;
      for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
        if (at >= body.length) throw malformed(FAMILY);
        byte = body[at++]!;
        count += (byte & 127) * scale;
      }
      this.#count(scratch.getFloat64(0), count);
    }
    this.#fit();
  }

  heapBytes(): number {
    return this.#counts.size * ENTRY_BYTES;
  }

  toBytes(): Uint8Array | null {
    if (this.#counts.size === 0) return null;
    const width = keyBytes(this.#shift);
    const entries: number[] = [];
    for (const bucket of this.#buckets()) {
      scratch.setFloat64(0, bucket);
      for (let i = 0; i < width; i++) entries.push(scratch.getUint8(i));
      let count = this.#counts.get(bucket)!;
      for (; count >= 128; count = Math.floor(count / 128)) entries.push((count % 128) + 128);
      entries.push(count);
    }
    const { bytes, body } = newState(FAMILY, HEADER_BYTES + entries.length);
    body.set([this.#lgCapacity, this.#shift, Number(this.#allWhole)]);
    body.writeDoubleLE(this.#min, 3);
    body.writeDoubleLE(this.#max, 11);
    body.set(entries, HEADER_BYTES);
    return bytes;
  }

  distribution(): Distribution {
    const [min, max] = [this.#min, this.#max];
    const buckets = [...this.#buckets()];
    const values = buckets.map((bucket) => {
      const middle = middleOf(bucket, this.#shift);
      return Math.min(Math.max(this.#allWhole ? Math.trunc(middle) : middle, min), max);
    });
    let count = 0;
    const atMost = buckets.map((bucket) => (count += this.#counts.get(bucket)!));
    return { count, min, max, values, atMost };
  }

  #buckets(): Float64Array {
    return Float64Array.from(this.#counts.keys()).sort();
  }

  #count(value: number, times: number): void {
    const bucket = bucketOf(value, this.#shift);
    this.#counts.set(bucket, (this.#counts.get(bucket) ?? 0) + times);
  }

  /** With no mantissa left there is a bucket for each power of two, so never more than 4,096. */
  #fit(): void {
    while (this.#counts.size > 1 << this.#lgCapacity && this.#shift < MANTISSA_BITS) this.#coarsen(this.#shift + 1);
  }

  #coarsen(shift: number): void {
    const finer = this.#counts;
    this.#shift = shift;
    this.#counts = new Map();
    for (const [bucket, count] of finer) this.#count(bucket, count);
  }
}
