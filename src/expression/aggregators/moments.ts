// Means, variances and covariances. Each state is a count and a few sums, all stored as doubles. Spreads sum the
// distances from the mean, by the update of Chan, Golub and LeVeque: sums of the values' own squares would lose their digits.
import { z } from "zod";
import { castToDouble } from "../../core/cast.ts";
import { readFields } from "../../core/json-fields.ts";
import { isBinaryType } from "../../core/types.ts";
import type { Selector, Value } from "../../core/values.ts";
import { newState, stateBody, type Family } from "../sketches/state-bytes.ts";
import { mergesStates, parseFields, parseInput, stateMerger, valueAdder } from "./inputs.ts";
import type { Accumulator, Aggregator, AggregatorKind } from "./model.ts";

/** `include` takes the moments of more rows into a total, and returns that. */
function momentsOf<M extends number[]>(family: Family, none: M, include: (total: M, ...more: M) => M) {
  function read(bytes: Uint8Array): M {
    const body = stateBody(bytes, family, 8 * none.length);
    return none.map((_, index) => body.readDoubleLE(8 * index)) as M;
  }
  function toBytes(moments: M): Uint8Array | null {
    if (moments.every((value) => value === 0)) return null;
    const { bytes, body } = newState(family, 8 * none.length);
    for (const [index, value] of moments.entries()) body.writeDoubleLE(value, 8 * index);
    return bytes;
  }
  return {
    include,
    toBytes,
    /** Without `addRow`, it merges the states that the input holds. */
    accumulator: (aggregator: Aggregator, input: Selector, addRow: ((total: M) => M) | false): Accumulator<M> => ({
      start: () => [...none] as M,
      add: addRow || stateMerger(aggregator, input, (total: M, bytes) => include(total, ...read(bytes))),
      state: toBytes,
    }),
    result: (state: Value, of: (moments: M) => number | null) =>
      state === null ? null : of(read(state as Uint8Array)),
  };
}

const numberAdder = <M>(input: Selector, add: (total: M, value: number) => M) =>
  !isBinaryType(input.type) && valueAdder(input, castToDouble, add);

const MEAN = momentsOf<[sum: number, count: number]>("a mean", [0, 0], (total, sum, count) => {
  total[0] += sum;
  total[1] += count;
  return total;
});

export const doubleMean: AggregatorKind = {
  parse: (json, path) => ({ inputs: [parseInput(json, path)] }),
  stateType: "COMPLEX<doubleMean>",
  resultType: () => "DOUBLE",
  bind: (aggregator, [input]) =>
    MEAN.accumulator(
      aggregator,
      input!,
      numberAdder(input!, (total, x) => MEAN.include(total, x, 1)),
    ),
  finalize: (state) => MEAN.result(state, ([sum, count]) => sum / count),
};

type Spread = [count: number, mean: number, squares: number];

export const SPREAD = momentsOf<Spread>("a variance", [0, 0, 0], (total, count, mean, squares) => {
  const [distance, share] = [mean - total[1], count / (total[0] + count)];
  total[2] += squares + distance * (total[0] * share * distance);
  total[1] += distance * share;
  total[0] += count;
  return total;
});

const estimator = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["sample", "population"]))
  .default("sample");

export const variance: AggregatorKind<{ estimator: z.output<typeof estimator> }> = {
  parse: (json, path) => ({ inputs: [parseInput(json, path)], ...readFields({ estimator }, json, path) }),
  stateType: "COMPLEX<variance>",
  resultType: () => "DOUBLE",
  bind: (aggregator, [input]) =>
    SPREAD.accumulator(
      aggregator,
      input!,
      numberAdder(input!, (total, x) => SPREAD.include(total, 1, x, 0)),
    ),
  finalize: (state, options) =>
    SPREAD.result(state, ([count, , squares]) =>
      options.estimator === "population" ? squares / count : count < 2 ? null : squares / (count - 1),
    ),
};

/** `xx`, `yy` and `xy` sum the products of the distances from the means. */
type Pairs = [count: number, meanX: number, meanY: number, xx: number, yy: number, xy: number];

const PAIRS = momentsOf<Pairs>("a covariance", [0, 0, 0, 0, 0, 0], (total, count, meanX, meanY, xx, yy, xy) => {
  const [dx, dy, share] = [meanX - total[1], meanY - total[2], count / (total[0] + count)];
  const weight = total[0] * share;
  total[0] += count;
  total[1] += dx * share;
  total[2] += dy * share;
  total[3] += xx + dx * (weight * dx);
  total[4] += yy + dy * (weight * dy);
  total[5] += xy + dx * (weight * dy);
  return total;
});

const COVARIANCES = {
  population: ([count, , , , , xy]: Pairs) => xy / count,
  sample: ([count, , , , , xy]: Pairs) => (count < 2 ? null : xy / (count - 1)),
  correlation: ([, , , xx, yy, xy]: Pairs) =>
    xx === 0 || yy === 0 ? null : Math.max(-1, Math.min(1, xy / xx / Math.sqrt(yy / xx))),
};

const ESTIMATOR = { estimator: z.enum(["sample", "population", "correlation"]).default("sample") };

export const covariance: AggregatorKind<{ estimator: keyof typeof COVARIANCES }> = {
  parse: (json, path) => ({ ...parseFields(json, path, 2), ...readFields(ESTIMATOR, json, path) }),
  stateType: "COMPLEX<covariance>",
  resultType: () => "DOUBLE",
  bind(aggregator, [first, second]) {
    const addRow = (total: Pairs): Pairs => {
      const [x, y] = [castToDouble(first!.get()), castToDouble(second!.get())];
      return x === null || y === null ? total : PAIRS.include(total, 1, x, y, 0, 0, 0);
    };
    return PAIRS.accumulator(aggregator, first!, !mergesStates(aggregator, [first, second]) && addRow);
  },
  finalize: (state, options) => PAIRS.result(state, COVARIANCES[options.estimator]),
};
