// The processing actors. Work waits here, in order of priority, and reaches Piscina only when an actor is free.
import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { Piscina, queueOptionsSymbol } from "piscina";
import { messageOf, ThawError, unwrap } from "../core/errors.ts";
import { builtFile } from "../core/package-files.ts";
import { indexesBelow } from "../core/search.ts";
import type { ActorSetup, Message, Reply, TaskName } from "../engine/actor.ts";
import type { Transferable } from "../engine/exchange/batch-ref.ts";
import { WaitQueue } from "../core/wait-queue.ts";

export type TaskOptions = {
  priority: number;
  /** Tasks that pass the same signal belong to one query. */
  signal: AbortSignal;
  /** From 0 up to 1. Tasks with about the same affinity go to the same actor if it is free, and find their blocks cached. */
  affinity?: number | undefined;
  /** Called the moment that the task has an actor. */
  claim?: () => Claimed;
};

/** What to transfer with the task's message. */
type Claimed = Transferable[] | Promise<Transferable[]>;

export type PoolStatus = { busy: number; waiting: number; crashed: number; stuck: number };

export type ProcessingPool = {
  threads: number;
  arenaBytes: number;
  /** Aborting rejects a task that is waiting. One that is running settles when it has stopped, or its actor is killed. */
  run: <K extends TaskName>(message: Message<K>, options: TaskOptions) => Promise<Reply<K>>;
  status: () => PoolStatus;
  close: () => Promise<void>;
};

/** Starting a spare takes longer than a slow task does, so quick queries have one only if the pool `keepsSpare`. */
type PoolConfig = { threads: number; arenaBytes: number; cacheBytes: number; keepsSpare: boolean; logger: Logger };

/** An actor that is still at a task this long after its query was stopped is killed. */
const STUCK_AFTER_MS = 500;
/** A task that has run this long may never end, so other queries get a spare actor in its place. */
const OVERDUE_AFTER_MS = 1000;
/** A query is slow once one of its tasks has run this long. While slow ones have every regular actor, others may use one spare. */
const SLOW_AFTER_MS = 25;
/** Half of V8's default. An actor makes few objects, and would otherwise keep that much for them once it has been busy. */
const YOUNG_GENERATION_MIB = 24;
const MIN_SPARES = 4;
const SPARE_IDLE_MS = 5000;

/** Its `crew` is chosen when its turn comes. */
type Task = Pick<TaskOptions, "claim"> & { query: AbortSignal; crew?: Crew; claimed?: Claimed };
type Crew = { actors: Piscina; busy: number };

type Balancer = NonNullable<NonNullable<ConstructorParameters<typeof Piscina>[0]>["loadBalancer"]>;

const byAffinity: Balancer = (task, workers) => {
  const { affinity = 0 } = task[queueOptionsSymbol] as Pick<TaskOptions, "affinity">;
  const first = Math.floor(affinity * workers.length);
  const inOrder = workers.toSorted((a, b) => a.id - b.id);
  return [...inOrder.slice(first), ...inOrder].find(({ currentUsage }) => currentUsage === 0) ?? null;
};

function startCrew(workerData: ActorSetup, size: { minThreads: number; maxThreads: number }): Crew {
  const actors = new Piscina({
    ...size,
    filename: builtFile("workers/processing.js"),
    idleTimeout: SPARE_IDLE_MS,
    workerData,
    recordTiming: false,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
    loadBalancer: byAffinity,
    // Flags of the host process, such as --input-type, can stop a worker from starting.
    execArgv: [],
  });
  // An actor that dies while idle is replaced, and no task is the worse for it.
  actors.on("error", () => {});
  return { actors, busy: 0 };
}

