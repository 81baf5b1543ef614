// From the parsed rows of one time chunk to segments.
import type { NewSegment } from "../../catalog/publication.ts";
import { dictionarySize, entryReader, findColumn, ownBuffers } from "../../core/batch.ts";
import type { Batch, BatchColumn, LongData } from "../../core/batch.ts";
import { bucketsOf, granularityToJson } from "../../core/granularity.ts";
import type { Interval } from "../../core/interval.ts";
import { indexesBelow } from "../../core/search.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import { TIME_COLUMN, type ColumnSchema, type OrderBy } from "../../core/types.ts";
import { atField } from "../../core/validation.ts";
import { storedInputs } from "../../cursor/table-columns.ts";
import { aggregateBatch } from "../../engine/aggregate-batch.ts";
import { renameColumns, sliceBatch } from "../../engine/batches.ts";
import { ascending, sortBatch } from "../../engine/sort.ts";
import {
  aggregatorColumns,
  aggregatorToJson,
  combiningAggregator,
  resultType,
  type Aggregator,
} from "../../expression/aggregators/index.ts";
import { exprColumns } from "../../expression/ast.ts";
import { hashOfState, isHashedType } from "../../expression/sketches/stored-hashes.ts";
import { longBounds, withArena } from "../../kernels/arena.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import type { ParseHints, SegmentMetadata } from "../../segment/header.ts";
import { writeSegment, type TableInput } from "../../segment/write.ts";
import { subcolumnName } from "../rows/subcolumns.ts";
import { DATE_ORDERS } from "../rows/written-dates.ts";
import type { JobSpec } from "../spec.ts";
import type { Projection } from "../spec/data-schema.ts";
import type { Dimension } from "../spec/dimensions.ts";
import { lazyTableOf, materialize, type LazyTable } from "./lazy-table.ts";
import { mergeSubcolumns } from "./merge-subcolumns.ts";
import { sortedColumns } from "./order.ts";

/** A declared or discovered dimension. */
export type PlannedDimension = Dimension & {
  /** Whether a segment stores the column even if all of its values there are null. */
  keepEmpty: boolean;
  /** The column's type depends on its values, and the input has no value for it. */
  isUntyped: boolean;
};

export type BuiltSegment = { record: Omit<NewSegment, "id" | "key">; parts: Uint8Array[] };

/** How a table's rows become segments. `order` may name columns that the table lacks. */
export type SegmentLayout = {
  metadata: SegmentMetadata;
  order: string[];
  /** The columns that never get a bitmap index. */
  unindexed: string[];
  projections: Projection[];
  maxRowsPerSegment: number;
  blockRows: number;
};

const ascendingBy = (columns: string[]): OrderBy[] => columns.map((column) => ({ column, descending: false }));

/** Merges the rows that are equal in every column but the metrics' states, which `stateName` finds. */
function rollUp(batch: Batch, metrics: Aggregator[], stateName: (name: string) => string): Batch {
  const aggregators = metrics.map((metric) => combiningAggregator({ ...metric, name: stateName(metric.name) }));
  const keys = batch.columns.map(({ name }) => name).filter((key) => !aggregators.some(({ name }) => name === key));
  return aggregateBatch(batch, { keys, aggregators });
}

/** Rolls up parsed rows while their dimensions are still subcolumns. */
export const rollUpSubcolumns = (batch: Batch, metrics: Aggregator[]): Batch =>
  rollUp(batch, metrics, (name) => subcolumnName("metric", name));

/** Float aggregators work in doubles, but their columns are FLOAT, as in Druid. */
function storedMetric(column: BatchColumn, metric: Aggregator): BatchColumn {
  if (column.data.kind !== "double" || resultType(metric) !== "FLOAT") return column;
  return { ...column, type: "FLOAT", data: { ...column.data, values: column.data.values.map(Math.fround) } };
}

/** Rolls up rows that were read from segments, into the same columns. */
export function rollUpStored(table: Batch, metrics: Aggregator[]): Batch {
  const rolledUp = rollUp(table, metrics, (name) => name);
  const columns = table.columns.map(({ name }) => {
    const [column, metric] = [findColumn(rolledUp, name)!, metrics.find((other) => other.name === name)];
    return metric ? storedMetric(column, metric) : column;
  });
  return { rows: rolledUp.rows, columns };
}

