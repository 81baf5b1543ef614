// The functions of sketches, under the names that Druid's post-aggregators have. A null operand is an empty sketch.
import { z } from "zod";
import { invalidInput } from "../../core/errors.ts";
import { double, flag, integer, readFields, type Json } from "../../core/json-fields.ts";
import { fromNativeType } from "../../core/logical-types.ts";
import { isBinaryType, JSON_TYPE, type ColumnType } from "../../core/types.ts";
import { atField } from "../../core/validation.ts";
import { emptyObject, type JsonObject, type Value } from "../../core/values.ts";
import { literal, type Expr } from "../ast.ts";
import { HllSketch, readHll } from "../sketches/hll.ts";
import { deviations, estimateValue, lgK, thetaEstimateValue, thetaSize } from "../sketches/options.ts";
import { countBelow, evenSplitPoints, histogramOf, quantileOf, type Distribution } from "../sketches/distribution.ts";
import { readDistribution } from "../sketches/quantiles.ts";
import type { Sketch } from "../sketches/state-bytes.ts";
import { readSample, sampleToBytes } from "../sketches/theta-layouts.ts";
import { filterSample, ThetaSketch } from "../sketches/theta.ts";
import type { FunctionTable, ScalarFunction } from "./definition.ts";

type State = Uint8Array | null;
type OptionsOf<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** The field of the post-aggregator that holds its sketches: one operand, a list of at least so many, or an aggregator's name. */
type Operands = "field" | { fields: number } | "fieldName";

export type SketchFunction<Shape extends z.ZodRawShape = z.ZodRawShape> = {
  operands: Operands;
  options: Shape;
  type(options: OptionsOf<Shape>): ColumnType;
  compute(states: State[], options: OptionsOf<Shape>): Value;
};

const overSketches = <Shape extends z.ZodRawShape>(
  operands: Operands,
  options: Shape,
  type: ColumnType | ((options: OptionsOf<Shape>) => ColumnType),
  compute: (states: State[], options: OptionsOf<Shape>) => Value,
): SketchFunction<Shape> => ({ operands, options, type: typeof type === "string" ? () => type : type, compute });

const overDistribution = <Shape extends z.ZodRawShape>(
  operands: Operands,
  shape: Shape,
  type: ColumnType,
  compute: (distribution: Distribution, options: OptionsOf<Shape>) => Value,
): SketchFunction<Shape> =>
  overSketches(operands, shape, type, ([state], options) => compute(readDistribution(state!), options));

function union(sketch: Sketch<never>, states: State[]): State {
  for (const state of states) if (state) sketch.merge(state);
  return sketch.toBytes();
}

const DOUBLES = "ARRAY<DOUBLE>";
const DEFAULT_BINS = 10;

const fraction = double.refine((value) => value >= 0 && value <= 1, "expected a number from 0 to 1");
const splitPoints = z
  .array(double)
  .refine((points) => points.every((point, i) => i === 0 || point > points[i - 1]!), "must be strictly increasing");

const histogram = overDistribution(
  "field",
  { splitPoints: splitPoints.optional(), numBins: integer(2, 10_000).optional() },
  DOUBLES,
  (distribution, options) => {
    const points = options.splitPoints ?? evenSplitPoints(distribution, options.numBins ?? DEFAULT_BINS);
    return histogramOf(distribution, points).map((rows) => (distribution.count === 0 ? NaN : rows));
  },
);

