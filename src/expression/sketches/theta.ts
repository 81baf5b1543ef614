import { commonHash, type SketchHash } from "./hash.ts";
import { ENTRY_BYTES, type Sketch } from "./state-bytes.ts";
import { MAX_THETA, readSample, sampleToBytes, type Sample } from "./theta-layouts.ts";

/** The estimated size of the set, and one standard deviation of that. */
export function estimateSample({ theta, hashes }: Sample): { estimate: number; deviation: number } {
  const share = Number(theta) / Number(MAX_THETA);
  // A sample that caught nothing still leaves room for a set of about one over its share.
  return { estimate: hashes.length / share, deviation: Math.sqrt(Math.max(hashes.length, 1) * (1 - share)) / share };
}

/** A sample of the members of the first set that are (`inOther`), or are not, in the second. */
export function filterSample(first: Sample, second: Sample, inOther: boolean): Sample {
  const theta = first.theta < second.theta ? first.theta : second.theta;
  const others = new Set(second.hashes);
  return {
    hash: second.hash ? commonHash(first.hash, second.hash) : first.hash,
    theta,
    hashes: first.hashes.filter((hash) => hash < theta && others.has(hash) === inOther),
  };
}

/** Keeps the `size` smallest hashes, so it depends neither on the order of its values nor on how they were split. */
export class ThetaSketch implements Sketch<bigint> {
  readonly #size: number;
  readonly #itemHash: SketchHash;
  #hash: SketchHash | null = null;
  #theta = MAX_THETA;
  #hashes = new Set<bigint>();

  /** `itemHash` made the hashes that `add` is given. */
  constructor(size: number, itemHash: SketchHash = "datasketches") {
    this.#size = size;
    this.#itemHash = itemHash;
  }

  add(hash: bigint): void {
    this.#hash = commonHash(this.#hash, this.#itemHash);
    if (hash < this.#theta) this.#keep(hash);
  }

  merge(bytes: Uint8Array): void {
    const { hash, theta, hashes } = readSample(bytes);
    if (hash) this.#hash = commonHash(this.#hash, hash);
    if (theta < this.#theta) this.#theta = theta;
    for (let i = 0; i < hashes.length && hashes[i]! < this.#theta; i++) this.#keep(hashes[i]!);
  }

  heapBytes(): number {
    return this.#hashes.size * ENTRY_BYTES;
  }

  toBytes(): Uint8Array | null {
    const hashes = this.#trim();
    return sampleToBytes({ hash: this.#hash, theta: this.#theta, hashes });
  }

  #keep(hash: bigint): void {
    // Letting the set grow to twice its size makes the sorting rare.
    if (this.#hashes.add(hash).size > 2 * this.#size) this.#hashes = new Set(this.#trim());
  }

  #trim(): BigInt64Array {
    const sorted = new BigInt64Array([...this.#hashes].filter((hash) => hash < this.#theta)).sort();
    this.#theta = sorted[this.#size] ?? this.#theta;
    return sorted.subarray(0, this.#size);
  }
}
