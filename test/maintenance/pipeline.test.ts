// A daily pipeline's mishaps, through the library, in this process and on a daemon.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Thaw } from "../../src/index.ts";
import { connectThaw } from "../support/connect.ts";
import { jsonLines, openThaw, taskFor } from "../support/thaw.ts";

const day = (number: number): string => `2025-01-0${number}/P1D`;
const rowsOn = (number: number, ...values: number[]) =>
  values.map((n) => ({ time: `2025-01-0${number}T12:00:00Z`, n }));

describe.each([
  ["in this process", openThaw],
  ["on a daemon", connectThaw],
])("%s", (_name, open) => {
  let thaw: Thaw;
  let count = 0;
  beforeAll(async () => void (thaw = await open()));
  afterAll(() => thaw.close());

  function newTable() {
    const dataSource = `t${++count}`;
    const start = (rows: Iterable<object> | AsyncIterable<object>, options: object = {}) =>
      thaw.submit({ type: "ingest", dataSource, rows, segmentGranularity: "day", ...options });
    const run = (type: string, options: object = {}): Promise<any> =>
      thaw.submit({ type: type as "drop", dataSource, ...options }).result;
    const values = async () =>
      (await thaw.sql<{ n: number }>(`SELECT n FROM ${dataSource} ORDER BY n`)).map(({ n }) => n);
    return { dataSource, start, load: (rows: object[], options?: object) => start(rows, options).result, run, values };
  }

  test("a caller may reuse all that it has submitted", async () => {
    const { dataSource, start, values } = newTable();
    const [buffer, set, map] = [rowsOn(6, 1, 2), new Set(rowsOn(6, 3)), new Map([["a", rowsOn(6, 4)[0]!]])];
    const reused = { time: new Date("2025-01-06T12:00:00Z"), n: 5 };
    const columnTypes = { n: "long" };
    const jobs = [start(buffer, { columnTypes }), start(set), start(map.values()), start([reused])];
    [buffer.length, reused.n, columnTypes.n] = [0, 99, "string"];
    reused.time.setUTCFullYear(1999);
    for (const collection of [set, map]) collection.clear();
    await Promise.all(jobs.map(({ result }) => result));
    expect(await values()).toEqual([1, 2, 3, 4, 5]);

    const wanted = [1, 5];
    const answer = thaw.sql(`SELECT SUM(n) s FROM ${dataSource} WHERE SCALAR_IN_ARRAY(n, ?) AND __time > '2025'`, [
      wanted,
    ]);
    wanted.length = 1;
    expect(await answer).toEqual([{ s: 6 }]);
    const filter = { type: "equals", column: "n", matchValueType: "LONG", matchValue: 1 };
    const request = { type: "delete" as const, dataSource, filter };
    const deletion = thaw.submit(request);
    [filter.matchValue, request.dataSource] = [2, "other"];
    await deletion.result;
    expect(await values()).toEqual([2, 3, 4, 5]);
  });

  test.each(["day", "month"])(
    "a late row does not replace its day, in segments of a %s",
    async (segmentGranularity) => {
      const { dataSource, load, values } = newTable();
      await load([...rowsOn(5, 1, 2, 3, 4, 5), ...rowsOn(6, 6, 7, 8)], { segmentGranularity });
      const late = [...rowsOn(6, 9), ...rowsOn(7, 10)];
      const refusal = /is required, because .* leave 2025-01-06\/2025-01-07 with 1 .* of the 3 /;
      for (const dryRun of [true, false]) await expect(load(late, { replace: true, dryRun })).rejects.toThrow(refusal);
      const spec = taskFor(
        { type: "inline", data: jsonLines(late) },
        { dataSource, timestampSpec: { column: "time" } },
      );
      await expect(thaw.submit(spec).result).rejects.toThrow(refusal);
      await load([...rowsOn(6, 11, 12), ...rowsOn(7, 13)], { replace: true });
      expect(await values()).toEqual([1, 2, 3, 4, 5, 11, 12, 13]);
      await load([...rowsOn(5, 14), ...rowsOn(6, 15)], { replace: true, interval: "2025-01-05/P2D" });
      expect(await values()).toEqual([13, 14, 15]);
    },
  );

  test.each([false, true])("an id stands for its input while the rows are there (replace: %s)", async (replace) => {
    const { dataSource, load, run, values } = newTable();
    const options = { id: `${dataSource}-jan6`, replace };
    const { version } = await load(rowsOn(6, 1, 2), options);
    await load([...rowsOn(6, 3), ...rowsOn(7, 4)]);
    await run("compact");
    await run("vacuum", { gracePeriod: "PT0S", force: true });
    expect(await load(rowsOn(6, 1, 2), options)).toMatchObject({ duplicate: true, version });
    await expect(load(rowsOn(6, 1, 5), options)).rejects.toThrow("from other input");
    await expect(load(rowsOn(6, 1, 2), { ...options, timeZone: "Asia/Tokyo" })).rejects.toThrow("other options");
    expect(await values()).toEqual([1, 2, 3, 4]);

    await run("drop", { interval: day(6) });
    await run("restore");
    expect(await load(rowsOn(6, 1, 2), options)).toMatchObject({ duplicate: true });
    await run("drop", { interval: day(6) });
    expect(await load(rowsOn(6, 1, 2), options)).toMatchObject({ duplicate: false });
    expect(await load(rowsOn(6, 1, 2), options)).toMatchObject({ duplicate: true });
    expect(await values()).toEqual([1, 2, 4]);
  });

  test("an id is refused once its rows are changed in part, or replaced", async () => {
    const { dataSource: id, load, run, values } = newTable();
    const rows = [...rowsOn(6, 1, 2), ...rowsOn(7, 3)];
    await load(rows, { id });
    for (const [type, options] of [
      ["drop", { interval: day(6) }],
      ["delete", { where: "n = 1" }],
    ] as const) {
      const { version: commit } = await run(type, options);
      await expect(load(rows, { id })).rejects.toThrow(`the ${type} in commit ${commit} has since changed`);
      await run("restore", { commit });
      expect(await load(rows, { id })).toMatchObject({ duplicate: true });
    }
    await load(rowsOn(6, 4), { replace: true, interval: "2025-01-06/P2D" });
    await expect(load(rows, { id })).rejects.toThrow("the replace in commit");
    expect(await values()).toEqual([4]);
  });

  test("an append and a delete are in the history, and can be undone", async () => {
    const { dataSource, load, run, values } = newTable();
    const startedAt = Date.now() - 1000;
    await load(rowsOn(6, 1, 2, 3), { id: dataSource });
    const twice = await load(rowsOn(6, 1, 2, 3));
    await load(rowsOn(6, 4));
    await run("restore", { commit: twice.version });
    expect(await values()).toEqual([1, 2, 3, 4]);
    const deletion = await run("delete", { where: "n > ? AND __time > ?", parameters: [1, new Date(0)] });
    await load(rowsOn(6, 5));
    expect(await values()).toEqual([1, 5]);
    await run("restore", { commit: deletion.version });
    expect(await values()).toEqual([1, 2, 3, 4, 5]);
    for (const { version: commit } of [twice, deletion])
      await expect(run("restore", { commit })).rejects.toThrow("is left to undo");

    const { commits } = await run("history");
    expect(commits.toReversed()).toMatchObject([
      {
        kind: "append",
        rowsAdded: 3,
        id: dataSource,
        intervals: ["2025-01-06T00:00:00.000Z/2025-01-07T00:00:00.000Z"],
      },
      { kind: "append", rowsAdded: 3, id: null, commit: twice.version },
      { kind: "append", rowsAdded: 1 },
      { kind: "restore", rowsRemoved: 3, undoes: twice.version },
      { kind: "delete", rowsAdded: 0, rowsRemoved: 3 },
      { kind: "append", rowsAdded: 1 },
      { kind: "restore", rowsAdded: 4, rowsRemoved: 1, undoes: deletion.version },
    ]);
    expect(Date.parse(commits[0].time)).toBeGreaterThan(startedAt);
    expect((await run("history", { limit: 2, before: deletion.version })).commits).toEqual(commits.slice(3, 5));
    await expect(run("history", { dataSource: "missing" })).rejects.toMatchObject({ code: "notFound" });
  });

  test("a stalled stream lets other ingestions pass, which say that they wait", async () => {
    const { dataSource, start, values } = newTable();
    let resume = () => {};
    async function* stalling() {
      yield* rowsOn(6, 1);
      await new Promise<void>((resolve) => (resume = resolve));
      yield* rowsOn(6, 2);
    }
    const stalled = start(stalling(), { replace: true, id: dataSource });
    await sleep(100);
    const later = start(rowsOn(6, 3));
    await expect.poll(() => later.stats.waitingFor).toBe(dataSource);
    await later.result;
    expect([stalled.status, later.stats.waitingFor]).toEqual(["running", null]);
    resume();
    // The replace was submitted first, so it must not take the rows of the job that passed it.
    await expect(stalled.result).rejects.toMatchObject({ code: "conflict" });
    expect(await values()).toEqual([3]);
  });
});
