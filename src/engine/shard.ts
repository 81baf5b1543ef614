// The actors' tasks at either end of a query: running its engine over some holders, and finishing its result.
import type { Batch } from "../core/batch.ts";
import { ThawError } from "../core/errors.ts";
import type { HolderData } from "../cursor/holder-data.ts";
import { CursorHolder } from "../cursor/holder.ts";
import type { CursorControl } from "../cursor/vectors.ts";
import { withArena } from "../kernels/arena.ts";
import { asScanned, encodeAggregated, type AggregatingQuery } from "./aggregation/encode.ts";
import type { EncodedRows, ResultFacts, ResultRows } from "./engine.ts";
import { engineOf, type ActorQuery } from "./engines.ts";
import { totalBytes, type Parcel } from "./merging/parcels.ts";
import { areLarge, dividedIfLarge, finishParcels, shardParcels } from "./merging/tasks.ts";
import type { Dividing, Finishing } from "./merging/tasks.ts";
import { RESULT_FORMATS } from "./sql/formats.ts";
import type { Layout } from "./sql/layout.ts";

/**
 * Spares a small result a further task. The first chunk of a native result comes encoded, and so does a SQL result that
 * is one chunk, as its whole response but for the ending.
 */
export type EarlyEncoding = "native" | { layout: Layout; outputs: string[] } | null;

export type Ending = { facts: ResultFacts; encoding: EarlyEncoding };

export async function finishResult(
  given: Finishing & Ending,
  control: CursorControl,
): Promise<(ResultRows | EncodedRows)[]> {
  const { query, encoding } = given;
  const chunks = await finishParcels(given, control);
  const [first, ...rest] = chunks;
  if (!first || first instanceof Uint8Array || encoding === null) return chunks;
  if (encoding === "native") return [encodeAggregated(first, query as AggregatingQuery), ...rest];
  if (rest.length > 0 || first.batch.rows === 0) return chunks;
  const { layout, outputs } = encoding;
  const parts = [{ ...asScanned(first), outputs }];
  return [await RESULT_FORMATS[layout.format].encode({ layout, parts, isFirst: true })];
}

export function withHolder<T>(data: HolderData, control: CursorControl, read: (holder: CursorHolder) => T): T {
  using holder = new CursorHolder(data, control);
  return withArena(() => read(holder));
}

/** It has an `ending` if it may well be the query's only shard. */
export type Shard = {
  query: ActorQuery;
  parts: { holder: HolderData; position: number }[];
  maxBytes: number;
  dividing: Dividing | null;
  ending: Ending | null;
};

/**
 * `done` parts were read whole. The next, if there is one, is to be resumed at block `resumeAt`. If there is an `answer`,
 * it is the query's result should these parcels turn out to be all.
 */
export type ShardResult = { parcels: Parcel[]; done: number; resumeAt: number; answer: EncodedRows | undefined };

/** After this long a shard starts no further part if there is demand: others get their turn, or share the rest. */
const TURN_MS = 15;
/** After this long it starts none in any case, so that its pins are let go and a query's progress shows. */
const LIMIT_MS = 100;
/** An answer may go unused, so it must be cheap. */
const MAX_ANSWERED_BYTES = 2 ** 16;

async function answerOf({ query, ending }: Shard, parcels: Parcel[], control: CursorControl) {
  if (!ending?.encoding || query.queryType === "custom") return undefined;
  if (totalBytes(parcels) > MAX_ANSWERED_BYTES || parcels.some((parcel) => !("batch" in parcel))) return undefined;
  try {
    const [first, ...rest] = await finishResult({ query, round: 0, parcels, ...ending }, control);
    return first instanceof Uint8Array && rest.length === 0 ? first : undefined;
  } catch (error) {
    // More rows might have mended it. If there are none, finishing in earnest fails again.
    if (error instanceof ThawError) return undefined;
    throw error;
  }
}

export async function runShard(shard: Shard, control: CursorControl, demand: Int32Array): Promise<ShardResult> {
  const { query, parts, maxBytes, dividing } = shard;
  const engine = await engineOf(query);
  const [found, divided]: [unknown[], Parcel[]] = [[], []];
  const takeIfLarge = (partial: Batch): boolean => {
    const parcels = dividedIfLarge(partial, dividing);
    divided.push(...(parcels ?? []));
    return parcels !== undefined;
  };
  let [done, resumeAt] = [0, 0];
  const start = performance.now();
  for (const { holder, position } of parts) {
    const context = { control, position, maxBytes, takeIfLarge, earlier: found };
    const ran = withHolder(holder, control, (opened) => engine.run(opened, query, context));
    found.push(...ran.partials);
    resumeAt = ran.resumeAt ?? 0;
    if (ran.resumeAt !== undefined) break;
    done++;
    if (divided.length > 0 || areLarge(query, found, maxBytes)) break;
    if (performance.now() - start > (Atomics.load(demand, 0) ? TURN_MS : LIMIT_MS)) break;
  }
  const parcels = [...divided, ...shardParcels(query, found, engine.rounds(query, control)[0]!, dividing)];
  return {
    parcels,
    done,
    resumeAt,
    answer: done === parts.length ? await answerOf(shard, parcels, control) : undefined,
  };
}
