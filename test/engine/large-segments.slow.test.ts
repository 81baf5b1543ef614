// What happens only to segments of some hundred thousand rows.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

const ROWS = 900_000;
const DAY = 86_400_000;
const numbers = Array.from({ length: ROWS }, (_, n) => n);

let thaw;
beforeAll(async () => {
  thaw = await openThaw({ processing: { threads: 2 } });
  const rows = numbers.map((n) => `{"__time":${(n % 3) * DAY + n},"n":${n},"far":${n * 1009}}`);
  const dimensions = ["n", "far"].map((name) => ({ type: "long", name }));
  await ingestRows(thaw, { dataSource: "t", rows, dimensionsSpec: { dimensions } });
}, 240_000);
afterAll(() => thaw.close());

test("three segments that two actors share are read once each", async () => {
  // One is cut in two only once every holder is there, which takes a warm cache.
  for (let run = 0; run < 30; run++) {
    const job = thaw.submit({ type: "sql", query: "SELECT COUNT(*) AS events, SUM(n) AS total FROM t" });
    expect(await job.result).toEqual([{ events: ROWS, total: (ROWS * (ROWS - 1)) / 2 }]);
    expect(job.stats).toMatchObject({ segments: 3, rowsScanned: ROWS });
  }
});

test("a search finds values that never repeat, and whose hits are divided", async () => {
  const { rows } = await query(thaw, {
    queryType: "search",
    dataSource: "t",
    intervals: ["1970/1971"],
    searchDimensions: ["far"],
    query: { type: "contains", value: "7" },
    limit: 1000,
  });
  const found = numbers.map((n) => String(n * 1009)).filter((text) => text.includes("7"));
  const first = found.sort().slice(0, 1000);
  expect(rows[0].result).toEqual(first.map((value) => ({ dimension: "far", value, count: 1 })));
});

test("rows that were merged before the keys stopped repeating stay merged", async () => {
  const tags = "abcdefghijklmnopqrst".split("");
  const rows = numbers.slice(0, 600_000).map((n) => ({ __time: n, k: (n < 545_000 ? n % 10 : n) * 1_000_003, tags }));
  const alone = await openThaw({ processing: { threads: 1 } });
  onTestFinished(() => alone.close());
  const dimensionsSpec = { dimensions: [{ type: "long", name: "k" }, "tags"] };
  await ingestRows(alone, { dataSource: "late", rows, dimensionsSpec, tuningConfig: { blockRows: 8192 } });
  // Row by row, the tags would expand to more groups than one shard may have.
  const text = "SELECT k, tags, COUNT(*) AS events FROM late GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 1";
  expect(await alone.submit({ type: "sql", query: text }).result).toEqual([{ k: 0, tags: "a", events: 54_500 }]);
});
