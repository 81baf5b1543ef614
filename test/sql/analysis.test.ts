// Statistics, ordered aggregates, sized casts and calendar arithmetic. Every expected value is worked out by hand.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DAY } from "../../src/core/time/calendar.ts";
import type { Thaw } from "../../src/index.ts";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

// Each row is a segment of its own, so every aggregate merges states.
const SALES = [
  { id: 1, shop: "a", item: "pear", qty: 4, price: 2.5 },
  { id: 2, shop: "a", item: "fig", qty: 1, price: 10.5 },
  { id: 3, shop: "b", item: "plum", qty: 10, price: 0.5 },
  { id: 4, shop: "a", item: "fig", price: 4.5 },
  { id: 5, shop: "b", qty: 2 },
].map((row) => ({ __time: row.id * DAY, ...row }));

let thaw: Thaw;

beforeAll(async () => {
  thaw = await openThaw();
  const dimensions = [
    { type: "long", name: "id" },
    "shop",
    "item",
    { type: "long", name: "qty" },
    { type: "double", name: "price" },
  ];
  await ingestRows(thaw, { dataSource: "sales", rows: SALES, dimensionsSpec: { dimensions } });
});
afterAll(() => thaw.close());

const rows = async (sql: string, context = {}): Promise<unknown[][]> =>
  (await thaw.sql(sql, [], { context })).map((row) => Object.values(row));
const column = async (sql: string, context = {}): Promise<unknown[]> => (await rows(sql, context)).flat();

