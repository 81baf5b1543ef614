// What a compaction and a delete have in common: they read at low priority, write new segments on ingestion threads,
// and swap them for the old ones in one commit. docs/compaction.md is the operator's guide.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { decideRewrite, type Rewrite } from "../catalog/rewrite.ts";
import type { SegmentSummary } from "../catalog/segments.ts";
import { emptyStats } from "../core/query-stats.ts";
import { Execution, type QueryServices, type QuerySetup } from "../execution/execution.ts";
import { startIngestPool } from "../ingest/job/pool.ts";
import { DEFAULT_LIMITS, discard, isRefusal, newSpillFolder, type IngestServices } from "../ingest/job/run.ts";
import { mapConcurrently } from "../storage/deep/concurrently.ts";
import { requireDataSource } from "./drop.ts";
import type { MaintenanceOptions } from "./kind.ts";
import { isPublished, summarizeInputs, type RewriteInput } from "./rewrite-inputs.ts";
import { shapeOf, type Shape } from "./rewrite-shape.ts";
import type { RewriteContext } from "./rewrite-unit.ts";
import { withExactRows, type RowCounting } from "./visible-rows.ts";

export type RewriteServices = QueryServices & Pick<IngestServices, "deepStorage" | "logger" | "limits"> & RowCounting;

export type RewriteReport = {
  dataSource: string;
  dryRun: boolean;
  /** The commit that holds the result; null if no segment changed. */
  version: number | null;
  /** The segments that were rewritten, and what took their place, which a dry run does not know. */
  removed: SegmentSummary;
  added: SegmentSummary | null;
};

/** A input in `remove` that the job wrote itself, and then rewrote, is erased at once. */
export type Swap = { remove: RewriteInput[]; add: RewriteInput[]; scope?: Rewrite["scope"] };

type Work = (context: RewriteContext) => Promise<Swap>;
type RewriteJob = Pick<MaintenanceOptions, "signal" | "threads"> &
  Pick<RewriteContext, "dataSource" | "keys"> &
  Pick<QuerySetup, "maxQueryMemory"> & { keepAliveMs?: number };
type RewriteRequest = { type: Rewrite["kind"]; dataSource: string; dryRun: boolean; isAutomatic?: boolean };

/** Lower than any query's priority, unless the query asks for less. */
export const PRIORITY = -1000;

/** A full build takes over half a gigabyte, and the process has queries to answer too. */
const MAX_BUILDS = 2;

/** A stream's merges come every few seconds, and starting a thread costs more than one of them. */
const AUTOMATIC_KEEP_ALIVE_MS = 60_000;

/** Enough to keep reading while the threads build. Rows wait on disk, so this costs little memory. */
const AT_ONCE = 6;

/** Maps a few items at a time. The first failure stops all of the job's work. */
export const mapSome = <T, R>({ execution }: RewriteContext, items: readonly T[], work: (item: T) => Promise<R>) =>
  mapConcurrently(items, AT_ONCE, async (item) => {
    try {
      execution.options.signal.throwIfAborted();
      return await work(item);
    } catch (error) {
      execution.stop(error);
      throw execution.options.signal.reason;
    }
  });

export async function readShape({ execution }: RewriteContext, { segment }: RewriteInput): Promise<Shape> {
  const { schema, ...record } = segment;
  return shapeOf(schema, await execution.services.loader.header(record, execution.options));
}

/** Runs `work` with an execution, a pool and a spill folder. No read or write outlives the call. */
export async function withContext<T>(
  services: RewriteServices,
  job: RewriteJob,
  work: (context: RewriteContext) => Promise<T>,
): Promise<T> {
  const { signal, threads, dataSource, keys, maxQueryMemory, keepAliveMs } = job;
  const { deepStorage, limits = DEFAULT_LIMITS } = services;
  const options = { signal, priority: PRIORITY, stats: emptyStats(), onProgress() {} };
  await using execution = new Execution(services, options, { maxQueryMemory });
  const pool = startIngestPool({ deepStorage }, Math.min(threads, MAX_BUILDS), execution.options.signal, keepAliveMs);
  let folder: Promise<string> | undefined;
  let spillFiles = 0;
  const newSpillFile = async () => join(await (folder ??= newSpillFolder(services.spillDir)), String(spillFiles++));
  execution.defer(async () => {
    await pool.close();
    const path = await folder?.catch(() => undefined);
    if (path) await rm(path, { recursive: true, force: true });
  });
  return await work({ dataSource, execution, pool, limits, newSpillFile, keys });
}

/** Commits all of what `work` returns, or none of it. `work` must choose its inputs before it first waits. */
export async function runRewrite(
  services: RewriteServices,
  { type: kind, dataSource, dryRun, isAutomatic }: RewriteRequest,
  options: Pick<MaintenanceOptions, "signal" | "threads">,
  work: Work,
): Promise<RewriteReport> {
  const { catalog, loader } = services;
  // An automatic compaction has chosen its inputs already, and its commit checks that they are still visible.
  if (!isAutomatic) await catalog.refresh();
  requireDataSource(catalog, dataSource);
  const startedAt = catalog.version();
  const keys: string[] = [];
  let isPublishing = false;
  try {
    const keepAliveMs = isAutomatic ? AUTOMATIC_KEEP_ALIVE_MS : undefined;
    const swap = await withContext(services, { ...options, dataSource, keys, keepAliveMs }, work);
    const replaced = swap.remove.filter(isPublished);
    const removed = await withExactRows(services, summarizeInputs(replaced), replaced);
    if (dryRun) return { dataSource, dryRun, version: null, removed, added: null };

    const interim = swap.remove.filter((input) => !isPublished(input)).map(({ segment }) => segment);
    const interimKeys = interim.map(({ key }) => key);
    for (const { id } of interim) loader.forget(id);
    if (interim.length > 0) await discard(services, interimKeys);

    options.signal.throwIfAborted();
    isPublishing = true;
    const decide = decideRewrite({
      kind,
      dataSource,
      remove: replaced.flatMap(({ descriptors }) => descriptors),
      add: swap.add.map(({ segment, visible }) => ({ ...segment, visible })),
      startedAt,
      scope: swap.scope,
      isAutomatic,
    });
    const { version } = await (isAutomatic ? catalog.amendAhead(decide) : catalog.amend(decide));
    const added = summarizeInputs(swap.add);
    return { dataSource, dryRun, version: replaced.length > 0 ? version : null, removed, added };
  } catch (error) {
    // Segments that a commit may name must stay.
    if (keys.length > 0 && (!isPublishing || isRefusal(error))) await discard(services, keys);
    throw error;
  }
}
