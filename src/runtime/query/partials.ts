// One round's partial results, collected in bounded memory. While they are small they are one pile. Large ones are
// divided by their keys, so that each part can be merged by a different actor, or wait on disk.
import type { Batch } from "../../core/batch.ts";
import { indexesBelow } from "../../core/search.ts";
import type { EncodedRows } from "../../engine/engine.ts";
import { keysOfRounds, type ActorQuery } from "../../engine/engines.ts";
import { chooseDivision, MAX_PARTS } from "../../engine/merging/divide.ts";
import { customParcel, openParcel, transferablesOf, parcelOf, totalBytes } from "../../engine/merging/parcels.ts";
import type { Parcel } from "../../engine/merging/parcels.ts";
import type { Dividing } from "../../engine/merging/tasks.ts";
import type { Ending } from "../../engine/shard.ts";
import { eachAhead, mapAhead, type Execution } from "./execution.ts";
import { inLoads } from "./spool.ts";

/** `fresh` parcels will be merged once there are enough of them. `kept` ones wait for the end, in the spool. */
type Pile = { fresh: Parcel[]; kept: Parcel[] };

const MAX_FRESH_PARCELS = 64;
/** A part that is still too large after this many divisions has a few enormous groups, and no division will help. */
const MAX_DEPTH = 5;

const newPile = (): Pile => ({ fresh: [], kept: [] });

export class Partials {
  readonly round: number;
  /** Set once results are large, for the tasks that make more of them. */
  dividing: Dividing | null = null;
  /** Until anything has been added: how a shard that is all of the query can finish it. */
  ending: Ending | null = null;
  /** What such a shard made of it, unless more has been added since. */
  answer: EncodedRows | undefined;

  private readonly execution: Execution;
  private readonly query: ActorQuery;
  private readonly keys: string[];
  private readonly whole = newPile();
  private parts: Pile[] = [];
  /** How many times these rows had been divided before they came here. */
  private depth = 0;
  /** False once a merge has found that too few keys repeat to pay for merging twice. */
  private isMergingWorthwhile = true;

  constructor(execution: Execution, query: ActorQuery, round = 0) {
    this.execution = execution;
    this.query = query;
    this.round = round;
    this.keys = keysOfRounds(query)[round] ?? [];
    if (query.context.maxQueryMemory) execution.spool.lowerBudget(query.context.maxQueryMemory);
  }

  /** Whether one task can do all that is left. */
  get isSmall(): boolean {
    return this.dividing === null && this.whole.kept.length === 0;
  }

  /** Takes in partials as `drain` gives them. */
  add(partials: readonly unknown[]): Promise<void> {
    const isCustom = this.query.queryType === "custom";
    return this.addParcels(partials.map((partial) => (isCustom ? customParcel(partial) : parcelOf(partial as Batch))));
  }

  /** Resolves when there is room for more. A parcel that has a `part` was divided as `dividing` says. */
  async addParcels(parcels: readonly Parcel[], answer?: EncodedRows): Promise<void> {
    [this.answer, this.ending] = [this.ending ? answer : undefined, null];
    const { shares } = this.execution.spool;
    const large: Parcel[] = [];
    for (const parcel of parcels) {
      if (parcel.part !== undefined) this.parts[parcel.part]!.fresh.push(parcel);
      else if (this.keys.length > 0 && parcel.bytes > shares.divideAboveBytes) large.push(parcel);
      else this.whole.fresh.push(parcel);
    }
    if (large.length > 0) await this.divide(large);
    for (const pile of [this.whole, ...this.parts]) await this.tidy(pile);
  }

  /** Moves all that `other` holds into this. */
  async absorb(other: Partials): Promise<void> {
    const undivided = other.takeAll().map((parcel) => ({ ...parcel, part: undefined }));
    for (const load of inLoads(undivided, this.execution.spool.shares.taskBytes)) await this.addParcels(load);
  }

  takeAll(): Parcel[] {
    return [this.whole, ...this.parts].flatMap((pile) => this.take(pile));
  }

