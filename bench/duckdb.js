// DuckDB, in the benchmark's own process: the peer of warm queries, and the source of every expected answer.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance, version } from "@duckdb/node-api";
import { answerChecker } from "./compare.js";
import { timed } from "./measure.js";

export const DUCKDB = `DuckDB ${version()}`;

/** DuckDB makes text fastest by writing it to a file. Its own columnar result is its counterpart of Arrow. */
const COPY_OPTIONS = { objectLines: "FORMAT json", csv: "FORMAT csv, HEADER false" };

export async function openDuckDb(file, { threads, isReadOnly = true }) {
  const scratch = await mkdtemp(join(tmpdir(), "thaw-bench-"));
  const instance = await DuckDBInstance.create(file, {
    threads: String(threads),
    access_mode: isReadOnly ? "READ_ONLY" : "READ_WRITE",
    temp_directory: scratch,
    autoinstall_known_extensions: "false",
  });
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'America/New_York'");
  const textOf = (query) => query.duckDb ?? query.sql;
  return {
    connection,
    connect: () => instance.connect(),
    checkerOf: async (query) => answerChecker(query, (await connection.runAndReadAll(textOf(query))).getRowsJS()),
    /** Times a query until DuckDB holds its whole result. No JavaScript value is made of it. */
    async run(query) {
      const options = COPY_OPTIONS[query.exportAs];
      const output = join(scratch, "export");
      const sql = options ? `COPY (${textOf(query)}) TO '${output}' (${options})` : textOf(query);
      const { ms, cpuMs } = await timed(() => connection.run(sql));
      await rm(output, { force: true });
      return { ms, cpuMs };
    },
    async close() {
      connection.closeSync();
      instance.closeSync();
      await rm(scratch, { recursive: true, force: true });
    },
  };
}
