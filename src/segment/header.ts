// What a segment's header holds. docs/segment-format.md specifies the bytes.
import type { Codec } from "../core/batch.ts";
import type { Interval } from "../core/interval.ts";
import type { ColumnSchema, LongSqlType, OrderBy } from "../core/types.ts";
import type { SketchHash } from "../expression/sketches/hash.ts";

/** Indexed by file id. Files lie back to back, in the order of their ids, straight after the header. */
export type FileTable = {
  storedBytes: Uint32Array;
  decodedBytes: Uint32Array;
  /** CRC-32 of the stored bytes. */
  checksums: Uint32Array;
};

/** A dictionary is cut into pages, so that looking a value up takes one page. Arrays are indexed by page. */
export type DictionaryLayout = {
  /** Page `p` is file `firstFile + p`. */
  firstFile: number;
  /** The bitmaps for page `p` are file `firstIndexFile + p`. Null without an index. */
  firstIndexFile: number | null;
  /** The first id of each page, and last the dictionary's size. */
  pageStarts: Uint32Array;
  /** How many rows hold a value of the page. */
  pageRows: Uint32Array;
  /** A prefix of each page's first value. */
  pageBounds: string[];
};

/** Arrays are indexed by block. `min` and `max` leave nulls out. */
export type ColumnLayout = {
  /** Block `b` is file `firstFile + b`. */
  firstFile: number;
  nullCounts: Uint32Array;
} & (
  | { kind: "long"; min: BigInt64Array; max: BigInt64Array }
  | { kind: "double"; min: Float64Array; max: Float64Array }
  | {
      kind: "coded";
      codec: Codec;
      /** Prefixes of the least and greatest value; empty strings unless the codec is `text`. */
      min: string[];
      max: string[];
      /** One for the whole table, or one for each block. */
      dictionaries: DictionaryLayout[];
    }
);

export type StoredColumn = ColumnSchema & {
  layout: ColumnLayout;
  /** Set on a copy of one field of the JSON column `name`: the keys that lead to it. */
  path: string[] | null;
  /** Whether this is a JSON column with a copy of every field, so that a field without one is null throughout. */
  hasAllFields: boolean;
};

export type StoredTable = {
  /** Null for the base table; otherwise the projection's name and, as JSON text, its spec. */
  projection: { name: string; spec: string } | null;
  rows: number;
  /** Rows in every block but the last. */
  blockRows: number;
  ordering: OrderBy[];
  /** The table's files are the ids from `firstFile` up to `endFile`. A read never spans two tables. */
  firstFile: number;
  endFile: number;
  columns: StoredColumn[];
};

/** How the rows were made. `segmentMetadata` reports the first four, which are in Druid's JSON form. */
export type SegmentMetadata = {
  aggregators: Record<string, unknown>[];
  queryGranularity: unknown;
  rollup: boolean;
  timestampSpec: Record<string, unknown> | null;
  habits?: ParseHints;
  /** Columns that are STRING only because no row had a value to take a type from. */
  untyped?: string[];
  /** The LONG columns that hold booleans, timestamps or dates. */
  sqlTypes?: { name: string; sqlType: LongSqlType }[];
  /** The hash of each column that has HLL or theta sketches. Thaw 0.1 did not write it. */
  sketchHashes?: { name: string; hash: SketchHash }[];
};

export type SegmentHeader = {
  interval: Interval;
  metadata: SegmentMetadata;
  /** The base table, then the projections. */
  tables: StoredTable[];
  files: FileTable;
  /** Where each file starts in the object, and last the object's size. Worked out on reading, not stored. */
  fileOffsets: Float64Array;
};

export const blockCount = ({ rows, blockRows }: Pick<StoredTable, "rows" | "blockRows">): number =>
  Math.ceil(rows / blockRows);

export const rowsInBlock = ({ rows, blockRows }: Pick<StoredTable, "rows" | "blockRows">, block: number): number =>
  Math.min(blockRows, rows - block * blockRows);

/** The dictionary that a block's ids refer to. */
export const dictionaryIndex = (dictionaries: readonly unknown[], block: number): number =>
  dictionaries.length > 1 ? block : 0;

// Parse hints: the time column, zone, date order and decimal separator of a segment's input. They decide how an
// ambiguous later file is read. The segment's metadata stores them under the key `habits`.

const KEYS = ["timeColumn", "timeZone", "dateOrder", "numerals"] as const;

/** Each list is sorted. It has several entries once rows from inputs that differed lie together. */
export type ParseHints = Record<(typeof KEYS)[number], string[]>;

export function mergeHabits(all: readonly (ParseHints | undefined)[]): ParseHints {
  const union = (key: keyof ParseHints): string[] => [...new Set(all.flatMap((habits) => habits?.[key] ?? []))].sort();
  return Object.fromEntries(KEYS.map((key) => [key, union(key)])) as ParseHints;
}

// The header keeps only a prefix of a string that bounds a block or a page, so that it stays small whatever the data.

const MAX_BOUND_LENGTH = 48;

/** Never ends in half a surrogate pair, which UTF-8 could not store. */
export const boundOf = (text: string): string => text.slice(0, MAX_BOUND_LENGTH).replace(/[\ud800-\udbff]$/, "");

/** Whether `text` is greater than the string that `bound` was made from, whatever was cut off. */
export function isAboveBound(text: string, bound: string): boolean {
  const mayBeCut = bound.length >= MAX_BOUND_LENGTH - 1;
  return (mayBeCut ? text.slice(0, bound.length) : text) > bound;
}
