// Runs a SQL plan: its subqueries, whose rows take their places in the plan, and then the stage that is the answer.
import { cellReader, findColumn } from "../../core/batch.ts";
import { resourceLimit } from "../../core/errors.ts";
import type { Value } from "../../core/values.ts";
import { openRows } from "../../engine/exchange/batch-ref.ts";
import type { Stage } from "../../plan/stage.ts";
import type { SqlPlan } from "../../sql/plan-types.ts";
import { Execution } from "../execution.ts";
import { stageBatches } from "../run-stage.ts";

/** A subquery's rows become values on the main loop, so they count against the query's memory at this many bytes a cell. */
const BYTES_PER_CELL = 32;

export async function subqueryRows(
  execution: Execution,
  stage: Stage<"rows" | "aggregate">,
  maxRows = Infinity,
): Promise<Value[][]> {
  const rows: Value[][] = [];
  const { budget } = execution.memory.shares;
  let bytes = 0;
  for await (const ref of stageBatches(execution, stage)) {
    if (rows.length + ref.rows > maxRows)
      throw resourceLimit(`a subquery gives more than the limit of ${maxRows} rows (maxSubqueryRows in the context)`);
    if ((bytes += ref.bytes + BYTES_PER_CELL * ref.rows * stage.sink.outputs.length) > Math.max(budget / 2, 2 ** 20))
      throw resourceLimit("a subquery's rows take more than half of the query's memory (processing.maxQueryMemory)");
    const { batch, start, end } = openRows((await execution.take([ref]))[0]!);
    const cells = stage.sink.outputs
      .map(({ name }) => findColumn(batch, name))
      .map((column) => column && cellReader(column.data));
    for (let row = start; row < end; row++) rows.push(cells.map((cell) => cell?.(row) ?? null));
  }
  return rows;
}

export type RunSubquery = (stage: Stage<"rows" | "aggregate">) => Promise<Value[][]>;

/** Runs the plan's subqueries, and gives the stage that is left. */
export async function lastStageOf(
  execution: Execution,
  plan: SqlPlan,
  runSubquery: RunSubquery = (stage) => subqueryRows(execution, stage),
): Promise<Stage<"rows" | "aggregate">> {
  await execution.useLookups(plan.lookups);
  const steps = plan.stages(execution.lookups);
  let step = steps.next();
  while (!step.done) step = steps.next(await runSubquery(step.value));
  return step.value;
}
