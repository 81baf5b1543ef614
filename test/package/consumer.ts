// A program in a project that has installed the package. .ci/package compiles and runs it, and it must exit by itself.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Thaw, ThawError, type QueryStats } from "thawdb";
import type * as thawdb from "thawdb";
import type { EngineModule } from "thawdb/engine";

type Total = { country: string; total: number };

const TOTALS = "SELECT country, SUM(clicks) AS total FROM clicks GROUP BY 1 ORDER BY 1";

async function loadAndAsk(thaw: Thaw): Promise<void> {
  const rows = [
    { time: "2025-01-06T09:00Z", country: "DE", clicks: 3 },
    { time: "2025-01-06T10:00Z", country: "JP", clicks: 5 },
    { time: "2025-01-06T13:00Z", country: "DE", clicks: 4 },
  ];
  assert.equal((await thaw.submit({ type: "ingest", dataSource: "clicks", rows }).result).rows, 3);

  const job = thaw.submit<Total>({ type: "sql", query: TOTALS, context: { vectorize: "force" } });
  assert.deepEqual(await job.result, [
    { country: "DE", total: 7 },
    { country: "JP", total: 5 },
  ]);
  const stats: QueryStats = job.stats;
  assert.deepEqual([stats.rowsScanned, stats.fallbacks], [3, []]);

  assert.equal((await thaw.sql(TOTALS, [], { format: "arrow" })).numRows, 2);
  assert.equal((await thaw.submit({ type: "verify" }).result).segments, 1);
  // @ts-expect-error: the types know which fields a job needs.
  await assert.rejects(thaw.submit({ type: "drop" }).result, ThawError);
}

/** Everything that the methods take and return can be named. */
async function useTypes(thaw: Thaw): Promise<void> {
  const options: thawdb.SubmitOptions = { priority: 1 };
  const load: thawdb.IngestRequest = { type: "ingest", dataSource: "typed", rows: [{ time: "2025-01-06", n: 1 }] };
  const ingestion: thawdb.IngestJob = thaw.submit(load, options);
  const job: thawdb.Job<thawdb.IngestReport, thawdb.IngestProgress> = ingestion;
  assert.equal((await job.result).rows, 1);
  assert.equal(job.status satisfies thawdb.JobStatus, "succeeded");

  const check: thawdb.MaintenanceRequest<"verify"> = { type: "verify", dataSource: "typed" };
  const maintenance: thawdb.MaintenanceJob<"verify"> = thaw.submit(check);
  const report: thawdb.MaintenanceReport<"verify"> = await maintenance.result;
  const progress: thawdb.MaintenanceProgress = maintenance.stats;
  assert.deepEqual([report.type satisfies thawdb.MaintenanceType, progress.done], ["verify", report.bytes]);

  const parameters: thawdb.SqlParameter[] = [1];
  const sql: thawdb.SqlRequest = { type: "sql", query: "SELECT n FROM typed WHERE n = ?", parameters };
  const sqlJob: thawdb.SqlJob = thaw.submit(sql);
  assert.deepEqual(await sqlJob.result, [{ n: 1 }]);
  assert.deepEqual(await thaw.sql(sql.query, parameters, { format: "rows" } satisfies thawdb.SqlOptions), [{ n: 1 }]);
  const native: thawdb.QueryRequest = { type: "query", query: { queryType: "timeBoundary", dataSource: "typed" } };
  assert.equal((await (thaw.submit(native) satisfies thawdb.QueryJob).result).length, 1);
  assert.ok((await thaw.explain(native.query)) satisfies thawdb.Explanation);

  const rules: thawdb.Rule[] = [{ type: "dropForever" }];
  const dryRun: thawdb.RulesOptions = { dryRun: true };
  const retention: thawdb.RetentionReport = await thaw.setRules("typed", rules, dryRun);
  assert.equal(retention.dropped[0]!.rows, 1);
  const status: thawdb.NodeStatus = await thaw.status();
  assert.equal(status.runningTasks, 0);
}

async function useLibrary(): Promise<void> {
  const engine = "./node_modules/thawdb/config/engines/longest-gap.js";
  const { merge } = (await import(engine)) as EngineModule;
  assert.equal(typeof merge, "function");
  const config: thawdb.ThawConfig = { dataDir: "library", engines: { longestGap: engine } };
  await using thaw = await Thaw.open(config);
  await loadAndAsk(thaw);
  await useTypes(thaw);
  const query = { queryType: "longestGap", dataSource: "clicks", intervals: "2025/2026", granularity: "day" };
  assert.deepEqual(await thaw.submit({ type: "query", query }).result, [
    { first: "2025-01-06T09:00:00.000Z", longestGapMs: 3 * 3_600_000 },
  ]);
}

/** The install has no `roaring`, so a filter that would read a bitmap index scans instead. */
async function filterWithoutIndexes(thaw: Thaw): Promise<void> {
  assert.equal((await thaw.status()).usesBitmapIndexes, false);
  const rows = Array.from({ length: 10_000 }, (_, n) => ({ time: "2025-01-06", tag: `t${n % 100}` }));
  await thaw.submit({ type: "ingest", dataSource: "tags", rows }).result;
  const query = "SELECT COUNT(*) AS n FROM tags WHERE tag IN ('t7', 't8')";
  assert.deepEqual(await thaw.submit({ type: "sql", query, context: { bitmapIndexes: "always" } }).result, [
    { n: 200 },
  ]);
}

async function loadConsole(url: string): Promise<void> {
  const page = await (await fetch(url)).text();
  const files = Array.from(page.matchAll(/(?:src|href)="([^"]+\.(?:js|css))"/g), ([, path]) => path!);
  assert.ok(files.length > 0, `the console's page names no script: ${page}`);
  for (const file of files) {
    const response = await fetch(new URL(file, url));
    assert.ok(response.ok && (await response.text()) !== "", file);
  }
}

async function useDaemon(): Promise<void> {
  const args = ["serve", "--port", "0", "--data-dir", "served", "--set", "log.level=error"];
  const daemon = spawn("node_modules/.bin/thaw", args, { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(daemon, "exit");
  try {
    const [url] = /http:\S+/.exec(String(await once(daemon.stdout, "data")))!;
    await using thaw = await Thaw.connect(url, {} satisfies thawdb.ConnectOptions);
    await loadAndAsk(thaw);
    await useTypes(thaw);
    await filterWithoutIndexes(thaw);
    await loadConsole(url);
  } finally {
    daemon.kill();
  }
  assert.deepEqual(await exited, [0, null]);
}

await useLibrary();
await useDaemon();
