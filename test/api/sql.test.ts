import { tableFromIPC } from "apache-arrow";
import { describe, expect, test } from "vitest";
import { emptyStats } from "../../src/core/query-stats.ts";
import { prepareSql } from "../../src/execution/sql/index.ts";
import { COUNTED, SHAPES, useDaemon, VISITS } from "../clients/daemon.ts";

const daemon = useDaemon([VISITS, SHAPES, COUNTED]);

function start(query: string, fields: object = {}) {
  const stats = emptyStats();
  const options = { signal: new AbortController().signal, priority: 0, stats, onProgress() {} };
  return { stats, chunks: prepareSql(daemon.services(), { query, ...fields }).run(options) };
}

async function run(query: string, fields: object = {}) {
  const { stats, chunks } = start(query, fields);
  const parts: Buffer[] = [];
  for await (const chunk of chunks) parts.push(Buffer.from(chunk));
  return { stats, parts, bytes: Buffer.concat(parts) };
}

const text = async (query: string, fields?: object) => (await run(query, fields)).bytes.toString();
const rows = async (query: string, context: object = {}) =>
  JSON.parse(await text(query, { resultFormat: "array", context }));

describe("formats", () => {
  const QUERY = `SELECT country AS "a,b", bytes AS n FROM visits WHERE bytes IN (30, 40)`;
  const TYPED = { header: true, typesHeader: true, sqlTypesHeader: true };
  const TYPES = '{"a,b":{"type":"STRING","sqlType":"VARCHAR"},"n":{"type":"LONG","sqlType":"BIGINT"}}';

  test.each([
    ["object", {}, '[{"a,b":"de","n":30},{"a,b":null,"n":40}]\n'],
    ["object", { header: true }, '[{"a,b":null,"n":null},{"a,b":"de","n":30},{"a,b":null,"n":40}]\n'],
    ["objectLines", TYPED, `${TYPES}\n{"a,b":"de","n":30}\n{"a,b":null,"n":40}\n\n`],
    ["array", TYPED, '[["a,b","n"],["STRING","LONG"],["VARCHAR","BIGINT"],["de",30],[null,40]]\n'],
    ["ARRAYLINES", {}, '["de",30]\n[null,40]\n\n'],
    ["csv", { header: true, sqlTypesHeader: true }, '"a,b",n\nVARCHAR,BIGINT\nde,30\n,40\n\n'],
  ])("%s %j", async (resultFormat, fields, expected) =>
    expect(await text(QUERY, { resultFormat, ...fields })).toBe(expected),
  );

  test.each([
    ["array", '[["a,b","n"]]\n'],
    ["csv", '"a,b",n\n\n'],
  ])("%s without rows still has its header", async (resultFormat, expected) =>
    expect(await text(`${QUERY} AND status = 0`, { resultFormat, header: true })).toBe(expected),
  );

  test("csv quotes only what needs it", async () =>
    expect(
      await text(`SELECT __time, id > 1, list, 'say "hi"\n', id FROM shapes LIMIT 1`, { resultFormat: "csv" }),
    ).toBe('2024-01-01T00:00:00.000Z,true,"[1,2]","say ""hi""\n",9007199254740993\n\n'));

  test("arrow has native types", async () => {
    const query = "SELECT __time, code, list, doc, id, late, id > 1 AS large, CAST(id AS FLOAT) AS f FROM shapes";
    const table = tableFromIPC((await run(query, { resultFormat: "arrow", header: true })).bytes);
    expect(table.schema.fields.map(({ type }) => String(type))).toEqual([
      "Timestamp<MILLISECOND, UTC>",
      "Utf8",
      "List<Int64>",
      "Utf8",
      "Int64",
      "Float64",
      "Bool",
      "Float32",
    ]);
    expect(table.toArray().map((row) => Object.values({ ...row.toJSON(), list: row.list && [...row.list] }))).toEqual([
      [Date.UTC(2024, 0, 1), "7", [1n, 2n], '{"a":"{"}', 9007199254740993n, null, true, 2 ** 53],
      [Date.UTC(2024, 0, 2), "seven", null, '{"b":[true]}', 1n, 0.5, false, 1],
    ]);
  });

  test("arrow without rows still has its schema", async () => {
    const table = tableFromIPC((await run("SELECT n FROM counted WHERE n < 0", { resultFormat: "arrow" })).bytes);
    expect([table.numRows, table.schema.names]).toEqual([0, ["n"]]);
  });

  const numbers = Array.from({ length: 39_990 }, (_, index) => index + 5);
  test.each<[string, (bytes: Buffer) => number[]]>([
    ["array", (bytes) => JSON.parse(bytes.toString()).flat()],
    ["csv", (bytes) => bytes.toString().trimEnd().split("\n").map(Number)],
    ["arrow", (bytes) => Array.from(tableFromIPC(bytes).getChild("n")!, Number)],
  ])("%s in several chunks", async (resultFormat, read) => {
    const { parts, bytes } = await run("SELECT n FROM counted LIMIT 39990 OFFSET 5", { resultFormat });
    expect(parts.length).toBeGreaterThan(2);
    expect(read(bytes).join()).toBe(numbers.join());
  });
});

