// The node's one ledger of query memory, and each query's account in it.
//
// Half of what a budget allows is for the tasks that are running, and is bounded by giving each task only so much input.
// The other half is for batches that wait between tasks. Those are counted here, and spilled to disk when a query passes
// its share, when the node passes its own, or when a query's reader has stopped.
import { collectGarbage, MIN_GARBAGE_BYTES } from "../core/garbage.ts";
import { canSpill, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { MAX_PARTITIONS } from "../engine/exchange/partition.ts";
import { MAX_UNPARTITIONED_BYTES } from "../engine/exchange/tasks.ts";
import { tableBuffers, type TableBuffers } from "./table-buffers.ts";

const MiB = 2 ** 20;

/** The part of the node's total that the actors' block caches may fill. */
export const BLOCK_CACHE_SHARE = 1 / 4;

/** The part of it that the buffers of finished joins may take while they wait for another. */
const IDLE_TABLES_SHARE = 1 / 16;

/** A task works in about this many times the size of its input: the input, copies in the arena, a table, the output. */
const WORKING_SIZE = 6;

export type MemoryLimits = { maxTotalMemory: number; maxQueryMemory: number; threads: number; arenaBytes: number };

/** A byte of data costs the process about this many, with uncollected garbage and what the allocator keeps of freed memory. */
const RESIDENT_SIZE = 3;
/** The threads' heaps and compiled code grow by about this much under load, which leaves less for batches that wait. */
const HEAP_GROWTH_BYTES = 64 * MiB;
/** Holding less than this saves little beside the threads' own heaps, and only spills more. */
const MIN_DATA_BYTES = 32 * MiB;

function shareOut(budget: number, { threads, arenaBytes }: MemoryLimits) {
  const leastBytes = Math.min(budget, MIN_DATA_BYTES);
  const dataBytes = Math.max(budget / RESIDENT_SIZE, leastBytes);
  const perTask = Math.min(dataBytes / 2 / threads, arenaBytes);
  // Beyond these sizes a task only gets slower for each row, as its tables outgrow the processor's caches.
  const taskBytes = Math.min(perTask / WORKING_SIZE, 32 * MiB);
  const mergeAtBytes = Math.min(dataBytes / 4 / MAX_PARTITIONS, taskBytes, 8 * MiB);
  return {
    /** A shard hands its groups over when it has used this much of its arena. */
    shardBytes: perTask / 4,
    /** The most input for one task. */
    taskBytes,
    mergeAtBytes,
    partitionAboveBytes: Math.min(mergeAtBytes / 2, MAX_UNPARTITIONED_BYTES),
    heldBytes: Math.max(dataBytes / 2 - HEAP_GROWTH_BYTES / RESIDENT_SIZE, leastBytes / 2),
    budget,
  };
}

export class MemoryLedger {
  readonly limits: MemoryLimits;
  readonly accounts = new Set<QueryMemory>();
  readonly tableBuffers: TableBuffers;
  /** How often the threads have been told to collect their garbage. */
  collections = 0;
  #releasedBytes = 0;

  constructor(limits: MemoryLimits) {
    const idleBytes = limits.maxTotalMemory * IDLE_TABLES_SHARE;
    this.limits = limits;
    this.tableBuffers = tableBuffers(idleBytes, (bytes) => this.releaseShared(bytes, idleBytes));
  }

  /** The bytes of all queries' waiting batches. */
  get heldBytes(): number {
    return [...this.accounts].reduce((sum, account) => sum + account.heldBytes, 0);
  }

  /** Shared memory is freed only once every thread that has seen it has collected its garbage. */
  releaseShared(bytes: number, allowedBytes: number): void {
    this.#releasedBytes += bytes;
    if (this.#releasedBytes <= Math.max(allowedBytes, MIN_GARBAGE_BYTES)) return;
    this.#releasedBytes = 0;
    this.collections++;
    setImmediate(collectGarbage).unref();
  }

  /** The query that holds the most gives way, whichever has asked for more. */
  makeRoom(): Promise<void> | undefined {
    // Freed batches stay with the allocator of the thread that made them, so they cost about twice their size.
    const excess = this.heldBytes - this.limits.maxTotalMemory / 4;
    if (excess <= 0) return undefined;
    return [...this.accounts]
      .reduce((most, account) => (account.heldBytes > most.heldBytes ? account : most))
      .spill(excess);
  }
}

/** Writes batches to disk and changes their references to say so. If it cannot, it stops the query, and never rejects. */
type Spiller = (refs: BatchRef[]) => Promise<void>;

export class QueryMemory implements Disposable {
  shares: ReturnType<typeof shareOut>;
  heldBytes = 0;
  /** The part of `heldBytes` that cannot be spilled. */
  reservedBytes = 0;
  #isPaused = false;
  readonly #ledger: MemoryLedger;
  readonly #spiller: Spiller;
  /** Oldest first. */
  readonly #held = new Set<BatchRef>();
  readonly #spilling = new Map<BatchRef, Promise<void>>();

  /** `budget` can only lower the node's limit for one query. */
  constructor(ledger: MemoryLedger, budget: number | undefined, spiller: Spiller) {
    const { limits } = ledger;
    this.shares = shareOut(Math.min(budget ?? Infinity, limits.maxQueryMemory, limits.maxTotalMemory), limits);
    this.#ledger = ledger;
    this.#spiller = spiller;
    ledger.accounts.add(this);
  }

  /** Counts batches that will wait. Resolves once there is room for more. */
  hold(refs: readonly BatchRef[]): Promise<void> | undefined {
    for (const ref of refs.filter(canSpill)) {
      this.#held.add(ref);
      this.heldBytes += ref.bytes;
    }
    const excess = this.heldBytes - (this.#isPaused ? 0 : this.shares.heldBytes);
    return excess > 0 ? this.spill(excess) : this.#ledger.makeRoom();
  }

  /** Stops counting batches that are about to be used or dropped. Resolves once none of them is on its way to disk. */
  take(refs: readonly BatchRef[]): Promise<unknown> | undefined {
    for (const ref of refs) if (this.#held.delete(ref)) this.heldBytes -= ref.bytes;
    const spilling = refs.flatMap((ref) => this.#spilling.get(ref) ?? []);
    return spilling.length > 0 ? Promise.all(spilling) : undefined;
  }

  /** Spills at least this many bytes, and enough to be worth a task. */
  async spill(bytes: number): Promise<void> {
    const refs: BatchRef[] = [];
    let left = Math.max(bytes, this.shares.mergeAtBytes);
    for (const ref of this.#held) {
      if (left <= 0) break;
      refs.push(ref);
      left -= ref.bytes;
    }
    if (refs.length === 0) return;
    void this.take(refs);
    const spilled = this.#spiller(refs);
    for (const ref of refs) this.#spilling.set(ref, spilled);
    await spilled;
    for (const ref of refs) this.#spilling.delete(ref);
  }

  /** Counts a join's table, which is shared and cannot be spilled, until the result is disposed of. */
  reserve(bytes: number): Disposable {
    this.heldBytes += bytes;
    this.reservedBytes += bytes;
    void this.hold([]);
    return {
      [Symbol.dispose]: () => {
        this.heldBytes -= bytes;
        this.reservedBytes -= bytes;
      },
    };
  }

  /** While it is paused, the query keeps nothing in memory. */
  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    if (isPaused) void this.hold([]);
  }

  [Symbol.dispose](): void {
    this.#ledger.accounts.delete(this);
    this.#ledger.releaseShared(this.reservedBytes, this.shares.heldBytes);
  }
}

/** Neighbouring batches together, up to `bytes` at a time. */
export function inLoads(refs: readonly BatchRef[], bytes: number): BatchRef[][] {
  const loads: BatchRef[][] = [];
  let size = Infinity;
  for (const ref of refs) {
    if ((size += ref.bytes) > bytes) {
      loads.push([]);
      size = ref.bytes;
    }
    loads.at(-1)!.push(ref);
  }
  return loads;
}
