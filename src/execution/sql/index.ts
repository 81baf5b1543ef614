// From the body of a request to Druid's SQL API to the body of its response.
import { invalidInput } from "../../core/errors.ts";
import { RESULT_FORMATS } from "../../engine/sql/formats.ts";
import type { SqlColumn } from "../../plan/response.ts";
import { planSql } from "../../sql/index.ts";
import type { SqlEnvironment, SqlPlan } from "../../sql/plan-types.ts";
import { Execution, withExecution, type QueryServices } from "../execution.ts";
import { respond } from "../respond.ts";
import type { PreparedQuery } from "../run.ts";
import { cachedPlan } from "./plan-cache.ts";
import { layoutOf, parseSqlContext, parseSqlRequest, type SqlRequest } from "./request.ts";
import { lastStageOf, subqueryRows } from "./run.ts";
import { sqlTables } from "./tables.ts";

export type PreparedSql = PreparedQuery & {
  /** The context's `sqlQueryId`. */
  id: string | undefined;
  /** With the names that they have in the response. */
  columns: SqlColumn[];
  contentType: string;
  hasHeader: boolean;
};

export type SqlText = Pick<SqlEnvironment, "parameters" | "context"> & { query: string };

function environmentOf(
  { catalog, external, ...node }: QueryServices,
  { parameters, context }: SqlText,
): SqlEnvironment {
  const now = Date.now();
  const checkExternal = context.readOnly ? undefined : external?.check;
  return { parameters, context, now: () => now, checkExternal, ...sqlTables(catalog, now, node) };
}

/** Plans against the catalog as it is at this moment. */
export const planText = (services: QueryServices, text: SqlText): SqlPlan =>
  planSql(text.query, environmentOf(services, text));

function planRequest(request: SqlRequest, environment: SqlEnvironment) {
  const plan = planSql(request.query, environment);
  if (plan.write)
    throw invalidInput(
      `${plan.write.kind} writes, so it cannot run as a query; send it to POST /druid/v2/sql/task, or run it with thaw sql`,
    );
  const sqlContext = parseSqlContext(plan.context);
  return { plan, sqlContext, layout: layoutOf(request, plan.columns, sqlContext) };
}

/**
 * Throws for a bad request or bad SQL, and reads no segment. Its run gives the whole response body: nothing before the
 * first rows or the end are known, and in a format of lines only whole lines.
 */
export function prepareSql(services: QueryServices, input: unknown): PreparedSql {
  const request = parseSqlRequest(input);
  const [{ catalog }, environment] = [services, environmentOf(services, request)];
  const { plan, sqlContext, layout } = cachedPlan(catalog, request, environment, (own) => planRequest(request, own));
  const snapshot = catalog.snapshot();
  async function* answer(execution: Execution): AsyncGenerator<Uint8Array> {
    const stage = await lastStageOf(execution, plan, (subquery) =>
      subqueryRows(execution, subquery, sqlContext.maxSubqueryRows),
    );
    yield* respond(execution, stage, { kind: "sql", layout, columns: stage.sink.outputs.map(({ name }) => name) });
  }
  return {
    id: sqlContext.sqlQueryId,
    context: plan.queryContext,
    snapshot,
    columns: layout.columns,
    contentType: RESULT_FORMATS[layout.format].contentType,
    hasHeader: layout.header !== null,
    lastStage: (execution, runSubquery) => lastStageOf(execution, plan, runSubquery),
    async *run(options) {
      try {
        yield* withExecution(services, options, { snapshot, maxQueryMemory: plan.queryContext.maxQueryMemory }, answer);
      } catch (error) {
        throw plan.locate(error);
      }
      yield Uint8Array.from(RESULT_FORMATS[layout.format].ending);
    },
  };
}
