// Times, in milliseconds. Neighbouring rows are mostly close in time, so each kernel tries the last row's answer first.
import { lastAtMost } from "./ranges";

function floorMod(value: i64, divisor: i64): i64 {
  const remainder = value % divisor;
  return remainder + ((remainder >> 63) & divisor);
}

/** Rounds each time down to `origin` plus a multiple of `width`. */
export function floorTimes(times: usize, count: usize, origin: i64, width: i64, output: usize): void {
  let start = origin;
  for (let i: usize = 0; i < count * 8; i += 8) {
    const time = load<i64>(times + i);
    if (<u64>(time - start) >= <u64>width) start = time - inline.always(floorMod(time - origin, width));
    store<i64>(output + i, start);
  }
}

/** How many whole units each time is into its cycle, as an hour is into its day. A cycle is at most a day. */
export function clockFields(times: usize, count: usize, unit: u32, cycle: u32, output: usize): void {
  let start: i64 = 0;
  let field: i64 = 0;
  for (let i: usize = 0; i < count * 8; i += 8) {
    const time = load<i64>(times + i);
    if (<u64>(time - start) >= unit) {
      const elapsed = <u32>inline.always(floorMod(time, cycle));
      field = elapsed / unit;
      start = time - elapsed + field * unit;
    }
    store<i64>(output + i, field);
  }
}

/**
 * Gives each time, from `row` on, the value of the period that holds it. There is at least one period, and they are
 * sorted. Stops at a time that is in none, and returns its row, or else `count`.
 */
export function lookUpPeriods(
  times: usize,
  row: usize,
  count: usize,
  starts: usize,
  ends: usize,
  values: usize,
  periods: usize,
  output: usize,
): usize {
  let start: i64 = 0;
  let length: u64 = 0;
  let value: i64 = 0;
  for (; row < count; row++) {
    const time = load<i64>(times + row * 8);
    if (<u64>(time - start) >= length) {
      const at = inline.always(lastAtMost(starts, periods, time)) * 8;
      start = load<i64>(starts + at);
      length = load<i64>(ends + at) - start;
      value = load<i64>(values + at);
      if (<u64>(time - start) >= length) break;
    }
    store<i64>(output + row * 8, value);
  }
  return row;
}
