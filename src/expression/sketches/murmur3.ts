// MurmurHash3's x64 128-bit variant, with which both Apache DataSketches and Druid hash values. It works on the halves
// of 64-bit words, since bigints, and the packages that return hexadecimal text, take many times as long.

/** Word `w` has its low half at index `w` and its high half at `w + 1`. */
const words = new Int32Array(8);
const [H1, H2, K1, K2] = [0, 2, 4, 6];

function multiply(w: number, high: number, low: number): void {
  const own = words[w]!;
  const product = Math.imul(own, low);
  // The double's rounding error is far below 2^32, so rounding recovers the exact carry.
  const carry = Math.round(((own >>> 0) * low - (product >>> 0)) / 2 ** 32);
  words[w + 1] = Math.imul(words[w + 1]!, low) + Math.imul(own, high) + carry;
  words[w] = product;
}

function add(w: number, high: number, low: number): void {
  const sum = (words[w]! >>> 0) + (low >>> 0);
  words[w] = sum;
  words[w + 1] = words[w + 1]! + high + (sum > 0xffffffff ? 1 : 0);
}

/** Rotates left by 1 to 63 bits, but not by 32. */
function rotate(w: number, bits: number): void {
  const low = words[bits < 32 ? w : w + 1]!;
  const high = words[bits < 32 ? w + 1 : w]!;
  words[w] = (low << bits) | (high >>> -bits);
  words[w + 1] = (high << bits) | (low >>> -bits);
}

const addWord = (w: number, other: number): void => add(w, words[other + 1]!, words[other]!);

function xorWord(w: number, other: number): void {
  words[w]! ^= words[other]!;
  words[w + 1]! ^= words[other + 1]!;
}

function mixFirstKey(): void {
  multiply(K1, 0x87c37b91, 0x114253d5);
  rotate(K1, 31);
  multiply(K1, 0x4cf5ad43, 0x2745937f);
  xorWord(H1, K1);
}

function mixSecondKey(): void {
  multiply(K2, 0x4cf5ad43, 0x2745937f);
  rotate(K2, 33);
  multiply(K2, 0x87c37b91, 0x114253d5);
  xorWord(H2, K2);
}

function advance(w: number, other: number, bits: number, constant: number): void {
  rotate(w, bits);
  addWord(w, other);
  multiply(w, 0, 5);
  add(w, 0, constant);
}

function avalanche(w: number): void {
  words[w]! ^= words[w + 1]! >>> 1;
  multiply(w, 0xff51afd7, 0xed558ccd);
  words[w]! ^= words[w + 1]! >>> 1;
  multiply(w, 0xc4ceb9fe, 0x1a85ec53);
  words[w]! ^= words[w + 1]! >>> 1;
}

function loadKeys(bytes: Uint8Array, start: number, count: number): void {
  words[K1] = words[K1 + 1] = words[K2] = words[K2 + 1] = 0;
  for (let i = 0; i < count; i++) words[K1 + (i >> 2)]! |= bytes[start + i]! << (8 * i);
}

/** Hashes the first `length` bytes. The result starts with the hash's four 32-bit words, lowest first, until the next call. */
export function murmur3(bytes: Uint8Array, length: number, seed: number): Int32Array {
  words[H1] = words[H2] = seed;
  words[H1 + 1] = words[H2 + 1] = 0;
  let at = 0;
  for (; at + 16 <= length; at += 16) {
    loadKeys(bytes, at, 16);
    mixFirstKey();
    advance(H1, H2, 27, 0x52dce729);
    mixSecondKey();
    advance(H2, H1, 31, 0x38495ab5);
  }
  loadKeys(bytes, at, length - at);
  mixFirstKey();
  mixSecondKey();
  words[H1] ^= length;
  words[H2] ^= length;
  addWord(H1, H2);
  addWord(H2, H1);
  avalanche(H1);
  avalanche(H2);
  addWord(H1, H2);
  addWord(H2, H1);
  return words;
}
