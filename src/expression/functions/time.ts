import { castToLong } from "../../core/cast.ts";
import { invalidInput } from "../../core/errors.ts";
import { bucketsOf, parseGranularity, type Buckets } from "../../core/granularity.ts";
import { addMonths, civilFromDays, DAY, dayOfWeek, dayOfYear, floorMod } from "../../core/time/calendar.ts";
import { HOUR, isoWeek, MINUTE, SECOND, type CivilDate } from "../../core/time/calendar.ts";
import { formatTimestamp, parseIsoTimestamp } from "../../core/time/iso.ts";
import { timeFormatter, timeParser } from "../../core/time/pattern.ts";
import { addPeriod, parsePeriod } from "../../core/time/period.ts";
import { timeZone, type TimeZone } from "../../core/time/zone.ts";
import { suggestion } from "../../core/validation.ts";
import type { Value } from "../../core/values.ts";
import { reader, type Typed } from "../conversion.ts";
import { checkArrayLength } from "../limits.ts";
import { apply1, apply2, prepared, type FunctionTable, type Operand, type ScalarFunction } from "./definition.ts";

function inRange(ms: number): number {
  if (Number.isSafeInteger(ms)) return ms;
  throw invalidInput(`the timestamp ${ms} is out of range: it must be within 2^53 milliseconds of 1970`);
}

const toLong = (ms: number): bigint => BigInt(inRange(ms));

/** A number is milliseconds, and so is text that reads as one. Other text is an ISO timestamp. */
function instantOf(value: Value): number | null {
  const ms = castToLong(value);
  if (ms !== null) return inRange(Number(ms));
  return typeof value === "string" ? (parseIsoTimestamp(value) ?? null) : null;
}

function instants({ get }: Operand): () => number | null {
  return () => instantOf(get());
}

export const zoneOf = (id: string | null): TimeZone => timeZone(id || "UTC");

function originOf(text: string | null, isNumber: boolean, zone: string): number | null {
  if (!text) return null;
  const ms = isNumber ? instantOf(text) : parseIsoTimestamp(text, zone);
  if (ms === undefined) throw invalidInput(`the origin ${JSON.stringify(text)} is not an ISO 8601 timestamp`);
  return ms;
}

/** The buckets that times are rounded to; null without a period. `isNumber` says how the origin was given. */
export function roundingBuckets(
  period: string | null,
  origin: string | null,
  isNumber: boolean,
  zone: string | null,
): Buckets | null {
  const { id } = zoneOf(zone);
  const start = originOf(origin, isNumber, id);
  if (period === null) return null;
  const granularity = parseGranularity({ type: "period", period, timeZone: id }, "granularity");
  return bucketsOf(granularity.type === "period" ? { ...granularity, origin: start } : granularity);
}

const rounding = (round: (ms: number, buckets: Buckets) => number): ScalarFunction => ({
  arity: [2, 4],
  bind([time, period, origin, zone]) {
    const buckets = prepared([period, origin, zone], (periodText, originText, zoneText) =>
      roundingBuckets(periodText, originText, origin?.type !== "STRING", zoneText),
    );
    return { type: "LONG", get: apply2(instants(time!), buckets, (ms, edges) => toLong(round(ms, edges))) };
  },
});

function shift([time, period, step, zone]: Operand[]): Typed {
  const shifter = prepared([period, zone], (periodText, zoneText) => {
    const { id } = zoneOf(zoneText);
    if (periodText === null) return null;
    const length = parsePeriod(periodText);
    return apply2(instants(time!), reader(step!, "LONG"), (ms, times) =>
      toLong(addPeriod(ms, length, Number(times), id)),
    );
  });
  return { type: "LONG", get: apply1(shifter, (get) => get()) };
}

/** The times from `start` to `end`, both included. Each is counted from `start`, so the 31st survives a short month. */
function expand([start, end, period, zone]: Operand[]): Typed {
  const expander = prepared([period, zone], (periodText, zoneText) => {
    const { id } = zoneOf(zoneText);
    if (periodText === null) return null;
    const length = parsePeriod(periodText);
    if (addPeriod(0, length, 1) <= 0) throw invalidInput("the period must be longer than zero");
    return apply2(instants(start!), instants(end!), (from, to) => {
      const times: bigint[] = [];
      for (let [ms, steps] = [from, 0]; ms <= to; ms = addPeriod(from, length, ++steps, id)) {
        checkArrayLength("date_expand", steps + 1);
        // A day that the zone skips lands on the next one.
        if (times.at(-1) !== BigInt(ms)) times.push(BigInt(ms));
      }
      return times;
    });
  });
  return { type: "ARRAY<LONG>", get: apply1(expander, (get) => get()) };
}

const daysOf = (local: number): number => Math.floor(local / DAY);
const dateOf = (local: number): CivilDate => civilFromDays(daysOf(local));
const epochSeconds = (ms: number): number => Math.trunc(ms / SECOND);

