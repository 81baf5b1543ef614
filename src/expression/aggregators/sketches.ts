// Approximate distinct counts and quantiles. Each merges an input that holds its states, and builds from any other.
import { z } from "zod";
import { castToDouble } from "../../core/cast.ts";
import { isBinaryType, JSON_TYPE } from "../../core/types.ts";
import { compareValues, emptyObject, rowOfValues, valuesOfRow, type Selector, type Value } from "../../core/values.ts";
import { columnExpr } from "../ast.ts";
import { dimensionKeys, parseDimension } from "../dimensions.ts";
import { flag, integer, readFields, readList } from "../../core/json-fields.ts";
import { evenSplitPoints, histogramOf } from "../sketches/distribution.ts";
import { CARDINALITY_COUPONS, DATASKETCHES_SAMPLES, dataSketchesCoupons } from "../sketches/hash.ts";
import { HYPER_UNIQUE_COUPONS, identityOf, THAW_COUPONS, THAW_SAMPLES } from "../sketches/hash.ts";
import type { Hasher, StringEncoding } from "../sketches/hash.ts";
import { HllSketch, readHll } from "../sketches/hll.ts";
import { DEFAULT_LG_K, deviations, estimateValue, lgK, powerOfTwo } from "../sketches/options.ts";
import { thetaEstimateValue, thetaSize } from "../sketches/options.ts";
import { MAX_K, MergingHistogram, QuantilesSketch, readDistribution } from "../sketches/quantiles.ts";
import type { Sketch } from "../sketches/state-bytes.ts";
import { ThetaSketch } from "../sketches/theta.ts";
import { stateMerger, valueAdder, parseInput, unreadableInput } from "./inputs.ts";
import type { Accumulator, Aggregator, AggregatorKind } from "./model.ts";

type Add<Item> = (sketch: Sketch<Item>) => Sketch<Item>;
type State = Uint8Array | null;

/** Whose hash and layout a sketch is built with. It has no effect on the sketches that are merged. */
export type HashOptions = { hash?: "druid" | "thaw"; stringEncoding?: StringEncoding };

const shouldFinalize = flag.optional();
const round = flag.default(false);
const hash = z.enum(["druid", "thaw"]).optional();
const stringEncoding = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["utf8", "utf16le"]))
  .optional();

const withOptions =
  <Shape extends z.ZodRawShape>(shape: Shape): AggregatorKind<z.output<z.ZodObject<Shape>>>["parse"] =>
  (json, path) => ({ inputs: [parseInput(json, path)], ...readFields(shape, json, path) });

const accumulating = <Item>(start: () => Sketch<Item>, add: Add<Item>): Accumulator<Sketch<Item>> => ({
  start,
  add,
  state: (sketch) => sketch.toBytes(),
  heapBytes: (sketch) => sketch.heapBytes(),
});

const addItems = <Item>(input: Selector, toItem: (value: Value) => Item | null): Add<Item> =>
  valueAdder(input, toItem, (sketch: Sketch<Item>, item) => {
    sketch.add(item);
    return sketch;
  });

const addStates = <Item>(aggregator: Aggregator, input: Selector): Add<Item> =>
  stateMerger(aggregator, input, (sketch: Sketch<Item>, bytes) => {
    sketch.merge(bytes);
    return sketch;
  });

/** With `textIsState`, a string input holds states in base64, and is not what should be counted. */
const addDistinct = <Item>(
  aggregator: Aggregator,
  input: Selector,
  hasher: Hasher<Item>,
  textIsState: boolean,
): Add<Item> =>
  isBinaryType(input.type) || (textIsState && input.type === "STRING")
    ? addStates(aggregator, input)
    : addItems(input, hasher.itemOf);

const HLL_RESULT: Pick<AggregatorKind<{ round: boolean }>, "resultType" | "finalize"> = {
  resultType: (options) => (options.round ? "LONG" : "DOUBLE"),
  finalize: (state, options) => estimateValue(readHll(state as State).estimate(), options.round),
};

