// Final rows in the JSON that Druid answers with. A batch's first column is the timestamp.
import { cellReader, type Batch, type LongData } from "../../core/batch.ts";
import { granularityZone } from "../../core/granularity.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import type { NativeQuery } from "../../query/model.ts";
import type { EncodedRows, ResultRows } from "../engine.ts";
import type { ScannedRows } from "../scan/encode.ts";
import { arrayTemplate, jsonCells, objectTemplate, timeCells } from "../text/json-cells.ts";
import { buildText, type RowTemplate } from "../text/text-builder.ts";

export type AggregatingQuery = NativeQuery<"timeseries" | "topN" | "groupBy" | "search">;

function outputsTemplate({ columns: [, ...outputs] }: Batch): RowTemplate {
  return objectTemplate(
    outputs.map(({ name }) => name),
    outputs.map(jsonCells),
  );
}

function rowTemplate(batch: Batch, query: AggregatingQuery): RowTemplate {
  if (query.queryType === "groupBy" && query.context.resultAsArray) {
    return arrayTemplate(batch.columns.slice(query.granularity.type === "all" ? 1 : 0).map(jsonCells));
  }
  const time = batch.columns[0]!;
  const timestamp = query.context.serializeDateTimeAsLong
    ? jsonCells(time)
    : [timeCells(time.data as LongData, granularityZone(query.granularity), true, "null")];
  return query.queryType === "groupBy"
    ? objectTemplate(["version", "timestamp", "event"], [['"v1"'], timestamp, outputsTemplate(batch)])
    : objectTemplate(["timestamp", "result"], [timestamp, outputsTemplate(batch)]);
}

export function encodeAggregated({ batch, buckets }: ResultRows, query: AggregatingQuery): EncodedRows {
  if (!buckets) return buildText((text) => text.appendRows(rowTemplate(batch, query), 0, batch.rows));
  const [zone, time, outputs] = [
    granularityZone(query.granularity),
    cellReader(batch.columns[0]!.data),
    outputsTemplate(batch),
  ];
  return buildText((text) => {
    let end = 0;
    for (const [index, bucket] of buckets.entries()) {
      const start = end;
      while (end < batch.rows && Number(time(end)) === bucket) end++;
      const timestamp = query.context.serializeDateTimeAsLong ? bucket : `"${formatTimestamp(bucket, zone)}"`;
      text.append(`${index > 0 ? "," : ""}{"timestamp":${timestamp},"result":[`);
      text.appendRows(outputs, start, end);
      text.append("]}");
    }
  });
}

/** The first column of an aggregated result is its bucket, which an output called `__time` takes the place of. */
export function asScanned({ batch: { rows, columns } }: ResultRows): ScannedRows {
  const hasOwnTime = columns.findLastIndex(({ name }) => name === TIME_COLUMN) > 0;
  return { batch: { rows, columns: hasOwnTime ? columns.slice(1) : columns }, start: 0, end: rows, segmentId: null };
}
