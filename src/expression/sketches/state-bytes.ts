// The three bytes that a state in one of Thaw's own layouts starts with. docs/aggregations.md specifies what follows them.
import { invalidInput, resourceLimit, type ThawError } from "../../core/errors.ts";

const MAGIC = 0xd7;
const VERSION = 1;

const PREFIX_BYTES = 3;

/** A family's tag is its position here, from 1. */
const FAMILIES = [
  "an HLL sketch",
  "a theta sketch",
  "a quantiles sketch",
  "a mean",
  "a first or last value",
  "a variance",
  "a set of distinct values",
  "a list of values",
  "a value with its key",
  "a list of longs",
  "a list of doubles",
  "a covariance",
] as const;

export type Family = (typeof FAMILIES)[number];

const tagOf = (family: Family): number => FAMILIES.indexOf(family) + 1;

/** A state passes through a string of twice its length, and V8's strings end at 512 MiB. */
export const MAX_STATE_BYTES = 200 * 2 ** 20;

export function checkStateBytes(family: Family, bytes: number): void {
  if (bytes > MAX_STATE_BYTES)
    throw resourceLimit(`${family} is larger than the limit of ${MAX_STATE_BYTES / 2 ** 20} MiB for one group`);
}

/** Zeroed bytes for a state, and the same bytes as a Buffer to write them with. */
export function blankState(length: number): { bytes: Uint8Array; buffer: Buffer } {
  // Small states share Node's pool, since a buffer for each would cost far more time and memory than its bytes do.
  const buffer = Buffer.allocUnsafe(length).fill(0);
  return { bytes: new Uint8Array(buffer.buffer, buffer.byteOffset, length), buffer };
}

/** A state with its prefix written, and a view of the rest. */
export function newState(family: Family, bodyBytes: number): { bytes: Uint8Array; body: Buffer } {
  checkStateBytes(family, bodyBytes);
  const { bytes, buffer } = blankState(PREFIX_BYTES + bodyBytes);
  bytes.set([MAGIC, tagOf(family), VERSION]);
  return { bytes, body: buffer.subarray(PREFIX_BYTES) };
}

export const malformed = (family: Family): ThawError => invalidInput(`the bytes of ${family} are malformed`);

export const isThawLayout = (bytes: Uint8Array): boolean => bytes[0] === MAGIC;

/** By the id in the third byte of any sketch of Apache DataSketches. */
const DATASKETCHES_FAMILIES = new Map<number, string>([
  [2, "a theta sketch"],
  [3, "a theta sketch"],
  [7, "an HLL sketch"],
  [8, "a quantiles sketch"],
  [9, "a tuple sketch"],
  [15, "a KLL sketch"],
  [16, "a CPC sketch"],
]);

const familyOf = (bytes: Uint8Array): string | undefined =>
  isThawLayout(bytes) ? FAMILIES[bytes[1]! - 1] : DATASKETCHES_FAMILIES.get(bytes[2]!);

function requireFamily(bytes: Uint8Array, family: Family): void {
  const found = familyOf(bytes) ?? "bytes of no known layout";
  if (found !== family) throw invalidInput(`expected ${family}, but found ${found}`);
}

/** A sketch in one of Apache DataSketches' layouts, whose version is at most `maxVersion`. */
export function dataSketch(bytes: Uint8Array, family: Family, maxVersion: number): Buffer {
  requireFamily(bytes, family);
  if (bytes.length < 8) throw malformed(family);
  if (bytes[1] === 0 || bytes[1]! > maxVersion)
    throw invalidInput(`${family} has DataSketches' version ${bytes[1]}, which cannot be read`);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** What follows the prefix, which is at least `minBytes` long. */
export function stateBody(bytes: Uint8Array, family: Family, minBytes: number): Buffer {
  requireFamily(bytes, family);
  if (bytes.length < PREFIX_BYTES + minBytes) throw malformed(family);
  if (bytes[2] !== VERSION) throw invalidInput(`${family} has version ${bytes[2]}, and only ${VERSION} can be read`);
  return Buffer.from(bytes.buffer, bytes.byteOffset + PREFIX_BYTES, bytes.length - PREFIX_BYTES);
}

/** Roughly what an entry of a Set or a Map takes, beside any text that it has. */
export const ENTRY_BYTES = 40;

/** A summary of values. */
export type Sketch<Item> = {
  add(item: Item): void;
  merge(bytes: Uint8Array): void;
  /** Null while it is empty. */
  toBytes(): Uint8Array | null;
  heapBytes(): number;
};
