import { once } from "node:events";
import type { Logger } from "pino";
import { messageOf } from "../core/errors.ts";
import { packageVersion } from "../core/package-files.ts";
import type { Config } from "../config/settings.ts";
import { Runtime } from "../node/runtime.ts";
import { checkListenAddress, readCertificate } from "../server/access.ts";
import { startServer, type Server } from "../server/index.ts";
import { ingestSample, SAMPLE_QUERY, SAMPLE_SQL } from "./sample.ts";

const sampleInvitation = (url: string): string => `
The datasource "${SAMPLE_QUERY.dataSource}" holds a week of visits to a web shop, and "sample_countries" joins to it.
Open the console at ${url}, or try:

  curl ${url}/druid/v2 -H 'Content-Type: application/json' -d '${JSON.stringify(SAMPLE_QUERY)}'

  curl ${url}/druid/v2/sql -H 'Content-Type: application/json' -d '${JSON.stringify({ query: SAMPLE_SQL })}'
`;

export type ServeOptions = { withSample: boolean; stop: AbortSignal; reloads: AsyncIterable<unknown> };

/** Only the names of settings are logged, because some values are secrets. */
async function followReloads(
  reloads: AsyncIterable<unknown>,
  readConfig: () => Config,
  server: Server,
  logger: Logger,
) {
  for await (const _request of reloads) {
    try {
      const { changed, needRestart } = server.reload(readConfig());
      logger.info({ changed }, "settings reloaded");
      if (needRestart.length > 0) logger.warn({ needRestart }, "some changed settings need a restart");
    } catch (error) {
      logger.error({ cause: messageOf(error) }, "the settings were not reloaded, and the old ones stand");
    }
  }
}

/** Runs the daemon until `stop` aborts. */
export async function serve(readConfig: () => Config, { withSample, stop, reloads }: ServeOptions): Promise<void> {
  const config = readConfig();
  // This comes before anything that writes to the disk or the bucket.
  checkListenAddress(config);
  readCertificate(config);
  let url: string | null = null;
  const cluster = config["cluster.nats"] && (await import("../cluster/index.ts"));
  const runtime = await Runtime.open(config, "daemon", cluster && ((node) => cluster.joinCluster(node, () => url)));
  const { logger } = runtime.services;
  try {
    if (withSample) await ingestSample(runtime, stop);
    const server = await startServer(runtime);
    url = server.url;
    console.log(`Thaw is listening on ${server.url}${withSample ? `\n${sampleInvitation(server.url)}` : ""}`);
    logger.info({ url: server.url, version: packageVersion() }, "listening");
    if (!runtime.status().usesBitmapIndexes)
      logger.info("bitmap indexes go unused, because the optional package roaring cannot load");
    void followReloads(reloads, readConfig, server, logger);
    if (!stop.aborted) await once(stop, "abort");
    const { runningQueries, runningTasks } = runtime.status();
    logger.info({ runningQueries, runningTasks }, "shutting down");
    await server.drain();
    await server.close();
  } finally {
    await runtime.close();
  }
}
