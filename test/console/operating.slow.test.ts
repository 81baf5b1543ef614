// Signing in, loading and looking after data, in Chromium.
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { holdSegmentRequests } from "../support/clicks.ts";
import { basic, clientOf } from "../support/daemon.ts";
import { supervisorSpec } from "../support/supervisors.ts";
import {
  cellsOf,
  click,
  consoleForTests,
  eventually,
  open,
  READER,
  signIn,
  start,
  TOKEN_USER,
  WRITER,
} from "./browser.ts";

const { daemon, visit, openConsole } = consoleForTests();
const client = clientOf(() => daemon.url, { authorization: basic(READER.name, READER.password) });
const writer = clientOf(() => daemon.url, { authorization: basic(WRITER.name, WRITER.password) });

const answerTo = async (query: string) => (await client.post("/druid/v2/sql", { query, resultFormat: "array" })).body;
const rowsShown = (page: Page) => page.locator("main > .figures dd").first().textContent();

/** Two rows on each of the first three days of 2025. */
const loadDays = (dataSource: string) =>
  daemon.ingest(
    { dataSource },
    ["01", "02", "03"].flatMap((day) => ["06", "18"].map((hour) => ({ __time: `2025-01-${day}T${hour}` }))),
  );

/** Confirms in the dialog of that name once it shows `effect`, and waits for the job. */
async function confirm(page: Page, name: string | RegExp, effect: string, action: string): Promise<void> {
  const dialog = page.getByRole("dialog", { name });
  await dialog.getByText(effect).waitFor();
  await click(dialog, action);
  await dialog.getByText("succeeded").waitFor();
  await click(dialog, "Close");
}

/** Serves the daemon below /thaw/, and nothing elsewhere. While it is frozen it takes requests and answers none. */
async function startProxy() {
  const held: (() => void)[] = [];
  const proxy = { url: "", isFrozen: false, thaw: () => held.splice(0).forEach((pass) => pass()) };
  const server = createServer((request, response) => {
    const { url = "", method, headers } = request;
    if (!url.startsWith("/thaw/")) return void response.writeHead(404).end();
    const pass = () => {
      const call = forward(daemon.url + url.slice("/thaw".length), { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      );
      request.pipe(call.on("error", () => response.destroy()));
    };
    if (proxy.isFrozen) held.push(pass);
    else pass();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(proxy, { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/thaw/` });
}

test("a wrong password can be corrected, a token signs in too, and signing out leaves nothing", async () => {
  for (const path of ["console/setup", "thaw/v1/queries", "thaw/v1/traces/1", "thaw/v1/datasources"])
    expect((await fetch(`${daemon.url}/${path}`)).status).toBe(401);
  const page = await visit(daemon.url);
  await signIn(page, { ...WRITER, password: "wrong" });
  await page.getByText("The name or the password is wrong.").waitFor();
  await signIn(page, WRITER);
  await start(page, "SELECT 'private'");
  await eventually(() => cellsOf(page)).toEqual(["private"]);
  await click(page, "Sign out");
  await page.getByText("Sign in to Thaw").waitFor();
  await signIn(page, { name: "", password: TOKEN_USER.token });
  await page.getByText("robot (read-only)").waitFor();
  await click(page, "History");
  expect(await page.locator("main").textContent()).not.toContain("private");
});

test("below a proxy's path, a file is loaded and queried, and a daemon that freezes raises a warning", async () => {
  const proxy = await startProxy();
  const page = await visit(`${proxy.url}#load`);
  await signIn(page, WRITER);
  const dataTransfer = await page.evaluateHandle(() => {
    const dropped = new DataTransfer();
    dropped.items.add(new File(["time,n\n2025-01-01,4\n"], "dropped.csv"));
    return dropped;
  });
  await page.getByText("Drop a file here").dispatchEvent("drop", { dataTransfer });
  await click(page, "Load");
  await page.getByText("See dropped").waitFor();
  await open(page, "SQL");
  await start(page, "SELECT n FROM dropped");
  await eventually(() => cellsOf(page)).toEqual(["4"]);

  proxy.isFrozen = true;
  await page.getByText("The daemon has not answered since").waitFor();
  proxy.isFrozen = false;
  proxy.thaw();
  await eventually(() => page.getByRole("alert").count()).toBe(0);
});

test("a file's ambiguity is settled, and its types chosen, before it is loaded", async () => {
  const page = await openConsole("#load", WRITER);
  const buffer = Buffer.from("day;zip;amount\n03/04/2024;12345;2,50\n05/04/2024;54321;1,25\n");
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "sales.csv", mimeType: "text/csv", buffer });
  await page.getByText("is ambiguous").waitFor();
  await page.locator(".field.marked", { hasText: "Date order" }).locator("select").selectOption("dmy");
  await eventually(() => cellsOf(page, "First rows")).toEqual([
    "2024-04-03",
    "12345",
    "2,50",
    "2024-04-05",
    "54321",
    "1,25",
  ]);
  await page.getByLabel("Type of zip").selectOption("string");
  await click(page, "Load");
  await page.getByText("See sales").waitFor();
  expect(await answerTo("SELECT * FROM sales LIMIT 1")).toEqual([["2024-04-03T00:00:00.000Z", "12345", 2.5]]);
});

test("the progress bar moves while a file is sent, and a canceled load leaves nothing", async () => {
  const page = await openConsole("#load", WRITER);
  const buffer = Buffer.from(`time,n\n${"2025-01-01,1\n".repeat(200_000)}`);
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "slow.csv", mimeType: "text/csv", buffer });
  await page.getByRole("region", { name: "First rows" }).waitFor();
  const browser = await page.context().newCDPSession(page);
  await browser.send("Network.emulateNetworkConditions", {
    offline: false,
    latency: 0,
    downloadThroughput: -1,
    uploadThroughput: 100_000,
  });
  await click(page, "Load");
  const share = async () => Number(await page.getByRole("progressbar").getAttribute("value"));
  await eventually(share).toBeGreaterThan(0.02);
  expect(await share()).toBeLessThan(1);
  await click(page, "Cancel");
  await page.getByText("nothing was loaded").waitFor();
  await eventually(() => daemon.runtime.tasks.count()).toBe(0);
  expect(daemon.runtime.services.catalog.dataSources()).not.toContain("slow");
});

