// Thaw against itself: with twice the threads, and with ten times the rows.
import { using } from "../daemon.js";
import { openDuckDb } from "../duckdb.js";
import { loadTable, serveTable } from "../load.js";
import { figure, geometricMean, interleaved, mebibytes, printTable, times, WARMING } from "../measure.js";
import { byTable, queriesNamed } from "../queries/index.js";

const WARM_UPS = 3;

/** Starts a daemon on the table, and gives `work` the means to make contestants of it. */
async function withSide(table, options, work) {
  const loaded = await loadTable(table, options);
  return using(serveTable(loaded, options), (thaw) =>
    using(openDuckDb(loaded.database, options), (duckDb) =>
      work({ thaw, contestant: async (query) => thaw.contestant(query, await duckDb.checkerOf(query)) }),
    ),
  );
}

const withSides = (table, [first, second], work) =>
  withSide(table, first, (one) => withSide(table, second, (other) => work([one, other])));

const race = async (sides, query, runs) =>
  interleaved(await Promise.all(sides.map(({ contestant }) => contestant(query))), {
    runs,
    ...WARMING,
    warmUps: WARM_UPS,
  });

export async function threads(options) {
  const { chosen: queries = ["basic", "topLong", "groups", "distinct"].flatMap(queriesNamed), runs = 5 } = options;
  for (const [table] of byTable(queries)) await loadTable(table, options);
  const printRow = printTable(`Two processing threads against one: median of ${runs}, in ms.`, [
    "Query",
    "One",
    "Two",
    "Speed-up",
  ]);
  const gains = [];
  const settings = [1, 2].map((threads) => ({ ...options, threads }));
  for (const [table, ofTable] of byTable(queries)) {
    await withSides(table, settings, async (sides) => {
      for (const query of ofTable) {
        const [one, two] = await race(sides, query, runs);
        gains.push(one.ms / two.ms);
        printRow(query.title, figure(one.ms), figure(two.ms), times(one.ms / two.ms));
      }
    });
  }
  printRow("**Geometric mean**", "", "", times(geometricMean(gains)));
}

/** Each query gets new daemons, so that their peaks are its own. */
export async function rows(options) {
  const { chosen: queries = ["sum", "hourly", "group2", "top10k", "top1m"].flatMap(queriesNamed), runs = 5 } = options;
  const settings = [{ ...options, rows: Math.ceil(options.rows / 10) }, options];
  for (const [table] of byTable(queries)) for (const each of settings) await loadTable(table, each);
  const printRow = printTable(
    `A tenth of the rows against all: median of ${runs} in ms, and the daemon's peak resident MiB, first fetch included.`,
    ["Query", "Tenth", "All", "Ratio", "Peak, tenth", "Peak, all"],
  );
  for (const query of queries) {
    await withSides(query.table, settings, async (sides) => {
      const [few, many] = await race(sides, query, runs);
      const peaks = await Promise.all(sides.map(async ({ thaw }) => mebibytes((await thaw.usage()).peakBytes)));
      printRow(query.title, figure(few.ms), figure(many.ms), times(many.ms / few.ms), ...peaks);
    });
  }
}
