// Strings as UTF-8. A text is 64 bits, the address of its bytes and then how many they are, so vectors of texts are
// moved and chosen between as numbers are. Every row's text can be read, even a null one's. Kernels that count
// characters count bytes, so they are right only for ASCII: see `markNonAscii`.
import { compareEntries, copyEntry } from "./dictionary";
import { firstBits, lengthOf, setText, startOf } from "./shared";

/** The texts of a dictionary's entries. */
export function entryTexts(offsets: usize, bytes: usize, count: usize, texts: usize): void {
  for (const end = texts + count * 8; texts < end; texts += 8, offsets += 4) {
    setText(texts, bytes + load<u32>(offsets), load<u32>(offsets, 4) - load<u32>(offsets));
  }
}

/** A double, because the sum may pass 32 bits. */
export function totalLength(texts: usize, count: usize): f64 {
  let total: u64 = 0;
  for (const end = texts + count * 8; texts < end; texts += 8) total += lengthOf(texts);
  return <f64>total;
}

export function textLengths(texts: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 16) v128.store(output + i, i64x2.shr_u(v128.load(texts + i), 32));
}

export function markNonAscii(texts: usize, count: usize, mask: usize): void {
  for (const end = mask + count; mask < end; mask++, texts += 8) {
    const start = startOf(texts);
    const length = lengthOf(texts);
    let high = i8x16.bitmask(v128.load(start)) & inline.always(firstBits(length));
    for (let at: usize = 16; at < length; at += 16)
      high |= i8x16.bitmask(v128.load(start + at)) & firstBits(length - at);
    store<i8>(mask, -i32(high !== 0));
  }
}

/** Up to `length` bytes of each text from `skipped` on or, if `isFromEnd`, its last `length` bytes. */
export function sliceTexts(
  texts: usize,
  count: usize,
  skipped: u32,
  length: u32,
  isFromEnd: bool,
  output: usize,
): void {
  for (let i: usize = 0; i < count * 8; i += 8) {
    const whole = lengthOf(texts + i);
    const from = isFromEnd ? whole - min<usize>(length, whole) : min<usize>(skipped, whole);
    setText(output + i, startOf(texts + i) + from, min<usize>(length, whole - from));
  }
}

/** `isTrimmed` is a mask of the 256 bytes. */
export function trimTexts(
  texts: usize,
  count: usize,
  isTrimmed: usize,
  fromStart: bool,
  fromEnd: bool,
  output: usize,
): void {
  for (let i: usize = 0; i < count * 8; i += 8) {
    let start = startOf(texts + i);
    let end = start + lengthOf(texts + i);
    if (fromStart) while (start < end && load<u8>(isTrimmed + load<u8>(start))) start++;
    if (fromEnd) while (start < end && load<u8>(isTrimmed + load<u8>(end - 1))) end--;
    setText(output + i, start, end - start);
  }
}

const LETTERS_AND_CASE = memory.data<u8>([25, 0x20]);

function withOtherCase(chars: v128, firstLetters: v128, spans: v128, caseBits: v128): v128 {
  return v128.xor(chars, v128.and(i8x16.le_u(i8x16.sub(chars, firstLetters), spans), caseBits));
}

/** Copies the texts to `bytes`, changing the case of the 26 letters from `firstLetter` on. */
export function changeCase(texts: usize, count: usize, firstLetter: u8, bytes: usize, output: usize): void {
  const firstLetters = i8x16.splat(firstLetter);
  const spans = v128.load8_splat(LETTERS_AND_CASE);
  const caseBits = v128.load8_splat(LETTERS_AND_CASE, 1);
  for (let i: usize = 0; i < count * 8; i += 8) {
    const start = startOf(texts + i);
    const length = lengthOf(texts + i);
    v128.store(bytes, inline.always(withOtherCase(v128.load(start), firstLetters, spans, caseBits)));
    for (let at: usize = 16; at < length; at += 16)
      v128.store(bytes + at, withOtherCase(v128.load(start + at), firstLetters, spans, caseBits));
    setText(output + i, bytes, length);
    bytes += length;
  }
}

