// Vectors of 64-bit values. Expressions over them are generated loops, except for what is here.

export function remainderOfDoubles(a: usize, b: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 8) store<f64>(output + i, load<f64>(a + i) % load<f64>(b + i));
}

/** Truncates and saturates, and takes NaN to zero. */
export function doublesToLongs(values: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 8) store<i64>(output + i, <i64>load<f64>(values + i));
}

function flipNegatives(bits: v128): v128 {
  return v128.xor(bits, i64x2.shr_u(i64x2.gt_s(i64x2.splat(0), bits), 1));
}

/** Maps doubles to longs in the same order. Adding zero turns -0 into 0, and every NaN becomes the same, highest long. */
export function doublesToOrdered(values: usize, count: usize, output: usize): void {
  const nan = i64x2.splat(0x7ff8000000000000);
  for (let i: usize = 0; i < count * 8; i += 16) {
    const doubles = f64x2.add(v128.load(values + i), f64x2.splat(0));
    v128.store(output + i, inline.always(flipNegatives(v128.bitselect(doubles, nan, f64x2.eq(doubles, doubles)))));
  }
}

export function orderedToDoubles(values: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 16) {
    v128.store(output + i, inline.always(flipNegatives(v128.load(values + i))));
  }
}

/** Whether all the 64-bit values are the same. */
export function isUniform(values: usize, count: usize): bool {
  const first = v128.load64_splat(values);
  const last = values + (count - 1) * 8;
  for (; values < last; values += 16) if (v128.any_true(v128.xor(v128.load(values), first))) return false;
  return load<i64>(last) === i64x2.extract_lane(first, 0);
}

/** Ids that are held as longs, as 32 bits each. */
export function narrowIds(values: usize, count: usize, ids: usize): void {
  for (const end = ids + count * 4; ids < end; ids += 16, values += 32) {
    v128.store(ids, v128.shuffle<u32>(v128.load(values), v128.load(values, 16), 0, 2, 4, 6));
  }
}
