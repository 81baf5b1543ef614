import { beforeAll, describe, expect, test } from "vitest";
import { MAX_BARS } from "../../src/server/console/data-sources.ts";
import { KEPT_QUERIES } from "../../src/server/console/query-log.ts";
import { stallSegmentReads } from "../support/clicks.ts";
import { counted, DAY_MS } from "../support/cold.ts";
import { clientOf } from "../support/daemon.ts";
import { daemonForTests, HOUR_MS, WIDE_ROWS } from "./daemon.ts";

const daemon = daemonForTests();
const { call, get, post } = clientOf(() => daemon.url);

const sql = (query: string, sqlQueryId?: string) => post("/druid/v2/sql", { query, context: { sqlQueryId } });
const traceOf = async (id: string) => get(`/thaw/v1/traces/${(await get(`/thaw/v1/queries?id=${id}`))[0].number}`);
const total = (items: any[], field: string): number => items.reduce((sum, item) => sum + item[field], 0);
const onDay = (day: number) => `FROM wide WHERE TIME_IN_INTERVAL(__time, '1970-01-0${day + 1}/P1D')`;

beforeAll(() => daemon.ingestWide("wide", 4));

describe("a trace", () => {
  test("has the reads that the store saw, with the bytes that were bridged, and each task on its thread", async () => {
    const { reads } = await counted(daemon.s3, () => sql(`SELECT SUM(a), SUM(c) ${onDay(0)}`, "cold"));
    const { spans, durationMs } = await traceOf("cold");
    const traced = spans.filter(({ kind }: any) => kind.startsWith("read"));
    expect(traced.map(({ kind }: any) => kind)).toEqual(["readHeader", "readRange"]);
    expect(traced.map(({ offset, bytes }: any) => ({ start: offset, end: offset + bytes }))).toEqual(
      reads.map(({ range }) => range),
    );
    // Columns a and c were wanted, and b, which is as large, lies between them.
    const { bytes, wantedBytes } = traced[1];
    expect(wantedBytes / bytes).toBeCloseTo(2 / 3, 2);

    const steps = ["readHeader", "plan", "readRange", "construct", "shard"].map((wanted) =>
      spans.find(({ kind }: any) => kind === wanted),
    );
    // Each step needs the one before, so the threads' clocks must agree for this to hold.
    const times = [0, ...steps.flatMap(({ start, end }) => [start, end]), durationMs];
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(steps[3].thread).toBe(steps[0].thread);
    expect(steps[4].thread).not.toBe(steps[3].thread);
  });

  test("of a warm query has no read", async () => {
    await sql(`SELECT SUM(a) ${onDay(0)}`);
    await sql(`SELECT SUM(a) ${onDay(0)}`, "warm");
    const kinds = (await traceOf("warm")).spans.map(({ kind }: any) => kind);
    expect(kinds).toContain("shard");
    expect(kinds.filter((kind: string) => kind.startsWith("read"))).toEqual([]);
  });
});

describe("segments", () => {
  test("are cached by as much as the store sent, and a restart does not forget it", async () => {
    const { bytes } = await counted(daemon.s3, () => sql(`SELECT SUM(b) ${onDay(1)}`));
    const listed = () => get(`/thaw/v1/segments?dataSource=wide&start=${DAY_MS}&end=${3 * DAY_MS}`);
    const expected = [
      { start: DAY_MS, end: 2 * DAY_MS, rows: WIDE_ROWS, cachedBytes: bytes },
      { start: 2 * DAY_MS, end: 3 * DAY_MS, rows: WIDE_ROWS, cachedBytes: 0 },
    ];
    expect(await listed()).toMatchObject({ total: 2, segments: expected, timeline: expected });
    await daemon.restart();
    expect((await counted(daemon.s3, listed)).value.segments).toMatchObject(expected);
    expect(daemon.s3.requests).toEqual([]);
  });

  test("come by the page, and in a bounded timeline that leaves none out", async () => {
    await daemon.publishHours("hours", 1001);
    const { total: count, timeline, segments } = await get("/thaw/v1/segments?dataSource=hours&page=20");
    expect([count, total(timeline, "segments"), total(timeline, "bytes")]).toEqual([1001, 1001, 100_100]);
    expect(timeline.length).toBeLessThanOrEqual(MAX_BARS);
    expect(segments).toMatchObject([{ start: 1000 * HOUR_MS }]);
    expect(await get("/thaw/v1/datasources")).toContainEqual({
      name: "hours",
      start: 0,
      end: 1001 * HOUR_MS,
      segments: 1001,
      rows: 2002,
      isExact: true,
      minTime: 0,
      maxTime: 1001 * HOUR_MS - 1,
      bytes: 100_100,
      cachedBytes: 0,
      columns: [{ name: "__time", sqlType: "TIMESTAMP" }],
    });
  });

  test("that cover all time span their rows", async () => {
    const rows = [{ __time: "2020-01-01" }, { __time: "2021-01-01" }];
    await daemon.ingest({ dataSource: "ever", granularitySpec: { segmentGranularity: "all" } }, rows);
    const { segments } = await get("/thaw/v1/segments?dataSource=ever");
    expect(segments).toMatchObject([{ start: Date.UTC(2020, 0), end: Date.UTC(2021, 0) + 1 }]);
  });

  test.each([
    ["/thaw/v1/segments", 400, "dataSource"],
    ["/thaw/v1/segments?dataSource=wide&start=soon", 400, "start"],
    ["/thaw/v1/segments?dataSource=wide&page=-1", 400, "page"],
    ["/thaw/v1/segments?dataSource=none", 404, '"none"'],
    ["/thaw/v1/traces/0", 404, "not among the last"],
    ["/console/..%2F..%2Fpackage.json", 404, "no route"],
  ])("%s is refused with %i", async (path, status, cause) =>
    expect(await call("GET", path)).toMatchObject({ status, body: { errorMessage: expect.stringContaining(cause) } }),
  );
});

