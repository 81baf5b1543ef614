import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { restored } from "../../src/cursor/flattened.ts";
import type { ThawError } from "../../src/core/errors.ts";
import type { SegmentLoader } from "../../src/loader/index.ts";
import type { Lease, SegmentSource } from "../../src/loader/types.ts";
import { decodeHeader } from "../../src/segment/read.ts";
import { removeFolder, temporaryFolder } from "../support/folders.ts";
import {
  bytesIn,
  COLUMNS,
  expectedSum,
  filesIn,
  loadSum,
  newQuery,
  NO_BRIDGING,
  sampleSegment,
  sourceOf,
  specFor,
  startTestLoader,
  sumOf,
  type Sample,
  type TestLoaderConfig,
} from "../support/loader.ts";

const sample = sampleSegment(10_000);
const tiny = sampleSegment(1500);
const sumOfAll = expectedSum(COLUMNS, 0, sample.rows);
const sumOfA = expectedSum(["a"], 0, sample.rows);
const sumOfAC = expectedSum(["a", "c"], 0, sample.rows);

const root = temporaryFolder();
const deepStorage = { url: join(root, "store") };
let names = 0;
const newCacheDir = (): string => join(root, `cache${names++}`);

beforeAll(() => void mkdirSync(join(deepStorage.url, "segments"), { recursive: true }));
afterAll(() => removeFolder(root));

/** Stores `object` as a new segment, which the catalog would describe as it does `described`. */
function store(described: Sample, object: Uint8Array = described.object): SegmentSource {
  const segment = sourceOf(`s${names++}`, described);
  writeFileSync(join(deepStorage.url, segment.key), object);
  return segment;
}

async function start(dir: string, config: Partial<TestLoaderConfig> = {}): Promise<SegmentLoader> {
  const loader = await startTestLoader(dir, { deepStorage, ...config });
  onTestFinished(() => loader.close());
  return loader;
}

const flipped = (bytes: Uint8Array, at: number): Uint8Array => Uint8Array.from(bytes).with(at, bytes[at]! ^ 0x10);

const untilIdle = (loader: SegmentLoader): Promise<void> =>
  vi.waitFor(() => expect(loader.status()).toMatchObject({ pinnedBytes: 0, readsInFlight: 0 }), 10_000);

const cacheDamage: Record<string, (path: string) => void> = {
  deleted: (path) => rmSync(path),
  "cut short": (path) => truncateSync(path, 10),
  lengthened: (path) => appendFileSync(path, "x"),
  "changed in one bit": (path) => writeFileSync(path, flipped(readFileSync(path), 100)),
};

const filesOf = (dir: string, { id }: SegmentSource): string[] =>
  filesIn(dir).filter((path) => path.includes(`.${id}.`));

describe("a damaged segment", () => {
  const everything = specFor(["__time", ...COLUMNS]);
  const { fileOffsets } = decodeHeader(tiny.object, "tiny");
  const inHeader = [...Array.from({ length: 20 }, (_, at) => at), tiny.headerBytes >> 1, tiny.headerBytes - 1];
  const inFiles = [...fileOffsets.subarray(1)].map((end) => end - 1);
  const objects = [
    ...[...inHeader, ...inFiles].map((at) => flipped(tiny.object, at)),
    ...[0, 5, tiny.headerBytes, tiny.object.length - 1].map((length) => tiny.object.subarray(0, length)),
  ];

  test.for([
    { how: "whole", config: {} },
    { how: "in parts", config: { storage: NO_BRIDGING } },
  ])("gives an error that names it, when read $how", async ({ config }) => {
    const dir = newCacheDir();
    const loader = await start(dir, config);
    for (const object of objects) {
      const segment = store(tiny, object);
      const error = { code: "damagedData", message: expect.stringContaining(segment.key) };
      await expect(loadSum(loader, segment, everything)).rejects.toMatchObject(error);
    }
    const misdescribed = { ...store(tiny), bytes: tiny.object.length - 1 };
    await expect(loadSum(loader, misdescribed, everything)).rejects.toThrow("but the catalog records");

    await untilIdle(loader);
    await loader.close();
    expect(bytesIn(dir)).toBe(loader.status().cacheBytes);
  });
});

