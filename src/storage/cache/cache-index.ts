// What the cache holds, what is pinned, and what goes next. It lives on the main loop and never touches the disk.
import type { CacheFile } from "../../segment/pinned-files.ts";
import type { FileRange } from "../fetch-plan.ts";
import type { Content, ListedFile } from "./folder.ts";

/** One file of the cache, from the moment its space is reserved. */
export type Entry = Content & {
  /** Null until the file has been written. */
  path: string | null;
  /** Null until this process has written or verified the file, and again once it is under suspicion. */
  verified: CacheFile | null;
  /**
   * The value of `verified` before damage was found in another file. If the file still matches it, it is not read
   * again.
   */
  lastVerified: CacheFile | null;
  pins: number;
  /** A load rule holds it in the cache, whatever its pins. */
  isHot: boolean;
  /** The query that last used the entry. */
  lastUser: number | null;
  /** A retired entry can no longer be looked up. Its file is deleted when its last pin is released. */
  isRetired: boolean;
};

export type RunEntry = Entry & { files: FileRange };

/** `runs` ascend and never overlap. */
export type SegmentEntries = { head: Entry | null; runs: RunEntry[] };

const NO_ENTRIES: Readonly<SegmentEntries> = { head: null, runs: [] };

/** The part of the capacity in which awaited heads are evicted last. */
const AWAITED_SHARE = 1 / 8;

const isRun = (entry: Entry): entry is RunEntry => entry.files !== null;

/**
 * Eviction is segmented LRU. An entry starts on probation, and is protected once a second query uses it. Probation
 * is evicted first and protection covers at most half the capacity, so a scan of cold data recycles its own space.
 * Hot entries stand outside all of this: they only make the capacity smaller.
 */
export class CacheIndex {
  maxBytes: number;
  /** Files on disk and space reserved for them. */
  usedBytes = 0;
  /** Hot entries are left out. */
  pinnedBytes = 0;
  hotBytes = 0;
  readonly #deleteFile: (path: string) => void;
  readonly #segments = new Map<string, SegmentEntries>();
  readonly #byPath = new Map<string, Entry>();
  /** Both in order of use, least recent first. */
  readonly #probation = new Set<Entry>();
  readonly #protected = new Set<Entry>();
  #protectedBytes = 0;
  /** How many callers await each segment. */
  readonly #awaited = new Map<string, number>();

