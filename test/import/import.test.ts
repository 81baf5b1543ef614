import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAggregator } from "../../src/expression/aggregators/index.ts";
import { importSegment } from "../../src/ingest/import/convert.ts";
import { parseSegment } from "../../src/ingest/import/listing.ts";
import { rulesToSet } from "../../src/ingest/import/settings.ts";
import { withStorage } from "../../src/storage/deep/index.ts";
import { stateOfValues } from "../support/aggregation.ts";
import { basic } from "../support/daemon.ts";
import { daysSegment, listed, noonOf, startCoordinator, timeColumn } from "../support/druid.ts";
import { saveSegment, writeV9, zip } from "../support/druid-writer.js";
import { temporaryFolder } from "../support/folders.ts";
import { startS3Server, type S3Server } from "../support/s3-server.ts";
import { ingestRows, openThaw } from "../support/thaw.ts";

let [thaw, s3] = [] as unknown as [Awaited<ReturnType<typeof openThaw>>, S3Server];
beforeAll(async () => {
  s3 = await startS3Server();
  thaw = await openThaw({ deepStorage: s3.config("thaw") });
});
afterAll(async () => {
  await thaw.close();
  await s3.close();
});

/** Works on a datasource of its own. */
function on(dataSource: string) {
  const run = (segments: object[], fields: object = {}) =>
    thaw.submit({ type: "import", source: segments.map((segment) => ({ ...segment, dataSource })), ...fields }).result;
  return {
    run,
    tally: async (segments: object[], fields?: object) => (await run(segments, fields)).dataSources[0]!,
    ids: async () => (await thaw.sql(`SELECT id FROM ${dataSource} ORDER BY id`)).map(({ id }) => id).join(" "),
    append: (id: string, day: number) =>
      ingestRows(thaw, { dataSource, appendToExisting: true, rows: [{ __time: noonOf(day), id }] }),
    compact: () => thaw.submit({ type: "compact", dataSource }).result,
  };
}

const partition = (partitionNum: number) => ({ shardSpec: { type: "numbered", partitionNum, partitions: 0 } });
const saved = (columns: object[], options?: object) =>
  listed(saveSegment(temporaryFolder(), writeV9(columns, options)));

describe("a later run", () => {
  const [week, second] = [daysSegment("a", [1, 2, 3, 4]), daysSegment("b", [2], { version: "v2" })];

  test("does not add Druid's new version to rows that REPLACE made from the old one", async () => {
    const { run, ids } = on("corrected");
    await run([week]);
    await thaw.sql(
      "REPLACE INTO corrected OVERWRITE ALL SELECT __time, UPPER(id) AS id FROM corrected PARTITIONED BY DAY",
    );
    await expect(run([week, second])).rejects.toMatchObject({ code: "conflict" });
    expect(await ids()).toBe("A1 A2 A3 A4");
  });

  test("brings only what has changed, and hides what Druid no longer shows", async () => {
    const { tally, ids } = on("changes");
    expect(await tally([week, second])).toMatchObject({ segments: 2, unchanged: 0, rows: 4, replaced: [] });
    expect(await ids()).toBe("a1 a3 a4 b2");
    expect(await tally([week, second])).toMatchObject({ segments: 0, unchanged: 2, replaced: [] });

    const appended = daysSegment("c", [2], { version: "v2", ...partition(1) });
    const tombstone = { ...listed(""), interval: "2024-01-04/P1D", version: "v3", loadSpec: { type: "tombstone" } };
    const replaced = ["2024-01-04T00:00:00.000Z/2024-01-05T00:00:00.000Z"];
    expect(await tally([week, second, appended, tombstone], { dryRun: true })).toMatchObject({ segments: 1, replaced });
    expect(await ids()).toBe("a1 a3 a4 b2");
    expect(await tally([week, second, appended, tombstone])).toMatchObject({ segments: 1, unchanged: 2, replaced });
    expect(await ids()).toBe("a1 a3 b2 c2");
    // The later versions are marked unused, so the first shows again.
    expect(await tally([week])).toMatchObject({ rows: 2 });
    expect(await ids()).toBe("a1 a2 a3 a4");
    expect((await thaw.submit({ type: "history", dataSource: "changes" }).result).commits[0]).toMatchObject({
      kind: "import",
      id: null,
    });
  });

  test("replaces compacted rows, leaves rows that were written here, and refuses once the two are merged", async () => {
    const { run, tally, ids, append, compact } = on("both");
    const first = [daysSegment("a", [1]), daysSegment("b", [1], partition(1))];
    await run(first);
    await compact();
    expect(await tally(first)).toMatchObject({ segments: 0 });
    await append("own", 1);
    await run([daysSegment("c", [1], { version: "v2" })]);
    expect(await ids()).toBe("c1 own");
    await compact();
    await expect(run([daysSegment("d", [1], { version: "v3" })])).rejects.toThrow(
      "mixed its rows with rows written here",
    );
    expect(await ids()).toBe("c1 own");
  });

  test("brings back what was dropped here, and changes nothing outside its interval", async () => {
    const { run, ids } = on("partly");
    await run([week], { interval: "2024-01-02/P2D" });
    await run([daysSegment("z", [9])], { interval: "2024-01-09/P1D" });
    expect(await ids()).toBe("a2 a3 z9");
    await thaw.submit({ type: "drop", dataSource: "partly", interval: "2024-01-02/P2D" }).result;
    await run([week]);
    expect(await ids()).toBe("a1 a2 a3 a4");
  });

  test("brings back a dropped part of a segment, also where rows have since been written here", async () => {
    const { run, tally, ids, append } = on("holed");
    await run([week]);
    await thaw.submit({ type: "drop", dataSource: "holed", interval: "2024-01-02/P2D" }).result;
    await append("own", 2);
    await run([week]);
    expect(await ids()).toBe("a1 a2 a3 a4 own");
    expect(await tally([week])).toMatchObject({ segments: 0 });
  });

  test.each([
    ["replaced", second, "a1 a3 a4 b2"],
    ["added", daysSegment("c", [1, 2, 3, 4], partition(1)), "a1 a2 a3 a4 c1 c2 c3 c4"],
  ])("brings again the %s rows of an import that a restore undid", async (dataSource, later, want) => {
    const { run, tally, ids } = on(dataSource);
    await run([week]);
    await run([week, later]);
    const { commits } = await thaw.submit({ type: "history", dataSource }).result;
    await thaw.submit({ type: "restore", commit: commits[0]!.commit }).result;
    expect(await ids()).toBe("a1 a2 a3 a4");
    await run([week, later]);
    expect(await ids()).toBe(want);
    expect(await tally([week, later])).toMatchObject({ segments: 0 });
  });

  test("reads nothing after a drop that was restored", async () => {
    const { run, tally } = on("undropped");
    await run([week]);
    await thaw.submit({ type: "drop", dataSource: "undropped", interval: "2024-01-02/P2D" }).result;
    await thaw.submit({ type: "restore", dataSource: "undropped" }).result;
    expect(await tally([week])).toMatchObject({ segments: 0 });
  });
});

