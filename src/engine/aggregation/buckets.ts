// Which time buckets a result has, whether or not any row matched in them.
import { findColumn, type Batch, type LongData } from "../../core/batch.ts";
import { resourceLimit } from "../../core/errors.ts";
import { bucketsOf, estimateBucketCount, type Granularity } from "../../core/granularity.ts";
import { groupBy } from "../../core/group-by.ts";
import { condense, type Interval } from "../../core/interval.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { CHUNK_ROWS, type ResultFacts, type ResultRows } from "../engine.ts";
import { inOrderOf, rankedRows, type Ranking } from "../sort.ts";

const MAX_BUCKETS = 1_000_000;

/** The part of a segment that a query sees, and the times of that segment's first and last rows. */
export type DataSpan = { interval: Interval; minTime: number; maxTime: number; isStreamed?: boolean };

/** The span of the rows that the query can see. It is empty if the interval misses them all. */
export const rowSpan = ({ interval, minTime, maxTime }: DataSpan): Interval => ({
  start: Math.max(interval.start, minTime),
  end: Math.min(interval.end, maxTime + 1),
});

export const withRows = <T extends DataSpan>(spans: readonly T[]): T[] =>
  spans.filter((span) => rowSpan(span).start < rowSpan(span).end);

/** Takes a time chunk's streamed segments as one, so that a result has the same buckets before and after they are merged. */
export function withStreamedJoined(spans: readonly DataSpan[]): DataSpan[] {
  const groups = groupBy(spans, (span) => (span.isStreamed ? `${span.interval.start}/${span.interval.end}` : span));
  return Array.from(groups.values(), (own) =>
    own.reduce((a, b) => ({ ...a, minTime: Math.min(a.minTime, b.minTime), maxTime: Math.max(a.maxTime, b.maxTime) })),
  );
}

/** As in Druid, each segment has the buckets from its first row to its last, and there are none between segments. */
export function bucketSpans(granularity: Granularity, spans: readonly DataSpan[]): Interval[] {
  const buckets = bucketsOf(granularity);
  const covered = spans
    .map(({ interval, minTime, maxTime }) => ({
      start: Math.max(interval.start, minTime),
      end: Math.min(interval.end, buckets.next(buckets.floor(maxTime))),
    }))
    .filter(({ start, end }) => start < end);
  const whole = condense(
    covered.map(({ start, end }) => ({ start: buckets.floor(start), end: buckets.next(buckets.floor(end - 1)) })),
  );
  const count = whole.reduce((sum, span) => sum + estimateBucketCount(granularity, span), 0);
  if (count > MAX_BUCKETS) {
    throw resourceLimit(
      `granularity: the data spans ${Math.round(count)} buckets, more than the limit of ${MAX_BUCKETS}; ` +
        "use a coarser granularity, narrower intervals, or context.skipEmptyBuckets",
    );
  }
  return whole;
}

/** The timestamps of the buckets of `facts.bucketSpans`, ascending. */
export function listBuckets(granularity: Granularity, facts: ResultFacts): number[] {
  if (granularity.type === "all") return facts.bucketSpans.length > 0 ? [facts.firstTime] : [];
  const buckets = bucketsOf(granularity);
  const starts: number[] = [];
  for (const { start, end } of facts.bucketSpans) {
    for (let time = start; time < end; time = buckets.next(time)) starts.push(time);
  }
  return starts;
}

export const timesOf = (batch: Batch): BigInt64Array => (findColumn(batch, TIME_COLUMN)!.data as LongData).values;

/** The first `limit` rows of each bucket, in order, bucket after bucket. */
export function firstOfEachBucket(groups: Batch, rankings: readonly Ranking[], limit: number): Uint32Array {
  if (!findColumn(groups, TIME_COLUMN)) return rankedRows(groups.rows, rankings, limit);
  const { buffer, byteOffset, length } = timesOf(groups);
  // Times are compared as pairs of 32-bit words, which avoids making a bigint for each.
  const times = new Int32Array(buffer, byteOffset, 2 * length);
  const sorted = rankedRows(groups.rows, [inOrderOf(findColumn(groups, TIME_COLUMN)), ...rankings], Infinity);
  let [kept, inBucket, first] = [0, 0, sorted[0]!];
  for (const row of sorted) {
    if (times[2 * row] !== times[2 * first] || times[2 * row + 1] !== times[2 * first + 1])
      [first, inBucket] = [row, 0];
    if (inBucket++ < limit) sorted[kept++] = row;
  }
  return sorted.subarray(0, kept);
}

/** Cuts the `sorted` rows between buckets. `listed` buckets appear even if they have no rows. */
export function chunksByBucket(
  groups: Batch,
  sorted: Uint32Array,
  { listed, descending }: { listed: readonly number[]; descending: boolean },
  toBatch: (rows: Uint32Array) => Batch,
): ResultRows[] {
  const times = timesOf(groups);
  const rowsOf = new Map<number, number[]>(listed.map((bucket) => [bucket, []]));
  for (const row of sorted) {
    const bucket = Number(times[row]);
    if (!rowsOf.has(bucket)) rowsOf.set(bucket, []);
    rowsOf.get(bucket)!.push(row);
  }

  const chunks: { buckets: number[]; size: number }[] = [];
  for (const bucket of [...rowsOf.keys()].sort((a, b) => (descending ? b - a : a - b))) {
    if ((chunks.at(-1)?.size ?? CHUNK_ROWS) >= CHUNK_ROWS) chunks.push({ buckets: [], size: 0 });
    chunks.at(-1)!.buckets.push(bucket);
    chunks.at(-1)!.size += 1 + rowsOf.get(bucket)!.length;
  }
  return chunks.map(({ buckets }) => ({
    buckets,
    batch: toBatch(Uint32Array.from(buckets.flatMap((bucket) => rowsOf.get(bucket)!))),
  }));
}
