// Exact percentiles. The state is every value, at 8 bytes each, and is sorted only for the result.
import { z } from "zod";
import { castToDouble, castToLong } from "../../core/cast.ts";
import { flag, readFields } from "../../core/json-fields.ts";
import { isBinaryType } from "../../core/types.ts";
import { checkStateBytes, malformed, newState, stateBody, type Family } from "../sketches/state-bytes.ts";
import { parseInput, stateMerger, valueAdder } from "./inputs.ts";
import type { Accumulator, AggregatorKind } from "./model.ts";

export type Options = { fraction: number; discrete: boolean; descending: boolean };

/** The first `size` bytes are in use. */
type Numbers = { bytes: Buffer; size: number };

const NO_BYTES = Buffer.alloc(0);

/** Makes room for `more` bytes, and gives their offset. */
function extend(numbers: Numbers, more: number, family: Family): number {
  const { bytes, size } = numbers;
  numbers.size += more;
  if (numbers.size > bytes.length) {
    checkStateBytes(family, numbers.size);
    numbers.bytes = Buffer.allocUnsafe(Math.max(numbers.size, 64 + Math.ceil(1.25 * size)));
    numbers.bytes.set(bytes);
  }
  return size;
}

function readNumbers(bytes: Uint8Array, family: Family): Buffer {
  const body = stateBody(bytes, family, 8);
  if (body.length % 8 !== 0) throw malformed(family);
  return body;
}

/** The percentile of `length` values. `ascending` gives the one at an index of their ascending order. */
export function percentileOf(
  length: number,
  ascending: (index: number) => number | bigint,
  { fraction, discrete, descending }: Options,
): number | bigint {
  const sorted = (index: number): number | bigint => ascending(descending ? length - 1 - index : index);
  if (discrete) {
    // The product can round up past a whole number, as 0.07 * 100 does.
    const rank = Math.ceil(fraction * length);
    return sorted(Math.max((rank - 1) / length >= fraction ? rank - 2 : rank - 1, 0));
  }
  const position = fraction * (length - 1);
  const [below, above] = [Number(sorted(Math.floor(position))), Number(sorted(Math.ceil(position)))];
  const share = position % 1;
  if (share === 0 || below === above) return below;
  return Number.isFinite(above - below) ? below + share * (above - below) : (1 - share) * below + share * above;
}

const FIELDS = {
  fraction: z.number().min(0).max(1).default(0.5),
  discrete: flag.default(false),
  descending: flag.default(false),
};

export function percentile(type: "LONG" | "DOUBLE"): AggregatorKind<Options> {
  const family = type === "LONG" ? "a list of longs" : "a list of doubles";
  function addNumber(numbers: Numbers, value: bigint | number): Numbers {
    const at = extend(numbers, 8, family);
    if (typeof value === "bigint") numbers.bytes.writeBigInt64LE(value, at);
    else numbers.bytes.writeDoubleLE(value, at);
    return numbers;
  }
  function addState(numbers: Numbers, state: Uint8Array): Numbers {
    const body = readNumbers(state, family);
    const at = extend(numbers, body.length, family);
    numbers.bytes.set(body, at);
    return numbers;
  }
  return {
    parse: (json, path) => ({ inputs: [parseInput(json, path)], ...readFields(FIELDS, json, path) }),
    stateType: type === "LONG" ? "COMPLEX<longPercentile>" : "COMPLEX<doublePercentile>",
    resultType: ({ discrete }) => (discrete ? type : "DOUBLE"),
    bind: (aggregator, [input]): Accumulator<Numbers> => ({
      start: () => ({ bytes: NO_BYTES, size: 0 }),
      add: isBinaryType(input!.type)
        ? stateMerger(aggregator, input!, addState)
        : valueAdder<Numbers, bigint | number>(input!, type === "LONG" ? castToLong : castToDouble, addNumber),
      state(numbers) {
        if (numbers.size === 0) return null;
        const { bytes, body } = newState(family, numbers.size);
        numbers.bytes.copy(body, 0, 0, numbers.size);
        return bytes;
      },
      heapBytes: ({ bytes }) => bytes.length,
    }),
    finalize(state, options) {
      if (state === null) return null;
      // The copy aligns the numbers, and keeps the sort from changing the state.
      const { buffer } = new Uint8Array(readNumbers(state as Uint8Array, family));
      const sorted = (type === "LONG" ? new BigInt64Array(buffer) : new Float64Array(buffer)).sort();
      return percentileOf(sorted.length, (index) => sorted[index]!, options);
    },
  };
}
