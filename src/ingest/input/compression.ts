import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { invalidInput, messageOf, ThawError } from "../../core/errors.ts";
import { peek, type Chunks } from "./chunks.ts";
import { unzstd } from "./unzstd.ts";

const OUTPUT_BYTES = 1 << 20;
const SIGNATURE_BYTES = 10;

async function* gunzip(chunks: Chunks): Chunks {
  try {
    // A failure of either stream surfaces in the loop that reads the last.
    yield* pipeline(chunks, createGunzip({ chunkSize: OUTPUT_BYTES }), () => {});
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (!code?.startsWith("Z_")) throw error;
    throw invalidInput(
      code === "Z_BUF_ERROR" ? "the gzip data is cut short" : `damaged gzip data: ${messageOf(error)}`,
    );
  }
}

const refuse = (what: string, remedy: string) => (): never => {
  throw new ThawError("unsupported", `${what} is not supported; ${remedy}`);
};

/** Compression and archive formats: their magic bytes in hexadecimal, and how to decompress or refuse each. */
const COMPRESSIONS: { signature: RegExp; unwrap: (chunks: Chunks) => Chunks }[] = [
  { signature: /^1f8b/, unwrap: gunzip },
  { signature: /^(28b52ffd|5.2a4d18)/, unwrap: unzstd },
  { signature: /^425a683.314159/, unwrap: refuse("bzip2 compression", "use gzip, zstd or none") },
  { signature: /^fd377a58/, unwrap: refuse("xz compression", "use gzip, zstd or none") },
  { signature: /^504b0304/, unwrap: refuse("a zip archive or workbook", "unpack it, or save it as CSV") },
  { signature: /^d0cf11e0/, unwrap: refuse("an Excel workbook", "save it as CSV") },
];

export const decompressed = (chunks: Chunks): Chunks =>
  peek(chunks, SIGNATURE_BYTES, (head, whole) => {
    const start = head.toString("hex", 0, SIGNATURE_BYTES);
    return COMPRESSIONS.find(({ signature }) => signature.test(start))?.unwrap(whole) ?? whole;
  });
