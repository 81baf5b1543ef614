// Compiles an expression to steps: kernels where a rule has them, and otherwise the row interpreter, memoized.
import { ThawError } from "../../core/errors.ts";
import { isNumericType, type ColumnInfo } from "../../core/types.ts";
import type { Selector, Value } from "../../core/values.ts";
import { callExpr, columnExpr, exprColumns, type Expr } from "../../expression/ast.ts";
import { compileExpression } from "../../expression/compile.ts";
import { formatExpression } from "../../expression/parse.ts";
import { CHAIN, chainLinks } from "../../expression/syntax.ts";
import { addressOf } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { FALSE } from "../../kernels/terms.ts";
import type { StoredVectors, VectorContext } from "../vector-context.ts";
import { storedInputs } from "../table-columns.ts";
import type { CodedVector, NumberVector } from "../vectors.ts";
import { CHOICE_RULES } from "./choices.ts";
import { CONDITION_RULES } from "./conditions.ts";
import { entryContext } from "./entry-context.ts";
import { constantStep, inForm } from "./forms.ts";
import { cast, NUMBER_RULES } from "./numbers.ts";
import { byEntry, byKeys, combinationsOf, entriesOf, type Keys, type OverEntries } from "./memoized.ts";
import {
  formOf,
  newValues,
  newMask,
  unlessEmpty,
  type Argument,
  type Form,
  type StepVector,
  type Rule,
  type Step,
} from "./step.ts";
import { dictionarySize, tabulatedStep, valuesOfEntries } from "./tabulated.ts";
import { TEXT_RULES } from "./texts.ts";
import { TIME_RULES } from "./times.ts";

const RULES: ReadonlyMap<string, Rule> = new Map(
  Object.entries({ ...NUMBER_RULES, ...CONDITION_RULES, ...CHOICE_RULES, ...TEXT_RULES, ...TIME_RULES }),
);

/** Strings of columns with up to this many combinations of values are looked up, which beats building each row's. */
const MAX_COMBINATIONS = 65_536;

/** The stored columns, present in the table, that these names lead to. */
export const presentInputs = (context: VectorContext, names: readonly string[]): StoredVectors[] =>
  storedInputs(names, context.virtualColumns).flatMap((name) => context.stored(name) ?? []);

const isScalar = ({ type, multiValue }: ColumnInfo): boolean =>
  !multiValue && (type === "STRING" || isNumericType(type));

function constantOf(selector: Selector): Value | undefined {
  try {
    return selector.get();
  } catch (error) {
    if (error instanceof ThawError) return undefined;
    throw error;
  }
}

function storedNumbers(form: NumberVector["kind"], { get, terms, magnitude }: StoredVectors): Step {
  const unpacked = (): StepVector => {
    const { values, nulls } = get() as NumberVector;
    return { values: values.byteOffset, nulls: addressOf(nulls), fallbacks: 0 };
  };
  return { form, get: unpacked, magnitude, terms: { ...terms, isFallback: FALSE, size: 1, readsVectors: false } };
}

function storedStep(context: VectorContext, stored: StoredVectors): Step {
  if (stored.column.kind !== "coded") return storedNumbers(stored.column.kind, stored);
  const { kernels } = context.arena;
  const [values, nulls] = [newValues(context), newMask(context)];
  const get = (): StepVector => {
    const ids = (stored.get() as CodedVector).ids.byteOffset;
    kernels.gatherLongs(stored.column.texts(context.block), 8, 0n, ids, context.size, values);
    kernels.fillMask(nulls, context.size, false);
    kernels.markRange(ids, 4, context.size, 0n, 0n, nulls);
    return { values, nulls: unlessEmpty(context, nulls), fallbacks: 0 };
  };
  return { form: "text", get };
}

type Counted = { step: Step; readers: number };

/** Computes each vector once. With several readers, it does so for every row, since each may want others. */
function counted(context: VectorContext, step: Step): Counted {
  let hint: Ptr = 0;
  const compute = context.perVector(() => step.get(result.readers > 1 ? context.everyRow : hint));
  const get = (wanted: Ptr): StepVector => {
    hint = wanted;
    return compute();
  };
  const result = { step: { ...step, get }, readers: 1 };
  return result;
}

