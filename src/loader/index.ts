// The segment loader: the main loop's side of the cache and the download pool. docs/cold-storage.md describes both.
import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { Fingerprint } from "../core/fingerprint.ts";
import type { CursorBuildSpec } from "../plan/cursor-build-spec.ts";
import { CacheIndex } from "../storage/cache/cache-index.ts";
import { createDeleter, openCacheFolder } from "../storage/cache/folder.ts";
import { createSpaceQueue } from "../storage/cache/space-queue.ts";
import type { DeepStorageConfig } from "../storage/deep/index.ts";
import type { FetchSettings } from "../storage/fetch-plan.ts";
import { acquire, readHeader } from "./acquire.ts";
import { AcquisitionOrder } from "./acquisition-order.ts";
import { createBatcher } from "./batcher.ts";
import { spend, type RemoteBudget } from "./budget.ts";
import { newLoadContext, type LoaderServices, type Query } from "./context.ts";
import { estimate } from "./estimate.ts";
import { hotSizeOf, makeHot } from "./hot.ts";
import { createLoads } from "./loads.ts";
import { closedError, DownloadPool } from "./pool.ts";
import { ReadQueue } from "./read-queue.ts";
import type { LoadOptions, SegmentSource } from "./types.ts";

export type { SegmentEstimate } from "./estimate.ts";
export type { Lease, SegmentSource } from "./types.ts";

export type SegmentLoaderConfig = {
  deepStorage: DeepStorageConfig;
  storeId: string;
  cache: { dir: string; maxBytes: number };
  download: { threads: number; concurrency: number; hedgeAfterMs: number };
  storage: FetchSettings;
  logger: Logger;
};

export type LoaderTuning = { maxBytes: number; concurrency: number; storage: FetchSettings };

export type LoaderStatus = {
  cacheBytes: number;
  /** Held by running queries and their reads. */
  pinnedBytes: number;
  /** Held by load rules. */
  hotBytes: number;
  readsInFlight: number;
};

export type SegmentLoader = Awaited<ReturnType<typeof startSegmentLoader>>;

export async function startSegmentLoader(config: SegmentLoaderConfig) {
  const { cache, download, logger } = config;
  const settings = { ...config.storage };
  const { folder, listed } = await openCacheFolder(cache.dir, config.storeId);
  const deleter = createDeleter((path, err) => logger.warn({ path, err }, "a cache file could not be deleted"));
  const deepStorage = { ...config.deepStorage, hedgeAfterMs: download.hedgeAfterMs };
  const pool = new DownloadPool(download.threads, deepStorage, logger);
  const index = new CacheIndex(cache.maxBytes, listed, (path) => {
    deleter.delete(path);
    pool.forget(path);
  });
  const space = createSpaceQueue(index, settings);
  const queue = new ReadQueue(download.concurrency);
  const reconsider = (): void => space.reconsider();
  const loads = createLoads({ index, folder, deleter, pool, queue, onUnpin: reconsider });
  const cursors = createBatcher(pool);
  const services: LoaderServices = { index, space, loads, cursors, settings, maxHotBytes: cache.maxBytes / 2 };

  const queries = new WeakMap<AbortSignal, Query>();
  let queryCount = 0;
  const queryOf = ({ signal, priority }: LoadOptions): Query => {
    if (!queries.has(signal)) {
      queries.set(signal, { id: queryCount++, priority, order: new AcquisitionOrder(reconsider), orderedBytes: 0 });
      // All of a query's segments listen to its one signal, which Node would report as a leak.
      setMaxListeners(0, signal);
    }
    return queries.get(signal)!;
  };
  const context = (segment: SegmentSource, options: LoadOptions, maxFetchBytes?: number) =>
    newLoadContext(services, segment, queryOf(options), options, maxFetchBytes);

  const close = async (): Promise<void> => {
    space.close(closedError());
    await Promise.all([loads.abortAll(), pool.close()]);
    await deleter.settled();
  };
  try {
    await pool.start();
  } catch (error) {
    await close();
    throw error;
  }

  return {
    /**
     * Yields no lease if every block is pruned, normally one, and one for each block range if the files exceed half the
     * cache. A query's segments get space in the order in which they were first pulled, so to avoid a deadlock, never
     * keep a lease while waiting for a later one. Given the `fingerprint` of the spec without its interval, the segment's
     * plan is kept for later queries.
     */
    acquire: (segment: SegmentSource, spec: CursorBuildSpec, options: LoadOptions, fingerprint?: Fingerprint) =>
      acquire(context(segment, options, spec.queryContext.maxFetchBytes), { spec, fingerprint }),
    header: async (segment: SegmentSource, options: LoadOptions, maxFetchBytes?: number) =>
      readHeader(context(segment, options, maxFetchBytes)),
    /** What `acquire` would read. It reads the header, and never more, even of a small segment. */
    estimate: async (segment: SegmentSource, spec: CursorBuildSpec, options: LoadOptions) =>
      estimate(context(segment, options), spec),
    /** The query's fetch budget, for other nodes to reserve from. */
    budgetOf: (options: LoadOptions, maxFetchBytes: number) => async (key: string, bytes: number) =>
      spend(queryOf(options), key, bytes, maxFetchBytes),
    /** Makes a shard of another node's query charge its reads to that query's budget. */
    useRemoteBudget: (remoteBudget: RemoteBudget, options: LoadOptions) =>
      void (queryOf(options).remoteBudget = remoteBudget),
    /** The most that hot segments may take together. */
    get maxHotBytes() {
      return services.maxHotBytes;
    },
    /** The cache space that the whole segment takes. */
    hotSizeOf: async (segment: SegmentSource, options: LoadOptions) => hotSizeOf(context(segment, options)),
    /** Fetches what the cache lacks of the segment, and holds all of it there until `cool`. It may be repeated. */
    makeHot: async (segment: SegmentSource, options: LoadOptions) => makeHot(context(segment, options)),
    /** How many bytes of the segment `makeHot` holds. */
    hotBytesOf: (segmentId: string) => index.hotBytesOf(segmentId),
    /** How many of the segment's `bytes` the cache holds. A small one may be there twice: as stored, and decoded. */
    cachedBytesOf: ({ id, bytes }: SegmentSource) => Math.min(bytes, index.storedBytesOf(id)),
    cool(segmentId: string) {
      index.cool(segmentId);
      reconsider();
    },
    /** Takes `details.path` of a damagedCache error. The next acquire fetches that file's content again. */
    invalidate: (cachePath: string) => index.invalidate(cachePath),
    /** Deletes a segment's cache files, each as soon as it is unpinned. */
    forget: (segmentId: string) => index.forget(segmentId),
    /** The ids of the segments that have a file in the cache. */
    cachedSegments: () => index.segmentIds(),
    /** If the hot segments no longer fit, all of them are cooled, to be chosen again. */
    retune({ maxBytes, concurrency, storage }: LoaderTuning) {
      Object.assign(settings, storage);
      services.maxHotBytes = maxBytes / 2;
      if (index.hotBytes > services.maxHotBytes) for (const id of index.segmentIds()) index.cool(id);
      index.resize(maxBytes);
      queue.resize(concurrency);
      reconsider();
    },
    setCredentials: (credentials: DeepStorageConfig["credentials"]) => pool.setCredentials(credentials),
    status: (): LoaderStatus => ({
      cacheBytes: index.usedBytes,
      pinnedBytes: index.pinnedBytes,
      hotBytes: index.hotBytes,
      readsInFlight: loads.count,
    }),
    close,
  };
}
