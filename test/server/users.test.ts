// What one user of a daemon can do to another: see their work, stop it, crowd it out, or guess their password.
import { createHook } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { scryptSync } from "node:crypto";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { Thaw, type ThawConfig } from "../../src/index.ts";
import { configFromObject } from "../../src/config/load.ts";
import { Runtime } from "../../src/node/runtime.ts";
import { startServer } from "../../src/server/index.ts";
import { inlineTask, stallSegmentReads, totalsQuery } from "../support/clicks.ts";
import { basic, clientOf, TASK } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startS3Server } from "../support/s3-server.ts";
import { smallConfig } from "../support/thaw.ts";

const SQL = "/druid/v2/sql";
const hashSecret = (input: string) =>
  execFileSync(process.execPath, [join(PACKAGE_ROOT, "dist/src/cli/main.js"), "hash-secret"], {
    input,
    encoding: "utf8",
    stdio: "pipe",
  }).trim();

const SALT = "00112233445566778899aabbccddeeff";
const key = scryptSync("t0ken", Buffer.from(SALT, "hex"), 32, { N: 32768, r: 8, p: 3, maxmem: 2 ** 26 });
const USERS = [
  { name: "admin", password: "root", role: "read-write" as const },
  { name: "ann", password: "a" },
  { name: "bob", token: "b" },
  { name: "hashed", passwordHash: hashSecret("pass: wörd\n") },
  { name: "cron", tokenHash: `scrypt:32768:8:3:${SALT}:${key.toString("hex")}` },
];

const s3 = await startS3Server();
const dataDir = temporaryFolder();
const configWith = (query: ThawConfig["query"] = {}) =>
  configFromObject(
    smallConfig(dataDir, {
      deepStorage: { ...s3.config("p"), refreshMs: 0 },
      server: { port: 0, users: USERS, trustedProxies: ["127.0.0.1"] },
      query,
    }),
  );
const runtime = await Runtime.open(configWith());
const server = await startServer(runtime);
const as = (authorization: string, address = "192.0.2.1") =>
  clientOf(() => server.url, { authorization, "x-forwarded-for": address });
const [admin, ann, bob] = [as(basic("admin", "root")), as(basic("ann", "a")), as("Bearer b")];
const bobsLibrary = await Thaw.connect(server.url, { token: "b" });
const { id: taskId } = await admin.runTask(inlineTask({ dataSource: "cold" }));

afterAll(async () => {
  await bobsLibrary.close();
  await server.close();
  await runtime.close();
  await s3.close();
});

const until = <T>(condition: () => T | Promise<T>) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });

function limit(query: ThawConfig["query"]) {
  onTestFinished(() => void server.reload(configWith()));
  server.reload(configWith(query));
}

describe("a read-only user", () => {
  test("sees only their own queries, even under an id that another has used since", async () => {
    await ann.post(SQL, { query: "SELECT 'ann'", context: { queryId: "shared" } });
    await admin.post(SQL, { query: "SELECT 1 / (COUNT(*) - 3) FROM cold", context: { queryId: "shared" } });
    await admin.post(SQL, { query: "SELECT refused" });
    const all = await admin.get("/thaw/v1/queries");
    expect(all.map(({ user }: any) => user)).toEqual(["admin", "admin", "ann"]);
    for (const path of ["/thaw/v1/queries", "/thaw/v1/queries?id=shared"]) {
      expect(await ann.get(path)).toMatchObject([{ text: "SELECT 'ann'" }]);
      expect(await bob.get(path)).toEqual([]);
    }
    const traces = await Promise.all(all.map(({ number }: any) => ann.call("GET", `/thaw/v1/traces/${number}`)));
    expect(traces.map(({ status }) => status)).toEqual([404, 404, 200]);
    expect(await admin.get("/thaw/v1/queries/shared")).toMatchObject({ status: "failed" });
    expect(await ann.get("/thaw/v1/queries/shared")).toMatchObject({ status: "succeeded", error: null });
    expect((await bob.call("GET", "/thaw/v1/queries/shared")).status).toBe(404);
  });

  test("sees no task and no report", async () => {
    for (const path of ["/thaw/v1/tasks", "/druid/indexer/v1/tasks"]) {
      expect(await admin.get(path)).not.toEqual([]);
      expect(await ann.get(path)).toEqual([]);
    }
    for (const path of [`/thaw/v1/tasks/${taskId}`, `${TASK}/${taskId}/status`, `${TASK}/${taskId}/reports`])
      expect([(await admin.call("GET", path)).status, (await ann.call("GET", path)).status]).toEqual([200, 403]);
  });
});

