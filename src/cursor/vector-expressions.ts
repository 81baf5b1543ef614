// Columns and expressions as vectors. Steps compute them, and the row interpreter computes their fallback rows.
import { NULL_FLAG } from "../core/batch.ts";
import { isNumericType, type NumericType } from "../core/types.ts";
import type { Selector } from "../core/values.ts";
import { columnExpr, type Expr } from "../expression/ast.ts";
import { castSelector } from "../expression/conversion.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { element, FALSE, op, POSITION, type Term } from "../kernels/terms.ts";
import type { StoredVectors, VectorContext } from "./vector-context.ts";
import { compileStep, selectorOf } from "./steps/compile.ts";
import { termsOf, termsOfVectors, vectorAt } from "./steps/fused.ts";
import { writeValue } from "./steps/memoized.ts";
import { magnitudeOf } from "./steps/numbers.ts";
import { formOf, newValues, newMask, type StepVector, type Step } from "./steps/step.ts";
import {
  VECTOR_ROWS,
  type CodedVector,
  type Magnitude,
  type NumberVector,
  type Vector,
  type VectorDictionary,
  type VectorSelector,
} from "./vectors.ts";

/** The step's vectors, without fallback rows: a wanted row gets the row interpreter's value or error, and any other is null. */
function settled(
  context: VectorContext,
  step: Step,
  selector: Selector,
  wanted = (): Ptr => context.everyRow,
): () => StepVector {
  const { arena } = context;
  const { kernels, memory } = arena;
  const [values, nulls, unsure, rows] = [newValues(context), newMask(context), newMask(context), context.newIds()];
  return () => {
    const { size } = context;
    const mask = wanted();
    const evaluated = step.get(mask);
    if (!evaluated.fallbacks) return evaluated;
    kernels.fillMasked(evaluated.values, evaluated.fallbacks, size, 0n, values);
    kernels.orMasks(evaluated.nulls || evaluated.fallbacks, evaluated.fallbacks, size, nulls);
    kernels.andMasks(evaluated.fallbacks, mask, size, unsure);
    for (const row of rows.subarray(0, kernels.maskToRows(unsure, size, 0, rows.byteOffset))) {
      context.row = row;
      const value = selector.get();
      memory[nulls + row] = value === null ? NULL_FLAG : 0;
      if (value !== null) writeValue(arena, values + row * 8, value, step.dictionary);
    }
    return { values, nulls, fallbacks: 0 };
  };
}

/** Making a typed array costs more than a kernel does for a vector, and a step uses only a few addresses. */
function viewsOf<T>(view: (address: Ptr) => T): (address: Ptr) => T {
  const views = new Map<Ptr, T>();
  return (address) => views.get(address) ?? views.set(address, view(address)).get(address)!;
}

function numberVectors(
  { arena }: VectorContext,
  kind: NumberVector["kind"],
  evaluate: () => StepVector,
): () => NumberVector {
  const masks = viewsOf((address) => arena.view(Uint8Array, address, VECTOR_ROWS));
  const vectors = viewsOf((address): NumberVector =>
    kind === "long"
      ? { kind, values: arena.view(BigInt64Array, address, VECTOR_ROWS), nulls: null }
      : { kind, values: arena.view(Float64Array, address, VECTOR_ROWS), nulls: null },
  );
  return () => {
    const { values, nulls } = evaluate();
    const vector = vectors(values);
    vector.nulls = nulls ? masks(nulls) : null;
    return vector;
  };
}

function codedVectors(context: VectorContext, { dictionary }: Step, evaluate: () => StepVector): () => CodedVector {
  const vector: CodedVector = { kind: "coded", ids: context.newIds(), dictionary: dictionary! };
  return () => {
    context.arena.kernels.narrowIds(evaluate().values, context.size, vector.ids.byteOffset);
    return vector;
  };
}

function openColumn(context: VectorContext, name: string): VectorSelector {
  const expr = columnExpr(name);
  const virtual = context.virtual(name);
  const stored = virtual ? undefined : context.stored(name);
  if (stored) return stored;
  const selector = selectorOf(context, expr);
  const { type, multiValue } = selector;
  if (virtual?.expr.kind === "column" && context.rowSelector(virtual.expr.name).type === type)
    return columnVectors(context, virtual.expr.name);
  const form = isNumericType(type) ? (formOf(type) as NumberVector["kind"]) : "id";
  const step = compileStep(context, expr, form);
  const evaluate = settled(context, step, selector);
  const read = form === "id" ? codedVectors(context, step, evaluate) : numberVectors(context, form, evaluate);
  return { type, multiValue, get: context.perVector<Vector>(read) };
}

export type NumberTerms = { value: Term; isNull: Term; magnitude: Magnitude };

/**
 * An expression of numbers, cast to `type`, for a generated loop. Given `wanted`, which gives a mask of the current
 * vector, it fails only if one of those rows does.
 */
export function numberTerms(context: VectorContext, expr: Expr, type: NumericType, wanted?: () => Ptr): NumberTerms {
  const step = compileStep(context, expr, formOf(type));
  const terms = termsOf(context, step);
  if (terms.isFallback === FALSE) return { ...terms, magnitude: magnitudeOf(step) };
  const selector = castSelector(selectorOf(context, expr), type);
  const get = settled(context, step, selector, wanted);
  return { ...termsOfVectors(context, { form: step.form, get }), magnitude: Infinity };
}

/** A stored or virtual column. However often it is asked for, each of its vectors is computed once. */
export function columnVectors(context: VectorContext, name: string): VectorSelector {
  if (!context.columnVectors.has(name)) context.columnVectors.set(name, openColumn(context, name));
  return context.columnVectors.get(name)!;
}

/** The ids of a column that is not of numbers, for a generated loop. `dictionary` is that of the current vector. */
export function idTerms(context: VectorContext, name: string): { id: Term; dictionary: () => VectorDictionary } {
  const selector = columnVectors(context, name) as StoredVectors | VectorSelector<CodedVector>;
  if ("terms" in selector)
    return {
      id: op("i32.wrap_i64", selector.terms.value),
      dictionary: () => selector.column.dictionary(context.block),
    };
  const { terms, dictionary } = compileStep(context, columnExpr(name), "id");
  if (terms?.isFallback === FALSE) return { id: op("i32.wrap_i64", terms.value), dictionary: () => dictionary! };
  const ids = vectorAt(() => selector.get().ids.byteOffset);
  return { id: element("i32", ids, POSITION), dictionary: () => selector.get().dictionary };
}
