// Search groups by each dimension in turn. Its groups are keyed by the dimension's name and the value that matched.
import { cellReader, columnOfValues, findColumn, type Batch } from "../../core/batch.ts";
import { indexesBelow } from "../../core/search.ts";
import { parseAggregator } from "../../query/aggregators/index.ts";
import { parseDimension, type DimensionSpec } from "../../query/dimensions.ts";
import { searchMatcher } from "../../query/filters/index.ts";
import type { NativeQuery } from "../../query/model.ts";
import { rowsBetween, takeRows } from "../batches.ts";
import type { Engine } from "../engine.ts";
import { inOrderOf } from "../sort.ts";
import { chunksByBucket, firstOfEachBucket, listBuckets } from "./buckets.ts";
import { groupHolder } from "./group-holder.ts";
import { aggregationSpec, keyName, type Aggregation } from "./groups.ts";
import { finalBatch, type Shape } from "./outputs.ts";
import { isWorthCutting, shapedEngine, type Shaped } from "./shaped-engine.ts";

/** By now `dimensions` has been filled in from the datasource's schema. */
type Search = NativeQuery<"search">;

const hitsShape = ({ granularity }: Search): Shape => ({
  granularity,
  dimensions: [parseDimension("dimension", "hit"), parseDimension("value", "hit")],
  aggregators: [parseAggregator({ type: "count", name: "count" }, "hit")],
  postAggregators: [],
});

const counting = (query: Search, dimensions: DimensionSpec[]): Aggregation => ({
  ...hitsShape(query),
  dimensions: dimensions.map((dimension) => ({ ...dimension, outputType: "STRING" })),
});

function hitsOf(counts: Batch, query: Search, { outputName }: DimensionSpec): Batch {
  const [matches, value] = [searchMatcher(query.search), cellReader(findColumn(counts, keyName(0))!.data)];
  const { rows, columns } = takeRows(
    counts,
    rowsBetween(0, counts.rows).filter((row) => matches(value(row) as string | null)),
  );
  const names = columnOfValues(
    { name: keyName(0), type: "STRING", multiValue: false },
    indexesBelow(rows).map(() => outputName),
  );
  return {
    rows,
    columns: columns.flatMap((column) =>
      column.name === keyName(0) ? [names, { ...column, name: keyName(1) }] : [column],
    ),
  };
}

function firstHits(groups: Batch, { query }: Shaped<Search>): Uint32Array {
  const byValue = { by: findColumn(groups, keyName(1)), descending: false, order: query.order };
  const order = [byValue, inOrderOf(findColumn(groups, keyName(0))), inOrderOf(byValue.by)];
  return firstOfEachBucket(groups, order, query.limit);
}

const ranking = shapedEngine<Search>({
  shapeOf: hitsShape,
  shortlist: (groups, shaped) => (isWorthCutting(groups, shaped.query.limit) ? firstHits(groups, shaped) : undefined),
  finish: (groups, finishing) => {
    const { query, shape, facts } = finishing;
    const buckets = { listed: listBuckets(query.granularity, facts), descending: false };
    return chunksByBucket(groups, firstHits(groups, finishing), buckets, (rows) =>
      finalBatch(groups, rows, shape, facts),
    );
  },
});

/** Each dimension is read to the holder's end, and its counts come back here to become hits. */
const WHOLE = { maxBytes: Infinity, takeIfLarge: (): boolean => false };

export const searchEngine: Engine<Search> = {
  ...ranking,
  spec: (query) => aggregationSpec(counting(query, query.dimensions!)),
  run: (holder, query, context) => ({
    partials: query.dimensions!.flatMap((dimension) =>
      groupHolder(holder, counting(query, [dimension]), { ...context, ...WHOLE }).partials.map((counts) => ({
        ...counts,
        ...hitsOf(counts, query, dimension),
      })),
    ),
    resumeAt: undefined,
  }),
};