/** Writes each row's parts back to back at `bytes`. `parts` lists the vectors. */
export function joinTexts(parts: usize, partCount: usize, count: usize, bytes: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 8) {
    const start = bytes;
    for (let part: usize = 0; part < partCount; part++) {
      const text = load<usize>(parts + part * 4) + i;
      const length = lengthOf(text);
      inline.always(copyEntry(startOf(text), length, bytes));
      bytes += length;
    }
    setText(output + i, start, bytes - start);
  }
}

/** UTF-8 never has this byte, so in a pattern it stands for any. */
const ANY_BYTE: i8 = -1;

function matchingBytes(found: v128, sought: v128): v128 {
  return v128.or(i8x16.eq(found, sought), i8x16.eq(sought, i8x16.splat(ANY_BYTE)));
}

function isAt(at: usize, pattern: usize, length: usize): bool {
  for (let i: usize = 0; i < length; i += 16) {
    const matching = i8x16.bitmask(inline.always(matchingBytes(v128.load(at + i), v128.load(pattern + i))));
    if (~matching & firstBits(length - i)) return false;
  }
  return true;
}

const NOT_FOUND: usize = usize.MAX_VALUE;

/** The address of the pattern's first match. Its first and last bytes are tried in 16 places at once. */
function find(start: usize, end: usize, pattern: usize, length: usize): usize {
  if (length === 0) return start;
  const first = v128.load8_splat(pattern);
  const last = v128.load8_splat(pattern + length - 1);
  for (; start + length <= end; start += 16) {
    const fitsFirst = inline.always(matchingBytes(v128.load(start), first));
    const fitsLast = inline.always(matchingBytes(v128.load(start + length - 1), last));
    let places = i8x16.bitmask(v128.and(fitsFirst, fitsLast)) & firstBits(end - length - start + 1);
    for (; places !== 0; places &= places - 1) {
      if (isAt(start + <usize>ctz(places), pattern, length)) return start + <usize>ctz(places);
    }
  }
  return NOT_FOUND;
}

/** Where each row's part is first found in its text, or -1. */
export function findTexts(texts: usize, parts: usize, count: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 8) {
    const start = startOf(texts + i);
    const found = inline.always(find(start, start + lengthOf(texts + i), startOf(parts + i), lengthOf(parts + i)));
    store<i64>(output + i, found === NOT_FOUND ? -1 : <i64>(found - start));
  }
}

/** Copies the texts to `bytes`, with `to` in place of each `from`, which is not empty. Both point at a text. */
export function replaceTexts(texts: usize, count: usize, from: usize, to: usize, bytes: usize, output: usize): void {
  for (let i: usize = 0; i < count * 8; i += 8) {
    const start = bytes;
    let rest = startOf(texts + i);
    const end = rest + lengthOf(texts + i);
    while (true) {
      const found = inline.always(find(rest, end, startOf(from), lengthOf(from)));
      const kept = min(found, end) - rest;
      inline.always(copyEntry(rest, kept, bytes));
      bytes += kept;
      if (found === NOT_FOUND) break;
      inline.always(copyEntry(startOf(to), lengthOf(to), bytes));
      bytes += lengthOf(to);
      rest = found + lengthOf(from);
    }
    setText(output + i, start, bytes - start);
  }
}

function isLike(start: usize, length: usize, first: usize, last: usize): bool {
  if (first === last) return length === lengthOf(first) && isAt(start, startOf(first), length);
  if (length < lengthOf(first) + lengthOf(last)) return false;
  const end = start + length - lengthOf(last);
  if (!inline.always(isAt(start, startOf(first), lengthOf(first)))) return false;
  if (!inline.always(isAt(end, startOf(last), lengthOf(last)))) return false;
  start += lengthOf(first);
  for (let piece = first + 8; piece < last; piece += 8) {
    const found = inline.always(find(start, end, startOf(piece), lengthOf(piece)));
    if (found === NOT_FOUND) return false;
    start = found + lengthOf(piece);
  }
  return true;
}

/**
 * SQL's LIKE. `pieces` are the texts that its `%` signs part. One look for the two ends of the longest piece rules most
 * short texts out.
 */
