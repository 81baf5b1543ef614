// Aggregate functions. Each asks for the native aggregators it needs, and gives an expression over their results.
import { invalidInput } from "../../core/errors.ts";
import {
  arrayType,
  computedType,
  elementOf,
  isInteger,
  isScalar,
  isSketch,
  isText,
  isTime,
  nativeType,
  type LogicalType,
} from "../../core/logical-types.ts";
import { JSON_TYPE, type ColumnType } from "../../core/types.ts";
import { argsOf, integer, isTrue, literal, NULL, TRUE, valueOf, type Expr } from "../../expression/ast.ts";
import { allOf, call, exprKey, lambda } from "../../expression/build.ts";
import { nativeCast, type Settings } from "../casts.ts";
import { choice, compare, isNotNull } from "../conditions.ts";
import { arithmetic } from "./operators.ts";
import { constantNumber, constantText, fitArguments, type Row } from "./signature.ts";
import { HLL, QUANTILES, sketchFunction, THETA } from "./sketches.ts";

/** A native aggregator before it is named. Each of `inputs` is a field of its JSON that holds names of columns. */
export type Aggregate = {
  options: { type: string } & Record<string, unknown>;
  inputs: Record<string, Expr | Expr[]>;
  filter: Expr;
};

export type AggregateContext = Settings & {
  distinct: boolean;
  /** The call's own ORDER BY. */
  orderBy: { expr: Expr; descending: boolean; nullsLast: boolean }[];
  /** Gives the result, which has that type. The call's FILTER is added to the aggregate's own. */
  add: (type: LogicalType, aggregate: Omit<Aggregate, "filter">, filter?: Expr) => Expr;
  /** The `__time` of the rows. */
  time(): Expr;
};

export type AggregateRow = Row<AggregateContext> & { allowsDistinct?: boolean };

const TYPE_PREFIXES: Partial<Record<ColumnType, string>> = { LONG: "long", FLOAT: "float", DOUBLE: "double" };
const prefixOf = (type: LogicalType): string => TYPE_PREFIXES[nativeType(type)] ?? "string";

const over = (input: Expr, type: string, options: object = {}): Omit<Aggregate, "filter"> => ({
  options: { type, ...options },
  inputs: { fieldName: input },
});

const countRows = ({ add }: AggregateContext, filter: Expr = TRUE): Expr =>
  add("BIGINT", { options: { type: "count" }, inputs: {} }, filter);

const isNullLiteral = (expr: Expr): boolean => valueOf(expr) === null;
const isZero = (expr: Expr): boolean => valueOf(expr) === 0n || valueOf(expr) === 0;
const isNotTrue = (condition: Expr): Expr =>
  argsOf(condition, "nottrue")?.[0] ?? call("nottrue", "BOOLEAN", [condition]);

/** Where nulls are skipped, `CASE WHEN c THEN x END` is `x` with a filter, which indexes and projections can serve. */
function withoutCase(input: Expr, isSkipped = isNullLiteral): [input: Expr, filter: Expr] {
  const args = argsOf(input, "case_searched");
  if (args?.length !== 3) return [input, TRUE];
  const [condition, result, otherwise] = args as [Expr, Expr, Expr];
  if (isSkipped(otherwise)) return [result, condition];
  return isSkipped(result) ? [otherwise, isNotTrue(condition)] : [input, TRUE];
}

function reduction(given: Expr, type: LogicalType, aggregator: string, { add }: AggregateContext): Expr {
  const [input, filter] = withoutCase(given);
  return add(type, over(input, aggregator), filter);
}

const SKETCH_MERGERS = new Map<LogicalType, string>([
  ["COMPLEX<hyperUnique>", "hyperUnique"],
  [HLL, "HLLSketchMerge"],
  [THETA, "thetaSketch"],
]);

