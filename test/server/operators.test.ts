// What the scripts of Druid's operators call.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { serveThaw } from "../support/connect.ts";
import { clientOf, TASK } from "../support/daemon.ts";
import { daysSegment, noonOf } from "../support/druid.ts";
import { temporaryFolder } from "../support/folders.ts";
import { jsonLines, taskFor, type TaskParts } from "../support/thaw.ts";

const [SQL, COORDINATOR] = ["/druid/v2/sql", "/druid/coordinator/v1"];
const [store, allowed] = [temporaryFolder(), temporaryFolder()];
const daemon = await serveThaw({
  deepStorage: { url: store },
  ingest: { allowedPaths: [allowed] },
  server: {
    users: [
      { name: "writer", token: "w", role: "read-write" },
      { name: "reader", token: "r" },
    ],
  },
});
afterAll(() => daemon.close());
const clientWith = (token: string) => clientOf(() => daemon.url, { authorization: `Bearer ${token}` });
const { send, call, get, post, runTask } = clientWith("w");

const rowsOf = async (query: string) =>
  (await post(SQL, { query, resultFormat: "array", context: { sqlStringifyArrays: false } })).body;

async function succeed(task: object) {
  const { id, status, errorMsg } = await runTask(task);
  expect([status, errorMsg]).toEqual(["SUCCESS", null]);
  return get(`${TASK}/${id}/reports`);
}

const load = (rows: (object | string)[], parts: TaskParts) =>
  succeed(taskFor({ type: "inline", data: jsonLines(rows) }, parts));
const loadDays = (dataSource: string) =>
  load(
    [1, 2, 3].map((day) => ({ __time: noonOf(day), day })),
    { dataSource },
  );

describe("gzip", () => {
  const headers = { "content-encoding": "gzip", "accept-encoding": "deflate, gzip" };
  const numbers = `UNNEST(ARRAY[${Array.from({ length: 400 }, (_, i) => i).join()}])`;

  test.each([
    ["a small result", "SELECT 1", 1],
    ["a streamed result", `SELECT a.n, b.n FROM ${numbers} a(n), ${numbers} b(n)`, 160_000],
  ])("carries a query and %s", async (_name, query, rows) => {
    const response = await send("POST", SQL, { headers, body: gzipSync(JSON.stringify({ query })) });
    expect(response.headers["content-encoding"]).toBe("gzip");
    expect(JSON.parse(gunzipSync(await buffer(response)).toString())).toHaveLength(rows);
  });

  test("carries the answers of other routes, unless the client refuses it", async () => {
    const ask = (accepted: string) =>
      send("GET", "/druid/broker/v1/loadstatus", { headers: { "accept-encoding": accepted } }).then(buffer);
    expect(gunzipSync(await ask("gzip;q=0.5"))).toEqual(await ask("gzip;q=0, br"));
  });

  test.each([
    ["gzip", Buffer.from("SELECT 1"), "not valid gzip"],
    ["gzip", gzipSync(Buffer.alloc(33 * 2 ** 20)), "over the limit of 32 MiB once decompressed"],
    ["br", Buffer.from("SELECT 1"), 'Content-Encoding "br" is not supported'],
  ])("a bad body in %s is refused", async (encoding, body, message) =>
    expect(await call("POST", SQL, { headers: { "content-encoding": encoding }, body })).toMatchObject({
      status: 400,
      body: { errorMessage: expect.stringContaining(message) },
    }),
  );
});

test.each(["/druid/broker/v1/readiness", "/status/selfDiscovered", "/status/selfDiscovered/status"])(
  "%s needs no user",
  async (route) => expect((await clientOf(() => daemon.url).call("GET", route)).status).toBe(200),
);

test("the coordinator lists segments, marks those within an interval unused, and kills them", async () => {
  await loadDays("listed");
  const [own, used] = [`${COORDINATOR}/datasources/listed`, `${COORDINATOR}/metadata/datasources/listed`];
  expect(await get(`${COORDINATOR}/metadata/datasources`)).toContain("listed");
  expect(await get(`${COORDINATOR}/loadstatus`)).toMatchObject({ listed: 100 });
  expect((await call("GET", `${COORDINATOR}/datasources/none/loadstatus`)).status).toBe(204);
  expect((await get(own)).segments).toMatchObject({
    count: 3,
    minTime: "2024-01-01T00:00:00.000Z",
    maxTime: "2024-01-04T00:00:00.000Z",
  });
  expect((await get(`${own}/intervals`))[0]).toBe("2024-01-03T00:00:00.000Z/2024-01-04T00:00:00.000Z");
  const segments = await get(`${used}/segments?full`);
  const ids = segments.map(({ identifier }: any) => identifier);
  expect(await get(`${COORDINATOR}/metadata/segments?datasources=listed`)).toEqual(segments);
  expect((await rowsOf("SELECT segment_id FROM sys.segments WHERE datasource = 'listed'")).flat()).toEqual(ids);
  expect((await post(`${used}/segments`, ["2024-01-02/P1D"])).body).toEqual([ids[1]]);

  expect((await clientWith("r").call("DELETE", own)).status).toBe(403);
  expect((await call("DELETE", `${own}?kill=true&interval=2024-01-01/P1D`)).status).toBe(400);
  expect((await post(`${own}/markUnused`, { interval: "2024-01-01/2024-01-02T18" })).body).toMatchObject({
    numChangedSegments: 1,
  });
  expect((await call("DELETE", `${own}/segments/${ids[2]}`)).body).toEqual({
    numChangedSegments: 1,
    segmentStateChanged: true,
  });
  expect(await rowsOf('SELECT "day" FROM listed')).toEqual([[2]]);

  const reports = await succeed({ type: "kill", dataSource: "listed", interval: "2024-01-01/P2D", batchSize: 100 });
  expect(reports.killUnusedSegments.payload.numSegmentsKilled).toBe(1);
  expect(segments.map(({ loadSpec }: any) => existsSync(join(store, loadSpec.key)))).toEqual([false, true, true]);
  await succeed({ type: "restore", dataSource: "listed" });
  expect(await rowsOf('SELECT "day" FROM listed')).toEqual([[2], [3]]);
});

