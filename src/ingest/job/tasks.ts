// What an ingestion thread does. Every task is complete in itself, so any thread can take any.
import type { NewSegment } from "../../catalog/publication.ts";
import type { Batch } from "../../core/batch.ts";
import { outcomeOf, type Outcome } from "../../core/errors.ts";
import { requireRole } from "../../core/thread-role.ts";
import { sliceBatch } from "../../engine/batches.ts";
import { withArena, type Arena } from "../../kernels/arena.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import { lazyTableOf } from "../build/lazy-table.ts";
import { mergeSubcolumns } from "../build/merge-subcolumns.ts";
import { buildSegments, rollUpSubcolumns, type PlannedDimension } from "../build/segments.ts";
import { openSlices, readSlices, spillBatch, SpillFile, type Slice } from "../build/spill.ts";
import { importSegment } from "../import/convert.ts";
import { openInColumns, withInputName } from "../input/formats.ts";
import type { RowReader } from "../input/record.ts";
import type { InputSplit } from "../input/splits.ts";
import { columnsOnly, parseSplit } from "../rows/parse-split.ts";
import type { JobSpec } from "../spec.ts";
import { buildBatch } from "../stream/build-task.ts";
import { spillResult, splitByChunk } from "./result-tasks.ts";
import { rebuild, spillRows } from "./rewrite-tasks.ts";
import { checkStopped, upload, type ThreadContext } from "./upload.ts";

/** A compaction or a delete has no job spec, and runs only the tasks that need none. */
export type JobContext = ThreadContext & { jobSpec: JobSpec; dryRun: boolean };

/** Slices of one chunk, with enough identities for the most segments that they can make. */
export type BuildGroup = { slices: Slice[]; identities: { id: string; key: string }[] };

export type NamedSplit = { split: InputSplit; name: string };

async function withReader<T>({ format }: JobSpec, { split, name }: NamedSplit, read: (reader: RowReader) => T) {
  const refuse = (error: unknown): never => {
    throw withInputName({ name }, error);
  };
  const open = await openInColumns(format, split).catch(refuse);
  function readerIn(arena: Arena): RowReader {
    try {
      return open(arena);
    } catch (error) {
      return refuse(error);
    }
  }
  const result = withArena((arena) => read(readerIn(arena)));
  // Left to the collector, every few splits would set off a full collection.
  discardBuffers([split.bytes.buffer as ArrayBuffer]);
  return result;
}

async function parse({ jobSpec }: JobContext, { file, ...split }: NamedSplit & { file: string }) {
  const spill = new SpillFile(file, jobSpec.segmentGranularity);
  const subcolumns = new Set<string>();
  function emit(batch: Batch): void {
    for (const column of batch.columns) subcolumns.add(column.name);
    spill.add(batch, { mayMix: true });
  }
  const summary = await withReader(jobSpec, split, (reader) => parseSplit(jobSpec, reader, emit));
  return { ...summary, slices: spill.slices, subcolumns: [...subcolumns] };
}

/** Gives a split's declared columns to a query. */
async function readExternal({ jobSpec }: JobContext, split: NamedSplit) {
  const batches: Batch[] = [];
  function emit(parsed: Batch): void {
    const columns = jobSpec.dimensions.declared.map((one) => mergeSubcolumns(lazyTableOf(parsed), one).column);
    batches.push(sliceBatch({ rows: parsed.rows, columns }, 0, parsed.rows));
  }
  const summary = await withReader(jobSpec, split, (reader) => parseSplit(jobSpec, reader, emit, columnsOnly));
  return { ...summary, slices: [], subcolumns: [], batches };
}

/** Joins slices, rolls them up if the job does, and spills them again, one slice for each chunk. */
function regroup({ jobSpec }: JobContext, { slices, file }: { slices: Slice[]; file: string }): Slice[] {
  const batch = jobSpec.rollup ? rollUpSubcolumns(readSlices(slices), jobSpec.metrics) : readSlices(slices);
  return spillBatch(batch, { file, granularity: jobSpec.segmentGranularity });
}

async function build(
  context: JobContext,
  { groups, dimensions }: { groups: BuildGroup[]; dimensions: PlannedDimension[] },
): Promise<NewSegment[]> {
  const built = groups.flatMap(({ slices, identities }) => {
    checkStopped(context);
    const segments = buildSegments(openSlices(slices), slices[0]!.chunk!, context.jobSpec, dimensions);
    return segments.map(({ record, parts }, i) => ({ segment: { ...identities[i]!, ...record }, parts }));
  });
  return context.dryRun ? built.map(({ segment }) => segment) : upload(context, built);
}

const TASKS = {
  parse,
  regroup,
  build,
  spillRows,
  rebuild,
  readExternal,
  spillResult,
  splitByChunk,
  buildBatch,
  importSegment,
};

export type TaskName = keyof typeof TASKS;
export type TaskInput<K extends TaskName> = Parameters<(typeof TASKS)[K]>[1];
export type TaskOutput<K extends TaskName> = Awaited<ReturnType<(typeof TASKS)[K]>>;

export function runTask<K extends TaskName>(
  context: JobContext,
  name: K,
  input: TaskInput<K>,
): Promise<Outcome<unknown>> {
  return outcomeOf(() => {
    requireRole("ingest", "ingestion");
    checkStopped(context);
    return (TASKS[name] as (context: JobContext, input: TaskInput<K>) => unknown)(context, input);
  });
}
