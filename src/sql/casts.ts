// Conversions between SQL types: those that CAST asks for, and those that are made unasked.
import { invalidInput } from "../core/errors.ts";
import {
  computedType,
  elementOf,
  isArray,
  isInteger,
  isInterval,
  isNumber,
  isScalar,
  isSketch,
  isText,
  isTime,
  nativeType,
  widerType,
  type LogicalType,
} from "../core/logical-types.ts";
import { parseIsoTimestamp } from "../core/time/iso.ts";
import { lenientInstant, timeZone } from "../core/time/zone.ts";
import { JSON_TYPE } from "../core/types.ts";
import { argsOf, integer, literal, NULL, retyped, text, truth, valueOf, type Expr } from "../expression/ast.ts";
import { call, lambda } from "../expression/build.ts";
import { quoted } from "./errors.ts";

/** What the meaning of an expression depends on, besides its operands. */
export type Settings = { zone: string; now: () => number; approximateCountDistinct: boolean };

/** Converts by the native rules alone, so that a timestamp is its milliseconds. */
export function nativeCast(expr: Expr, type: LogicalType): Expr {
  const target = computedType(type);
  if (valueOf(expr) === null) return literal(null, type);
  const changesWidth = expr.kind === "column" && nativeType(expr.type) !== nativeType(type);
  if (computedType(expr.type) === target && !changesWidth) return retyped(expr, type);
  // Asking for the field in the type it is wanted in lets it be read from its own column.
  const field = isText(expr.type) && isScalar(type) ? argsOf(expr, "json_value") : undefined;
  return field
    ? call("json_value", type, [...field.slice(0, 2), text(target)])
    : call("cast", type, [expr, text(target)]);
}

const TIMESTAMP_PATTERN = "yyyy-MM-dd HH:mm:ss";
const ONE_SECOND = "PT1S";

/** `period` is a unit of the calendar. All but the millisecond are whole seconds, so a floor to those can be left out. */
export function timeFloor(given: Expr, period: Expr, zone: string): Expr {
  const [inner, innerPeriod, origin] = argsOf(given, "timestamp_floor") ?? [];
  const isNeedless = valueOf(innerPeriod) === ONE_SECOND && valueOf(origin) === null && valueOf(period) !== "PT0.001S";
  return call("timestamp_floor", "TIMESTAMP", [isNeedless ? inner! : given, period, NULL, text(zone)]);
}

/** Cube writes every time as text in its zone and reads it back. In UTC that only drops the milliseconds. */
function withoutRoundTrip(expr: Expr, zone: string): Expr | undefined {
  const [time, pattern, writtenZone] = argsOf(expr, "timestamp_format") ?? [];
  const isRoundTrip = valueOf(pattern) === TIMESTAMP_PATTERN && valueOf(writtenZone) === "UTC" && zone === "UTC";
  return isRoundTrip ? timeFloor(time!, text(ONE_SECOND), zone) : undefined;
}

function toTimestamp(expr: Expr, zone: string, isTry = false): Expr {
  if (!isText(expr.type)) return nativeCast(expr, "TIMESTAMP");
  const same = withoutRoundTrip(expr, zone);
  if (same) return same;
  const time = call("timestamp_parse", "TIMESTAMP", [expr, NULL, text(zone)]);
  const given = valueOf(expr);
  if (typeof given !== "string" || valueOf(time) !== null) return time;
  // Tools write the start of a day as 00:00:00, even of a day whose midnight the clocks skip.
  const local = parseIsoTimestamp(given);
  if (local === undefined && isTry) return time;
  if (local === undefined) throw invalidInput(`${quoted(given)} is not a timestamp`);
  return literal(BigInt(lenientInstant(local, timeZone(zone))), "TIMESTAMP");
}

function toText(expr: Expr, type: LogicalType, zone: string): Expr {
  if (expr.type === "BOOLEAN")
    return call("case_simple", type, [expr, truth(true), text("true"), truth(false), text("false")]);
  if (!isTime(expr.type)) return nativeCast(expr, type);
  const pattern = expr.type === "DATE" ? "yyyy-MM-dd" : TIMESTAMP_PATTERN;
  return call("timestamp_format", type, [expr, text(pattern), text(zone)]);
}

/** The ways in which databases and spreadsheets write a boolean, in lower case. */
const BOOLEAN_WORDS = { true: true, false: false, t: true, f: false, yes: true, no: false, y: true, n: false };

