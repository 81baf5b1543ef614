// Rows a second, streamed and as a batch. Streamed rows are compacted meanwhile, on the same cores.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { figure, printTable, timed, times } from "../measure.js";
import { eventsOfOneDay, requireSameRows, withDaemon } from "./rig.js";

const ROWS_PER_REQUEST = 10_000;
const CONCURRENT_REQUESTS = 16;

export const throughput = ({ proxy, rows }) =>
  withDaemon({ proxy }, async ({ runtime, thaw, post, dataDir }) => {
    const bodies = eventsOfOneDay(rows, Math.ceil(rows / ROWS_PER_REQUEST));
    const file = join(dataDir, "events.jsonl");
    await writeFile(file, bodies);
    const fewer = bodies.slice(0, bodies.length / 5);
    const objects = fewer.flatMap((body) => JSON.parse(`[${String(body).trimEnd().replaceAll("\n", ",")}]`));

    const load = (dataSource, input) => runtime.task({ type: "ingest", dataSource, ...input }, { isTrusted: true }).report;
    const send = (dataSource, some) => pMap(some, (body) => post(dataSource, body), { concurrency: CONCURRENT_REQUESTS });
    async function rate(count, work) {
      while (runtime.streams.upkeep.backlog() > 0) await sleep(100);
      return count / ((await timed(work)).ms / 1000);
    }
    await send("warming", fewer.slice(0, 8));
    await load("warming", { data: String(Buffer.concat(fewer.slice(0, 8))) });

    const printRow = printTable("Rows a second", ["", "Rows", "Streamed", "As a batch", "Ratio"]);
    const compare = (name, count, batch, streamed) =>
      printRow(name, figure(count), figure(streamed), figure(batch), times(streamed / batch));
    compare(
      "JSON lines over HTTP, and a file",
      rows,
      await rate(rows, () => load("file", { files: [file] })),
      await rate(rows, () => send("posted", bodies)),
    );
    await requireSameRows(thaw, ["file", "posted"]);
    compare(
      "Objects to a writer, and as rows",
      objects.length,
      await rate(objects.length, () => thaw.submit({ type: "ingest", dataSource: "listed", rows: objects }).result),
      await rate(objects.length, () => pipeline(Readable.from(objects), thaw.writer("written"))),
    );
    await requireSameRows(thaw, ["listed", "written"]);
  });
