import { z } from "zod";
import { invalidInput } from "../../core/errors.ts";
import { bucketsOf, parseGranularity, type Granularity } from "../../core/granularity.ts";
import { condense, ETERNITY, type Interval } from "../../core/interval.ts";
import { stringifyJson } from "../../core/json.ts";
import { parseInterval } from "../../core/time/iso.ts";
import { TIME_COLUMN, type ColumnType } from "../../core/types.ts";
import { atField, suggestion } from "../../core/validation.ts";
import { isGrouping } from "../../expression/aggregators/grouping.ts";
import { aggregatorColumns, parseAggregator, type Aggregator } from "../../expression/aggregators/index.ts";
import { exprColumns } from "../../expression/ast.ts";
import { parseProjection, type ProjectionSpec } from "../../plan/projections.ts";
import { parseTimestampSpec } from "../rows/timestamps.ts";
import { parseTransformSpec } from "../rows/transforms.ts";
import { parseDimensionsSpec } from "./dimensions.ts";
import { nonEmpty, readOptions, requireDistinct, unparsed } from "./options.ts";

/** `json` is the projection as the user wrote it. */
export type Projection = ProjectionSpec & { json: string };

export type DataSchema = ReturnType<typeof parseDataSchema>;

export const dataSourceName = nonEmpty
  .max(255, "must be at most 255 characters long")
  .refine((name) => !name.startsWith("."), 'must not start with "."')
  .refine((name) => !name.includes("/"), 'must not contain "/"')
  .refine(
    (name) => !/[^\S ]|\p{Cc}/u.test(name),
    "must not contain control characters, or whitespace other than spaces",
  )
  .refine((name) => name.isWellFormed(), "must be valid Unicode");

export function wholeChunks({ start, end }: Interval, granularity: Granularity): Interval {
  const { floor, next } = bucketsOf(granularity);
  return {
    start: start === ETERNITY.start ? start : floor(start),
    end: end === ETERNITY.end ? end : next(floor(end - 1)),
  };
}

function parseGranularitySpec(input: unknown, path: string) {
  const options = readOptions(input, path, {
    type: z.literal("uniform", 'only "uniform" is supported').optional(),
    segmentGranularity: unparsed,
    queryGranularity: unparsed,
    rollup: z.boolean().default(true),
    intervals: z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(z.string()).default([])),
  });
  const segmentGranularity = parseGranularity(options.segmentGranularity ?? "day", `${path}.segmentGranularity`);
  const intervals = options.intervals.map((text, i) => {
    const interval = atField(`${path}.intervals[${i}]`, () => parseInterval(text));
    if (interval.start === interval.end) throw invalidInput(`${path}.intervals[${i}]: the interval is empty`);
    return wholeChunks(interval, segmentGranularity);
  });
  return {
    segmentGranularity,
    queryGranularity: parseGranularity(options.queryGranularity ?? "none", `${path}.queryGranularity`),
    rollup: options.rollup,
    /** Condensed, and widened to whole time chunks. Null takes rows of any time. */
    intervals: intervals.length > 0 ? condense(intervals) : null,
  };
}

function parseMetric(input: unknown, path: string): Aggregator {
  const metric = parseAggregator(input, path);
  if (isGrouping(metric)) throw invalidInput(`${path}: a grouping aggregator has no state to store`);
  if (metric.name === TIME_COLUMN) throw invalidInput(`${path}.name: a metric cannot be named ${TIME_COLUMN}`);
  return metric;
}

/** A projection of a misspelt column would be built, all nulls, and never serve a query. */
export function requireColumns(projection: ProjectionSpec, stored: string[], path: string): void {
  const { virtualColumns, groupingColumns, aggregators, filter } = projection;
  const known = [TIME_COLUMN, ...stored, ...virtualColumns.map(({ name }) => name)];
  const missing = [
    ...groupingColumns.map(({ name }) => name),
    ...virtualColumns.flatMap(({ expr }) => exprColumns(expr)),
    ...aggregators.flatMap(aggregatorColumns),
    ...(filter ? exprColumns(filter) : []),
  ].find((name) => !known.includes(name));
  if (missing !== undefined)
    throw invalidInput(`${path}: ${JSON.stringify(missing)} is not a dimension or metric${suggestion(missing, known)}`);
}

export function parseDataSchema(input: unknown, path: string) {
  const shape = {
    dataSource: dataSourceName,
    timestampSpec: unparsed,
    dimensionsSpec: unparsed,
    transformSpec: unparsed,
    granularitySpec: unparsed,
    metricsSpec: z.array(unparsed).default([]),
    projections: z.array(unparsed).default([]),
  };
  const options = readOptions(input, path, shape, { refused: ["parser", "baseTable"] });
  const timestamp = parseTimestampSpec(options.timestampSpec, `${path}.timestampSpec`);
  const dimensions = parseDimensionsSpec(options.dimensionsSpec ?? {}, `${path}.dimensionsSpec`);
  const metrics = options.metricsSpec.map((metric, i) => parseMetric(metric, `${path}.metricsSpec[${i}]`));
  const stored = [...dimensions.declared, ...metrics].map(({ name }) => name);
  requireDistinct(stored, `${path}.metricsSpec`);

  const projections = options.projections.map((json, i) => {
    const projection = parseProjection(json, `${path}.projections[${i}]`);
    if (dimensions.discovery === null) requireColumns(projection, stored, `${path}.projections[${i}]`);
    return { ...projection, json: stringifyJson(json) };
  });
  requireDistinct(projections, `${path}.projections`);

  const neverDiscovered = [TIME_COLUMN, timestamp.column, ...stored, ...metrics.flatMap(aggregatorColumns)];
  return {
    dataSource: options.dataSource,
    timestamp,
    transform: parseTransformSpec(options.transformSpec ?? {}, `${path}.transformSpec`),
    dimensions: { ...dimensions, exclusions: [...dimensions.exclusions, ...neverDiscovered] },
    metrics,
    /** The input's fields that hold an aggregator's states in base64, as those of a datasource do, with their types. */
    stateFields: new Map<string, ColumnType>(),
    projections,
    ...parseGranularitySpec(options.granularitySpec ?? {}, `${path}.granularitySpec`),
  };
}
