// Comparisons and three-valued logic.
import { nearestFloat, orderedBits } from "../../core/numbers.ts";
import { MAX_UNPACKED } from "../../expression/filters/value-list.ts";
import { RELATIONS } from "../../kernels/kernels.ts";
import { and, FALSE, i64, isWithin, not, op, or, orderedLong, type Term } from "../../kernels/terms.ts";
import { rangeTest } from "../number-ranges.ts";
import type { VectorContext } from "../vector-context.ts";
import { constantStep } from "./forms.ts";
import { conditionStep, fusedStep, isCertainly, strictTerms, termsOf, termsWithin } from "./fused.ts";
import { magnitudeOf } from "./numbers.ts";
import {
  formOf,
  isLong,
  isNumber,
  isText,
  strictStep,
  type Argument,
  type Rule,
  type Step,
  type StepTerms,
} from "./step.ts";

/** Doubles as longs that compare as `compareNumbers` has the doubles. */
export function ordered(context: VectorContext, step: Step): Step {
  if (step.form !== "double") return step;
  const { constant } = step;
  if (constant !== undefined)
    return constantStep(context, constant === null ? null : orderedBits(Number(constant)), "long");
  return strictTerms(context, "long", [step], orderedLong);
}

/** Whether the argument is a constant so small that no long is rounded to it or past it by becoming a double. */
const isExactDouble = ({ constant }: Argument): boolean => Math.abs(Number(constant)) < 2 ** 53;

const comparedForm = (args: readonly Argument[]): "long" | "double" | "text" | undefined =>
  args.every(isLong) ? "long" : args.every(isNumber) ? "double" : args.every(isText) ? "text" : undefined;

export const areComparable = (a: Argument, b: Argument): boolean => comparedForm([a, b]) !== undefined;

/** One side of a comparison of doubles. A long too large to be a double is left to the row interpreter. */
function comparedDoubles(context: VectorContext, arg: Argument, other: Argument): Step {
  const { constant } = arg;
  if (constant !== undefined && constant !== null && other.type === "FLOAT")
    return constantStep(context, nearestFloat(Number(constant)), "double");
  if (arg.type !== "LONG" || constant !== undefined || isExactDouble(other)) return arg.as("double");
  const long = arg.as("long");
  return strictTerms(context, "double", [long], (value) => [
    op("f64.convert_i64_s", value),
    magnitudeOf(long) < 2 ** 53 ? FALSE : not(isWithin(value, i64(-(2n ** 53n)), i64(2n ** 54n))),
  ]);
}

/** The arguments must be comparable. */
export function compared(context: VectorContext, relation: keyof typeof RELATIONS, args: readonly Argument[]): Step {
  const form = comparedForm(args)!;
  const inputs = args.map((arg, i) =>
    form === "double" ? ordered(context, comparedDoubles(context, arg, args[1 - i]!)) : arg.as(form),
  );
  if (form !== "text")
    return strictTerms(context, "truth", inputs, (a, b) => op(relation === "equal" ? "i64.eq" : "i64.lt_s", a, b));
  return strictStep(context, "truth", inputs, (mask, [a, b]) =>
    context.arena.kernels.compareTexts(RELATIONS[relation], a!, b!, context.size, mask),
  );
}

const negated = (context: VectorContext, truth: Step): Step => strictTerms(context, "truth", [truth], not);

const comparison =
  (relation: keyof typeof RELATIONS, { isSwapped = false, isNegated = false }): Rule =>
  ({ context, args }) => {
    if (!comparedForm(args)) return undefined;
    const truth = compared(context, relation, isSwapped ? args.toReversed() : args);
    return isNegated ? negated(context, truth) : truth;
  };

/** AND or OR. Where the left operand is `decisive` the right one is not read, so its fallback rows do not count. */
function connected(context: VectorContext, left: Step, right: Step, decisive: boolean): Step {
  const a = termsOf(context, left);
  const isOpen = not(isCertainly(decisive, a));
  const b = termsWithin(context, right, conditionStep(context, [a], isOpen));
  const isDecided = or(not(isOpen), isCertainly(decisive, b));
  return fusedStep(context, "truth", [a, b], {
    value: decisive ? isDecided : not(isDecided),
    isNull: and(or(a.isNull, b.isNull), not(isDecided)),
    isFallback: or(a.isFallback, and(b.isFallback, isOpen)),
  });
}

/** Each operand takes several vectors of memory, so a longer list is left to the row interpreter. */
const MAX_CONNECTED = 64;

const connective =
  (decisive: boolean): Rule =>
  ({ context, args }) =>
    args.length <= MAX_CONNECTED && args.every(isNumber)
      ? args.map((arg) => arg.as("truth")).reduce((left, right) => connected(context, left, right, decisive))
      : undefined;

/** A test that is never unknown. */
function definite(context: VectorContext, input: Step, isNegated: boolean, holds: (terms: StepTerms) => Term): Step {
  const terms = termsOf(context, input);
  const value = isNegated ? not(holds(terms)) : holds(terms);
  return fusedStep(context, "truth", [terms], { value, isNull: FALSE, isFallback: terms.isFallback });
}

const nullTest =
  (isNegated: boolean): Rule =>
  ({ context, args: [x] }) =>
    isNumber(x!) || isText(x!)
      ? definite(context, x!.as(formOf(x!.type)), isNegated, ({ isNull }) => isNull)
      : undefined;

const truthTest =
  (truth: boolean, isNegated: boolean): Rule =>
  ({ context, args: [x] }) =>
    isNumber(x!) ? definite(context, x!.as("truth"), isNegated, (terms) => isCertainly(truth, terms)) : undefined;

const inList: Rule = ({ context, args: [x, list] }) => {
  const values = list!.constant;
  if (x!.type !== "LONG" || !Array.isArray(values) || list!.type !== "ARRAY<LONG>" || values.includes(null))
    return undefined;
  const points = new BigInt64Array(values as bigint[]).sort();
  const ranges =
    points.length > MAX_UNPACKED
      ? { mins: points, maxes: points, isInverted: false }
      : Array.from(new Set(points), (value) => ({ min: value, max: value }));
  const mark = rangeTest(context.arena, ranges)(8, 0n);
  return strictStep(context, "truth", [x!.as("long")], (mask, [longs]) => mark(longs!, context.size, mask));
};

export const CONDITION_RULES: Record<string, Rule> = {
  "==": comparison("equal", {}),
  "!=": comparison("equal", { isNegated: true }),
  "<": comparison("less", {}),
  ">": comparison("less", { isSwapped: true }),
  "<=": comparison("less", { isSwapped: true, isNegated: true }),
  ">=": comparison("less", { isNegated: true }),
  "&&": connective(false),
  "||": connective(true),
  "!": ({ context, args: [x] }) => (isNumber(x!) ? negated(context, x!.as("truth")) : undefined),
  isnull: nullTest(false),
  notnull: nullTest(true),
  istrue: truthTest(true, false),
  nottrue: truthTest(true, true),
  isfalse: truthTest(false, false),
  notfalse: truthTest(false, true),
  scalar_in_array: inList,
};
