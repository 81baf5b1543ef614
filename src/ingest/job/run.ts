// One ingestion job, from its inputs to one commit. This thread only schedules; the job's own threads do the work.
import { createHash, type Hash } from "node:crypto";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import type { Catalog } from "../../catalog/index.ts";
import type { DataEntry } from "../../catalog/log-format.ts";
import { decidePublication, type NewSegment } from "../../catalog/publication.ts";
import { mergeColumns } from "../../catalog/schemas.ts";
import { messageOf, ThawError } from "../../core/errors.ts";
import { condense, type Interval } from "../../core/interval.ts";
import { formatInterval } from "../../core/time/iso.ts";
import { withStorage, type DeepStorageConfig } from "../../storage/deep/index.ts";
import { listInputs } from "../input/sources.ts";
import { withAccess, type AllowedPaths, type Input } from "../input/splits.ts";
import type { IngestSpec } from "../spec.ts";
import { buildAll } from "./building.ts";
import { fitToDataSource } from "./existing.ts";
import { nothingParsed, type ParsedInput } from "./findings.ts";
import { earlierLoad, requireSameInput, requireSameSegments } from "./ids.ts";
import { parseInputs, splitsOf, type IngestProgress, type Workshop } from "./parsing.ts";
import { startIngestPool } from "./pool.ts";
import { amendKeepingValues, requireExactInput } from "./widening.ts";

export type IngestServices = {
  catalog: Catalog;
  deepStorage: DeepStorageConfig;
  spillDir: string;
  threads: number;
  logger: Logger;
  limits?: Workshop["limits"];
};

export type IngestOptions = {
  signal: AbortSignal;
  allowedPaths: AllowedPaths;
  onProgress: (progress: IngestProgress) => void;
  /** Reads, checks and builds everything, and stores nothing. */
  dryRun?: boolean;
  /** The last commit that a replace may hide. By default, the latest. */
  startedAt?: number;
  /** The options that say how to read the input, as text. Under a used id they must be the same, as the input must. */
  readAs?: string;
  /** Throws to refuse the segments that the input gave. */
  check?: (segments: NewSegment[]) => Promise<void>;
};

export type IngestReport = {
  dataSource: string;
  dryRun: boolean;
  /** The commit that holds the result; null for a dry run. */
  version: number | null;
  /** An earlier job with the same id and input has committed, so this one added nothing. */
  duplicate: boolean;
} & ReturnType<typeof reportOf>;

export const DEFAULT_LIMITS: Workshop["limits"] = {
  splitBytes: 8 << 20,
  // Building takes several times the memory of the rows that go in.
  buildBytes: 128 << 20,
};

const chunksOf = (segments: NewSegment[]): Interval[] => condense(segments.map(({ interval }) => interval));

function replacedIntervals({ replaces, intervals }: IngestSpec, segments: NewSegment[]): Interval[] {
  if (replaces === "nothing") return [];
  return replaces === "intervals" ? intervals! : chunksOf(segments);
}

export async function discard(
  { deepStorage, logger }: Pick<IngestServices, "deepStorage" | "logger">,
  keys: string[],
): Promise<void> {
  try {
    const tryingOnce = { ...deepStorage, retry: { ...deepStorage.retry, attempts: 1 } };
    await withStorage(tryingOnce, (storage) => storage.delete(keys));
  } catch (error) {
    logger.warn({ cause: messageOf(error) }, "cannot remove the segments that a job left unpublished");
  }
}

/** Whether a commit that failed with this error certainly did not take effect. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof ThawError && error.code !== "internal" && error.details.outcome !== "unknown";

export async function newSpillFolder(spillDir: string): Promise<string> {
  try {
    await mkdir(spillDir, { recursive: true });
    return await mkdtemp(join(spillDir, "ingest-"));
  } catch (error) {
    throw new ThawError("storageFailure", `cannot use the spill folder ${spillDir}: ${messageOf(error)}`);
  }
}

const withInputs = <T>(
  { deepStorage }: IngestServices,
  { source }: IngestSpec,
  { allowedPaths }: IngestOptions,
  work: (inputs: Input[]) => Promise<T>,
): Promise<T> =>
  withAccess({ allowedPaths, deepStorage }, async (access) =>
    work(Array.isArray(source) ? source : await listInputs(source, access)),
  );

async function writeSegments(
  services: IngestServices,
  spec: IngestSpec,
  options: IngestOptions & { digest?: Hash },
  keys: string[],
) {
  const { deepStorage, threads, limits = DEFAULT_LIMITS } = services;
  const { signal, dryRun = false } = options;
  const { source: _source, ...jobSpec } = spec;
  const folder = await newSpillFolder(services.spillDir);
  const pool = startIngestPool({ jobSpec, deepStorage, dryRun }, threads, signal);
  let spillFiles = 0;
  const job = { jobSpec, pool, threads, limits, newSpillFile: () => join(folder, String(spillFiles++)) };
  try {
    return await withInputs(services, spec, options, async (inputs) => {
      const parsed = await parseInputs(job, inputs, options);
      return { parsed, segments: await buildAll(job, parsed, dryRun ? [] : keys) };
    });
  } finally {
    await pool.close();
    await rm(folder, { recursive: true, force: true });
  }
}

/** Reads the input without parsing it, which is all that a repeated job needs. */
const digestInput = (
  services: IngestServices,
  spec: IngestSpec,
  options: IngestOptions,
  digest: Hash,
): Promise<string> =>
  withInputs(services, spec, options, async (inputs) => {
    const { signal } = options;
    const reading = { splitBytes: (services.limits ?? DEFAULT_LIMITS).splitBytes, signal, onRead() {} };
    for (const input of inputs) for await (const _ of splitsOf(input, spec, reading, digest)) signal.throwIfAborted();
    return digest.digest("hex");
  });

