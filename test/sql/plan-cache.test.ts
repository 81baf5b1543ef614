// A statement that is repeated must see all that has changed since it was planned.
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openThaw } from "../support/thaw.ts";

let thaw;
beforeAll(async () => (thaw = await openThaw()));
afterAll(() => thaw.close());

const add = (dataSource: string, row: object) =>
  thaw.submit({ type: "ingest", dataSource, rows: [{ __time: "2024-03-01T00:00:00Z", ...row }] }).result;

test("new rows, new columns and a dropped table", async () => {
  const all = async () => (await thaw.sql("SELECT * FROM grown ORDER BY a")).map(({ __time, ...row }) => row);
  await add("grown", { a: 1 });
  expect(await all()).toEqual([{ a: 1 }]);
  await add("grown", { a: 2 });
  expect(await all()).toEqual([{ a: 1 }, { a: 2 }]);
  await add("grown", { a: 3, b: "x" });
  expect((await all()).map(({ b }) => b)).toEqual([null, null, "x"]);
  await thaw.submit({ type: "drop", dataSource: "grown" }).result;
  await expect(all()).rejects.toThrow(/"grown" not found/);
});

test("the clock, parameters and metadata", async () => {
  const one = async (text: string, parameters: unknown[] = []) => (await thaw.sql(text, parameters))[0].x;
  const now = () => one("SELECT TIMESTAMP_TO_MILLIS(CURRENT_TIMESTAMP) AS x");
  const before = await now();
  await setTimeout(5);
  expect(await now()).toBeGreaterThan(before);
  expect([await one("SELECT ? AS x", [1]), await one("SELECT ? AS x", [2])]).toEqual([1, 2]);
  const listed = () => one("SELECT COUNT(*) AS x FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME = 'later'");
  expect(await listed()).toBe(0);
  await add("later", { a: 1 });
  expect(await listed()).toBe(1);
});
