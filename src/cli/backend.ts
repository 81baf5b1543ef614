import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobHost } from "../api/host.ts";
import type { QueryKind } from "../client/frames.ts";
import { DaemonClient } from "../client/index.ts";
import type { Config } from "../config/settings.ts";
import { invalidInput, ThawError } from "../core/errors.ts";
import { atField } from "../core/validation.ts";
import { chunksOf, responseArray } from "../jobs/response-body.ts";
import type { TaskState } from "../jobs/task.ts";
import { configFrom, type Flags } from "./flags.ts";

const PROGRESS_MS = 100;
const IN_USE = "another process has the history of this dataDir; if that is a daemon, give its --url";

/** `body` is what Druid's route for that kind of query sends. `stats` is for after it has ended. */
export type Answer = { body: AsyncIterable<Uint8Array>; stats(): Promise<unknown> };

export type TaskWatcher = { signal: AbortSignal; onProgress: (progress: number, stats: object) => void };

/** Where a command does its work: in this process, or on a daemon. Each call starts from the latest commit. */
export type Backend = Pick<JobHost, "rules" | "setRules" | "lookups" | "supervisors" | "close"> & {
  ask(kind: QueryKind, request: unknown, signal: AbortSignal): Promise<Answer>;
  /** Resolves to the report. */
  runTask(task: object, watcher: TaskWatcher): Promise<object>;
  tasks(): Promise<Omit<TaskState, "report">[]>;
  task(id: string): Promise<TaskState>;
  /** Resolves once the task has ended. */
  cancelTask(id: string): Promise<TaskState>;
};

const workOn = (host: JobHost): Omit<Backend, "tasks" | "task" | "cancelTask"> => ({
  async ask(kind, request, signal) {
    const query = host[kind](request, { signal, reads: "any" });
    return { body: (kind === "query" ? responseArray : chunksOf)(query), stats: async () => query.stats };
  },
  async runTask(task, { signal, onProgress }) {
    const { job, stats, report } = host.task(task, { signal, isTrusted: true });
    const timer = setInterval(() => onProgress(job.progress, stats), PROGRESS_MS);
    return report.finally(() => clearInterval(timer));
  },
  rules: () => host.rules(),
  setRules: (dataSource, rules, options) => host.setRules(dataSource, rules, options),
  lookups: host.lookups,
  supervisors: host.supervisors,
  close: () => host.close(),
});

export async function localBackend(config: Config, isDryRun: boolean): Promise<Backend> {
  // Loaded here, so that --help and --url need not wait for the engine.
  const { Runtime } = await import("../node/runtime.ts");
  const runtime = await Runtime.open(config, isDryRun ? "dryRun" : "command");
  const work = workOn(runtime);
  let isJustOpened = true;
  return {
    ...work,
    async ask(kind, request, signal) {
      if (!isJustOpened) await runtime.services.catalog.refresh();
      isJustOpened = false;
      return work.ask(kind, request, signal);
    },
    async tasks() {
      if (!runtime.services.ownsDataDir) throw new ThawError("unavailable", IN_USE);
      return runtime.taskStates();
    },
    task: async (id) => runtime.taskState(id),
    cancelTask: () => Promise.reject(invalidInput("--cancel: needs the --url of the daemon that runs the task")),
  };
}

/** Credentials come from the environment, since other users can see a command line. */
export function remoteBackend(url: string, env: NodeJS.ProcessEnv = process.env): Backend {
  const [user, password, token] = [env.THAW_USER, env.THAW_PASSWORD, env.THAW_TOKEN].map((text) => text || undefined);
  const client = atField("--url", () => new DaemonClient(url, { user, password, token }, { isFresh: true }));
  return {
    ...workOn(client),
    tasks: () => client.taskStates(),
    task: (id) => client.taskState(id),
    async cancelTask(id) {
      await client.shutDownTask(id);
      for (; ; await sleep(PROGRESS_MS)) {
        const state = await client.taskState(id);
        if (state.status !== "running") return state;
      }
    },
  };
}

// Runs a command that works on data: opens its backend, stops on a signal, and closes the backend.

export class Interrupted extends Error {
  readonly exitCode: number;

  constructor(signal: NodeJS.Signals) {
    super(`interrupted by ${signal}`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

/** The first signal asks for an orderly stop; a second of the same kind ends the process at once. */
export function stopOnSignals(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const) process.once(name, () => stop.abort(new Interrupted(name)));
  return stop.signal;
}

export async function withBackend(flags: Flags, work: (backend: Backend, signal: AbortSignal) => Promise<void>) {
  const signal = stopOnSignals();
  const backend =
    flags.url === undefined ? await localBackend(configFrom(flags), flags.dryRun ?? false) : remoteBackend(flags.url);
  try {
    await work(backend, signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    await backend.close();
  }
}
