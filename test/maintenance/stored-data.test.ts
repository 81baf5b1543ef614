// What is meant to be gone stays gone, and what is meant to be kept survives a bad clock, log, listing or disk.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { JOBS_TABLE, openJobStore } from "../../src/catalog/jobs.ts";
import { decodeLogObject, encodeLogObject, type DataEntry } from "../../src/catalog/log-format.ts";
import { entryKey } from "../../src/catalog/log.ts";
import { openDatabase } from "../../src/catalog/sqlite.ts";
import { DAY } from "../../src/core/time/calendar.ts";
import type { Thaw } from "../../src/index.ts";
import { publish, segment } from "../support/catalogs.ts";
import { temporaryFolder } from "../support/folders.ts";
import { memoryStorage } from "../support/memory-storage.ts";
import { openThaw } from "../support/thaw.ts";
import { logger, openInMemory, runVacuum } from "../support/upkeep.ts";

let thaw: Thaw;
let url: string;
beforeAll(async () => void (thaw = await openThaw({ deepStorage: { url: (url = temporaryFolder()) } })));
afterAll(() => thaw.close());

const ROWS = [5, 6, 7].map((n) => ({ time: `2025-01-0${n}T12:00:00Z`, n }));
const AT_ONCE = { gracePeriod: "PT0S", force: true };

const load = (dataSource: string, rows: object[] = ROWS, options: object = {}) =>
  thaw.submit({ type: "ingest", dataSource, rows, segmentGranularity: "month", ...options }).result;
const values = async (dataSource: string, node = thaw) =>
  (await node.sql<{ n: number }>(`SELECT n FROM ${dataSource} ORDER BY n`)).map(({ n }) => n);

/** Every row in the datasource's objects, hidden or not. */
async function storedValues(dataSource: string): Promise<number[]> {
  const files = [temporaryFolder()];
  cpSync(join(url, "segments", dataSource), files[0]!, { recursive: true });
  await expect(thaw.submit({ type: "attach", dataSource: "x", files }).result).rejects.toThrow("no log describes");
  await thaw.submit({ type: "attach", dataSource: `${dataSource}_stored`, files, force: true }).result;
  return values(`${dataSource}_stored`);
}

test.each([undefined, "2025-01-06/P1D"])(
  "a delete in %s and a vacuum erase rows that a drop had hidden",
  async (interval) => {
    const dataSource = interval ? "narrow" : "wide";
    await load(dataSource);
    await thaw.submit({ type: "drop", dataSource, interval: "2025-01-06/P1D" }).result;
    const report = await thaw.submit({ type: "delete", dataSource, where: "n = 6", interval }).result;
    expect(report).toMatchObject({ rowsDeleted: 0, removed: { segments: 1 } });
    await thaw.submit({ type: "vacuum", ...AT_ONCE }).result;
    expect([await values(dataSource), await storedValues(dataSource)]).toEqual([
      [5, 7],
      [5, 7],
    ]);
  },
);

test("attach takes only the rows that the files' own store shows", async () => {
  await load("old");
  await load("old", [{ time: "2025-02-01T00:00:00Z", n: 8 }]);
  await thaw.submit({ type: "delete", dataSource: "old", where: "n = 5" }).result;
  await thaw.submit({ type: "drop", dataSource: "old", interval: "2025-01-06/P1D" }).result;
  const request = { type: "attach" as const, dataSource: "copy", files: [join(url, "segments", "old")] };
  await using other = await openThaw();
  for (const node of [thaw, other]) {
    const { version, ...report } = await node.submit(request).result;
    expect(report).toMatchObject({ segments: 2, hidden: 1, segmentsCut: 1 });
    expect(await values("copy", node)).toEqual([7, 8]);
    await node.submit({ type: "restore", commit: version! }).result;
    await expect(values("copy", node)).rejects.toThrow("copy");
  }
});

