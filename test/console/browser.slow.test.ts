// The console in Chromium. Unless a test says otherwise, its user is read-only.
import type { Page } from "playwright-core";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { ClusterStatus } from "../../src/node/cluster.ts";
import { stallSegmentReads } from "../support/clicks.ts";
import { basic, clientOf } from "../support/daemon.ts";
import {
  cellsOf,
  click,
  consoleForTests,
  downloadOf,
  eventually,
  open,
  READER,
  start,
  statusOf,
  tabTo,
  WRITER,
} from "./browser.ts";
import { WIDE_ROWS } from "./daemon.ts";

const { daemon, openConsole, newPage } = consoleForTests();

const MARKUP = `<img src=x onerror="alert(1)"><b id=injected>`;
const [TABLE, COLUMN, VALUE] = [`z${MARKUP}?#&`, `=c${MARKUP}`, `</td><script>alert(2)</script>${MARKUP}`];
const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;

beforeAll(async () => {
  await daemon.ingestWide("wide", 3);
  await daemon.ingest({ dataSource: TABLE }, [
    { __time: "2025-01-01", [COLUMN]: VALUE, n: 9223372036854775807n },
    { __time: "2025-01-02", [COLUMN]: "=1+1", n: -9007199254740993n },
  ]);
  await daemon.publishHours("years", 10_000);
}, 180_000);

const download = (page: Page, name: RegExp) => downloadOf(page, () => page.getByRole("button", { name }).click());

test("users' names and values are text on every page, and longs keep every digit", async () => {
  await daemon.ingest({ dataSource: "bad", timestampSpec: { column: MARKUP } }, [{ a: 1 }]).catch(() => {});
  const page = await openConsole("", WRITER);
  async function expectText(where: string, text: string): Promise<void> {
    await eventually(() => page.locator(where).allTextContents()).toContainEqual(expect.stringContaining(text));
    expect(await page.locator("#injected, main img, main script").count()).toBe(0);
  }
  await expectText("aside summary", TABLE);
  await start(page, `SELECT ${quoted(COLUMN)}, n FROM ${quoted(TABLE)}`);
  await eventually(() => cellsOf(page)).toEqual([VALUE, "9223372036854775807", "=1+1", "-9007199254740993"]);
  await expectText(".result th", COLUMN);
  await page.getByRole("button", { name: "Chart" }).click();
  await expectText(".bar-chart", VALUE);
  await start(page, `SELECT * FROM ${quoted(TABLE)}`);
  await expectText(".u-legend", VALUE);
  await start(page, `SELECT ${quoted(MARKUP)} FROM ${quoted(TABLE)}`);
  await expectText("[role=alert]", "<b id=injected>");
  await page.keyboard.press("Control+Space");
  await expectText("[role=option]", COLUMN);

  await open(page, "Datasources");
  await page.getByRole("link", { name: TABLE }).click();
  await expectText("h1", TABLE);
  await expectText("td", COLUMN);
  await expectText("td", "segments/");
  await open(page, "Queries");
  await page.getByRole("link", { name: "SELECT *" }).click();
  await expectText("pre", quoted(TABLE));
  await open(page, "Jobs");
  await expectText("td", TABLE);
  await expectText("td .error", "<b id=injected>");
});

test("the page's policy refuses markup made from text, and inline scripts", async () => {
  const { headers } = await fetch(daemon.url);
  expect(headers.get("content-security-policy")).toMatch(
    /^default-src 'none'; script-src 'self';.* connect-src 'self';/,
  );
  const page = await newPage();
  onTestFinished(() => page.close());
  await page.goto(daemon.url);
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>"))).rejects.toThrow(/TrustedHTML/);
  await expect(page.addScriptTag({ content: "1" })).rejects.toThrow(/TrustedScript/);
});

