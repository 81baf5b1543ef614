import { EditorState } from "@codemirror/state";
import { describe, expect, test } from "vitest";
import { tracksOf, withIdleStretches } from "../../src/console/cost/tracks.ts";
import { formatDuration, formatShare, formatTime } from "../../src/console/format.ts";
import { linesOf, lonePoints, shapeOf } from "../../src/console/sql/chart-data.ts";
import { indented } from "../../src/console/sql/cell.tsx";
import { complete } from "../../src/console/sql/completion.ts";
import { csvFile } from "../../src/console/sql/result.ts";
import { startersFor } from "../../src/console/sql/starters.ts";
import { statementAt } from "../../src/console/sql/statement.ts";
import { KEYWORDS, quoteName, TYPES } from "../../src/console/sql/words.ts";
import { formatBytes } from "../../src/core/amounts.ts";
import { sharedNow } from "../../src/core/thread-time.ts";
import type { Value } from "../../src/core/values.ts";
import { MAX_SPANS, Trace } from "../../src/core/trace.ts";
import { planSql } from "../../src/sql/index.ts";

describe("a trace", () => {
  const sum = ({ spans }: Trace, field: "count" | "busyMs" | "bytes" | "wantedBytes") =>
    spans.reduce((total, span) => total + span[field], 0);

  test("of 10,000 segments stays bounded, with exact sums and its whole length of time", () => {
    const trace = new Trace();
    const origin = Math.ceil(sharedNow());
    let longest = 0;
    for (let at = 0; at < 10_000; at++) {
      const [start, segment] = [origin + at * 3, String(at)];
      trace.add("readRange", { thread: at % 2, start, end: start + 40 }, { segment, bytes: 10, wantedBytes: 7 });
      trace.add("shard", { thread: 2 + (at % 4), start: start + 40, end: start + 42 });
      longest = Math.max(longest, trace.spans.length);
    }
    expect(longest).toBe(MAX_SPANS);
    expect([sum(trace, "count"), sum(trace, "bytes"), sum(trace, "wantedBytes")]).toEqual([20_000, 100_000, 70_000]);
    expect(sum(trace, "busyMs")).toBeCloseTo(420_000);
    const [starts, ends] = [trace.spans.map(({ start }) => start), trace.spans.map(({ end }) => end)];
    expect(Math.max(...ends) - Math.min(...starts)).toBeCloseTo(9999 * 3 + 42);
    expect(Math.max(...trace.spans.map(({ start, end }) => end - start))).toBeLessThan(1000);
    expect(trace.spans.filter(({ count, segment }) => count > 1 && segment !== undefined)).toEqual([]);
  });

  test("of more threads than it has room for keeps them apart", () => {
    const trace = new Trace();
    for (let at = 0; at < 9000; at++) trace.add("shard", { thread: at % 1500, start: sharedNow(), end: sharedNow() });
    expect([sum(trace, "count"), new Set(trace.spans.map(({ thread }) => thread)).size]).toEqual([9000, 1500]);
    expect(trace.spans.length).toBeLessThanOrEqual(3000);
  });

  test("is drawn with a track for each thread, and a row for each read under way at once", () => {
    const span = (kind: string, thread: number, start: number, end: number): any => ({ kind, thread, start, end });
    const reads = [span("readRange", 7, 0, 5), span("readRange", 7, 1, 2), span("construct", 7, 3, 4)];
    expect(tracksOf([span("shard", 1, 0, 1), ...reads])).toMatchObject([
      { title: "Download #7", rows: 2, marks: [{ row: 0 }, { row: 1 }, { row: 1 }] },
      { title: "Processing #1", rows: 1 },
    ]);
  });

  test("names each stretch without work for the wait that caused it", () => {
    const times = {
      waitForAdmission: [0, 19],
      shard: [20, 50],
      waitForThread: [25, 50],
      encode: [60, 70],
      waitForReader: [70, 99],
    };
    const spans = Object.entries(times).map(([kind, [start, end]]): any => ({ kind, start, end }));
    expect(withIdleStretches(spans, 100).map(({ kind, start, end }) => `${kind} ${start}-${end}`)).toEqual([
      "waitForAdmission 0-20",
      "shard 20-50",
      "mainLoop 50-60",
      "encode 60-70",
      "waitForReader 70-100",
    ]);
  });
});

test.each<[Value, string]>([
  ["=1+1", "'=1+1"],
  ["+A1", "'+A1"],
  ["-1+A1", "'-1+A1"],
  ["+4930123456", "+4930123456"],
  ["@SUM(A1)", "'@SUM(A1)"],
  ["  =1", "'  =1"],
  ["\t=1", `"\t'=1"`],
  ["\r=1", `"\r'=1"`],
  ["＝1", "'＝1"],
  ["a;=1;", `"a;'=1;"`],
  ['a\n"=1', `"a\n'""=1"`],
  ['a",=1', `"a"",=1"`],
  ["a-b=c", "a-b=c"],
  ["", `""`],
  [null, ""],
  [-9223372036854775808n, "-9223372036854775808"],
  [-1.5e-7, "-1.5e-7"],
  [["=1", 2n], `"[""=1"",2]"`],
])("the cell %o is the CSV field %o", async (cell, field) => {
  const { add, parts, notice } = csvFile();
  add({ columns: [{ name: "a", sqlType: "OTHER" }], rows: [[cell]] });
  expect([await parts[1]!.text(), notice() !== undefined]).toEqual([`${field}\r\n`, field.includes("'")]);
});

