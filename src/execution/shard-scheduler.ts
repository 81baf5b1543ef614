// Runs an engine over many segments at once. Segments load side by side; whatever is ready is cut or gathered into
// shards, and one worker for each actor takes them.
import { setImmediate } from "node:timers/promises";
import { indexesBelow } from "../core/search.ts";
import { holderRows, sliceHolder, type HolderData } from "../cursor/holder-data.ts";
import type { ShardResult } from "../engine/shard.ts";
import type { Sink } from "../plan/stage.ts";
import type { Execution } from "./execution.ts";
import {
  affinityOf,
  countScanned,
  EVERY_BLOCK,
  forgetDamagedFile,
  holdersOf,
  narrowHolder,
  rangeOf,
  splitHolder,
  type BlockRange,
} from "./holders.ts";
import type { Partials } from "./partials.ts";
import type { BareDescriptor, NumberedDescriptor, QuerySpec } from "./peers.ts";
import { MIN_SHARD_ROWS, shardSize } from "./shard-size.ts";

/** Enough to keep the download pool's connections busy, and to gather tiny segments into a worthwhile shard. */
const MAX_OPEN_SEGMENTS = 256;
const MAX_SLICE_ROWS = 2_000_000;
/** The holders of cached segments all arrive within this long, and dealing them out together takes fewer messages. */
const FIRST_WAVE_MS = 3;

type Failure = { error: unknown; range: BlockRange };

/** A holder, of which `open` slices are still to be read. */
type Reading = {
  descriptor: number;
  affinity: number;
  open: number;
  failures: Failure[];
  onRead: (failures: Failure[]) => void;
};

type Slice = { holder: HolderData; reading: Reading };

/** For a slice that no actor is reading any more. */
function settle({ holder, reading }: Slice, error?: unknown): void {
  if (error) reading.failures.push({ error, range: rangeOf(holder) });
  if (--reading.open === 0) reading.onRead(reading.failures);
}

class ShardScheduler {
  readonly #execution: Execution;
  readonly #sink: Sink;
  readonly #spec: QuerySpec;
  readonly #threads: number;
  readonly #sliceRows: number;
  readonly #ready: Slice[] = [];
  readonly #into: Partials;
  /** The segments that have yet to give a holder, or turn out to have none. */
  #awaited: number;
  #firstWave: NodeJS.Timeout | "coming" | "over" = "coming";
  #workers = 0;
  /** The workers that are running a shard. */
  #busyWorkers = 0;
  readonly #working = new Set<Promise<void>>();

  constructor(
    execution: Execution,
    sink: Sink,
    spec: QuerySpec,
    descriptors: readonly NumberedDescriptor[],
    into: Partials,
  ) {
    const rows = descriptors.reduce((sum, [, { segment }]) => sum + segment.rows, 0);
    this.#execution = execution;
    this.#sink = sink;
    this.#spec = spec;
    this.#threads = execution.services.processing.threads;
    this.#sliceRows = Math.min(Math.max(rows / this.#threads, MIN_SHARD_ROWS), MAX_SLICE_ROWS);
    this.#awaited = descriptors.length;
    this.#into = into;
  }

