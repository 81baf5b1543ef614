// Turns a subquery that reads the columns of the query around it into a join, as in Neumann and Kemper's "Unnesting
// Arbitrary Queries". The subquery is run once, for all of the distinct values that it is given: its domain.
import { unsupported } from "../core/errors.ts";
import { arrayType, fromNativeType, isScalar } from "../core/logical-types.ts";
import { emptyState, finalizeState, resultType } from "../expression/aggregators/index.ts";
import {
  argsOf,
  columnExpr,
  columnReads,
  conjuncts,
  integer,
  isTrue,
  literal,
  TRUE,
  type Expr,
} from "../expression/ast.ts";
import { allOf, call, comparison, isSameExpr, replaceParts, substitute, type Comparison } from "../expression/build.ts";
import {
  exprsIn,
  filtered,
  idsOf,
  inputsOf,
  isOver,
  joined,
  mapExprs,
  mapInputs,
  projected,
  type NamedExpr,
  type Plan,
} from "./logical.ts";
import { mayBeMultiValue } from "./multi-value.ts";

type NewId = (name: string) => string;

/** The columns that the plan reads and that none of its nodes defines. */
export function freeColumns(plan: Plan): Expr<"column">[] {
  const inputs = inputsOf(plan);
  const isDefined = (id: string): boolean => inputs.some((input) => idsOf(input).has(id)) || idsOf(plan).has(id);
  const own = exprsIn(plan)
    .flatMap((expr) => columnReads(expr))
    .filter(({ name }) => !isDefined(name));
  return [...new Map([...inputs.flatMap(freeColumns), ...own].map((column) => [column.name, column])).values()];
}

/** `outer` are the columns of the query around, and `domain()` gives their distinct values under new ids. */
type Context = { outer: Expr<"column">[]; domain: () => Decorrelated; newId: NewId };

/** A plan that reads no outer column. It has the rows for every value of them, and `keys` hold that value in their place. */
type Decorrelated = { plan: Plan; keys: Expr[] };

const isCorrelated = (plan: Plan, { outer }: Context): boolean =>
  freeColumns(plan).some(({ name }) => outer.some((column) => column.name === name));

const withKeys = (keys: Expr[], { outer }: Context) => {
  const columns = new Map(outer.map(({ name }, index) => [name, keys[index]!]));
  return (expr: Expr): Expr => substitute(expr, columns);
};

const sameKeys = (a: Expr[], b: Expr[]): Expr =>
  allOf(a.map((key, index) => call("notdistinctfrom", "BOOLEAN", [key, b[index]!])));

/** Gives the keys ids of their own. */
function named(keys: Expr[], { newId }: Context): { columns: NamedExpr[]; keys: Expr[] } {
  const columns = keys.map((expr) => ({ id: newId("outer"), expr }));
  return { columns, keys: columns.map(({ id, expr }) => columnExpr(id, expr.type)) };
}

/** Where a filter equates each outer column with one of its own input's, those serve as keys, and no domain is needed. */
function byEqualities({ input, condition }: Plan<"filter">, context: Context): Decorrelated | undefined {
  if (isCorrelated(input, context)) return undefined;
  const keys = context.outer.map((column) => {
    const pairs = conjuncts(condition).flatMap((part) => [argsOf(part, "=="), argsOf(part, "==")?.toReversed()]);
    const isKey = ([a, b]: Expr[] = []): boolean =>
      a?.kind === "column" &&
      a.name === column.name &&
      b?.kind === "column" &&
      isOver(input, b) &&
      isScalar(a.type) &&
      a.type === b.type;
    return pairs.find(isKey)?.[1];
  });
  if (!keys.every((key) => key !== undefined)) return undefined;
  const isTautology = (part: Expr): boolean =>
    keys.some((key) => argsOf(part, "==")?.every((arg) => isSameExpr(arg, key)));
  const rest = conjuncts(withKeys(keys, context)(condition)).filter((part) => !isTautology(part));
  return { plan: filtered(input, allOf([...keys.map((key) => call("notnull", "BOOLEAN", [key])), ...rest])), keys };
}

/** Has a row for each key that has any rows. An aggregate without GROUP BY must also give one for the others. */
function grouped(plan: Plan<"aggregate">, context: Context): Decorrelated {
  const input = decorrelated(plan.input, context);
  const { columns, keys } = named(input.keys, context);
  const own = mapExprs(plan, withKeys(input.keys, context)) as Plan<"aggregate">;
  const sets = own.sets?.map((set) => [...set, ...columns.map(({ id }) => id)]) ?? null;
  return { plan: { ...own, input: input.plan, keys: [...own.keys, ...columns], sets }, keys };
}

