// Rows a second, streamed and as a batch.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { figure, printTable, timed, times } from "../measure.js";
import { eventsOfOneDay, requireSameRows, withDaemon } from "./rig.js";

const ROWS_PER_REQUEST = 10_000;
const CONCURRENT_REQUESTS = 48;

export const throughput = ({ proxy, rows }) =>
  withDaemon({ proxy }, async ({ runtime, thaw, post, dataDir }) => {
    const bodies = eventsOfOneDay(rows, Math.ceil(rows / ROWS_PER_REQUEST));
    const file = join(dataDir, "events.jsonl");
    await writeFile(file, bodies);
    const fewer = bodies.slice(0, bodies.length / 5);

    const load = (dataSource, input) =>
      runtime.task({ type: "ingest", dataSource, ...input }, { isTrusted: true }).report;
    const send = (dataSource, some) =>
      pMap(some, (body) => post(dataSource, body), { concurrency: CONCURRENT_REQUESTS });
    /** Rows a second until the rows are visible, and until no merge is due either. */
    async function rate(count, work) {
      const { ms } = await timed(work);
      const { ms: mergingMs } = await timed(async () => {
        while (runtime.streams.upkeep.backlog() > 0) await sleep(20);
      });
      return { visible: (1000 * count) / ms, merged: (1000 * count) / (ms + mergingMs) };
    }
    await send("warming", fewer.slice(0, 8));
    await load("warming", { data: String(Buffer.concat(fewer.slice(0, 8))) });

    const printRow = printTable("Rows a second", ["", "Rows", "As a batch", "Streamed", "Ratio", "With its merges"]);
    const compare = (name, count, { visible: batch }, { visible, merged }) =>
      printRow(name, figure(count), figure(batch), figure(visible), times(visible / batch), times(merged / batch));
    compare(
      "JSON lines over HTTP, and a file",
      rows,
      await rate(rows, () => load("file", { files: [file] })),
      await rate(rows, () => send("posted", bodies)),
    );
    await requireSameRows(thaw, ["file", "posted"]);
    // Made only now, since they would lengthen every garbage collection of the daemon above.
    const objects = fewer.flatMap((body) => JSON.parse(`[${String(body).trimEnd().replaceAll("\n", ",")}]`));
    compare(
      "Objects to a writer, and as rows",
      objects.length,
      await rate(objects.length, () => thaw.submit({ type: "ingest", dataSource: "listed", rows: objects }).result),
      await rate(objects.length, () => pipeline(Readable.from(objects), thaw.writer("written"))),
    );
    await requireSameRows(thaw, ["listed", "written"]);
  });
