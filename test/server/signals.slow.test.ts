// A real daemon process: its signals, its log, and TLS.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { builtFile } from "../../src/core/package-files.ts";
import { issueCertificate } from "../support/certificate.ts";
import { holdSegmentRequests, inlineTask, stallSegmentReads, TOTALS, totalsQuery } from "../support/clicks.ts";
import { basic, clientOf, TASK } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNode } from "../support/processes.ts";
import { CREDENTIALS } from "../support/s3-protocol.ts";
import { startS3Server } from "../support/s3-server.ts";
import { taskFor } from "../support/thaw.ts";

const MAIN = builtFile("src/cli/main.js");
const until = <T>(condition: () => T | Promise<T>) => vi.waitUntil(condition, { timeout: 120_000, interval: 20 });

async function startDaemon(settings: object = {}, folder = temporaryFolder()) {
  const s3 = await startS3Server();
  onTestFinished(() => s3.close());
  const deepStorage = { ...s3.config("signals"), retry: { stallMs: 600_000 } };
  const write = (content: object | string) =>
    writeFileSync(
      join(folder, "thaw.yaml"),
      typeof content === "string" ? content : stringify({ deepStorage, ...settings, ...content }),
    );
  write({});
  const process = startNode([MAIN, "serve", "--config", "thaw.yaml", "--port", "0"], folder);
  const entries = (msg: string) =>
    process.output.stderr
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((entry) => entry.msg.includes(msg));
  /** Sends the signal, and gives the next log entry with that message. */
  function signal(name: NodeJS.Signals, msg: string) {
    const seen = entries(msg).length;
    process.child.kill(name);
    return until(() => entries(msg)[seen]);
  }
  const { url } = await until(() => entries("listening")[0]);
  return { ...process, ...clientOf(() => url), url, s3, folder, write, entries, signal };
}

test("SIGTERM lets a query and a task finish, refuses new ones, and exits with 0", async () => {
  const daemon = await startDaemon({ server: { drainMs: 120_000 } });
  await daemon.runTask(inlineTask({ dataSource: "clicks" }));
  const { held, release } = holdSegmentRequests(daemon.s3);
  const query = daemon.post("/druid/v2", totalsQuery("clicks"));
  const { task } = (await daemon.post(TASK, inlineTask({ dataSource: "late" }))).body;
  await until(() => held.has("GET") && held.has("PUT"));

  expect(await daemon.signal("SIGTERM", "shutting down")).toMatchObject({ runningQueries: 1, runningTasks: 1 });
  expect(await daemon.call("GET", "/status/health")).toMatchObject({ status: 503 });
  expect(await daemon.post("/druid/v2", totalsQuery("clicks"))).toMatchObject({ status: 503 });
  expect(await daemon.get(`/thaw/v1/tasks/${task}`)).toMatchObject({ status: "running" });
  release();
  expect((await query).body).toEqual(TOTALS);
  expect((await daemon.exited).code).toBe(0);
  expect(daemon.entries("task succeeded").at(-1)).toMatchObject({ taskId: task });
});

test("work that outlasts server.drainMs is stopped and told why, even an engine that never returns", async () => {
  const engines = { unruly: join(import.meta.dirname, "unruly-engine.js") };
  const daemon = await startDaemon({ server: { drainMs: 100 }, engines });
  for (const dataSource of ["warm", "cold"]) await daemon.runTask(inlineTask({ dataSource }));
  await daemon.post("/druid/v2", totalsQuery("warm"));
  const stalled = stallSegmentReads(daemon.s3);
  const queries = [totalsQuery("cold"), { ...totalsQuery("warm"), queryType: "unruly", act: "spin" }];
  const answers = Promise.all(queries.map((query) => daemon.post("/druid/v2", query)));
  await stalled;
  await until(async () => (await daemon.get("/thaw/v1/status")).runningQueries === 2);
  daemon.child.kill("SIGTERM");
  for (const answer of await answers)
    expect(answer).toMatchObject({ status: 503, body: { errorMessage: expect.stringContaining("server.drainMs") } });
  expect((await daemon.exited).code).toBe(0);
});

