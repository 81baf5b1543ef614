// The work that nobody asks for is done by one node of a cluster, and by another once that one has gone.
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { isSegmentWrite, until, untilTogether, useCluster, type Node } from "../support/cluster.ts";
import { metricsIn } from "../support/daemon.ts";
import { jsonLines } from "../support/thaw.ts";

const cluster = await useCluster(10_000);

const compactionsOf = async (node: Node) =>
  metricsIn(await text(await node.send("GET", "/metrics"))).get("thaw_compactions_total")!;

test("one node compacts a datasource and one vacuums, and the one that stays does both", async () => {
  const config = { stream: { commitMs: 0, quietMs: 1000 }, maintenance: { vacuumEveryMs: 200 } };
  const nodes = await Promise.all([cluster.start(config), cluster.start(config)]);
  await untilTogether(nodes);

  /** Streams two segments through `node`, and gives how many more are written until they are merged. */
  async function writesOfMerge(node: Node, day: string): Promise<number> {
    const writes = () => cluster.bucket.requests.filter(isSegmentWrite).length;
    const before = writes();
    for (const n of [1, 2]) await node.post("/thaw/v1/datasources/events/rows", jsonLines([{ time: day, n }]));
    const segments = () => node.sql(`SELECT num_rows FROM sys.segments WHERE "start" LIKE '${day}%'`);
    await until(async () => String(await segments()) === "2");
    return writes() - before - 2;
  }

  /** The nodes that run the next few vacuums. */
  async function vacuumingNodes(asked: Node): Promise<string[]> {
    const vacuums = async (): Promise<any[]> =>
      (await asked.get("/thaw/v1/tasks")).filter(({ type }: any) => type === "vacuum");
    const earlier = new Set((await vacuums()).map(({ id }) => id));
    const later = await until(async () => {
      const found = (await vacuums()).filter(({ id }) => !earlier.has(id));
      return found.length >= 4 && found;
    });
    return [...new Set(later.map(({ node }) => node))];
  }

  expect(await writesOfMerge(nodes[0], "2025-01-01")).toBe(1);
  const vacuuming = await vacuumingNodes(nodes[0]);
  expect(vacuuming).toHaveLength(1);
  expect((await Promise.all(nodes.map(compactionsOf))).sort((a, b) => a - b)).toEqual([0, 1]);

  const [leaving, staying] = nodes[0].id === vacuuming[0] ? nodes : [nodes[1], nodes[0]];
  await leaving.stop("SIGTERM");
  await untilTogether([staying]);
  expect(await vacuumingNodes(staying)).toEqual([staying.id]);
  expect(await writesOfMerge(staying, "2025-01-02")).toBe(1);
});