describe("aggregates", () => {
  test.each<[string, unknown]>([
    ["MAX_BY(item, price)", "fig"],
    ["MIN_BY(item, price)", "plum"],
    ["MIN_BY(id, item)", 2],
    ["MAX_BY(item, id)", null],
    ["MAX_BY(ARRAY[id, qty], ARRAY[shop, item])", [3, 10]],
    ["MAX_BY(__time, qty)", "1970-01-04T00:00:00.000Z"],
    ["MAX_BY(id, 9007199254740992 + MOD(id, 2) - id / 4)", 3],
    ["MAX_BY(id, price) FILTER (WHERE id = 5)", null],
    ["ARRAY_AGG(id ORDER BY qty)", [4, 2, 5, 1, 3]],
    ["ARRAY_AGG(id ORDER BY qty NULLS LAST)", [2, 5, 1, 3, 4]],
    ["ARRAY_AGG(id ORDER BY shop DESC, price DESC)", [3, 5, 2, 4, 1]],
    ["ARRAY_AGG(DISTINCT item ORDER BY item DESC)", ["plum", "pear", "fig", null]],
    ["ARRAY_CONCAT_AGG(ARRAY[id, 0] ORDER BY -id) FILTER (WHERE id < 3)", [2, 0, 1, 0]],
    ["STRING_AGG(item, '/' ORDER BY price)", "plum/pear/fig/fig"],
    ["STRING_AGG(DISTINCT qty, ' ' ORDER BY qty)", "1 2 4 10"],
    ["LISTAGG(item) WITHIN GROUP (ORDER BY id DESC) FILTER (WHERE shop = 'a')", "fig,fig,pear"],
    ["MEDIAN(qty)", 3],
    ["MEDIAN(price) FILTER (WHERE shop = 'a')", 4.5],
    ["MEDIAN(__time)", "1970-01-04T00:00:00.000Z"],
    ["MEDIAN(qty) FILTER (WHERE id = 4)", null],
    ["PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY qty)", 1.75],
    ["PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY qty DESC)", 5.5],
    ["PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY qty)", 2],
    ["PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY price DESC)", 4.5],
    ["PERCENTILE_DISC(0) WITHIN GROUP (ORDER BY qty)", 1],
    ["PERCENTILE_DISC(0.75) WITHIN GROUP (ORDER BY item)", "pear"],
    ["PERCENTILE_DISC(1) WITHIN GROUP (ORDER BY 9007199254740992 + id) - 9007199254740992", 5],
    ["COUNT_IF(qty > 1)", 3],
    ["COUNT_IF(qty > 1) FILTER (WHERE shop = 'c')", 0],
    ["BOOL_AND(qty > 0)", true],
    ["BOOL_AND(qty > 1)", false],
    ["BOOL_OR(qty > 9)", true],
    ["BOOL_OR(qty > 9) FILTER (WHERE id = 4)", null],
    // The pairs are (4, 2.5), (1, 10.5) and (10, 0.5): the sums of squares are 42 and 56, and that of products is -42.
    ["COVAR_POP(qty, price)", expect.closeTo(-14, 12)],
    ["COVAR_SAMP(qty, price)", expect.closeTo(-21, 12)],
    ["CORR(qty, price)", expect.closeTo(-Math.sqrt(0.75), 12)],
    ["CORR(qty + 1e9, price + 1e9)", expect.closeTo(-Math.sqrt(0.75), 6)],
    ["CORR(qty, 7)", null],
    ["COVAR_SAMP(qty, price) FILTER (WHERE id = 1)", null],
    ["VAR_SAMP(qty) FILTER (WHERE id = 1)", null],
    ["STDDEV(qty) FILTER (WHERE id = 1)", null],
    ["VAR_POP(qty) FILTER (WHERE id = 1)", 0],
  ])("%s", async (aggregate, expected) => {
    expect(await rows(`SELECT ${aggregate} FROM sales`)).toEqual([[expected]]);
    expect(await rows(`SELECT ${aggregate} FROM sales GROUP BY id / 9`, { vectorize: false })).toEqual([[expected]]);
    expect(await rows(`SELECT ${aggregate.replace(/ - \d+$|$/, " OVER ()$&")} FROM sales LIMIT 1`)).toEqual([
      [expected],
    ]);
  });

  test.each<[string, unknown[]]>([
    ["MEDIAN(qty)", [4, 2.5, 4, 5.5, 6]],
    ["MIN_BY(id, price)", [1, 1, 3, 3, 3]],
    ["STRING_AGG(id, '' ORDER BY qty DESC)", ["1", "12", "312", "324", "354"]],
    ["ROUND(COVAR_POP(id, 3 * id)", [0, 0.75, 2, 2, 2]],
  ])("%s over a sliding frame", async (call, expected) => {
    const sql = `SELECT ${call} OVER (ORDER BY id ROWS 2 PRECEDING)${call.startsWith("ROUND") ? ", 9)" : ""}`;
    expect(await column(`${sql} FROM sales ORDER BY id`)).toEqual(expected);
  });

  test("a key of ORDER BY can be an aggregate of the groups below a window", async () => {
    const sql = "SELECT STRING_AGG(shop, '' ORDER BY SUM(qty) DESC) OVER () FROM sales GROUP BY shop";
    expect(await column(sql)).toEqual(["ba", "ba"]);
  });

  const numbers = (count: number): string =>
    `(SELECT TIMESTAMP_TO_MILLIS(t) AS n FROM UNNEST(DATE_EXPAND(1, ${count}, 'PT0.001S')) AS u(t))`;

  test("a running median of many rows, in two partitions", async () => {
    // The median of 1, 3, … n is (1 + n) / 2, and that of 2, 4, … n is (2 + n) / 2.
    const median = "MEDIAN(n) OVER (PARTITION BY MOD(n, 2) ORDER BY n) AS m";
    const sql = `SELECT COUNT(*) FROM (SELECT n, ${median} FROM ${numbers(100_000)}) WHERE 2 * m = n + 2 - MOD(n, 2)`;
    expect(await rows(sql)).toEqual([[100_000]]);
  });

  test("a percentile's rank is not moved by rounding", async () => {
    expect(await column(`SELECT PERCENTILE_DISC(0.07) WITHIN GROUP (ORDER BY n) FROM ${numbers(100)}`)).toEqual([7]);
  });

  test("groups that spill keep their states", async () => {
    const groups = `SELECT MOD(n, 5000) AS k, MEDIAN(n) AS m, MAX_BY(-n, n) AS b, COVAR_POP(n, n) AS c,
      ARRAY_AGG(n ORDER BY n DESC) AS a FROM ${numbers(15_000)} GROUP BY 1`;
    const sql = `SELECT COUNT_IF(b = -m - 5000 AND a = ARRAY[-b, -b - 5000, -b - 10000] AND ROUND(c) = 16666667) FROM (${groups})`;
    expect(await column(sql, { maxQueryMemory: 1_000_000 })).toEqual([5000]);
  });

  test("the native query that EXPLAIN gives has the same answer", async () => {
    const sql =
      "SELECT MAX_BY(item, -price), MEDIAN(qty), STRING_AGG(id, '' ORDER BY -qty), COVAR_POP(id, 2 * id) FROM sales";
    const [{ query: native, columnMappings }] = JSON.parse((await column(`EXPLAIN PLAN FOR ${sql}`))[0] as string);
    const [{ result }] = (await query(thaw, native)).rows;
    const cells = columnMappings.map(({ queryColumn }: { queryColumn: string }) => result[queryColumn]);
    expect(cells).toEqual(["plum", 3, "43152", expect.closeTo(4, 12)]);
  });
});

