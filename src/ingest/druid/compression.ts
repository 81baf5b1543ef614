// The compression of a block. No block of Druid's states its size, so each decoder is given room and says how much it
// used. The LZ4 and LZF packages that need no compiler neither say that nor stop at the end of their room.
import { messageOf } from "../../core/errors.ts";
import { withArena } from "../../kernels/arena.ts";
import { decompressUpTo } from "../../segment/zstd.ts";
import { ByteReader, damaged, unknown } from "./bytes.ts";

/** No block is larger once it is decompressed. */
export const BLOCK_BYTES = 65_536;

export const [LZF, LZ4, ZSTD, NONE, UNCOMPRESSED] = [0, 1, 2, 0xfe, 0xff];

/** Returns how many bytes it wrote. */
type Decompressor = (input: Buffer, output: Uint8Array) => number;

function copyLiterals(input: Buffer, from: number, length: number, output: Uint8Array, to: number): number {
  const end = to + length;
  if (from + length > input.length || end > output.length) throw damaged("a compressed block runs past its end");
  if (length > 32) output.set(input.subarray(from, from + length), to);
  else while (to < end) output[to++] = input[from++]!;
  return end;
}

/** A match may overlap what it writes, and then repeats it. */
function copyMatch(distance: number, length: number, output: Uint8Array, to: number): number {
  const end = to + length;
  if (!(distance > 0 && distance <= to && end <= output.length))
    throw damaged("a compressed block refers outside itself");
  for (; to < end; to++) output[to] = output[to - distance]!;
  return end;
}

const lz4: Decompressor = (input, output) =>
  withArena((arena) => {
    const [from, to] = [arena.copyIn(input), arena.allocate(output.length)];
    const length = arena.kernels.decompressLz4(from, from + input.length, to, output.length);
    if (length < 0) throw damaged("an LZ4 block is malformed");
    output.set(arena.memory.subarray(to, to + length));
    return length;
  });

function lzfChunk(input: Buffer, output: Uint8Array, start: number): number {
  let to = start;
  for (let from = 0; from < input.length;) {
    const control = input[from++]!;
    if (control < 32) {
      to = copyLiterals(input, from, control + 1, output, to);
      from += control + 1;
    } else {
      const length = (control >> 5) + 2 + (control >> 5 === 7 ? input[from++]! : 0);
      to = copyMatch((control & 31) * 256 + input[from++]! + 1, length, output, to);
    }
  }
  return to;
}

const LZF_SIGNATURE = 0x5a56;

const lzf: Decompressor = (input, output) => {
  let to = 0;
  for (const reader = new ByteReader(input); reader.remaining > 0;) {
    if (reader.short() !== LZF_SIGNATURE) throw damaged("an LZF chunk lacks its signature");
    const [isCompressed, length] = [reader.byte() === 1, reader.short()];
    if (isCompressed) reader.skip(2);
    const chunk = reader.take(length);
    to = isCompressed ? lzfChunk(chunk, output, to) : copyLiterals(chunk, 0, length, output, to);
  }
  return to;
};

const zstd: Decompressor = (input, output) => {
  try {
    return decompressUpTo(input, output);
  } catch (error) {
    throw damaged(`a zstd block fails: ${messageOf(error)}`);
  }
};

const stored: Decompressor = (input, output) => copyLiterals(input, 0, input.length, output, 0);

const DECOMPRESSORS = new Map([
  [LZF, lzf],
  [LZ4, lz4],
  [ZSTD, zstd],
  [UNCOMPRESSED, stored],
]);

export function decompressorOf(id: number): Decompressor {
  const decompress = DECOMPRESSORS.get(id);
  if (!decompress) throw unknown("the compression with the id", id);
  return decompress;
}

/** Gives a function that decompresses a block into one buffer, which the next call overwrites. */
export function blockReader(compression: number): (block: Buffer) => Buffer {
  const [decompress, output] = [decompressorOf(compression), Buffer.allocUnsafeSlow(BLOCK_BYTES)];
  return (block) => output.subarray(0, decompress(block, output));
}
