// A processing actor. It handles one message to completion and keeps only caches between messages, so whichever actor
// is free can take the next step of any query.
import { setImmediate } from "node:timers/promises";
import { MessagePort } from "node:worker_threads";
import { outcomeOf, ThawError, type Outcome } from "../core/errors.ts";
import { collectGarbage, collectGarbageAbove } from "../core/garbage.ts";
import { requireRole } from "../core/thread-role.ts";
import { ranSince, sharedNow, type ThreadTime } from "../core/thread-time.ts";
import { threadBlockCache, type CacheUser } from "../cursor/block-cache.ts";
import type { CursorControl } from "../cursor/vectors.ts";
import { setTaskLookups, type LookupTables } from "../expression/lookups.ts";
import { withArena } from "../kernels/arena.ts";
import type { Sink } from "../plan/stage.ts";
import { encode, type Encoding } from "./encode.ts";
import { engineOf } from "./engines.ts";
import { discardRefs, portsOf, transferablesOf, type BatchRef, type Transferable } from "./exchange/batch-ref.ts";
import { EXCHANGE_TASKS, type Finished } from "./exchange/tasks.ts";
import { buildSide } from "./join/build.ts";
import { keptBuildRows, partitionSide, probeSide } from "./join/probe.ts";
import { jsonLines } from "./json-lines.ts";
import { lookupRows } from "./lookup-rows.ts";
import { lookupUpdates } from "./lookup-updates.ts";
import { readBatches, readHolders, scanBatches, scanHolder } from "./shard.ts";
import { unnestRows } from "./unnest.ts";
import { WINDOW_TASKS } from "./window/tasks.ts";

/** The main loop keeps the first element of `demand` set while a task waits for an actor, or an actor for a task. */
export type ActorSetup = { arenaBytes: number; cacheBytes: number; demand: Int32Array; isSpare: boolean };

/** A task that takes batches has them as `inputs`, and one that gives batches has them as `outputs`. */
const TASKS = {
  ...EXCHANGE_TASKS,
  ...WINDOW_TASKS,
  build: buildSide,
  probe: probeSide,
  keptBuildRows,
  partitionSide,
  unnest: unnestRows,
  lookupRows,
  lookupUpdates,
  jsonLines,
  start: (_given: object) => ({}),
  spec: async ({ sink }: { sink: Sink }) => (await engineOf(sink)).spec(sink),
  shard: readHolders,
  batchShard: readBatches,
  scan: scanHolder,
  batchScan: scanBatches,
  encode: async (given: Encoding) => ({ encoded: [await encode(given)] }),
};

export type TaskName = keyof typeof TASKS;

export type Tasks = {
  [K in TaskName]: { given: Parameters<(typeof TASKS)[K]>[0]; result: Awaited<ReturnType<(typeof TASKS)[K]>> };
};

type Handler = (
  given: object,
  control: CursorControl,
  demand: Int32Array,
) => Partial<Finished> | Promise<Partial<Finished>>;

/** A task's shares of its query's memory. Whenever `collections` has risen, the actor collects its garbage. */
export type TaskLimits = {
  maxStateBytes: number;
  maxBatchBytes: number;
  maxGarbageBytes: number;
  collections: number;
  cacheUser: CacheUser;
};

/** The first element of `canceled` is shared with the main loop, which sets it. */
export type Message<K extends TaskName = TaskName> = {
  task: K;
  given: Tasks[K]["given"];
  canceled: Int32Array;
  lookups?: LookupTables;
  limits?: TaskLimits;
};

export type Reply<K extends TaskName = TaskName> = {
  outcome: Outcome<Tasks[K]["result"]>;
  ran: ThreadTime;
  fallbacks: string[];
  /** Those in the outcome, which the receiver must pass on or close. */
  ports: MessagePort[];
};

let collections = 0;

export async function handleMessage<K extends TaskName>(
  { task, given, canceled, lookups, limits }: Message<K>,
  demand: Int32Array,
): Promise<{ reply: Reply<K>; transfer: Transferable[] }> {
  const started = sharedNow();
  const fallbacks = new Set<string>();
  const control: CursorControl = {
    checkCanceled: () => {
      if (Atomics.load(canceled, 0) !== 0) throw new ThawError("canceled", "the query was canceled");
    },
    noteFallback: (what) => fallbacks.add(what),
    maxStateBytes: limits?.maxStateBytes,
    maxBatchBytes: limits?.maxBatchBytes,
  };
  const inputs = "inputs" in given ? (given.inputs as BatchRef[]) : [];
  const hadPorts = portsOf(inputs).length > 0;
  let transfer: Transferable[] = [];
  setTaskLookups(lookups);
  if (limits) threadBlockCache().useFor(limits.cacheUser);
  const outcome = await outcomeOf(async () => {
    requireRole("processing", "running an engine");
    const result = await withArena(() => (TASKS[task] as Handler)(given, control, demand));
    const encoded = result.encoded?.map(({ buffer }) => buffer as ArrayBuffer) ?? [];
    transfer = [...new Set([...transferablesOf(result.outputs ?? []), ...encoded])];
    return result as Tasks[K]["result"];
  });
  setTaskLookups(undefined);
  const ports = transfer.filter((sent) => sent instanceof MessagePort);
  discardRefs(inputs, transfer);
  if (limits) {
    if (limits.collections > collections) collectGarbage();
    else collectGarbageAbove(limits.maxGarbageBytes);
    collections = limits.collections;
  }
  // A port finishes closing in the event loop, which an actor that is waiting for work never reaches.
  if (ports.length > 0 || hadPorts) await setImmediate();
  return { reply: { outcome, ran: ranSince(started), fallbacks: [...fallbacks], ports }, transfer };
}
