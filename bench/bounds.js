// Loads that must stay within a bound of memory or time. Each figure is printed beside its bound, and as a ratio to it.
// Usage: npm run bench:bounds -- [--only readers,states,large,huge,lists,distinct,select] [--build DIR] [--profile DIR]
// `--build` measures another built copy of Thaw, such as an earlier release.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { OWN_PACKAGE, startDaemon, using } from "./daemon.js";
import { figure, interleaved, printTable, timed, times } from "./measure.js";
import { columnsOf, ingestTask, jsonFile, listOf, scramble } from "./tables.js";

const MiB = 2 ** 20;
const ROWS = 1_000_000;
const BUDGET = 32;
const SQL = "/druid/v2/sql";

const { values: options } = parseArgs({
  options: { only: { type: "string" }, build: { type: "string", default: OWN_PACKAGE }, profile: { type: "string" } },
});
const folder = await mkdtemp(join(tmpdir(), "thaw-bounds-"));
const printRow = printTable("Loads and their bounds", ["Load".padEnd(66), "Measured", "Bound", "Ratio"]);
const report = (load, measured, bound) => printRow(load, figure(measured), figure(bound), times(measured / bound));

const nameOf = (row) => `name-${scramble(row).toString(36)}`;

/** Ten segments. No two rows have the same `n` or `s`. */
const TABLE = {
  name: "m",
  version: 1,
  segmentGranularity: "day",
  columns: columnsOf({ n: ["long", "BIGINT"], s: ["string", "VARCHAR"] }),
  projections: [],
  rowWriter: () => (row) => JSON.stringify({ time: row * 864, n: scramble(row), s: nameOf(row) }),
};

/** About 320 MiB in `s`, which is ten times `BUDGET`. */
const LARGE_TABLE = {
  ...TABLE,
  name: "large",
  rowWriter: () => (row) => JSON.stringify({ time: row * 864, n: scramble(row), s: nameOf(row).padEnd(336, "-") }),
};

const serve = (config, work) =>
  using(startDaemon({ deepStorage: { url: join(folder, "deep") }, ...config }, options), work);

const loading = {};

/** A new daemon on the table, so that its peak memory is that of one load. */
async function withTable(config, work, table = TABLE) {
  await (loading[table.name] ??= serve({ ingest: { allowedPaths: [folder] } }, async (thaw) =>
    thaw.runTask(ingestTask(table, await jsonFile(table, folder, ROWS))),
  ));
  await serve(config, async (thaw) => {
    await thaw.call(SQL, { query: `SELECT MAX(n)${table === TABLE ? ", MAX(LENGTH(s))" : ""} FROM ${table.name}` });
    const { residentBytes } = await thaw.usage();
    await work(thaw, async (measure) => ((await thaw.usage())[measure] - residentBytes) / MiB);
  });
}

/** Forty clients ask for a sort of the whole table, and read none of the answer. */
async function readers() {
  const [clients, limit] = [40, 512];
  // A build without the setting would refuse it.
  const config = options.build === OWN_PACKAGE ? { processing: { maxTotalMemory: limit * MiB } } : {};
  await withTable(config, async (thaw, growth) => {
    let answered = 0;
    const requests = listOf(clients, () =>
      request(thaw.url + SQL, { method: "POST", headers: { "content-type": "application/json" } }, () => answered++)
        .on("error", () => {})
        .end(JSON.stringify({ query: "SELECT * FROM m ORDER BY s" })),
    );
    // The daemon has settled once it uses hardly any CPU.
    for (let before = -Infinity, now; (now = (await thaw.usage()).cpuMs) - before > 100; before = now)
      await setTimeout(3000);
    const load = `${clients} stalled readers of a sort, ${answered} answered`;
    report(`${load}: MiB more at the peak`, await growth("peakBytes"), limit);
    report(`${load}: MiB more at rest`, await growth("residentBytes"), limit);
    for (const sent of requests) sent.destroy();
  });
}

/** One query on a new daemon with this budget for a query: its first row, its time, and the growth in MiB. */
async function underBudget(query, table, budget = BUDGET) {
  const measured = {};
  const work = async (thaw, growth) => {
    const { value, ms } = await timed(() => thaw.call(SQL, { query }));
    Object.assign(measured, { row: value[0], ms, grown: await growth("peakBytes") });
  };
  await withTable({ processing: { maxQueryMemory: budget * MiB }, query: { timeout: 0 } }, work, table);
  return measured;
}

