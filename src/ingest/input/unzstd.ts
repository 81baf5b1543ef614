// Decompresses a zstd stream in bounded memory. The codec of segments handles only whole frames.
import { invalidInput } from "../../core/errors.ts";
import type { Chunks } from "./chunks.ts";

const INPUT_BYTES = 1 << 17;
const OUTPUT_BYTES = 1 << 20;
/** libzstd's ZSTD_inBuffer and ZSTD_outBuffer: an address, a size and a position. */
const CURSOR_BYTES = 12;

/** libzstd's error numbers that say more than that the data is damaged. */
const FAULTS = new Map([
  [16, "the zstd data needs a window of over 128 MiB; compress it without --long"],
  [32, "the zstd data needs a dictionary"],
]);

type Libzstd = {
  memory: WebAssembly.Memory;
  malloc(size: number): number;
  free(address: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** Zero at the end of a frame, and negative for an error. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
};

/** The package's own stream cannot wait for input and ignores errors, so this takes the module from beneath it. */
async function load(): Promise<Libzstd> {
  const decoder = new (await import("zstddec/stream")).ZSTDDecoder();
  const start = decoder._init.bind(decoder);
  let exports: unknown;
  decoder._init = (source) => {
    start(source);
    exports = source.instance.exports;
  };
  await decoder.init();
  return exports as Libzstd;
}

let loading: Promise<Libzstd> | undefined;

export async function* unzstd(chunks: Chunks): Chunks {
  const zstd = await (loading ??= load());
  const context = zstd.ZSTD_createDCtx();
  const cursors = zstd.malloc(2 * CURSOR_BYTES + INPUT_BYTES + OUTPUT_BYTES);
  const from = cursors + 2 * CURSOR_BYTES;
  const to = from + INPUT_BYTES;

  function step(input: Uint8Array) {
    new Uint8Array(zstd.memory.buffer).set(input, from);
    new Uint32Array(zstd.memory.buffer, cursors).set([from, input.length, 0, to, OUTPUT_BYTES, 0]);
    const expected = zstd.ZSTD_decompressStream(context, cursors + CURSOR_BYTES, cursors);
    if (expected < 0) throw invalidInput(FAULTS.get(-expected) ?? `damaged zstd data: error ${-expected}`);
    const [, , consumed, , , produced] = new Uint32Array(zstd.memory.buffer, cursors, 6);
    return { expected, consumed, output: Buffer.from(zstd.memory.buffer.slice(to, to + produced!)) };
  }

  try {
    let isWithinFrame = false;
    for await (let input of chunks) {
      for (let hasMore = input.length > 0; hasMore;) {
        const { expected, consumed, output } = step(input.subarray(0, INPUT_BYTES));
        input = input.subarray(consumed);
        isWithinFrame = expected !== 0;
        hasMore = input.length > 0 || (isWithinFrame && output.length === OUTPUT_BYTES);
        if (output.length > 0) yield output;
      }
    }
    if (isWithinFrame) throw invalidInput("the zstd data is cut short");
  } finally {
    zstd.ZSTD_freeDCtx(context);
    zstd.free(cursors);
  }
}
