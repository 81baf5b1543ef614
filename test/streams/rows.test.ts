// Rows over HTTP, and the library's writer.
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Thaw, type BadRow } from "../../src/index.ts";
import { serveThaw } from "../support/connect.ts";
import { basic, clientOf, metricsIn } from "../support/daemon.ts";
import { temporaryFolder } from "../support/folders.ts";
import { jsonLines, openThaw } from "../support/thaw.ts";

const time = "2025-03-01T12:00:00Z";
const users = [
  { name: "writer", password: "w", role: "read-write" as const },
  { name: "reader", password: "r" },
];

let daemon: Awaited<ReturnType<typeof serveThaw>>;
let thaw: Thaw;
const http = clientOf(() => daemon.url, { Authorization: basic("writer", "w") });

beforeAll(async () => {
  daemon = await serveThaw({ server: { users }, stream: { commitMs: 30, maxPendingBytes: "1MiB" } });
  thaw = await Thaw.connect(daemon.url, { user: "writer", password: "w" });
});
afterAll(() => thaw.close().then(() => daemon.close()));

const routeOf = (name: string, parameters = "") => `/thaw/v1/datasources/${name}/rows${parameters}`;
const post = (name: string, rows: (object | string)[], parameters = "") =>
  http.post(routeOf(name, parameters), jsonLines(rows));
const column = async (name: string, wanted = "n", from = thaw) =>
  (await from.sql(`SELECT ${wanted} AS v FROM ${name} ORDER BY n`)).map(({ v }) => v);
const numbered = (...numbers: number[]) => numbers.map((n) => ({ time, n }));

