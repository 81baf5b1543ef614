// What joins and windows cost, and how they end. That their answers are right is checked against DuckDB, in test/clients.
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startBucket } from "../support/buckets.ts";
import { counted, DAY_MS, nodeConfig, valueAt } from "../support/cold.ts";
import { ingestRows, openThaw } from "../support/thaw.ts";

const [DAYS, ROWS_A_DAY] = [6, 30_000];
const ROWS = DAYS * ROWS_A_DAY;
const upTo = (count: number): number[] => Array.from({ length: count }, (_, at) => at);

const bucket = await startBucket();
const thaw = await openThaw(nodeConfig(bucket, "p", { storage: { virtualStorageCoalesceGapBytes: 0 } }));
afterAll(async () => {
  await thaw.close();
  await bucket.close();
});

const timestampSpec = { column: "__time", format: "millis" };
const fact = (id: number) => {
  const day = Math.floor(id / ROWS_A_DAY);
  return {
    __time: day * DAY_MS + (id % ROWS_A_DAY),
    id,
    day,
    a: valueAt("a", 0, id),
    b: valueAt("b", 0, id),
    c: valueAt("c", 0, id),
  };
};
const facts = upTo(ROWS).map(fact);
await ingestRows(thaw, { dataSource: "facts", timestampSpec, rows: facts });
await ingestRows(thaw, {
  dataSource: "days",
  timestampSpec,
  rows: upTo(DAYS).map((day) => ({ __time: day * DAY_MS, day, name: `day ${day}` })),
});

const total = (rows: typeof facts, column: "a" | "b" | "c") => rows.reduce((sum, row) => sum + row[column], 0);

async function run(query: string, context: object = {}) {
  const job = thaw.submit<any>({ type: "sql", query, context });
  return { rows: (await job.result).map((row) => Object.values(row).map(Number)), stats: job.stats };
}

describe("a cold star join fetches only the day that its dimension selects", () => {
  const dayBytes = 4 * ROWS_A_DAY;
  test.each([
    ["a key", "a", "f.day = d.day"],
    ["a floor of the time", "b", "FLOOR(f.__time TO DAY) = d.__time"],
  ] as const)("by %s", async (_by, column, condition) => {
    const query = `SELECT SUM(${column}) FROM facts f JOIN days d ON ${condition} WHERE d.name = 'day 2'`;
    const { estimate } = await thaw.explain({ query });
    const { value, bytes } = await counted(bucket, () => run(query));
    expect(value.rows).toEqual([
      [
        total(
          facts.filter(({ day }) => day === 2),
          column,
        ),
      ],
    ]);
    expect(bytes).toBeGreaterThan(0.5 * dayBytes);
    expect(bytes).toBeLessThan(1.2 * dayBytes);
    expect([estimate.bytesFetched, value.stats.bytesFetched]).toEqual([bytes, bytes]);
  });
});

test("a cold star's dimensions are fetched side by side", async () => {
  const dimensions = ["odd", "early"];
  await ingestRows(thaw, { dataSource: "odd", timestampSpec, rows: [1, 3, 5].map((day) => ({ __time: 0, day })) });
  await ingestRows(thaw, {
    dataSource: "early",
    timestampSpec,
    rows: upTo(10).map((n) => ({ __time: 0, id: n * 10_000 })),
  });
  // Neither is answered until both have been asked for.
  const asked = new Set<string>();
  bucket.intercept(async ({ key }) => {
    const dimension = dimensions.find((name) => key.includes(`/segments/${name}/`));
    if (dimension) await vi.waitUntil(() => asked.add(dimension).size === 2, { timeout: 50_000 });
  });
  onTestFinished(() => bucket.intercept());
  const query = "SELECT f.id FROM facts f JOIN odd o ON f.day = o.day JOIN early e ON f.id = e.id ORDER BY 1";
  expect((await run(query)).rows.flat()).toEqual([30_000, 40_000, 50_000, 90_000]);
  expect(asked.size).toBe(2);
});

test("maxFetchBytes refuses a query from its headers, before any column is fetched", async () => {
  const { bytes } = await counted(bucket, () =>
    expect(run("SELECT SUM(c) FROM facts", { maxFetchBytes: 3 * 4 * ROWS_A_DAY })).rejects.toMatchObject({
      code: "resourceLimit",
    }),
  );
  expect(bytes).toBe(0);
});

