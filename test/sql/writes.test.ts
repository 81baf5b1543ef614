// INSERT, REPLACE, DELETE and EXTERN through the library. Expected rows are worked out by hand.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { IngestReport } from "../../src/index.ts";
import { jsonLines, openThaw, query } from "../support/thaw.ts";

let thaw: Awaited<ReturnType<typeof openThaw>>;

const rows = async (text: string, context = {}) => (await thaw.sql(text, [], { context })).map(Object.values);
const write = async (text: string, context = {}) => (await thaw.sql<IngestReport>(text, [], { context }))[0]!;
const typesOf = async (table: string) =>
  Object.fromEntries(
    await rows(`SELECT COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = '${table}'`),
  );

function file(name: string, content: string | Uint8Array): string {
  writeFileSync(join(thaw.dataDir, name), content);
  return join(thaw.dataDir, name);
}

const extern = (path: string, format: object, columns: string): string =>
  `TABLE(EXTERN('${JSON.stringify({ type: "local", files: [path] })}', '${JSON.stringify(format)}')) EXTEND (${columns})`;

const SALES = [
  { ts: "2024-03-01T09:10:00Z", shop: "north", buyer: "ann", units: 2 },
  { ts: "2024-03-01T09:40:00Z", shop: "north", buyer: "bob", units: 3 },
  { ts: "2024-03-01T15:00:00Z", shop: "south", buyer: "ann", units: 5 },
  { ts: "2024-03-02T08:00:00Z", shop: "north", buyer: "ann", units: 7 },
];
const DAY_2 = "__time >= TIMESTAMP '2024-03-02 00:00:00' AND __time < TIMESTAMP '2024-03-03 00:00:00'";

let sales: string;
const copyOfSales = (table: string) => write(`INSERT INTO ${table} SELECT * FROM sales PARTITIONED BY DAY`);

beforeAll(async () => {
  thaw = await openThaw();
  const path = file("sales.json.gz", gzipSync(jsonLines(SALES)));
  sales = extern(path, { type: "json" }, "ts VARCHAR, shop VARCHAR, buyer VARCHAR, units BIGINT");
  await write(`REPLACE INTO "sales" OVERWRITE ALL WITH ext AS (SELECT * FROM ${sales})
    SELECT TIME_PARSE(ts) AS __time, shop, buyer, units FROM ext PARTITIONED BY DAY CLUSTERED BY shop`);
});
afterAll(() => thaw.close());

describe("EXTERN", () => {
  test("is read by a query that groups, joins or stops early", async () => {
    expect(await rows(`SELECT shop, SUM(units) FROM ${sales} GROUP BY 1`)).toEqual([
      ["north", 12],
      ["south", 5],
    ]);
    expect(await rows(`SELECT COUNT(*) FROM ${sales}`)).toEqual([[4]]);
    expect(await rows(`SELECT units FROM ${sales} LIMIT 1 OFFSET 1`)).toEqual([[3]]);
    expect(await rows(`SELECT COUNT(*) FROM ${sales} e JOIN sales s ON e.buyer = s.buyer`)).toEqual([[10]]);
  });

  test("takes a signature as JSON, named arguments and parameters", async () => {
    const source = JSON.stringify({ type: "inline", data: '{"a":1,"b":{"c":2},"__time":"2024-01-01"}' });
    const signature =
      '[{"name":"a","type":"double"},{"name":"b","type":"COMPLEX<json>"},{"name":"__time","type":"long"}]';
    expect(await rows(`SELECT * FROM TABLE(EXTERN('${source}', '{"type":"json"}', '${signature}'))`)).toEqual([
      [1, { c: 2 }, "2024-01-01T00:00:00.000Z"],
    ]);
    const named = `SELECT * FROM TABLE(extern(inputFormat => '{"type":"json"}', inputSource => ?)) (a BIGINT, z VARCHAR)`;
    expect(await thaw.sql(named, [source])).toEqual([{ a: 1, z: null }]);
  });

  test("has a function for each source", async () => {
    const path = file("pairs.csv", "k,v\na,1\nb,2\n");
    const pairs = [
      ["a", 1],
      ["b", 2],
    ];
    for (const call of [
      `INLINE(data => ARRAY['a,1', 'b,2'], format => 'csv')`,
      `LOCALFILES(files => ARRAY['${path}'], format => 'csv', skipHeaderRows => 1)`,
      `LOCALFILES(baseDir => '${thaw.dataDir}', filter => 'pairs.*', format => 'csv', findColumnsFromHeader => TRUE)`,
      `LOCALFILES(baseDir => '${thaw.dataDir}', files => ARRAY['pairs.csv'], format => 'csv', skipHeaderRows => 1)`,
    ])
      expect(await rows(`SELECT * FROM TABLE(${call}) (k VARCHAR, v BIGINT)`)).toEqual(pairs);
  });

  test("names the line of a bad row, and leaves it out only when told to", async () => {
    const table = extern(file("bad.csv", "n\n1\nmany\n3\n"), { type: "csv", findColumnsFromHeader: true }, "n BIGINT");
    await expect(rows(`SELECT n FROM ${table}`)).rejects.toThrow(/bad\.csv, line 3: .*"many"/);
    const report = await write(
      `SET maxParseExceptions = 1; INSERT INTO lenient SELECT n FROM ${table} PARTITIONED BY ALL`,
    );
    expect(report).toMatchObject({ rows: 2, rowsUnparseable: 1, badRows: [{ line: 3 }] });
    expect(await rows("SELECT * FROM lenient")).toEqual([1, 3].map((n) => ["1970-01-01T00:00:00.000Z", n]));
  });
});