describe("POST rows", () => {
  test("answers once the rows are visible, and requests share commits", async () => {
    await post("shared", numbered(0));
    const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => post("shared", numbered(n + 1))));
    expect(answers[0]).toMatchObject({ status: 200, body: { rows: 1, duplicate: false } });
    expect(new Set(answers.map(({ body }) => body.version)).size).toBeLessThan(15);
    expect(await column("shared")).toEqual(Array.from({ length: 21 }, (_, n) => n));
  });

  test("a bad row fails its own request, with its line, and no other", async () => {
    await post("mixed", numbered(1));
    const answers = await Promise.all([
      post("mixed", numbered(2)),
      post("mixed", [...numbered(3), "", "{oops"]),
      post("mixed", [...numbered(4), { time, n: "many" }]),
      post("mixed", [{ n: 5 }]),
      post("mixed", numbered(6)),
    ]);
    expect(answers.map(({ status }) => status)).toEqual([200, 400, 400, 400, 200]);
    expect(answers.slice(1, 4).map(({ body }) => body.errorMessage)).toEqual([
      expect.stringMatching(/^line 3: .*JSON/),
      expect.stringMatching(/^line 2: field "n": "many" does not fit/),
      expect.stringMatching(/^line 1: the time field "time" is missing/),
    ]);
    expect(await column("mixed")).toEqual([1, 2, 6]);
  });

  test("a producer's retry adds nothing, and a gap or other rows conflict", async () => {
    const send = (sequence: number, ...rows: object[]) => post("once", rows, `?producer=p&sequence=${sequence}`);
    expect((await send(5, ...numbered(1))).body).toMatchObject({ rows: 1, duplicate: false });
    expect((await send(5, ...numbered(1))).body).toMatchObject({ rows: 0, duplicate: true });
    expect((await send(5, ...numbered(9))).body.errorMessage).toMatch(/5 was committed with other rows/);
    expect((await send(7, ...numbered(9))).body.errorMessage).toMatch(/7 is out of order; the next .* is 6/);
    expect((await send(4, ...numbered(9))).status).toBe(409);
    expect((await send(6, { n: 9 })).status).toBe(400);
    const [other, ...twins] = await Promise.all([
      post("once", numbered(3)),
      send(6, ...numbered(2)),
      send(6, ...numbered(2)),
    ]);
    expect([other.status, twins.filter(({ body }) => body.duplicate).length]).toEqual([200, 1]);
    expect(await column("once")).toEqual([1, 2, 3]);
  });

  test("columns keep their types, and widen only where no stored value changes", async () => {
    const wide = "9007199254740993";
    await post("typed", [`{"time":"${time}","n":1,"id":${wide},"price":2,"code":"a","ok":true,"tags":[]}`]);
    expect((await post("typed", [{ time, n: 2, id: 7, price: 2.5, code: 7, ok: false, tags: ["x"] }])).status).toBe(
      200,
    );
    expect((await post("typed", [{ time, n: 3, price: 3, late: "new" }])).status).toBe(200);
    expect(
      (
        await post("typed", [
          { time, n: 4 },
          { time, n: 4, id: 0.5 },
        ])
      ).body.errorMessage,
    ).toMatch(/^line 2: field "id"/);
    expect(await thaw.sql("SELECT id, price, code, ok, tags, late FROM typed ORDER BY n")).toEqual([
      { id: BigInt(wide), price: 2, code: "a", ok: true, tags: [], late: null },
      { id: 7, price: 2.5, code: "7", ok: false, tags: ["x"], late: null },
      { id: null, price: 3, code: null, ok: null, tags: null, late: "new" },
    ]);
  });

  test("a fraction beside a long that a double would round is a bad row", async () => {
    await post("exact", [{ time, n: 1, id: 1 }]);
    const { body } = await post("exact", [`{"time":"${time}","n":2,"id":9007199254740993}`, { time, n: 3, id: 0.5 }]);
    expect(body.errorMessage).toMatch(/^line 2: field "id"/);
  });

  test("a row with too many new columns fails only its own request", async () => {
    await post("broad", numbered(1));
    const broad = Object.fromEntries(Array.from({ length: 2001 }, (_, i) => [`c${i}`, i]));
    const answers = await Promise.all([post("broad", [{ time, ...broad }]), post("broad", numbered(2))]);
    expect(answers.map(({ status }) => status)).toEqual([400, 200]);
  });

  const lines = jsonLines(numbered(1, 2));
  test.each([
    ["array", JSON.stringify(numbered(1, 2), null, 2)],
    ["windows", `\uFEFF${lines.replaceAll("\n", "\r\n").trimEnd()}`],
    ["gzip", gzipSync(lines)],
    ["utf16", Buffer.from(`\uFEFF${lines}`, "utf16le")],
  ])("takes a body saved as %s", async (name, body) => {
    expect((await http.post(routeOf(`as_${name}`), body)).body).toMatchObject({ rows: 2 });
    expect(await column(`as_${name}`)).toEqual([1, 2]);
  });

  test("options say how to read the rows", async () => {
    const options = `?timeColumn=at&timeFormat=posix&columnTypes=${encodeURIComponent('{"zip":"string"}')}`;
    await post("opted", [{ at: 86_400, n: 1, zip: 10_115 }], options);
    expect(await thaw.sql("SELECT TIMESTAMP_TO_MILLIS(__time) AS t, zip FROM opted")).toEqual([
      { t: 86_400_000, zip: "10115" },
    ]);
  });

  test.each([
    ["?producer=p", "{}", /producer and sequence must be given together/],
    ["?producer=p&sequence=-1", "{}", /^sequence/],
    ["?timeColum=t", "{}", /timeColum/],
    ["", "\n", /holds no rows/],
    ["", '{"n":1}', /timeColumn/],
  ])("refuses %j with %j", async (parameters, body, message) => {
    expect(await http.post(routeOf("refused", parameters), body)).toMatchObject({
      status: 400,
      body: { errorMessage: expect.stringMatching(message) },
    });
  });

  test("a read-only user cannot write", async () => {
    const headers = { Authorization: basic("reader", "r") };
    expect((await http.call("POST", routeOf("shared"), { body: lines, headers })).status).toBe(403);
  });

  test("overload gets 429, and stores exactly the requests that got 200", async () => {
    await post("busy", numbered(0));
    const answers = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((n) => post("busy", [{ time, n, pad: "x".repeat(600_000) }])),
    );
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
    expect(await column("busy")).toEqual([0, ...answers.flatMap(({ status }, i) => (status === 200 ? [i + 1] : []))]);
  });

  test("the metrics count rows and bad rows", async () => {
    const read = async () => metricsIn(await text(await http.send("GET", "/metrics")));
    const before = await read();
    await post("counted", [...numbered(1, 2), "bad"], "?badRows=keep");
    const after = await read();
    const growth = (name: string) => after.get(name)! - before.get(name)!;
    expect([growth("thaw_stream_rows_total"), growth("thaw_stream_rejected_total")]).toEqual([2, 1]);
    expect(after.has("thaw_compaction_backlog_segments")).toBe(true);
  });
});