function approximateCount(input: Expr, builder: string, { add }: AggregateContext, options: object = {}): Expr {
  const type = isSketch(input.type) ? SKETCH_MERGERS.get(input.type) : builder;
  if (type === undefined) throw invalidInput(`cannot count the distinct values of ${input.type}`);
  if (type === "cardinality")
    return add("BIGINT", { options: { type, round: true }, inputs: { fields: [input] } }, isNotNull(input));
  const estimate = add("DOUBLE", over(input, type, options));
  return nativeCast(call("round", "DOUBLE", [estimate]), "BIGINT");
}

function count(args: Expr[], context: AggregateContext): Expr {
  if (args.length === 0 && context.distinct) throw invalidInput("COUNT(DISTINCT …) needs an argument");
  if (args.length === 1) {
    const [input, filter] = withoutCase(args[0]!);
    if (!context.distinct) return countRows(context, allOf([filter, isNotNull(input)]));
    if (context.approximateCountDistinct || isSketch(input.type))
      return approximateCount(args[0]!, "cardinality", context);
    return context.add("BIGINT", over(input, "distinctCount"), filter);
  }
  const hasValues = allOf(args.map(isNotNull));
  if (!context.distinct) return countRows(context, hasValues);
  return context.add("BIGINT", { options: { type: "distinctCount" }, inputs: { fields: args } }, hasValues);
}

const sizeOption = (name: string, arg: Expr | undefined): object => (arg ? { [name]: constantNumber(arg, name) } : {});

/** An aggregator that lists its input's values, in the order that the call asks for. */
function listOf(
  input: Expr,
  type: string,
  given: object,
  { distinct, orderBy }: AggregateContext,
): Omit<Aggregate, "filter"> {
  if (orderBy.length === 0) return over(input, type, { ...given, distinct });
  const keys = orderBy.map(({ expr, ...key }) => ({ ...key, type: computedType(expr.type) }));
  const options = { type, ...given, distinct, orderBy: keys };
  if (!distinct) return { options, inputs: { fields: [input, ...orderBy.map(({ expr }) => expr)] } };
  if (orderBy.some(({ expr }) => exprKey(expr) !== exprKey(input)))
    throw invalidInput("with DISTINCT, an aggregate can be ordered only by its argument");
  return { options, inputs: { fieldName: input } };
}

function collect(
  aggregator: string,
  element: LogicalType,
  input: Expr,
  maxBytes: Expr | undefined,
  context: AggregateContext,
): Expr {
  const options = {
    elementType: computedType(element),
    ...sizeOption("maxSizeBytes", maxBytes),
  };
  return context.add(arrayType(element), listOf(input, aggregator, options, context));
}

function sum(input: Expr, type: "BIGINT" | "DOUBLE", context: AggregateContext): Expr {
  if (context.distinct) {
    const values = context.add(
      arrayType(type),
      over(input, "arrayAgg", { distinct: true, elementType: nativeType(type) }),
      isNotNull(input),
    );
    return call("fold", type, [
      lambda([type, type], (x, total) => call("+", type, [total, x])),
      values,
      nativeCast(integer(0), type),
    ]);
  }
  const [value, condition] = withoutCase(input, isZero);
  if (isTrue(condition)) return reduction(input, type, `${prefixOf(type)}Sum`, context);
  // The zeros add nothing, except that one of them keeps the sum from being null.
  const ifAny = (rows: Expr, result: Expr): Expr =>
    choice([[compare(">", countRows(context, rows), integer(0), context), result]], NULL, context);
  if (typeof valueOf(value) === "bigint" || valueOf(value) === 1)
    return ifAny(TRUE, arithmetic("*", countRows(context, condition), nativeCast(value, type)));
  const total = context.add(type, over(value, `${prefixOf(type)}Sum`), condition);
  return call("nvl", type, [total, ifAny(isNotTrue(condition), nativeCast(integer(0), type))]);
}

/** Summed as doubles, so that an average of large integers does not wrap. */
function average(input: Expr, context: AggregateContext): Expr {
  const total = nativeCast(sum(input, "DOUBLE", context), "DOUBLE");
  return call("/", "DOUBLE", [total, count([input], { ...context, approximateCountDistinct: false })]);
}

