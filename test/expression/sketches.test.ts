import { describe, expect, test } from "vitest";
import type { Value } from "../../src/core/values.ts";
import { finalizeState, parseAggregator } from "../../src/expression/aggregators/index.ts";
import { countBelow, quantileOf } from "../../src/expression/sketches/distribution.ts";
import { readDistribution } from "../../src/expression/sketches/quantiles.ts";
import { readSample } from "../../src/expression/sketches/theta-layouts.ts";
import { estimateSample, filterSample } from "../../src/expression/sketches/theta.ts";
import { mergeStates, stateOfValues } from "../support/aggregation.ts";

const parse = (type: string, options: object = {}) =>
  parseAggregator({ type, name: "a", fieldName: "x", ...options }, "agg");
const range = (start: number, end: number) => Array.from({ length: end - start }, (_, i) => start + i);
const build = (type: string, options: object, values: number[]) =>
  stateOfValues(parse(type, options), "DOUBLE", values) as Uint8Array;

/** Park and Miller's generator: uniform between 0 and 1. */
const uniform = (seed: number) => () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;

describe("distinct counts", () => {
  const TRIALS = 20;
  // The standard error is 1.04 / sqrt(registers) for HLL, and 1 / sqrt(size) for theta.
  const cases = [
    { type: "HLLSketchBuild", options: {}, distinct: 380, error: 0.0005 },
    { type: "cardinality", options: { fields: ["x"] }, distinct: 1000, error: 0.0005 },
    { type: "HLLSketchBuild", options: {}, distinct: 1500, error: 0.0163 },
    { type: "HLLSketchBuild", options: {}, distinct: 10_000, error: 0.0163 },
    { type: "hyperUnique", options: {}, distinct: 50_000, error: 0.023 },
    { type: "HLLSketchBuild", options: { lgK: 8 }, distinct: 10_000, error: 0.065 },
    { type: "thetaSketch", options: {}, distinct: 5000, error: 0 },
    { type: "thetaSketch", options: { size: 1024 }, distinct: 20_000, error: 0.0313 },
  ];
  test.each(cases)("$type $options of $distinct is within $error", ({ type, options, distinct, error }) => {
    const aggregator = parse(type, options);
    const errors = range(0, TRIALS).map((trial) => {
      const values = range(trial * distinct, (trial + 1) * distinct).map((id) => (trial % 2 ? `user-${id}` : `${id}`));
      return (finalizeState(aggregator, stateOfValues(aggregator, "STRING", values)) as number) / distinct - 1;
    });
    const mean = (list: number[]) => list.reduce((a, b) => a + b) / list.length;
    // Three standard errors of each statistic over this many trials.
    expect(Math.sqrt(mean(errors.map((e) => e * e)))).toBeLessThanOrEqual(error * (1 + 3 / Math.sqrt(2 * TRIALS)));
    expect(Math.abs(mean(errors))).toBeLessThanOrEqual((3 * error) / Math.sqrt(TRIALS));
  });

  test("theta intersections and differences are estimated from samples", () => {
    const [a, b] = [range(0, 30_000), range(20_000, 60_000)].map((ids) =>
      readSample(build("thetaSketch", { size: 4096 }, ids)),
    );
    for (const [inOther, exact] of [
      [true, 10_000],
      [false, 20_000],
    ] as const) {
      const { estimate, deviation } = estimateSample(filterSample(a!, b!, inOther));
      expect(Math.abs(estimate - exact)).toBeLessThan(3 * deviation);
      expect(deviation).toBeLessThan(exact * 0.04);
    }
  });

  test.each([
    ["thaw", 1],
    ["druid", 3],
  ])("with the hash %s, a long, a double and a string of one number count as %d", (hash, count) => {
    const aggregator = parse("thetaSketch", { hash });
    const columns = [
      ["LONG", 7n],
      ["DOUBLE", 7],
      ["STRING", "7"],
    ] as const;
    const states = columns.map(([type, value]) => stateOfValues(aggregator, type, [value]));
    expect(finalizeState(aggregator, mergeStates(aggregator, states))).toBe(count);
  });
});

// Rank errors of DataSketches' documentation for k = 128 and k = 32, which hold with 99% confidence.
test.each([
  { name: "one sketch", parts: [128], error: 0.0173 },
  { name: "forty merged", parts: range(0, 40).fill(128), error: 0.0173 },
  { name: "a finer and a coarser, merged", parts: [128, 32], error: 0.056 },
  { name: "a coarser and a finer, merged", parts: [32, 128], error: 0.056 },
])("the quantiles of $name are within $error of the rank", ({ parts, error }) => {
  const size = 40_000 / parts.length;
  const states = parts.map((k, i) =>
    build(
      "quantilesDoublesSketch",
      { k },
      range(i * size, (i + 1) * size).map((n) => (n * 7919) % 40_000),
    ),
  );
  const distribution = readDistribution(mergeStates(parse("quantilesDoublesSketch"), states) as Uint8Array);
  expect(distribution).toMatchObject({ count: 40_000, min: 0, max: 39_999 });
  for (const percent of range(0, 101))
    expect(Math.abs(countBelow(distribution, percent * 400) / 40_000 - percent / 100)).toBeLessThanOrEqual(error);
});

test.each(["quantilesDoublesSketch", "approxHistogram"])("%s merges a histogram with a quantiles sketch", (type) => {
  const states = [build("approxHistogram", {}, range(0, 3000)), build("quantilesDoublesSketch", {}, range(3000, 4000))];
  const distribution = readDistribution(mergeStates(parse(type), states) as Uint8Array);
  expect(distribution).toMatchObject({ count: 4000, min: 0 });
  expect(Math.abs(quantileOf(distribution, 0.5) - 2000)).toBeLessThan(4000 * 0.0173);
});

