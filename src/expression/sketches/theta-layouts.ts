// The bytes of a theta sketch: Apache DataSketches' for its hash, and Thaw's own for Thaw's.
import { invalidInput } from "../../core/errors.ts";
import { LONG_MAX } from "../../core/values.ts";
import { THAW_SHIFT, type SketchHash } from "./hash.ts";
import { blankState, dataSketch, isThawLayout, malformed, newState, stateBody } from "./state-bytes.ts";

const FAMILY = "a theta sketch";

export const MAX_THETA = LONG_MAX;

/**
 * Every hash of a set that is below `theta`, ascending: a uniform sample of the set, and all of it while `theta` is
 * MAX_THETA. The empty set has no `hash`.
 */
export type Sample = { hash: SketchHash | null; theta: bigint; hashes: BigInt64Array };

const EMPTY_SAMPLE: Sample = { hash: null, theta: MAX_THETA, hashes: new BigInt64Array(0) };

function check(isWellFormed: boolean): void {
  if (!isWellFormed) throw malformed(FAMILY);
}

function readThaws(bytes: Uint8Array): Sample {
  const body = stateBody(bytes, FAMILY, 8);
  check(body.length % 8 === 0);
  function hashAt(at: number): bigint {
    const hash = body.readDoubleLE(at);
    check(Number.isInteger(hash) && hash >= 0 && hash <= 2 ** 53);
    return hash === 2 ** 53 ? MAX_THETA : BigInt(hash) << THAW_SHIFT;
  }
  const hashes = BigInt64Array.from({ length: body.length / 8 - 1 }, (_, i) => hashAt(8 + i * 8));
  return { hash: "thaw", theta: hashAt(0), hashes };
}

function writeThaws({ theta, hashes }: Sample): Uint8Array {
  const { bytes, body } = newState(FAMILY, 8 + hashes.length * 8);
  for (const [i, hash] of [theta, ...hashes].entries())
    body.writeDoubleLE(Number(hash) / 2 ** Number(THAW_SHIFT), i * 8);
  return bytes;
}

const [READ_ONLY, EMPTY, COMPACT, ORDERED] = [2, 4, 8, 16];
const COMPACT_FAMILY = 3;
/** What DataSketches derives from its default seed, which is the one that Druid uses. */
const SEED_HASH = 0x93cc;

/** Version 4 packs the differences between hashes, highest bit first. */
function readCompressed(buffer: Buffer): Omit<Sample, "hash"> {
  const [countAt, bits, countBytes] = [8 * buffer[0]!, buffer[3]!, buffer[4]!];
  check(
    countAt > 0 && bits > 0 && bits < 64 && countBytes > 0 && countBytes <= 4 && countAt + countBytes <= buffer.length,
  );
  const count = buffer.readUIntLE(countAt, countBytes);
  let at = countAt + countBytes;
  check(at + (count * bits) / 8 <= buffer.length);
  const hashes = new BigInt64Array(count);
  for (let i = 0, hash = 0n, held = 0n, heldBits = 0; i < count; i++) {
    for (; heldBits < bits; heldBits += 8) held = (held << 8n) | BigInt(buffer[at++]!);
    heldBits -= bits;
    hashes[i] = hash += held >> BigInt(heldBits);
    held = BigInt.asUintN(heldBits, held);
  }
  return { theta: countAt > 8 ? buffer.readBigInt64LE(8) : MAX_THETA, hashes };
}

/** An updatable sketch has a hash table with zeros in the free slots, where a compact one has just its hashes. */
function readPlain(buffer: Buffer): Omit<Sample, "hash"> {
  const start = 8 * (buffer[0]! & 63);
  check(start >= 8 && start <= 24 && start <= buffer.length);
  const isCompact = buffer[2] === COMPACT_FAMILY;
  const slots = start === 8 ? Number(buffer[1] === 3) : isCompact ? buffer.readUInt32LE(8) : 2 ** buffer[4]!;
  check(start + 8 * slots <= buffer.length);
  const theta = start === 24 ? buffer.readBigInt64LE(16) : MAX_THETA;
  const hashes = new BigInt64Array(slots);
  new Uint8Array(hashes.buffer).set(buffer.subarray(start, start + 8 * slots));
  if (isCompact && buffer[5]! & ORDERED) return { theta, hashes };
  return { theta, hashes: hashes.filter((hash) => hash > 0n && hash < theta).sort() };
}

function readDataSketches(bytes: Uint8Array): Sample {
  const buffer = dataSketch(bytes, FAMILY, 4);
  if (buffer[5]! & EMPTY) return EMPTY_SAMPLE;
  if (buffer[1]! > 1 && buffer.readUInt16LE(6) !== SEED_HASH)
    throw invalidInput(
      "a theta sketch was hashed with another seed than DataSketches' default, so it cannot be merged",
    );
  return { hash: "datasketches", ...(buffer[1] === 4 ? readCompressed(buffer) : readPlain(buffer)) };
}

function writeDataSketches({ theta, hashes }: Sample): Uint8Array {
  const start = theta < MAX_THETA ? 24 : hashes.length > 1 ? 16 : 8;
  const { bytes, buffer } = blankState(start + hashes.byteLength);
  bytes.set([start / 8, 3, COMPACT_FAMILY, 0, 0, READ_ONLY | COMPACT | ORDERED, SEED_HASH, SEED_HASH >> 8]);
  if (start > 8) buffer.writeFloatLE(1, buffer.writeUInt32LE(hashes.length, 8));
  if (start > 16) buffer.writeBigInt64LE(theta, 16);
  bytes.set(new Uint8Array(hashes.buffer, hashes.byteOffset, hashes.byteLength), start);
  return bytes;
}

const isEmpty = ({ theta, hashes }: Sample): boolean => hashes.length === 0 && theta === MAX_THETA;

export function readSample(bytes: Uint8Array | null): Sample {
  const sample = bytes === null ? EMPTY_SAMPLE : isThawLayout(bytes) ? readThaws(bytes) : readDataSketches(bytes);
  check(sample.theta > 0n);
  return isEmpty(sample) ? EMPTY_SAMPLE : sample;
}

export function sampleToBytes(sample: Sample): Uint8Array | null {
  if (isEmpty(sample)) return null;
  return sample.hash === "thaw" ? writeThaws(sample) : writeDataSketches(sample);
}
