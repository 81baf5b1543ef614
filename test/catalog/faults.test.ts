import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { encodeLogObject, type Entry } from "../../src/catalog/log-format.ts";
import { entryKey, readEntry } from "../../src/catalog/log.ts";
import type { DeepStorage } from "../../src/storage/deep/index.ts";
import type { Fault } from "../support/buckets.ts";
import { openNode, publish, segment, visible } from "../support/catalogs.ts";
import { temporaryFolder } from "../support/folders.ts";
import { openForTest, useStores } from "../support/stores.ts";

const { bucket, newPrefix, kinds } = await useStores();
const replacing = { replace: [{ start: 0, end: 20 }] };
const OLD = ["old 0-20"];
const NEW = ["new1 0-10", "new2 10-20"];
const newSegments = () => [segment("new1", 0, 10), segment("new2", 10, 20)];

/** Fails the `nth` write from now, before or after it takes effect. A dead process then fails every later call too. */
function failingAt(storage: DeepStorage, nth: number, when: "before" | "after", isFatal: boolean) {
  let writes = 0;
  const guarded =
    <A extends unknown[], R>(call: (...args: A) => Promise<R>, isWrite: boolean) =>
    async (...args: A): Promise<R> => {
      if (isFatal && writes >= nth) throw new Error("killed");
      if (!isWrite || ++writes !== nth) return call(...args);
      if (when === "after") await call(...args);
      throw new Error("killed");
    };
  const faulty: DeepStorage = {
    ...storage,
    read: guarded(storage.read.bind(storage), false),
    list: guarded(storage.list.bind(storage), false),
    create: guarded(storage.create.bind(storage), true),
    write: guarded(storage.write.bind(storage), true),
    delete: guarded(storage.delete.bind(storage), true),
  };
  return { faulty, hasFailed: () => writes >= nth };
}

describe.each(kinds)("a log in $kind", ({ newStore }) => {
  test("a fault at any write of a replace leaves all of the old data or all of the new", async () => {
    const storage = await openForTest(newStore());
    const baseFile = join(temporaryFolder(), "metadata.db");
    const base = await openNode(storage, { databaseFile: baseFile });
    await publish(base, [segment("old", 0, 20)]);
    // A checkpoint is then due at the next commit.
    while (base.version() < 31) await publish(base, [], { appendId: `filler ${base.version()}` });
    base.close();
    // The writes are two of the probe, the entry, the head, the checkpoint and the pruning of checkpoints.
    const cases = [1, 2, 3, 4, 5, 6].flatMap((nth) =>
      (["before", "after"] as const).flatMap((when) => [true, false].map((isFatal) => ({ nth, when, isFatal }))),
    );
    for (const { nth, when, isFatal } of cases) {
      const { faulty, hasFailed } = failingAt(storage, nth, when, isFatal);
      await storage.delete(["log/probe", "head"]);
      const databaseFile = join(temporaryFolder(), "metadata.db");
      copyFileSync(baseFile, databaseFile);
      const writer = await openNode(faulty, { databaseFile });
      const outcome = await publish(writer, newSegments(), replacing).then(
        () => "acknowledged",
        (error) => error.details?.outcome ?? "failed",
      );
      const isCommitted = nth > 3 || (nth === 3 && when === "after");
      const isConfirmed = nth > 3 || (isCommitted && !isFatal);
      writer.close();
      const reader = await openNode(storage, { databaseFile });
      expect({ nth, when, isFatal, hasFailed: hasFailed(), outcome, data: visible(reader) }).toEqual({
        nth,
        when,
        isFatal,
        hasFailed: true,
        outcome: isConfirmed ? "acknowledged" : nth === 3 ? "unknown" : "failed",
        data: isCommitted ? NEW : OLD,
      });
      await storage.delete([entryKey(32), ...(await storage.list("log/checkpoints/")).map(({ key }) => key)]);
    }
  });

  const rewritten = (change: object) => async (storage: DeepStorage) => {
    const entry = { ...(await readEntry(storage, 2)), ...change } as Entry;
    await storage.write(entryKey(2), [encodeLogObject("entry", entry)]);
  };
  const edited = (edit: (bytes: Uint8Array) => Uint8Array) => async (storage: DeepStorage) =>
    storage.write(entryKey(2), [edit((await storage.read(entryKey(2)))!)]);

  test.each([
    { name: "is missing", harm: (storage: DeepStorage) => storage.delete([entryKey(2)]), says: "is missing" },
    { name: "is empty", harm: edited(() => new Uint8Array()), says: "is not a log entry" },
    { name: "is cut short", harm: edited((bytes) => bytes.subarray(0, -1)), says: "fails its checksum" },
    { name: "has a flipped bit", harm: edited((b) => b.with(99, b[99]! ^ 1)), says: "fails its checksum" },
    { name: "is from another log", harm: rewritten({ parent: "other" }), says: "does not follow" },
    { name: "has another number", harm: rewritten({ version: 7 }), says: "does not follow" },
    {
      name: "removes nothing real",
      harm: rewritten({ remove: [{ segment: "x", start: 0, end: 1 }] }),
      says: "names a descriptor",
    },
    { name: "is of a later kind", harm: rewritten({ kind: "split" }), says: 'has a commit of the kind "split"' },
  ])("an entry that $name is an error until it is mended", async ({ harm, says }) => {
    const storage = await openForTest(newStore());
    const [writer, follower] = [await openNode(storage), await openNode(storage)];
    for (const id of ["a", "b", "c"]) await publish(writer, [segment(id, 0, 1)]);
    const sound = (await storage.read(entryKey(2)))!;
    await harm(storage);
    const message = `${storage.describe(entryKey(2))} ${says}`;
    await expect(openNode(storage)).rejects.toThrow(message);
    await expect(follower.refresh()).rejects.toThrow(message);
    expect(() => visible(follower)).toThrow(message);
    await storage.write(entryKey(2), [sound]);
    await follower.refresh();
    expect(visible(follower)).toEqual(["a 0-1", "b 0-1", "c 0-1"]);
  });

  test("a log without its first entry does not pass for an empty store", async () => {
    const storage = await openForTest(newStore());
    await publish(await openNode(storage), [segment("a", 0, 1)]);
    await storage.delete([entryKey(0)]);
    await expect(openNode(storage)).rejects.toThrow("0000 is missing");
  });

  test("a node that has seen the last entry notices when it is lost or replaced", async () => {
    const storage = await openForTest(newStore());
    const databaseFile = join(temporaryFolder(), "metadata.db");
    const node = await openNode(storage, { databaseFile });
    await publish(node, [segment("a", 0, 1)]);
    await node.refresh();
    await storage.delete([entryKey(1)]);
    await expect(node.refresh()).rejects.toThrow("0001 is missing");
    await storage.delete(["head"]);
    await publish(await openNode(storage), [segment("another", 0, 1)]);
    await expect(publish(node, [segment("b", 0, 1)])).rejects.toThrow("0001 is not the entry that it was");
    node.close();
    await expect(openNode(storage, { databaseFile })).rejects.toThrow("0001 is not the entry that it was");
  });
});

