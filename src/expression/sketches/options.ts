// The options of sketch aggregators and post-aggregators, and the results that they shape.
import type { z } from "zod";
import { emptyObject, type Value } from "../../core/values.ts";
import { integer } from "../../core/json-fields.ts";
import { MAX_LG_K, MIN_LG_K } from "./hll-layouts.ts";
import { readSample } from "./theta-layouts.ts";
import { estimateSample } from "./theta.ts";

export const DEFAULT_LG_K = 12;

export const powerOfTwo = (min: number, max: number): z.ZodType<number> =>
  integer(min, max).refine((value) => Number.isInteger(Math.log2(value)), "expected a power of two");

export const lgK = integer(MIN_LG_K, MAX_LG_K).default(DEFAULT_LG_K);
export const thetaSize = powerOfTwo(16, 2 ** 22).default(16_384);
export const deviations = integer(1, 3);

/** Druid's `round` makes an estimate a LONG. */
export const estimateValue = (estimate: number, round: boolean): Value =>
  round ? BigInt(Math.round(estimate)) : estimate;

/** The estimate alone, or an object with its bounds where `numStdDev` is given. */
export function thetaEstimateValue(bytes: Uint8Array | null, numStdDev: number | undefined): Value {
  const sample = readSample(bytes);
  const { estimate, deviation } = estimateSample(sample);
  if (numStdDev === undefined) return estimate;
  return Object.assign(emptyObject(), {
    estimate,
    highBound: estimate + numStdDev * deviation,
    lowBound: Math.max(estimate - numStdDev * deviation, sample.hashes.length),
    numStdDev: BigInt(numStdDev),
  });
}