test("an id that was recorded without a digest is judged by its segments", async () => {
  const { version } = await load("legacy", ROWS, { id: "january" });
  const path = join(url, entryKey(version!));
  const { input: _input, ...entry } = decodeLogObject("entry", readFileSync(path), path) as DataEntry;
  writeFileSync(path, encodeLogObject("entry", entry));
  expect(await load("legacy", ROWS, { id: "january" })).toMatchObject({ duplicate: true, version });
  const corrected = ROWS.with(1, { ...ROWS[1]!, n: 5 });
  await expect(load("legacy", corrected, { id: "january" })).rejects.toThrow("cannot be shown to be the same");
  expect(readdirSync(join(url, "segments", "legacy"))).toHaveLength(1);
  await thaw.submit({ type: "drop", dataSource: "legacy" }).result;
  await load("legacy", corrected, { id: "january" });
  expect(await values("legacy")).toEqual([5, 5, 7]);
});

test("a clock that runs ahead neither drops live rows nor shortens the grace period", async () => {
  const now = Date.now();
  const rows = [0, 100].map((n) => ({ time: new Date(now - n * DAY).toISOString(), n }));
  await load("timed", rows, { segmentGranularity: "day" });
  vi.useFakeTimers({ toFake: ["Date"], now: now + 400 * DAY });
  onTestFinished(() => void vi.useRealTimers());
  await thaw.setRules("timed", [{ type: "dropBeforeByPeriod", period: "P30D" }]);
  expect(await values("timed")).toEqual([0]);
  expect(await thaw.submit({ type: "vacuum" }).result).toMatchObject({ version: null, unused: { objects: 0 } });
});

test("a log that has lost its last entries is not opened, extended or vacuumed", async () => {
  const storage = memoryStorage();
  const writer = await openInMemory(storage);
  await publish(writer, [segment("a", 0, 1)]);
  const behind = await openInMemory(storage);
  const lost = { ...segment("b", 0, 1), key: "segments/events/b.thaw" };
  await storage.write(lost.key, [new Uint8Array(1)]);
  await publish(writer, [lost]);
  await storage.delete([entryKey(2)]);
  storage.clock.now += 30 * DAY;
  const damage = /0002 is missing, and the log ends at commit 1/;
  await expect(openInMemory(storage)).rejects.toThrow(damage);
  await expect(runVacuum(storage, behind)).rejects.toThrow(damage);
  await expect(publish(behind, [segment("c", 0, 1)])).rejects.toThrow(damage);
  expect(storage.objects.has(lost.key)).toBe(true);
  await storage.delete(["head"]);
  expect((await openInMemory(storage)).version()).toBe(1);
});

test("a listing in any order shows every table", async () => {
  const storage = memoryStorage();
  const writer = await openInMemory(storage);
  const names = Array.from({ length: 70 }, (_, i) => `t${100 + i}`);
  for (const dataSource of names) await publish(writer, [segment(dataSource, 0, 1)], { dataSource });
  const reader = await openInMemory({ ...storage, list: async (prefix) => (await storage.list(prefix)).reverse() });
  expect(reader.dataSources()).toEqual(names);
});

test("a job history that cannot grow keeps its records in memory, and writes them once it can", () => {
  const database = openDatabase(":memory:");
  database.exec(JOBS_TABLE);
  const jobs = openJobStore(database, logger);
  const record = (id: string, createdAt: number) => ({
    id,
    type: "vacuum",
    dataSource: "",
    status: "succeeded" as const,
    createdAt,
    finishedAt: createdAt,
    error: null,
    dryRun: false,
    stats: null,
    report: "x".repeat(10_000),
  });
  const stored = () => database.prepare("SELECT id FROM jobs ORDER BY id").pluck().all();
  database.pragma("max_page_count = 1");
  jobs.save(record("a", 1));
  expect([jobs.get("a"), jobs.list(5), stored()]).toEqual([record("a", 1), [record("a", 1)], []]);
  database.pragma("max_page_count = 1000");
  jobs.save(record("b", 2));
  expect([jobs.list(5).map(({ id }) => id), stored()]).toEqual([
    ["b", "a"],
    ["a", "b"],
  ]);
});
