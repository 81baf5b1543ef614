import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LONG_MAX, LONG_MIN, type Value } from "../../src/core/values.ts";
import {
  aggregatorColumns,
  aggregatorToJson,
  combiningAggregator,
  emptyState,
  finalizeState,
  groupingValue,
  parseAggregator,
  stateType,
} from "../../src/expression/aggregators/index.ts";
import { AGGREGATOR_KINDS } from "../../src/expression/aggregators/kinds.ts";
import { mergeStates, stateOfRows, stateOfValues, type Row, type Types } from "../support/aggregation.ts";

const parse = (type: string, options: object = {}) =>
  parseAggregator({ type, name: "a", fieldName: "x", ...options }, "agg");

describe("over one column", () => {
  const cases: [string, Types[string], Value[], Value, object?][] = [
    ["count", "LONG", [1n, null], 2n],
    ["count", "LONG", [], 0n],
    ["longSum", "LONG", [1n, null, 2n], 3n],
    ["longSum", "LONG", [null], null],
    ["longSum", "LONG", [LONG_MAX, LONG_MIN], -1n],
    ["longSum", "LONG", [2n ** 53n, 1n], 2n ** 53n + 1n],
    ["longSum", "DOUBLE", [1.9, -0.9, 2.9], 3n],
    ["longSum", "STRING", ["7", "2.9", "seven", ""], 9n],
    ["longSum", "LONG", [1n, 2n], 30n, { fieldName: null, expression: "x * 10" }],
    ["doubleSum", "MULTI", [["1", "2.5", null], "4", null], 7.5],
    ["floatSum", "DOUBLE", [0.1, 0.2], Math.fround(0.3)],
    ["longMin", "LONG", [3n, -2n, null], -2n],
    ["longMax", "MULTI", [["1", "10"], "9"], 10n],
    ["doubleMin", "DOUBLE", [0, -0], -0],
    ["doubleMax", "DOUBLE", [1, NaN], NaN],
    ["doubleMean", "LONG", [1n, null, 2n], 1.5],
    ["doubleMean", "MULTI", [["1", "2"], "6"], 3],
    ["doubleMean", "LONG", [], null],
    ["longAny", "LONG", [null, 4n], 4n],
    ["stringAny", "STRING", [null, "b"], "b"],
    ["stringAny", "STRING", ["a€b"], "a", { maxStringBytes: 3 }],
    ["stringAny", "STRING", ["a€b"], "a€", { maxStringBytes: 4 }],
    ["stringAny", "MULTI", [["b", "a"]], "[b, a]"],
    ["stringAny", "MULTI", [["b", "a"]], "b", { aggregateMultipleValues: false }],
    ["stringAny", "FLOAT", [Math.fround(0.1)], "0.1"],
    ["hyperUnique", "MULTI", [["a", "b"], "a", "", null], expect.closeTo(3, 2)],
    ["HLLSketchBuild", "LONG", [1n, 2n, 1n], 2n, { round: true }],
    [
      "HLLSketchBuild",
      "ARRAY<LONG>",
      [
        [1n, 2n],
        [2n, 1n],
        [1n, 2n],
      ],
      2,
    ],
    ["HLLSketchBuild", "LONG", [], 0],
    ["thetaSketch", "DOUBLE", [1.5, 2, 1.5], 2],
    ["quantilesDoublesSketch", "STRING", ["1", "1", "none", null], 2n],
    ["approxHistogram", "LONG", [0n, 1n, 5n, 10n], { breaks: [0, 5, 10], counts: [2, 2] }, { numBuckets: 2 }],
    ["bitAnd", "LONG", [0b1110n, null, 0b0111n], 0b0110n],
    ["bitOr", "LONG", [LONG_MIN, 1n], LONG_MIN + 1n],
    ["bitXor", "LONG", [0b110n, 0b011n], 0b101n],
    ["bitXor", "LONG", [null], null],
    ["stringMin", "MULTI", [["c", "b"], null, "d"], "b"],
    ["stringMax", "STRING", ["\u{1F600}", "\uFF5E", ""], "\uFF5E"],
    ["variance", "DOUBLE", [1e9 + 1, null, 1e9 + 3, 1e9 + 5], 4],
    ["variance", "LONG", [1n, 3n], 1, { estimator: "population" }],
    ["variance", "LONG", [7n], null],
    ["variance", "LONG", [null], null],
    ["distinctCount", "LONG", [2n ** 53n, 2n ** 53n + 1n, LONG_MIN, 1n, 1n, null], 4n],
    ["distinctCount", "DOUBLE", [NaN, 0.5, NaN, 0, -0], 3n],
    ["distinctCount", "MULTI", [["a", "b"], "a", "", null], 3n],
    [
      "distinctCount",
      "COMPLEX<json>",
      [7n, 7, "7", "07", [1n], "[1]", "\0[1]", { a: 1n, b: 2n }, { b: 2n, a: 1n }],
      6n,
    ],
    ["distinctCount", "LONG", [], 0n],
    ["arrayAgg", "LONG", [3n, null, 1n, 3n], [3n, null, 1n, 3n]],
    ["arrayAgg", "LONG", [3n, null, 1n, 3n], [null, 1n, 3n], { distinct: true }],
    ["arrayAgg", "DOUBLE", [NaN, 1, -0], [NaN, 1, -0], { elementType: "DOUBLE" }],
    ["arrayAgg", "MULTI", [["b", "a"], null], ["b", "a", null], { elementType: "STRING" }],
    ["arrayAgg", "LONG", [], null],
    ["arrayConcatAgg", "ARRAY<LONG>", [[2n, null], null, [], [1n]], [2n, null, 1n]],
    ["arrayConcatAgg", "ARRAY<LONG>", [[], null], []],
    ["arrayConcatAgg", "ARRAY<LONG>", [[], null], [], { distinct: true }],
    ["arrayConcatAgg", "ARRAY<LONG>", [null], null, { distinct: true }],
    ["stringAgg", "STRING", ["b", null, "", "a"], "b||a", { separator: "|" }],
    ["stringAgg", "DOUBLE", [2, 10, 2], "10.0,2.0", { separator: ",", distinct: true }],
    ["stringAgg", "STRING", [null], null],
    ["singleValue", "LONG", [5n], 5, { columnType: "DOUBLE" }],
    ["singleValue", "LONG", [], null],
  ];
  test.each(cases)("%s of %s %o", (type, columnType, values, expected, options) => {
    const aggregator = parse(type, options);
    expect(finalizeState(aggregator, stateOfValues(aggregator, columnType, values))).toEqual(expected);
  });
});

