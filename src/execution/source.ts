// The segments that a stage reads.
import type { SegmentRecord } from "../catalog/index.ts";
import { ThawError } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import { formatTimestamp } from "../core/time/iso.ts";
import type { DataSpan } from "../engine/aggregation/buckets.ts";
import { withDistinctKeys } from "../engine/aggregation/distinct.ts";
import type { SegmentSource } from "../loader/index.ts";
import type { Sink, Stage } from "../plan/stage.ts";
import type { Execution, QueryServices } from "./execution.ts";
import { withKnownTimeBounds } from "./time-bounds.ts";

export type QueryDescriptor = DataSpan & {
  segment: SegmentSource & { rows: number };
  /** In Druid's form; null for a segment that is not yet in a table. */
  segmentId: () => string | null;
};

export const druidSegmentId = (dataSource: string, { id, interval }: SegmentRecord): string =>
  `${dataSource}_${formatTimestamp(interval.start)}_${formatTimestamp(interval.end)}_${id}`;

export function tableDescriptors({ snapshot }: Execution, name: string, intervals: Interval[]): QueryDescriptor[] {
  return snapshot.descriptors(name, intervals).map(({ segment, interval }) => ({
    segment: { ...segment, hasProjections: snapshot.schemaOf(segment.schema).projections.length > 0 },
    interval,
    minTime: segment.minTime,
    maxTime: segment.maxTime,
    isStreamed: segment.isStreamed,
    segmentId: () => druidSegmentId(name, segment),
  }));
}

/** A projection may hold the very sets that a distinct count asks for, which is cheaper than grouping by their values. */
function hasDistinctProjection({ snapshot }: Execution, tables: string[]): boolean {
  return tables.some((name) =>
    snapshot.schemasOf(name).some(({ projections }) => projections.some(({ spec }) => spec.includes("distinctCount"))),
  );
}

/** A module is found by this node's settings, never by a path in a message. */
export function withOwnEngine({ engines }: QueryServices, sink: Sink): Sink {
  if (sink.kind !== "custom") return sink;
  const modulePath = engines.get(sink.engine);
  if (modulePath === undefined) throw new ThawError("unavailable", `this node has no engine "${sink.engine}"`);
  return { ...sink, modulePath };
}

/** The stage as it will run on this node, and the segments that it reads if its source is still a table. */
export function resolveStage(execution: Execution, given: Stage): { stage: Stage; descriptors: QueryDescriptor[] } {
  const { source } = given;
  const tables = source.kind === "table" ? source.tables : [];
  const isProbing = "probes" in given.sink;
  const countsDistinct =
    !isProbing &&
    given.sink.kind === "aggregate" &&
    given.sink.aggregators.some(({ type }) => type === "distinctCount");
  const sink =
    countsDistinct && !hasDistinctProjection(execution, tables)
      ? withDistinctKeys(given as Stage<"aggregate">)
      : withOwnEngine(execution.services, given.sink);
  const descriptors =
    source.kind === "table" ? tables.flatMap((name) => tableDescriptors(execution, name, source.intervals)) : [];
  return isProbing ? { stage: given, descriptors } : withKnownTimeBounds({ ...given, sink }, descriptors);
}
