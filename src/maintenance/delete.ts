import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { partsIn, without } from "../catalog/intervals.ts";
import { invalidInput } from "../core/errors.ts";
import { ETERNITY, overlaps, type Interval } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";
import { TIME_COLUMN } from "../core/types.ts";
import { atField, suggestion, validate } from "../core/validation.ts";
import type { Execution } from "../execution/execution.ts";
import { planText, type SqlText } from "../execution/sql/index.ts";
import { typedParameters } from "../execution/sql/parameters.ts";
import { parseSqlRequest } from "../execution/sql/request.ts";
import { lastStageOf } from "../execution/sql/run.ts";
import { conjuncts, exprColumns, type Filter } from "../expression/ast.ts";
import { allOf, call, not } from "../expression/build.ts";
import { parseFilter, timeFilter } from "../expression/filters/index.ts";
import { lookupsIn } from "../expression/lookups.ts";
import type { NativeQuery } from "../native/model.ts";
import { parseQuery } from "../native/parse/index.ts";
import { planNative } from "../native/plan.ts";
import type { Stage } from "../plan/stage.ts";
import type { SqlPlan } from "../sql/plan-types.ts";
import { dataSourceName, intervalField, requestSchema, type MaintenanceKind } from "./kind.ts";
import { inputsIn, totalRows, type RewriteInput } from "./rewrite-inputs.ts";
import { countRows, type RowChoice } from "./rewrite-rows.ts";
import { rewriteUnit, type RewriteContext } from "./rewrite-unit.ts";
import { mapSome, readShape, runRewrite, type RewriteReport, type RewriteServices } from "./rewrite.ts";

// Which rows a delete removes.

/** The rows in `intervals` that the choice selects. */
type Condition = RowChoice & { intervals: Interval[] };

/** A bare condition, or a whole DELETE statement. */
type SqlCondition = { where: string; parameters: SqlText["parameters"] } | { statement: SqlText };

/** A plain `not` would also leave out the rows for which the condition is unknown. */
function otherRows({ filter, intervals, ...choice }: Condition): RowChoice {
  const matches = allOf([timeFilter(intervals), ...conjuncts(filter)]);
  return { ...choice, filter: not(call("istrue", "BOOLEAN", [matches])) };
}

/** What a scan of one table selects, or undefined if the stage does more than that. */
function conditionOf({ source, sink, filter, virtualColumns }: Stage, dataSource: string): Condition | undefined {
  const isPlain = sink.kind === "rows" && sink.limit === Infinity && sink.offset + sink.orderBy.length === 0;
  if (!isPlain || source.kind !== "table" || !isDeepStrictEqual(source.tables, [dataSource])) return undefined;
  return { filter, virtualColumns, sparseColumns: source.sparseColumns, intervals: source.intervals };
}

/** A query reads a missing column as null, so `misspelt IS NULL` would hold for every row. */
async function nativeCondition(execution: Execution, dataSource: string, filter: Filter): Promise<Condition> {
  const { snapshot, lookups } = execution;
  await execution.useLookups(lookupsIn(filter));
  const names = snapshot.describe([dataSource]).map(({ name }) => name);
  const missing = exprColumns(filter).find((name) => !names.includes(name));
  if (missing !== undefined)
    throw invalidInput(`filter: there is no column ${JSON.stringify(missing)}${suggestion(missing, names)}`);
  const scan = parseQuery({
    queryType: "scan",
    dataSource,
    intervals: formatInterval(ETERNITY),
    columns: [TIME_COLUMN],
  });
  return conditionOf(planNative({ ...(scan as NativeQuery<"scan">), filter }, snapshot, lookups).stage, dataSource)!;
}

/** Runs the subqueries of a scan of the rows to delete, and takes that scan's condition. */
async function plannedCondition(execution: Execution, dataSource: string, plan: SqlPlan): Promise<Condition> {
  const stage = await lastStageOf(execution, plan);
  const condition = conditionOf(stage, dataSource);
  if (condition) return condition;
  if (stage.source.kind === "join")
    throw invalidInput(
      "a delete cannot run a subquery that needs a join, such as one that refers to the row that is tested, IN of " +
        "several columns, or a comparison with ANY or ALL. Use IN of one column, compare with a subquery's MIN or MAX, " +
        "or REPLACE the table",
    );
  throw invalidInput("where: expected a condition, with no clause after it");
}