const TYPES: Types = { __time: "LONG", x: "LONG", s: "STRING", other: "LONG", tags: "MULTI" };
const isA = { type: "selector", dimension: "s", value: "a" };

describe("over rows", () => {
  const rows: Row[] = [
    { __time: 2n, x: 5n, s: "b", other: 9n, tags: ["p", "q"] },
    { __time: 1n, x: 7n, s: "a", other: null, tags: ["q", "p"] },
    { __time: 1n, x: 6n, s: null, other: 8n, tags: "p" },
    { __time: 3n, x: null, s: "a", other: 1n, tags: ["p", "q"] },
  ];
  const tagLength = { type: "extraction", dimension: "tags", extractionFn: { type: "strlen" } };
  const cases: [string, object, Value][] = [
    ["longFirst", {}, 6n],
    ["doubleLast", {}, null],
    ["floatLast", { timeColumn: "other" }, 5],
    ["longFirst", { timeColumn: "other" }, null],
    ["stringFirst", { fieldName: "s" }, "a"],
    ["stringLast", { fieldName: "missing" }, null],
    ["filtered", { filter: isA, aggregator: { type: "count" } }, 2n],
    ["filtered", { filter: { type: "not", field: isA }, aggregator: { type: "longSum", fieldName: "x" } }, 5n],
    [
      "filtered",
      { filter: { type: "false" }, aggregator: { type: "filtered", filter: isA, aggregator: { type: "count" } } },
      0n,
    ],
    ["cardinality", { fields: ["s", "tags"] }, 4],
    ["cardinality", { fieldNames: ["s", "tags"], byRow: true, round: true }, 3n],
    ["cardinality", { fields: [tagLength] }, 1],
    ["distinctCount", { fields: ["s", "other"] }, 2n],
    ["arrayAgg", {}, [7n, 6n, 5n, null]],
  ];
  test.each(cases)("%s %j", (type, options, expected) => {
    const aggregator = parse(type, options);
    expect(finalizeState(aggregator, stateOfRows(aggregator, TYPES, rows))).toEqual(expected);
  });
});

