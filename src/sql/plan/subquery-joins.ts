// Subqueries that cannot run before the query around them, because they read its columns, and those whose rows would
// make no simple list. Each becomes a column that a join adds. The join is put in the plan just below the column's reader.
import type { LogicalType } from "../../core/logical-types.ts";
import { partitioned } from "../../core/search.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import {
  argsOf,
  columnExpr,
  conjuncts,
  exprColumns,
  FALSE,
  TRUE,
  truth,
  valueOf,
  type Expr,
} from "../../expression/ast.ts";
import { allOf, anyOf, call, comparison, isNull, not } from "../../expression/build.ts";
import { dependentJoin, freeColumns, guarded } from "../../plan/decorrelate.ts";
import { filtered, joined, mapInputs, projected, type Plan } from "../../plan/logical.ts";
import { mayBeMultiValue } from "../../plan/multi-value.ts";
import { compare } from "../conditions.ts";
import type { Expression } from "../syntax/ast.ts";
import type { Binding } from "./bind.ts";
import { guardedReads, guardsIn } from "./guards.ts";
import { computed, type Relation } from "./relation.ts";
import { TOO_MANY_ROWS } from "./subqueries.ts";

/** The plan with the joins that these expressions still need. */
export function withJoins(plan: Plan, exprs: readonly Expr[], binding: Binding): Plan {
  const { pendingJoins } = binding;
  if (pendingJoins.size === 0) return plan;
  return guardsIn(exprs, (id) => pendingJoins.has(id)).reduce((rows, [id, guard]) => {
    const pending = pendingJoins.get(id);
    pendingJoins.delete(id);
    // A condition on a multi-value string holds for some of a row's values, and so cannot say whether to skip the row.
    return pending?.join(withJoins(rows, pending.reads, binding), mayBeMultiValue(rows, guard) ? TRUE : guard) ?? rows;
  }, plan);
}

export const withInputJoins = (plan: Plan, binding: Binding): Plan =>
  mapInputs(plan, (input) => withJoins(input, guardedReads(plan), binding));

export const needsJoin = (expr: Expr, { pendingJoins }: Binding): boolean =>
  pendingJoins.size > 0 && exprColumns(expr).some((id) => pendingJoins.has(id));

/** A filter drops a row whether its condition is false or unknown, so the difference need not be computed. */
function withoutUnknown(condition: Expr, isNegated = false): Expr {
  const [parts, [negated] = []] = [argsOf(condition, "&&") ?? argsOf(condition, "||"), argsOf(condition, "!")];
  if (negated) return withoutUnknown(negated, !isNegated);
  if (parts)
    return (!!argsOf(condition, "&&") === isNegated ? anyOf : allOf)(
      parts.map((part) => withoutUnknown(part, isNegated)),
    );
  return valueOf(condition) === null ? FALSE : isNegated ? not(condition) : condition;
}

/** The rows for which the condition is true. The parts that need no join come first, so that fewer rows are joined. */
export function whereTrue(plan: Plan, condition: Expr, binding: Binding): Plan {
  const [joining, plain] = partitioned(conjuncts(condition), (part) => needsJoin(part, binding));
  return joining
    .flatMap((part) => conjuncts(withoutUnknown(part)))
    .reduce((rows, part) => filtered(withJoins(rows, [part], binding), part), filtered(plan, allOf(plain)));
}

/** The columns of outer queries that the subquery reads. ARRAY_AGG reads the time by its name, and not by an id. */
export const outerColumns = ({ plan, outputs }: Relation): Expr[] =>
  freeColumns(
    projected(
      plan,
      outputs.map(({ expr }) => ({ id: "", expr })),
    ),
  ).filter(({ name }) => name !== TIME_COLUMN);

/** The rows without what cannot change whether there are any. */
function anyRows(plan: Plan): Plan {
  const isIdle =
    plan.kind === "sort" || plan.kind === "project" || (plan.kind === "limit" && plan.limit > 0 && plan.offset === 0);
  return isIdle ? anyRows(plan.input) : plan;
}

/** The expression that stands for the subquery. `subject` is what IN looks for. */
export function subqueryJoin(
  { use, operator = "==", at }: Expression<"subquery">,
  relation: Relation,
  subject: Expr[],
  binding: Binding,
): Expr {
  const { newId, settings } = binding;
  const reads = [...subject, ...outerColumns(relation)];
  const pending = (type: LogicalType, join: (rows: Plan, id: string, guard: Expr) => Plan): Expr => {
    const id = newId(use);
    binding.pendingJoins.set(id, { reads, join: (rows, guard) => join(rows, id, guard) });
    return columnExpr(id, type);
  };
  const exists = (plan: Plan, condition: Expr): Expr =>
    pending("BOOLEAN", (rows, markId, guard) =>
      dependentJoin({ ...joined(rows, plan, "mark", condition), markId }, newId, guard),
    );
  if (use === "exists") return exists(anyRows(relation.plan), TRUE);
  if (use === "value") {
    // An aggregate without GROUP BY always has its one row, so its output can be computed after the join.
    const isOneRow = relation.plan.kind === "aggregate" && relation.plan.keys.length === 0;
    const { plan, outputs } = isOneRow ? relation : computed(relation, newId);
    const { expr } = outputs[0]!;
    if (!isOneRow) binding.failureSites.addCause(TOO_MANY_ROWS, at);
    return pending(expr.type, (rows, id, guard) =>
      projected(dependentJoin(joined(rows, plan, "single"), newId, guard), [{ id, expr: guarded(expr, guard) }]),
    );
  }
  const candidates = relation.outputs.map(({ expr }) => expr);
  const holds = allOf(subject.map((value, index) => compare(operator, value, candidates[index]!, settings)));
  // The result is unknown only for a null on one side. Each side is tested on its own, so that other rows are never paired.
  const [ofSubject, ofCandidate] = [anyOf(subject.map(isNull)), anyOf(candidates.map(isNull))];
  const always = call("notdistinctfrom", "BOOLEAN", [candidates[0]!, candidates[0]!]);
  const unknown = [ofCandidate, comparison("==", ofSubject, always)].map((hasNull) =>
    exists(relation.plan, allOf([hasNull, isNull(holds)])),
  );
  return anyOf([exists(relation.plan, holds), allOf([anyOf(unknown), truth(null)])]);
}
