// The rows and jobs that the console and the command report.
import { beforeAll, expect, test, vi } from "vitest";
import { reportLines } from "../../src/cli/tasks/reports.ts";
import { clientOf } from "../support/daemon.ts";
import { daemonForTests, HOUR_MS } from "./daemon.ts";

const daemon = daemonForTests();
const { get, post } = clientOf(() => daemon.url);

async function run(task: object): Promise<any> {
  const { report, finished } = daemon.runtime.task(task, { isTrusted: true });
  await finished;
  return report;
}

/** A row at half past each hour of the first day of 1970. */
const hours = (from: number, until: number) =>
  Array.from({ length: until - from }, (_, at) => ({
    time: new Date((from + at + 0.5) * HOUR_MS).toISOString(),
    n: 1,
  }));
const loadDay = (dataSource: string, more = {}) =>
  run({ type: "ingest", dataSource, rows: hours(0, 24), segmentGranularity: "day", ...more });
const summaryOf = async (name: string) => (await get("/thaw/v1/datasources")).find((each: any) => each.name === name);

beforeAll(() => loadDay("cut"));

test("rows are counted exactly where a segment is partly replaced or dropped", async () => {
  const interval = "1970-01-01T04/PT8H";
  const replace = await loadDay("cut", { rows: hours(4, 6), replace: true, interval, segmentGranularity: "hour" });
  expect(reportLines(replace)).toContainEqual(expect.stringMatching(/^Replaced 8 rows \(part of 1 segment/));
  expect(await run({ type: "drop", dataSource: "cut", interval: "1970-01-01T20/PT4H" })).toMatchObject({ rows: 4 });
  expect(await summaryOf("cut")).toMatchObject({
    rows: 14,
    isExact: true,
    minTime: HOUR_MS / 2,
    maxTime: 19.5 * HOUR_MS,
  });

  const dryRun = async (task: object) => (await post("/console/dry-run", { dataSource: "cut", ...task })).body;
  expect((await dryRun({ type: "history" })).commits).toMatchObject([
    { rowsRemoved: 4, isExact: true },
    { rowsAdded: 2, rowsRemoved: 8, isExact: true },
    { rowsAdded: 24 },
  ]);
  expect((await dryRun({ type: "restore", commit: replace.version })).commits).toMatchObject([
    { shows: { rows: 8 }, hides: { rows: 2 } },
  ]);
  expect(await dryRun({ type: "compact", segmentGranularity: "day" })).toMatchObject({ removed: { rows: 14 } });
  expect(await dryRun({ type: "drop", dryRun: false })).toMatchObject({ rows: 14, version: null });
});

test("a segment that cannot be read is still dropped, and its count is marked as a bound", async () => {
  await daemon.publishHours("unreadable", 1);
  const report = await run({ type: "drop", dataSource: "unreadable", interval: "1970/PT10M" });
  expect(reportLines(report)[0]).toContain("at most 2 rows");
  expect(await summaryOf("unreadable")).toMatchObject({ rows: 2, isExact: false });
});

test("the jobs keep dry runs, drops by rules, each run of an id, and their work, over a restart", async () => {
  await loadDay("kept", { id: "daily", dryRun: true });
  await loadDay("kept", { id: "daily" });
  await daemon.runtime.setRules("kept", [{ type: "dropForever" }]);
  await daemon.restart();
  const jobs = (await get("/thaw/v1/tasks")).filter(({ dataSource }: any) => dataSource === "kept");
  expect(jobs).toMatchObject([
    { id: expect.stringMatching(/^drop_by_rules_/), type: "drop", dryRun: false, stats: { rows: 24 } },
    { id: "daily", dryRun: false, stats: { rows: 24 } },
    { id: "daily", dryRun: true, stats: { rows: 24 } },
  ]);
  expect((await get(`/thaw/v1/tasks/daily?createdAt=${jobs[2].createdAt}`)).report.dryRun).toBe(true);
  expect((await get("/thaw/v1/tasks/daily")).report.dryRun).toBe(false);
  expect(await get("/druid/indexer/v1/tasks?datasource=kept&type=ingest")).toHaveLength(1);
});

test("an upload of known length has a total to show its progress against", async () => {
  const body = "time,n\n2025-01-01,1\n";
  const { task } = await (await fetch(`${daemon.url}/thaw/v1/ingest?dataSource=sent`, { method: "POST", body })).json();
  await vi.waitUntil(async () => (await get(`/thaw/v1/tasks/${task}`)).status === "succeeded", 30_000);
  expect((await get(`/thaw/v1/tasks/${task}`)).stats).toMatchObject({
    bytesRead: body.length,
    bytesTotal: body.length,
  });
});