const extreme = (end: "Min" | "Max"): AggregateRow => ({
  parameters: ["scalar"],
  allowsDistinct: true,
  build: ([input], context) => reduction(input!, input!.type, prefixOf(input!.type) + end, context),
});

/** Enough that a document is never cut short, which would leave it unreadable. */
const WHOLE_DOCUMENT_BYTES = 2 ** 31 - 1;
const PAIR_TYPES = new Map<string, LogicalType>([
  ["COMPLEX<serializablePairLongLong>", "BIGINT"],
  ["COMPLEX<serializablePairLongFloat>", "FLOAT"],
  ["COMPLEX<serializablePairLongDouble>", "DOUBLE"],
  ["COMPLEX<serializablePairLongString>", "VARCHAR"],
]);

/** One row's value. An array or a document travels as its JSON text. */
function pick(
  input: Expr,
  suffix: string,
  more: Aggregate["inputs"],
  options: object,
  { add }: AggregateContext,
): Expr {
  const type = PAIR_TYPES.get(input.type) ?? input.type;
  if (isSketch(type)) throw invalidInput(`cannot pick a value of ${type}`);
  if (isScalar(type))
    return add(type, {
      options: { type: prefixOf(type) + suffix, ...(isText(type) && options) },
      inputs: { fieldName: input, ...more },
    });
  const picked = add("VARCHAR", {
    options: { type: `string${suffix}`, maxStringBytes: WHOLE_DOCUMENT_BYTES },
    inputs: { fieldName: call("to_json_string", "VARCHAR", [input]), ...more },
  });
  return nativeCast(call("parse_json", JSON_TYPE, [picked]), type);
}

const byRowTime = (suffix: string): AggregateRow => ({
  parameters: ["any", "integer?"],
  build: ([input, maxBytes], context) =>
    pick(input!, suffix, { timeColumn: context.time() }, sizeOption("maxStringBytes", maxBytes), context),
});

const byGivenTime = (suffix: string): AggregateRow => ({
  parameters: ["any", "instant", "integer?"],
  build: ([input, time, maxBytes], context) =>
    pick(input!, suffix, { timeColumn: time! }, sizeOption("maxStringBytes", maxBytes), context),
});

function anyValue([input, maxBytes, whole]: Expr[], context: AggregateContext): Expr {
  const options = { ...sizeOption("maxStringBytes", maxBytes), aggregateMultipleValues: valueOf(whole) !== 0n };
  return pick(input!, "Any", {}, options, context);
}

const stringAgg: AggregateRow = {
  parameters: ["scalar", "string?", "integer?"],
  allowsDistinct: true,
  build([input, separator, maxBytes], context) {
    const options = { separator: separator ? constantText(separator, "the separator") : "," };
    return context.add(
      "VARCHAR",
      listOf(input!, "stringAgg", { ...options, ...sizeOption("maxSizeBytes", maxBytes) }, context),
    );
  },
};

const bitwise = (aggregator: string): AggregateRow => ({
  parameters: ["integer"],
  build: ([input], context) => reduction(input!, "BIGINT", aggregator, context),
});

const spread = (estimator: "population" | "sample", isDeviation: boolean): AggregateRow => ({
  parameters: ["any"],
  build(args, context) {
    const [input] =
      args[0]!.type === "COMPLEX<variance>" ? args : fitArguments("a variance", ["number"], args, context);
    const variance = context.add("DOUBLE", over(input!, "variance", { estimator }));
    return isDeviation ? call("sqrt", "DOUBLE", [variance]) : variance;
  },
});

const covariance = (estimator: string): AggregateRow => ({
  parameters: ["number", "number"],
  build: (fields, { add }) => add("DOUBLE", { options: { type: "covariance", estimator }, inputs: { fields } }),
});

const extremeBy = (type: string): AggregateRow => ({
  parameters: ["value", "value"],
  build(fields, { add }) {
    const [valueType, keyType] = fields.map((field) => computedType(field.type));
    return add(fields[0]!.type, { options: { type, valueType, keyType }, inputs: { fields } });
  },
});

