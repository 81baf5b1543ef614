// Small dashboard queries from many clients at once, against DuckDB with as many connections.
import { using } from "../daemon.js";
import { DUCKDB, openDuckDb } from "../duckdb.js";
import { EVENTS } from "../events.js";
import { loadTable, serveTable } from "../load.js";
import { figure, interleaved, printTable, times } from "../measure.js";
import { listOf } from "../tables.js";

const CLIENTS = 32;
const ROUND_MS = 3000;
const HOURS = 240;
const CHECKED = 30;

const hourText = (hour) => new Date(Date.UTC(2025, 0, 1, hour)).toISOString().slice(0, 19).replace("T", " ");

const PANELS = [
  (where) => `SELECT COUNT(*), SUM(bytes), MAX(latency) FROM events WHERE ${where}`,
  (where) => `SELECT device, COUNT(*), SUM(bytes) FROM events WHERE ${where} GROUP BY 1 ORDER BY 1`,
  (where) => `SELECT country, SUM(bytes) FROM events WHERE ${where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10`,
  (where) => `SELECT DATE_TRUNC('hour', __time), SUM(price) FROM events WHERE ${where} GROUP BY 1 ORDER BY 1`,
];

/** Each panel over each span of three hours. The filter's constant makes every text new, so no plan is reused. */
function queryAt(count) {
  const hour = Math.floor(count / PANELS.length) % (HOURS - 3);
  const span = `__time >= TIMESTAMP '${hourText(hour)}' AND __time < TIMESTAMP '${hourText(hour + 3)}'`;
  return { sql: PANELS[count % PANELS.length](`${span} AND bytes <> ${count}`) };
}

/** For `interleaved`: each client sends its next query as soon as its last is answered. */
function round(senders) {
  let sent = 0;
  return async () => {
    const [start, before] = [performance.now(), sent];
    const client = async (send) => {
      while (performance.now() - start < ROUND_MS) await send(queryAt(sent++));
    };
    await Promise.all(senders.map(client));
    return { perSecond: (1000 * (sent - before)) / (performance.now() - start) };
  };
}

async function measure(thaw, duckDb, runs) {
  for (const query of listOf(CHECKED, (index) => queryAt(31 * index)))
    (await duckDb.checkerOf(query))((await thaw.run(query)).body);
  const connections = await Promise.all(listOf(CLIENTS, () => duckDb.connect()));
  const contestants = [
    round(listOf(CLIENTS, () => thaw.sendQuery)),
    round(connections.map((connection) => (query) => connection.run(query.sql))),
  ];
  const [ours, theirs] = await interleaved(contestants, { runs, warmUps: 2 });
  for (const connection of connections) connection.closeSync();
  const printRow = printTable(`Queries a second from ${CLIENTS} clients: median of ${runs}.`, [
    "",
    "Thaw",
    DUCKDB,
    "Ratio",
  ]);
  printRow(
    "Three hours of ten days",
    figure(ours.perSecond),
    figure(theirs.perSecond),
    times(ours.perSecond / theirs.perSecond),
  );
}

export async function clients(options) {
  const loaded = await loadTable(EVENTS, options);
  await using(serveTable(loaded, options), (thaw) =>
    using(openDuckDb(loaded.database, options), (duckDb) => measure(thaw, duckDb, options.runs ?? 3)),
  );
}
