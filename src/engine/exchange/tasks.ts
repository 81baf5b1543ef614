// The actors' tasks that take partial results to a stage's result. The main loop decides which to run, and on what.
import { batchBytes, ownBuffers, type Batch, type BatchColumn } from "../../core/batch.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import type { ResponseForm } from "../../plan/response.ts";
import type { Sink } from "../../plan/stage.ts";
import { concatBatches, concatUnchanged, withColumns } from "../batches.ts";
import { encode } from "../encode.ts";
import type { EncodedRows, Engine, ResultFacts, ResultRows, Round, RowRange } from "../engine.ts";
import { engineOf } from "../engines.ts";
import {
  customRef,
  discardRefs,
  openBatch,
  openPartial,
  partitionRefs,
  refOnPort,
  refTo,
  spill,
  transferablesOf,
  type BatchRef,
} from "./batch-ref.ts";
import { chooseSplitters, partitionAmong, sampleRows, sortedRange } from "./ordering.ts";
import { MAX_PARTITIONS, partitionByKeys, type KeyPartitioning } from "./partition.ts";

/** How to partition a partial result that is larger than `aboveBytes`. */
export type Partitioning = KeyPartitioning & { aboveBytes: number };

/** What a stage's result can be encoded as right away, which spares a small one a further task. */
export type Ending = { facts: ResultFacts; response: ResponseForm | null };

/** `encoded` is the start of the result, or all of it, in the response's bytes. `outputs` are the rest. */
export type Finished = { encoded: EncodedRows[]; outputs: BatchRef[] };

type OfSink = { sink: Sink; inputs: BatchRef[] };
type InRound = OfSink & { round: number };

const isToPartition = (partial: unknown, partitioning: Partitioning | null): partitioning is Partitioning =>
  partitioning !== null && batchBytes(partial as Batch) > partitioning.aboveBytes;

/** The partitions share no memory with the partial result, which is used up. */
export function partitionedIfLarge(partial: Batch, partitioning: Partitioning | null): BatchRef[] | undefined {
  if (!isToPartition(partial, partitioning)) return undefined;
  const partitions = partitionRefs(partitionByKeys(partial, partitioning));
  discardBuffers(ownBuffers([partial]));
  return partitions;
}

/** Partitions by a hash of columns that stand for the batch's keys, and are not kept. */
export function partitionByColumns(
  batch: Batch,
  keys: BatchColumn[],
  seed: number,
  parts = MAX_PARTITIONS,
): BatchRef[] {
  const columns = keys.map((key, index) => ({ ...key, name: `\0${index}` }));
  const partitions = partitionByKeys(withColumns(batch, columns), {
    by: columns.map(({ name }) => name),
    parts,
    seed,
  });
  return partitionRefs(partitions.map((own) => ({ ...own, columns: own.columns.slice(0, batch.columns.length) })));
}

function toRefs({ kind }: Sink, partial: unknown, partitioning: Partitioning | null): BatchRef[] {
  if (kind === "custom") return [customRef(partial)];
  const batch = partial as Batch;
  return partitionedIfLarge(batch, partitioning) ?? (batch.rows > 0 ? [refTo(batch)] : []);
}

/** Whether merging the sink's partial results only makes fewer batches, and no fewer rows. */
export const isConcatenating = (sink: Sink): boolean => sink.kind === "rows" && sink.limit === Infinity;

const MAX_CONCATENATED_BYTES = 2 ** 16;
/** Groups that take more than this get partitioned, also those of a shard that began before a partitioning was chosen. */
export const MAX_UNPARTITIONED_BYTES = 2 ** 20;

/** A shard merges its small partial results. Large ones are merged later in any case, a partition at a time. */
export function shardOutputs(
  sink: Sink,
  found: unknown[],
  { merge, keys }: Round<unknown>,
  partitioning: Partitioning | null,
): BatchRef[] {
  const isLarge = (partial: unknown): boolean =>
    (!!keys?.length && batchBytes(partial as Batch) > (partitioning?.aboveBytes ?? MAX_UNPARTITIONED_BYTES)) ||
    (isConcatenating(sink) && batchBytes(partial as Batch) > MAX_CONCATENATED_BYTES);
  const large = found.filter(isLarge);
  const small = found.filter((partial) => !large.includes(partial));
  return [...large, ...(small.length > 1 ? [merge(small)] : small)].flatMap((partial) =>
    toRefs(sink, partial, partitioning),
  );
}

