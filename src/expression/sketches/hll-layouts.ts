// The bytes of an HLL sketch. Each hash has a layout of its own, so the bytes tell which hash made them.
import { asBuffer } from "../../core/batch.ts";
import { couponOf, type SketchHash } from "./hash.ts";
import { blankState, dataSketch, isThawLayout, malformed, newState, stateBody } from "./state-bytes.ts";

const FAMILY = "an HLL sketch";

export const MIN_LG_K = 4;
export const MAX_LG_K = 21;
export const HYPER_UNIQUE_LG_K = 11;

/** Either every distinct coupon, or the highest rank of each of 2^`lgK` registers. */
export type HllContent = { lgK: number } & (
  | { coupons: number[]; registers?: never }
  /** `history` is the estimate that DataSketches kept up as values came in. It is the better one, until a merge. */
  | { registers: Uint8Array; history?: number; coupons?: never }
);

type Layout = {
  /** The most coupons that the layout holds, in place of registers. */
  maxCoupons: (lgK: number) => number;
  read: (bytes: Uint8Array) => HllContent;
  write: (content: HllContent) => Uint8Array;
};

function check(isWellFormed: boolean): void {
  if (!isWellFormed) throw malformed(FAMILY);
}

const checkLgK = (lgK: number): void => check(lgK >= MIN_LG_K && lgK <= MAX_LG_K);

function wordsIn(buffer: Buffer, start: number, count: number): number[] {
  check(start + 4 * count <= buffer.length);
  const words: number[] = [];
  for (let i = 0; i < count; i++) words.push(buffer.readInt32LE(start + 4 * i));
  return words;
}

const inOrder = (coupons: number[]): number[] => coupons.toSorted((a, b) => (a >>> 0) - (b >>> 0));

const thaw: Layout = {
  maxCoupons: (lgK) => 2 ** lgK / 4,
  read(bytes) {
    const body = stateBody(bytes, FAMILY, 2);
    const [lgK, isDense, size] = [body[0]!, body[1]!, body.length - 2];
    checkLgK(lgK);
    check(isDense === 0 ? size % 4 === 0 : isDense === 1 && size === 2 ** lgK);
    return isDense ? { lgK, registers: body.subarray(2) } : { lgK, coupons: wordsIn(body, 2, size / 4) };
  },
  write({ lgK, coupons = [], registers }) {
    const sorted = inOrder(coupons);
    const { bytes, body } = newState(FAMILY, 2 + (registers?.length ?? sorted.length * 4));
    body.set([lgK, registers ? 1 : 0]);
    if (registers) body.set(registers, 2);
    for (const [i, coupon] of sorted.entries()) body.writeInt32LE(coupon, 2 + i * 4);
    return bytes;
  },
};

// Apache DataSketches. Its coupons have the rank above the index.

const [EMPTY, COMPACT, OUT_OF_ORDER] = [4, 8, 16];
const [LIST, SET, DENSE] = [0, 1, 2];
const [HLL_4, HLL_6, HLL_8] = [0, 1, 2];
const MAX_LISTED = 7;
const REGISTERS_AT = 40;

/** A compact sketch has just its coupons, and an updatable one a hash table with zeros in the free slots. */
function readCoupons(buffer: Buffer, start: number, count: number): number[] {
  const slots = buffer[5]! & COMPACT || count === 0 ? count : 2 ** buffer[4]!;
  return wordsIn(buffer, start, slots)
    .filter((word) => word !== 0)
    .map((word) => couponOf(word, word >>> 26));
}

function readRegisters(buffer: Buffer, count: number): Uint8Array {
  const type = buffer[7]! >> 2;
  const bits = [4, 6, 8][type];
  check(bits !== undefined);
  const end = REGISTERS_AT + (count * bits!) / 8;
  check(end <= buffer.length);
  const packed = buffer.subarray(REGISTERS_AT, end);
  if (type === HLL_8) return packed;
  const [registers, least, mask] = [new Uint8Array(count), type === HLL_6 ? 0 : buffer[6]!, 2 ** bits! - 1];
  for (let i = 0, bit = 0; i < count; i++, bit += bits!)
    registers[i] = least + (((packed[bit >> 3]! | ((packed[(bit >> 3) + 1] ?? 0) << 8)) >> (bit & 7)) & mask);
  // Ranks that four bits cannot hold follow the registers.
  if (type === HLL_4)
    for (const coupon of readCoupons(buffer, end, buffer.readUInt32LE(36)))
      registers[(coupon >>> 6) & (count - 1)] = coupon & 63;
  return registers;
}

