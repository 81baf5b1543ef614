import type { Command } from "commander";
import { invalidInput } from "../../core/errors.ts";
import { stringifyJson } from "../../core/json.ts";
import type { Waiting } from "../../ingest/job/build-queue.ts";
import type { TaskState } from "../../jobs/task.ts";
import { clientCommand, type Flags } from "../flags.ts";
import { withBackend } from "../backend.ts";
import { printLines, tableLines, writeOutput } from "../terminal.ts";
import { reportLines } from "./reports.ts";

const COLUMNS = ["started", "status", "datasource", "id"].map((name) => ({ name }));

const runningText = (progress: number, { waitingFor }: Waiting): string =>
  waitingFor ? `waiting for ${waitingFor}` : `running, ${Math.floor(progress * 100)}%`;

const listing = (tasks: Omit<TaskState, "report">[]): string[] =>
  tableLines(
    COLUMNS,
    tasks.map(({ id, dataSource, dryRun, status, progress, createdAt, stats }) => [
      new Date(createdAt).toISOString().replace(/\.\d+/, ""),
      (status === "running" ? runningText(progress, stats ?? {}) : status) + (dryRun ? " (dry run)" : ""),
      dataSource ?? "",
      id,
    ]),
  );

function details(task: TaskState): string[] {
  const outcome = task.error?.split("\n") ?? (task.report ? reportLines(task.report) : []);
  return [...listing([task]), ...(outcome.length > 0 ? ["", ...outcome] : [])];
}

export function addTasksCommand(program: Command): void {
  clientCommand(program, "tasks")
    .description("list a node's ingestions and maintenance, or show or cancel one")
    .argument("[id]", "a task's id")
    .option("--cancel", "stop that task, on the daemon at --url")
    .option("--json", "print JSON")
    .action(async (id: string | undefined, flags: Flags & { cancel?: true }) => {
      if (flags.cancel && id === undefined) throw invalidInput("--cancel: needs a task's id");
      const print = (data: unknown, lines: string[]) =>
        flags.json ? writeOutput(`${stringifyJson(data)}\n`) : printLines(lines);
      await withBackend(flags, async (backend) => {
        if (id === undefined) return backend.tasks().then((tasks) => print(tasks, listing(tasks)));
        const task = await (flags.cancel ? backend.cancelTask(id) : backend.task(id));
        return print(task, details(task));
      });
    });
}
