// From a query as it was written to a relation: FROM, WITH, VALUES and LIMIT, and which names each part can see.
import { castValue } from "../../core/cast.ts";
import { invalidInput, resourceLimit } from "../../core/errors.ts";
import { isInteger, isText, nativeType } from "../../core/logical-types.ts";
import { columnExpr, columnReads, renameColumnsIn, retyped, valueOf, type Expr } from "../../expression/ast.ts";
import { exprKey } from "../../expression/build.ts";
import { idMaker, idsIn, idsOf, limited, lookupScan, ONE_ROW, projected, type Cte } from "../../plan/logical.ts";
import { inQueryZone, type Settings } from "../casts.ts";
import { errorAt, located, quoted } from "../errors.ts";
import { FailureSites } from "../failure-sites.ts";
import { PI } from "../functions/numeric.ts";
import { MAX_SELECTS, nested } from "../limits.ts";
import type { SqlEnvironment } from "../plan-types.ts";
import {
  bareSelect,
  type Alias,
  type Expression,
  type From,
  type Name,
  type OrderItem,
  type QueryBody,
  type QueryNode,
  type Select,
} from "../syntax/ast.ts";
import { bind, bindCondition, type Binding, type Scope } from "./bind.ts";
import { planExternal } from "./external.ts";
import { planJoin, planUnnest } from "./joins.ts";
import { checkUnique, Columns, DEFAULT_SCHEMA, findTable, LOOKUP_SCHEMA } from "./names.ts";
import { computed, NO_COLUMNS, queryOf, relationOver, unionOf, type Relation } from "./relation.ts";
import { linedUpByName, pivotSelect, unpivotBranches } from "./reshaping.ts";
import { planSelect } from "./select.ts";
import { planSetOperation, unifyColumns, unionAll } from "./set-operations.ts";
import { checkWidth, planSubquery, wordingOf, type Subquery, type SubqueryNode } from "./subqueries.ts";
import { outerColumns, subqueryJoin, whereTrue, withJoins } from "./subquery-joins.ts";
import { suggestion } from "../../core/validation.ts";

/** What a query can see: the queries that WITH has named, nearest first, and the scopes around it, nearest first. */
type Surroundings = { named: NamedQuery | null; outer: Scope[] };

/** A WITH query is planned when it is first used. `selects` counts those in it, which each further use may run again. */
type NamedQuery = {
  alias: Alias;
  query: QueryNode;
  /** What it can see, which includes the queries that were named before it. */
  around: Surroundings;
  planned?: { relation: Relation; cte: Cte; selects: number };
};

const inTable = ({ plan, outputs }: Relation, table: string[] | undefined): Relation => ({
  plan,
  outputs: outputs.map(({ name, expr }) => ({ name, expr, table })),
});

function aliased(relation: Relation, alias: Alias | null): Relation {
  if (!alias) return relation;
  const { name, columns } = alias;
  if (columns && columns.length !== relation.outputs.length)
    throw errorAt(name.at, `${quoted(name.text)} names ${columns.length} columns, but has ${relation.outputs.length}`);
  const outputs = relation.outputs.map((output, i) => ({ ...output, name: columns?.[i]!.text ?? output.name }));
  return inTable({ ...relation, outputs }, [name.text]);
}

/** Plans one statement. */
export class Planner {
  /** The tables of the default schema that are read. */
  readonly tables = new Set<string>();
  readonly lookups = new Set<string>();
  /** Each reads only the results of those before it. */
  readonly subqueries: Subquery[] = [];
  readonly failureSites = new FailureSites();
  readonly #written = new Map<string, Expr>();
  readonly #binding: Binding;
  readonly #environment: SqlEnvironment;
  #selects = 0;

