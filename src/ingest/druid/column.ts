// A column of a Druid segment, and the pieces from which the readers of its kinds make one.
import { z } from "zod";
import type { BatchColumn } from "../../core/batch.ts";
import type { ColumnSchema } from "../../core/types.ts";
import { takeRows } from "../../engine/batches.ts";
import type { ByteReader } from "./bytes.ts";
import type { Layout } from "./numbers.ts";

/** Ascending row numbers. */
export type Rows = Uint32Array;

export type OpenColumn = Omit<ColumnSchema, "name"> & {
  /** Whether Druid sorts its values as Thaw does. */
  sortsAlike: boolean;
  /** Set where a string column was stored without a bitmap index. */
  isUnindexed?: boolean;
  /** For a column of documents or sketches, about what they take in memory. Other columns are small by comparison. */
  blobBytes?: number;
  read: (rows: Rows) => BatchColumn["data"];
};

export const DESCRIPTOR = z.object({
  valueType: z.string(),
  parts: z.tuple([
    z.object({
      type: z.string(),
      byteOrder: z.string().nullish(),
      bitmapSerdeFactory: z.object({ type: z.string() }).nullish(),
      typeName: z.string().nullish(),
      logicalType: z.string().nullish(),
      isVariantType: z.boolean().nullish(),
    }),
  ]),
});

export type Descriptor = z.output<typeof DESCRIPTOR>;

/** `reader` is at the start of the column's own bytes, and `rows` is how many rows the column must have. */
export type ColumnSource = Layout & Descriptor["parts"][0] & { reader: ByteReader; rows: number; bitmapType: string };

/** The data of some of a column's rows. */
export function pickRows(data: BatchColumn["data"], rows: Rows): BatchColumn["data"] {
  const count = data.kind === "coded" ? data.ids.length : data.values.length;
  if (rows.length === count) return data;
  return gather(data, rows);
}

/** The data whose row `r` is row `indexes[r]` of the given data. */
export const gather = (data: BatchColumn["data"], indexes: Uint32Array): BatchColumn["data"] =>
  takeRows({ rows: 0, columns: [{ name: "", type: "STRING", multiValue: false, data }] }, indexes).columns[0]!.data;
