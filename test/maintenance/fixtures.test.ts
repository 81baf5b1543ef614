// Buckets that earlier releases wrote must open for ever. The answers are worked out from make-bucket.js's rows.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readEntry } from "../../src/catalog/log.ts";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { Thaw } from "../../src/index.ts";
import { openDeepStorage } from "../../src/storage/deep/index.ts";
import { serveThaw } from "../support/connect.ts";
import { appendTask } from "../support/day-rows.ts";
import { temporaryFolder } from "../support/folders.ts";
import { openThaw, query } from "../support/thaw.ts";

const FIXTURES = join(PACKAGE_ROOT, "test", "fixtures");
const intervals = ["2024/2025"];

const TYPES = {
  __time: [Date.UTC(2024, 0, 1), Date.UTC(2024, 0, 1) + 1, Date.UTC(2024, 0, 1, 12), Date.UTC(2024, 0, 2) - 1],
  text: ["plain", "naïve 😀", null, ""],
  tags: [["a", "b"], "a", null, null],
  whole: [9007199254740993n, -9223372036854775808n, null, 0],
  single: [1.5, -0.25, null, null],
  price: [19.99, -0.01, null, null],
  ratio: [1 / 3, 1e300, null, null],
  longs: [[1, null, 3], [], null, null],
  doubles: [[0.5, 2], [-1.25], null, null],
  texts: [["x", ""], [null], null, null],
  doc: [{ n: 1, inner: { s: "deep" }, list: [1, "two"] }, { n: 2.5 }, null, "scalar"],
};

// By stored column: the aggregator that reads it, and its result over n = 1, 2, 6, 11 and the users ann, bob, ann, cat.
const METRICS: [column: string, type: string, want: unknown][] = [
  ["count", "longSum", 4],
  ["longSum", "longSum", 20],
  ["floatMin", "floatMin", 1],
  ["doubleMax", "doubleMax", 11],
  ["doubleMean", "doubleMean", 5],
  ["variance", "variance", expect.closeTo((16 + 9 + 1 + 36) / 3, 9)],
  ["bitOr", "bitOr", 15],
  ["longFirst", "longFirst", 1],
  ["floatLast", "floatLast", 11],
  ["doubleLast", "doubleLast", 11],
  ["quantilesDoublesSketch", "quantilesDoublesSketch", 4],
  ["approxHistogram", "approxHistogramFold", expect.objectContaining({ counts: expect.any(Array) })],
  ["stringLast", "stringLast", "cat"],
  ["stringMin", "stringMin", "ann"],
  ["HLLSketchBuild", "HLLSketchMerge", expect.closeTo(3, 2)],
  ["hyperUnique", "hyperUnique", expect.closeTo(3, 2)],
  ["thetaSketch", "thetaSketch", 3],
  ["distinctCount", "distinctCount", 3],
  ["arrayAgg", "arrayAgg", ["ann", "bob", "ann", "cat"]],
  ["stringAgg", "stringAgg", "annbobanncat"],
];

