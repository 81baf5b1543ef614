// An aggregator's filter, for the generated loop that accumulates. Simple tests become terms of that loop, and the rest
// a mask that is computed before it.
import { LONG_MAX, LONG_MIN } from "../core/values.ts";
import { columnExpr, exprColumns, type Filter } from "../expression/ast.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { and, FALSE, fixed, isMasked, isWithin, not, or, POSITION, TRUE, type Term } from "../kernels/terms.ts";
import { leafMatcher, leavesOf, toPredicate, type Leaf, type NumberRange, type Predicate } from "./predicate.ts";
import { compileStep, presentInputs } from "./steps/compile.ts";
import { ordered } from "./steps/conditions.ts";
import { termsOf, vectorAt } from "./steps/fused.ts";
import { formOf, newMask } from "./steps/step.ts";
import { lookedUp, valuesOfEntries } from "./steps/tabulated.ts";
import type { VectorContext } from "./vector-context.ts";
import { compileNarrow } from "./vector-filter.ts";

/** With more leaves than this, or more ranges in one, SIMD passes over a mask are quicker. */
const MAX_TESTS = 4;

function leafTerm(context: VectorContext, leaf: Leaf): Term | undefined {
  const { passing } = leaf;
  if (passing?.kind !== "numbers") {
    const [input, ...others] = presentInputs(context, exprColumns(leaf.filter));
    const passes =
      input && others.length === 0 && valuesOfEntries(context, input, (resolve) => leafMatcher(leaf, resolve));
    return passes ? lookedUp(context, input, Uint8Array.from(passes, Number)) : undefined;
  }
  if (!Array.isArray(passing.ranges) || passing.ranges.length > MAX_TESTS) return undefined;
  const step = compileStep(context, columnExpr(passing.column), formOf(context.rowSelector(passing.column).type));
  const { value, isNull, isFallback } = termsOf(context, ordered(context, step));
  if (isFallback !== FALSE) return undefined;
  const isIn = ({ min, max }: NumberRange): Term =>
    min === LONG_MIN && max === LONG_MAX ? TRUE : isWithin(value, fixed("i64", min), fixed("i64", max - min));
  const isInside = passing.ranges.map(isIn).reduce(or, FALSE);
  return passing.nulls ? or(isNull, isInside) : and(not(isNull), isInside);
}

function predicateTerm(context: VectorContext, predicate: Predicate): Term | undefined {
  if (predicate.kind === "constant") return predicate.passes ? TRUE : FALSE;
  if (predicate.kind === "leaf") return leafTerm(context, predicate);
  const parts = predicate.parts.map((part) => predicateTerm(context, part));
  return parts.every((part) => part !== undefined) ? parts.reduce(predicate.kind === "and" ? and : or) : undefined;
}

/** Which rows pass a filter: as a term, and as a mask of the current vector, which is not to be written to. */
export function passingRows(context: VectorContext, filter: Filter): { passes: Term; mask: () => Ptr } {
  const [predicate, address] = [toPredicate(filter, context.rowSelector), newMask(context)];
  let narrow: ReturnType<typeof compileNarrow> | undefined;
  const mask = context.perVector(() => {
    context.arena.kernels.fillMask(address, context.size, true);
    (narrow ??= compileNarrow(context, predicate))(address);
    return address;
  });
  const term = leavesOf(predicate).length <= MAX_TESTS ? predicateTerm(context, predicate) : undefined;
  return { passes: term ?? isMasked(vectorAt(mask), POSITION), mask };
}
