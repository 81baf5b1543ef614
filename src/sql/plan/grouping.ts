// GROUP BY, and the scope of the clauses that follow it.
import { invalidInput, unsupported } from "../../core/errors.ts";
import { isInterval, isSketch, type LogicalType } from "../../core/logical-types.ts";
import { columnExpr, exprColumns, integer, TRUE, type Expr } from "../../expression/ast.ts";
import { exprKey } from "../../expression/build.ts";
import type { Aggregation, Plan } from "../../plan/logical.ts";
import { errorAt, quoted, type Position } from "../errors.ts";
import type { Aggregate } from "../functions/aggregates.ts";
import { GROUPING, isAggregate } from "../functions/index.ts";
import { MAX_GROUPING_SETS } from "../limits.ts";
import type { Expression, GroupItem } from "../syntax/ast.ts";
import { aggregateKey, bindAggregate, toAggregator } from "./aggregates.ts";
import { bind, type Scope } from "./bind.ts";
import type { ColumnReference, Columns } from "./names.ts";
import { Keys } from "./relation.ts";
import { referencedItem, withAliases, type Item } from "./select-list.ts";
import { wordingOf } from "./subqueries.ts";

/** Each set lists the ids of its keys. */
type Sets = string[][];

function checkSetCount(count: number, at: Position): void {
  if (count > MAX_GROUPING_SETS)
    throw errorAt(at, `GROUP BY has more than the limit of ${MAX_GROUPING_SETS} grouping sets`, "resourceLimit");
}

function product(factors: Sets[], at: Position): Sets {
  return factors.reduce<Sets>(
    (sets, factor) => {
      checkSetCount(sets.length * factor.length, at);
      return sets.flatMap((set) => factor.map((more) => [...new Set([...set, ...more])]));
    },
    [[]],
  );
}

function setsOf(item: GroupItem, keyOf: (expression: Expression) => string): Sets {
  if (item.kind === "list") return [item.expressions.map(keyOf)];
  checkSetCount(item.items.length, item.at);
  let count = 0;
  const parts = item.items.map((part) => {
    if (item.kind !== "sets" && part.kind !== "list") throw errorAt(part.at, "ROLLUP and CUBE take only expressions");
    const sets = setsOf(part, keyOf);
    checkSetCount((count += sets.length), item.at);
    return sets;
  });
  if (item.kind === "sets") return parts.flat();
  if (item.kind === "cube")
    return product(
      parts.map((sets) => [...sets, []]),
      item.at,
    );
  return [...parts.map((_, dropped) => parts.slice(0, parts.length - dropped).flat(2)), []];
}

/** Makes a correlated subquery that is written twice one column, so that the one in SELECT is found among the keys. */
function withSharedSubqueries(rows: Scope): Scope {
  const bound = new Map<string, Expr>();
  return {
    ...rows,
    subquery(node, subject, scope) {
      const key = JSON.stringify([wordingOf(node), subject.map(exprKey)]);
      if (!bound.has(key)) bound.set(key, rows.subquery(node, subject, scope));
      return bound.get(key)!;
    },
  };
}

/** The groups of one SELECT. Binding an expression in `scope` adds the aggregates that it needs. */
export class Groups {
  readonly scope: Scope;
  readonly #keys: Keys;
  readonly #sets: Sets | null;
  readonly #aggregates = new Map<string, Aggregation>();
  readonly #rows: Scope;
  readonly #columns: Columns;
  readonly #items: Item[];