test("a quantiles sketch of histograms alone is their histogram", () => {
  const states = [range(0, 3000), range(3000, 9000)].map((values) => build("approxHistogram", {}, values));
  expect(mergeStates(parse("quantilesDoublesSketch"), states)).toEqual(build("approxHistogram", {}, range(0, 9000)));
});

describe("the quantiles of a histogram", () => {
  const cases: { name: string; draw: (u: number) => number; error: number }[] = [
    { name: "2,000 distinct values", draw: (u) => Math.floor(u * 2000) / 7, error: 0 },
    { name: "32 powers of two", draw: (u) => 2 ** (u * 32), error: 0.008 },
    { name: "both signs, over 16 powers of two", draw: (u) => (u < 0.5 ? -1 : 1) * 2 ** ((u * 32) % 16), error: 0.008 },
    { name: "whole numbers to a million", draw: (u) => Math.ceil(1e6 ** u), error: 0.004 },
    { name: "a day of timestamps", draw: (u) => 1.7e12 + u * 86_400_000, error: 60_000 / 1.7e12 },
  ];
  test.each(cases)("of $name are within $error of the value", ({ draw, error }) => {
    const random = uniform(7);
    const values = range(0, 40_000).map(() => draw(random()));
    const distribution = readDistribution(build("approxHistogram", {}, values));
    values.sort((a, b) => a - b);
    for (const percent of range(0, 101)) {
      const exact = values[Math.max(percent * 400 - 1, 0)]!;
      expect(Math.abs(quantileOf(distribution, percent / 100) - exact)).toBeLessThanOrEqual(Math.abs(exact) * error);
    }
  });

  test("keep infinities and leave out NaN", () => {
    const distribution = readDistribution(build("approxHistogram", {}, [-Infinity, NaN, Infinity, ...range(0, 98)]));
    expect(distribution.count).toBe(100);
    expect([0.01, 0.02, 0.995].map((share) => quantileOf(distribution, share))).toEqual([-Infinity, 0, Infinity]);
  });
});

test.each([
  { type: "HLLSketchBuild", fine: { lgK: 14 }, coarse: { lgK: 6 } },
  { type: "HLLSketchBuild", fine: { lgK: 8 }, coarse: { lgK: 6 } },
  { type: "HLLSketchBuild", fine: { lgK: 8, hash: "thaw" }, coarse: { lgK: 6, hash: "thaw" } },
])("$type $fine merges with $coarse as if both were coarse", ({ type, fine, coarse }) => {
  const states = [build(type, fine, range(0, 900)), build(type, coarse, range(900, 905))];
  for (const order of [states, states.toReversed()])
    expect(mergeStates(parse(type, fine), order)).toEqual(build(type, coarse, range(0, 905)));
});

describe("states as input", () => {
  const base64 = (bytes: Iterable<number>) => Buffer.from([...bytes]).toString("base64");
  const result = (type: string, options: object, values: Value[]) =>
    finalizeState(parse(type, options), stateOfValues(parse(type, options), "STRING", values));
  const readers = [
    { type: "HLLSketchMerge", options: {} },
    { type: "hyperUnique", options: { isInputHyperUnique: true } },
    { type: "thetaSketch", options: { isInputThetaSketch: true } },
    { type: "quantilesDoublesSketch", options: {} },
  ];

  test.each(readers)("$type reads its own from base64, and refuses one that is cut short", ({ type, options }) => {
    const state = build(type, options, [1, 2, 3]);
    expect(state.length).toBeLessThan(60);
    expect(Number(result(type, options, [base64(state), null]))).toBeCloseTo(3, 2);
    expect(() => result(type, options, [base64(state.subarray(0, -1))])).toThrow("malformed");
  });

  test("another family's is refused", () => {
    expect(() => mergeStates(parse("thetaSketch"), [build("HLLSketchBuild", {}, [1])])).toThrow(
      "expected a theta sketch, but found an HLL sketch",
    );
  });

  test.each([
    ["HLLSketchBuild", "HLLSketchBuild", "thaw", "Apache DataSketches' hash and one made with Thaw's own hash"],
    ["thetaSketch", "thetaSketch", "thaw", "Apache DataSketches' hash and one made with Thaw's own hash"],
    ["hyperUnique", "hyperUnique", "thaw", "Druid's hyperUnique hash and one made with Thaw's own hash"],
    ["HLLSketchBuild", "hyperUnique", "druid", "Apache DataSketches' hash and one made with Druid's hyperUnique hash"],
  ])("%s does not merge with %s of the hash %s", (type, other, hash, message) =>
    expect(() => mergeStates(parse(type), [build(type, {}, [1]), build(other, { hash }, [1])])).toThrow(message),
  );

  test("a hyperUnique of Druid's first version is read", () => {
    // Registers 0 and 3, in the bytes at 3 and 4 of the dense form.
    const sparse = [0, 0, 2, 0, 3, 0x10, 0, 4, 0x02];
    expect(result("hyperUnique", { isInputHyperUnique: true }, [base64(sparse)])).toBe(2048 * Math.log(2048 / 2046));
  });

  test("a histogram has the documented bytes", () => {
    const two = [0, 0, 0, 0, 0, 0, 0, 0x40];
    expect([...build("approxHistogram", {}, range(0, 130).fill(2))]).toEqual([
      0xd7,
      3,
      1,
      11,
      0,
      1,
      ...two,
      ...two,
      ...two.toReversed(),
      0x82,
      1,
    ]);
  });
});
