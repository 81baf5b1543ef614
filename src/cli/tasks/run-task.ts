// What the commands that run a task have in common.
import type { Command } from "commander";
import { counted, formatBytes } from "../../core/amounts.ts";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { stringifyJson } from "../../core/json.ts";
import type { Waiting } from "../../ingest/job/build-queue.ts";
import { withBackend, type Backend } from "../backend.ts";
import { clientCommand, type Flags } from "../flags.ts";
import { printLines, writeOutput } from "../terminal.ts";
import { reportLines } from "./reports.ts";

const GENERAL_FLAGS = ["config", "dataDir", "set", "url", "json"];

export const taskCommand = (program: Command, name: string): Command =>
  clientCommand(program, name)
    .option("--dry-run", "show what it would do, and write nothing")
    .option("--json", "print the report as JSON");

/** Each flag sets the task's field of the same name, except that `--datasource` sets `dataSource`. */
const fieldOf = (flag: string): string => (flag === "datasource" ? "dataSource" : flag);

export const fieldsOf = (flags: Flags): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(flags).flatMap(([name, value]) => (GENERAL_FLAGS.includes(name) ? [] : [[fieldOf(name), value]])),
  );

export const flagNamed = (field: string, command: Command): string | undefined =>
  command.options.find((option) => fieldOf(option.attributeName()) === field)?.long;

/** A plain word counts as a field only at a message's head or end. Quoted text and paths are the user's own. */
const FIELD_OR_QUOTE = /^\w+(?=:)|(?<= (?:with|needs) )\w+$|"[^"]*"|(?<![\w./-])[a-z]+[A-Z]\w*\b(?![./-]\w)/g;

/** A task's messages name its fields, which the user of a command knows as flags. */
export const inFlags = (message: string, command: Command): string =>
  message.replace(FIELD_OR_QUOTE, (word) => flagNamed(word, command) ?? word).replace(/^dataSource: (?=there)/, "");

/** `command` is given if the task's fields came from its flags. */
export function runTask(task: object, flags: Flags, command?: Command): Promise<void> {
  const reword = (text: string) => (command ? inFlags(text, command) : text);
  return withBackend(flags, async (backend, signal) => {
    const report = await withProgress(backend, task, signal).catch((error: unknown) => {
      throw error instanceof ThawError ? new ThawError(error.code, reword(error.message)) : error;
    });
    await printReport(report, flags.json, reword);
    if ((report as { problems?: unknown[] }).problems?.length)
      throw invalidInput("the import would fail; mend what cannot be read, or name it in --skip");
  });
}

export function withProgress(backend: Backend, task: object, signal: AbortSignal): Promise<object> {
  const progress = progressLine();
  return backend.runTask(task, { signal, onProgress: progress.show }).finally(progress.clear);
}

export const printReport = (report: object, isJson = false, reword?: (text: string) => string): Promise<void> =>
  isJson ? writeOutput(`${stringifyJson(report)}\n`) : printLines(reportLines(report, reword));

const BAR_WIDTH = 24;
const CLEAR_LINE = "\r\u001b[K";

/** An input of unknown length has no progress to show, only counters. */
function progressText(progress: number, stats: object, elapsedMs: number): string {
  // All the input is read some time before the task ends.
  const shown = Math.min(progress, 0.99);
  const bar = `[${"#".repeat(Math.floor(shown * BAR_WIDTH)).padEnd(BAR_WIDTH, ".")}] ${Math.floor(shown * 100)}%`;
  const { rows, bytesRead } = stats as { rows?: number; bytesRead?: number };
  return [
    ...(progress > 0 || !bytesRead ? [bar] : []),
    ...(rows ? [counted(rows, "row")] : []),
    ...(bytesRead ? [formatBytes(bytesRead)] : []),
    `${Math.floor(elapsedMs / 1000)} s`,
  ].join("  ");
}

/** A progress line on standard error, shown only on a terminal. The reason for a wait is printed elsewhere too. */
function progressLine() {
  const { stderr } = process;
  const startedAt = Date.now();
  // A line that wrapped could not be redrawn.
  const draw = (text: string) => stderr.isTTY && stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1));
  let awaited: Waiting["waitingFor"];
  return {
    show: (progress: number, stats: Waiting): void => {
      const { waitingFor } = stats;
      if (waitingFor && waitingFor !== awaited) {
        draw("");
        stderr.write(`Waiting for task ${JSON.stringify((awaited = waitingFor))} to finish.\n`);
      }
      draw(progressText(progress, stats, Date.now() - startedAt));
    },
    clear: (): void => void draw(""),
  };
}