describe("INSERT", () => {
  test("appends to the table that it reads, in one commit", async () => {
    const first = await copyOfSales("twice");
    expect(first).toMatchObject({ rows: 4, segments: 2, replaced: null });
    const second = await write(
      "INSERT INTO twice (__time, units) SELECT __time, units * 10 FROM twice PARTITIONED BY 'P1M'",
    );
    expect(second).toMatchObject({ version: first.version! + 1, segments: 1 });
    expect(await rows("SELECT SUM(units), COUNT(shop), COUNT(*) FROM twice")).toEqual([[187, 4, 8]]);
  });

  test("keeps every type, from a file and from a table", async () => {
    const line = `{"t":"2024-01-01T00:00:00Z","b":true,"d":"2024-02-29","f":0.1,"id":9007199254740993,"a":[2,1],"tags":["y","x"],"doc":{"z":1,"a":[true]}}`;
    const columns =
      "t TIMESTAMP, b BOOLEAN, d DATE, f FLOAT, id BIGINT, a BIGINT ARRAY, tags VARCHAR, doc TYPE('COMPLEX<json>')";
    const zone = { sqlTimeZone: "Asia/Tokyo" };
    await write(
      `INSERT INTO typed SELECT t AS __time, * FROM ${extern(file("t.json", line), { type: "json" }, columns)} PARTITIONED BY DAY`,
      zone,
    );
    await write("INSERT INTO retyped SELECT * FROM typed PARTITIONED BY ALL TIME", zone);
    expect(await typesOf("retyped")).toMatchObject({ t: "TIMESTAMP", b: "BOOLEAN", d: "DATE", f: "FLOAT", a: "ARRAY" });
    const [time, date] = ["2024-01-01T00:00:00.000Z", "2024-02-29T00:00:00.000Z"];
    expect(await rows("SELECT * FROM retyped")).toEqual([
      [time, time, true, date, 0.1, 9007199254740993n, [2, 1], ["y", "x"], { z: 1, a: [true] }],
    ]);
    expect(await rows("SELECT tags FROM retyped GROUP BY 1")).toEqual([["x"], ["y"]]);
  });

  test("stores an array of strings as a multi-value string under arrayIngestMode mvd", async () => {
    await write("INSERT INTO mvd SELECT ARRAY['b', 'a'] AS tags PARTITIONED BY ALL", { arrayIngestMode: "mvd" });
    expect(await rows("SELECT tags FROM mvd GROUP BY 1")).toEqual([["a"], ["b"]]);
  });

  test("keeps a multi-value string whole in a rollup if groupByEnableMultiValueUnnesting is off", async () => {
    const lines = `ARRAY['{"tags":["b","a"],"k":"x"}', '{"tags":["b","a"],"k":"x"}', '{"tags":"a"}']`;
    await write(
      `INSERT INTO tagged SELECT tags, k, COUNT(*) AS n, APPROX_COUNT_DISTINCT_DS_HLL(k) AS ks
      FROM TABLE(INLINE(data => ${lines}, format => 'json')) (tags VARCHAR, k VARCHAR) GROUP BY 1, 2 PARTITIONED BY ALL`,
      { groupByEnableMultiValueUnnesting: false, finalizeAggregations: false },
    );
    expect(await rows("SELECT tags, k, n, HLL_SKETCH_ESTIMATE(ks, TRUE) FROM tagged ORDER BY n DESC LIMIT 1")).toEqual([
      [["b", "a"], "x", 2, 1],
    ]);
    expect(await rows("SELECT SUM(n), COUNT(k) FROM tagged")).toEqual([[3, 1]]);
    const analysis = { queryType: "segmentMetadata", dataSource: "tagged", intervals: ["1970/1971"] };
    expect((await query(thaw, analysis)).rows[0].columns).toMatchObject({
      tags: { hasMultipleValues: true },
      k: { hasMultipleValues: false },
    });
  });

  test("sorts by CLUSTERED BY, and cuts at rowsPerSegment", async () => {
    const report = await write(
      "INSERT INTO clustered SELECT units, buyer, shop FROM sales PARTITIONED BY ALL CLUSTERED BY 3, UPPER(buyer)",
      { rowsPerSegment: 3 },
    );
    expect(report.segments).toBe(2);
    expect(await rows("SELECT units FROM clustered")).toEqual([[2], [7], [3], [5]]);
  });

  test("rolls up, and with finalizeAggregations off stores states that merge", async () => {
    await write(
      `INSERT INTO hourly SELECT FLOOR(__time TO HOUR) AS __time, shop, COUNT(*) AS n, SUM(units) AS units,
        APPROX_COUNT_DISTINCT_DS_HLL(buyer) AS hll, DS_THETA(buyer) AS theta, APPROX_COUNT_DISTINCT(buyer) AS uniques,
        LATEST(buyer) AS latest FROM sales GROUP BY 1, 2 PARTITIONED BY FLOOR(__time TO MONTH)`,
      { finalizeAggregations: false },
    );
    const totals = `SELECT COUNT(*), SUM(n), SUM(units), APPROX_COUNT_DISTINCT_DS_HLL(hll),
      APPROX_COUNT_DISTINCT_DS_THETA(theta), APPROX_COUNT_DISTINCT(uniques), LATEST(latest) FROM hourly`;
    expect(await rows(totals)).toEqual([[3, 4, 17, 2, 2, 2, "ann"]]);
    const analysis = {
      queryType: "segmentMetadata",
      dataSource: "hourly",
      intervals: ["2024/2025"],
      analysisTypes: ["rollup", "aggregators"],
    };
    expect((await query(thaw, analysis)).rows).toMatchObject([
      { rollup: true, aggregators: { n: { type: "longSum" } } },
    ]);

    await write("REPLACE INTO hourly OVERWRITE ALL SELECT * FROM hourly PARTITIONED BY DAY");
    expect(await rows(totals)).toEqual([[3, 4, 17, 2, 2, 2, "ann"]]);
    await expect(copyOfSales("hourly")).rejects.toThrow('hourly has the metric "n", which the new rows would lack');
  });

  test("writes more unsorted rows than the query's memory holds", async () => {
    const lines = Array.from(
      { length: 40_000 },
      (_, i) => `${1_700_006_400_000 + (i % 400) * 86_400_000},${i},name ${i}`,
    );
    const table = `TABLE(LOCALFILES(files => '${file("large.csv", lines.join("\n"))}', format => 'csv')) (t TIMESTAMP, n BIGINT, s VARCHAR)`;
    const report = await write(
      `INSERT INTO large SELECT t AS __time, s, SUM(n) AS n FROM ${table} GROUP BY 1, 2 PARTITIONED BY WEEK`,
      { maxQueryMemory: 2 ** 20 },
    );
    expect(report).toMatchObject({ rows: 40_000, segments: 58 });
    expect(await rows("SELECT SUM(n), COUNT(DISTINCT s) FROM large")).toEqual([[799_980_000, 40_000]]);
  });
});

