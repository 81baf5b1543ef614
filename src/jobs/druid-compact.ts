// Druid's compact task. One that only merges segments is Thaw's compaction, and one that changes rows reads them again.
import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import { mergeColumns, type SegmentSchema } from "../catalog/schemas.ts";
import { invalidInput } from "../core/errors.ts";
import { bucketsOf, parseGranularity } from "../core/granularity.ts";
import { condense, type Interval } from "../core/interval.ts";
import type { Json } from "../core/json-fields.ts";
import { parseJson } from "../core/json.ts";
import { formatInterval, parseInterval } from "../core/time/iso.ts";
import { isArrayType, JSON_TYPE, TIME_COLUMN, type ColumnSchema } from "../core/types.ts";
import { atField } from "../core/validation.ts";
import { rowLimitOf } from "../ingest/spec.ts";
import { dataSourceName, wholeChunks } from "../ingest/spec/data-schema.ts";
import { readOptions, readType, unparsed } from "../ingest/spec/options.ts";

const SCHEMA_CHANGES = { dimensionsSpec: unparsed, metricsSpec: unparsed, transformSpec: unparsed };
const DRUID_ONLY = {
  ...SCHEMA_CHANGES,
  ioConfig: unparsed,
  granularitySpec: unparsed,
  tuningConfig: unparsed,
  context: unparsed,
};

export const isDruidCompaction = (task: Json): boolean =>
  task.type === "compact" && Object.keys(DRUID_ONLY).some((key) => key in task);

export type DruidCompaction = ReturnType<typeof parseDruidCompaction>;

function intervalIn(ioConfig: unknown): string {
  const others = { ignored: ["type", "dropExisting", "allowNonAlignedInterval"] };
  const { inputSpec } = readOptions(ioConfig, "ioConfig", { inputSpec: unparsed }, others);
  readType(inputSpec, "ioConfig.inputSpec", { interval: true });
  return readOptions(
    inputSpec,
    "ioConfig.inputSpec",
    { interval: z.string() },
    { ignored: ["type", "sha256OfSortedSegmentIds"] },
  ).interval;
}

export function parseDruidCompaction(task: unknown) {
  const shape = {
    ...DRUID_ONLY,
    dataSource: dataSourceName,
    interval: z.string().optional(),
    segmentGranularity: unparsed,
    projections: unparsed,
    dryRun: z.boolean().optional(),
  };
  const others = {
    ignored: ["type", "id", "groupId", "resource", "compactionRunner"],
    refused: ["segments", "dimensions"],
  };
  const { ioConfig, granularitySpec, ...options } = readOptions(task, "", shape, others);
  const granularities = { segmentGranularity: unparsed, queryGranularity: unparsed, rollup: z.boolean().optional() };
  const interval = ioConfig === undefined ? options.interval : intervalIn(ioConfig);
  if (interval === undefined) throw invalidInput("ioConfig.inputSpec.interval: is required");
  return {
    ...options,
    ...readOptions(granularitySpec ?? {}, "granularitySpec", granularities, { ignored: ["type"] }),
    interval,
  };
}

export const changesRows = ({
  dimensionsSpec,
  metricsSpec,
  transformSpec,
  queryGranularity,
  rollup,
}: DruidCompaction): boolean =>
  [dimensionsSpec, metricsSpec, transformSpec, queryGranularity, rollup].some((option) => option !== undefined);

export function asCompaction({
  dataSource,
  interval,
  segmentGranularity,
  projections,
  tuningConfig,
  dryRun,
}: DruidCompaction): Json {
  const maxRowsPerSegment = rowLimitOf(tuningConfig ?? {}, "tuningConfig");
  return { type: "compact", dataSource, interval, segmentGranularity, projections, maxRowsPerSegment, dryRun };
}

