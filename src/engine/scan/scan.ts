// Scans. One with no order, or in the order that its rows are stored in, streams straight from `scanChunk`. Any other
// goes through `sortEngine`, whose partial results are each shard's first rows.
import { dictionarySize, findColumn, type Batch } from "../../core/batch.ts";
import { ALL } from "../../core/granularity.ts";
import { indexesBelow } from "../../core/search.ts";
import type { RowSource } from "../../cursor/row-source.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import type { Sink, SortKey } from "../../plan/stage.ts";
import {
  concatBatches,
  concatUnchanged,
  longColumn,
  rowsBetween,
  selectOutputs,
  sliceBatch,
  takeRows,
} from "../batches.ts";
import { CHUNK_ROWS, type Engine, type EngineSpec, type ResultOrder } from "../engine.ts";
import { sortedRange } from "../exchange/ordering.ts";
import { rankingsOf, sortBatch, sortedRows } from "../sort.ts";
import { collectRows, type Collected } from "./collect-rows.ts";
import { withTopRows } from "./top-k.ts";

type RowsSink = Sink<"rows">;

/** Where a row is stored. It settles ties, so that paging with `offset` neither skips nor repeats a row. */
const POSITION = "\0position";

const CHUNK_BYTES = 8 * 2 ** 20;

const columnsRead = ({ outputs, orderBy }: RowsSink): string[] => [...outputs, ...orderBy].map(({ column }) => column);

const resultOf = (batch: Batch, { outputs }: RowsSink): Batch =>
  selectOutputs(batch.rows, (name) => findColumn(batch, name), outputs);

const scanSpec = (sink: RowsSink): EngineSpec => ({
  physicalColumns: columnsRead(sink),
  groupingColumns: [],
  granularity: ALL,
  aggregators: null,
  preferredOrdering: [],
  firstRows: { count: sink.offset + sink.limit, orderBy: sink.orderBy },
});

/** About what a row takes once it is written out, when a long value that many rows share is no longer stored once. */
const rowBytes = ({ columns }: Batch): number =>
  columns.reduce(
    (sum, { data }) =>
      sum +
      8 +
      (data.kind === "coded" ? data.dictionary.bytes.length / Math.max(dictionarySize(data.dictionary) - 1, 1) : 0),
    1,
  );

const chunkRows = (batch: Batch, most: number): number =>
  Math.max(1, Math.min(most, Math.floor(CHUNK_BYTES / rowBytes(batch))));

/** Cutting a batch copies it and its dictionaries, so it is cut no smaller than its reader takes rows. */
function inChunks(batch: Batch, { batchSize }: RowsSink): Batch[] {
  const size = chunkRows(batch, Math.max(batchSize, CHUNK_ROWS));
  if (batch.rows <= size) return batch.rows > 0 ? [batch] : [];
  return indexesBelow(Math.ceil(batch.rows / size)).map((chunk) => sliceBatch(batch, chunk * size, (chunk + 1) * size));
}

/** The source's first rows, up to `limit`: about a block's worth, and where the rest start. */
export function scanChunk(source: RowSource, sink: RowsSink, limit: number, control: CursorControl): Collected {
  const { batches, resumeAt } = collectRows(
    source,
    {
      columns: sink.outputs.map(({ column }) => column),
      positions: null,
      limit,
      enough: {
        rows: sink.isReadWhole ? Infinity : CHUNK_ROWS,
        bytes: Math.min(CHUNK_BYTES, control.maxBatchBytes ?? Infinity),
      },
      maxBatchBytes: control.maxBatchBytes,
    },
    control,
  );
  return { batches: batches.flatMap((batch) => inChunks(resultOf(batch, sink), sink)), resumeAt };
}

const sortKeys = ({ orderBy }: RowsSink): SortKey[] =>
  [...orderBy, { column: POSITION, descending: orderBy[0]!.descending }].map((key) => ({ ...key, order: null }));

const withPositions = (batch: Batch, first: number, positions: Uint32Array): Batch => ({
  rows: batch.rows,
  columns: [
    ...batch.columns,
    longColumn(
      POSITION,
      BigInt64Array.from(positions, (position) => BigInt(first + position)),
    ),
  ],
});

const firstRows = (partials: Batch[], sink: RowsSink): Batch =>
  sortBatch(concatUnchanged(partials), sortKeys(sink), sink.offset + sink.limit);

/** The caller skips the offset. */
const orderingOf = (sink: RowsSink): ResultOrder => ({
  range: { from: 0, until: sink.offset + sink.limit },
  rankings: (batch) => rankingsOf(batch, sortKeys(sink)),
  finalRows: (batch, rows) => {
    const result = resultOf(batch, sink);
    const size = chunkRows(batch, CHUNK_ROWS);
    return indexesBelow(Math.ceil(rows.length / size)).map((chunk) => ({
      batch: takeRows(result, rows.subarray(chunk * size, (chunk + 1) * size)),
      buckets: null,
    }));
  },
});

export const sortEngine: Engine<RowsSink> = {
  spec: scanSpec,
  run: (whole, sink, { control, position, maxBytes, earlier }) => {
    if (sink.isGathered) {
      const { batches, resumeAt } = scanChunk(whole, sink, Infinity, control);
      return { partials: batches, resumeAt };
    }
    const isLimited = sink.limit < Infinity;
    const source = isLimited
      ? withTopRows(whole, sink.orderBy[0]!, sink.offset + sink.limit, earlier as Batch[])
      : whole;
    let resumeAt: number | undefined;
    const read = (columns: string[], positions: Uint32Array | null): Batch => {
      const collecting = {
        columns,
        positions,
        limit: Infinity,
        enough: { rows: Infinity, bytes: isLimited ? Infinity : maxBytes },
        maxBatchBytes: isLimited ? undefined : control.maxBatchBytes,
      };
      const collected = collectRows(source, collecting, control);
      resumeAt = collected.resumeAt;
      return concatBatches(collected.batches);
    };

    // With a limit, the sort keys alone pick the rows, and the other columns are read only for those.
    let chosen: Uint32Array | null = null;
    if (isLimited) {
      const keys = read(
        sink.orderBy.map(({ column }) => column),
        null,
      );
      // Ties keep their places in a sort, so for the last of them to win, the rows go in backwards.
      const order = sink.orderBy[0]!.descending ? rowsBetween(0, keys.rows).reverse() : null;
      const rows = sortedRows(order ? takeRows(keys, order) : keys, sortKeys(sink), sink.offset + sink.limit);
      chosen = rows.map((row) => order?.[row] ?? row).sort();
    }
    const batch = read(columnsRead(sink), chosen);
    return {
      partials: batch.rows > 0 ? [withPositions(batch, position, chosen ?? rowsBetween(0, batch.rows))] : [],
      resumeAt,
    };
  },
  rounds: (sink) => [
    {
      keys: null,
      merge: (partials) => (sink.limit < Infinity ? firstRows(partials, sink) : concatUnchanged(partials)),
    },
  ],
  finish: (merged, sink) => {
    const ordering = orderingOf(sink);
    return sortedRange(ordering, merged, ordering.range);
  },
  ordering: orderingOf,
};
