// Sets of rows. A vector's is a mask, with a byte for each row. A whole block's has a bit for each, in 64-bit words, and
// none set past its last row. Either becomes a list of row numbers in the end.
import { firstBits } from "./shared";

/** `memory.fill` is a call out of WebAssembly, which costs more than this does for a vector's mask. */
export function fillMask(mask: usize, count: usize, isSet: bool): void {
  const bytes = i8x16.splat(isSet ? -1 : 0);
  for (const end = mask + count; mask < end; mask += 64) {
    v128.store(mask, bytes);
    v128.store(mask, bytes, 16);
    v128.store(mask, bytes, 32);
    v128.store(mask, bytes, 48);
  }
}

// Operations are types, so that each is compiled into a loop of its own.
abstract class And {}
abstract class Or {}
abstract class AndNot {}
abstract class Not {}

function joinSixteen<Op>(a: usize, b: usize, output: usize): void {
  const first = v128.load(a);
  if (idof<Op>() === idof<Not>()) v128.store(output, v128.not(first));
  else if (idof<Op>() === idof<And>()) v128.store(output, v128.and(first, v128.load(b)));
  else if (idof<Op>() === idof<Or>()) v128.store(output, v128.or(first, v128.load(b)));
  else v128.store(output, v128.andnot(first, v128.load(b)));
}

function joinMasks<Op>(a: usize, b: usize, count: usize, output: usize): void {
  for (const end = output + count; output < end; a += 64, b += 64, output += 64) {
    inline.always(joinSixteen<Op>(a, b, output));
    inline.always(joinSixteen<Op>(a + 16, b + 16, output + 16));
    inline.always(joinSixteen<Op>(a + 32, b + 32, output + 32));
    inline.always(joinSixteen<Op>(a + 48, b + 48, output + 48));
  }
}

export function copyMask(mask: usize, count: usize, output: usize): void {
  joinMasks<Or>(mask, mask, count, output);
}

export function invertMask(mask: usize, count: usize, output: usize): void {
  joinMasks<Not>(mask, mask, count, output);
}

export function andMasks(a: usize, b: usize, count: usize, output: usize): void {
  joinMasks<And>(a, b, count, output);
}

export function orMasks(a: usize, b: usize, count: usize, output: usize): void {
  joinMasks<Or>(a, b, count, output);
}

/** The rows of `a` that are not in `b`. */
export function subtractMasks(a: usize, b: usize, count: usize, output: usize): void {
  joinMasks<AndNot>(a, b, count, output);
}

/** A bit for each of the 16 rows from `row` on. What lies past the end is arbitrary, and may be another's to keep. */
function maskBits(mask: usize, row: usize, count: usize): u32 {
  return i8x16.bitmask(v128.load(mask + row)) & firstBits(count - row);
}

/** A bit for each of 64 rows. */
function maskWord(mask: usize): u64 {
  const low = <u32>(i8x16.bitmask(v128.load(mask)) | (i8x16.bitmask(v128.load(mask, 16)) << 16));
  const high = <u32>(i8x16.bitmask(v128.load(mask, 32)) | (i8x16.bitmask(v128.load(mask, 48)) << 16));
  return (<u64>low) | ((<u64>high) << 32);
}

export function countMask(mask: usize, count: usize): usize {
  let total: usize = 0;
  let row: usize = 0;
  for (; row + 64 <= count; row += 64) total += <usize>popcnt(inline.always(maskWord(mask + row)));
  for (; row < count; row += 16) total += popcnt(inline.always(maskBits(mask, row, count)));
  return total;
}

/** Sets the bits of the first `count` rows. */
export function setEveryBit(bits: usize, count: usize): void {
  fillMask(bits, count >> 3, true);
  store<u64>(bits + (count >> 6) * 8, (u64(1) << u64(count & 63)) - 1);
}

export function countBits(bits: usize, count: usize): usize {
  let total: u64 = 0;
  for (const end = bits + ((count + 63) >> 6) * 8; bits < end; bits += 8) total += popcnt(load<u64>(bits));
  return <usize>total;
}

