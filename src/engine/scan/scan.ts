// Scans. One with no order, or in the order that its rows are stored in, streams straight from `scanChunk`. Any other
// goes through `sortedScanEngine`, whose partial results are each shard's first rows.
import { columnOfValues, dictionarySize, valuesOfColumn, type Batch, type BatchColumn } from "../../core/batch.ts";
import { ALL } from "../../core/granularity.ts";
import { formatFloat } from "../../core/numbers.ts";
import { indexesBelow } from "../../core/search.ts";
import { isBinaryType, JSON_TYPE } from "../../core/types.ts";
import type { CursorHolder } from "../../cursor/holder.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import type { NativeQuery, SortKey } from "../../query/model.ts";
import { concatBatches, longColumn, rowsBetween, sliceBatch, takeRows } from "../batches.ts";
import { CHUNK_ROWS, type Engine, type EngineSpec, type Ordering } from "../engine.ts";
import { sortedWindow } from "../merging/ordering.ts";
import { rankingsOf, sortBatch, sortedRows } from "../sort.ts";
import { collectRows, type Collected } from "./collect-rows.ts";
import { withContenders } from "./contenders.ts";

/** By now `columns` has been filled in from the datasource's schema. */
export type Scan = NativeQuery<"scan">;

/** Where a row is stored. It settles ties, so that paging with `offset` neither skips nor repeats a row. */
const POSITION = "\0position";

const CHUNK_BYTES = 8 * 2 ** 20;

const columnsRead = ({ columns, orderBy }: Scan): string[] => [...columns!, ...orderBy.map(({ column }) => column)];

export const scanSpec = (query: Scan): EngineSpec => ({
  physicalColumns: columnsRead(query),
  groupingColumns: [],
  granularity: ALL,
  aggregators: null,
  preferredOrdering: [],
  firstRows: { count: query.offset + query.limit, orderBy: query.orderBy },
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
function inChunks(batch: Batch, { batchSize }: Scan): Batch[] {
  const size = chunkRows(batch, Math.max(batchSize, CHUNK_ROWS));
  if (batch.rows <= size) return batch.rows > 0 ? [batch] : [];
  return indexesBelow(Math.ceil(batch.rows / size)).map((chunk) => sliceBatch(batch, chunk * size, (chunk + 1) * size));
}

/** The holder's first rows, up to `limit`: about a block's worth, and where the rest start. */
export function scanChunk(holder: CursorHolder, query: Scan, limit: number, control: CursorControl): Collected {
  const { batches, resumeAt } = collectRows(
    holder,
    { columns: query.columns!, positions: null, limit, enough: { rows: CHUNK_ROWS, bytes: CHUNK_BYTES } },
    control,
  );
  return { batches: batches.flatMap((batch) => inChunks(batch, query)), resumeAt };
}

const sortKeys = ({ orderBy }: Scan): SortKey[] =>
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

/**
 * A column whose type differs between segments becomes JSON, in which each value keeps its own. Widening it would
 * change values, and would order them differently from the shards that have already picked their first rows.
 */
function concatUnchanged(partials: readonly Batch[]): Batch {
  const typeOf = new Map(partials.flatMap(({ columns }) => columns.map(({ name, type }) => [name, type] as const)));
  const mixed = new Set(
    partials.flatMap(({ columns }) =>
      columns.filter(({ name, type }) => typeOf.get(name) !== type).map(({ name }) => name),
    ),
  );
  const asJson = (column: BatchColumn): BatchColumn => {
    if (!mixed.has(column.name) || column.type === JSON_TYPE || isBinaryType(column.type)) return column;
    const values = valuesOfColumn(column).map((value) =>
      column.type === "FLOAT" && value !== null ? Number(formatFloat(value as number)) : value,
    );
    return columnOfValues({ name: column.name, type: JSON_TYPE, multiValue: false }, values);
  };
  return concatBatches(partials.map(({ rows, columns }) => ({ rows, columns: columns.map(asJson) })));
}

const firstRows = (partials: Batch[], query: Scan): Batch =>
  sortBatch(concatUnchanged(partials), sortKeys(query), query.offset + query.limit);

/** The caller skips the offset. */
const orderingOf = (query: Scan): Ordering => ({
  window: { from: 0, until: query.offset + query.limit },
  concat: concatUnchanged,
  rankings: (batch) => rankingsOf(batch, sortKeys(query)),
  finalRows: (batch, rows) => {
    const columns = batch.columns.filter(({ name }) => query.columns!.includes(name));
    const size = chunkRows(batch, CHUNK_ROWS);
    return indexesBelow(Math.ceil(rows.length / size)).map((chunk) => ({
      batch: takeRows({ rows: batch.rows, columns }, rows.subarray(chunk * size, (chunk + 1) * size)),
      buckets: null,
    }));
  },
});

export const sortedScanEngine: Engine<Scan> = {
  spec: scanSpec,
  run: (whole, query, { control, position, maxBytes, earlier }) => {
    const isLimited = query.limit < Infinity;
    const holder = isLimited
      ? withContenders(whole, query.orderBy[0]!, query.offset + query.limit, earlier as Batch[])
      : whole;
    let resumeAt: number | undefined;
    const read = (columns: string[], positions: Uint32Array | null): Batch => {
      const collecting = {
        columns,
        positions,
        limit: Infinity,
        enough: { rows: Infinity, bytes: isLimited ? Infinity : maxBytes },
      };
      const collected = collectRows(holder, collecting, control);
      resumeAt = collected.resumeAt;
      return concatBatches(collected.batches);
    };

    // With a limit, the sort keys alone pick the rows, and the other columns are read only for those.
    let chosen: Uint32Array | null = null;
    if (isLimited) {
      const keys = read(
        query.orderBy.map(({ column }) => column),
        null,
      );
      // Ties keep their places in a sort, so for the last of them to win, the rows go in backwards.
      const order = query.orderBy[0]!.descending ? rowsBetween(0, keys.rows).reverse() : null;
      const rows = sortedRows(order ? takeRows(keys, order) : keys, sortKeys(query), query.offset + query.limit);
      chosen = rows.map((row) => order?.[row] ?? row).sort();
    }
    const batch = read(columnsRead(query), chosen);
    return {
      partials: batch.rows > 0 ? [withPositions(batch, position, chosen ?? rowsBetween(0, batch.rows))] : [],
      resumeAt,
    };
  },
  rounds: (query) => [
    {
      keys: null,
      merge: (partials) => (query.limit < Infinity ? firstRows(partials, query) : concatUnchanged(partials)),
    },
  ],
  finish: (merged, query, facts) => {
    const ordering = orderingOf(query);
    return sortedWindow(ordering, merged, ordering.window, facts);
  },
  ordering: orderingOf,
};