  constructor(groupBy: GroupItem[], at: Position, items: Item[], columns: Columns, rows: Scope) {
    this.#rows = { ...withSharedSubqueries(rows), known: new Map() };
    this.#keys = new Keys(rows.binding.newId);
    this.#columns = columns;
    this.#items = items;
    const sets = product(
      groupBy.map((item) => setsOf(item, (expression) => this.#addKey(expression))),
      at,
    );
    this.#sets = sets.length > 1 ? sets : null;
    this.scope = {
      ...rows,
      intercept: (node) => this.#intercept(node),
      column: (reference) => this.#ungroupedColumn(reference),
    };
  }

  /** The groups of these rows, with the aggregates that have been bound so far. */
  over(input: Plan): Plan {
    return {
      kind: "aggregate",
      input,
      keys: this.#keys.list,
      sets: this.#sets,
      aggregations: [...this.#aggregates.values()],
    };
  }

  #bindKey(expression: Expression): Expr {
    const [items, rows, columns] = [this.#items, this.#rows, this.#columns];
    const isColumn = expression.kind === "name" && columns.has(expression);
    const index = isColumn ? undefined : referencedItem(expression, items);
    if (index !== undefined) return bind(items[index]!.expression, rows);
    return bind(
      expression,
      withAliases(rows, items, (name) => columns.has(name)),
    );
  }

  #addKey(expression: Expression): string {
    const key = this.#bindKey(expression);
    if (isSketch(key.type) || isInterval(key.type)) throw errorAt(expression.at, `cannot group by ${key.type}`);
    return this.#keys.add(key);
  }

  /** Whether the expression has a value for each row. */
  #isOfRows(node: Expression): boolean {
    if (node.kind === "name") return this.#columns.has(node);
    return (
      node.kind !== "window" &&
      !(node.kind === "call" && isAggregate(node.name)) &&
      node.args.every((arg) => this.#isOfRows(arg))
    );
  }

  #intercept(node: Expression): Expr | undefined {
    if (node.kind === "call" && isAggregate(node.name))
      return node.name === GROUPING
        ? this.#groupingBits(node)
        : bindAggregate(node, this.#rows, (type, aggregate) => this.#add(type, aggregate));
    if (!this.#isOfRows(node)) return undefined;
    const expr = bind(node, this.#rows);
    // A constant stays one, since a function may need it so, unless a subtotal can make it null.
    if (expr.kind === "literal" && !(this.#sets && node.kind === "name")) return expr;
    const id = this.#keys.find(expr);
    return id === undefined ? undefined : columnExpr(id, expr.type);
  }

  #ungroupedColumn(reference: ColumnReference): Expr {
    const expr = this.#rows.column(reference);
    // A column of an outer query has one value for all groups.
    if (exprColumns(expr).length === 0 || !this.#columns.has(reference)) return expr;
    throw invalidInput(`column ${quoted(this.#columns.nameOf(reference))} must be in GROUP BY or within an aggregate`);
  }

  /** In SQL such an aggregate groups the outer query's rows, so computing it over this query's would be wrong. */
  #isOfOuterRows({ inputs, filter }: Aggregate): boolean {
    const ids = [...Object.values(inputs).flat(), filter].flatMap((expr) => exprColumns(expr));
    const isOwn = (id: string): boolean =>
      this.#rows.binding.pendingJoins.has(id) ||
      this.#columns.outputs.some(({ expr }) => exprColumns(expr).includes(id));
    return ids.length > 0 && !ids.some(isOwn);
  }

  #add(type: LogicalType, aggregate: Aggregate): Expr {
    if (this.#isOfOuterRows(aggregate)) throw unsupported("an aggregate that reads only an outer query's columns");
    const identity = aggregateKey(aggregate);
    if (!this.#aggregates.has(identity))
      this.#aggregates.set(identity, {
        id: this.#rows.binding.newId(aggregate.options.type),
        aggregator: toAggregator(aggregate),
      });
    return columnExpr(this.#aggregates.get(identity)!.id, type);
  }

  #groupingBits({ args }: Expression<"call">): Expr {
    if (args.length === 0) throw invalidInput("GROUPING needs an argument");
    const keys = args.map((arg) => {
      const isColumn = arg.kind !== "name" || this.#columns.has(arg);
      const id = this.#keys.find(isColumn ? bind(arg, this.#rows) : this.#bindKey(arg));
      if (id === undefined) throw errorAt(arg.at, "an argument of GROUPING must be in GROUP BY");
      return id;
    });
    return this.#sets
      ? this.#add("BIGINT", { options: { type: "grouping", groupings: keys }, inputs: {}, filter: TRUE })
      : integer(0);
  }
}
