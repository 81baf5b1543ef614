// zstd, in WebAssembly. The package's own wrapper loads asynchronously and allocates every result, so this calls the
// module beneath it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** Sizes and addresses are in bytes. The two codecs return the length of their output, or -1. */
type Codec = {
  HEAPU8: Uint8Array;
  _malloc(size: number): number;
  _free(address: number): void;
  _compress(output: number, room: number, input: number, size: number, level: number): number;
  _decompress(output: number, room: number, input: number, size: number): number;
};

const MODULE = "@foxglove/wasm-zstd/dist/wasm-zstd";
/** A module's memory never shrinks, so one that a large input has grown past this is replaced. */
const MAX_KEPT_BYTES = 32 << 20;

let codec: Codec | undefined;

function load(): Codec {
  const require = createRequire(import.meta.url);
  const module = new WebAssembly.Module(readFileSync(require.resolve(`${MODULE}.wasm`)));
  // Emscripten adds its exports to this object, at once if the hook is synchronous.
  const loaded = {
    instantiateWasm: (imports: WebAssembly.Imports, receive: (instance: WebAssembly.Instance) => void) =>
      receive(new WebAssembly.Instance(module, imports)),
  };
  (require(`${MODULE}.js`) as (settings: object) => void)(loaded);
  return loaded as unknown as Codec;
}

/** Copies `input` into the module, runs `step` on it, and copies the result to `output`. */
function transform(
  input: Uint8Array,
  output: Uint8Array,
  room: number,
  step: (zstd: Codec, to: number, from: number) => number,
): number {
  const zstd = (codec ??= load());
  const from = input.length + room < 2 ** 31 ? zstd._malloc(input.length + room) : 0;
  if (from === 0) throw new Error(`zstd has no memory for ${input.length + room} bytes`);
  const to = from + input.length;
  zstd.HEAPU8.set(input, from);
  const length = step(zstd, to, from);
  if (length > 0) output.set(zstd.HEAPU8.subarray(to, to + length));
  zstd._free(from);
  if (zstd.HEAPU8.length > MAX_KEPT_BYTES) codec = undefined;
  return length;
}

/** The most that a frame of `size` bytes can take. It is at least the library's ZSTD_COMPRESSBOUND. */
export const compressBound = (size: number): number => size + Math.floor(size / 256) + 64;

/** Writes one frame, and returns its length. */
export function compressInto(bytes: Uint8Array, output: Uint8Array, level: number): number {
  const room = Math.min(output.length, compressBound(bytes.length));
  const length = transform(bytes, output, room, (zstd, to, from) =>
    zstd._compress(to, room, from, bytes.length, level),
  );
  if (length < 0) throw new Error(`zstd cannot compress ${bytes.length} bytes into ${room}`);
  return length;
}

export const compressText = (bytes: Uint8Array, output: Uint8Array): number => compressInto(bytes, output, 3);
export const compressPlane = (plane: Uint8Array, output: Uint8Array): number => compressInto(plane, output, 1);

/** Returns `prefixBytes` unset bytes and then one frame. */
export function compress(bytes: Uint8Array, prefixBytes: number): Buffer {
  const output = Buffer.allocUnsafeSlow(prefixBytes + compressBound(bytes.length));
  return output.subarray(0, prefixBytes + compressText(bytes, output.subarray(prefixBytes)));
}

/** Reads one or more frames, and returns how many bytes they hold. Throws if `output` has no room for them. */
export function decompressUpTo(frames: Uint8Array, output: Uint8Array): number {
  const room = output.length;
  const length = transform(frames, output, room, (zstd, to, from) => zstd._decompress(to, room, from, frames.length));
  if (length < 0) throw new Error(`its zstd data is damaged, or holds more than ${room} bytes`);
  return length;
}

export function requireLength(length: number, expected: number): void {
  if (length !== expected) throw new Error(`it holds ${length} bytes instead of ${expected}`);
}

/** Fills `output` exactly, or throws. */
export const decompress = (frames: Uint8Array, output: Uint8Array): void =>
  requireLength(decompressUpTo(frames, output), output.length);