/** Sets or clears the bits of the masked rows, and perhaps some of the last word's that are past them. */
export function putMaskedBits(mask: usize, count: usize, isSet: bool, bits: usize): void {
  for (const end = mask + count; mask < end; mask += 64, bits += 8) {
    const masked = inline.always(maskWord(mask));
    store<u64>(bits, isSet ? load<u64>(bits) | masked : load<u64>(bits) & ~masked);
  }
}

/** Clears the bits of the rows that are not masked. */
export function keepMaskedBits(mask: usize, count: usize, bits: usize): void {
  for (const end = mask + count; mask < end; mask += 64, bits += 8) {
    store<u64>(bits, load<u64>(bits) & inline.always(maskWord(mask)));
  }
}

/** Which of two bytes has each of 16 rows' bits, and which bit of it that is. */
const BYTE_OF_ROW = memory.data<u8>([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1], 16);
const BIT_OF_ROW = memory.data<u8>([1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128], 16);

export function bitsToMask(bits: usize, count: usize, mask: usize): void {
  const bytes = v128.load(BYTE_OF_ROW);
  const own = v128.load(BIT_OF_ROW);
  for (const end = mask + count; mask < end; mask += 16, bits += 2) {
    v128.store(mask, i8x16.eq(v128.and(i8x16.swizzle(v128.load32_zero(bits), bytes), own), own));
  }
}

/** For each four-bit number, the positions of its set bits. */
// prettier-ignore
const SET_BITS = memory.data<u32>([
  0,0,0,0, 0,0,0,0, 1,0,0,0, 0,1,0,0, 2,0,0,0, 0,2,0,0, 1,2,0,0, 0,1,2,0,
  3,0,0,0, 0,3,0,0, 1,3,0,0, 0,1,3,0, 2,3,0,0, 0,2,3,0, 1,2,3,0, 0,1,2,3,
], 16);
const FOURS = memory.data<u32>([4, 4, 4, 4], 16);

function appendFour(output: usize, fourBits: u32, firstRows: v128): usize {
  v128.store(output, i32x4.add(v128.load(SET_BITS + fourBits * 16), firstRows));
  return output + popcnt(fourBits) * 4;
}

function appendSixteen(output: usize, bits: u32, first: v128, fours: v128): usize {
  const second = i32x4.add(first, fours);
  const third = i32x4.add(second, fours);
  output = inline.always(appendFour(output, bits & 15, first));
  output = inline.always(appendFour(output, (bits >> 4) & 15, second));
  output = inline.always(appendFour(output, (bits >> 8) & 15, third));
  return inline.always(appendFour(output, bits >> 12, i32x4.add(third, fours)));
}

/** Lists the masked rows, numbered from `firstRow`, and returns how many there are. */
export function maskToRows(mask: usize, count: usize, firstRow: u32, rows: usize): usize {
  const fours = v128.load(FOURS);
  let output = rows;
  for (let i: usize = 0; i < count; i += 16) {
    const bits = inline.always(maskBits(mask, i, count));
    if (bits !== 0) output = inline.always(appendSixteen(output, bits, i32x4.splat(firstRow + <u32>i), fours));
  }
  return (output - rows) >> 2;
}

function listFew(bits: usize, count: usize, rows: usize): void {
  for (let first: u32 = 0; first < <u32>count; first += 64, bits += 8) {
    let word = load<u64>(bits);
    const next = rows + <usize>popcnt(word) * 4;
    // Four are written whether the word has them or not, which leaves the processor no branch to guess wrong.
    do {
      store<u32>(rows, first + <u32>ctz(word));
      store<u32>(rows, first + <u32>ctz((word &= word - 1)), 4);
      store<u32>(rows, first + <u32>ctz((word &= word - 1)), 8);
      store<u32>(rows, first + <u32>ctz((word &= word - 1)), 12);
      word &= word - 1;
      rows += 16;
    } while (word !== 0);
    rows = next;
  }
}

/** Lists the rows whose bits are set. Knowing that there are `passing` of them, it takes the quicker of two ways. */
export function bitsToRows(bits: usize, count: usize, passing: usize, rows: usize): void {
  if (passing * 8 < count) return listFew(bits, count, rows);
  const fours = v128.load(FOURS);
  for (let first: u32 = 0; first < <u32>count; first += 16, bits += 2) {
    rows = inline.always(appendSixteen(rows, load<u16>(bits), i32x4.splat(first), fours));
  }
}