test.each<[string, unknown]>([
  ["SPLIT_PART('a,b,,' || item, ',', 4)", "pear"],
  ["SPLIT_PART(item, 'e', -1)", "ar"],
  ["SPLIT_PART(item, 'e', 3)", ""],
  ["SPLIT_PART(item, '', 1)", "pear"],
  ["CAST(price + 0.067 AS DECIMAL(5, 1))", 2.6],
  ["CAST(-price AS DECIMAL(5))", -3],
  ["CAST(item AS VARCHAR(2))", "pe"],
  ["CAST(ARRAY[item, 'abc'] AS VARCHAR(2) ARRAY)", ["pe", "ab"]],
  ["JSON_VALUE(JSON_OBJECT('k': item), '$.k' RETURNING VARCHAR(3))", "pea"],
  ["CAST(MILLIS_TO_TIMESTAMP(1998 + id) AS TIMESTAMP(0))", "1970-01-01T00:00:01.000Z"],
  ["CAST(MILLIS_TO_TIMESTAMP(1998 + id) AS TIMESTAMP(2))", "1970-01-01T00:00:01.990Z"],
  ["TRY_CAST(item AS BIGINT)", null],
  ["TRY_CAST('12' AS BIGINT)", 12],
  ["TRY_CAST(price AS BIGINT)", 2],
  ["TRY_CAST(price * 1e30 AS BIGINT)", null],
  ["TRY_CAST(price * 100 AS DECIMAL(3, 1))", null],
  ["TRY_CAST('soon' AS TIMESTAMP)", null],
  ["TRY_CAST('2024-02-29 10:00' AS DATE)", "2024-02-29T00:00:00.000Z"],
])("%s", async (expression, expected) => {
  expect(await rows(`SELECT ${expression} FROM sales WHERE id = 1`)).toEqual([[expected]]);
});

describe("across a change of clocks", () => {
  // Berlin's clocks went forward in the night after this noon.
  const NOON = "TIMESTAMP '2024-03-30 12:00:00'";
  const berlin = { sqlTimeZone: "Europe/Berlin" };

  test.each([
    [`${NOON} + INTERVAL '1' DAY`, "03-31 12:00"],
    [`${NOON} + INTERVAL '24' HOUR`, "03-31 13:00"],
    [`${NOON} + INTERVAL '1 2' DAY TO HOUR`, "03-31 14:00"],
    [`${NOON} + (INTERVAL '1' DAY + INTERVAL '1' HOUR)`, "03-31 13:00"],
    [`${NOON} + id * INTERVAL '1' WEEK - INTERVAL '8' DAY`, "03-29 12:00"],
    [`TIMESTAMPADD(DAY, id, ${NOON})`, "03-31 12:00"],
  ])("%s", async (time, expected) => {
    const sql = `SELECT TIME_FORMAT(${time}, 'MM-dd HH:mm') FROM sales WHERE id = 1`;
    expect(await column(sql, berlin)).toEqual([expected]);
  });

  test("TIMESTAMPDIFF counts days by the calendar", async () => {
    const differences = ["DAY", "HOUR"].map((unit) => `TIMESTAMPDIFF(${unit}, ${NOON}, '2024-03-31 12:00:00')`);
    expect(await column(`SELECT ${differences.join()}`, berlin)).toEqual([1, 23]);
  });

  test("DATE_EXPAND keeps the time of day and the day of the month", async () => {
    const times = (args: string) =>
      column(`SELECT TIME_FORMAT(t, 'MM-dd HH') FROM UNNEST(DATE_EXPAND(${args})) u(t)`, berlin);
    expect(await times(`${NOON}, '2024-04-01 12:00', 'P1D'`)).toEqual(["03-30 12", "03-31 12", "04-01 12"]);
    expect(await times("'2024-01-31', '2024-04-01', 'P1M'")).toEqual(["01-31 00", "02-29 00", "03-31 00"]);
    expect(await times("'2024-01-31', '2024-01-01', 'P1D'")).toEqual([]);
  });
});

