// Files as people save them, ingested without a spec, as far as the columns of a segment and on this thread.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compress } from "../support/zstd.ts";
import type { ColumnSchema } from "../../src/core/types.ts";
import { SAMPLE_BYTES } from "../../src/ingest/guess/sample.ts";
import { globMatcher } from "../../src/ingest/input/globs.ts";
import { parseWrittenDate } from "../../src/ingest/rows/written-dates.ts";
import { guessAndRead, readWith } from "../support/guess.ts";

const TIMES = ["2024-03-01T08:00:00Z", "2024-03-02T09:30:00Z", "2024-03-14T21:00:15Z"];
const CLEAN = `time,city,zip,qty,price
${TIMES[0]},Zürich €,007,1200,1234.5
${TIMES[1]},"São Paulo, ""SP""",10115,-3,0.25
${TIMES[2]},Köln,,7,
`;
const VALUES = {
  __time: TIMES.map((time) => BigInt(Date.parse(time))),
  city: ["Zürich €", 'São Paulo, "SP"', "Köln"],
  zip: ["007", "10115", null],
  qty: [1200n, -3n, 7n],
  price: [1234.5, 0.25, null],
};
const OBJECTS = TIMES.map((time, i) => ({
  time,
  city: VALUES.city[i],
  zip: VALUES.zip[i],
  qty: Number(VALUES.qty[i]),
  price: VALUES.price[i],
}));

const separatedBy = (delimiter: string): string => CLEAN.replace(/,(?! )/g, delimiter);
const withTimes = (...times: string[]): string => times.reduce((text, time, i) => text.replace(TIMES[i]!, time), CLEAN);
const windows1252 = (text: string): Buffer => Buffer.from(text.replaceAll("€", "\x80"), "latin1");
const decimalCommas = separatedBy(";").replace(/(\d)\.(\d)/g, "$1,$2");
const lines = OBJECTS.map((row) => JSON.stringify(row));