const logical = (aggregator: string): AggregateRow => ({
  parameters: ["boolean"],
  build: ([input], context) => reduction(input!, "BOOLEAN", aggregator, context),
});

/** Interpolates between the two nearest values. */
function continuous(name: string, given: Expr, options: object, context: AggregateContext): Expr {
  const [input] = isTime(given.type) ? [given] : fitArguments(name, ["number"], [given], context);
  const value = context.add("DOUBLE", over(input!, "doublePercentile", options));
  return isTime(given.type) ? nativeCast(call("round", "DOUBLE", [value]), "TIMESTAMP") : value;
}

/** The first value that the fraction of all values does not pass. Values that are not numbers are listed in order. */
function discrete(input: Expr, fraction: number, descending: boolean, context: AggregateContext): Expr {
  const type = computedType(input.type);
  if (type === "LONG" || type === "DOUBLE")
    return context.add(
      input.type,
      over(input, `${type.toLowerCase()}Percentile`, { fraction, descending, discrete: true }),
    );
  const list = listOf(input, "arrayAgg", { elementType: type, maxSizeBytes: WHOLE_DOCUMENT_BYTES }, context);
  const values = context.add(arrayType(input.type), list, isNotNull(input));
  const share = call("*", "DOUBLE", [countRows(context, isNotNull(input)), literal(fraction, "DOUBLE")]);
  const rank = nativeCast(call("ceil", "DOUBLE", [call("round", "DOUBLE", [share, integer(8)])]), "BIGINT");
  return call("array_ordinal", input.type, [values, call("max", "BIGINT", [rank, integer(1)])]);
}

const percentile = (name: "PERCENTILE_CONT" | "PERCENTILE_DISC"): AggregateRow => ({
  parameters: ["number"],
  build([given], context) {
    if (context.orderBy.length !== 1) throw invalidInput(`write ${name}(fraction) WITHIN GROUP (ORDER BY x)`);
    const [fraction, { expr, descending }] = [constantNumber(given!, "the fraction"), context.orderBy[0]!];
    if (!(fraction >= 0 && fraction <= 1)) throw invalidInput(`the fraction must be from 0 to 1, not ${fraction}`);
    return name === "PERCENTILE_DISC"
      ? discrete(expr, fraction, descending, context)
      : continuous(name, expr, { fraction, descending }, context);
  },
});

/** The sketch itself, where the aggregator would otherwise give its estimate. */
function sketchOf(
  input: Expr,
  type: LogicalType,
  aggregator: string,
  options: object,
  { add }: AggregateContext,
): Expr {
  if (isSketch(input.type) && input.type !== type) throw invalidInput(`cannot make a ${type} from a ${input.type}`);
  return add(type, over(input, aggregator, { ...options, shouldFinalize: false }));
}

function distribution(
  input: Expr,
  k: Expr | undefined,
  context: AggregateContext,
  type = "quantilesDoublesSketch",
): Expr {
  const [values] = isSketch(input.type) ? [input] : fitArguments("a quantile", ["number"], [input], context);
  return context.add(QUANTILES, over(values!, type, { ...sizeOption("k", k), shouldFinalize: false }));
}

const quantile = (sketch: Expr, fraction: Expr): Expr => sketchFunction("ds_get_quantile", [sketch, fraction]);

const cardinality: AggregateRow = {
  parameters: ["any"],
  allowsDistinct: true,
  build: ([input], context) => approximateCount(input!, "cardinality", context),
};

