// CASE and COALESCE compute an argument only for the rows that need it, so it cannot fail on the others. A subquery that
// becomes a join is computed before the expression around it, and must be told which rows those are: its guard.
import { mapAggregator } from "../../expression/aggregators/index.ts";
import type { Aggregator } from "../../expression/aggregators/model.ts";
import { exprColumns, FALSE, TRUE, type Expr } from "../../expression/ast.ts";
import { anyOf, call } from "../../expression/build.ts";
import { guarded } from "../../plan/decorrelate.ts";
import { exprsIn, type Plan } from "../../plan/logical.ts";

/** The conditions, to be tested in turn, under any of which the expression leaves an argument uncomputed. */
function skipsOf(expr: Expr, index: number): Expr[] {
  if (expr.kind !== "call") return [];
  const { name, args } = expr;
  if (name === "nvl" || name === "coalesce")
    return args.slice(0, index).map((arg) => call("notnull", "BOOLEAN", [arg]));
  if (name !== "case_searched") return [];
  const isResult = index % 2 === 1;
  const earlier = args.slice(0, isResult ? index - 1 : index).filter((_, at) => at % 2 === 0);
  return isResult ? [...earlier, call("nottrue", "BOOLEAN", [args[index - 1]!])] : earlier;
}

const unless = (skips: Expr[]): Expr =>
  skips.length === 0 ? TRUE : call("case_searched", "BOOLEAN", [...skips.flatMap((skip) => [skip, FALSE]), TRUE]);

/** The guard of each wanted column that the expressions read. Of wanted columns, a guard reads only those listed before it. */
export function guardsIn(exprs: readonly Expr[], isWanted: (id: string) => boolean): [id: string, guard: Expr][] {
  const skipsAtEachUse = new Map<string, Expr[][]>();
  function visit(expr: Expr, skips: Expr[]): void {
    const ids = exprColumns(expr).filter(isWanted);
    if ("args" in expr && ids.length > 0)
      for (const [index, arg] of expr.args.entries()) visit(arg, [...skips, ...skipsOf(expr, index)]);
    else for (const id of ids) skipsAtEachUse.set(id, [...(skipsAtEachUse.get(id) ?? []), skips]);
  }
  for (const expr of exprs) visit(expr, []);

  const unknown = new Set(skipsAtEachUse.keys());
  const canBeTested = (skip: Expr): boolean => !exprColumns(skip).some((id) => unknown.has(id));
  return [...skipsAtEachUse].map(([id, uses]) => {
    const guard = anyOf(uses.map((skips) => unless(skips.filter(canBeTested))));
    unknown.delete(id);
    return [id, guard];
  });
}

/** The node's expressions, with each aggregate's FILTER written around its inputs. `SUM(CASE …)` has such a filter too. */
export function guardedReads(plan: Plan): Expr[] {
  function inFilter<T extends { aggregator: Aggregator }>(item: T): T {
    const { filter } = item.aggregator;
    const change = (input: Expr): Expr => (!filter || input === filter ? input : guarded(input, filter));
    return { ...item, aggregator: mapAggregator(item.aggregator, change) };
  }
  if (plan.kind === "aggregate") return exprsIn({ ...plan, aggregations: plan.aggregations.map(inFilter) });
  if (plan.kind !== "window") return exprsIn(plan);
  return exprsIn({ ...plan, calls: plan.calls.map((own) => (own.kind === "aggregate" ? inFilter(own) : own)) });
}
