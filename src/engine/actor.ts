// A processing actor. It handles one message to completion and keeps nothing between messages, so whichever actor is
// free can take the next step of any query.
import { setImmediate } from "node:timers/promises";
import { MessagePort } from "node:worker_threads";
import { batchBuffers, type Batch } from "../core/batch.ts";
import { outcomeOf, ThawError, type Outcome } from "../core/errors.ts";
import { requireRole } from "../core/thread-role.ts";
import { ranSince, sharedNow, type ThreadTime } from "../core/thread-time.ts";
import type { HolderData } from "../cursor/holder-data.ts";
import { CursorHolder } from "../cursor/holder.ts";
import type { CursorControl } from "../cursor/vectors.ts";
import { threadArena, withArena } from "../kernels/arena.ts";
import { discardBuffers } from "../kernels/discard.ts";
import { asScanned, encodeAggregated, type AggregatingQuery } from "./aggregation/encode.ts";
import type { EncodedRows, EngineSpec, ResultRows } from "./engine.ts";
import { engineOf, type ActorQuery } from "./engines.ts";
import { discardParcels, portsOf, transferablesOf, type Parcel, type Transferable } from "./merging/parcels.ts";
import { areLarge, dividedIfLarge, finishParcels, MERGING_STEPS, shardParcels, sortParcels } from "./merging/tasks.ts";
import type { Dividing, Finishing, MergingTasks, Sorting } from "./merging/tasks.ts";
import type { Collected } from "./scan/collect-rows.ts";
import { encodeScanned, type ScannedRows } from "./scan/encode.ts";
import { scanChunk, type Scan } from "./scan/scan.ts";
import { RESULT_FORMATS } from "./sql/formats.ts";
import type { Layout, SqlChunk } from "./sql/layout.ts";
import { writeTemporarySegment, type TemporaryRows, type TemporarySegment } from "./temporary-segment.ts";

/** The main loop keeps the first element of `demand` set while a task waits for an actor, or an actor for a task. */
export type ActorSetup = { arenaBytes: number; demand: Int32Array };

export type ShardPart = { holder: HolderData; position: number };

/**
 * Spares a small result a further task. The first chunk of a native result comes encoded, and so does a SQL result that
 * is one chunk, as its whole response but for the ending.
 */
export type EarlyEncoding = "native" | { layout: Layout; outputs: string[] } | null;

/** Each task's message and reply. */
export type Tasks = MergingTasks & {
  start: { given: object; result: null };
  spec: { given: { query: ActorQuery }; result: EngineSpec };
  /** `done` parts were read whole. The next, if there is one, is to be resumed at block `resumeAt`. */
  shard: {
    given: { query: ActorQuery; parts: ShardPart[]; maxBytes: number; dividing: Dividing | null };
    result: { parcels: Parcel[]; done: number; resumeAt: number };
  };
  finish: { given: Finishing & { encoding: EarlyEncoding }; result: (ResultRows | EncodedRows)[] };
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

/** After this long a shard starts no further part if there is demand: others get their turn, or share the rest. */
const SHARD_TURN_MS = 15;
/** After this long it starts none in any case, so that its pins are let go and a query's progress shows. */
const SHARD_LIMIT_MS = 100;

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

function encodedEarly(
  first: ResultRows,
  isOnly: boolean,
  { query, encoding }: Tasks["finish"]["given"],
): ResultRows | EncodedRows | Promise<EncodedRows> {
  if (encoding === "native") return encodeAggregated(first, query as AggregatingQuery);
  if (encoding === null || !isOnly || first.batch.rows === 0) return first;
  const { layout, outputs } = encoding;
  return RESULT_FORMATS[layout.format].encode({ layout, parts: [{ ...asScanned(first), outputs }], isFirst: true });
}

function withHolder<T>(data: HolderData, control: CursorControl, read: (holder: CursorHolder) => T): T {
  using holder = new CursorHolder(data, control);
  return withArena(() => read(holder));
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
  shard: async ({ query, parts, maxBytes, dividing }, control, demand) => {
    const engine = await engineOf(query);
    const found: unknown[] = [];
    const divided: Parcel[] = [];
    const takeIfLarge = (partial: Batch): boolean => {
      const parts = dividedIfLarge(partial, dividing);
      divided.push(...(parts ?? []));
      return parts !== undefined;
    };
    let [done, resumeAt] = [0, 0];
    const start = performance.now();
    for (const { holder, position } of parts) {
      if (done > 0 && performance.now() - start > (Atomics.load(demand, 0) ? SHARD_TURN_MS : SHARD_LIMIT_MS)) break;
      const ran = withHolder(holder, control, (opened) =>
        engine.run(opened, query, { control, position, maxBytes, takeIfLarge }),
      );
      found.push(...ran.partials);
      resumeAt = ran.resumeAt ?? 0;
      if (ran.resumeAt !== undefined) break;
      done++;
      if (divided.length > 0 || areLarge(query, found, maxBytes)) break;
    }
    const parcels = [...divided, ...shardParcels(query, found, engine.rounds(query, control)[0]!, dividing)];
    return { result: { parcels, done, resumeAt }, transfer: transferablesOf(parcels) };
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
    const result = await finishParcels(given, control);
    if (result[0] && !(result[0] instanceof Uint8Array))
      result[0] = await encodedEarly(result[0], result.length === 1, given);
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
