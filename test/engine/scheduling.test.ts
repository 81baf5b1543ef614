// Shards, continuations, backpressure and failures, on a table large enough to have them.
import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

const ROWS = 150_000;
const rowAt = (n: number) => ({ __time: n, n, few: `v${n % 50}`, id: `id-${(n * 7919) % ROWS}`, other: "x" });
const dimensions = [{ type: "long", name: "n" }, "few", "id", "other"];
const base = { dataSource: "big", intervals: ["1970/1971"] };
const total = { ...base, queryType: "timeseries", aggregations: [{ type: "longSum", name: "sum", fieldName: "n" }] };
const scan = { ...base, queryType: "scan", columns: ["n"], resultFormat: "compactedList", batchSize: 1000 };
const firstFive = {
  ...base,
  queryType: "probe",
  filter: { type: "range", column: "n", matchValueType: "LONG", upper: 4 },
};

let thaw;
beforeAll(async () => {
  thaw = await openThaw({
    engines: { probe: join(import.meta.dirname, "probe-engine.js") },
    processing: { threads: 2, arenaBytes: "64MiB" },
  });
  const rows = Array.from({ length: ROWS }, (_, n) => rowAt(n));
  await ingestRows(thaw, {
    dataSource: "big",
    rows,
    dimensionsSpec: { dimensions },
    tuningConfig: { blockRows: 2048 },
  });
});
afterAll(() => thaw.close());

test("one segment is cut into shards that share its holder", async () => {
  const { rows, stats } = await query(thaw, {
    ...total,
    filter: { type: "equals", column: "few", matchValueType: "STRING", matchValue: "v7" },
  });
  // 7, 57, ... 149,957: 3,000 terms.
  expect(rows[0].result.sum).toBe((3000 * (7 + 149_957)) / 2);
  expect(stats).toMatchObject({ segments: 1, indexedSegments: 1, fallbacks: [] });
  expect(stats.shards).toBeGreaterThan(1);
});

test("a grouping that fills its arena hands over and is resumed", async () => {
  const aggregations = Array.from({ length: 40 }, (_, i) => ({ type: "longMax", name: `m${i}`, fieldName: "n" }));
  const native = {
    ...base,
    intervals: ["1970/PT60S"],
    queryType: "topN",
    dimension: "id",
    metric: "m0",
    threshold: 2,
    aggregations,
  };
  const { rows, stats } = await query(thaw, native);
  expect(rows[0].result.map(({ id, m23 }) => [id, m23])).toEqual([59_999, 59_998].map((n) => [rowAt(n).id, n]));
  expect(stats.shards).toBeGreaterThan(1);
  expect(stats.blocksScanned).toBe(Math.ceil(60_000 / 2048));
});

test("a query that outgrows the arena is refused by name, and the next one runs", async () => {
  // One vector of 2,048 groups has 80 MB of states.
  const aggregations = Array.from({ length: 5000 }, (_, i) => ({ type: "longMax", name: `m${i}`, fieldName: "n" }));
  const huge = query(thaw, { ...base, queryType: "groupBy", dimensions: ["id"], aggregations });
  await expect(huge).rejects.toMatchObject({
    code: "resourceLimit",
    message: expect.stringContaining("processing.arenaBytes"),
  });
  expect((await query(thaw, total)).rows[0].result.sum).toBe((ROWS * (ROWS - 1)) / 2);
});

const wide = { type: "expression", name: "wide", expression: "repeat(id, 1000)" };

test.each([
  ["on vectors", { dimensions: ["wide"], virtualColumns: [wide] }],
  ["on rows", { dimensions: ["wide"], virtualColumns: [wide], context: { vectorize: false } }],
  ["as a post-aggregator", { dimensions: ["id"], postAggregations: [wide], intervals: ["1970/PT8S"] }],
])("an expression whose values outgrow their share of memory is refused by name, %s", async (_name, fields) => {
  await expect(query(thaw, { ...base, queryType: "groupBy", ...fields })).rejects.toMatchObject({
    code: "resourceLimit",
    message: expect.stringContaining("an expression's values"),
  });
});

test("a large grouping comes out whole and in order, over many chunks", async () => {
  const { rows } = await query(thaw, {
    ...base,
    queryType: "groupBy",
    dimensions: ["id"],
    context: { resultAsArray: true },
  });
  expect(rows.flat()).toEqual(Array.from({ length: ROWS }, (_, n) => `id-${n}`).sort());
});

