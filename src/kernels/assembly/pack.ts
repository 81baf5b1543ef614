// Packed values are unsigned offsets from a base, 0, 1, 2, 4 or 8 bytes wide. `rows` are 32-bit row numbers.
import { lookUpBytes } from "./ranges";

function packAs<T>(values: usize, count: usize, base: i64, packed: usize): void {
  for (let i: usize = 0; i < count; i++) store<T>(packed + i * sizeof<T>(), load<i64>(values + i * 8) - base);
}

export function packLongs(values: usize, count: usize, base: i64, width: usize, packed: usize): void {
  if (width === 1) packAs<u8>(values, count, base, packed);
  else if (width === 2) packAs<u16>(values, count, base, packed);
  else if (width === 4) packAs<u32>(values, count, base, packed);
  else if (width === 8) packAs<u64>(values, count, base, packed);
}

export function fillLongs(output: usize, count: usize, value: i64): void {
  const values = i64x2.splat(value);
  for (const end = output + count * 8; output < end; output += 64) {
    v128.store(output, values);
    v128.store(output, values, 16);
    v128.store(output, values, 32);
    v128.store(output, values, 48);
  }
}

/** Four packed values as 32-bit lanes. */
function loadFour<T>(packed: usize): v128 {
  if (sizeof<T>() === 1) return i32x4.extend_low_i16x8_u(v128.load8x8_u(packed));
  return sizeof<T>() === 2 ? v128.load16x4_u(packed) : v128.load(packed);
}

function widenToLongs<T>(packed: usize, base: i64, count: usize, output: usize): void {
  const bases = i64x2.splat(base);
  for (const end = output + count * 8; output < end; output += 64, packed += 8 * sizeof<T>()) {
    const first = inline.always(loadFour<T>(packed));
    const second = inline.always(loadFour<T>(packed + 4 * sizeof<T>()));
    v128.store(output, i64x2.add(i64x2.extend_low_i32x4_u(first), bases));
    v128.store(output, i64x2.add(i64x2.extend_high_i32x4_u(first), bases), 16);
    v128.store(output, i64x2.add(i64x2.extend_low_i32x4_u(second), bases), 32);
    v128.store(output, i64x2.add(i64x2.extend_high_i32x4_u(second), bases), 48);
  }
}

export function unpackLongs(packed: usize, width: usize, base: i64, count: usize, output: usize): void {
  if (width === 0) fillLongs(output, count, base);
  else if (width === 1) widenToLongs<u8>(packed, base, count, output);
  else if (width === 2) widenToLongs<u16>(packed, base, count, output);
  else if (width === 4) widenToLongs<u32>(packed, base, count, output);
  else if (base === 0) memory.copy(output, packed, count * 8);
  else {
    const bases = i64x2.splat(base);
    for (let i: usize = 0; i < count * 8; i += 16) v128.store(output + i, i64x2.add(v128.load(packed + i), bases));
  }
}

function widenToIds<T>(packed: usize, base: u32, count: usize, output: usize): void {
  const bases = i32x4.splat(base);
  for (const end = output + count * 4; output < end; output += 32, packed += 8 * sizeof<T>()) {
    v128.store(output, i32x4.add(inline.always(loadFour<T>(packed)), bases));
    v128.store(output, i32x4.add(inline.always(loadFour<T>(packed + 4 * sizeof<T>())), bases), 16);
  }
}

export function fillIds(output: usize, count: usize, id: u32): void {
  const ids = i32x4.splat(id);
  for (const end = output + count * 4; output < end; output += 16) v128.store(output, ids);
}

export function unpackIds(packed: usize, width: usize, base: u32, count: usize, output: usize): void {
  if (width === 0) fillIds(output, count, base);
  else if (width === 1) widenToIds<u8>(packed, base, count, output);
  else if (width === 2) widenToIds<u16>(packed, base, count, output);
  else widenToIds<u32>(packed, base, count, output);
}

function valueOf<From>(packed: usize, base: u64, row: u32): u64 {
  return <u64>load<From>(packed + row * sizeof<From>()) + base;
}

function gather<From, To>(packed: usize, base: u64, rows: usize, count: usize, output: usize): void {
  const end = rows + count * 4;
  for (; rows + 16 <= end; rows += 16, output += 4 * sizeof<To>()) {
    store<To>(output, inline.always(valueOf<From>(packed, base, load<u32>(rows))));
    store<To>(output, inline.always(valueOf<From>(packed, base, load<u32>(rows, 4))), sizeof<To>());
    store<To>(output, inline.always(valueOf<From>(packed, base, load<u32>(rows, 8))), 2 * sizeof<To>());
    store<To>(output, inline.always(valueOf<From>(packed, base, load<u32>(rows, 12))), 3 * sizeof<To>());
  }
  for (; rows < end; rows += 4, output += sizeof<To>())
    store<To>(output, inline.always(valueOf<From>(packed, base, load<u32>(rows))));
}

/** `unpackLongs` for the given rows only. */
export function gatherLongs(packed: usize, width: usize, base: i64, rows: usize, count: usize, output: usize): void {
  if (width === 0) fillLongs(output, count, base);
  else if (width === 1) gather<u8, u64>(packed, base, rows, count, output);
  else if (width === 2) gather<u16, u64>(packed, base, rows, count, output);
  else if (width === 4) gather<u32, u64>(packed, base, rows, count, output);
  else gather<u64, u64>(packed, base, rows, count, output);
}

/** `unpackIds` for the given rows only. `output` may be `rows`. */
export function gatherIds(packed: usize, width: usize, base: u32, rows: usize, count: usize, output: usize): void {
  if (width === 0) fillIds(output, count, base);
  else if (width === 1) gather<u8, u32>(packed, base, rows, count, output);
  else if (width === 2) gather<u16, u32>(packed, base, rows, count, output);
  else gather<u32, u32>(packed, base, rows, count, output);
}

export function gatherBytes(bytes: usize, rows: usize, count: usize, output: usize): void {
  lookUpBytes(rows, 4, count, bytes, output);
}

/** Copies 64-bit values, with `filler` in place of the masked ones. `output` may be `values`. */
export function fillMasked(values: usize, mask: usize, count: usize, filler: i64, output: usize): void {
  const fillers = i64x2.splat(filler);
  for (const end = mask + count; mask < end; mask += 4, values += 32, output += 32) {
    const four = i32x4.extend_low_i16x8_s(v128.load8x8_s(mask));
    v128.store(output, v128.bitselect(fillers, v128.load(values), i64x2.extend_low_i32x4_s(four)));
    v128.store(output, v128.bitselect(fillers, v128.load(values, 16), i64x2.extend_high_i32x4_s(four)), 16);
  }
}