describe("a restart", () => {
  test("reads nothing that is cached, and fetches again what was damaged meanwhile", async () => {
    const dir = newCacheDir();
    const config = { storage: NO_BRIDGING };
    const before = await start(dir, config);
    const intact = store(sample);
    const damaged = Object.values(cacheDamage).map((damage) => ({ segment: store(sample), damage }));
    for (const { segment } of [{ segment: intact }, ...damaged]) await loadSum(before, segment, specFor(["a", "c"]));
    await before.close();
    rmSync(join(deepStorage.url, intact.key));
    for (const { segment, damage } of damaged) filesOf(dir, segment).forEach(damage);

    const after = await start(dir, config);
    const query = newQuery();
    expect(await loadSum(after, intact, specFor(["a", "c"]), query)).toBe(sumOfAC);
    expect(query.stats.requests).toBe(0);
    for (const { segment } of damaged) {
      const query = newQuery();
      expect(await loadSum(after, segment, specFor(["a", "c"]), query)).toBe(sumOfAC);
      expect(query.stats.requests).toBe(3);
    }
    await after.close();
    expect(bytesIn(dir)).toBe(after.status().cacheBytes);
  });

  test("deletes unfinished files and another store's files, and nothing else", async () => {
    const dir = newCacheDir();
    const segment = store(sample);
    const first = await start(dir);
    await loadSum(first, segment, specFor(["a"]));
    const cached = filesIn(dir);
    await first.close();
    const foreign = [join(dir, "notes.txt"), join(dir, "mine.partial.thaw")];
    for (const path of [...foreign, cached[0]!.replace(/\w+\.thaw$/, "partial.thaw")]) writeFileSync(path, "text");

    await (await start(dir)).close();
    expect(filesIn(dir).sort()).toEqual([...cached, ...foreign].sort());
    await start(dir, { storeId: "recreated" });
    expect(filesIn(dir).sort()).toEqual(foreign.toSorted());
  });
});

describe("while running", () => {
  const dir = newCacheDir();
  let loader: SegmentLoader;
  beforeAll(async () => {
    loader = await startTestLoader(dir, {
      deepStorage,
      storage: NO_BRIDGING,
      download: { threads: 2, concurrency: 4, hedgeAfterMs: 0 },
    });
  });
  afterAll(() => loader.close());

  /** Does what the query runtime does when a cursor meets a damaged file. */
  async function sumAfterOneInvalidation(segment: SegmentSource): Promise<bigint> {
    const error = (await loadSum(loader, segment, specFor(["a", "c"])).catch((thrown) => thrown)) as ThawError;
    expect(error).toMatchObject({ code: "damagedCache" });
    loader.invalidate(String(error.details.path));
    return loadSum(loader, segment, specFor(["a", "c"]));
  }

  test.for(Object.entries(cacheDamage))("files %s are all mended after one is reported", async ([, damage]) => {
    const segment = store(sample);
    await loadSum(loader, segment, specFor(["a", "c"]));
    filesOf(dir, segment).forEach(damage);
    expect(await sumAfterOneInvalidation(segment)).toBe(sumOfAC);
  });

  test("the whole folder may be deleted", async () => {
    const segment = store(sample);
    await loadSum(loader, segment, specFor(["a", "c"]));
    removeFolder(dir);
    expect(await sumAfterOneInvalidation(segment)).toBe(sumOfAC);
  });

  test("a cache that cannot be written to gives a clear error, and works once it can", async () => {
    const segment = store(sample);
    removeFolder(dir);
    writeFileSync(dir, "not a folder");
    await expect(loadSum(loader, segment, specFor(["a"]))).rejects.toThrow(`cannot write to the cache in ${dir}`);
    rmSync(dir);
    expect(await loadSum(loader, segment, specFor(["a"]))).toBe(sumOfA);
  });

  test("a forgotten segment stays readable until its lease is released", async () => {
    const segment = store(sample);
    const lease = (await loader.acquire(segment, specFor(["a"]), newQuery()).next()).value as Lease;
    loader.forget(segment.id);
    expect(sumOf(lease.holder, ["a"])).toBe(sumOfA);
    lease.release();
    lease.release();
    await vi.waitFor(() => expect(filesOf(dir, segment)).toEqual([]), 10_000);
    expect(loader.status().pinnedBytes).toBe(0);
  });

  test("damage that the loader meets itself is mended without the caller", async () => {
    const segment = store(tiny);
    const whole = await start(newCacheDir());
    const lease = (await whole.acquire(segment, specFor(["a"]), newQuery()).next()).value as Lease;
    lease.release();
    removeFolder(join(restored(lease.holder.stored).pinned.cacheFiles[0]!.path, ".."));
    expect(await loadSum(whole, segment, specFor(["d"]))).toBe(expectedSum(["d"], 0, tiny.rows));
    expect(existsSync(restored(lease.holder.stored).pinned.cacheFiles[0]!.path)).toBe(false);
  });
});

