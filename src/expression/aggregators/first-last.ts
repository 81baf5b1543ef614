import { z } from "zod";
import { castToLong, castValue } from "../../core/cast.ts";
import { isBinaryType, TIME_COLUMN, type ColumnType, type ScalarType } from "../../core/types.ts";
import { compareValues, MISSING_COLUMN, type Selector, type Value } from "../../core/values.ts";
import { columnExpr } from "../ast.ts";
import { flag, integer, readFields } from "../../core/json-fields.ts";
import { malformed, newState, stateBody } from "../sketches/state-bytes.ts";
import { stateMerger, parseInput, unreadableInput } from "./inputs.ts";
import type { Accumulator, Aggregator, AggregatorKind } from "./model.ts";

const FAMILY = "a first or last value";

type Timed = { time: bigint; value: Value };
type Options = { maxStringBytes?: number; aggregateMultipleValues?: boolean };

const STATE_TYPES: Record<ScalarType, ColumnType> = {
  LONG: "COMPLEX<serializablePairLongLong>",
  FLOAT: "COMPLEX<serializablePairLongFloat>",
  DOUBLE: "COMPLEX<serializablePairLongDouble>",
  STRING: "COMPLEX<serializablePairLongString>",
};

const TAGS = { null: 0, long: 1, double: 2, string: 3 };
const VALUE_AT = 9;

export function timedToBytes(timed: Timed | null): Uint8Array | null {
  if (timed === null) return null;
  const { time, value } = timed;
  const size = value === null ? 0 : typeof value === "string" ? Buffer.byteLength(value) : 8;
  const { bytes, body } = newState(FAMILY, VALUE_AT + size);
  body.writeBigInt64LE(time, 0);
  if (typeof value === "bigint") {
    body[8] = TAGS.long;
    body.writeBigInt64LE(value, VALUE_AT);
  } else if (typeof value === "number") {
    body[8] = TAGS.double;
    body.writeDoubleLE(value, VALUE_AT);
  } else if (typeof value === "string") {
    body[8] = TAGS.string;
    body.subarray(VALUE_AT).write(value);
  }
  return bytes;
}

function readTimed(bytes: Uint8Array): Timed {
  const body = stateBody(bytes, FAMILY, VALUE_AT);
  const time = body.readBigInt64LE(0);
  if (body[8] === TAGS.null) return { time, value: null };
  if (body[8] === TAGS.string) return { time, value: body.toString("utf8", VALUE_AT) };
  if (body.length !== VALUE_AT + 8) throw malformed(FAMILY);
  return { time, value: body[8] === TAGS.long ? body.readBigInt64LE(VALUE_AT) : body.readDoubleLE(VALUE_AT) };
}

/** As many whole characters as fit in `maxBytes` of UTF-8. */
function truncate(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}

function caster(type: ScalarType, input: Selector, options: Options): (value: Value) => Value {
  if (type !== "STRING") return (value) => castValue(value, type);
  const { maxStringBytes = Infinity, aggregateMultipleValues = true } = options;
  // Druid prints a multi-value row as Java prints a list.
  const flatten = (values: Value[]): Value =>
    aggregateMultipleValues ? `[${(values as (string | null)[]).map(String).join(", ")}]` : values[0]!;
  return (value) => {
    const text = castValue(input.multiValue && Array.isArray(value) ? flatten(value) : value, type, input.type);
    return text === null ? null : truncate(text as string, maxStringBytes);
  };
}

/** Among rows of one time a value beats null, and then first takes the least and last the greatest. */
function bindTimed(
  aggregator: Aggregator & Options,
  { isLast, type }: { isLast: boolean; type: ScalarType },
  input: Selector,
  timeOfRow: () => Value,
): Accumulator<Timed | null> {
  const cast = caster(type, input, aggregator);
  const sign = isLast ? 1 : -1;
  function offer(best: Timed | null, time: bigint, read: () => Value): Timed | null {
    if (best !== null && (isLast ? time < best.time : time > best.time)) return best;
    const value = cast(read());
    if (best === null || time !== best.time) return { time, value };
    const wins = value !== null && (best.value === null || sign * compareValues(value, best.value) > 0);
    return wins ? { time, value } : best;
  }
  const addRow = (best: Timed | null): Timed | null => {
    const time = castToLong(timeOfRow());
    return time === null ? best : offer(best, time, input.get);
  };
  const addState = stateMerger(aggregator, input, (best: Timed | null, bytes) => {
    const { time, value } = readTimed(bytes);
    return offer(best, time, () => value);
  });
  return {
    start: () => null,
    add: isBinaryType(input.type) ? addState : addRow,
    state: timedToBytes,
    heapBytes: (best) => (typeof best?.value === "string" ? best.value.length : 0),
  };
}

const maxStringBytes = integer(0).optional();

const finalize = (state: Value): Value => (state === null ? null : readTimed(state as Uint8Array).value);

export const firstOrLast = (end: "first" | "last", type: ScalarType): AggregatorKind<Options> => ({
  parse(json, path) {
    const { timeColumn } = readFields({ timeColumn: z.string().optional() }, json, path);
    const inputs = [parseInput(json, path), columnExpr(timeColumn || TIME_COLUMN)];
    return { inputs, ...(type === "STRING" && readFields({ maxStringBytes }, json, path)) };
  },
  stateType: STATE_TYPES[type],
  resultType: () => type,
  // A combining aggregator has no time input, since states carry their own.
  bind(aggregator, [input, time = MISSING_COLUMN]) {
    if (isBinaryType(time.type)) throw unreadableInput(aggregator, time);
    return bindTimed(aggregator, { isLast: end === "last", type }, input!, time.get);
  },
  finalize,
});

/** The first value, were all rows of one time: so the least. */
export const stringAny: AggregatorKind<Options> = {
  parse: (json, path) => ({
    inputs: [parseInput(json, path)],
    ...readFields({ maxStringBytes, aggregateMultipleValues: flag.default(true) }, json, path),
  }),
  stateType: STATE_TYPES.STRING,
  resultType: () => "STRING",
  bind: (aggregator, [input]) => bindTimed(aggregator, { isLast: false, type: "STRING" }, input!, () => 0n),
  finalize,
};
