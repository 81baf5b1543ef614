// What happens only to segments of some hundred thousand rows.
import { afterAll, beforeAll, expect, test } from "vitest";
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