function sqlCondition(execution: Execution, dataSource: string, sql: SqlCondition): Promise<Condition> {
  if ("statement" in sql) return plannedCondition(execution, dataSource, planText(execution.services, sql.statement));
  const query = `SELECT ${TIME_COLUMN} FROM "${dataSource.replaceAll('"', '""')}" WHERE\n${sql.where}`;
  const plan = atField("where", () => planText(execution.services, { query, parameters: sql.parameters, context: {} }));
  return plannedCondition(execution, dataSource, plan);
}

export type DeleteRequest = { type: "delete"; dataSource: string; interval: Interval; dryRun: boolean } & (
  { filter: Filter } | SqlCondition
);

/** The report omits the condition, because reports are kept and the condition may name the data to be erased. */
export type DeleteReport = { type: "delete"; rowsDeleted: number } & RewriteReport;

const schema = requestSchema("delete", {
  dataSource: dataSourceName,
  interval: intervalField,
  filter: z.unknown().optional(),
  where: z.string().optional(),
  parameters: z.array(z.unknown()).default([]),
});

function parse(input: unknown): DeleteRequest {
  const { filter, where, parameters, ...request } = validate(schema, input, "");
  if ((filter === undefined) === (where === undefined))
    throw invalidInput("a delete needs either filter, a native filter, or where, a SQL condition");

  if (where !== undefined) {
    const typed = typedParameters(parameters);
    return { ...request, where, parameters: parseSqlRequest({ query: where, parameters: typed }).parameters };
  }
  if (parameters.length > 0) throw invalidInput("parameters: apply only with where");
  return { ...request, filter: parseFilter(filter, "filter") };
}

async function requestedCondition(
  { execution, dataSource }: RewriteContext,
  request: DeleteRequest,
): Promise<Condition> {
  const condition =
    "filter" in request
      ? await nativeCondition(execution, dataSource, request.filter)
      : await sqlCondition(execution, dataSource, request);
  return { ...condition, intervals: partsIn(request.interval, condition.intervals) };
}

/**
 * Returns how many visible rows match and, unless this is a dry run, what is left of a segment that has a match. Rows that
 * a drop or a replace has hidden count as a match too: a vacuum cannot erase them while the rest of their segment is in use.
 */
async function deleteFrom(
  context: RewriteContext,
  input: RewriteInput,
  condition: Condition,
  dryRun: boolean,
): Promise<{ rows: number; hasMatch: boolean; rest: RewriteInput[] }> {
  const rows = await countRows(context.execution, input, condition);
  const hidden = { ...input, visible: without([input.segment.interval], input.visible) };
  const hasMatch = rows > 0 || (await countRows(context.execution, hidden, condition)) > 0;
  if (dryRun || !hasMatch || rows === input.segment.rows) return { rows, hasMatch, rest: [] };
  const rest = await rewriteUnit(context, {
    inputs: [input],
    shape: await readShape(context, input),
    granularity: null,
    maxRowsPerSegment: input.segment.rows,
    kept: otherRows(condition),
    rowsLeftOut: rows,
  });
  return { rows, hasMatch, rest };
}

export const deleteRows: MaintenanceKind<DeleteRequest, DeleteReport, RewriteServices> = {
  parse,

  async run(services, request, options) {
    const { type, dataSource, interval, dryRun } = request;
    let rowsDeleted = 0;
    const report = await runRewrite(services, request, options, async (context) => {
      const inputs = inputsIn(services.catalog, dataSource, ETERNITY).filter(({ segment }) =>
        overlaps(segment.interval, interval),
      );
      const condition = await requestedCondition(context, request);
      const total = totalRows(inputs);
      let done = 0;
      options.onProgress(done, total);
      const results = await mapSome(context, inputs, async (input) => {
        const result = await deleteFrom(context, input, condition, dryRun);
        rowsDeleted += result.rows;
        options.onProgress((done += input.segment.rows), total);
        return result;
      });
      const remove = inputs.filter((_, index) => results[index]!.hasMatch);
      return { remove, add: results.flatMap(({ rest }) => rest), scope: interval };
    });
    return { type, ...report, rowsDeleted };
  },
};
