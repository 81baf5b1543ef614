#!/usr/bin/env node
import { on } from "node:events";
import { Command, CommanderError } from "commander";
import { ERROR_KINDS, messageOf, ThawError } from "../core/errors.ts";
import { packageVersion } from "../core/package-files.ts";
import { addConfigCommand, addHashSecretCommand } from "./config.ts";
import { configFrom, daemonCommand, type Flags } from "./flags.ts";
import { addQueryCommand } from "./query.ts";
import { addRulesCommand } from "./rules.ts";
import { Interrupted, stopOnSignals } from "./backend.ts";
import { addSqlCommand } from "./sql/command.ts";
import { addStreamCommand } from "./stream.ts";
import { addIngestCommand } from "./tasks/ingest.ts";
import { addImportCommand, addMaintenanceCommands } from "./tasks/maintenance.ts";
import { addTasksCommand } from "./tasks/tasks.ts";
import { printError } from "./terminal.ts";
import { addLookupCommand } from "./lookup.ts";

const EXIT_FAILURE = 1;
const EXIT_BAD_INPUT = 2;

const program = new Command("thaw")
  .description("Apache Druid's queries, answered straight from S3")
  .version(packageVersion())
  .configureOutput({ outputError: (message) => printError(message.replace(/^error: /, "")) })
  .exitOverride();

addIngestCommand(program);
addStreamCommand(program);
addImportCommand(program);
addSqlCommand(program);
addQueryCommand(program);
addLookupCommand(program);

daemonCommand(program, "serve")
  .description("run the daemon")
  .option("--sample", "ingest a generated datasource, and print a query to try")
  .action(async (flags: Flags & { sample?: true }) => {
    const signal = stopOnSignals();
    // The handler is installed now, so that a signal during startup is handled afterwards and does not end the process.
    const reloads = on(process, "SIGHUP");
    const { serve } = await import("./serve.ts");
    await serve(() => configFrom(flags), { withSample: flags.sample ?? false, stop: signal, reloads }).catch(
      (error: unknown) => {
        throw signal.aborted ? signal.reason : error;
      },
    );
  });
addConfigCommand(program);
addHashSecretCommand(program);

program.commandsGroup("Maintenance:");
addMaintenanceCommands(program);
addRulesCommand(program);
addTasksCommand(program);

/** Prints the error, unless it is already printed or harmless, and returns the exit code. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  if (error instanceof Interrupted) return error.exitCode;
  // The reader of the pipe, such as `head`, has closed it.
  if (error instanceof Error && "code" in error && error.code === "EPIPE") return 0;
  printError(messageOf(error));
  return error instanceof ThawError && ERROR_KINDS[error.code].status === 400 ? EXIT_BAD_INPUT : EXIT_FAILURE;
}

// A failed write reaches its own callback; without a listener it would also be thrown.
process.stdout.on("error", () => {});
process.exitCode = await program.parseAsync().then(() => 0, report);
