import { DAY } from "../../core/time/calendar.ts";
import { parseInterval } from "../../core/time/iso.ts";
import { integer, literal, NULL, retyped, text, valueOf, type Expr } from "../../expression/ast.ts";
import { allOf, call } from "../../expression/build.ts";
import { cast, timeFloor, type Settings } from "../casts.ts";
import { compare } from "../conditions.ts";
import { timeUnit, type TimeUnit } from "../time-units.ts";
import { addInterval } from "./operators.ts";
import { constantText, type Row, type Rows } from "./signature.ts";

const timestamp = (ms: number): Expr => literal(BigInt(ms), "TIMESTAMP");
const unitOf = (arg: Expr): TimeUnit => timeUnit(constantText(arg, "the time unit"));

/** Left out and NULL mean the same. */
const given = (arg: Expr | undefined): Expr => (arg === undefined || valueOf(arg) === null ? NULL : arg);
const zoneOf = (arg: Expr | undefined, { zone }: Settings): Expr => (given(arg) === NULL ? text(zone) : arg!);

const rounding = (name: string): Row => ({
  parameters: ["time", "text", "time?", "text?"],
  build: ([time, period, origin, zone], settings) =>
    call(name, "TIMESTAMP", [time!, period!, given(origin), zoneOf(zone, settings)]),
});

const extract = (time: Expr, unit: Expr, zone: Expr): Expr => call("timestamp_extract", "BIGINT", [time, unit, zone]);

function add([unitName, count, time]: Expr[], settings: Settings): Expr {
  const { type, length } = unitOf(unitName!);
  return addInterval(time!, call("*", type, [count!, integer(length)]), settings);
}

function difference([unitName, start, end]: Expr[], { zone }: Settings): Expr {
  const { type, length } = unitOf(unitName!);
  if (type === "INTERVAL_DAY" && zone !== "UTC")
    return call("/", "BIGINT", [call("subtract_days", "BIGINT", [end!, start!, text(zone)]), integer(length / DAY)]);
  const between =
    type === "INTERVAL_MONTH"
      ? call("subtract_months", "BIGINT", [end!, start!, text(zone)])
      : call("-", "BIGINT", [end!, start!]);
  return length === 1 ? between : call("/", "BIGINT", [between, integer(length)]);
}

function inInterval([time, interval]: Expr[], settings: Settings): Expr {
  const { start, end } = parseInterval(constantText(interval!, "the interval"), settings.zone);
  return allOf([compare(">=", time!, timestamp(start), settings), compare("<", time!, timestamp(end), settings)]);
}

const now: Row = { parameters: ["integer?"], build: (_, settings) => timestamp(settings.now()) };

export const TIME_FUNCTIONS: Rows = {
  CURRENT_TIMESTAMP: now,
  LOCALTIMESTAMP: now,
  CURRENT_DATE: { parameters: [], build: (_, settings) => cast(timestamp(settings.now()), "DATE", settings) },
  TIME_FLOOR: rounding("timestamp_floor"),
  TIME_CEIL: rounding("timestamp_ceil"),
  DATE_TRUNC: {
    parameters: ["text", "time"],
    build: ([unit, time], { zone }) => timeFloor(time!, text(unitOf(unit!).period), zone),
  },
  TIME_SHIFT: {
    parameters: ["time", "text", "integer", "text?"],
    build: ([time, period, steps, zone], settings) =>
      call("timestamp_shift", "TIMESTAMP", [time!, period!, steps!, zoneOf(zone, settings)]),
  },
  DATE_EXPAND: {
    parameters: ["instant", "instant", "text", "text?"],
    build: ([start, end, period, zone], settings) =>
      call("date_expand", "TIMESTAMP ARRAY", [start!, end!, period!, zoneOf(zone, settings)]),
  },
  TIME_EXTRACT: {
    parameters: ["time", "text", "text?"],
    build: ([time, unit, zone], settings) => extract(time!, unit!, zoneOf(zone, settings)),
  },
  EXTRACT: {
    parameters: ["text", "time"],
    build: ([unit, time], { zone }) => extract(time!, text(constantText(unit!, "the unit").toUpperCase()), text(zone)),
  },
  TIME_PARSE: {
    parameters: ["text", "text?", "text?"],
    build: ([value, pattern, zone], settings) =>
      call("timestamp_parse", "TIMESTAMP", [value!, given(pattern), zoneOf(zone, settings)]),
  },
  TIME_FORMAT: {
    parameters: ["time", "text?", "text?"],
    build: ([time, pattern, zone], settings) =>
      call("timestamp_format", "VARCHAR", [time!, given(pattern), zoneOf(zone, settings)]),
  },
  TIME_IN_INTERVAL: { parameters: ["time", "text"], build: inInterval },
  MILLIS_TO_TIMESTAMP: { parameters: ["integer"], build: ([ms]) => retyped(ms!, "TIMESTAMP") },
  TIMESTAMP_TO_MILLIS: { parameters: ["time"], build: ([time]) => retyped(time!, "BIGINT") },
  TIMESTAMPADD: { parameters: ["text", "integer", "time"], build: add },
  TIMESTAMPDIFF: { parameters: ["text", "time", "time"], build: difference },
};