const columns = (types: Record<string, string>) => Object.entries(types).map(([name, sqlType]) => ({ name, sqlType }));

describe("completion", () => {
  const vocabulary = {
    tables: [
      { name: "clicks", columns: columns({ country: "VARCHAR", 'say "hi"': "BIGINT" }) },
      { name: "a.b", columns: columns({ order: "BIGINT" }) },
      { schema: "sys", name: "segments", columns: columns({ size: "BIGINT" }) },
    ],
    functions: [{ name: "ABS", isAggregator: false, signatures: "ABS(number)" }],
  };

  /** The cursor is at `|`. Keywords are left out. */
  test.each([
    ["SELECT * FROM |", ["clicks", '"a.b"', "sys.segments"]],
    ["SELECT * FROM sys.|", ["segments"]],
    ['SELECT * FROM "a|', ['"clicks"', '"a.b"']],
    ["SELECT c| FROM clicks", ["country", '"say ""hi"""', "ABS("]],
    ['SELECT t.| FROM "a.b" t', ['"order"']],
    ["SELECT s| FROM sys.segments", ["size", "ABS("]],
    ["SELECT COUNT(*) AS cnt, 1 + country n FROM clicks ORDER BY c|", ["cnt", "n", "country", '"say ""hi"""', "ABS("]],
    ['SELECT b.| FROM clicks c JOIN "a.b" AS b ON TRUE', ['"order"']],
    ["SELECT s.| FROM clicks JOIN sys.segments s ON TRUE", ["size"]],
    ["WITH top AS (SELECT 1) SELECT * FROM clicks JOIN |", ["top", "clicks", '"a.b"', "sys.segments"]],
    ["SELECT 1 AS one FROM clicks; SELECT s| FROM sys.segments", ["size", "ABS("]],
    ["SELECT 'c|", undefined],
    ["SELECT 1 -- c|", undefined],
    ["SELECT 1 AS c|", undefined],
    ["SELECT 1.|", undefined],
    ["SELECT * FROM clicks WHERE country = |", undefined],
  ])("%s offers %j", (text, expected) => {
    const state = EditorState.create({ doc: text.replace("|", "") });
    const options = complete(vocabulary, { state, pos: text.indexOf("|"), explicit: false })?.options;
    expect(options?.filter(({ type }) => type !== "keyword").map(({ apply }) => apply)).toEqual(expected);
  });
});

describe("the SQL that the console writes", () => {
  const plan = (sql: string, table: string, column: string) => {
    const schema = [
      { name: "__time", type: "LONG", multiValue: false, sqlType: "TIMESTAMP" },
      { name: column, type: "STRING", multiValue: false },
    ];
    const findTable = (_schema: string, name: string): any => (name === table ? { columns: schema } : undefined);
    return planSql(sql, { parameters: [], context: {}, now: 0, schemas: ["druid"], tableNames: () => [], findTable });
  };

  test("names any table and column", () => {
    const words = [...KEYWORDS, ...TYPES, "PI", "USER", "TIME"].map((word) => word.toLowerCase());
    for (const name of [...words, 'a"; --', "1st", "naïve"]) {
      const { columns: planned } = plan(`SELECT ${quoteName(name)} FROM ${quoteName(name)}`, name, name);
      expect(planned).toMatchObject([{ name, sqlType: "VARCHAR" }]);
    }
  });

  test.each([
    [1000, false],
    [1e12, true],
  ])("to start on %d bytes is valid, and keeps to the last week: %s", (bytes, isCut) => {
    const source: any = {
      name: "a b",
      columns: columns({ rows: "VARCHAR" }),
      bytes,
      start: 0,
      end: Date.UTC(2025, 0, 8),
    };
    expect(startersFor(source)).toHaveLength(3);
    for (const { sql } of startersFor(source)) {
      expect(plan(sql, "a b", "rows").columns).not.toEqual([]);
      expect(sql.includes("__time >= TIMESTAMP '2025-01-01 00:00:00'")).toBe(isCut);
    }
  });
});

