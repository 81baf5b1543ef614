// The cluster's record of a task, and the rules for ordering and placing tasks. No I/O.
import type { ThawError } from "../../core/errors.ts";
import type { TaskState, TaskWork } from "../../jobs/task.ts";
import type { Member } from "../members.ts";

/** The shared state of the latest task to have an id. Later releases read it, so fields may only be added. */
export type TaskEntry = {
  /** The idempotency token of this submission. It goes into the job's commit, so that the job publishes once. */
  token: string;
  state: TaskState;
  /** The address of the node that runs the task; null while it is queued. */
  runner: string | null;
  /** False for a task that is tied to its node, and ends with it. */
  isQueued: boolean;
  attempts: number;
  isCanceled: boolean;
  buildsSegments: boolean;
  isAppend: boolean;
  /** An upload that its sender has kept waiting. It may stay open for ever, so later tasks go ahead of it. */
  isStalled?: boolean;
  /** The last commit that its node had seen when it ended. */
  commit: number;
};

/** A message in the work queue. It holds its first entry, so that either of submitter and taker can write that. */
export type QueuedJob = {
  entry: TaskEntry;
  /** The token of the previous task with this id, which this job may replace in the state store. */
  follows: string | null;
  input: unknown;
  reads: string[];
  version: string;
  /** The `ingest.allowedBuckets` of the node that accepted the request. */
  allowedBuckets: string[];
};

export const isRunning = ({ state }: TaskEntry): boolean => state.status === "running";

export function newEntry(
  token: string,
  { id, createdAt }: Pick<TaskState, "id" | "createdAt">,
  { type, dataSource, dryRun = false, stats, buildsSegments, isRepeatable }: Omit<TaskWork, "run">,
): TaskEntry {
  const unfinished = { status: "running", finishedAt: null, error: null, errorCode: null, report: null } as const;
  return {
    token,
    state: { id, type, dataSource, dryRun, createdAt, ...unfinished, progress: 0, stats, node: null },
    runner: null,
    isQueued: true,
    attempts: 0,
    isCanceled: false,
    buildsSegments,
    isAppend: isRepeatable,
    commit: 0,
  };
}

/** The job's current entry, or undefined if another submission has taken its id. */
export function admitted(current: TaskEntry | undefined, { entry, follows }: QueuedJob): TaskEntry | undefined {
  if (current?.token === entry.token) return current;
  return current === undefined || current.token === follows ? entry : undefined;
}

export function endedBy({ code, message }: ThawError, entry: TaskEntry, now: number): TaskEntry {
  const status = code === "canceled" ? "canceled" : "failed";
  return { ...entry, state: { ...entry.state, status, finishedAt: now, error: message, errorCode: code } };
}

const comesBefore = ({ state: a }: TaskEntry, { state: b }: TaskEntry): boolean =>
  a.createdAt < b.createdAt || (a.createdAt === b.createdAt && a.id < b.id);

/** Jobs that build segments for one datasource run in order, or they would conflict. Two appends never conflict. */
export const waitsFor = (entry: TaskEntry, other: TaskEntry): boolean =>
  entry.buildsSegments &&
  other.buildsSegments &&
  !other.isStalled &&
  !(entry.isAppend && other.isAppend) &&
  entry.state.dataSource === other.state.dataSource &&
  comesBefore(other, entry);

const isUnder = (prefixes: readonly string[], url: string): boolean => prefixes.some((one) => url.startsWith(one));

export const mayRead = ({ allowedBuckets }: Member, reads: readonly string[]): boolean =>
  reads.every((url) => isUnder(allowedBuckets, url));

export const canRun = (member: Member, { version, reads }: QueuedJob): boolean =>
  member.version === version && mayRead(member, reads);

/** The prefixes that both lists allow. */
export const commonPrefixes = (a: readonly string[], b: readonly string[]): string[] => [
  ...a.filter((prefix) => isUnder(b, prefix)),
  ...b.filter((prefix) => isUnder(a, prefix)),
];
