// What keeps the catalog's cost level while streams commit by the thousand.
import { unpack } from "msgpackr";
import { expect, test, vi } from "vitest";
import { auditLog } from "../../src/catalog/audit.ts";
import { decideErasure } from "../../src/catalog/erasure.ts";
import type { Catalog } from "../../src/catalog/index.ts";
import { encodeCheckpoint } from "../../src/catalog/log-format.ts";
import { entryKey, listEntries, sampleEntries } from "../../src/catalog/log.ts";
import { NO_COUNTS, producerSource } from "../../src/catalog/positions.ts";
import { additionOf } from "../../src/catalog/publication.ts";
import { checkpointOf } from "../../src/catalog/state.ts";
import { decideSupervisor } from "../../src/catalog/supervisors.ts";
import { ETERNITY } from "../../src/core/interval.ts";
import { openDeepStorage } from "../../src/storage/deep/index.ts";
import { openNode, publish, publishRewrite, segment, visible } from "../support/catalogs.ts";
import { temporaryFolder } from "../support/folders.ts";
import { memoryStorage } from "../support/memory-storage.ts";

function stream(catalog: Catalog, id: string, producer = "p") {
  const position = {
    dataSource: "events",
    source: producerSource(producer),
    partition: "",
    first: 0,
    next: 1,
    ...NO_COUNTS,
  };
  return catalog.amendAhead((state) => {
    const { dataSource, schemas, segments } = additionOf(state, "events", [segment(id, 0, 1)], state.head.version);
    return {
      change: { kind: "stream", appends: [{ dataSource, schemas, segments, positions: [position] }] },
      result: null,
    };
  });
}

const manySegments = (count: number) => Array.from({ length: count }, (_, i) => segment(`batch${i}`, i, i + 1));

function counting() {
  const calls = { count: 0 };
  return {
    calls,
    storage: memoryStorage(async () => {
      calls.count++;
    }),
  };
}

test("a stream's commit is one request, and one that loses its race is made again", async () => {
  const { calls, storage } = counting();
  const [node, other] = [await openNode(storage), await openNode(storage)];
  await stream(node, "first");
  calls.count = 0;
  await stream(node, "second");
  expect(calls.count).toBe(1);
  await stream(other, "rival");
  expect((await stream(node, "third")).version).toBe(4);
  expect(node.snapshot().rowCount("events")).toBe(8);
});

test("the changes since a commit are found without reading the routine ones", async () => {
  const { calls, storage } = counting();
  const node = await openNode(storage);
  const appends = [];
  for (let i = 0; i < 300; i++) {
    if (i % 100 === 0) appends.push((await publish(node, [segment(`batch${i}`, 0, 1)])).version);
    await stream(node, `streamed${i}`);
  }
  const reopened = await openNode(storage);
  calls.count = 0;
  const found = [];
  for await (const { version } of reopened.changesSince(0, "events")) found.push(version);
  expect(found).toEqual(appends);
  expect(calls.count).toBeLessThan(12);
});

test("a large state is checkpointed less often", async () => {
  const storage = memoryStorage();
  const node = await openNode(storage);
  await publish(node, manySegments(3200));
  for (let i = 0; i < 150; i++) await stream(node, `streamed${i}`);
  expect((await storage.list("log/checkpoints/")).length).toBe(1);
  expect((await openNode(storage)).snapshot().rowCount("events")).toBe(2 * 3350);
});

test("the event loop turns while a checkpoint is encoded, and its parts make one MessagePack map", async () => {
  const node = await openNode(memoryStorage());
  await publish(node, manySegments(3000));
  const checkpoint = checkpointOf(node.state());
  let turns = 0;
  const count = () => void (turns++, (next = setImmediate(count)));
  let next = setImmediate(count);
  const bytes = Buffer.concat(await encodeCheckpoint(checkpoint));
  clearImmediate(next);
  expect(turns).toBeGreaterThan(3);
  const { head, schemas, segments } = checkpoint;
  expect(unpack(bytes.subarray(12))).toEqual({
    head,
    schemas,
    segments,
    appends: [],
    revisions: [],
    erasures: [],
    rules: [],
  });
});

