// Grouping. Every key becomes a small, dense, 32-bit code, and the codes of several keys are paired into one.
import { lastAtMost } from "./ranges";

/** Codes each time by the bucket it falls in. `edges` holds the buckets' starts and then the last one's end. */
export function bucketCodes(times: usize, count: usize, edges: usize, buckets: usize, codes: usize): void {
  let bucket: usize = 0;
  let start: i64 = 0;
  let end: i64 = 0;
  for (let i: usize = 0; i < count; i++) {
    const time = load<i64>(times + i * 8);
    if (time < start || time >= end) {
      bucket = inline.always(lastAtMost(edges, buckets, time));
      start = load<i64>(edges + bucket * 8);
      end = load<i64>(edges + bucket * 8, 8);
    }
    store<u32>(codes + i * 4, bucket);
  }
}

export function pairCodes(major: usize, minor: usize, minorSize: u32, count: usize, codes: usize): void {
  const sizes = i32x4.splat(minorSize);
  for (const end = codes + count * 4; codes < end; codes += 64, major += 64, minor += 64) {
    v128.store(codes, i32x4.add(i32x4.mul(v128.load(major), sizes), v128.load(minor)));
    v128.store(codes, i32x4.add(i32x4.mul(v128.load(major, 16), sizes), v128.load(minor, 16)), 16);
    v128.store(codes, i32x4.add(i32x4.mul(v128.load(major, 32), sizes), v128.load(minor, 32)), 32);
    v128.store(codes, i32x4.add(i32x4.mul(v128.load(major, 48), sizes), v128.load(minor, 48)), 48);
  }
}

export function unpairCodes(codes: usize, minorSize: u32, count: usize, major: usize, minor: usize): void {
  for (let i: usize = 0; i < count * 4; i += 4) {
    const code = load<u32>(codes + i);
    store<u32>(major + i, code / minorSize);
    store<u32>(minor + i, code % minorSize);
  }
}

export function splitKeys(keys: usize, count: usize, major: usize, minor: usize): void {
  for (let i: usize = 0; i < count; i++) {
    store<u32>(minor + i * 4, load<u32>(keys + i * 8));
    store<u32>(major + i * 4, load<u32>(keys + i * 8, 4));
  }
}

// A hash table has 2^`bits` slots of 32 bits. A slot's low `bits` hold a key's code, and the rest more of its hash, so
// that few keys need be looked at. Code 0 stands for null, and so marks an empty slot.

function hashOf(key: u64): u32 {
  return <u32>(((key ^ (key >> 29)) * 0x9e3779b97f4a7c15) >> 32);
}

const CHUNK_ROWS: usize = 256;
const MISSED = memory.data(1024 + 4, 4);

/**
 * Codes the keys that are in their first slots, and lists at `MISSED` the others' rows. It has no branch to guess wrong,
 * so its cache misses overlap. Returns where the list ends.
 */
function codeAtOnce(
  keys: usize,
  nulls: usize,
  first: usize,
  end: usize,
  slots: usize,
  bits: u32,
  keyOfCode: usize,
  codes: usize,
): usize {
  const last: u32 = (1 << bits) - 1;
  let missed = MISSED;
  for (let row = first; row < end; row++) {
    const key = load<u64>(keys + row * 8);
    const hash = inline.always(hashOf(key));
    const found = load<u32>(slots + (hash >> (32 - bits)) * 4) ^ (hash << bits);
    const hasKey = nulls === 0 ? u32(1) : u32(load<u8>(nulls + row) === 0);
    const code = found & (0 - (u32(found <= last) & hasKey));
    store<u32>(codes + row * 4, code);
    store<u32>(missed, row);
    missed += ((u32(code === 0) | u32(load<u64>(keyOfCode + code * 8) !== key)) & hasKey) * 4;
  }
  return missed;
}

/**
 * Gives each distinct key the next free code, and records it in `keyOfCode`. Returns the number of codes in use.
 * Null rows get 0; `nulls` may be 0. The table must have room for `count` more keys.
 */
export function hashCodes(
  keys: usize,
  nulls: usize,
  count: usize,
  slots: usize,
  bits: u32,
  keyOfCode: usize,
  used: u32,
  codes: usize,
): u32 {
  const last: u32 = (1 << bits) - 1;
  for (let first: usize = 0; first < count; first += CHUNK_ROWS) {
    const end = min(first + CHUNK_ROWS, count);
    const missedEnd = nulls
      ? codeAtOnce(keys, nulls, first, end, slots, bits, keyOfCode, codes)
      : inline.always(codeAtOnce(keys, 0, first, end, slots, bits, keyOfCode, codes));
    for (let missed = MISSED; missed < missedEnd; missed += 4) {
      const row = load<u32>(missed);
      const key = load<u64>(keys + row * 8);
      const hash = inline.always(hashOf(key));
      const tag = hash << bits;
      let code: u32 = 0;
      for (let index = hash >> (32 - bits); ; index = (index + 1) & last) {
        const slot = load<u32>(slots + index * 4);
        if (slot === 0) {
          code = used++;
          store<u32>(slots + index * 4, tag | code);
          store<u64>(keyOfCode + code * 8, key);
          break;
        }
        code = slot ^ tag;
        if (code <= last && load<u64>(keyOfCode + code * 8) === key) break;
      }
      store<u32>(codes + row * 4, code);
    }
  }
  return used;
}

/** Fills an empty table with the keys that have codes already. */
export function rehash(keyOfCode: usize, used: u32, slots: usize, bits: u32): void {
  const last: u32 = (1 << bits) - 1;
  for (let code: u32 = 1; code < used; code++) {
    const hash = inline.always(hashOf(load<u64>(keyOfCode + code * 8)));
    let index = hash >> (32 - bits);
    while (load<u32>(slots + index * 4) !== 0) index = (index + 1) & last;
    store<u32>(slots + index * 4, (hash << bits) | code);
  }
}
