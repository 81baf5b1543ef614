// From an expression as it was written to a typed one: names are looked up, and types checked.
import { invalidInput, unsupported } from "../../core/errors.ts";
import { computedType } from "../../core/logical-types.ts";
import { MISSING_COLUMN } from "../../core/values.ts";
import { columnExpr, literal, valueOf, type Expr } from "../../expression/ast.ts";
import { checkSize, not, sizeOf } from "../../expression/build.ts";
import { compileExpression } from "../../expression/compile.ts";
import type { Plan } from "../../plan/logical.ts";
import { cast, writtenCast, type Settings } from "../casts.ts";
import { rowIsIn } from "../conditions.ts";
import { errorAt, located } from "../errors.ts";
import type { FailureSites } from "../failure-sites.ts";
import { isAggregate, SCALARS, unknownFunction } from "../functions/index.ts";
import { OPERATORS } from "../functions/operators.ts";
import { constantText, fitArguments, type Row } from "../functions/signature.ts";
import { WINDOW_FUNCTIONS } from "../functions/windows.ts";
import { nested } from "../limits.ts";
import { intervalLiteral, numberLiteral, parameterExpr } from "../literals.ts";
import type { SqlEnvironment } from "../plan-types.ts";
import type { Expression, ExpressionKind } from "../syntax/ast.ts";
import { Columns, type ColumnReference } from "./names.ts";

/** What every scope of one statement shares. `depth` and `size` count towards the limits. */
export type Binding = {
  settings: Settings;
  parameters: SqlEnvironment["parameters"];
  failureSites: FailureSites;
  newId: (name: string) => string;
  /** Notes that the statement reads this lookup, or throws if there is none. */
  useLookup: (name: string) => void;
  /** The joins that stand for subqueries and are not yet in a plan, by the column that each adds. */
  pendingJoins: Map<string, { reads: Expr[]; join: (rows: Plan, guard: Expr) => Plan }>;
  depth: number;
  size: number;
};

export type Scope = {
  binding: Binding;
  /** Those of the FROM clause. */
  columns: Columns;
  column(reference: ColumnReference): Expr;
  /** `subject` is what IN looks for, and `scope` is where the subquery stands. */
  subquery(node: Expression<"subquery">, subject: Expr[], scope: Scope): Expr;
  /** Gives an expression for the expressions that mean something special here, as those that are grouped by do. */
  intercept?(node: Expression): Expr | undefined;
  /** Expressions that are known already, where an expression may be bound many times. */
  known?: Map<Expression, Expr>;
};

/** Compiles a call that has a string constant, so that a bad pattern or zone is reported where it was written. */
function checkLiterals(expr: Expr): void {
  if (expr.kind !== "call" || !expr.args.some((arg) => typeof valueOf(arg) === "string")) return;
  const args = expr.args.map((arg, index) => (arg.kind === "literal" ? arg : columnExpr(String(index), arg.type)));
  const typed = (name: string) => ({ ...MISSING_COLUMN, type: computedType(expr.args[Number(name)]!.type) });
  compileExpression({ ...expr, args }, typed);
}

function apply({ name, args, at }: Expression<"call" | "operator">, row: Row, scope: Scope): Expr {
  const { settings, failureSites } = scope.binding;
  const exprs = args.map((arg) => bind(arg, scope));
  if (name === "LOOKUP" && exprs[1]) scope.binding.useLookup(constantText(exprs[1], "the name of a lookup"));
  const expr = row.build(fitArguments(name, row.parameters, exprs, settings), settings);
  checkLiterals(expr);
  if (!exprs.includes(expr)) failureSites.add(expr, at);
  return expr;
}

function bindCall(node: Expression<"call">, scope: Scope): Expr {
  const { name, distinct, filter } = node;
  if (isAggregate(name))
    throw invalidInput(`the aggregate ${name} cannot be used in WHERE, in GROUP BY or within another aggregate`);
  const row = SCALARS.get(name);
  if (!row) throw WINDOW_FUNCTIONS.has(name) ? invalidInput(`${name} needs OVER (…)`) : unknownFunction(name);
  if (distinct || filter)
    throw invalidInput(`${name} is not an aggregate, so it cannot have ${distinct ? "DISTINCT" : "FILTER"}`);
  return apply(node, row, scope);
}

function bindParameter({ index }: Expression<"parameter">, { binding }: Scope): Expr {
  const parameter = binding.parameters[index];
  if (!parameter)
    throw invalidInput(`parameter ${index + 1} has no value; the request gives ${binding.parameters.length}`);
  return parameterExpr(parameter, binding.settings);
}

const bindRow = (node: Expression, scope: Scope): Expr[] =>
  (node.kind === "row" ? node.args : [node]).map((part) => bind(part, scope));

function bindOperator(node: Expression<"operator">, scope: Scope): Expr {
  const { name, args } = node;
  if ((name !== "=" && name !== "<>") || !args.every(({ kind }) => kind === "row"))
    return apply(node, OPERATORS.get(name)!, scope);
  const [left, right] = args.map((arg) => bindRow(arg, scope)) as [Expr[], Expr[]];
  if (left.length !== right.length) throw invalidInput(`${name} compares ${left.length} values with ${right.length}`);
  const isEqual = rowIsIn(left, [right], scope.binding.settings);
  return name === "=" ? isEqual : not(isEqual);
}

const BINDERS: { [K in ExpressionKind]: (node: Expression<K>, scope: Scope) => Expr } = {
  number: ({ digits }) => numberLiteral(digits),
  literal: ({ text, type }, { binding }) =>
    cast(literal(text, text === null ? "NULL" : "CHAR"), type, binding.settings),
  interval: ({ text, from, to }) => intervalLiteral(text, from, to),
  parameter: bindParameter,
  name: (node, scope) => scope.column(node),
  expanded: (node, scope) => scope.column(node),
  operator: bindOperator,
  call: bindCall,
  cast: (node, scope) => writtenCast(bind(node.args[0]!, scope), node, scope.binding.settings),
  in({ args, literals }, scope) {
    const [subject, ...candidates] = args.map((arg) => bindRow(arg, scope));
    return rowIsIn(subject!, candidates, scope.binding.settings, literals);
  },
  subquery: (node, scope) =>
    scope.subquery(
      node,
      node.args.flatMap((subject) => bindRow(subject, scope)),
      scope,
    ),
  window() {
    throw invalidInput("a window function can be used only in SELECT, QUALIFY and ORDER BY, and not within another");
  },
  row() {
    throw unsupported("a row of values anywhere but in =, <>, IN, VALUES and GROUP BY");
  },
};

const bindKind = <K extends ExpressionKind>(node: Expression<K>, scope: Scope): Expr => BINDERS[node.kind](node, scope);

export function bind(node: Expression, scope: Scope): Expr {
  const { binding, known } = scope;
  const bindAnew = (): Expr => {
    const expr = scope.intercept?.(node) ?? bindKind(node, scope);
    checkSize((binding.size += sizeOf(expr)));
    known?.set(node, expr);
    return expr;
  };
  return known?.get(node) ?? nested(binding, node.at, () => located(node.at, bindAnew));
}

export function bindCondition(node: Expression, scope: Scope, clause: string): Expr {
  const expr = bind(node, scope);
  // A spec stores booleans as BIGINT.
  if (expr.type !== "BOOLEAN" && expr.type !== "BIGINT" && expr.type !== "NULL")
    throw errorAt(node.at, `${clause} needs a condition, not ${expr.type}`);
  return cast(expr, "BOOLEAN", scope.binding.settings);
}
