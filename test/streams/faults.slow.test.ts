// Every acknowledged row is there exactly once, whatever happens to a daemon or its store.
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startBucket, type Fault } from "../support/buckets.ts";
import { EVERY_WRITE, killAtEachWrite } from "../support/stream-faults.ts";
import { jsonLines, openThaw } from "../support/thaw.ts";

const bucket = await startBucket();
afterAll(() => bucket.close());

const stream = { commitMs: 0, quietMs: 200, gracePeriod: "PT0.1S" };
const rowOf = (n: number) => ({ time: "2025-03-01T12:00:00Z", n });
const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

test("a producer's requests survive a kill before and after each kind of write", async () => {
  const deepStorage = bucket.config(randomUUID());
  let sequence = 0;
  const node = await killAtEachWrite(bucket, EVERY_WRITE, { deepStorage, stream }, async (own) => {
    const route = `/thaw/v1/datasources/events/rows?producer=p&sequence=${sequence}`;
    const answer = await own
      .post(route, jsonLines([rowOf(2 * sequence), rowOf(2 * sequence + 1)]))
      .catch(() => undefined);
    if (answer === undefined) return;
    expect(answer.status).toBe(200);
    sequence++;
  });
  expect((await node.sql("SELECT n FROM events ORDER BY n")).flat()).toEqual(upTo(2 * sequence));
  expect(await node.runTask({ type: "verify" })).toMatchObject({ status: "SUCCESS" });
});

test("two processes' writers, merges and erasures survive a failing store", async () => {
  const deepStorage = { ...bucket.config(randomUUID()), retry: { attempts: 1 } };
  const nodes = [await openThaw({ deepStorage, stream }), await openThaw({ deepStorage, stream })];
  const faults: Fault[] = [
    { type: "lostResponse" },
    { type: "reset" },
    { type: "error", status: 500, code: "InternalError" },
  ];
  const draws = fc.sample(fc.noBias(fc.nat(19)), { seed: 1, numRuns: 997 });
  let requests = 0;
  bucket.intercept(() => faults[draws[requests++ % draws.length]!]);
  onTestFinished(() => bucket.intercept());

  // The writers keep in step, so that they contend for the log to the end.
  const writers = nodes.map((thaw) => thaw.writer("events"));
  for (let n = 0; n < 80; n += 2) {
    for (const [half, writer] of writers.entries()) writer.write(rowOf(n + half));
    await Promise.all(writers.map((writer) => writer.flush()));
  }
  await Promise.all(nodes.map((thaw) => thaw.close()));
  bucket.intercept();
  await using reader = await openThaw({ deepStorage });
  expect((await reader.sql("SELECT n FROM events ORDER BY n")).map(({ n }) => n)).toEqual(upTo(80));
  await reader.submit({ type: "verify" }).result;
});
