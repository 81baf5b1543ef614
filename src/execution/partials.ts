// One round's partial results, collected in bounded memory. While they are small they are one pile. Large ones are
// partitioned by their keys, so that each partition can be merged by a different actor.
import type { Batch } from "../core/batch.ts";
import { indexesBelow } from "../core/search.ts";
import type { EncodedRows } from "../engine/engine.ts";
import { keysOfRounds } from "../engine/engines.ts";
import { customRef, openPartial, refTo, totalBytes, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { choosePartitioning, MAX_PARTITIONS } from "../engine/exchange/partition.ts";
import { isConcatenating, type Ending, type Partitioning } from "../engine/exchange/tasks.ts";
import type { Sink } from "../plan/stage.ts";
import { eachAhead, Execution, mapAhead } from "./execution.ts";
import { inLoads } from "./memory.ts";

/** `fresh` batches will be merged once there are enough of them. `kept` ones wait for the end. */
type Pile = { fresh: BatchRef[]; kept: BatchRef[] };

const MAX_FRESH_BATCHES = 64;
const MIN_LOAD_BYTES = 2 ** 18;
/** A partition that is still too large after this many partitionings has a few enormous groups, and no more will help. */
const MAX_DEPTH = 5;

/** Each partition has its own arrays for every column, so a grouping by very many keys starts with fewer partitions. */
const MAX_PARTITIONED_COLUMNS = 2048;

const newPile = (): Pile => ({ fresh: [], kept: [] });
const emptied = ({ fresh, kept }: Pile): BatchRef[] => [...kept.splice(0), ...fresh.splice(0)];

export class Partials {
  readonly round: number;
  /** Set once results are large, for the tasks that make more of them. */
  partitioning: Partitioning | null = null;
  /** Until anything has been added: how a shard that is all of the stage can finish it. */
  ending: Ending | null = null;
  /** What such a shard made of it, unless more has been added since. */
  answer: EncodedRows | undefined;

  readonly #execution: Execution;
  readonly #sink: Sink;
  readonly #keys: string[];
  readonly #whole = newPile();
  #partitions: Pile[] = [];
  /** How many times these rows had been partitioned before they came here. */
  #depth = 0;
  /** False once a merge has found that too few keys repeat to pay for merging twice. */
  #isMergingWorthwhile: boolean;

  constructor(execution: Execution, sink: Sink, round = 0) {
    this.#execution = execution;
    this.#sink = sink;
    this.round = round;
    this.#isMergingWorthwhile = !isConcatenating(sink);
    this.#keys = keysOfRounds(sink)[round] ?? [];
  }

  /** Whether one task can do all that is left. */
  get isSmall(): boolean {
    return this.partitioning === null && this.#whole.kept.length === 0;
  }

  /** Takes in a partial result that another node's `drain` gave. */
  async receive(partial: unknown): Promise<void> {
    const refs = [this.#sink.kind === "custom" ? customRef(partial) : refTo(partial as Batch)];
    await this.#execution.memory.hold(refs);
    await this.add(refs);
  }

  /** Resolves when there is room for more. A batch that has a `partition` was partitioned as `partitioning` says. */
  async add(refs: readonly BatchRef[], answer?: EncodedRows): Promise<void> {
    [this.answer, this.ending] = [this.ending ? answer : undefined, null];
    const { shares } = this.#execution.memory;
    const large: BatchRef[] = [];
    for (const ref of refs) {
      if (ref.partition !== undefined) this.#partitions[ref.partition]!.fresh.push(ref);
      else if (this.#keys.length > 0 && ref.bytes > shares.partitionAboveBytes) large.push(ref);
      else this.#whole.fresh.push(ref);
    }
    if (large.length > 0) await this.#partition(large);
    for (const pile of [this.#whole, ...this.#partitions]) await this.#tidy(pile);
  }

  /** Moves all that `other` holds into this. */
  async absorb(other: Partials): Promise<void> {
    const refs = other.takeAll();
    for (const ref of refs) delete ref.partition;
    for (const load of inLoads(refs, this.#execution.memory.shares.taskBytes)) await this.add(load);
  }

  takeAll(): BatchRef[] {
    return [this.#whole, ...this.#partitions].flatMap(emptied);
  }

  /** Everything, in loads that have no key in common and that one task can merge. */
  async *disjointLoads(): AsyncGenerator<BatchRef[]> {
    const execution = this.#execution;
    const { taskBytes } = execution.memory.shares;
    if (this.#keys.length === 0 || this.isSmall) return yield this.takeAll();
    await eachAhead(execution, inLoads(emptied(this.#whole), taskBytes), (load) => this.#partition(load));
    const small: BatchRef[] = [];
    for (const pile of this.#partitions) {
      const refs = emptied(pile);
      const bytes = totalBytes(refs);
      if (bytes > taskBytes && refs.some(({ rows }) => rows > 1) && this.#depth < MAX_DEPTH) {
        const finer = new Partials(execution, this.#sink, this.round);
        const parts = Math.min(Math.ceil((1.5 * bytes) / taskBytes), MAX_PARTITIONS);
        finer.#depth = this.#depth + 1;
        finer.#startPartitioning({ by: this.#keys, parts, seed: finer.#depth, aboveBytes: 0 });
        await eachAhead(execution, inLoads(refs, taskBytes / 2), (load) => finer.#partition(load));
        yield* finer.disjointLoads();
      } else {
        // A task for each of many small partitions would cost more than merging them.
        small.push(...refs);
        if (totalBytes(small) >= Math.min(MIN_LOAD_BYTES, taskBytes / 4)) yield small.splice(0);
      }
    }
    if (small.length > 0) yield small;
  }

  /** Everything, merged, as partial results of bounded size. */
  async *drain(): AsyncGenerator<unknown> {
    const execution = this.#execution;
    const isDisjoint = this.#keys.length > 0 || this.isSmall;
    const loads = isDisjoint ? this.disjointLoads() : inLoads(this.takeAll(), execution.memory.shares.taskBytes);
    const merge = async (load: BatchRef[]): Promise<BatchRef[]> => (load.length > 0 ? this.#merge(load, null) : []);
    for await (const merged of mapAhead(execution, loads, execution.services.processing.threads, merge))
      yield* (await execution.take(merged)).map(openPartial);
  }

  #startPartitioning(partitioning: Partitioning): void {
    this.partitioning = partitioning;
    this.#partitions = indexesBelow(partitioning.parts).map(newPile);
  }

  async #partition(inputs: BatchRef[]): Promise<void> {
    const [{ data }] = (await this.#execution.take(inputs)) as [BatchRef];
    if (!this.partitioning) {
      const by = this.#keys;
      const parts = Math.min(Math.max(Math.floor(MAX_PARTITIONED_COLUMNS / by.length), 2), MAX_PARTITIONS);
      const chosen = "batch" in data ? choosePartitioning(data.batch, by, parts) : { by, parts, seed: 0 };
      this.#startPartitioning({ ...chosen, aboveBytes: this.#execution.memory.shares.partitionAboveBytes });
    }
    await this.add((await this.#execution.run("partition", { inputs, partitioning: this.partitioning! })).outputs);
  }

  async #merge(inputs: BatchRef[], partitioning: Partitioning | null): Promise<BatchRef[]> {
    return (await this.#execution.run("merge", { sink: this.#sink, round: this.round, inputs, partitioning })).outputs;
  }

  async #tidy(pile: Pile): Promise<void> {
    const { mergeAtBytes } = this.#execution.memory.shares;
    const [before, areMany] = [totalBytes(pile.fresh), pile.fresh.length >= MAX_FRESH_BATCHES];
    if (!areMany && before < mergeAtBytes) return;
    let refs = pile.fresh.splice(0);
    if (pile === this.#whole && this.#keys.length > 0) return this.add(await this.#merge(refs, this.partitioning));
    if (areMany || (this.#isMergingWorthwhile && refs.length > 1)) {
      refs = await this.#merge(refs, null);
      if (!areMany) this.#isMergingWorthwhile = totalBytes(refs) < 0.5 * before;
    }
    (totalBytes(refs) <= mergeAtBytes / 2 ? pile.fresh : pile.kept).push(...refs);
  }
}
