import { statSync } from "node:fs";
import { threadId, type Worker } from "node:worker_threads";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { restored } from "../../src/cursor/flattened.ts";
import { CursorHolderFactory } from "../../src/cursor/holder-factory.ts";
import { planCursor } from "../../src/cursor/plan.ts";
import type { SegmentLoader } from "../../src/loader/index.ts";
import type { Lease, SegmentSource } from "../../src/loader/types.ts";
import { PinnedReader } from "../../src/segment/pinned-files.ts";
import { decodeHeader } from "../../src/segment/read.ts";
import { openDeepStorage, type DeepStorage } from "../../src/storage/deep/index.ts";
import { startBucket, type Fault, type S3Server } from "../support/buckets.ts";
import { removeFolder, temporaryFolder } from "../support/folders.ts";
import {
  expectedSum,
  filesIn,
  loadSum,
  newQuery,
  sampleSegment,
  sourceOf,
  specFor,
  startTestLoader,
  sumOf,
  type Sample,
} from "../support/loader.ts";

const large = sampleSegment(20_000);
const small = sampleSegment(2500);
const header = decodeHeader(large.object, "sample");
const sumOfA = expectedSum(["a"], 0, large.rows);

/** Where some blocks of a column lie in the large sample's object. */
function rangeOf(column: string, firstBlock = 0, endBlock = 20) {
  const { firstFile } = header.tables[0]!.columns.find(({ name }) => name === column)!.layout;
  return { start: header.fileOffsets[firstFile + firstBlock]!, end: header.fileOffsets[firstFile + endBlock]! };
}
const bytesOfA = rangeOf("a").end - rangeOf("a").start;
const headerRange = { start: 0, end: large.headerBytes };

const cacheDir = temporaryFolder();
const workers: Worker[] = [];
const noteWorker = (worker: Worker): void => void workers.push(worker);
let bucket: S3Server;
let storage: DeepStorage;
let loader: SegmentLoader;
let uploads = 0;

beforeAll(async () => {
  process.on("worker", noteWorker);
  bucket = await startBucket();
  const deepStorage = { ...bucket.config("p"), retry: { firstDelayMs: 1, attempts: 3 } };
  storage = await openDeepStorage(deepStorage);
  loader = await startTestLoader(cacheDir, { deepStorage });
});

afterEach(async () => {
  bucket.intercept();
  await vi.waitFor(() => expect(loader.status()).toMatchObject({ pinnedBytes: 0, readsInFlight: 0 }), 10_000);
});

afterAll(async () => {
  process.off("worker", noteWorker);
  await loader.close();
  storage.close();
  await bucket.close();
  removeFolder(cacheDir);
});

/** A segment that the cache has never seen. */
async function upload(sample: Sample): Promise<SegmentSource> {
  const segment = sourceOf(`s${uploads++}`, sample);
  await storage.write(segment.key, [sample.object]);
  bucket.requests.length = 0;
  return segment;
}

const rangesRead = () => bucket.requests.map(({ range }) => range);

/** Holds back every read but a header's, until `open` is called. */
function holdDataReads(): { reached: Promise<void>; open: () => void } {
  let [reach, open] = [() => {}, () => {}];
  const reached = new Promise<void>((resolve) => (reach = resolve));
  const opened = new Promise<void>((resolve) => (open = resolve));
  bucket.intercept(async ({ range }) => {
    if (range!.start === 0) return;
    reach();
    await opened;
  });
  return { reached, open };
}

const firstLease = async (segment: SegmentSource, columns: string[]): Promise<Lease> =>
  (await loader.acquire(segment, specFor(columns), newQuery()).next()).value as Lease;