test("a load that is canceled while it waits its turn, with the whole file sent, leaves nothing", async () => {
  const page = await openConsole("#load", WRITER);
  const buffer = Buffer.from(`time,n\n${"2025-01-01,1\n".repeat(20_000)}`);
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "queued.csv", mimeType: "text/csv", buffer });
  await page.getByRole("region", { name: "First rows" }).waitFor();
  // The job ahead is held at the store, because one that waits for its own input gives up its turn.
  const { held, release } = holdSegmentRequests(daemon.s3);
  const first = loadDays("first");
  await eventually(() => held.has("PUT")).toBe(true);
  await click(page, "Load");
  await eventually(() => daemon.runtime.tasks.count()).toBe(2);
  await eventually(() => page.getByRole("progressbar").getAttribute("value")).toBe("1");
  await click(page, "Cancel");
  await page.getByText("nothing was loaded").waitFor();
  release();
  await first;
  await eventually(() => daemon.runtime.tasks.count()).toBe(0);
  expect(daemon.runtime.services.catalog.dataSources()).not.toContain("queued");
});

test("a datasource is compacted, dropped in part and whole, and brought back from its history", async () => {
  await loadDays("days");
  const page = await openConsole("#datasources?item=days", WRITER);
  await click(page, "Compact");
  await page.getByLabel("Time chunks").selectOption("month");
  await confirm(page, "Compact “days”?", "rewrites 6 rows (3 segments", "Compact");

  await click(page, "Drop");
  await page.getByLabel("Only this interval").fill("2025-01-01/PT12H");
  await confirm(page, "Drop 2025-01-01/PT12H of “days”?", "drops 1 row ", "Drop");
  await eventually(() => rowsShown(page)).toBe("5");
  await page.getByText("2025-01-01 18:00 to 2025-01-03 18:00").waitFor();

  await click(page, "Drop");
  await confirm(page, "Drop all of “days”?", "drops 5 rows", "Drop");
  await page.getByText("No datasource of this name has rows").waitFor();
  await click(
    page
      .getByRole("row")
      .filter({ has: page.getByRole("cell", { name: "drop" }) })
      .filter({ hasText: /drop5/ }),
    "Undo",
  );
  await confirm(page, /^Undo commit \d+, the drop in “days”/, "brings back 5 rows", "Undo");
  await eventually(() => rowsShown(page)).toBe("5");
});