describe("recent queries", () => {
  test("include native and refused ones, and keep only the start of a long one", async () => {
    const native = JSON.stringify({ queryType: "timeBoundary", dataSource: "wide" });
    await post("/druid/v2", native);
    await sql("SELECT nothing FROM wide");
    await sql(`SELECT 1 -- ${"x".repeat(100_000)}`, "long");
    expect((await get("/thaw/v1/queries")).slice(1, 3)).toMatchObject([
      {
        kind: "sql",
        id: null,
        text: "SELECT nothing FROM wide",
        status: "failed",
        error: expect.stringContaining("not found"),
      },
      { kind: "native", text: native, status: "succeeded", address: "127.0.0.1", user: null },
    ]);
    const { body, isBodyCut } = await traceOf("long");
    expect([body.length, isBodyCut]).toEqual([16_384, true]);
  });

  test("are bounded, but one that is running is never dropped", async () => {
    const stalled = stallSegmentReads(daemon.s3);
    const slow = sql(`SELECT SUM(a) ${onDay(3)}`, "slow");
    await stalled;
    for (let sent = 0; sent < KEPT_QUERIES + 5; sent++) await post("/druid/v2", "{");
    const listed = await get("/thaw/v1/queries");
    expect(listed).toHaveLength(KEPT_QUERIES + 1);
    expect(listed.at(-1)).toMatchObject({ id: "slow", status: "running" });
    await call("DELETE", "/druid/v2/slow");
    await slow;
    expect(await traceOf("slow")).toMatchObject({ status: "canceled" });
  });
});

test("the page has a fresh nonce each time, and its libraries' licences are served", async () => {
  const pages = await Promise.all([fetch(daemon.url), fetch(daemon.url)]);
  const nonces = pages.map(({ headers }) => /'nonce-(.+?)'/.exec(headers.get("content-security-policy")!)![1]);
  expect(nonces[0]).not.toBe(nonces[1]);
  expect(await pages[0].text()).toContain(`nonce="${nonces[0]}"`);
  const licences = await (await fetch(`${daemon.url}/console/licenses.txt`)).text();
  for (const name of ["preact", "uplot", "@codemirror/view", "@lezer/lr"])
    expect(licences).toMatch(new RegExp(`^${name} [\\d.]+\\n\\n.*MIT`, "m"));
});

test("a trace has the plan's stages as a tree, each with the rows that it gave", async () => {
  const days = "SELECT FLOOR(__time TO DAY) AS d, COUNT(*) AS n FROM wide GROUP BY 1";
  await sql(`SELECT d, SUM(n) OVER (ORDER BY d) FROM (${days}) WHERE n > 0`, "plan");
  const chain = [(await traceOf("plan")).stages[0]];
  while (chain.at(-1).inputs.length > 0) chain.push(chain.at(-1).inputs[0]);
  expect(chain.map(({ title }) => title)).toContain("Window");
  expect(chain.at(-1)).toMatchObject({ title: "Scan wide", steps: ["aggregate"], rows: 4 });
  expect(chain[0].start).toBeLessThanOrEqual(chain.at(-1).start);
  expect(chain[0].end).toBeGreaterThanOrEqual(chain.at(-1).end);
});

test("after a restart, a query's number names no other query", async () => {
  await daemon.restart();
  await sql("SELECT 1", "before");
  const { number } = await traceOf("before");
  await daemon.restart();
  await sql("SELECT 2");
  expect((await call("GET", `/thaw/v1/traces/${number}`)).status).toBe(404);
});
