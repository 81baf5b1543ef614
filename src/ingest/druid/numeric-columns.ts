// LONG, FLOAT and DOUBLE columns.
import type { ColumnData } from "../../core/batch.ts";
import type { NumericType } from "../../core/types.ts";
import { wordsOf } from "../../engine/batches.ts";
import { readNullFlags } from "./bitmaps.ts";
import { ByteReader } from "./bytes.ts";
import { pickRows, type ColumnSource, type OpenColumn } from "./column.ts";
import { readDoubles, readLongs } from "./numbers.ts";

/** `find` gives the bytes of the values, and those of the bitmap of null rows. */
export function numericColumn(
  source: ColumnSource,
  type: NumericType,
  find: () => [ByteReader, Buffer | null],
): OpenColumn {
  function readAll(): ColumnData {
    const [[reader, bitmap], { rows }] = [find(), source];
    const data =
      type === "LONG"
        ? ({ kind: "long", values: readLongs(reader, source, rows) } as const)
        : ({ kind: "double", values: readDoubles(reader, source, rows, type === "FLOAT" ? 4 : 8) } as const);
    const nulls = readNullFlags(bitmap, source.bitmapType, rows);
    const words = wordsOf({ ...data, nulls });
    for (let row = 0; nulls && row < rows; row++) if (nulls[row]) words[2 * row] = words[2 * row + 1] = 0;
    return { ...data, nulls };
  }
  return { type, multiValue: false, sortsAlike: true, read: (rows) => pickRows(readAll(), rows) };
}

/** A column's first version has only values. Its second has their size before them, and null rows after. */
export function splitNumbers({ reader, type }: Pick<ColumnSource, "reader" | "type">): [ByteReader, Buffer | null] {
  if (!type.endsWith("V2")) return [reader, null];
  return [new ByteReader(reader.take(reader.count())), reader.remaining > 0 ? reader.take(reader.count()) : null];
}

export const openNumbers = (type: NumericType) => (source: ColumnSource) =>
  numericColumn(source, type, () => splitNumbers(source));
