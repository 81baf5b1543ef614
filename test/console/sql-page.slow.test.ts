// Working in the SQL page, in Chromium.
import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import { stallSegmentReads } from "../support/clicks.ts";
import {
  cellsOf,
  click,
  consoleForTests,
  downloadOf,
  editorOf,
  eventually,
  READER,
  signIn,
  start,
  statusOf,
  write,
  WRITER,
} from "./browser.ts";
import { WIDE_ROWS } from "./daemon.ts";

const { daemon, openConsole } = consoleForTests();

beforeAll(async () => {
  await daemon.ingest(
    { dataSource: "clicks" },
    ["DE", "DE", "JP"].map((country) => ({ __time: "2025-01-01", country })),
  );
  await daemon.ingestWide("wide", 3);
}, 180_000);

const linesOf = (page: Page) => editorOf(page).locator(".cm-line").allTextContents();
const tabsOf = (page: Page) => page.locator(".tab [aria-pressed]").evaluateAll((tabs) => tabs.map((tab) => tab.title));

test("Enter makes a new line, whatever completion is on offer", async () => {
  const page = await openConsole();
  await write(page, "SELECT country, COUNT(*) AS cnt FROM clicks GROUP BY 1 ORDER BY ");
  for (const word of ["cnt", "desc"]) {
    await page.keyboard.type(word);
    await eventually(async () =>
      (await page.locator("[aria-selected] .cm-completionLabel").textContent())?.toLowerCase(),
    ).toBe(word);
    // The editor ignores a key that comes too soon after the list for the user to have seen it.
    await page.waitForFunction((since) => Date.now() > since + 100, Date.now());
    await page.keyboard.press("Enter");
  }
  await page.keyboard.type("limit 1");
  expect(await linesOf(page)).toEqual([expect.stringMatching(/ORDER BY cnt$/), "desc", "limit 1"]);
  await page.keyboard.press("Control+Enter");
  await eventually(() => cellsOf(page)).toEqual(["DE", "2"]);
});

test("typed text outlasts a second browser tab, a starter, a closed tab and a reload", async () => {
  const first = await openConsole();
  await write(first, "SELECT 'first'");
  const second = await first.context().newPage();
  await second.goto(daemon.url);
  await signIn(second, READER);
  await write(second, "SELECT 'second'");
  await click(second, "Top country");
  await eventually(() => cellsOf(second)).toEqual(["DE", "2", "JP", "1"]);
  await eventually(() => first.evaluate(() => Object.values(localStorage).join())).toMatch(/'first'/);
  await first.reload();
  await eventually(() => linesOf(first)).toEqual(["SELECT 'first'"]);
  expect(await tabsOf(first)).toEqual(expect.arrayContaining(["SELECT 'first'", "SELECT 'second'"]));

  await first.locator(".tab.current").getByRole("button", { name: "Close" }).click();
  await eventually(() => tabsOf(first)).not.toContain("SELECT 'first'");
  await click(first, "History");
  await first.locator("aside").getByText("SELECT 'first'").click();
  await eventually(() => linesOf(first)).toEqual(["SELECT 'first'"]);
});

test("the statement at the cursor or the selection is run, and an error is marked in it", async () => {
  const page = await openConsole();
  await start(page, "SELECT 1;\nSELECT 2; SELECT nope FROM clicks");
  await eventually(() => page.locator(".cm-lintRange-error").allTextContents()).toEqual(["nope"]);
  for (const key of ["Control+Home", "Control+Enter"]) await page.keyboard.press(key);
  await eventually(() => cellsOf(page)).toEqual(["1"]);
  await write(page, "SELECT 34");
  for (const key of ["ArrowLeft", "Shift+Home", "Control+Enter"]) await page.keyboard.press(key);
  await eventually(() => cellsOf(page)).toEqual(["3"]);
});

test("a link holds its query, and does not run it", async () => {
  const sql = "SELECT 'a&b=?#% ü+'";
  const author = await openConsole();
  await write(author, sql);
  await click(author, "Link");
  const page = await openConsole(new URL(await author.getByRole("textbox", { name: "Link" }).inputValue()).hash);
  await eventually(() => linesOf(page)).toEqual([sql]);
  expect(await statusOf(page)).toBe("");
  await page.keyboard.press("Control+Enter");
  await eventually(() => cellsOf(page)).toEqual(["a&b=?#% ü+"]);
});

test("a query does not stop a download, and Escape cancels from anywhere", async () => {
  const page = await openConsole();
  await start(page, "SELECT 1 AS n FROM wide");
  const download = page.getByRole("button", { name: /CSV of all rows/ });
  await download.waitFor();
  const csv = await downloadOf(page, async () => {
    const held = new Promise<any>((hold) => void page.route("**/druid/v2/sql", hold, { times: 1 }));
    await download.click();
    const route = await held;
    await start(page, "SELECT 2");
    await eventually(() => cellsOf(page)).toEqual(["2"]);
    await route.continue();
  });
  expect(csv.split("\r\n")).toHaveLength(3 * WIDE_ROWS + 2);

  await daemon.ingestWide("unread", 1);
  const stalled = stallSegmentReads(daemon.s3);
  await start(page, "SELECT SUM(a) FROM unread");
  await stalled;
  await page.locator("footer").click({ position: { x: 1, y: 1 } });
  await page.keyboard.press("Escape");
  await eventually(() => statusOf(page)).toBe("Canceled.");
  daemon.s3.intercept();
});

test("a long cell opens whole", async () => {
  const page = await openConsole();
  await start(page, "SELECT REPEAT('ab', 3000) || 'end' AS long_one");
  await page.getByTitle("Open").click();
  expect(await page.getByRole("dialog", { name: "long_one" }).locator("pre").textContent()).toBe(
    `${"ab".repeat(3000)}end`,
  );
});

test("a chart's type and columns can be chosen, its legend has every digit, and a cut result says so", async () => {
  const page = await openConsole();
  await start(page, "SELECT * FROM (VALUES (7, 9007199254740993, 5)) AS t(id, big, small)");
  await click(page, "Chart");
  await eventually(() => page.locator(".bar-chart span").allTextContents()).toEqual(["7", "9007199254740993"]);
  await page.getByLabel("Type").selectOption("Line");
  await page.locator(".u-over").hover();
  await eventually(() => page.locator(".u-value").allTextContents()).toEqual(["7", "9007199254740993"]);
  await page.getByRole("combobox", { name: "Value" }).selectOption("small");
  await page.locator(".u-legend").getByText("small").waitFor();
  await start(page, "SELECT __time, a FROM wide");
  await page.getByText("This is only the first 10,000 rows").waitFor();
});

test("the plan shows each stage's rows", async () => {
  const page = await openConsole();
  await start(
    page,
    "SELECT country, n FROM clicks JOIN (SELECT country, COUNT(*) n FROM clicks GROUP BY 1) USING (country)",
  );
  const stages = () => page.getByRole("region", { name: "Plan" }).locator(".stage").allTextContents();
  await eventually(stages).toContainEqual(expect.stringMatching(/^Inner join.*3 rows/));
  expect(await stages()).toContainEqual(expect.stringMatching(/^Scan clicks.* aggregate2 rows/));
});

test("a statement that writes runs as a job, after a question", async () => {
  const page = await openConsole("", WRITER);
  await start(page, "INSERT INTO copy SELECT * FROM clicks PARTITIONED BY DAY");
  await click(page.getByRole("dialog"), "Run it");
  await page.getByText('Ingested into "copy": 3 rows').waitFor();
});
