// Arithmetic and casts.
import { FUNCTIONS } from "../../expression/functions/index.ts";
import type { Operand, PlainRow } from "../../expression/functions/row.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { BIT_OPERATORS, DOUBLE_FUNCTIONS, OPERATORS, RELATIONS } from "../../kernels/row-kernels.ts";
import type { Frame } from "../frame.ts";
import { VECTOR_ROWS } from "../vectors.ts";
import { constantStep, inForm } from "./forms.ts";
import { formOf, isLong, isNumber, newMask, strictStep, unionMaker } from "./step.ts";
import type { Call, Lanes, Rule, Step } from "./step.ts";

type BinaryKernel = (a: Ptr, b: Ptr, count: number, output: Ptr) => void;

const binaryStep = (frame: Frame, a: Step, b: Step, kernel: BinaryKernel): Step =>
  strictStep(frame, a.form, [a, b], (output, [x, y]) => kernel(x!, y!, frame.size, output));

export function combined(frame: Frame, operator: keyof typeof OPERATORS, a: Step, b: Step): Step {
  const { combineLongs, combineDoubles } = frame.arena.kernels;
  const [combine, operation] = [a.form === "long" ? combineLongs : combineDoubles, OPERATORS[operator]];
  const constants = (a.constant === undefined ? 0 : 1) | (b.constant === undefined ? 0 : 2);
  return binaryStep(frame, a, b, (x, y, count, output) => combine(operation, x, y, constants, count, output));
}

export function dividedLongs(frame: Frame, a: Step, b: Step, isRemainder: boolean): Step {
  const { kernels } = frame.arena;
  const isNeverZero = typeof b.constant === "bigint" && b.constant !== 0n;
  const zeros = newMask(frame);
  return strictStep(frame, "long", [a, b], (output, [x, y]) => {
    kernels.divideLongs(isRemainder, x!, y!, frame.size, output);
    if (isNeverZero) return 0;
    kernels.fillMask(zeros, frame.size, false);
    kernels.markRange(y!, 8, frame.size, 0n, 0n, zeros);
    return zeros;
  });
}

function extreme(frame: Frame, isGreater: boolean, a: Step, b: Step): Step {
  const { extremeLongs, extremeDoubles } = frame.arena.kernels;
  const kernel = a.form === "long" ? extremeLongs : extremeDoubles;
  return binaryStep(frame, a, b, (x, y, count, output) => kernel(isGreater, x, y, count, output));
}

/** Two longs are computed as longs, and any other two numbers as doubles. */
const ofTwoNumbers =
  (build: (frame: Frame, a: Step, b: Step) => Step): Rule =>
  ({ frame, args, type }) => {
    if (!args.every(isNumber)) return undefined;
    const form = args.every(isLong) ? "long" : "double";
    return inForm(frame, build(frame, args[0]!.as(form), args[1]!.as(form)), formOf(type));
  };

const divided = (frame: Frame, a: Step, b: Step): Step =>
  a.form === "long" ? dividedLongs(frame, a, b, false) : combined(frame, "/", a, b);

/** The divisor, with null in place of zero and NaN. */
function usableDivisor(frame: Frame, divisor: Step): Step {
  const { kernels } = frame.arena;
  const compare = divisor.form === "long" ? kernels.compareLongs : kernels.compareDoubles;
  const [zeros, below, above] = [frame.arena.zeros(VECTOR_ROWS * 8), newMask(frame), newMask(frame)];
  const either = unionMaker(frame);
  const get = (wanted: Ptr): Lanes => {
    const { values, nulls, doubts } = divisor.get(wanted);
    compare(RELATIONS.less, values, zeros, frame.size, below);
    compare(RELATIONS.less, zeros, values, frame.size, above);
    kernels.invertMask(either(below, above), frame.size, below);
    return { values, nulls: either(below, nulls), doubts };
  };
  return { form: divisor.form, get };
}

const ofOneNumber =
  (build: (frame: Frame, x: Step) => Step): Rule =>
  ({ frame, type, args: [x] }) =>
    isNumber(x!) ? build(frame, x!.as(formOf(type))) : undefined;

const mapped = (frame: Frame, name: keyof typeof DOUBLE_FUNCTIONS, x: Step): Step =>
  strictStep(frame, x.form, [x], (output, [values]) =>
    x.form === "long"
      ? frame.arena.kernels.absoluteLongs(values!, frame.size, output)
      : frame.arena.kernels.mapDoubles(DOUBLE_FUNCTIONS[name], values!, frame.size, output),
  );

const MAX_ROUNDED_PLACES = 12n;