  /** Everything, in loads that have no key in common and that one task can merge. */
  async *disjointLoads(): AsyncGenerator<Parcel[]> {
    const { execution } = this;
    const { shares } = execution.spool;
    if (this.keys.length === 0 || this.isSmall) return yield this.takeAll();
    const divide = (load: Parcel[]): Promise<void> => this.divide(load);
    await eachAhead(execution, inLoads(this.take(this.whole), shares.taskBytes), divide);
    for (const pile of this.parts) {
      const parcels = this.take(pile);
      const bytes = totalBytes(parcels);
      if (bytes > shares.taskBytes && parcels.some(({ rows }) => rows > 1) && this.depth < MAX_DEPTH) {
        const finer = new Partials(execution, this.query, this.round);
        const parts = Math.min(Math.ceil((1.5 * bytes) / shares.taskBytes), MAX_PARTS);
        finer.depth = this.depth + 1;
        finer.startDividing({ by: this.keys, parts, seed: finer.depth, aboveBytes: 0 });
        await eachAhead(execution, inLoads(parcels, shares.taskBytes / 2), (load) => finer.divide(load));
        yield* finer.disjointLoads();
      } else if (parcels.length > 0) yield parcels;
    }
  }

  /** Everything, merged, in pieces of bounded size. */
  async *drain(): AsyncGenerator<unknown> {
    const { execution } = this;
    const isDisjoint = this.keys.length > 0 || this.isSmall;
    const loads = isDisjoint ? this.disjointLoads() : inLoads(this.takeAll(), execution.spool.shares.taskBytes);
    const merge = async (load: Parcel[]): Promise<Parcel[]> => (load.length > 0 ? this.merge(load, null) : []);
    for await (const merged of mapAhead(execution, loads, execution.services.processing.threads, merge))
      yield* merged.map(openParcel);
  }

  private take({ fresh, kept }: Pile): Parcel[] {
    return [...this.execution.spool.release(kept.splice(0)), ...fresh.splice(0)];
  }

  private startDividing(dividing: Dividing): void {
    this.dividing = dividing;
    this.parts = indexesBelow(dividing.parts).map(newPile);
  }

  private async divide(parcels: Parcel[]): Promise<void> {
    if (!this.dividing) {
      const [parts, { divideAboveBytes }] = [MAX_PARTS, this.execution.spool.shares];
      const [first] = parcels as [Parcel];
      const division =
        "batch" in first ? chooseDivision(first.batch, this.keys, parts) : { by: this.keys, parts, seed: 0 };
      this.startDividing({ ...division, aboveBytes: divideAboveBytes });
    }
    const given = { parcels, division: this.dividing! };
    await this.addParcels(await this.execution.run("divide", given, transferablesOf(parcels)));
  }

  private merge(parcels: Parcel[], dividing: Dividing | null): Promise<Parcel[]> {
    const { query, round } = this;
    return this.execution.run("merge", { query, round, parcels, dividing }, transferablesOf(parcels));
  }

  private async tidy(pile: Pile): Promise<void> {
    const { spool } = this.execution;
    const { mergeAtBytes } = spool.shares;
    const [before, areMany] = [totalBytes(pile.fresh), pile.fresh.length >= MAX_FRESH_PARCELS];
    if (!areMany && before < mergeAtBytes) return;
    let parcels = pile.fresh.splice(0);
    if (pile === this.whole && this.keys.length > 0) return this.addParcels(await this.merge(parcels, this.dividing));
    if (areMany || (this.isMergingWorthwhile && parcels.length > 1)) {
      parcels = await this.merge(parcels, null);
      if (!areMany) this.isMergingWorthwhile = totalBytes(parcels) < 0.5 * before;
    }
    if (totalBytes(parcels) <= mergeAtBytes / 2) return void pile.fresh.push(...parcels);
    const kept = await spool.keep(parcels);
    pile.kept.push(...kept);
  }
}
