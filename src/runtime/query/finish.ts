// From a query's partial results to its final rows.
import type { EncodedRows, ResultFacts, ResultRows } from "../../engine/engine.ts";
import { builtInEngine, keysOfRounds, type ActorQuery } from "../../engine/engines.ts";
import { transferablesOf } from "../../engine/merging/parcels.ts";
import type { Ending } from "../../engine/shard.ts";
import { eachAhead, type Execution } from "./execution.ts";
import { Partials } from "./partials.ts";
import { sortInRanges } from "./sorting.ts";

async function nextRound(
  execution: Execution,
  query: ActorQuery,
  from: Partials,
  facts: ResultFacts,
): Promise<Partials> {
  const { round } = from;
  const next = new Partials(execution, query, round + 1);
  await eachAhead(execution, from.disjointLoads(), async (parcels) => {
    const given = { query, round, parcels, facts, dividing: next.dividing };
    await next.addParcels(await execution.run("advance", given, transferablesOf(parcels)));
  });
  return next;
}

/** Rounds run on every actor for as long as the results are large. Then one task does the rest. */
export async function* finishPartials(
  execution: Execution,
  query: ActorQuery,
  collected: Partials,
  { facts, encoding }: Ending,
): AsyncGenerator<ResultRows | EncodedRows> {
  let partials = collected;
  if (!partials.isSmall && query.queryType !== "custom") {
    const engine = builtInEngine(query);
    const lastRound = keysOfRounds(query).length - 1;
    while (!partials.isSmall && partials.round < lastRound)
      partials = await nextRound(execution, query, partials, facts);
    if (!partials.isSmall && engine.ordering) {
      const all = { parcels: partials.takeAll(), window: engine.ordering(query).window };
      return yield* sortInRanges(execution, query, all, facts);
    }
  }
  const [round, parcels] = [partials.round, partials.takeAll()];
  yield* await execution.run("finish", { query, round, parcels, facts, encoding }, transferablesOf(parcels));
}
