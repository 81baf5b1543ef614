// The two forms of ingestion as tasks: Druid's spec, and files or rows whose schema is to be found.
import { partsIn } from "../catalog/intervals.ts";
import type { NewSegment } from "../catalog/publication.ts";
import type { SegmentDescriptor, SegmentSummary } from "../catalog/segments.ts";
import { condense, ETERNITY } from "../core/interval.ts";
import { parseInterval } from "../core/time/iso.ts";
import { parseIngestRequest, type ParsedRequest, type UploadedFile } from "../ingest/guess/request.ts";
import { isS3Url } from "../ingest/input/s3-objects.ts";
import { guessTask, type GuessedTask } from "../ingest/job/guess.ts";
import type { IngestProgress } from "../ingest/job/parsing.ts";
import { runIngestion, type IngestReport } from "../ingest/job/run.ts";
import { parseIngestSpec, type IngestSpec } from "../ingest/spec.ts";
import type { TaskDependencies } from "../maintenance/kind.ts";
import { summarizeExactly } from "../maintenance/visible-rows.ts";
import { asReindexing, type DruidCompaction } from "./druid-compact.ts";
import { parseStoredSource, readingStored, type StoredSource } from "./reindex.ts";
import { requireNoStrayRows } from "./replace-check.ts";
import type { TaskContext, TaskWork } from "./task.ts";

/** Without a spec, the report also tells how the input was read. */
export type TaskIngestReport = IngestReport & {
  /** The data that the new rows took the place of; null for an append. */
  replaced: SegmentSummary | null;
} & Partial<Pick<GuessedTask, "schema" | "notes">>;

type Common = { id?: string | null; dryRun?: boolean };

export const noIngestProgress = (): IngestProgress => ({ bytesRead: 0, bytesTotal: 0, rows: 0 });

/** Null if any is a local file. */
export const urlsAmong = (files: string[]): TaskWork["reads"] => (files.every(isS3Url) ? files : null);

/** A task's own credentials stay on the node that was given them. */
function urlsOf({ source }: IngestSpec): TaskWork["reads"] {
  if (Array.isArray(source) || source.type === "local") return null;
  if (source.type === "inline") return [];
  return source.connection ? null : source.locations.map(({ bucket, key }) => `s3://${bucket}/${key}`);
}

function replacedBy(
  services: TaskDependencies,
  report: IngestReport,
  spec: IngestSpec,
  before: readonly SegmentDescriptor[],
) {
  if (spec.replaces === "nothing") return null;
  const intervals =
    spec.replaces === "intervals" ? spec.intervals! : report.intervals.map((text) => parseInterval(text));
  const replaced = condense(intervals);
  return summarizeExactly(
    services,
    before.flatMap(({ segment, interval: own }) => partsIn(own, replaced).map((interval) => ({ segment, interval }))),
  );
}

/** The same text for the same options, whatever the order of their keys. */
const canonical = (options: object): string =>
  JSON.stringify(options, (_key, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    const isRecord = typeof value === "object" && value !== null && !Array.isArray(value);
    return isRecord ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });

/** The fields that say where the input is or how it travels, and not which rows it gives. */
const TRANSPORT_FIELDS = [
  "files",
  "data",
  "stream",
  "streamBytes",
  "rows",
  "uploads",
  "name",
  "dataSource",
  "format",
  "appendId",
  "maxParseExceptions",
];

type Ingestion = {
  stats: IngestProgress;
  dryRun: boolean | undefined;
  readAs: string;
  /** What the request calls the time to replace. */
  intervalField: string;
  startedAt: number;
};

/** The commit after which other writes conflict with a replace. It is read before any wait for input. */
async function latestCommit({ catalog }: TaskDependencies): Promise<number> {
  await catalog.refresh();
  return catalog.version();
}

async function ingest(services: TaskDependencies, spec: IngestSpec, context: TaskContext, ingestion: Ingestion) {
  const { signal, logger, threads, allowedPaths } = context;
  const { stats, intervalField, ...rest } = ingestion;
  const { dataSource, replaces } = spec;
  function onProgress(progress: IngestProgress): void {
    Object.assign(stats, progress);
    context.onProgress(progress.bytesRead, progress.bytesTotal);
  }
  async function check(segments: NewSegment[]): Promise<void> {
    if (replaces === "chunks" && spec.intervals === null)
      await requireNoStrayRows(services, { dataSource, segments, intervalField });
  }
  // A replace fails if rows are added to its time while it runs, so these are the descriptors that it can hide.
  const before = replaces === "nothing" ? [] : services.catalog.descriptors(dataSource, [ETERNITY]);
  const options = { ...rest, signal, allowedPaths, onProgress, check };
  const report = await runIngestion({ ...services, threads, logger }, spec, options);
  return { ...report, replaced: report.duplicate ? null : await replacedBy(services, report, spec, before) };
}

