// The actors' tasks at the start of a stage: running its engine over some holders, or over batches of an earlier stage.
import { batchBytes, type Batch } from "../core/batch.ts";
import { ThawError } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import type { HolderData } from "../cursor/holder-data.ts";
import { BATCH_BLOCK_ROWS } from "../cursor/packed-table.ts";
import { RowSource, timeSpanOf, withHolder } from "../cursor/row-source.ts";
import type { CursorControl } from "../cursor/vectors.ts";
import { withArena } from "../kernels/arena.ts";
import type { RowSteps } from "../plan/stage.ts";
import type { EncodedRows } from "./engine.ts";
import { engineOf } from "./engines.ts";
import { openBatch, refTo, totalBytes, totalRows, type BatchRef } from "./exchange/batch-ref.ts";
import { finish, partitionedIfLarge, shardOutputs, type Ending, type Partitioning } from "./exchange/tasks.ts";
import { probeInline, sourceOver, type ProbingSink } from "./join/inline-probes.ts";
import type { Collected } from "./scan/collect-rows.ts";
import { scanChunk } from "./scan/scan.ts";

/** A shard has an `ending` if it may well be the stage's only one. */
type Shard = { sink: ProbingSink; maxBytes: number; partitioning: Partitioning | null; ending: Ending | null };

/** If there is an `answer`, it is the stage's result should these outputs turn out to be all. */
export type ShardResult = { outputs: BatchRef[]; answer: EncodedRows | undefined };

/** After this long a shard starts no further holder if there is demand: others get their turn, or share the rest. */
const TURN_MS = 15;
/** After this long it starts none in any case, so that its pins are let go and a query's progress shows. */
const LIMIT_MS = 100;
/** An answer may go unused, so it must be cheap. */
const MAX_ANSWERED_BYTES = 2 ** 16;
/** Merging more than this in one table is slower than merging it later, a partition at a time. */
const MAX_SHARD_BYTES = 2 ** 21;

async function answerOf(
  { sink, ending }: Shard,
  inputs: BatchRef[],
  control: CursorControl,
): Promise<EncodedRows | undefined> {
  if (!ending?.response || sink.kind === "custom") return undefined;
  if (totalBytes(inputs) > MAX_ANSWERED_BYTES || inputs.some(({ data }) => !("batch" in data))) return undefined;
  try {
    const { encoded, outputs } = await finish({ sink, round: 0, inputs, ...ending }, control);
    return outputs.length === 0 ? encoded[0] : undefined;
  } catch (error) {
    // The error may come from seeing only this shard's rows. The final merge raises it again if it is real.
    if (error instanceof ThawError) return undefined;
    throw error;
  }
}

/** Runs the shard's engine on one source after another, and collects the partial results. */
async function startShard(shard: Shard, control: CursorControl) {
  const { sink, maxBytes, partitioning } = shard;
  const engine = await engineOf(sink);
  const [found, partitioned]: [unknown[], BatchRef[]] = [[], []];
  let foundBytes = 0;
  const takeIfLarge = (partial: Batch): boolean => {
    const refs = partitionedIfLarge(partial, partitioning);
    partitioned.push(...(refs ?? []));
    return refs !== undefined;
  };
  function run(source: RowSource, position: number): number | undefined {
    const { partials, resumeAt } = engine.run(source, sink, {
      control,
      position,
      maxBytes,
      takeIfLarge,
      earlier: found,
    });
    found.push(...partials);
    if (sink.kind !== "custom") for (const partial of partials) foundBytes += batchBytes(partial as Batch);
    return resumeAt;
  }
  const isFull = (): boolean => partitioned.length > 0 || foundBytes > Math.min(maxBytes, MAX_SHARD_BYTES);
  return {
    /** Gives the first block that it left unread, if the partial results grew too large to go on. */
    read(source: RowSource, position: number): number | undefined {
      if (!sink.probes) return run(source, position);
      let place = position;
      return probeInline(source, sink, control, (joined) => {
        readWhole(joined, (rest, first) => run(rest, place + first));
        place += joined.rowsInBlocks;
        return !isFull();
      });
    },
    isFull,
    async result(isWhole: boolean): Promise<ShardResult> {
      const outputs = [...partitioned, ...shardOutputs(sink, found, engine.rounds(sink, control)[0]!, partitioning)];
      return { outputs, answer: isWhole ? await answerOf(shard, outputs, control) : undefined };
    },
  };
}