/** The cursor is at `|`, or the selection between two. */
test.each([
  ["SELECT 1;| SELECT 2", "SELECT 1"],
  ["SELECT 1; |\nSELECT 2", "SELECT 1"],
  ["SELECT 1;\n|-- two\nSELECT 2", "SELECT 2"],
  ["SELECT 1;\nSELECT ';'|, 2;\nSELECT 3", "SELECT ';', 2"],
  ["SELECT 1;\n\n|", "SELECT 1"],
  ["|\nSET a = 1; SELECT 1; SELECT 2", "SET a = 1; SELECT 1"],
  ["SELECT * FROM (|SELECT 2|)", "SELECT 2"],
  ["-- nothing|", undefined],
])("in %j the statement is %j", (text, sql) => {
  const from = text.indexOf("|");
  expect(statementAt(text.replaceAll("|", ""), { from, to: Math.max(from, text.lastIndexOf("|") - 1) })?.sql).toBe(sql);
});

test.each([
  [
    '{"a":[9007199254740993,{}],"b,":"x\\": {"}',
    '{\n  "a": [\n    9007199254740993,\n    {}\n  ],\n  "b,": "x\\": {"\n}',
  ],
  ["{not, json}", "{not, json}"],
])("the cell %s opens as %j", (text, shown) => expect(indented(text)).toBe(shown));

describe("a chart", () => {
  test.each([
    [
      { t: "TIMESTAMP", k: "VARCHAR", n: "BIGINT" },
      { type: "Line", x: 0, y: 2, by: [1] },
    ],
    [
      { k: "VARCHAR", n: "BIGINT", m: "DOUBLE" },
      { type: "Bars", x: 0, y: 1, by: [] },
    ],
    [
      { account: "BIGINT", n: "BIGINT" },
      { type: "Bars", x: 0, y: 1, by: [] },
    ],
    [
      { t: "DATE", shop_id: "BIGINT", n: "BIGINT" },
      { type: "Line", x: 0, y: 2, by: [1] },
    ],
    [{ t: "TIMESTAMP", k: "VARCHAR" }, undefined],
  ])("of %j is %j", (types, shape) =>
    expect(shapeOf({ columns: columns(types), rows: [], isCut: false })).toEqual(shape),
  );

  const drawn = (...rows: Value[][]) => linesOf({ columns: [], rows, isCut: false }, { x: 0, by: [1], y: 2 });

  test("sorts its points, and neither adds up nor loses those at the same place", () => {
    expect(
      drawn([2n, "a", 5n], [1n, "a", 1n], [1n, "b", "NaN"], [2n, "a", 7n], [3n, "a", 0n], [null, "b", 9n]),
    ).toMatchObject({
      places: [{ at: 1 }, { at: 2 }, { at: 2 }, { at: 3 }],
      series: [
        { label: "a", values: [1, 5, 7, 0] },
        { label: "b", values: [null, null, undefined, null] },
      ],
      rowsLeftOut: 1,
    });
  });

  test.each([
    [["2025-01-01T00:00Z", "2025-01-01T01:00Z", "2025-01-01T22:00Z"], [1, 1, null, 1], [3]],
    [["2025-01-01", "2025-02-01", "2025-03-01"], [1, 1, 1], []],
    [
      ["2025-01-01T00:00Z", "2025-01-01T21:00Z"],
      [1, null, 1],
      [0, 2],
    ],
    [
      ["2025-01-01T00:00Z", "2025-01-01T21:00Z", "2025-01-02T19:00Z"],
      [1, null, 1, null, 1],
      [0, 2, 4],
    ],
    [
      ["2025-01-01", "2025-01-03", "2025-01-06"],
      [1, null, 1, null, 1],
      [0, 2, 4],
    ],
    [["2025-03-28T23:00Z", "2025-03-29T23:00Z", "2025-03-30T22:00Z"], [1, 1, 1], []],
    [["2025-01-06", "2025-01-13", "2025-01-20"], [1, 1, 1], []],
    [["2023-01-01", "2024-01-01", "2025-01-01"], [1, 1, 1], []],
    [["2025-01-01"], [1], [0]],
  ])("at %j has the values %j, and dots at %j", (times, values, dots) => {
    const [series] = drawn(...times.map((time) => [time, "a", 1n])).series;
    expect([series!.values, lonePoints(series!.values)]).toEqual([values, dots]);
  });

  test("keeps null apart from text, and every digit of a long", () => {
    const { series } = drawn([1n, null, 9007199254740993n], [1n, "null", 3n], [1n, "NULL", 2n], [1n, "", 1n]);
    expect(series.map(({ label }) => label)).toEqual(["NULL", "'null'", "'NULL'", "''"]);
    expect(series[0]!.texts).toEqual(["9007199254740993"]);
  });
});

test.each([
  [formatBytes(0), "0 bytes"],
  [formatBytes(1023), "1,023 bytes"],
  [formatBytes(1.5 * 2 ** 30), "1.5 GiB"],
  [formatDuration(0.123), "0.12 ms"],
  [formatDuration(2500), "2.5 s"],
  [formatShare(1, 1000), "<1%"],
  [formatShare(999, 1000), "99%"],
  [formatTime(0), "1970-01-01"],
  [formatTime(600_000), "1970-01-01 00:10"],
  [formatTime(10_000), "1970-01-01 00:00:10"],
])("%s is %s", (text, expected) => expect(text).toBe(expected));
