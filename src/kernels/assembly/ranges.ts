// Testing values against ranges: a few by SIMD comparisons, and many by a table, a sieve or a search.
import { narrowToBytes } from "./shared";

function inRange32(values: usize, lows: v128, spans: v128): v128 {
  return i32x4.le_u(i32x4.sub(v128.load(values), lows), spans);
}

/** Four 64-bit values, tested into 32-bit lanes. SIMD compares them only as signed, hence the flipped sign bits. */
function inRange64(values: usize, flippedLows: v128, flippedSpans: v128): v128 {
  const first = i64x2.gt_s(i64x2.sub(v128.load(values), flippedLows), flippedSpans);
  const second = i64x2.gt_s(i64x2.sub(v128.load(values, 16), flippedLows), flippedSpans);
  return v128.not(v128.shuffle<u32>(first, second, 0, 2, 4, 6));
}

/** A mask of 16 values. Those below the range wrap round, so one comparison serves. */
function sixteenInRange<T>(values: usize, lows: v128, spans: v128): v128 {
  if (sizeof<T>() === 1) return i8x16.le_u(i8x16.sub(v128.load(values), lows), spans);
  if (sizeof<T>() === 2) {
    const first = i16x8.le_u(i16x8.sub(v128.load(values), lows), spans);
    return i8x16.narrow_i16x8_s(first, i16x8.le_u(i16x8.sub(v128.load(values, 16), lows), spans));
  }
  if (sizeof<T>() === 4) {
    const a = inline.always(inRange32(values, lows, spans));
    const b = inline.always(inRange32(values + 16, lows, spans));
    const c = inline.always(inRange32(values + 32, lows, spans));
    return inline.always(narrowToBytes(a, b, c, inline.always(inRange32(values + 48, lows, spans))));
  }
  const a = inline.always(inRange64(values, lows, spans));
  const b = inline.always(inRange64(values + 32, lows, spans));
  const c = inline.always(inRange64(values + 64, lows, spans));
  return inline.always(narrowToBytes(a, b, c, inline.always(inRange64(values + 96, lows, spans))));
}

function boundLanes<T extends number>(bound: i64): v128 {
  return v128.splat<T>(<T>(sizeof<T>() === 8 ? bound ^ i64.MIN_VALUE : bound));
}

function markRangeAs<T extends number>(values: usize, count: usize, low: i64, span: i64, hits: usize): void {
  const lows = inline.always(boundLanes<T>(low));
  const spans = inline.always(boundLanes<T>(span));
  for (const end = hits + count; hits < end; hits += 16, values += 16 * sizeof<T>()) {
    v128.store(hits, v128.or(v128.load(hits), inline.always(sixteenInRange<T>(values, lows, spans))));
  }
}

/** Sets `hits` for each value from `low` to `low + span`. */
export function markRange(values: usize, width: usize, count: usize, low: i64, span: i64, hits: usize): void {
  if (width === 1) markRangeAs<u8>(values, count, low, span, hits);
  else if (width === 2) markRangeAs<u16>(values, count, low, span, hits);
  else if (width === 4) markRangeAs<u32>(values, count, low, span, hits);
  else markRangeAs<u64>(values, count, low, span, hits);
}

function rangeBits<T>(values: usize, lows: v128, spans: v128): u64 {
  return <u32>i8x16.bitmask(inline.always(sixteenInRange<T>(values, lows, spans)));
}

function setRangeBitsAs<T extends number>(values: usize, count: usize, low: i64, span: i64, bits: usize): void {
  const lows = inline.always(boundLanes<T>(low));
  const spans = inline.always(boundLanes<T>(span));
  const step = 16 * sizeof<T>();
  const end = values + count * sizeof<T>();
  for (; values + 4 * step <= end; values += 4 * step, bits += 8) {
    const first = inline.always(rangeBits<T>(values, lows, spans));
    const second = inline.always(rangeBits<T>(values + step, lows, spans));
    const third = inline.always(rangeBits<T>(values + 2 * step, lows, spans));
    const fourth = inline.always(rangeBits<T>(values + 3 * step, lows, spans));
    store<u64>(bits, load<u64>(bits) | first | (second << 16) | (third << 32) | (fourth << 48));
  }
  for (; values < end; values += step, bits += 2) {
    store<u16>(bits, load<u16>(bits) | (<u16>rangeBits<T>(values, lows, spans)));
  }
}

/** `markRange`, with a bit for each value. */
export function setRangeBits(values: usize, width: usize, count: usize, low: i64, span: i64, bits: usize): void {
  if (width === 1) setRangeBitsAs<u8>(values, count, low, span, bits);
  else if (width === 2) setRangeBitsAs<u16>(values, count, low, span, bits);
  else if (width === 4) setRangeBitsAs<u32>(values, count, low, span, bits);
  else setRangeBitsAs<u64>(values, count, low, span, bits);
}

