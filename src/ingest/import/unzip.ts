// The files of a segment's archive. Small ones stay in memory, and large ones go to disk.
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import { pipeline } from "node:stream";
import { crc32, createInflateRaw, inflateRawSync } from "node:zlib";
import { openPromise, type Entry } from "yauzl";
import { messageOf, ThawError } from "../../core/errors.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import { damaged, unknown, type LazyBytes } from "../druid/bytes.ts";
import { fileOnDisk, type SegmentFiles } from "../druid/files.ts";
import type { Chunks } from "../input/chunks.ts";

export type Unzipping = {
  /** The most bytes to keep in memory. */
  memoryBytes: number;
  /** Writes a file, under a name of its own choosing, so that no name in an archive can reach outside its folder. */
  save: (chunks: Chunks) => Promise<{ path: string; bytes: number }>;
  onClose: (close: () => unknown) => void;
};

/** A segment has a few. */
const MAX_FILES = 1000;
const [STORED, DEFLATED] = [0, 8];
/** The zip library's own streams have chunks of 16 KiB, which take twice as long in all. */
const CHUNK_BYTES = 2 ** 20;

function requireChecksum({ fileName, crc32: stated }: Entry, found: number): void {
  if (found !== stated) throw damaged(`${fileName} fails its checksum`);
}

/** `start` is where the entry's data lies in the archive. */
async function* chunksOf(archive: string, entry: Entry, start: number): Chunks {
  const stored = createReadStream(archive, {
    start,
    end: start + entry.compressedSize - 1,
    highWaterMark: CHUNK_BYTES,
  });
  // A failure of either stream surfaces in the loop that reads the last.
  const chunks: Chunks =
    entry.compressionMethod === STORED
      ? stored
      : pipeline(stored, createInflateRaw({ chunkSize: CHUNK_BYTES }), () => {});
  let [bytes, crc] = [0, 0];
  for await (const chunk of chunks) {
    if ((bytes += chunk.length) > entry.uncompressedSize)
      throw damaged(`${entry.fileName} is longer than its archive says`);
    crc = crc32(chunk, crc);
    yield chunk;
  }
  requireChecksum(entry, crc);
}

function inMemory(stored: Buffer, entry: Entry, { onClose }: Unzipping): LazyBytes {
  // One chunk holds all of it. At this size or more, the chunk is not from Node's shared pool.
  const room = Math.max(entry.uncompressedSize + 1, Buffer.poolSize);
  const content =
    entry.compressionMethod === STORED
      ? stored
      : inflateRawSync(stored, { chunkSize: room, maxOutputLength: room - 1 });
  onClose(() => discardBuffers([...new Set([stored.buffer, content.buffer])] as ArrayBuffer[]));
  requireChecksum(entry, crc32(content));
  return { length: content.length, read: (start, end) => content.subarray(start, end) };
}

async function filesIn(archive: string, unzipping: Unzipping): Promise<SegmentFiles> {
  const [zip, files]: [Awaited<ReturnType<typeof openPromise>>, SegmentFiles] = [await openPromise(archive), new Map()];
  let room = unzipping.memoryBytes;
  for await (const entry of zip.eachEntry()) {
    const { fileName, compressionMethod: method, compressedSize, uncompressedSize } = entry;
    if (zip.entryCount > MAX_FILES) throw damaged(`its archive has ${zip.entryCount} files`);
    if (method !== STORED && method !== DEFLATED) throw unknown("a zip with the compression method", method);
    const { fileDataStart: start } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
    if ((room -= compressedSize + uncompressedSize) >= 0 || compressedSize === 0) {
      const stored = fileOnDisk(archive, zip.fileSize).read(start, start + compressedSize);
      files.set(basename(fileName), inMemory(stored, entry, unzipping));
    } else {
      const { path, bytes } = await unzipping.save(chunksOf(archive, entry, start));
      files.set(basename(fileName), fileOnDisk(path, bytes));
    }
  }
  return files;
}

export const unzip = (archive: string, unzipping: Unzipping): Promise<SegmentFiles> =>
  filesIn(archive, unzipping).catch((error: unknown) => {
    // A failed system call is the disk's fault. Anything else is what zlib or the zip library finds wrong.
    throw error instanceof ThawError || "syscall" in (error as Error)
      ? error
      : damaged(`its archive: ${messageOf(error)}`);
  });
