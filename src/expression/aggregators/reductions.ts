// The aggregators whose state is one number or one string.
import { castToDouble, castToFloat, castToLong, castToString } from "../../core/cast.ts";
import { checkedLong } from "../../core/numbers.ts";
import { isBinaryType, type ColumnType, type NumericType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { valueAdder, parseInput, unreadableInput } from "./inputs.ts";
import type { Accumulator, AggregatorKind } from "./model.ts";

type Reduction = "sum" | "min" | "max";

const LONG_REDUCERS: Record<Reduction, (a: bigint, b: bigint) => bigint> = {
  sum: (a, b) => checkedLong(a + b),
  min: (a, b) => (b < a ? b : a),
  max: (a, b) => (b > a ? b : a),
};

const DOUBLE_REDUCERS: Record<Reduction, (a: number, b: number) => number> = {
  sum: (a, b) => a + b,
  min: Math.min,
  max: Math.max,
};

const reducing = <T extends bigint | number | string>(
  type: "LONG" | "DOUBLE" | "STRING",
  cast: (value: Value, from: ColumnType | null) => T | null,
  reduce: (a: T, b: T) => T,
): AggregatorKind => ({
  parse: (json, path) => ({ inputs: [parseInput(json, path)] }),
  stateType: type,
  resultType: () => type,
  bind(aggregator, [input]): Accumulator<T | null> {
    if (isBinaryType(input!.type)) throw unreadableInput(aggregator, input!);
    const add = (state: T | null, value: T): T => (state === null ? value : reduce(state, value));
    return {
      start: () => null,
      add: valueAdder(input!, (value) => cast(value, input!.type), add),
      state: (state) => state,
    };
  },
  finalize: (state) => state,
});

export function reduction(op: Reduction, type: NumericType): AggregatorKind {
  if (type === "LONG") return { ...reducing(type, castToLong, LONG_REDUCERS[op]), kernel: { op, type } };
  const doubles = { ...reducing("DOUBLE", castToDouble, DOUBLE_REDUCERS[op]), kernel: { op, type: "DOUBLE" } } as const;
  // Rounding to a float at every step would make a sum depend on how its rows were split.
  return type === "FLOAT" ? { ...doubles, resultType: () => type, finalize: castToFloat } : doubles;
}

export const bitAnd = reducing("LONG", castToLong, (a, b) => a & b);
export const bitOr = reducing("LONG", castToLong, (a, b) => a | b);
export const bitXor = reducing("LONG", castToLong, (a, b) => a ^ b);
export const stringMin = reducing("STRING", castToString, (a, b) => (b < a ? b : a));
export const stringMax = reducing("STRING", castToString, (a, b) => (b > a ? b : a));

export const count: AggregatorKind = {
  parse: () => ({ inputs: [] }),
  stateType: "LONG",
  resultType: () => "LONG",
  combiningType: "longSum",
  kernel: { op: "count", type: "LONG" },
  emptyState: 0n,
  bind: (): Accumulator<number> => ({ start: () => 0, add: (rows) => rows + 1, state: BigInt }),
  finalize: (state) => state ?? 0n,
};
