// A daemon with users: what it lets them do, and how it behaves under load, faults and reloads.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fastify } from "fastify";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import type { ThawConfig } from "../../src/index.ts";
import { configFromObject } from "../../src/config/load.ts";
import { Runtime } from "../../src/node/runtime.ts";
import { accessOf } from "../../src/server/authentication.ts";
import { startServer, type Server } from "../../src/server/index.ts";
import { inlineTask, stallSegmentReads, TOTALS, totalsQuery } from "../support/clicks.ts";
import { basic, clientOf, metricsIn, TASK } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startS3Server, type S3Server } from "../support/s3-server.ts";
import { smallConfig } from "../support/thaw.ts";

const USERS = [
  { name: "ädmin", password: "pass:wörd", role: "read-write" as const },
  { name: "viewer", password: "look" },
  { name: "cron", token: "t0ken", role: "read-write" as const },
  { name: "grafana", token: "graphs" },
];

const folder = temporaryFolder();
let s3: S3Server;
let runtime: Runtime;
let server: Server;

const as = (authorization?: string) => clientOf(() => server.url, authorization ? { authorization } : {});
const [admin, viewer, grafana] = [as(basic("ädmin", "pass:wörd")), as(basic("viewer", "look")), as("Bearer graphs")];

const configWith = (settings: ThawConfig = {}) =>
  configFromObject(
    smallConfig(join(folder, "data"), {
      deepStorage: { ...s3.config("inside"), refreshMs: 0 },
      engines: { unruly: join(import.meta.dirname, "unruly-engine.js") },
      processing: { threads: 1 },
      ...settings,
      server: { port: 0, users: USERS, ...settings.server },
    }),
  );

/** Until the test ends. */
function reload(settings: ThawConfig) {
  onTestFinished(() => void server.reload(configWith()));
  return server.reload(configWith(settings));
}

const metrics = async () => metricsIn(await text(await viewer.send("GET", "/metrics")));
const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });

beforeAll(async () => {
  s3 = await startS3Server();
  runtime = await Runtime.open(configWith());
  server = await startServer(runtime);
  for (const dataSource of ["clicks", "cold"]) await admin.runTask(inlineTask({ dataSource }));
});

afterAll(async () => {
  await server.close();
  await runtime.close();
  await s3.close();
});

describe("authentication", () => {
  test.each([
    [basic("ädmin", "pass:wörd"), 200],
    [basic("viewer", "look").replace("Basic", "basic"), 200],
    ["Bearer t0ken", 200],
    [undefined, 401],
    [basic("viewer", "loo"), 401],
    [basic("viewer", "pass:wörd"), 401],
    [basic("cron", "t0ken"), 401],
    [basic("cron", "undefined"), 401],
    ["Bearer undefined", 401],
    ["Bearer look", 401],
    ["Bearer", 401],
    ["t0ken", 401],
  ])("%s gets %i", async (authorization, status) => {
    const response = await as(authorization).post("/druid/v2/sql", { query: "SELECT 1" });
    expect(response.status).toBe(status);
    expect(response.headers["www-authenticate"]).toBe(
      status === 401 ? 'Basic realm="Thaw", charset="UTF-8"' : undefined,
    );
  });

  test.each(["/console/setup", "/metrics", "/status", "/thaw/v1/status", "/druid/v2/datasources", "/elsewhere"])(
    "GET %s needs it",
    async (path) =>
      expect(await as().call("GET", path)).toMatchObject({ status: 401, body: { errorCode: "unauthorized" } }),
  );

  test("the health check needs none, and cannot be made to reach the bucket", async () => {
    s3.requests.length = 0;
    const response = await as().call("GET", "/status/health", { headers: { "cache-control": "no-cache" } });
    expect([response.body, s3.requests]).toEqual([true, []]);
  });

  test.each([TASK, `${TASK}/any/shutdown`, "/thaw/v1/ingest?dataSource=a", "/druid/coordinator/v1/rules/clicks"])(
    "a read-only user may not POST %s",
    async (path) =>
      expect(await viewer.post(path, [])).toMatchObject({
        status: 403,
        body: { errorMessage: 'the user "viewer" is read-only' },
      }),
  );

  test("a read-only user may query and explain", async () => {
    expect((await grafana.post("/druid/v2", totalsQuery("clicks"))).body).toEqual(TOTALS);
    expect((await grafana.post("/thaw/v1/explain", totalsQuery("clicks"))).status).toBe(200);
  });

  test("a route that does not say what it needs is for writers, unless it is a GET", async () => {
    const app = fastify().all("/new", async (request) => accessOf(request));
    const methods = ["GET", "POST", "PUT", "PATCH", "DELETE"] as const;
    const answers = await Promise.all(methods.map((method) => app.inject({ method, url: "/new" })));
    expect(answers.map(({ body }) => body)).toEqual(["read", "write", "write", "write", "write"]);
  });

  test.each([
    ["their owner", grafana],
    ["a writer", admin],
  ])("queries are canceled by %s, and not by another reader", async (_who, client) => {
    const stalled = stallSegmentReads(s3);
    const response = grafana.post("/druid/v2", totalsQuery("cold", { queryId: "mine" }));
    await stalled;
    expect(await viewer.call("DELETE", "/druid/v2/sql/mine")).toMatchObject({ status: 404 });
    expect(await client.call("DELETE", "/druid/v2/sql/mine")).toMatchObject({ status: 202 });
    expect((await response).body.category).toBe("CANCELED");
  });
});

