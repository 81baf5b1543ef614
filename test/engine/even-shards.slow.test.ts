// A segment is cut between two shards only where that moves more than a hundred thousand rows.
import { expect, onTestFinished, test } from "vitest";
import { ingestRows, openThaw } from "../support/thaw.ts";

const ROWS = 900_000;
const DAY = 86_400_000;

test("three segments that two actors share are read once each", async () => {
  const thaw = await openThaw({ processing: { threads: 2 } });
  onTestFinished(() => thaw.close());
  const rows = Array.from({ length: ROWS }, (_, n) => `{"__time":${(n % 3) * DAY + n},"n":${n}}`);
  await ingestRows(thaw, { dataSource: "t", rows, dimensionsSpec: { dimensions: [{ type: "long", name: "n" }] } });
  // The cut is made only once every holder is there, which takes a warm cache.
  for (let run = 0; run < 30; run++) {
    const job = thaw.submit({ type: "sql", query: "SELECT COUNT(*) AS events, SUM(n) AS total FROM t" });
    expect(await job.result).toEqual([{ events: ROWS, total: (ROWS * (ROWS - 1)) / 2 }]);
    expect(job.stats).toMatchObject({ segments: 3, rowsScanned: ROWS });
  }
});