/** Aggregates whose states are JavaScript objects. Four times the groups may take four times as long, and half again. */
async function states() {
  for (const call of ["APPROX_COUNT_DISTINCT_DS_HLL(s)", "ARRAY_AGG(s)", "LATEST(s)"]) {
    const grouped = (groups) => {
      const rows = `__time < MILLIS_TO_TIMESTAMP(${groups * 864})`;
      return underBudget(`SELECT COUNT(a) AS c FROM (SELECT n, ${call} AS a FROM m WHERE ${rows} GROUP BY n)`);
    };
    const [few, many] = [await grouped(50_000), await grouped(200_000)];
    assert.equal(many.row.c, 200_000);
    report(`${call}, 200,000 groups: MiB more at the peak`, many.grown, BUDGET);
    report(`${call}, 200,000 groups: ms`, many.ms, 6 * few.ms);
  }
}

/** Each counts every row of the large table, and needs all of `s` to do so. */
const LARGE_QUERIES = {
  "Self-join": "SELECT COUNT(*) AS c FROM large a JOIN large b ON a.n = b.n WHERE a.s >= b.s",
  "Window with PARTITION BY":
    "SELECT COUNT(p) AS c FROM (SELECT LAG(s, 1, '') OVER (PARTITION BY MOD(n, 1000) ORDER BY n) AS p FROM large)",
  "Window without PARTITION BY": "SELECT COUNT(p) AS c FROM (SELECT LAG(s, 1, '') OVER (ORDER BY n) AS p FROM large)",
};

async function large() {
  const scan = await underBudget("SELECT MAX(n), MAX(LENGTH(s)) FROM large", LARGE_TABLE);
  for (const [name, query] of Object.entries(LARGE_QUERIES)) {
    const { row, ms, grown } = await underBudget(query, LARGE_TABLE);
    assert.equal(row.c, ROWS);
    report(`${name}, in ${figure(ms)} ms: MiB more at the peak`, grown, BUDGET + scan.grown);
  }
}

const NUMBERS = listOf(7, (column) => `n${column}`);

const NUMBERS_TABLE = {
  ...TABLE,
  name: "numbers",
  columns: columnsOf(Object.fromEntries(["n", ...NUMBERS].map((name) => [name, ["long", "BIGINT"]]))),
  rowWriter: () => (row) =>
    JSON.stringify({
      time: row * 864,
      n: scramble(row),
      ...Object.fromEntries(NUMBERS.map((name, i) => [name, scramble(row + i) % 1000])),
    }),
};

/** A budget that is large beside what the threads themselves take, and copies of a table that make ten times as much. */
async function huge() {
  const [budget, copies] = [256, 42];
  const rows = listOf(copies, (copy) => `SELECT n * ${copies} + ${copy} AS k, ${NUMBERS.join()} FROM numbers`).join(
    " UNION ALL ",
  );
  const sum = (table) => NUMBERS.map((name) => `${table}.${name}`).join(" + ");
  const windowed = (over) =>
    `SELECT COUNT(p + ${sum("w")}) AS c FROM (SELECT *, LAG(n0, 1, 0) OVER (${over}) AS p FROM (${rows})) w`;
  const queries = {
    "Self-join": `SELECT COUNT(*) AS c FROM (${rows}) a JOIN (${rows}) b ON a.k = b.k WHERE ${sum("a")} >= ${sum("b")}`,
    "Window with PARTITION BY": windowed("PARTITION BY n1 ORDER BY k"),
    "Window without PARTITION BY": windowed("ORDER BY k"),
  };
  for (const [name, query] of Object.entries(queries)) {
    const { row, ms, grown } = await underBudget(query, NUMBERS_TABLE, budget);
    assert.equal(row.c, copies * ROWS);
    report(`${name} of 2.5 GiB, in ${figure(ms)} ms: MiB more at the peak`, grown, budget);
  }
}

/** The longest that the daemon took to answer a health check while `pending` was unsettled. */
async function longestStall(thaw, pending) {
  const progress = { isDone: false };
  void Promise.allSettled([pending]).then(() => (progress.isDone = true));
  let longest = 0;
  while (!progress.isDone) {
    longest = Math.max(longest, (await timed(() => thaw.call("/status/health"))).ms);
    await setTimeout(10);
  }
  return longest;
}