test("DATE_EXPAND fills empty buckets", async () => {
  const sql = `SELECT COUNT(id) FROM UNNEST(DATE_EXPAND(TIMESTAMP '1970-01-02', TIMESTAMP '1970-01-03', 'PT8H')) AS u(t)
    LEFT JOIN sales ON TIME_FLOOR(__time, 'PT8H') = t GROUP BY t ORDER BY t`;
  expect(await column(sql)).toEqual([1, 0, 0, 1]);
});

test("SHOW TABLES, DESCRIBE and the list of routines", async () => {
  expect(await thaw.sql("SHOW TABLES")).toEqual([{ name: "sales" }]);
  expect((await column("DESCRIBE druid.sales")).join(" ")).toBe(
    "__time TIMESTAMP id BIGINT shop VARCHAR item VARCHAR qty BIGINT price DOUBLE",
  );
  expect(
    await thaw.sql("DESCRIBE SELECT ARRAY_AGG(item) AS items, (SELECT MAX(1 / (id - 1)) FROM sales) n FROM sales"),
  ).toEqual([
    { column_name: "items", column_type: "VARCHAR ARRAY" },
    { column_name: "n", column_type: "BIGINT" },
  ]);
  expect(await column("SELECT SIGNATURES FROM INFORMATION_SCHEMA.ROUTINES WHERE ROUTINE_NAME = 'NTILE'")).toEqual([
    "NTILE(integer)",
  ]);
});

test.each<[string, string | RegExp]>([
  ["MD5(item)", /unknown function "MD5"$/],
  ["SMU(qty)", 'did you mean "SUM"'],
  ['shop = "US"', /"US" not found; text goes in single quotes$/],
  ["CAST(price * 100 AS DECIMAL(3, 1))", "does not fit DECIMAL(3, 1)"],
  ["CAST(price AS DECIMAL(1, 2))", "cannot have the size (1, 2)"],
  ["TRY_CAST(1 / (id - 1) + 0.5 AS BIGINT)", "zero"],
  ["SPLIT_PART(item, ',', 0)", "cannot be 0"],
  ["SUM(qty ORDER BY id)", "ORDER BY within SUM"],
  ["ARRAY_AGG(DISTINCT item ORDER BY id)", "only by its argument"],
  ["PERCENTILE_CONT(0.5)", "WITHIN GROUP (ORDER BY x)"],
  ["PERCENTILE_CONT(50) WITHIN GROUP (ORDER BY qty)", "from 0 to 1"],
  ["DATE_EXPAND(0, 2000000, 'PT0.001S')", "limit of 1000000 elements"],
  ["DATE_EXPAND(0, 1, 'PT0S')", "period"],
])("%s is refused", async (expression, message) => {
  await expect(rows(`SELECT ${expression} FROM sales`)).rejects.toThrow(message);
});

describe("native queries", () => {
  const mean = (filter: object) =>
    query(thaw, {
      queryType: "timeseries",
      dataSource: "sales",
      intervals: ["1970/1971"],
      aggregations: [{ type: "filtered", filter, aggregator: { type: "doubleMean", name: "mean", fieldName: "qty" } }],
    });

  test("the mean of no values is null", async () => {
    expect((await mean({ type: "null", column: "qty" })).rows).toMatchObject([{ result: { mean: null } }]);
  });

  test.each([
    [{ type: "equals", column: "id", matchValueType: "LONG", matchValue: 1.5 }, "1.5 is not a LONG"],
    [{ type: "inType", column: "id", matchValueType: "LONG", values: ["1.5"] }, "is not a LONG"],
    [{ type: "range", column: "id", matchValueType: "LONG", lower: -0.5 }, "-0.5 is not a LONG"],
    [{ type: "expression", expression: "1 || 0 && 0" }, "write a || (b && c)"],
  ])("%j is refused", (filter, message) => expect(mean(filter)).rejects.toThrow(message));
});