test("a scan reads only a little ahead of a slow reader, and holds no actor or pin meanwhile", async () => {
  // Read-ahead is bounded in bytes, so the rows must be wide enough to reach the bound.
  const virtualColumns = [{ type: "expression", name: "padding", expression: "repeat('x', 200)" }];
  const padded = { ...scan, columns: ["n", "padding"], virtualColumns };
  const jobs = [0, 1, 2].map(() => thaw.submit({ type: "query", query: padded }));
  const readers = jobs.map((job) => job[Symbol.asyncIterator]());
  const first = await Promise.all(readers.map((reader) => reader.next()));
  expect((await query(thaw, total)).rows).toHaveLength(1);
  await expect.poll(async () => (await thaw.status()).pinnedBytes, { timeout: 30_000 }).toBe(0);
  for (const job of jobs) expect(job.stats.rowsScanned).toBeLessThan(ROWS / 2);

  const seen = first[0].value.events.map(([n]) => n);
  for await (const { events } of readers[0]) seen.push(...events.map(([n]) => n));
  expect(seen).toEqual(Array.from({ length: ROWS }, (_, n) => n));
  for (const job of jobs.slice(1)) job.cancel();
  for (const reader of readers.slice(1)) await expect(reader.next()).rejects.toMatchObject({ code: "canceled" });
});

test.each([
  ["none", [[2047], [2048]]],
  ["ascending", [[2047], [2048]]],
  ["descending", [[ROWS - 2048], [ROWS - 2049]]],
])("a scan with a limit, in the order %s, plans only the blocks that it needs", async (order, events) => {
  const { rows, stats } = await query(thaw, { ...scan, columns: ["n"], order, offset: 2047, limit: 2 });
  expect(rows).toMatchObject([{ events }]);
  expect(stats.blocksPruned).toBe(Math.ceil(ROWS / 2048) - 2);
});

const cacheFiles = ({ dataDir }) =>
  readdirSync(join(dataDir, "cache"), { recursive: true, encoding: "utf8" })
    .map((name) => join(dataDir, "cache", name))
    .filter((path) => statSync(path).isFile() && statSync(path).size > 10_000);

test.each([
  ["deleted", (path) => rmSync(path)],
  ["overwritten", (path) => writeFileSync(path, Buffer.alloc(statSync(path).size, 1))],
])("cache files that are %s under a running node are fetched again", async (_name, damage) => {
  const last = { ...scan, offset: ROWS - 2 };
  for (const [native, expected] of [
    [total, { result: { sum: (ROWS * (ROWS - 1)) / 2 } }],
    [last, { events: [[ROWS - 2], [ROWS - 1]] }],
  ] as const) {
    // The actors of a new node have no blocks in their own memory.
    await using node = await openThaw({ deepStorage: { url: join(thaw.dataDir, "deep-storage") } });
    await query(node, native);
    cacheFiles(node).forEach((path) => damage(path));
    const { rows, stats } = await query(node, native);
    expect(rows).toMatchObject([expected]);
    expect(stats.requests).toBeGreaterThan(0);
  }
});

test("an engine runs off the main thread, and both of its cursors see the holder's rows", async () => {
  const [seen] = (await query(thaw, firstFive)).rows;
  expect(seen).toMatchObject({
    byRow: [0, 1, 2, 3, 4],
    byVector: [0, 1, 2, 3, 4],
    ordering: { column: "__time", descending: false },
  });
  expect(seen.threadId).toBeGreaterThan(0);
});

test("a holder that is asked for descending time is reversed, and does not vectorize", async () => {
  const ordering = { column: "__time", descending: true };
  expect((await query(thaw, { ...firstFive, ordering: [ordering] })).rows).toMatchObject([
    { byRow: [4, 3, 2, 1, 0], byVector: [], ordering },
  ]);
});

test.each([
  ["other", /column "other" is not named by the CursorBuildSpec/],
  ["__time", /internal file \d+ was not pinned/],
])("reading %s, which the spec did not name, throws and fetches nothing", async (read, message) => {
  await query(thaw, firstFive);
  const job = thaw.submit({ type: "query", query: { ...firstFive, read } });
  await expect(job.result).rejects.toThrow(message);
  expect(job.stats.requests).toBe(0);
});

test("an actor that dies fails its query, and is replaced", async () => {
  await expect(query(thaw, { ...firstFive, crash: true })).rejects.toThrow(/a processing thread failed/);
  const answers = await Promise.all([total, total, total].map((native) => query(thaw, native)));
  for (const { rows } of answers) expect(rows[0].result.sum).toBe((ROWS * (ROWS - 1)) / 2);
});