/** Each is given the time on the zone's clocks, and the instant. */
const UNITS = new Map<string, (local: number, ms: number) => number>([
  ["EPOCH", (_, ms) => epochSeconds(ms)],
  ["MILLISECOND", (local) => floorMod(local, SECOND)],
  ["SECOND", (local) => Math.floor(floorMod(local, MINUTE) / SECOND)],
  ["MINUTE", (local) => Math.floor(floorMod(local, HOUR) / MINUTE)],
  ["HOUR", (local) => Math.floor(floorMod(local, DAY) / HOUR)],
  ["DAY", (local) => dateOf(local).day],
  ["DOW", (local) => dayOfWeek(daysOf(local))],
  ["ISODOW", (local) => dayOfWeek(daysOf(local))],
  ["DOY", (local) => dayOfYear(daysOf(local))],
  ["WEEK", (local) => isoWeek(daysOf(local)).week],
  ["MONTH", (local) => dateOf(local).month],
  ["QUARTER", (local) => Math.ceil(dateOf(local).month / 3)],
  ["YEAR", (local) => dateOf(local).year],
  ["ISOYEAR", (local) => isoWeek(daysOf(local)).weekYear],
  ["DECADE", (local) => Math.floor(dateOf(local).year / 10)],
  ["CENTURY", (local) => Math.ceil(dateOf(local).year / 100)],
  ["MILLENNIUM", (local) => Math.ceil(dateOf(local).year / 1000)],
]);

function extractor(unit: string | null, zoneId: string | null): ((ms: number) => Value) | null {
  const zone = zoneOf(zoneId);
  if (unit === null) return null;
  const field = UNITS.get(unit.toUpperCase());
  if (!field) throw invalidInput(`unknown unit ${JSON.stringify(unit)}${suggestion(unit, [...UNITS.keys()])}`);
  return (ms) => BigInt(field(ms + zone.offsetAt(ms), ms));
}

function formatter(pattern: string | null, zoneId: string | null): (ms: number) => string {
  const { id } = zoneOf(zoneId);
  return pattern === null ? (ms) => formatTimestamp(ms, id) : timeFormatter(pattern, id);
}

/** Without a pattern it takes ISO 8601, and SQL's form with a space for the `T` and perhaps before the offset. */
function parser(pattern: string | null, zoneId: string | null = null): (text: string) => number | undefined {
  const { id } = zoneOf(zoneId);
  if (pattern !== null) return timeParser(pattern, id);
  return (text) =>
    parseIsoTimestamp(text, id) ?? parseIsoTimestamp(text.replace(" ", "T").replace(/ (?=[Z+-])/, ""), id);
}

function lenientParse([text, pattern, zone]: Operand[]): Typed {
  const get = apply2(reader(text!, "STRING"), prepared([pattern, zone], parser), (value, parse) => {
    const ms = parse(value);
    return ms === undefined ? null : toLong(ms);
  });
  return { type: "LONG", get };
}

const strictParse = (name: string, scale: (ms: number) => number): ScalarFunction => ({
  arity: [1, 2],
  bind([text, pattern]) {
    const get = apply2(reader(text!, "STRING"), prepared([pattern], parser), (value, parse) => {
      const ms = parse(value);
      if (ms === undefined) throw invalidInput(`${name}: cannot read ${JSON.stringify(value.slice(0, 60))} as a time`);
      return toLong(scale(ms));
    });
    return { type: "LONG", get };
  },
});

/** The whole months that can be added to `start` without passing `end`, on the zone's clocks. */
function monthsBetween(start: number, end: number, zone: TimeZone): number {
  if (end < start) return -monthsBetween(end, start, zone);
  const [from, to] = [start + zone.offsetAt(start), end + zone.offsetAt(end)];
  const months = (dateOf(to).year - dateOf(from).year) * 12 + dateOf(to).month - dateOf(from).month;
  return months > 0 && addMonths(from, months) > to ? months - 1 : months;
}

const daysBetween = (start: number, end: number, zone: TimeZone): number =>
  Math.trunc((end + zone.offsetAt(end) - start - zone.offsetAt(start)) / DAY);

const subtraction = (between: typeof monthsBetween): ScalarFunction => ({
  arity: [3, 3],
  bind([end, start, zone]) {
    const zones = prepared([zone], zoneOf);
    const get = apply2(instants(start!), instants(end!), (from, to) => BigInt(between(from, to, zones())));
    return { type: "LONG", get };
  },
});

export const TIME_FUNCTIONS: FunctionTable = {
  timestamp: strictParse("timestamp", (ms) => ms),
  unix_timestamp: strictParse("unix_timestamp", epochSeconds),
  timestamp_parse: { arity: [1, 3], bind: lenientParse },
  timestamp_floor: rounding((ms, { floor }) => floor(ms)),
  timestamp_ceil: rounding((ms, { floor, next }) => (floor(ms) === ms ? ms : next(floor(ms)))),
  timestamp_shift: { arity: [3, 4], bind: shift },
  timestamp_extract: {
    arity: [2, 3],
    bind: ([time, unit, zone]) => ({
      type: "LONG",
      get: apply2(instants(time!), prepared([unit, zone], extractor), (ms, extract) => extract(ms)),
    }),
  },
  timestamp_format: {
    arity: [1, 3],
    bind: ([time, pattern, zone]) => ({
      type: "STRING",
      get: apply2(instants(time!), prepared([pattern, zone], formatter), (ms, format) => format(ms)),
    }),
  },
  subtract_months: subtraction(monthsBetween),
  subtract_days: subtraction(daysBetween),
  date_expand: { arity: [3, 4], bind: expand },
};