function writeCoupons(lgK: number, coupons: number[]): Uint8Array {
  const isList = coupons.length <= MAX_LISTED;
  const start = isList ? 8 : 12;
  const { bytes, buffer } = blankState(start + 4 * coupons.length);
  const lgSlots = isList ? 3 : Math.max(5, Math.ceil(Math.log2((coupons.length * 4) / 3)));
  bytes.set([
    start / 4,
    1,
    7,
    lgK,
    lgSlots,
    COMPACT,
    isList ? coupons.length : 0,
    (HLL_8 << 2) | (isList ? LIST : SET),
  ]);
  if (!isList) buffer.writeUInt32LE(coupons.length, 8);
  for (const [i, coupon] of coupons.entries()) buffer.writeInt32LE((coupon << 26) | (coupon >>> 6), start + 4 * i);
  return bytes;
}

/** How many registers have each rank. */
export function countRanks(registers: Uint8Array): Uint32Array {
  const counts = new Uint32Array(256);
  for (let i = 0; i < registers.length; i++) counts[registers[i]!]!++;
  return counts;
}

/** The sum of 2^-rank over the registers whose rank is from `least` up to `end`. */
export function harmonicSum(counts: Uint32Array, least: number, end = 64): number {
  let sum = 0;
  for (let rank = least; rank < end; rank++) sum += counts[rank]! * 2 ** -rank;
  return sum;
}

function writeRegisters(lgK: number, registers: Uint8Array, history: number | undefined): Uint8Array {
  const { bytes, buffer } = blankState(REGISTERS_AT + registers.length);
  const counts = countRanks(registers);
  bytes.set([10, 1, 7, lgK, 0, COMPACT | (history ? 0 : OUT_OF_ORDER), 0, (HLL_8 << 2) | DENSE]);
  buffer.writeDoubleLE(history ?? 0, 8);
  buffer.writeDoubleLE(harmonicSum(counts, 0, 32), 16);
  buffer.writeDoubleLE(harmonicSum(counts, 32), 24);
  buffer.writeUInt32LE(counts[0]!, 32);
  bytes.set(registers, REGISTERS_AT);
  return bytes;
}

const datasketches: Layout = {
  maxCoupons: (lgK) => (lgK < 8 ? MAX_LISTED : (3 * 2 ** lgK) / 32),
  read(bytes) {
    const buffer = dataSketch(bytes, FAMILY, 1);
    const [lgK, flags, mode] = [buffer[3]!, buffer[5]!, buffer[7]! & 3];
    checkLgK(lgK);
    if (mode === LIST) return { lgK, coupons: flags & EMPTY ? [] : readCoupons(buffer, 8, buffer[6]!) };
    check(buffer.length >= 12 && mode <= DENSE);
    if (mode === SET) return { lgK, coupons: readCoupons(buffer, 12, buffer.readUInt32LE(8)) };
    const [registers, history] = [readRegisters(buffer, 2 ** lgK), buffer.readDoubleLE(8)];
    return flags & OUT_OF_ORDER || !(history > 0) ? { lgK, registers } : { lgK, registers, history };
  },
  write: (content) =>
    content.registers
      ? writeRegisters(content.lgK, content.registers, content.history)
      : writeCoupons(content.lgK, inOrder(content.coupons)),
};

// Druid's hyperUnique: 2,048 registers of four bits above a common offset, and one more register that may be higher.
// Numbers are big-endian, and an even register is the high half of its byte.

const [HEADER_BYTES, OLD_HEADER_BYTES, PACKED_BYTES] = [7, 3, 1024];
const MAX_NIBBLE = 15;

/** The first version has no version byte, and is told by its length. */
const isOldHyperUnique = ({ length }: Uint8Array): boolean =>
  length % 3 === 0 || length === OLD_HEADER_BYTES + PACKED_BYTES;

