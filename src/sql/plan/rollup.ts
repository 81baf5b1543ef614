// How a write's context changes its GROUP BY: sketches in place of estimates, and multi-value strings kept whole.
import { granularityToJson, NONE } from "../../core/granularity.ts";
import { fromNativeType, isSketch, isText } from "../../core/logical-types.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { aggregatorToJson, combiningAggregator, stateType } from "../../expression/aggregators/index.ts";
import { hashedLike } from "../../expression/aggregators/sketches.ts";
import { argsOf, columnExpr, type Expr } from "../../expression/ast.ts";
import { call } from "../../expression/build.ts";
import { mapInputs, projected, stateId, type Aggregation, type Plan } from "../../plan/logical.ts";
import type { TableColumn } from "../../plan/table.ts";
import { floorGranularity } from "../../plan/time-filters.ts";
import type { Rollup } from "../plan-types.ts";
import type { Relation } from "./relation.ts";

/** Aggregators whose result is their state. */
const ADDITIVE = /^(count|(long|float|double)(Sum|Min|Max))$/;
/** Aggregators whose state SQL's aggregate functions can merge. */
const STATEFUL = /^(cardinality|hyperUnique|HLLSketch\w+|thetaSketch|quantilesDoublesSketch|\w+(First|Last))$/;

function groupingOf(plan: Plan): Plan<"aggregate"> | undefined {
  if (plan.kind === "aggregate") return plan;
  const keepsColumns =
    plan.kind === "filter" || plan.kind === "sort" || plan.kind === "limit" || plan.kind === "project";
  return keepsColumns ? groupingOf(plan.input) : undefined;
}

/** What a column stands for, if a projection above the grouping computes it, as the one under a LIMIT does. */
function definitionOf(plan: Plan, expr: Expr): Expr {
  if (expr.kind !== "column" || plan.kind === "aggregate" || !("input" in plan)) return expr;
  const defined = plan.kind === "project" ? plan.columns.find(({ id }) => id === expr.name)?.expr : undefined;
  return definitionOf(plan.input, defined ?? expr);
}

/** The aggregation that the expression is the result of. An approximate count is a rounded estimate. */
function aggregationOf({ aggregations }: Plan<"aggregate">, expr: Expr): Aggregation | undefined {
  const estimate = argsOf(argsOf(expr, "cast")?.[0] ?? expr, "round");
  const result = estimate?.length === 1 ? estimate[0]! : expr;
  const found = aggregations.find(({ id }) => result.kind === "column" && result.name === id);
  return result === expr || (expr.type === "BIGINT" && /Sketch|hyperUnique/.test(found?.aggregator.type ?? ""))
    ? found
    : undefined;
}

/** Makes the aggregators whose sketches are stored hash as the `stored` columns of those names did. */
export function hashedAsStored({ plan, outputs }: Relation, stored: TableColumn[], storesStates: boolean): Relation {
  const grouping = groupingOf(plan);
  if (!grouping) return { plan, outputs };
  const aggregations = grouping.aggregations.map((aggregation) => {
    const output = outputs.find(
      ({ expr }) =>
        (storesStates || isSketch(expr.type)) && aggregationOf(grouping, definitionOf(plan, expr)) === aggregation,
    );
    const options = stored.find(({ name }) => name === output?.name)?.hashOptions;
    return output ? { ...aggregation, aggregator: hashedLike(aggregation.aggregator, options) } : aggregation;
  });
  const replaced = (node: Plan): Plan =>
    node === grouping ? { ...grouping, aggregations } : mapInputs(node, replaced);
  return { plan: replaced(plan), outputs };
}

/** Gives states in place of results. `rollup` is null unless every column is a key or a state, so that rows can merge. */
export function unfinalized({ plan, outputs }: Relation): { relation: Relation; rollup: Rollup | null } {
  const grouping = groupingOf(plan);
  if (!grouping) return { relation: { plan, outputs }, rollup: null };
  const aggregators: Rollup["aggregators"] = [];
  const stored = outputs.map(({ name, expr }) => {
    const { id, aggregator } = aggregationOf(grouping, definitionOf(plan, expr)) ?? {};
    if (!aggregator || name === TIME_COLUMN) return { name, expr };
    const isStateful = STATEFUL.test(aggregator.type);
    if (isStateful || ADDITIVE.test(aggregator.type))
      aggregators.push(aggregatorToJson(combiningAggregator({ ...aggregator, name })));
    const needsState = isStateful && !isSketch(expr.type);
    return { name, expr: needsState ? columnExpr(stateId(id!), fromNativeType(stateType(aggregator))) : expr };
  });
  const keyOf = (expr?: Expr) => grouping.keys.find(({ id }) => expr?.kind === "column" && expr.name === id)?.expr;
  const keys = outputs.filter(({ expr }) => expr.kind === "literal" || keyOf(expr));
  const time = keyOf(outputs.find(({ name }) => name === TIME_COLUMN)?.expr);
  const floor =
    time?.kind === "call" && floorGranularity({ ...time, args: time.args.with(0, columnExpr(TIME_COLUMN)) });
  const isRollup = !grouping.sets && aggregators.length > 0 && keys.length + aggregators.length === outputs.length;
  return {
    relation: { plan, outputs: stored },
    rollup: isRollup ? { aggregators, queryGranularity: granularityToJson(floor || NONE) } : null,
  };
}

/** Groups by each string's whole list of values, where GROUP BY would repeat a row for each of them. */
export function withoutUnnesting(given: Plan): Plan {
  const plan = mapInputs(given, withoutUnnesting);
  if (plan.kind !== "aggregate" || plan.sets) return plan;
  const listId = (id: string): string => `${id}:list`;
  const keys = plan.keys.map((key) =>
    isText(key.expr.type) ? { id: listId(key.id), expr: call("mv_to_array", "VARCHAR ARRAY", [key.expr]) } : key,
  );
  const strings = plan.keys
    .filter(({ expr }) => isText(expr.type))
    .map(({ id }) => ({ id, expr: call("array_to_mv", "VARCHAR", [columnExpr(listId(id), "VARCHAR ARRAY")]) }));
  return projected({ ...plan, keys }, strings);
}