/** `done` holders were read whole. The next, if there is one, is to be resumed at block `resumeAt`. */
export async function readHolders(
  shard: Shard & { holders: { holder: HolderData; position: number }[] },
  control: CursorControl,
  demand: Int32Array,
): Promise<ShardResult & { done: number; resumeAt: number }> {
  const running = await startShard(shard, control);
  let [done, resumeAt]: [number, number | undefined] = [0, undefined];
  const start = performance.now();
  for (const { holder, position } of shard.holders) {
    resumeAt = withHolder(holder, control, (source) => running.read(source, position));
    if (resumeAt !== undefined) break;
    done++;
    if (running.isFull() || performance.now() - start > (Atomics.load(demand, 0) ? TURN_MS : LIMIT_MS)) break;
  }
  return { ...(await running.result(done === shard.holders.length)), done, resumeAt: resumeAt ?? 0 };
}

type OverBatches = { steps: RowSteps; inputs: BatchRef[] };

type Read = (source: RowSource, position: number) => number | undefined;

/** Calls `read` on a batch's rows, and again from the block where it stopped, until it has read all. */
function readWhole(source: RowSource, read: Read): void {
  for (let block: number | undefined = 0; block !== undefined;) {
    const first: number = block;
    block = withArena(() => read(source.fromBlock(first), first * BATCH_BLOCK_ROWS));
  }
}

function eachSource(
  { steps, inputs, sink }: OverBatches & { sink: ProbingSink },
  control: CursorControl,
  read: Read,
): void {
  let position = 0;
  for (const ref of inputs) {
    readWhole(sourceOver(openBatch(ref), steps, sink.probes ? null : sink, control), (source, first) =>
      read(source, position + first),
    );
    position += ref.rows;
  }
}

/** `position` is that of the first row among all of the stage's. `spans` cover the rows' times, if the sink has buckets. */
export async function readBatches(
  shard: Shard & OverBatches & { position: number },
  control: CursorControl,
): Promise<ShardResult & { spans: Interval[] }> {
  const running = await startShard(shard, control);
  const hasBuckets = "buckets" in shard.sink && shard.sink.buckets !== null;
  const spans = hasBuckets ? shard.inputs.flatMap((ref) => timeSpanOf(openBatch(ref)) ?? []) : [];
  eachSource(shard, control, (source, position) => running.read(source, shard.position + position));
  return { ...(await running.result(true)), spans };
}

type Scanning = { sink: ProbingSink<"rows">; limit: number };

/** As `scanChunk`, through the sink's probes if it has any. */
function scanRows(source: RowSource, { sink, limit }: Scanning, control: CursorControl): Collected {
  if (!sink.probes) return scanChunk(source, sink, limit, control);
  const batches: Batch[] = [];
  const keep: Read = (rest) => {
    const chunk = scanChunk(rest, sink, Infinity, control);
    batches.push(...chunk.batches);
    return chunk.resumeAt;
  };
  const isEnough = (refs: BatchRef[]): boolean =>
    totalRows(refs) >= limit || totalBytes(refs) >= (sink.isReadWhole ? 4 * MAX_SHARD_BYTES : 1);
  const resumeAt = probeInline(source, sink, control, (joined) => {
    readWhole(joined, keep);
    return !isEnough(batches.map(refTo));
  });
  return { batches, resumeAt };
}

/** The holder's first rows, up to `limit`: about a block's worth, and where the rest start. */
export function scanHolder({ sink, holder, limit }: Scanning & { holder: HolderData }, control: CursorControl) {
  const { batches, resumeAt } = withHolder(holder, control, (source) => scanRows(source, { sink, limit }, control));
  return { outputs: batches.map(refTo), resumeAt };
}

export function scanBatches(given: Scanning & OverBatches, control: CursorControl): { outputs: BatchRef[] } {
  const outputs: BatchRef[] = [];
  eachSource(given, control, (source) => {
    const { batches, resumeAt } = scanRows(source, { ...given, limit: given.limit - totalRows(outputs) }, control);
    outputs.push(...batches.map(refTo));
    return resumeAt;
  });
  return { outputs };
}
