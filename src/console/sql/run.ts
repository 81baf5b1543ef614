// Runs SQL on the daemon. Aborting drops the connection, which cancels the query there.
import { formatBytes } from "../../core/amounts.ts";
import { parseJsonValue } from "../../core/json.ts";
import type { Value } from "../../core/values.ts";
import type { TableColumn } from "../../server/console/data-sources.ts";
import { getJson, request } from "../api.ts";
import { csvFile, type CsvFile, type Result } from "./result.ts";

const MAX_SHOWN_ROWS = 10_000;
const MAX_CSV_BYTES = 2 ** 30;

export type Run = { sql: string; id: string; signal: AbortSignal };

/** `crypto.randomUUID` exists only on HTTPS and on localhost. */
export const randomName = (): string => crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36);

/** Once a response has begun, a failure only breaks the connection. The daemon keeps the reason. */
async function whyBroken({ id, signal }: Run): Promise<Error> {
  signal.throwIfAborted();
  const record = await getJson<{ error: string | null }>(`thaw/v1/queries/${id}`, signal).catch(() => null);
  return new Error(record?.error ?? "The connection broke before the result was complete.");
}

/** The lines of the response, as they come. It is whole only if it ends with an empty line. */
async function* linesOf(run: Run, context: object): AsyncGenerator<string[]> {
  const format = { resultFormat: "arrayLines", header: true, sqlTypesHeader: true };
  const body = JSON.stringify({ query: run.sql, ...format, context: { ...context, sqlQueryId: run.id } });
  const response = await request("druid/v2/sql", { method: "POST", body, signal: run.signal });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", isWhole = false; ;) {
      const { done, value } = await reader.read().catch(async () => Promise.reject(await whyBroken(run)));
      if (done && isWhole) return;
      if (done) throw await whyBroken(run);
      const lines = value.split("\n");
      lines[0] = rest + lines[0]!;
      rest = lines.pop()!;
      isWhole ||= lines.at(-1) === "";
      yield lines.filter((line) => line !== "");
    }
  } finally {
    void reader.cancel().catch(() => {});
  }
}

async function* batchesOf(run: Run, context: object): AsyncGenerator<{ columns: TableColumn[]; rows: Value[][] }> {
  const header: Value[][] = [];
  for await (const lines of linesOf(run, context)) {
    const rows = lines.map((line) => parseJsonValue(line) as Value[]);
    header.push(...rows.splice(0, 2 - header.length));
    const [names, types] = header as string[][];
    if (names && types) yield { columns: names.map((name, at) => ({ name, sqlType: types[at]! })), rows };
  }
}

export async function fetchResult(run: Run): Promise<Result> {
  let result: Result = { columns: [], rows: [], isCut: false };
  // One row more than is shown tells whether there are more.
  for await (const { columns, rows } of batchesOf(run, { sqlOuterLimit: MAX_SHOWN_ROWS + 1 })) {
    result = { columns, rows: result.rows.concat(rows), isCut: false };
    // The query may have SET a limit of its own.
    if (result.rows.length > MAX_SHOWN_ROWS + 1) break;
  }
  return { ...result, rows: result.rows.slice(0, MAX_SHOWN_ROWS), isCut: result.rows.length > MAX_SHOWN_ROWS };
}

/** Every row, or an error: never a part. */
export async function fetchCsv(run: Run): Promise<CsvFile> {
  const file = csvFile();
  let bytes = 0;
  for await (const batch of batchesOf(run, {})) {
    file.add(batch);
    if ((bytes += file.parts.at(-1)!.size) > MAX_CSV_BYTES)
      throw new Error(`The CSV would be over ${formatBytes(MAX_CSV_BYTES)}. Use thaw sql --format csv instead.`);
  }
  return file;
}
