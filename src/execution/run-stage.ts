// Runs a stage, and through its source the stages before it. The main loop only schedules: rows are read, merged and
// encoded by the actors, and the next of them only when the consumer has taken those before.
import type { StageReader } from "../core/trace.ts";
import { withRows } from "../engine/aggregation/buckets.ts";
import type { BatchRef } from "../engine/exchange/batch-ref.ts";
import { entryCount } from "../expression/lookups.ts";
import type { ResponseForm } from "../plan/response.ts";
import { isPassThrough, type Sink, type Stage, type StageSource } from "../plan/stage.ts";
import { distribute, mergeSegments } from "./distribute.ts";
import { collectRefs, expandLoads, mergeExchange, scanExchange } from "./exchange.ts";
import { Execution, mapAhead } from "./execution.ts";
import { checkFetchBudget } from "./fetch-cost.ts";
import type { ResultChunk } from "./finish.ts";
import { specOf } from "./holders.ts";
import { runJoin, type RunStage } from "./join.ts";
import { Partials } from "./partials.ts";
import { scanSegments } from "./scan.ts";
import { resolveStage, type QueryDescriptor } from "./source.ts";
import { traceStage } from "./stage-trace.ts";
import { runWindow } from "./window.ts";

async function* sharedResult(execution: Execution, stage: Stage, reader?: StageReader): AsyncGenerator<BatchRef> {
  const { sharedResults } = execution;
  if (!sharedResults.has(stage))
    sharedResults.set(stage, execution.track(collectRefs(stageBatches(execution, stage, reader), { isShared: true })));
  // Each reader gets references of its own, while the first ones stay in the query's memory account.
  for (const ref of await sharedResults.get(stage)!) yield { ...ref };
}

const inputRunner =
  (execution: Execution, reader: StageReader | undefined): RunStage =>
  (input) =>
    (input.isShared ? sharedResult : stageBatches)(execution, input, reader);

const LOOKUP_BATCH_ROWS = 16_384;

async function* lookupBatches(execution: Execution, name: string): AsyncGenerator<BatchRef> {
  const count = entryCount(execution.lookups.get(name)!);
  const starts = Array.from({ length: Math.ceil(count / LOOKUP_BATCH_ROWS) }, (_, i) => i * LOOKUP_BATCH_ROWS);
  const read = (start: number) =>
    execution.run("lookupRows", { name, start, rows: Math.min(LOOKUP_BATCH_ROWS, count - start) });
  for await (const { outputs } of mapAhead(execution, starts, execution.services.processing.threads, read))
    yield* outputs;
}

async function* sourceBatches(execution: Execution, source: StageSource, run: RunStage): AsyncGenerator<BatchRef> {
  switch (source.kind) {
    case "values": {
      const { columns, rows } = source;
      if (rows.length > 0)
        yield { rows: rows.length, bytes: 8 * rows.length * columns.length, data: { values: { columns, rows } } };
      return;
    }
    case "lookup":
      return yield* lookupBatches(execution, source.name);
    case "external":
      return yield* execution.services.external!.read(execution, source);
    case "exchange":
      for (const input of source.inputs) yield* run(input);
      return;
    case "window":
      return yield* runWindow(execution, source, run);
    case "unnest":
      return yield* expandLoads(execution, run(source.inputs[0]!), (expanding) =>
        execution.run("unnest", { ...expanding, unnest: source.unnest }),
      );
  }
}

/** Skips `offset` rows, and stops the source once it has given `limit` more. */
async function* inRange(
  execution: Execution,
  refs: AsyncIterable<BatchRef>,
  { offset, limit }: Sink<"rows">,
): AsyncGenerator<BatchRef> {
  let [toSkip, wanted] = [offset, limit];
  for await (const ref of refs) {
    const skipped = Math.min(toSkip, ref.rows);
    const rows = Math.min(ref.rows - skipped, wanted);
    [toSkip, wanted] = [toSkip - skipped, wanted - rows];
    if (rows > 0) yield Object.assign(ref, { start: (ref.start ?? 0) + skipped, rows });
    else await execution.take([ref]);
    if (wanted === 0) return;
  }
}

/** The stage over these segments, whatever its source says. */
export async function* runOnSegments(
  execution: Execution,
  stage: Stage,
  descriptors: readonly QueryDescriptor[],
  response: ResponseForm | null = null,
): AsyncGenerator<ResultChunk> {
  const [{ sink }, spec] = [stage, await specOf(execution, stage)];
  await checkFetchBudget(execution, stage, spec, descriptors);
  execution.advanceProgress(0, withRows(descriptors).length);
  if (sink.kind === "rows" && sink.isGathered) {
    const gathered = new Partials(execution, sink);
    await distribute(execution, sink, spec, [...withRows(descriptors).entries()], gathered);
    yield* gathered.takeAll();
  } else if (sink.kind === "rows") yield* inRange(execution, scanSegments(execution, sink, spec, descriptors), sink);
  else yield* mergeSegments(execution, sink, spec, descriptors, response);
}

/** The stage's result. Given the `response` that it is for, a small result comes encoded, which spares a task. */
export const runStage = (
  execution: Execution,
  stage: Stage,
  response: ResponseForm | null,
  reader?: StageReader,
): AsyncGenerator<ResultChunk> =>
  traceStage(execution.options.trace, stage, reader, (own) => stageChunks(execution, stage, response, own));

function stageChunks(
  execution: Execution,
  given: Stage,
  response: ResponseForm | null,
  own: StageReader | undefined,
): AsyncGenerator<ResultChunk> {
  const { stage, descriptors } = resolveStage(execution, given);
  const { source } = stage;
  if (source.kind === "table") return runOnSegments(execution, stage, descriptors, response);
  if (source.kind !== "join")
    return runOnBatches(execution, stage, sourceBatches(execution, source, inputRunner(execution, own)), response);
  return runJoin(execution, stage, source, {
    reader: own,
    input: (other, reader) => inputRunner(execution, reader)(other),
    result: (other) => runStage(execution, other, response, own),
    over: (refs) => runOnBatches(execution, stage, refs, response),
  });
}

function runOnBatches(
  execution: Execution,
  stage: Stage,
  refs: AsyncIterable<BatchRef>,
  response: ResponseForm | null,
): AsyncGenerator<ResultChunk> {
  const { sink } = stage;
  if (sink.kind !== "rows") return mergeExchange(execution, stage, refs, response);
  if (isPassThrough(stage)) return inRange(execution, refs, sink);
  const rows =
    sink.orderBy.length > 0
      ? mergeExchange(execution, stage, refs, null)
      : scanExchange(execution, { ...stage, sink }, refs);
  return inRange(execution, rows as AsyncGenerator<BatchRef>, sink);
}

export const stageBatches = (execution: Execution, stage: Stage, reader?: StageReader): AsyncGenerator<BatchRef> =>
  runStage(execution, stage, null, reader) as AsyncGenerator<BatchRef>;
