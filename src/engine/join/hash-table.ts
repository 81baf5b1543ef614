// A table from keys to the rows that have them. It is in shared memory, so one actor builds it and all of them probe it.
import { capacityFor } from "../../core/dictionary-index.ts";
import { scratch } from "../../kernels/arena.ts";
import type { KeyWords } from "./keys.ts";

/**
 * Rows are numbered from 1 here, so that 0 ends a chain. `heads` has the first row of each distinct key, and `next` chains
 * a key's other rows. Small integers find their place in `heads` by their rank among the keys. Other keys are hashed, with
 * open addressing, and `heads` then has each hash beside its row, so that a miss seldom reads the key itself.
 */
export type HashTable = { heads: Int32Array; next: Int32Array; isUnique: boolean } & (
  { ranks: KeyRanks } | { ranks: null; words: Int32Array }
);

/** For each 32 integers from `least` on: a bit for each that is a key, and how many keys are less than all of them. */
export type KeyRanks = { least: number; counts: Int32Array; keys: number };

type Allocate = (length: number) => Int32Array;

/** Ranks are worth a range of this many integers for each row, up to a size that still fits the processor's cache. */
const MAX_RANGE_PER_ROW = 4096;
const MAX_RANGE = 2 ** 26;

function countBits(given: number): number {
  let bits = given - ((given >>> 1) & 0x55555555);
  bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
  return Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Undefined unless each key is one 32-bit integer, and they lie close enough together. */
export function rankKeys({ words, width, skipped }: KeyWords, rows: number, allocate: Allocate): KeyRanks | undefined {
  if (width !== 1 && width !== 2) return undefined;
  let [least, greatest] = [2 ** 30, -(2 ** 30)];
  for (let row = 0; row < rows; row++) {
    if (skipped !== null && skipped[row] !== 0) continue;
    const key = words[row * width]!;
    if (width === 2 && words[2 * row + 1] !== key >> 31) return undefined;
    if (key < least) least = key;
    if (key > greatest) greatest = key;
  }
  const range = Math.max(greatest - least, 0);
  if (range >= Math.min(rows * MAX_RANGE_PER_ROW, MAX_RANGE)) return undefined;
  const counts = allocate(2 * (range >>> 5) + 2);
  for (let row = 0; row < rows; row++) {
    const offset = words[row * width]! - least;
    if (skipped === null || skipped[row] === 0) counts[2 * (offset >>> 5)]! |= 1 << offset;
  }
  let keys = 0;
  for (let at = 0; at < counts.length; at += 2) {
    counts[at + 1] = keys;
    keys += countBits(counts[at]!);
  }
  return { least, counts, keys };
}

/** Each row's rank among the keys, counted from 1, or 0 if it has none of them. */
function ranksOf({ least, counts }: KeyRanks, { words, width, skipped }: KeyWords, rows: number): Int32Array {
  const [ranks, range] = [scratch(Int32Array, rows), counts.length * 16];
  for (let row = 0; row < rows; row++) {
    const key = words[row * width]!;
    const offset = key - least;
    if (offset < 0 || offset >= range || (width === 2 && words[2 * row + 1] !== key >> 31)) continue;
    const bits = counts[2 * (offset >>> 5)]!;
    ranks[row] = -((bits >>> offset) & 1) & (counts[2 * (offset >>> 5) + 1]! + countBits(bits << ~offset));
  }
  if (skipped) for (let row = 0; row < rows; row++) if (skipped[row] !== 0) ranks[row] = 0;
  return ranks;
}

/** Hashing comes first, for all rows, so that the processor can overlap the cache misses of the lookups that follow. */
function hashesOf({ words, width }: KeyWords, rows: number): Int32Array {
  const hashes = scratch(Int32Array, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    let hash = 0;
    for (const end = at + width; at < end; at++) {
      hash = Math.imul(hash ^ words[at]!, 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    hashes[row] = hash;
  }
  return hashes;
}

/** Where in `heads` the key of `row` is, or the empty place where it would go. */
function placeOf(heads: Int32Array, known: Int32Array, { words, width }: KeyWords, row: number, hash: number): number {
  const mask = heads.length - 2;
  for (let place = (hash << 1) & mask; ; place = (place + 2) & mask) {
    const head = heads[place]!;
    if (head === 0) return place;
    if (heads[place + 1] !== hash) continue;
    let same = 0;
    while (same < width && known[(head - 1) * width + same] === words[row * width + same]) same++;
    if (same === width) return place;
  }
}

export function buildHashTable(keys: KeyWords, rows: number, allocate: Allocate): HashTable {
  const [{ words, skipped }, ranks, next] = [keys, rankKeys(keys, rows, allocate), allocate(rows + 1)];
  const heads = allocate(ranks ? ranks.keys + 1 : 2 * capacityFor(rows));
  const found = ranks ? ranksOf(ranks, keys, rows) : hashesOf(keys, rows);
  let isUnique = true;
  // Going backwards leaves each chain in the order of its rows.
  for (let row = rows - 1; row >= 0; row--) {
    if (skipped !== null && skipped[row] !== 0) continue;
    const place = ranks ? found[row]! : placeOf(heads, words, keys, row, found[row]!);
    if (heads[place] !== 0) isUnique = false;
    next[row + 1] = heads[place]!;
    heads[place] = row + 1;
    if (!ranks) heads[place + 1] = found[row]!;
  }
  if (ranks) return { heads, next, isUnique, ranks };
  const known = allocate(words.length);
  known.set(words);
  return { heads, next, isUnique, ranks: null, words: known };
}

/** For each row of the probe, the first row of the table with its key, or 0. */
export function firstMatches(table: HashTable, keys: KeyWords, rows: number): Int32Array {
  const [{ heads }, { skipped }] = [table, keys];
  if (table.ranks) {
    const found = ranksOf(table.ranks, keys, rows);
    for (let row = 0; row < rows; row++) found[row] = heads[found[row]!]!;
    return found;
  }
  const [found, known] = [hashesOf(keys, rows), table.words];
  for (let row = 0; row < rows; row++)
    found[row] = skipped !== null && skipped[row] !== 0 ? 0 : heads[placeOf(heads, known, keys, row, found[row]!)]!;
  return found;
}

export const bytesOfTable = (table: HashTable): number =>
  table.heads.byteLength + table.next.byteLength + (table.ranks ? table.ranks.counts : table.words).byteLength;