/** Joins rows to their groups. Where there is none, an aggregate has the value that it has over no rows, as COUNT has 0. */
function withAggregates(rows: Plan, rowKeys: Expr[], plan: Plan<"aggregate">, context: Context): Plan {
  const aggregations = plan.aggregations.map((aggregation) => {
    const empty = finalizeState(aggregation.aggregator, emptyState(aggregation.aggregator));
    return { ...aggregation, id: empty === null ? aggregation.id : context.newId("aggregate"), empty };
  });
  const groups = grouped({ ...plan, aggregations }, context);
  const defaults = aggregations.flatMap(({ id, aggregator, empty }, index) => {
    const type = fromNativeType(resultType(aggregator));
    return empty === null
      ? []
      : { id: plan.aggregations[index]!.id, expr: call("nvl", type, [columnExpr(id, type), literal(empty, type)]) };
  });
  return projected(joined(rows, groups.plan, "left", matching(rowKeys, groups)), defaults);
}

/** A key that its plan has found not to be null can be matched with `=`, which lets filters and join orders see it. */
function matching(rowKeys: Expr[], { plan, keys }: Decorrelated): Expr {
  const isNeverNull = (node: Plan, key: Expr): boolean => {
    if (node.kind === "aggregate")
      return isNeverNull(node.input, node.keys.find(({ id }) => key.kind === "column" && id === key.name)!.expr);
    if (node.kind === "filter" && conjuncts(node.condition).some((part) => argsOf(part, "notnull")?.[0] === key))
      return true;
    return (node.kind === "filter" || node.kind === "project") && isNeverNull(node.input, key);
  };
  return allOf(
    keys.map((key, index) =>
      call(isNeverNull(plan, key) ? "==" : "notdistinctfrom", "BOOLEAN", [rowKeys[index]!, key]),
    ),
  );
}

/** LIMIT applies to each key's rows apart, so it becomes a condition on their row numbers. */
function limitedPerKey({ input, offset, limit }: Plan<"limit">, context: Context): Decorrelated {
  const { plan, keys } = decorrelated(input, context);
  let below = input;
  while (below.kind === "project" || below.kind === "filter") below = below.input;
  const inKeys = withKeys(keys, context);
  const orderBy = below.kind === "sort" ? below.orderBy.map((key) => ({ ...key, expr: inKeys(key.expr) })) : [];
  const id = context.newId("row_number");
  const numbered: Plan = {
    kind: "window",
    input: plan,
    partitionBy: keys,
    orderBy,
    calls: [{ id, kind: "rank", measure: "row_number" }],
  };
  const within = (operator: Comparison, bound: number): Expr =>
    bound < Infinity ? comparison(operator, columnExpr(id, "BIGINT"), integer(bound)) : TRUE;
  return { plan: filtered(numbered, allOf([within(">", offset), within("<=", offset + limit)])), keys };
}

function joinedPerKey(plan: Plan<"join">, context: Context): Decorrelated {
  const [left, right] = plan.inputs as [Plan, Plan];
  const own = decorrelated(left, context);
  const keepsRight = plan.type === "right" || plan.type === "full";
  const other = keepsRight || isCorrelated(right, context) ? decorrelated(right, context) : undefined;
  const condition = allOf([withKeys(own.keys, context)(plan.condition), other ? sameKeys(own.keys, other.keys) : TRUE]);
  const join: Plan = { ...plan, inputs: [own.plan, other?.plan ?? right], condition };
  if (!keepsRight) return { plan: join, keys: own.keys };
  const { columns, keys } = named(
    own.keys.map((key, index) => call("nvl", key.type, [key, other!.keys[index]!])),
    context,
  );
  return { plan: projected(join, columns), keys };
}

