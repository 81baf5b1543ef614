// Kills a streaming daemon at each kind of write to its bucket.
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import type { S3Request, S3Server } from "./buckets.ts";
import { startDaemon, type Node } from "./cluster.ts";

const putTo = (part: string) => (request: S3Request) => request.method === "PUT" && request.key.includes(part);
const entryOf = (kind: string) => (request: S3Request, body: Buffer) =>
  putTo("/log/commits/")(request) && body.includes(kind);

/** A streaming node's writes. An entry is MessagePack, in which its kind stands as plain text. */
const WRITES = {
  segment: putTo("/segments/"),
  stream: entryOf("stream"),
  head: putTo("/head"),
  merge: entryOf("merge"),
  delete: ({ method, query }: S3Request) => method === "DELETE" || query.has("delete"),
  erase: entryOf("erase"),
};

export const EVERY_WRITE = Object.keys(WRITES) as (keyof typeof WRITES)[];

/**
 * Runs a daemon for each of the writes, and kills it there: once before the store has the write, and once after. `feed` is
 * called again and again to give the daemon rows. Returns a last daemon, which has been fed once.
 */
export async function killAtEachWrite(
  bucket: S3Server,
  writes: typeof EVERY_WRITE,
  config: object,
  feed: (node: Node) => Promise<void>,
): Promise<Node> {
  onTestFinished(() => bucket.intercept());
  async function start(): Promise<Node> {
    const node = await startDaemon(config);
    onTestFinished(() => node.stop());
    return node;
  }
  for (const write of writes)
    for (const isStored of [false, true]) {
      const node = await start();
      bucket.intercept(async (request, body) => {
        if (!WRITES[write](request, body)) return undefined;
        await node.stop();
        return isStored ? undefined : { type: "reset" };
      });
      for (; node.isAlive(); await sleep(10)) await feed(node);
      await node.stop();
      bucket.intercept();
    }
  const node = await start();
  await feed(node);
  return node;
}
