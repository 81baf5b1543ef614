import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import type { Readable } from "node:stream";
import { InvalidArgumentError, type Command } from "commander";
import { invalidInput, messageOf } from "../../core/errors.ts";
import { parseJson } from "../../core/json.ts";
import { type Chunks, prefixed, readHead } from "../../ingest/input/chunks.ts";
import { appendTo, commaList, wholeNumber, type Flags } from "../flags.ts";
import { fieldsOf, flagNamed, runTask, taskCommand } from "./run-task.ts";

const EXAMPLES = `
Examples:
  thaw ingest clicks.csv
  thaw ingest 'logs/2025-*.jsonl.gz' --datasource logs --id january
  thaw ingest s3://exports/orders/ --datasource orders --dry-run
  zcat day.csv.gz | thaw ingest - --datasource clicks --replace
  thaw ingest task-spec.json`;

const SPEC_FIELDS = ["id", "dryRun"];

function typesByColumn(text: string, earlier: object = {}): object {
  const pairs = commaList(text).map((pair) => /^(.+)=(\w+)$/s.exec(pair)?.slice(1));
  if (pairs.includes(undefined)) throw new InvalidArgumentError("Expected NAME=TYPE, with commas between several.");
  return { ...earlier, ...Object.fromEntries(pairs as string[][]) };
}

function specTask(spec: unknown, command: Command): object {
  const fields = fieldsOf(command.opts());
  const misplaced = Object.keys(fields).find((field) => !SPEC_FIELDS.includes(field));
  if (misplaced) throw invalidInput(`${flagNamed(misplaced, command)}: is for data, and this input is a task's spec`);
  const task = spec as object;
  return { ...("dataSchema" in task ? { type: "index_parallel", spec } : task), ...fields };
}

async function ingest(
  inputs: string[],
  flags: Flags & { format?: string; datasource?: string },
  command: Command,
): Promise<void> {
  const ingestData = (source: object) => runTask({ type: "ingest", ...source, ...fieldsOf(flags) }, flags, command);
  const [input] = inputs as [string];
  if (inputs.length > 1 && inputs.includes("-"))
    throw invalidInput("standard input cannot be read together with files");
  const file = inputs.length === 1 && input !== "-" ? await stat(input).catch(() => undefined) : undefined;
  if (inputs.length === 1 && !file && /^\s*\{\s*["}]/.test(input))
    return runTask(specTask(parseJson(input), command), flags);
  if (input !== "-" && (!file || file.isDirectory())) return ingestData({ files: inputs });

  const name = file ? input : "standard input";
  const stream: Readable = file ? createReadStream(input) : process.stdin;
  try {
    const found =
      flags.format === undefined ? await specOrData(named(stream, name), name) : { data: named(stream, name) };
    if ("spec" in found) return await runTask(specTask(found.spec, command), flags);
    if (file?.isFile() && flags.url === undefined) return await ingestData({ files: inputs });
    if (!file?.isFile() && flags.datasource === undefined) throw invalidInput(`--datasource: is required for ${name}`);
    return await ingestData({ stream: found.data, name, streamBytes: file?.size });
  } finally {
    // A pipe that is still open would keep the process alive.
    stream.destroy();
  }
}

async function* named(stream: Readable, name: string): AsyncGenerator<Uint8Array> {
  try {
    yield* stream;
  } catch (cause) {
    throw invalidInput(`cannot read ${name}: ${messageOf(cause)}`);
  }
}

export function addIngestCommand(program: Command): void {
  taskCommand(program, "ingest")
    .summary("load CSV, TSV, JSON or Parquet, or run a Druid task spec")
    .description(
      "Appends files to a datasource, finding their format, time column and types. Or runs a Druid task spec.",
    )
    .argument("<inputs...>", "files, folders, globs, s3:// objects or prefixes, or - for standard input")
    .option("-d, --datasource <name>", "by default the file's name, if there is just one")
    .option("--replace", "replace the days that the rows fall in, and do not append")
    .option("--interval <interval>", "with --replace: replace exactly this time")
    .option("--id <id>", "names the task; an append that is repeated with the same id adds nothing")
    .option("--segment-granularity <granularity>", "the time that a segment spans, such as day or month")
    .option("--max-parse-exceptions <count>", "how many bad rows may be left out", wholeNumber)
    .option("--allow-type-changes", "widen a column's type even if its stored values then read differently")
    .optionsGroup("Where the input is ambiguous:")
    .option("--format <format>", "json, csv, tsv or parquet")
    .option("--encoding <encoding>", "such as utf-8, utf-16le or windows-1252")
    .option("--delimiter <character>", "between fields; tab for a tab")
    .option("--escape <character>", 'what comes before a quote within quotes: " or \\')
    .option("--rows-path <keys>", "the array that holds the rows of a JSON object, such as data.items")
    .option("--binary-as-string", "read all of Parquet's binary columns as text")
    .option("--no-binary-as-string", "read all of them as base64")
    .option("--skip-header-rows <count>", "lines above the header", wholeNumber)
    .option("--columns <names>", "for a file without a header, with commas between", commaList)
    .option("--allow-short-rows", "take missing fields at the end of a row as null")
    .option("--null-values <text>", "a text that means null; repeatable", appendTo)
    .option("--decimal-separator <character>", ". or ,")
    .option("--time-column <name>", "the column that is each row's time; a.b for a nested one")
    .option("--time-format <format>", "iso, millis, posix, or a Joda pattern")
    .option("--date-order <order>", "dmy, mdy or ymd: how to read 03/04/2024")
    .option("--time-zone <zone>", "of times that name none; UTC by default")
    .option("--default-time <time>", "for rows that have no time")
    .option("--column-types <types>", "such as zip=string,paid=boolean,due=date", typesByColumn)
    .addHelpText("after", EXAMPLES)
    .action(ingest);
}

// `thaw ingest` takes a task's spec and plain data alike, and both may be JSON.

const HEAD_BYTES = 64 << 10;
const MAX_SPEC_BYTES = 256 << 20;
const SPEC_START = /^\s*\{.*"(dataSchema|ioConfig)"\s*:/s;

/** An object with a spec's keys is a spec, so that one with a syntax error is reported and not ingested as data. */
export async function specOrData(bytes: Chunks, name: string): Promise<{ spec: unknown } | { data: Chunks }> {
  const rest = bytes[Symbol.asyncIterator]();
  const head = await readHead(rest, HEAD_BYTES);
  if (!SPEC_START.test(head.toString())) return { data: prefixed(head, rest) };
  const text = new TextDecoder().decode(await readHead(prefixed(head, rest), MAX_SPEC_BYTES));
  try {
    return { spec: parseJson(text) };
  } catch (error) {
    throw invalidInput(`${name}: ${messageOf(error)}; if it is data and not a task's spec, set --format json`);
  }
}
