import type { FastifyInstance } from "fastify";
import type { Catalog } from "../catalog/index.ts";
import { ETERNITY } from "../core/interval.ts";
import { packageVersion } from "../core/package-files.ts";
import { TIME_COLUMN } from "../core/types.ts";
import type { Runtime } from "../node/runtime.ts";
import { OPEN } from "./authentication.ts";

/** Clients choose features by Druid's version number, and some refuse a low one. */
const DRUID_VERSION = "34.0.0";

/** A metric is a column that an aggregator made at ingestion. */
function describeDataSource(catalog: Catalog, name: string): { dimensions: string[]; metrics: string[] } {
  const fingerprints = new Set(catalog.descriptors(name, [ETERNITY]).map(({ segment }) => segment.schema));
  const aggregators = [...fingerprints].flatMap((fingerprint) => catalog.schemaOf(fingerprint).metadata.aggregators);
  const metrics = new Set(aggregators.map((aggregator) => aggregator.name));
  const columns = catalog.columnsOf(name).map((column) => column.name);
  return {
    dimensions: columns.filter((column) => column !== TIME_COLUMN && !metrics.has(column)),
    metrics: columns.filter((column) => metrics.has(column)),
  };
}

export function metadataRoutes(app: FastifyInstance, runtime: Runtime): void {
  const { catalog } = runtime.services;
  const version = `${DRUID_VERSION}-thaw.${packageVersion()}`;
  app.get("/status", () => ({ version, modules: [] }));
  // The daemon listens only once it can answer queries.
  app.get("/status/health", OPEN, (_request, reply) => reply.type("application/json").send("true"));
  for (const route of ["/druid/broker/v1/readiness", "/druid/historical/v1/readiness", "/status/selfDiscovered/status"])
    app.get(route, OPEN, (_request, reply) => reply.send());
  app.get("/status/selfDiscovered", OPEN, () => ({ selfDiscovered: true }));
  app.get("/druid/historical/v1/loadstatus", () => ({ cacheInitialized: true }));
  app.get("/druid/broker/v1/loadstatus", () => ({ inventoryInitialized: true }));
  app.get("/thaw/v1/status", () => runtime.status());
  app.get("/thaw/v1/nodes", () => runtime.cluster?.status() ?? { nats: "off", nodes: [] });

  app.get("/druid/v2/datasources", () => catalog.dataSources());
  app.get<{ Params: { name: string } }>("/druid/v2/datasources/:name", ({ params }) =>
    describeDataSource(catalog, params.name),
  );
}