describe("REPLACE", () => {
  test("corrects one hour of a day, and leaves the rest", async () => {
    await copyOfSales("corrected");
    const hour = "TIME_IN_INTERVAL(__time, '2024-03-01T09/PT1H')";
    await write(`REPLACE INTO corrected OVERWRITE WHERE TIMESTAMP '2024-03-01 09:00:00' <= __time AND __time < '2024-03-01 10:00:00'
      SELECT __time, shop, buyer, units + 100 AS units FROM corrected WHERE ${hour} AND buyer = 'bob' PARTITIONED BY HOUR`);
    expect(await rows("SELECT units FROM corrected ORDER BY __time")).toEqual([[103], [5], [7]]);
  });

  test("renames and retypes a column, and can be undone", async () => {
    await copyOfSales("renamed");
    const { version } = await write(
      "REPLACE INTO renamed OVERWRITE ALL SELECT __time, shop AS store, CAST(units AS VARCHAR) AS units FROM renamed PARTITIONED BY YEAR",
    );
    expect(await typesOf("renamed")).toEqual({ __time: "TIMESTAMP", store: "VARCHAR", units: "VARCHAR" });
    await thaw.submit({ type: "restore", commit: version! }).result;
    expect(await rows("SELECT SUM(units) FROM renamed")).toEqual([[17]]);
  });

  test("empties its interval only when told to", async () => {
    await copyOfSales("emptied");
    const statement = `REPLACE INTO emptied OVERWRITE WHERE ${DAY_2} SELECT * FROM emptied WHERE FALSE PARTITIONED BY DAY`;
    await expect(write(statement)).rejects.toThrow("SET failOnEmptyInsert = FALSE");
    await write(`SET failOnEmptyInsert = FALSE; ${statement}`);
    expect(await rows("SELECT SUM(units) FROM emptied")).toEqual([[10]]);
  });

  test("fails if another commit changes its table while it runs", async () => {
    await copyOfSales("raced");
    const pipe = join(thaw.dataDir, "pipe");
    execFileSync("mkfifo", [pipe]);
    const replacing = write(`REPLACE INTO raced OVERWRITE ALL SELECT r.* FROM raced r,
      TABLE(LOCALFILES(files => '${pipe}', format => 'csv')) (x BIGINT) PARTITIONED BY DAY`);
    // Opening a pipe waits for its reader, so the statement has started by then.
    await using writer = await open(pipe, "w");
    await thaw.submit({ type: "drop", dataSource: "raced", interval: "2024-03-02/P1D" }).result;
    await writer.write("1\n");
    await writer.close();
    await expect(replacing).rejects.toMatchObject({ code: "conflict" });
    expect(await rows("SELECT SUM(units) FROM raced")).toEqual([[10]]);
  });
});

