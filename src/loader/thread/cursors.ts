// A download thread's tasks that only compute: planning a segment's cursor, and building its holder.
import { threadId } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import { resourceLimit } from "../../core/errors.ts";
import type { Fingerprint } from "../../core/fingerprint.ts";
import { firstIndex } from "../../core/search.ts";
import { threadRole } from "../../core/thread-role.ts";
import { CursorHolderFactory } from "../../cursor/holder-factory.ts";
import { planCursor, plannedFiles, type CursorPlan } from "../../cursor/plan.ts";
import type { CursorBuildSpec } from "../../plan/cursor-build-spec.ts";
import type { SegmentHeader } from "../../segment/header.ts";
import type { CacheFile, PinnedFiles } from "../../segment/pinned-files.ts";
import { filesWithin, sizeOfFiles, wantedFiles, type FileLayout } from "../../storage/fetch-plan.ts";
import type { BuiltHolder, Head, Run } from "../types.ts";
import type { HeaderLru, OpenHeader } from "./headers.ts";

const filesOf = ({ header, layout }: OpenHeader, plan: CursorPlan): Uint32Array =>
  wantedFiles(layout, plan.table, plannedFiles(header, plan));

/** The plan's blocks from position `start` up to `end`. `bytes` is the cache space that their files and the head take. */
export type BlockRange = { start: number; end: number; files: Uint32Array; bytes: number };

const narrowPlan = (plan: CursorPlan, start: number, end: number): CursorPlan =>
  end - start === plan.blocks.length ? plan : { ...plan, blocks: plan.blocks.slice(start, end) };

/** `cacheBytes` is the cache's size less the `hotBytes` that load rules hold. */
type RangeLimits = { cacheBytes: number; hotBytes: number; headBytes: number };

/** A plan has several ranges of blocks if its files are too large to pin at once. */
function cutIntoBlockRanges(open: OpenHeader, plan: CursorPlan, limits: RangeLimits, label: string): BlockRange[] {
  const blocks = plan.blocks.length;
  if (blocks === 0) return [];
  const rangeOf = (start: number, end: number): BlockRange => {
    const files = filesOf(open, narrowPlan(plan, start, end));
    return { start, end, files, bytes: limits.headBytes + sizeOfFiles(open.layout.decodedOffsets, files) };
  };
  const whole = rangeOf(0, blocks);
  if (whole.bytes <= limits.cacheBytes / 2) return [whole];

  const ranges: BlockRange[] = [];
  for (let start = 0; start < blocks;) {
    // A range takes a quarter of the cache, so that the next can be read ahead while this one is in use.
    const fitting = firstIndex(blocks - start, (at) => rangeOf(start, start + at + 1).bytes > limits.cacheBytes / 4);
    const end = start + Math.max(fitting, 1);
    const range = rangeOf(start, end);
    if (range.bytes > limits.cacheBytes) {
      const hot = limits.hotBytes > 0 ? `, of which load rules pins ${limits.hotBytes}` : "";
      throw resourceLimit(
        `one block of segment ${label} needs ${range.bytes} bytes of cache for this query, ` +
          `but cache.maxBytes is ${limits.cacheBytes + limits.hotBytes}${hot}`,
      );
    }
    ranges.push(range);
    start = end;
  }
  return ranges;
}

/** `ranges` is empty if every block was pruned. */
export type SegmentPlan = { layout: FileLayout; ranges: BlockRange[]; prunedBlocks: number; projection: string | null };

/** A holder on files that were cached when they were last used, or none if every block was pruned. */
export type CachedHolder = { built: BuiltHolder | null; files: CacheFile[]; storedBytes: number; prunedBlocks: number };

/** A spec, and the fingerprint of all of it but its interval. */
export type Reading = { spec: CursorBuildSpec; fingerprint: Fingerprint | undefined };

/** `files` are those of all its blocks. `located` says where they lie among the `known` runs, if those have them all. */
type Planned = { headPath: string; plan: CursorPlan; files: Uint32Array; known?: Run[]; located?: PinnedFiles | null };

const MAX_PLAN_BYTES = 32 << 20;
/** Rough costs in memory of a plan, besides its spec. */
const BYTES_PER_PLAN = 2048;
const BYTES_PER_FILE = 48;
/** How many earlier cache files are remembered for a segment, besides those of its last holder. */
const MAX_KNOWN_RUNS = 64;

function build(header: SegmentHeader, plan: CursorPlan, pinned: PinnedFiles): BuiltHolder {
  return {
    holder: CursorHolderFactory.makeCursorHolder(header, plan, pinned),
    builtOn: { role: threadRole(), threadId },
  };
}

export class CursorTasks {
  readonly #headers: HeaderLru;
  /** They stay here because copying one to the main loop costs more than planning again. */
  readonly #plans = new LRUCache<string, Planned>({ maxSize: MAX_PLAN_BYTES });
  /** The cache files that each segment's holders were last built on, ascending. Any may have been evicted since. */
  readonly #knownRuns = new WeakMap<OpenHeader, Run[]>();

