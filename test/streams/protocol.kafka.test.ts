// A daemon and the real client, against the server in kafka-server.ts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { issueCertificate } from "../support/certificate.ts";
import { startDaemon, until, type Node } from "../support/cluster.ts";
import { metricsIn } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startKafkaServer } from "../support/kafka-server.ts";
import { startNode } from "../support/processes.ts";
import { messageOf, SUPERVISORS, supervisorSpec } from "../support/supervisors.ts";

let kafka: Awaited<ReturnType<typeof startKafkaServer>>;
let node: Node;

beforeAll(async () => {
  process.env.KAFKA_JAAS =
    'org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="s3\\"cret";';
  process.env.KAFKA_WRONG = "guess";
  kafka = await startKafkaServer();
  node = await startDaemon({ stream: { commitMs: 20, lagEveryMs: 100 } });
});
afterAll(() => node.stop().then(() => kafka.close()));

async function start(spec: object): Promise<void> {
  const { status, body } = await node.post(SUPERVISORS, spec);
  expect([status, body.errorMessage]).toEqual([200, undefined]);
  onTestFinished(() => node.post(`${SUPERVISORS}/${body.id}/terminate`).then(() => {}));
}

const statusOf = async (id: string) => (await node.get(`${SUPERVISORS}/${id}/status`)).payload;
const statusWhen = (id: string, isWanted: (status: any) => boolean) =>
  until(() => statusOf(id).then((status) => isWanted(status) && status));
const reached = (id: string, offsets: Record<string, number>) =>
  statusWhen(id, ({ currentOffsets }) =>
    Object.entries(offsets).every(([name, offset]) => currentOffsets[name] === offset),
  );
const numbersIn = async (name: string) => (await node.sql(`SELECT n FROM ${name} ORDER BY n`)).flat();

test("reads only committed transactions, over markers, gaps and tombstones", async () => {
  const partition = kafka.addPartition("committed");
  partition.append(messageOf(1));
  partition.begin();
  partition.append(messageOf(-1), messageOf(-2));
  partition.end("abort");
  partition.high += 10;
  partition.append({ key: "gone", value: null }, messageOf(2));
  partition.begin();
  partition.append(messageOf(3));
  await start(supervisorSpec("committed", kafka.address));
  await reached("committed", { 0: 16 });
  expect(await numbersIn("committed")).toEqual([1, 2]);

  partition.end("commit");
  expect(await reached("committed", { 0: 18 })).toMatchObject({
    aggregateLag: 0,
    rowStats: { processed: 3, thrownAway: 1, unparseable: 0 },
  });
  expect(await numbersIn("committed")).toEqual([1, 2, 3]);
});

test("starts at the end by default, and reads a new partition or topic from its start", async () => {
  const first = kafka.addPartition("late-a");
  kafka.addPartition("not-late-a").append(messageOf(-2));
  first.append(messageOf(-1));
  await start(
    supervisorSpec("late", kafka.address, {
      ioConfig: { topic: null, topicPattern: "late-.*", useEarliestOffset: null },
    }),
  );
  await reached("late", { "late-a:0": 1 });
  first.append(messageOf(1));
  kafka.addPartition("late-a").append(messageOf(2));
  kafka.addPartition("late-b").append(messageOf(3));
  await reached("late", { "late-a:0": 2, "late-a:1": 1, "late-b:0": 1 });
  expect(await numbersIn("late")).toEqual([1, 2, 3]);
});

test("waits for a topic that does not exist yet, and then misses none of it", async () => {
  await start(supervisorSpec("unborn", kafka.address, { ioConfig: { useEarliestOffset: false } }));
  expect((await statusWhen("unborn", ({ healthy }) => !healthy)).recentErrors[0].message).toMatch(/no topic unborn/);
  kafka.addPartition("unborn").append(messageOf(1));
  await reached("unborn", { 0: 1 });
  expect(await numbersIn("unborn")).toEqual([1]);
});

test("asks the brokers about its own topic alone, and reads several objects on one line of a message", async () => {
  kafka.addPartition("unrelated");
  const withBraces = JSON.stringify({ time: "2025-03-01", n: 5, text: "} {", nested: { a: {} } });
  kafka.addPartition("joined").append(messageOf(1) + messageOf(2), `${messageOf(3)} ${messageOf(4)}`, withBraces);
  await start(supervisorSpec("joined", kafka.address));
  await reached("joined", { 0: 3 });
  expect(await numbersIn("joined")).toEqual([1, 2, 3, 4, 5]);
  expect(kafka.describedTopics).not.toContain("unrelated");
});

