// Nodes die and stall, and NATS restarts, at chosen points. Nothing may be lost, and nothing counted twice.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { Rendezvous } from "../../src/cluster/rendezvous.ts";
import { Thaw } from "../../src/index.ts";
import type { S3Request } from "../support/buckets.ts";
import { isSegmentRead, isSegmentWrite, until, untilTogether, useCluster, type Node } from "../support/cluster.ts";
import { TASK } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { openForTest } from "../support/stores.ts";
import { ingestRows, jsonLines, openThaw, taskFor } from "../support/thaw.ts";
import * as table from "./tables.ts";
import { startTap } from "./tap.ts";

const ROWS = 600;
const TIMEOUT_MS = Number(process.env.THAW_TEST_CLUSTER_TIMEOUT_MS ?? 2500);

const cluster = await useCluster(TIMEOUT_MS);
const taps = await Promise.all([0, 1, 2].map(() => startTap(cluster.nats.url)));
const inputs = temporaryFolder();
const incoming = cluster.bucket.config("incoming");
const firstsOwn = cluster.bucket.config("firsts-own");
const nodes: Node[] = [];
let writer: Thaw;
let tableCount = 0;

beforeAll(async () => void (writer = await openThaw({ deepStorage: cluster.deepStorage })));
afterAll(() => writer.close());

// A node that a test has killed comes back with its folder, and so with its id.
beforeEach(async () => {
  const revive = async (tap: (typeof taps)[number], at: number) => {
    if (nodes[at]?.isAlive()) return;
    nodes[at] = await cluster.start({
      dataDir: nodes[at]?.dataDir,
      server: { port: 0, drainMs: 0 },
      cluster: { nats: tap.url },
      ingest: { allowedPaths: [inputs], allowedBuckets: [incoming.url, ...(at === 0 ? [firstsOwn.url] : [])] },
    });
  };
  await Promise.all(taps.map(revive));
  await untilTogether(nodes);
}, 180_000);

const newName = () => `table${tableCount++}`;
const nodeCalled = (id: string) => nodes.find((node) => node.id === id)!;
const otherThan = (node: Node) => nodes.find((other) => other !== node && other.isAlive())!;
const fresh = { headers: { "cache-control": "no-cache" } };
const latestCommit = async (node: Node) => (await node.call("GET", "/thaw/v1/status", fresh)).body.commit;

async function coldTable(rows = table.numberedRows(ROWS), parts: object = {}): Promise<string> {
  const dataSource = newName();
  await ingestRows(writer, { dataSource, rows, ...parts });
  await Promise.all(nodes.map(latestCommit));
  return dataSource;
}