describe("while reads stall", async () => {
  await admin.runTask(inlineTask({ dataSource: "slow" }));
  const TOTAL = "SELECT SUM(n) FROM slow";

  test("cancelling a query by its number stops that one alone, and only for its owner or a writer", async () => {
    void stallSegmentReads(s3);
    const answers = [ann, ann, bob].map((client) => client.post("/druid/v2", totalsQuery("slow", { queryId: "same" })));
    const running = async () =>
      (await admin.get("/thaw/v1/queries?id=same")).filter(({ status }: any) => status === "running");
    await until(async () => (await running()).length === 3);
    const [first, second] = (await ann.get("/thaw/v1/queries?id=same")).map(({ number }: any) => number);
    expect((await bob.post(`/thaw/v1/traces/${first}/cancel`)).status).toBe(404);
    expect((await ann.post(`/thaw/v1/traces/${first}/cancel`)).status).toBe(202);
    expect((await Promise.race(answers)).body.category).toBe("CANCELED");
    expect((await admin.post(`/thaw/v1/traces/${second}/cancel`)).status).toBe(202);
    await Promise.all(answers.slice(0, 2));
    expect(await running()).toMatchObject([{ user: "bob" }]);
    await bob.call("DELETE", "/druid/v2/same");
    await answers[2];
  });

  test.each([
    ["query.timeout", { timeout: 50 }],
    ["query.maxTimeout", { timeout: 0, maxTimeout: 50 }],
  ])("%s caps a read-only user's timeout, however it is given", async (_name, settings) => {
    limit(settings);
    void stallSegmentReads(s3);
    const answers = await Promise.all([
      ann.post("/druid/v2", totalsQuery("slow", { timeout: 0 })),
      ann.post("/thaw/v1/explain", totalsQuery("slow", { timeout: 1e9 })),
      ann.post(SQL, { query: TOTAL, context: { timeout: 1e9 } }),
      ann.post(SQL, { query: `SET timeout = 0; ${TOTAL}` }),
    ]);
    for (const { body } of answers) expect(body.errorMessage).toMatch(/after 50 ms.*query.maxTimeout/);
    const job = bobsLibrary.submit({ type: "query", query: totalsQuery("slow", { timeout: 0 }) });
    await expect(job.result).rejects.toThrow("after 50 ms");
    expect((await admin.post(SQL, { query: `SET timeout = 120; ${TOTAL}` })).body.errorMessage).toMatch(
      /after 120 ms$/,
    );
  });

  test("a read-only user's priority is capped, so they cannot push another out of a full queue", async () => {
    limit({ maxRunning: 1, maxQueued: 1 });
    const stalled = stallSegmentReads(s3);
    const blocking = admin.post("/druid/v2", totalsQuery("slow", { queryId: "blocking" }));
    await stalled;
    const waiting = admin.post(SQL, { query: "SELECT 1" });
    await until(() => runtime.status().queuedQueries === 1);
    expect((await ann.post("/druid/v2", totalsQuery("cold", { priority: 9 }))).status).toBe(429);
    expect((await ann.post(SQL, { query: "SET priority = 9; SELECT 1" })).status).toBe(429);
    const job = bobsLibrary.submit({ type: "query", query: totalsQuery("cold") }, { priority: 9 });
    await expect(job.result).rejects.toMatchObject({ code: "capacityExceeded" });

    limit({ maxRunning: 1, maxQueued: 1, maxPriority: 1 });
    const allowed = ann.post(SQL, { query: "SET priority = 9; SELECT 1" });
    expect((await waiting).status).toBe(429);
    const writers = admin.post(SQL, { query: "SET priority = 2; SELECT 1" });
    expect((await allowed).status).toBe(429);
    await admin.call("DELETE", "/druid/v2/blocking");
    expect([(await writers).status, (await blocking).body.category]).toEqual([200, "CANCELED"]);
  });
});

describe("secrets", () => {
  const statusOf = async (...caller: Parameters<typeof as>) => (await as(...caller).call("GET", "/status")).status;

  async function timed(work: () => Promise<unknown>): Promise<number> {
    const start = performance.now();
    await work();
    return performance.now() - start;
  }

  test("a hash admits its secret, and neither another nor the hash itself", async () => {
    const right = [basic("hashed", "pass: wörd"), "Bearer t0ken"];
    const wrong = [
      basic("hashed", "pass"),
      basic("hashed", USERS[3]!.passwordHash!),
      basic("cron", "t0ken"),
      "Bearer t0ke",
    ];
    expect(await Promise.all([...right, ...wrong].map((header) => statusOf(header)))).toEqual([
      200, 200, 401, 401, 401, 401,
    ]);
  });

  test("a right password is hashed once, however many requests bring it", async () => {
    const login = () => statusOf(basic("hashed", "pass: wörd"), "192.0.2.2");
    let hashes = 0;
    const hook = createHook({ init: (_id, type) => void (hashes += Number(type === "SCRYPTREQUEST")) }).enable();
    onTestFinished(() => void hook.disable());
    expect(new Set(await Promise.all(Array.from({ length: 20 }, login)))).toEqual(new Set([200]));
    for (let i = 0; i < 10; i++) await login();
    expect(hashes).toBe(1);
  });

  test("a hash that is malformed, or an empty secret, is refused", () => {
    expect(() => configFromObject({ server: { users: [{ name: "a", passwordHash: "plain" }] } })).toThrow(
      "thaw hash-secret",
    );
    expect(() => hashSecret("")).toThrow("standard input");
  });

  test("guesses are checked two a second, and hold up nobody else", async () => {
    const guesser = "192.0.2.3";
    await statusOf(basic("admin", "root"), guesser);
    const statuses: unknown[] = [];
    const guessing = timed(() =>
      Promise.all(
        Array.from({ length: 20 }, async (_, i) => statuses.push(await statusOf(basic("admin", `guess${i}`), guesser))),
      ),
    );
    await until(() => statuses.includes(429));
    const others = [
      statusOf(basic("admin", "root"), "192.0.2.4"),
      statusOf(basic("ann", "a"), guesser),
      statusOf(basic("admin", "root"), guesser),
    ];
    expect(await Promise.all(others)).toEqual([200, 200, 200]);
    expect(statuses.length).toBeLessThan(20);
    const elapsedMs = await guessing;
    const checked = statuses.filter((status) => status === 401).length;
    expect(checked).toBeGreaterThanOrEqual(8);
    expect(elapsedMs).toBeGreaterThan(checked * 490);
  });
});