test.each<[string, string | Buffer, object?]>([
  ["clean", CLEAN],
  ["with a byte order mark", `\ufeff${CLEAN}`],
  ["in UTF-16, with tabs", Buffer.from(`\ufeff${separatedBy("\t")}`, "utf16le")],
  ["in big-endian UTF-16 without a mark", Buffer.from(CLEAN, "utf16le").swap16(), { encoding: "utf-16be" }],
  ["in Windows-1252", windows1252(CLEAN), { encoding: "windows-1252" }],
  ["with CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["with CR", CLEAN.replaceAll("\n", "\r")],
  ["without a last line break", CLEAN.trimEnd()],
  ["gzipped", gzipSync(CLEAN)],
  ["in zstd", compress(Buffer.from(CLEAN))],
  ["with bars", separatedBy("|")],
  ["with spaces after the commas", separatedBy(", ")],
  ["with every cell in quotes", CLEAN.replace(/(?<=^|,)[^ ",\n][^",\n]*(?=,|$)|(?<=,)(?=,|$)/gm, '"$&"')],
  ["with semicolons and decimal commas", decimalCommas],
  ["with points between thousands", decimalCommas.replace("1200;1234", "1.200;1.234")],
  ["with commas between thousands", CLEAN.replace("1200,1234.5", '"1,200","1,234.5"')],
  ["with a typographic minus and full-width digits", CLEAN.replace("-3,0.25", "−3,０．２５")],
  ["with blank rows", `\n${CLEAN.replaceAll("\n", "\n \n,,,,\n")}`],
  ["with a delimiter after each row", CLEAN.replaceAll("\n", ",\n")],
  ["with a title", `Sales, by city\n\n${CLEAN}`],
  ["with a padded title and details", `Sales,,,,\r\nExported,2024-03-15,,,\r\n,,,,\r\n${CLEAN}`],
  ["with a line for Excel", `sep=;\n${separatedBy(";")}`],
  ["without a header", CLEAN.slice(CLEAN.indexOf("\n")), { columns: ["time", "city", "zip", "qty", "price"] }],
  ["with a word for null", CLEAN.replace("7,\n", "7,n/a\n"), { nullValues: ["n/a"] }],
  ["with short rows", CLEAN.replace("7,\n", "7\n"), { allowShortRows: true }],
  ["with the day first", withTimes("01/03/2024 08:00", "02/03/2024 09:30", "14/03/2024 21:00:15")],
  ["with the month first", withTimes("3/1/24 8:00 AM", "3/2/24 9:30 AM", "3/14/24 9:00:15 PM")],
  ["with months' names", withTimes("1 Mar 2024 08:00", '"March 2, 2024 9:30"', "14-Mar-24 21:00:15")],
  ["with seconds since 1970", withTimes("1709280000", "1709371800", "1710450015")],
  ["in local time", withTimes("1.3.2024 9:00", "2.3.2024 10:30", "14.3.2024 22:00:15"), { timeZone: "Europe/Berlin" }],
  ["as JSON lines", lines.join("\n")],
  ["as JSON lines with CR", lines.join("\r")],
  ["as JSON in Windows-1252", windows1252(lines.join("\r\n")), { encoding: "windows-1252" }],
  ["as a JSON array", JSON.stringify(OBJECTS)],
  ["as an indented array", JSON.stringify(OBJECTS, null, 2)],
  ["as indented objects", OBJECTS.map((row) => JSON.stringify(row, null, "\t")).join("\r\n")],
])("a file %s gives the clean rows", async (_name, content, options) => {
  expect((await guessAndRead(content, options)).values).toEqual(VALUES);
});

test.each<[string, string, object?, object?]>([
  [
    "t,n\n03/04/2024,1",
    'line 2: "03/04/2024" in column "t" is ambiguous',
    { dateOrder: "dmy" },
    { __time: [1712102400000n] },
  ],
  ["t,n\n03/04/2024,1", "set dateOrder", { dateOrder: "mdy" }, { __time: [1709510400000n] }],
  ["t,n\n24-03-01,1", '"dmy" or "ymd"', { dateOrder: "ymd" }, { __time: [1709251200000n] }],
  ["t;n\n2024-01-01;1.234", "set decimalSeparator", { decimalSeparator: "," }, { n: [1234n] }],
  ['t,n\n2024-01-01,"1,234"', "set decimalSeparator", { decimalSeparator: "," }, { n: [1.234] }],
  ["a,b\n2024-01-01,1970-01-02", '"a", "b"; choose one with timeColumn', { timeColumn: "b" }, { a: ["2024-01-01"] }],
  ["id,n\n1709280000,1", "name one with timeColumn", { timeColumn: "id" }, { __time: [1709280000000n] }],
  ["a,b\nx,1", "defaultTime", { defaultTime: "1970-01-02" }, { __time: [86400000n], b: [1n] }],
  ["day,n\n45352.5,1", "timeFormat", { timeColumn: "day", timeFormat: "excel" }, { __time: [1709294400000n] }],
  ["t,a,a\n2024-01-01,1,2", 'has "a" twice', { columns: ["t", "a", "b"], skipHeaderRows: 1 }, { b: [2n] }],
  ["t,a\n2024-01-01,K\xf6ln", "set encoding", { encoding: "windows-1252" }, { a: ["Köln"] }],
  ["t,K\xf6ln\n2024-01-01,x", "set encoding", { encoding: "windows-1252" }, { Köln: ["x"] }],
  ["t,a\n2024-01-01,x".replace(/./gs, "$&\0"), "set encoding", { encoding: "utf-16le" }, { a: ["x"] }],
  ["t,a\n2024-01-01,\xcf\xf0\xe8\xe2\xe5\xf2", "set encoding", { encoding: "cp1251" }, { a: ["Привет"] }],
  [
    "t,n\n2024-01-01,1\n2024-01-02,2\nTotal,3",
    'line 4: field "t": "Total" is not a time',
    { maxParseExceptions: 1 },
    { n: [1n, 2n] },
  ],
  ["t,a\n2024-01-01,x\n2024-01-01,y,z\n2024-01-01,w", "line 3: the row has 3 values for 2 columns"],
  ['t,a\n2024-01-01,x\n2024-01-01,"y\n2024-01-01,z', "line 3: a quote is never closed"],
  ["t,a\n", "in holds no rows"],
  [
    't,tags,kg\n2024-01-01,"1,2",1.250',
    "set decimalSeparator",
    { decimalSeparator: "." },
    { kg: [1.25], tags: ["1,2"] },
  ],
  ["ts\n1709251200000\n1709251201000\n1709251200", "line 4: the time is not in the same unit"],
  ["ts\n2024-01-01\n2024-01-02\n4535", 'line 4: field "ts": "4535" is not a time'],
  ["name,,city\nann,x,Rome", "defaultTime", { defaultTime: "2024" }, { name: ["ann"], column_2: ["x"] }],
  ['[{"t":"2024-01-01"},\n{"t":"2024-01-01"}', 'the array has no closing "]"'],
  ['[{"t":"2024-01-01"},\n7]', 'line 2: expected an object, found "7"'],
  ['[\n{"t":\n"2024-01-01"},\n{"t":\noops}]', "line 4: invalid JSON"],
])("%j stops with %s", async (text, message, remedy, values) => {
  const content = Buffer.from(text, "latin1");
  await expect(guessAndRead(content)).rejects.toThrow(message);
  if (remedy) expect((await guessAndRead(content, remedy)).values).toMatchObject(values!);
});

test.each<[string, object, string]>([
  ['t,a\n2024-01-01,x\n2024-01-01,"y\n2024-01-01,z', { maxParseExceptions: 9 }, "line 3: a quote is never closed"],
  [
    "t\n2024-01-02",
    { replace: true, interval: "2024-01-01/P1D" },
    "line 2: the time 2024-01-02T00:00:00.000Z is outside",
  ],
  ["\ufefft,a\n2024-01-01,é", { encoding: "windows-1252" }, "byte order mark of utf-8, not windows-1252"],
  ["t\n2024-01-02T00:30+01:00", { replace: true }, "whose days to replace; set timeZone"],
  ["t\n2024-01-02 17:30 PST", { replace: true }, "whose days to replace; set timeZone"],
  ["t\n2024-01-02 17:30 America/New_York", { replace: true }, "whose days to replace; set timeZone"],
  ["t\n2024-03-31 02:30", { timeZone: "Europe/Berlin" }, "the clocks skip"],
])("%j with %j stops", (text, options, message) => expect(guessAndRead(text, options)).rejects.toThrow(message));

const column = (...cells: string[]): string => `t,x\n${cells.map((cell) => `2024-01-01,${cell}\n`).join("")}`;

test.each<[string[], unknown[]]>([
  [
    ["9223372036854775807", "-0"],
    [9223372036854775807n, 0n],
  ],
  [
    ["9223372036854775808", "1"],
    ["9223372036854775808", "1"],
  ],
  [
    ["9007199254740993", "0.5"],
    ["9007199254740993", "0.5"],
  ],
  [["1234567890.123456789012"], ["1234567890.123456789012"]],
  [["+4930123456"], ["+4930123456"]],
  [["192.168.100.200"], ["192.168.100.200"]],
  [
    ["1e3", "NaN", "0.30000000000000004"],
    [1000, NaN, 0.30000000000000004],
  ],
  [
    ["1", "unknown", "NA"],
    ["1", "unknown", "NA"],
  ],
  [
    ['"a\r\nb"', '5" nail', '" x "'],
    ["a\r\nb", '5" nail', " x "],
  ],
])("the cells %j lose nothing", async (cells, want) =>
  expect((await guessAndRead(column(...cells))).values.x).toEqual(want),
);

test("a column that is nearly numbers is kept as text, with a note", async () => {
  const { values, notes } = await guessAndRead(column("1", "(3)"));
  expect([values.x, notes]).toEqual([["1", "(3)"], [expect.stringContaining('in, line 3 has "(3)"')]]);
  const huge = await guessAndRead('{"t":"2024-01-01","x":123456789012345678901234567}');
  expect(huge.values.x).toEqual(["123456789012345678901234567"]);
});

describe("after the sample", () => {
  const pad = "p".repeat(SAMPLE_BYTES / 4);
  const late = (cell: string, delimiter = ",") =>
    `t,x,pad\n${`2024-01-01,1,${pad}\n`.repeat(5)}`.replaceAll(",", delimiter) +
    ["2024-01-01", cell, "€"].join(delimiter);
  const lateJson = (fields: string) =>
    `{"t":"2024-01-01","x":1,"pad":"${pad}"}\n`.repeat(5) + `{"t":"2024-01-01",${fields}}`;

  test.each([
    [late("007"), 'line 7: field "x": "007" does not fit the guessed type LONG; give the type in columnTypes'],
    [late("unknown"), "or list it in nullValues"],
    [late("99999999999999999999"), "columnTypes"],
    [late("1.234", ";"), 'line 7: field "x": "1.234" may be a fraction or have thousands; set decimalSeparator'],
    [lateJson('"x":true'), "line 6: "],
  ])("value %# fails", (text, message) => expect(guessAndRead(text)).rejects.toThrow(message));

  test.each([
    [
      ["7", "8"],
      [7n, 8n],
    ],
    [
      ["7", "8.5"],
      [7, 8.5],
    ],
    [
      ["7.50", "007", "x"],
      ["7.50", "007", "x"],
    ],
  ])("a column that starts with %j takes its type from them", async (cells, want) => {
    const text = `t,x,pad\n${`2024-01-01,,${pad}\n`.repeat(5)}${cells.map((cell) => `2024-01-01,${cell},\n`).join("")}`;
    expect((await guessAndRead(text)).values.x!.slice(5)).toEqual(want);
  });

  test.each([
    [1, "day"],
    [365, "month"],
  ])("a sorted file that ends on day %d is cut by the %s", async (days, segmentGranularity) => {
    const end = `${new Date(Date.UTC(2024, 0, days)).toISOString().slice(0, 10)},\n`;
    const { task } = await guessAndRead(`t,pad\n${`2024-01-01,${pad}\n`.repeat(12)}${end.repeat(3)}`);
    expect(task).toMatchObject({ spec: { dataSchema: { granularitySpec: { segmentGranularity } } } });
  });

  test("a fraction widens, text in another encoding is refused whole, and a new field is kept", async () => {
    await expect(guessAndRead(windows1252(late("1.5")), { maxParseExceptions: 9 })).rejects.toThrow("set encoding");
    const { schema, values } = await guessAndRead(late("1.5"));
    expect([schema.columns[0]!.type, values.x, values.pad!.at(-1)]).toEqual(["LONG", [1, 1, 1, 1, 1, 1.5], "€"]);
    expect((await guessAndRead(lateJson('"y":[1]'))).values.y).toEqual([null, null, null, null, null, [1n]]);
  });
});

test.each<[ColumnSchema["type"], string, unknown]>([
  ["STRING", "12", "12"],
  ["DOUBLE", "12", 12],
  ["FLOAT", "0.5", 0.5],
  ["LONG", "1.5", 1.5],
])("an existing %s column takes %s", async (type, cell, want) => {
  const { values } = await guessAndRead(column(cell), {}, [{ name: "x", type, multiValue: false }]);
  expect(values.x).toEqual([want]);
});

describe("a spec's inputFormat", () => {
  test.each<[object, string, object]>([
    [{ type: "csv", columns: ["a", "b"] }, '"", y\nx,', { a: ["", "x"], b: [" y", null] }],
    [{ type: "csv", findColumnsFromHeader: true, skipHeaderRows: 2 }, '"\r\n\r\na\r\nx', { a: ["x"] }],
    [{ type: "csv", columns: ["a"], listDelimiter: "|" }, "x|y", { a: [["x", "y"]] }],
    [{ type: "csv", columns: ["a", "b"], tryParseNumbers: true }, "7,0.5", { a: [7n], b: [0.5] }],
    [{ type: "tsv", columns: ["a", "b"] }, '"x\ty"', { a: ['"x'], b: ['y"'] }],
    [{ type: "tsv", columns: ["a", "b"], delimiter: "||" }, "x|y||z||", { a: ["x|y"], b: ["z"] }],
  ])("%j reads %j", async (format, text, want) => expect((await readWith(format, text)).values).toMatchObject(want));

  test("is cut into splits only between rows", async () => {
    const cell = fc.string({ unit: fc.constantFrom("a", "é", '"', ",", "\n", "\r", " "), maxLength: 5 });
    const rows = fc.array(fc.tuple(cell, fc.constantFrom("\n", "\r\n", "\r")), { minLength: 1, maxLength: 12 });
    const property = fc.asyncProperty(rows, fc.integer({ min: 1, max: 30 }), async (given, splitBytes) => {
      const text = given.map(([value, end]) => `5","${value.replaceAll('"', '""')}"${end}`).join("");
      const format = { type: "csv", columns: ["a", "b"] };
      expect((await readWith(format, text, splitBytes)).values.b).toEqual(given.map(([value]) => value));
      const line = text.split(/\r\n|\r|\n/).length;
      await expect(readWith(format, `${text}short`, splitBytes)).rejects.toThrow(`line ${line}: the row has 1 values`);
      const array = JSON.stringify(
        given.map(([b]) => ({ b })),
        null,
        splitBytes % 2,
      );
      expect((await readWith({ type: "json" }, array, splitBytes)).values.b).toEqual(given.map(([value]) => value));
    });
    await fc.assert(property, { seed: 3, numRuns: 40 });
  });
});

describe("Parquet", () => {
  const file = (name: string): Buffer => readFileSync(new URL(`parquet/${name}.parquet`, import.meta.url));

  test("keeps every type's values", async () => {
    const { values, types } = await guessAndRead(file("types"), {
      columnTypes: { huge: "string" },
      binaryAsString: false,
    });
    const { map, ...others } = values;
    expect(others).toEqual({
      __time: [1709280000123n, 1709283600000n, 1709287200000n],
      id: [9007199254740993n, null, -9223372036854775808n],
      small: [7n, null, -1n],
      unsigned: [4294967295n, null, 0n],
      ratio: [1.5, null, -0.25],
      price: [-12.34, null, 5],
      share: [0.1, null, 2],
      huge: ["1234567890123456789012.25", null, "-1234567890123456789012.75"],
      city: ["Zürich", null, ""],
      flag: [1n, null, 0n],
      bytes: ["YWI=", null, ""],
      list: [[1n, null, 3n], null, []],
      struct: [{ x: 1.5, tags: ["a"], on: 86400000n }, null, { x: null, tags: [], on: null }],
      lists: [[[1n], []], null, [null]],
      doc: [{ n: 9007199254740993n }, null, []],
    });
    expect(Object.entries(map![0]!)).toEqual([
      ["__proto__", 1n],
      ["k", 2n],
    ]);
    expect(types).toMatchObject({ ratio: "FLOAT", price: "DOUBLE", list: "ARRAY<LONG>", struct: "COMPLEX<json>" });
  });

  test("reads every row group, and counts rows across them", async () => {
    const { values } = await guessAndRead(file("groups"));
    expect(values.n).toEqual(Array.from({ length: 5000 }, (_, i) => BigInt(i % 10)));
    expect(new Set(values.__time)).toEqual(new Set([1709251200000n]));
    await expect(guessAndRead(file("groups"), { columnTypes: { code: "long" } })).rejects.toThrow("in, row 4501: ");
  });

  test("reads a time without a zone in timeZone", async () =>
    expect((await guessAndRead(file("types"), { timeZone: "Europe/Berlin" })).values.__time![1]).toBe(1709280000000n));

  test("refuses a file that is cut short", () =>
    expect(guessAndRead(file("types").subarray(0, -20))).rejects.toThrow("in: not a whole Parquet file"));
});

test.each([
  ["Wed, 31 Jan 2024 08:00:00 GMT", "2024-01-31T08:00Z"],
  ["31/Jan/2024:08:00:00 -0700", "2024-01-31T15:00Z"],
  ["Wed Jan 31 08:00:00 2024", "2024-01-31T08:00Z"],
  ["Wed Jan 31 2024 08:00:00 GMT+0100 (Central European Standard Time)", "2024-01-31T07:00Z"],
  ["January 31st, 2024 at 12:05 am", "2024-01-31T00:05Z"],
  ["2024-01-31 08:00:00.25 UTC", "2024-01-31T08:00:00.250Z"],
  ["2024/1/31", "2024-01-31T00:00Z"],
  ["30 Feb 2024", undefined],
  ["31 Foo 2024", undefined],
  ["1.2.3", undefined],
  ["01/02/2024", undefined],
  ["31 Jan 2024 08:00 IST", undefined],
])("the written date %s is %s", (text, iso) =>
  expect(parseWrittenDate(text, null, "UTC")).toBe(iso && Date.parse(iso)),
);

test.each([
  ["*.csv", "a.csv", "sub/a.csv"],
  ["**/*.csv", "x/y/a.csv", "x/a.csvx"],
  ["**/*.csv", "a.csv", "acsv"],
  ["day=0[1-3]/?.{csv,tsv}", "day=02/a.tsv", "day=04/a.csv"],
  ["[!a](1)+", "b(1)+", "a(1)+"],
])("the glob %s takes %s and not %s", (glob, yes, no) =>
  expect([yes, no].map(globMatcher(glob))).toEqual([true, false]),
);

test.each(["17:30 UTC", "17:30:00 +0000", "5:30 PM"])("a replace needs no zone for a time such as %s", (time) =>
  expect(guessAndRead(`t\n2024-01-02 ${time}`, { replace: true })).resolves.toBeDefined(),
);