test("a downloaded CSV has no formula, and has all the rows even where the table does not", async () => {
  const page = await openConsole();
  await start(page, `SELECT ${quoted(COLUMN)}, n FROM ${quoted(TABLE)} WHERE n < 0`);
  expect(await download(page, /Download CSV/)).toBe(`\uFEFF${quoted(`'${COLUMN}`)},n\r\n'=1+1,-9007199254740993\r\n`);
  await page.getByText("In 2 cells, a ' was put before text").waitFor();

  await start(page, "SELECT '@' AS sign FROM wide WHERE __time <> TIMESTAMP '1970-01-03'");
  await page.getByText("The first 10,000 rows; there are more").waitFor();
  expect(await download(page, /CSV of all rows/)).toBe(`\uFEFFsign\r\n${`'@\r\n`.repeat(3 * WIDE_ROWS - 1)}`);
});

test("by keyboard alone: complete, mend an error, run, chart, read the waterfall, change the theme", async () => {
  const page = await openConsole();
  const { keyboard } = page;
  const editor = page.getByRole("textbox");
  async function completeWith(typed: string, offered: string): Promise<void> {
    await keyboard.type(typed);
    await eventually(() => page.locator("[role=option][aria-selected] .cm-completionLabel").textContent()).toBe(
      offered,
    );
    // The editor ignores a key that comes too soon after the list for the user to have seen it.
    await page.waitForFunction((since) => Date.now() > since + 100, Date.now());
    await keyboard.press("Tab");
  }
  await eventually(() => editor.evaluate((element) => element === document.activeElement)).toBe(true);
  await keyboard.press("Control+a");
  await completeWith("SELECT time_fl", "TIME_FLOOR");
  await completeWith("__t", "__time");
  await completeWith(", 'P1D'), MIN(a), MAX(c), COUNT(nope) FROM wi", "wide");
  await keyboard.type(" GROUP");
  await page.getByRole("option", { name: "GROUPING" }).first().waitFor();
  await keyboard.press("Enter");
  await keyboard.type("BY 1 LIMIT 2");
  expect(await editor.textContent()).toMatch(/^SELECT TIME_FLOOR\(__time, 'P1D'\).* FROM wide GROUP/);
  expect(await page.locator(".cm-line").count()).toBe(2);

  await keyboard.press("Control+Enter");
  await eventually(() => page.locator(".cm-lintRange-error").allTextContents()).toEqual(["nope"]);
  for (const _ of "nope") await keyboard.press("Delete");
  await keyboard.type("1");
  await tabTo(page.getByRole("button", { name: "Run" }));
  await keyboard.press("Enter");
  await eventually(async () => (await cellsOf(page)).filter((_, at) => at % 4 === 3)).toEqual(["5000", "5000"]);

  await tabTo(page.getByRole("button", { name: "Chart" }));
  await keyboard.press("Space");
  await page.locator(".line-chart canvas").waitFor();
  await tabTo(page.getByRole("application", { name: "Waterfall" }));
  await keyboard.press("End");
  // A shard that holds every segment does the final merge itself, and the response may wait after either.
  await eventually(() => page.locator(".readout").textContent()).toMatch(/^(Shard|Final merge|Waiting for)/);
  await page.getByText(/range reads?: .* wanted and .* bridged \(33%\)/).waitFor();

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await tabTo(page.getByRole("button", { name: "Dark theme" }), "Shift+Tab");
  await keyboard.press("Enter");
  await eventually(background).not.toBe(light);
});

test("a timeline of 10,000 segments zooms to single ones by keyboard and by pointer, and fits a phone", async () => {
  const page = await openConsole("#datasources?item=years");
  const bars = () => page.locator(".bar").count();
  const timeline = page.getByRole("application", { name: "Timeline" });
  await page.getByText("1–50 of 10,000").waitFor();
  // 42 hours to a bar is the fewest that make at most 240 bars.
  expect(await bars()).toBe(239);
  await tabTo(timeline);
  for (const key of ["Home", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await eventually(bars).toBe(42);
  expect((await cellsOf(page, "Segments")).slice(0, 2)).toEqual(["1970-01-02 18:00 to 1970-01-02 19:00", "2"]);
  await page.keyboard.press("Escape");
  await eventually(bars).toBe(239);

  await timeline.hover({ position: { x: 1, y: 50 } });
  await eventually(() => page.locator(".readout").textContent()).toContain(
    "1970-01-01 to 1970-01-02 18:00: 42 segments",
  );
  await timeline.click({ position: { x: 1, y: 50 } });
  await eventually(bars).toBe(42);

  await page.setViewportSize({ width: 360, height: 700 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test("cancelling stops the query on the daemon, and the next one runs", async () => {
  await daemon.ingestWide("unread", 1);
  const page = await openConsole();
  const { runtime } = daemon;
  const clickCancel = () => page.getByRole("button", { name: "Cancel" }).click();
  for (const cancel of [clickCancel, () => page.keyboard.press("Escape")]) {
    const stalled = stallSegmentReads(daemon.s3);
    await start(page, "SELECT SUM(a), COUNT(*) FROM unread LIMIT 1");
    await stalled;
    const { job } = runtime.queries.running()[0]!;
    await cancel();
    await eventually(() => statusOf(page)).toBe("Canceled.");
    await eventually(() => job.status).toBe("canceled");
    await eventually(() => runtime.status()).toMatchObject({ pinnedBytes: 0, readsInFlight: 0 });
  }
  daemon.s3.intercept();
  await start(page, "SELECT COUNT(a) FROM unread");
  await eventually(() => cellsOf(page)).toEqual([String(WIDE_ROWS)]);
});

test("a query's page cancels that query, and not another with its id", async () => {
  await daemon.ingestWide("twins", 1);
  const stalled = stallSegmentReads(daemon.s3);
  const client = clientOf(() => daemon.url, { authorization: basic("reader", READER.password) });
  const twin = () => client.post("/druid/v2/sql", { query: "SELECT SUM(a) FROM twins", context: { queryId: "twin" } });
  const answers = [twin(), twin()];
  await stalled;
  const page = await openConsole("#queries");
  await page.getByRole("link", { name: "FROM twins" }).first().click();
  await page.getByRole("button", { name: "Cancel query" }).click();
  expect((await Promise.race(answers)).body.category).toBe("CANCELED");
  const statuses = (await client.get("/thaw/v1/queries?id=twin")).map(({ status }: any) => status);
  expect(statuses).toEqual(["canceled", "running"]);
  await client.call("DELETE", "/druid/v2/twin");
  await Promise.all(answers);
});

test("a result that breaks off is an error, never a shorter table", async () => {
  const page = await openConsole();
  await start(page, "SELECT 1");
  await eventually(() => cellsOf(page)).toEqual(["1"]);
  await page.route("**/druid/v2/sql", (route) => route.fulfill({ body: '["n"]\n["BIGINT"]\n[2]\n' }));
  await start(page, "SELECT 2");
  await eventually(() => page.getByRole("alert").textContent()).toContain("before the result was complete");
  expect(await cellsOf(page)).toEqual([]);
});

test("nodes are listed, as text, only when there is a cluster, and a lost one is announced", async () => {
  const page = await openConsole("#nodes");
  await page.getByText("This daemon runs alone").waitFor();
  expect(await page.locator("nav a").allTextContents()).not.toContain("Nodes");
  const counters = { threads: 2, commit: 3, runningQueries: 4, runningTasks: 5, runningShards: 6, shardsServed: 7000 };
  const node = { id: MARKUP, host: "b", url: "javascript:alert(3)", version: "1", startedAt: 0, isSelf: false };
  const nodes = [{ ...node, ...counters, state: "silent" as const, cacheBytes: 2048, hotBytes: 0 }];
  const json: ClusterStatus = { nats: "connected", nodes, lost: [{ id: "gone", host: "c", url: null, lostAt: 1000 }] };
  await page.route("**/thaw/v1/nodes", (route) => route.fulfill({ json }));
  await page.reload();
  await open(page, "Nodes");
  await eventually(async () => (await cellsOf(page, "Nodes")).join("|")).toBe(
    `${MARKUP}|silent|javascript:alert(3)|1|1970-01-01 00:00:00|2|3|4|5|6|7,000|2.0 KiB`,
  );
  expect(await page.locator("td a, td img").count()).toBe(0);

  await open(page, "Queries");
  await page.getByText("The node gone at c stopped answering at 1970-01-01 00:00:01").waitFor();
  await click(page, "Dismiss");
  await eventually(() => page.getByRole("alert").count()).toBe(0);
});

test("a job is canceled after a question that names it, although the rows have moved", async () => {
  onTestFinished(() => daemon.s3.intercept());
  daemon.s3.intercept(({ method }) => (method === "PUT" ? { type: "stall" } : undefined));
  const load = (dataSource: string) =>
    daemon.ingest({ dataSource }, [{ __time: "2025-01-01" }]).catch(({ code }) => code);
  const first = load("first");
  const page = await openConsole("#jobs", WRITER);
  await click(page, "Cancel job");
  const second = load("second");
  await page.getByText("second", { exact: true }).waitFor();
  await click(page.getByRole("dialog", { name: "Cancel the index_parallel of “first”?" }), "Cancel this job");
  expect(await first).toBe("canceled");
  await page.locator(".status.canceled").waitFor();
  expect(daemon.runtime.tasks.running().map(({ work }) => work.dataSource)).toEqual(["second"]);
  daemon.runtime.tasks.running()[0]!.job.cancel();
  await second;
});
