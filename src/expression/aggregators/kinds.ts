import { distinctCount } from "./distinct-count.ts";
import { extremeBy } from "./extreme-by.ts";
import { firstOrLast, stringAny } from "./first-last.ts";
import { grouping } from "./grouping.ts";
import { arrayAgg, arrayConcatAgg, singleValue, stringAgg } from "./lists.ts";
import type { AggregatorKind } from "./model.ts";
import { covariance, doubleMean, variance } from "./moments.ts";
import { percentile } from "./percentile.ts";
import { bitAnd, bitOr, bitXor, count, reduction, stringMax, stringMin } from "./reductions.ts";
import { approxHistogram, cardinality, hllSketch, hyperUnique, quantilesSketch, thetaSketch } from "./sketches.ts";

export const AGGREGATOR_KINDS: ReadonlyMap<string, AggregatorKind> = new Map(
  Object.entries<AggregatorKind>({
    count,
    longSum: reduction("sum", "LONG"),
    floatSum: reduction("sum", "FLOAT"),
    doubleSum: reduction("sum", "DOUBLE"),
    longMin: reduction("min", "LONG"),
    floatMin: reduction("min", "FLOAT"),
    doubleMin: reduction("min", "DOUBLE"),
    longMax: reduction("max", "LONG"),
    floatMax: reduction("max", "FLOAT"),
    doubleMax: reduction("max", "DOUBLE"),
    // Any value will do, and the least is the same one whatever order the rows come in.
    longAny: reduction("min", "LONG"),
    floatAny: reduction("min", "FLOAT"),
    doubleAny: reduction("min", "DOUBLE"),
    stringAny,
    longFirst: firstOrLast("first", "LONG"),
    floatFirst: firstOrLast("first", "FLOAT"),
    doubleFirst: firstOrLast("first", "DOUBLE"),
    stringFirst: firstOrLast("first", "STRING"),
    longLast: firstOrLast("last", "LONG"),
    floatLast: firstOrLast("last", "FLOAT"),
    doubleLast: firstOrLast("last", "DOUBLE"),
    stringLast: firstOrLast("last", "STRING"),
    stringMin,
    stringMax,
    bitAnd,
    bitOr,
    bitXor,
    doubleMean,
    variance,
    varianceFold: variance,
    covariance,
    minBy: extremeBy(-1),
    maxBy: extremeBy(1),
    longPercentile: percentile("LONG"),
    doublePercentile: percentile("DOUBLE"),
    distinctCount,
    arrayAgg,
    arrayConcatAgg,
    stringAgg,
    singleValue,
    grouping,
    cardinality,
    hyperUnique,
    HLLSketchBuild: hllSketch({ textIsState: false }),
    HLLSketchMerge: hllSketch({ textIsState: true }),
    thetaSketch,
    quantilesDoublesSketch: quantilesSketch,
    quantilesDoublesSketchMerge: quantilesSketch,
    approxHistogram,
    approxHistogramFold: approxHistogram,
  }),
);

/** Druid's other aggregators. */
export const UNSUPPORTED_AGGREGATORS = [
  "javascript",
  "expression",
  "histogram",
  "fixedBucketsHistogram",
  "bloom",
  "arrayOfDoublesSketch",
  "KllDoublesSketch",
  "KllFloatsSketch",
  "momentSketch",
  "tDigestSketch",
  "ddSketch",
  "timeMin",
  "timeMax",
];
