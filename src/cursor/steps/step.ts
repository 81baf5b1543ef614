// An expression is compiled to steps, each of which computes one vector from those of its inputs. Steps of
// numbers and truths have terms, so that one generated loop computes a whole tree of them (fused.ts). The rest call kernels.
//
// A step never fails on a row. Where it cannot tell a row's value, as when a long is divided by zero, it marks the row as
// a fallback row, and so do the steps that needed that value. Whoever wants the row in the end asks the row interpreter, which alone
// decides between a value and an error. So a kernel need handle only the usual case, and may run on any row.
import type { ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import type { Term } from "../../kernels/terms.ts";
import type { VectorContext } from "../vector-context.ts";
import { VECTOR_ROWS, type Magnitude } from "../vectors.ts";
import type { ComputedDictionary } from "./computed-dictionary.ts";

/** `nulls` and `fallbacks` are masks, or 0 for no row. Such a row's value is arbitrary, and so is whether a fallback row is null. */
export type StepVector = { values: Ptr; nulls: Ptr; fallbacks: Ptr };

/** A truth is a byte of a mask, and the others are 64 bits. An id is one of the step's dictionary, and 0 for null. */
export type Form = "long" | "double" | "truth" | "text" | "id";

/** A step's result for one row. `size` counts the steps that it is made of. */
export type StepTerms = { value: Term; isNull: Term; isFallback: Term; size: number; readsVectors: boolean };

export type Step = {
  form: Form;
  /** The mask of `wanted` rows is a hint: a step that is slow for each row leaves the others as fallback rows. Call it once a vector. */
  get: (wanted: Ptr) => StepVector;
  /** The value of every row, if it is known to be the same. */
  constant?: Value;
  magnitude?: Magnitude;
  terms?: StepTerms;
  dictionary?: ComputedDictionary;
};

/** An argument of a call. No step is built for it until one is asked for. */
export type Argument = {
  type: ColumnType | null;
  /** The argument's value. Undefined if it varies between rows, or if evaluating it throws. */
  constant: Value | undefined;
  as: (form: Form) => Step;
};

export type Call = {
  context: VectorContext;
  /** The result's. */
  type: ColumnType | null;
  args: Argument[];
  /** The call by the row interpreter, evaluated once for each distinct value of `key`, which must decide its result. */
  byKey: (key: Step) => Step;
};

/** Builds a call's step. It gives undefined, before building any argument's step, if no kernel fits the arguments. */
export type Rule = (call: Call) => Step | undefined;

export const formOf = (type: ColumnType | null): "long" | "double" | "text" =>
  type === "LONG" ? "long" : type === "DOUBLE" || type === "FLOAT" ? "double" : "text";

export const isLong = ({ type, constant }: Argument): boolean => type === "LONG" || constant === null;
export const isText = ({ type, constant }: Argument): boolean => type === "STRING" || constant === null;
export const isNumber = (arg: Argument): boolean => isLong(arg) || formOf(arg.type) === "double";

export const newValues = ({ arena }: VectorContext): Ptr => arena.allocate(VECTOR_ROWS * 8);
export const newMask = ({ arena }: VectorContext): Ptr => arena.allocate(VECTOR_ROWS);

/** Gives the rows that are in either of two masks, each of which may be 0. The result may be one of them. */
export function unionMaker(context: VectorContext): (a: Ptr, b: Ptr) => Ptr {
  const union = newMask(context);
  return (a, b) => {
    if (a === 0 || b === 0) return a || b;
    context.arena.kernels.orMasks(a, b, context.size, union);
    return union;
  };
}

export const unlessEmpty = (context: VectorContext, mask: Ptr): Ptr =>
  context.arena.kernels.countMask(mask, context.size) > 0 ? mask : 0;

/** Fills `output` from the inputs' values. It may return a mask of rows that it could not compute. */
export type Compute = (output: Ptr, inputs: Ptr[]) => Ptr | void;

/** A step by a kernel, which is null wherever an input is. */
export function strictStep(context: VectorContext, form: Form, inputs: readonly Step[], compute: Compute): Step {
  const result: StepVector = { values: newValues(context), nulls: 0, fallbacks: 0 };
  const [eitherNull, eitherFallback, unsure] = [unionMaker(context), unionMaker(context), newMask(context)];
  const addresses = inputs.map(() => 0);
  const get = (wanted: Ptr): StepVector => {
    result.nulls = result.fallbacks = 0;
    for (let i = 0; i < inputs.length; i++) {
      const { values, nulls, fallbacks } = inputs[i]!.get(wanted);
      addresses[i] = values;
      result.nulls = eitherNull(result.nulls, nulls);
      result.fallbacks = eitherFallback(result.fallbacks, fallbacks);
    }
    let left = compute(result.values, addresses);
    if (!left) return result;
    if (result.nulls) {
      context.arena.kernels.subtractMasks(left, result.nulls, context.size, unsure);
      left = unsure;
    }
    result.fallbacks = eitherFallback(result.fallbacks, unlessEmpty(context, left));
    return result;
  };
  return { form, get };
}

/** The step, with the rows that `mark` writes to a mask as fallback rows. */
export function withFallbacks(context: VectorContext, step: Step, mark: (values: Ptr, mask: Ptr) => void): Step {
  const mask = newMask(context);
  let values: Ptr = 0;
  const marked = strictStep(context, step.form, [step], (_, inputs) => {
    mark((values = inputs[0]!), mask);
    return mask;
  });
  const get = (wanted: Ptr): StepVector => {
    const { nulls, fallbacks } = marked.get(wanted);
    return { values, nulls, fallbacks };
  };
  return { form: step.form, get };
}

/** Wraps a step that several others read, so that each vector is computed once, for all its rows. */
export const shared = (context: VectorContext, step: Step): Step => ({
  ...step,
  get: context.perVector(() => step.get(context.everyRow)),
});
