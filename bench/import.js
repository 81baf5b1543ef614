// The import of Druid's segments against ingesting the same rows from Parquet, and its memory at ten times the segments.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { saveSegment, writeV9 } from "../test/support/druid-writer.js";
import { openDuckDb } from "./duckdb.js";
import { EVENTS } from "./events.js";
import { runJob, totalsOf } from "./job.js";
import { figure, interleaved, mebibytes, printTable, times } from "./measure.js";
import { ingestTask, jsonFile, listOf, selectFromJson } from "./tables.js";

const DAY_MS = 86_400_000;
/** The writer of Druid's segments cannot write the events' JSON column. */
const TABLE = { ...EVENTS, columns: EVENTS.columns.filter(({ type }) => type !== "json"), projections: [] };

/** One segment a day, as Druid writes it by default. */
function writeSegments(folder, rows) {
  const [write, segments] = [EVENTS.rowWriter(rows), []];
  let events = [];
  function flush() {
    const columns = [{ name: "time", type: "long" }, ...TABLE.columns].map(({ name, type }) => ({
      name: name === "time" ? "__time" : name,
      type,
      values: events.map((event) => event[name]),
      indexed: true,
    }));
    const ordering = columns.map(({ name }) => ({ columnName: name, order: "ascending" }));
    const path = saveSegment(join(folder, String(segments.length)), writeV9(columns, { metadata: { ordering } }));
    const interval = `${new Date(events[0].time).toISOString().slice(0, 10)}/P1D`;
    segments.push({ dataSource: TABLE.name, interval, version: "v1", loadSpec: { type: "local", path } });
    events = [];
  }
  for (let row = 0; row < rows; row++) {
    const event = JSON.parse(write(row));
    if (row > 0 && Math.floor(event.time / DAY_MS) > Math.floor(events[0].time / DAY_MS)) flush();
    events.push(event);
  }
  flush();
  return segments;
}

/** The job that imports each of the segments as so many partitions. */
async function importJob(folder, segments, copies) {
  const source = join(folder, `segments-${copies}.json`);
  const partitions = segments.flatMap((segment) =>
    listOf(copies, (partitionNum) => ({ ...segment, shardSpec: { type: "linear", partitionNum } })),
  );
  await writeFile(source, JSON.stringify(partitions));
  return { type: "import", source };
}

async function parquetJob(folder, rows, data) {
  const [file, duckDb] = [
    join(folder, "events.parquet"),
    await openDuckDb(":memory:", { threads: availableParallelism(), isReadOnly: false }),
  ];
  await duckDb.connection.run(`COPY (${selectFromJson(TABLE)}) TO '${file}' (COMPRESSION zstd)`, [
    await jsonFile(EVENTS, data, rows),
  ]);
  await duckDb.close();
  return ingestTask(TABLE, file);
}

const { values } = parseArgs({
  options: {
    rows: { type: "string", default: "1000000" },
    runs: { type: "string", default: "3" },
    data: { type: "string", default: join(import.meta.dirname, ".cache") },
  },
});
const [rows, runs] = [Number(values.rows), Number(values.runs)];
if (![rows, runs].every((count) => Number.isSafeInteger(count) && count > 0))
  throw new Error("usage: npm run bench:import -- [--rows N] [--runs N] [--data FOLDER]");

await mkdir(values.data, { recursive: true });
const folder = await mkdtemp(join(values.data, "import-"));
try {
  const segments = writeSegments(folder, rows);
  const answers = [];
  const contestant = (job) => async () => {
    const { totals, ms, cpuMs, peakBytes } = await runJob(job, `${totalsOf(TABLE)} FROM ${TABLE.name}`, folder);
    answers.push(totals);
    return { ms, cpuMs, peakBytes };
  };
  const jobs = [await parquetJob(folder, rows, values.data), await importJob(folder, segments, 1)];
  const [parquet, imported] = await interleaved(jobs.map(contestant), { runs, warmUps: 0 });
  if (!answers.every((totals) => isDeepStrictEqual(totals, answers[0])))
    throw new Error(`the loads differ: ${JSON.stringify(answers)}`);
  const tenfold = await contestant(await importJob(folder, segments, 10))();
  if (Number(answers.at(-1)[0]) !== 10 * rows)
    throw new Error(`${answers.at(-1)[0]} rows were imported, not ${10 * rows}`);

  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}`);
  const printRow = printTable("Importing from Druid", [
    "Input",
    "Rows      ",
    "Seconds",
    "CPU s",
    "Rows a second",
    "Of Parquet's",
    "Peak MiB",
  ]);
  for (const [name, count, { ms, cpuMs, peakBytes }] of [
    ["Parquet", rows, parquet],
    [`${segments.length} of Druid's segments`, rows, imported],
    [`${10 * segments.length} of Druid's segments`, 10 * rows, tenfold],
  ]) {
    const speed = [figure((1000 * count) / ms), times(count / ms / (rows / parquet.ms))];
    printRow(name, figure(count), figure(ms / 1000), figure(cpuMs / 1000), ...speed, mebibytes(peakBytes));
  }
} finally {
  await rm(folder, { recursive: true, force: true });
}