test.each<[string, object, unknown[][]]>([
  [
    "SELECT code, late FROM shapes",
    {},
    [
      ["7", null],
      ["seven", 0.5],
    ],
  ],
  [
    "SELECT __time, CAST(__time AS DATE) FROM visits LIMIT 1",
    { sqlTimeZone: "Asia/Kolkata" },
    [["2024-01-01T15:30:00.000+05:30", "2024-01-01T00:00:00.000+05:30"]],
  ],
  ["SELECT list, doc FROM shapes LIMIT 1", { sqlStringifyArrays: false }, [[[1, 2], '{"a":"{"}']]],
  ["SET sqlStringifyArrays = FALSE; SELECT ARRAY[page] FROM visits WHERE status = 500", {}, [[["C:\\"]]]],
  ["SELECT seconds / 0.0 FROM visits LIMIT 1", {}, [["Infinity"]]],
  ["SELECT bytes FROM visits WHERE status = 500 UNION ALL SELECT n FROM counted WHERE n = 7", {}, [[40], [7]]],
  ["SELECT SUM(n) FROM counted WHERE n IN (SELECT bytes FROM visits)", { maxSubqueryRows: 6 }, [[210]]],
  [
    "SELECT STRING_AGG(page, ''), COUNT(DISTINCT page), COUNT(DISTINCT status) FROM visits",
    {},
    [["/a/b/bC:\\/a/c", 4, 4]],
  ],
])("%s with %j", async (query, context, expected) => expect(await rows(query, context)).toEqual(expected));

test("a reader that stops holds the scan back, and leaves nothing pinned", async () => {
  const { stats, chunks } = start("SELECT n FROM counted");
  await chunks.next();
  await chunks.return(undefined);
  expect(stats.rowsScanned).toBeLessThan(40_000);
  expect(daemon.services().loader.status().pinnedBytes).toBe(0);
});

test.each<[string, object, string]>([
  ["SELECT 1", { query: null }, "query: is required"],
  ["SELECT 1", { resultFormat: "objects" }, 'resultFormat: unknown result format "objects"; did you mean "object"?'],
  ["SELECT 1", { typesHeader: true }, "typesHeader: needs header to be true"],
  ["SELECT ?", { parameters: [{ value: 1 }] }, "parameters[0].type: is required"],
  ["SELECT 1", { context: { sqlTimeZone: "Mars/Olympus" } }, "Mars/Olympus"],
  [
    "SELECT SUM(n) FROM counted WHERE n IN (SELECT bytes FROM visits)",
    { context: { maxSubqueryRows: 5 } },
    "limit of 5 rows (maxSubqueryRows",
  ],
])("refuses %s with %j", (query, fields, message) => expect(run(query, fields)).rejects.toThrow(message));

describe("metadata tables", () => {
  test.each<[string, unknown[][]]>([
    [
      "SELECT TABLE_SCHEMA, TABLE_TYPE, COUNT(*) FROM INFORMATION_SCHEMA.TABLES GROUP BY 1, 2",
      [
        ["INFORMATION_SCHEMA", "SYSTEM_TABLE", 4],
        ["druid", "TABLE", 3],
        ["sys", "SYSTEM_TABLE", 4],
      ],
    ],
    [
      "SELECT COLUMN_NAME, DATA_TYPE, JDBC_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'shapes' ORDER BY 1",
      [
        ["__time", "TIMESTAMP", 93],
        ["code", "VARCHAR", 12],
        ["doc", "COMPLEX<json>", 1111],
        ["id", "BIGINT", -5],
        ["late", "DOUBLE", 8],
        ["list", "ARRAY", 2003],
      ],
    ],
    [
      "SELECT ORDINAL_POSITION, COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'counted'",
      [
        [1, "__time"],
        [2, "n"],
      ],
    ],
    [
      "SELECT ROUTINE_NAME, IS_AGGREGATOR FROM INFORMATION_SCHEMA.ROUTINES WHERE ROUTINE_NAME IN ('ABS', 'SUM') ORDER BY 1",
      [
        ["ABS", "NO"],
        ["SUM", "YES"],
      ],
    ],
    [
      `SELECT "start", "end", num_rows, dimensions, metrics, replication_factor FROM sys.segments WHERE datasource = 'counted' AND is_active = 1 LIMIT 1`,
      [["2024-01-01T00:00:00.000Z", "2024-01-02T00:00:00.000Z", 8640, '["n"]', "[]", 0]],
    ],
    [
      'SELECT datasource, COUNT(*), SUM(num_rows) FROM sys.segments WHERE "size" > 0 GROUP BY 1',
      [
        ["counted", 5, 40_000],
        ["shapes", 2, 2],
        ["visits", 5, 6],
      ],
    ],
  ])("%s", async (query, expected) => {
    const { bytes, stats } = await run(query, { resultFormat: "array" });
    expect(JSON.parse(bytes.toString())).toEqual(expected);
    expect(stats).toMatchObject({ requests: 0, bytesFetched: 0 });
  });

  test("planning a query on one table looks at no other, and at no segment", () => {
    const services = daemon.services();
    const forbidden = () => expect.unreachable();
    const catalog = { ...services.catalog, dataSources: forbidden, descriptors: forbidden };
    const { columns } = prepareSql({ ...services, catalog }, { query: "SELECT * FROM counted" });
    expect(columns.map(({ name }) => name)).toEqual(["__time", "n"]);
  });
});
