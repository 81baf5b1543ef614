// A task is a job that is kept in the history: an ingestion, or a maintenance job.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Logger } from "pino";
import type { JobRecord, JobStore } from "../catalog/jobs.ts";
import { ThawError, type ErrorCode } from "../core/errors.ts";
import type { BuildQueue, Turn } from "../ingest/job/build-queue.ts";
import type { RetentionReport } from "../maintenance/drop.ts";
import type { MaintenanceOptions } from "../maintenance/kind.ts";
import { JobControl } from "./job.ts";
import type { RecentJob } from "./registry.ts";

export type TaskContext = MaintenanceOptions & {
  logger: Logger;
  /** For input that arrives at its sender's pace, so that other tasks may run while it stalls. */
  watch: Turn["watch"];
};

/** A task that is checked and ready to run. */
export type TaskWork = {
  type: string;
  /** Null if it concerns every datasource. */
  dataSource: string | null;
  dryRun?: boolean;
  /** Whether it builds segments. Such tasks use every ingestion thread, so they run one at a time. */
  buildsSegments: boolean;
  /** Whether it is an append, which no order among other appends can change. */
  isRepeatable: boolean;
  /** The `s3://` URLs that it reads. Null if it reads what only this node can, such as a file or a stream. */
  reads: string[] | null;
  /** Counters that `run` keeps up to date. */
  stats: object;
  run(context: TaskContext): Promise<object>;
};

export type RunningTask = {
  job: JobControl;
  stats: object;
  work: Omit<TaskWork, "run">;
  report: Promise<object>;
  /** Resolves, whatever the outcome, once that is in the job history. */
  finished: Promise<void>;
};

/** The history outlasts a restart. `errorCode` does not, and is null after one. */
export type TaskState = Omit<JobRecord, "dataSource"> & {
  dataSource: string | null;
  progress: number;
  errorCode: ErrorCode | null;
  /** Only in a cluster: the id of the node that has or had the task, and null while it is in the queue. */
  node?: string | null;
};

/** Bounds memory, since an unfinished task keeps its request, inline data included. */
const MAX_UNFINISHED_TASKS = 1000;

export const newTaskId = ({ type }: TaskWork): string => `${type}_${randomUUID()}`;

export function requireRoom(unfinished: number): void {
  if (unfinished >= MAX_UNFINISHED_TASKS)
    throw new ThawError("capacityExceeded", `${MAX_UNFINISHED_TASKS} tasks are unfinished; try again later`);
}

const INGESTIONS: readonly string[] = ["ingest", "index_parallel"];

/** A scheduler that retries a task gives it the same id. The log decides what that means for an ingestion. */
export function requireFreeId(earlier: Omit<JobRecord, "dataSource"> | undefined, work: TaskWork): void {
  if (earlier === undefined || earlier.status === "failed" || earlier.status === "canceled") return;
  const isHarmless = INGESTIONS.includes(work.type) || (earlier.report as { dryRun?: boolean } | null)?.dryRun;
  if (earlier.status === "succeeded" && isHarmless) return;
  const state = earlier.status === "running" ? "is still running" : "has already succeeded";
  throw new ThawError("conflict", `id: task ${JSON.stringify(earlier.id)} ${state}`);
}

export const taskStateOf = (record: JobRecord, recent: RecentJob | undefined): TaskState => ({
  ...record,
  dataSource: record.dataSource || null,
  progress: recent?.job.progress ?? Number(record.status === "succeeded"),
  errorCode: recent?.job.error?.code ?? null,
  stats: record.status === "running" ? (recent?.stats ?? null) : record.stats,
});

/** Listings leave reports out, so the rows that a job dropped or deleted go with its counters. */
function rowsIn(report: { rows?: number; rowsDeleted?: number } | null): { rows?: number } {
  const rows = report?.rows ?? report?.rowsDeleted;
  return rows === undefined ? {} : { rows };
}

/** A drop that rules made, as the job that it would have been. */
export function retentionRecord(dropped: RetentionReport["dropped"][number], createdAt: number): JobRecord {
  const { dataSource, version } = dropped;
  const report = { type: "drop", dryRun: false, ...dropped };
  const outcome = { status: "succeeded", finishedAt: Date.now(), error: null, report, stats: rowsIn(report) } as const;
  return { id: `drop_by_rules_${version}`, type: "drop", dataSource, dryRun: false, createdAt, ...outcome };
}

type StartOptions = Pick<TaskContext, "logger" | "threads" | "allowedPaths"> & {
  id: string;
  history: Pick<JobStore, "save"> | undefined;
  signal?: AbortSignal;
  buildQueue: BuildQueue;
  /** In a cluster: resolves once the tasks that other nodes must run before this one have ended. */
  awaitEarlier: (job: JobControl) => Promise<unknown> | undefined;
};

export function startTask(work: TaskWork, options: StartOptions): RunningTask {
  const { id, threads, allowedPaths } = options;
  const { type, stats } = work;
  const logger = options.logger.child({ taskId: id, dataSource: work.dataSource });
  const job = new JobControl(id);

  function record(report: object | null): void {
    const { status, createdAt, finishedAt } = job;
    const dataSource = work.dataSource ?? "";
    const error = job.error?.message ?? null;
    const run = { id, type, dataSource, dryRun: work.dryRun ?? false, status, createdAt, finishedAt, error, report };
    options.history?.save({ ...run, stats: status === "running" ? null : { ...stats, ...rowsIn(report) } });
  }

  async function run(): Promise<object> {
    const { signal } = job;
    const aborted = once(signal, "abort");
    // This wait comes before joining the build queue, because the awaited task may need that queue too.
    await Promise.race([options.awaitEarlier(job), aborted]);
    const turn = work.buildsSegments ? options.buildQueue.join(id, stats) : undefined;
    try {
      await Promise.race([turn?.ready, aborted]);
      signal.throwIfAborted();
      const onProgress = (done: number, total: number) => job.reportProgress(done, total);
      const watch: Turn["watch"] = turn?.watch ?? ((input) => input);
      return await work.run({ signal, logger, threads, allowedPaths, onProgress, watch });
    } finally {
      turn?.end();
    }
  }

  function finish(report: object | null): void {
    job.log(logger, "task", { type, stats });
    record(report);
  }

  record(null);
  const report = job.run(options.signal, run);
  return { job, stats, work, report, finished: report.then(finish, () => finish(null)) };
}

// Accepts the tasks that come over HTTP, and reports on them. A node has a local implementation, and a cluster its own.

export const LISTED_TASKS = 1000;

export type TaskService = {
  /** Gives the task's id. The caller is not trusted. */
  submit(input: unknown, defaultId?: string): Promise<string>;
  /** Of the latest run with this id. */
  state(id: string): Promise<TaskState>;
  /** The latest runs, newest first, without their reports. */
  states(): TaskState[];
  cancel(id: string): Promise<void>;
};
