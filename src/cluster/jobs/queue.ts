// The work queue. A job stays queued until its outcome is stored, and is redelivered if its node goes silent.
import { deserialize, serialize } from "node:v8";
import type { JsMsg } from "@nats-io/jetstream";
import { messageOf, ThawError } from "../../core/errors.ts";
import { untilAborted } from "../../loader/abort.ts";
import { pause } from "../../core/repeat.ts";
import { ifConnected } from "../link.ts";
import { admitted, canRun, endedBy, isRunning, waitsFor, type QueuedJob, type TaskEntry } from "./entries.ts";
import { canceled, type JobParts, type Runner } from "./runner.ts";
import { CONCURRENCY, JOB_CLASSES, maxBodyBytes, type JobClass } from "./streams.ts";

/** Limits how many nodes one job can crash. */
const MAX_ATTEMPTS = 3;
const PULL_MS = 10_000;

export type Queue = ReturnType<typeof createQueue>;

export function createQueue({ stateStore, link, members, commits, draining }: JobParts, runner: Runner) {
  /** False if the job is too large for a message. After an error it may be in the queue or not. */
  function add(job: QueuedJob): Promise<boolean> {
    const jobClass: JobClass = job.entry.buildsSegments ? "builds" : "light";
    const bytes = serialize(job);
    return stateStore.streams.use(async ({ nats, client }) => {
      if (bytes.length > maxBodyBytes(nats)) return false;
      await client.publish(link.subject(`jobs.${jobClass}`), bytes, { msgID: job.entry.token });
      return true;
    });
  }

  /** Consumes jobs until the node drains. */
  async function work(): Promise<void> {
    const consumers = JOB_CLASSES.flatMap((jobClass) => Array.from({ length: CONCURRENCY[jobClass] }, () => jobClass));
    await Promise.all(consumers.map((jobClass) => consume(jobClass)));
  }

  async function consume(jobClass: JobClass): Promise<void> {
    while (!draining.aborted) {
      const pulled = stateStore.streams.use(({ consumers, signal }) =>
        consumers
          .get(jobClass)!
          .next({ expires: PULL_MS })
          .catch((error: unknown) => {
            if (!signal.aborted) stateStore.streams.reset();
            throw error;
          }),
      );
      // A pull cannot be canceled, so a job that arrives after draining began is returned to the queue.
      void pulled.then((late) => draining.aborted && ifConnected(() => late?.nak())).catch(() => {});
      const message = await untilAborted(pulled, draining).catch(() => pause(link.beatMs, draining));
      if (!message || draining.aborted) continue;
      const isOver = await take(message).catch((error: unknown) => {
        link.logger.warn({ cause: messageOf(error) }, "a job cannot be taken from the queue");
        return false;
      });
      ifConnected(() => (isOver ? message.ack() : message.nak(link.beatMs)));
    }
  }

  /** Runs the job if it may start. Returns whether it has ended; if not, NATS redelivers it. */
  async function take(message: JsMsg): Promise<boolean> {
    const job = deserialize(message.data) as QueuedJob;
    const { token, state } = job.entry;
    const isOver = (entry: TaskEntry | undefined): boolean =>
      entry !== undefined && !(entry.token === token && isRunning(entry));

    const found = await stateStore.update(state.id, (current) => admitted(current, job));
    if (isOver(found) || !mayStart(job, found!)) return isOver(found);

    const ending = await endingWithoutRunning(found!);
    if (ending?.state.status === "succeeded") await commits.spread();
    const next = ending ?? runner.claimed(found!);
    const isUnchanged = (current: TaskEntry | undefined): boolean =>
      current !== undefined &&
      !isOver(current) &&
      current.attempts === found!.attempts &&
      current.isCanceled === found!.isCanceled;
    const written = await stateStore.update(state.id, (current) =>
      isUnchanged(current) ? { ...next, isQueued: true } : undefined,
    );
    const hasClaim =
      !ending && !isOver(written) && written?.runner === next.runner && written.attempts === next.attempts;
    if (!hasClaim) return isOver(written);
    return isOver(await runner.attempt(job, written, () => ifConnected(() => message.working())));
  }

  function mayStart(job: QueuedJob, entry: TaskEntry): boolean {
    // After a restart, NATS redelivers jobs that are still running.
    const isElsewhere = entry.runner !== null && entry.runner !== members.self.address && members.has(entry.runner);
    if (isElsewhere || runner.isTracking(entry)) return false;
    // If no node qualifies, as after an upgrade, any may try: it will run the job or report why it cannot.
    const [self, ...others] = members.all();
    if (!canRun(self!, job) && others.some((other) => canRun(other, job))) return false;
    return !stateStore.unfinished().some((other) => waitsFor(entry, other));
  }

  async function endingWithoutRunning(entry: TaskEntry): Promise<TaskEntry | undefined> {
    const recovered = entry.attempts > 0 ? await runner.recovered(entry) : undefined;
    if (recovered) return recovered;
    if (entry.isCanceled) return endedBy(canceled(entry.state.id), entry, Date.now());
    if (entry.attempts < MAX_ATTEMPTS) return undefined;
    const message = `the task was begun ${entry.attempts} times, and each time its node died; nothing was published`;
    return endedBy(new ThawError("unavailable", message), entry, Date.now());
  }

  return { add, work };
}