test("commits go on while a large checkpoint is written, and do not get into it", async () => {
  const storage = memoryStorage();
  const node = await openNode(storage, { databaseFile: ":memory:" });
  await publish(node, manySegments(10_000));
  const write = vi.spyOn(storage, "write");
  const checkpointWrites = () => write.mock.calls.filter(([key]) => key.startsWith("log/checkpoints/")).length;
  // This store answers without a turn of the event loop, so the encoding cannot end before these commits do.
  for (let i = 0; i < 400; i++) await stream(node, `streamed${i}`);
  expect(checkpointWrites()).toBe(0);
  await node.finishCheckpoint();
  expect(checkpointWrites()).toBe(1);
  expect(await auditLog(storage, 0, () => {})).toEqual({ entries: 402, checkpoints: 1, problems: [] });
});

test("only the oldest ids and producers are forgotten", async () => {
  const storage = memoryStorage();
  const node = await openNode(storage);
  for (const id of ["a", "b", "c"]) await publish(node, [segment(id, 0, 1)], { appendId: id });
  for (const [i, producer] of ["p", "q", "r", "p"].entries()) await stream(node, `streamed${i}`, producer);
  await node.amend((state) => decideErasure(state, [], 2));
  const { appends, positions } = (await openNode(storage)).state();
  expect(Array.from(appends.values(), ({ appendId }) => appendId)).toEqual(["b", "c"]);
  expect(Array.from(positions.values(), ({ source }) => source)).toEqual(["producer:p", "producer:r"]);
});

test("a replace passes over an automatic compaction, but not over rows that came after it began", async () => {
  const node = await openNode(memoryStorage());
  const compact = (id: string) =>
    publishRewrite(node, {
      kind: "compact",
      isAutomatic: true,
      dataSource: "events",
      remove: node.descriptors("events", [ETERNITY]),
      add: [segment(id, 0, 1)],
      startedAt: node.version(),
    });
  const replace = (id: string, startedAt: number) =>
    publish(node, [segment(id, 0, 1)], { replace: [{ start: 0, end: 1 }], startedAt });

  for (const id of ["a", "b"]) await stream(node, id);
  await compact("ab");
  await replace("new", 2);
  expect(visible(node)).toEqual(["new 0-1"]);

  await stream(node, "late");
  await compact("all");
  await expect(replace("refused", 4)).rejects.toThrow("commit 5 added rows");
  await node.amend((state) => decideErasure(state, [...state.replacements.values()]));
  await expect(replace("refused", 4)).rejects.toThrow("commit 6 added rows");
});

test("another node reads a supervisor back, from its entry and from a checkpoint", async () => {
  const storage = memoryStorage();
  const node = await openNode(storage);
  const supervisor = { id: "s", dataSource: "events", json: "{}", isSuspended: false, failure: null };
  await node.amend((state) => decideSupervisor(state, supervisor));
  expect((await openNode(storage)).state().supervisors.get("s")).toEqual({ ...supervisor, version: 1 });
  for (let i = 0; i < 32; i++) await stream(node, `streamed${i}`);
  await storage.delete([entryKey(1)]);
  expect((await openNode(storage)).state().supervisors.get("s")).toEqual({ ...supervisor, version: 1 });
});

test("the end of a long log in a folder is found by name, across a gap", async () => {
  const folder = await openDeepStorage({ url: temporaryFolder() });
  const versions = [0, 4999, 5000, 5001, 5009];
  for (const version of versions) await folder.write(entryKey(version), [Buffer.of(1)]);
  const storage = { ...folder, list: () => Promise.reject(new Error("listed")) };
  expect((await listEntries(storage, 5000)).map(({ version }) => version)).toEqual([5000, 5001, 5009]);
  expect((await sampleEntries(storage, 0, 5001)).map(({ version }) => version)).toEqual([0, 4999, 5000, 5001]);
});