describe("holder construction", () => {
  function expectBuiltOnThePool(lease: Lease): void {
    expect(lease.builtOn).toEqual({ role: "download", threadId: workers.at(-1)!.threadId });
    expect(lease.builtOn.threadId).not.toBe(threadId);
    expect(sumOf(lease.holder, ["a"])).toBe(sumOfA);
    lease.release();
  }

  test("runs on the download pool when downloads finish late", async () => {
    const segment = await upload(large);
    const { reached, open } = holdDataReads();
    const onLease = vi.fn((lease: Lease) => lease);
    const pending = firstLease(segment, ["a"]).then(onLease);
    await reached;
    expect(onLease).not.toHaveBeenCalled();
    open();
    expectBuiltOnThePool(await pending);
  });

  test("runs on the download pool when everything was cached before the continuation was attached", async () => {
    const segment = await upload(large);
    await loadSum(loader, segment, specFor(["a"]));
    bucket.requests.length = 0;
    expectBuiltOnThePool(await firstLease(segment, ["a"]));
    expect(bucket.requests).toEqual([]);
  });

  test("is done again when the files that an earlier holder used have been replaced", async () => {
    const segment = await upload(large);
    const pathsOf = ({ holder }: Lease) => restored(holder.stored).pinned.cacheFiles.map(({ path }) => path);
    const first = await firstLease(segment, ["a"]);
    // The lease keeps the file on disk, so only the index knows that it must not be used again.
    loader.invalidate(pathsOf(first)[0]!);
    const second = await firstLease(segment, ["a"]);
    first.release();
    expect(pathsOf(second)).not.toEqual(pathsOf(first));
    expect(rangesRead()).toEqual([headerRange, rangeOf("a"), rangeOf("a")]);
    expectBuiltOnThePool(second);
  });

  test("draws on the files of several earlier queries", async () => {
    const segment = await upload(large);
    for (const column of ["c", "a"]) await loadSum(loader, segment, specFor([column]));
    const interval = { start: 3000, end: 5000 };
    await loadSum(loader, segment, specFor(["d"], interval));
    bucket.requests.length = 0;
    expect(await loadSum(loader, segment, specFor(["a", "c", "d"], interval))).toBe(
      expectedSum(["a", "c", "d"], 3000, 5000),
    );
    expect(rangesRead()).toEqual([]);
    expect(await loadSum(loader, segment, specFor(["a", "d"]))).toBe(expectedSum(["a", "d"], 0, large.rows));
  });

  test("throws on any other thread", async () => {
    const { holder, release } = await firstLease(await upload(large), ["a"]);
    expect(() =>
      CursorHolderFactory.makeCursorHolder(header, planCursor(header, specFor(["a"])), restored(holder.stored).pinned),
    ).toThrow("belongs on a download thread, but ran on a main thread");
    release();
  });

  test("does not offer a file that was only bridged", async () => {
    const { holder, release } = await firstLease(await upload(large), ["a", "c"]);
    using reader = new PinnedReader(restored(holder.stored).pinned);
    const b = header.tables[0]!.columns.find(({ name }) => name === "b")!;
    expect(() => reader.read(b.layout.firstFile)).toThrow("was not pinned");
    release();
  });
});

