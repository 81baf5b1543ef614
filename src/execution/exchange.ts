// Runs a stage whose source is batches: a list of values, or the results of earlier stages. Batches are taken as the
// actors have room for them, so they pass straight from one stage to the next unless the sink has to keep them.
import { CHUNK_ROWS } from "../engine/engine.ts";
import type { BatchRef } from "../engine/exchange/batch-ref.ts";
import { EXPANSION_ROWS, FROM_START, type Expanded, type Expanding } from "../engine/expansion.ts";
import type { ResponseForm } from "../plan/response.ts";
import type { RowSteps, Stage } from "../plan/stage.ts";
import { eachAhead, Execution, mapAhead } from "./execution.ts";
import { finishPartials, resultFacts, type ResultChunk } from "./finish.ts";
import { Partials } from "./partials.ts";
import { tableDescriptors } from "./source.ts";

/** Small enough for every actor to have a share of a modest result, and large enough to be worth a task. */
const MAX_LOAD_BYTES = 4 * 2 ** 20;

/** Neighbouring batches together. `position` counts the rows before them, and the one load of a small input `isAll`. */
export type Load = { inputs: BatchRef[]; position: number; isAll: boolean };

export async function* loadsOf(
  { memory }: Execution,
  refs: AsyncIterable<BatchRef> | BatchRef[],
  enoughRows = Infinity,
  most = Math.min(MAX_LOAD_BYTES, memory.shares.taskBytes / 2),
): AsyncGenerator<Load> {
  let [inputs, position, rows, bytes] = [[] as BatchRef[], 0, 0, 0];
  for await (const ref of refs) {
    if (ref.rows > 0) inputs.push(ref);
    [rows, bytes] = [rows + ref.rows, bytes + ref.bytes];
    if (bytes < most && rows < enoughRows) continue;
    yield { inputs, position, isAll: false };
    [inputs, position, rows, bytes] = [[], position + rows, 0, 0];
  }
  if (inputs.length > 0) yield { inputs, position, isAll: position === 0 };
}

/** Partitioning needs little working memory, and small loads would leave it a great many tiny batches. */
export const loadsToPartition = (execution: Execution, refs: AsyncIterable<BatchRef> | BatchRef[]) =>
  loadsOf(execution, refs, Infinity, Math.min(MAX_LOAD_BYTES, execution.memory.shares.taskBytes));

export const stepsOf = ({ filter, virtualColumns, context }: Stage): RowSteps => ({ filter, virtualColumns, context });

/** For a sink of rows in no other order than they come in. */
export async function* scanExchange(
  execution: Execution,
  stage: Stage<"rows">,
  refs: AsyncIterable<BatchRef>,
): AsyncGenerator<BatchRef> {
  const [{ sink }, steps] = [stage, stepsOf(stage)];
  const limit = sink.offset + sink.limit;
  // With a small limit, working ahead would run the earlier stage for rows that nobody wants.
  const width = limit < CHUNK_ROWS ? 1 : execution.services.processing.threads;
  const scan = ({ inputs }: Load) => execution.run("batchScan", { sink, steps, inputs, limit });
  for await (const { outputs } of mapAhead(execution, loadsOf(execution, refs, limit), width, scan)) yield* outputs;
}

/** For a sink whose result needs all of the batches. */
export async function* mergeExchange(
  execution: Execution,
  stage: Stage,
  refs: AsyncIterable<BatchRef> | BatchRef[],
  response: ResponseForm | null,
): AsyncGenerator<ResultChunk> {
  const [{ sink }, steps] = [stage, stepsOf(stage)];
  const buckets = "buckets" in sink ? sink.buckets : null;
  const partials = new Partials(execution, sink);
  const times = { minTime: Infinity, maxTime: -Infinity };
  await eachAhead(execution, loadsOf(execution, refs), async ({ inputs, position, isAll }) => {
    if (isAll && !buckets) partials.ending = { facts: resultFacts(sink, []), response };
    const { ending, partitioning } = partials;
    const given = { sink, steps, inputs, position, ending, partitioning, maxBytes: execution.memory.shares.shardBytes };
    const { outputs, answer, spans } = await execution.run("batchShard", given);
    for (const { start, end } of spans)
      Object.assign(times, { minTime: Math.min(times.minTime, start), maxTime: Math.max(times.maxTime, end - 1) });
    await partials.add(outputs, answer);
  });
  const spans =
    buckets?.tables?.flatMap((name) => tableDescriptors(execution, name, buckets.intervals)) ??
    (times.minTime <= times.maxTime ? buckets!.intervals.map((interval) => ({ interval, ...times })) : []);
  yield* finishPartials(execution, sink, partials, { facts: resultFacts(sink, spans), response });
}

export async function collectRefs(
  refs: AsyncIterable<BatchRef> | BatchRef[],
  marks: Pick<BatchRef, "isShared"> = {},
): Promise<BatchRef[]> {
  const all: BatchRef[] = [];
  for await (const ref of refs) all.push(Object.assign(ref, marks));
  return all;
}

/** Runs a join's or UNNEST's task on each load, and again for as long as it has more to give. The order is kept. */
export async function* expandLoads(
  execution: Execution,
  refs: AsyncIterable<BatchRef> | BatchRef[],
  run: (expanding: Expanding) => Promise<Expanded>,
): AsyncGenerator<BatchRef> {
  const maxBytes = Math.min(2 * MAX_LOAD_BYTES, execution.memory.shares.taskBytes);
  const start = ({ inputs }: Load): Promise<Expanded> => run({ inputs, from: FROM_START, maxBytes });
  for await (let { outputs, resume } of mapAhead(
    execution,
    loadsOf(execution, refs, EXPANSION_ROWS),
    execution.services.processing.threads,
    start,
  )) {
    while (resume) {
      const next = execution.track(run({ inputs: [outputs.pop()!], from: resume, maxBytes }));
      try {
        yield* outputs;
      } finally {
        // The caller may be about to release the table that this task is reading.
        await Promise.allSettled([next]);
      }
      ({ outputs, resume } = await next);
    }
    yield* outputs;
  }
}