  constructor(environment: SqlEnvironment, settings: Settings) {
    const { failureSites } = this;
    this.#environment = environment;
    this.#binding = {
      settings,
      parameters: environment.parameters,
      failureSites,
      newId: idMaker(),
      useLookup: (name) => this.#useLookup(name),
      pendingJoins: new Map(),
      depth: 0,
      size: 0,
    };
  }

  plan(query: QueryNode): Relation {
    return this.#query(query, { named: null, outer: [] });
  }

  bindOver(columns: Relation["outputs"], expression: Expression): Expr {
    return bind(expression, this.#scope(new Columns(columns), { named: null, outer: [] }));
  }

  /** A constant as it would be in a request's JSON. */
  json(expression: Expression, what: string): unknown {
    const { type, value } = this.constant(expression, what);
    return typeof value !== "bigint" ? value : type === "BOOLEAN" ? value === 1n : Number(value);
  }

  /** The value of an expression that reads no table. */
  constant(expression: Expression, what: string): Expr<"literal"> {
    const expr = this.bindOver([], expression);
    if (expr.kind !== "literal") throw errorAt(expression.at, `${what} must be a constant`);
    return expr;
  }

  #query(query: QueryNode, around: Surroundings): Relation {
    checkUnique(
      query.with.map(({ alias }) => alias.name),
      "WITH",
    );
    const named = query.with.reduce<NamedQuery | null>(
      (earlier, item) => ({ ...item, around: { ...around, named: earlier } }),
      around.named,
    );
    const relation = this.#sorted(query.body, query.orderBy, { ...around, named });
    const [limit, offset] = [
      this.#rowCount(query.limit, "LIMIT") ?? Infinity,
      this.#rowCount(query.offset, "OFFSET") ?? 0,
    ];
    if (limit === Infinity && offset === 0) return relation;
    // The outputs are computed below the limit, so that only they, and not what they read, pass to another stage.
    const { plan, outputs } = computed(relation, this.#binding.newId);
    return { plan: limited(plan, limit, offset), outputs };
  }

  #rowCount(expression: Expression | null, clause: string): number | undefined {
    if (!expression) return undefined;
    const { type, value } = this.constant(expression, clause);
    const count = isInteger(type) || isText(type) || Number.isSafeInteger(value) ? castValue(value, "LONG") : null;
    if (typeof count !== "bigint" || count < 0n)
      throw errorAt(expression.at, `${clause} must be an integer of at least 0`);
    return Number(count);
  }

  #sorted(body: QueryBody, orderBy: OrderItem[], around: Surroundings): Relation {
    if (body.kind === "select" || orderBy.length === 0) return this.#body(body, orderBy, around);
    const { at } = body;
    return this.#select(
      bareSelect(at, [{ kind: "star", table: [], at }]),
      orderBy,
      this.#body(body, [], around),
      around,
    );
  }

  #body(body: QueryBody, orderBy: OrderItem[], around: Surroundings): Relation {
    const plan = (): Relation => {
      if (body.kind === "query") return this.#query(body, around);
      this.#countQueries(1);
      if (body.kind === "values") return this.#values(body.rows, around);
      if (body.kind === "set")
        return planSetOperation(
          body,
          body.branches.map((branch) => this.#body(branch, [], around)),
          this.#binding,
        );
      return this.#select(body, orderBy, body.from ? this.#from(body.from, around) : NO_COLUMNS, around);
    };
    return nested(this.#binding, body.at, () => located(body.at, plan));
  }

  #select(select: Select, orderBy: OrderItem[], from: Relation, around: Surroundings): Relation {
    return planSelect(select, orderBy, from, (columns) => this.#scope(columns, around));
  }

  #countQueries(count: number): void {
    if ((this.#selects += count) > MAX_SELECTS)
      throw resourceLimit(`the statement has more than the limit of ${MAX_SELECTS} queries`);
  }

  #values(written: Expression[][], around: Surroundings): Relation {
    const scope = this.#scope(new Columns([]), around);
    const exprs = written.map((row) => row.map((cell) => bind(cell, scope)));
    const rows = unifyColumns(exprs, "row of VALUES", this.#binding.settings);
    const { newId } = this.#binding;
    if (rows.every((row) => row.every((expr) => expr.kind === "literal"))) {
      const schema = rows[0]!.map(({ type }, i) => ({ name: `EXPR$${i}`, type: nativeType(type), multiValue: false }));
      const values = rows.map((row) => row.map((expr) => valueOf(expr)!));
      const { plan, outputs } = relationOver(schema, newId, (columns) => ({ kind: "values", columns, rows: values }));
      return { plan, outputs: outputs.map(({ name, expr }, i) => ({ name, expr: retyped(expr, rows[0]![i]!.type) })) };
    }
    if (rows.length > MAX_SELECTS)
      throw resourceLimit(`VALUES that are not constants are limited to ${MAX_SELECTS} rows`);
    const branches = rows.map((row) => ({
      plan: withJoins(ONE_ROW, row, this.#binding),
      outputs: row.map((expr, i) => ({ name: `EXPR$${i}`, expr })),
    }));
    return unionOf(branches, newId);
  }

  #from(from: From, around: Surroundings): Relation {
    switch (from.kind) {
      case "table":
        return aliased(this.#table(from.parts, around), from.alias);
      case "query":
        return aliased(inTable(this.#query(from.query, around), undefined), from.alias);
      case "external": {
        const argument = (arg: Expression) => this.json(arg, "an argument of a table function");
        return aliased(planExternal(from.call, argument, this.#environment, this.#binding), from.alias);
      }
      case "append":
      case "pivot":
      case "unpivot":
        return aliased(
          located(from.at, () => this.#reshaped(from, around)),
          from.alias,
        );
      case "unnest":
        return aliased(planUnnest(from, ONE_ROW, false, this.#scope(new Columns([]), around)), from.alias);
      case "join":
        return nested(this.#binding, from.at, () => this.#join(from, around));
    }
  }

  #join(join: From & { kind: "join" }, around: Surroundings): Relation {
    const { type, right, on, using, at } = join;
    this.#countQueries(1);
    const left = this.#from(join.left, around);
    const scopeOver = (columns: Columns): Scope => this.#scope(columns, around);
    const leftScope = scopeOver(new Columns(left.outputs));
    const isAlways = on?.kind === "literal" && on.type === "BOOLEAN" && on.text?.toUpperCase() === "TRUE";
    if (right.kind === "unnest" && !using && (type === "inner" || (type === "left" && isAlways))) {
      const { plan, outputs: added } = aliased(planUnnest(right, left.plan, type === "left", leftScope), right.alias);
      const outputs = [...left.outputs, ...added];
      return {
        plan: on ? whereTrue(plan, bindCondition(on, scopeOver(new Columns(outputs)), "ON"), this.#binding) : plan,
        outputs,
      };
    }
    const isLateral =
      (right.kind === "unnest" || (right.kind === "query" && right.isLateral)) && (type === "inner" || type === "left");
    const planned = this.#from(right, isLateral ? { ...around, outer: [leftScope, ...around.outer] } : around);
    return located(at, () => planJoin(join, left, planned, scopeOver, this.#binding));
  }

  #reshaped(from: From & { kind: "append" | "pivot" | "unpivot" }, around: Surroundings): Relation {
    if (from.kind === "append") {
      this.#countQueries(from.tables.length);
      return unionAll(linedUpByName(from.tables.map((name) => this.#table([name], around))), this.#binding);
    }
    const before = this.#selects;
    const source = this.#from(from.source, around);
    if (from.kind === "pivot") return this.#select(pivotSelect(from, source), [], source, around);
    // Each column runs the source's queries again.
    this.#countQueries(from.columns.length * (this.#selects - before + 1));
    return unionAll(unpivotBranches(from, source), this.#binding);
  }

  #namedQuery(named: NamedQuery): Relation {
    if (named.planned) this.#countQueries(named.planned.selects);
    else {
      const before = this.#selects;
      const relation = this.#query(named.query, named.around);
      const ids = [...idsIn(queryOf(relation).outputs)].filter((id) => idsOf(relation.plan).has(id));
      named.planned = { relation, cte: { uses: 0, ids }, selects: this.#selects - before };
    }
    const { relation, cte } = named.planned;
    cte.uses++;
    // Each use has ids of its own, so that one can be joined with another.
    const types = new Map(
      relation.outputs.flatMap(({ expr }) => columnReads(expr)).map((read) => [read.name, read.type]),
    );
    const copies = cte.ids.map((id) => ({
      id: this.#binding.newId(id.replace(/#\d+$/, "")),
      expr: columnExpr(id, types.get(id)),
    }));
    const renamed = new Map(cte.ids.map((id, index) => [id, copies[index]!.id]));
    const outputs = relation.outputs.map(({ name, expr }) => ({
      name,
      expr: renameColumnsIn(expr, (id) => renamed.get(id) ?? id),
    }));
    return { plan: projected({ kind: "materialize", input: relation.plan, cte }, copies), outputs };
  }

  #table(parts: Name[], around: Surroundings): Relation {
    const others: string[] = [];
    for (let named = parts.length === 1 ? around.named : null; named; named = named.around.named) {
      if (named.alias.name.text === parts[0]!.text) return aliased(this.#namedQuery(named), named.alias);
      others.push(named.alias.name.text);
    }
    const { schema, name, table } = findTable(parts, this.#environment, others);
    if (schema === DEFAULT_SCHEMA) this.tables.add(name);
    if (schema === LOOKUP_SCHEMA) this.lookups.add(name);
    const { newId, settings } = this.#binding;
    const { plan, outputs } = relationOver(table.columns, newId, (columns) =>
      schema === LOOKUP_SCHEMA
        ? lookupScan(name, columns, table.rowCount)
        : table.rows
          ? { kind: "values", columns, rows: table.rows() }
          : { kind: "scan", tables: [name], columns, rows: table.rowCount },
    );
    const inZone = outputs.map((output) => ({ ...output, expr: inQueryZone(output.expr, settings) }));
    return inTable({ plan, outputs: inZone }, [DEFAULT_SCHEMA, schema, name]);
  }

  #useLookup(name: string): void {
    const known = this.#environment.tableNames(LOOKUP_SCHEMA);
    if (!known.includes(name)) throw invalidInput(`lookup ${quoted(name)} not found${suggestion(name, known)}`);
    this.lookups.add(name);
  }

  #scope(columns: Columns, around: Surroundings): Scope {
    return {
      binding: this.#binding,
      columns,
      column(reference) {
        if (reference.kind === "expanded" || columns.has(reference) || columns.hasTableOf(reference))
          return columns.get(reference);
        const outer = around.outer.find((scope) => scope.columns.has(reference) || scope.columns.hasTableOf(reference));
        if (outer) return bind(reference, outer);
        // Druid writes this one function without parentheses.
        return columns.nameOf(reference).toUpperCase() === "PI" ? PI : columns.get(reference);
      },
      subquery: (node, subject, scope) => this.#subquery(node, subject, { ...around, outer: [scope, ...around.outer] }),
    };
  }

  /** A subquery that is written twice, as in SELECT and in GROUP BY, is the same expression and runs once. */
  #subquery(node: SubqueryNode, subject: Expr[], around: Surroundings): Expr {
    const { at } = around.named?.query ?? {};
    const key = JSON.stringify([at, wordingOf(node), subject.map(exprKey)]);
    if (!this.#written.has(key)) {
      const relation = this.#query(node.query, around);
      checkWidth(node, relation, subject);
      if (subject.length > 1 || (node.operator ?? "==") !== "==" || outerColumns(relation).length > 0)
        return subqueryJoin(node, relation, subject, this.#binding);
      const { query, type, args } = planSubquery(node.use, relation, subject, this.#binding);
      const index = this.subqueries.push({ use: node.use, at: node.at, query }) - 1;
      this.#written.set(key, { kind: "subquery", index, type, args });
    }
    return this.#written.get(key)!;
  }
}
