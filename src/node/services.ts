import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { destination, pino, type Logger } from "pino";
import { claimDataDir, type DataDirClaim } from "../catalog/data-dir.ts";
import { openCatalog } from "../catalog/index.ts";
import {
  cacheDirOf,
  deepStorageUrlOf,
  fetchSettingsOf,
  maxQueryMemoryOf,
  maxTotalMemoryOf,
  refreshMsOf,
  type Config,
} from "../config/settings.ts";
import { asThawError, invalidInput } from "../core/errors.ts";
import type { QueryServices } from "../execution/execution.ts";
import { BLOCK_CACHE_SHARE, MemoryLedger } from "../execution/memory.ts";
import { startProcessingPool } from "../execution/processing-pool.ts";
import { keepHotSegments } from "../loader/hot-segments.ts";
import { startSegmentLoader, type LoaderTuning } from "../loader/index.ts";
import { forgetErasedSegments } from "../maintenance/vacuum.ts";
import { rowCounter, type RowCounting } from "../maintenance/visible-rows.ts";
import { openDeepStorage, type DeepStorageConfig } from "../storage/deep/index.ts";
import type { Cluster } from "./cluster.ts";

/** The long-lived parts that jobs run on. */
export type Services = QueryServices &
  RowCounting & {
    logger: Logger;
    deepStorage: DeepStorageConfig;
    /** False in a process that works from a private folder. */
    ownsDataDir: boolean;

    /** From now on, queries and load rules are shared with the other nodes. */
    join(cluster: Cluster): void;
    /** Applies the credentials, and the settings of fetching and of the cache, which can change while it runs. */
    retune(config: Config): void;
    close(): Promise<void>;
  };

/** What a node is opened for. */
export type Role = "daemon" | "library" | "command" | "dryRun";

type Closer = () => void | Promise<void>;

/** Closes the last first, and all of them even if one fails. */
async function closeAll(closers: Closer[]): Promise<void> {
  const close = closers.pop();
  if (!close) return;
  try {
    await close();
  } finally {
    await closeAll(closers);
  }
}

const deepStorageConfig = (config: Config): DeepStorageConfig => ({
  url: deepStorageUrlOf(config),
  endpoint: config["deepStorage.endpoint"],
  region: config["deepStorage.region"],
  forcePathStyle: config["deepStorage.forcePathStyle"],
  credentials: config["deepStorage.credentials"],
  retry: config["deepStorage.retry"],
});

const loaderTuning = (config: Config): LoaderTuning => ({
  maxBytes: config["cache.maxBytes"],
  concurrency: config["download.concurrency"],
  storage: fetchSettingsOf(config),
});

/** A dry run leaves no trace, so it works in a folder of its own. */
async function claimFolder(config: Config, role: Role, closers: Closer[]): Promise<Omit<DataDirClaim, "release">> {
  if (role === "dryRun") {
    const dir = await mkdtemp(join(tmpdir(), "thaw-dry-run-"));
    closers.push(() => rm(dir, { recursive: true, force: true }));
    return { dir, isPrivate: true };
  }
  const claim = claimDataDir(config.dataDir);
  closers.push(() => claim.release());
  return claim;
}

function engineModules(config: Config): Map<string, string> {
  const engines = new Map(Object.entries(config.engines));
  for (const [name, path] of engines) if (!existsSync(path)) throw invalidInput(`engines.${name}: no file at ${path}`);
  return engines;
}

