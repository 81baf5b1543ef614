// Automatic compaction, and what is erased after it.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Thaw } from "../../src/index.ts";
import { dueMerges, type Pace } from "../../src/maintenance/automatic/merge-plan.ts";
import { verify } from "../../src/maintenance/verify.ts";
import { openDeepStorage } from "../../src/storage/deep/index.ts";
import { openNode } from "../support/catalogs.ts";
import { until } from "../support/cluster.ts";
import { serveThaw } from "../support/connect.ts";
import { clientOf } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { jsonLines, query } from "../support/thaw.ts";
import { OPTIONS } from "../support/upkeep.ts";

const times = (count: number, rows: number) => Array<number>(count).fill(rows);

test.each([
  { name: "waits for five of a size", rows: [...times(4, 5), ...times(4, 25)], pace: "steady", want: [] },
  { name: "merges a full tier alone", rows: [125, ...times(5, 5), 25], pace: "steady", want: [times(5, 5)] },
  { name: "merges a quiet chunk", rows: [500, 5, 50, 5], pace: "quiet", want: [[5, 5, 50, 500]] },
  { name: "spares a large segment for a few late rows", rows: [1e5, 1, 2], pace: "quiet", want: [[1, 2]] },
  { name: "leaves a settled chunk", rows: [1e5, 3], pace: "quiet", want: [] },
  { name: "waits longer while streams are behind", rows: times(49, 5), pace: "behind", want: [] },
  { name: "bounds one merge", rows: times(300, 1), pace: "steady", want: [times(150, 1), times(150, 1)] },
])("the plan $name", ({ rows, pace, want }) => {
  const inputs = rows.map((own) => ({ segment: { rows: own } }));
  expect(dueMerges(inputs, pace as Pace).map((set) => set.map(({ segment }) => segment.rows))).toEqual(want);
});

const url = temporaryFolder();
let daemon: Awaited<ReturnType<typeof serveThaw>>;
let thaw: Thaw;
const http = clientOf(() => daemon.url);

beforeAll(async () => {
  const stream = { commitMs: 0, quietMs: 300, gracePeriod: "PT0.2S" };
  daemon = await serveThaw({ deepStorage: { url }, stream, maintenance: { gracePeriod: "PT0.2S" } });
  thaw = await Thaw.connect(daemon.url);
});
afterAll(() => thaw.close().then(() => daemon.close()));

const COMPACTION = "/druid/coordinator/v1/config/compaction";
const rowAt = (day: number, hour: number) => ({ time: Date.UTC(2025, 0, day, hour), n: day * 100 + hour });
const objectsOf = (name: string): number => readdirSync(join(url, "segments", name)).length;
const numbersIn = async (name: string) => (await thaw.sql(`SELECT n FROM ${name} ORDER BY n`)).map(({ n }) => n);
const segmentsOf = async (name: string) =>
  (await thaw.sql("SELECT num_rows FROM sys.segments WHERE datasource = ? ORDER BY start", [name])).map(
    (row) => row.num_rows,
  );

/** Streams each list of rows as a commit of its own. */
async function commitEach(name: string, commits: object[][]): Promise<void> {
  for (const rows of commits) await daemon.runtime.writeRows(name, Buffer.from(jsonLines(rows)), {});
}

test("streamed segments are merged and erased, no answer changes, and then nothing is written", async () => {
  const hourly = { queryType: "timeseries", dataSource: "merged", intervals: ["2025/2026"], granularity: "hour" };
  const counts = async () =>
    (await query(thaw, { ...hourly, aggregations: [{ type: "count", name: "n" }] })).rows.map(({ result }) => result.n);
  // With a twelfth row, a merge of the first eleven would be too large to be rewritten for it.
  const hours = Array.from({ length: 11 }, (_, i) => 2 * i);
  for (const [i, hour] of hours.entries()) {
    await commitEach("merged", [[rowAt(1, hour)]]);
    expect(await counts()).toEqual(Array.from({ length: 2 * i + 1 }, (_, own) => 1 - (own % 2)));
  }
  await until(() => objectsOf("merged") === 1 && daemon.runtime.services.catalog.state().replacements.size === 0);
  expect(await counts()).toEqual(Array.from({ length: 21 }, (_, own) => 1 - (own % 2)));
  const { commit } = await thaw.status();
  await new Promise((resolve) => setTimeout(resolve, 500));
  expect((await thaw.status()).commit).toBe(commit);
  expect(await thaw.submit({ type: "verify" }).result).toMatchObject({ segments: 1 });
});

