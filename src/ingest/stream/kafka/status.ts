// A supervisor's status in Druid's form, from the log and from what this node has seen of the brokers. No I/O.
import { addCounts, NO_COUNTS } from "../../../catalog/positions.ts";
import type { State } from "../../../catalog/state.ts";
import { positionsOf, type SupervisorRecord } from "../../../catalog/supervisors.ts";
import { parseJson } from "../../../core/json.ts";
import type { SupervisorHealth } from "./supervisor.ts";
import { isPartitionName } from "./survey.ts";

export type SupervisorStatus = ReturnType<typeof statusOf>;

type Stream = { topic?: string | null; topicPattern?: string | null };

export const streamOf = ({ json }: SupervisorRecord): Stream =>
  (parseJson(json) as { spec: { ioConfig: Stream } }).spec.ioConfig;

/** Druid's `state` and `detailedState`. `health` is undefined in a process that does not run supervisors. */
function stateOf({ isSuspended, failure }: SupervisorRecord, health: SupervisorHealth | undefined): [string, string] {
  if (failure !== null) return ["UNHEALTHY_SUPERVISOR", "STOPPED"];
  if (isSuspended) return ["SUSPENDED", "SUSPENDED"];
  if (health === undefined) return ["PENDING", "NOT_RUN_BY_THIS_PROCESS"];
  if (!health.isFailing) return health.survey ? ["RUNNING", "RUNNING"] : ["PENDING", "CONNECTING_TO_STREAM"];
  if (!health.survey) return ["UNHEALTHY_SUPERVISOR", "UNABLE_TO_CONNECT_TO_STREAM"];
  const isOfStream = health.recentErrors.at(-1)?.error.code === "unavailable";
  return ["UNHEALTHY_SUPERVISOR", isOfStream ? "LOST_CONTACT_WITH_STREAM" : "UNHEALTHY_SUPERVISOR"];
}

function errorsOf({ failure }: SupervisorRecord, health: SupervisorHealth | undefined) {
  const errors = (health?.recentErrors ?? []).map(({ time, error }) => ({
    timestamp: new Date(time).toISOString() as string | null,
    exceptionClass: error.code as string,
    message: error.message,
    streamException: error.code === "unavailable",
  }));
  const stop = { timestamp: null, exceptionClass: "offsetOutOfRange", message: failure!, streamException: true };
  return failure === null ? errors : [...errors, stop];
}

export function statusOf(catalogState: State, record: SupervisorRecord, health: SupervisorHealth | undefined) {
  const { topic, topicPattern } = streamOf(record);
  const positions = positionsOf(catalogState, record).filter(({ partition }) => isPartitionName(partition));
  const offsets = new Map(positions.map(({ partition, next }) => [partition, next]));
  // As in Druid, a partition of a lone topic goes by its number.
  const byLabel = (entries: Iterable<readonly [string, number]>): Record<string, number> =>
    Object.fromEntries(
      Array.from(entries, ([name, value]) => [
        topic && name.startsWith(`${topic}:`) ? name.slice(topic.length + 1) : name,
        value,
      ]),
    );
  // Offsets are committed more often than the brokers are asked.
  const latest = [...(health?.survey ?? [])].map(
    ([name, { high }]) => [name, Math.max(high, offsets.get(name) ?? 0)] as const,
  );
  const lags = latest.map(([name, high]) => [name, high - (offsets.get(name) ?? high)] as const);
  const [state, detailedState] = stateOf(record, health);
  const totals = positions.reduce(addCounts, NO_COUNTS);
  return {
    id: record.id,
    dataSource: record.dataSource,
    stream: (topic ?? topicPattern)!,
    partitions: health?.survey?.size ?? positions.length,
    replicas: 1,
    /** Druid reads through tasks, and Thaw does not. */
    activeTasks: [],
    publishingTasks: [],
    currentOffsets: byLabel(offsets),
    latestOffsets: byLabel(latest),
    minimumLag: byLabel(lags),
    aggregateLag: health?.survey ? lags.reduce((sum, [, lag]) => sum + lag, 0) : null,
    offsetsLastUpdated: health?.surveyedAt === undefined ? null : new Date(health.surveyedAt).toISOString(),
    suspended: record.isSuspended,
    healthy: state !== "UNHEALTHY_SUPERVISOR",
    state,
    detailedState,
    recentErrors: errorsOf(record, health),
    /** On all nodes, since the supervisor was created or last reset. */
    rowStats: { processed: totals.rows, thrownAway: totals.skipped, unparseable: totals.rejected },
  };
}
