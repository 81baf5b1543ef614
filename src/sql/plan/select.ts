// One SELECT, added to the relation of its FROM clause.
import { isSketch } from "../../core/logical-types.ts";
import { TRUE, type Expr } from "../../expression/ast.ts";
import { isSameExpr } from "../../expression/build.ts";
import { sorted } from "../../plan/logical.ts";
import { errorAt } from "../errors.ts";
import { node, type Expression, type GroupItem, type OrderItem, type Select } from "../syntax/ast.ts";
import { bind, bindCondition, type Scope } from "./bind.ts";
import { Groups } from "./grouping.ts";
import { Columns } from "./names.ts";
import { orderings } from "./ordering.ts";
import { distinct, type Output, type Relation } from "./relation.ts";
import {
  expandItems,
  expressionsOf,
  hasAggregate,
  hasWindow,
  referencedItem,
  withAliases,
  type Item,
} from "./select-list.ts";
import { whereTrue, withInputJoins, withJoins } from "./subquery-joins.ts";
import { Windows } from "./windows.ts";

function sortExpr(expression: Expression, items: Item[], outputs: Output[], scope: Scope): Expr {
  const index = referencedItem(expression, items, (a, b) => isSameExpr(outputs[a]!.expr, outputs[b]!.expr));
  return index === undefined ? bind(expression, scope) : outputs[index]!.expr;
}

/** Sorts by exprs that are among the outputs of `before`, which became those of `after`. */
function orderDistinct(before: Output[], after: Output[], expr: Expr, { expression }: OrderItem): Expr {
  const index = before.findIndex((output) => isSameExpr(output.expr, expr));
  if (index < 0)
    throw errorAt(expression.at, "with SELECT DISTINCT, an ORDER BY expression must be in the SELECT list");
  return after[index]!.expr;
}

function isAggregating({ groupBy, having, qualify, windows }: Select, items: Item[], orderBy: OrderItem[]): boolean {
  const expressions = [...items, ...orderBy].map(({ expression }) => expression);
  const all = [...expressions, ...(qualify ? [qualify] : []), ...windows.flatMap(({ spec }) => expressionsOf(spec))];
  return groupBy !== null || having !== null || all.some(hasAggregate);
}

function groupItems({ groupBy }: Select, items: Item[]): GroupItem[] {
  if (groupBy !== "all") return groupBy ?? [];
  // A constant is no key: beside aggregates alone, it must not take away the one row that they give over no rows.
  const isConstant = ({ kind, args }: Expression): boolean =>
    kind !== "name" && kind !== "expanded" && kind !== "subquery" && args.every(isConstant);
  const hasAnyAggregate = items.some(({ expression }) => hasAggregate(expression));
  const expressions = items.flatMap(({ expression: own }, index) =>
    hasAggregate(own) || hasWindow(own) || (hasAnyAggregate && isConstant(own))
      ? []
      : node("number", own.at, { digits: String(index + 1) }),
  );
  return [{ kind: "list", expressions }];
}

export function planSelect(
  select: Select,
  orderBy: OrderItem[],
  from: Relation,
  scopeOver: (columns: Columns) => Scope,
): Relation {
  const columns = new Columns(from.outputs);
  const rows = scopeOver(columns);
  const { binding } = rows;
  const condition = (clause: Expression | null, scope: Scope, name: string): Expr =>
    clause ? bindCondition(clause, scope, name) : TRUE;
  let plan = whereTrue(from.plan, condition(select.where, rows, "WHERE"), binding);

  const items = expandItems(select.items, columns);
  const groups = isAggregating(select, items, orderBy)
    ? new Groups(groupItems(select, items), select.at, items, columns, rows)
    : null;
  const grouped = groups?.scope ?? rows;
  const windows = new Windows(select.windows, grouped);
  // After GROUP BY, a name that is not grouped by may be an alias.
  const withItsAliases = (scope: Scope): Scope => withAliases(scope, items, (name) => !groups && columns.has(name));
  let outputs: Output[] = items.map(({ name, expression }) => ({ name, expr: bind(expression, windows.scope) }));
  const having = condition(select.having, withItsAliases(grouped), "HAVING");
  const later = withItsAliases(windows.scope);
  const qualify = condition(select.qualify, later, "QUALIFY");
  let sortExprs = orderBy.map(({ expression }) => sortExpr(expression, items, outputs, later));

  if (groups) plan = whereTrue(withInputJoins(groups.over(plan), binding), having, binding);
  for (const window of windows.nodes) plan = withInputJoins({ ...window, input: plan }, binding);
  plan = withJoins(whereTrue(plan, qualify, binding), [...outputs.map(({ expr }) => expr), ...sortExprs], binding);

  if (select.distinct) {
    const sketch = outputs.find(({ expr }) => isSketch(expr.type));
    if (sketch) throw errorAt(select.at, `SELECT DISTINCT cannot compare values of ${sketch.expr.type}`);
    const before = outputs;
    ({ plan, outputs } = distinct({ plan, outputs }, binding.newId));
    sortExprs = sortExprs.map((expr, i) => orderDistinct(before, outputs, expr, orderBy[i]!));
  }
  return {
    plan: sorted(
      plan,
      sortExprs.flatMap((expr, i) => orderings(expr, orderBy[i]!)),
    ),
    outputs,
  };
}