test("verify does not take a segment that is merged and erased while it runs for damage", async () => {
  await commitEach("checked", [[rowAt(1, 1)]]);
  const catalog = await openNode(await openDeepStorage({ url }));
  const merge = () => commitEach("checked", [[rowAt(1, 2)]]).then(() => until(() => objectsOf("checked") === 1));
  // A merge comes each time that verify has looked for the latest segments.
  const refresh = () => catalog.refresh().then(merge);
  const services: any = { catalog: { ...catalog, refresh }, deepStorage: { url } };
  const request = verify.parse({ type: "verify", dataSource: "checked" });
  expect(await verify.run(services, request, OPTIONS)).toMatchObject({ segments: 1 });
});

test("what a user dropped outlasts the merge and the grace period, and can be restored", async () => {
  await commitEach("spared", [[rowAt(1, 1), rowAt(1, 13)]]);
  const { version } = await thaw.submit({ type: "drop", dataSource: "spared", interval: "2025-01-01/PT12H" }).result;
  await commitEach("spared", [[rowAt(1, 14)], [rowAt(1, 15)]]);
  await until(async () => (await segmentsOf("spared")).length === 1 && objectsOf("spared") === 2);
  expect(await numbersIn("spared")).toEqual([113, 114, 115]);

  const { commits } = await thaw.submit({ type: "history", dataSource: "spared" }).result;
  expect(commits.map(({ commit, kind }) => [commit, kind])).toEqual([[version, "drop"]]);
  await thaw.submit({ type: "drop", dataSource: "spared", interval: "2025-01-01/PT12H" }).result;
  await thaw.submit({ type: "restore", commit: version! }).result;
  expect(await numbersIn("spared")).toEqual([101, 113, 114, 115]);
});

test("Druid's config compacts a batch datasource, but for its latest day, and a repeated load still adds nothing", async () => {
  daemon.runtime.streams.serve();
  const load = (hour: number) =>
    thaw.submit({
      type: "ingest",
      dataSource: "batch",
      appendId: `h${hour}`,
      rows: [1, 2, 3].map((day) => rowAt(day, hour)),
    }).result;
  for (const hour of [1, 2]) await load(hour);
  const config = { dataSource: "batch", taskPriority: 25, tuningConfig: { partitionsSpec: { type: "dynamic" } } };
  expect((await http.post(COMPACTION, config)).status).toBe(200);
  expect(await http.get(COMPACTION)).toEqual({ compactionConfigs: [config] });
  await until(() => daemon.runtime.streams.upkeep!.backlog() === 0 && objectsOf("batch") === 4);
  expect(await segmentsOf("batch")).toEqual([2, 2, 1, 1]);
  expect(await load(1)).toMatchObject({ duplicate: true });
  expect(await numbersIn("batch")).toEqual([101, 102, 201, 202, 301, 302]);

  const rollingUp = { dataSource: "batch", granularitySpec: { queryGranularity: "hour" } };
  expect((await http.post(COMPACTION, rollingUp)).body.errorMessage).toMatch(/queryGranularity is not supported/);
  expect((await http.call("DELETE", `${COMPACTION}/batch`)).status).toBe(200);
  expect((await http.call("GET", `${COMPACTION}/batch`)).status).toBe(404);
});

test("a setting schedules a vacuum", async () => {
  const scheduled = await serveThaw({ maintenance: { vacuumEveryMs: 20 } });
  scheduled.runtime.streams.serve();
  const isVacuum = ({ type, status }: { type: string; status: string }) => type === "vacuum" && status === "succeeded";
  await until(() => scheduled.runtime.taskStates().filter(isVacuum).length >= 2).finally(() => scheduled.close());
});
