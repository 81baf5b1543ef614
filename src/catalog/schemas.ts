import { createHash } from "node:crypto";
import { stringifyJson } from "../core/json.ts";
import { widenType, type ColumnSchema, type ColumnType, type LongSqlType } from "../core/types.ts";
import type { TableColumn } from "../plan/table.ts";
import type { SegmentMetadata } from "../segment/header.ts";
import { hashOptionsOf } from "./sketch-hashes.ts";

export type SegmentSchema = {
  columns: ColumnSchema[];
  metadata: SegmentMetadata;
  projections: { name: string; spec: string }[];
};

/** A schema is stored as JSON text, which keeps users' names and 64-bit numbers as they are; MessagePack would not. */
export type StoredSchema = { fingerprint: string; json: string };

export function storedSchema({ columns, metadata, projections }: SegmentSchema): StoredSchema {
  // Fields are picked one by one, so that the fingerprint does not depend on how the caller built its objects.
  const { aggregators, queryGranularity, rollup, timestampSpec, habits, untyped, sqlTypes, sketchHashes } = metadata;
  const json = stringifyJson({
    columns: columns.map(({ name, type, multiValue }) => ({ name, type, multiValue })),
    metadata: { aggregators, queryGranularity, rollup, timestampSpec, habits, untyped, sqlTypes, sketchHashes },
    projections: projections.map(({ name, spec }) => ({ name, spec })),
  });
  return { fingerprint: createHash("sha256").update(json).digest("hex").slice(0, 32), json };
}

/** The columns whose type says something of their values, each with its SQL type if it has one. */
export const typedColumns = ({ columns, metadata }: Pick<SegmentSchema, "columns" | "metadata">): ColumnSchema[] =>
  columns
    .filter(({ name }) => !metadata.untyped?.includes(name))
    .map((column) => ({ ...column, ...metadata.sqlTypes?.find(({ name }) => name === column.name) }));

/** A date is also a timestamp. Any other mixture has no SQL type, since a plain 7 is neither a boolean nor a time. */
function widenSqlType(a: LongSqlType | undefined, b: LongSqlType | undefined): LongSqlType | undefined {
  if (a === b) return a;
  return a && b && a !== "BOOLEAN" && b !== "BOOLEAN" ? "TIMESTAMP" : undefined;
}

/** Druid's rules: columns keep the order in which they are first seen, and types widen to hold every segment's. */
export function mergeColumns(newestFirst: readonly SegmentSchema[]): ColumnSchema[] {
  const merged = new Map<string, ColumnSchema>();
  for (const column of newestFirst.flatMap(typedColumns)) {
    const seen = merged.get(column.name) ?? column;
    const type = widenType(seen.type, column.type)!;
    const multiValue = type === "STRING" && (seen.multiValue || column.multiValue);
    const sqlType = widenSqlType(seen.sqlType, column.sqlType);
    merged.set(column.name, { name: column.name, type, multiValue, ...(sqlType && { sqlType }) });
  }
  const all = new Map(newestFirst.flatMap(({ columns }) => columns.map((column) => [column.name, column] as const)));
  return [...all.values()].map((column) => merged.get(column.name) ?? column);
}

/** The merged columns, with what a planner must know of how the segments differ. */
export function describeColumns(newestFirst: readonly SegmentSchema[]): TableColumn[] {
  const stored = new Map<string, ColumnType[]>();
  for (const { name, type } of newestFirst.flatMap(({ columns }) => columns))
    (stored.get(name) ?? stored.set(name, []).get(name)!).push(type);
  const metrics = new Set(newestFirst.flatMap(({ metadata }) => metadata.aggregators.map(({ name }) => String(name))));
  const hashOptions = hashOptionsOf(newestFirst);
  return mergeColumns(newestFirst).map((column) => ({
    ...column,
    ...(hashOptions.has(column.name) && { hashOptions: hashOptions.get(column.name) }),
    isDrifted: stored.get(column.name)!.some((type) => type !== column.type),
    isSparse: stored.get(column.name)!.length < newestFirst.length,
    isMetric: metrics.has(column.name),
  }));
}