/** The columns that segments store, rolled up but not yet sorted. Only rolling up needs all of them at once. */
export function baseTable(parsed: LazyTable, jobSpec: JobSpec, dimensions: PlannedDimension[]): LazyTable {
  const metrics = new Map(jobSpec.metrics.map((metric) => [metric.name, metric]));
  const planned = new Map(dimensions.map((dimension) => [dimension.name, dimension]));
  const read: LazyTable["read"] = (name) => {
    if (metrics.has(name)) return { ...parsed.read(subcolumnName("metric", name))!, name };
    const dimension = planned.get(name);
    if (!dimension) return name === TIME_COLUMN ? parsed.read(name) : undefined;
    const { column, isEmpty } = mergeSubcolumns(parsed, dimension);
    return isEmpty && !dimension.keepEmpty ? undefined : column;
  };
  const settled = { rows: parsed.rows, names: [TIME_COLUMN, ...planned.keys(), ...metrics.keys()], read };
  const table = jobSpec.rollup ? lazyTableOf(rollUp(materialize(settled), jobSpec.metrics, (name) => name)) : settled;
  return {
    ...table,
    read: (name) => (metrics.has(name) ? storedMetric(table.read(name)!, metrics.get(name)!) : table.read(name)),
  };
}

function projectionTable(base: Batch, projection: Projection, unindexed: string[]): TableInput {
  const { name, json, timeColumn, groupingColumns, aggregators, virtualColumns, filter } = projection;
  const keys = groupingColumns.map((column) => column.name);
  const grouped = atField(`projection ${JSON.stringify(name)}`, () =>
    aggregateBatch(base, { keys, aggregators, virtualColumns, filter }),
  );
  const storedName = (column: string): string => (column === timeColumn ? TIME_COLUMN : column);
  const order = keys.map(storedName);
  return {
    batch: sortBatch(renameColumns(grouped, storedName), order.map(ascending)),
    ordering: ascendingBy(order),
    indexed: order.filter((column) => !unindexed.includes(column)),
    projection: { name, spec: json },
  };
}

const parseHintsOf = ({ timestamp, format }: JobSpec): ParseHints => ({
  timeColumn: [timestamp.column],
  timeZone: timestamp.timeZone === "UTC" ? [] : [timestamp.timeZone],
  dateOrder: DATE_ORDERS.filter((order) => order === timestamp.format),
  numerals: "numerals" in format && format.numerals !== "unsure" ? [format.numerals] : [],
});

function metadataOf(jobSpec: JobSpec, dimensions: PlannedDimension[]): SegmentMetadata {
  const { metrics, queryGranularity, rollup, timestamp } = jobSpec;
  const untyped = dimensions.filter(({ isUntyped }) => isUntyped).map(({ name }) => name);
  const sqlTypes = dimensions.flatMap((dimension) =>
    dimension.kind === "sql" ? [{ name: dimension.name, sqlType: dimension.sqlType }] : [],
  );
  const missingValue = timestamp.missingValue === null ? null : formatTimestamp(timestamp.missingValue);
  return {
    aggregators: metrics.map((metric) => aggregatorToJson(combiningAggregator(metric))),
    queryGranularity: granularityToJson(queryGranularity),
    rollup,
    timestampSpec: {
      column: timestamp.column,
      format: timestamp.format,
      missingValue,
      ...(timestamp.timeZone !== "UTC" && { timeZone: timestamp.timeZone }),
    },
    habits: parseHintsOf(jobSpec),
    ...(untyped.length > 0 && { untyped }),
    ...(sqlTypes.length > 0 && { sqlTypes }),
  };
}

export function timeBounds({ values }: LongData): { minTime: number; maxTime: number } {
  const [min, max] = withArena((arena) => longBounds(arena.copyIn(values), values.length));
  return { minTime: Number(min), maxTime: Number(max) };
}