test("DELETE takes parameters, subqueries and the query's zone", async () => {
  await copyOfSales("pruned");
  const statement = `DELETE FROM pruned p WHERE p.units > ? AND shop IN (SELECT shop FROM ${sales} WHERE buyer = 'bob')`;
  expect(await thaw.sql(statement, [2])).toMatchObject([{ rowsDeleted: 2 }]);
  await write("DELETE FROM pruned WHERE __time >= TIMESTAMP '2024-03-02 00:00:00'", { sqlTimeZone: "Asia/Tokyo" });
  expect(await rows("SELECT units FROM pruned")).toEqual([[2]]);
});

test("EXPLAIN describes a write, and does not run it", async () => {
  const [plan] = await thaw.sql(`EXPLAIN PLAN FOR INSERT INTO planned SELECT shop FROM ${sales} PARTITIONED BY ALL`);
  expect(JSON.parse(plan!.ATTRIBUTES as string)).toEqual({ statementType: "INSERT", targetDataSource: "planned" });
  expect(await typesOf("planned")).toEqual({});
});

test("a context that says readOnly refuses writes and files, whatever SET says", async () => {
  for (const text of ["DELETE FROM sales WHERE TRUE", `SELECT * FROM ${sales}`])
    await expect(rows(`SET readOnly = FALSE; ${text}`, { readOnly: true })).rejects.toMatchObject({
      code: "forbidden",
    });
});

