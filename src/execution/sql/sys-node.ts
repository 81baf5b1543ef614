// `sys.tasks` and `sys.servers`, whose rows a node knows and the catalog does not.
import type { JobRecord } from "../../catalog/jobs.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import type { SqlTable } from "../../sql/plan-types.ts";
import { long, metadataTable, text } from "./metadata-table.ts";
import type { SupervisorRow } from "./sys-supervisors.ts";

export const TIER = "_default_tier";

export type TaskRow = Omit<JobRecord, "dataSource" | "report"> & { dataSource: string | null };

/** `url` is null for a node that does not listen. */
export type ServerRow = {
  host: string;
  url: string | null;
  version: string;
  startedAt: number;
  cacheBytes: number;
  maxCacheBytes: number | null;
};

/** What a node knows beside the catalog. A table whose rows are not given is empty. */
export type NodeRows = { supervisors?: () => SupervisorRow[]; tasks?: () => TaskRow[]; servers?: () => ServerRow[] };

/** Druid has no status for a canceled task: that has failed. */
export const druidStatusOf = ({ status }: TaskRow): string =>
  status === "running" ? "RUNNING" : status === "succeeded" ? "SUCCESS" : "FAILED";

export const sysTasks = (tasks: () => TaskRow[]): SqlTable =>
  metadataTable(tasks, {
    task_id: text(({ id }) => id),
    group_id: text(({ id }) => id),
    type: text(({ type }) => type),
    datasource: text(({ dataSource }) => dataSource),
    created_time: text(({ createdAt }) => formatTimestamp(createdAt)),
    queue_insertion_time: text(({ createdAt }) => formatTimestamp(createdAt)),
    status: text(druidStatusOf),
    runner_status: text(({ status }) => (status === "running" ? "RUNNING" : "NONE")),
    duration: long(({ createdAt, finishedAt }) => (finishedAt === null ? 0 : finishedAt - createdAt)),
    location: text(() => null),
    host: text(() => null),
    plaintext_port: long(() => -1),
    tls_port: long(() => -1),
    error_msg: text(({ error }) => error),
  });

/** Scripts look for a server of each of Druid's types, and a node is all of them. */
const SERVER_TYPES = ["broker", "coordinator", "historical", "overlord", "router"];

function portOf(url: string | null, protocol: string, standard: number): number {
  const address = url === null ? undefined : new URL(url);
  return address?.protocol === protocol ? Number(address.port || standard) : -1;
}

export const sysServers = (servers: () => ServerRow[]): SqlTable =>
  metadataTable(() => servers().flatMap((server) => SERVER_TYPES.map((type) => ({ ...server, type }))), {
    server: text(({ url, host }) => (url === null ? host : new URL(url).host)),
    host: text(({ url, host }) => (url === null ? host : new URL(url).hostname)),
    plaintext_port: long(({ url }) => portOf(url, "http:", 80)),
    tls_port: long(({ url }) => portOf(url, "https:", 443)),
    server_type: text(({ type }) => type),
    tier: text(({ type }) => (type === "historical" ? TIER : null)),
    curr_size: long(({ type, cacheBytes }) => (type === "historical" ? cacheBytes : 0)),
    max_size: long(({ type, maxCacheBytes }) => (type === "historical" ? maxCacheBytes : 0)),
    is_leader: long(({ type }) => (type === "coordinator" || type === "overlord" ? 1 : null)),
    start_time: text(({ startedAt }) => formatTimestamp(startedAt)),
    version: text(({ version }) => version),
  });
