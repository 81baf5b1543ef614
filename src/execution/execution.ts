// One running query: its way to the actors and to segments, and what stops all of its work at once.
import { setMaxListeners } from "node:events";
import type { MessagePort } from "node:worker_threads";
import type { Catalog } from "../catalog/index.ts";
import type { Snapshot } from "../catalog/views.ts";
import { ThawError, unwrap } from "../core/errors.ts";
import type { QueryStats } from "../core/query-stats.ts";
import { indexesBelow } from "../core/search.ts";
import { sharedNow } from "../core/thread-time.ts";
import type { Trace } from "../core/trace.ts";
import type { TaskName, Tasks } from "../engine/actor.ts";
import { totalBytes, transferablesOf, type BatchRef, type Transferable } from "../engine/exchange/batch-ref.ts";
import type { SegmentLoader } from "../loader/index.ts";
import type { Stage, StageSource } from "../plan/stage.ts";
import type { ExternalInput } from "../plan/table.ts";
import { MemoryLedger, QueryMemory } from "./memory.ts";
import type { Peers } from "./peers.ts";
import type { ProcessingPool } from "./processing-pool.ts";
import type { LookupRecord } from "../catalog/log-format.ts";
import { requireLookup } from "../catalog/lookups.ts";
import type { LookupTable } from "../expression/lookups.ts";
import { SpillFiles } from "./spill-files.ts";
import type { NodeRows } from "./sql/sys-node.ts";

/** Reads files for a query. The input formats belong to ingestion, which is built on this folder. */
export type ExternalReader = {
  /** Throws if the source or the format is malformed. */
  check: (external: ExternalInput) => void;
  read(execution: Execution, source: StageSource & { kind: "external" }): AsyncGenerator<BatchRef>;
};

export type QueryServices = NodeRows & {
  catalog: Catalog;
  loader: SegmentLoader;
  processing: ProcessingPool;
  ledger: MemoryLedger;
  spillDir: string;
  /** The module of each custom query type. */
  engines: ReadonlyMap<string, string>;
  peers?: Peers;
  /** Only for a caller who may read files, and held to the paths that this caller may read. */
  external?: ExternalReader;
};

export type QueryOptions = {
  signal: AbortSignal;
  priority: number;
  stats: QueryStats;
  trace?: Trace;
  onProgress: (done: number, total: number) => void;
};

/** A query is planned against a snapshot of the catalog, and reads that one however long it waits or runs. */
export type QuerySetup = { snapshot?: Snapshot; maxQueryMemory?: number | undefined };

/** A query whose reader has taken nothing for this long lets go of its memory and its pins. */
export const MAX_PAUSE_MS = 500;

const refsIn = (message: object, key: "inputs" | "outputs"): BatchRef[] =>
  (message as Partial<Record<typeof key, BatchRef[]>>)[key] ?? [];

let executionCount = 0;

export class Execution implements AsyncDisposable {
  readonly services: QueryServices;
  /** Its signal aborts when the caller's does, when any part of the query fails, and when the query is over. */
  readonly options: QueryOptions;
  readonly snapshot: Snapshot;
  readonly memory: QueryMemory;
  /** The results of the stages that several others read. */
  readonly sharedResults = new Map<Stage, Promise<BatchRef[]>>();
  /** The lookups that the query uses, by name, and the records by which another node finds the same versions. */
  readonly lookups = new Map<string, LookupTable>();
  readonly lookupRecords: LookupRecord[] = [];

  readonly #number = executionCount++;
  readonly #stopper = new AbortController();
  readonly #canceled = new Int32Array(new SharedArrayBuffer(4));
  readonly #background = new Set<Promise<unknown>>();
  /** The ports that batches wait on. One that is never opened holds its memory until it is closed. */
  readonly #ports = new Set<MessagePort>();
  readonly #cleanUps: (() => unknown)[] = [];
  readonly #progress = { done: 0, total: 0 };
  #spillFiles: SpillFiles | undefined;

