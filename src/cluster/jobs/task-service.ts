// Tasks in a cluster: those that any node could run go to the queue, and any node answers for all of them.
import { runKey } from "../../catalog/jobs.ts";
import { messageOf, ThawError } from "../../core/errors.ts";
import {
  LISTED_TASKS,
  newTaskId,
  requireFreeId,
  requireRoom,
  type TaskService,
  type TaskState,
} from "../../jobs/task.ts";
import { prepareTask } from "../../jobs/task-types.ts";
import { randomName } from "../identity.ts";
import { pause } from "../../core/repeat.ts";
import {
  admitted,
  endedBy,
  isRunning,
  mayRead,
  newEntry,
  waitsFor,
  type TaskEntry,
  type QueuedJob,
} from "./entries.ts";
import type { Queue } from "./queue.ts";
import { canceled, type JobParts, type Runner } from "./runner.ts";

const RETRY_LOOKUP_MS = 250;

/** The state of the newest task, since ids may be reused. Among states of the same task, the first wins. */
const latestOf = (...states: (TaskState | undefined)[]): TaskState | undefined =>
  states.reduce((best, state) => (state && (!best || state.createdAt > best.createdAt) ? state : best));

/** The state of a job in the queue names the task that it waits for, if there is one. */
function stateOf(entry: TaskEntry, unfinished: TaskEntry[]): TaskState {
  const { state } = entry;
  const ahead = isRunning(entry) && entry.runner === null && unfinished.find((other) => waitsFor(entry, other));
  return ahead ? { ...state, stats: { ...state.stats, waitingFor: ahead.state.id } } : state;
}

export function clusterTaskService(parts: JobParts, runner: Runner, queue: Queue): TaskService {
  const { runtime, link, members, commits, stateStore, leaving } = parts;
  const own = parts.runtime.localTaskService;

  async function submit(input: unknown, defaultId?: string): Promise<string> {
    const work = prepareTask(runtime.services, runtime.config, input);
    const id = work.id ?? defaultId ?? newTaskId(work);
    const shared = await stateStore.read(id).catch(() => "unreachable" as const);
    const earlier = shared === "unreachable" ? stateStore.lastSeen(id) : shared;
    requireFreeId(latestOf(activeState(id), await ownState(id), earlier?.state), work);

    const [self, ...others] = members.all();
    const takers = [self!, ...others.filter(({ version }) => version === self!.version)];
    const { reads } = work;
    if (shared === "unreachable" || reads === null || !takers.every((member) => mayRead(member, reads)))
      return runHere(input, id);

    requireRoom(stateStore.unfinished().length);
    const entry = newEntry(randomName(), { id, createdAt: Date.now() }, work);
    const { version, allowedBuckets } = self!;
    const job = { entry, follows: shared?.token ?? null, input, reads, version, allowedBuckets };
    return (await enqueue(job)) ? id : runHere(input, id);
  }

  async function state(id: string): Promise<TaskState> {
    const found = await find(id);
    if (found) return found;
    // An upload's id reaches its client a moment before its entry reaches the state store.
    if (link.session) await pause(Math.min(RETRY_LOOKUP_MS, link.beatMs), leaving);
    return (await find(id)) ?? own.state(id);
  }

  async function find(id: string): Promise<TaskState | undefined> {
    const active = activeState(id);
    const shared = (await stateStore.read(id).catch(() => undefined)) ?? stateStore.lastSeen(id);
    const state = latestOf(active, await ownState(id), shared?.state);
    if (!shared || state !== shared.state) return state;
    await commits.reach(shared.commit);
    return stateOf(shared, stateStore.unfinished());
  }

  function states(): TaskState[] {
    const unfinished = stateStore.unfinished();
    const shared = stateStore.entries().map((entry) => stateOf(entry, unfinished));
    const active = runner.states().map((state) => ({ ...state, report: undefined }));
    const byRun = new Map<string, TaskState>();
    for (const state of [...active, ...own.states().map((own) => here(own)), ...shared])
      if (!byRun.has(runKey(state))) byRun.set(runKey(state), state);
    return [...byRun.values()].sort((a, b) => b.createdAt - a.createdAt).slice(0, LISTED_TASKS);
  }

  async function cancel(id: string): Promise<void> {
    if (runtime.tasks.cancel(id) || (await state(id)).status !== "running") return;
    await stateStore
      .update(id, (entry) => {
        if (!entry || !isRunning(entry)) return undefined;
        // A task that has started may have published, so the node that runs it must decide how it ends.
        return entry.attempts === 0 ? endedBy(canceled(id), entry, Date.now()) : { ...entry, isCanceled: true };
      })
      .catch((cause: unknown) => {
        const message = `task ${JSON.stringify(id)} cannot be canceled from here: ${messageOf(cause)}`;
        throw new ThawError("unavailable", message);
      });
  }

  /** False if the job is too large to queue. The message is sent first, so that every entry has its message. */
  async function enqueue(job: QueuedJob): Promise<boolean> {
    const { token, state } = job.entry;
    try {
      if (!(await queue.add(job))) return false;
    } catch (error) {
      // The message may have been queued despite the error. The token ensures that the job publishes only once.
      link.logger.warn({ taskId: state.id, cause: messageOf(error) }, "a task cannot be queued, and runs on this node");
      void runner.attempt(job, runner.claimed({ ...job.entry, isQueued: false }), () => {});
      return true;
    }
    const entry = await stateStore
      .update(state.id, (current) => admitted(current, job))
      .catch(() => stateStore.expect(job.entry));
    if (entry?.token === token) return true;
    throw new ThawError("conflict", `id: task ${JSON.stringify(state.id)} was submitted twice at once`);
  }

  async function runHere(input: unknown, id: string): Promise<string> {
    await own.submit(input, id);
    await runner.reported(id);
    return id;
  }

  function activeState(id: string): TaskState | undefined {
    return runner.states().find((state) => state.id === id);
  }

  function ownState(id: string): Promise<TaskState | undefined> {
    return own.state(id).then(
      (state) => here(state),
      () => undefined,
    );
  }

  function here(state: TaskState): TaskState {
    return { ...state, node: members.self.id };
  }

  return { submit, state, states, cancel };
}
