import { createReadStream } from "node:fs";
import type { Command } from "commander";
import { counted, formatBytes, formatCount } from "../core/amounts.ts";
import { csvWriter } from "../core/csv.ts";
import { invalidInput, messageOf } from "../core/errors.ts";
import { withBackend, type Backend } from "./backend.ts";
import { clientCommand, type Flags } from "./flags.ts";
import type { LookupFileOptions } from "./lookup-file.ts";
import { harmless, printLines, tableLines, writeOutput } from "./terminal.ts";

type LookupFlags = Flags & LookupFileOptions & { delete?: true };

async function listLookups({ lookups }: Backend): Promise<void> {
  const rows = (await lookups.list()).map(({ name, entries, bytes }) => [
    name,
    formatCount(entries),
    formatBytes(bytes),
  ]);
  const columns = [{ name: "lookup" }, { name: "entries", isNumeric: true }, { name: "size", isNumeric: true }];
  await printLines(rows.length > 0 ? tableLines(columns, rows) : ["There are no lookups."]);
}

async function showLookup({ lookups }: Backend, name: string): Promise<void> {
  const { lines, notice } = csvWriter("\n");
  await writeOutput(
    lines([["k", "v"], ...Object.entries(await lookups.get(name))], process.stdout.isTTY ? harmless : String),
  );
  if (notice()) console.error(notice());
}

async function deleteLookup({ lookups }: Backend, name: string): Promise<void> {
  await lookups.delete(name);
  await printLines([`Deleted the lookup ${JSON.stringify(name)}.`]);
}

async function setLookup(name: string, file: string, flags: LookupFlags): Promise<void> {
  // Loaded here, so that other commands need not wait for the readers of input.
  const { readLookupFile } = await import("./lookup-file.ts");
  const { map, header } = await readLookupFile(file === "-" ? process.stdin : createReadStream(file), flags).catch(
    (cause) => {
      throw invalidInput(`${file === "-" ? "standard input" : file}: ${messageOf(cause)}`);
    },
  );
  const values = Object.values(map);
  const empty = values.filter((value) => value === null).length;
  const guess = header
    ? `The first row (${header.join(", ")}) was read as a header; if it is an entry, give --no-header.`
    : "The first row was read as an entry; if it is a header, give --header.";
  await withBackend(flags, async ({ lookups }) => {
    await lookups.set(name, map);
    await printLines([
      `Set the lookup ${JSON.stringify(name)}: ${counted(values.length - empty, "entry", "entries")}.`,
      ...(empty > 0 ? [`Left out ${counted(empty, "key")} without a value.`] : []),
      ...((flags.header ?? flags.key ?? flags.value) === undefined ? [guess] : []),
    ]);
  });
}

export function addLookupCommand(program: Command): void {
  clientCommand(program, "lookup")
    .description("set a lookup from CSV, or list, show or delete lookups")
    .argument("[name]", "without it, the lookups are listed")
    .argument("[file]", "CSV of keys and values, or - for standard input; without it, the lookup is printed")
    .option("--key <column>", "the column of keys, by name or by number")
    .option("--value <column>", "the column of values")
    .option("--header", "the first row names the columns")
    .option("--no-header", "the first row is an entry")
    .option("--delimiter <text>", "what separates the columns, if the guess is wrong")
    .option("--encoding <name>", "such as windows-1252")
    .option("--delete", "delete the lookup")
    .action(async (name: string | undefined, file: string | undefined, flags: LookupFlags) => {
      if (flags.delete && (name === undefined || file !== undefined))
        throw invalidInput("--delete: takes a name and no file");
      if (name === undefined) return withBackend(flags, listLookups);
      if (file !== undefined) return setLookup(name, file, flags);
      return withBackend(flags, (backend) => (flags.delete ? deleteLookup : showLookup)(backend, name));
    });
}
