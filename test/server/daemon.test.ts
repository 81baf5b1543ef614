import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { request, type ClientRequest, type OutgoingHttpHeaders } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { openCatalog } from "../../src/catalog/index.ts";
import { remoteBackend } from "../../src/cli/backend.ts";
import { OUTPUT_FORMATS } from "../../src/cli/sql/formats.ts";
import { emptyStats } from "../../src/core/query-stats.ts";
import { configFromObject } from "../../src/config/load.ts";
import { Runtime } from "../../src/node/runtime.ts";
import { checkListenAddress } from "../../src/server/access.ts";
import { startServer, type Server } from "../../src/server/index.ts";
import { responseContext } from "../../src/server/queries.ts";
import {
  BIG,
  CLICKS,
  inlineTask,
  NUMBERED,
  paddedScan,
  stallSegmentReads,
  TOTALS,
  totalsQuery,
} from "../support/clicks.ts";
import { clientOf, TASK } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startS3Server, type S3Server } from "../support/s3-server.ts";
import { openForTest } from "../support/stores.ts";
import { jsonLines, smallConfig, taskFor } from "../support/thaw.ts";

const folder = temporaryFolder();
let s3: S3Server;
let runtime: Runtime;
let server: Server;

const { send, call, get, post, taskOutcome, queryOutcome, runTask } = clientOf(() => server.url);

beforeAll(async () => {
  s3 = await startS3Server();
  const config = smallConfig(join(folder, "data"), {
    deepStorage: { ...s3.config("daemon"), refreshMs: 0 },
    server: { port: 0, allowedHosts: ["Thaw.Example"] },
    maintenance: { gracePeriod: "P2D", retentionEveryMs: 20 },
    ingest: { allowedPaths: [join(folder, "allowed")], allowedBuckets: ["s3://logs"] },
  });
  runtime = await Runtime.open(configFromObject(config));
  server = await startServer(runtime);
  await runTask(inlineTask({ dataSource: "clicks" }));
  await runTask(inlineTask({ dataSource: "cold" }));
  await runTask(inlineTask({ dataSource: "numbered" }, NUMBERED));
});

afterAll(async () => {
  await server.close();
  await runtime.close();
  await s3.close();
});

