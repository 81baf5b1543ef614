import { z } from "zod";
import { castToDouble } from "../../core/cast.ts";
import { isBinaryType } from "../../core/types.ts";
import { readFields } from "../../core/json-fields.ts";
import { newState, stateBody } from "../sketches/state-bytes.ts";
import { stateMerger, valueAdder, parseInput } from "./inputs.ts";
import type { Accumulator, AggregatorKind } from "./model.ts";

/** `squares` sums the squared distances from the mean. A sum of the values' own squares would lose their spread. */
type Spread = { count: number; mean: number; squares: number };

function readSpread(bytes: Uint8Array): Spread {
  const body = stateBody(bytes, "a variance", 24);
  return { count: body.readDoubleLE(0), mean: body.readDoubleLE(8), squares: body.readDoubleLE(16) };
}

export function spreadToBytes({ count, mean, squares }: Spread): Uint8Array | null {
  if (count === 0) return null;
  const { bytes, body } = newState("a variance", 24);
  for (const [index, value] of [count, mean, squares].entries()) body.writeDoubleLE(value, 8 * index);
  return bytes;
}

/** The update of Chan, Golub and LeVeque. */
function include(spread: Spread, count: number, mean: number, squares: number): Spread {
  const distance = mean - spread.mean;
  const share = count / (spread.count + count);
  spread.squares += squares + distance * (spread.count * share * distance);
  spread.mean += distance * share;
  spread.count += count;
  return spread;
}

const estimator = z
  .string()
  .toLowerCase()
  .pipe(z.enum(["sample", "population"]))
  .default("sample");

export const variance: AggregatorKind<{ estimator: z.output<typeof estimator> }> = {
  parse: (json, path) => ({ inputs: [parseInput(json, path)], ...readFields({ estimator }, json, path) }),
  stateType: "COMPLEX<variance>",
  resultType: () => "DOUBLE",
  bind: (aggregator, [input]): Accumulator<Spread> => ({
    start: () => ({ count: 0, mean: 0, squares: 0 }),
    add: isBinaryType(input!.type)
      ? stateMerger(aggregator, input!, (spread, bytes) => {
          const { count, mean, squares } = readSpread(bytes);
          return include(spread, count, mean, squares);
        })
      : valueAdder(input!, castToDouble, (spread, value) => include(spread, 1, value, 0)),
    state: spreadToBytes,
  }),
  finalize(state, options) {
    if (state === null) return null;
    const { count, squares } = readSpread(state as Uint8Array);
    const divisor = options.estimator === "population" ? count : count - 1;
    return divisor === 0 ? null : squares / divisor;
  },
};
