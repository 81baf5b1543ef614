// Pins cache entries, and fetches or verifies their files. Queries that need the same entry share one load.
import { ThawError, unwrap } from "../core/errors.ts";
import type { ThreadTime } from "../core/thread-time.ts";
import type { SpanFacts } from "../core/trace.ts";
import type { CacheFile } from "../segment/pinned-files.ts";
import { isDiskFull } from "../storage/cache/cache-file.ts";
import type { CacheIndex, Entry, RunEntry } from "../storage/cache/cache-index.ts";
import { newStem, partialPath, type CacheFolder, type Deleter } from "../storage/cache/folder.ts";
import type { Need, Placement } from "../storage/cache/placement.ts";
import { filesWithin, sizeOfFiles, storedSize, type FileRange } from "../storage/fetch-plan.ts";
import { untilAborted } from "./abort.ts";
import { closedError, routeOf, type DownloadPool, type Task } from "./pool.ts";
import type { ReadQueue, QueuedRead } from "./read-queue.ts";
import type { FetchOrder, ReadCost } from "./thread/fetch.ts";
import type { Caller, Head, Requester, Run } from "./types.ts";

export type LoadedFiles = { head: Head; runs: Run[] };

export type Pins = {
  /** Not a promise when everything was in the cache and verified. */
  files: LoadedFiles | Promise<LoadedFiles>;
  placement: Placement;
  entries: Entry[];
  release: () => void;
};

export type LoadServices = {
  index: CacheIndex;
  folder: CacheFolder;
  deleter: Deleter;
  pool: DownloadPool;
  queue: ReadQueue;
  onUnpin: () => void;
};

type LoadState = { joined: Set<Requester>; controller: AbortController; queuedRead?: QueuedRead<unknown> };
type Load = { state: LoadState; done: Promise<CacheFile> };

/** Gives a task to one of the download threads. */
type Dispatch = <T>(task: Task<T>) => Promise<T>;

const TRIES_ON_A_FULL_DISK = 4;

export const isDamagedCache = (error: unknown): error is ThawError =>
  error instanceof ThawError && error.code === "damagedCache";

export type Loads = ReturnType<typeof createLoads>;

