// How far a supervisor reads ahead of its commits.
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Reading } from "../../src/ingest/stream/kafka/reading.ts";

test("a reading waits for its last commit while the node's other streams hold much", async () => {
  const commits: (() => void)[] = [];
  const hub = { pendingBytes: 200 << 20, submit: () => new Promise<void>((resolve) => commits.push(resolve)) };
  const place = { topic: "clicks", partition: 0 };
  const client = { poll: async () => [{ ...place, offset: commits.length, value: Buffer.from("{}") }] };
  const parts = { client, hub, record: {}, stream: { messageFormat: { envelope: null } }, onCommit() {} };
  const reading = new Reading(parts as any, [{ ...place, offset: 0 }]);
  await reading.step();
  const second = reading.step();
  await setImmediate();
  expect(commits).toHaveLength(1);
  commits[0]!();
  await second;
  expect(commits).toHaveLength(2);
});