test("rules show what they would drop, and drop it only when set", async () => {
  await loadDays("ruled");
  const page = await openConsole("#rules?item=ruled", WRITER);
  await click(page, "Add a rule");
  await page.getByLabel("Rule", { exact: true }).selectOption("dropByInterval");
  await page.getByLabel("interval", { exact: true }).fill("2025-01-01/P2D");
  await page.getByText("drop from “ruled”: 4 rows").waitFor();
  await open(page, "Datasources");
  await page.getByRole("link", { name: "ruled" }).waitFor();
  await page.goBack();
  await page.getByText("These edits are not saved.").waitFor();
  // This replaces the first day's two rows with one.
  await daemon.ingest({ dataSource: "ruled" }, [{ __time: "2025-01-01T06" }]);
  await click(page, "Save");
  const question = page.getByRole("dialog", { name: "Set the rules of “ruled”?" });
  await question.getByText("drop from “ruled”: 3 rows").waitFor();
  expect(await answerTo("SELECT COUNT(*) FROM ruled")).toEqual([[5]]);
  await click(question, "Set the rules");
  await eventually(() => answerTo("SELECT COUNT(*) FROM ruled")).toEqual([[2]]);
  await writer.post("/druid/coordinator/v1/rules/ruled", [{ type: "dropByInterval", interval: "2020/2021" }]);
  await eventually(() => page.getByLabel("interval", { exact: true }).inputValue()).toContain("2020");
  await click(page, "Remove");
  await click(page, "Discard");
  expect(await page.getByLabel("interval", { exact: true }).inputValue()).toContain("2020");
  await open(page, "Jobs");
  await page.getByRole("row", { name: /drop ruled drop_by_rules_\d+ .* 3 rows/ }).waitFor();
});

test("a lookup is made, changed and deleted", async () => {
  const page = await openConsole("#lookups", WRITER);
  await click(page, "New lookup");
  await page.getByLabel("Name", { exact: true }).fill("names");
  await page.getByLabel("Keys and values").fill('{"DE": "Germany",}');
  for (const _ of [1, 2]) await page.keyboard.press("Escape");
  await click(page, "Save");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await page.getByLabel("Keys and values").fill('{"DE": "Germany"}');
  await click(page, "Save");
  await eventually(() => cellsOf(page, "Entries")).toEqual(["DE", "Germany"]);
  await click(page, "Edit");
  await page.getByLabel("Keys and values").fill('{"DE": "Deutschland"}');
  await click(page.getByRole("dialog", { name: "Replace the 1 entry of “names”?" }), "Save");
  await eventually(() => answerTo("SELECT LOOKUP('DE', 'names')")).toEqual([["Deutschland"]]);
  await click(page, "Delete");
  await click(page.getByRole("dialog", { name: "Delete the lookup “names”?" }), "Delete");
  await page.getByText("There are no lookups").waitFor();
});

/** No broker is asked, since the daemon runs no supervisors. */
const clicksSpec = supervisorSpec("clicks", "127.0.0.1:1");

test("a supervisor is started, shows its lag, and is suspended and terminated", async () => {
  const page = await openConsole("#streams", WRITER);
  await click(page, "New supervisor");
  await page.getByLabel("Spec").fill(JSON.stringify(clicksSpec));
  await click(page.getByRole("dialog"), "Submit");
  await click(page, "Suspend");
  await page.getByText("suspended", { exact: true }).waitFor();
  const [status] = await daemon.runtime.supervisors.list();
  expect(status).toMatchObject({ id: "clicks", suspended: true });

  const offsets = { currentOffsets: { 0: 5 }, latestOffsets: { 0: 1205 }, minimumLag: { 0: 1200 }, aggregateLag: 1200 };
  await page.route("**/thaw/v1/supervisors", (route) => route.fulfill({ json: [{ ...status, ...offsets }] }));
  await eventually(() => cellsOf(page, "Partitions")).toEqual(["0", "5", "1,205", "1,200"]);
  await page.unrouteAll();

  await click(page, "Terminate");
  await click(page.getByRole("dialog", { name: "Terminate the supervisor “clicks”?" }), "Terminate");
  await page.getByText("There are no supervisors").waitFor();
  expect(await daemon.runtime.supervisors.list()).toEqual([]);
});

test("a read-only user is offered nothing that writes", async () => {
  await loadDays("seen");
  await daemon.runtime.supervisors.submit(clicksSpec);
  await daemon.runtime.lookups.set("seen", { a: "b" });
  const page = await openConsole();
  expect(await page.locator("nav").textContent()).not.toMatch(/Load|Jobs/);
  const landmarks = {
    "datasources?item=seen": "Timeline",
    "rules?item=seen": "No rules.",
    "lookups?item=seen": "Value",
    lookups: "Entries",
    "streams?item=clicks": "Rows stored",
    streams: "Topic",
    load: "for read-write users",
  };
  for (const [fragment, landmark] of Object.entries(landmarks)) {
    await page.goto(`${daemon.url}/#${fragment}`);
    await page.getByText(landmark).waitFor();
    expect(await page.locator("main").getByRole("button").allTextContents()).toEqual([]);
  }
});
