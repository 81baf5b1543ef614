// The stored forms that the writer makes by itself, against libraries and plain code that make the same.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import roaring from "roaring";
import { expect, onTestFinished, test } from "vitest";
import { columnOfValues, encodeValues, valuesOfColumn, type BatchColumn } from "../../src/core/batch.ts";
import { ALL } from "../../src/core/granularity.ts";
import { compareValues, type Value } from "../../src/core/values.ts";
import { longColumn } from "../../src/engine/batches.ts";
import { lazyTableOf } from "../../src/ingest/build/lazy-table.ts";
import { sortedColumns } from "../../src/ingest/build/order.ts";
import { openSlices, SpillFile } from "../../src/ingest/build/spill.ts";
import { bitmapBytes, writeBitmap } from "../../src/segment/bitmaps.ts";
import { decodedLength, fromStored, readParts, toStored } from "../../src/segment/internal-file.ts";
import { encodeEntries } from "../../src/segment/write-blocks.ts";

test("the Roaring library reads every bitmap, and each comes back from the bucket", () => {
  const stretch = fc.tuple(fc.nat(90_000), fc.constantFrom(1, 2, 40, 4096, 4097, 9000), fc.constantFrom(1, 2, 7));
  const property = fc.property(fc.array(stretch, { maxLength: 30, size: "max" }), (stretches) => {
    let next = 0;
    const rows = stretches.flatMap(([gap, length, step]) => {
      next += gap;
      return Array.from({ length }, () => (next += step));
    });
    const bytes = new Uint8Array(bitmapBytes(1, rows.length, next + 1));
    const length = 2 * writeBitmap(Uint32Array.from(rows), 0, rows.length, new Uint16Array(bytes.buffer), 0);
    const file = encodeEntries(Uint32Array.of(0, length), bytes, "bitmaps");
    const { tail } = readParts(fromStored(toStored(file), decodedLength(file)));
    const read = roaring.RoaringBitmap32.deserialize(Buffer.from(tail), "portable");
    expect(read.isEqual(new roaring.RoaringBitmap32(rows))).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("entries come back whatever prefixes they share", () => {
  const text = fc.array(fc.constantFrom("", "a", "é", "b".repeat(15), "c".repeat(250)), { maxLength: 5 });
  const property = fc.property(fc.array(text, { maxLength: 60, size: "max" }), (texts) => {
    const { offsets, bytes } = encodeValues(
      texts.map((parts) => parts.join("")),
      "text",
    ).dictionary;
    const file = encodeEntries(offsets, bytes, "sortedEntries");
    const { elements, tail } = readParts(fromStored(toStored(file), decodedLength(file)));
    expect([Buffer.compare(elements, file.elements), Buffer.compare(tail, bytes)]).toEqual([0, 0]);
  });
  fc.assert(property, { seed: 2 });
});

const TYPES = ["LONG", "STRING", "DOUBLE", "ARRAY<LONG>"] as const;
const tables = fc.array(
  fc.tuple(
    fc.constantFrom<Value>(null, 0n, 1n, -(2n ** 63n), 2n ** 63n - 1n),
    fc.constantFrom<Value>(null, "", "a"),
    fc.constantFrom<Value>(null, 0, -0, NaN, -1.5),
    fc.constantFrom<Value>(null, [9n], [10n]),
  ),
  { minLength: 1, maxLength: 80, size: "max" },
);
const batchOf = (rows: Value[][]) => ({
  rows: rows.length,
  columns: TYPES.map((type, i) =>
    columnOfValues(
      { name: type, type, multiValue: false },
      rows.map((row) => row[i]),
    ),
  ),
});

const rowsOf = (columns: BatchColumn[]) => {
  const values = columns.map(valuesOfColumn);
  return values[0].map((_, row) => values.map((column) => column[row]));
};

test("sorting only the ties, a column at a time, gives the order of a stable sort by every key", () => {
  const property = fc.property(tables, fc.shuffledSubarray([0, 1, 2, 3, 4]), (rows, keys) => {
    const compare = (a: Value[], b: Value[]) =>
      keys.map((key) => compareValues(a[key] ?? null, b[key] ?? null)).find((order) => order !== 0) ?? 0;
    const order = keys.map((key) => TYPES[key] ?? "absent");
    expect(rowsOf([...sortedColumns(lazyTableOf(batchOf(rows)), order)])).toEqual(rows.toSorted(compare));
  });
  fc.assert(property, { seed: 3 });
});

test("spilled batches come back as one, with nulls for the columns that a batch lacks", () => {
  const batches = fc.array(fc.tuple(tables, fc.nat(4)), { minLength: 1, maxLength: 3 });
  const folder = mkdtempSync(join(tmpdir(), "thaw-spill-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let files = 0;
  const property = fc.property(batches, (parts) => {
    const spill = new SpillFile(join(folder, String(files++)), ALL);
    for (const [rows, lacking] of parts) {
      const columns = batchOf(rows).columns.filter((_, i) => i !== lacking);
      spill.add(
        { rows: rows.length, columns: [longColumn("__time", new BigInt64Array(rows.length)), ...columns] },
        { mayMix: false },
      );
    }
    const table = openSlices(spill.slices);
    for (const [i, name] of TYPES.entries()) {
      const isAbsent = parts.every(([, lacking]) => lacking === i);
      const expected = parts.flatMap(([rows, lacking]) => rows.map((row) => (lacking === i ? null : row[i])));
      const column = table.read(name);
      expect(column && valuesOfColumn(column)).toEqual(isAbsent ? undefined : expected);
    }
  });
  fc.assert(property, { seed: 4 });
});