describe("reads", () => {
  test("are decoded into the cache while their last bytes are still to come", async () => {
    const segment = await upload(large);
    bucket.intercept(({ range }) => (range!.start > 0 ? { type: "stalledBody" } : undefined));
    const controller = new AbortController();
    const loading = loadSum(loader, segment, specFor(["a"]), newQuery(controller.signal));
    const written = () =>
      filesIn(cacheDir)
        .filter((path) => path.endsWith(".partial.thaw"))
        .map((path) => statSync(path).size);
    await vi.waitFor(() => expect(written()[0]).toBeGreaterThan(bytesOfA / 3), 8000);
    controller.abort(new Error("enough"));
    await expect(loading).rejects.toThrow("enough");
  });

  test("a cold segment costs its header and the wanted column, and a warm one nothing", async () => {
    const segment = await upload(large);
    const [cold, warm] = [newQuery(), newQuery()];
    expect(await loadSum(loader, segment, specFor(["a"]), cold)).toBe(sumOfA);
    expect(await loadSum(loader, segment, specFor(["a"]), warm)).toBe(sumOfA);
    expect(rangesRead()).toEqual([headerRange, rangeOf("a")]);
    expect(cold.stats).toMatchObject({ requests: 2, bytesFetched: large.headerBytes + bytesOfA, bytesFromCache: 0 });
    expect(cold.stats.waitMs).toBeGreaterThan(0);
    expect(warm.stats).toMatchObject({
      requests: 0,
      bytesFetched: 0,
      bytesFromCache: bytesOfA,
      waitMs: 0,
      segments: 1,
    });
  });

  test("bridged files stay in the cache", async () => {
    const segment = await upload(large);
    expect(await loadSum(loader, segment, specFor(["a", "c"]))).toBe(expectedSum(["a", "c"], 0, large.rows));
    expect(await loadSum(loader, segment, specFor(["b"]))).toBe(expectedSum(["b"], 0, large.rows));
    expect(rangesRead()).toEqual([headerRange, { start: rangeOf("a").start, end: rangeOf("c").end }]);
  });

  test("pruned blocks are not fetched, and cached ones are not fetched again", async () => {
    const segment = await upload(large);
    const query = newQuery();
    const narrow = specFor(["a"], { start: 5000, end: 7000 });
    expect(await loadSum(loader, segment, narrow, query)).toBe(expectedSum(["a"], 5000, 7000));
    expect(query.stats).toMatchObject({ segments: 1, segmentsPruned: 0, blocksPruned: 18 });
    expect(await loadSum(loader, segment, specFor(["a"]))).toBe(sumOfA);
    expect(rangesRead().slice(0, 2)).toEqual([headerRange, rangeOf("a", 5, 7)]);
    expect(new Set(rangesRead().slice(2))).toEqual(new Set([rangeOf("a", 0, 5), rangeOf("a", 7, 20)]));
  });

  test("a pruned segment yields nothing, and costs its header", async () => {
    const query = newQuery();
    const leases = loader.acquire(await upload(large), specFor(["a"], { start: 30_000, end: 40_000 }), query);
    expect((await leases.next()).done).toBe(true);
    expect(query.stats).toMatchObject({ segments: 1, segmentsPruned: 1, blocksPruned: 20 });
    expect(rangesRead()).toEqual([headerRange]);
  });

  test("a header can be had alone", async () => {
    const { tables } = await loader.header(await upload(large), newQuery());
    expect(tables[0]!.columns.map(({ name }) => name)).toEqual(["__time", "a", "b", "c", "d"]);
    expect(rangesRead()).toEqual([headerRange]);
  });

  test("a small segment costs one read, whatever is asked of it later", async () => {
    const segment = await upload(small);
    const [first, second] = [newQuery(), newQuery()];
    expect(await loadSum(loader, segment, specFor(["a"]), first)).toBe(expectedSum(["a"], 0, small.rows));
    expect(await loadSum(loader, segment, specFor(["d"]), second)).toBe(expectedSum(["d"], 0, small.rows));
    expect(rangesRead()).toEqual([{ start: 0, end: small.object.length }]);
    expect(first.stats.bytesFromCache).toBe(0);
    expect(second.stats.bytesFromCache).toBeGreaterThanOrEqual(8 * small.rows);
  });

  test("twenty concurrent queries fetch the bytes of one", async () => {
    const segment = await upload(large);
    const queries = Array.from({ length: 20 }, () => newQuery());
    const sums = await Promise.all(queries.map((query) => loadSum(loader, segment, specFor(["a"]), query)));
    expect(sums).toEqual(queries.map(() => sumOfA));
    expect(rangesRead()).toEqual([headerRange, rangeOf("a")]);
    expect(queries.reduce((sum, { stats }) => sum + stats.bytesFetched, 0)).toBe(large.headerBytes + bytesOfA);
  });
});

