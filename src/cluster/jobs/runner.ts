// Runs the cluster's tasks on this node, and keeps their entries in the state store up to date. Two nodes may run one
// job, since a node that was presumed dead may wake up. Each attempt therefore commits with the job's idempotency
// token, which the log accepts once.
import { asThawError, messageOf, ThawError } from "../../core/errors.ts";
import { HOUR } from "../../core/time/calendar.ts";
import type { Waiting } from "../../ingest/job/build-queue.ts";
import { duplicateReport } from "../../ingest/job/run.ts";
import type { JobControl } from "../../jobs/job.ts";
import type { RunningTask, TaskState, TaskWork } from "../../jobs/task.ts";
import { isMaintenanceType } from "../../maintenance/index.ts";
import type { Runtime } from "../../node/runtime.ts";
import type { Commits } from "../commits.ts";
import { randomName } from "../identity.ts";
import { pause } from "../../core/repeat.ts";
import type { Link } from "../link.ts";
import type { Members } from "../members.ts";
import { commonPrefixes, endedBy, isRunning, newEntry, waitsFor, type TaskEntry, type QueuedJob } from "./entries.ts";
import type { TaskStateStore } from "./state-store.ts";

export type JobParts = {
  runtime: Runtime;
  link: Link;
  members: Members;
  commits: Commits;
  stateStore: TaskStateStore;
  /** `draining` aborts when the node takes no new work, and `leaving` when it stops waiting for NATS. */
  draining: AbortSignal;
  leaving: AbortSignal;
};

/** `ending` is the final entry, once the outcome is known. `reported` is the first write of progress. */
type ActiveTask = {
  entry: TaskEntry;
  task: RunningTask | undefined;
  ending?: TaskEntry;
  reported?: Promise<boolean>;
  isStarved?: () => boolean;
};

/**
 * How long to retry reporting the outcome of a task that the cluster never heard of. The local history has it anyway.
 */
const REPORT_RETRY_MS = HOUR;

const LOOK_AGAIN_MS = 100;

/** How long in all an upload may wait for its sender before later tasks go ahead of it. */
const STALLED_AFTER_MS = 2000;

export const canceled = (id: string): ThawError => new ThawError("canceled", `job ${id} was canceled`);

const withProgress = (entry: TaskEntry, task: RunningTask | undefined): TaskEntry =>
  task ? { ...entry, state: { ...entry.state, progress: task.job.progress, stats: task.stats } } : entry;

export type Runner = ReturnType<typeof createRunner>;