function dimensionOf({ name, type, sqlType }: ColumnSchema): Json {
  if (sqlType) return { name, type: sqlType, ...(sqlType !== "BOOLEAN" && { format: "millis" }) };
  if (isArrayType(type)) return { name, type: "auto", castToType: type };
  return type === JSON_TYPE ? { name, type: "json" } : { name, type, multiValueHandling: "array" };
}

const CHUNK_SIZES = [
  "minute",
  "five_minute",
  "ten_minute",
  "fifteen_minute",
  "thirty_minute",
  "hour",
  "six_hour",
  "eight_hour",
  "day",
  "week",
  "month",
  "quarter",
  "year",
  "all",
];

function granularityOf(chunks: Interval[]): string {
  const found = CHUNK_SIZES.find((name) => {
    const { floor, next } = bucketsOf(parseGranularity(name, ""));
    return chunks.every(({ start, end }) => floor(start) === start && next(start) === end);
  });
  if (found) return found;
  throw invalidInput("granularitySpec.segmentGranularity: is required, since the segments have no one granularity");
}

/** The newest of each name. */
const distinct = <T extends { name?: unknown }>(items: T[]): T[] =>
  items.filter((item, i) => items.findIndex(({ name }) => name === item.name) === i);

/** What the segments agree on, or else the choice that merges no rows. */
function rollupOf(schemas: SegmentSchema[]) {
  const granularities = new Set(schemas.map(({ metadata }) => JSON.stringify(metadata.queryGranularity)));
  return {
    queryGranularity: granularities.size === 1 ? schemas[0]!.metadata.queryGranularity : "none",
    rollup: schemas.every(({ metadata }) => metadata.rollup),
  };
}

/** The task that reads the interval's time chunks and replaces them. What it leaves open stays as the segments have it. */
export function asReindexing(catalog: Catalog, compaction: DruidCompaction): Json {
  const { dataSource, transformSpec, tuningConfig, context, dryRun } = compaction;
  const asked = atField("interval", () => parseInterval(compaction.interval));
  const chunks = catalog.overlapping(dataSource, [asked]).map(({ segment }) => segment.interval);
  if (chunks.length === 0) throw invalidInput(`${JSON.stringify(dataSource)} has no segment in ${compaction.interval}`);
  const segmentGranularity = compaction.segmentGranularity ?? granularityOf(chunks);
  const covered = condense(chunks);
  const span = wholeChunks(
    { start: covered[0]!.start, end: covered.at(-1)!.end },
    parseGranularity(segmentGranularity, "segmentGranularity"),
  );
  const fingerprints = new Set(
    catalog
      .descriptors(dataSource, [span])
      .map(({ segment }) => segment.schema)
      .reverse(),
  );
  const schemas = [...fingerprints].map(catalog.schemaOf);
  const storedMetrics = distinct(schemas.flatMap(({ metadata }) => metadata.aggregators));
  const metricsSpec = compaction.metricsSpec ?? storedMetrics;
  const metricNames = [...storedMetrics, ...([metricsSpec].flat() as Json[])].map((metric) => metric?.name);
  const dimensions = mergeColumns(schemas).filter(({ name }) => name !== TIME_COLUMN && !metricNames.includes(name));
  const stored = rollupOf(schemas);
  const { queryGranularity = stored.queryGranularity, rollup = stored.rollup } = compaction;
  const dataSchema = {
    dataSource,
    timestampSpec: { column: TIME_COLUMN, format: "millis" },
    dimensionsSpec: compaction.dimensionsSpec ?? { dimensions: dimensions.map(dimensionOf) },
    metricsSpec,
    transformSpec,
    projections:
      compaction.projections ??
      distinct(schemas.flatMap(({ projections }) => projections)).map(({ spec }) => parseJson(spec)),
    granularitySpec: { segmentGranularity, queryGranularity, rollup, intervals: [formatInterval(span)] },
  };
  const ioConfig = { inputSource: { type: "druid", dataSource, interval: formatInterval(span) }, dropExisting: true };
  return { type: "index_parallel", spec: { dataSchema, ioConfig, tuningConfig }, context, dryRun };
}
