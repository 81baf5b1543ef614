// The parts of aggregation that are not generated: sums of packed blocks, which SIMD does best, and reading results.

/** Writes the least and the greatest of some longs, of which there is at least one. */
export function boundsOfLongs(values: usize, count: usize, bounds: usize): void {
  let least = load<i64>(values);
  let greatest = least;
  for (const end = values + count * 8; values < end; values += 8) {
    least = min(least, load<i64>(values));
    greatest = max(greatest, load<i64>(values));
  }
  store<i64>(bounds, least);
  store<i64>(bounds, greatest, 8);
}

/** Four 32-bit sums of one register's values, unless they are that wide already. */
function asWords<T>(packed: usize): v128 {
  let words = v128.load(packed);
  if (sizeof<T>() === 1) words = i16x8.extadd_pairwise_i8x16_u(words);
  return sizeof<T>() <= 2 ? i32x4.extadd_pairwise_i16x8_u(words) : words;
}

function sumOffsets<T>(packed: usize, count: usize): u64 {
  const end = packed + count * sizeof<T>();
  // Pairs of words are added up as if they were longs. The sum of the high words then tells what the low ones gave.
  let pairs = i64x2.splat(0);
  let highs = i64x2.splat(0);
  for (; packed + 64 <= end; packed += 64) {
    const a = inline.always(asWords<T>(packed));
    const b = inline.always(asWords<T>(packed + 16));
    const c = inline.always(asWords<T>(packed + 32));
    const d = inline.always(asWords<T>(packed + 48));
    pairs = i64x2.add(pairs, i64x2.add(i64x2.add(a, b), i64x2.add(c, d)));
    highs = i64x2.add(highs, i64x2.add(i64x2.shr_u(a, 32), i64x2.shr_u(b, 32)));
    highs = i64x2.add(highs, i64x2.add(i64x2.shr_u(c, 32), i64x2.shr_u(d, 32)));
  }
  const sums = i64x2.add(i64x2.sub(pairs, i64x2.shl(highs, 32)), highs);
  let sum = <u64>(i64x2.extract_lane(sums, 0) + i64x2.extract_lane(sums, 1));
  for (; packed < end; packed += sizeof<T>()) sum += <u64>load<T>(packed);
  return sum;
}

/** The sum of longs as they are stored: offsets from `base`, of no more than four bytes. */
function packedSum(packed: usize, width: usize, base: i64, count: usize): i64 {
  let sum = <u64>base * <u64>count;
  if (width === 1) sum += sumOffsets<u8>(packed, count);
  else if (width === 2) sum += sumOffsets<u16>(packed, count);
  else if (width === 4) sum += sumOffsets<u32>(packed, count);
  return <i64>sum;
}

export function sumPacked(packed: usize, width: usize, base: i64, count: usize, state: usize): void {
  store<i64>(state, load<i64>(state) + packedSum(packed, width, base, count));
}

/** Adds decimals up as whole numbers, and divides once. The caller sees to it that their sum fits a long. */
export function sumDecimals(packed: usize, width: usize, base: i64, count: usize, divisor: f64, state: usize): void {
  store<f64>(state, load<f64>(state) + <f64>packedSum(packed, width, base, count) / divisor);
}

/**
 * Lists the groups that have rows, and returns how many there are. A group has `words` 64-bit states, of which the first
 * counts its rows. `starts` gets the index of that one.
 */
export function occupiedGroups(states: usize, words: usize, size: usize, groups: usize, starts: usize): usize {
  let found: usize = 0;
  for (let group: usize = 0; group < size; group++) {
    store<u32>(groups + found * 4, group);
    store<u32>(starts + found * 4, group * words);
    found += usize(load<u32>(states + group * words * 8) !== 0);
  }
  return found;
}
