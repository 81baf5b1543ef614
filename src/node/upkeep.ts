// What a node does to the bucket without being asked: it compacts, erases what that replaced, and vacuums on a schedule.
import type { Config } from "../config/settings.ts";
import { messageOf } from "../core/errors.ts";
import { repeat } from "../core/repeat.ts";
import { MINUTE, SECOND } from "../core/time/calendar.ts";
import { averageLength, parsePeriod } from "../core/time/period.ts";
import { Compactor, type CompactorOptions } from "../maintenance/automatic/compactor.ts";
import { eraseReplaced } from "../maintenance/automatic/erase.ts";
import { withStorage } from "../storage/deep/index.ts";
import type { Services } from "./services.ts";

export type UpkeepParts = Pick<CompactorOptions, "isBehind"> & {
  services: Services;
  config: () => Config;
  /** Whether this node, among those of its cluster, does the named work. */
  isOwn: (work: string) => boolean;
  /** Whether this node is to compact the datasource now, if it is the one that does so. */
  mayCompact: (dataSource: string) => boolean;
};

export type Upkeep = ReturnType<typeof startUpkeep>;

const COMPACT_EVERY_MS = 100;
const LONGEST_ERASE_EVERY_MS = 5 * MINUTE;
/** Erasing is tried this often within a grace period, so that little outlasts it by much. */
const ERASES_PER_GRACE_PERIOD = 12;
/** A daemon that is restarted more often than it vacuums must still vacuum. */
const LATEST_FIRST_VACUUM_MS = 10 * MINUTE;

const lengthOf = (period: string): number => averageLength(parsePeriod(period));

export function startUpkeep({ services, config, isOwn, mayCompact, isBehind }: UpkeepParts) {
  const { catalog, deepStorage, logger } = services;
  const [stopping, aborting] = [new AbortController(), new AbortController()];
  const totals = { segmentsErased: 0 };
  const compactor = new Compactor(services, {
    mayCompact: (dataSource) => isOwn(`compact ${dataSource}`) && mayCompact(dataSource),
    isBehind,
    quietMs: config()["stream.quietMs"],
    signal: aborting.signal,
  });
  const warn = (message: string) => (error: unknown) => logger.warn({ cause: messageOf(error) }, message);

  let lastFailure: string | undefined;
  /** A failure here, such as a damaged log, would come again at each step, so it is logged once. */
  const step = (): Promise<boolean> =>
    compactor.step().catch((error: unknown) => {
      if (lastFailure !== messageOf(error)) warn("automatic compaction cannot go on")(error);
      lastFailure = messageOf(error);
      return false;
    });

  let looked = { version: -1, time: 0 };
  async function compact(): Promise<void> {
    // Without a new commit, only the passing of time can make work due.
    if (looked.version === catalog.version() && performance.now() - looked.time < SECOND) return;
    looked = { version: catalog.version(), time: performance.now() };
    while ((await step()) && !stopping.signal.aborted);
  }

  async function erase(): Promise<void> {
    if (!isOwn("erase")) return;
    const grace = {
      streamed: lengthOf(config()["stream.gracePeriod"]),
      batch: lengthOf(config()["maintenance.gracePeriod"]),
    };
    await withStorage(deepStorage, async (storage) => {
      totals.segmentsErased += await eraseReplaced(storage, catalog, grace, aborting.signal);
    }).catch(warn("compacted segments cannot be erased"));
  }

  const eraseEveryMs = lengthOf(config()["stream.gracePeriod"]) / ERASES_PER_GRACE_PERIOD;
  const loops = [
    repeat(compact, COMPACT_EVERY_MS, stopping.signal),
    repeat(erase, Math.min(Math.max(eraseEveryMs, COMPACT_EVERY_MS), LONGEST_ERASE_EVERY_MS), stopping.signal),
  ];
  return {
    backlog: () => compactor.backlog(),
    totals: () => ({ ...compactor.totals, ...totals }),
    /** With `finishes`, it first does one more round, which is all the upkeep that a short-lived process gets to do. */
    async close({ finishes }: { finishes: boolean }) {
      stopping.abort();
      if (!finishes) aborting.abort();
      await Promise.all(loops);
      if (finishes) await step().then(erase);
    },
  };
}

/** Calls `vacuum` every `everyMs`, until the signal aborts. Its failure shows in the list of tasks. */
export function scheduleVacuum(vacuum: () => Promise<unknown>, everyMs: number, signal: AbortSignal): void {
  const attempt = async () => (signal.aborted ? undefined : vacuum().catch(() => {}));
  const first = () => void attempt().then(() => repeat(attempt, everyMs, signal));
  if (everyMs > 0) setTimeout(first, Math.min(everyMs, LATEST_FIRST_VACUUM_MS)).unref();
}
