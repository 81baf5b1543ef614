// The only way that decoded bytes reach a holder or a cursor. It reads the local cache and cannot fetch.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { internalError, messageOf, ThawError } from "../core/errors.ts";
import { firstIndex } from "../core/search.ts";

/** A file of the cache. Its size and modification time are those it had when its content was last verified. */
export type CacheFile = { path: string; size: number; mtimeMs: number };

/** Where a segment's pinned internal files lie, decoded. The arrays run in parallel, by ascending file id. */
export type PinnedFiles = {
  cacheFiles: CacheFile[];
  fileIds: Uint32Array;
  /** Indexes into `cacheFiles`. */
  locations: Uint32Array;
  offsets: Float64Array;
  lengths: Uint32Array;
};

/** Keeps a query over many cache files within the process's limit on descriptors. */
const MAX_OPEN_FILES = 32;

export const damagedCacheFile = (path: string, problem: string): ThawError =>
  new ThawError("damagedCache", `cache file ${path} ${problem}`, { details: { path } });

/** Running out of file descriptors does not mean that the cache file is damaged, so it must not be evicted. */
export function unreadableCacheFile(path: string, error: unknown): ThawError {
  const { code } = error as NodeJS.ErrnoException;
  if (code !== "EMFILE" && code !== "ENFILE") return damagedCacheFile(path, `cannot be read: ${messageOf(error)}`);
  const advice = "raise the limit on open files or lower download.concurrency";
  return new ThawError("storageFailure", `cannot read the cache: ${messageOf(error)}; ${advice}`);
}

export class PinnedReader implements Disposable {
  readonly #pinned: PinnedFiles;
  /** Made when the first file is opened, which many readers never do. */
  #descriptors: LRUCache<CacheFile, number> | undefined;
  readonly #onRead: ((buffer: ArrayBuffer) => void) | undefined;

  /** `onRead` is told of each buffer that `read` makes. */
  constructor(pinned: PinnedFiles, onRead?: (buffer: ArrayBuffer) => void) {
    this.#pinned = pinned;
    this.#onRead = onRead;
  }

  length(fileId: number): number {
    return this.#pinned.lengths[this.#position(fileId)]!;
  }

  /** Where the file lies on disk. */
  extentOf(fileId: number): { path: string; offset: number; length: number } {
    const [{ cacheFiles, locations, offsets, lengths }, position] = [this.#pinned, this.#position(fileId)];
    return { path: cacheFiles[locations[position]!]!.path, offset: offsets[position]!, length: lengths[position]! };
  }

  read(fileId: number): Uint8Array {
    const bytes = Buffer.allocUnsafeSlow(this.length(fileId));
    this.readInto(fileId, bytes, 0);
    this.#onRead?.(bytes.buffer);
    return bytes;
  }

  /** Copies the whole file to `target`, starting at `at`. */
  readInto(fileId: number, target: Uint8Array, at: number): void {
    this.readPart(fileId, 0, this.length(fileId), target, at);
  }

  /** Copies the file's bytes from `start` up to `end`. */
  readPart(fileId: number, start: number, end: number, target: Uint8Array, at: number): void {
    const position = this.#position(fileId);
    const cacheFile = this.#pinned.cacheFiles[this.#pinned.locations[position]!]!;
    const descriptor = this.#descriptors?.get(cacheFile) ?? this.#open(cacheFile);
    const [offset, length] = [this.#pinned.offsets[position]! + start, end - start];
    try {
      for (let done = 0; done < length;) {
        const count = readSync(descriptor, target, at + done, length - done, offset + done);
        if (count === 0) throw damagedCacheFile(cacheFile.path, "is cut short");
        done += count;
      }
    } catch (error) {
      throw error instanceof Error && "syscall" in error ? unreadableCacheFile(cacheFile.path, error) : error;
    }
  }

  [Symbol.dispose](): void {
    this.#descriptors?.clear();
  }

  #position(fileId: number): number {
    const { fileIds } = this.#pinned;
    const position = firstIndex(fileIds.length, (index) => fileIds[index]! >= fileId);
    if (fileIds[position] !== fileId)
      throw internalError(`internal file ${fileId} was not pinned, so it cannot be read`);
    return position;
  }

  #open(cacheFile: CacheFile): number {
    let descriptor: number;
    try {
      descriptor = openSync(cacheFile.path, "r");
    } catch (error) {
      throw unreadableCacheFile(cacheFile.path, error);
    }
    const { size, mtimeMs } = fstatSync(descriptor);
    if (size !== cacheFile.size || mtimeMs !== cacheFile.mtimeMs) {
      closeSync(descriptor);
      throw damagedCacheFile(cacheFile.path, "has changed since it was verified");
    }
    this.#descriptors ??= new LRUCache({ max: MAX_OPEN_FILES, dispose: (open) => closeSync(open) });
    this.#descriptors.set(cacheFile, descriptor);
    return descriptor;
  }
}
