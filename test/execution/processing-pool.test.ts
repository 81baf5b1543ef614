// Which tasks get an actor when, and how ready rows are shared out among actors.
import { join } from "node:path";
import fc from "fast-check";
import pino from "pino";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { startProcessingPool } from "../../src/execution/processing-pool.ts";
import { shardSize } from "../../src/execution/shard-size.ts";

const modulePath = join(import.meta.dirname, "../engine/gate-engine.js");

afterEach(() => void vi.useRealTimers());

async function startPool(keepsSpare) {
  const logger = pino({ enabled: false });
  const pool = await startProcessingPool({
    threads: 1,
    arenaBytes: 2 ** 24,
    cacheBytes: 0,
    keepsSpare,
    logger,
  });
  onTestFinished(() => pool.close());
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  /** Starts a task of a query, which lasts until it is let through. */
  function hold(signal) {
    const gate = new Int32Array(new SharedArrayBuffer(4));
    const sink = { kind: "custom", engine: "gate", modulePath, fields: { gate }, granularity: { type: "all" } };
    const message = { task: "spec", given: { sink }, canceled: new Int32Array(1) };
    const reply = pool.run(message as any, { priority: 0, signal });
    return async () => {
      Atomics.store(gate, 0, 1);
      Atomics.notify(gate, 0);
      return (await reply).ran.thread;
    };
  }
  return { pool, hold };
}

const newQuery = () => new AbortController().signal;

test("a quick query passes a slow task on the spare actor, and the slow query's next task does not", async () => {
  const { pool, hold } = await startPool(true);
  const heavy = newQuery();
  const [first, second, quick] = [hold(heavy), hold(heavy), hold(newQuery())];
  expect(pool.status()).toMatchObject({ busy: 1, waiting: 2 });
  await vi.advanceTimersByTimeAsync(25);
  expect(pool.status()).toMatchObject({ busy: 2, waiting: 1 });
  const spare = await quick();
  expect(pool.status()).toMatchObject({ busy: 1, waiting: 1 });
  const regular = await first();
  expect([await second(), spare === regular]).toEqual([regular, false]);
});

test("a pool that keeps no spare lets a quick query wait", async () => {
  const { pool, hold } = await startPool(false);
  const [slow, quick] = [hold(newQuery()), hold(newQuery())];
  await vi.advanceTimersByTimeAsync(500);
  expect(pool.status()).toMatchObject({ busy: 1, waiting: 1 });
  expect(await slow()).toBe(await quick());
});

test("a shard is an even share of what is ready, to within the least cut", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 2_000_000 }), { minLength: 1, maxLength: 7 });
  const property = fc.property(sizes, fc.integer({ min: 2, max: 8 }), (drawn, idle) => {
    const total = (some) => some.reduce((sum, size) => sum + size, 0);
    fc.pre(total(drawn) / idle >= 65_536);
    const { count, leftRows } = shardSize(drawn, idle, false);
    expect(leftRows).toBeLessThan(drawn[count - 1]);
    expect(Math.abs(total(drawn.slice(0, count)) - leftRows - total(drawn) / idle)).toBeLessThan(131_072);
    expect(shardSize(drawn, idle, true).leftRows).toBe(0);
  });
  fc.assert(property, { seed: 8, numRuns: 2000 });
});
