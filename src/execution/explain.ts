// A query's fetch plan and its cost, from segments' headers alone.
import { unsupported } from "../core/errors.ts";
import { formatInterval } from "../core/time/iso.ts";
import { withRows } from "../engine/aggregation/buckets.ts";
import type { SegmentEstimate } from "../loader/index.ts";
import { withKeyFilters } from "../plan/key-filters.ts";
import { dropsUnmatched, type Stage } from "../plan/stage.ts";
import { bytesOfRanges } from "../storage/fetch-plan.ts";
import { collectRefs } from "./exchange.ts";
import { withExecution, type Execution, type QueryOptions, type QueryServices } from "./execution.ts";
import { priceSegments } from "./fetch-cost.ts";
import { specOf } from "./holders.ts";
import { buildTable } from "./join-table.ts";
import { stageBatches } from "./run-stage.ts";
import type { PreparedQuery } from "./run.ts";
import { resolveStage } from "./source.ts";
import { subqueryRows } from "./sql/run.ts";

export type ExplainedSegment = SegmentEstimate & { id: string; key: string; interval: string };

/** The counters mean what a query's statistics of the same names do. */
export type Explanation = {
  /** If the query ran now, with the cache as it is. */
  estimate: {
    requests: number;
    bytesFetched: number;
    bytesFromCache: number;
    segments: number;
    segmentsPruned: number;
    blocksScanned: number;
    blocksPruned: number;
  };
  /** Whatever is cached by the time it runs. */
  upperBound: { bytesFetched: number };
  segments: ExplainedSegment[];
};

/** A subquery or a join's build side that reads no more than this is run, since its rows decide what the rest fetches. */
const MAX_RUN_BYTES = 16 * 2 ** 20;

const isCheap = (segments: ExplainedSegment[]): boolean =>
  segments.reduce((sum, { reads, bytesFromCache }) => sum + bytesOfRanges(reads) + bytesFromCache, 0) <= MAX_RUN_BYTES;

/** The most that the stage and those that it reads could acquire. A scan with a limit may stop well short of it. */
async function explainStage(execution: Execution, given: Stage, shared: Set<Stage>): Promise<ExplainedSegment[]> {
  if (shared.has(given)) return [];
  if (given.isShared) shared.add(given);
  const [{ stage, descriptors }, segments] = [resolveStage(execution, given), [] as ExplainedSegment[]];
  const { source } = stage;
  execution.advanceProgress(0, withRows(descriptors).length);
  for await (const { descriptor, estimate } of priceSegments(execution, await specOf(execution, stage), descriptors)) {
    const { segment, segmentId, interval } = descriptor;
    segments.push({ id: segmentId()!, key: segment.key, interval: formatInterval(interval), ...estimate });
    execution.advanceProgress(1);
  }
  let inputs = "inputs" in source ? source.inputs : [];
  if (
    source.kind === "join" &&
    dropsUnmatched(source.join) &&
    isCheap(await explainStage(execution, inputs[1]!, new Set()))
  ) {
    const [{ join }, [probe, build]] = [source, inputs as [Stage, Stage]];
    const { bounds, release } = await buildTable(
      execution,
      join,
      await collectRefs(stageBatches(execution, build)),
      true,
    );
    release(true);
    inputs = [build, withKeyFilters(probe, join, bounds)];
  }
  for (const input of inputs) segments.push(...(await explainStage(execution, input, shared)));
  return segments;
}

async function* explainSegments(execution: Execution, query: PreparedQuery): AsyncGenerator<ExplainedSegment> {
  const [ran, shared] = [[] as Stage[], new Set<Stage>()];
  const last = await query.lastStage(execution, async (stage) => {
    if (!isCheap(await explainStage(execution, stage, new Set())))
      throw unsupported("the fetch plan of SQL whose reads depend on the rows of a subquery over more than 16 MiB");
    ran.push(stage);
    return subqueryRows(execution, stage);
  });
  for (const stage of last ? [...ran, last] : []) yield* await explainStage(execution, stage, shared);
}

/** A native search query has a `query` too, but also a type. */
export const isSqlRequest = (input: unknown): boolean =>
  typeof input === "object" && input !== null && "query" in input && !("queryType" in input);

/** `options.stats` gets the cost of the explanation itself: the headers that were not cached, and the stages that it ran. */
export async function explainQuery(
  services: QueryServices,
  query: PreparedQuery,
  options: QueryOptions,
): Promise<Explanation> {
  const segments: ExplainedSegment[] = [];
  const explained = withExecution(services, options, query, (execution) => explainSegments(execution, query));
  for await (const segment of explained) segments.push(segment);
  const total = (count: (segment: ExplainedSegment) => number): number =>
    segments.reduce((sum, segment) => sum + count(segment), 0);
  return {
    estimate: {
      requests: total(({ reads }) => reads.length),
      bytesFetched: total(({ reads }) => bytesOfRanges(reads)),
      bytesFromCache: total(({ bytesFromCache }) => bytesFromCache),
      segments: segments.length,
      segmentsPruned: total(({ blocks }) => Number(blocks === 0)),
      blocksScanned: total(({ blocks }) => blocks),
      blocksPruned: total(({ blocksPruned }) => blocksPruned),
    },
    upperBound: { bytesFetched: total(({ maxBytes }) => maxBytes) },
    segments,
  };
}
