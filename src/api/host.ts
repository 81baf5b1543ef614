import type { QueryOptions, RunningQuery } from "../jobs/query.ts";
import type { RunningTask } from "../jobs/task.ts";
import type { NodeStatus, RunningSql, Runtime, TaskOptions } from "../node/runtime.ts";

export type HostedQuery = Pick<RunningQuery, "job" | "stats" | "nextChunk" | "finished">;
export type HostedSql = HostedQuery & Pick<RunningSql, "columns">;
export type HostedTask = Pick<RunningTask, "job" | "stats" | "report" | "finished">;

/** Where the jobs of the library and of the command run: a `Runtime` in this process, or a daemon's client. */
export type JobHost = Pick<Runtime, "rules" | "setRules" | "lookups" | "writeRows" | "supervisors" | "close"> & {
  query(input: unknown, options: QueryOptions): HostedQuery;
  explain(input: unknown, options: QueryOptions): HostedQuery;
  sql(input: unknown, options: QueryOptions): HostedSql;
  task(input: unknown, options: TaskOptions): HostedTask;
  status(): NodeStatus | Promise<NodeStatus>;
};
