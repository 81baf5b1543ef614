// Segments whose every value is known by arithmetic, and a loader to read them through.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { columnOfValues } from "../../src/core/batch.ts";
import { ALL } from "../../src/core/granularity.ts";
import { ETERNITY } from "../../src/core/interval.ts";
import { emptyStats } from "../../src/core/query-stats.ts";
import { restored } from "../../src/cursor/flattened.ts";
import type { HolderData } from "../../src/cursor/holder-data.ts";
import { startSegmentLoader, type SegmentLoader, type SegmentLoaderConfig } from "../../src/loader/index.ts";
import type { LoadOptions, SegmentSource } from "../../src/loader/types.ts";
import { DEFAULT_CONTEXT } from "../../src/plan/context.ts";
import type { CursorBuildSpec } from "../../src/plan/cursor-build-spec.ts";
import { rowsInBlock } from "../../src/segment/header.ts";
import { PinnedReader } from "../../src/segment/pinned-files.ts";
import { longReader } from "../../src/segment/read-blocks.ts";
import { writeSegment } from "../../src/segment/write.ts";

export const COLUMNS = ["a", "b", "c", "d"];
export const BLOCK_ROWS = 1000;

/** Scrambled over all 64 bits, so that a block takes about 8 bytes a row both stored and decoded. */
export function valueAt(column: string, row: number): bigint {
  const seed = BigInt(row * COLUMNS.length + COLUMNS.indexOf(column) + 1);
  const mixed = BigInt.asUintN(64, seed * 0x9e3779b97f4a7c15n);
  return BigInt.asIntN(64, (mixed ^ (mixed >> 29n)) * 0xbf58476d1ce4e5b9n);
}

export type Sample = { rows: number; object: Buffer; headerBytes: number };

/** Row `i` has the time `i`. */
export function sampleSegment(rows: number): Sample {
  const column = (name: string, value: (row: number) => bigint) =>
    columnOfValues(
      { name, type: "LONG", multiValue: false },
      Array.from({ length: rows }, (_, row) => value(row)),
    );
  const columns = [column("__time", BigInt), ...COLUMNS.map((name) => column(name, (row) => valueAt(name, row)))];
  const ordering = [{ column: "__time", descending: false }];
  const { parts, headerBytes } = writeSegment(
    {
      interval: { start: 0, end: rows },
      metadata: { aggregators: [], queryGranularity: "none", rollup: false, timestampSpec: null },
      tables: [{ batch: { rows, columns }, ordering, indexed: [], projection: null }],
    },
    { blockRows: BLOCK_ROWS },
  );
  return { rows, object: Buffer.concat(parts), headerBytes };
}

export const sourceOf = (id: string, { object, headerBytes }: Sample): SegmentSource => ({
  id,
  key: `segments/${id}`,
  bytes: object.length,
  headerBytes,
});

export const specFor = (physicalColumns: string[], interval = ETERNITY): CursorBuildSpec => ({
  filter: null,
  interval,
  physicalColumns,
  virtualColumns: [],
  groupingColumns: [],
  granularity: ALL,
  aggregators: null,
  preferredOrdering: [],
  queryContext: DEFAULT_CONTEXT,
});

export const newQuery = (signal = new AbortController().signal): LoadOptions => ({
  signal,
  priority: 0,
  stats: emptyStats(),
});

export function expectedSum(columns: string[], start: number, end: number): bigint {
  let sum = 0n;
  for (const column of columns) for (let row = start; row < end; row++) sum += valueAt(column, row);
  return sum;
}

/** Adds up the columns over all of the holder's blocks. */
export function sumOf(holder: HolderData, columns: string[]): bigint {
  const stored = restored(holder.stored);
  using reader = new PinnedReader(stored.pinned);
  let sum = 0n;
  for (const { layout } of stored.columns.map(restored).filter(({ name }) => columns.includes(name))) {
    for (const block of holder.blocks) {
      const value = longReader(reader.read(layout.firstFile + block));
      for (let row = 0; row < rowsInBlock(holder, block); row++) sum += value(row)!;
    }
  }
  return sum;
}

export async function loadSum(
  loader: SegmentLoader,
  segment: SegmentSource,
  spec: CursorBuildSpec,
  query = newQuery(),
): Promise<bigint> {
  let sum = 0n;
  for await (const { holder, release } of loader.acquire(segment, spec, query)) {
    try {
      sum += sumOf(holder, spec.physicalColumns!);
    } finally {
      release();
    }
  }
  return sum;
}

export const NO_BRIDGING = { virtualStorageCoalesceGapBytes: 0, virtualStorageMaxFetchRunBytes: 0 };

export type TestLoaderConfig = Partial<SegmentLoaderConfig> & Pick<SegmentLoaderConfig, "deepStorage">;

export const startTestLoader = (dir: string, config: TestLoaderConfig): Promise<SegmentLoader> =>
  startSegmentLoader({
    storeId: "store",
    cache: { dir, maxBytes: 1 << 30 },
    download: { threads: 1, concurrency: 16, hedgeAfterMs: 0 },
    storage: { virtualStorageCoalesceGapBytes: 1 << 20, virtualStorageMaxFetchRunBytes: 64 << 20 },
    logger: pino({ level: "silent" }),
    ...config,
  });

export const filesIn = (dir: string): string[] => readdirSync(dir).map((name) => join(dir, name));

export const bytesIn = (dir: string): number =>
  filesIn(dir).reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
