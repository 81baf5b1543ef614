// A processing actor. It handles one message to completion and keeps nothing between messages, so whichever actor is
// free can take the next step of any query.
import { setImmediate } from "node:timers/promises";
import { MessagePort } from "node:worker_threads";
import { batchBuffers, type Batch } from "../core/batch.ts";
import { outcomeOf, ThawError, type Outcome } from "../core/errors.ts";
import { requireRole } from "../core/thread-role.ts";
import { ranSince, sharedNow, type ThreadTime } from "../core/thread-time.ts";
import type { HolderData } from "../cursor/holder-data.ts";
import type { CursorControl } from "../cursor/vectors.ts";
import { threadArena } from "../kernels/arena.ts";
import { discardBuffers } from "../kernels/discard.ts";
import { encodeAggregated, type AggregatingQuery } from "./aggregation/encode.ts";
import type { EncodedRows, EngineSpec, ResultRows } from "./engine.ts";
import { engineOf, type ActorQuery } from "./engines.ts";
import { discardParcels, portsOf, transferablesOf, type Parcel, type Transferable } from "./merging/parcels.ts";
import { MERGING_STEPS, sortParcels } from "./merging/tasks.ts";
import type { Finishing, MergingTasks, Sorting } from "./merging/tasks.ts";
import type { Collected } from "./scan/collect-rows.ts";
import { encodeScanned, type ScannedRows } from "./scan/encode.ts";
import { scanChunk, type Scan } from "./scan/scan.ts";
import { finishResult, runShard, withHolder, type Ending, type Shard, type ShardResult } from "./shard.ts";
import { RESULT_FORMATS } from "./sql/formats.ts";
import type { SqlChunk } from "./sql/layout.ts";
import { writeTemporarySegment, type TemporaryRows, type TemporarySegment } from "./temporary-segment.ts";

/** The main loop keeps the first element of `demand` set while a task waits for an actor, or an actor for a task. */
export type ActorSetup = { arenaBytes: number; demand: Int32Array };

/** Each task's message and reply. */
export type Tasks = MergingTasks & {
  start: { given: object; result: null };
  spec: { given: { query: ActorQuery }; result: EngineSpec };
  shard: { given: Shard; result: ShardResult };
  finish: { given: Finishing & Ending; result: (ResultRows | EncodedRows)[] };
  sort: { given: Sorting; result: ResultRows[] };
  encode: { given: { query: AggregatingQuery; rows: ResultRows }; result: EncodedRows };
  scan: { given: { query: Scan; holder: HolderData; limit: number }; result: Collected };
  encodeScan: { given: { query: Scan; parts: ScannedRows[] }; result: EncodedRows };
  encodeSql: { given: SqlChunk; result: EncodedRows };
  temporarySegment: { given: TemporaryRows; result: TemporarySegment };
};

export type TaskName = keyof Tasks;

/** The first element of `canceled` is shared with the main loop, which sets it. */
export type Message<K extends TaskName = TaskName> = { task: K; given: Tasks[K]["given"]; canceled: Int32Array };

export type Reply<K extends TaskName = TaskName> = {
  outcome: Outcome<Tasks[K]["result"]>;
  ran: ThreadTime;
  fallbacks: string[];
  /** Those in the outcome, which the receiver must pass on or close. */
  ports: MessagePort[];
};

type Handled<K extends TaskName> = { result: Tasks[K]["result"]; transfer: Transferable[] };

const resultBuffers = (chunks: readonly (ResultRows | EncodedRows)[]): ArrayBuffer[] =>
  chunks.flatMap((chunk) =>
    chunk instanceof Uint8Array ? [chunk.buffer as ArrayBuffer] : batchBuffers([chunk.batch]),
  );

const encoded = (result: EncodedRows): { result: EncodedRows; transfer: ArrayBuffer[] } => ({
  result,
  transfer: resultBuffers([result]),
});

