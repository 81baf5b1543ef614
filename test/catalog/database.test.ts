import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import type { JobRecord } from "../../src/catalog/jobs.ts";
import { openDatabase } from "../../src/catalog/sqlite.ts";
import { openNode, publish, segment, visible } from "../support/catalogs.ts";
import { temporaryFolder } from "../support/folders.ts";
import { openForTest } from "../support/stores.ts";

const DESCRIPTORS = ["zebra 0-5", "aardvark 0-5", "zebra 6-9"];

const job = (id: string, createdAt: number, status: JobRecord["status"] = "succeeded"): JobRecord => ({
  id,
  type: "index_parallel",
  dataSource: "events",
  status,
  createdAt,
  finishedAt: status === "running" ? null : createdAt + 1,
  error: null,
  dryRun: false,
  stats: { rows: 3 },
  report: { rows: 3, sum: 2n ** 60n },
});

/** A store that shows DESCRIPTORS, and the database of a node that has stopped. */
async function stoppedNode() {
  const storage = await openForTest({ url: temporaryFolder() });
  const databaseFile = join(temporaryFolder(), "metadata.db");
  const node = await openNode(storage, { databaseFile });
  await publish(node, [segment("zebra", 0, 9), segment("aardvark", 0, 5)], { appendId: "x" });
  await publish(node, [], { replace: [{ start: 5, end: 6 }] });
  for (const record of [job("done", 1), job("cut", 3, "running"), job("mid", 2, "running"), job("mid", 2)]) {
    node.jobs.save(record);
  }
  node.close();
  return { storage, databaseFile };
}

test("a restart reads only the first entry, the head and the last entry", async () => {
  const { storage, databaseFile } = await stoppedNode();
  const read = vi.spyOn(storage, "read");
  const node = await openNode(storage, { databaseFile });
  expect(read.mock.calls.map(([key]) => key.slice(-4))).toEqual(["0000", "head", "0002"]);
  expect(visible(node)).toEqual(DESCRIPTORS);
  expect(await publish(node, [], { appendId: "x" })).toEqual({ version: 1, duplicate: true });
});

test("jobs outlive a restart, and none is left running", async () => {
  const { storage, databaseFile } = await stoppedNode();
  const { jobs } = await openNode(storage, { databaseFile });
  expect([jobs.get("done"), jobs.get("never")]).toEqual([job("done", 1), undefined]);
  expect(jobs.list(2)).toMatchObject([
    { id: "cut", status: "failed", finishedAt: expect.any(Number), error: expect.stringContaining("stopped") },
    job("mid", 2),
  ]);
});

test("the last release's jobs are kept, and a later run with one's id has its own record", async () => {
  const { storage, databaseFile } = await stoppedNode();
  running(`
    DROP TABLE jobs;
    CREATE TABLE jobs (id TEXT PRIMARY KEY, type, dataSource, status, createdAt, finishedAt, error, report);
    CREATE INDEX jobsByAge ON jobs (createdAt);
    INSERT INTO jobs VALUES ('old', 'drop', 'events', 'succeeded', 1, 2, NULL, '{"dryRun":true}')`)(databaseFile);
  const { jobs } = await openNode(storage, { databaseFile });
  jobs.save(job("old", 5));
  const earlier = { id: "old", createdAt: 1, dryRun: true, stats: null };
  expect([jobs.get("old"), jobs.get("old", 1), jobs.list(9)]).toMatchObject([job("old", 5), earlier, [{}, earlier]]);
});

const running = (sql: string) => (file: string) => {
  const database = openDatabase(file);
  database.exec(sql);
  database.close();
};

test.each([
  { name: "deleted", harm: (file: string) => rmSync(file) },
  { name: "overwritten", harm: (file: string) => writeFileSync(file, "x".repeat(5000)) },
  { name: "cut short", harm: (file: string) => truncateSync(file, 6000) },
  {
    name: "changed in one value",
    harm: (file: string) =>
      writeFileSync(file, readFileSync(file, "latin1").replaceAll('"start":6', '"start":7'), "latin1"),
  },
  { name: "short of a row", harm: running("DELETE FROM segments WHERE key = 'zebra'") },
  { name: "short of a table", harm: running("DROP TABLE jobs") },
  { name: "from another release", harm: running("PRAGMA user_version = 99") },
])("a database that is $name is rebuilt", async ({ harm }) => {
  const { storage, databaseFile } = await stoppedNode();
  harm(databaseFile);
  const node = await openNode(storage, { databaseFile });
  expect([visible(node), node.jobs.list(9)]).toEqual([DESCRIPTORS, []]);
});

test.each([0, 1, 3])("a database is reset for another store of %i commits", async (commits) => {
  const { databaseFile } = await stoppedNode();
  const storage = await openForTest({ url: temporaryFolder() });
  const ids = ["a", "b", "c"].slice(0, commits);
  for (const id of ids) await publish(await openNode(storage), [segment(id, 0, 1)]);
  for (const _restart of [1, 2]) {
    const node = await openNode(storage, { databaseFile });
    expect([visible(node), node.jobs.list(9)]).toEqual([ids.map((id) => `${id} 0-1`), []]);
    node.close();
  }
});