describe("a connected writer", () => {
  test("takes a row's values when it is written", async () => {
    const [writer, row] = [thaw.writer("reused"), { time: new Date(time), n: 0 }];
    for (row.n = 1; row.n <= 3; row.n++) writer.write(row);
    await writer.flush();
    expect(await column("reused")).toEqual([1, 2, 3]);
    await writer.close();
  });

  test("stores the good rows, keeps the bad ones aside, and says so", async () => {
    const writer = thaw.writer("sifted");
    for (const row of [...numbered(1), { n: 2 }, ...numbered(3)]) writer.write(row);
    await expect(writer.flush()).rejects.toThrow(/row 1 was left out, and the other rows are stored: the time field/);
    const heard: BadRow[] = [];
    writer.on("badRow", (badRow: BadRow) => heard.push(badRow));
    for (const row of [{ time, n: new Map() }, { time, n: "x" }, ...numbered(4)]) writer.write(row);
    await writer.close();
    expect(heard).toMatchObject([
      { index: 3, reason: "a Map cannot be stored" },
      { index: 4, json: `{"time":"${time}","n":"x"}` },
    ]);
    expect(await column("sifted")).toEqual([1, 3, 4]);
    const kept = await http.get("/thaw/v1/datasources/sifted/rejected");
    expect(kept.map(({ value }: { value: string }) => JSON.parse(value).n)).toEqual(["x", 2]);
  });

  test("first rows that have no time are kept aside, and the writer goes on", async () => {
    const writer = thaw.writer("timeless");
    writer.write({ n: 1 });
    await expect(writer.flush()).rejects.toThrow(/row 0 was left out.*timeColumn/);
    writer.write({ time, n: 2 });
    await writer.close();
    expect(await column("timeless")).toEqual([2]);
    expect(await http.get("/thaw/v1/datasources/timeless/rejected")).toMatchObject([{ value: '{"n":1}' }]);
  });

  test("a failure that no retry can mend rejects the flush", async () => {
    await using reader = await Thaw.connect(daemon.url, { user: "reader", password: "r" });
    const writer = reader.writer("forbidden");
    writer.write({ time });
    await expect(writer.flush()).rejects.toMatchObject({ code: "forbidden" });
    expect(() => reader.writer("a/b")).toThrow(/dataSource/);
    expect(() => reader.writer("a", { timeZone: "Mars" })).toThrow(/timeZone/);
  });
});

test("a retry is told of the bad rows that the first answer named", async () => {
  const send = () =>
    post(
      "retried",
      [
        { time, n: 1 },
        { time: "soon", n: 2 },
      ],
      "?badRows=keep&producer=p&sequence=0",
    );
  expect(await send()).toMatchObject({ body: { duplicate: false, badRows: [{ line: 2 }] } });
  expect(await send()).toMatchObject({ body: { duplicate: true, badRows: [{ line: 2 }] } });
  expect(await column("retried")).toEqual([1]);
  expect(await http.get("/thaw/v1/datasources/retried/rejected")).toMatchObject([
    { value: expect.stringContaining("soon") },
  ]);
});

test("the rows after a drop settle their own time column and types", async () => {
  await post("dropped", numbered(1));
  await thaw.submit({ type: "drop", dataSource: "dropped" }).result;
  expect(await post("dropped", [{ ts: time, n: "one" }])).toMatchObject({ status: 200 });
  expect(await column("dropped")).toEqual(["one"]);
});

test("a local writer is a stream that pushes back, and closing Thaw drains it", async () => {
  const config = { dataDir: temporaryFolder(), stream: { commitMs: 0 } };
  const first = await openThaw(config);
  const rows = Array.from({ length: 500 }, (_, n) => ({ time, n }));
  await pipeline(Readable.from(rows), first.writer("local"));
  const many = first.writer("many");
  for (let n = 0; n < 100_001; n++) many.write({ time });
  const writer = first.writer("local");
  let count = rows.length;
  while (writer.write({ time, n: count++, pad: "x".repeat(500_000) })) expect(count).toBeLessThan(1000);
  await first.close();

  await using second = await openThaw(config);
  expect(await second.sql("SELECT COUNT(*) AS c FROM many")).toEqual([{ c: 100_001 }]);
  expect(await column("local", "n", second)).toEqual(Array.from({ length: count }, (_, n) => n));
});
