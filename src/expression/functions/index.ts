import { counted } from "../../core/amounts.ts";
import { invalidInput, unsupported } from "../../core/errors.ts";
import { suggestion } from "../../core/validation.ts";
import { valueOf, type Expr } from "../ast.ts";
import { APPLY_FUNCTIONS } from "./apply.ts";
import { ARITHMETIC_OPERATORS } from "./arithmetic.ts";
import { ARRAY_FUNCTIONS } from "./array.ts";
import { BITWISE_FUNCTIONS } from "./bitwise.ts";
import { GENERAL_FUNCTIONS } from "./general.ts";
import { HUMAN_READABLE_FUNCTIONS } from "./human-readable.ts";
import { IP_ADDRESS_FUNCTIONS } from "./ip-address.ts";
import { JSON_FUNCTIONS } from "./json.ts";
import { LOGIC_OPERATORS } from "./logic.ts";
import { MATCHING_FUNCTIONS } from "./matching.ts";
import { MATH_FUNCTIONS } from "./math.ts";
import { REDUCTION_FUNCTIONS } from "./reduction.ts";
import type { FunctionDefinition } from "./definition.ts";
import { SKETCH_FUNCTIONS } from "./sketches.ts";
import { STRING_FUNCTIONS } from "./string.ts";
import { TIME_FUNCTIONS } from "./time.ts";
import { LOOKUP_FUNCTIONS } from "./lookup.ts";

/** Every operator and function, by its name in lower case. */
export const FUNCTIONS: ReadonlyMap<string, FunctionDefinition> = new Map(
  Object.entries({
    ...ARITHMETIC_OPERATORS,
    ...LOGIC_OPERATORS,
    ...GENERAL_FUNCTIONS,
    ...JSON_FUNCTIONS,
    ...APPLY_FUNCTIONS,
    ...ARRAY_FUNCTIONS,
    ...BITWISE_FUNCTIONS,
    ...HUMAN_READABLE_FUNCTIONS,
    ...IP_ADDRESS_FUNCTIONS,
    ...LOOKUP_FUNCTIONS,
    ...MATCHING_FUNCTIONS,
    ...MATH_FUNCTIONS,
    ...REDUCTION_FUNCTIONS,
    ...SKETCH_FUNCTIONS,
    ...STRING_FUNCTIONS,
    ...TIME_FUNCTIONS,
  }),
);

/** Functions of Druid and its extensions that are left out, by the feature they belong to. */
const LEFT_OUT: [names: RegExp, feature: string][] = [
  [/^javascript$/, "JavaScript"],
  [/^bloom_filter(_add|_test)?$/, "bloom filters"],
  [/^(hyper_unique|hll_sketch|theta_sketch|ds_)\w*$|^complex_decode_base64$/, "sketches as values"],
];

function unknownFunction(name: string): Error {
  const feature = LEFT_OUT.find(([names]) => names.test(name))?.[1];
  if (feature) return unsupported(`the function ${name} (${feature})`);
  const words = [...FUNCTIONS.keys()].filter((known) => /^\w+$/.test(known));
  return invalidInput(`unknown function ${JSON.stringify(name)}${suggestion(name, words)}`);
}

function describeArity([min, max]: FunctionDefinition["arity"]): string {
  if (max === Infinity) return `at least ${counted(min, "argument")}`;
  return min === max ? counted(min, "argument") : `${min} to ${counted(max, "argument")}`;
}

/** The row for a call, or an error if there is no such function or the arguments do not fit it. */
export function functionForCall(name: string, args: readonly Expr[]): FunctionDefinition {
  const row = FUNCTIONS.get(name);
  if (row === undefined) throw unknownFunction(name);
  if (args.length < row.arity[0] || args.length > row.arity[1])
    throw invalidInput(`${name} takes ${describeArity(row.arity)}, not ${args.length}`);
  if (name === "lookup" && (typeof valueOf(args[1]) !== "string" || (args[2] && args[2].kind !== "literal")))
    throw invalidInput("lookup takes its name, and the value for a missing key, as constant strings");
  const [first] = args;
  if ("bind" in row) {
    if (first?.kind === "lambda") throw invalidInput(`${name} does not take a lambda`);
  } else if (first?.kind !== "lambda" || first.params.length !== args.length - 1)
    throw invalidInput(`the first argument of ${name} must be a lambda of ${counted(args.length - 1, "parameter")}`);
  return row;
}