export function reportOf({ counts, badRows, skipped, words, inputs, bytesRead }: ParsedInput, segments: NewSegment[]) {
  const columns = mergeColumns(segments.map(({ schema }) => schema));
  return {
    /** The columns that were written. */
    columns,
    /** Input rows that were ingested, and the rows that they make after rollup. */
    rows: counts.processed,
    rowsStored: segments.reduce((sum, { rows }) => sum + rows, 0),
    /** Input rows that were left out, by cause. */
    rowsFilteredOut: counts.filteredOut,
    rowsOutsideIntervals: counts.outsideIntervals,
    rowsUnparseable: counts.unparseable,
    /** The first of the unparseable rows. */
    badRows,
    /** Fields whose nested values string discovery passed over. */
    skippedFields: [...skipped],
    /** In columns that are not text: the words such as NA that were read as null, and such as inf as not finite. */
    specialValues: columns.flatMap(({ name, type }) => (type !== "STRING" && words.get(name)) || []),
    inputs,
    bytesRead,
    segments: segments.length,
    bytesWritten: segments.reduce((sum, { bytes }) => sum + bytes, 0),
    /** The time chunks that were written. */
    intervals: chunksOf(segments).map(formatInterval),
  };
}

export function duplicateReport(dataSource: string, version: number, dryRun: boolean): IngestReport {
  return { dataSource, dryRun, version, duplicate: true, ...reportOf(nothingParsed(), []) };
}

/** Publishes all of the input or none of it. */
export async function runIngestion(
  services: IngestServices,
  spec: IngestSpec,
  options: IngestOptions,
): Promise<IngestReport> {
  const { catalog } = services;
  const { dataSource, appendId } = spec;
  const { dryRun = false } = options;
  // A commit that this node has not yet seen would otherwise look like a concurrent write, and conflict with the job.
  await catalog.refresh();
  const { startedAt = catalog.version() } = options;
  const digest = appendId === undefined ? undefined : createHash("sha256").update(options.readAs ?? "");
  const earlier = appendId === undefined ? undefined : await earlierLoad(catalog, dataSource, appendId);
  // An earlier load with no rows does not reserve its id.
  const repeated = earlier?.isVisible && earlier.entry.add.length > 0 ? earlier.entry : undefined;
  if (repeated?.input !== undefined) {
    requireSameInput(repeated, await digestInput(services, spec, options, digest!));
    return duplicateReport(dataSource, repeated.version, dryRun);
  }
  const keys: string[] = [];
  let isPublishing = false;
  try {
    const fitted = fitToDataSource(catalog, spec);
    const { parsed, segments } = await writeSegments(services, fitted, { ...options, digest }, keys);
    const input = digest?.digest("hex");
    options.signal.throwIfAborted();
    if (repeated && !dryRun) await requireSameSegments(services, repeated, segments);
    if (earlier?.isVisible && (repeated || earlier.entry.input === input)) {
      if (keys.length > 0) await discard(services, keys);
      return duplicateReport(dataSource, earlier.entry.version, dryRun);
    }
    await options.check?.(segments);
    const report = reportOf(parsed, segments);
    const replace = replacedIntervals(spec, segments);
    const supersedes = earlier?.entry.version;
    const publication = { dataSource, segments, replace, startedAt, appendId, input, supersedes };
    isPublishing = true;
    const { version, result: rival } = await amendKeepingValues(
      services,
      (state) => decidePublication(state, publication),
      {
        allowTypeChanges: spec.allowTypeChanges,
        dryRun,
        checkAdded: (merged) => requireExactInput(spec, parsed, merged),
      },
    );
    const committed = dryRun ? null : (version ?? catalog.version());
    if (rival === undefined) return { dataSource, dryRun, version: committed, duplicate: false, ...report };
    // Another job under the id committed first. This one's segments are in no commit, and a vacuum erases them.
    requireSameInput((await catalog.entry(rival)) as DataEntry, input!);
    return duplicateReport(dataSource, rival, dryRun);
  } catch (error) {
    // Segments that a commit may name must stay.
    if (keys.length > 0 && (!isPublishing || isRefusal(error))) await discard(services, keys);
    throw error;
  }
}
