import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { builtFile, PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { serveThaw } from "../support/connect.ts";
import { temporaryFolder } from "../support/folders.ts";
import { startNode, startShell } from "../support/processes.ts";

/** Runs a program that has the built package installed. */
function runProgram(source: string) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(PACKAGE_ROOT, join(folder, "node_modules/thawdb"));
  writeFileSync(join(folder, "program.mjs"), source);
  return startNode(["program.mjs"], folder).exited;
}

const README = readFileSync(join(PACKAGE_ROOT, "README.md"), "utf8");

const examples = (language: string): string[] =>
  Array.from(README.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, "g")), ([, source]) => source!);

test("the README's program prints its answer, logs nothing and exits by itself", async () =>
  expect(await Promise.all(examples("js").map(runProgram))).toEqual([{ code: 0, stdout: "DE 7\nJP 5\n", stderr: "" }]));

/** .ci/run and .ci/package run these themselves. */
const RUN_ELSEWHERE = /^npm (install|test|run bench)\b/;

test("the README's commands work", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "clicks.csv"), "time,country\n2025-01-06,DE\n2025-01-07,DE\n2025-01-07,JP\n");
  writeFileSync(join(folder, "thaw"), `#!/bin/sh\nexec node '${builtFile("src/cli/main.js")}' "$@"\n`, { mode: 0o755 });
  const env = { PATH: `${folder}:${process.env.PATH}`, THAW_SERVER_PORT: "0", THAW_DATA_DIR: join(folder, "data") };
  const shell = (command: string) => startShell(command, command.startsWith("npm") ? PACKAGE_ROOT : folder, env);

  /** A daemon is asked the query that it suggests, if any, and is then stopped. */
  async function outputOf(command: string): Promise<string> {
    const { output, exited, kill } = shell(command);
    let hasEnded = false;
    void exited.then(() => (hasEnded = true));
    await vi.waitUntil(() => hasEnded || output.stdout.includes("listening on"), 200_000);
    if (hasEnded) {
      expect(await exited, command).toMatchObject({ code: 0, stderr: "" });
      return output.stdout;
    }
    const [, url] = /listening on (\S+)/.exec(output.stdout)!;
    const [suggested = `curl ${url}/druid/v2/datasources`] = /curl .*/.exec(output.stdout) ?? [];
    const { stdout } = await shell(suggested).exited;
    kill("SIGTERM");
    await exited;
    return stdout;
  }

  const commands = examples("sh").flatMap((block) =>
    block
      .replace(/ +#.*/g, "")
      .trim()
      .split(/\n| && /),
  );
  const outputs = [];
  for (const command of commands) if (!RUN_ELSEWHERE.test(command)) outputs.push(await outputOf(command));
  expect(outputs).toEqual([
    expect.stringContaining('"country":"US"'),
    expect.stringContaining('Ingested into "clicks": 3 rows'),
    expect.stringMatching(/^DE +2\nJP +1$/m),
    '["clicks","sample","sample_countries"]',
  ]);
});

const CLOSE_DURING_UPLOAD = `
  const rows = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) };
  thaw.submit({ type: "ingest", dataSource: "stalled", rows });
  while ((await thaw.status()).runningTasks === 0);
  await thaw.close();`;

test.each([
  ["once it is closed, even during an upload", CLOSE_DURING_UPLOAD],
  ["once it is idle", ""],
])("a daemon's client exits by itself %s", async (_when, ending) => {
  const daemon = await serveThaw();
  onTestFinished(daemon.close);
  const outcome = await runProgram(`
    import { Thaw } from "thawdb";
    const thaw = await Thaw.connect("${daemon.url}");
    await thaw.submit({ type: "ingest", dataSource: "one", rows: [{ time: "2025-01-06", n: 1 }] }).result;
    thaw.submit({ type: "verify" }).cancel();
    console.log(await thaw.sql("SELECT n FROM one"));
    ${ending}
  `);
  expect(outcome).toEqual({ code: 0, stdout: "[ { n: 1 } ]\n", stderr: "" });
});

test("jobs that fail unobserved do not end the process", async () => {
  const outcome = await runProgram(`
    import { Thaw } from "thawdb";
    const thaw = await Thaw.open();
    const query = { queryType: "timeBoundary", dataSource: "none" };
    thaw.submit({ type: "query", query: {} });
    thaw.submit({ type: "query", query }).cancel();
    thaw.submit({ type: "query", query }, { signal: AbortSignal.abort() }).result;
    const ioConfig = { inputSource: { type: "local", files: ["absent.json"] }, inputFormat: { type: "json" } };
    const dataSchema = { dataSource: "none", timestampSpec: { column: "time" }, dimensionsSpec: {} };
    thaw.submit({ type: "index_parallel", spec: { dataSchema, ioConfig } });
    await thaw.close();
  `);
  expect(outcome).toEqual({ code: 0, stdout: "", stderr: "" });
});
