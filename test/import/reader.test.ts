import { expect, test } from "vitest";
import { finalizeState, parseAggregator } from "../../src/expression/aggregators/index.ts";
import { readNullFlags } from "../../src/ingest/druid/bitmaps.ts";
import { ByteReader } from "../../src/ingest/druid/bytes.ts";
import { readLongs } from "../../src/ingest/druid/numbers.ts";
import { parseSmile } from "../../src/ingest/druid/smile.ts";
import { timeColumn } from "../support/druid.ts";
import { writeV10, writeV9 } from "../support/druid-writer.js";
import { fuzz, readSegment as read } from "./read.ts";

const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const times = (rows: number) => timeColumn(Array.from({ length: rows }, (_, row) => row));

// U+FF5E is after an emoji as Java sorts them, and before it as UTF-8 does.
const WORDS = ["", "～", null, "😀", "abc", "abd", "b", "abc"];
const COLUMNS = [
  times(8),
  { name: "text", type: "string", values: WORDS, indexed: true },
  { name: "coded", type: "string", values: WORDS, dictionary: "frontCoded" },
  { name: "split", type: "string", values: WORDS, dictionary: "split" },
  { name: "tags", type: "string", values: [["a", "b"], null, "a", [null, ""], ["a", "b"], "", null, ["b", "a"]] },
  { name: "a,b", type: "long", values: [0n, null, -(2n ** 63n), 2n ** 63n - 1n, 1n, 1n, null, 7n] },
  { name: "double", type: "double", values: [0.1, NaN, null, -Infinity, -0, 1, 2, 3] },
  { name: "float", type: "float", values: [0.5, null, 1, 2, 3, 4, 5, 6] },
];
const DOCUMENTS = {
  name: "doc",
  type: "json",
  values: [{ a: [1, null, { é: true }] }, null, "x", {}, [], -16, false, { b: "" }],
};

test("each kind of column is read, from a smoosh of several files", () => {
  const files = writeV9([...COLUMNS, DOCUMENTS], { smooshBytes: 500 });
  expect(files.has("00002.smoosh")).toBe(true);
  expect(read(files)).toEqual({
    ...Object.fromEntries(COLUMNS.map(({ name, values }) => [name, values])),
    __time: [0n, 1n, 2n, 3n, 4n, 5n, 6n, 7n],
    doc: [{ a: [1n, null, { é: true }] }, null, "x", {}, [], -16n, false, { b: "" }],
  });
});

test("ids of three bytes, and null rows in a bitmap container, are read across blocks", () => {
  const rows = times(70_000).values;
  const columns = [
    { name: "id", type: "string", values: rows.map((row) => `id${row}`) },
    { name: "n", type: "double", values: rows.map((row) => (row % 3 === 0 ? null : row)) },
  ];
  const { id, n } = read(writeV9([timeColumn(rows), ...columns]));
  expect([id, n].map(String)).toEqual(columns.map(({ values }) => String(values)));
});

test("a dictionary that repeats an entry, as Java's halves of surrogate pairs make it, gives one value", () => {
  const { text } = read(writeV9([times(3), { name: "text", type: "string", values: ["\ud800", "\ud801", "\uff5e"] }]));
  expect(text).toEqual(["\ufffd", "\ufffd", "\uff5e"]);
});

const CLUSTERED = writeV10(
  [
    { ...timeColumn([5, 6]), name: "__base$0_1/__time" },
    { name: "__base$0_1/page", type: "string", values: ["b", "a"] },
    { ...timeColumn([1]), name: "__base$1_0/__time" },
    { name: "__base$1_0/page", type: "string", values: [["c", "a"]] },
  ],
  {
    type: "clustered-value-groups-base-table",
    columns: ["tenant", "shard", "__time", "page"],
    ordering: ["tenant", "shard", "__time"].map((columnName) => ({ columnName, order: "ascending" })),
    clusteringColumns: [
      { name: "tenant", type: "STRING" },
      { name: "shard", type: "DOUBLE" },
    ],
    clusteringDictionaries: { string: [null, "acme"], double: [1, 2.5] },
    groups: [
      { ids: [0, 1], numRows: 2 },
      { ids: [1, 0], numRows: 1 },
    ],
  },
  3,
);

test("the groups of a clustered v10 segment make one table", () =>
  expect(read(CLUSTERED)).toEqual({
    __time: [5n, 6n, 1n],
    tenant: [null, null, "acme"],
    shard: [2.5, 2.5, 1],
    page: ["b", "a", ["c", "a"]],
  }));

test.each([
  // A count of 3, a sum of 6, and squares of 8.
  ["variance", "variance", "0000000000000003 4018000000000000 4020000000000000", 4],
  ["serializablePairLongString", "stringLast", "0000000000000009 00000002 6869", "hi"],
])("a state of the type %s is read", (type, aggregator, bytes, want) => {
  const { m } = read(writeV9([times(1), { name: "m", type, values: [hex(bytes)] }]));
  expect(finalizeState(parseAggregator({ type: aggregator, name: "m", fieldName: "m" }, ""), m![0]!)).toBe(want);
});

// The version, two values, no blocks, and the compression `none` with the flag of an encoding.
test.each([
  ["differences of 12 bits", "00 01 ffffffffffffffff 0000000c 001fff", [0n, 4094n]],
  ["differences of 20 bits", "00 01 0000000000000000 00000014 fffff00001", [1_048_575n, 1n]],
  ["differences of 40 bits", "00 01 00000000ffffffff 00000028 0000000001 ff00000000", [2n ** 32n, 2n ** 40n - 1n]],
  ["a table", "01 01 00000003 0000000000000005 8000000000000000 0000000000000007 90", [7n, -(2n ** 63n)]],
])("longs are read as %s", (_name, bytes, want) => {
  const layout = { isLittle: true, files: { has: () => false, read: () => expect.unreachable() } };
  expect([...readLongs(new ByteReader(hex(`02 00000002 00000000 80 ${bytes}`)), layout, 2)]).toEqual(want);
});

test.each([
  ["concise", "a literal, after zeros with a flipped bit", "06000001 80000005", [2, 62, 64]],
  ["concise", "ones with a flipped bit", "42000001", Array.from({ length: 61 }, (_, i) => i + 1)],
  ["roaring", "runs", "3b300000 01 00000300 0200 01000100 09000100", [1, 2, 9, 10]],
])("a %s bitmap of %s is read", (type, _name, bytes, want) =>
  expect([...readNullFlags(hex(bytes), type, 100)!.entries()].flatMap(([row, flag]) => (flag ? [row] : []))).toEqual(
    want,
  ),
);

test.each([
  ["a long", "25 03 7f7f7f7f7f7f7f7f be", 2n ** 63n - 1n],
  ["a float, by its shortest decimal", "28 03 6e 33 19 4d", 0.1],
  ["a big integer", "26 81 7f 01", -1n],
  ["a decimal", "2a 82 81 07 01", 1.5],
  ["shared keys and strings", "f8 fa 8061 4078 fb fa 40 01 fb f9", [{ a: "x" }, { a: "x" }]],
])("Smile has %s", (_name, bytes, want) => expect(parseSmile(hex(`3a290a03 ${bytes}`))).toEqual(want));

test.each([
  ["v9", writeV9([...COLUMNS, DOCUMENTS])],
  ["v10", CLUSTERED],
])("a damaged %s segment is read or refused as bad input", (_name, files) =>
  expect(fuzz(files, Number(process.env.THAW_TEST_SEED ?? 1), 150)).toBeGreaterThan(50),
);
