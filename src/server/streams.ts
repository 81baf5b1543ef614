// The routes of streams: rows, Druid's supervisors, and Druid's automatic compaction config.
import type { FastifyInstance } from "fastify";
import { invalidInput } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { atField } from "../core/validation.ts";
import type { RowsRequest } from "../ingest/stream/rows.ts";
import { discardBuffers } from "../kernels/discard.ts";
import {
  autoCompactionConfigs,
  noConfig,
  removeAutoCompaction,
  setAutoCompaction,
} from "../maintenance/automatic/config.ts";
import type { Runtime } from "../node/runtime.ts";
import type { SupervisorDescription } from "../node/supervisors.ts";
import { WRITERS_ONLY } from "./authentication.ts";
import { jsonBody } from "./body.ts";

const DATA_SOURCE = "/thaw/v1/datasources/:name";
const SUPERVISORS = "/druid/indexer/v1/supervisor";
const COMPACTION = "/druid/coordinator/v1/config/compaction";

type ByName = { Params: { name: string }; Querystring: Record<string, string> };
type ById = { Params: { id: string } };

/** These parameters are JSON, but for a granularity's plain name. The others are text. */
const isJson = (name: string, text: string): boolean =>
  ["sequence", "columnTypes", "allowTypeChanges"].includes(name) ||
  (name === "segmentGranularity" && text.startsWith("{"));

const rowsRequestOf = (parameters: Record<string, unknown>): RowsRequest =>
  Object.fromEntries(
    Object.entries(parameters).map(([name, text]) => {
      if (typeof text !== "string") throw invalidInput(`${name}: is given twice`);
      return [name, isJson(name, text) ? atField(name, () => parseJson(text)) : text];
    }),
  );

function rowRoutes(app: FastifyInstance, runtime: Runtime): void {
  app.post<ByName>(
    `${DATA_SOURCE}/rows`,
    // An overloaded node refuses before it reads the body.
    { preParsing: async ({ headers }) => runtime.streams.hub.requireRoom(Number(headers["content-length"] ?? 0)) },
    async ({ params, body, query }) => {
      const rows = (body as Buffer | undefined) ?? Buffer.alloc(0);
      const report = await runtime.writeRows(params.name, rows, rowsRequestOf(query));
      // A large body is freed at once. A small one shares its memory with other buffers, and is left to the collector.
      if (rows.length > Buffer.poolSize) discardBuffers([rows.buffer as ArrayBuffer]);
      return report;
    },
  );
  app.get<ByName>(`${DATA_SOURCE}/rejected`, WRITERS_ONLY, ({ params }) => runtime.supervisors.rejected(params.name));
}

const stateOf = ({ id, dataSource, state, detailedState, healthy, suspended }: SupervisorDescription) => ({
  id,
  dataSource,
  state,
  detailedState,
  healthy,
  suspended,
});

function supervisorRoutes(app: FastifyInstance, { supervisors }: Runtime): void {
  app.post(SUPERVISORS, async (request) => ({ id: await supervisors.submit(jsonBody(request)) }));

  app.get<{ Querystring: { full?: string; state?: string } }>(SUPERVISORS, async ({ query: { full, state } }) => {
    const all = await supervisors.list();
    if (full !== undefined) return all.map((own) => ({ ...stateOf(own), spec: own.spec }));
    return state === "true" ? all.map(stateOf) : all.map(({ id }) => id);
  });

  app.get("/thaw/v1/supervisors", () => supervisors.list());
  app.get<ById>("/thaw/v1/supervisors/:id", ({ params }) => supervisors.get(params.id));

  app.get<ById>(`${SUPERVISORS}/:id`, async ({ params }) => (await supervisors.get(params.id)).spec);

  app.get<ById>(`${SUPERVISORS}/:id/status`, async ({ params: { id } }) => {
    const { spec: _spec, ...payload } = await supervisors.get(id);
    return { id, generationTime: new Date().toISOString(), payload };
  });

  app.get<ById>(`${SUPERVISORS}/:id/health`, async ({ params }, reply) => {
    const { healthy } = await supervisors.get(params.id);
    return reply.code(healthy ? 200 : 503).send({ healthy });
  });

  const forAll = (act: (id: string) => Promise<void>) => async () => {
    for (const { id } of await supervisors.list()) await act(id);
    return { status: "success" };
  };
  for (const [action, isSuspended] of [
    ["suspend", true],
    ["resume", false],
  ] as const) {
    app.post<ById>(`${SUPERVISORS}/:id/${action}`, async ({ params: { id } }) => {
      await supervisors.setSuspended(id, isSuspended);
      return (await supervisors.get(id)).spec;
    });
    app.post(
      `${SUPERVISORS}/${action}All`,
      forAll((id) => supervisors.setSuspended(id, isSuspended)),
    );
  }
  app.post(
    `${SUPERVISORS}/terminateAll`,
    forAll((id) => supervisors.terminate(id)),
  );

  app.post<ById>(`${SUPERVISORS}/:id/terminate`, ({ params: { id } }) =>
    supervisors.terminate(id).then(() => ({ id })),
  );
  app.post<ById>(`${SUPERVISORS}/:id/reset`, ({ params: { id } }) => supervisors.reset(id).then(() => ({ id })));
  app.post<ById>(`${SUPERVISORS}/:id/resetOffsets`, async (request) => {
    await supervisors.reset(request.params.id, jsonBody(request));
    return { id: request.params.id };
  });
}

function compactionRoutes(app: FastifyInstance, { services: { catalog } }: Runtime): void {
  app.get(COMPACTION, async () => ({ compactionConfigs: await autoCompactionConfigs(catalog) }));
  app.post(COMPACTION, (request) => setAutoCompaction(catalog, jsonBody(request)).then(() => ({})));
  app.delete<ByName>(`${COMPACTION}/:name`, ({ params }) =>
    removeAutoCompaction(catalog, params.name).then(() => ({})),
  );
  app.get<ByName>(`${COMPACTION}/:name`, async ({ params: { name } }) => {
    const config = (await autoCompactionConfigs(catalog)).find(({ dataSource }) => dataSource === name);
    if (!config) throw noConfig(name);
    return config;
  });
}

export function streamRoutes(app: FastifyInstance, runtime: Runtime): void {
  rowRoutes(app, runtime);
  supervisorRoutes(app, runtime);
  compactionRoutes(app, runtime);
}