test("keeps a bad message with its reason, and goes on", async () => {
  const partition = kafka.addPartition("sifted");
  partition.append(messageOf(1));
  await start(supervisorSpec("sifted", kafka.address));
  await reached("sifted", { 0: 1 });
  const [pretty, half] = [JSON.stringify(JSON.parse(messageOf(2)), null, 2), `${messageOf(-1)}\n{"n":-2}`];
  const mistyped = messageOf(0).replace("0}", '"text"}');
  partition.append(
    '{"time":',
    pretty,
    half,
    { value: Buffer.of(0xff) },
    mistyped,
    `${messageOf(3)}\n${messageOf(4)}\n`,
  );
  expect((await reached("sifted", { 0: 7 })).rowStats).toEqual({ processed: 4, thrownAway: 0, unparseable: 4 });
  expect(await numbersIn("sifted")).toEqual([1, 2, 3, 4]);
  const rejected = await node.get("/thaw/v1/datasources/sifted/rejected");
  expect(rejected.sort((a: any, b: any) => a.offset - b.offset)).toEqual([
    { topic: "sifted", partition: 0, offset: 1, value: '{"time":', reason: expect.stringMatching(/never closed/) },
    { topic: "sifted", partition: 0, offset: 3, value: half, reason: expect.stringMatching(/time field/) },
    { topic: "sifted", partition: 0, offset: 4, valueBase64: "/w==", reason: expect.stringMatching(/invalid JSON/) },
    { topic: "sifted", partition: 0, offset: 5, value: mistyped, reason: expect.stringMatching(/does not fit/) },
  ]);
  const metrics = metricsIn(await text(await node.send("GET", "/metrics")));
  expect(metrics.get('thaw_supervisor_rejected_total{supervisor="sifted"}')).toBe(4);
});

test("a discovered column of booleans takes them in later commits too", async () => {
  const partition = kafka.addPartition("flagged");
  await start(supervisorSpec("flagged", kafka.address));
  for (const [i, n] of [true, false].entries()) {
    partition.append(JSON.stringify({ time: "2025-03-01", n }));
    await reached("flagged", { 0: i + 1 });
  }
  expect(await numbersIn("flagged")).toEqual([0, 1]);
});

test("the kafka format gives the key, the headers and the timestamp, and the row's own fields outweigh them", async () => {
  const timestamp = Date.UTC(2025, 0, 2);
  kafka
    .addPartition("wrapped")
    .append(
      { key: "k1", headers: { env: "prod" }, timestamp, value: '{"n":1}' },
      { key: "k2", timestamp, value: '{"n":2,"kafka.key":"own"}' },
      { key: "k3", timestamp, value: null },
    );
  const inputFormat = {
    type: "kafka",
    valueFormat: { type: "json" },
    keyFormat: { type: "tsv", findColumnsFromHeader: false, columns: ["x"] },
    headerFormat: { type: "string" },
  };
  const dataSchema = { timestampSpec: { column: "kafka.timestamp", format: "millis" } };
  await start(supervisorSpec("wrapped", kafka.address, { ioConfig: { inputFormat }, dataSchema }));
  await reached("wrapped", { 0: 3 });
  expect(
    await node.sql('SELECT __time, n, "kafka.key", "kafka.header.env", "kafka.topic" FROM wrapped ORDER BY 3'),
  ).toEqual([
    ["2025-01-02T00:00:00.000Z", 1, "k1", "prod", "wrapped"],
    ["2025-01-02T00:00:00.000Z", null, "k3", null, "wrapped"],
    ["2025-01-02T00:00:00.000Z", 2, "own", null, "wrapped"],
  ]);
});

test("CSV goes through transforms, a filter, rollup and a projection", async () => {
  const rows = ["01:10,ann,1", '01:15,"open,9', "01:20,ann,2", "01:30,bot,4", "02:00,bob,8"];
  kafka.addPartition("rolled").append(...rows.map((row) => `2025-03-01T${row}`));
  const total = { type: "longSum", name: "total", fieldName: "total" };
  const dataSchema = {
    dimensionsSpec: { dimensions: ["user"] },
    transformSpec: {
      transforms: [{ type: "expression", name: "user", expression: "upper(user)" }],
      filter: { type: "not", field: { type: "selector", dimension: "user", value: "BOT" } },
    },
    metricsSpec: [{ ...total, fieldName: "n" }],
    granularitySpec: { queryGranularity: "hour", rollup: true },
    projections: [{ type: "aggregate", name: "byUser", groupingColumns: ["user"], aggregators: [total] }],
  };
  const inputFormat = { type: "csv", columns: ["time", "user", "n"] };
  await start(supervisorSpec("rolled", kafka.address, { ioConfig: { inputFormat }, dataSchema }));
  expect((await reached("rolled", { 0: 5 })).rowStats).toEqual({ processed: 3, thrownAway: 1, unparseable: 1 });
  expect(await node.sql("SELECT COUNT(*) FROM rolled")).toEqual([[2]]);
  const query = 'SELECT "user", SUM(total) FROM rolled GROUP BY 1 ORDER BY 1';
  const projected = await node.ask(
    { query, resultFormat: "array", context: { useProjection: "byUser" } },
    "/druid/v2/sql",
  );
  expect(projected.rows).toEqual([
    ["ANN", 3],
    ["BOB", 8],
  ]);
});

