import { Piscina } from "piscina";
import { unwrap, type Outcome } from "../../core/errors.ts";
import { builtFile } from "../../core/package-files.ts";
import type { Transferable } from "../../engine/exchange/batch-ref.ts";
import type { JobContext, TaskInput, TaskName, TaskOutput } from "./tasks.ts";
import type { ThreadContext } from "./upload.ts";

export type IngestPool = ReturnType<typeof startIngestPool>;

/** Starting a thread costs more than a small job does, so the threads of the last job wait this long for another. */
const KEEP_ALIVE_MS = 3000;

/** Idle threads do not keep the process alive. */
let idlePool: { piscina: Piscina; timer: NodeJS.Timeout } | undefined;

function closeIdlePool(): void {
  clearTimeout(idlePool?.timer);
  void idlePool?.piscina.destroy();
  idlePool = undefined;
}

function takeThreads(threads: number): Piscina {
  if (idlePool?.piscina.maxThreads === threads) {
    const { piscina, timer } = idlePool;
    clearTimeout(timer);
    idlePool = undefined;
    return piscina;
  }
  closeIdlePool();
  return newIngestThreads(threads);
}

export function newIngestThreads(threads: number): Piscina {
  const piscina = new Piscina({
    filename: builtFile("workers/ingest.js"),
    minThreads: 0,
    maxThreads: threads,
    idleTimeout: Infinity,
    // A thread that waits in `Atomics.wait` for its next task would not serve its connections.
    atomics: "disabled",
  });
  // Between jobs, a thread that dies harms nothing, and is replaced.
  return piscina.on("error", () => {});
}

/** Threads start as tasks need them. */
export function startIngestPool(
  context: Omit<JobContext, "stopped"> | Omit<ThreadContext, "stopped">,
  threads: number,
  signal: AbortSignal,
  keepAliveMs = KEEP_ALIVE_MS,
) {
  const stopped = new Int32Array(new SharedArrayBuffer(4));
  const piscina = takeThreads(threads);
  const running = new Set<Promise<unknown>>();
  let firstError: unknown;

  function stop(error: unknown): void {
    firstError ??= error;
    Atomics.store(stopped, 0, 1);
  }
  const onAbort = (): void => stop(signal.reason);
  signal.addEventListener("abort", onAbort);
  if (signal.aborted) onAbort();
  let isBroken = false;
  function onThreadError(error: unknown): void {
    stop(error);
    isBroken = true;
    // Tasks would wait for ever for threads that cannot start.
    if (piscina.threads.length === 0) void piscina.destroy();
  }
  piscina.on("error", onThreadError);

  return {
    /** Rejects once the job has stopped, which the first task to fail brings about. */
    async run<K extends TaskName>(name: K, input: TaskInput<K>, transfer: Transferable[] = []): Promise<TaskOutput<K>> {
      if (firstError !== undefined) throw firstError;
      const task = piscina.run(
        { context: { ...context, stopped }, name, input },
        { transferList: transfer },
      ) as Promise<Outcome<TaskOutput<K>>>;
      running.add(task);
      try {
        return unwrap(await task);
      } catch (error) {
        stop(error);
        throw firstError;
      } finally {
        running.delete(task);
      }
    },
    /** Stops the job, and resolves when no task can write anything more. */
    async close() {
      signal.removeEventListener("abort", onAbort);
      Atomics.store(stopped, 0, 1);
      // Ending a thread in the middle of native code can take the process down with it.
      await Promise.allSettled(running);
      if (isBroken) return piscina.destroy();
      piscina.off("error", onThreadError);
      closeIdlePool();
      idlePool = { piscina, timer: setTimeout(closeIdlePool, keepAliveMs).unref() };
    },
  };
}