test("a full queue answers 429, and a dropped connection leaves it", async () => {
  reload({ query: { maxRunning: 1, maxQueued: 1 } });
  const stalled = stallSegmentReads(s3);
  const leaving = new AbortController();
  const running = admin.call("POST", "/druid/v2", { body: totalsQuery("cold"), signal: leaving.signal });
  await stalled;
  const queued = admin.post("/druid/v2", totalsQuery("clicks"));
  await until(async () => (await metrics()).get("thaw_queries_queued") === 1);
  expect(await admin.post("/druid/v2/sql", { query: "SELECT 1" })).toMatchObject({
    status: 429,
    body: { error: "Query capacity exceeded", errorMessage: expect.stringContaining("query.maxQueued is 1") },
  });
  leaving.abort();
  await expect(running).rejects.toThrow("aborted");
  expect((await queued).body).toEqual(TOTALS);
});

test("an engine that never returns holds up no other query, and its actor is replaced once it is canceled", async () => {
  const marker = join(folder, "spinning");
  const stuck = admin.post("/druid/v2", {
    ...totalsQuery("clicks", { queryId: "stuck" }),
    queryType: "unruly",
    act: "spin",
    marker,
  });
  await until(() => existsSync(marker));
  expect((await admin.post("/druid/v2", totalsQuery("clicks"))).body).toEqual(TOTALS);
  expect(await admin.get("/thaw/v1/queries/stuck")).toMatchObject({ status: "running" });

  await admin.call("DELETE", "/druid/v2/stuck");
  expect((await stuck).body.category).toBe("CANCELED");
  const after = await metrics();
  expect(after.get('thaw_actors_replaced_total{cause="stuck"}')).toBeGreaterThan(0);
  expect([after.get("thaw_actors_busy"), after.get("thaw_cache_pinned_bytes")]).toEqual([0, 0]);
  expect((await admin.post("/druid/v2", totalsQuery("clicks"))).body).toEqual(TOTALS);
  expect(readFileSync(marker, "utf8")).toBe("x");
});

test("metrics count what queries did, as the store saw it", async () => {
  await admin.runTask(inlineTask({ dataSource: "measured" }));
  const before = await metrics();
  s3.requests.length = 0;
  for (let run = 0; run < 2; run++) await viewer.post("/druid/v2", totalsQuery("measured"));
  await viewer.post("/druid/v2", {});
  const after = await metrics();
  const growth = (name: string) => after.get(name)! - (before.get(name) ?? 0);
  expect(growth('thaw_query_duration_seconds_count{type="groupBy",outcome="succeeded"}')).toBe(2);
  expect(growth('thaw_http_responses_total{route="/druid/v2",status="200"}')).toBe(2);
  expect(growth('thaw_http_responses_total{route="/druid/v2",status="400"}')).toBe(1);
  expect(growth("thaw_rows_scanned_total")).toBe(6);
  expect(s3.requests).not.toEqual([]);
  expect(growth("thaw_storage_requests_total")).toBe(s3.requests.length);
  expect(growth("thaw_storage_fetched_bytes_total")).toBe(s3.requests.reduce((sum, { bytes }) => sum + bytes, 0));
  for (const name of ["thaw_cache_bytes", "thaw_cache_hit_bytes_total"]) expect(growth(name)).toBeGreaterThan(0);
  expect(after.get("nodejs_eventloop_lag_p99_seconds")).toBeGreaterThan(0);
});

