// Arithmetic and casts.
import { FUNCTIONS } from "../../expression/functions/index.ts";
import type { Operand, ScalarFunction } from "../../expression/functions/definition.ts";
import {
  extreme,
  f64,
  FALSE,
  fixed,
  i64,
  isWithin,
  not,
  op,
  or,
  select,
  type Instruction,
  type Term,
} from "../../kernels/terms.ts";
import type { VectorContext } from "../vector-context.ts";
import { SAFE_MAGNITUDE, type Magnitude } from "../vectors.ts";
import { constantStep, inForm } from "./forms.ts";
import { fusedStep, strictTerms, termsOf } from "./fused.ts";
import { formOf, isLong, isNumber, strictStep, type Call, type Rule, type Step } from "./step.ts";

export const magnitudeOf = ({ magnitude }: Step): Magnitude => magnitude ?? Infinity;

const asDouble = (long: Term): Term => op("f64.convert_i64_s", long);

/** The blocks' bounds usually prove that longs cannot overflow. Where they do not, every row is checked in doubles. */
export function exactly(context: VectorContext, name: "add" | "sub" | "mul", a: Step, b: Step): Step {
  if (a.form !== "long") return strictTerms(context, "double", [a, b], (x, y) => op(`f64.${name}`, x, y));
  // Infinity times zero is NaN, which `||` turns back into zero.
  const magnitude = name === "mul" ? magnitudeOf(a) * magnitudeOf(b) || 0 : magnitudeOf(a) + magnitudeOf(b);
  const mayWrap = (x: Term, y: Term): Term =>
    op("f64.ge", op("f64.abs", op(`f64.${name}`, asDouble(x), asDouble(y))), f64(SAFE_MAGNITUDE));
  const step = strictTerms(context, "long", [a, b], (x, y) => [
    op(`i64.${name}`, x, y),
    magnitude < SAFE_MAGNITUDE ? FALSE : mayWrap(x, y),
  ]);
  return { ...step, magnitude };
}

/** The row interpreter is left with the divisors 0 and -1, on which the instruction can trap. */
export function dividedLongs(context: VectorContext, a: Step, b: Step, isRemainder: boolean): Step {
  const cannotFail = typeof b.constant === "bigint" && b.constant > 0n;
  const step = strictTerms(context, "long", [a, b], (x, y) => {
    const mayFail = cannotFail ? FALSE : isWithin(y, i64(-1n), i64(1n));
    return [op(isRemainder ? "i64.rem_s" : "i64.div_s", x, select(mayFail, i64(1n), y)), mayFail];
  });
  return { ...step, magnitude: magnitudeOf(isRemainder ? b : a) };
}

/** WebAssembly has no instruction for it. */
const remainderOfDoubles = (context: VectorContext, a: Step, b: Step): Step =>
  strictStep(context, "double", [a, b], (output, [x, y]) =>
    context.arena.kernels.remainderOfDoubles(x!, y!, context.size, output),
  );

const extremeOfTwo = (context: VectorContext, isGreater: boolean, a: Step, b: Step): Step => ({
  ...strictTerms(context, a.form, [a, b], (x, y) => extreme(isGreater, x, y)),
  magnitude: Math.max(magnitudeOf(a), magnitudeOf(b)),
});

/** Two longs are computed as longs, and any other two numbers as doubles. */
const ofTwoNumbers =
  (build: (context: VectorContext, a: Step, b: Step) => Step): Rule =>
  ({ context, args, type }) => {
    if (!args.every(isNumber)) return undefined;
    const form = args.every(isLong) ? "long" : "double";
    return inForm(context, build(context, args[0]!.as(form), args[1]!.as(form)), formOf(type));
  };

const divided = (context: VectorContext, a: Step, b: Step): Step =>
  a.form === "long"
    ? dividedLongs(context, a, b, false)
    : strictTerms(context, "double", [a, b], (x, y) => op("f64.div", x, y));

/** The divisor, with null in place of zero and NaN. */
function usableDivisor(context: VectorContext, divisor: Step): Step {
  const terms = termsOf(context, divisor);
  const { value } = terms;
  const isUnusable = value.type === "i64" ? op("i64.eqz", value) : not(op("f64.lt", f64(0), op("f64.abs", value)));
  return fusedStep(context, divisor.form, [terms], { ...terms, isNull: or(terms.isNull, isUnusable) });
}

const ofOneNumber =
  (build: (context: VectorContext, x: Step) => Step): Rule =>
  ({ context, type, args: [x] }) =>
    isNumber(x!) ? build(context, x!.as(formOf(type))) : undefined;

const mapped = (context: VectorContext, name: Instruction, x: Step): Step =>
  strictTerms(context, x.form, [x], (value) => op(name, value));

/** Multiplying, unlike subtracting from zero, turns 0.0 into -0.0. */
const negated = (context: VectorContext, x: Step): Step =>
  exactly(context, "mul", x, constantStep(context, -1n, x.form as "long" | "double"));