describe.each(["bucket-1"])("%s", (name) => {
  const url = temporaryFolder();
  let thaw: Thaw;
  beforeAll(async () => {
    cpSync(join(FIXTURES, name), url, { recursive: true });
    thaw = await openThaw({ deepStorage: { url } });
  });
  afterAll(() => thaw.close());

  async function scan(dataSource: string, extra: object = {}): Promise<Record<string, unknown>[]> {
    const { rows } = await query(thaw, { queryType: "scan", dataSource, intervals, order: "ascending", ...extra });
    return rows.flatMap(({ events }) => events);
  }
  const ids = async () => (await scan("events")).map(({ id }) => Number(id)).sort((a, b) => a - b);
  const totals = (dataSource: string, extra: object) =>
    query(thaw, { queryType: "timeseries", dataSource, intervals, granularity: "all", ...extra });

  test("has every kind of commit and a checkpoint, and all are sound", async () => {
    const storage = await openDeepStorage({ url });
    const entries = await Promise.all(Array.from({ length: 34 }, (_, version) => readEntry(storage, version)));
    expect([...new Set(entries.map((entry) => entry!.kind))].sort()).toEqual([
      "append",
      "attach",
      "compact",
      "create",
      "delete",
      "drop",
      "replace",
      "restore",
      "rules",
      "vacuum",
    ]);
    expect(readdirSync(join(url, "log", "checkpoints"))).toEqual(["0000000000000032"]);
    expect(await thaw.submit({ type: "verify" }).result).toMatchObject({ logEntries: 34, segments: 6 });
  });

  test.each(["types", "attached"])("%s holds every type of value", async (dataSource) => {
    const want = TYPES.__time.map((_, row) =>
      Object.fromEntries(Object.entries(TYPES).map(([column, values]) => [column, values[row]])),
    );
    expect(await scan(dataSource)).toEqual(want);
    const virtualColumns = [
      { type: "nested-field", outputName: "s", columnName: "doc", path: "$.inner.s", expectedType: "STRING" },
    ];
    expect((await scan(dataSource, { virtualColumns, columns: ["__time", "s"] })).map(({ s }) => s)).toEqual([
      "deep",
      null,
      null,
      null,
    ]);
  });

  test("blocks, indexes and a cut segment give the right rows", async () => {
    const aggregations = [
      { type: "count", name: "rows" },
      { type: "longSum", name: "sum", fieldName: "n" },
    ];
    const where = (dimension: string, value: string) =>
      totals("blocks", { aggregations, filter: { type: "selector", dimension, value } });
    // The drop leaves n below 360, and so 7, 47, … 327.
    const labelled = await where("label", "l7");
    expect([labelled.rows[0].result, labelled.stats.indexedSegments]).toEqual([{ rows: 9, sum: 9 * 167 }, 1]);
    expect((await where("unique", "u300")).rows[0].result).toEqual({ rows: 1, sum: 300 });
  });

  test("aggregators' states merge", async () => {
    const aggregations = METRICS.map(([column, type]) => ({ type, name: column, fieldName: column }));
    const postAggregations = [
      {
        type: "quantilesDoublesSketchToQuantile",
        name: "median",
        field: { type: "fieldAccess", fieldName: "quantilesDoublesSketch" },
        fraction: 0.5,
      },
      { type: "quantile", name: "upperQuartile", fieldName: "approxHistogram", probability: 0.75 },
    ];
    const { rows } = await totals("rolled", { aggregations, postAggregations });
    expect(rows[0].result).toEqual({
      ...Object.fromEntries(METRICS.map(([column, , want]) => [column, want])),
      median: 2,
      upperQuartile: 6,
    });
  });

  test("stored sketches agree with new ones on what is the same value", async () => {
    const metricsSpec = ["HLLSketchBuild", "thetaSketch"].map((type) => ({ type, name: type, fieldName: "user" }));
    const added = ["ann", "dan"].map((user, id) => ({ id, day: 0, user }));
    await thaw.submit(appendTask(added, { dataSource: "rolled", metricsSpec })).result;
    const aggregations = [
      { type: "HLLSketchMerge", name: "hll", fieldName: "HLLSketchBuild", round: true },
      { type: "thetaSketch", name: "theta", fieldName: "thetaSketch" },
    ];
    expect((await totals("rolled", { aggregations, intervals: ["1970/2025"] })).rows[0].result).toEqual({
      hll: 4,
      theta: 4,
    });
  });

  test("the projection answers", async () => {
    const aggregations = ["longSum", "thetaSketch"].map((type) => ({ type, name: type, fieldName: type }));
    const grouped = { queryType: "groupBy", dataSource: "rolled", intervals, granularity: "all", dimensions: ["site"] };
    const { rows } = await query(thaw, { ...grouped, aggregations, context: { useProjection: "bySite" } });
    expect(rows.map(({ event }) => event)).toEqual([
      { site: "a", longSum: 9, thetaSketch: 2 },
      { site: "b", longSum: 11, thetaSketch: 1 },
    ]);
  });

  test("its history can be carried on", async () => {
    expect(await ids()).toEqual([1, 5, 7]);
    expect((await thaw.rules()).events).toEqual([{ type: "dropByInterval", interval: "1932/2000" }]);
    const again = { ...appendTask([{ id: 9, day: 19_723 }]), context: { appendId: "first" } };
    await expect(thaw.submit(again).result).rejects.toThrow(/commit 4 loaded "first" .* replace in commit 8/);
    const files = [join(url, "segments", "types")];
    expect(await thaw.submit({ type: "attach", dataSource: "attached", files }).result).toMatchObject({
      alreadyAttached: 1,
    });

    const restore = () => thaw.submit({ type: "restore", dataSource: "events" }).result;
    await restore();
    expect(await ids()).toEqual([1, 4, 5]);
    await restore();
    expect(await ids()).toEqual([1, 4, 5, 6]);
    await expect(restore()).rejects.toMatchObject({ code: "notFound" });
  });

  test("it takes a stream, and another node reads that back", async () => {
    const writer = thaw.writer("events");
    writer.write({ time: "2024-01-03T12:00:00Z", id: 8 });
    await writer.close();
    await using other = await openThaw({ deepStorage: { url } });
    expect(await other.sql("SELECT id FROM events WHERE id > 7")).toEqual([{ id: 8 }]);
    await other.submit({ type: "verify" }).result;
  });
});

// The answers are worked out from make-stream-bucket.js.
test("bucket-2, whose log has the entries of streams, opens and can be carried on", async () => {
  const url = temporaryFolder();
  cpSync(join(FIXTURES, "bucket-2"), url, { recursive: true });
  const daemon = await serveThaw({ deepStorage: { url }, maintenance: { autoCompact: false } });
  onTestFinished(() => daemon.close());
  const { runtime } = daemon;
  await using thaw = await Thaw.connect(daemon.url);

  const versions = Array.from({ length: runtime.services.catalog.version() + 1 }, (_, version) => version);
  const entries = await Promise.all(versions.map((version) => runtime.services.catalog.entry(version)));
  const kinds = ["autoCompaction", "compact", "erase", "lookups", "merge", "stream", "supervisor"];
  expect(entries.map(({ kind }) => kind)).toEqual(expect.arrayContaining(kinds));
  expect(readdirSync(join(url, "log", "checkpoints"))).toHaveLength(1);
  await thaw.submit({ type: "verify" }).result;

  expect(await thaw.sql("SELECT COUNT(*) AS c, SUM(n) AS s FROM streamed")).toEqual([{ c: 25, s: 300 }]);
  expect(await thaw.sql("SELECT LOOKUP('a', 'letters') AS v, SUM(n) AS s FROM batch")).toEqual([{ v: "A", s: 3 }]);
  expect(await runtime.supervisors.list()).toMatchObject([
    { id: "paused", suspended: true, currentOffsets: { 0: 42 } },
  ]);
  expect(await runtime.supervisors.rejected("streamed")).toMatchObject([{ value: '{"n":-1}' }]);
  const send = (sequence: number) =>
    runtime.writeRows("streamed", Buffer.from('{"time":"2024-01-01T00:00:00Z","n":0}'), { producer: "p", sequence });
  expect([await send(3), await send(25)]).toMatchObject([{ duplicate: true }, { duplicate: false, rows: 1 }]);
});