const inputsOf = ({ groupingColumns, aggregators, filter, virtualColumns }: Projection): string[] =>
  storedInputs(
    [
      ...groupingColumns.map(({ name }) => name),
      ...aggregators.flatMap(aggregatorColumns),
      ...(filter ? exprColumns(filter) : []),
    ],
    virtualColumns,
  );

/** Sketches of different hashes differ in their first bytes, so the ends of the sorted dictionary show whether it has two. */
function hashesIn({ name, type, data }: BatchColumn): NonNullable<SegmentMetadata["sketchHashes"]> {
  if (!isHashedType(type) || data.kind !== "coded") return [];
  const [entry, last] = [entryReader(data.dictionary), dictionarySize(data.dictionary) - 1];
  const hashes = (last > 0 ? [1, last] : []).map((id) => hashOfState(type, entry(id) as Uint8Array));
  return [...new Set(hashes)].map((hash) => ({ name, hash }));
}

/** Writes the sorted columns one at a time, and keeps in memory only those that projections need. */
function segmentOf(
  { rows, columns }: TableInput["batch"],
  indexed: string[],
  interval: Interval,
  layout: SegmentLayout,
): BuiltSegment {
  const { projections, unindexed, blockRows } = layout;
  // The list fills as columns are written, which is before the header is.
  const metadata: SegmentMetadata = { ...layout.metadata, sketchHashes: [] };
  const projected = new Set(projections.flatMap(inputsOf));
  const [schemas, kept]: [ColumnSchema[], BatchColumn[]] = [[], []];
  let bounds: ReturnType<typeof timeBounds> | undefined;
  function* noted(): Generator<BatchColumn> {
    for (const column of columns) {
      const { name, type, multiValue, data } = column;
      schemas.push({ name, type, multiValue });
      if (name === TIME_COLUMN) bounds = timeBounds(data as LongData);
      metadata.sketchHashes!.push(...hashesIn(column));
      yield column;
      if (projected.has(name)) kept.push(column);
      else discardBuffers(ownBuffers([{ rows, columns: [column] }]));
    }
  }
  function* tables(): Generator<TableInput> {
    yield { batch: { rows, columns: noted() }, ordering: ascendingBy(layout.order), indexed, projection: null };
    for (const projection of projections) yield projectionTable({ rows, columns: kept }, projection, unindexed);
  }
  const { parts, ...sizes } = writeSegment({ interval, metadata, tables: tables() }, { blockRows });
  const schema = {
    columns: schemas,
    metadata,
    projections: projections.map(({ name, json }) => ({ name, spec: json })),
  };
  return { record: { interval, rows, ...sizes, ...bounds!, schema }, parts };
}

/** The rows are sorted before they are cut at `maxRowsPerSegment`, so the segments do not overlap in that order. */
export function splitIntoSegments(table: LazyTable, interval: Interval, layout: SegmentLayout): BuiltSegment[] {
  const [{ rows }, { maxRowsPerSegment: most }] = [table, layout];
  const [columns, count] = [sortedColumns(table, layout.order), Math.ceil(rows / most)];
  const indexed = table.names.filter((name) => !layout.unindexed.includes(name));
  if (count === 1) return [segmentOf({ rows, columns }, indexed, interval, layout)];
  const whole = { rows, columns: [...columns] };
  return indexesBelow(count).map((i) =>
    segmentOf(sliceBatch(whole, i * most, (i + 1) * most), indexed, interval, layout),
  );
}

export function buildSegments(
  parsed: LazyTable,
  chunk: number,
  jobSpec: JobSpec,
  dimensions: PlannedDimension[],
): BuiltSegment[] {
  const interval = { start: chunk, end: bucketsOf(jobSpec.segmentGranularity).next(chunk) };
  return splitIntoSegments(baseTable(parsed, jobSpec, dimensions), interval, {
    metadata: metadataOf(jobSpec, dimensions),
    order: dimensions.map(({ name }) => name).toSpliced(jobSpec.dimensions.timePosition, 0, TIME_COLUMN),
    unindexed: dimensions.filter(({ indexed }) => !indexed).map(({ name }) => name),
    projections: jobSpec.projections,
    maxRowsPerSegment: jobSpec.maxRowsPerSegment,
    blockRows: jobSpec.blockRows,
  });
}