const resultRef = ({ batch, buckets }: ResultRows): BatchRef => ({ ...refTo(batch), buckets });

type Context = { engine: Engine<Sink, unknown>; control: CursorControl };

const withEngine =
  <Given extends OfSink, Result>(task: (given: Given, context: Context) => Result) =>
  async (given: Given, control: CursorControl): Promise<Awaited<Result>> =>
    await task(given, { engine: await engineOf(given.sink), control });

/** All that is left to do, from `round` on, in one task. A SQL result is encoded here only if it is one chunk. */
export const finish = withEngine(
  async ({ sink, round, inputs, facts, response }: InRound & Ending, { engine, control }): Promise<Finished> => {
    const [merged] = engine
      .rounds(sink, control)
      .slice(round)
      .reduce((partials, { merge, advance }) => {
        const one = merge(partials);
        return [advance ? advance(one, facts) : one];
      }, inputs.map(openPartial));
    const chunks = engine.finish(merged, sink, facts, control);
    if (sink.kind === "custom") return { encoded: chunks as EncodedRows[], outputs: [] };
    const [first, ...rest] = (chunks as ResultRows[]).map(resultRef);
    const isEncoded = first && response && (response.kind !== "sql" || rest.length === 0);
    if (!isEncoded) return { encoded: [], outputs: first ? [first, ...rest] : [] };
    return { encoded: [await encode({ response, inputs: [first], isFirst: true })], outputs: rest };
  },
);

export const EXCHANGE_TASKS = {
  finish,
  merge: withEngine(
    ({ sink, round, inputs, partitioning }: InRound & { partitioning: Partitioning | null }, { engine, control }) => ({
      outputs: toRefs(sink, engine.rounds(sink, control)[round]!.merge(inputs.map(openPartial)), partitioning),
    }),
  ),
  /** Merges one partition of a round, and gives what it adds to the next. */
  advance: withEngine(
    (given: InRound & { facts: ResultFacts; partitioning: Partitioning | null }, { engine, control }) => {
      const { sink, round, inputs, facts, partitioning } = given;
      const { merge, advance } = engine.rounds(sink, control)[round]!;
      const merged = merge(inputs.map(openPartial));
      const outputs = toRefs(sink, advance!(merged, facts), partitioning);
      discardRefs([refTo(merged as Batch)], transferablesOf(outputs));
      return { outputs };
    },
  ),
  partition: ({ inputs, partitioning }: { inputs: BatchRef[]; partitioning: KeyPartitioning }) => ({
    outputs: inputs.flatMap((ref) => partitionRefs(partitionByKeys(openBatch(ref), partitioning))),
  }),
  spill: ({ inputs, path }: { inputs: BatchRef[]; path: string }) => ({ extents: spill(inputs, path) }),
  concat: ({ inputs }: { inputs: BatchRef[] }) => ({ outputs: [refTo(concatBatches(inputs.map(openBatch)))] }),
  /** Gives the sample, and then the inputs back. */
  sample: ({ inputs, every }: { inputs: BatchRef[]; every: number }) => {
    const onDisk = inputs.map((ref) => ("spilled" in ref.data ? { ...ref } : undefined));
    const sample = sampleRows(inputs.map(openBatch), every);
    return { outputs: [refTo(sample), ...inputs.map((ref, index) => onDisk[index] ?? refOnPort(openBatch(ref)))] };
  },
  splitters: withEngine(({ sink, inputs, count }: OfSink & { count: number }, { engine }) => ({
    splitters: chooseSplitters(engine.ordering!(sink)!, inputs.map(openBatch), count),
  })),
  partitionInOrder: withEngine(({ sink, inputs, splitters }: OfSink & { splitters: Batch }, { engine }) => ({
    outputs: partitionRefs(partitionAmong(engine.ordering!(sink)!, inputs.map(openBatch), splitters)),
  })),
  sort: withEngine(({ sink, inputs, range }: OfSink & { range: RowRange }, { engine }) => ({
    outputs: sortedRange(engine.ordering!(sink)!, concatUnchanged(inputs.map(openBatch)), range).map(resultRef),
  })),
};