export function createLoads({ index, folder, deleter, pool, queue, onUnpin }: LoadServices) {
  const inFlight = new Map<Entry, Load>();
  /** How often files have been evicted because the disk was full. */
  let sheddings = 0;

  function pin(caller: Caller, need: Need, placement: Placement): Pins {
    const { segment, query } = caller;
    const segmentId = segment.id;
    // Pin before reserving, which evicts.
    if (placement.head) index.pin(placement.head);
    for (const run of placement.reused) index.pin(run);
    for (const run of placement.replaced) index.retire(run);

    const head = placement.head ?? index.reserve({ segmentId, files: null, bytes: need.headBytes });
    if (!placement.head) fetchHead(caller, head);
    const fetched = placement.reads.map(({ files, bytes }) => {
      const run = index.reserve({ segmentId, files, bytes, storedBytes: storedSize(need.data!.layout, files) });
      fetchRun(caller, head, run, runRecorder(caller, need.data!, files));
      return run;
    });
    const runs = [...placement.reused, ...fetched].sort((a, b) => a.files.first - b.files.first);
    const entries = [head, ...runs];
    for (const entry of entries) index.recordUse(entry, query.id);

    const assemble = ([headFile, ...runFiles]: CacheFile[]): LoadedFiles => ({
      head: { segment, file: headFile! },
      runs: runs.map(({ files }, i) => ({ files, file: runFiles[i]! })),
    });
    const files = entries.every((entry) => entry.verified)
      ? assemble(entries.map((entry) => entry.verified!))
      : allLoaded(entries.map((entry) => usable(entry, query))).then(assemble);
    return { files, placement, entries, release: () => unpin(entries) };
  }

  /** For entries that are verified. The result unpins them. */
  function pinCached(entries: readonly Entry[], query: Requester): () => void {
    for (const entry of entries) {
      index.pin(entry);
      index.recordUse(entry, query.id);
    }
    return () => unpin(entries);
  }

  /** Resolves when every load has stopped. */
  async function abortAll(): Promise<void> {
    const loads = [...inFlight.values()];
    for (const { state } of loads) state.controller.abort(closedError());
    await Promise.allSettled(loads.map((load) => load.done));
  }

  function usable(entry: Entry, query: Requester): Promise<CacheFile> {
    if (entry.verified) return Promise.resolve(entry.verified);
    const { state, done } = inFlight.get(entry) ?? verify(entry, query);
    state.joined.add(query);
    state.queuedRead?.join(query);
    return done;
  }

  function unpin(entries: readonly Entry[]): void {
    for (const entry of entries) {
      index.unpin(entry);
      // The last pin is the load's own, and stays until the read has really stopped.
      if (entry.pins === 1 && entry.path === null && inFlight.has(entry)) {
        index.retire(entry);
        inFlight.get(entry)!.state.controller.abort();
      }
    }
    onUnpin();
  }

  /** `uses` is what the load keeps pinned beside its entry. */
  function begin(
    entry: Entry,
    uses: Entry[],
    starter: Requester,
    work: (state: LoadState) => Promise<CacheFile>,
  ): Load {
    const pinned = [entry, ...uses];
    for (const each of pinned) index.pin(each);
    const state = { joined: new Set([starter]), controller: new AbortController() };
    const finish = async (): Promise<CacheFile> => {
      try {
        const file = await work(state);
        index.markVerified(entry, file);
        return file;
      } catch (error) {
        // An interrupted verification does not mean that the file is damaged.
        if (entry.path === null || isDamagedCache(error)) index.retire(entry);
        throw error;
      } finally {
        inFlight.delete(entry);
        unpin(pinned);
      }
    };
    const load = { state, done: finish() };
    inFlight.set(entry, load);
    return load;
  }

  function verify(entry: Entry, query: Requester): Load {
    const { segmentId, path, bytes, lastVerified } = entry;
    return begin(entry, [], query, (state) =>
      queued(state, 0, async () =>
        unwrap(await pool.run(routeOf(segmentId), (tasks) => tasks.verify(path!, bytes, lastVerified))),
      ),
    );
  }

  function fetchHead(caller: Caller, head: Entry): void {
    const { segment, query } = caller;
    const { bytes } = head;
    const recordCost = headRecorder(caller, bytes);
    const order = { kind: "head", segment, bytes, stem: newStem(folder, head) } as const;
    const dispatch: Dispatch = (task) => pool.run(routeOf(segment.id), task);
    begin(head, [], query, (state) => fetch(state, bytes, order, dispatch, recordCost));
  }

  function fetchRun({ segment, query }: Caller, head: Entry, run: RunEntry, recordCost: CostRecorder): void {
    const stem = newStem(folder, run);
    begin(run, [head], query, async (state) => {
      const file = head.verified ?? (await untilAborted(usable(head, query), state.controller.signal));
      const order = { kind: "run", head: { segment, file }, files: run.files, stem } as const;
      const dispatch: Dispatch = (task) => pool.runRead(routeOf(segment.id), run.bytes, task);
      return fetch(state, run.storedBytes!, order, dispatch, recordCost);
    });
  }

  async function queued(state: LoadState, bytes: number, work: () => Promise<CacheFile>): Promise<CacheFile> {
    const queuedRead = queue.add(state.joined, bytes, state.controller.signal, work);
    state.queuedRead = queuedRead;
    return queuedRead.done;
  }

  function fetch(state: LoadState, bytes: number, order: FetchOrder, dispatch: Dispatch, recordCost: CostRecorder) {
    const { signal } = state.controller;
    async function send(): Promise<CacheFile> {
      // The files evicted to make room must be gone first, or the folder would outgrow its limit for a moment.
      await deleter.settled();
      try {
        const { outcome, cost, ran } = await dispatch((tasks) => {
          signal.throwIfAborted();
          signal.addEventListener("abort", () => void tasks.abortFetch(order.stem));
          return tasks.fetch(order);
        });
        recordCost(cost, ran);
        if (!outcome.ok) signal.throwIfAborted();
        return unwrap(outcome);
      } catch (error) {
        deleter.delete(partialPath(order.stem));
        throw error;
      }
    }
    return queued(state, bytes, () => evictingIfDiskFull(send));
  }

  /** A disk that is smaller than the cache would otherwise stay full, and fail every cold query from then on. */
  async function evictingIfDiskFull(write: () => Promise<CacheFile>): Promise<CacheFile> {
    for (let tries = 1; ; tries++) {
      const before = sheddings;
      try {
        return await write();
      } catch (error) {
        if (!isDiskFull(error) || tries === TRIES_ON_A_FULL_DISK) throw error;
        // Of many writes that fail together, only the first evicts.
        if (sheddings > before) continue;
        if (!index.shed(Math.max(index.usedBytes / 4, index.pinnedBytes))) throw error;
        sheddings++;
      }
    }
  }

  return {
    pin,
    pinCached,
    abortAll,
    get count(): number {
      return inFlight.size;
    },
  };
}

/**
 * Like `Promise.all`, but after cache damage it waits for all loads, so that one retry can replace every damaged file.
 */
async function allLoaded(loads: Promise<CacheFile>[]): Promise<CacheFile[]> {
  await Promise.all(loads.map((load) => load.catch((error) => isDamagedCache(error) || Promise.reject(error))));
  return Promise.all(loads);
}

// Records the cost of a finished read in the statistics and the trace of the query that started it.

type CostRecorder = (cost: ReadCost, ran: ThreadTime) => void;

const recorderFor =
  ({ segment, stats, trace }: Caller, kind: string, facts: SpanFacts): CostRecorder =>
  ({ requests, bytesFetched }, ran) => {
    stats.requests += requests;
    stats.bytesFetched += bytesFetched;
    // Without a request, the bytes came from a small segment's cached copy.
    if (requests === 0) trace?.add("decode", ran, { segment: segment.id });
    else trace?.add(kind, ran, { segment: segment.id, ...facts });
  };

const headRecorder = (caller: Caller, bytes: number): CostRecorder =>
  recorderFor(caller, bytes === caller.segment.bytes ? "readWhole" : "readHeader", { offset: 0, bytes });

const runRecorder = (caller: Caller, { layout, files }: NonNullable<Need["data"]>, run: FileRange) =>
  recorderFor(caller, "readRange", {
    offset: layout.offsets[run.first]!,
    bytes: storedSize(layout, run),
    wantedBytes: sizeOfFiles(layout.offsets, filesWithin(files, run)),
  });
