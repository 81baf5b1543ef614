// INSERT and REPLACE: a query's rows are spilled by time chunk, built into segments as a rewrite's are, and published
// in one commit as an ingestion's are.
import type { NewSegment, SegmentSchema } from "../catalog/index.ts";
import { without } from "../catalog/intervals.ts";
import { decidePublication } from "../catalog/publication.ts";
import type { Snapshot } from "../catalog/views.ts";
import { invalidInput } from "../core/errors.ts";
import { granularityToJson, NONE } from "../core/granularity.ts";
import { ETERNITY } from "../core/interval.ts";
import { isNumericType, type ColumnSchema } from "../core/types.ts";
import { transferablesOf, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { mapAhead, type Execution } from "../execution/execution.ts";
import { stageBatches } from "../execution/run-stage.ts";
import { lastStageOf } from "../execution/sql/run.ts";
import { byChunk, pack, requireFewSegments } from "../ingest/build/plan.ts";
import type { Slice } from "../ingest/build/spill.ts";
import { discard, isRefusal } from "../ingest/job/run.ts";
import { amendKeepingValues } from "../ingest/job/widening.ts";
import { DEFAULT_SEGMENT_ROWS } from "../ingest/spec.ts";
import type { SegmentMetadata } from "../segment/header.ts";
import { MAX_BLOCK_ROWS } from "../segment/write.ts";
import type { InsertPlan, SqlPlan } from "../sql/plan-types.ts";
import type { MaintenanceOptions } from "./kind.ts";
import { buildSlices, rowsOf, SPILLS_AHEAD, type RewriteContext } from "./rewrite-unit.ts";
import { mapSome, withContext, type RewriteServices } from "./rewrite.ts";

type InsertStatement = SqlPlan & { write: InsertPlan };
type InsertOptions = Omit<MaintenanceOptions, "onProgress"> & { onRows: (rows: number) => void };

/** Time chunks are built in about this many shares, so that every thread has work. */
const BUILD_SHARES = 4;

const quoted = (name: unknown): string => JSON.stringify(name);

/** Gathers batches into loads of about `most` bytes. They count against the query's memory until their load is full. */
async function* loadsOf(execution: Execution, refs: AsyncIterable<BatchRef>, most: number): AsyncGenerator<BatchRef[]> {
  let [load, bytes] = [[] as BatchRef[], 0];
  for await (const ref of refs) {
    if (ref.rows > 0) load.push(ref);
    else await execution.take([ref]);
    if ((bytes += ref.bytes) < most || load.length === 0) continue;
    yield execution.take(load);
    [load, bytes] = [[], 0];
  }
  if (load.length > 0) yield execution.take(load);
}

/** Runs the query. Each of the slices that it gives lies in one time chunk. */
async function spillQuery(context: RewriteContext, plan: InsertStatement, onRows: InsertOptions["onRows"]) {
  const { execution, pool, limits, newSpillFile } = context;
  const { columns, granularity, replaces } = plan.write;
  const stage = await lastStageOf(execution, plan);
  const result = { outputs: stage.sink.outputs.map(({ name }) => name), columns, granularity, replaces };
  const loads = loadsOf(execution, stageBatches(execution, stage), limits.splitBytes);
  const spilled = mapAhead(execution, loads, SPILLS_AHEAD, async (refs) =>
    pool.run("spillResult", { ...result, refs, file: await newSpillFile() }, transferablesOf(refs)),
  );
  const [unmixed, mixed, wideColumns] = [[] as Slice[], [] as Slice[], new Set<string>()];
  let [rows, jsonBytes] = [0, 0];
  for await (const part of spilled) {
    for (const slice of part.slices) (slice.chunk === null ? mixed : unmixed).push(slice);
    for (const name of part.wideColumns) wideColumns.add(name);
    jsonBytes += part.jsonBytes;
    onRows((rows += rowsOf(part.slices)));
  }
  const sizeOf = (slice: Slice): number => slice.rows * 9 * columns.length + slice.dictionaryBytes;
  const split = await mapSome(context, pack(mixed, sizeOf, limits.buildBytes), async (group) =>
    pool.run("splitByChunk", { slices: group, granularity, file: await newSpillFile() }),
  );
  const slices = unmixed.concat(split.flat());
  const dictionaryBytes = slices.reduce((sum, slice) => sum + slice.dictionaryBytes, jsonBytes);
  return { slices, rows, dictionaryBytes, wideColumns };
}

/** The metrics of the table that the statement also writes. Throws if it leaves out one that kept rows have. */
function storedMetrics(
  snapshot: Snapshot,
  { dataSource, columns, replaces }: InsertPlan,
): SegmentMetadata["aggregators"] {
  const metricsOf = (schemas: SegmentSchema[]) => schemas.flatMap(({ metadata }) => metadata.aggregators);
  const kept = snapshot.descriptors(dataSource, without([ETERNITY], replaces ?? []));
  const keptSchemas = [...new Set(kept.map(({ segment }) => segment.schema))].map((id) => snapshot.schemaOf(id));
  const missing = metricsOf(keptSchemas).find((metric) => !columns.some(({ name }) => name === metric.name));
  if (missing)
    throw invalidInput(
      `${dataSource} has the metric ${quoted(missing.name)}, which the new rows would lack; ` +
        "give the query a column of that name, or write to another table",
    );
  const schemas = snapshot.schemasOf(dataSource);
  return columns.flatMap(({ name, type }) => {
    const alike = schemas.filter((schema) => schema.columns.some((one) => one.name === name && one.type === type));
    return metricsOf(alike)
      .filter((metric) => metric.name === name)
      .slice(0, 1);
  });
}

function metadataOf(snapshot: Snapshot, write: InsertPlan): SegmentMetadata {
  const { columns, untyped, rollup } = write;
  const sqlTypes = columns.flatMap(({ name, sqlType }) => (sqlType ? [{ name, sqlType }] : []));
  return {
    aggregators: storedMetrics(snapshot, write),
    queryGranularity: granularityToJson(NONE),
    ...rollup,
    rollup: rollup !== null,
    timestampSpec: null,
    ...(untyped.length > 0 && { untyped }),
    ...(sqlTypes.length > 0 && { sqlTypes }),
  };
}

function checkEmptyResult(snapshot: Snapshot, { dataSource, replaces, failOnEmptyInsert }: InsertPlan): void {
  if (failOnEmptyInsert) throw invalidInput("the query gives no rows, and failOnEmptyInsert is set");
  if (failOnEmptyInsert === undefined && snapshot.descriptors(dataSource, replaces ?? []).length > 0)
    throw invalidInput(
      "the query gives no rows, so this would only remove rows; if that is meant, begin with SET failOnEmptyInsert = FALSE;",
    );
}

async function writeSegments(context: RewriteContext, plan: InsertStatement, onRows: InsertOptions["onRows"]) {
  const { snapshot } = context.execution;
  const { columns, granularity, order, rowsPerSegment: maxRowsPerSegment = DEFAULT_SEGMENT_ROWS } = plan.write;
  const metadata = metadataOf(snapshot, plan.write);
  const { slices, wideColumns, ...sizes } = await spillQuery(context, plan, onRows);
  if (sizes.rows === 0) checkEmptyResult(snapshot, plan.write);
  const chunks = byChunk(slices);
  requireFewSegments(chunks.reduce((sum, chunk) => sum + Math.ceil(rowsOf(chunk) / maxRowsPerSegment), 0));
  const layout = { order, projections: [], indexed: [], unindexed: [], blockRows: MAX_BLOCK_ROWS };
  const shape = { ...layout, ...sizes, columns, metadata };
  const built = await mapSome(context, pack(chunks, rowsOf, Math.ceil(sizes.rows / BUILD_SHARES)), (share) =>
    buildSlices(context, { inputs: [], shape, granularity, maxRowsPerSegment }, share.flat()),
  );
  return { segments: built.flat(), wideColumns };
}

/** Throws if the new rows would read differently in the table, whose columns will be `merged`. */
function requireSameValues(write: InsertPlan, wideColumns: Set<string>, merged: Map<string, ColumnSchema>): void {
  for (const own of write.columns.filter(({ name }) => !write.untyped.includes(name))) {
    const table = merged.get(own.name) ?? own;
    const [from, to] = [own.sqlType ?? own.type, table.sqlType ?? table.type];
    const isExact = to === "DOUBLE" && isNumericType(own.type) && !own.sqlType && !wideColumns.has(own.name);
    if (from === to || isExact || (from === "DATE" && to === "TIMESTAMP")) continue;
    throw invalidInput(
      `column ${quoted(own.name)} is ${from} in the query, but ${write.dataSource} would read it as ${to}; ` +
        "CAST it to the table's type, or change that type with REPLACE … OVERWRITE ALL",
    );
  }
}

/**
 * Publishes all of the query's rows or none. The plan must have been made without a wait before this call, so that the
 * plan, the rows that it reads and the commits that a replace conflicts with all go by one version of the catalog.
 */
export async function runInsert(
  services: RewriteServices,
  plan: InsertStatement,
  options: InsertOptions,
): Promise<{ version: number; segments: NewSegment[] }> {
  const { catalog } = services;
  const { dataSource, replaces, allowTypeChanges } = plan.write;
  const [startedAt, keys] = [catalog.version(), [] as string[]];
  let isPublishing = false;
  try {
    const job = { ...options, dataSource, keys, maxQueryMemory: plan.queryContext.maxQueryMemory };
    const { segments, wideColumns } = await withContext(services, job, (context) =>
      writeSegments(context, plan, options.onRows),
    );
    options.signal.throwIfAborted();
    isPublishing = true;
    const { version } = await amendKeepingValues(
      services,
      (state) => decidePublication(state, { dataSource, segments, replace: replaces ?? [], startedAt }),
      {
        allowTypeChanges,
        checkAdded: (merged) => segments.length > 0 && requireSameValues(plan.write, wideColumns, merged),
      },
    );
    return { version: version ?? catalog.version(), segments };
  } catch (error) {
    // Segments that a commit may name must stay.
    if (keys.length > 0 && (!isPublishing || isRefusal(error))) await discard(services, keys);
    throw plan.locate(error);
  }
}
