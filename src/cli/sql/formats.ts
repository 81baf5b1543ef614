// A SQL result as a table, CSV, JSON, Arrow or Parquet.
import { counted } from "../../core/amounts.ts";
import { csvWriter } from "../../core/csv.ts";
import { stringifyJson } from "../../core/json.ts";
import { parseRowLines } from "../../jobs/row-chunks.ts";
import { tableLayout } from "../terminal.ts";

type Body = AsyncIterable<Uint8Array>;

/** A table waits for this many rows to choose its widths, and streams the rest. */
const SAMPLE_ROWS = 1000;
const NUMERIC_TYPES = /^(TINYINT|SMALLINT|INTEGER|BIGINT|DECIMAL|REAL|FLOAT|DOUBLE)$/;
const NEWLINE = 0x0a;

/** Reassembles lines, since a chunk of the response may end anywhere. */
async function* wholeLines(body: Body): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  for await (const chunk of body) {
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    if (end > 0) {
      yield Buffer.concat([...held, chunk.subarray(0, end)]);
      held = [];
    }
    held.push(chunk.subarray(end));
  }
}

async function* rowBatches(body: Body): AsyncGenerator<unknown[][]> {
  for await (const lines of wholeLines(body)) yield parseRowLines(lines) as unknown[][];
}

const cellText = (value: unknown): string => (typeof value === "string" ? value : stringifyJson(value));

const joinLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");

async function* table(body: Body): AsyncGenerator<string> {
  let held: string[][] = [];
  let layout: ReturnType<typeof tableLayout> | undefined;
  let count = 0;
  function flush(): string {
    let heading: string[] = [];
    if (!layout) {
      const [names, sqlTypes] = held.splice(0, 2) as [string[], string[]];
      const columns = names.map((name, index) => ({ name, isNumeric: NUMERIC_TYPES.test(sqlTypes[index]!) }));
      layout = tableLayout(columns, held);
      heading = layout.heading;
    }
    const lines = [...heading, ...held.map(layout.line)];
    count += held.length;
    held = [];
    return joinLines(lines);
  }
  for await (const rows of rowBatches(body)) {
    held = held.concat(rows.map((row) => row.map((value) => (value === null ? "NULL" : cellText(value)))));
    if (layout || held.length > SAMPLE_ROWS) yield flush();
  }
  yield `${flush()}(${counted(count, "row")})\n`;
}

async function* csv(body: Body): AsyncGenerator<string> {
  const writer = csvWriter("\n");
  for await (const rows of rowBatches(body)) yield writer.lines(rows, cellText);
  const notice = writer.notice();
  if (notice) console.error(`thaw: ${notice} For unchanged text, use --format json.`);
}

/** An array with a row on each line. */
async function* json(body: Body): AsyncGenerator<string> {
  let separator = "[\n";
  for await (const lines of wholeLines(body)) {
    const rows = lines.toString().trimEnd();
    if (rows === "") continue;
    yield separator + rows.replaceAll("\n", ",\n");
    separator = ",\n";
  }
  yield separator === "[\n" ? "[]\n" : "\n]\n";
}

/** Loaded on first use, since the Arrow library takes a third of a second. */
async function* parquet(body: Body): Body {
  yield* (await import("./parquet.ts")).parquet(body);
}

/** For each format, what to ask of the SQL API and how to print its answer. */
export const OUTPUT_FORMATS = {
  table: { request: { resultFormat: "arrayLines", header: true, sqlTypesHeader: true }, print: table },
  csv: { request: { resultFormat: "arrayLines", header: true }, print: csv },
  json: {
    request: { resultFormat: "objectLines", context: { sqlStringifyArrays: false, sqlStringifyJson: false } },
    print: json,
  },
  arrow: { request: { resultFormat: "arrow" }, print: (body: Body) => body, isBinary: true },
  parquet: { request: { resultFormat: "arrow" }, print: parquet, isBinary: true },
};

export type OutputFormat = keyof typeof OUTPUT_FORMATS;
