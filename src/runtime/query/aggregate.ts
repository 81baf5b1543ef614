// Queries whose answer needs every piece: fold them all, finish, and encode as the consumer has room.
import { batchBuffers, type Batch } from "../../core/batch.ts";
import { TIME_COLUMN, type ColumnType } from "../../core/types.ts";
import { bucketSpans } from "../../engine/aggregation/buckets.ts";
import { withDistinctKeys } from "../../engine/aggregation/distinct.ts";
import type { AggregatingQuery } from "../../engine/aggregation/encode.ts";
import type { EncodedRows, ResultFacts, ResultRows } from "../../engine/engine.ts";
import { builtInEngine, type ActorQuery } from "../../engine/engines.ts";
import type { EarlyEncoding } from "../../engine/shard.ts";
import { parseDimension } from "../../query/dimensions.ts";
import type { BaseQuery, NativeQuery } from "../../query/model.ts";
import { mapAhead, type Execution } from "./execution.ts";
import { finishPartials } from "./finish.ts";
import { foldAcross } from "./fold-across.ts";
import { querySpec, type QuerySpec } from "./holders.ts";
import { Partials } from "./partials.ts";
import { columnNames, schemasOf, withRows, type QueryPiece } from "./source.ts";

/** The filter and the data reach actors inside holders, and may be large, so messages leave them out. */
export const forActors = <Query extends BaseQuery>(query: Query): Query => ({
  ...query,
  dataSource: { type: "table", name: "" },
  filter: null,
  virtualColumns: [],
});

function resultFacts(query: ActorQuery, pieces: readonly QueryPiece[], unfinalized: string[]): ResultFacts {
  const start = query.intervals[0]?.start ?? 0;
  const earliest = pieces.reduce(
    (time, { interval, minTime }) => Math.min(time, Math.max(interval.start, minTime)),
    Infinity,
  );
  const listsBuckets =
    query.queryType === "search"
      ? query.granularity.type === "all"
      : (query.queryType === "timeseries" || query.queryType === "topN") && !query.context.skipEmptyBuckets;
  return {
    bucketSpans: listsBuckets && "granularity" in query ? bucketSpans(query.granularity, pieces) : [],
    firstTime: query.queryType === "groupBy" || withRows(pieces).length === 0 ? start : earliest,
    unfinalized,
  };
}

/** A custom engine's code runs only on the actors. */
export const specOf = async (execution: Execution, query: ActorQuery): Promise<QuerySpec> =>
  querySpec(
    query,
    query.queryType === "custom"
      ? await execution.run("spec", { query: forActors(query) })
      : builtInEngine(query).spec(query),
  );

export const unfinalizedNames = (query: NativeQuery): string[] =>
  query.context.finalize === false && "aggregators" in query ? query.aggregators.map(({ name }) => name) : [];

/** The whole result, in chunks. */
export async function* finishQuery(
  execution: Execution,
  whole: ActorQuery,
  pieces: readonly QueryPiece[],
  { unfinalized, encoding }: { unfinalized: string[]; encoding: EarlyEncoding },
): AsyncGenerator<ResultRows | EncodedRows> {
  // First, so that a result with too many buckets is refused before any work is done.
  const facts = resultFacts(whole, pieces, unfinalized);
  const query = forActors(whole);
  const partials = new Partials(execution, query);
  partials.ending = { facts, encoding };
  await foldAcross(execution, query, await specOf(execution, whole), [...withRows(pieces).entries()], partials);
  if (partials.answer) yield partials.answer;
  else yield* finishPartials(execution, query, partials, { facts, encoding });
}

/** For a query whose result is one row. */
export async function onlyRow(execution: Execution, query: ActorQuery, pieces: readonly QueryPiece[]): Promise<Batch> {
  const { value } = await finishQuery(execution, query, pieces, { unfinalized: [], encoding: null }).next();
  return (value as ResultRows).batch;
}

function withDistinctsAsKeys(
  query: NativeQuery<"timeseries" | "topN" | "groupBy">,
  pieces: readonly QueryPiece[],
): ActorQuery {
  if (!query.aggregators.some(({ type }) => type === "distinctCount")) return query;
  const schemas = schemasOf(pieces);
  // A projection may hold the very sets that the query asks for.
  if (schemas.some(({ projections }) => projections.some(({ spec }) => spec.includes("distinctCount")))) return query;
  const typeOf = (name: string): ColumnType | undefined => {
    const types = new Set(schemas.flatMap(({ columns }) => columns.find((column) => column.name === name)?.type ?? []));
    return types.size === 1 ? [...types][0] : undefined;
  };
  return withDistinctKeys(query, typeOf);
}

function withSearchDimensions(query: NativeQuery<"search">, pieces: readonly QueryPiece[]): NativeQuery<"search"> {
  if (query.dimensions) return query;
  const others = new Set([TIME_COLUMN, ...pieces.flatMap(({ metrics }) => metrics())]);
  const names = columnNames(pieces).filter((name) => !others.has(name));
  return { ...query, dimensions: names.map((name) => parseDimension(name, "searchDimensions")) };
}

export function toActorQuery(
  { services }: Execution,
  query: AggregatingQuery | NativeQuery<"custom">,
  pieces: readonly QueryPiece[],
): ActorQuery {
  if (query.queryType === "custom") return { ...query, modulePath: services.engines.get(query.engine)! };
  return query.queryType === "search" ? withSearchDimensions(query, pieces) : withDistinctsAsKeys(query, pieces);
}

export async function* runAggregating(
  execution: Execution,
  given: AggregatingQuery | NativeQuery<"custom">,
  pieces: readonly QueryPiece[],
): AsyncGenerator<EncodedRows> {
  const query = toActorQuery(execution, given, pieces);
  const unfinalized = unfinalizedNames(query);
  const chunks = finishQuery(execution, query, pieces, { unfinalized, encoding: "native" });

  const encode = async (chunk: ResultRows | EncodedRows): Promise<EncodedRows> =>
    chunk instanceof Uint8Array
      ? chunk
      : execution.run(
          "encode",
          { query: forActors(query) as AggregatingQuery, rows: chunk },
          batchBuffers([chunk.batch]),
        );
  yield* mapAhead(execution, chunks, execution.services.processing.threads, encode);
}