  constructor(services: QueryServices, options: QueryOptions, { snapshot, maxQueryMemory }: QuerySetup = {}) {
    options.signal.throwIfAborted();
    this.services = services;
    this.snapshot = snapshot ?? services.catalog.snapshot();
    this.memory = new QueryMemory(services.ledger, maxQueryMemory, (refs) =>
      this.track(this.#spill(refs)).catch((error: unknown) => this.stop(error)),
    );
    this.options = { ...options, signal: this.#stopper.signal };
    setMaxListeners(0, this.#stopper.signal);
    const follow = (): void => this.stop(options.signal.reason);
    options.signal.addEventListener("abort", follow);
    this.defer(() => options.signal.removeEventListener("abort", follow));
  }

  /** Gives every later task these lookups. A name stands for its version in the query's snapshot. */
  async useLookups(wanted: Iterable<string | LookupRecord>): Promise<void> {
    const records = Array.from(wanted, (own) =>
      typeof own === "string" ? requireLookup(this.snapshot.lookups, own) : own,
    );
    this.lookupRecords.push(...records);
    const load = async (record: LookupRecord) =>
      this.lookups.set(record.name, await this.services.catalog.lookupTable(record));
    await Promise.all(records.map(load));
  }

  /** Runs a task on an actor. Its inputs leave the query's memory account once it has one, and its outputs enter it. */
  async run<K extends TaskName>(task: K, given: Tasks[K]["given"], affinity?: number): Promise<Tasks[K]["result"]> {
    const result = await this.#send(task, given, affinity);
    if (this.#spillFiles) await this.#spillFiles.afterTask(refsIn(given, "inputs"), refsIn(result, "outputs"));
    const room = this.memory.hold(refsIn(result, "outputs"));
    if (room) await room;
    return result;
  }

  /** For batches that the main loop opens or copies itself. */
  async take(refs: BatchRef[]): Promise<BatchRef[]> {
    await this.memory.take(refs);
    this.options.signal.throwIfAborted();
    return refs;
  }

  async #send<K extends TaskName>(task: K, given: Tasks[K]["given"], affinity?: number): Promise<Tasks[K]["result"]> {
    const { signal, priority, stats, trace } = this.options;
    const inputs = refsIn(given, "inputs");
    const askedAt = sharedNow();
    let transfer: Transferable[] = [];
    const list = (): Transferable[] => (transfer = transferablesOf(inputs));
    // Spills go first: they free memory, and a task that has an actor may be waiting for its inputs to reach the disk.
    const turn =
      task === "spill"
        ? { priority: Infinity, claim: list }
        : { priority, claim: () => this.memory.take(inputs)?.then(list) ?? list() };
    const { budget, taskBytes, shardBytes } = this.memory.shares;
    const limits = {
      maxStateBytes: budget,
      maxBatchBytes: taskBytes / 2,
      maxGarbageBytes: 2 * shardBytes,
      collections: this.services.ledger.collections,
      cacheUser: { query: this.#number, allowance: shardBytes },
    };
    const reply = await this.services.processing.run(
      { task, given, canceled: this.#canceled, lookups: this.lookups, limits },
      { signal, affinity, ...turn },
    );
    for (const sent of transfer) this.#ports.delete(sent as MessagePort);
    for (const port of reply.ports) this.#ports.add(port);
    stats.computeMs += reply.ran.end - reply.ran.start;
    trace?.add(task, reply.ran);
    trace?.addWait("waitForThread", askedAt, reply.ran.start);
    stats.fallbacks.push(...reply.fallbacks.filter((what) => !stats.fallbacks.includes(what)));
    signal.throwIfAborted();
    return unwrap(reply.outcome);
  }

  async #spill(inputs: BatchRef[]): Promise<void> {
    const files = (this.#spillFiles ??= new SpillFiles(this.services.spillDir));
    const path = files.newPath();
    this.options.stats.bytesSpilled += totalBytes(inputs);
    const { extents } = await this.#send("spill", { inputs, path });
    for (const [index, extent] of extents.entries()) inputs[index]!.data = { spilled: extent };
    await files.add(path, extents);
  }

  /** The first reason given is the one that the query fails with. */
  stop(reason: unknown): void {
    Atomics.store(this.#canceled, 0, 1);
    this.#stopper.abort(reason);
  }

  /** For work started ahead of need: the query does not end before it does, and its failure can wait to be looked at. */
  track<T>(work: Promise<T>): Promise<T> {
    const forget = (): boolean => this.#background.delete(work);
    this.#background.add(work);
    work.then(forget, forget);
    return work;
  }

  defer(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  advanceProgress(done: number, total = 0): void {
    this.options.onProgress((this.#progress.done += done), (this.#progress.total += total));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.memory[Symbol.dispose]();
    if (this.#background.size > 0) this.stop(new ThawError("canceled", "the query is over"));
    while (this.#background.size > 0) await Promise.allSettled(this.#background);
    for (const port of this.#ports) port.close();
    for (const cleanUp of this.#cleanUps) await cleanUp();
    await this.#spillFiles?.[Symbol.asyncDispose]();
  }
}

/** By the time the generator ends, however it ends, all of the work has stopped and its pins are released. */
export async function* withExecution<T>(
  services: QueryServices,
  options: QueryOptions,
  setup: QuerySetup,
  work: (execution: Execution) => AsyncGenerator<T>,
): AsyncGenerator<T> {
  await using execution = new Execution(services, options, setup);
  let pause: NodeJS.Timeout | undefined;
  try {
    for await (const item of work(execution)) {
      pause = setTimeout(() => execution.memory.setPaused(true), MAX_PAUSE_MS).unref();
      yield item;
      clearTimeout(pause);
      execution.memory.setPaused(false);
    }
  } catch (error) {
    execution.stop(error);
    throw execution.options.signal.reason;
  } finally {
    clearTimeout(pause);
  }
}

/** Maps in order, with up to `width` calls under way, so that a slow consumer holds work back. */
export async function* mapAhead<T, R>(
  execution: Execution,
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  work: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  const started: Promise<R>[] = [];
  try {
    for await (const item of items) {
      started.push(execution.track(work(item)));
      if (started.length >= width) yield await started.shift()!;
    }
    while (started.length > 0) yield await started.shift()!;
  } finally {
    // The caller may be about to release what this work is reading.
    await Promise.allSettled(started);
  }
}

/** Works through the items in no order, with as many under way as there are actors. */
export async function eachAhead<T>(
  execution: Execution,
  items: Iterable<T> | AsyncIterable<T>,
  work: (item: T) => Promise<void>,
): Promise<void> {
  // The workers share one iterator, so each item is taken once.
  const shared = (async function* () {
    yield* items;
  })();
  const worker = async (): Promise<void> => {
    for await (const item of shared) await work(item);
  };
  await Promise.all(indexesBelow(execution.services.processing.threads).map(() => execution.track(worker())));
}