function decorrelated(plan: Plan, context: Context): Decorrelated {
  if (!isCorrelated(plan, context)) {
    const domain = context.domain();
    return { plan: joined(domain.plan, plan, "inner"), keys: domain.keys };
  }
  const simple = plan.kind === "filter" ? byEqualities(plan, context) : undefined;
  if (simple) return simple;
  switch (plan.kind) {
    case "join":
      return joinedPerKey(plan, context);
    case "limit":
      return limitedPerKey(plan, context);
    case "materialize":
      return decorrelated(plan.input, context);
    case "aggregate": {
      if (plan.sets?.some((set) => set.length === 0))
        throw unsupported("a grand total of grouping sets in a correlated subquery");
      if (plan.keys.length > 0) return grouped(plan, context);
      const domain = context.domain();
      return { plan: withAggregates(domain.plan, domain.keys, plan, context), keys: domain.keys };
    }
    case "union": {
      const branches = plan.inputs.map((input) => decorrelated(input, context));
      const from = branches.map((branch) => named(branch.keys, context).columns);
      const { columns, keys } = named(context.outer, context);
      const added = columns.map(({ id }, index) => ({ id, from: from.map((own) => own[index]!.id) }));
      const inputs = branches.map((branch, index) => projected(branch.plan, from[index]!));
      return { plan: { ...plan, inputs, columns: [...plan.columns, ...added] }, keys };
    }
    default: {
      const { plan: input, keys } = decorrelated(inputsOf(plan)[0]!, context);
      const own = mapInputs(mapExprs(plan, withKeys(keys, context)), () => input);
      return { plan: own.kind === "window" ? { ...own, partitionBy: [...keys, ...own.partitionBy] } : own, keys };
    }
  }
}

/** A multi-value string can be neither grouped nor joined as a whole, so the subquery is given it as an array. */
function withArrays(rows: Plan, subquery: Plan, strings: Expr<"column">[], newId: NewId): [Plan, Plan] {
  const type = arrayType("VARCHAR");
  const arrays = strings.map((column) => ({ id: newId("values"), expr: call("mv_to_array", type, [column]) }));
  const restored = new Map(
    strings.map(({ name }, index) => [name, call("array_to_mv", "VARCHAR", [columnExpr(arrays[index]!.id, type)])]),
  );
  const rewritten = (plan: Plan): Plan =>
    freeColumns(plan).some(({ name }) => restored.has(name))
      ? mapExprs(mapInputs(plan, rewritten), (expr) => substitute(expr, restored))
      : plan;
  return [projected(rows, arrays), rewritten(subquery)];
}

/** The expression where the guard is true, and null, without computing it, elsewhere. */
export const guarded = (expr: Expr, guard: Expr): Expr =>
  isTrue(guard) ? expr : call("case_searched", expr.type, [guard, expr, literal(null, expr.type)]);

/**
 * `join` has the subquery as its right input. Its condition may read both sides, as that of any join does. Only the rows
 * for which `guard` is true need the subquery's result.
 */
export function dependentJoin(join: Plan<"join">, newId: NewId, guard: Expr = TRUE): Plan {
  const [rows, subquery] = join.inputs as [Plan, Plan];
  const outerOf = (plan: Plan): Expr<"column">[] => freeColumns(plan).filter(({ name }) => idsOf(rows).has(name));
  const outer = outerOf(subquery);
  // A part that reads only the rows may become the join's key, which is computed before the guard is tested.
  const guardedPart = (part: Expr): Expr | undefined =>
    part.kind === "call" && isOver(rows, part) && !mayBeMultiValue(rows, part) ? guarded(part, guard) : undefined;
  const on = (condition: Expr): Expr => allOf([guard, replaceParts(allOf([condition, join.condition]), guardedPart)]);
  if (outer.length === 0) return { ...join, condition: on(TRUE) };
  if (subquery.kind === "filter" && outerOf(subquery.input).length === 0)
    return { ...join, inputs: [rows, subquery.input], condition: on(subquery.condition) };
  const strings = outer.filter((column) => mayBeMultiValue(rows, column));
  if (strings.length > 0)
    return dependentJoin({ ...join, inputs: withArrays(rows, subquery, strings, newId) }, newId, guard);

  const context: Context = {
    outer,
    newId,
    domain() {
      const { columns, keys } = named(outer, context);
      return {
        plan: { kind: "aggregate", input: filtered(rows, guard), keys: columns, sets: null, aggregations: [] },
        keys,
      };
    },
  };
  const isOneRow = subquery.kind === "aggregate" && subquery.keys.length === 0;
  if (isOneRow && join.type === "single") return withAggregates(rows, outer, subquery, context);
  const inner = decorrelated(subquery, context);
  return { ...join, inputs: [rows, inner.plan], condition: on(matching(outer, inner)) };
}