test("the newest segments are committed before a damaged one fails by name, and a later run goes on from there", async () => {
  const { run, tally, ids } = on("resumed");
  const segments = [1, 2, 3].map((day) => daysSegment("a", [day]));
  const [{ path }, whole] = [segments[1]!.loadSpec, readFileSync(segments[1]!.loadSpec.path)];
  writeFileSync(path, whole.subarray(0, -30));
  await expect(run(segments)).rejects.toThrow(/^segment resumed_2024-01-02_P1D_v1: it is damaged: its archive/);
  expect(await ids()).toBe("a3");
  writeFileSync(path, whole);
  expect(await tally(segments)).toMatchObject({ segments: 2, unchanged: 1 });
  expect(await ids()).toBe("a1 a2 a3");
});

test("a changed byte anywhere in an archive's data is found", async () => {
  const segments = [30, 100, 165].map((at, i) => {
    const segment = daysSegment("a", [1], partition(i));
    const bytes = readFileSync(segment.loadSpec.path);
    bytes[bytes.indexOf("00000.smoosh") + at]! ^= 4;
    writeFileSync(segment.loadSpec.path, bytes);
    return segment;
  });
  const { problems } = await on("flipped").run(segments, { dryRun: true });
  expect(problems).toEqual(segments.map(() => expect.stringContaining("it is damaged")));
});

test("a segment that is too large for memory is unzipped to disk, and its documents make several segments", async () => {
  const values = Array.from({ length: 500 }, (_, row) => ({ id: `row ${row}` }));
  const segment = saved([timeColumn(values.map((_, row) => noonOf(1) + row)), { name: "doc", type: "json", values }]);
  const task = {
    segment: parseSegment(segment, ""),
    intervals: [{ start: noonOf(1) + 10, end: noonOf(1) + 490 }],
    skip: [],
    dryRun: true,
    allowedPaths: null,
    folder: join(temporaryFolder(), "task"),
    buildBytes: 4000,
  };
  const { segments, problems } = await importSegment({ deepStorage: { url: "" }, stopped: new Int32Array(1) }, task);
  expect([problems, segments.length > 5, existsSync(task.folder)]).toEqual([[], true, false]);
  expect(segments.map(({ minTime }) => minTime)).toEqual([
    noonOf(1) + 10,
    ...segments.slice(0, -1).map(({ maxTime }) => maxTime + 1),
  ]);
  expect(segments.reduce((sum, { rows }) => sum + rows, 0)).toBe(480);
});

