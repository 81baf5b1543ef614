// A predicate as kernels that narrow a mask over the context's rows.
import { isNumericType } from "../core/types.ts";
import { columnExpr, exprColumns, type Expr } from "../expression/ast.ts";
import { compileExpression } from "../expression/compile.ts";
import type { Ptr } from "../kernels/kernels.ts";
import type { VectorContext, StoredVectors } from "./vector-context.ts";
import { rangeTest } from "./number-ranges.ts";
import { leafMatcher, type Leaf, type Passing, type Predicate } from "./predicate.ts";
import { compileStep, overEntries, presentInputs } from "./steps/compile.ts";
import { ordered } from "./steps/conditions.ts";
import { entriesOf, entryStates } from "./steps/memoized.ts";
import { formOf, newMask, type StepVector, type Step } from "./steps/step.ts";
import { narrowStored, storedRangesOf } from "./stored-filter.ts";
import { textFilterExpr } from "./text-filters.ts";

/** Clears the rows of the mask that do not pass. Anything that could fail runs only on rows that are still set. */
export type Narrow = (mask: Ptr) => void;

/** Tests the rows of `candidates` by the row interpreter, and clears those that fail in `mask`. */
function interpretedTest(context: VectorContext, leaf: Leaf): (candidates: Ptr, mask: Ptr) => void {
  const { memory } = context.arena;
  const matches = leafMatcher(leaf, context.rowSelector);
  return (candidates, mask) => {
    for (context.row = 0; context.row < context.size; context.row++) {
      if (memory[candidates + context.row] && !matches()) memory[mask + context.row] = 0;
    }
  };
}

/** `mark` writes which of the step's rows pass. Its fallback rows are put to the row interpreter. */
function narrowByStep(
  context: VectorContext,
  leaf: Leaf,
  step: Step,
  mark: (evaluated: StepVector, hits: Ptr) => void,
): Narrow {
  const { kernels } = context.arena;
  const [hits, testByRow] = [newMask(context), interpretedTest(context, leaf)];
  return (mask) => {
    const evaluated = step.get(mask);
    mark(evaluated, hits);
    if (evaluated.fallbacks) kernels.orMasks(hits, evaluated.fallbacks, context.size, hits);
    kernels.andMasks(mask, hits, context.size, mask);
    if (!evaluated.fallbacks) return;
    kernels.andMasks(mask, evaluated.fallbacks, context.size, hits);
    testByRow(hits, mask);
  };
}

function narrowComputedNumbers(context: VectorContext, leaf: Leaf, passing: Passing & { kind: "numbers" }): Narrow {
  const { kernels } = context.arena;
  const form = formOf(context.rowSelector(passing.column).type);
  const step = ordered(context, compileStep(context, columnExpr(passing.column), form));
  const markValues = rangeTest(context.arena, passing.ranges)(8, 0n);
  const withNulls = passing.nulls ? kernels.orMasks : kernels.subtractMasks;
  return narrowByStep(context, leaf, step, ({ values, nulls }, hits) => {
    markValues(values, context.size, hits);
    if (nulls) withNulls(hits, nulls, context.size, hits);
  });
}

/** What it writes for a fallback row is arbitrary. */
function markPassing(context: VectorContext, { outcome, negated }: Leaf, truths: StepVector, hits: Ptr): void {
  const [{ kernels }, { size }] = [context.arena, context];
  (outcome ? kernels.copyMask : kernels.invertMask)(truths.values, size, hits);
  if (truths.nulls) kernels.subtractMasks(hits, truths.nulls, size, hits);
  if (negated) kernels.invertMask(hits, size, hits);
}

/** The leaf as an expression whose truth kernels can tell, if it has one. */
function conditionOf({ rowSelector }: VectorContext, { filter }: Leaf): Expr | undefined {
  if (filter.leaf.type !== "expression") return textFilterExpr(filter, rowSelector);
  return isNumericType(compileExpression(filter.args[0]!, rowSelector).type) ? filter.args[0] : undefined;
}

function narrowByEntry(context: VectorContext, leaf: Leaf, input: StoredVectors, condition: Expr | undefined): Narrow {
  const { kernels } = context.arena;
  const [matches, hits] = [leafMatcher(leaf, context.rowSelector), newMask(context)];
  const entries = condition && overEntries(context, input, condition, "truth");
  const statesOf = entryStates(context, entriesOf(context, input), {
    learnOne: () => (matches() ? 0xff : 0),
    learnAll:
      entries &&
      ((states) =>
        entries.forEach((evaluated, first) => {
          markPassing(entries.context, leaf, evaluated, hits);
          kernels.joinStates(hits, evaluated.fallbacks || context.noRow, entries.context.size, states + first);
        })),
  });
  return (mask) => kernels.andMasks(mask, statesOf(mask), context.size, mask);
}

function narrowLeaf(context: VectorContext, leaf: Leaf): Narrow {
  const stored = storedRangesOf(context, leaf);
  if (stored) return narrowStored(context, stored);
  if (leaf.passing?.kind === "numbers") return narrowComputedNumbers(context, leaf, leaf.passing);

  const [columns, condition] = [exprColumns(leaf.filter), conditionOf(context, leaf)];
  const [input, ...others] = presentInputs(context, columns);
  if (input?.column.kind === "coded" && others.length === 0) return narrowByEntry(context, leaf, input, condition);
  if (condition) {
    const step = compileStep(context, condition, "truth");
    return narrowByStep(context, leaf, step, (evaluated, hits) => markPassing(context, leaf, evaluated, hits));
  }
  context.control.noteFallback(`filter ${leaf.filter.leaf.type} on ${columns.join(", ") || "no column"}`);
  const testByRow = interpretedTest(context, leaf);
  return (mask) => testByRow(mask, mask);
}

export function compileNarrow(context: VectorContext, predicate: Predicate): Narrow {
  const { kernels } = context.arena;
  if (predicate.kind === "leaf") return narrowLeaf(context, predicate);
  if (predicate.kind === "constant") {
    return (mask) => {
      if (!predicate.passes) kernels.fillMask(mask, context.size, false);
    };
  }
  const parts = predicate.parts.map((part) => compileNarrow(context, part));
  if (predicate.kind === "and") {
    return (mask) => {
      for (const part of parts) {
        // Once no row is left, the later columns' blocks need not even be read.
        if (kernels.countMask(mask, context.size) === 0) return;
        part(mask);
      }
    };
  }
  const [failing, trial] = [newMask(context), newMask(context)];
  return (mask) => {
    kernels.copyMask(mask, context.size, failing);
    for (const part of parts) {
      kernels.copyMask(failing, context.size, trial);
      part(trial);
      kernels.subtractMasks(failing, trial, context.size, failing);
    }
    kernels.subtractMasks(mask, failing, context.size, mask);
  };
}