function readHyperUnique(bytes: Uint8Array): HllContent {
  const buffer = asBuffer(bytes);
  const start = isOldHyperUnique(bytes) ? OLD_HEADER_BYTES : HEADER_BYTES;
  const size = bytes.length - start;
  check(size >= 0 && (start === OLD_HEADER_BYTES || bytes[0] === 1) && (size === PACKED_BYTES || size % 3 === 0));
  const offset = bytes[start === HEADER_BYTES ? 1 : 0]!;
  const [highest, highestAt] = start === HEADER_BYTES ? [bytes[4]!, buffer.readUInt16BE(5)] : [0, 0];
  check(offset + MAX_NIBBLE < 64 && highest < 64 && highestAt < 2 * PACKED_BYTES);
  if (size === PACKED_BYTES) {
    const registers = new Uint8Array(2 * PACKED_BYTES);
    for (let i = 0; i < PACKED_BYTES; i++) {
      registers[2 * i] = offset + (bytes[start + i]! >> 4);
      registers[2 * i + 1] = offset + (bytes[start + i]! & MAX_NIBBLE);
    }
    registers[highestAt] = Math.max(registers[highestAt]!, highest);
    return { lgK: HYPER_UNIQUE_LG_K, registers };
  }
  const coupons = highest > 0 ? [couponOf(highestAt, highest)] : [];
  for (let index = 0; offset > 0 && index < 2 * PACKED_BYTES; index++) coupons.push(couponOf(index, offset));
  for (let at = start; at < bytes.length; at += 3) {
    const [place, pair] = [buffer.readUInt16BE(at) - start, bytes[at + 2]!];
    check(pair === 0 || (place >= 0 && place < PACKED_BYTES));
    if (pair >> 4) coupons.push(couponOf(2 * place, offset + (pair >> 4)));
    if (pair & MAX_NIBBLE) coupons.push(couponOf(2 * place + 1, offset + (pair & MAX_NIBBLE)));
  }
  return { lgK: HYPER_UNIQUE_LG_K, coupons };
}

/** One coupon for each register that is above the offset, in the order of the registers. */
function raisedRegisters({ coupons, registers }: HllContent, offset: number): number[] {
  if (!registers) return inOrder(coupons).filter((coupon, i, all) => coupon >>> 6 !== (all[i + 1] ?? -1) >>> 6);
  const raised: number[] = [];
  for (let i = 0; i < registers.length; i++) if (registers[i]! > offset) raised.push(couponOf(i, registers[i]!));
  return raised;
}

const MAX_SPARSE_REGISTERS = 127;

function writeHyperUnique(content: HllContent): Uint8Array {
  const offset = content.registers ? countRanks(content.registers).findIndex((count) => count > 0) : 0;
  const raised = raisedRegisters(content, offset);
  const isSparse = raised.length <= MAX_SPARSE_REGISTERS && offset === 0;
  const { bytes, buffer } = blankState(HEADER_BYTES + (isSparse ? 3 * raised.length : PACKED_BYTES));
  bytes.set([1, offset, raised.length >> 8, raised.length]);
  let [at, lastPlace] = [HEADER_BYTES - 1, -1];
  for (const coupon of raised) {
    const [index, rank] = [coupon >>> 6, coupon & 63];
    const place = HEADER_BYTES + (index >> 1);
    if (rank > offset + MAX_NIBBLE && rank > bytes[4]!) bytes.set([rank, index >> 8, index], 4);
    if (!isSparse) at = place;
    else if (place !== lastPlace) at = buffer.writeUInt16BE((lastPlace = place), at + 1);
    bytes[at]! |= Math.min(rank - offset, MAX_NIBBLE) << (index & 1 ? 0 : 4);
  }
  return bytes;
}

const hyperUnique: Layout = { maxCoupons: () => MAX_SPARSE_REGISTERS, read: readHyperUnique, write: writeHyperUnique };

export const HLL_LAYOUTS: Record<SketchHash, Layout> = { thaw, datasketches, hyperUnique };

/** Bytes that are in no layout are left for DataSketches' reader to refuse. */
export function hllHashOf(bytes: Uint8Array): SketchHash {
  if (isThawLayout(bytes)) return "thaw";
  // A sketch of DataSketches has its version and its family here. A hyperUnique has an offset, which is 0 while it is sparse.
  const isDense = [HEADER_BYTES, OLD_HEADER_BYTES].includes(bytes.length - PACKED_BYTES);
  return isDense || bytes[0] === 0 || (bytes[0] === 1 && bytes[1] === 0) ? "hyperUnique" : "datasketches";
}
