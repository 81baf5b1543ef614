// Runs a plan: its subqueries, whose rows go back to the planner, and then the stages whose rows are the answer.
import { batchBytes, cellReader, findColumn, ownBuffers } from "../../core/batch.ts";
import { resourceLimit } from "../../core/errors.ts";
import type { Value } from "../../core/values.ts";
import { CHUNK_ROWS, type EncodedRows } from "../../engine/engine.ts";
import { RESULT_FORMATS } from "../../engine/sql/formats.ts";
import type { Layout, SqlChunk, SqlRows } from "../../engine/sql/layout.ts";
import { MAX_BLOCK_ROWS } from "../../segment/write.ts";
import type { SqlPlan, Stage } from "../../sql/index.ts";
import { mapAhead, withExecution, type Execution, type QueryOptions, type QueryServices } from "../query/execution.ts";
import { resultChunks, resultRows } from "../query/rows.ts";
import { overTimeBounds } from "./time-bounds.ts";

/** A subquery's rows become values on the main loop, so this holds however high `maxSubqueryRows` is. */
const MAX_SUBQUERY_BYTES = 32 * 2 ** 20;
const CHUNK_BYTES = 4 * 2 ** 20;

export async function subqueryRows(
  execution: Execution,
  { query, outputs }: Stage,
  maxRows: number,
): Promise<Value[][]> {
  const rows: Value[][] = [];
  let bytes = 0;
  for await (const { batch, start, end } of resultRows(execution, await overTimeBounds(execution, query))) {
    if (rows.length + end - start > maxRows) {
      throw resourceLimit(`a subquery gives more than the limit of ${maxRows} rows (maxSubqueryRows in the context)`);
    }
    if ((bytes += batchBytes(batch)) > MAX_SUBQUERY_BYTES) {
      throw resourceLimit(`a subquery's rows are larger than the limit of ${MAX_SUBQUERY_BYTES / 2 ** 20} MiB`);
    }
    const cells = outputs.map((name) => findColumn(batch, name)).map((column) => column && cellReader(column.data));
    for (let row = start; row < end; row++) rows.push(cells.map((cell) => cell?.(row) ?? null));
  }
  return rows;
}

/** Gathers small batches, so that many tiny segments do not cost a task each. There is always a first chunk. */
async function* chunksOf(
  execution: Execution,
  stages: readonly Stage[],
  layout: Layout,
): AsyncGenerator<SqlChunk | EncodedRows> {
  let [parts, rows, bytes, isFirst] = [[] as SqlRows[], 0, 0, true];
  for (const { query, outputs } of stages) {
    // A SQL result has no elements to fill, so a scan's blocks come whole.
    const unbatched = query.queryType === "scan" ? { ...query, batchSize: MAX_BLOCK_ROWS } : query;
    const encoding = stages.length === 1 ? { layout, outputs } : null;
    for await (const chunk of resultChunks(execution, await overTimeBounds(execution, unbatched), encoding)) {
      if (chunk instanceof Uint8Array) return yield chunk;
      const { batch, start, end } = chunk;
      parts.push({ batch, start, end, outputs });
      [rows, bytes] = [rows + end - start, bytes + batchBytes(batch)];
      if (rows < CHUNK_ROWS && bytes < CHUNK_BYTES) continue;
      yield { layout, parts, isFirst };
      [parts, rows, bytes, isFirst] = [[], 0, 0, false];
    }
  }
  if (isFirst || parts.length > 0) yield { layout, parts, isFirst };
}

/** The whole response body. Nothing is yielded before the first rows, or the end, are known. */
export async function* runPlan(
  services: QueryServices,
  { plan, layout, maxSubqueryRows }: { plan: SqlPlan; layout: Layout; maxSubqueryRows: number },
  options: QueryOptions,
): AsyncGenerator<Uint8Array> {
  const steps = plan.stages();
  let step = steps.next();
  const isOneQuery = step.done && step.value.length <= 1;
  async function* answer(execution: Execution): AsyncGenerator<Uint8Array> {
    while (!step.done) step = steps.next(await subqueryRows(execution, step.value, maxSubqueryRows));
    const chunks = chunksOf(execution, step.value, layout);
    // Each of a scan's batches comes once, so it is handed over and not copied.
    const isScanned = step.value.every(({ query }) => query.queryType === "scan");
    yield* mapAhead(execution, chunks, services.processing.threads, async (chunk) =>
      chunk instanceof Uint8Array
        ? chunk
        : execution.run("encodeSql", chunk, isScanned ? ownBuffers(chunk.parts.map(({ batch }) => batch)) : []),
    );
  }
  try {
    yield* withExecution(services, options, isOneQuery ? [] : plan.tables, answer);
  } catch (error) {
    throw plan.locate(error);
  }
  yield Uint8Array.from(RESULT_FORMATS[layout.format].ending);
}