/** The index of the last of the sorted longs that is at most `value`, or 0. */
export function lastAtMost(sorted: usize, count: usize, value: i64): usize {
  let found: usize = 0;
  while (count > 1) {
    const half = count >> 1;
    found = select<usize>(found + half, found, load<i64>(sorted + (found + half) * 8) <= value);
    count -= half;
  }
  return found;
}

function isInRanges(value: i64, mins: usize, maxes: usize, ranges: usize): i32 {
  const at = inline.always(lastAtMost(mins, ranges, value)) * 8;
  return i32(value >= load<i64>(mins + at)) & i32(value <= load<i64>(maxes + at));
}

/** Writes to `hits` whether each long lies in one of many sorted, closed ranges. */
export function searchRanges(values: usize, count: usize, mins: usize, maxes: usize, ranges: usize, hits: usize): void {
  for (let i: usize = 0; i < count; i++) {
    store<i8>(hits + i, -inline.always(isInRanges(load<i64>(values + i * 8), mins, maxes, ranges)));
  }
}

const SIEVE_MULTIPLIER: u32 = 0x9e3779b1;

/** Sets the byte of a sieve, of `2^bits` bytes, that each value of the ranges hashes to. */
export function fillSieve(mins: usize, maxes: usize, ranges: usize, sieve: usize, bits: u32): void {
  for (let at: usize = 0; at < ranges * 8; at += 8) {
    const first = load<i64>(mins + at);
    for (let i = load<i64>(maxes + at) - first; i >= 0; i--) {
      const folded = (<u32>(first + i)) ^ (<u32>((first + i) >> 32));
      store<u8>(sieve + ((folded * SIEVE_MULTIPLIER) >> (32 - bits)), 0xff);
    }
  }
}

/** Where each long has its byte in a sieve: `fillSieve`'s hash, of four at a time. */
export function sieveSlots(values: usize, count: usize, bits: u32, slots: usize): void {
  const multipliers = v128.load32_splat(memory.data<u32>([SIEVE_MULTIPLIER]));
  for (const end = slots + count * 4; slots < end; slots += 16, values += 32) {
    const first = v128.load(values);
    const second = v128.load(values, 16);
    const folded = v128.xor(v128.shuffle<u32>(first, second, 0, 2, 4, 6), v128.shuffle<u32>(first, second, 1, 3, 5, 7));
    v128.store(slots, i32x4.shr_u(i32x4.mul(folded, multipliers), 32 - bits));
  }
}

/** `searchRanges` for only the rows that are set in `hits`, which a sieve has let through. */
export function confirmRanges(
  values: usize,
  count: usize,
  mins: usize,
  maxes: usize,
  ranges: usize,
  hits: usize,
): void {
  for (let first: usize = 0; first < count; first += 16) {
    for (let set = i8x16.bitmask(v128.load(hits + first)); set !== 0; set &= set - 1) {
      const row = first + <usize>ctz(set);
      store<i8>(hits + row, -inline.always(isInRanges(load<i64>(values + row * 8), mins, maxes, ranges)));
    }
  }
}

function lookUpAs<T>(values: usize, count: usize, table: usize, hits: usize): void {
  const end = hits + count;
  for (let bytes = i8x16.splat(0); hits + 8 <= end; hits += 8, values += 8 * sizeof<T>()) {
    bytes = v128.load32_zero(table + <usize>load<T>(values));
    bytes = v128.load8_lane(table + <usize>load<T>(values, sizeof<T>()), bytes, 1);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 2 * sizeof<T>()), bytes, 2);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 3 * sizeof<T>()), bytes, 3);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 4 * sizeof<T>()), bytes, 4);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 5 * sizeof<T>()), bytes, 5);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 6 * sizeof<T>()), bytes, 6);
    bytes = v128.load8_lane(table + <usize>load<T>(values, 7 * sizeof<T>()), bytes, 7);
    v128.store64_lane(hits, bytes, 0);
  }
  for (; hits < end; hits++, values += sizeof<T>()) store<u8>(hits, load<u8>(table + <usize>load<T>(values)));
}

/** Gives each value, of up to four bytes, its byte of a table that has one for every value. */
export function lookUpBytes(values: usize, width: usize, count: usize, table: usize, hits: usize): void {
  if (width === 0) memory.fill(hits, load<u8>(table), count);
  else if (width === 1) lookUpAs<u8>(values, count, table, hits);
  else if (width === 2) lookUpAs<u16>(values, count, table, hits);
  else lookUpAs<u32>(values, count, table, hits);
}

/** Sets a flag for each of `count` longs, counted from `first`: a whole byte of the table, or else a bit. */
export function flagPoints(points: usize, count: usize, first: i64, isBytes: bool, table: usize): void {
  for (const end = points + count * 8; points < end; points += 8) {
    const offset = <usize>(load<i64>(points) - first);
    if (isBytes) store<u8>(table + offset, 0xff);
    else store<u8>(table + (offset >> 3), load<u8>(table + (offset >> 3)) | (u8(1) << u8(offset & 7)));
  }
}
