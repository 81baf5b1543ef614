// Sorting row numbers by unsigned 64-bit keys.

export function countUp(rows: usize, count: usize): void {
  for (let i: usize = 0; i < count; i++) store<u32>(rows + i * 4, i);
}

/** Flips the same bits of every key: the sign bit to order longs as unsigned, all bits to reverse the order. */
export function flipBits(keys: usize, count: usize, bits: i64): void {
  const flips = i64x2.splat(bits);
  for (const end = keys + count * 8; keys < end; keys += 16) v128.store(keys, v128.xor(v128.load(keys), flips));
}

const MAX_DIGIT_BITS: u32 = 11;
const DIGIT_STARTS = memory.data(4 << 11, 16);
/** Up to this many rows, counting digits costs more than moving each row to its place. */
const MAX_INSERTED: usize = 40;

function sortByInsertion(keys: usize, rows: usize, count: usize): void {
  for (let i: usize = 1; i < count; i++) {
    const key = load<u64>(keys + i * 8);
    const row = load<u32>(rows + i * 4);
    let to = i;
    for (; to > 0 && load<u64>(keys + (to - 1) * 8) > key; to--) {
      store<u64>(keys + to * 8, load<u64>(keys + (to - 1) * 8));
      store<u32>(rows + to * 4, load<u32>(rows + (to - 1) * 4));
    }
    store<u64>(keys + to * 8, key);
    store<u32>(rows + to * 4, row);
  }
}

/** A key's digit is the `bits` bits from `shift` up of its distance from `least`. */
function sortByDigit(
  keys: usize,
  rows: usize,
  count: usize,
  least: u64,
  shift: u64,
  bits: u32,
  toKeys: usize,
  toRows: usize,
): void {
  const last: u32 = (1 << bits) - 1;
  memory.fill(DIGIT_STARTS, 0, 4 << bits);
  for (let i: usize = 0; i < count; i++) {
    const at = DIGIT_STARTS + (u32((load<u64>(keys + i * 8) - least) >> shift) & last) * 4;
    store<u32>(at, load<u32>(at) + 1);
  }
  let start: u32 = 0;
  for (let at = DIGIT_STARTS; at <= DIGIT_STARTS + last * 4; at += 4) {
    const size = load<u32>(at);
    store<u32>(at, start);
    start += size;
  }
  for (let i: usize = 0; i < count; i++) {
    const key = load<u64>(keys + i * 8);
    const at = DIGIT_STARTS + (u32((key - least) >> shift) & last) * 4;
    const to = load<u32>(at);
    store<u32>(at, to + 1);
    store<u64>(toKeys + to * 8, key);
    store<u32>(toRows + to * 4, load<u32>(rows + i * 4));
  }
}

/** A stable radix sort. The two leading digits in which keys differ tell most rows apart, and the rest are sorted again. */
function sortRows(keys: usize, rows: usize, count: usize, spareKeys: usize, spareRows: usize): void {
  if (count <= MAX_INSERTED) return sortByInsertion(keys, rows, count);
  let least = load<u64>(keys);
  let greatest = least;
  let varying: u64 = 0;
  let descents: u32 = 0;
  for (let i: usize = 1; i < count; i++) {
    const before = load<u64>(keys + (i - 1) * 8);
    const key = load<u64>(keys + i * 8);
    least = min(least, key);
    greatest = max(greatest, key);
    varying |= before ^ key;
    descents |= u32(before > key);
  }
  if (descents === 0) return;

  const low = u32(ctz(varying));
  const high = 64 - u32(clz(greatest - least));
  const bits = min(min(MAX_DIGIT_BITS, 30 - clz(u32(count))), (high - low + 1) >> 1);
  const shift = high - low > 2 * bits ? high - 2 * bits : low;
  sortByDigit(keys, rows, count, least, shift, bits, spareKeys, spareRows);
  sortByDigit(spareKeys, spareRows, count, least, shift + bits, bits, keys, rows);
  if (shift === low) return;
  for (let start: usize = 0, end: usize = 0; start < count; start = end) {
    const leading = (load<u64>(keys + start * 8) - least) >> shift;
    for (end++; end < count && (load<u64>(keys + end * 8) - least) >> shift === leading;) end++;
    if (end - start > 1) sortRows(keys + start * 8, rows + start * 4, end - start, spareKeys, spareRows);
  }
}

/**
 * Sorts each run of tied `rows` by `keys`, which move with them. A byte of `ties` is 1 while its row ties with the one
 * before. Returns how many still do.
 */
export function sortTies(
  keys: usize,
  rows: usize,
  ties: usize,
  count: usize,
  spareKeys: usize,
  spareRows: usize,
): usize {
  for (let start: usize = 0, end: usize = 0; start < count; start = end) {
    for (end++; end < count && load<u8>(ties + end) !== 0;) end++;
    if (end - start > 1) sortRows(keys + start * 8, rows + start * 4, end - start, spareKeys, spareRows);
  }
  let tied: usize = 0;
  for (let i: usize = 1; i < count; i++) {
    const isTied = load<u8>(ties + i) & u8(load<u64>(keys + i * 8) === load<u64>(keys + (i - 1) * 8));
    store<u8>(ties + i, isTied);
    tied += isTied;
  }
  return tied;
}

/** Puts `key` in place of the greatest key of a max-heap. */
function replaceTop(heap: usize, size: usize, key: u64): void {
  let parent: usize = 0;
  for (let child: usize = 1; child < size; child = 2 * parent + 1) {
    if (child + 1 < size && load<u64>(heap + child * 8, 8) > load<u64>(heap + child * 8)) child++;
    if (load<u64>(heap + child * 8) <= key) break;
    store<u64>(heap + parent * 8, load<u64>(heap + child * 8));
    parent = child;
  }
  store<u64>(heap + parent * 8, key);
}

/** Lists the rows with the `wanted` least keys, and those that tie with them. Returns how many there are. */
export function leastRows(keys: usize, count: usize, wanted: usize, heap: usize, rows: usize): usize {
  memory.fill(heap, 0xff, wanted * 8);
  // Starting from the better end spares the heap when the keys are already in order, either way.
  const isFalling = load<u64>(keys + (count - 1) * 8) < load<u64>(keys);
  for (let i: usize = 0; i < count; i++) {
    const key = load<u64>(keys + select<usize>(count - 1 - i, i, isFalling) * 8);
    if (key < load<u64>(heap)) replaceTop(heap, wanted, key);
  }
  const cutoff = load<u64>(heap);
  let found: usize = 0;
  for (let i: usize = 0; i < count; i++) {
    store<u32>(rows + found * 4, i);
    found += usize(load<u64>(keys + i * 8) <= cutoff);
  }
  return found;
}

/** For each of some sorted rows, whose keys are `width` words: the first row with the same key, and the first after those. */
export function findRuns(words: usize, width: usize, count: usize, starts: usize, ends: usize): void {
  let start: u32 = 0;
  store<u32>(starts, 0);
  for (let row: usize = 1; row < count; row++) {
    let differences: u32 = 0;
    for (const end = words + width * 4; words < end; words += 4)
      differences |= load<u32>(words) ^ load<u32>(words + width * 4);
    store<u32>(starts + row * 4, (start = select<u32>(u32(row), start, differences !== 0)));
  }
  for (let row = count, end = count; row-- > 0;) {
    store<u32>(ends + row * 4, end);
    end = select<usize>(row, end, <usize>load<u32>(starts + row * 4) === row);
  }
}