type Reading = { spec?: { ioConfig?: { inputSource?: { type?: unknown } } | null } | null };

/** A task that reads a datasource is parsed as one that reads JSON, and is given its input when it runs. */
function parseTask(task: object): { parsed: IngestSpec; stored?: StoredSource } {
  const { spec } = task as Reading;
  if (spec?.ioConfig?.inputSource?.type !== "druid") return { parsed: parseIngestSpec(task) };
  const ioConfig = { ...spec.ioConfig, inputSource: { type: "inline", data: "" }, inputFormat: { type: "json" } };
  return {
    parsed: parseIngestSpec({ ...task, spec: { ...spec, ioConfig } }),
    stored: parseStoredSource(spec.ioConfig.inputSource),
  };
}

export function specWork(services: TaskDependencies, { dryRun, ...task }: Common): TaskWork {
  const { parsed, stored } = parseTask(task);
  const spec = { ...parsed, appendId: parsed.appendId ?? task.id ?? undefined };
  const { dataSchema, ioConfig } = (task as { spec: { dataSchema: object; ioConfig: { inputFormat: object } } }).spec;
  const readAs = canonical([dataSchema, ioConfig.inputFormat, spec.replaces]);
  const stats = noIngestProgress();
  const ingestion = { stats, dryRun, readAs, intervalField: "spec.dataSchema.granularitySpec.intervals" };
  return {
    type: "index_parallel",
    dataSource: spec.dataSource,
    dryRun,
    buildsSegments: true,
    isRepeatable: spec.replaces === "nothing" && !stored,
    // One that reads a datasource stays on this node, as SQL that writes does.
    reads: stored ? null : urlsOf(spec),
    stats,
    async run(context) {
      const startedAt = await latestCommit(services);
      const reading = stored ? readingStored(services, spec, stored, context.signal) : spec;
      return ingest(services, reading, context, { ...ingestion, startedAt });
    },
  };
}

/** Its spec is made when its turn comes, from the segments that are there then. */
export function reindexingWork(services: TaskDependencies, compaction: DruidCompaction): TaskWork {
  async function run(context: TaskContext): Promise<object> {
    await services.catalog.refresh();
    return specWork(services, asReindexing(services.catalog, compaction)).run(context);
  }
  const { dataSource } = compaction;
  return { type: "compact", dataSource, buildsSegments: true, isRepeatable: false, reads: null, stats: {}, run };
}

/** The request's sources that arrive at their sender's pace, each timed by `watch`. */
function watchedSources({ stream, rows, uploads }: ParsedRequest, watch: TaskContext["watch"]): object {
  async function* files(): AsyncGenerator<UploadedFile> {
    for await (const { name, chunks } of watch(uploads!)) yield { name, chunks: watch(chunks) };
  }
  if (uploads) return { uploads: files() };
  if (stream) return { stream: watch(stream) };
  return rows && Symbol.asyncIterator in rows ? { rows: watch(rows) } : {};
}

export function guessedWork(
  services: TaskDependencies,
  { id, dryRun, ...fields }: Common & { replace?: unknown },
): TaskWork {
  const request = id ? { appendId: id, ...fields } : fields;
  const parsed = parseIngestRequest(request);
  const { dataSource, files, data, rows } = parsed;
  const reads = files ? urlsAmong(files) : data !== undefined || Array.isArray(rows) ? [] : null;
  const options = Object.entries(fields).filter(
    ([name, value]) => !TRANSPORT_FIELDS.includes(name) && (value ?? false) !== false,
  );
  const stats = noIngestProgress();
  const ingestion = { stats, dryRun, readAs: canonical(Object.fromEntries(options)), intervalField: "interval" };
  async function run(context: TaskContext): Promise<TaskIngestReport> {
    const startedAt = await latestCommit(services);
    const guessed = await guessTask(services, { ...request, ...watchedSources(parsed, context.watch) }, context);
    try {
      const { spec, schema, notes } = guessed;
      return { ...(await ingest(services, spec, context, { ...ingestion, startedAt })), schema, notes };
    } finally {
      await guessed.cleanUp();
    }
  }
  return { type: "ingest", dataSource, dryRun, buildsSegments: true, isRepeatable: !fields.replace, reads, stats, run };
}
