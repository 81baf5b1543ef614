// Reads a rewrite's input rows through the query engine.
import { partsIn } from "../catalog/intervals.ts";
import type { SegmentRecord, VisiblePart } from "../catalog/segments.ts";
import { batchBytes, cellReader, type Batch } from "../core/batch.ts";
import type { Interval } from "../core/interval.ts";
import { TIME_COLUMN, type ColumnSchema } from "../core/types.ts";
import { withRows } from "../engine/aggregation/buckets.ts";
import { openBatch, type BatchRef } from "../engine/exchange/batch-ref.ts";
import type { Execution } from "../execution/execution.ts";
import { runOnSegments } from "../execution/run-stage.ts";
import type { QueryDescriptor } from "../execution/source.ts";
import { parseQuery } from "../native/parse/index.ts";
import { planNative } from "../native/plan.ts";
import type { RowSteps, Stage } from "../plan/stage.ts";
import type { RewriteInput } from "./rewrite-inputs.ts";

/** Chooses the rows for which `filter` is true; all of them if it is null. */
export type RowChoice = Pick<RowSteps, "filter" | "virtualColumns"> & { sparseColumns: ColumnSchema[] };

export const EVERY_ROW: RowChoice = { filter: null, virtualColumns: [], sparseColumns: [] };

const planned = (query: object): Stage =>
  planNative(
    parseQuery({ dataSource: "-", intervals: ["1970/1971"], context: { noProjections: true }, ...query }) as never,
    { describe: () => [], rowCount: () => 0 },
  ).stage;

const SCAN = planned({ queryType: "scan" }) as Stage<"rows">;
const COUNT = planned({ queryType: "groupBy", granularity: "all", aggregations: [{ type: "count", name: "rows" }] });

const EXTENT = planned({
  queryType: "groupBy",
  granularity: "all",
  aggregations: [
    { type: "count", name: "rows" },
    { type: "longMin", name: "minTime", fieldName: TIME_COLUMN },
    { type: "longMax", name: "maxTime", fieldName: TIME_COLUMN },
  ],
});

/** The segments are passed to the stage, so its source names no table. */
const choosing = (stage: Stage, { filter, virtualColumns, sparseColumns }: RowChoice): Stage => ({
  ...stage,
  filter,
  virtualColumns,
  source: { kind: "table", tables: [], intervals: [], sparseColumns },
});

function queryDescriptors({ segment }: VisiblePart, intervals: readonly Interval[]): QueryDescriptor[] {
  const { minTime, maxTime } = segment;
  return intervals.map((interval) => ({ segment, interval, minTime, maxTime, segmentId: () => null }));
}

async function* batchesOf(execution: Execution, stage: Stage, descriptors: QueryDescriptor[]): AsyncGenerator<Batch> {
  for await (const ref of runOnSegments(execution, stage, descriptors) as AsyncGenerator<BatchRef>)
    if (ref.rows > 0) yield openBatch((await execution.take([ref]))[0]!);
}

/** Reads only the columns and blocks that the choice needs. */
export async function countRows(
  execution: Execution,
  input: RewriteInput,
  choice: RowChoice & { intervals: Interval[] },
): Promise<number> {
  const intervals = input.visible.flatMap((interval) => partsIn(interval, choice.intervals));
  const descriptors = withRows(queryDescriptors(input, intervals));
  if (descriptors.length === 0) return 0;
  let rows = 0;
  for await (const batch of batchesOf(execution, choosing(COUNT, choice), descriptors))
    rows += Number(cellReader(batch.columns.at(-1)!.data)(0));
  return rows;
}

/** Without rows, the times mean nothing. */
export type RowExtent = Pick<SegmentRecord, "rows" | "minTime" | "maxTime">;

export async function measureRows(execution: Execution, part: VisiblePart): Promise<RowExtent> {
  const descriptors = withRows(queryDescriptors(part, part.visible));
  let [rows, minTime, maxTime] = [0, 0, 0];
  for await (const { columns } of batchesOf(execution, choosing(EXTENT, EVERY_ROW), descriptors))
    [rows = 0, minTime = 0, maxTime = 0] = columns.slice(-3).map(({ data }) => Number(cellReader(data)(0)));
  return { rows, minTime, maxTime };
}

/** The chosen rows of the inputs, in order, about `groupBytes` at a time. */
export async function* readRows(
  execution: Execution,
  inputs: readonly RewriteInput[],
  choice: RowChoice,
  groupBytes: number,
): AsyncGenerator<Batch[]> {
  const descriptors = inputs.flatMap((input) => queryDescriptors(input, input.visible));
  const names = new Set(inputs.flatMap(({ segment }) => segment.schema.columns.map(({ name }) => name)));
  const sink = { ...SCAN.sink, outputs: [...names].map((name) => ({ name, column: name })) };
  let [group, bytes] = [[] as Batch[], 0];
  for await (const batch of batchesOf(execution, choosing({ ...SCAN, sink }, choice), descriptors)) {
    group.push(batch);
    if ((bytes += batchBytes(batch)) < groupBytes) continue;
    yield group;
    [group, bytes] = [[], 0];
  }
  if (group.length > 0) yield group;
}