  async readSegment(descriptor: BareDescriptor, index: number): Promise<void> {
    let unread = [EVERY_BLOCK];
    let hasArrived = false;
    const arrive = (): void => {
      if (!hasArrived) this.#awaited--;
      hasArrived = true;
      this.#dispatch();
    };
    for (let attempt = 0; unread.length > 0; attempt++) {
      const failed: BlockRange[] = [];
      for await (const holder of holdersOf(this.#execution, descriptor, this.#spec, attempt === 0)) {
        const slices = unread.flatMap((range) => splitHolder(narrowHolder(holder, range), this.#sliceRows));
        const reading = this.#read(slices, index, affinityOf(descriptor));
        arrive();
        for (const { error, range } of await reading) {
          forgetDamagedFile(this.#execution, error, attempt);
          failed.push(range);
        }
      }
      unread = failed;
    }
    if (!hasArrived) arrive();
  }

  async finished(): Promise<void> {
    await Promise.all(this.#working);
    this.#execution.options.signal.throwIfAborted();
  }

  #read(holders: HolderData[], descriptor: number, affinity: number): Promise<Failure[]> {
    return new Promise((onRead) => {
      const reading: Reading = { descriptor, affinity, open: holders.length, failures: [], onRead };
      if (holders.length === 0) onRead([]);
      this.#ready.push(...holders.map((holder) => ({ holder, reading })));
    });
  }

  /** Starts idle workers on what is ready, unless more of the first wave is about to be. */
  #dispatch(): void {
    if (this.#ready.length === 0) return;
    if (this.#firstWave === "over" || this.#awaited === 0) this.#startWorkers();
    else if (this.#firstWave === "coming") this.#firstWave = setTimeout(() => this.#startWorkers(), FIRST_WAVE_MS);
  }

  #startWorkers(): void {
    if (typeof this.#firstWave === "object") clearTimeout(this.#firstWave);
    this.#firstWave = "over";
    for (; this.#workers < this.#threads; this.#workers++) {
      const work = this.#work().finally(() => this.#working.delete(work));
      this.#working.add(this.#execution.track(work));
    }
  }

  #nextShard(): Slice[] {
    // In this order a shard has the segments of neighbouring affinities, and a repeated query has the same shards.
    const ready = this.#ready.sort((a, b) => a.reading.affinity - b.reading.affinity);
    const sizes = ready.map(({ holder }) => holderRows(holder));
    const { count, leftRows } = shardSize(sizes, this.#threads - this.#busyWorkers, this.#awaited > 0);
    const { holder, reading } = ready[count - 1]!;
    const cut = holder.blocks.length - Math.round(leftRows / holder.blockRows);
    if (cut <= 0 || cut >= holder.blocks.length) return ready.splice(0, count);
    reading.open++;
    ready[count - 1] = { holder: sliceHolder(holder, cut), reading };
    return [...ready.splice(0, count - 1), { holder: sliceHolder(holder, 0, cut), reading }];
  }

  async #work(): Promise<void> {
    // Holders come in bursts. Let the rest of this one arrive.
    await (this.#awaited > 0 ? setImmediate() : undefined);
    while (this.#ready.length > 0) {
      const slices = this.#nextShard();
      this.#busyWorkers++;
      const { outputs, answer } = await this.#runShard(slices);
      await this.#into.add(outputs, answer).catch((error: unknown) => this.#execution.stop(error));
      this.#busyWorkers--;
      this.#dispatch();
    }
    this.#workers--;
  }

  async #runShard(slices: Slice[]): Promise<ShardResult> {
    const [execution, sink, into] = [this.#execution, this.#sink, this.#into];
    const holders = slices.map(({ holder, reading }) => ({
      holder,
      position: reading.descriptor * 2 ** 32 + Math.max(holder.blocks[0]! * holder.blockRows, holder.firstRow),
    }));
    try {
      const ending = this.#awaited === 0 && this.#ready.length === 0 && this.#busyWorkers === 1 ? into.ending : null;
      const given = {
        sink,
        holders,
        maxBytes: execution.memory.shares.shardBytes,
        partitioning: into.partitioning,
        ending,
      };
      const { outputs, done, resumeAt, answer } = await execution.run(
        "shard",
        given,
        slices[slices.length >> 1]!.reading.affinity,
      );
      execution.options.stats.shards++;
      for (const slice of slices.splice(0, done)) {
        countScanned(execution, slice.holder);
        settle(slice);
      }
      const [stopped] = slices;
      if (stopped && resumeAt > 0) {
        countScanned(execution, narrowHolder(stopped.holder, { from: 0, until: resumeAt }));
        stopped.holder = narrowHolder(stopped.holder, { from: resumeAt, until: Infinity });
      }
      this.#ready.unshift(...slices);
      return { outputs, answer };
    } catch (error) {
      for (const slice of slices) settle(slice, error);
      return { outputs: [], answer: undefined };
    }
  }
}

/** Adds the segments' partial results to `into`. */
export async function scheduleShards(
  execution: Execution,
  sink: Sink,
  spec: QuerySpec,
  descriptors: readonly NumberedDescriptor[],
  into: Partials,
): Promise<void> {
  const scheduler = new ShardScheduler(execution, sink, spec, descriptors, into);
  const unread = descriptors.values();
  const readSegments = async (): Promise<void> => {
    try {
      // The readers share one iterator, so each segment is taken once.
      for (const [index, descriptor] of unread) {
        await scheduler.readSegment(descriptor, index);
        execution.advanceProgress(1);
      }
    } catch (error) {
      execution.stop(error);
    }
  };
  await Promise.all(indexesBelow(Math.min(descriptors.length, MAX_OPEN_SEGMENTS)).map(readSegments));
  await scheduler.finished();
}