async function start(config: Config, role: Role, logger: Logger, closers: Closer[]): Promise<Services> {
  const engines = engineModules(config);
  const claim = await claimFolder(config, role, closers);
  if (claim.isPrivate) logger.info({ folder: claim.dir }, "working from a private folder in place of dataDir");
  const isLasting = role === "daemon" || role === "library";

  const spillDir = join(claim.dir, "spill");
  await rm(spillDir, { recursive: true, force: true });
  await mkdir(spillDir, { recursive: true });

  const deepStorage = deepStorageConfig(config);
  const storage = await openDeepStorage(deepStorage);
  closers.push(() => storage.close());

  const catalog = await openCatalog({
    storage,
    databaseFile: join(claim.dir, "metadata.db"),
    // A command reads the log when it needs to, and so never polls.
    refreshMs: isLasting ? refreshMsOf(config) : 0,
    logger,
    defersLog: role === "dryRun",
  });
  closers.push(() => catalog.finishCheckpoint().then(() => catalog.close()));

  const cacheDir = claim.isPrivate ? join(claim.dir, "cache") : cacheDirOf(config);
  const { maxBytes, concurrency, storage: fetching } = loaderTuning(config);
  const download = { threads: config["download.threads"], concurrency, hedgeAfterMs: config["download.hedgeAfterMs"] };
  const pools = [
    startSegmentLoader({
      deepStorage,
      storeId: catalog.storeId,
      cache: { dir: cacheDir, maxBytes },
      download,
      storage: fetching,
      logger,
    }),
    startProcessingPool({
      threads: config["processing.threads"],
      arenaBytes: config["processing.arenaBytes"],
      cacheBytes: maxTotalMemoryOf(config) * BLOCK_CACHE_SHARE,
      keepsSpare: role === "daemon",
      logger,
    }),
  ] as const;
  // If one pool fails to start, the other must still be closed.
  for (const pool of await Promise.allSettled(pools))
    if (pool.status === "fulfilled") closers.push(() => pool.value.close());
  const [loader, processing] = await Promise.all(pools);
  closers.push(forgetErasedSegments(catalog, loader));

  // A private cache goes with its process, so filling it ahead of need would be wasted.
  const keepHot = (ownership?: Cluster["ownership"]) =>
    isLasting && !claim.isPrivate ? keepHotSegments({ catalog, loader, logger, ownership }) : undefined;
  // A node of a cluster must first learn which segments are its own.
  let hotSegments = role === "daemon" && config["cluster.nats"] ? undefined : keepHot();
  closers.push(() => hotSegments?.close());

  const services: Services = {
    logger,
    deepStorage,
    catalog,
    loader,
    processing,
    ledger: new MemoryLedger({
      maxTotalMemory: maxTotalMemoryOf(config),
      maxQueryMemory: maxQueryMemoryOf(config),
      threads: processing.threads,
      arenaBytes: processing.arenaBytes,
    }),
    spillDir,
    ownsDataDir: !claim.isPrivate,
    engines,
    visibleRows: rowCounter(() => services),
    join({ peers, ownership }) {
      services.peers = peers;
      hotSegments ??= keepHot(ownership);
    },
    retune(next) {
      // Every client of this thread reads this object again when the store refuses its credentials.
      deepStorage.credentials = next["deepStorage.credentials"];
      loader.setCredentials(deepStorage.credentials);
      loader.retune(loaderTuning(next));
      hotSegments?.review();
    },
    close: () => closeAll(closers),
  };
  return services;
}

export async function startServices(config: Config, role: Role, logger: Logger): Promise<Services> {
  const closers: Closer[] = [];
  try {
    return await start(config, role, logger, closers);
  } catch (error) {
    await closeAll(closers);
    throw asThawError(error);
  }
}

const MAX_UNWRITTEN_BYTES = 16 * 2 ** 20;

export const logLevelOf = (config: Config, role: Role): string =>
  config["log.level"] ?? (role === "daemon" ? "info" : "silent");

export function createLogger(config: Config, role: Role): Logger {
  // Asynchronous, so that a stalled reader of the log cannot stall queries.
  const stderr = destination({ fd: 2, sync: false, maxLength: MAX_UNWRITTEN_BYTES });
  // A full disk or a closed terminal must not end the process.
  let isFailing = false;
  stderr.on("error", () => (isFailing = true)).on("write", () => (isFailing = false));
  // pino calls this at exit, where it would try such a write again for ever.
  const flush = stderr.flushSync.bind(stderr);
  stderr.flushSync = () => (isFailing ? undefined : flush());
  return pino({ level: logLevelOf(config, role) }, stderr);
}