test("an offset that the broker has deleted stops the supervisor until it is reset", async () => {
  const [partition, busy] = [kafka.addPartition("deleted"), kafka.addPartition("deleted")];
  partition.append(messageOf(1));
  await start(supervisorSpec("deleted", kafka.address));
  await reached("deleted", { 0: 1 });
  expect((await node.post(`${SUPERVISORS}/deleted/suspend`)).body).toMatchObject({ type: "kafka", suspended: true });
  partition.append(messageOf(-1), messageOf(2));
  busy.append(messageOf(3));
  expect(await statusWhen("deleted", ({ aggregateLag }) => aggregateLag === 3)).toMatchObject({
    state: "SUSPENDED",
    latestOffsets: { 0: 3, 1: 1 },
    minimumLag: { 0: 2, 1: 1 },
  });
  partition.deleteBefore(2);
  await node.post(`${SUPERVISORS}/deleted/resume`);
  const { recentErrors } = await statusWhen("deleted", ({ detailedState }) => detailedState === "STOPPED");
  expect(recentErrors.at(-1).message).toMatch(/no longer has offset 1 of deleted:0, whose earliest is 2/);
  expect((await node.call("GET", `${SUPERVISORS}/deleted/health`)).status).toBe(503);
  expect(await node.sql("SELECT state, healthy, source FROM sys.supervisors WHERE supervisor_id = 'deleted'")).toEqual([
    ["UNHEALTHY_SUPERVISOR", 0, "deleted"],
  ]);

  const command = [join(PACKAGE_ROOT, "dist/src/cli/main.js"), "stream"];
  const run = (...args: string[]) => startNode([...command, ...args, "--url", node.url], node.dataDir).exited;
  expect((await run("status", "deleted")).stdout).toMatch(/STOPPED[^]*no longer has offset 1/);
  expect(await run("reset", "deleted", "--offset", "0=2")).toMatchObject({ code: 0 });
  await reached("deleted", { 0: 3, 1: 1 });
  expect(await numbersIn("deleted")).toEqual([1, 2, 3]);
});

test("a terminated supervisor's offsets stay, and a reset reads the topic again", async () => {
  const partition = kafka.addPartition("again");
  partition.append(messageOf(1));
  await start(supervisorSpec("again", kafka.address));
  await reached("again", { 0: 1 });
  await node.post(`${SUPERVISORS}/again/terminate`);
  expect(await node.get(SUPERVISORS)).toEqual([]);
  partition.append(messageOf(2));
  await start(supervisorSpec("again", kafka.address));
  await reached("again", { 0: 2 });
  expect(await numbersIn("again")).toEqual([1, 2]);
  await node.post(`${SUPERVISORS}/again/reset`);
  await reached("again", { 0: 2 });
  expect(await numbersIn("again")).toEqual([1, 1, 2, 2]);
});

test("TLS and SASL work, and a wrong password or an unknown certificate is named", async () => {
  const folder = temporaryFolder();
  const cert = issueCertificate(folder);
  const secure = await startKafkaServer({
    tls: { cert, key: readFileSync(join(folder, "key.pem")) },
    login: ["ann", 's3"cret'],
  });
  onTestFinished(() => secure.close());
  secure.addPartition("secure").append(messageOf(1));
  const trusting = { "ssl.truststore.type": "PEM", "ssl.truststore.location": join(folder, "cert.pem") };
  const specWith = (variables: object, others: object) =>
    supervisorSpec("secure", secure.address, {
      properties: {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "druid.dynamic.config.provider": { type: "environment", variables },
        ...others,
      },
    });
  const failure = async () => (await statusWhen("secure", ({ healthy }) => !healthy)).recentErrors[0].message;

  await start(specWith({ "sasl.password": "KAFKA_WRONG" }, { ...trusting, "sasl.username": "ann" }));
  expect(await failure()).toMatch(/wrong user or password/);
  await start(specWith({ "sasl.jaas.config": "KAFKA_JAAS" }, {}));
  expect(await failure()).toMatch(/certificate verify failed/);
  await start(specWith({ "sasl.jaas.config": "KAFKA_JAAS" }, trusting));
  await reached("secure", { 0: 1 });
  expect(await numbersIn("secure")).toEqual([1]);
  expect(node.log()).not.toContain("cret");
});