test("a dry run names all that cannot be read, and only what the user names is skipped", async () => {
  const { run, ids } = on("unknown");
  const sketch = (name: string, type: string) => ({ name, type, values: [Buffer.from("not a sketch")] });
  const segments = [
    saved([
      timeColumn([noonOf(1)]),
      { name: "id", type: "string", values: ["a"] },
      sketch("kll", "KllDoublesSketch"),
      sketch("hll", "HLLSketch"),
    ]),
    { ...listed("", partition(1)), loadSpec: { type: "hdfs", path: "/x" } },
  ];
  const id = "unknown_2024-01-01_P1D_v1";
  expect((await run(segments, { dryRun: true })).problems).toEqual([
    `segment ${id}: column "kll": the complex type "KllDoublesSketch" cannot be read`,
    `segment ${id}: column "hll": expected an HLL sketch, but found bytes of no known layout`,
    `segment ${id}_1: its loadSpec has the type "hdfs", and only local and s3_zip can be read`,
  ]);
  await expect(run(segments, { skip: ["kll"] })).rejects.toThrow('column "hll"');
  expect((await run(segments, { skip: ["kll", "hll", `${id}_1`] })).notes).toHaveLength(3);
  expect(await ids()).toBe("a");
});

test("a rollup's metrics, order and projection carry over, and an appended user who is in its sketch counts once", async () => {
  const hll = { type: "HLLSketchBuild", name: "users", fieldName: "x" };
  const state = stateOfValues(parseAggregator({ ...hll, stringEncoding: "utf8" }, ""), "STRING", ["ann", "bob"]);
  const projection = {
    name: "sites",
    groupingColumns: ["site"],
    aggregators: [{ type: "longSum", name: "n", fieldName: "n" }],
  };
  const metadata = {
    aggregators: [
      {
        type: "HLLSketchMerge",
        name: "users",
        fieldName: "users",
        lgK: 12,
        tgtHllType: "HLL_4",
        stringEncoding: "utf8",
      },
      { type: "longSum", name: "n", fieldName: "n" },
    ],
    queryGranularity: "HOUR",
    rollup: true,
    ordering: ["site", "__time"].map((columnName) => ({ columnName, order: "ascending" })),
    projections: [{ schema: { ...projection, filter: null, virtualColumns: [] } }],
  };
  const columns = [
    timeColumn([noonOf(1), noonOf(1) - 3_600_000]),
    { name: "site", type: "string", values: ["x", "y"] },
    { name: "n", type: "long", values: [2, 1] },
    { name: "users", type: "HLLSketch", values: [state, null] },
  ];
  const { run, compact } = on("rolled");
  await run([saved(columns, { metadata })]);
  await ingestRows(thaw, {
    dataSource: "rolled",
    appendToExisting: true,
    granularitySpec: { rollup: true, queryGranularity: "hour" },
    dimensionsSpec: { dimensions: ["site"] },
    metricsSpec: [{ type: "count", name: "n" }, hll],
    projections: [{ ...projection, type: "aggregate", groupingColumns: [{ type: "string", name: "site" }] }],
    rows: ["bob", "cat"].map((x) => ({ __time: noonOf(1), site: "x", x })),
  });
  await compact();
  expect(await thaw.sql("SELECT site, n, HLL_SKETCH_ESTIMATE(users) AS users FROM rolled")).toEqual([
    { site: "x", n: 4, users: 3 },
    { site: "y", n: 1, users: 0 },
  ]);
  const context = { useProjection: "sites" };
  expect(await thaw.sql("SELECT SUM(n) AS n FROM rolled WHERE site = 'x'", [], { context })).toEqual([{ n: 4 }]);
});

