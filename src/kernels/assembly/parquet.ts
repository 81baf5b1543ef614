// Parquet's plain and dictionary encodings. Input is not trusted: no kernel reads far past `end`.

/** Reads `count` numbers of `bits` bits from runs that are repeated or bit-packed. Returns the greatest, or -1. */
export function unpackRuns(at: usize, end: usize, bits: u32, count: usize, output: usize): f64 {
  const mask = ((<u64>1) << (<u64>bits)) - 1;
  let greatest: u32 = 0;
  for (const outputEnd = output + count * 4; output < outputEnd;) {
    let header: u32 = 0;
    for (let shift: u32 = 0, hasMore = true; hasMore; shift += 7) {
      if (at >= end || shift > 28) return -1;
      header |= ((<u32>load<u8>(at)) & 0x7f) << shift;
      hasMore = load<u8>(at++) >= 0x80;
    }
    const isPacked = (header & 1) !== 0;
    const length = <usize>min<u64>(<u64>(header >> 1) * (isPacked ? 8 : 1), (outputEnd - output) / 4);
    const bytes = ((isPacked ? <u64>length : 1) * bits + 7) / 8;
    if (bytes > <u64>(end - at)) return -1;
    const step = isPacked ? <u64>bits : 0;
    for (let i: usize = 0, bit: u64 = 0; i < length; i++, bit += step) {
      const value = <u32>((load<u64>(at + <usize>(bit >> 3)) >> (bit & 7)) & mask);
      store<u32>(output + i * 4, value);
      greatest = max(greatest, value);
    }
    output += length * 4;
    at += <usize>bytes;
  }
  return <f64>greatest;
}

/** Finds `count` byte strings, each after its length. Returns false if they do not fit. */
export function findByteArrays(at: usize, end: usize, count: usize, spans: usize): bool {
  for (let i: usize = 0; i < count; i++) {
    if (end - at < 4 || <usize>load<u32>(at) > end - at - 4) return false;
    store<u32>(spans + i * 8, at + 4);
    at += 4 + load<u32>(at);
    store<u32>(spans + i * 8, at, 4);
  }
  return true;
}

export function widenFloats(floats: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count; i++) store<f64>(output + i * 8, load<f32>(floats + i * 4));
}

/** Turns longs into doubles, in place, and divides them. */
export function decimalsToDoubles(values: usize, count: usize, divisor: f64): void {
  for (const end = values + count * 8; values < end; values += 8) store<f64>(values, f64(load<i64>(values)) / divisor);
}

export function widenInts(ints: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count; i++) store<i64>(output + i * 8, <i64>load<i32>(ints + i * 4));
}

/** Multiplies each long, or divides it and rounds down. */
export function scaleLongs(values: usize, count: usize, multiplier: i64, divisor: i64): void {
  for (const end = values + count * 8; values < end; values += 8) {
    const value = load<i64>(values) * multiplier;
    store<i64>(values, value / divisor - i64(value % divisor < 0));
  }
}

/** Flags the rows whose level is not `defined`, and returns how many others there are. */
export function flagUndefined(levels: usize, count: usize, defined: u32, nulls: usize): usize {
  let found: usize = 0;
  for (let row: usize = 0; row < count; row++) {
    const isDefined = u32(load<u32>(levels + row * 4) === defined);
    store<u8>(nulls + row, isDefined - 1);
    found += isDefined;
  }
  return found;
}

function spreadAs<T>(values: usize, found: usize, nulls: usize, count: usize): void {
  while (count-- > 0) {
    const isDefined = load<u8>(nulls + count) === 0;
    found -= usize(isDefined);
    store<T>(values + count * sizeof<T>(), select<T>(load<T>(values + found * sizeof<T>()), 0, isDefined));
  }
}

/** Moves `found` values, 4 or 8 bytes wide, to the rows that are not null, and puts zeros in the others. */
export function spreadOverNulls(values: usize, width: usize, found: usize, nulls: usize, count: usize): void {
  if (width === 4) spreadAs<u32>(values, found, nulls, count);
  else spreadAs<u64>(values, found, nulls, count);
}
