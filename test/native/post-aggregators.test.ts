import { expect, test } from "vitest";
import type { Value } from "../../src/core/values.ts";
import { finalizeState, parseAggregator, resultType, stateType } from "../../src/expression/aggregators/index.ts";
import { compileFilter } from "../../src/expression/filters/index.ts";
import { virtualSelector } from "../../src/expression/virtual-columns.ts";
import { stateColumn } from "../../src/plan/stage.ts";
import { parseHaving } from "../../src/native/parse/having.ts";
import { parsePostAggregator } from "../../src/native/parse/post-aggregators.ts";
import { selectorsOver, stateOfValues } from "../support/aggregation.ts";

const AGGREGATED: [name: string, type: string, values: number[]][] = [
  ["six", "longSum", [6]],
  ["four", "longSum", [4]],
  ["none", "longSum", []],
  ["big", "longSum", [2 ** 53, 1]],
  ["tenth", "floatSum", [0.1]],
  ["hll", "HLLSketchBuild", [1, 2, 3]],
  ["otherHll", "HLLSketchBuild", [3, 4]],
  ["unique", "hyperUnique", [3, 4]],
  ["left", "thetaSketch", [1, 2, 3, 4]],
  ["right", "thetaSketch", [4, 5]],
  ["nobody", "thetaSketch", []],
  ["q", "quantilesDoublesSketch", [10, 20, 30, 40]],
  ["emptyQ", "quantilesDoublesSketch", []],
  ["h", "approxHistogram", [10, 20, 30, 40]],
];

/** One group: each aggregator's result under its name, and its state beside it. */
const cells = AGGREGATED.flatMap(([name, type, values]) => {
  const aggregator = parseAggregator({ type, name, fieldName: "x" }, "agg");
  const state = stateOfValues(aggregator, "DOUBLE", values);
  return [
    { name, type: resultType(aggregator), value: finalizeState(aggregator, state) },
    { name: stateColumn(name), type: stateType(aggregator), value: state },
  ];
});
const row = Object.fromEntries(cells.map(({ name, value }) => [name, value]));
const columns = selectorsOver(Object.fromEntries(cells.map(({ name, type }) => [name, type])), () => row);
const evaluate = (json: object) => virtualSelector(parsePostAggregator({ name: "p", ...json }, "post"), columns).get();

const of = (fieldName: string) => ({ type: "fieldAccess", fieldName });
const zero = { type: "constant", value: 0 };
const arithmetic = (fn: string, ...fields: object[]) => ({ type: "arithmetic", fn, fields });
const setSize = (func: string, ...names: string[]) => ({
  type: "thetaSketchEstimate",
  field: { type: "thetaSketchSetOp", func, fields: names.map(of) },
});
const quantiles = (to: string, options: object) => ({
  type: `quantilesDoublesSketchTo${to}`,
  field: of("q"),
  ...options,
});