/** `^` marks the place that the error names, if it names one. */
const REFUSED: [statement: string, message: string][] = [
  ["INSERT INTO sales SELECT * FROM sales^", "expected PARTITIONED BY"],
  ["REPLACE INTO sales ^SELECT * FROM sales PARTITIONED BY DAY", "expected OVERWRITE ALL or OVERWRITE WHERE"],
  ["INSERT INTO sales SELECT * FROM sales PARTITIONED BY ^FORTNIGHT", "FORTNIGHT"],
  ["INSERT INTO sales SELECT * FROM sales PARTITIONED BY DAY CLUSTERED BY ^shpo", 'column "shpo" not found'],
  ["INSERT INTO sales ^SELECT shop FROM sales PARTITIONED BY DAY", "needs a column named __time"],
  ["INSERT INTO sales ^SELECT shop AS __time FROM sales PARTITIONED BY DAY", "must be a TIMESTAMP, not VARCHAR"],
  ["INSERT INTO sales ^SELECT __time, units + 1 FROM sales PARTITIONED BY DAY", "column 2 needs a name"],
  ["INSERT INTO sales ^SELECT *, 1 AS units FROM sales PARTITIONED BY DAY", 'two columns are named "units"'],
  ["INSERT INTO ^sales (__time) SELECT * FROM sales PARTITIONED BY DAY", "names 1 columns, but the query has 4"],
  ['INSERT INTO ^"a/b" SELECT * FROM sales PARTITIONED BY DAY', 'must not contain "/"'],
  ["INSERT INTO ^sys.segments SELECT * FROM sales PARTITIONED BY DAY", 'only the tables of the schema "druid"'],
  ["REPLACE INTO sales OVERWRITE WHERE ^shop = 'north' SELECT * FROM sales PARTITIONED BY DAY", '"shop" not found'],
  [`REPLACE INTO sales OVERWRITE WHERE ${DAY_2} SELECT * FROM sales PARTITIONED BY MONTH`, "not aligned"],
  [`REPLACE INTO sales OVERWRITE WHERE ${DAY_2} SELECT * FROM sales PARTITIONED BY DAY`, "is outside OVERWRITE WHERE"],
  ["INSERT INTO sales SELECT TIME_PARSE(shop) AS __time FROM sales PARTITIONED BY DAY", "__time: is null in a row"],
  ["INSERT INTO sales SELECT __time, 'many' AS units FROM sales PARTITIONED BY DAY", "from LONG into STRING"],
  ["INSERT INTO sales SELECT __time, 7 AS shop FROM sales PARTITIONED BY DAY", "would read it as STRING"],
  ["INSERT INTO sales SELECT __time, TRUE AS units FROM sales PARTITIONED BY DAY", "would read it as LONG"],
  ["DELETE FROM sales^", "expected WHERE"],
  ["DELETE FROM sales WHERE ^unit = 2", 'column "unit" not found'],
  ["DELETE FROM sales s WHERE EXISTS (SELECT 1 FROM sales t WHERE t.units > s.units)", "needs a join"],
  ["DELETE FROM sales WHERE (shop, units) IN (SELECT shop, units FROM sales)", "IN of several columns"],
  ["DELETE FROM sales WHERE units > ALL (SELECT units FROM sales)", "ANY or ALL"],
  [`SELECT * FROM TABLE(^EXTERN('{"type":"inline","data":""}', '{"type":"json"}'))`, "needs its columns listed"],
  [`SELECT * FROM TABLE(^EXTERN('{"type":"inline"', '{"type":"json"}')) (a BIGINT)`, "inputSource: "],
  [`SELECT * FROM TABLE(^INLINE(data => 'a', format => 'csv', delimeter => ';')) (a BIGINT)`, "delimeter"],
];

test.each(REFUSED)("refuses %s", async (marked, message) => {
  const { commit } = await thaw.status();
  const details = marked.includes("^") ? { line: 1, column: marked.indexOf("^") + 1 } : {};
  await expect(rows(marked.replace("^", ""))).rejects.toMatchObject({
    code: "invalidInput",
    message: expect.stringContaining(message),
    details,
  });
  expect((await thaw.status()).commit).toBe(commit);
});
