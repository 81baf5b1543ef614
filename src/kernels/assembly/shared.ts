// What kernels of several files are built from. None of it is called from outside WebAssembly.

export function narrowToBytes(a: v128, b: v128, c: v128, d: v128): v128 {
  return i8x16.narrow_i16x8_s(i16x8.narrow_i32x4_s(a, b), i16x8.narrow_i32x4_s(c, d));
}

// A text is given here by the address of its 64 bits: see texts.ts.

export function startOf(text: usize): usize {
  return load<u32>(text);
}

export function lengthOf(text: usize): usize {
  return load<u32>(text, 4);
}

export function setText(text: usize, start: usize, length: usize): void {
  store<u32>(text, start);
  store<u32>(text, length, 4);
}

/** A bit for each of the first `length` bytes of a register. */
export function firstBits(length: usize): i32 {
  return (1 << (<i32>min<usize>(length, 16))) - 1;
}
