// From how Druid made a segment's rows to how Thaw stores them, so that later appends and compactions treat them alike.
import { ThawError } from "../../core/errors.ts";
import { granularityToJson, parseGranularity } from "../../core/granularity.ts";
import type { Json } from "../../core/json-fields.ts";
import { stringifyJson } from "../../core/json.ts";
import { isNumericType, TIME_COLUMN } from "../../core/types.ts";
import {
  aggregatorToJson,
  combiningAggregator,
  parseAggregator,
  stateType,
} from "../../expression/aggregators/index.ts";
import { parseProjection } from "../../plan/projections.ts";
import { MAX_BLOCK_ROWS } from "../../segment/write.ts";
import type { SegmentLayout } from "../build/segments.ts";
import type { OpenColumn } from "../druid/column.ts";
import type { DruidMetadata } from "../druid/segment.ts";
import type { Projection } from "../spec/data-schema.ts";

export type Columns = Map<string, Omit<OpenColumn, "read">>;

/** Names that Druid has only for merging stored values. */
const MERGING_TYPES = new Map([
  ["stringFirstFold", "stringFirst"],
  ["stringLastFold", "stringLast"],
  ["sketchMerge", "thetaSketch"],
  ["sketchBuild", "thetaSketch"],
]);

/** Undefined if Thaw lacks the aggregator, or if the column does not hold its states. */
function metricOf(json: Json, columns: Columns): Json | undefined {
  try {
    const type = MERGING_TYPES.get(String(json.type)) ?? json.type;
    const metric = combiningAggregator(parseAggregator({ ...json, type }, "aggregators"));
    const [stored, state] = [columns.get(metric.name)!.type, stateType(metric)];
    return stored === state || (isNumericType(stored) && isNumericType(state)) ? aggregatorToJson(metric) : undefined;
  } catch (error) {
    if (error instanceof ThawError) return undefined;
    throw error;
  }
}

/**
 * Druid's order as far as Thaw sorts alike, so that no row moves. But columns before the time are the user's choice, and
 * all stay. Segments that state no order are sorted by time.
 */
function orderOf({ ordering }: DruidMetadata, columns: Columns): string[] {
  const keys = [...(ordering ?? []).map(({ columnName }) => columnName), TIME_COLUMN];
  const order = [...new Set(keys)].filter((name) => columns.has(name));
  const unlike = order.findIndex((name, i) => i > order.indexOf(TIME_COLUMN) && !columns.get(name)!.sortsAlike);
  return unlike < 0 ? order : order.slice(0, unlike);
}

/** Thaw builds a projection again from the segment's rows. */
export function projectionOf({
  name,
  virtualColumns,
  filter,
  groupingColumns,
  aggregators,
}: DruidMetadata["projections"][number]): Projection {
  const spec = {
    type: "aggregate",
    name,
    virtualColumns,
    ...(filter && { filter }),
    groupingColumns: groupingColumns ?? [],
    aggregators,
  };
  return { ...parseProjection(spec, ""), json: stringifyJson(spec) };
}

/** `unmergeable` names the metrics that Thaw cannot merge. With any, a segment no longer counts as rolled up. */
export function layoutOf(druid: DruidMetadata, columns: Columns, projections: Projection[]) {
  const given = druid.aggregators.filter(({ name }) => columns.has(String(name)));
  const metrics = given.map((json) => metricOf(json, columns));
  const unmergeable = given.filter((_, i) => !metrics[i]).map(({ name }) => String(name));
  const layout: SegmentLayout = {
    metadata: {
      aggregators: metrics.filter((metric) => metric !== undefined),
      queryGranularity: granularityToJson(parseGranularity(druid.queryGranularity ?? "none", "queryGranularity")),
      rollup: druid.rollup === true && unmergeable.length === 0,
      timestampSpec: druid.timestampSpec ?? null,
    },
    order: orderOf(druid, columns),
    unindexed: [...columns].filter(([, { isUnindexed }]) => isUnindexed).map(([name]) => name),
    projections,
    maxRowsPerSegment: Number.MAX_SAFE_INTEGER,
    blockRows: MAX_BLOCK_ROWS,
  };
  return { layout, unmergeable };
}
