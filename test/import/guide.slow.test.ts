// The commands of "Move from Druid", as the guide has them, against a stand-in for Druid.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { builtFile } from "../../src/core/package-files.ts";
import { saveSegment, writeV9 } from "../support/druid-writer.js";
import { daysSegment, listed, noonOf, startCoordinator, timeColumn } from "../support/druid.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startShell } from "../support/processes.ts";

const GUIDE = readFileSync(join(import.meta.dirname, "../../docs/guides/from-druid.md"), "utf8");
const [TRY, IMPORT, COMPARE, FROM_FILE] = [...GUIDE.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands!);

/** Starts commands in one folder, with `url` for the guide's router. */
function terminal(url: string, folder = temporaryFolder()) {
  const thaw = `"${process.execPath}" "${builtFile("src/cli/main.js")}" `;
  return (commands = "") =>
    startShell(`set -e\n${commands.replaceAll("http://druid-router:8888", url).replace(/^thaw /gm, thaw)}`, folder);
}

const COUNT = 'thaw sql "SELECT COUNT(*) AS n FROM clicks" --format csv';
const clicks = (days: number[], fields = {}) => daysSegment("a", days, { dataSource: "clicks", ...fields });

test("a dry run names what cannot be read, and the import leaves out only what it is told to", async () => {
  const columns = [timeColumn([noonOf(1)]), { name: "latency_kll", type: "KllDoublesSketch", values: ["?"] }];
  const segments = [listed(saveSegment(temporaryFolder(), writeV9(columns)), { dataSource: "clicks" })];
  const { url, methods } = await startCoordinator({ segments, authorization: `Basic ${btoa("ann:secret")}` });
  const start = terminal(url.replace("//", "//ann:secret@"));
  const tried = await start(TRY).exited;
  expect([tried.code, tried.stdout + tried.stderr]).toEqual([2, expect.stringContaining("latency_kll")]);
  const imported = await start(`${IMPORT!.trim()} --skip latency_kll\n${COUNT}`).exited;
  expect(imported).toMatchObject({ code: 0, stdout: expect.stringMatching(/n\n1\n$/) });
  expect(JSON.stringify([tried, imported])).not.toContain("secret");
  expect((await start("grep -r secret .").exited).code).toBe(1);
  expect([...methods]).toEqual(["GET"]);
});

test("an import that is killed goes on when it is run again, and then keeps in step", async () => {
  const druid = { segments: Array.from({ length: 28 }, (_, day) => clicks([day + 1])) };
  const folder = temporaryFolder();
  const start = terminal((await startCoordinator(druid)).url, folder);
  const killed = start(IMPORT);
  await vi.waitUntil(() => readdirSync(folder, { recursive: true }).some((name) => name.includes("segments/")), 50_000);
  killed.kill("SIGKILL");
  await killed.exited;
  expect((await start(IMPORT + COUNT).exited).stdout).toMatch(/n\n28\n$/);
  druid.segments = [...druid.segments.slice(3), clicks([28, 29], { version: "v2" })];
  expect((await start(COMPARE + COUNT).exited).stdout).toMatch(/n\n26\n$/);
});

test("the coordinator's list imports from a file", async () => {
  const start = terminal((await startCoordinator({ segments: [clicks([1, 2])] })).url);
  expect((await start(FROM_FILE + COUNT).exited).stdout).toMatch(/n\n2\n$/);
});