export async function startProcessingPool(config: PoolConfig): Promise<ProcessingPool> {
  const { threads, arenaBytes, cacheBytes, keepsSpare, logger } = config;
  const maxSpares = Math.max(threads, MIN_SPARES);
  const demand = new Int32Array(new SharedArrayBuffer(4));
  const regulars = startCrew(
    { arenaBytes, cacheBytes: cacheBytes / threads, demand, isSpare: false },
    { minThreads: threads, maxThreads: threads },
  );
  const spares = startCrew(
    { arenaBytes, cacheBytes: 0, demand, isSpare: true },
    { minThreads: Number(keepsSpare), maxThreads: maxSpares },
  );
  // A query keeps at most one task for each actor here, so first come, first served takes queries in turn.
  const waiting = new WaitQueue<Task>();
  const overdue = new Set<Task>();
  /** The regular actors' tasks that are of slow queries. */
  const slow = new Set<Task>();
  const slowQueries = new WeakSet<AbortSignal>();
  const replaced = { crashed: 0, stuck: 0 };

  function crewFor({ query }: Task): Crew | undefined {
    if (regulars.busy < threads) return regulars;
    if (keepsSpare && slow.size === threads && spares.busy === 0 && !slowQueries.has(query)) return spares;
    if (spares.busy >= Math.min(overdue.size, maxSpares)) return undefined;
    return [...overdue].some((task) => task.query === query) ? undefined : spares;
  }

  const publishDemand = (hasWaiting: boolean): void =>
    void Atomics.store(demand, 0, Number(hasWaiting || regulars.busy < threads));

  function assign(task: Task): boolean {
    task.crew = crewFor(task);
    if (task.crew) {
      task.crew.busy++;
      if (task.crew === regulars && slowQueries.has(task.query)) slow.add(task);
      task.claimed = task.claim?.();
    }
    publishDemand(!task.crew || waiting.length > 0);
    return task.crew !== undefined;
  }

  function startWaiting(): void {
    while ((regulars.busy < threads || slow.size === threads || overdue.size > 0) && waiting.wakeNext(assign));
    publishDemand(waiting.length > 0);
  }

  /** Piscina kills the worker on an abort, so it hears of one only if the actor ignores the message's flag. */
  async function perform<K extends TaskName>(
    message: Message<K>,
    { signal, affinity }: TaskOptions,
    crew: Crew,
    transfer?: Transferable[],
  ) {
    const killer = new EventEmitter();
    let deadline: NodeJS.Timeout | undefined;
    let isStuck = false;
    const kill = (): void => void killer.emit("abort", (isStuck = true));
    const onAbort = (): void => void (deadline = setTimeout(kill, STUCK_AFTER_MS));
    signal.addEventListener("abort", onAbort);
    try {
      const queued = { ...message, [queueOptionsSymbol]: { affinity } };
      return (await crew.actors.run(queued, { transferList: transfer, signal: killer })) as Reply<K>;
    } catch (error) {
      replaced[isStuck ? "stuck" : "crashed"]++;
      const cause = isStuck ? "it did not stop with its query" : messageOf(error);
      logger.warn({ task: message.task, cause }, "a processing thread is being replaced");
      throw new ThawError("internal", `a processing thread failed: ${cause}`, { cause: error });
    } finally {
      clearTimeout(deadline);
      signal.removeEventListener("abort", onAbort);
    }
  }

  const run: ProcessingPool["run"] = async (message, options) => {
    const { signal, priority, claim } = options;
    signal.throwIfAborted();
    const task: Task = { query: signal, claim };
    if (!assign(task)) await waiting.wait(task, priority, signal);
    const onOverdue = (): void => {
      overdue.add(task);
      startWaiting();
    };
    let watchdog = setTimeout(() => {
      slowQueries.add(signal);
      if (task.crew === regulars) slow.add(task);
      watchdog = setTimeout(onOverdue, OVERDUE_AFTER_MS - SLOW_AFTER_MS);
      startWaiting();
    }, SLOW_AFTER_MS);
    try {
      const transfer = task.claimed instanceof Promise ? await task.claimed : task.claimed;
      signal.throwIfAborted();
      return await perform(message, options, task.crew!, transfer);
    } finally {
      clearTimeout(watchdog);
      slow.delete(task);
      overdue.delete(task);
      task.crew!.busy--;
      startWaiting();
    }
  };

  const status = (): PoolStatus => ({ busy: regulars.busy + spares.busy, waiting: waiting.length, ...replaced });
  const close = async (): Promise<void> => {
    await Promise.all([regulars.actors.destroy(), spares.actors.destroy()]);
  };
  const start = { task: "start", given: {}, canceled: new Int32Array(1) } as const;
  const startOne = () => run(start, { priority: 0, signal: new AbortController().signal });
  try {
    for (const { outcome } of await Promise.all(indexesBelow(threads).map(startOne))) unwrap(outcome);
  } catch (error) {
    await close();
    throw error;
  }
  return { threads, arenaBytes, run, status, close };
}