export function markLike(texts: usize, count: usize, pieces: usize, pieceCount: usize, mask: usize): void {
  const lastPiece = pieces + pieceCount * 8 - 8;
  let longest = pieces;
  for (let piece = pieces; piece <= lastPiece; piece += 8) if (lengthOf(piece) > lengthOf(longest)) longest = piece;
  const span = max<usize>(lengthOf(longest), 1) - 1;
  const firstByte = load<i8>(startOf(longest));
  const lastByte = load<i8>(startOf(longest) + span);
  const canRuleOut = lengthOf(longest) > 0 && span < 64 && firstByte !== ANY_BYTE && lastByte !== ANY_BYTE;
  const firsts = i8x16.splat(firstByte);
  const lasts = i8x16.splat(lastByte);
  for (const end = mask + count; mask < end; mask++, texts += 8) {
    const start = startOf(texts);
    const length = lengthOf(texts);
    // A text that is too short wraps round to a great many places, and is left to the full test.
    const places = length - span;
    let mayMatch = true;
    if (canRuleOut && places <= 16) {
      const fits = v128.and(i8x16.eq(v128.load(start), firsts), i8x16.eq(v128.load(start + span), lasts));
      mayMatch = (i8x16.bitmask(fits) & ((1 << (<i32>places)) - 1)) !== 0;
    }
    store<i8>(mask, mayMatch ? -i32(isLike(start, length, pieces, lastPiece)) : 0);
  }
}

function orderOf(a: usize, b: usize): i32 {
  return inline.always(compareEntries(startOf(a), lengthOf(a), startOf(b), lengthOf(b), true));
}

/** As `compareLongs` does, in UTF-16 order. */
export function compareTexts(relation: i32, a: usize, b: usize, count: usize, mask: usize): void {
  for (let i: usize = 0; i < count; i++) {
    const order = inline.always(orderOf(a + i * 8, b + i * 8));
    store<i8>(mask + i, -i32(relation === 0 ? order === 0 : order < 0));
  }
}

function hashOf(start: usize, length: usize): u32 {
  let hash = <u64>length;
  for (; length >= 8; length -= 8, start += 8) hash = (rotl<u64>(hash, 29) ^ load<u64>(start)) * 0x9e3779b97f4a7c15;
  const rest = load<u64>(start) & (((<u64>1) << (<u64>length * 8)) - 1);
  hash = (rotl<u64>(hash, 29) ^ rest) * 0x9e3779b97f4a7c15;
  return <u32>(((hash ^ (hash >> 32)) * 0xd6e8feb86659fd93) >> 32);
}

/**
 * Gives each text its id, as a long, among the `size` `entries`. A new one becomes an entry, and its bytes are copied to
 * where the last entry's successor starts. A slot is a hash and an id. Null rows get 0. Returns the new size.
 */
export function internTexts(
  texts: usize,
  nulls: usize,
  count: usize,
  slots: usize,
  bits: u32,
  entries: usize,
  size: u32,
  ids: usize,
): u32 {
  // Texts that are computed from a sorted dictionary come in runs.
  let lastId: u32 = 0;
  let lastLength = usize.MAX_VALUE;
  let lastBytes = i8x16.splat(0);
  for (let row: usize = 0; row < count; row++, texts += 8) {
    let id: u32 = 0;
    if (nulls === 0 || !load<u8>(nulls + row)) {
      const start = startOf(texts);
      const length = lengthOf(texts);
      const bytes = v128.load(start);
      if (length === lastLength && <usize>ctz(~i8x16.bitmask(i8x16.eq(bytes, lastBytes))) >= length) {
        store<u64>(ids + row * 8, lastId);
        continue;
      }
      const hash = inline.always(hashOf(start, length));
      for (let index = hash >> (32 - bits); ; index = (index + 1) & ((1 << bits) - 1)) {
        const slot = slots + index * 8;
        id = load<u32>(slot, 4);
        if (id === 0) {
          id = size++;
          const entry = entries + id * 8;
          inline.always(copyEntry(start, length, startOf(entry)));
          setText(entry, startOf(entry), length);
          setText(entry + 8, startOf(entry) + length, 0);
          store<u32>(slot, hash);
          store<u32>(slot, id, 4);
          break;
        }
        if (load<u32>(slot) === hash && inline.always(orderOf(texts, entries + id * 8)) === 0) break;
      }
      lastId = id;
      lastLength = length;
      lastBytes = bytes;
    }
    store<u64>(ids + row * 8, id);
  }
  return size;
}