/** Their states keep the rows' order, round by it, or allow only one row. exact-aggregators.test.ts and sketches.test.ts merge them. */
const ORDER_IN_STATE = [
  "arrayAgg",
  "arrayConcatAgg",
  "stringAgg",
  "singleValue",
  "variance",
  "varianceFold",
  "covariance",
  "longPercentile",
  "doublePercentile",
  "quantilesDoublesSketch",
  "quantilesDoublesSketchMerge",
];

describe.each([...AGGREGATOR_KINDS.keys()].filter((type) => type !== "grouping"))("%s", (type) => {
  // Small sketches, so that these few rows take them past their exact range.
  const aggregator = parse(type, { fields: ["x", "s"], lgK: 4, size: 16, k: 2 });
  const row = fc.record({
    __time: fc.bigInt(0n, 3n),
    x: fc.option(fc.bigInt(-500n, 500n)),
    s: fc.option(fc.string({ maxLength: 2 })),
  });

  if (!ORDER_IN_STATE.includes(type)) {
    test("gives the same state however its rows are ordered and split", () => {
      const parts = fc.array(fc.array(row, { maxLength: 40, size: "max" }), { maxLength: 4 });
      const property = fc.property(parts, (split) => {
        const states = split.map((rows) => stateOfRows(aggregator, TYPES, rows.toReversed())).reverse();
        const merged = mergeStates(aggregator, [mergeStates(aggregator, states.slice(1)), ...states.slice(0, 1)]);
        expect(merged ?? emptyState(aggregator)).toEqual(stateOfRows(aggregator, TYPES, split.flat()));
      });
      fc.assert(property, { seed: 1, numRuns: 15 });
    });
  }

  test("is written as JSON that reads back, and combines stably", () => {
    expect(parseAggregator(aggregatorToJson(aggregator), "agg")).toEqual(aggregator);
    const combining = combiningAggregator(aggregator);
    expect(combiningAggregator(combining)).toEqual(combining);
    expect(stateType(combining)).toBe(stateType(aggregator));
    expect(aggregatorColumns(combining)).toEqual(["a"]);
  });
});

test("a filtered aggregator takes its own name, or else the inner one's", () => {
  const json = { type: "filtered", filter: isA, aggregator: { type: "longLast", name: "inner", fieldName: "x" } };
  const aggregator = parseAggregator(json, "agg");
  expect(aggregatorToJson(aggregator)).toEqual({ ...json, name: "inner" });
  expect(aggregatorColumns(aggregator)).toEqual(["x", "__time", "s"]);
  expect(parseAggregator({ ...json, name: "outer" }, "agg").name).toBe("outer");
});

test("grouping sets a bit for each absent dimension, the first highest", () => {
  const aggregator = parse("grouping", { groupings: ["a", "b"] });
  expect([["a", "b"], ["a"], ["b"], []].map((present) => groupingValue(aggregator, present))).toEqual([0n, 1n, 2n, 3n]);
  expect(groupingValue(parse("count"), [])).toBeUndefined();
});

test.each([
  ["longsum", {}, 'agg.type: unknown aggregator "longsum"; did you mean "longSum"?'],
  ["constructor", {}, "unknown aggregator"],
  ["javascript", {}, '"javascript" is not supported'],
  ["longSum", { fieldName: null }, "agg.fieldName: is required"],
  ["longSum", { expression: "x" }, "not both"],
  ["longSum", { name: null }, "agg.name: is required"],
  ["HLLSketchBuild", { lgK: 22 }, "agg.lgK: expected an integer from 4 to 21"],
  ["thetaSketch", { size: 100 }, "agg.size: expected a power of two"],
  ["cardinality", {}, "agg.fields: is required"],
])("refuses %s %j", (type, options, message) => expect(() => parse(type, options)).toThrow(message));

test("a sum refuses a column of sketches", () => {
  expect(() => stateOfValues(parse("longSum"), "COMPLEX<HLLSketch>", [])).toThrow("cannot read a column of type");
});
