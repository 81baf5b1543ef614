// Functions that give one of their arguments: CASE, COALESCE, GREATEST and LEAST.
import { and, extreme, FALSE, not, or, select, TRUE } from "../../kernels/terms.ts";
import type { VectorContext } from "../vector-context.ts";
import { closedDictionary } from "./computed-dictionary.ts";
import { areComparable, compared } from "./conditions.ts";
import { constantStep } from "./forms.ts";
import { conditionStep, fusedStep, isCertainly, termsOf, termsWithin } from "./fused.ts";
import { magnitudeOf } from "./numbers.ts";
import { formOf, isNumber, isText, type Argument, type Call, type Rule, type Step } from "./step.ts";

/** Without a condition, a branch is taken wherever its result is not null. */
type Branch = { condition?: Step; result: Step };

/** Each row takes the first branch that it can, and is null if there is none. */
function firstBranch(context: VectorContext, branches: readonly Branch[]): Step {
  const { form } = branches[0]!.result;
  let open = conditionStep(context, [], TRUE);
  const choices = branches.map(({ condition, result }) => {
    const [before, test] = [termsOf(context, open), termsWithin(context, condition ?? result, open)];
    const isTaken = condition ? isCertainly(true, test) : not(test.isNull);
    const taking = conditionStep(context, [before, test], and(before.value, isTaken));
    open = conditionStep(context, [before, test], and(before.value, not(isTaken)));
    return { test, isTaken, result: condition ? termsWithin(context, result, taking) : { ...test, isNull: FALSE } };
  });
  const step = choices.reduceRight(
    (later, { test, isTaken, result }) => {
      const rest = termsOf(context, later);
      return fusedStep(context, form, [test, result, rest], {
        value: select(isTaken, result.value, rest.value),
        isNull: select(isTaken, result.isNull, rest.isNull),
        isFallback: or(test.isFallback, select(isTaken, result.isFallback, rest.isFallback)),
      });
    },
    constantStep(context, null, form as "long" | "double" | "text"),
  );
  return { ...step, magnitude: branches.reduce((most, { result }) => Math.max(most, magnitudeOf(result)), 0) };
}

function canChoose({ type }: Call, results: readonly Argument[]): boolean {
  return type === "STRING" ? results.every(isText) : formOf(type) !== "text" && results.every(isNumber);
}

/** A result for each condition, and then any number that are taken where they are not null. */
function chosen({ context, type }: Call, conditions: readonly Step[], results: readonly Argument[]): Step {
  const branches = (steps: Step[]): Branch[] =>
    steps.map((result, i) => (conditions[i] ? { condition: conditions[i], result } : { result }));
  const labels = results.map(({ constant }) => constant).filter((label) => label !== null);
  if (!labels.every((label): label is string => typeof label === "string" && label.isWellFormed()) || type !== "STRING")
    return firstBranch(context, branches(results.map((result) => result.as(formOf(type)))));

  // Labels are chosen between by their ids, so no row's string is ever looked at.
  const dictionary = closedDictionary(context.arena, labels);
  const ids = results.map(({ constant }) => (constant === null ? null : BigInt(dictionary.idOf(constant!))));
  return {
    ...firstBranch(context, branches(ids.map((id) => constantStep(context, id, "long")))),
    form: "id",
    dictionary,
  };
}

/** Tests and results in turn, and then perhaps one more result. */
function testsAndResults(args: readonly Argument[]): [tests: Argument[], results: Argument[]] {
  const isTest = (i: number): boolean => i % 2 === 0 && i < args.length - 1;
  return [args.filter((_, i) => isTest(i)), args.filter((_, i) => !isTest(i))];
}

const searchedCase: Rule = (call) => {
  const [tests, results] = testsAndResults(call.args);
  if (!tests.every(isNumber) || !canChoose(call, results)) return undefined;
  const conditions = tests.map((test) => test.as("truth"));
  return chosen(call, conditions, results);
};

const simpleCase: Rule = (call) => {
  const [subject, ...rest] = call.args;
  const [candidates, results] = testsAndResults(rest);
  if (!candidates.every((candidate) => areComparable(subject!, candidate)) || !canChoose(call, results))
    return undefined;
  const conditions = candidates.map((candidate) => compared(call.context, "equal", [subject!, candidate]));
  return chosen(call, conditions, results);
};

const coalesce: Rule = (call) => (canChoose(call, call.args) ? chosen(call, [], call.args) : undefined);

/** Nulls are skipped. */
const extremeOf =
  (isGreater: boolean): Rule =>
  ({ context, type, args }) => {
    const form = formOf(type);
    if (form === "text" || !args.every(isNumber)) return undefined;
    const ofTwo = (left: Step, right: Step): Step => {
      const [a, b] = [termsOf(context, left), termsOf(context, right)];
      return fusedStep(context, form, [a, b], {
        value: select(a.isNull, b.value, select(b.isNull, a.value, extreme(isGreater, a.value, b.value))),
        isNull: and(a.isNull, b.isNull),
        isFallback: or(a.isFallback, b.isFallback),
      });
    };
    return args.map((arg) => arg.as(form)).reduce(ofTwo);
  };

export const CHOICE_RULES: Record<string, Rule> = {
  if: searchedCase,
  case_searched: searchedCase,
  case_simple: simpleCase,
  nvl: coalesce,
  coalesce,
  greatest: extremeOf(true),
  least: extremeOf(false),
};
