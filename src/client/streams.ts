// A daemon's streams.
import { checkName } from "../catalog/publication.ts";
import { stringifyJson } from "../core/json.ts";
import type { WriteRows } from "../ingest/stream/rows.ts";
import type { SupervisorService } from "../node/supervisors.ts";
import type { Connection } from "./connection.ts";

const SUPERVISORS = "/druid/indexer/v1/supervisor";

/** A daemon that has stalled must not hold a writer's rows for ever. */
const WRITE_TIMEOUT_MS = 120_000;

function inPath(field: string, name: string): string {
  checkName(field, name);
  return encodeURIComponent(name);
}

const dataSourceRoute = (name: string): string => `/thaw/v1/datasources/${inPath("dataSource", name)}`;

export const remoteRowWriting =
  (open: () => Connection): WriteRows =>
  async (dataSource, bytes, request) => {
    const parameters = Object.entries(request)
      .filter(([, value]) => value !== undefined && value !== null)
      .map(([name, value]): [string, string] => [name, typeof value === "string" ? value : stringifyJson(value)]);
    const route = `${dataSourceRoute(dataSource)}/rows?${new URLSearchParams(parameters).toString()}`;
    // A producer's request may be sent twice, as one that only reads may.
    const onlyReads = request.producer !== undefined;
    return open().json(route, { method: "POST", bytes, onlyReads, signal: AbortSignal.timeout(WRITE_TIMEOUT_MS) });
  };

export function remoteSupervisors(open: () => Connection): SupervisorService {
  const post = <T>(route: string, body?: unknown) => open().json<T>(route, { method: "POST", body, onlyReads: false });
  async function act(id: string, action: string, body?: unknown): Promise<void> {
    await post(`${SUPERVISORS}/${inPath("id", id)}/${action}`, body);
  }
  return {
    list: async () => open().json("/thaw/v1/supervisors"),
    get: async (id) => open().json(`/thaw/v1/supervisors/${inPath("id", id)}`),
    submit: async (spec) => (await post<{ id: string }>(SUPERVISORS, spec)).id,
    setSuspended: (id, isSuspended) => act(id, isSuspended ? "suspend" : "resume"),
    reset: (id, offsets) => act(id, offsets === undefined ? "reset" : "resetOffsets", offsets),
    terminate: (id) => act(id, "terminate"),
    rejected: async (dataSource) => open().json(`${dataSourceRoute(dataSource)}/rejected`),
  };
}