const round: Rule = ({ frame, type, args: [x, digits] }) => {
  const places = digits ? digits.constant : 0n;
  if (!isNumber(x!) || typeof places !== "bigint" || places < 0n || places > MAX_ROUNDED_PLACES) return undefined;
  if (type === "LONG") return x!.as("long");
  const [scale, doubts] = [Number(10n ** places), newMask(frame)];
  return strictStep(frame, "double", [x!.as("double")], (output, [values]) => {
    frame.arena.kernels.roundDoubles(values!, frame.size, scale, output, doubts);
    return doubts;
  });
};

const bitwise =
  (operator: keyof typeof BIT_OPERATORS): Rule =>
  ({ frame, args }) =>
    args.every(isNumber)
      ? binaryStep(frame, args[0]!.as("long"), args[1]!.as("long"), (a, b, count, output) =>
          frame.arena.kernels.combineBits(BIT_OPERATORS[operator], a, b, count, output),
        )
      : undefined;

/** A function of doubles that WebAssembly lacks, and that never fails: its plain form, in a loop over the vectors. */
const looped =
  (name: string): Rule =>
  ({ frame, args }) => {
    if (!args.every(isNumber)) return undefined;
    const { doubles } = frame.arena;
    const [starts, position] = [args.map(() => 0), { row: 0 }];
    const operand = (i: number): Operand => ({
      type: "DOUBLE",
      constant: false,
      get: () => doubles[starts[i]! + position.row]!,
    });
    const { get } = (FUNCTIONS.get(name) as PlainRow).bind(args.map((_, i) => operand(i)));
    const inputs = args.map((arg) => arg.as("double"));
    return strictStep(frame, "double", inputs, (output, addresses) => {
      for (const [i, address] of addresses.entries()) starts[i] = address / 8;
      for (position.row = 0; position.row < frame.size; position.row++)
        doubles[output / 8 + position.row] = get() as number;
    });
  };

const LOOPED =
  "acos asin atan atan2 cbrt cos cosh cot exp expm1 hypot log log10 log1p pow rint signum sin sinh tan tanh todegrees toradians";

export function cast({ frame, type, args: [x] }: Pick<Call, "frame" | "type" | "args">): Step | undefined {
  const form = formOf(type);
  if (type === "STRING") return x!.type === type ? x!.as("id") : x!.type === "LONG" ? x!.as("text") : undefined;
  if (form === "text" || !isNumber(x!)) return undefined;
  if (type !== "FLOAT") return x!.as(form);
  return strictStep(frame, form, [x!.as(form)], (output, [values]) =>
    frame.arena.kernels.roundToFloats(values!, frame.size, output),
  );
}

export const NUMBER_RULES: Record<string, Rule> = {
  ...Object.fromEntries(LOOPED.split(" ").map((name) => [name, looped(name)])),
  "+": ofTwoNumbers((frame, a, b) => combined(frame, "+", a, b)),
  "-": ofTwoNumbers((frame, a, b) => combined(frame, "-", a, b)),
  "*": ofTwoNumbers((frame, a, b) => combined(frame, "*", a, b)),
  "/": ofTwoNumbers(divided),
  "%": ofTwoNumbers((frame, a, b) =>
    a.form === "long"
      ? dividedLongs(frame, a, b, true)
      : binaryStep(frame, a, b, frame.arena.kernels.remainderOfDoubles),
  ),
  "^": (call) => (call.type === "DOUBLE" ? looped("^")(call) : undefined),
  div: ofTwoNumbers(divided),
  safe_divide: ofTwoNumbers((frame, a, b) => divided(frame, a, usableDivisor(frame, b))),
  max: ofTwoNumbers((frame, a, b) => extreme(frame, true, a, b)),
  min: ofTwoNumbers((frame, a, b) => extreme(frame, false, a, b)),
  // Multiplying, unlike subtracting from zero, turns 0.0 into -0.0.
  negate: ofOneNumber((frame, x) => combined(frame, "*", x, constantStep(frame, -1n, x.form as "long" | "double"))),
  abs: ofOneNumber((frame, x) => mapped(frame, "abs", x)),
  floor: ofOneNumber((frame, x) => mapped(frame, "floor", x)),
  ceil: ofOneNumber((frame, x) => mapped(frame, "ceil", x)),
  sqrt: ofOneNumber((frame, x) => mapped(frame, "sqrt", x)),
  round,
  bitwiseand: bitwise("and"),
  bitwiseor: bitwise("or"),
  bitwisexor: bitwise("xor"),
  bitwiseshiftleft: bitwise("shiftLeft"),
  bitwiseshiftright: bitwise("shiftRight"),
  cast,
};
