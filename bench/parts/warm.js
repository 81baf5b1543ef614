// Warm SQL over HTTP, against DuckDB on its own table.
import { using } from "../daemon.js";
import { DUCKDB, openDuckDb } from "../duckdb.js";
import { loadTable, serveTable } from "../load.js";
import { figure, geometricMean, interleaved, printTable, times, WARMING } from "../measure.js";
import { byTable, JOIN_QUERIES, QUERIES } from "../queries/index.js";

const MEANS = {
  "the basic queries": ({ isBasic }) => isBasic,
  "the event table": ({ table }) => table.name === "events",
  "the Star Schema Benchmark": ({ table }) => table.name === "lineorder",
  ...Object.fromEntries(JOIN_QUERIES.map(({ group }) => [group, (query) => query.group === group])),
  "all queries": () => true,
};

async function measure(thaw, duckDb, query, runs) {
  const check = await duckDb.checkerOf(query);
  let last;
  async function runThaw() {
    last = await thaw.run(query);
    check(last.body);
    return last.times;
  }
  const [ours, theirs] = await interleaved([runThaw, () => duckDb.run(query)], { runs, ...WARMING });
  await thaw.profile(query.name, async () => {
    for (let run = 0; run < runs; run++) await thaw.sendQuery(query);
  });
  const { fallbacks } = await last.stats();
  return { query, ours, theirs, ratio: ours.ms / theirs.ms, cpuRatio: ours.cpuMs / theirs.cpuMs, fallbacks };
}

function printMeans(printRow, results) {
  const counted = results.filter(({ query }) => !query.usesProjection);
  const print = (title, ratio, cpuRatio) => printRow(`**${title}**`, "", "", times(ratio), "", "", times(cpuRatio));
  for (const [title, includes] of Object.entries(MEANS)) {
    const some = counted.filter(({ query }) => includes(query));
    const meanOf = (key) => geometricMean(some.map((result) => result[key]));
    if (some.length > 0) print(`Mean of ${title} (${some.length})`, meanOf("ratio"), meanOf("cpuRatio"));
  }
  const [worst] = counted.toSorted((a, b) => b.ratio - a.ratio);
  if (worst) print(`Worst: ${worst.query.title}`, worst.ratio, worst.cpuRatio);
}

export async function warm(options) {
  const { chosen: queries = QUERIES, runs = 7 } = options;
  for (const [table] of byTable(queries)) await loadTable(table, options);
  const printRow = printTable(`Warm queries against ${DUCKDB}: median of ${runs}, in ms. Means are geometric.`, [
    "Query",
    "Thaw",
    "DuckDB",
    "Ratio",
    "Thaw CPU",
    "DuckDB CPU",
    "CPU ratio",
  ]);
  const results = [];
  for (const [table, ofTable] of byTable(queries)) {
    const loaded = await loadTable(table, options);
    await using(serveTable(loaded, options), (thaw) =>
      using(openDuckDb(loaded.database, options), async (duckDb) => {
        for (const query of ofTable) {
          const result = await measure(thaw, duckDb, query, runs);
          const { ours, theirs, ratio, cpuRatio } = result;
          const cpuCells = [figure(ours.cpuMs), figure(theirs.cpuMs), times(cpuRatio)];
          printRow(query.title, figure(ours.ms), figure(theirs.ms), times(ratio), ...cpuCells);
          results.push(result);
        }
      }),
    );
  }
  printMeans(printRow, results);
  for (const { query, fallbacks } of results)
    if (fallbacks.length > 0) console.log(`\n${query.title} ran row by row: ${fallbacks.join("; ")}`);
}

export const joins = (options) => warm({ ...options, chosen: options.chosen ?? JOIN_QUERIES });