test("the manual names exactly the metrics that a node without a cluster has", async () => {
  const page = await text(await viewer.send("GET", "/metrics"));
  const manual = readFileSync(join(PACKAGE_ROOT, "docs/operations.md"), "utf8");
  expect(new Set(manual.match(/(?<=`)thaw_(?!cluster_)\w+/g))).toEqual(new Set(page.match(/(?<=^# TYPE )thaw_\w+/gm)));
});

describe("a reload", () => {
  test("names what it changed, and what it cannot", () => {
    const { changed, needRestart } = reload({ download: { concurrency: 3, threads: 7 }, log: { level: "error" } });
    expect([changed, needRestart]).toEqual([["download.concurrency", "log.level"], ["download.threads"]]);
    expect([runtime.config["download.threads"], runtime.services.logger.level]).toEqual([1, "error"]);
  });

  test("replaces credentials, but does not turn authentication off", async () => {
    expect(() => reload({ server: { users: [] }, query: { timeout: 1 } })).toThrow("needs a restart");
    expect(runtime.config["query.timeout"]).toBe(300_000);
    reload({ server: { users: [{ name: "grafana", token: "new" }] } });
    const statusOf = async (client: typeof admin) => (await client.call("GET", "/status")).status;
    expect([await statusOf(grafana), await statusOf(as("Bearer new"))]).toEqual([401, 200]);
  });

  test("changes the size of reads and how many are sent at once", async () => {
    await admin.runTask(inlineTask({ dataSource: "retuned" }));
    reload({ storage: { virtualStorageCoalesceGapBytes: 0 }, download: { concurrency: 1 } });
    let [open, most] = [0, 0];
    s3.intercept(async () => {
      most = Math.max(most, ++open);
      await new Promise((resolve) => setTimeout(resolve, 20));
      open--;
    });
    onTestFinished(() => s3.intercept());
    const { body, headers } = await admin.post("/druid/v2", totalsQuery("retuned"));
    // With bridging, each of the two small segments would be read whole, by one request.
    expect(JSON.parse(headers["x-druid-response-context"] as string).requests).toBeGreaterThanOrEqual(4);
    expect([body, most]).toEqual([TOTALS, 1]);
  });

  test("shrinks the cache below what load rules hold, and they fill it again when it grows", async () => {
    await admin.post("/druid/coordinator/v1/rules/clicks", [
      { type: "loadForever", tieredReplicants: { _default_tier: 1 } },
    ]);
    await until(() => runtime.status().hotBytes > 0 && runtime.status().readsInFlight === 0);
    reload({ cache: { maxBytes: 1 } });
    await until(() => runtime.status().cacheBytes === 0);
    server.reload(configWith());
    await until(() => runtime.status().hotBytes > 0);
    expect((await admin.post("/druid/v2", totalsQuery("clicks"))).body).toEqual(TOTALS);
  });
});

test("no name of a datasource, column, task or query reaches a key or a path", async () => {
  const refused = ["..", "../../log/escaped", "/escaped", "a\0escaped"];
  const accepted = ["a\\..\\..\\escaped", "%2e%2e%2fescaped", "é".repeat(200)];
  const names = [...refused, ...accepted];
  const row = { __time: 0, ...Object.fromEntries(names.map((name) => [name, "v"])) };
  s3.requests.length = 0;
  for (const dataSource of refused)
    for (const task of [inlineTask({ dataSource }), { type: "ingest", dataSource, rows: [row] }])
      expect(await admin.post(TASK, task)).toMatchObject({
        status: 400,
        body: { errorMessage: expect.stringContaining("dataSource") },
      });
  for (const dataSource of accepted) {
    const task = { ...inlineTask({ dataSource }, [row]), id: `../../${dataSource}` };
    expect(await admin.runTask(task)).toMatchObject({ status: "SUCCESS" });
    const query = `SELECT DISTINCT * FROM (SELECT "${names.join('", "')}" FROM "${dataSource}" LIMIT 5)`;
    const answer = await admin.post("/druid/v2/sql", {
      query,
      resultFormat: "array",
      context: { queryId: "../../escaped" },
    });
    expect(answer.body).toEqual([names.map(() => "v")]);
  }
  const keys = s3.requests.map(({ key }) => key).filter((key) => key !== "");
  expect(keys.length).toBeGreaterThan(accepted.length);
  expect(keys.filter((key) => !/^inside\/(head|(log\/\w+|segments\/[\w-]+)\/\w[\w.-]*)$/.test(key))).toEqual([]);
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  expect(files.filter((path) => /escaped|é/.test(path) || !/^(data|spinning)\b/.test(path))).toEqual([]);
});