export const SKETCH_POST_AGGREGATORS: Record<string, SketchFunction> = {
  HLLSketchEstimate: overSketches(
    "field",
    { round: flag.default(false) },
    ({ round }) => (round ? "LONG" : "DOUBLE"),
    ([state], { round }) => estimateValue(readHll(state!).estimate(), round),
  ),
  HLLSketchEstimateWithBounds: overSketches(
    "field",
    { numStdDev: deviations.default(1) },
    DOUBLES,
    ([state], { numStdDev }) => {
      const sketch = readHll(state!);
      const estimate = sketch.estimate();
      const margin = estimate * sketch.relativeError() * numStdDev;
      return [estimate, estimate - margin, estimate + margin];
    },
  ),
  HLLSketchUnion: overSketches({ fields: 1 }, { lgK }, "COMPLEX<HLLSketch>", (states, options) =>
    union(new HllSketch(options.lgK), states),
  ),

  thetaSketchEstimate: overSketches(
    "field",
    { errorBoundsStdDev: deviations.optional() },
    ({ errorBoundsStdDev }) => (errorBoundsStdDev === undefined ? "DOUBLE" : JSON_TYPE),
    ([state], { errorBoundsStdDev }) => thetaEstimateValue(state!, errorBoundsStdDev),
  ),
  thetaSketchSetOp: overSketches(
    { fields: 2 },
    { func: z.enum(["UNION", "INTERSECT", "NOT"]), size: thetaSize },
    "COMPLEX<thetaSketch>",
    (states, { func, size }) =>
      func === "UNION"
        ? union(new ThetaSketch(size), states)
        : sampleToBytes(states.map(readSample).reduce((a, b) => filterSample(a, b, func === "INTERSECT"))),
  ),

  quantilesDoublesSketchToQuantile: overDistribution("field", { fraction }, "DOUBLE", (distribution, options) =>
    quantileOf(distribution, options.fraction),
  ),
  quantilesDoublesSketchToQuantiles: overDistribution(
    "field",
    { fractions: z.array(fraction) },
    DOUBLES,
    (distribution, { fractions }) => fractions.map((share) => quantileOf(distribution, share)),
  ),
  quantilesDoublesSketchToRank: overDistribution(
    "field",
    { value: double },
    "DOUBLE",
    (distribution, { value }) => countBelow(distribution, value) / distribution.count,
  ),
  quantilesDoublesSketchToCDF: overDistribution("field", { splitPoints }, DOUBLES, (distribution, options) =>
    [...options.splitPoints.map((point) => countBelow(distribution, point)), distribution.count].map(
      (rows) => rows / distribution.count,
    ),
  ),
  quantilesDoublesSketchToHistogram: histogram,

  quantile: overDistribution("fieldName", { probability: fraction }, "DOUBLE", (distribution, { probability }) =>
    quantileOf(distribution, probability),
  ),
  quantiles: overDistribution(
    "fieldName",
    { probabilities: z.array(fraction) },
    JSON_TYPE,
    (distribution, { probabilities }) =>
      Object.assign(emptyObject(), {
        probabilities,
        quantiles: probabilities.map((share) => quantileOf(distribution, share)),
        min: distribution.min,
        max: distribution.max,
      }),
  ),
  min: overDistribution("fieldName", {}, "DOUBLE", ({ min }) => min),
  max: overDistribution("fieldName", {}, "DOUBLE", ({ max }) => max),
};

/** An expression's text cannot spell a name that starts so, which keeps `min` here apart from the function `min`. */
const PREFIX = "sketch:";

/** A call whose last argument holds the options, which are read from the fields of the post-aggregator's JSON. */
export function sketchCall(type: string, sketches: Expr[], json: Json, path: string): Expr {
  const row = SKETCH_POST_AGGREGATORS[type]!;
  if (json.splitPoints !== undefined && json.numBins !== undefined)
    throw invalidInput(`${path}: give splitPoints or numBins, not both`);
  const options = readFields(row.options, json, path);
  const args = [...sketches, literal(options as JsonObject, JSON_TYPE)];
  return { kind: "call", name: PREFIX + type, type: fromNativeType(row.type(options)), args };
}

/** The type of post-aggregator that the expression is, if `sketchCall` made it. */
export const sketchCallType = (expr: Expr): string | undefined =>
  expr.kind === "call" && expr.name.startsWith(PREFIX) ? expr.name.slice(PREFIX.length) : undefined;

const rowOf = (name: string, row: SketchFunction): ScalarFunction => ({
  arity: [2, Infinity],
  bind(args) {
    const [sketches, options] = [args.slice(0, -1), args.at(-1)!.get() as JsonObject];
    const other = sketches.find(({ type }) => type !== null && !isBinaryType(type));
    if (other) throw invalidInput(`needs a sketch, not a value of type ${other.type}`);
    const states = (): State[] => sketches.map(({ get }) => get() as State);
    return { type: row.type(options), get: () => atField(name, () => row.compute(states(), options)) };
  },
});

export const SKETCH_FUNCTIONS: FunctionTable = Object.fromEntries(
  Object.entries(SKETCH_POST_AGGREGATORS).map(([name, row]) => [PREFIX + name, rowOf(name, row)]),
);