/** Moves the slots of `internTexts` to a larger table of zeros. */
export function moveTextSlots(old: usize, oldBits: u32, slots: usize, bits: u32): void {
  for (const end = old + (8 << oldBits); old < end; old += 8) {
    if (load<u32>(old, 4) === 0) continue;
    let index = load<u32>(old) >> (32 - bits);
    while (load<u32>(slots + index * 8, 4) !== 0) index = (index + 1) & ((1 << bits) - 1);
    store<u64>(slots + index * 8, load<u64>(old));
  }
}

/** Sorts ids by their entries. It is a merge sort, so ids that are in order already cost one comparison each. */
export function sortByText(entries: usize, ids: usize, count: usize, spare: usize): void {
  if (count < 2) return;
  const half = count >> 1;
  let right = ids + half * 4;
  sortByText(entries, ids, half, spare);
  sortByText(entries, right, count - half, spare);
  if (orderOf(entries + load<u32>(right - 4) * 8, entries + load<u32>(right) * 8) <= 0) return;
  inline.always(copyEntry(ids, half * 4, spare));
  const leftEnd = spare + half * 4;
  const rightEnd = ids + count * 4;
  for (; spare < leftEnd && right < rightEnd; ids += 4) {
    const a = load<u32>(spare);
    const b = load<u32>(right);
    const isLeft = inline.always(orderOf(entries + a * 8, entries + b * 8)) <= 0;
    store<u32>(ids, select<u32>(a, b, isLeft));
    spare += usize(isLeft) * 4;
    right += usize(!isLeft) * 4;
  }
  for (; spare < leftEnd; spare += 4, ids += 4) store<u32>(ids, load<u32>(spare));
}

/** Writes these entries as a dictionary's offsets and bytes, and for each of them its place there. */
export function writeEntries(
  entries: usize,
  ids: usize,
  count: usize,
  offsets: usize,
  bytes: usize,
  places: usize,
): void {
  let written: usize = 0;
  store<u32>(offsets, 0);
  for (let i: usize = 0; i < count; i++) {
    const id = load<u32>(ids + i * 4);
    const length = lengthOf(entries + id * 8);
    inline.always(copyEntry(startOf(entries + id * 8), length, bytes + written));
    written += length;
    store<u32>(offsets + i * 4, written, 4);
    store<u32>(places + id * 4, i);
  }
}

/**
 * Renumbers `ids`, in place and in order, to leave out the entries that none of them uses, except for null. Lists the
 * old ids of those `kept`, and counts them. `marks` has 16 zeros for every 64 entries: a bit for each, and a count.
 */
export function rankIds(ids: usize, count: usize, size: u32, marks: usize, kept: usize): u32 {
  const end = ids + count * 4;
  store<u64>(marks, 1);
  for (let at = ids; at < end; at += 4) {
    const id = load<u32>(at);
    store<u64>(marks + (id >> 6) * 16, load<u64>(marks + (id >> 6) * 16) | ((<u64>1) << id));
  }
  let found: u32 = 0;
  for (let first: u32 = 0; first < size; first += 64) {
    store<u32>(marks + (first >> 2), found, 8);
    for (let bits = load<u64>(marks + (first >> 2)); bits !== 0; bits &= bits - 1) {
      store<u32>(kept + found++ * 4, first + <u32>ctz(bits));
    }
  }
  for (let at = ids; at < end; at += 4) {
    const id = load<u32>(at);
    const mark = marks + (id >> 6) * 16;
    store<u32>(at, load<u32>(mark, 8) + <u32>popcnt(load<u64>(mark) & (((<u64>1) << id) - 1)));
  }
  return found;
}