test("tasks are reported, listed by when they were created, and are in sys.tasks for those who may see them", async () => {
  const reports = await load([{ __time: noonOf(1) }, { __time: "never" }], {
    dataSource: "reported",
    tuningConfig: { maxParseExceptions: 1 },
  });
  expect(reports.ingestionStatsAndErrors.payload).toMatchObject({
    segmentAvailabilityConfirmed: true,
    unparseableEvents: { buildSegments: [{ errorType: "unparseable", details: [expect.stringContaining("never")] }] },
  });
  const created = (interval: string) =>
    get(`/druid/indexer/v1/tasks?datasource=reported&createdTimeInterval=${interval}`);
  expect([(await created("2000_2001")).length, (await created("2000_3000")).length]).toEqual([0, 1]);
  const query = "SELECT type, status FROM sys.tasks WHERE datasource = 'reported'";
  expect(await rowsOf(query)).toEqual([["index_parallel", "SUCCESS"]]);
  expect((await clientWith("r").post(SQL, { query })).body).toEqual([]);
});

test("sys.servers has the daemon as each of Druid's servers", async () =>
  expect(await rowsOf("SELECT server, tier FROM sys.servers WHERE server_type = 'historical'")).toEqual([
    [new URL(daemon.url).host, "_default_tier"],
  ]));

describe("reading a datasource again", () => {
  const metricsSpec = [
    { type: "count", name: "n" },
    { type: "stringLast", name: "latest", fieldName: "user" },
    { type: "hyperUnique", name: "users", fieldName: "user" },
  ];
  const loadVisits = (dataSource: string) =>
    load(
      ["ann", "bob", "ann"].map((user, i) => ({
        __time: noonOf(1) + i * 3_600_000,
        user,
        site: i < 2 ? "x" : "y",
        id: 2n ** 60n + 1n,
        tags: ["b", "a"],
      })),
      { dataSource, metricsSpec, granularitySpec: { rollup: true, queryGranularity: "hour" } },
    );
  const totals = (table: string) =>
    rowsOf(`SELECT COUNT(*), SUM(n), LATEST(latest), APPROX_COUNT_DISTINCT(users) FROM ${table}`);
  const compaction = (dataSource: string, fields: object) => ({
    type: "compact",
    dataSource,
    ioConfig: { type: "compact", inputSpec: { type: "interval", interval: "2024/2025" } },
    ...fields,
  });

  test("the druid input source filters, and merges states", async () => {
    await loadVisits("visits");
    const source = {
      type: "druid",
      dataSource: "visits",
      interval: "2024/2025",
      filter: { type: "equals", column: "site", matchValueType: "STRING", matchValue: "x" },
    };
    const copy = (parts: object) =>
      taskFor(source, { dataSource: "copy", granularitySpec: { rollup: true, queryGranularity: "day" }, ...parts });
    expect((await runTask(copy({}))).errorMsg).toContain('column "latest" is COMPLEX');
    await succeed(
      copy({
        metricsSpec: metricsSpec.map(({ type, name }) => ({
          type: type.replace("count", "longSum"),
          name,
          fieldName: name,
        })),
      }),
    );
    expect(await totals("copy")).toEqual([[1, 2, "bob", 2]]);
  });

  test("Druid's compact task merges segments", async () => {
    await loadDays("merged");
    await succeed(
      compaction("merged", {
        granularitySpec: { segmentGranularity: "MONTH" },
        tuningConfig: { type: "index_parallel" },
        context: {},
      }),
    );
    expect(await rowsOf("SELECT num_rows FROM sys.segments WHERE datasource = 'merged'")).toEqual([[3]]);
  });

  test("and rolls rows up further, keeping what it does not name", async () => {
    await loadVisits("coarser");
    await succeed(compaction("coarser", { granularitySpec: { queryGranularity: "day" } }));
    expect(await totals("coarser")).toEqual([[2, 3, "ann", 2]]);
    expect(await rowsOf("SELECT id, tags FROM coarser WHERE site = 'y'")).toEqual([[2n ** 60n + 1n, ["b", "a"]]]);
  });
});

test("an import over HTTP reads only the allowed paths, and names no host", async () => {
  const segment = daysSegment("a", [1]);
  const [inside, outside] = [allowed, temporaryFolder()].map((folder) => join(folder, "segments.json"));
  for (const file of [inside!, outside!]) writeFileSync(file, JSON.stringify([segment]));
  const refusals: [unknown, string][] = [
    [daemon.url, "cannot name a host"],
    [outside, `${outside} is outside the folders`],
    [inside, `${segment.loadSpec.path} is outside the folders`],
    [[{ ...segment, loadSpec: { type: "s3_zip", bucket: "other", key: "index.zip" } }], "outside the buckets"],
  ];
  for (const [source, message] of refusals)
    expect((await runTask({ type: "import", source })).errorMsg).toContain(message);
});