/** The batches are this thread's own, and are freed at once: an export would otherwise be mostly garbage collection. */
function encodedFrom(parts: readonly { batch: Batch }[], result: EncodedRows): ReturnType<typeof encoded> {
  discardBuffers(batchBuffers(parts.map(({ batch }) => batch)));
  return encoded(result);
}

type Handler<K extends TaskName> = (
  given: Tasks[K]["given"],
  control: CursorControl,
  demand: Int32Array,
) => Handled<K> | Promise<Handled<K>>;

const givingParcels =
  <Given>(step: (given: Given, control: CursorControl) => Promise<Parcel[]>) =>
  async (given: Given, control: CursorControl): Promise<{ result: Parcel[]; transfer: Transferable[] }> => {
    const result = await step(given, control);
    return { result, transfer: transferablesOf(result) };
  };

const HANDLERS: { [K in TaskName]: Handler<K> } = {
  start: () => {
    threadArena();
    return { result: null, transfer: [] };
  },
  spec: async ({ query }) => ({ result: (await engineOf(query)).spec(query), transfer: [] }),
  shard: async (given, control, demand) => {
    const result = await runShard(given, control, demand);
    return { result, transfer: transferablesOf(result.parcels) };
  },
  merge: givingParcels(MERGING_STEPS.merge),
  advance: givingParcels(MERGING_STEPS.advance),
  divide: givingParcels(MERGING_STEPS.divide),
  spill: givingParcels(MERGING_STEPS.spill),
  sample: givingParcels(MERGING_STEPS.sample),
  splitters: givingParcels(MERGING_STEPS.splitters),
  divideInOrder: givingParcels(MERGING_STEPS.divideInOrder),
  sort: async (given, control) => {
    const result = await sortParcels(given, control);
    return { result, transfer: resultBuffers(result) };
  },
  finish: async (given, control) => {
    const result = await finishResult(given, control);
    return { result, transfer: resultBuffers(result) };
  },
  encode: ({ query, rows }) => encoded(encodeAggregated(rows, query)),
  scan: ({ query, holder, limit }, control) => {
    const result = withHolder(holder, control, (opened) => scanChunk(opened, query, limit, control));
    return { result, transfer: batchBuffers(result.batches) };
  },
  encodeScan: ({ query, parts }) => encodedFrom(parts, encodeScanned(parts, query)),
  encodeSql: async (chunk) => encodedFrom(chunk.parts, await RESULT_FORMATS[chunk.layout.format].encode(chunk)),
  temporarySegment: (rows) => {
    const result = writeTemporarySegment(rows);
    return { result, transfer: resultBuffers([result.object]) };
  },
};

export async function handleMessage<K extends TaskName>(
  { task, given, canceled }: Message<K>,
  demand: Int32Array,
): Promise<{ reply: Reply<K>; transfer: Transferable[] }> {
  const started = sharedNow();
  const fallbacks = new Set<string>();
  const control: CursorControl = {
    checkCanceled: () => {
      if (Atomics.load(canceled, 0) !== 0) throw new ThawError("canceled", "the query was canceled");
    },
    noteFallback: (what) => fallbacks.add(what),
  };
  let transfer: Transferable[] = [];
  const outcome = await outcomeOf(async () => {
    requireRole("processing", "running an engine");
    const handled = await HANDLERS[task](given, control, demand);
    transfer = [...new Set(handled.transfer)];
    return handled.result;
  });
  const ports = transfer.filter((sent) => sent instanceof MessagePort);
  const received = "parcels" in given ? (given.parcels as Parcel[]) : [];
  discardParcels(received, transfer);
  // A port finishes closing in the event loop, which an actor that is waiting for work never reaches.
  if (ports.length > 0 || portsOf(received).length > 0) await setImmediate();
  return { reply: { outcome, ran: ranSince(started), fallbacks: [...fallbacks], ports }, transfer };
}
