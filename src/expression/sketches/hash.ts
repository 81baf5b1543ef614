// How values become what distinct-count sketches hold. Sketches merge only if they hashed alike, so each says how it did.
import { castToString } from "../../core/cast.ts";
import { invalidInput } from "../../core/errors.ts";
import { canonicalJson } from "../../core/json.ts";
import type { Value } from "../../core/values.ts";
import { murmur3 } from "./murmur3.ts";

const HASH_NAMES = {
  thaw: "Thaw's own hash",
  datasketches: "Apache DataSketches' hash",
  hyperUnique: "Druid's hyperUnique hash",
};

export type SketchHash = keyof typeof HASH_NAMES;

/** The hash of a sketch that takes in another's items. One that is still empty has none, and adopts the other's. */
export function commonHash(own: SketchHash | null, other: SketchHash): SketchHash {
  if (own === null || own === other) return other;
  throw invalidInput(
    `cannot merge a sketch made with ${HASH_NAMES[own]} and one made with ${HASH_NAMES[other]}, ` +
      "since a value that is in both would count twice",
  );
}

// Thaw's own hash: 53 bits of a value's text.

function avalanche(word: number): number {
  let h = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  h = Math.imul(h ^ (h >>> 13), 0xc2b2ae35);
  return h ^ (h >>> 16);
}

/** Stored sketches hold these hashes: to change the function is to change their version. */
function hashText(text: string): number {
  let a = 0x243f6a88;
  let b = 0x13198a2e;
  for (let i = 0; i < text.length; i++) {
    a = Math.imul(a ^ text.charCodeAt(i), 0x9e3779b1);
    a ^= a >>> 15;
    b = Math.imul(b + a, 0x27d4eb2f);
    b ^= b >>> 13;
  }
  const low = avalanche(a + avalanche(b));
  const high = avalanche(b + low);
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}

/** A number is hashed as its text, so 7, 7.0 and "7" stay one value when a column's type differs between segments. */
export const identityOf = (value: Value): string | null =>
  value === null ? null : typeof value === "object" ? canonicalJson(value) : String(value);

// MurmurHash3, of the bytes that Java gives each type of value.

const DATASKETCHES_SEED = 9001;

export type StringEncoding = "utf8" | "utf16le";

const scratch = Buffer.alloc(1024);

function murmurText(text: string, encoding: StringEncoding, seed: number): Int32Array {
  const bytes = 3 * text.length <= scratch.length ? scratch : Buffer.allocUnsafe(3 * text.length);
  let length = 0;
  // For short text a loop is quicker than a call into Node's encoder.
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    bytes[length++] = unit;
    if (encoding === "utf16le") bytes[length++] = unit >> 8;
    else if (unit > 0x7f) return murmur3(bytes, bytes.write(text), seed);
  }
  return murmur3(bytes, length, seed);
}

/** A long and a double are their eight bytes, and anything else is its text. */
function murmurValue(value: Value, encoding: StringEncoding, seed: number): Int32Array {
  if (typeof value === "bigint") return murmur3(scratch, scratch.writeBigInt64LE(value), seed);
  // DataSketches has one zero and one NaN.
  if (typeof value === "number")
    return murmur3(scratch, scratch.writeDoubleLE(Number.isNaN(value) ? NaN : value + 0), seed);
  return murmurText(identityOf(value)!, encoding, seed);
}

/** Null leaves the value out. */
export type Hasher<Item> = { hash: SketchHash; itemOf: (value: Value) => Item | null };

/** DataSketches leaves out the empty string. */
const dataSketchesHasher = <Item>(encoding: StringEncoding, itemOf: (words: Int32Array) => Item): Hasher<Item> => ({
  hash: "datasketches",
  itemOf: (value) => (value === null || value === "" ? null : itemOf(murmurValue(value, encoding, DATASKETCHES_SEED))),
});

const thawHasher = <Item>(itemOf: (hash: number) => Item): Hasher<Item> => ({
  hash: "thaw",
  itemOf: (value) => (value === null ? null : itemOf(hashText(identityOf(value)!))),
});

// An HLL sketch's item is a coupon: 26 bits that choose the register, and then six that hold the rank. Neither depends
// on the number of registers, so a sketch folds into a smaller one exactly.

export const couponOf = (index: number, rank: number): number => (index << 6) | rank;

export const THAW_COUPONS = thawHasher((hash) => couponOf(hash, Math.clz32(hash / 2 ** 26) - 4));

export const dataSketchesCoupons = (encoding: StringEncoding): Hasher<number> =>
  dataSketchesHasher(encoding, (words) => {
    const zeros = words[3] === 0 ? 32 + Math.clz32(words[2]!) : Math.clz32(words[3]!);
    return couponOf(words[0]!, Math.min(zeros, 62) + 1);
  });

const trailingZeros = (word: number): number => (word === 0 ? 32 : 31 - Math.clz32(word & -word));

/** The hash's last two bytes, read big-endian, choose the register. */
function hyperUniqueCoupon(words: Int32Array): number {
  const zeros = words[0] === 0 ? 32 + trailingZeros(words[1]!) : trailingZeros(words[0]!);
  return couponOf(((words[3]! >>> 8) & 0x700) | (words[3]! >>> 24), Math.min(zeros + 1, 63));
}

/** Druid's `hyperUnique` hashes the UTF-8 of every value's text. */
export const HYPER_UNIQUE_COUPONS: Hasher<number> = {
  hash: "hyperUnique",
  itemOf: (value) => (value === null ? null : hyperUniqueCoupon(murmurText(castToString(value)!, "utf8", 0))),
};

/** Druid's `cardinality` makes the same kind of sketch from other bytes. */
export const CARDINALITY_COUPONS: Hasher<number> = {
  hash: "hyperUnique",
  itemOf: (value) => (value === null ? null : hyperUniqueCoupon(murmurValue(value, "utf16le", 0))),
};

// A theta sketch's item is a whole number below 2^63.

/** Thaw's hashes fill the high 53 bits. */
export const THAW_SHIFT = 10n;

export const THAW_SAMPLES = thawHasher((hash) => BigInt(hash) << THAW_SHIFT);

const long = new DataView(new ArrayBuffer(8));

export const DATASKETCHES_SAMPLES = dataSketchesHasher("utf8", (words) => {
  long.setInt32(0, words[1]! >>> 1);
  long.setInt32(4, (words[1]! << 31) | (words[0]! >>> 1));
  return long.getBigInt64(0);
});