  constructor(headers: HeaderLru) {
    this.#headers = headers;
  }

  header(head: Head): SegmentHeader {
    return this.#headers.get(head).header;
  }

  layout(head: Head): FileLayout {
    return this.#headers.get(head).layout;
  }

  plan(head: Head, reading: Reading, limits: RangeLimits): SegmentPlan {
    const open = this.#headers.get(head);
    const { plan } = this.#planned(open, head, reading);
    const ranges = cutIntoBlockRanges(open, plan, limits, head.segment.key);
    const projection = open.header.tables[plan.table]!.projection?.name ?? null;
    return { layout: open.layout, ranges, prunedBlocks: plan.prunedBlocks, projection };
  }

  /** `runs` ascend, and hold all of the block range's files. */
  construct(head: Head, reading: Reading, range: BlockRange, runs: Run[]): BuiltHolder {
    const open = this.#headers.get(head);
    this.#knownRuns.set(open, withRuns(this.#knownRuns.get(open) ?? [], runs));
    const { plan } = this.#planned(open, head, reading);
    return build(open.header, narrowPlan(plan, range.start, range.end), locate(open.layout, range.files, runs));
  }

  /**
   * Plans and constructs in one task, on the files that earlier queries used. Null if those do not cover the plan. The
   * main loop may use the holder only after it has pinned the same files.
   */
  constructCached(head: Head, reading: Reading): CachedHolder | null {
    const open = this.#headers.get(head);
    const planned = this.#planned(open, head, reading);
    const [{ plan, files }, known] = [planned, this.#knownRuns.get(open)];
    const { prunedBlocks } = plan;
    if (plan.blocks.length === 0) return { built: null, files: [], storedBytes: 0, prunedBlocks };
    if (known && planned.known !== known)
      Object.assign(planned, { known, located: locateAmong(open.layout, files, known) });
    if (!planned.located) return null;
    const [built, storedBytes] = [build(open.header, plan, planned.located), sizeOfFiles(open.layout.offsets, files)];
    return { built, files: planned.located.cacheFiles, storedBytes, prunedBlocks };
  }

  /** Drops what is known of these cache files. A stream would otherwise fill the caches with segments that are gone. */
  forget(paths: ReadonlySet<string>): void {
    for (const path of paths) this.#headers.delete(path);
    const stale = [...this.#plans.entries()].filter(([, { headPath }]) => paths.has(headPath));
    for (const [key] of stale) this.#plans.delete(key);
  }

  #planned(open: OpenHeader, { file }: Head, { spec, fingerprint }: Reading): Planned {
    const key = fingerprint && `${fingerprint.key} ${spec.interval.start} ${spec.interval.end} ${file.path}`;
    const known = key && this.#plans.get(key);
    if (known) return known;
    const plan = planCursor(open.header, spec);
    const planned = { headPath: file.path, plan, files: filesOf(open, plan) };
    const size = BYTES_PER_PLAN + BYTES_PER_FILE * planned.files.length;
    if (key) this.#plans.set(key, planned, { size: size + fingerprint.bytes });
    return planned;
  }
}

function locateAmong(layout: FileLayout, files: Uint32Array, known: Run[]): PinnedFiles | null {
  const wantedIn = (run: Run): number => filesWithin(files, run.files).length;
  const runs = known.filter((run) => wantedIn(run) > 0);
  return runs.reduce((sum, run) => sum + wantedIn(run), 0) === files.length ? locate(layout, files, runs) : null;
}

/** A newer run takes the place of those that it overlaps. */
function withRuns(known: Run[], newer: Run[]): Run[] {
  const overlap = ({ files: a }: Run, { files: b }: Run): boolean => a.first < b.end && b.first < a.end;
  const kept = known.filter((old) => !newer.some((run) => overlap(old, run))).slice(0, MAX_KNOWN_RUNS);
  return [...kept, ...newer].sort((a, b) => a.files.first - b.files.first);
}

/** Lists only the planned files, so that reading one that was merely bridged throws like any unplanned read. */
function locate({ decodedOffsets }: FileLayout, fileIds: Uint32Array, runs: Run[]): PinnedFiles {
  const locations = new Uint32Array(fileIds.length);
  const offsets = new Float64Array(fileIds.length);
  const lengths = new Uint32Array(fileIds.length);
  let location = 0;
  fileIds.forEach((id, i) => {
    while (runs[location]!.files.end <= id) location++;
    locations[i] = location;
    offsets[i] = decodedOffsets[id]! - decodedOffsets[runs[location]!.files.first]!;
    lengths[i] = decodedOffsets[id + 1]! - decodedOffsets[id]!;
  });
  return { cacheFiles: runs.map((run) => run.file), fileIds, locations, offsets, lengths };
}
