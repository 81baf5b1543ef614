// The actors' tasks that take partial results to a query's answer. The main loop decides which to run, and on what.
import { batchBytes, ownBuffers, type Batch } from "../../core/batch.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import type { EncodedRows, Engine, Ordering, ResultFacts, ResultRows, Round, Window } from "../engine.ts";
import { engineOf, type ActorQuery } from "../engines.ts";
import { divideByKeys, type KeyDivision } from "./divide.ts";
import { chooseSplitters, divideAmong, sampleRows, sortedWindow } from "./ordering.ts";
import {
  customParcel,
  discardParcels,
  transferablesOf,
  openBatches,
  openParcel,
  parcelOf,
  partParcels,
  sealed,
  spillParcels,
  type Parcel,
} from "./parcels.ts";

/** How to divide a result that is larger than `aboveBytes`. */
export type Dividing = KeyDivision & { aboveBytes: number };

type OfQuery = { query: ActorQuery; parcels: Parcel[] };
type InRound = OfQuery & { round: number };

export type MergingTasks = {
  merge: { given: InRound & { dividing: Dividing | null }; result: Parcel[] };
  /** Merges one part of a round, and gives what it adds to the next. */
  advance: { given: InRound & { facts: ResultFacts; dividing: Dividing | null }; result: Parcel[] };
  divide: { given: { parcels: Parcel[]; division: KeyDivision }; result: Parcel[] };
  spill: { given: { parcels: Parcel[]; path: string }; result: Parcel[] };
  /** Gives the sample, and then the parcels back. */
  sample: { given: OfQuery & { every: number }; result: Parcel[] };
  splitters: { given: OfQuery & { parts: number }; result: Parcel[] };
  divideInOrder: { given: OfQuery & { splitters: Batch }; result: Parcel[] };
};

const isToDivide = (partial: unknown, dividing: Dividing | null): dividing is Dividing =>
  dividing !== null && batchBytes(partial as Batch) > dividing.aboveBytes;

/** The parts share no memory with the partial. */
export function dividedIfLarge(partial: Batch, dividing: Dividing | null): Parcel[] | undefined {
  if (!isToDivide(partial, dividing)) return undefined;
  const parts = partParcels(divideByKeys(partial, dividing));
  discardBuffers(ownBuffers([partial]));
  return parts;
}

/** The partial must be the caller's own: dividing it uses it up. */
function toParcels({ queryType }: ActorQuery, partial: unknown, dividing: Dividing | null): Parcel[] {
  if (queryType === "custom") return [customParcel(partial)];
  const batch = partial as Batch;
  return dividedIfLarge(batch, dividing) ?? (batch.rows > 0 ? [parcelOf(batch)] : []);
}

/** Merging more than this in one table is slower than merging it later, part by part. */
const MAX_SHARD_BYTES = 2 ** 21;

/** Whether a shard should hand these partials over before it reads on. */
export const areLarge = ({ queryType }: ActorQuery, found: readonly unknown[], maxBytes: number): boolean =>
  queryType !== "custom" &&
  (found as Batch[]).reduce((sum, partial) => sum + batchBytes(partial), 0) > Math.min(maxBytes, MAX_SHARD_BYTES);

/** A shard merges its small partials. Large ones are merged later in any case, part by part. */
export function shardParcels(
  query: ActorQuery,
  found: unknown[],
  { merge }: Round<unknown>,
  dividing: Dividing | null,
): Parcel[] {
  const large = found.filter((partial) => isToDivide(partial, dividing));
  const small = found.filter((partial) => !large.includes(partial));
  return [...large, ...(small.length > 1 ? [merge(small)] : small)].flatMap((partial) =>
    toParcels(query, partial, dividing),
  );
}

type Context = { engine: Engine<ActorQuery, unknown>; control: CursorControl };

const orderingOf = ({ engine }: Context, query: ActorQuery): Ordering => engine.ordering!(query);

type Step<K extends keyof MergingTasks> = (
  given: MergingTasks[K]["given"],
  control: CursorControl,
) => Promise<Parcel[]>;

const withEngine =
  <Given extends OfQuery, Result>(step: (given: Given, context: Context) => Result) =>
  async (given: Given, control: CursorControl): Promise<Result> =>
    step(given, { engine: await engineOf(given.query), control });

export const MERGING_STEPS: { [K in keyof MergingTasks]: Step<K> } = {
  merge: withEngine(({ query, round, parcels, dividing }, { engine, control }) =>
    toParcels(query, engine.rounds(query, control)[round]!.merge(parcels.map(openParcel)), dividing),
  ),
  advance: withEngine(({ query, round, parcels, facts, dividing }, { engine, control }) => {
    const { merge, advance } = engine.rounds(query, control)[round]!;
    const merged = merge(parcels.map(openParcel));
    const advanced = toParcels(query, advance!(merged, facts), dividing);
    discardParcels([parcelOf(merged as Batch)], transferablesOf(advanced));
    return advanced;
  }),
  divide: async ({ parcels, division }) =>
    openBatches(parcels).flatMap((batch) => partParcels(divideByKeys(batch, division))),
  spill: async ({ parcels, path }) => spillParcels(parcels, path),
  sample: withEngine(({ query, parcels, every }, context) => {
    const batches = openBatches(parcels);
    const sample = sampleRows(orderingOf(context, query), batches, every);
    return [
      parcelOf(sample),
      ...parcels.map((parcel, index) => ("spilled" in parcel ? parcel : sealed(batches[index]!))),
    ];
  }),
  splitters: withEngine(({ query, parcels, parts }, context) => [
    parcelOf(chooseSplitters(orderingOf(context, query), openBatches(parcels), parts)),
  ]),
  divideInOrder: withEngine(({ query, parcels, splitters }, context) =>
    partParcels(divideAmong(orderingOf(context, query), openBatches(parcels), splitters)),
  ),
};

export type Finishing = InRound & { facts: ResultFacts };

/** All that is left to do, from `round` on, in one task. */
export const finishParcels = withEngine(
  ({ query, round, parcels, facts }: Finishing, { engine, control }): (ResultRows | EncodedRows)[] => {
    const [merged] = engine
      .rounds(query, control)
      .slice(round)
      .reduce((partials, { merge, advance }) => {
        const one = merge(partials);
        return [advance ? advance(one, facts) : one];
      }, parcels.map(openParcel));
    return engine.finish(merged, query, facts, control);
  },
);

export type Sorting = OfQuery & { window: Window; facts: ResultFacts };

export const sortParcels = withEngine(({ query, parcels, window, facts }: Sorting, context): ResultRows[] => {
  const ordering = orderingOf(context, query);
  return sortedWindow(ordering, ordering.concat(openBatches(parcels)), window, facts);
});
