// Runs a window. Its rows are divided into groups of whole partitions, and each group is sorted and evaluated by one task.
import { indexesBelow } from "../core/search.ts";
import { CHUNK_ROWS } from "../engine/engine.ts";
import { totalBytes, totalRows, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { MAX_PARTITIONS } from "../engine/exchange/partition.ts";
import { ascending } from "../engine/sort.ts";
import type { ChunkSummary } from "../engine/window/chunks.ts";
import { levelOf } from "../engine/window/frames.ts";
import type { Sink, SortKey, Stage, StageSource, WindowStep } from "../plan/stage.ts";
import type { WindowCall } from "../plan/window.ts";
import { collectRefs, loadsOf, loadsToPartition, mergeExchange, type Load } from "./exchange.ts";
import { Execution, mapAhead } from "./execution.ts";
import type { RunStage } from "./join.ts";
import { inLoads } from "./memory.ts";
import { sortablePartitions } from "./sorting.ts";

/** A sink that sorts by these keys, and keeps every column of the input. */
function sortBy({ sink }: Stage, orderBy: SortKey[]): Sink<"rows"> {
  const outputs = (sink as Sink<"rows">).outputs.map(({ name }) => ({ name, column: name }));
  return { kind: "rows", outputs, orderBy, offset: 0, limit: Infinity, batchSize: CHUNK_ROWS };
}

const readsNeighbours = (call: WindowCall): boolean =>
  "frame" in call &&
  (call.kind === "value" || [call.frame.start, call.frame.end].some((bound) => bound !== 0 && !levelOf(bound)));

/** For rows that one task cannot hold, which are mostly of one partition. */
async function* inChunks(
  execution: Execution,
  input: Stage,
  window: WindowStep,
  refs: BatchRef[],
): AsyncGenerator<BatchRef> {
  const { threads } = execution.services.processing;
  const keys = [...window.partitionBy.map(ascending), ...window.orderBy];
  const sorting = { ...input, filter: null, virtualColumns: [], sink: sortBy(input, keys) };
  const sorted =
    keys.length > 0
      ? await collectRefs(mergeExchange(execution, sorting, refs, null) as AsyncGenerator<BatchRef>)
      : refs;

  const chunks: { ref: BatchRef; position: number; summary: ChunkSummary }[] = [];
  let rows = 0;
  const summarized = async (inputs: BatchRef[]): Promise<(typeof chunks)[number]> => {
    const position = (rows += totalRows(inputs)) - totalRows(inputs);
    const { summary, outputs } = await execution.run("summarizeChunk", { window, inputs, position });
    return { ref: Object.assign(outputs[0]!, { isShared: true }), position, summary };
  };
  for await (const chunk of mapAhead(
    execution,
    inLoads(sorted, execution.memory.shares.taskBytes / 3),
    threads,
    summarized,
  ))
    chunks.push(chunk);

  const reach = Number(window.calls.some(readsNeighbours));
  const { before, after } = await execution.run("surroundings", {
    window,
    chunks: chunks.map(({ summary }) => summary),
  });
  const evaluate = (index: number) => {
    const [first, end] = [Math.max(index - reach, 0), Math.min(index + reach + 1, chunks.length)];
    const inputs = chunks.slice(first, end).map(({ ref }) => ({ ...ref }));
    const around = { before: before[first]!, after: after[end - 1]! };
    return execution.run("windowChunk", {
      window,
      inputs,
      own: index - first,
      position: chunks[first]!.position,
      ...around,
    });
  };
  for await (const { outputs } of mapAhead(execution, chunks.keys(), threads, evaluate)) yield* outputs;
  await execution.take(chunks.map(({ ref }) => ref));
}

/** Below this, one task is quicker than partitioning. */
const SMALL_BYTES = 2 ** 20;

/** The input in groups of whole partitions. A group is larger than a task's share only if one partition is. */
async function* wholePartitions(
  execution: Execution,
  input: Stage,
  window: WindowStep,
  rows: AsyncIterable<BatchRef>,
): AsyncGenerator<BatchRef[]> {
  const { taskBytes } = execution.memory.shares;
  const groups = indexesBelow(MAX_PARTITIONS).map((): BatchRef[] => []);
  const isUseful = window.hashed.length > 0 || window.maxRank < Infinity;
  const partition = async ({ inputs, isAll }: Load): Promise<BatchRef[]> =>
    !isUseful || (isAll && totalBytes(inputs) < SMALL_BYTES)
      ? inputs
      : (await execution.run("partitionWindow", { window, inputs })).outputs;
  const loads =
    window.maxRank < Infinity ? loadsOf(execution, rows, Infinity, taskBytes / 2) : loadsToPartition(execution, rows);
  for await (const refs of mapAhead(execution, loads, execution.services.processing.threads, partition))
    for (const ref of refs) groups[(isUseful && ref.partition) || 0]!.push(ref);

  const sort = { execution, sink: sortBy(input, window.partitionBy.map(ascending)), partitionBytes: taskBytes };
  for (const inputs of groups.filter((refs) => refs.length > 0)) {
    if (window.partitionBy.length === 0) yield inputs;
    else
      for await (const range of sortablePartitions(sort, { inputs, range: { from: 0, until: Infinity } }))
        yield range.inputs;
  }
}

export async function* runWindow(
  execution: Execution,
  { inputs: [input], window }: StageSource & { kind: "window" },
  run: RunStage,
): AsyncGenerator<BatchRef> {
  const evaluate = async (inputs: BatchRef[]): Promise<BatchRef[] | AsyncGenerator<BatchRef>> =>
    totalBytes(inputs) > execution.memory.shares.taskBytes && totalRows(inputs) > 1
      ? inChunks(execution, input!, window, inputs)
      : (await execution.run("window", { window, inputs })).outputs;
  const groups = wholePartitions(execution, input!, window, run(input!));
  for await (const refs of mapAhead(execution, groups, execution.services.processing.threads, evaluate)) yield* refs;
}
