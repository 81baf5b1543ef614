// A cache of a twentieth of the data, under many queries, damage and load rules.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { startBucket } from "../support/buckets.ts";
import { COLUMNS, counted, expectAnswer, ingestTable, intervalOf } from "../support/cold.ts";
import { nodeConfig, sums, untilIdle } from "../support/cold.ts";
import { bytesIn, filesIn } from "../support/loader.ts";
import { openThaw, query } from "../support/thaw.ts";

// The four columns take 4 bytes a row each, stored or decoded.
const table = { dataSource: "days", days: 120, rowsPerDay: 256, blockRows: 64 };
const tiny = { dataSource: "tiny", days: 8, rowsPerDay: 2 };
const maxBytes = (table.days * table.rowsPerDay * 16) / 20 + 8000;

const bucket = await startBucket();
const thaw = await openThaw(nodeConfig(bucket, "p", { cache: { maxBytes } }));
const cacheDir = join(thaw.dataDir, "cache");
await ingestTable(thaw, table);
const storedBytes = bucket.requests.reduce(
  (sum, { key, bytes }) => (key.includes("/segments/") ? sum + bytes : sum),
  0,
);
await ingestTable(thaw, tiny);

afterEach(() => untilIdle(thaw));
afterAll(async () => {
  await thaw.close();
  await bucket.close();
});

test("fifty concurrent queries are all right, the folder stays within its limit, and pins return to zero", async () => {
  expect(maxBytes).toBeLessThanOrEqual(storedBytes / 20);
  let mostOnDisk = 0;
  // Together they read every column of every day.
  const queries = Array.from({ length: 50 }, (_, i) =>
    i < 40 ? sums(table, COLUMNS, i * 3, 3) : sums(table, [COLUMNS[i % 4]!], i % 7, 4),
  );
  await Promise.all(
    queries.map(async (asked) => {
      await expectAnswer(thaw, asked);
      mostOnDisk = Math.max(mostOnDisk, bytesIn(cacheDir));
    }),
  );
  expect(mostOnDisk).toBeLessThanOrEqual(maxBytes);
  expect(await thaw.status()).toMatchObject({ pinnedBytes: 0, readsInFlight: 0 });
});

test("a query over many segments outlives the deletion of all their cache files", async () => {
  const asked = sums(tiny, ["a"], 0, tiny.days);
  await expectAnswer(thaw, asked);
  // Another column, since a second read of `a` would leave its blocks in the actors' memory.
  expect((await expectAnswer(thaw, sums(tiny, ["b"], 0, tiny.days))).requests).toBe(0);
  for (const path of filesIn(cacheDir)) rmSync(path, { force: true });
  expect((await counted(bucket, () => expectAnswer(thaw, asked))).requests).toBe(tiny.days);
});

test("explain reads no column data even of a segment that a query would read whole", async () => {
  await expectAnswer(thaw, sums(table, COLUMNS, 0, 12));
  await ingestTable(thaw, { ...tiny, days: 2 }, tiny.days);
  const whole = await counted(bucket, () => expectAnswer(thaw, sums(tiny, ["a"], tiny.days, 1)));
  const explained = await counted(bucket, () => thaw.explain(sums(tiny, ["a"], tiny.days + 1, 1).native));
  expect([whole.requests, explained.requests]).toEqual([1, 1]);
  expect(explained.value.segments[0]!.reads[0]!.start).toBeGreaterThanOrEqual(explained.bytes);
  expect(explained.value.upperBound.bytesFetched).toBeGreaterThan(explained.value.segments[0]!.reads[0]!.end);
});

describe("load rules", () => {
  const hot = { tieredReplicants: { _default_tier: 1 } };
  const cachedOnly = (firstDay: number, days: number) => sums(table, COLUMNS, firstDay, days, { maxFetchBytes: 0 });
  const untilCached = (firstDay: number, days: number) =>
    vi.waitFor(async () => {
      expect((await thaw.explain(cachedOnly(firstDay, days).native)).estimate.requests).toBe(0);
      await untilIdle(thaw);
    }, 30_000);
  const flush = () => expectAnswer(thaw, sums(table, COLUMNS, 20, 12));

  test("keep their segments prefetched through a scan, until they are changed", async () => {
    await thaw.setRules("days", [{ type: "loadByInterval", interval: intervalOf(100, 2), ...hot }]);
    await untilCached(100, 2);
    await flush();
    expect((await counted(bucket, () => expectAnswer(thaw, cachedOnly(100, 2)))).requests).toBe(0);
    expect((await thaw.status()).hotBytes).toBeGreaterThan(2 * table.rowsPerDay * 16);

    // A query refetches what was lost, and the review after the next commit holds it again.
    const { hotBytes } = await thaw.status();
    for (const path of filesIn(cacheDir)) rmSync(path, { force: true });
    await expectAnswer(thaw, sums(table, COLUMNS, 100, 2));
    expect((await thaw.status()).hotBytes).toBe(0);
    await thaw.setRules("tiny", [{ type: "loadForever", tieredReplicants: {} }]);
    await vi.waitFor(async () => expect((await thaw.status()).hotBytes).toBe(hotBytes), 30_000);

    await thaw.setRules("days", []);
    await vi.waitFor(async () => expect((await thaw.status()).hotBytes).toBe(0), 30_000);
    await flush();
    await expect(query(thaw, cachedOnly(100, 2).native)).rejects.toThrow("maxFetchBytes");
  });

  test("hold the newest segments that fit in half the cache, and follow appends", async () => {
    await thaw.setRules("days", [{ type: "loadForever", ...hot }]);
    await untilCached(table.days - 2, 2);
    await ingestTable(thaw, { ...table, days: 1 }, table.days);
    await untilCached(table.days - 1, 2);
    await flush();
    await expectAnswer(thaw, cachedOnly(table.days - 1, 2));
    await expect(query(thaw, cachedOnly(table.days - 4, 1).native)).rejects.toThrow("maxFetchBytes");
    expect((await thaw.status()).hotBytes).toBeLessThanOrEqual(maxBytes / 2);
    expect(bytesIn(cacheDir)).toBeLessThanOrEqual(maxBytes);
  });
});
