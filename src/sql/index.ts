// From SQL text to stages. Nothing here reads data.
import { ThawError } from "../core/errors.ts";
import { stringifyJson } from "../core/json.ts";
import { nativeType, reportedType } from "../core/logical-types.ts";
import type { Value } from "../core/values.ts";
import { text } from "../expression/ast.ts";
import { stageJson } from "../native/print-stage.ts";
import { buildStages } from "../plan/build-stages.ts";
import type { QueryContext } from "../plan/context.ts";
import { limited, ONE_ROW, type Query } from "../plan/logical.ts";
import type { SharedStages } from "../plan/pipeline.ts";
import { optimize, withSubqueryResults } from "../plan/rules/index.ts";
import { isPassThrough, type Stage } from "../plan/stage.ts";
import { withEmptyArrayShown } from "./functions/array.ts";
import { readOptions, type Options } from "./options.ts";
import type { SqlEnvironment, SqlPlan } from "./plan-types.ts";
import { planInsert } from "./plan/insert.ts";
import { Planner } from "./plan/planner.ts";
import { queryOf, type Relation } from "./plan/relation.ts";
import { resultOf, type Subquery } from "./plan/subqueries.ts";
import type { Name, Statement } from "./syntax/ast.ts";
import { description } from "./syntax/inspections.ts";
import { parseStatement } from "./syntax/statements.ts";
import type { LookupTables } from "../expression/lookups.ts";

/** Druid's clients are told whether it was parsing that failed. */
function parse(source: string): Statement {
  try {
    return parseStatement(source);
  } catch (error) {
    if (!(error instanceof ThawError)) throw error;
    throw new ThawError(error.code, error.message, { details: { ...error.details, stage: "parse" } });
  }
}

/** A value of SET is what it would be in the request's JSON. */
function contextAfter(settings: Statement["settings"], environment: SqlEnvironment): Record<string, unknown> {
  if (settings.length === 0) return environment.context;
  const planner = new Planner(environment, readOptions({}, environment.now));
  const entries = settings.map(({ key, value }) => [key, planner.json(value, "the value of SET")] as const);
  return { ...environment.context, ...Object.fromEntries(entries) };
}

/** A union that is all of a query is listed as its branches. */
const branchesOf = (stage: Stage<"rows" | "aggregate">): Stage[] =>
  stage.source.kind === "exchange" && isPassThrough(stage) && stage.sink.limit === Infinity && stage.sink.offset === 0
    ? stage.source.inputs
    : [stage];

/** Druid's three columns. Subqueries are not run: each is listed first, under the name that later queries use for it. */
function explanation(planner: Planner, relation: Relation, options: Options, write: SqlPlan["write"]): Relation {
  const describe = (query: Query, names: string[], subquery?: string): object[] => {
    const stage = buildStages(optimize(query, options.context), options.context);
    const columns = stage.sink.outputs.map(({ name }) => name);
    return branchesOf(stage).map((branch) => ({
      subquery,
      query: stageJson(branch, options.usesLegacyFilters, options.nativeContext),
      signature: columns.map((name, index) => ({ name, type: nativeType(query.outputs[index]!.type) })),
      columnMappings: columns.map((queryColumn, index) => ({ queryColumn, outputColumn: names[index] ?? queryColumn })),
    }));
  };
  const cells = {
    PLAN: [
      ...planner.subqueries.flatMap(({ query }, index) => describe(query, [], `$subquery${index}`)),
      ...describe(
        queryOf(relation),
        relation.outputs.map(({ name }) => name),
      ),
    ],
    RESOURCES: [...planner.tables].sort().map((name) => ({ name, type: "DATASOURCE" })),
    ATTRIBUTES: { statementType: write?.kind ?? "SELECT", targetDataSource: write?.dataSource },
  };
  return {
    plan: ONE_ROW,
    outputs: Object.entries(cells).map(([name, cell]) => ({ name, expr: text(stringifyJson(cell)) })),
  };
}

function* stagesAfter(
  subqueries: Subquery[],
  main: Query,
  context: QueryContext,
  lookups?: LookupTables,
): ReturnType<SqlPlan["stages"]> {
  const [results, shared]: [Value[][][], SharedStages] = [[], new Map()];
  const stageOf = (query: Query): Stage<"rows" | "aggregate"> => {
    const known = withSubqueryResults(query, (node) => resultOf(subqueries[node.index]!, node, results[node.index]!));
    return buildStages(optimize(known, context, lookups), context, shared);
  };
  for (const { query } of subqueries) results.push(yield stageOf(query));
  return stageOf(main);
}

/** The table that the text writes to. Undefined for a query. Throws if the text of a write cannot be parsed. */
export function writeTarget(source: string): Name | undefined {
  // Most queries have none of these words, and so are not parsed twice.
  if (!/\b(INTO|DELETE)\b/i.test(source)) return undefined;
  const { write, explain } = parse(source);
  return explain ? undefined : write?.target;
}

/** The rows that the statement returns, stores or deletes. */
function planRows(
  { query, write, describe }: Statement,
  planner: Planner,
  options: Options,
  environment: SqlEnvironment,
) {
  const { plan, outputs } = planner.plan(query);
  if (describe) return { relation: planner.plan(description(outputs, query.at)) };
  if (write?.kind === "DELETE")
    return {
      relation: { plan, outputs: outputs.slice(0, 1) },
      write: { kind: write.kind, dataSource: write.target.text },
    };
  if (write) {
    const stored = environment.findTable("druid", write.target.text)?.columns ?? [];
    return planInsert(write, { plan, outputs, at: query.at }, planner, {
      ...options,
      given: environment.context,
      stored,
    });
  }
  const shown = outputs.map(({ name, expr }) => ({ name, expr: withEmptyArrayShown(expr) }));
  return { relation: { plan: limited(plan, options.outerLimit), outputs: shown } };
}

export function planSql(source: string, environment: SqlEnvironment): SqlPlan {
  const statement = parse(source);
  const context = contextAfter(statement.settings, environment);
  const options = readOptions(context, environment.now);
  const planner = new Planner({ ...environment, context }, options);
  const { relation: asked, write } = planRows(statement, planner, options, { ...environment, context });
  const [relation, subqueries] = statement.explain
    ? [explanation(planner, asked, options, write), []]
    : [asked, statement.describe ? [] : planner.subqueries];
  const stages: SqlPlan["stages"] = (lookups) => stagesAfter(subqueries, queryOf(relation), options.context, lookups);
  let onlyStage: Stage<"rows" | "aggregate"> | undefined;
  return {
    write: statement.explain ? undefined : write,
    columns: relation.outputs.map(({ name, expr }) => ({
      name,
      sqlType: reportedType(expr.type),
      type: nativeType(expr.type),
    })),
    context,
    queryContext: options.context,
    lookups: statement.explain ? [] : planner.lookups,
    *stages(lookups) {
      // Without rows or entries to put in, every run of the plan has the same stage.
      return subqueries.length > 0 || lookups?.size ? yield* stages(lookups) : (onlyStage ??= yield* stages(lookups));
    },
    locate: (error) => planner.failureSites.locate(error),
  };
}
