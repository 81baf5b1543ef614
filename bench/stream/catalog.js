// A commit and the one-day query after it, in a small catalog and in a large one. The store is a local folder, so that its
// delay hides nothing. Only the queried day's segments have objects; the others are records of earlier hours.
import { encodeCheckpoint } from "../../dist/src/catalog/log-format.js";
import { decidePublication } from "../../dist/src/catalog/publication.js";
import { newSegmentIdentity } from "../../dist/src/catalog/segments.js";
import { checkpointOf } from "../../dist/src/catalog/state.js";
import { ETERNITY } from "../../dist/src/core/interval.js";
import { figure, interleaved, mebibytes, printTable, timed, times } from "../measure.js";
import { listOf } from "../tables.js";
import { withDaemon } from "./rig.js";

const DAY_START = Date.UTC(2025, 0, 1);
const HOUR_MS = 3_600_000;
const SMALL = 1000;
const RECORDS_PER_COMMIT = 50_000;
const QUERY = "SELECT SUM(one) AS n FROM events WHERE __time >= '2025-01-01' AND __time < '2025-01-02'";

async function addRecords(catalog, count) {
  const { segment: model } = catalog.descriptors("events", [ETERNITY])[0];
  const schema = catalog.schemaOf(model.schema);
  for (let done = 0; done < count; done += RECORDS_PER_COMMIT) {
    const segments = listOf(Math.min(RECORDS_PER_COMMIT, count - done), (i) => {
      const start = DAY_START - (count - done - i) * HOUR_MS;
      const span = { interval: { start, end: start + HOUR_MS }, minTime: start, maxTime: start };
      return { ...model, ...newSegmentIdentity("events"), ...span, schema };
    });
    const publication = { dataSource: "events", segments, replace: [], startedAt: catalog.version() };
    await catalog.amend((state) => decidePublication(state, publication));
  }
}

/** Runs `work` with a daemon whose catalog has this many segments. */
const withCatalog = (segments, work) =>
  withDaemon({ stream: { commitMs: 0 } }, async ({ runtime, thaw, post }) => {
    const load = (rows) =>
      thaw.submit({ type: "ingest", dataSource: "events", segmentGranularity: "hour", rows }).result;
    await load(listOf(24, (hour) => ({ time: DAY_START + hour * HOUR_MS, one: 1 })));
    // The commits go to the next day, so that the query's own work stays the same.
    const row = { time: DAY_START + 24 * HOUR_MS, one: 1 };
    const append = () => load([row]);
    async function thenQuery(commit) {
      const { ms: commitMs } = await timed(commit);
      const { ms: queryMs, value } = await timed(() => thaw.sql(QUERY));
      if (value[0].n !== 24) throw new Error(`The query found ${value[0].n} rows of 24`);
      return { commitMs, queryMs };
    }
    await addRecords(runtime.services.catalog, segments);
    const commits = [() => thenQuery(() => post("events", JSON.stringify(row))), () => thenQuery(append)];
    return work({
      commits,
      encode: async () => Buffer.concat(await encodeCheckpoint(checkpointOf(runtime.services.catalog.state()))),
    });
  });

async function measure(nodes) {
  const results = await interleaved(
    nodes.flatMap(({ commits }) => commits),
    { runs: 41, warmUps: 20 },
  );
  const measured = [];
  for (const [i, { encode }] of nodes.entries()) {
    const { ms, value } = await timed(encode);
    const [streamed, appended] = results.slice(2 * i);
    measured.push({ streamed, appended, checkpoint: `${figure(ms)} (${mebibytes(value.length)} MiB)` });
  }
  return measured;
}

export async function catalog({ segments }) {
  const [small, large] = await withCatalog(SMALL, (first) =>
    withCatalog(segments, (second) => measure([first, second])),
  );
  const printRow = printTable("Milliseconds, by the segments in the catalog", [
    "",
    figure(SMALL),
    figure(segments),
    "Ratio",
  ]);
  const compare = (name, of) => printRow(name, figure(of(small)), figure(of(large)), times(of(large) / of(small)));
  compare("A stream's commit", ({ streamed }) => streamed.commitMs);
  compare("The one-day query after it", ({ streamed }) => streamed.queryMs);
  compare("A batch's commit", ({ appended }) => appended.commitMs);
  compare("The one-day query after it", ({ appended }) => appended.queryMs);
  printRow("Encoding a checkpoint", small.checkpoint, large.checkpoint);
}