export const AGGREGATE_FUNCTIONS: Record<string, AggregateRow> = {
  COUNT: { parameters: ["any..."], allowsDistinct: true, build: count },
  SUM: {
    parameters: ["number"],
    allowsDistinct: true,
    build: ([input], context) => sum(input!, isInteger(input!.type) ? "BIGINT" : "DOUBLE", context),
  },
  AVG: { parameters: ["number"], allowsDistinct: true, build: ([input], context) => average(input!, context) },
  MIN: extreme("Min"),
  MAX: extreme("Max"),
  MIN_BY: extremeBy("minBy"),
  MAX_BY: extremeBy("maxBy"),
  COUNT_IF: { parameters: ["boolean"], build: ([condition], context) => countRows(context, condition) },
  BOOL_AND: logical("longMin"),
  BOOL_OR: logical("longMax"),
  MEDIAN: {
    parameters: ["scalar"],
    build: ([input], context) => continuous("MEDIAN", input!, { fraction: 0.5 }, context),
  },
  PERCENTILE_CONT: percentile("PERCENTILE_CONT"),
  PERCENTILE_DISC: percentile("PERCENTILE_DISC"),
  CORR: covariance("correlation"),
  COVAR_POP: covariance("population"),
  COVAR_SAMP: covariance("sample"),
  EARLIEST: byRowTime("First"),
  LATEST: byRowTime("Last"),
  EARLIEST_BY: byGivenTime("First"),
  LATEST_BY: byGivenTime("Last"),
  ANY_VALUE: { parameters: ["any", "integer?", "boolean?"], build: anyValue },
  ARRAY_AGG: {
    parameters: ["value", "integer?"],
    allowsDistinct: true,
    build: ([input, maxBytes], context) => collect("arrayAgg", input!.type, input!, maxBytes, context),
  },
  ARRAY_CONCAT_AGG: {
    parameters: ["array", "integer?"],
    allowsDistinct: true,
    build: ([input, maxBytes], context) => collect("arrayConcatAgg", elementOf(input!.type), input!, maxBytes, context),
  },
  STRING_AGG: stringAgg,
  LISTAGG: stringAgg,
  BIT_AND: bitwise("bitAnd"),
  BIT_OR: bitwise("bitOr"),
  BIT_XOR: bitwise("bitXor"),
  VAR_POP: spread("population", false),
  VAR_SAMP: spread("sample", false),
  VARIANCE: spread("sample", false),
  STDDEV_POP: spread("population", true),
  STDDEV_SAMP: spread("sample", true),
  STDDEV: spread("sample", true),
  APPROX_COUNT_DISTINCT: cardinality,
  APPROX_COUNT_DISTINCT_BUILTIN: cardinality,
  APPROX_COUNT_DISTINCT_DS_HLL: {
    parameters: ["any", "integer?", "text?"],
    build: ([input, lgK], context) => approximateCount(input!, "HLLSketchBuild", context, sizeOption("lgK", lgK)),
  },
  APPROX_COUNT_DISTINCT_DS_THETA: {
    parameters: ["any", "integer?"],
    build: ([input, size], context) => approximateCount(input!, "thetaSketch", context, sizeOption("size", size)),
  },
  DS_HLL: {
    parameters: ["any", "integer?", "text?"],
    build: ([input, lgK], context) => sketchOf(input!, HLL, "HLLSketchBuild", sizeOption("lgK", lgK), context),
  },
  DS_THETA: {
    parameters: ["any", "integer?"],
    build: ([input, size], context) => sketchOf(input!, THETA, "thetaSketch", sizeOption("size", size), context),
  },
  DS_QUANTILES_SKETCH: {
    parameters: ["any", "integer?"],
    build: ([input, k], context) => distribution(input!, k, context),
  },
  APPROX_QUANTILE: {
    parameters: ["any", "number", "integer?"],
    // As in Druid, it builds a histogram. Thaw's errs by a share of the value, which suits the tails of a distribution.
    build: ([input, fraction], context) =>
      quantile(
        distribution(input!, undefined, context, isSketch(input!.type) ? undefined : "approxHistogram"),
        fraction!,
      ),
  },
  APPROX_QUANTILE_DS: {
    parameters: ["any", "number", "integer?"],
    build: ([input, fraction, k], context) => quantile(distribution(input!, k, context), fraction!),
  },
};
