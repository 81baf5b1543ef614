// Apache DataSketches' quantiles sketch of doubles, and how it merges with a histogram.
import { quantileOf, type Distribution } from "./distribution.ts";
import { Histogram } from "./histogram.ts";
import { blankState, dataSketch, isThawLayout, malformed, type Sketch } from "./state-bytes.ts";

const FAMILY = "a quantiles sketch";

export const MAX_K = 32_768;

const [READ_ONLY, EMPTY, COMPACT, ORDERED] = [2, 4, 8, 16];
const VALUES_AT = 32;

/** `loose` has fewer than 2k values. Level `i` is absent, or has k sorted values that each stand for 2^(i + 1). */
type Content = { k: number; min: number; max: number; loose: number[]; levels: (Float64Array | undefined)[] };

/** Whether each level has values. That follows from their count alone. */
function filledLevels(count: number, k: number): boolean[] {
  const filled: boolean[] = [];
  for (let rest = Math.floor(count / (2 * k)); rest > 0; rest = Math.floor(rest / 2)) filled.push(rest % 2 === 1);
  return filled;
}

const countOf = ({ k, loose, levels }: Content): number =>
  levels.reduce((sum, level, i) => (level ? sum + k * 2 ** (i + 1) : sum), loose.length);

/** Undefined if the sketch is empty. */
function readContent(bytes: Uint8Array): Content | undefined {
  const buffer = dataSketch(bytes, FAMILY, 3);
  const [version, flags, k] = [buffer[1]!, buffer[3]!, buffer.readUInt16LE(4)];
  if (flags & EMPTY) return undefined;
  if (version === 1 || buffer.length < VALUES_AT || !Number.isInteger(Math.log2(k))) throw malformed(FAMILY);
  const count = Number(buffer.readBigUInt64LE(8));
  // An updatable sketch also has room for the values that it lacks.
  const isCompact = version === 2 || (flags & COMPACT) !== 0;
  let at = VALUES_AT;
  function read(length: number, room: number): number[] {
    if (at + 8 * length > buffer.length) throw malformed(FAMILY);
    const values: number[] = [];
    for (let i = 0; i < length; i++) values.push(buffer.readDoubleLE(at + 8 * i));
    at += 8 * (isCompact ? length : room);
    return values;
  }
  const loose = read(count % (2 * k), 2 * k);
  const levels = filledLevels(count, k).map((isFilled) => read(isFilled ? k : 0, k));
  const [min, max] = [buffer.readDoubleLE(16), buffer.readDoubleLE(24)];
  return {
    k,
    min,
    max,
    loose,
    levels: levels.map((level) => (level.length > 0 ? Float64Array.from(level) : undefined)),
  };
}

function writeContent(content: Content): Uint8Array {
  const { k, min, max, loose, levels } = content;
  const runs = [Float64Array.from(loose).sort(), ...levels.filter((level) => level !== undefined)];
  const { bytes, buffer } = blankState(runs.reduce((sum, run) => sum + run.byteLength, VALUES_AT));
  bytes.set([2, 3, 8, READ_ONLY | COMPACT | ORDERED, k, k >> 8]);
  let at = buffer.writeBigUInt64LE(BigInt(countOf(content)), 8);
  for (const run of [[min, max], ...runs]) for (const value of run) at = buffer.writeDoubleLE(value, at);
  return bytes;
}

function distributionOf({ min, max, loose, levels }: Content): Distribution {
  const weights = new Map<number, number>();
  for (const [i, run] of [loose, ...levels].entries())
    for (const value of run ?? []) weights.set(value, (weights.get(value) ?? 0) + 2 ** i);
  const values = [...Float64Array.from(weights.keys()).sort()];
  let count = 0;
  const atMost = values.map((value) => (count += weights.get(value)!));
  return { count, min, max, values, atMost };
}

/** A sketch with this `k` of as many values. Each of its runs has evenly spaced quantiles of them. */
function resampled(distribution: Distribution, k: number): Content {
  const { count, min, max } = distribution;
  const spaced = (length: number) => Array.from({ length }, (_, i) => quantileOf(distribution, (i + 0.5) / length));
  const levels = filledLevels(count, k).map((isFilled) => (isFilled ? Float64Array.from(spaced(k)) : undefined));
  return { k, min, max, loose: spaced(count % (2 * k)), levels };
}

