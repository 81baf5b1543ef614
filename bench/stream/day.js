// A day of events, sent as fast as they are committed. Each commit stands for an equal part of the day, and the grace
// period is shortened to match.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ETERNITY } from "../../dist/src/core/interval.js";
import { figure, geometricMean, interleaved, mebibytes, printTable, timed, times, WARMING } from "../measure.js";
import { EVENT_QUERIES } from "../queries/events.js";
import { eventsOfOneDay, requireSameRows, withDaemon } from "./rig.js";

/** About what a commit takes when the next is sent before it is acknowledged. */
const COMMIT_MS = 45;
const QUARTERS = 4;

async function streamDay({ runtime, post }, bodies, number) {
  const { catalog } = runtime.services;
  const printRow = printTable(`Day ${number}, in ${figure(bodies.length)} commits`, [
    "",
    "Most visible segments",
    "Segments in the catalog",
    "Main heap, MiB",
    "Resident, MiB",
  ]);
  const input = bodies.reduce((sum, { length }) => sum + length, 0);
  let previous;
  for (let quarter = 1, sent = 0; quarter <= QUARTERS; quarter++) {
    let most = 0;
    for (; sent < (quarter * bodies.length) / QUARTERS; sent++) {
      const posted = post("streamed", bodies[sent]);
      // The pause keeps two requests from sharing a commit.
      await Promise.all([previous, sleep(COMMIT_MS / 3)]);
      previous = posted;
      most = Math.max(most, catalog.descriptors("streamed", [ETERNITY]).length);
    }
    globalThis.gc();
    const { heapUsed, rss } = process.memoryUsage();
    const hours = `Up to hour ${(24 * quarter) / QUARTERS}`;
    printRow(hours, most, catalog.state().segments.size, mebibytes(heapUsed), mebibytes(rss - input));
  }
  await previous;
}

async function compareQueries({ runtime, thaw }, printRow, name) {
  while (runtime.streams.upkeep.backlog() > 0) await sleep(100);
  const ratios = [];
  for (const { sql } of EVENT_QUERIES.filter(({ isBasic }) => isBasic)) {
    const on = (table) => async () => ({ ms: (await timed(() => thaw.sql(sql.replace("events", table)))).ms });
    const [streamed, batch] = await interleaved([on("streamed"), on("batch")], { runs: 41, ...WARMING });
    ratios.push(streamed.ms / batch.ms);
  }
  const segments = (table) => runtime.services.catalog.descriptors(table, [ETERNITY]).length;
  printRow(name, segments("streamed"), segments("batch"), times(geometricMean(ratios)), times(Math.max(...ratios)));
}

export function day({ proxy, rows, commits, days }) {
  const gracePeriod = `PT${Math.ceil((commits * COMMIT_MS) / 24_000)}S`;
  return withDaemon({ proxy, stream: { commitMs: 0, gracePeriod } }, async (daemon) => {
    const bodies = eventsOfOneDay(rows, commits);
    const file = join(daemon.dataDir, "events.jsonl");
    await writeFile(file, bodies);
    await daemon.runtime.task({ type: "ingest", dataSource: "batch", files: [file] }, { isTrusted: true }).report;
    await streamDay(daemon, bodies, 1);
    await requireSameRows(daemon.thaw, ["streamed", "batch"]);
    const headings = ["", "Segments", "In the batch", "Mean", "Worst"];
    await compareQueries(
      daemon,
      printTable("Warm queries, as a ratio to a batch of the same rows", headings),
      "At the day's end",
    );
    // The first day's input must not count as the daemon's memory on later ones.
    bodies.length = 0;
    for (let later = 1; later < days; later++) await streamDay(daemon, eventsOfOneDay(rows, commits, later), later + 1);
  });
}