describe("over ten times the query's memory", () => {
  const context = { maxQueryMemory: (ROWS * 3 * 8) / 10 };
  const triangle = (count: number): number => (count * (count + 1)) / 2;
  test.each<[string, number[]]>([
    [
      "SELECT COUNT(*), SUM(x.a), SUM(y.b), SUM(y.c) FROM facts x JOIN facts y ON x.id = y.id + 1",
      [ROWS - 1, total(facts.slice(1), "a"), total(facts.slice(0, -1), "b"), total(facts.slice(0, -1), "c")],
    ],
    [
      `SELECT COUNT(*), COUNT(x.a), COUNT(y.b) FROM facts x FULL JOIN facts y ON x.id = y.id + 1000`,
      [ROWS + 1000, ROWS, ROWS],
    ],
    [
      "SELECT SUM(n), SUM(a), SUM(b) FROM (SELECT a, b, ROW_NUMBER() OVER (PARTITION BY MOD(id, 1000) ORDER BY c) AS n FROM facts)",
      [1000 * triangle(ROWS / 1000), total(facts, "a"), total(facts, "b")],
    ],
    [
      "SELECT MAX(running), MAX(place), MIN(whole), SUM(id - earlier) FROM (SELECT id, SUM(a) OVER w AS running, RANK() OVER (ORDER BY day) AS place, SUM(b) OVER () AS whole, LAG(id, 2) OVER w AS earlier FROM facts WINDOW w AS (ORDER BY id))",
      [total(facts, "a"), ROWS - ROWS_A_DAY + 1, total(facts, "b"), 2 * (ROWS - 2)],
    ],
  ])("%s", async (query, expected) => {
    const { rows, stats } = await run(query, context);
    expect(rows).toEqual([expected]);
    expect(stats.bytesSpilled).toBeGreaterThan(0);
  });
});

describe("a join that explodes", () => {
  const CROSS = "FROM facts x, facts y";
  test("ends at its timeout, while other queries are answered", async () => {
    const endless = run(`SELECT SUM(x.id * y.id) ${CROSS}`, { timeout: 1000 });
    const failure = expect(endless).rejects.toMatchObject({ code: "timeout" });
    expect((await run("SELECT COUNT(*) FROM days")).rows).toEqual([[DAYS]]);
    await failure;
  });

  test("gives the rows that a limit asks for", async () =>
    expect((await run(`SELECT x.id, y.id ${CROSS} LIMIT 10`)).rows).toHaveLength(10));
});

test("a string with several values is refused as a key", async () => {
  const tags = "SELECT STRING_TO_MV(name, ' ') AS tag FROM days";
  await expect(run(`SELECT COUNT(*) FROM (${tags}) t JOIN (VALUES ('day')) AS v(word) ON tag = word`)).rejects.toThrow(
    "UNNEST it first",
  );
});

test("ARRAY_AGG follows the order of its subquery", async () =>
  expect(
    await thaw.sql("SELECT ARRAY_AGG(name) AS names FROM (SELECT name FROM days WHERE day < 3 ORDER BY day DESC)"),
  ).toEqual([{ names: ["day 2", "day 1", "day 0"] }]));

test("a native query computes in the table's types, in a segment that lacks the column too", async () => {
  for (const row of [
    { __time: 0, x: 0.5 },
    { __time: 1, y: 1 },
  ])
    await ingestRows(thaw, { dataSource: "sparse", timestampSpec, rows: [row], appendToExisting: true });
  const virtualColumns = [{ type: "expression", name: "half", expression: "coalesce(x, 7) / 2" }];
  const query = {
    queryType: "scan",
    dataSource: "sparse",
    intervals: ["1970/1971"],
    virtualColumns,
    columns: ["half"],
    order: "ascending",
  };
  const halves = async () =>
    (await thaw.submit<any>({ type: "query", query }).result).flatMap(({ events }) => events.map(({ half }) => half));
  expect(await halves()).toEqual([0.25, 3.5]);
  await thaw.submit({ type: "compact", dataSource: "sparse" }).result;
  expect(await halves()).toEqual([0.25, 3.5]);
});