export const hllSketch = ({
  textIsState,
}: {
  textIsState: boolean;
}): AggregatorKind<{ lgK: number; round: boolean } & HashOptions> => ({
  ...HLL_RESULT,
  parse: withOptions({ lgK, round, shouldFinalize, hash, stringEncoding }),
  stateType: "COMPLEX<HLLSketch>",
  combiningType: "HLLSketchMerge",
  bind(aggregator, [input]) {
    const hasher =
      aggregator.hash === "thaw" ? THAW_COUPONS : dataSketchesCoupons(aggregator.stringEncoding ?? "utf16le");
    return accumulating(
      () => new HllSketch(aggregator.lgK, hasher.hash),
      addDistinct(aggregator, input!, hasher, textIsState),
    );
  },
});

export const hyperUnique: AggregatorKind<{ round: boolean; isInputHyperUnique?: boolean } & HashOptions> = {
  ...HLL_RESULT,
  parse: withOptions({ round, isInputHyperUnique: flag.optional(), hash }),
  stateType: "COMPLEX<hyperUnique>",
  bind(aggregator, [input]) {
    const hasher = aggregator.hash === "thaw" ? THAW_COUPONS : HYPER_UNIQUE_COUPONS;
    const add = addDistinct(aggregator, input!, hasher, aggregator.isInputHyperUnique ?? false);
    return accumulating(() => new HllSketch(DEFAULT_LG_K, hasher.hash), add);
  },
};

/** The input as its dimension spec presents it. */
function asDimension(field: unknown, input: Selector): Selector {
  const keys = typeof field === "string" ? undefined : dimensionKeys(parseDimension(field, "fields"), input);
  return keys && !isBinaryType(input.type)
    ? { ...input, multiValue: true, get: () => rowOfValues(keys(input.get())) }
    : input;
}

/** One value that stands for the row's combination of values. */
function combination(inputs: Selector[]): Selector {
  const part = ({ get, multiValue }: Selector): Value[] => {
    const values = multiValue ? valuesOfRow(get()) : [get()];
    return values.map(identityOf).sort(compareValues);
  };
  return { type: JSON_TYPE, multiValue: false, get: () => inputs.map(part) };
}

/** In a query it has Thaw's hash, whose sketch is exact for longer than Druid's. A write gives it the hash of its column. */
export const cardinality: AggregatorKind<{ fields: unknown[]; byRow: boolean; round: boolean } & HashOptions> = {
  ...HLL_RESULT,
  parse(json, path) {
    const given = { fields: json.fieldNames, ...json };
    const options = readFields(
      { fields: z.array(z.unknown()).min(1), byRow: flag.default(false), round, hash },
      given,
      path,
    );
    return {
      inputs: readList(given, "fields", path, parseDimension).map(({ column }) => columnExpr(column)),
      ...options,
    };
  },
  stateType: "COMPLEX<hyperUnique>",
  combiningType: "hyperUnique",
  bind(aggregator, inputs) {
    const dimensions = inputs.map((input, i) => asDimension(aggregator.fields[i], input));
    const binary = inputs.find(({ type }) => isBinaryType(type));
    if (aggregator.byRow && binary) throw unreadableInput(aggregator, binary);
    const counted = aggregator.byRow ? [combination(dimensions)] : dimensions;
    const hasher = aggregator.hash === "druid" ? CARDINALITY_COUPONS : THAW_COUPONS;
    const adds = counted.map((input) => addDistinct(aggregator, input, hasher, false));
    return accumulating<number>(
      () => new HllSketch(DEFAULT_LG_K, hasher.hash),
      (sketch) => adds.reduce((state, add) => add(state), sketch),
    );
  },
};

export const thetaSketch: AggregatorKind<
  { size: number; isInputThetaSketch: boolean; errorBoundsStdDev?: number } & HashOptions
