// Steps that are computed by generated loops. A step that is made of others' terms takes one pass, however many they are.
import type { Ptr } from "../../kernels/kernels.ts";
import { Loop, type Store } from "../../kernels/loop.ts";
import {
  and,
  element,
  FALSE,
  fixed,
  isMasked,
  load,
  maskByte,
  not,
  or,
  parameter,
  POSITION,
  TRUE,
  type Term,
} from "../../kernels/terms.ts";
import type { VectorContext } from "../vector-context.ts";
import { newMask, newValues, type Form, type Step, type StepTerms, type StepVector } from "./step.ts";

/** A larger tree of steps is cut into several loops, which keeps each quick to compile. */
const MAX_FUSED_STEPS = 32;

export const vectorAt = (address: (wanted: Ptr) => Ptr): Term => parameter("i32", address, true);

const valueIn = (form: Form, start: Term): Term<"load"> =>
  element(form === "truth" ? "byte" : form === "double" ? "f64" : "i64", start, POSITION);

/** Terms that read the vectors which `get` computes before the loop runs. */
export function termsOfVectors(context: VectorContext, { form, get }: Pick<Step, "form" | "get">): StepTerms {
  let hint: Ptr = 0;
  const computed = context.perVector(() => get(hint));
  const part = (name: keyof StepVector): Term =>
    vectorAt((wanted) => {
      hint = wanted;
      return computed()[name] || context.noRow;
    });
  return {
    value: form === "truth" ? isMasked(part("values"), POSITION) : valueIn(form, part("values")),
    isNull: isMasked(part("nulls"), POSITION),
    isFallback: isMasked(part("fallbacks"), POSITION),
    size: 1,
    readsVectors: true,
  };
}

export function termsOf(context: VectorContext, step: Step): StepTerms {
  if (!step.terms || step.terms.size > MAX_FUSED_STEPS) step.terms = termsOfVectors(context, step);
  return step.terms;
}

/** The stores that write a condition to a mask, and to `found` whether it holds for any row. */
function maskStores(condition: Term, mask: Ptr, found: Ptr): Store[] {
  const any = load("i32", fixed("i32", found));
  const written = { target: element("byte", fixed("i32", mask), POSITION), value: maskByte(condition) };
  return condition === FALSE ? [] : [written, { target: any, value: or(any, condition) }];
}

type Computed = Pick<StepTerms, "value" | "isNull" | "isFallback">;

/** A loop that writes the terms' vectors. */
function vectorWriter(context: VectorContext, form: Form, { value, isNull, isFallback }: Computed): Step["get"] {
  const { words } = context.arena;
  const [values, nulls, fallbacks, found] = [
    newValues(context),
    newMask(context),
    newMask(context),
    context.arena.allocate(8),
  ];
  const loop = new Loop([
    { target: valueIn(form, fixed("i32", values)), value: form === "truth" ? maskByte(value) : value },
    ...maskStores(isNull, nulls, found),
    ...maskStores(isFallback, fallbacks, found + 4),
  ]);
  return (wanted) => {
    words[found / 4] = words[found / 4 + 1] = 0;
    loop.run(context, wanted);
    return { values, nulls: words[found / 4] ? nulls : 0, fallbacks: words[found / 4 + 1] ? fallbacks : 0 };
  };
}

/** A step of these terms, which are made of the `inputs`. It gets a loop of its own only if its vectors are asked for. */
export function fusedStep(context: VectorContext, form: Form, inputs: readonly StepTerms[], computed: Computed): Step {
  let write: Step["get"] | undefined;
  const size = inputs.reduce((sum, input) => sum + input.size, 1);
  return {
    form,
    get: (wanted) => (write ??= vectorWriter(context, form, computed))(wanted),
    terms: { ...computed, size, readsVectors: inputs.some(({ readsVectors }) => readsVectors) },
  };
}

/** Gives the address of a vector of longs or doubles that are never null. */
export function vectorOf(context: VectorContext, value: Term): () => Ptr {
  const { get } = fusedStep(context, value.type === "f64" ? "double" : "long", [], {
    value,
    isNull: FALSE,
    isFallback: FALSE,
  });
  return () => get(context.everyRow).values;
}

/** A value, or a value and the condition under which it is not to be trusted. */
type Strict = Term | [value: Term, isUnfit: Term];

/** A step that is null wherever an input is. */
export function strictTerms(
  context: VectorContext,
  form: Form,
  steps: readonly Step[],
  compute: (...values: Term[]) => Strict,
): Step {
  const inputs = steps.map((step) => termsOf(context, step));
  const result = compute(...inputs.map(({ value }) => value));
  const [value, isUnfit] = Array.isArray(result) ? result : [result, FALSE];
  const isNull = inputs.reduce((either, input) => or(either, input.isNull), FALSE);
  const isFallback = inputs.reduce((either, input) => or(either, input.isFallback), and(isUnfit, not(isNull)));
  return fusedStep(context, form, inputs, { value, isNull, isFallback });
}

/** Whether a row is certain to have this truth. */
export const isCertainly = (truth: boolean, { value, isNull, isFallback }: StepTerms): Term =>
  and(truth ? value : not(value), not(or(isNull, isFallback)));

/** A truth that is never null, and of which the row interpreter is never asked. */
export const conditionStep = (context: VectorContext, inputs: readonly StepTerms[], value: Term): Step =>
  fusedStep(context, "truth", inputs, { value, isNull: FALSE, isFallback: FALSE });

/**
 * The terms of a step that counts only in the rows where `guard` is true. If the step has vectors to compute, it is told
 * so, since it may be slow for each row.
 */
export function termsWithin(context: VectorContext, step: Step, guard: Step): StepTerms {
  const terms = termsOf(context, step);
  if (!terms.readsVectors || guard.terms?.value === TRUE) return terms;
  const hint = newMask(context);
  const get = (wanted: Ptr): StepVector => {
    context.arena.kernels.andMasks(guard.get(wanted).values, wanted, context.size, hint);
    return step.get(hint);
  };
  return termsOfVectors(context, { form: step.form, get });
}
