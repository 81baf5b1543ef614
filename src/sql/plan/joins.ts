// JOIN and UNNEST in FROM, over relations that have been planned.
import { invalidInput, unsupported } from "../../core/errors.ts";
import { elementOf, isArray, isText } from "../../core/logical-types.ts";
import { JSON_TYPE } from "../../core/types.ts";
import { argsOf, columnExpr, exprColumns, TRUE, type Expr } from "../../expression/ast.ts";
import { allOf, isNull } from "../../expression/build.ts";
import { dependentJoin, guarded } from "../../plan/decorrelate.ts";
import { idsIn, idsOf, isOver, joined, type Plan } from "../../plan/logical.ts";
import type { Settings } from "../casts.ts";
import { choice, compare } from "../conditions.ts";
import { errorAt, located, quoted } from "../errors.ts";
import type { From } from "../syntax/ast.ts";
import { bind, bindCondition, type Binding, type Scope } from "./bind.ts";
import { guardsIn } from "./guards.ts";
import { checkUnique, Columns } from "./names.ts";
import { computed, type Output, type Relation } from "./relation.ts";
import { whereTrue, withInputJoins, withJoins } from "./subquery-joins.ts";

type Join = From & { kind: "join" };

/** The condition of USING, and the join's columns: first each pair as one, and then the others. */
function usingColumns(
  { using, type, at }: Join,
  left: Output[],
  right: Output[],
  settings: Settings,
): { condition: Expr; outputs: Output[] } {
  const sides = [new Columns(left), new Columns(right)];
  const isShared = ({ name, isHidden }: Output): boolean => !isHidden && sides[1]!.matches([name]).length > 0;
  const names = using === "natural" ? left.filter(isShared).map(({ name }) => ({ text: name, at })) : using!;
  if (using !== "natural") checkUnique(using!, "USING");
  const pairs = names.map(({ text: name, at: place }) =>
    located(place, () => sides.map((side) => side.find([name])) as [Output, Output]),
  );
  const merged = pairs.map(([a, b]) => {
    const either =
      type === "full" ? choice([[isNull(a.expr), b.expr]], a.expr, settings) : (type === "right" ? b : a).expr;
    return { name: a.name, expr: either };
  });
  const used = new Set(pairs.flat());
  return {
    condition: allOf(pairs.map(([a, b]) => compare("==", a.expr, b.expr, settings))),
    outputs: [
      ...merged,
      ...[...left, ...right].map((output) => (used.has(output) ? { ...output, isHidden: true } : output)),
    ],
  };
}

function checkNames(left: Relation, right: Relation): void {
  const taken = new Set(left.outputs.map(({ table }) => table?.join(".")));
  const twice = right.outputs.find(({ table }) => table && taken.has(table.join(".")))?.table;
  if (twice) throw invalidInput(`${quoted(twice.at(-1)!)} is in FROM twice; give one an alias with AS`);
}

/** The right side may read the left's columns if it is LATERAL. */
export function planJoin(
  join: Join,
  givenLeft: Relation,
  givenRight: Relation,
  scopeOver: (columns: Columns) => Scope,
  binding: Binding,
): Relation {
  const [{ type, on, using }, { newId, settings }] = [join, binding];
  checkNames(givenLeft, givenRight);
  const left = type === "right" || type === "full" ? computed(givenLeft, newId) : givenLeft;
  const right = type === "left" || type === "full" ? computed(givenRight, newId) : givenRight;
  const all = [...left.outputs, ...right.outputs];
  const { condition, outputs } = using
    ? usingColumns(join, left.outputs, right.outputs, settings)
    : { condition: on ? bindCondition(on, scopeOver(new Columns(all)), "ON") : TRUE, outputs: all };
  if (type === "inner")
    return { plan: whereTrue(dependentJoin(joined(left.plan, right.plan, type), newId), condition, binding), outputs };
  // The condition of an outer join cannot follow it, so each of its subqueries is joined with the side that it reads.
  const inputs = [left.plan, right.plan];
  const reads = (id: string, side: Plan): boolean =>
    idsOf(side).has(id) || [...idsIn(binding.pendingJoins.get(id)?.reads ?? [])].some((read) => reads(read, side));
  const sideOf = (id: string): number => inputs.findIndex((_, index) => !reads(id, inputs[1 - index]!));
  if (exprColumns(condition).some((id) => sideOf(id) < 0)) {
    // A subquery that reads both sides makes the padded side a correlated subquery, which the condition filters.
    if (type === "full") throw unsupported("a subquery that reads both sides of a FULL JOIN, in its ON");
    const [kept, padded] = (type === "left" ? inputs : inputs.toReversed()) as [Plan, Plan];
    return { plan: dependentJoin(joined(kept, whereTrue(padded, condition, binding), "left"), newId), outputs };
  }
  for (const [id, guard] of guardsIn([condition], (read) => binding.pendingJoins.has(read))) {
    const side = sideOf(id);
    const read = guarded(columnExpr(id), isOver(inputs[side]!, guard) ? guard : TRUE);
    inputs[side] = withJoins(inputs[side]!, [read], binding);
  }
  return { plan: dependentJoin(joined(inputs[0]!, inputs[1]!, type, condition), newId), outputs };
}

/** The rows of `left`, each repeated for the array's elements. The outputs are only those that UNNEST adds. */
export function planUnnest(
  { array: written, hasOrdinal, alias }: From & { kind: "unnest" },
  left: Plan,
  isOuter: boolean,
  scope: Scope,
): Relation {
  const [given, { newId }] = [bind(written, scope), scope.binding];
  if (!isArray(given.type)) {
    const hint = isText(given.type)
      ? "; use MV_TO_ARRAY for a multi-value string"
      : given.type === JSON_TYPE
        ? "; use JSON_QUERY_ARRAY for JSON"
        : "";
    throw errorAt(written.at, `UNNEST needs an array, not ${given.type}${hint}`);
  }
  // As in Druid, a string column is unnested as it is stored, so a row without values gives one null.
  const [values] = argsOf(given, "mv_to_array") ?? [];
  const array = values?.kind === "column" && isText(values.type) ? values : given;
  const [id, type, ordinalId] = [newId("element"), elementOf(array.type), hasOrdinal ? newId("ordinal") : null];
  const outputs = [{ name: (!hasOrdinal && alias?.name.text) || "EXPR$0", expr: columnExpr(id, type) }];
  if (ordinalId) outputs.push({ name: "ORDINALITY", expr: columnExpr(ordinalId, "INTEGER") });
  return {
    plan: withInputJoins({ kind: "unnest", input: left, array, id, type, ordinalId, isOuter }, scope.binding),
    outputs,
  };
}