const MAX_ROUNDED_PLACES = 12n;

/**
 * Halves go away from zero, and a half is a decimal one: 1.005 goes to 1.01. It is found by comparing with the double
 * nearest to it, which holds up to 15 digits. The row interpreter is left with the rest.
 */
const round: Rule = ({ context, type, args: [x, digits] }) => {
  const places = digits ? digits.constant : 0n;
  if (!isNumber(x!) || typeof places !== "bigint" || places < 0n || places > MAX_ROUNDED_PLACES) return undefined;
  if (type === "LONG") return x!.as("long");
  const scale = fixed("f64", 10 ** Number(places));
  return strictTerms(context, "double", [x!.as("double")], (value) => {
    const size = op("f64.abs", value);
    const below = op("f64.floor", op("f64.mul", size, scale));
    const isUp = op("f64.ge", size, op("f64.div", op("f64.add", below, f64(0.5)), scale));
    const rounded = op("f64.div", op("f64.add", below, op("f64.convert_i32_s", isUp)), scale);
    // Adding zero turns -0 into 0.
    return [op("f64.add", op("f64.copysign", rounded, value), f64(0)), not(op("f64.lt", below, f64(1e13)))];
  });
};

const bitwise =
  (name: Instruction): Rule =>
  ({ context, args }) =>
    args.every(isNumber)
      ? strictTerms(context, "long", [args[0]!.as("long"), args[1]!.as("long")], (a, b) => op(name, a, b))
      : undefined;

/** A function of doubles that WebAssembly lacks, and that never fails: the row interpreter, in a loop over the vectors. */
const looped =
  (name: string): Rule =>
  ({ context, args }) => {
    if (!args.every(isNumber)) return undefined;
    const { doubles } = context.arena;
    const [starts, position] = [args.map(() => 0), { row: 0 }];
    const operand = (i: number): Operand => ({
      type: "DOUBLE",
      constant: false,
      get: () => doubles[starts[i]! + position.row]!,
    });
    const { get } = (FUNCTIONS.get(name) as ScalarFunction).bind(args.map((_, i) => operand(i)));
    const inputs = args.map((arg) => arg.as("double"));
    return strictStep(context, "double", inputs, (output, addresses) => {
      for (const [i, address] of addresses.entries()) starts[i] = address / 8;
      for (position.row = 0; position.row < context.size; position.row++)
        doubles[output / 8 + position.row] = get() as number;
    });
  };

const LOOPED =
  "acos asin atan atan2 cbrt cos cosh cot exp expm1 hypot log log10 log1p pow rint signum sin sinh tan tanh todegrees toradians";

export function cast({ context, type, args: [x] }: Pick<Call, "context" | "type" | "args">): Step | undefined {
  const form = formOf(type);
  if (type === "STRING") return x!.type === type ? x!.as("id") : x!.type === "LONG" ? x!.as("text") : undefined;
  if (form === "text" || !isNumber(x!)) return undefined;
  if (type !== "FLOAT") return x!.as(form);
  return strictTerms(context, form, [x!.as(form)], (value) => op("f64.promote_f32", op("f32.demote_f64", value)));
}

export const NUMBER_RULES: Record<string, Rule> = {
  ...Object.fromEntries(LOOPED.split(" ").map((name) => [name, looped(name)])),
  "+": ofTwoNumbers((context, a, b) => exactly(context, "add", a, b)),
  "-": ofTwoNumbers((context, a, b) => exactly(context, "sub", a, b)),
  "*": ofTwoNumbers((context, a, b) => exactly(context, "mul", a, b)),
  "/": ofTwoNumbers(divided),
  "%": ofTwoNumbers((context, a, b) =>
    a.form === "long" ? dividedLongs(context, a, b, true) : remainderOfDoubles(context, a, b),
  ),
  "^": (call) => (call.type === "DOUBLE" ? looped("^")(call) : undefined),
  div: ofTwoNumbers(divided),
  safe_divide: ofTwoNumbers((context, a, b) => divided(context, a, usableDivisor(context, b))),
  max: ofTwoNumbers((context, a, b) => extremeOfTwo(context, true, a, b)),
  min: ofTwoNumbers((context, a, b) => extremeOfTwo(context, false, a, b)),
  negate: ofOneNumber(negated),
  abs: ofOneNumber((context, x) =>
    x.form === "long" ? extremeOfTwo(context, true, x, negated(context, x)) : mapped(context, "f64.abs", x),
  ),
  floor: ofOneNumber((context, x) => mapped(context, "f64.floor", x)),
  ceil: ofOneNumber((context, x) => mapped(context, "f64.ceil", x)),
  sqrt: ofOneNumber((context, x) => mapped(context, "f64.sqrt", x)),
  round,
  bitwiseand: bitwise("i64.and"),
  bitwiseor: bitwise("i64.or"),
  bitwisexor: bitwise("i64.xor"),
  bitwiseshiftleft: bitwise("i64.shl"),
  bitwiseshiftright: bitwise("i64.shr_s"),
  cast,
};
