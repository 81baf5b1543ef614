// The window functions of one SELECT. Those with the same PARTITION BY and ORDER BY share a node, and so a sort.
import { invalidInput } from "../../core/errors.ts";
import { stringifyJson } from "../../core/json.ts";
import { isInteger, isInterval, isNumber, isSketch, isTime, type LogicalType } from "../../core/logical-types.ts";
import { suggestion } from "../../core/validation.ts";
import { columnExpr, NULL, retyped, text, valueOf, type Expr } from "../../expression/ast.ts";
import { exprKey } from "../../expression/build.ts";
import type { Plan } from "../../plan/logical.ts";
import { mapWindowCall, type FrameBound, type WindowFrame, type WindowFunction } from "../../plan/window.ts";
import { errorAt, quoted } from "../errors.ts";
import { AGGREGATES, GROUPING, SCALARS, unknownFunction } from "../functions/index.ts";
import { OPERATORS } from "../functions/operators.ts";
import { fitArguments } from "../functions/signature.ts";
import { WINDOW_FUNCTIONS } from "../functions/windows.ts";
import type { Expression, Select, WindowSpec, WrittenBound } from "../syntax/ast.ts";
import { bindAggregate, toAggregator } from "./aggregates.ts";
import { bind, type Scope } from "./bind.ts";
import { checkUnique } from "./names.ts";
import { orderings } from "./ordering.ts";

type WindowNode = Omit<Plan<"window">, "input">;

/** The spec with what it takes from the named window that it adds to. `earlier` are the names that it may use. */
function resolved(spec: WindowSpec, earlier: Select["windows"]): WindowSpec {
  const { base: name } = spec;
  if (!name) return spec;
  const index = earlier.findIndex((own) => own.name.text === name.text);
  if (index < 0)
    throw errorAt(
      name.at,
      `window ${quoted(name.text)} not found${suggestion(
        name.text,
        earlier.map((own) => own.name.text),
      )}`,
    );
  const base = resolved(earlier[index]!.spec, earlier.slice(0, index));
  if (spec.partitionBy.length > 0 || (spec.orderBy.length > 0 && base.orderBy.length > 0) || (spec.frame && base.frame))
    throw errorAt(spec.at, `a window can only add the ORDER BY or the frame that ${quoted(name.text)} lacks`);
  return { ...base, orderBy: [...base.orderBy, ...spec.orderBy], frame: spec.frame ?? base.frame };
}

function offsetOf(offset: Expression, scope: Scope): Expr {
  const amount = bind(offset, scope);
  const value = valueOf(amount);
  if ((typeof value !== "bigint" && typeof value !== "number") || !(value >= 0))
    throw errorAt(offset.at, "a frame's offset must be a constant of at least 0");
  return amount;
}

function frameOf({ frame, orderBy }: WindowSpec, scope: Scope): WindowFrame {
  const peers = orderBy.length > 0 ? "peers" : null;
  if (!frame) return { start: null, end: peers };
  const boundOf = ({ side, offset }: WrittenBound): FrameBound => {
    if (side === "CURRENT") return frame.unit === "ROWS" ? 0 : peers;
    if (!offset) return null;
    const amount = offsetOf(offset, scope);
    if (frame.unit === "ROWS") {
      if (!isInteger(amount.type)) throw errorAt(offset.at, "an offset in ROWS must be a whole number");
      return Number(valueOf(amount)) * (side === "PRECEDING" ? -1 : 1);
    }
    const key = orderBy.length === 1 ? bind(orderBy[0]!.expression, scope) : NULL;
    if (!(isTime(key.type) ? isInterval(amount.type) : isNumber(key.type) && isNumber(amount.type)))
      throw errorAt(offset.at, "RANGE with an offset needs ORDER BY one number, or one time and an INTERVAL");
    const operator = (side === "PRECEDING") === orderBy[0]!.descending ? "+" : "-";
    const edge = OPERATORS.get(operator)!.build([key, amount], scope.binding.settings);
    return key.type === "FLOAT" ? retyped(edge, "DOUBLE") : edge;
  };
  return { start: boundOf(frame.start), end: boundOf(frame.end) };
}

/** Binding an expression in `scope` adds the window functions that it needs to `nodes`. */
export class Windows {
  readonly scope: Scope;
  readonly #named: Select["windows"];
  /** The scope of the functions' arguments. */
  readonly #rows: Scope;
  readonly #nodes = new Map<string, WindowNode>();
  readonly #ids = new Map<string, string>();

  constructor(named: Select["windows"], rows: Scope) {
    checkUnique(
      named.map(({ name }) => name),
      "WINDOW",
    );
    this.#named = named;
    this.#rows = rows;
    this.scope = { ...rows, intercept: (node) => (node.kind === "window" ? this.#bind(node) : rows.intercept?.(node)) };
  }

  get nodes(): WindowNode[] {
    return [...this.#nodes.values()];
  }

  #bind({ args, over, ignoresNulls }: Expression<"window">): Expr {
    const [written, rows, spec] = [args[0] as Expression<"call">, this.#rows, resolved(over, this.#named)];
    const partitionBy = spec.partitionBy.map((expression) => {
      const expr = bind(expression, rows);
      if (isSketch(expr.type)) throw errorAt(expression.at, `cannot partition by ${expr.type}`);
      return expr;
    });
    const isByValue = spec.frame?.unit === "RANGE" && (spec.frame.start.offset ?? spec.frame.end.offset) !== null;
    const orderBy = spec.orderBy.flatMap((item) => {
      const expr = bind(item.expression, rows);
      // A frame by value needs its key, even if that is a constant and sorts nothing.
      return isByValue && expr.kind === "literal" ? { expr, descending: item.descending } : orderings(expr, item);
    });
    const key = JSON.stringify([
      partitionBy.map(exprKey).sort(),
      orderBy.map(({ expr, descending }) => [exprKey(expr), descending]),
    ]);
    const add = (type: LogicalType, call: WindowFunction): Expr => {
      if (!this.#nodes.has(key)) this.#nodes.set(key, { kind: "window", partitionBy, orderBy, calls: [] });
      const identity = key + stringifyJson(mapWindowCall(call, (expr) => text(exprKey(expr))));
      if (!this.#ids.has(identity)) {
        this.#ids.set(identity, rows.binding.newId(written.name.toLowerCase()));
        this.#nodes.get(key)!.calls.push({ ...call, id: this.#ids.get(identity)! });
      }
      return columnExpr(this.#ids.get(identity)!, type);
    };

    const [{ name }, frame, { settings }] = [written, frameOf(spec, rows), rows.binding];
    const row = WINDOW_FUNCTIONS.get(name);
    if (ignoresNulls && !row?.takesNullTreatment) throw invalidInput(`${name} cannot have IGNORE NULLS`);
    if (AGGREGATES.has(name))
      return bindAggregate(written, rows, (type, aggregate) =>
        add(type, { kind: "aggregate", aggregator: toAggregator(aggregate), frame }),
      );
    if (!row)
      throw SCALARS.has(name) || name === GROUPING ? invalidInput(`${name} cannot have OVER`) : unknownFunction(name);
    if (written.distinct || written.filter)
      throw invalidInput(`${name} cannot have ${written.distinct ? "DISTINCT" : "FILTER"}`);
    if (row.needsOrder && spec.orderBy.length === 0) throw invalidInput(`${name} needs an ORDER BY in its window`);
    const exprs = written.args.map((arg) => bind(arg, rows));
    return row.build(fitArguments(name, row.parameters, exprs, settings), { ...settings, frame, ignoresNulls, add });
  }
}
