// From a stage's partial results to its final rows.
import { listsBuckets } from "../engine/aggregation/aggregate.ts";
import { bucketSpans, rowSpan, withRows, withStreamedJoined, type DataSpan } from "../engine/aggregation/buckets.ts";
import type { EncodedRows, ResultFacts } from "../engine/engine.ts";
import { builtInEngine, keysOfRounds } from "../engine/engines.ts";
import type { BatchRef } from "../engine/exchange/batch-ref.ts";
import type { Ending } from "../engine/exchange/tasks.ts";
import type { Sink } from "../plan/stage.ts";
import { eachAhead, Execution } from "./execution.ts";
import { Partials } from "./partials.ts";
import { sortInRanges } from "./sorting.ts";

/** A batch of a stage's result, or the bytes of the response that some of the result has become already. */
export type ResultChunk = BatchRef | EncodedRows;

/** What the segments or the batches that a stage reads say about its buckets. */
export function resultFacts(sink: Sink, given: readonly DataSpan[]): ResultFacts {
  if (!("buckets" in sink) || !sink.buckets) return { bucketSpans: [], firstTime: 0 };
  const spans = withStreamedJoined(given);
  const earliest = spans.reduce((time, span) => Math.min(time, rowSpan(span).start), Infinity);
  const startsAtData = sink.buckets.startsAtData && withRows(spans).length > 0;
  return {
    bucketSpans: listsBuckets(sink) ? bucketSpans(sink.granularity, spans) : [],
    firstTime: startsAtData ? earliest : (sink.buckets.intervals[0]?.start ?? 0),
  };
}

async function nextRound(execution: Execution, sink: Sink, from: Partials, facts: ResultFacts): Promise<Partials> {
  const { round } = from;
  const next = new Partials(execution, sink, round + 1);
  await eachAhead(execution, from.disjointLoads(), async (inputs) => {
    const { outputs } = await execution.run("advance", { sink, round, inputs, facts, partitioning: next.partitioning });
    await next.add(outputs);
  });
  return next;
}

/** Rounds run on every actor for as long as the results are large. Then one task does the rest. */
export async function* finishPartials(
  execution: Execution,
  sink: Sink,
  collected: Partials,
  ending: Ending,
): AsyncGenerator<ResultChunk> {
  if (collected.answer) return yield collected.answer;
  let partials = collected;
  if (!partials.isSmall && sink.kind !== "custom") {
    const lastRound = keysOfRounds(sink).length - 1;
    while (!partials.isSmall && partials.round < lastRound)
      partials = await nextRound(execution, sink, partials, ending.facts);
    const range = builtInEngine(sink).ordering?.(sink)?.range;
    if (!partials.isSmall && range) return yield* sortInRanges(execution, sink, { inputs: partials.takeAll(), range });
  }
  const { encoded, outputs } = await execution.run("finish", {
    sink,
    round: partials.round,
    inputs: partials.takeAll(),
    ...ending,
  });
  yield* [...encoded, ...outputs];
}
