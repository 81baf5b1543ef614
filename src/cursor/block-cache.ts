// An actor's copies of the blocks and dictionary pages that queries keep reading. They lie in its WebAssembly memory,
// above the arena, so kernels read them in place. Any other read is a copy from the system's file cache.
import { PADDING, threadArena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { PinnedReader } from "../segment/pinned-files.ts";

/** A task's query, and how many bytes that query may add to one actor's cache. */
export type CacheUser = { query: number; allowance: number };

/** An internal file. Its `address` is 0 while it is only a candidate. `query` read it last. */
type Entry = { path: string; offset: number; bytes: number; address: Ptr; query: number };

/** Smaller files count as this large, which bounds the number of entries. */
const MIN_ENTRY_BYTES = 2048;

/**
 * A ring buffer, which overwrites its oldest entry first. A file is admitted when a second query reads it, unless more
 * than the cache's size has been read in between. So neither a single query nor a scan too large for it fills the cache.
 */
export class BlockCache {
  readonly #start: Ptr;
  readonly #end: Ptr;
  /** By the cache file's path, which no other content ever has, and then by the offset in it. */
  readonly #entries = new Map<string, Map<number, Entry>>();
  /** Both oldest first. */
  readonly #admitted = new Set<Entry>();
  readonly #candidates = new Set<Entry>();
  #candidateBytes = 0;
  #next: Ptr;
  #user: CacheUser = { query: -1, allowance: 0 };

  constructor(start: Ptr, end: Ptr) {
    [this.#start, this.#end, this.#next] = [start, end, start];
  }

  /** Tasks of one query that follow each other share its allowance. */
  useFor(user: CacheUser): void {
    if (user.query !== this.#user.query) this.#user = { ...user };
  }

  /** The file's address, or 0 if it is not admitted. It is good until a task of another query starts. */
  locate(path: string, offset: number, length: number, readTo: (address: Ptr) => void): Ptr {
    const { query } = this.#user;
    const entry = this.#entries.get(path)?.get(offset);
    if (!entry) {
      const bytes = Math.max(Math.ceil((length + PADDING) / 64) * 64, MIN_ENTRY_BYTES);
      this.#addCandidate({ path, offset, bytes, address: 0, query });
      return 0;
    }
    if (entry.address === 0 && entry.query !== query) this.#admit(entry, readTo);
    entry.query = query;
    return entry.address;
  }

  #addCandidate(entry: Entry): void {
    if (!this.#entries.has(entry.path)) this.#entries.set(entry.path, new Map());
    this.#entries.get(entry.path)!.set(entry.offset, entry);
    this.#candidates.add(entry);
    this.#candidateBytes += entry.bytes;
    while (this.#candidateBytes > this.#end - this.#start) this.#remove(this.#candidates.values().next().value!);
  }

  #admit(entry: Entry, readTo: (address: Ptr) => void): void {
    const wraps = this.#next + entry.bytes > this.#end;
    const address = wraps ? this.#start : this.#next;
    if (entry.bytes > this.#user.allowance) return;
    for (const oldest of this.#admitted) {
      const isInTheWay = oldest.address >= address && oldest.address < address + entry.bytes;
      if (!isInTheWay && !(wraps && oldest.address >= this.#next)) break;
      // A cursor may still be reading it.
      if (oldest.query === this.#user.query) return;
      this.#remove(oldest);
    }
    readTo(address);
    this.#candidates.delete(entry);
    this.#candidateBytes -= entry.bytes;
    this.#admitted.add(entry);
    this.#user.allowance -= entry.bytes;
    [entry.address, this.#next] = [address, address + entry.bytes];
  }

  #remove(entry: Entry): void {
    if (this.#candidates.delete(entry)) this.#candidateBytes -= entry.bytes;
    this.#admitted.delete(entry);
    const ofFile = this.#entries.get(entry.path)!;
    ofFile.delete(entry.offset);
    if (ofFile.size === 0) this.#entries.delete(entry.path);
  }
}

let cache: BlockCache | undefined;

/** On a thread whose arena has no memory above it, the cache admits nothing. */
export const threadBlockCache = (): BlockCache =>
  (cache ??= new BlockCache(threadArena().capacity, threadArena().memory.length));

/** Reads pinned files through this thread's cache. */
export class CachingReader extends PinnedReader {
  /** The file's address in the cache, or 0 if it has to be read. */
  locate(fileId: number, { path, offset, length } = this.extentOf(fileId)): Ptr {
    return threadBlockCache().locate(path, offset, length, (address) =>
      super.readPart(fileId, 0, length, threadArena().memory, address),
    );
  }

  override readPart(fileId: number, start: number, end: number, target: Uint8Array, at: number): void {
    const [address, { memory }] = [this.locate(fileId), threadArena()];
    if (address === 0) super.readPart(fileId, start, end, target, at);
    else if (target === memory) memory.copyWithin(at, address + start, address + end);
    else target.set(memory.subarray(address + start, address + end), at);
  }
}