describe("a query", () => {
  /** Resolves once both other nodes are at work on it, and can get no further until `release`. */
  async function begin() {
    const query = table.totalsOf(await coldTable());
    const { release } = cluster.hold(isSegmentRead);
    const answer = nodes[0]!.ask(query);
    for (const node of nodes.slice(1)) await until(async () => (await node.self()).runningShards > 0);
    return { answer, release };
  }

  test.each([
    ["kill -9 of a node", () => nodes[1]!.stop()],
    ["a node that stalls", () => nodes[1]!.signal("SIGSTOP")],
    ["a restart of NATS", () => cluster.nats.restart()],
  ])("outlives %s", async (_name, disrupt) => {
    const { answer, release } = await begin();
    await disrupt();
    release();
    const { rows, stats } = await answer.finally(() => nodes[1]!.signal("SIGCONT"));
    expect(rows).toEqual(table.totals(ROWS));
    expect(stats).toMatchObject({ segments: table.DAYS, rowsScanned: ROWS });
  });

  test("stops on the other nodes when its own is killed", async () => {
    const { answer } = await begin();
    await Promise.all([expect(answer).rejects.toThrow(), nodes[0]!.stop()]);
    for (const node of nodes.slice(1)) await until(async () => (await node.self()).runningShards === 0);
  });

  test("counts once the groups of a node that is killed as it sends them", async () => {
    const count = 120_000;
    const name = await coldTable(table.numberedRows(count, 60, (n) => ({ text: table.textOf(n) })));
    // With little memory, the groups come in many partials.
    const query = table.groupsOf(name, { maxQueryMemory: 4 * 2 ** 20 });
    const before = taps[1]!.sent();
    await nodes[0]!.ask(query);
    const killed = taps[1]!.cutAfter(0.7 * (taps[1]!.sent() - before)).then(() => nodes[1]!.stop());
    const [{ rows, stats }] = await Promise.all([nodes[0]!.ask(query), killed]);
    expect({ ...table.tally(rows), groups: rows.length }).toEqual({ wrong: 0, numbers: count, groups: count });
    expect(stats.rowsScanned).toBe(count);
  });

  describe("that scans one large segment", () => {
    const count = 400_000;
    let name: string;
    let owner: number;
    const query = () => table.scanOf(name, { columns: ["n", "text"], resultFormat: "compactedList" });
    const misplaced = (batches: any) => {
      const rows: [number, string][] = batches.flatMap(({ events }: any) => events);
      return { rows: rows.length, misplaced: rows.filter(([n], at) => n !== at).length };
    };

    beforeEach(async () => {
      if (name) return;
      const rows = table.numberedRows(count, 1, (n) => ({ text: table.textOf(n) }));
      name = await coldTable(rows, { tuningConfig: { blockRows: 8192 } });
      const [{ segmentId }] = (await nodes[0]!.ask(table.scanOf(name, { limit: 1 }))).rows;
      owner = nodes.indexOf(new Rendezvous(nodes).ownerOf(segmentId.split("_").at(-1)));
    }, 180_000);

    test("goes at its reader's pace, however long that pauses", async () => {
      const before = taps[owner]!.sent();
      const response = await otherThan(nodes[owner]!).send("POST", "/druid/v2", { body: query() });
      // The owner lets go of its pins once it has waited a while for room.
      await until(async () => (await nodes[owner]!.get("/thaw/v1/status")).pinnedBytes === 0);
      expect((await nodes[owner]!.self()).runningShards).toBe(1);
      const sentAhead = taps[owner]!.sent() - before;
      expect(misplaced(await json(response))).toEqual({ rows: count, misplaced: 0 });
      expect(sentAhead).toBeLessThan(0.75 * (taps[owner]!.sent() - before));
    });

    test("goes on from the same row when the owner is killed", async () => {
      const killed = taps[owner]!.cutAfter((count * 64) / 2).then(() => nodes[owner]!.stop());
      const [{ rows }] = await Promise.all([otherThan(nodes[owner]!).ask(query()), killed]);
      expect(misplaced(rows)).toEqual({ rows: count, misplaced: 0 });
    });
  });
});

const inline = { type: "inline", data: jsonLines(table.numberedRows(ROWS, 3)) };
/** It has no id, so nothing but the cluster keeps it from being added twice. */
const appendTo = (dataSource: string, source: object = inline) =>
  taskFor(source, { dataSource, appendToExisting: true });
const isCommit = ({ method, key }: S3Request) => method === "PUT" && key.includes("/log/commits/");

/** Resolves once a node has taken an append and reached the first such request, which waits for `release`. */
async function beginJob(stopsAt: (request: S3Request) => boolean, task: (name: string) => object = appendTo) {
  const name = newName();
  const commit = await latestCommit(nodes[0]!);
  const { held, release } = cluster.hold(stopsAt);
  const id = await nodes[0]!.submit(task(name));
  await until(() => held.length > 0);
  cluster.bucket.intercept();
  const runner = nodeCalled(await until(async () => (await nodes[0]!.task(id)).node));

  async function expectPublishedOnce(): Promise<any> {
    const state = await otherThan(runner).ended(id);
    expect(state).toMatchObject({ status: "succeeded", report: { version: commit + 1 } });
    for (const node of nodes.filter(({ isAlive }) => isAlive())) {
      await until(async () => (await node.self()).runningTasks === 0);
      expect(await latestCommit(node)).toBe(commit + 1);
      expect((await node.ask(table.totalsOf(name))).rows).toEqual(table.totals(ROWS));
      expect(await node.ended(id)).toMatchObject({ status: "succeeded" });
    }
    return state;
  }
  return { id, name, commit, runner, release, expectPublishedOnce };
}