export function createRunner({ runtime, link, members, commits, stateStore, draining, leaving }: JobParts) {
  const tasks = new Map<string, ActiveTask>();
  const supervisions = new Set<Promise<unknown>>();

  /** The states of this node's running tasks, which are fresher than the state store's. */
  function states(): TaskState[] {
    return [...tasks.values()].map(({ entry, task, ending }) => (ending ?? withProgress(entry, task)).state);
  }

  function isTracking({ token, state }: TaskEntry): boolean {
    return tasks.get(state.id)?.entry.token === token;
  }

  /** Returns the entry with this node as its runner, and one more attempt. */
  function claimed(entry: TaskEntry): TaskEntry {
    const { id, address } = members.self;
    return { ...entry, runner: address, attempts: entry.attempts + 1, state: { ...entry.state, node: id } };
  }

  /** Returns the entry as succeeded if the log has the job's commit, even if the committing node has died. */
  async function recovered(entry: TaskEntry): Promise<TaskEntry | undefined> {
    const commit = await runtime.services.catalog.commitWithToken(entry.token);
    return commit === undefined ? undefined : succeeded(entry, recoveredReport(entry.state, commit));
  }

  /** Runs a claimed job. Returns its final entry, or undefined if that is unknown. */
  function attempt(job: QueuedJob, entry: TaskEntry, onBeat: () => void): Promise<TaskEntry | undefined> {
    const allowedPaths = commonPrefixes(job.allowedBuckets, runtime.config["ingest.allowedBuckets"]);
    const attempt = { id: entry.state.id, token: entry.token, allowedPaths };
    try {
      return track({ entry, task: runtime.task(job.input, { isTrusted: false, attempt }) }, onBeat);
    } catch (error) {
      return track({ entry: endedBy(asThawError(error), entry, Date.now()), task: undefined }, onBeat);
    }
  }

  /** Reports to the cluster on a task that the runtime has started and that no other node can run. */
  function follow(task: RunningTask): void {
    const entry = claimed({ ...newEntry(randomName(), task.job, task.work), isQueued: false });
    void track({ entry, task }, () => {});
  }

  function watchUpload(id: string, isStarved: () => boolean): void {
    const active = tasks.get(id);
    if (active) active.isStarved = isStarved;
  }

  /** Makes a local task wait for earlier queued ones: an earlier replace that ran after it would hide its rows. */
  async function awaitEarlier(job: JobControl, work: TaskWork): Promise<void> {
    const entry = newEntry("", job, work);
    const stats: Waiting = work.stats;
    const ahead = () => stateStore.unfinished().find((other) => waitsFor(entry, other));
    // Without JetStream the state store is stale, so the node does not wait.
    while (!job.signal.aborted && ahead() && (await stateStore.streams.use(async () => true).catch(() => false))) {
      stats.waitingFor = ahead()?.state.id ?? null;
      await pause(LOOK_AGAIN_MS, job.signal);
    }
    if (stats.waitingFor) stats.waitingFor = null;
  }

  /** Resolves once the other nodes can know of the task, unless NATS is away. */
  async function reported(id: string): Promise<void> {
    await tasks.get(id)?.reported;
  }

  async function settled(): Promise<void> {
    while (supervisions.size > 0) await Promise.all(supervisions);
  }

  function track(active: ActiveTask, onBeat: () => void): Promise<TaskEntry | undefined> {
    const { id } = active.entry.state;
    // A timer of its own, so that a slow write of progress does not look like this node's death.
    const beats = setInterval(onBeat, link.beatMs);
    tasks.set(id, active);
    const following = supervise(active).finally(() => {
      clearInterval(beats);
      if (tasks.get(id) === active) tasks.delete(id);
      supervisions.delete(following);
    });
    supervisions.add(following);
    return following;
  }

  async function supervise(active: ActiveTask): Promise<TaskEntry | undefined> {
    const { task } = active;
    let isKnown = active.entry.isQueued;
    const finished = new AbortController();
    void task?.finished.then(() => finished.abort());
    for (let starvedMs = 0; task && !finished.signal.aborted;) {
      if (active.isStarved?.() && (starvedMs += link.beatMs) >= STALLED_AFTER_MS)
        active.entry = { ...active.entry, isStalled: true };
      const reported = reportProgress(active.entry, task);
      active.reported ??= reported;
      isKnown = (await reported) || isKnown;
      await pause(link.beatMs, finished.signal);
    }
    const ending = await endingOf(active);
    // A client that sees the success may query any node, so all of them must have the commit first.
    if (ending.state.status === "succeeded") await commits.spread();
    if (task?.job.error?.details.isTakenOver && ending.state.status !== "succeeded") return undefined;
    active.ending = ending;
    return record(ending, isKnown ? Infinity : Date.now() + REPORT_RETRY_MS);
  }

  /** Whether `entry` may overwrite the stored one. */
  function mayWrite(entry: TaskEntry, current: TaskEntry | undefined): boolean {
    if (current === undefined) return true;
    if (current.token === entry.token) {
      const isNews = entry.state.status === "succeeded" && current.state.status !== "succeeded";
      return isNews || (isRunning(current) && current.runner === members.self.address);
    }
    const isOver = !isRunning(current) || stateStore.isAbandoned(current);
    return !entry.isQueued && isOver && current.state.createdAt <= entry.state.createdAt;
  }

  /** False if NATS is away. The task goes on regardless. */
  async function reportProgress(entry: TaskEntry, task: RunningTask): Promise<boolean> {
    const { id } = entry.state;
    const current = await stateStore
      .update(id, (found) => {
        if (!mayWrite(entry, found)) return undefined;
        return withProgress(found?.token === entry.token ? { ...found, isStalled: entry.isStalled } : entry, task);
      })
      .catch(() => undefined);
    if (!current) return false;
    const isSame = current.token === entry.token;
    const isMine = isSame && isRunning(current) && current.runner === members.self.address;
    if (isMine && current.isCanceled) task.job.cancel();
    const details = { isTakenOver: 1 };
    if (!isMine && (isSame || entry.isQueued))
      task.job.abort(new ThawError("canceled", `another node has taken job ${id} over`, { details }));
    return true;
  }

  async function endingOf({ entry, task }: ActiveTask): Promise<TaskEntry> {
    const latest = withProgress(entry, task);
    const error = task?.job.error;
    if (task && !error) return succeeded(latest, await task.report);
    const published = task && (await recovered(latest).catch(() => undefined));
    if (published) return published;
    const ending = error ? endedBy(error, latest, Date.now()) : latest;
    // A node that shuts down hands its jobs back, and that does not count against them.
    if (entry.isQueued && draining.aborted && ending.state.errorCode === "unavailable") {
      const waiting = { status: "running", finishedAt: null, error: null, errorCode: null, node: null } as const;
      return { ...entry, runner: null, attempts: entry.attempts - 1, state: { ...entry.state, ...waiting } };
    }
    return ending;
  }

  function succeeded(entry: TaskEntry, report: object): TaskEntry {
    const state = { ...entry.state, status: "succeeded", finishedAt: Date.now(), progress: 1, report } as const;
    return { ...entry, state, commit: runtime.services.catalog.version() };
  }

  /** Tries until NATS takes it, `deadline` passes or this node leaves. */
  async function record(ending: TaskEntry, deadline: number): Promise<TaskEntry | undefined> {
    const { id } = ending.state;
    for (let tries = 0; ; tries++) {
      try {
        return await stateStore.update(id, (found) =>
          mayWrite(ending, found)
            ? { ...ending, isCanceled: found?.token === ending.token && found.isCanceled }
            : undefined,
        );
      } catch (error) {
        const facts = { taskId: id, cause: messageOf(error) };
        if (tries === 0 && ending.isQueued)
          link.logger.warn(facts, "the other nodes cannot yet be told of a task's end");
        if (leaving.aborted || Date.now() > deadline) return undefined;
        await pause(link.beatMs, leaving);
      }
    }
  }

  return { states, isTracking, claimed, recovered, attempt, follow, watchUpload, awaitEarlier, reported, settled };
}

// The report of a job whose node died between its commit and its report.

/** The log tells only that the job was published, and in which commit. */
type RecoveredReport = { recovered: true; dataSource: string | null; dryRun: false; version: number };

function recoveredReport({ type, dataSource }: TaskState, version: number): RecoveredReport {
  const counts = isMaintenanceType(type)
    ? { type }
    : { ...duplicateReport(dataSource!, version, false), duplicate: false, replaced: null };
  return { ...counts, recovered: true, dataSource, dryRun: false, version };
}
