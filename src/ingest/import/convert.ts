// The task of an ingestion thread that turns one Druid segment into Thaw's, a column at a time.
import type { NewSegment } from "../../catalog/publication.ts";
import { newSegmentIdentity } from "../../catalog/segments.ts";
import type { LongData } from "../../core/batch.ts";
import { asThawError, resourceLimit, ThawError, type ErrorCode } from "../../core/errors.ts";
import type { Interval } from "../../core/interval.ts";
import { firstIndex } from "../../core/search.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { rowsBetween } from "../../engine/batches.ts";
import type { LazyTable } from "../build/lazy-table.ts";
import { splitIntoSegments, timeBounds } from "../build/segments.ts";
import { damaged } from "../druid/bytes.ts";
import type { Rows } from "../druid/column.ts";
import type { SegmentFiles } from "../druid/files.ts";
import type { DruidSegment } from "../druid/segment.ts";
import { openV10, V10_FILE } from "../druid/v10.ts";
import { openV9 } from "../druid/v9.ts";
import { withAccess, type AllowedPaths } from "../input/splits.ts";
import { checkStopped, upload, type ThreadContext } from "../job/upload.ts";
import { fetchSegment } from "./fetch.ts";
import { layoutOf, projectionOf, type Columns } from "./layout.ts";
import type { ListedSegment } from "./listing.ts";

export type Conversion = {
  segment: ListedSegment;
  /** Only the rows in these are converted. They are in order. */
  intervals: Interval[];
  /** Columns and projections to leave out. */
  skip: string[];
  /** Converts everything, goes on past a column that cannot be read, and stores nothing. */
  dryRun: boolean;
  allowedPaths: AllowedPaths;
  /** For this task alone, which creates and removes it. */
  folder: string;
  /** The most that one column of documents or sketches may take in memory. A larger one makes several segments. */
  buildBytes: number;
};

export type Converted = {
  segments: NewSegment[];
  bytesRead: number;
  /** Why the segment, or a column or a projection of it, cannot be read. */
  problems: { code: ErrorCode; message: string }[];
  /** The names in `skip` that the segment has. */
  skipped: string[];
  unmergeable: string[];
};

/** Druid advises five million. */
const MAX_ROWS = 100_000_000;
const MAX_PART_ROWS = 2 ** 23;

export const openSegment = (files: SegmentFiles): DruidSegment =>
  files.has(V10_FILE) ? openV10(files) : openV9(files);

function rowsWithin(segment: DruidSegment, intervals: Interval[]): Rows {
  const [time, rows] = [segment.open(TIME_COLUMN), rowsBetween(0, segment.rows)];
  const data = time?.type === "LONG" ? (time.read(rows) as LongData) : undefined;
  if (!data || data.nulls) throw damaged("it has rows without a time");
  const { minTime, maxTime } = timeBounds(data);
  if (intervals.some(({ start, end }) => start <= minTime && maxTime < end)) return rows;
  return rows.filter((row) => {
    const millis = Number(data.values[row]);
    const next = intervals[firstIndex(intervals.length, (i) => intervals[i]!.end > millis)];
    return next !== undefined && next.start <= millis;
  });
}

function about(subject: string, error: unknown): ThawError {
  const { code, message } = asThawError(error);
  return new ThawError(code, `${subject}: ${message}`, { cause: error });
}

/** Gives the segments one at a time, so that each can be stored and freed before the next is built. */
function* convert(context: ThreadContext, segment: DruidSegment, task: Conversion, result: Converted) {
  const { intervals, skip, dryRun, buildBytes } = task;
  if (segment.rows > MAX_ROWS)
    throw resourceLimit(`it has ${segment.rows} rows, which is past the limit of ${MAX_ROWS}`);
  const failed = new Set<string>();
  /** Undefined for what the user leaves out, and in a dry run for what cannot be read. */
  function attempt<T>(kind: "column" | "projection", name: string, work: () => T): T | undefined {
    checkStopped(context);
    const [subject, isTime] = [`${kind} ${JSON.stringify(name)}`, name === TIME_COLUMN];
    if (skip.includes(name) && !isTime) return void result.skipped.push(name);
    try {
      return failed.has(subject) ? undefined : work();
    } catch (error) {
      if (!dryRun || isTime) throw about(subject, error);
      failed.add(subject);
      return void result.problems.push(about(subject, error));
    }
  }
  const rows = attempt("column", TIME_COLUMN, () => rowsWithin(segment, intervals))!;
  const columns: Columns = new Map();
  for (const name of segment.names) {
    const { read: _read, ...column } = attempt("column", name, () => segment.open(name)) ?? {};
    if ("type" in column) columns.set(name, column);
  }
  const projections = segment.metadata.projections.flatMap(
    (one) => attempt("projection", one.name, () => projectionOf(one)) ?? [],
  );
  const { layout, unmergeable } = layoutOf(segment.metadata, columns, projections);
  result.unmergeable = unmergeable;

  const largest = [...columns.values()].reduce((most, { blobBytes = 0 }) => Math.max(most, blobBytes), 0);
  const mostRows = Math.max(1, Math.min(MAX_PART_ROWS, (segment.rows * buildBytes) / largest));
  const partRows = Math.ceil(rows.length / Math.ceil(rows.length / mostRows));
  for (let first = 0; first < rows.length; first += partRows) {
    const part = rows.subarray(first, first + partRows);
    const read: LazyTable["read"] = (name) =>
      attempt("column", name, () => {
        const column = segment.open(name)!;
        return { name, type: column.type, multiValue: column.multiValue, data: column.read(part) };
      });
    yield* splitIntoSegments({ rows: part.length, names: [...columns.keys()], read }, task.segment.interval, layout);
  }
}

/** A fault of the segment's own is a result and not an error, so that the segments ahead of it are still committed. */
export async function importSegment(context: ThreadContext, task: Conversion): Promise<Converted> {
  const { segment, allowedPaths, folder, buildBytes } = task;
  const result: Converted = { segments: [], bytesRead: 0, problems: [], skipped: [], unmergeable: [] };
  await withAccess({ allowedPaths, deepStorage: context.deepStorage }, async (access) => {
    const fetching = { ...access, folder, memoryBytes: buildBytes / 2, check: () => checkStopped(context) };
    const { files, bytes } = await fetchSegment(segment.loadSpec, fetching);
    result.bytesRead = bytes;
    for (const { record, parts } of convert(context, openSegment(files), task, result)) {
      const built = { ...newSegmentIdentity(segment.dataSource), ...record };
      result.segments.push(built);
      if (!task.dryRun) await upload(context, [{ segment: built, parts }]);
    }
  }).catch((error: unknown) => result.problems.push(asThawError(error)));
  return {
    ...result,
    problems: result.problems.map(({ code, message }) => ({ code, message: `segment ${segment.id}: ${message}` })),
  };
}
