// Ingestion against DuckDB writing zstd Parquet from the same file, and how its time and memory grow with the input.
import { mkdir, mkdtemp, rm, stat } from "node:fs/promises";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { DUCKDB, openDuckDb } from "./duckdb.js";
import { EVENTS, INTERVAL } from "./events.js";
import { runJob, totalsOf } from "./job.js";
import { figure, interleaved, mebibytes, printTable, timed, times } from "./measure.js";
import { SSB } from "./ssb.js";
import { ingestTask, jsonFile, selectFromJson } from "./tables.js";

const USAGE = "npm run bench:ingest -- [--rows N] [--runs N] [--only events,lineorder,growth] [--data FOLDER]";
const TABLES = [EVENTS, SSB].map((table) => ({ ...table, projections: [] }));

/** The events over ten times as many days. */
const LONGER_EVENTS = {
  ...TABLES[0],
  name: "longer-events",
  rowWriter(rows) {
    const [write, start] = [EVENTS.rowWriter(rows), Date.parse(INTERVAL.split("/")[0])];
    return (row) => write(row).replace(/\d+/, (time) => start + (time - start) * 10);
  },
};

const jobFor = (table, file, hasSpec) =>
  hasSpec ? ingestTask(table, file) : { type: "ingest", dataSource: table.name, files: [file] };

const runThaw = (table, file, hasSpec, folder) =>
  runJob(jobFor(table, file, hasSpec), `${totalsOf(table)} FROM "${table.name}"`, folder);

async function compareWithDuckDb(table, { rows, runs, data, folder, connection, printRow }) {
  const json = await jsonFile(table, data, rows);
  const [parquet, copy] = ["from-json", "copy"].map((name) => join(folder, `${name}.parquet`));
  const inputs = [
    { name: "JSON lines", file: json, select: selectFromJson(table), output: parquet },
    { name: "Parquet", file: parquet, select: "FROM read_parquet($1)", output: copy },
  ];
  for (const { name, file, select, output } of inputs) {
    const answers = [];
    async function duckDb() {
      const { ms, cpuMs } = await timed(() =>
        connection.run(`COPY (${select}) TO '${output}' (COMPRESSION zstd)`, [file]),
      );
      return { ms, cpuMs, bytes: (await stat(output)).size };
    }
    const thaw = (hasSpec) => async () => {
      const { totals, ...figures } = await runThaw(table, file, hasSpec, folder);
      answers.push(totals);
      return figures;
    };
    const [peer, ...results] = await interleaved([duckDb, thaw(true), thaw(false)], { runs, warmUps: 0 });
    const [expected] = (await connection.runAndReadAll(`${totalsOf(table)} FROM '${output}'`)).getRowsJS();
    if (!answers.every((totals) => isDeepStrictEqual(totals, expected)))
      throw new Error(
        `${table.name} from ${name}: Thaw holds ${JSON.stringify(answers)}, not ${JSON.stringify(expected)}`,
      );
    for (const [i, { ms, cpuMs, bytes, peakBytes }] of results.entries()) {
      const time = [figure(ms / 1000), figure(peer.ms / 1000), times(ms / peer.ms), times(cpuMs / peer.cpuMs)];
      const size = [mebibytes(bytes), times(bytes / peer.bytes), mebibytes(peakBytes)];
      printRow(`${table.name}, ${name}, ${i === 0 ? "spec" : "no spec"}`, ...time, ...size);
    }
  }
}

/** The input grows in two ways, which differ in how large a segment is. */
async function showGrowth({ rows, data, folder }) {
  const headings = ["Events, JSON lines, no spec", "Rows      ", "Segments", "Seconds", "Time", "Peak MiB", "Memory"];
  const printRow = printTable("Ten times the input", headings);
  let usual;
  for (const [name, table, count] of [
    ["The usual", TABLES[0], Math.ceil(rows / 10)],
    ["Ten times the days", LONGER_EVENTS, rows],
    ["Ten times the rows a day", TABLES[0], rows],
  ]) {
    const result = await runThaw(table, await jsonFile(table, data, count), false, folder);
    const { totals, segments, ms, peakBytes } = result;
    if (Number(totals[0]) !== count) throw new Error(`${totals[0]} rows were stored, not ${count}`);
    usual ??= result;
    const memory = [mebibytes(peakBytes), times(peakBytes / usual.peakBytes)];
    printRow(name, figure(count), segments, figure(ms / 1000), times(ms / usual.ms), ...memory);
  }
}

const { values } = parseArgs({
  options: {
    rows: { type: "string", default: "10000000" },
    runs: { type: "string", default: "1" },
    only: { type: "string", default: "events,lineorder,growth" },
    data: { type: "string", default: join(import.meta.dirname, ".cache") },
  },
});
const [rows, runs, parts, data] = [Number(values.rows), Number(values.runs), values.only.split(","), values.data];
const isKnown = (part) => part === "growth" || TABLES.some(({ name }) => name === part);
if (![rows, runs].every((count) => Number.isSafeInteger(count) && count > 0) || !parts.every(isKnown))
  throw new Error(`usage: ${USAGE}`);

await mkdir(data, { recursive: true });
const folder = await mkdtemp(join(data, "ingest-"));
const duckDb = await openDuckDb(":memory:", { threads: availableParallelism(), isReadOnly: false });
try {
  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}, ${DUCKDB}`);
  const tables = TABLES.filter(({ name }) => parts.includes(name));
  const headings = ["Input", "Thaw s", "DuckDB s", "Time", "CPU", "Stored MiB", "Size", "Peak MiB"];
  const printRow = tables.length > 0 && printTable(`Ingesting ${figure(rows)} rows`, headings);
  for (const table of tables)
    await compareWithDuckDb(table, { rows, runs, data, folder, connection: duckDb.connection, printRow });
  if (parts.includes("growth")) await showGrowth({ rows, data, folder });
} finally {
  await duckDb.close();
  await rm(folder, { recursive: true, force: true });
}
