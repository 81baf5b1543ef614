// Subqueries within expressions that read no outer column. Each runs before the query that holds it, and its result then takes its place as a
// literal, so that it prunes and uses indexes as any literal does.
import { invalidInput } from "../../core/errors.ts";
import { arrayType, isScalar } from "../../core/logical-types.ts";
import type { Value } from "../../core/values.ts";
import { literal, TRUE, truth, type Expr } from "../../expression/ast.ts";
import { anyOf, call, comparison } from "../../expression/build.ts";
import { limited, type Query } from "../../plan/logical.ts";
import { inOneType } from "../conditions.ts";
import { errorAt, type Position } from "../errors.ts";
import type { Expression } from "../syntax/ast.ts";
import type { Binding } from "./bind.ts";
import { distinct, queryOf, type Relation } from "./relation.ts";

export type SubqueryNode = Expression<"subquery">;

/** `query` gives no more than its use needs. */
export type Subquery = { use: SubqueryNode["use"]; at: Position; query: Query };

export const TOO_MANY_ROWS = "a subquery that is used as a value gave more than one row";

const wordings = new WeakMap<SubqueryNode, string>();

/** The same for subqueries that differ only in where they are written. */
export function wordingOf(node: SubqueryNode): string {
  const meaningOnly = (key: string, value: unknown): unknown =>
    key === "at" || key === "isQuoted" ? undefined : value;
  if (!wordings.has(node)) wordings.set(node, JSON.stringify([node.use, node.operator, node.query], meaningOnly));
  return wordings.get(node)!;
}

export function checkWidth({ use }: SubqueryNode, { outputs }: Relation, subject: Expr[]): void {
  if (use === "value" && outputs.length !== 1)
    throw invalidInput(`a subquery that is used as a value must have one column, not ${outputs.length}`);
  if (use === "in" && outputs.length !== subject.length)
    throw invalidInput(`IN compares ${subject.length} values with ${outputs.length}`);
}

/** The subquery to run, and the type and arguments of the expression that stands for it. `subject` is what IN looks for. */
export function planSubquery(use: Subquery["use"], relation: Relation, subject: Expr[], { settings, newId }: Binding) {
  const { plan, outputs } = queryOf(relation);
  if (use === "exists")
    return { query: { plan: limited(plan, 1), outputs: [TRUE] }, type: "BOOLEAN" as const, args: [] };
  if (use === "value") {
    // A second row is enough to refuse it.
    return { query: { plan: limited(plan, 2), outputs }, type: outputs[0]!.type, args: [] };
  }
  const pairs = subject.map((value, index) => inOneType(value, outputs[index]!, settings));
  const candidates = distinct({ plan, outputs: pairs.map(([, expr]) => ({ name: "in", expr })) }, newId);
  return { query: queryOf(candidates), type: "BOOLEAN" as const, args: pairs.map(([value]) => value) };
}

/** What takes the place of a subquery that gave these rows. */
export function resultOf({ use, at, query }: Subquery, { type, args }: Expr<"subquery">, rows: Value[][]): Expr {
  if (use === "exists") return truth(rows.length > 0);
  if (use === "value") {
    if (rows.length > 1) throw errorAt(at, TOO_MANY_ROWS);
    return literal(rows[0]?.[0] ?? null, type);
  }
  const types = query.outputs.map((output) => output.type);
  if (!isScalar(types[0]!) || rows.length < 2)
    return anyOf(rows.map(([value]) => comparison("==", args[0]!, literal(value!, types[0]!))));
  const present = rows.flat().filter((value) => value !== null);
  const listed = call("scalar_in_array", "BOOLEAN", [args[0]!, literal(present, arrayType(types[0]!))]);
  return present.length < rows.length ? anyOf([listed, truth(null)]) : listed;
}