/** A longer run of operators stays flat, and so has no kernel. */
const MAX_UNCHAINED = 64;

function unchained(expr: Expr): Expr {
  if (expr.kind !== "call" || expr.name !== CHAIN || expr.args.length > 2 * MAX_UNCHAINED) return expr;
  return chainLinks(expr.args).reduce<Expr>(
    (left, { operator, operand }) => callExpr(operator, left, operand),
    expr.args[0]!,
  );
}

/** What is known of an expression, or of a column, in one context. */
type Node = {
  expr: Expr;
  selector: Selector;
  inputs: StoredVectors[];
  /** Undefined until it has been tried; null if no kernel computes it. */
  kernelStep?: Step | null;
  forms: Map<Form | "own", Counted>;
};

class Compiler {
  /** In a context of dictionary entries: whether a step needed the row interpreter, which must not run on unused entries. */
  lacksKernel = false;
  readonly #context: VectorContext;
  readonly #isOfEntries: boolean;
  /** Equal expressions share their steps. */
  readonly #nodes = new Map<string | Expr, Node>();

  constructor(context: VectorContext, isOfEntries: boolean) {
    this.#context = context;
    this.#isOfEntries = isOfEntries;
  }

  /** In its own form, unless another is asked for. Without kernels to read it, it need not be a scalar. */
  step(expr: Expr, form?: Form): Step {
    const node = this.node(expr);
    const key = form ?? "own";
    const known = node.forms.get(key);
    if (known) known.readers++;
    else
      node.forms.set(
        key,
        counted(this.#context, form ? inForm(this.#context, this.step(expr), form) : this.#build(node)),
      );
    return node.forms.get(key)!.step;
  }

  node(expr: Expr): Node {
    const known = this.#nodes.get(expr);
    if (known) return known;
    const key = keyOf(expr);
    const node = this.#nodes.get(key) ?? {
      expr: unchained(expr),
      selector: compileExpression(expr, this.#context.rowSelector),
      inputs: presentInputs(this.#context, exprColumns(expr)),
      forms: new Map(),
    };
    this.#nodes.set(key, node).set(expr, node);
    return node;
  }

  #build(node: Node): Step {
    const context = this.#context;
    const { expr, selector, inputs } = node;
    if (inputs.length === 0 && (isScalar(selector) || selector.type === null))
      return constantStep(context, constantOf(selector), formOf(selector.type));
    const isOfEntries = inputs.length === 1 && inputs[0]!.column.kind === "coded";
    const isStored = expr.kind === "column" && !context.virtual(expr.name) && isScalar(selector);
    if (isOfEntries && !this.#isOfEntries && !isStored) {
      const values =
        isScalar(selector) && valuesOfEntries(context, inputs[0]!, (resolve) => compileExpression(expr, resolve).get);
      const tabulated = values && tabulatedStep(context, inputs[0]!, selector, values);
      if (tabulated) return tabulated;
      const form = isNumericType(selector.type) ? formOf(selector.type) : "id";
      return byEntry(context, selector, entriesOf(context, inputs[0]!), overEntries(context, inputs[0]!, expr, form));
    }
    const combinations = inputs.reduce(
      (product, input) => product * (input.column.layout ? dictionarySize(input) : Infinity),
      1,
    );
    const isLookedUp = selector.type === "STRING" && !isStored && combinations <= MAX_COMBINATIONS;
    if (isLookedUp && inputs.length > 1 && combinations <= context.table.rows)
      return byEntry(context, selector, combinationsOf(context, inputs, inputs.map(dictionarySize)));
    return (isLookedUp ? null : this.#kernelStep(node)) ?? this.#interpretedStep(node);
  }

  #argument(expr: Expr): Argument {
    const { selector, inputs } = this.node(expr);
    const constant = inputs.length === 0 ? constantOf(selector) : undefined;
    const as = (form: Form): Step =>
      constant === null && form !== "id" ? constantStep(this.#context, null, form) : this.step(expr, form);
    return { type: selector.type, constant, as };
  }

  #kernelStep(node: Node): Step | null {
    if (node.kernelStep === undefined) node.kernelStep = (isScalar(node.selector) && this.#applyRule(node)) || null;
    return node.kernelStep;
  }

  #applyRule({ expr, selector }: Node): Step | undefined {
    const context = this.#context;
    const virtual = expr.kind === "column" ? context.virtual(expr.name) : undefined;
    if (expr.kind === "column" && !virtual) return storedStep(context, context.stored(expr.name)!);
    const given = virtual ? [virtual.expr] : expr.kind === "call" ? expr.args : [];
    const rule = virtual ? cast : expr.kind === "call" ? RULES.get(expr.name) : undefined;
    if (!rule || given.some((arg) => this.node(arg).selector.multiValue)) return undefined;
    if (virtual && this.node(virtual.expr).selector.type === selector.type) return this.step(virtual.expr);
    return rule({
      context,
      type: selector.type,
      args: given.map((arg) => this.#argument(arg)),
      byKey: (key) => this.#remembered(selector, { steps: [key], columns: [] }),
    });
  }

  #interpretedStep({ expr, selector }: Node): Step {
    const [steps, columns] = [new Set<Step>(), new Set<StoredVectors>()];
    const visited = new Set<Node>();
    const visit = (part: Expr, isWhole: boolean): void => {
      const node = this.node(part);
      if (node.inputs.length === 0 || visited.has(node)) return;
      visited.add(node);
      const virtual = part.kind === "column" ? this.#context.virtual(part.name) : undefined;
      const isKey = !isWhole && isNumericType(node.selector.type) && this.#kernelStep(node) !== null;
      if (isKey) steps.add(this.step(part, formOf(node.selector.type)));
      else if (virtual) visit(virtual.expr, false);
      else if (part.kind === "column") columns.add(node.inputs[0]!);
      else if (part.kind === "call") for (const inner of part.args.flatMap(outsideLambdas)) visit(inner, false);
    };
    visit(expr, true);

    if (steps.size > 0 && !this.#isOfEntries) {
      const shown = expr.kind === "column" ? this.#context.virtual(expr.name)!.expr : expr;
      this.#context.control.noteFallback(`expression ${formatExpression(shown)}`);
    }
    return this.#remembered(selector, { steps: [...steps], columns: [...columns] });
  }

  #remembered(selector: Selector, keys: Keys): Step {
    if (!this.#isOfEntries) return byKeys(this.#context, selector, keys);
    this.lacksKernel = true;
    return constantStep(this.#context, undefined, formOf(selector.type));
  }
}

/** A lambda means nothing on its own, so the columns that it reads stand for it. */
const outsideLambdas = (expr: Expr): Expr[] =>
  expr.kind === "lambda" ? exprColumns(expr).map((name) => columnExpr(name)) : [expr];

/** JSON has no form for a long, and the same one for several doubles. */
const identityOf = (value: unknown): unknown =>
  typeof value === "object" ? value : `${typeof value} ${Object.is(value, -0) ? "-0" : String(value as string)}`;

const keys = new WeakMap<Expr, string>();

/** Equal expressions have equal keys. The holders of a shard share their expressions, so each key is made once. */
function keyOf(expr: Expr): string {
  if (expr.kind === "column") return `.${expr.name}`;
  if (!keys.has(expr))
    keys.set(
      expr,
      JSON.stringify(expr, (_, value: unknown) => identityOf(value)),
    );
  return keys.get(expr)!;
}

const compilerOf = (context: VectorContext): Compiler =>
  (context.compiler ??= new Compiler(context, false)) as Compiler;

export const compileStep = (context: VectorContext, expr: Expr, form?: Form): Step =>
  compilerOf(context).step(expr, form);

/** The row interpreter's form of the expression, which is compiled once for a context. */
export const selectorOf = (context: VectorContext, expr: Expr): Selector => compilerOf(context).node(expr).selector;

/** An expression of one string column, over that column's dictionary. Undefined unless kernels compute all of it. */
export function overEntries(
  outer: VectorContext,
  input: StoredVectors,
  expr: Expr,
  form: Form,
): OverEntries | undefined {
  if (!isScalar(input) || !isScalar(compileExpression(expr, outer.rowSelector))) return undefined;
  const { context, forEach } = entryContext(outer, input);
  const compiler = new Compiler(context, true);
  const step = compiler.step(expr, form);
  if (compiler.lacksKernel) return undefined;
  return { context, step, forEach: (use) => forEach((first) => use(step.get(context.everyRow), first)) };
}
