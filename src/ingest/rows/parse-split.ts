// From a split of input to batches, in Druid's order: flatten, timestamp, transforms, filter, dimensions and metrics.
import type { Batch } from "../../core/batch.ts";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { bucketsOf } from "../../core/granularity.ts";
import { firstIndex } from "../../core/search.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { INTEGER, isUnskippable, type Field, type InputRecord, type RowReader } from "../input/record.ts";
import type { JobSpec } from "../spec.ts";
import { fitDouble, withFieldName } from "./fit.ts";
import { compileFlatten } from "./flatten.ts";
import { MAX_DISCOVERED, RowTable, tooManyDimensions } from "./row-table.ts";
import { booleanWordsIn } from "./sql-types.ts";
import { hasWideLongs, isSubcolumnOf } from "./subcolumns.ts";
import { checkedTime, compileTimestamp } from "./timestamps.ts";
import { compileRowFilter, compileTransforms } from "./transforms.ts";

export type RowCounts = { processed: number; filteredOut: number; outsideIntervals: number; unparseable: number };

/** Short rows of many sparse columns take far more room as columns than as text. */
const MAX_BATCH_BYTES = 32 << 20;

/** Gives the time to store for a row's time, or undefined if the row is outside the intervals. */
function timeTruncator(jobSpec: JobSpec): (time: number) => number | undefined {
  const { segmentGranularity, queryGranularity, intervals } = jobSpec;
  const chunks = bucketsOf(segmentGranularity);
  const truncate = bucketsOf(queryGranularity).floor;
  let chunk = { start: 0, end: 0, isWanted: false };
  return (time) => {
    if (time < chunk.start || time >= chunk.end) {
      const start = chunks.floor(time);
      const next = intervals?.[firstIndex(intervals.length, (i) => intervals[i]!.end > start)];
      chunk = { start, end: chunks.next(start), isWanted: !intervals || (next !== undefined && next.start <= start) };
    }
    // Truncation never moves a row into another chunk, which the task would then replace.
    return chunk.isWanted ? Math.max(truncate(time), chunk.start) : undefined;
  };
}

function transformedTime(field: Field): number {
  try {
    const value = field.get();
    if (value === null) throw invalidInput("the time is null");
    return checkedTime(Math.floor(fitDouble(value)));
  } catch (error) {
    throw withFieldName("transform", TIME_COLUMN, error);
  }
}

/** Gives a function that takes in the record's current row, and says which count it belongs to. */
export function rowProcessor(jobSpec: JobSpec, record: InputRecord, table: RowTable): () => keyof RowCounts {
  const { timestamp, transform, format } = jobSpec;
  const flatten = compileFlatten(format.flatten, record);
  const readTime = compileTimestamp(timestamp, record.field(timestamp.column));
  const applyTransforms = compileTransforms(transform.transforms, record);
  const isTimeTransformed = transform.transforms.some(({ name }) => name === TIME_COLUMN);
  const matches = transform.filter && compileRowFilter(transform.filter, record);
  const truncateTime = timeTruncator(jobSpec);
  const timeField = record.field(TIME_COLUMN);
  return () => {
    const discoverable = format.flatten.useFieldDiscovery ? record.count : 0;
    flatten();
    let time = readTime();
    record.mark(timeField, INTEGER);
    timeField.number = time;
    applyTransforms();
    if (matches && !matches()) return "filteredOut";
    if (isTimeTransformed) time = transformedTime(timeField);
    const stored = truncateTime(time);
    if (stored === undefined && jobSpec.refuseRowsOutsideIntervals)
      throw invalidInput(`the time ${formatTimestamp(time)} is outside the interval that is being replaced`);
    if (stored === undefined) return "outsideIntervals";
    table.add(stored, discoverable);
    return "processed";
  };
}

/** For a query, which wants the declared columns of every row, and no time. */
export const columnsOnly: typeof rowProcessor = ({ format }, record, table) => {
  const flatten = compileFlatten(format.flatten, record);
  return () => {
    flatten();
    table.add(0, 0);
    return "processed";
  };
};

/** Stops early once the split alone has more bad rows than the job allows. A batch lasts as long as the reader. */
export function parseSplit(
  jobSpec: JobSpec,
  reader: RowReader,
  emit: (batch: Batch) => void,
  processor = rowProcessor,
) {
  const { record } = reader;
  const table = new RowTable(
    jobSpec,
    record,
    jobSpec.format.flatten.fields.map(({ name }) => record.field(name)),
  );
  const processRow = processor(jobSpec, record, table);
  const readsAnyField = jobSpec.format.flatten.fields.some(({ steps }) => typeof steps[0] !== "string");
  if (reader.columns && !readsAnyField) table.takeColumnsFrom(reader.columns);
  const counts: RowCounts = { processed: 0, filteredOut: 0, outsideIntervals: 0, unparseable: 0 };
  /** The first bad rows, and then any that exceeded `maxParseExceptions`. Lines count from the split's start. */
  const badRows: { line: number; reason: string }[] = [];
  /** The subcolumns with longs that a double cannot hold. */
  const wideSubcolumns: string[] = [];
  /** Pairs of a subcolumn and a word from `booleanWordsIn`. */
  const booleanWords: [string, string][] = [];
  function finishBatch(): void {
    const batch = table.finish();
    for (const { name, data } of batch.columns) {
      if (hasWideLongs(data)) wideSubcolumns.push(name);
      if (data.kind === "coded" && (isSubcolumnOf("text", name) || isSubcolumnOf("json", name)))
        for (const word of booleanWordsIn(data)) booleanWords.push([name, word]);
    }
    emit(batch);
  }

  while (counts.unparseable <= jobSpec.maxParseExceptions) {
    try {
      if (!reader.next()) break;
      counts[processRow()]++;
    } catch (error) {
      if (!(error instanceof ThawError) || error.code === "internal") throw error;
      counts.unparseable += isUnskippable(error) ? Infinity : 1;
      // Past `maxSavedParseExceptions`, only the latest bad row is kept.
      badRows[Math.min(badRows.length, jobSpec.maxSavedParseExceptions)] = { line: reader.line, reason: error.message };
    }
    if (table.discovered.length > MAX_DISCOVERED) throw tooManyDimensions();
    if (table.bytes > MAX_BATCH_BYTES) finishBatch();
  }
  if (table.rows > 0 && counts.unparseable <= jobSpec.maxParseExceptions) finishBatch();
  const discovered = table.discovered.map(({ field }) => field.name);
  const skipped = [...table.skipped].slice(0, MAX_DISCOVERED);
  return {
    counts,
    lines: reader.line,
    badRows,
    discovered,
    skipped,
    words: table.wordCounts,
    wideSubcolumns,
    booleanWords,
  };
}