function toBoolean(expr: Expr): Expr {
  if (isInteger(expr.type)) return call("!=", "BOOLEAN", [expr, integer(0)]);
  const isNonZero = call("!=", "BOOLEAN", [nativeCast(expr, "DOUBLE"), literal(0, "DOUBLE")]);
  if (isNumber(expr.type)) return isNonZero;
  const word = call("lower", "VARCHAR", [nativeCast(expr, "VARCHAR")]);
  const cases = Object.entries(BOOLEAN_WORDS).flatMap(([spelling, value]) => [text(spelling), truth(value)]);
  return call("case_simple", "BOOLEAN", [word, ...cases, isNonZero]);
}

/** A stored DATE is midnight in UTC, and a query's dates are midnights in its own zone. */
export function inQueryZone(stored: Expr, { zone }: Settings): Expr {
  if (stored.type !== "DATE" || zone === "UTC") return stored;
  // Noon is never skipped by a change of clocks, as midnight can be.
  const noon = call("timestamp_format", "VARCHAR", [stored, text("yyyy-MM-dd'T12'"), text("UTC")]);
  return retyped(timeFloor(toTimestamp(noon, zone), text("P1D"), zone), "DATE");
}

function canCast(from: LogicalType, to: LogicalType): boolean {
  if (isSketch(from) || isSketch(to)) return false;
  if (isInterval(to)) return widerType(from, to) === to && isInterval(from);
  if (from === JSON_TYPE || to === JSON_TYPE) return true;
  if (isArray(from) || isArray(to)) return isArray(to) && (isArray(from) || isText(from));
  return !(isTime(from) && to === "BOOLEAN") && !(from === "BOOLEAN" && isTime(to));
}

export function cast(expr: Expr, type: LogicalType, { zone }: Settings): Expr {
  if (expr.type === type) return expr;
  if (expr.type === "NULL") return literal(null, type);
  if (!canCast(expr.type, type)) throw invalidInput(`cannot cast ${expr.type} to ${type}`);
  if (type === "TIMESTAMP") return toTimestamp(expr, zone);
  if (type === "DATE") return retyped(timeFloor(toTimestamp(expr, zone), text("P1D"), zone), type);
  if (type === "BOOLEAN") return toBoolean(expr);
  return isText(type) ? toText(expr, type, zone) : nativeCast(expr, type);
}

/** The value within its type's length, or precision and scale. Too many digits before the point are an error. */
function sized(expr: Expr, sizes: number[], isTry: boolean): Expr {
  const [{ type }, [size, scale = 0]] = [expr, sizes];
  if (size === undefined) return expr;
  if (isArray(type)) return call("map", type, [lambda([elementOf(type)], (x) => sized(x, sizes, isTry)), expr]);
  if (sizes.length > (type === "DECIMAL" ? 2 : 1) || scale > size || (size === 0 && type !== "TIMESTAMP"))
    throw invalidInput(`${type} cannot have the size (${sizes.join(", ")})`);
  if (isText(type)) return call("left", type, [expr, integer(size)]);
  if (type === "TIMESTAMP" && size < 3)
    return call("timestamp_floor", type, [expr, text(`PT${10 ** -size}S`), NULL, text("UTC")]);
  if (type !== "DECIMAL") return expr;
  const rounded = call("round", type, [expr, integer(scale)]);
  return call(isTry ? "try_decimal" : "decimal", type, [rounded, integer(size), integer(scale)]);
}

/** A number that is out of a long's range becomes null, and so does a constant that is not a timestamp. */
function lenient(expr: Expr, type: LogicalType, zone: string): Expr {
  if (expr.type === "NULL" || !canCast(expr.type, type) || type === "BOOLEAN") return expr;
  if (isText(expr.type)) return isTime(type) ? toTimestamp(expr, zone, true) : expr;
  const target = computedType(type);
  if (!target.includes("LONG") || target === computedType(expr.type)) return expr;
  return call("try_cast", isTime(type) ? "BIGINT" : type, [expr, text(target)]);
}

/** CAST or TRY_CAST as the statement has it. */
export const writtenCast = (
  expr: Expr,
  { type, sizes, isTry = false }: { type: LogicalType; sizes: number[]; isTry?: boolean },
  settings: Settings,
): Expr => sized(cast(isTry ? lenient(expr, type, settings.zone) : expr, type, settings), sizes, isTry);

export function commonType(exprs: readonly Expr[]): LogicalType {
  return exprs.reduce<LogicalType>((type, expr) => {
    const wider = widerType(type, expr.type);
    if (wider === undefined) throw invalidInput(`${type} and ${expr.type} have no common type`);
    return wider;
  }, "NULL");
}

/** The exprs, all in the type that holds every one of them. */
export function unify(exprs: readonly Expr[], settings: Settings): Expr[] {
  const type = commonType(exprs);
  return exprs.map((expr) => cast(expr, type, settings));
}
