// Orders more rows than one task can: a sample of them gives splitters, those cut all of them into partitions, and the
// partitions are sorted side by side and handed on in turn.
import { indexesBelow } from "../core/search.ts";
import type { RowRange } from "../engine/engine.ts";
import { totalBytes, totalRows, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { MAX_PARTITIONS } from "../engine/exchange/partition.ts";
import type { Sink } from "../plan/stage.ts";
import { eachAhead, Execution, mapAhead } from "./execution.ts";
import { inLoads } from "./memory.ts";

const SAMPLES_PER_PARTITION = 64;

type Sort = { execution: Execution; sink: Sink; partitionBytes: number };

/** Rows, of which those in `range` are wanted once they are in order. */
type Unsorted = { inputs: BatchRef[]; range: RowRange };

async function partition({ execution, sink, partitionBytes }: Sort, given: BatchRef[]): Promise<BatchRef[][]> {
  const count = Math.min(Math.ceil((1.5 * totalBytes(given)) / partitionBytes), MAX_PARTITIONS);
  const every = Math.max(totalRows(given) / (count * SAMPLES_PER_PARTITION), 1);
  const [samples, loads] = [[] as BatchRef[], [] as BatchRef[][]];
  await eachAhead(execution, inLoads(given, partitionBytes), async (inputs) => {
    const [sample, ...returned] = (await execution.run("sample", { inputs, every })).outputs;
    samples.push(sample!);
    loads.push(returned);
  });
  const { splitters } = await execution.run("splitters", { sink, inputs: samples, count });

  const partitions = indexesBelow(count).map((): BatchRef[] => []);
  await eachAhead(execution, loads, async (inputs) => {
    const { outputs } = await execution.run("partitionInOrder", { sink, inputs, splitters });
    for (const ref of outputs) partitions[ref.partition!]!.push(ref);
  });
  return partitions;
}

/** Partitions that one task can sort, in order. Those outside the range are never sorted. */
export async function* sortablePartitions(sort: Sort, { inputs, range }: Unsorted): AsyncGenerator<Unsorted> {
  const rows = totalRows(inputs);
  if (range.from >= Math.min(range.until, rows)) {
    await sort.execution.take(inputs);
    return;
  }
  if (totalBytes(inputs) <= sort.partitionBytes || rows === 1) return yield { inputs, range };
  let before = 0;
  for (const refs of await partition(sort, inputs)) {
    const unsorted = { inputs: refs, range: { from: Math.max(range.from - before, 0), until: range.until - before } };
    before += totalRows(refs);
    // Rows that all tie cannot be partitioned.
    if (totalRows(refs) === rows) yield unsorted;
    else yield* sortablePartitions(sort, unsorted);
  }
}

export async function* sortInRanges(execution: Execution, sink: Sink, all: Unsorted): AsyncGenerator<BatchRef> {
  const { threads } = execution.services.processing;
  const { taskBytes, mergeAtBytes } = execution.memory.shares;
  const partitionBytes = Math.min(Math.max(totalBytes(all.inputs) / (2 * threads), mergeAtBytes), taskBytes);
  const isUnordered = sink.kind === "aggregate" && sink.orderBy.length + sink.tieBreakers.length === 0;
  const partitions = isUnordered
    ? inLoads(all.inputs, mergeAtBytes).map((inputs) => ({ ...all, inputs }))
    : sortablePartitions({ execution, sink, partitionBytes }, all);
  for await (const { outputs } of mapAhead(execution, partitions, threads, (each) =>
    execution.run("sort", { ...each, sink }),
  ))
    yield* outputs;
}