describe("a job", () => {
  test.each(["SIGKILL", "SIGTERM"] as const)("moves on from a node that gets %s", async (signal) => {
    const { runner, expectPublishedOnce } = await beginJob(isSegmentWrite);
    await runner.stop(signal);
    const { node, report } = await expectPublishedOnce();
    expect(node).not.toBe(runner.id);
    expect(report.rows).toBe(ROWS);
    // Only a node that did not say that it was leaving is reported as lost.
    const witness = otherThan(runner);
    await until(async () => (await witness.status()).nodes.every(({ id }: any) => id !== runner.id));
    const { lost } = await witness.status();
    expect(lost.some(({ id }: any) => id === runner.id)).toBe(signal === "SIGKILL");
  });

  test("whose node is killed between its commit and its report is not run again", async () => {
    const { runner, release, expectPublishedOnce } = await beginJob(isCommit);
    runner.signal("SIGSTOP");
    release();
    await runner.stop();
    expect((await expectPublishedOnce()).report).toMatchObject({ recovered: true });
  });

  test("is not published by a node that wakes up after another has done it", async () => {
    const { id, runner, release, expectPublishedOnce } = await beginJob(isCommit);
    runner.signal("SIGSTOP");
    await otherThan(runner).ended(id);
    release();
    runner.signal("SIGCONT");
    expect((await expectPublishedOnce()).node).not.toBe(runner.id);
  });

  test.each([false, true])("outlives a restart of NATS (which forgets its streams: %s)", async (forgets) => {
    const { id, release, expectPublishedOnce } = await beginJob(isSegmentWrite);
    await cluster.nats.restart({ forgets });
    for (const node of nodes) await until(async () => (await node.task(id)).status === "running");
    await untilTogether(nodes);
    release();
    await expectPublishedOnce();
  });

  test("that waits in the queue outlives a restart of NATS, and the node that took the request", async () => {
    const name = newName();
    const { held, release } = cluster.hold(isSegmentWrite);
    const ids = await Promise.all([0, 1, 2, 3, 4].map(() => nodes[0]!.submit(appendTo(name))));
    await until(() => held.length > 0);
    await nodes[0]!.stop();
    await cluster.nats.restart();
    release();
    await untilTogether(nodes.slice(1));
    for (const id of ids) expect(await nodes[1]!.ended(id)).toMatchObject({ status: "succeeded" });
    expect(await nodes[1]!.sql(`SELECT COUNT(*) FROM ${name}`)).toEqual([[ids.length * ROWS]]);
  });

  test("ends, and others are run, while NATS is away; then every node hears of them", async () => {
    const { id, name, runner, release } = await beginJob(isSegmentWrite);
    await cluster.nats.kill();
    try {
      await until(() => runner.log().includes("NATS cannot be reached"));
      await until(async () => (await runner.status()).nats === "unreachable");
      release();
      const second = await runner.submit(appendTo(name));
      for (const one of [id, second]) expect(await runner.ended(one)).toMatchObject({ status: "succeeded" });
      expect(await runner.sql(`SELECT COUNT(*) FROM ${name}`)).toEqual([[2 * ROWS]]);
      await cluster.nats.restart();
      const other = otherThan(runner);
      for (const one of [id, second]) await until(async () => (await other.task(one)).status === "succeeded");
      expect(await other.sql(`SELECT COUNT(*) FROM ${name}`)).toEqual([[2 * ROWS]]);
    } catch (error) {
      await cluster.nats.restart();
      throw error;
    }
  });

  test("is canceled from any node, and its id is taken on all of them until then", async () => {
    const named = (name: string) => ({ ...appendTo(name), id: `a task/${name}.*` });
    const { id, name, commit, runner } = await beginJob(isSegmentWrite, named);
    const other = otherThan(runner);
    expect((await other.post(TASK, named(name))).status).toBe(409);
    await other.post(`${TASK}/${encodeURIComponent(id)}/shutdown`);
    expect(await other.ended(id)).toMatchObject({ status: "canceled", errorCode: "canceled" });
    expect(await latestCommit(other)).toBe(commit);
    expect(await other.ended(await other.submit(named(name)))).toMatchObject({ status: "succeeded" });
    for (const node of nodes)
      await until(
        async () => (await node.get("/thaw/v1/tasks")).find((task: any) => task.id === id)?.status === "succeeded",
      );
  });

  test("that replaces waits for the one before it, and maintenance goes through the queue too", async () => {
    const name = newName();
    const ids = [];
    for (const [at, count] of [30, 20, 10].entries()) {
      const source = { type: "inline", data: jsonLines(table.numberedRows(count, 1)) };
      ids.push(await nodes[at]!.submit(taskFor(source, { dataSource: name })));
    }
    for (const id of ids) expect(await nodes[0]!.ended(id)).toMatchObject({ status: "succeeded" });
    expect((await nodes[0]!.ask(table.totalsOf(name))).rows).toEqual(table.totals(10));

    await using client = await Thaw.connect(nodes[1]!.url);
    const deletion = client.submit({ type: "delete", dataSource: name, where: "n >= 4" });
    expect(await deletion.result).toMatchObject({ rowsDeleted: 6 });
    expect(await nodes[2]!.task(deletion.id)).toMatchObject({ status: "succeeded", type: "delete" });
    expect((await nodes[2]!.ask(table.totalsOf(name))).rows).toEqual(table.totals(4));
    await expect(client.submit({ type: "drop", dataSource: "absent" }).result).rejects.toMatchObject({
      code: "notFound",
    });
  });

  test("that is uploaded waits for a replace that was queued before it, and keeps its rows", async () => {
    const rows = table.numberedRows(30, 1);
    const replaceWith = (count: number) => (dataSource: string) =>
      taskFor({ type: "inline", data: jsonLines(rows.slice(0, count)) }, { dataSource });
    const { id, name, runner, release } = await beginJob(isSegmentWrite, replaceWith(10));
    const other = otherThan(runner);
    const waiting = await other.submit(replaceWith(20)(name));
    const upload = other.post(`/thaw/v1/ingest?dataSource=${name}`, jsonLines(rows.slice(20)));
    await until(async () => (await other.get(`${TASK}s?datasource=${name}`)).length === 3);
    release();
    const { body } = await upload;
    for (const task of [id, waiting, body.task]) expect(await other.ended(task)).toMatchObject({ status: "succeeded" });
    expect((await other.ask(table.totalsOf(name))).rows).toEqual(table.totals(30));
  });

  test("reads a bucket only as the node that was asked allows", async () => {
    for (const store of [incoming, firstsOwn])
      await (await openForTest(store)).write("rows.json", [Buffer.from(inline.data)]);
    const from = ({ url }: { url: string }) => appendTo(newName(), { type: "s3", uris: [`${url}/rows.json`] });
    const outcome = async (node: Node, task: object) => nodes[2]!.ended(await node.submit(task));
    expect(await outcome(nodes[1]!, from(incoming))).toMatchObject({ status: "succeeded" });
    expect(await outcome(nodes[1]!, from(firstsOwn))).toMatchObject({ errorCode: "forbidden", node: nodes[1]!.id });
    expect(await outcome(nodes[0]!, from(firstsOwn))).toMatchObject({ status: "succeeded", node: nodes[0]!.id });
  });

  test("that reads a local file stays on its node, and fails with it", async () => {
    const file = join(inputs, "rows.json");
    writeFileSync(file, inline.data);
    const { id, runner, commit } = await beginJob(isSegmentWrite, (name) =>
      appendTo(name, { type: "local", files: [file] }),
    );
    expect(runner).toBe(nodes[0]);
    await until(async () => (await nodes[1]!.task(id)).status === "running");
    await runner.stop();
    expect(await nodes[1]!.ended(id)).toMatchObject({ status: "failed", error: expect.stringContaining("is gone") });
    expect(await latestCommit(nodes[1]!)).toBe(commit);
  });
});