describe("a query", () => {
  test("with a small result has its length and statistics in the headers", async () => {
    const { status, headers, body } = await post("/druid/v2/?pretty", totalsQuery("clicks"));
    expect([status, body, headers["content-type"]]).toEqual([200, TOTALS, "application/json"]);
    expect(headers).toHaveProperty("content-length");
    const stats = JSON.parse(headers["x-druid-response-context"] as string);
    expect(stats).toMatchObject({ segments: 2, rowsScanned: 3 });
    const id = headers["x-druid-query-id"] as string;
    expect(await get(`/thaw/v1/queries/${id}`)).toEqual({
      id,
      status: "succeeded",
      progress: 1,
      error: null,
      errorCode: null,
      stats,
    });
  });

  test.each(["application/json; charset=utf-8", "text/plain", "application/x-www-form-urlencoded"])(
    "sent as %s keeps its longs exact",
    async (type) => {
      const filter = { type: "equals", column: "n", matchValueType: "LONG", matchValue: BIG };
      const options = { body: { ...totalsQuery("clicks"), filter }, headers: { "content-type": type } };
      expect((await call("POST", "/druid/v2", options)).body).toEqual([TOTALS[1]]);
    },
  );

  test("on no data gives an empty array", async () =>
    expect((await post("/druid/v2", totalsQuery("absent"))).body).toEqual([]));

  test("may have any text as its id", async () => {
    const { headers } = await post("/druid/v2", totalsQuery("clicks", { queryId: "é\r\n☃" }));
    expect(headers["x-druid-query-id"]).toBe("%C3%A9%0D%0A%E2%98%83");
    expect(await get("/thaw/v1/queries/%C3%A9%0D%0A%E2%98%83")).toMatchObject({ status: "succeeded" });
  });

  test("with a large result is streamed whole", async () => {
    const response = await send("POST", "/druid/v2", { body: paddedScan("numbered", {}, 20) });
    expect(response.headers["transfer-encoding"]).toBe("chunked");
    const numbers = JSON.parse(await text(response)).flatMap(({ events }: any) => events.map(([n]: number[]) => n));
    expect(numbers).toEqual(NUMBERED.map(({ n }) => n));
  });

  test("that fails after the first byte breaks the connection", async () => {
    const response = await send("POST", "/druid/v2", { body: paddedScan("numbered", { queryId: "cut" }) });
    expect(response.statusCode).toBe(200);
    await call("DELETE", "/druid/v2/cut");
    await expect(text(response)).rejects.toThrow("aborted");
    expect(await queryOutcome("cut")).toMatchObject({ status: "canceled" });
  });

  test("that fails after the first byte resets an HTTP/1.0 connection, whose mere end means a whole answer", async () => {
    const body = JSON.stringify(paddedScan("numbered", { queryId: "old" }));
    const socket = connect(Number(new URL(server.url).port), "127.0.0.1");
    socket.write(`POST /druid/v2 HTTP/1.0\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    await once(socket, "readable");
    await call("DELETE", "/druid/v2/old");
    // Reading on, Node may take a reset for an end. A first write fails only after a reset.
    const error = await new Promise((resolve) => socket.on("error", () => {}).write("\n", resolve));
    socket.destroy();
    expect(error).toMatchObject({ code: "ECONNRESET" });
  });

  test("is canceled when its reader leaves midway", async () => {
    (await send("POST", "/druid/v2", { body: paddedScan("numbered", { queryId: "left" }) })).destroy();
    expect(await queryOutcome("left")).toMatchObject({ status: "canceled" });
  });

  test("is canceled when its connection drops before any result", async () => {
    const stalled = stallSegmentReads(s3);
    const controller = new AbortController();
    const body = totalsQuery("cold", { queryId: "dropped" });
    const response = send("POST", "/druid/v2", { body, signal: controller.signal });
    await stalled;
    controller.abort();
    await expect(response).rejects.toThrow("aborted");
    expect(await queryOutcome("dropped")).toMatchObject({ status: "canceled" });
  });

  test("is canceled by DELETE", async () => {
    const stalled = stallSegmentReads(s3);
    const response = post("/druid/v2", totalsQuery("cold", { queryId: "deleted" }));
    await stalled;
    expect(await call("DELETE", "/druid/v2/deleted")).toMatchObject({ status: 202 });
    expect(await response).toMatchObject({
      status: 500,
      headers: { "x-druid-query-id": "deleted" },
      body: { error: "Query cancelled", category: "CANCELED" },
    });
  });

  test("that times out gets 504", async () => {
    void stallSegmentReads(s3);
    const response = await post("/druid/v2", totalsQuery("cold", { timeout: 20 }));
    expect(response).toMatchObject({ status: 504, body: { error: "Query timeout", category: "TIMEOUT" } });
  });
});

describe("SQL", () => {
  const SQL = "/druid/v2/sql";
  const totals = (table: string) => `SELECT country, SUM(n) AS total FROM ${table} GROUP BY 1 ORDER BY 1`;
  const padded = `SELECT n, REPEAT('x', 800) AS padding FROM numbered`;

  test("has Druid's headers", async () => {
    const plain = await post(`${SQL}/`, { query: totals("clicks"), context: { sqlQueryId: "mine" } });
    expect(plain.body).toEqual(TOTALS.map(({ event }) => event));
    expect(plain.headers).toMatchObject({ "x-druid-sql-query-id": "mine", "content-type": "application/json" });
    expect(plain.headers).not.toHaveProperty("x-druid-sql-header-included");
    expect(JSON.parse(plain.headers["x-druid-response-context"] as string)).toMatchObject({ rowsScanned: 3 });

    const csv = await send("POST", SQL, { body: { query: totals("clicks"), resultFormat: "csv", header: true } });
    expect(csv.headers).toMatchObject({
      "x-druid-sql-header-included": "yes",
      "content-type": "text/csv; charset=utf-8",
    });
    expect(await text(csv)).toBe(`country,total\nDE,7\nJP,${BIG}\n\n`);
  });

  // Kernels print the rows of a long result, and plain code those of a short one.
  test.each([2, 200])("among %i rows of CSV, one whose only cell is empty is not a blank line", async (rows) => {
    for (const [value, empty, printed] of [
      ["7", "NULL", "7"],
      ["1.5", "NULL", "1.5"],
      ["'x'", "NULL", "x"],
      ["'x'", "''", "x"],
      ["TRUE", "NULL", "true"],
    ]) {
      const query = `SELECT CASE WHEN MOD(n, 2) = 0 THEN ${value} ELSE ${empty} END FROM numbered WHERE n < ${rows}`;
      const csv = await send("POST", SQL, { body: { query, resultFormat: "csv" } });
      expect(await text(csv)).toBe(`${`${printed}\n""\n`.repeat(rows / 2)}\n`);
    }
  });

  test.each([`${SQL}/`, "/druid/v2/"])(
    "waits for its reader, and DELETE %s{id} breaks the connection",
    async (route) => {
      const response = await send("POST", SQL, { body: { query: padded, context: { sqlQueryId: "long" } } });
      expect(response.statusCode).toBe(200);
      expect(await get("/thaw/v1/status")).toMatchObject({ runningQueries: 1 });
      expect(await call("DELETE", `${route}long`)).toMatchObject({ status: 202 });
      await expect(text(response)).rejects.toThrow("aborted");
      expect(await queryOutcome("long")).toMatchObject({ status: "canceled", errorCode: "canceled" });
      await expect.poll(() => get("/thaw/v1/status")).toMatchObject({ runningQueries: 0, pinnedBytes: 0 });
    },
  );

  test.each<[label: string, code: string, route: string, body: object]>([
    ["SQL parse failed", "invalidInput", SQL, { query: "SELEC 1" }],
    ["Plan validation failed", "invalidInput", SQL, { query: "SELECT contry FROM clicks" }],
    ["Unsupported operation", "unsupported", `${SQL}/statements`, { query: "SELECT 1" }],
    ["Plan validation failed", "resourceLimit", SQL, { query: totals("cold"), context: { maxFetchBytes: 1 } }],
    ["Plan validation failed", "resourceLimit", "/druid/v2", totalsQuery("cold", { maxFetchBytes: 1 })],
  ])("a failure that Grafana must not retry is %j: case %#", async (error, errorCode, route, body) =>
    expect(await post(route, body)).toMatchObject({ status: 400, body: { error, errorCode } }),
  );

  test("reaches the command whole, however the network cuts it", async () => {
    const { csv } = OUTPUT_FORMATS;
    const query = "SELECT n, 'größe' AS word FROM numbered";
    const { body } = await remoteBackend(server.url).ask(
      "sql",
      { ...csv.request, query },
      new AbortController().signal,
    );
    expect(await text(csv.print(body))).toBe(`n,word\n${NUMBERED.map(({ n }) => `${n},größe\n`).join("")}`);
  });
});

test("explain gives the cost that the query then has", async () => {
  const { estimate } = (await post("/thaw/v1/explain", totalsQuery("clicks"))).body;
  const { headers } = await post("/druid/v2", totalsQuery("clicks"));
  expect(estimate.segments).toBe(2);
  expect(JSON.parse(headers["x-druid-response-context"] as string)).toMatchObject(estimate);
});

test("the statistics header is ASCII, and drops its lists to stay under 7 KiB", () => {
  const small = responseContext({ ...emptyStats(), fallbacks: ["größe\u007f😀"] });
  expect(small).toMatch(/^[ -~]+$/);
  expect(JSON.parse(small).fallbacks).toEqual(["größe\u007f😀"]);
  const large = responseContext({ ...emptyStats(), requests: 5, fallbacks: ["ö".repeat(1200)] });
  expect(large.length).toBeLessThan(7 * 1024);
  expect(JSON.parse(large)).toMatchObject({ requests: 5, truncated: true });
});

describe("a task", () => {
  test("reads only the allowed folders", async () => {
    mkdirSync(join(folder, "allowed"));
    const [inside, outside] = ["allowed/in.json", "out.json"].map((name) => join(folder, name));
    for (const file of [inside!, outside!]) writeFileSync(file, jsonLines(CLICKS));
    const read = (file: string) => runTask(taskFor({ type: "local", files: [file] }, { dataSource: "files" }));
    expect(await read(outside!)).toMatchObject({
      status: "FAILED",
      errorMsg: expect.stringContaining("ingest.allowedPaths"),
    });
    expect(await read(inside!)).toMatchObject({ status: "SUCCESS", dataSource: "files", errorMsg: null });
    expect((await post("/druid/v2", totalsQuery("files"))).body).toEqual(TOTALS);
  });

  test("has a report, and is listed", async () => {
    const metricsSpec = [{ type: "longSum", name: "total", fieldName: "n" }];
    const parts = { dataSource: "rolled up", dimensionsSpec: { dimensions: ["country"] }, metricsSpec };
    await runTask({ ...inlineTask(parts), id: "a/b c" });
    const { ingestionStatsAndErrors } = await get(`${TASK}/a%2Fb%20c/reports`);
    expect(ingestionStatsAndErrors).toMatchObject({
      taskId: "a/b c",
      payload: { ingestionState: "COMPLETED", rowStats: { buildSegments: { processed: 3, unparseable: 0 } } },
    });
    expect(await get(`${TASK}s?state=complete&datasource=rolled+up`)).toMatchObject([{ id: "a/b c" }]);
    expect(await get(`${TASK}s?state=running`)).toEqual([]);
    expect(await get("/druid/v2/datasources/rolled%20up")).toEqual({ dimensions: ["country"], metrics: ["total"] });
  });

  test.each([
    ["a file", () => join(folder, "out.json"), "ingest.allowedPaths"],
    ["a bucket", () => "s3://logs-private/a.csv", "ingest.allowedBuckets"],
  ])("without a spec is refused %s that is not allowed", async (_kind, file, key) =>
    expect(await runTask({ type: "ingest", dataSource: "refused", files: [file()] })).toMatchObject({
      status: "FAILED",
      errorMsg: expect.stringContaining(key),
    }),
  );

  test("takes an upload, with its options as parameters", async () => {
    const options = 'dataSource=uploaded&dateOrder=dmy&replace=true&columnTypes={"n":"string"}';
    const { task } = (await post(`/thaw/v1/ingest?${options}`, "day,n\n03/04/2024,7\n")).body;
    expect(await taskOutcome(task)).toMatchObject({ status: "SUCCESS", type: "ingest", dataSource: "uploaded" });
    const { body } = await post("/druid/v2/sql", { query: "SELECT __time, n FROM uploaded" });
    expect(body).toEqual([{ __time: "2024-04-03T00:00:00.000Z", n: "7" }]);
  });

  test.each([
    ["its client leaves", (upload: ClientRequest) => upload.destroy()],
    ["it is shut down", (_upload: ClientRequest, id: string) => post(`${TASK}/${id}/shutdown`)],
  ])("publishes nothing of an unfinished upload when %s", async (_name, interrupt) => {
    const id = randomUUID();
    const upload = request(`${server.url}/thaw/v1/ingest?dataSource=partial&id=${id}`, {
      method: "POST",
      agent: false,
    });
    upload.on("error", () => {}).write("time,n\n2025-01-06,1\n");
    await vi.waitUntil(async () => (await get(`/thaw/v1/tasks/${id}`)).status === "running", 30_000);
    await interrupt(upload, id);
    expect(await taskOutcome(id)).toMatchObject({ status: "FAILED" });
    upload.destroy();
    expect(await get("/druid/v2/datasources")).not.toContain("partial");
  });

  test("that is shut down fails and publishes nothing", async () => {
    const uploading = new Promise<void>((stalled) =>
      s3.intercept(({ key }) => (key.includes("/segments/") ? (stalled(), { type: "stall" }) : undefined)),
    );
    const { task } = (await post(TASK, inlineTask({ dataSource: "stopped" }))).body;
    await uploading;
    s3.intercept();
    expect((await post(`${TASK}/${task}/shutdown?createdAt=1`)).status).toBe(409);
    expect((await get(`${TASK}/${task}/status`)).status).toMatchObject({ status: "RUNNING", duration: -1 });
    expect((await post(`${TASK}/${task}/shutdown`)).body).toEqual({ task });
    expect(await taskOutcome(task)).toMatchObject({ status: "FAILED", errorMsg: expect.stringContaining("canceled") });
    expect(await get("/druid/v2/datasources/")).not.toContain("stopped");
  });
});

describe("maintenance", () => {
  const countries = async () =>
    (await post("/druid/v2", totalsQuery("clicks"))).body.map(({ event }: any) => event.total);

  test("runs as tasks, each with a report", async () => {
    const drop = { type: "drop", dataSource: "clicks", interval: "2025-01-07/P1D" };
    await runTask({ ...drop, id: "rehearsal", dryRun: true });
    expect(await get(`${TASK}/rehearsal/reports`)).toMatchObject({ thaw: { dryRun: true, rows: 1, version: null } });
    expect(await countries()).toEqual([7, BIG]);
    expect(await runTask(drop)).toMatchObject({ status: "SUCCESS", type: "drop", dataSource: "clicks" });
    expect(await countries()).toEqual([3, BIG]);

    expect(await runTask({ type: "vacuum", id: "sweep" })).toMatchObject({ status: "SUCCESS", dataSource: null });
    expect(await get("/thaw/v1/tasks/sweep")).toMatchObject({
      status: "succeeded",
      progress: 1,
      report: { gracePeriod: "P2D", withinGrace: { objects: 1 } },
    });
    await runTask({ type: "restore", dataSource: "clicks" });
    expect(await countries()).toEqual([7, BIG]);
  });

  test("that fails gives the command the error's code", () => {
    const watcher = { signal: new AbortController().signal, onProgress() {} };
    return expect(
      remoteBackend(server.url).runTask({ type: "drop", dataSource: "click" }, watcher),
    ).rejects.toMatchObject({
      code: "notFound",
      message: expect.stringContaining('did you mean "clicks"'),
    });
  });
});

describe("rules", () => {
  const RULES = "/druid/coordinator/v1/rules";

  test("are set and read as in Druid, and a load rule fills the cache", async () => {
    const rules = [{ type: "loadByInterval", interval: "2025-01-06/P1D", tieredReplicants: { _default_tier: 1 } }];
    expect(await post(`${RULES}/clicks`, rules)).toMatchObject({ status: 200, body: { dropped: [] } });
    const all = await get(RULES);
    expect(all).toEqual({ clicks: rules, _default: [expect.objectContaining({ type: "loadForever" })] });
    expect(await get(`${RULES}/clicks`)).toEqual(rules);
    expect(await get(`${RULES}/clicks?full`)).toEqual([...rules, ...all["_default"]]);
    expect(await get(`${RULES}/constructor`)).toEqual([]);
    await vi.waitUntil(async () => (await get("/thaw/v1/status")).hotBytes > 0, 30_000);
  });

  test("that another process sets are seen on request, and then applied unasked", async () => {
    const storage = await openForTest(s3.config("daemon"));
    const { logger } = runtime.services;
    const other = await openCatalog({ storage, databaseFile: join(folder, "other.db"), refreshMs: 0, logger });
    await other.setRules("files", [{ type: "dropBeforeByPeriod", period: "P1D" }]);
    const version = other.version();
    other.close();
    expect((await get("/thaw/v1/status")).commit).toBe(version - 1);
    expect(await get("/druid/v2/datasources")).toContain("files");
    await call("GET", "/status", { headers: { "cache-control": "no-cache" } });
    await vi.waitFor(async () => expect(await get("/druid/v2/datasources")).not.toContain("files"), 30_000);
  });
});

test.each([
  ["/status", expect.objectContaining({ version: expect.stringMatching(/^34\.0\.0-thaw\.\d/) })],
  ["/status/health", true],
  ["/druid/broker/v1/loadstatus", { inventoryInitialized: true }],
  ["/druid/v2/datasources", expect.arrayContaining(["clicks", "cold", "numbered"])],
  ["/druid/v2/datasources/__proto__", { dimensions: [], metrics: [] }],
])("GET %s", async (path, want) => expect(await get(path)).toEqual(want));

test.each<[method: string, path: string, status: number, message: string, body?: object | string]>([
  ["POST", "/druid/v2", 400, "needs a JSON body"],
  ["POST", "/druid/v2", 400, "invalid JSON at column 14", '{"queryType":'],
  ["POST", "/druid/v2", 400, "not UTF-8", Buffer.from([0x22, 0xe9, 0x22])],
  ["POST", "/druid/v2", 400, "nested deeper than the limit", "[".repeat(10_000)],
  ["POST", "/druid/v2", 400, "queryType", { queryType: "bogus" }],
  ["POST", "/druid/v2/sql/task", 400, "only INSERT, REPLACE and DELETE run as tasks", { query: "SELECT 1" }],
  ["POST", TASK, 400, "dataSchema", { type: "index_parallel", spec: {} }],
  ["POST", TASK, 400, 'unknown type "vaccum"; did you mean "vacuum"?', { type: "vaccum" }],
  ["POST", TASK, 400, '"intervals"', { type: "drop", dataSource: "clicks", intervals: "2025/P1D" }],
  ["POST", "/druid/coordinator/v1/rules/clicks", 400, "rules[0].period", [{ type: "dropByPeriod", period: "1d" }]],
  ["POST", "/thaw/v1/ingest?dataSource=a&replace=yes", 400, "replace: invalid JSON", "time\n2025-01-06"],
  ["DELETE", "/druid/v2/sql/absent", 404, 'no running query has the id "absent"'],
  ["GET", `${TASK}s?state=asleep`, 400, "state: "],
  ["GET", "/druid/v2/datasources/%E0%A4%A", 400, "not a valid url"],
  ["GET", `${TASK}/absent/status`, 404, 'no task has the id "absent"'],
  ["POST", `${TASK}/absent/shutdown`, 404, 'no task has the id "absent"'],
  ["GET", "/thaw/v1/queries/absent", 404, 'no recent query has the id "absent"'],
  ["GET", "/elsewhere", 404, "no route for GET /elsewhere"],
])("%s %s gets %i: %s", async (method, path, status, message, body) =>
  expect(await call(method, path, { body })).toMatchObject({
    status,
    body: { error: expect.any(String), category: expect.any(String), errorMessage: expect.stringContaining(message) },
  }),
);

test("a body over the limit is refused before it is read", async () => {
  const response = await call("POST", "/druid/v2", { headers: { "content-length": 33 * 2 ** 20 } });
  expect(response).toMatchObject({ status: 400, body: { errorMessage: expect.stringContaining("32 MiB") } });
});

test.each<[OutgoingHttpHeaders, number]>([
  [{ host: "localhost:8888" }, 200],
  [{ host: "[::1]:8888" }, 200],
  [{ host: "thaw.example", origin: "https://thaw.example" }, 200],
  [{ host: "localhost:8888", origin: "http://localhost:8888" }, 200],
  [{ host: "localhost:8888", origin: "http://localhost:3000" }, 403],
  [{ origin: "https://page.example" }, 403],
  [{ origin: "null" }, 403],
  [{ host: "page.example:8888", origin: "http://page.example:8888" }, 403],
  [{ host: "127.0.0.1.page.example" }, 403],
])("the headers %j get %i", async (headers, status) =>
  expect(await call("POST", "/druid/v2", { headers, body: totalsQuery("clicks") })).toMatchObject({ status }),
);

test.each([
  [{ host: "127.0.0.2" }, true],
  [{ host: "::1" }, true],
  [{ host: "localhost" }, true],
  [{ host: "0.0.0.0" }, false],
  [{ host: "127.example" }, false],
  [{ host: "0.0.0.0", users: [{ name: "a", token: "b" }] }, true],
  [{ host: "0.0.0.0", allowUnauthenticated: true }, true],
])("may the daemon listen with %j: %s", (settings, isAllowed) => {
  const check = () => checkListenAddress(configFromObject({ server: settings }));
  if (isAllowed) expect(check).not.toThrow();
  else expect(check).toThrow("server.allowUnauthenticated");
});
