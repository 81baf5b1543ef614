// A multi-value string has the type of any other string, so only where it comes from tells the two apart.
import { isArray, isText } from "../core/logical-types.ts";
import { columnExpr, type Expr } from "../expression/ast.ts";
import { exprsIn, idsOf, inputsOf, ownIds, type Plan } from "./logical.ts";

/** What the node computes one of its own columns from. A key of a grouping has one value, and so has an element. */
function sourcesOf(plan: Plan, id: string): Expr[] {
  const isIt = (column: { id: string }): boolean => column.id === id;
  switch (plan.kind) {
    case "project":
      return [plan.columns.find(isIt)!.expr];
    case "union":
      return plan.columns.find(isIt)!.from.map((from) => columnExpr(from, "VARCHAR"));
    case "window":
      return exprsIn({ ...plan, partitionBy: [], orderBy: [], calls: plan.calls.filter(isIt) });
    case "aggregate":
      return exprsIn({ ...plan, keys: [], aggregations: plan.aggregations.filter(isIt) });
    default:
      return [];
  }
}

/** Whether the expression, over the plan's result, may be a string with several values or be mapped over one. */
export function mayBeMultiValue(plan: Plan, expr: Expr): boolean {
  if (expr.kind !== "column")
    return (
      "args" in expr &&
      !isArray(expr.type) &&
      ((expr.kind === "call" && expr.name === "array_to_mv") || expr.args.some((arg) => mayBeMultiValue(plan, arg)))
    );
  const { name: id, type } = expr;
  if (!isText(type) || !idsOf(plan).has(id)) return false;
  if (plan.kind === "scan" || plan.kind === "values" || plan.kind === "external")
    return plan.columns.some((column) => column.id === id && column.multiValue);
  const sources = ownIds(plan).includes(id) ? sourcesOf(plan, id) : [expr];
  return sources.some((source) => inputsOf(plan).some((input) => mayBeMultiValue(input, source)));
}