describe("a small cache", () => {
  // A column of the sample takes 80 kB, and a block of one 8 kB.
  const maxBytes = 200_000;
  const dir = newCacheDir();
  let loader: SegmentLoader;
  beforeAll(async () => {
    loader = await startTestLoader(dir, {
      deepStorage,
      cache: { dir, maxBytes },
      download: { threads: 2, concurrency: 8, hedgeAfterMs: 0 },
    });
  });
  afterAll(() => loader.close());

  test("a segment larger than it comes in windows of blocks, in order", async () => {
    const blocks: number[][] = [];
    let sum = 0n;
    for await (const { holder, release } of loader.acquire(store(sample), specFor(COLUMNS), newQuery())) {
      blocks.push([...holder.blocks]);
      sum += sumOf(holder, COLUMNS);
      release();
    }
    expect(blocks.length).toBeGreaterThan(1);
    expect(blocks.flat()).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    expect(sum).toBe(sumOfAll);
  });

  test("fifty concurrent queries, some cancelled, on twenty times its size are right and stay within it", async () => {
    const segments = Array.from({ length: 13 }, () => store(sample));
    let mostOnDisk = 0;
    const run = async (i: number): Promise<void> => {
      const columns = COLUMNS.filter((_, bit) => ((i % 15) + 1) & (1 << bit));
      const controller = new AbortController();
      const pending = loadSum(loader, segments[i % 13]!, specFor(columns), newQuery(controller.signal));
      if (i % 10 === 9) {
        controller.abort(new Error("enough"));
        await expect(pending).rejects.toThrow("enough");
        return;
      }
      expect(await pending).toBe(expectedSum(columns, 0, sample.rows));
      mostOnDisk = Math.max(mostOnDisk, bytesIn(dir));
    };
    await Promise.all(Array.from({ length: 50 }, (_, i) => run(i)));
    await untilIdle(loader);
    expect(mostOnDisk).toBeLessThanOrEqual(maxBytes);
  });

  test("a query that uses its segments in order is not blocked by its own read-ahead", async () => {
    const query = newQuery();
    // The first comes in windows, while the others are ready to take all the space.
    const specs = [specFor(COLUMNS), ...Array.from({ length: 6 }, () => specFor(["a"]))];
    const pulls = specs.map((spec) => {
      const leases = loader.acquire(store(sample), spec, query);
      return { leases, first: leases.next() };
    });
    let sum = 0n;
    for (const { leases, first } of pulls) {
      for (let next = await first; !next.done; next = await leases.next()) {
        sum += sumOf(next.value.holder, COLUMNS);
        next.value.release();
      }
    }
    expect(sum).toBe(sumOfAll + 6n * sumOfA);
  });

  test("one large scan fetches nothing twice, and does not flush what queries keep using", async () => {
    const hot = store(sample);
    for (let i = 0; i < 2; i++) await loadSum(loader, hot, specFor(["a"]));
    const scan = newQuery();
    await Promise.all(Array.from({ length: 8 }, () => loadSum(loader, store(sample), specFor(["b"]), scan)));
    expect(scan.stats.requests).toBe(8 * 2);
    for (let i = 0; i < 4; i++) {
      // A prefetch and then the read itself: one query, though they count their cost apart.
      const segment = store(sample);
      for (const stats of [newQuery().stats, scan.stats])
        await loadSum(loader, segment, specFor(["b"]), { ...scan, stats });
    }
    const again = newQuery();
    expect(await loadSum(loader, hot, specFor(["a"]), again)).toBe(sumOfA);
    expect(again.stats.requests).toBe(0);
  });

  test("a block that cannot fit is refused by name, and closing fails those that wait", async () => {
    const dir = newCacheDir();
    const cramped = await start(dir, { cache: { dir, maxBytes: 20_000 } });
    const error = { code: "resourceLimit", message: expect.stringContaining("but cache.maxBytes is 20000") };
    await expect(loadSum(cramped, store(sample), specFor(COLUMNS))).rejects.toMatchObject(error);

    await cramped.acquire(store(sample), specFor(["a", "b"]), newQuery()).next();
    const waiting = loadSum(cramped, store(sample), specFor(["a", "b"]));
    await Promise.all([expect(waiting).rejects.toMatchObject({ code: "unavailable" }), cramped.close()]);
  });
});
