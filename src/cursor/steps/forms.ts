// Constants, and turning a step of one form into another.
import { castValue } from "../../core/cast.ts";
import { internalError } from "../../core/errors.ts";
import type { Value } from "../../core/values.ts";
import { isTruthy } from "../../expression/compile.ts";
import { doubleToBits } from "../../expression/functions/bitwise.ts";
import type { Arena } from "../../kernels/arena.ts";
import { CELL_BYTES, type Ptr } from "../../kernels/kernels.ts";
import { f64, FALSE, fixed, i64, not, op, TRUE, type Term } from "../../kernels/terms.ts";
import { textOf } from "../../kernels/texts.ts";
import type { VectorContext } from "../vector-context.ts";
import { VECTOR_ROWS } from "../vectors.ts";
import { TextDictionary } from "./computed-dictionary.ts";
import { strictTerms } from "./fused.ts";
import { newValues, strictStep, unionMaker, type Form, type Step, type StepTerms, type StepVector } from "./step.ts";

const CONSTANT_BITS: Record<Exclude<Form, "id">, (value: Value, arena: Arena) => bigint> = {
  long: (value) => castValue(value, "LONG") as bigint,
  double: (value) => doubleToBits(castValue(value, "DOUBLE") as number),
  truth: (value) => (isTruthy(value) ? -1n : 0n),
  text: (value, arena) => textOf(arena, Buffer.from(castValue(value, "STRING") as string)),
};

/** Undefined stands for a constant that fails. */
export function constantStep(context: VectorContext, given: Value | undefined, form: Exclude<Form, "id">): Step {
  // UTF-8 cannot hold half a surrogate pair.
  const value = typeof given === "string" && !given.isWellFormed() ? undefined : given;
  const { arena, everyRow } = context;
  let evaluated: StepVector | undefined;
  const bits = value === undefined || value === null ? 0n : CONSTANT_BITS[form](value, arena);
  const fill = (): StepVector => {
    const values = newValues(context);
    arena.kernels.fillLongs(values, VECTOR_ROWS, bits);
    return { values, nulls: value === null ? everyRow : 0, fallbacks: value === undefined ? everyRow : 0 };
  };
  const terms: StepTerms = {
    value: constantTerm(form, bits),
    isNull: value === null ? TRUE : FALSE,
    isFallback: value === undefined ? TRUE : FALSE,
    size: 1,
    readsVectors: false,
  };
  const magnitude = form === "long" ? Math.abs(Number(bits)) : Infinity;
  return { form, get: () => (evaluated ??= fill()), terms, magnitude, ...(value !== undefined && { constant: value }) };
}

function constantTerm(form: Form, bits: bigint): Term {
  if (form === "truth") return bits === 0n ? FALSE : TRUE;
  const long = fixed("i64", bits);
  return form === "double" ? op("f64.reinterpret_i64", long) : long;
}

const converted = (
  context: VectorContext,
  step: Step,
  form: Form,
  kernel: (values: Ptr, count: number, output: Ptr) => void,
) => strictStep(context, form, [step], (output, [values]) => kernel(values!, context.size, output));

/** Doubles as longs. The row interpreter is left with NaN and those that do not fit. */
const truncated = (context: VectorContext, step: Step): Step =>
  strictTerms(context, "long", [step], (x) => [
    op("i64.trunc_sat_f64_s", x),
    not(op("f64.lt", op("f64.abs", x), f64(2 ** 63))),
  ]);

const positive = (context: VectorContext, step: Step): Step =>
  strictTerms(context, "truth", [step], (x) =>
    x.type === "i64" ? op("i64.lt_s", i64(0n), x) : op("f64.lt", f64(0), x),
  );

const oneOrZero = (context: VectorContext, truth: Step): Step => ({
  ...strictTerms(context, "long", [truth], (x) => op("i64.extend_i32_u", x)),
  magnitude: 1,
});

function printed(context: VectorContext, step: Step): Step {
  const { kernels } = context.arena;
  const cells = context.arena.allocate(VECTOR_ROWS * CELL_BYTES);
  return converted(context, step, "text", (values, count, texts) => kernels.printLongs(values, count, cells, texts));
}

function interned(context: VectorContext, step: Step): Step {
  const [dictionary, ids] = [new TextDictionary(context.arena), newValues(context)];
  const skip = unionMaker(context);
  const get = (wanted: Ptr): StepVector => {
    const { values, nulls, fallbacks } = step.get(wanted);
    dictionary.intern(values, skip(nulls, fallbacks), context.size, ids);
    return { values: ids, nulls, fallbacks };
  };
  return { form: "id", get, dictionary };
}

function spelledOut(context: VectorContext, step: Step): Step {
  const { kernels } = context.arena;
  const [dictionary, ids] = [step.dictionary as TextDictionary, context.newIds().byteOffset];
  return converted(context, step, "text", (values, count, texts) => {
    kernels.narrowIds(values, count, ids);
    kernels.gatherLongs(dictionary.entries, 8, 0n, ids, count, texts);
  });
}

/** Numbers and truths become each other as casts have it, longs become texts, and texts and ids become each other. */
export function inForm(context: VectorContext, step: Step, form: Form): Step {
  const from = step.form;
  if (from === form) return step;
  const mayNotFit = from === "double" && form === "long";
  if (step.constant !== undefined && from !== "id" && form !== "id" && !mayNotFit)
    return constantStep(context, step.constant, form);
  if (from === "truth") return inForm(context, oneOrZero(context, step), form);
  if (form === "id") return interned(context, inForm(context, step, "text"));
  if (form === "text" && from !== "double") return from === "id" ? spelledOut(context, step) : printed(context, step);
  if (form === "text" || from === "text" || from === "id")
    throw internalError(`no kernel makes a ${form} of a ${from}`);
  if (form === "truth") return positive(context, step);
  if (form === "long") return truncated(context, step);
  return strictTerms(context, form, [step], (long) => op("f64.convert_i64_s", long));
}