describe("sources", () => {
  const filesOf = (id: string, day: number) =>
    writeV9([timeColumn([noonOf(day)]), { name: "id", type: "string", values: [id] }]);

  test("a bucket's segments are read, zipped or not, and its folders alone only when asked and unambiguous", async () => {
    const put = (key: string, bytes: Buffer) =>
      withStorage(s3.config("druid"), (storage) => storage.write(key, [bytes]));
    const chunk = (day: number) => `bare/2024-01-0${day}T00:00:00.000Z_2024-01-0${day + 1}T00:00:00.000Z`;
    await put(`${chunk(1)}/v1/0/index.zip`, zip(filesOf("zipped", 1)));
    for (const [name, bytes] of filesOf("plain", 2)) await put(`${chunk(2)}/v1/0/0f3a/index/${name}`, bytes);
    const run = (fields: object) => thaw.submit({ type: "import", source: "s3://thaw/druid", ...fields }).result;
    await expect(run({})).rejects.toThrow("needs fromDeepStorage");
    s3.requests.length = 0;
    await run({ fromDeepStorage: true });
    expect(await on("bare").ids()).toBe("plain zipped");
    expect(
      s3.requests.filter(({ key, method }) => key.startsWith("druid") && !["GET", "HEAD"].includes(method)),
    ).toEqual([]);
    await put(`${chunk(1)}/v2/0/index.zip`, zip(filesOf("later", 1)));
    await expect(run({ fromDeepStorage: true })).rejects.toThrow("two versions of the same time");
  });

  test.each([true, false])("a folder of two segments is refused (zipped: %s)", async (isZipped) => {
    const folder = temporaryFolder();
    for (const id of ["a", "b"]) {
      mkdirSync(join(folder, id));
      for (const [name, bytes] of isZipped ? [["index.zip", zip(filesOf(id, 1))]] : filesOf(id, 1))
        writeFileSync(join(folder, id, name), bytes);
    }
    await expect(on("twice").run([listed(folder)])).rejects.toThrow("more than one segment");
  });

  test.each(["/", "#", "?"])("a password with a bare %s is refused, and not shown", async (sign) => {
    const { url } = await startCoordinator({ segments: [] });
    const source = `${url}${sign}secret@127.0.0.1`;
    await expect(thaw.submit({ type: "import", source }).result).rejects.toThrow(/^source: [^@]*@ as %40$/);
  });

  test("Druid's default rules do not take the place of rules that were left out", () => {
    const all = { odd: [{ type: "custom" }], plain: [], _default: [{ type: "dropForever" }] };
    expect(rulesToSet(all, ["odd", "plain"], false)).toEqual({
      items: [{ name: "plain", rules: [{ type: "dropForever" }] }],
      problems: [expect.stringContaining('"odd"')],
    });
  });

  test("Druid's default rules do not reach one of its datasources that was imported without rules", async () => {
    await using own = await openThaw();
    const segments = ["kept", "chosen"].map((dataSource) => daysSegment("a", [1], { dataSource }));
    const rules = { kept: [{ type: "loadForever" }], _default: [{ type: "dropBeforeByPeriod", period: "P99Y" }] };
    const { url: source } = await startCoordinator({ segments, rules });
    await own.submit({ type: "import", source, dataSource: "kept", rules: false }).result;
    await own.submit({ type: "import", source, dataSource: "chosen" }).result;
    expect(await own.rules()).toEqual({
      chosen: rules._default,
      _default: [expect.objectContaining({ type: "loadForever" })],
    });
  });

  test("a file lists them, even as Windows saves it", async () => {
    const source = join(temporaryFolder(), "segments.json");
    writeFileSync(
      source,
      `\ufeff${JSON.stringify([daysSegment("a", [1], { dataSource: "filed" })], null, 2)}\r\n`,
      "utf16le",
    );
    await thaw.submit({ type: "import", source }).result;
    expect(await on("filed").ids()).toBe("a1");
  });

  test("a coordinator gives its segments, rules and map lookups", async () => {
    const map = { version: "v1", lookupExtractorFactory: { type: "map", map: { a1: "first" } } };
    const { url, methods } = await startCoordinator({
      authorization: basic("admin", "p@ss"),
      segments: [daysSegment("a", [1], { dataSource: "a b" })],
      rules: {
        "a b": [{ type: "broadcastByPeriod", period: "P1D" }],
        _default: [{ type: "dropBeforeByPeriod", period: "P99Y" }],
      },
      lookups: { __default: { names: map, live: { version: "v1", lookupExtractorFactory: { type: "kafka" } } } },
    });
    const run = (user: string) => thaw.submit({ type: "import", source: url.replace("//", `//${user}@`) }).result;
    await on("native").append("own", 1);
    await expect(run("admin:secret")).rejects.toThrow(
      `${url}/druid/coordinator/v1/metadata/datasources answered with the status 401`,
    );
    const report = await run("admin:p%40ss");
    expect(report).toMatchObject({
      rules: ["a b"],
      lookups: ["names"],
      notes: [expect.stringContaining('lookup "live"')],
    });
    expect(await thaw.sql(`SELECT LOOKUP(id, 'names') AS name FROM "a b"`)).toEqual([{ name: "first" }]);
    // Druid's default rules would drop the rows of this store's other datasources.
    expect(await thaw.rules()).toEqual({
      "a b": [
        { type: "loadByPeriod", period: "P1D" },
        { type: "dropBeforeByPeriod", period: "P99Y" },
      ],
      _default: [expect.objectContaining({ type: "loadForever" })],
    });
    expect([...methods]).toEqual(["GET"]);
  });
});
