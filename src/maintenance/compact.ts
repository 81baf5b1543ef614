import { z } from "zod";
import { invalidInput } from "../core/errors.ts";
import { estimateBucketCount, parseGranularity } from "../core/granularity.ts";
import { ETERNITY } from "../core/interval.ts";
import { parseJson, stringifyJson } from "../core/json.ts";
import { isComplexType, type ColumnSchema } from "../core/types.ts";
import { suggestion, validate } from "../core/validation.ts";
import { requireFewSegments } from "../ingest/build/plan.ts";
import { requireColumns, wholeChunks } from "../ingest/spec/data-schema.ts";
import { requireDistinct } from "../ingest/spec/options.ts";
import { parseProjection } from "../plan/projections.ts";
import { chunksOf, isSettled, planChunk, type Chunk, type Target } from "./compact-plan.ts";
import { dataSourceName, intervalField, requestSchema, type MaintenanceKind } from "./kind.ts";
import { inputsIn, totalRows, type RewriteInput } from "./rewrite-inputs.ts";
import { countRows, EVERY_ROW } from "./rewrite-rows.ts";
import { rewriteUnit, type RewriteContext, type Unit } from "./rewrite-unit.ts";
import { mapSome, readShape, runRewrite, type RewriteReport, type RewriteServices, type Swap } from "./rewrite.ts";

export type CompactRequest = ReturnType<typeof parse>;

export type CompactReport = { type: "compact" } & RewriteReport;

const schema = requestSchema("compact", {
  dataSource: dataSourceName,
  interval: intervalField,
  maxRowsPerSegment: z.int().positive().optional(),
  segmentGranularity: z.unknown().optional(),
  sortOrder: z.array(z.string()).default([]),
  projections: z.array(z.unknown()).default([]),
  dropProjections: z.array(z.string()).default([]),
});

function parse(input: unknown) {
  const request = validate(schema, input, "");
  const projections = request.projections.map((json, index) => ({
    name: parseProjection(json, `projections[${index}]`).name,
    spec: stringifyJson(json),
  }));
  requireDistinct(request.sortOrder, "sortOrder");
  requireDistinct([...projections.map(({ name }) => name), ...request.dropProjections], "projections");
  const granularity = request.segmentGranularity ?? null;
  const segmentGranularity = granularity === null ? null : parseGranularity(granularity, "segmentGranularity");
  const { interval } = request;
  return {
    ...request,
    interval:
      segmentGranularity && interval.start < interval.end ? wholeChunks(interval, segmentGranularity) : interval,
    maxRowsPerSegment: request.maxRowsPerSegment ?? null,
    segmentGranularity,
    projections,
  };
}

function checkColumns({ sortOrder, projections }: Target, columns: readonly ColumnSchema[]): void {
  const names = columns.map(({ name }) => name);
  for (const [index, name] of sortOrder.entries()) {
    const [path, type] = [`sortOrder[${index}]`, columns[names.indexOf(name)]?.type];
    if (!type) throw invalidInput(`${path}: there is no column ${JSON.stringify(name)}${suggestion(name, names)}`);
    if (isComplexType(type)) throw invalidInput(`${path}: ${JSON.stringify(name)} is ${type}, which has no order`);
  }
  for (const [index, { spec }] of projections.entries()) {
    const path = `projections[${index}]`;
    requireColumns(parseProjection(parseJson(spec), path), names, path);
  }
}

/** How many segments splitting the chunk's inputs may add. */
function mostAdded({ interval, inputs }: Chunk, { segmentGranularity, maxRowsPerSegment }: Target): number {
  const rows = totalRows(inputs);
  const chunks = segmentGranularity ? estimateBucketCount(segmentGranularity, interval) : 1;
  return Math.min(rows, Math.max(chunks, Math.ceil(rows / (maxRowsPerSegment ?? rows)))) - 1;
}

/** Counts the rows to find out whether the segment's hidden intervals are empty, as after an earlier compaction. */
async function withGapsChecked({ execution }: RewriteContext, input: RewriteInput): Promise<RewriteInput> {
  if (input.isWhole) return input;
  const rows = await countRows(execution, input, { ...EVERY_ROW, intervals: [ETERNITY] });
  return { ...input, isWhole: rows === input.segment.rows };
}

async function planUnits(context: RewriteContext, chunks: readonly Chunk[], target: Target): Promise<Unit[]> {
  const open = chunks.filter((chunk) => !isSettled(chunk, target));
  const units = await mapSome(context, open, async (chunk) => {
    const shapes = await mapSome(context, chunk.inputs, (input) => readShape(context, input));
    return planChunk(chunk, shapes, target, context.limits.buildBytes);
  });
  return units.flat();
}

/**
 * How large a segment comes out is known only once it is built: rollup shrinks it, and a split leaves parts that may
 * go together. So chunks with new segments are planned again until nothing is left to do, and a second job finds none.
 */
export async function compactAll(
  context: RewriteContext,
  found: RewriteInput[],
  request: CompactRequest,
  onProgress: (done: number, total: number) => void,
): Promise<Swap> {
  const inputs = await mapSome(context, found, (input) => withGapsChecked(context, input));
  const chunks = chunksOf(inputs, request);
  requireFewSegments(chunks.reduce((sum, chunk) => sum + mostAdded(chunk, request), 0));
  let units = await planUnits(context, chunks, request);
  if (request.dryRun) return { remove: units.flatMap((unit) => unit.inputs), add: [] };

  const [removed, made] = [new Set<RewriteInput>(), new Set<RewriteInput>()];
  let [done, total] = [0, 0];
  while (units.length > 0) {
    const read = units.flatMap((unit) => unit.inputs);
    onProgress(done, (total += totalRows(read)));
    const written = await mapSome(context, units, async (unit) => {
      const segments = await rewriteUnit(context, unit);
      onProgress((done += totalRows(unit.inputs)), total);
      return segments;
    });
    const fresh = new Set(written.flat());
    for (const input of read) removed.add(input);
    for (const input of fresh) made.add(input);
    const remaining = [...inputs, ...made].filter((input) => !removed.has(input));
    const changed = chunksOf(remaining, request).filter((chunk) => chunk.inputs.some((input) => fresh.has(input)));
    units = await planUnits(context, changed, request);
  }
  return { remove: [...removed], add: [...made].filter((input) => !removed.has(input)) };
}

export const compact: MaintenanceKind<CompactRequest, CompactReport, RewriteServices> = {
  parse,

  async run(services, request, options) {
    const { type, dataSource, interval } = request;
    const report = await runRewrite(services, request, options, (context) => {
      checkColumns(request, services.catalog.columnsOf(dataSource));
      return compactAll(context, inputsIn(services.catalog, dataSource, interval), request, options.onProgress);
    });
    return { type, ...report };
  },
};