  /** `listed` is oldest first. */
  constructor(maxBytes: number, listed: readonly ListedFile[], deleteFile: (path: string) => void) {
    this.maxBytes = maxBytes;
    this.#deleteFile = deleteFile;
    for (const file of listed) {
      // A process that dies between replacing a file and deleting the old one leaves both.
      for (const older of this.#overlapping(file)) this.retire(older);
      const entry = this.#add(file);
      entry.path = file.path;
      this.#byPath.set(file.path, entry);
    }
    this.#evictDownTo(maxBytes);
  }

  /** The space that queries share. */
  get capacity(): number {
    return this.maxBytes - this.hotBytes;
  }

  /** Pinned entries beyond a smaller size go as they are released. */
  resize(maxBytes: number): void {
    this.maxBytes = maxBytes;
    this.#evictDownTo(maxBytes);
  }

  segmentIds(): string[] {
    return [...this.#segments.keys()];
  }

  entriesOf(segmentId: string): Readonly<SegmentEntries> {
    return this.#segments.get(segmentId) ?? NO_ENTRIES;
  }

  /** Undefined unless every one of the files is still cached, and verified as it was then. */
  entriesOfFiles(files: readonly CacheFile[]): Entry[] | undefined {
    const entries = files.map(({ path }) => this.#byPath.get(path));
    const isCurrent = (entry: Entry | undefined, at: number): entry is Entry =>
      entry?.isRetired === false && entry.verified?.mtimeMs === files[at]!.mtimeMs;
    return entries.every(isCurrent) ? entries : undefined;
  }

  /** What `pinnedBytes` would be with these entries pinned too, and `newBytes` reserved. */
  pinnedBytesWith(entries: readonly Entry[], newBytes: number): number {
    let bytes = this.pinnedBytes + newBytes;
    for (const entry of entries) if (entry.pins === 0 && !entry.isHot) bytes += entry.bytes;
    return bytes;
  }

  /** Makes room for a new entry, which starts with one pin. The caller has checked with `pinnedBytesWith`. */
  reserve<C extends Content>(content: C): Entry & Pick<C, "files"> {
    this.#evictDownTo(this.maxBytes - content.bytes);
    const entry = this.#add(content);
    this.pin(entry);
    return entry;
  }

  markVerified(entry: Entry, file: CacheFile): void {
    entry.path = file.path;
    entry.verified = file;
    entry.lastVerified = null;
    this.#byPath.set(file.path, entry);
  }

  pin(entry: Entry): void {
    if (entry.pins++ === 0 && !entry.isHot) this.pinnedBytes += entry.bytes;
  }

  unpin(entry: Entry): void {
    if (--entry.pins > 0) return;
    if (!entry.isHot) this.pinnedBytes -= entry.bytes;
    if (entry.isRetired) this.#drop(entry);
    else if (this.usedBytes > this.maxBytes) this.#evictDownTo(this.maxBytes);
  }

  /** Counts the callers that wait for space for a segment, so that eviction spares its unpinned head meanwhile. */
  countAwaiting(segmentId: string, change: 1 | -1): void {
    const count = (this.#awaited.get(segmentId) ?? 0) + change;
    if (count > 0) this.#awaited.set(segmentId, count);
    else this.#awaited.delete(segmentId);
  }

  setHot(entry: Entry, isHot: boolean): void {
    if (entry.isHot === isHot || entry.isRetired) return;
    entry.isHot = isHot;
    const change = isHot ? entry.bytes : -entry.bytes;
    this.hotBytes += change;
    if (entry.pins > 0) this.pinnedBytes -= change;
    if (isHot) this.#unlist(entry);
    else this.#probation.add(entry);
  }

  hotBytesOf(segmentId: string): number {
    return this.#allOf(segmentId).reduce((sum, { isHot, bytes }) => (isHot ? sum + bytes : sum), 0);
  }

  /** How much of the segment, measured as it is stored, a query would not have to fetch. */
  storedBytesOf(segmentId: string): number {
    const written = this.#allOf(segmentId).filter(({ path }) => path !== null);
    return written.reduce((sum, entry) => sum + (isRun(entry) ? (entry.storedBytes ?? 0) : entry.bytes), 0);
  }

  /** Leaves a hot segment's files to be evicted like any others. */
  cool(segmentId: string): void {
    for (const entry of this.#allOf(segmentId)) this.setHot(entry, false);
  }

  recordUse(entry: Entry, user: number): void {
    if (entry.isHot) return;
    // Queries that share one read in flight are no evidence that the file will be wanted again.
    const isReuse = entry.path !== null && entry.lastUser !== null && entry.lastUser !== user;
    entry.lastUser = user;
    const wasProtected = this.#unlist(entry);
    if (!isReuse && !wasProtected) {
      this.#probation.add(entry);
      return;
    }
    this.#protected.add(entry);
    this.#protectedBytes += entry.bytes;
    // Finding a Set's first element means passing all that were deleted before it, so it is done only when needed.
    if (this.#protectedBytes <= this.capacity / 2) return;
    for (const oldest of this.#protected) {
      this.#unlist(oldest);
      this.#probation.add(oldest);
      if (this.#protectedBytes <= this.capacity / 2) return;
    }
  }

  retire(entry: Entry): void {
    if (entry.isRetired) return;
    this.setHot(entry, false);
    entry.isRetired = true;
    this.#unlist(entry);
    const entries = this.#segments.get(entry.segmentId)!;
    if (isRun(entry)) entries.runs.splice(entries.runs.indexOf(entry), 1);
    else entries.head = null;
    if (!entries.head && entries.runs.length === 0) this.#segments.delete(entry.segmentId);
    if (entry.pins === 0) this.#drop(entry);
  }

  /**
   * Whatever damaged one file has probably reached others, and a query cannot afford to meet them one by one. So its
   * segment's files are verified again before use, and every other file is looked at again.
   */
  invalidate(path: string): void {
    const entry = this.#byPath.get(path);
    if (!entry || entry.isRetired) return;
    this.retire(entry);
    for (const other of this.#byPath.values()) {
      other.lastVerified = other.segmentId === entry.segmentId ? null : (other.verified ?? other.lastVerified);
      other.verified = null;
    }
  }

  /** Evicts up to `bytes`, for a disk that filled before the cache did. Returns whether anything was evicted. */
  shed(bytes: number): boolean {
    const before = this.usedBytes;
    this.#evictDownTo(before - bytes);
    return this.usedBytes < before;
  }

  forget(segmentId: string): void {
    for (const entry of this.#allOf(segmentId)) this.retire(entry);
  }

  #allOf(segmentId: string): Entry[] {
    const { head, runs } = this.entriesOf(segmentId);
    return head ? [head, ...runs] : [...runs];
  }

  #overlapping({ segmentId, files }: Content): Entry[] {
    const { head, runs } = this.entriesOf(segmentId);
    if (!files) return head ? [head] : [];
    return runs.filter((run) => run.files.first < files.end && files.first < run.files.end);
  }

  #add<C extends Content>({ segmentId, files, bytes, storedBytes }: C): Entry & Pick<C, "files"> {
    const state = {
      path: null,
      verified: null,
      lastVerified: null,
      pins: 0,
      isHot: false,
      lastUser: null,
      isRetired: false,
    };
    const entry: Entry & Pick<C, "files"> = { segmentId, files, bytes, storedBytes, ...state };
    let entries = this.#segments.get(segmentId);
    if (!entries) this.#segments.set(segmentId, (entries = { head: null, runs: [] }));
    if (isRun(entry)) {
      const before = entries.runs.findLastIndex((run) => run.files.first < entry.files.first);
      entries.runs.splice(before + 1, 0, entry);
    } else {
      entries.head = entry;
    }
    this.#probation.add(entry);
    this.usedBytes += bytes;
    return entry;
  }

  #evictDownTo(bytes: number): void {
    for (let spareBytes of [this.capacity * AWAITED_SHARE, 0]) {
      for (const candidates of [this.#probation, this.#protected]) {
        for (const entry of candidates) {
          if (this.usedBytes <= bytes) return;
          if (entry.pins > 0) continue;
          if (!isRun(entry) && entry.bytes <= spareBytes && this.#awaited.has(entry.segmentId))
            spareBytes -= entry.bytes;
          else this.retire(entry);
        }
      }
    }
  }

  /** Takes the entry out of the order of eviction, and says whether it was protected. */
  #unlist(entry: Entry): boolean {
    if (this.#probation.delete(entry) || !this.#protected.delete(entry)) return false;
    this.#protectedBytes -= entry.bytes;
    return true;
  }

  #drop(entry: Entry): void {
    this.usedBytes -= entry.bytes;
    if (entry.path === null) return;
    this.#byPath.delete(entry.path);
    this.#deleteFile(entry.path);
  }
}