test.each<[object, Value]>([
  [arithmetic("/", of("six"), of("four")), 1.5],
  [arithmetic("-", of("six"), of("four"), of("four")), -2],
  [arithmetic("/", of("six"), zero), 0],
  [arithmetic("quotient", of("six"), zero), Infinity],
  [arithmetic("pow", of("four"), { type: "constant", value: 0.5 }), 2],
  [arithmetic("+", of("none"), of("six")), null],
  [
    arithmetic(
      "*",
      { type: "hyperUniqueCardinality", fieldName: "unique" },
      { type: "finalizingFieldAccess", fieldName: "hll" },
    ),
    expect.closeTo(6, 2),
  ],
  [{ type: "expression", expression: "six / four" }, 1n],
  [{ type: "expression", expression: "six / otherHll", outputType: "STRING" }, "3.0"],
  [{ type: "longGreatest", fields: [of("none"), of("big"), of("six")] }, 2n ** 53n + 1n],
  [{ type: "doubleLeast", fields: [of("six"), of("none"), of("four")] }, 4],
  [{ type: "doubleLeast", fields: [of("none")] }, null],
  [
    { type: "HLLSketchEstimate", round: true, field: { type: "HLLSketchUnion", fields: [of("hll"), of("otherHll")] } },
    4n,
  ],
  [{ type: "HLLSketchEstimateWithBounds", field: of("hll") }, [3, 3, 3]],
  [setSize("UNION", "left", "right", "nobody"), 5],
  [setSize("INTERSECT", "left", "right"), 1],
  [setSize("INTERSECT", "left", "nobody"), 0],
  [setSize("NOT", "left", "right"), 3],
  [
    { type: "thetaSketchEstimate", field: of("left"), errorBoundsStdDev: 2 },
    { estimate: 4, highBound: 4, lowBound: 4, numStdDev: 2n },
  ],
  [quantiles("Quantile", { fraction: 0.5 }), 20],
  [quantiles("Quantile", { fraction: 0.5, field: of("emptyQ") }), NaN],
  [quantiles("Quantiles", { fractions: [0, 0.51, 1] }), [10, 30, 40]],
  [quantiles("Rank", { value: 30 }), 0.5],
  [quantiles("CDF", { splitPoints: [10, 25] }), [0, 0.5, 1]],
  [quantiles("Histogram", { splitPoints: [20, 99] }), [1, 3, 0]],
  [quantiles("Histogram", { numBins: 3 }), [1, 1, 2]],
  [{ type: "quantile", fieldName: "h", probability: 0.75 }, 30],
  [
    { type: "quantiles", fieldName: "h", probabilities: [0.25] },
    { probabilities: [0.25], quantiles: [10], min: 10, max: 40 },
  ],
  [{ type: "max", fieldName: "h" }, 40],
])("post-aggregator %j", (json, expected) => expect(evaluate(json)).toEqual(expected));

test.each([
  [arithmetic("+", zero), "post.fields: arithmetic needs at least 2"],
  [arithmetic("%", zero, zero), "post.fn"],
  [{ ...zero, name: null }, "post.name: is required"],
  [{ type: "javascript" }, "is not supported"],
  [quantiles("Quantile", { fraction: 95 }), "post.fraction: expected a number from 0 to 1"],
  [quantiles("CDF", { splitPoints: [2, 1] }), "strictly increasing"],
  [quantiles("Histogram", { splitPoints: [1], numBins: 2 }), "not both"],
  [{ type: "HLLSketchEstimate", field: of("six") }, "HLLSketchEstimate: needs a sketch"],
  [{ type: "HLLSketchEstimate", field: of("left") }, "expected an HLL sketch, but found a theta sketch"],
])("refuses %j", (json, message) => expect(() => evaluate(json)).toThrow(message));

const compare = (type: string, aggregation: string, value: unknown) => ({ type, aggregation, value });

test.each<[object, boolean]>([
  [compare("greaterThan", "six", 5.5), true],
  [compare("greaterThan", "six", 6), false],
  [compare("lessThan", "six", "7"), true],
  [compare("equalTo", "hll", 3), true],
  [compare("equalTo", "tenth", 0.1), true],
  [compare("equalTo", "big", 2n ** 53n), false],
  [compare("equalTo", "big", "9007199254740993"), true],
  [compare("equalTo", "none", null), true],
  [compare("lessThan", "none", 1), false],
  [{ type: "not", havingSpec: compare("lessThan", "none", 1) }, true],
  [{ type: "and", havingSpecs: [{ type: "always" }, { type: "never" }] }, false],
  [{ type: "or", havingSpecs: [{ type: "always" }, { type: "never" }] }, true],
  [{ type: "dimSelector", dimension: "six", value: "6" }, true],
  [{ type: "filter", filter: { type: "bound", dimension: "six", upper: "10", ordering: "numeric" } }, true],
  [{ type: "filter", filter: { type: "not", field: { type: "selector", dimension: "none", value: "1" } } }, false],
])("having %o", (json, expected) => expect(compileFilter(parseHaving(json, "having"), columns)()).toBe(expected));