const entryFaults: Fault[] = [
  { type: "lostResponse" },
  { type: "reset" },
  { type: "error", status: 409, code: "ConditionalRequestConflict" },
  { type: "error", status: 503, code: "SlowDown" },
];

test.each(entryFaults)("a commit that meets %j is made exactly once", async (fault) => {
  const storage = await openForTest(newPrefix());
  const node = await openNode(storage);
  const faults = [fault];
  bucket.intercept(({ method }) => (method === "PUT" ? faults.pop() : undefined));
  expect(await publish(node, newSegments())).toEqual({ version: 1, duplicate: false });
  expect([faults, visible(await openNode(storage))]).toEqual([[], NEW]);
});

test("a writer that is overtaken at the last moment takes the next version", async () => {
  const storage = await openForTest(newPrefix());
  const [slow, quick] = [await openNode(storage), await openNode(storage)];
  bucket.intercept(async ({ method }) => {
    if (method !== "PUT") return;
    bucket.intercept();
    await publish(quick, [segment("quick", 0, 1)]);
  });
  expect(await publish(slow, [segment("slow", 0, 1)])).toEqual({ version: 2, duplicate: false });
  expect(visible(slow)).toEqual(["quick 0-1", "slow 0-1"]);
});

test("a store that ignores the condition is never written to", async () => {
  const storage = await openForTest(newPrefix());
  bucket.intercept(({ method }) => (method === "PUT" ? { type: "ignoreCondition" } : undefined));
  await expect(publish(await openNode(storage), newSegments())).rejects.toThrow("does not honour If-None-Match");
  expect(await storage.list("log/commits/")).toEqual([]);
});

test("a node that may only read opens a store, empty or not", async () => {
  const storage = await openForTest(newPrefix());
  const denied = { ...storage, create: () => Promise.reject(new Error("denied")) };
  const reader = await openNode(denied);
  const writer = await openNode(storage);
  await publish(writer, newSegments());
  await reader.refresh();
  expect([visible(reader), reader.storeId, visible(await openNode(denied))]).toEqual([NEW, writer.storeId, NEW]);
});

test("while the store is down a node answers from what it has, and polling carries on", async () => {
  const storage = await openForTest(newPrefix());
  const [writer, watcher] = [await openNode(storage), await openNode(storage, { refreshMs: 1 })];
  await publish(watcher, [segment("old", 0, 20)]);
  bucket.intercept(() => ({ type: "error", status: 500, code: "InternalError" }));
  for (const _ of [1, 2]) await expect(watcher.refresh()).rejects.toThrow("HTTP 500");
  expect(visible(watcher)).toEqual(OLD);
  bucket.intercept();
  await publish(writer, newSegments(), { ...replacing, startedAt: 1 });
  await vi.waitFor(() => expect(visible(watcher)).toEqual(NEW), { timeout: 30_000, interval: 5 });
});

test("a node that is far behind keeps the entries that it read before a failure", async () => {
  const storage = await openForTest(newPrefix());
  const read: DeepStorage["read"] = (key) =>
    key === entryKey(4) ? Promise.reject(new Error("reset")) : storage.read(key);
  const [writer, behind] = [await openNode(storage), await openNode({ ...storage, read })];
  for (const id of ["a", "b", "c", "d", "e"]) await publish(writer, [segment(id, 0, 1)]);
  await expect(behind.refresh()).rejects.toThrow("reset");
  expect(visible(behind)).toEqual(["a 0-1", "b 0-1", "c 0-1"]);
});

test("the probe runs once, and a look that finds nothing new costs one request", async () => {
  const node = await openNode(await openForTest(newPrefix()));
  for (const id of ["a", "b"]) await publish(node, [segment(id, 0, 1)]);
  await node.refresh();
  expect(bucket.requests.splice(0).filter(({ key }) => key.endsWith("/probe"))).toHaveLength(2);
  await node.refresh();
  expect(bucket.requests).toHaveLength(1);
});