const sqlCount = (condition) => [SQL, { query: `SELECT COUNT(*) AS c FROM m WHERE ${condition}` }];
const nativeCount = (filter) => {
  const aggregations = [{ type: "count", name: "c" }];
  return ["/druid/v2", { queryType: "timeseries", dataSource: "m", intervals: "1970/1971", filter, aggregations }];
};

/** Each gives a path and a request that counts the rows with these numbers. */
const LISTS = {
  "SQL IN, numbers": (rows) => sqlCount(`n IN (${rows.map(scramble).join()})`),
  "SQL IN, strings": (rows) => sqlCount(`s IN ('${rows.map(nameOf).join("','")}')`),
  "inType, numbers": (rows) =>
    nativeCount({ type: "inType", column: "n", matchValueType: "LONG", values: rows.map(scramble) }),
  "in, numbers": (rows) => nativeCount({ type: "in", dimension: "n", values: rows.map(scramble).map(String) }),
};

async function lists() {
  for (const [name, requestFor] of Object.entries(LISTS)) {
    await withTable({}, async (thaw, growth) => {
      const [path, query] = requestFor(listOf(200_000, (i) => i * 5));
      const answer = timed(() => thaw.call(path, query));
      const stall = await longestStall(thaw, answer);
      const { value, ms } = await answer;
      assert.equal((value[0].result ?? value[0]).c, 200_000);
      report(`${name}, 200,000: MiB more at the peak`, await growth("peakBytes"), 100);
      report(`${name}, 200,000: ms`, ms, 1000);
      report(`${name}, 200,000: longest stall of the main loop, ms`, stall, 250);
      await thaw.profile(name.replace(/\W+/g, "-"), () => thaw.call(path, query));
    });
  }
  await withTable({}, async (thaw) => {
    const [path, query] = LISTS["SQL IN, numbers"](listOf(900_000, (i) => i));
    const { value, ms } = await timed(() =>
      thaw.call(path, { ...query, context: { timeout: 2000 } }).then(
        () => "answered",
        (error) => (/timeout/i.test(error.message) ? "timed out" : Promise.reject(error)),
      ),
    );
    report(`SQL IN, 900,000 numbers, 2 s timeout, ${value}: ms`, ms, 2000);
  });
}

async function withLibrary(work) {
  const { Thaw } = await import(pathToFileURL(join(options.build, "dist/src/index.js")).href);
  await using(Thaw.open({ dataDir: await mkdtemp(join(folder, "library-")), log: { level: "error" } }), work);
}

/** Five times the columns may take five times as long, and half as much again for the caches that they outgrow. */
const distinct = () =>
  withLibrary(async (thaw) => {
    const medians = [];
    for (const width of [400, 2000]) {
      const cells = (row) => listOf(width, (column) => [`c${column}`, nameOf(row * width + column)]);
      const rows = listOf(100, (row) => ({ time: "2025-01-01", ...Object.fromEntries(cells(row)) }));
      await thaw.submit({ type: "ingest", dataSource: `wide${width}`, rows }).result;
      const query = `SELECT DISTINCT ${listOf(width, (column) => `c${column}`).join()} FROM wide${width}`;
      const run = async () => ({ ms: (await timed(async () => assert.equal((await thaw.sql(query)).length, 100))).ms });
      medians.push((await interleaved([run], { runs: 3, warmUps: 1 }))[0].ms);
    }
    report(`DISTINCT of 2,000 columns, where 400 took ${figure(medians[0])}: ms`, medians[1], 7.5 * medians[0]);
  });

const select = () =>
  withLibrary(async (thaw) => {
    const run = async () => ({ ms: (await timed(() => thaw.sql("SELECT 1"))).ms });
    const [{ ms }] = await interleaved([run], { runs: 1000, warmUps: 0, warmUpMs: 2000 });
    report("SELECT 1 through the library: µs", 1000 * ms, 800);
  });

const LOADS = { readers, states, large, huge, lists, distinct, select };

try {
  // The daemons run first, since on Linux a child's peak memory starts at its parent's.
  for (const [name, load] of Object.entries(LOADS)) if (options.only?.split(",").includes(name) ?? true) await load();
} finally {
  await rm(folder, { recursive: true, force: true });
}
