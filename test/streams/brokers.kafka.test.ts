// Every Kafka message is there exactly once. The brokers are librdkafka's own, for tests.
import { text } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { until, untilTogether, useCluster, type Node } from "../support/cluster.ts";
import { metricsIn } from "../support/daemon.ts";
import { killAtEachWrite } from "../support/stream-faults.ts";
import { messageOf, startTestBroker, SUPERVISORS, supervisorSpec } from "../support/supervisors.ts";

const broker = await startTestBroker();
afterAll(() => broker.close());
const { bucket, start, hold } = await useCluster(1000);

const stream = { commitMs: 20, lagEveryMs: 200, quietMs: 200, gracePeriod: "PT0.5S" };

/** Each call to `more` adds messages with the next numbers to every partition. */
function topicOf(name: string) {
  let count = 0;
  return {
    async more(options: string[] = []) {
      const partitions = [0, 1, 2, 3].map((partition) => ({ partition, values: [count++, count++].map(messageOf) }));
      await Promise.all(partitions.map(({ partition, values }) => broker.produce(name, partition, values, options)));
    },
    async expectAllOnce(node: Node) {
      const offsets = async () =>
        Object.values<number>((await node.get(`${SUPERVISORS}/${name}/status`)).payload.currentOffsets);
      await until(async () => (await offsets()).reduce((sum, offset) => sum + offset, 0) === count);
      expect((await node.sql(`SELECT n FROM ${name} ORDER BY n`)).flat()).toEqual(
        Array.from({ length: count }, (_, n) => n),
      );
    },
  };
}

const metricOf = async (node: Node, name: string) =>
  metricsIn(await text(await node.send("GET", "/metrics"))).get(name)!;

test("a supervisor survives a kill before and after it writes a segment or a commit", async () => {
  const topic = topicOf("killed");
  await topic.more(["-z", "gzip"]);
  const node = await killAtEachWrite(
    bucket,
    ["segment", "stream"],
    { deepStorage: bucket.config("killed"), stream },
    async (own) => {
      await own.post(SUPERVISORS, supervisorSpec("killed", broker.address)).catch(() => {});
      await topic.more();
    },
  );
  await topic.expectAllOnce(node);
});

test("a cluster shares the partitions, and a paused node that wakes after the takeover adds nothing twice", async () => {
  const nodes = await Promise.all([start({ stream }), start({ stream })]);
  await untilTogether(nodes);
  // With four partitions, one node may happen to get all. Among several topics, each node gets some.
  const topics = ["a", "b", "c", "d", "e"].map((suffix) => ({
    name: `shared_${suffix}`,
    ...topicOf(`shared_${suffix}`),
  }));
  const more = () => Promise.all(topics.map((topic) => topic.more()));
  const expectAllOnce = (node: Node) => Promise.all(topics.map((topic) => topic.expectAllOnce(node)));
  await more();
  for (const { name } of topics) await nodes[0].post(SUPERVISORS, supervisorSpec(name, broker.address));
  await expectAllOnce(nodes[1]);
  const rowsOf = (node: Node) => metricOf(node, "thaw_stream_rows_total");
  await until(async () => (await rowsOf(nodes[0])) + (await rowsOf(nodes[1])) === 40);
  expect(Math.min(await rowsOf(nodes[0]), await rowsOf(nodes[1]))).toBeGreaterThan(0);

  // Rows over HTTP that are sent again to the other node are added once.
  const route = "/thaw/v1/datasources/posted/rows?producer=p&sequence=0";
  await nodes[0].post(route, messageOf(7));
  expect((await nodes[1].post(route, messageOf(7))).body).toMatchObject({ duplicate: true });
  expect(await nodes[1].sql("SELECT n FROM posted")).toEqual([[7]]);

  // The node is paused with messages read and not committed.
  const [paused, survivor] = nodes;
  const uploads = hold(({ method, key }) => method === "PUT" && key.includes("/segments/"));
  await more();
  await until(async () => (await metricOf(paused, "thaw_stream_pending_bytes")) > 0);
  paused.signal("SIGSTOP");
  uploads.release();
  await more();
  await expectAllOnce(survivor);

  paused.signal("SIGCONT");
  const before = await rowsOf(paused);
  await untilTogether(nodes);
  await until(async () => (await more()) && (await rowsOf(paused)) > before);
  await expectAllOnce(paused);
  await paused.stop("SIGTERM");
  await more();
  await expectAllOnce(survivor);
});