> = {
  parse: withOptions({
    size: thetaSize,
    isInputThetaSketch: flag.default(false),
    errorBoundsStdDev: deviations.optional(),
    shouldFinalize,
    hash,
  }),
  stateType: "COMPLEX<thetaSketch>",
  resultType: ({ errorBoundsStdDev }) => (errorBoundsStdDev === undefined ? "DOUBLE" : JSON_TYPE),
  bind(aggregator, [input]) {
    const hasher = aggregator.hash === "thaw" ? THAW_SAMPLES : DATASKETCHES_SAMPLES;
    const add = addDistinct(aggregator, input!, hasher, aggregator.isInputThetaSketch);
    return accumulating(() => new ThetaSketch(aggregator.size, hasher.hash), add);
  },
  finalize: (state, { errorBoundsStdDev }) => thetaEstimateValue(state as State, errorBoundsStdDev),
};

/**
 * The aggregator as it must be to write a column whose sketches were hashed with `stored`. A new column is hashed as
 * Druid would hash it.
 */
export function hashedLike(aggregator: Aggregator & HashOptions, stored: HashOptions = {}): Aggregator & HashOptions {
  const { type, hash: asked } = aggregator;
  if (!/^(cardinality|hyperUnique|HLLSketch\w+|thetaSketch)$/.test(type)) return aggregator;
  const wanted = stored.hash ?? asked ?? "druid";
  const encoding = type.startsWith("HLLSketch") ? stored.stringEncoding : undefined;
  // Options are set only where they change something, since they are kept with the segment and shown to users.
  return {
    ...aggregator,
    ...(wanted !== (asked ?? (type === "cardinality" ? "thaw" : "druid")) && { hash: wanted }),
    ...(encoding && encoding !== (aggregator.stringEncoding ?? "utf16le") && { stringEncoding: encoding }),
  };
}

const DEFAULT_K = 128;

/** How a quantiles sketch starts in base64: Thaw's histogram, or DataSketches'. */
const ENCODED_QUANTILES = /^(?:1wMB|A[Qg][IM]I)[\w+/]{4}/;

function bindQuantiles(aggregator: Aggregator, input: Selector, start: () => Sketch<number>): Accumulator {
  const [addState, addNumber] = [addStates<number>(aggregator, input), addItems(input, castToDouble)];
  if (input.type !== "STRING") return accumulating(start, isBinaryType(input.type) ? addState : addNumber);
  return accumulating(start, (sketch) => {
    const text = input.get();
    return typeof text === "string" && ENCODED_QUANTILES.test(text) ? addState(sketch) : addNumber(sketch);
  });
}

export const quantilesSketch: AggregatorKind<{ k: number }> = {
  parse: withOptions({ k: powerOfTwo(2, MAX_K).default(DEFAULT_K), shouldFinalize }),
  stateType: "COMPLEX<quantilesDoublesSketch>",
  resultType: () => "LONG",
  combiningType: "quantilesDoublesSketch",
  bind: (aggregator, [input]) => bindQuantiles(aggregator, input!, () => new QuantilesSketch(aggregator.k)),
  finalize: (state) => BigInt(readDistribution(state as State).count),
};

export const approxHistogram: AggregatorKind<{ numBuckets: number }> = {
  parse: withOptions({ numBuckets: integer(2, 10_000).default(7), shouldFinalize }),
  stateType: "COMPLEX<approximateHistogram>",
  resultType: () => JSON_TYPE,
  combiningType: "approxHistogramFold",
  bind: (aggregator, [input]) => bindQuantiles(aggregator, input!, () => new MergingHistogram(DEFAULT_K)),
  finalize(state, { numBuckets }) {
    if (state === null) return null;
    const distribution = readDistribution(state as State);
    const points = evenSplitPoints(distribution, numBuckets);
    const breaks = [distribution.min, ...points, distribution.max];
    return Object.assign(emptyObject(), { breaks, counts: histogramOf(distribution, points) });
  },
};
