// A download thread's decoded headers. One that has dropped out is decoded again from the segment's head in the cache.
import { LRUCache } from "lru-cache";
import { ThawError } from "../../core/errors.ts";
import type { SegmentHeader } from "../../segment/header.ts";
import { damagedCacheFile } from "../../segment/pinned-files.ts";
import { decodeHeader } from "../../segment/read.ts";
import { readCacheFile } from "../../storage/cache/cache-file.ts";
import type { FileLayout } from "../../storage/fetch-plan.ts";
import type { Head, SegmentSource } from "../types.ts";

export type OpenHeader = { header: SegmentHeader; layout: FileLayout; memoryBytes: number };

const MAX_MEMORY_BYTES = 64 << 20;

/** Rough costs in memory beyond the stored form. A column is mostly the overhead of its typed arrays. */
const BYTES_PER_COLUMN = 1500;
const BYTES_PER_FILE = 96;

export function openHeader(segment: SegmentSource, stored: Uint8Array, label: string): OpenHeader {
  // A copy, so that the header's arrays cannot keep a whole segment's bytes alive.
  const header = decodeHeader(new Uint8Array(stored.subarray(0, segment.headerBytes)), label);
  const offsets = header.fileOffsets;
  if (offsets.at(-1) !== segment.bytes) {
    const problem = `its header describes ${offsets.at(-1)} bytes, but the catalog records ${segment.bytes}`;
    throw new ThawError("damagedData", `segment ${label} is damaged: ${problem}`);
  }
  const decodedOffsets = new Float64Array(offsets.length);
  header.files.decodedBytes.forEach((bytes, id) => (decodedOffsets[id + 1] = decodedOffsets[id]! + bytes));
  const columns = header.tables.reduce((sum, table) => sum + table.columns.length, 0);
  return {
    header,
    layout: { offsets, decodedOffsets, tableStarts: header.tables.map((table) => table.firstFile) },
    memoryBytes: segment.headerBytes + columns * BYTES_PER_COLUMN + offsets.length * BYTES_PER_FILE,
  };
}

/** These bytes passed their checksums when they were fetched, so damage found now is the cache's. */
export const blameCache = (error: unknown, { file }: Head): unknown =>
  error instanceof ThawError && error.code === "damagedData"
    ? damagedCacheFile(file.path, `cannot be decoded: ${error.message}`)
    : error;

export class HeaderLru {
  /** By the path of the head, which no other content ever has. A header over the limit is kept, alone. */
  readonly #headers = new LRUCache<string, OpenHeader>({
    maxSize: MAX_MEMORY_BYTES,
    sizeCalculation: ({ memoryBytes }) => Math.min(memoryBytes, MAX_MEMORY_BYTES),
  });

  get(head: Head): OpenHeader {
    return this.#headers.get(head.file.path) ?? this.put(head.file.path, readHeader(head));
  }

  delete(path: string): void {
    this.#headers.delete(path);
  }

  put(path: string, open: OpenHeader): OpenHeader {
    this.#headers.set(path, open);
    return open;
  }
}

function readHeader(head: Head): OpenHeader {
  const { segment, file } = head;
  try {
    return openHeader(segment, readCacheFile(file, 0, segment.headerBytes), segment.key);
  } catch (error) {
    throw blameCache(error, head);
  }
}
