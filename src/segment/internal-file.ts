// Every internal file is a head, an array of fixed-width elements, and a tail of bytes. In the bucket the elements are
// split into byte planes and compressed with the tail; in the cache they are as kernels read them.
import { asBuffer } from "../core/batch.ts";
import { withArena, type Arena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { compressBound, compressPlane, compressText, decompressUpTo, requireLength } from "./zstd.ts";

export const HEAD_BYTES = 16;

/** What the elements are, by the number that stands for it in the head. */
export const FORMS = ["offsets", "float32", "float64", "decimal"] as const;
export type Form = (typeof FORMS)[number];

export type FileHead = {
  count: number;
  width: number;
  form: Form;
  /** For `decimal`: the value is (base + element) / 10^scale. */
  scale: number;
  base: bigint;
};

export type InternalFile = FileHead & { elements: Uint8Array; tail: Uint8Array };

/** What a tail holds. Sorted entries are stored without the prefixes that they share, and bitmaps as gaps. */
export type TailKind = "nullFlags" | "sortedEntries" | "bitmaps";
export type FileToStore = InternalFile & { tailKind: TailKind };

/** The byte of the head that says how the rest was rearranged before it was compressed, and its bits. */
const STEPS_AT = 5;
const DIFFERENCES = 1;
const PREFIXES = 2;
const GAPS = 4;

/** From this length, a run of similar bytes gains more from its own zstd frame and entropy table than the frame costs. */
const OWN_FRAME_BYTES = 1024;

export function readHead(bytes: Uint8Array, at = 0): FileHead {
  const head = new DataView(bytes.buffer, bytes.byteOffset + at, HEAD_BYTES);
  return {
    count: head.getUint32(0, true),
    width: head.getUint8(4),
    form: FORMS[head.getUint8(6)]!,
    scale: head.getUint8(7),
    base: head.getBigInt64(8, true),
  };
}

function writeHead(bytes: Buffer, { count, width, form, scale, base }: FileHead, steps: number): void {
  bytes.writeUInt32LE(count, 0);
  bytes.set([width, steps, FORMS.indexOf(form), scale], 4);
  bytes.writeBigInt64LE(base, 8);
}

/** Splits a decoded file into its parts, which are views of `decoded`. */
export function readParts(decoded: Uint8Array): InternalFile {
  const head = readHead(decoded);
  const tailStart = HEAD_BYTES + head.count * head.width;
  return { ...head, elements: decoded.subarray(HEAD_BYTES, tailStart), tail: decoded.subarray(tailStart) };
}

/** Turns elements into byte planes or back, and returns where the result is. */
function transpose(arena: Arena, step: "interleave" | "deinterleave", from: Ptr, count: number, width: number): Ptr {
  let to = arena.allocate(count * width);
  for (let done = 1; done < width; done *= 2) {
    arena.kernels[step](from, (count * width) / 2, to);
    [from, to] = [to, from];
  }
  return from;
}

export const decodedLength = ({ elements, tail }: InternalFile): number => HEAD_BYTES + elements.length + tail.length;

type Run = { bytes: Uint8Array; compress: typeof compressText };

const planesAt = (arena: Arena, address: Ptr, count: number, width: number): Run[] =>
  Array.from({ length: width }, (_, plane) => ({
    bytes: arena.view(Uint8Array, address + plane * count, count),
    compress: compressPlane,
  }));

/** `elements` is where the file's elements are, as yet unchanged. */
function storedTail(
  arena: Arena,
  { count, tail, tailKind }: FileToStore,
  elements: Ptr,
): { step: number; runs: Run[] } {
  if (tailKind === "nullFlags" || tail.length === 0)
    return { step: 0, runs: [{ bytes: tail, compress: compressPlane }] };
  const address = arena.copyIn(tail);
  if (tailKind === "bitmaps") {
    const pairs = tail.length / 2;
    arena.kernels.takeGaps(address, pairs);
    return { step: GAPS, runs: planesAt(arena, transpose(arena, "deinterleave", address, pairs, 2), pairs, 2) };
  }
  const entries = count - 1;
  const output = arena.allocate(entries + tail.length);
  const length = arena.kernels.dropPrefixes(elements, entries, address, output);
  const rests = { bytes: arena.view(Uint8Array, output + entries, length - entries), compress: compressText };
  return { step: PREFIXES, runs: [...planesAt(arena, output, entries, 1), rests] };
}

export function toStored(file: FileToStore): Uint8Array {
  return withArena((arena) => {
    const { count, width } = file;
    const address = arena.copyIn(file.elements);
    const tail = storedTail(arena, file, address);
    const isDifferences = width > 0 && arena.kernels.takeDifferences(address, count, width);
    const planes = planesAt(arena, transpose(arena, "deinterleave", address, count, width), count, width);
    const parts = [...planes, ...tail.runs].filter(({ bytes }) => bytes.length > 0);
    const runs = parts.some(({ bytes }) => bytes.length >= OWN_FRAME_BYTES)
      ? parts
      : [{ bytes: Buffer.concat(parts.map(({ bytes }) => bytes)), compress: compressText }];
    const output = arena.array(
      Uint8Array,
      runs.reduce((sum, { bytes }) => sum + compressBound(bytes.length), HEAD_BYTES),
    );
    const length = runs.reduce((at, { bytes, compress }) => at + compress(bytes, output.subarray(at)), HEAD_BYTES);
    const stored = asBuffer(arena.copyOut(Uint8Array, output.byteOffset, length));
    writeHead(stored, file, tail.step | (isDifferences ? DIFFERENCES : 0));
    return stored;
  });
}

/** Returns where the tail is, and how many stored bytes it took. */
function restoredTail(arena: Arena, steps: number, { count, tail }: InternalFile, elements: Ptr, stored: Ptr) {
  if (steps & PREFIXES) {
    const address = arena.allocate(tail.length);
    return { address, storedBytes: arena.kernels.restorePrefixes(elements, count - 1, stored, address, tail.length) };
  }
  if (!(steps & GAPS)) return { address: stored, storedBytes: tail.length };
  const address = transpose(arena, "interleave", stored, tail.length >> 1, 2);
  arena.kernels.sumDifferences(address, tail.length >> 1, 2);
  return { address, storedBytes: tail.length };
}

/** The result lies in `scratch`, if one is given and it fits. */
export function fromStored(stored: Uint8Array, decodedBytes: number, scratch?: Uint8Array): Uint8Array {
  const fits = scratch !== undefined && decodedBytes <= scratch.length;
  const decoded = fits ? scratch.subarray(0, decodedBytes) : Buffer.allocUnsafeSlow(decodedBytes);
  decoded.set(stored.subarray(0, HEAD_BYTES));
  decoded[STEPS_AT] = 0;
  const steps = stored[STEPS_AT]!;
  const file = readParts(decoded);
  const { count, width, elements, tail } = file;
  withArena((arena) => {
    const body = arena.array(Uint8Array, decodedBytes - HEAD_BYTES + (steps & PREFIXES ? count : 0));
    const length = decompressUpTo(stored.subarray(HEAD_BYTES), body);
    // Joining the planes overruns them, so the tail moves out of the way.
    const storedTailAt = arena.allocate(body.length - elements.length);
    arena.write(body.subarray(elements.length, length), storedTailAt);
    const address = transpose(arena, "interleave", body.byteOffset, count, width);
    if (steps & DIFFERENCES) arena.kernels.sumDifferences(address, count, width);
    const restored = restoredTail(arena, steps, file, address, storedTailAt);
    requireLength(length, count * width + restored.storedBytes);
    elements.set(arena.view(Uint8Array, address, elements.length));
    tail.set(arena.view(Uint8Array, restored.address, tail.length));
  });
  return decoded;
}