describe("cancelling", () => {
  test("the query that began a read does not fail another that waits on it", async () => {
    const segment = await upload(large);
    const { reached, open } = holdDataReads();
    const controller = new AbortController();
    const canceled = loadSum(loader, segment, specFor(["a"]), newQuery(controller.signal));
    await reached;
    const other = newQuery();
    const sum = loadSum(loader, segment, specFor(["a"]), other);
    await vi.waitFor(() => expect(other.stats.segments).toBe(1), 10_000);
    controller.abort(new Error("enough"));
    await expect(canceled).rejects.toThrow("enough");
    open();
    expect(await sum).toBe(sumOfA);
    expect(rangesRead()).toEqual([headerRange, rangeOf("a")]);
  });

  test("a read that nobody waits for is aborted, and leaves only the header behind", async () => {
    const segment = await upload(large);
    const before = loader.status().cacheBytes;
    const { reached } = holdDataReads();
    const controller = new AbortController();
    const canceled = loadSum(loader, segment, specFor(["a"]), newQuery(controller.signal));
    await reached;
    controller.abort(new Error("enough"));
    await expect(canceled).rejects.toThrow("enough");
    const idle = { cacheBytes: before + large.headerBytes, pinnedBytes: 0, hotBytes: 0, readsInFlight: 0 };
    await vi.waitFor(() => expect(loader.status()).toEqual(idle), 10_000);
    bucket.intercept();
    expect(await loadSum(loader, segment, specFor(["a"]))).toBe(sumOfA);
  });
});

describe("faults", () => {
  const faults: { fault: Fault; code: string }[] = [
    { fault: { type: "corruptBody" }, code: "damagedData" },
    { fault: { type: "shortBody" }, code: "storageFailure" },
    { fault: { type: "reset" }, code: "storageFailure" },
    { fault: { type: "error", status: 503, code: "SlowDown" }, code: "storageFailure" },
  ];
  const reads = [
    { read: "header", sample: large, nth: 1, healthyRequests: 2 },
    { read: "data", sample: large, nth: 2, healthyRequests: 2 },
    { read: "whole segment", sample: small, nth: 1, healthyRequests: 1 },
  ];
  for (const { fault, code } of faults) {
    for (const { read, sample, nth, healthyRequests } of reads) {
      const want = sample === large ? sumOfA : expectedSum(["a"], 0, small.rows);

      test(`a passing ${fault.type} in the ${read} read costs one more request`, async () => {
        const segment = await upload(sample);
        bucket.intercept(() => (bucket.requests.length === nth ? fault : undefined));
        const query = newQuery();
        expect(await loadSum(loader, segment, specFor(["a"]), query)).toBe(want);
        expect(query.stats.requests).toBe(healthyRequests + 1);
      });

      test(`a lasting ${fault.type} in the ${read} read names the object, and the next query is right`, async () => {
        const segment = await upload(sample);
        bucket.intercept(() => (bucket.requests.length >= nth ? fault : undefined));
        const error = { code, message: expect.stringContaining(segment.key) };
        await expect(loadSum(loader, segment, specFor(["a"]))).rejects.toMatchObject(error);
        bucket.intercept();
        expect(await loadSum(loader, segment, specFor(["a"]))).toBe(want);
      });
    }
  }

  test("a missing object fails with its name", async () => {
    await expect(loadSum(loader, sourceOf("absent", large), specFor(["a"]))).rejects.toThrow("segments/absent");
  });

  test("a download thread killed during a read is replaced, and the read redone", async () => {
    const segment = await upload(large);
    const { reached, open } = holdDataReads();
    const pending = firstLease(segment, ["a"]);
    await reached;
    const victim = workers.at(-1)!;
    await victim.terminate();
    open();
    const { holder, builtOn, release } = await pending;
    expect(workers.at(-1)).not.toBe(victim);
    expect(builtOn.threadId).toBe(workers.at(-1)!.threadId);
    expect(sumOf(holder, ["a"])).toBe(sumOfA);
    expect(rangesRead()).toEqual([headerRange, rangeOf("a"), rangeOf("a")]);
    expect(filesIn(cacheDir).filter((path) => path.includes("partial"))).toEqual([]);
    release();
  });
});