/** Every other one of the sorted values. The values themselves toss the coin, so that equal input gives equal bytes. */
function halved(sorted: Float64Array): Float64Array {
  let mixed = 0;
  for (const word of new Int32Array(sorted.buffer)) mixed = Math.imul(mixed ^ (mixed >>> 15) ^ word, 0x9e3779b1);
  const half = new Float64Array(sorted.length / 2);
  for (let i = 0; i < half.length; i++) half[i] = sorted[2 * i + (mixed >>> 31)]!;
  return half;
}

/** Puts k values on a level. If it is taken, half of both go on to the next, as a carry does in binary addition. */
function carry(levels: Content["levels"], level: number, values: Float64Array): void {
  const taken = levels[level];
  levels[level] = taken ? undefined : values;
  if (!taken) return;
  const both = new Float64Array(2 * values.length);
  both.set(taken);
  both.set(values, taken.length);
  carry(levels, level + 1, halved(both.sort()));
}

/**
 * Exact below 2k values, and then errs by a share of the rank. It also takes in histograms, which is how Thaw 0.1 stored
 * this type of column. While it has nothing else it stays a histogram, so that those columns keep their answers.
 */
export class QuantilesSketch implements Sketch<number> {
  #content: Content;
  #histogram: Histogram | undefined;

  constructor(k: number) {
    this.#content = { k, min: Infinity, max: -Infinity, loose: [], levels: [] };
  }

  add(value: number): void {
    if (Number.isNaN(value)) return;
    const content = this.#content;
    content.min = Math.min(content.min, value);
    content.max = Math.max(content.max, value);
    if (content.loose.push(value) < 2 * content.k) return;
    carry(content.levels, 0, halved(Float64Array.from(content.loose).sort()));
    content.loose.length = 0;
  }

  merge(bytes: Uint8Array): void {
    if (isThawLayout(bytes)) return (this.#histogram ??= new Histogram(this.#content.k)).merge(bytes);
    const other = readContent(bytes);
    if (other) this.#include(other);
  }

  heapBytes(): number {
    const { k, loose, levels } = this.#content;
    return 8 * (loose.length + k * levels.length) + (this.#histogram?.heapBytes() ?? 0);
  }

  toBytes(): Uint8Array | null {
    const histogram = this.#histogram;
    if (countOf(this.#content) === 0) return histogram?.toBytes() ?? null;
    if (histogram) this.#include(resampled(histogram.distribution(), this.#content.k));
    this.#histogram = undefined;
    return writeContent(this.#content);
  }

  /** Sketches of different sizes merge at the smaller, unless that one is still exact. */
  #include(given: Content): void {
    if (given.levels.length > 0 && given.k < this.#content.k) {
      const finer = this.#content;
      this.#content = given;
      return this.#include(finer);
    }
    const own = this.#content;
    const other = given.levels.length > 0 && given.k > own.k ? resampled(distributionOf(given), own.k) : given;
    for (const value of other.loose) this.add(value);
    for (const [level, values] of other.levels.entries()) if (values) carry(own.levels, level, values);
    own.min = Math.min(own.min, other.min);
    own.max = Math.max(own.max, other.max);
  }
}

export function readDistribution(bytes: Uint8Array | null): Distribution {
  const content = bytes && !isThawLayout(bytes) && readContent(bytes);
  if (content) return distributionOf(content);
  const histogram = new Histogram(MAX_K);
  if (bytes && isThawLayout(bytes)) histogram.merge(bytes);
  return histogram.distribution();
}

/** A histogram that also takes in quantiles sketches. */
export class MergingHistogram extends Histogram {
  override merge(bytes: Uint8Array): void {
    if (isThawLayout(bytes)) return super.merge(bytes);
    const { values, atMost } = readDistribution(bytes);
    for (const [i, value] of values.entries()) this.add(value, atMost[i]! - (atMost[i - 1] ?? 0));
  }
}
