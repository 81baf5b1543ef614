import type { Command } from "commander";
import { invalidInput } from "../../core/errors.ts";
import type { MaintenanceType } from "../../maintenance/index.ts";
import { commaList, pathsFor, readJson, wholeNumber, type Flags } from "../flags.ts";
import { fieldsOf, runTask, taskCommand } from "./run-task.ts";

/** These flags take JSON, or a file of it. */
const JSON_FIELDS = ["filter", "projections", "parameters"];

const INTERVAL = ["--interval <interval>", "only this time, such as 2025-01-06/P1D"] as const;

const ALLOW_TYPE_CHANGES = [
  "--allow-type-changes",
  "go ahead even if a column's stored values then read differently",
] as const;

/** The first argument of each is the task's `dataSource`, and any others are its `files`. */
const COMMANDS: Record<Exclude<MaintenanceType, "import" | "kill">, (command: Command) => Command> = {
  compact: (command) =>
    command
      .description("merge small segments, and change their granularity, sort order or projections")
      .argument("<datasource>")
      .option(...INTERVAL)
      .option("--max-rows-per-segment <rows>", "merge up to this size, and split what is larger", wholeNumber)
      .option("--segment-granularity <granularity>", "new time chunks, such as month")
      .option("--sort-order <columns>", "sort by these columns, separated by commas", commaList)
      .option(
        "--projections <json>",
        "a list of projections, to add or to replace those of their names; or a file of it",
      )
      .option("--drop-projections <names>", "remove these projections, separated by commas", commaList),
  delete: (command) =>
    command
      .description("remove the rows that meet a condition")
      .argument("<datasource>")
      .option(...INTERVAL)
      .option("--where <condition>", "a SQL condition, such as \"country = 'DE'\"")
      .option("--parameters <json>", "a list of values for the condition's question marks, or a file of it")
      .option("--filter <json>", "a native filter, or a file of one")
      .hook("preAction", () => {
        const { where, filter } = command.opts();
        if ((where === undefined) === (filter === undefined)) throw invalidInput("give either --where or --filter");
      }),
  drop: (command) =>
    command
      .description("hide a datasource, or an interval of it")
      .argument("<datasource>")
      .option(...INTERVAL),
  history: (command) =>
    command
      .description("list the commits, the latest first")
      .argument("[datasource]")
      .option("--limit <count>", "how many to list; 50 by default", wholeNumber)
      .option("--before <number>", "only those before this commit", wholeNumber),
  restore: (command) =>
    command
      .description("undo the latest drop or replace, or with --commit also an append or a delete")
      .argument("[datasource]")
      .option(...INTERVAL)
      .option("--commit <number>", "undo this commit, as thaw history numbers it", wholeNumber)
      .option("--force", "go ahead although rows that were deleted since may come back")
      .option(...ALLOW_TYPE_CHANGES),
  vacuum: (command) =>
    command
      .description("erase the objects that have been unused for the grace period")
      .argument("[datasource]")
      .option("--grace-period <period>", "overrides maintenance.gracePeriod, which is P7D by default")
      .option("--force", "allow a grace period under PT1H, and erase orphans older than the log"),
  verify: (command) =>
    command
      .description("check every checksum")
      .argument("[datasource]")
      .option(...INTERVAL),
  attach: (command) =>
    command
      .description("append Thaw segment files from elsewhere")
      .argument("<datasource>")
      .argument("<files...>", "files, folders, and s3:// objects or prefixes")
      .option("--force", "take all the rows of files that no log describes")
      .option(...ALLOW_TYPE_CHANGES),
};

export function addImportCommand(program: Command): void {
  const command = taskCommand(program, "import")
    .description("bring a Druid cluster's segments, rules and lookups, or what has changed since the last import")
    .argument("<source>", "a coordinator's URL, or a JSON file that lists the used segments")
    .option("--datasource <name>", "only this datasource")
    .option(...INTERVAL)
    .option("--skip <names>", "leave out these columns, projections or segments, separated by commas", commaList)
    .option("--no-rules", "leave out the coordinator's rules")
    .option("--no-lookups", "leave out the coordinator's lookups")
    .option("--from-deep-storage", "the source is a folder or s3:// prefix, all of whose segments count as used")
    .option(...ALLOW_TYPE_CHANGES)
    .action((source: string, flags: Flags): Promise<void> =>
      runTask({ type: "import", source: pathsFor([source], flags)[0], ...fieldsOf(flags) }, flags, command),
    );
}

export function addMaintenanceCommands(program: Command): void {
  for (const [type, declare] of Object.entries(COMMANDS)) {
    const command = declare(taskCommand(program, type));
    command.action(async () => {
      const flags = command.opts<Flags>();
      const [dataSource, files] = command.processedArgs as [string?, string[]?];
      const fields = fieldsOf(flags);
      for (const name of JSON_FIELDS) if (name in fields) fields[name] = await readJson(fields[name] as string);
      await runTask({ type, dataSource, ...(files && { files: pathsFor(files, flags) }), ...fields }, flags, command);
    });
  }
}
