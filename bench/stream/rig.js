// What the parts of the stream benchmark share.
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { configFromObject } from "../../dist/src/config/load.js";
import { DAY } from "../../dist/src/core/time/calendar.js";
import { Thaw } from "../../dist/src/index.js";
import { Runtime } from "../../dist/src/node/runtime.js";
import { startServer } from "../../dist/src/server/index.js";
import { EVENTS, INTERVAL } from "../events.js";
import { deepStorageAt } from "../minio.js";
import { listOf } from "../tables.js";

/** Runs `work` with a daemon in this process and a client of it. Without `proxy`, its deep storage is a local folder. */
export async function withDaemon({ proxy, ...config }, work) {
  const dataDir = await mkdtemp(join(tmpdir(), "thaw-bench-"));
  const deepStorage = proxy ? deepStorageAt(proxy.url, crypto.randomUUID()) : {};
  const settings = { dataDir, deepStorage, server: { port: 0 }, log: { level: "warn" }, ...config };
  const runtime = await Runtime.open(configFromObject(settings), "daemon");
  const server = await startServer(runtime);
  const thaw = await Thaw.connect(server.url);

  async function post(dataSource, body) {
    const sent = request(`${server.url}/thaw/v1/datasources/${dataSource}/rows`, { method: "POST" }).end(body);
    const [response] = await once(sent, "response");
    const answer = await text(response);
    if (response.statusCode !== 200) throw new Error(answer);
  }
  try {
    return await work({ runtime, thaw, post, dataDir });
  } finally {
    await thaw.close();
    await server.close();
    await runtime.close();
    await rm(dataDir, { recursive: true });
  }
}

/** The event table's rows within one day, `daysLater` than its first, as this many runs of JSON lines. */
export function eventsOfOneDay(rows, runs, daysLater = 0) {
  const [write, start] = [EVENTS.rowWriter(rows), Date.parse(INTERVAL.split("/")[0])];
  const moved = (time) => start + daysLater * DAY + Math.floor((time - start) / 10);
  const lineAt = (row) => `${write(row).replace(/\d+/, moved)}\n`;
  const edge = (run) => Math.floor((run * rows) / runs);
  return listOf(runs, (run) => Buffer.from(listOf(edge(run + 1) - edge(run), (i) => lineAt(edge(run) + i)).join("")));
}

/** Throws unless the datasources hold the same rows, as far as some totals tell. */
export async function requireSameRows(thaw, names) {
  const totals = "COUNT(*), SUM(bytes), SUM(account), COUNT(campaign), MAX(__time)";
  const [first, ...others] = await Promise.all(names.map((name) => thaw.sql(`SELECT ${totals} FROM ${name}`)));
  if (!others.every((other) => isDeepStrictEqual(other, first))) throw new Error(`${names.join(" and ")} differ`);
}
