import { z } from "zod";
import { invalidInput, unsupported } from "../../core/errors.ts";
import { JSON_TYPE, parseColumnType, TIME_COLUMN, type ColumnType, type LongSqlType } from "../../core/types.ts";
import { parseTimestampSpec, type TimestampSpec } from "../rows/timestamps.ts";
import { unparsed, nonEmpty, readOptions, requireDistinct } from "./options.ts";

const MULTI_VALUE_HANDLINGS = ["sorted_array", "sorted_set", "array"] as const;
export type MultiValueHandling = (typeof MULTI_VALUE_HANDLINGS)[number];

/**
 * `string` may hold several values in a row, `auto` takes its type from the data, and `typed` has one fixed type.
 * With `prefersLong`, `auto` stores whole doubles such as 42.0 as longs.
 * `guessed` holds numbers, takes no value that it would alter, and widens from LONG to DOUBLE if it must.
 * `undecided` reads text: it is `guessed` if all of the input's values are numbers, and otherwise `string`.
 * `sql` holds booleans, timestamps or dates as longs; `time` says how a timestamp or date is written.
 */
export type Dimension = { name: string; indexed: boolean } & (
  | { kind: "string"; multiValueHandling: MultiValueHandling }
  | { kind: "auto"; prefersLong?: true }
  | { kind: "undecided" }
  | { kind: "typed"; type: ColumnType }
  | { kind: "guessed"; type: "LONG" | "DOUBLE"; takesBooleans?: true }
  | { kind: "sql"; type: "LONG"; sqlType: LongSqlType; time: TimestampSpec }
);

export type DimensionsSpec = ReturnType<typeof parseDimensionsSpec>;

export const dimensionOfKind = (name: string, kind: "string" | "auto"): Dimension =>
  kind === "auto" ? { name, indexed: true, kind } : { name, indexed: true, kind, multiValueHandling: "sorted_array" };

export const discoveredDimension = ({ known, discovery }: DimensionsSpec, name: string): Dimension =>
  known.get(name) ?? dimensionOfKind(name, discovery!);

export const DIMENSION_TYPES = [
  "string",
  "long",
  "float",
  "double",
  "json",
  "auto",
  "boolean",
  "timestamp",
  "date",
] as const;

export const SQL_TYPES = { boolean: "BOOLEAN", timestamp: "TIMESTAMP", date: "DATE" } as const;

const FIXED_TYPES = { long: "LONG", float: "FLOAT", double: "DOUBLE", json: JSON_TYPE } as const;

function parseCastType(text: string, path: string): ColumnType {
  const type = parseColumnType(text);
  if (type === undefined || !/^(\w+|ARRAY<\w+>|COMPLEX<json>)$/.test(type))
    throw unsupported(`${path}: ${JSON.stringify(text)}`);
  // Druid's auto columns have no 32-bit floats.
  return type.replace("FLOAT", "DOUBLE") as ColumnType;
}

const DIMENSION_OPTIONS = {
  type: z.string().toLowerCase().pipe(z.enum(DIMENSION_TYPES)).default("string"),
  name: nonEmpty,
  createBitmapIndex: z.boolean().default(true),
  multiValueHandling: z.string().toLowerCase().pipe(z.enum(MULTI_VALUE_HANDLINGS)).default("sorted_array"),
  castToType: z.string().optional(),
  guessed: z.boolean().default(false),
  format: unparsed,
  timeZone: unparsed,
};

export function parseDimension(input: unknown, path: string): Dimension {
  const others = { ignored: ["formatVersion", "columnFormatSpec"], refused: ["maxStringLength"] };
  const options = readOptions(typeof input === "string" ? { name: input } : input, path, DIMENSION_OPTIONS, others);
  const { type, name, createBitmapIndex, multiValueHandling, castToType, guessed, format, timeZone } = options;
  const common = { name, indexed: createBitmapIndex };
  if (type !== "timestamp" && type !== "date" && (format ?? timeZone) !== undefined)
    throw invalidInput(`${path}: format and timeZone apply only to the types "timestamp" and "date"`);
  if (guessed && (type === "long" || type === "double")) return { ...common, kind: "guessed", type: FIXED_TYPES[type] };
  if (guessed && type === "auto" && castToType === undefined) return { ...common, kind: "undecided" };
  if (castToType !== undefined) {
    if (type !== "auto") throw invalidInput(`${path}.castToType: applies only to the type "auto"`);
    return { ...common, kind: "typed", type: parseCastType(castToType, `${path}.castToType`) };
  }
  if (type === "boolean" || type === "timestamp" || type === "date") {
    const time = parseTimestampSpec({ column: name, format, timeZone, guessed }, path);
    return { ...common, kind: "sql", type: "LONG", sqlType: SQL_TYPES[type], time };
  }
  if (type === "string") return { ...common, kind: type, multiValueHandling };
  return type === "auto" ? { ...common, kind: type } : { ...common, kind: "typed", type: FIXED_TYPES[type] };
}

export function parseDimensionsSpec(input: unknown, path: string) {
  const shape = {
    dimensions: z.array(unparsed).default([]),
    dimensionExclusions: z.array(z.string()).default([]),
    includeAllDimensions: z.boolean().default(false),
    useSchemaDiscovery: z.boolean().default(false),
    guessed: z.boolean().default(false),
    forceSegmentSortByTime: z.boolean().default(true),
  };
  const options = readOptions(input, path, shape, { refused: ["spatialDimensions"] });
  const listed = options.dimensions.map((dimension, i) => parseDimension(dimension, `${path}.dimensions[${i}]`));
  const names = listed.map(({ name }) => name);
  requireDistinct(names, `${path}.dimensions`);
  const declared = listed.filter(({ name }) => name !== TIME_COLUMN);
  const excluded = declared.find(({ name }) => options.dimensionExclusions.includes(name));
  if (excluded) throw invalidInput(`${path}.dimensionExclusions: ${JSON.stringify(excluded.name)} is also a dimension`);

  const timePosition = names.indexOf(TIME_COLUMN);
  const time = listed[timePosition];
  if (time && (time.kind !== "typed" || time.type !== "LONG"))
    throw invalidInput(`${path}.dimensions[${timePosition}]: __time must have the type "long"`);
  if (timePosition > 0 && options.forceSegmentSortByTime)
    throw invalidInput(
      `${path}.dimensions[${timePosition}]: __time must be first unless forceSegmentSortByTime is false`,
    );

  const discoversStrings = options.includeAllDimensions || listed.length === 0;
  return {
    /** Without `__time`. */
    declared,
    /** How many of the declared dimensions come before `__time` in the sort order. */
    timePosition: Math.max(timePosition, 0),
    /** What the fields that are neither declared nor excluded become, if anything. */
    discovery: options.useSchemaDiscovery ? "auto" : discoversStrings ? "string" : null,
    /** Whether an `auto` column of booleans is BOOLEAN in SQL. In a spec of Druid's it is BIGINT, as it is there. */
    guessed: options.guessed,
    exclusions: options.dimensionExclusions,
    /** What a discovered field becomes if the datasource already has a column of that name. */
    known: new Map<string, Dimension>(),
    /** How many fields that are not `known` may be discovered. A row with one more is bad. */
    maxUnknown: Infinity as number,
  } as const;
}
