// A Druid segment, whichever format it has, as columns to read one at a time. docs/druid-segments.md has the layouts.
import { z } from "zod";
import type { Json } from "../../core/json-fields.ts";
import { nullColumn } from "../../engine/batches.ts";
import { unknown, type ByteReader, type InternalFiles } from "./bytes.ts";
import type { ColumnSource, Descriptor, OpenColumn } from "./column.ts";
import { openComplex } from "./metrics.ts";
import { openAuto } from "./nested.ts";
import { openNumbers } from "./numeric-columns.ts";
import { openStrings } from "./strings.ts";

const object = z.record(z.string(), z.unknown());
export const OBJECTS = z
  .array(object)
  .nullish()
  .transform((list) => list ?? []);

export const ORDERING = z.array(z.object({ columnName: z.string(), order: z.string() }));

export const PROJECTION = z.object({
  name: z.string(),
  virtualColumns: OBJECTS,
  filter: object.nullish(),
  groupingColumns: z.array(z.string()).nullish(),
  aggregators: OBJECTS,
});

/** How the rows were made, in Druid's JSON. */
export type DruidMetadata = {
  aggregators: Json[];
  queryGranularity?: unknown;
  rollup?: boolean | null;
  timestampSpec?: Json | null;
  ordering?: z.output<typeof ORDERING> | null;
  projections: z.output<typeof PROJECTION>[];
};

export type DruidSegment = {
  rows: number;
  /** The time, the dimensions and then the metrics. */
  names: string[];
  metadata: DruidMetadata;
  /** Each column that it gives can be read once. Undefined for one that has neither values nor a type. */
  open(name: string): OpenColumn | undefined;
};

const PARTS = new Map<string, (source: ColumnSource) => OpenColumn>(
  Object.entries({
    long: openNumbers("LONG"),
    longV2: openNumbers("LONG"),
    float: openNumbers("FLOAT"),
    floatV2: openNumbers("FLOAT"),
    double: openNumbers("DOUBLE"),
    doubleV2: openNumbers("DOUBLE"),
    stringDictionary: openStrings,
    nestedCommonFormat: openAuto,
    complex: openComplex,
  }),
);

function openNulls(valueType: string): OpenColumn | undefined {
  const type = (["STRING", "LONG", "FLOAT", "DOUBLE"] as const).find((scalar) => scalar === valueType);
  if (!type) return undefined;
  const schema = { type, multiValue: false };
  return { ...schema, sortsAlike: true, read: (rows) => nullColumn({ name: "", ...schema }, rows.length).data };
}

export function openColumn(
  { valueType, parts: [part] }: Descriptor,
  reader: ByteReader,
  files: InternalFiles,
  rows: number,
) {
  if (part.type === "null") return openNulls(valueType);
  const open = PARTS.get(part.type);
  if (!open) throw unknown("the kind of column", part.type);
  const bitmapType = part.bitmapSerdeFactory?.type ?? "concise";
  return open({ ...part, reader, files, rows, isLittle: part.byteOrder !== "BIG_ENDIAN", bitmapType });
}
