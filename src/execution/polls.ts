// Clients poll for schemas and time bounds, and each answer takes a pass over all of a table's segments. One that
// needed no segment depends on the catalog alone, so it is kept until the next commit.
import { LRUCache } from "lru-cache";
import type { Snapshot } from "../catalog/views.ts";
import { stringifyJson } from "../core/json.ts";
import type { EncodedRows } from "../engine/engine.ts";
import type { NativeQuery } from "../native/model.ts";
import type { Execution } from "./execution.ts";
import { needsHeaders } from "./segment-metadata.ts";

const MAX_ANSWERS = 256;

const kept = new WeakMap<Snapshot, LRUCache<string, EncodedRows[]>>();

export function isPoll(query: NativeQuery): boolean {
  if (query.dataSource.type !== "table" || query.filter) return false;
  if (query.queryType === "segmentMetadata") return query.merge && !needsHeaders(query);
  return query.queryType === "timeBoundary" || query.queryType === "dataSourceMetadata";
}

export async function* answerPoll(
  { snapshot, options: { stats } }: Execution,
  query: NativeQuery,
  answer: AsyncIterable<EncodedRows>,
): AsyncGenerator<EncodedRows> {
  const answers = kept.get(snapshot) ?? kept.set(snapshot, new LRUCache({ max: MAX_ANSWERS })).get(snapshot)!;
  const key = stringifyJson({ ...query, context: { ...query.context, queryId: null } });
  let chunks = answers.get(key);
  if (!chunks) {
    chunks = [];
    for await (const chunk of answer) chunks.push(chunk);
    if (stats.segments === 0) answers.set(key, chunks);
  }
  yield* chunks;
}