test.skipIf(!existsSync("/dev/full"))("a log that cannot be written stops neither queries nor the exit", async () => {
  const child = spawn(process.execPath, [MAIN, "serve", "--port", "0"], {
    cwd: temporaryFolder(),
    env: {},
    stdio: ["ignore", "pipe", openSync("/dev/full", "w")],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [url] = /http:\S+/.exec(String(await once(child.stdout!, "data")))!;
  expect((await clientOf(() => url).post("/druid/v2/sql", { query: "SELECT 1 AS n" })).body).toEqual([{ n: 1 }]);
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([0, null]);
});

test("a request that falls silent is closed, but not one that waits for its query", async () => {
  const daemon = await startDaemon();
  await daemon.runTask(inlineTask({ dataSource: "clicks" }));
  const { held, release } = holdSegmentRequests(daemon.s3);
  const waiting = daemon.post("/druid/v2", totalsQuery("clicks"));
  await until(() => held.has("GET"));
  const silent = connect(Number(new URL(daemon.url).port), "127.0.0.1").resume();
  silent.write("POST /druid/v2 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{");
  await once(silent, "close");
  release();
  expect((await waiting).body).toEqual(TOTALS);
});

test("SIGHUP applies a good file, names what needs a restart, and survives a bad one", async () => {
  const daemon = await startDaemon();
  const cacheLimit = async () =>
    /^thaw_cache_max_bytes (\d+)/m.exec(await text(await daemon.send("GET", "/metrics")))![1];
  daemon.write({ cache: { maxBytes: "1MB" }, dataDir: "elsewhere" });
  expect(await daemon.signal("SIGHUP", "need a restart")).toMatchObject({ needRestart: ["dataDir"] });
  expect(daemon.entries("settings reloaded")).toMatchObject([{ changed: ["cache.maxBytes"] }]);
  expect(await cacheLimit()).toBe("1000000");

  daemon.write({ cache: { maxBytes: "2MB" }, query: { timeot: 1 } });
  expect((await daemon.signal("SIGHUP", "not reloaded")).cause).toContain('did you mean "query.timeout"');
  expect(await cacheLimit()).toBe("1000000");
});

test("no secret reaches the log, an error, a status page or `thaw config`", async () => {
  const users = [
    { name: "admin", password: "secret-password", role: "read-write" },
    { name: "cron", token: "secret-token" },
  ];
  const daemon = await startDaemon({
    server: { users },
    log: { level: "debug" },
    ingest: { allowedBuckets: ["thaw"] },
  });
  const admin = clientOf(() => daemon.url, { authorization: basic("admin", "secret-password") });
  const shown: unknown[] = [];
  await admin.runTask(inlineTask({ dataSource: "clicks" }));
  daemon.s3.intercept(({ key }) =>
    key.includes("/segments/") ? { type: "error", status: 403, code: "AccessDenied" } : undefined,
  );
  shown.push(await admin.post("/druid/v2", totalsQuery("clicks", { queryId: "denied" })));
  for (const authorization of [basic("admin", "secret-typo"), basic("secret-password", ""), "Bearer secret-typo"])
    shown.push(await daemon.call("GET", "/status", { headers: { authorization } }));
  const properties = { accessKeyId: "id", secretAccessKey: "secret-in-a-task" };
  for (const task of [
    taskFor({ type: "s3", uris: ["s3://thaw/absent.json"], properties }, { dataSource: "a" }),
    taskFor({ type: "s3", uris: ["s3://id:secret-in-a-url@thaw/absent.json"] }, { dataSource: "a" }),
    { type: "ingest", dataSource: "a", files: ["s3://id:secret-in-a-url@thaw/absent.json"] },
  ]) {
    const answer = await admin.post(TASK, task);
    shown.push(answer, answer.status === 200 && (await admin.taskOutcome(answer.body.task)));
  }
  for (const path of ["/status", "/metrics", "/thaw/v1/status", "/thaw/v1/tasks", "/thaw/v1/queries/denied"])
    shown.push(await text(await admin.send("GET", path)));
  const printed = await startNode([MAIN, "config", "--config", "thaw.yaml"], daemon.folder).exited;
  expect(printed.stdout).toMatch(/^server\.users +thaw\.yaml +.*"name":"cron","token":"\*\*\*"/m);

  daemon.write({ server: { users: [{ name: "cron", token: "secret-new" }] } });
  await daemon.signal("SIGHUP", "settings reloaded");
  daemon.write("server: { users: [{ name: a, password: *secret-alias }] }");
  await daemon.signal("SIGHUP", "not reloaded");
  daemon.child.kill("SIGTERM");
  shown.push(printed, await daemon.exited);

  expect(daemon.entries("query failed")).toMatchObject([{ queryId: "denied", user: "admin" }]);
  expect(daemon.entries("request refused")).toHaveLength(3);
  const secrets = new RegExp(
    `.{0,80}(secret-\\w|${CREDENTIALS.secretAccessKey}|${basic("admin", "secret-password").slice(6)})`,
    "g",
  );
  expect(JSON.stringify(shown).match(secrets)).toBeNull();
});

test("TLS is served, and SIGHUP takes a renewed certificate but not a broken one", async () => {
  const folder = temporaryFolder();
  const first = issueCertificate(folder);
  const daemon = await startDaemon({ server: { tls: { certFile: "cert.pem", keyFile: "key.pem" } } }, folder);
  const health = (ca: Buffer) =>
    new Promise((resolve, reject) =>
      request(`${daemon.url}/status/health`, { ca, agent: false }, (response) => resolve(text(response)))
        .on("error", reject)
        .end(),
    );
  expect(await health(first)).toBe("true");

  const second = issueCertificate(folder);
  await daemon.signal("SIGHUP", "settings reloaded");
  expect(await health(second)).toBe("true");
  await expect(health(first)).rejects.toThrow("certificate");

  writeFileSync(join(folder, "cert.pem"), first);
  expect((await daemon.signal("SIGHUP", "not reloaded")).cause).toContain("server.tls: cannot use");
  expect(await health(second)).toBe("true");
});
