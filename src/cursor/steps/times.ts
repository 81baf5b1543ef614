// Time functions whose period, unit and zone are constants.
import { firstIndex } from "../../core/search.ts";
import type { Buckets } from "../../core/time/buckets.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/time/calendar.ts";
import { averageLength, parsePeriod, periodDays, periodMonths } from "../../core/time/period.ts";
import type { TimeZone } from "../../core/time/zone.ts";
import { castToString } from "../../core/cast.ts";
import { roundingBuckets, zoneOf } from "../../expression/functions/time.ts";
import { i64, isWithin, not, op, select } from "../../kernels/terms.ts";
import type { VectorContext } from "../vector-context.ts";
import { constantStep } from "./forms.ts";
import { strictTerms } from "./fused.ts";
import { dividedLongs, magnitudeOf } from "./numbers.ts";
import { shared, strictStep, type Argument, type Call, type Rule, type Step } from "./step.ts";

/** The row interpreter computes in doubles, which are exact well beyond this limit of some 35,000 years. */
const FURTHEST_TIME = 2 ** 50;

/** Times beyond the furthest are fallback rows, and become 0, so that no later step meets one. */
function nearTimes(context: VectorContext, times: Step): Step {
  if (magnitudeOf(times) < FURTHEST_TIME) return times;
  const step = strictTerms(context, "long", [times], (time) => {
    const isFar = not(isWithin(time, i64(1n - BigInt(FURTHEST_TIME)), i64(2n * BigInt(FURTHEST_TIME) - 2n)));
    return [select(isFar, i64(0n), time), isFar];
  });
  return { ...step, magnitude: FURTHEST_TIME };
}

/** For times and offsets that are known to be far from overflowing. */
const added = (context: VectorContext, a: Step, b: Step): Step => ({
  ...strictTerms(context, "long", [a, b], (x, y) => op("i64.add", x, y)),
  magnitude: magnitudeOf(a) + magnitudeOf(b),
});

type Period = { start: number; end: number; value: number };

const MAX_PERIODS = 8192;

/** A step for a function that is constant over long periods. A period is computed when a row first falls in it. */
function byPeriod(context: VectorContext, times: Step, periodAt: (ms: number) => Period): Step {
  const { arena } = context;
  const newColumn = (): BigInt64Array => arena.array(BigInt64Array, MAX_PERIODS);
  const table = { start: newColumn(), end: newColumn(), value: newColumn() };
  let periods = 0;
  const add = (time: bigint): void => {
    if (periods === MAX_PERIODS) periods = 0;
    const period = periodAt(Number(time));
    const at = firstIndex(periods, (index) => table.start[index]! > time);
    for (const name of ["start", "end", "value"] as const) {
      table[name].copyWithin(at + 1, at, periods);
      table[name][at] = BigInt(Math.max(-2 * FURTHEST_TIME, Math.min(period[name], 2 * FURTHEST_TIME)));
    }
    periods++;
  };
  add(0n);
  const [starts, ends, values] = [table.start.byteOffset, table.end.byteOffset, table.value.byteOffset];
  return strictStep(context, "long", [times], (output, [input]) => {
    const next = (row: number): number =>
      arena.kernels.lookUpPeriods(input!, row, context.size, starts, ends, values, periods, output);
    for (let row = 0; (row = next(row)) < context.size;) add(arena.view(BigInt64Array, input! + row * 8, 1)[0]!);
  });
}

const shifted = (context: VectorContext, times: Step, ms: number): Step =>
  ms === 0 ? times : added(context, times, constantStep(context, BigInt(ms), "long"));

const floored = (context: VectorContext, times: Step, width: number, origin = 0): Step => {
  const [start, length] = [BigInt(origin), BigInt(width)];
  const step = strictStep(context, "long", [times], (output, [values]) =>
    context.arena.kernels.floorTimes(values!, context.size, start, length, output),
  );
  return { ...step, magnitude: magnitudeOf(times) + width };
};

/** Converts instants to the zone's local time. */
function localTimes(context: VectorContext, instants: Step, zone: TimeZone): Step {
  if (zone.fixedOffset !== null) return shifted(context, instants, zone.fixedOffset);
  const times = shared(context, instants);
  const offsets = byPeriod(context, times, (ms) => {
    const { start, end, offset } = zone.spanAt(ms);
    return { start, end, value: offset };
  });
  return added(context, times, offsets);
}

/** A rule for a long and then constants, which it is given as text. `times` builds the step of the long. */
const ofTime =
  (build: (call: Call, times: () => Step, texts: (string | null)[]) => Step | undefined): Rule =>
  (call) => {
    const [time, ...others] = call.args as [Argument, ...Argument[]];
    if (time.type !== "LONG" || others.some(({ constant }) => constant === undefined)) return undefined;
    const times = (): Step => nearTimes(call.context, time.as("long"));
    return build(
      call,
      times,
      others.map(({ constant }) => castToString(constant!)),
    );
  };

function bucketEdges(context: VectorContext, times: Step, { fixed, floor, next }: Buckets, isEnd: boolean): Step {
  if (fixed && fixed.width < FURTHEST_TIME)
    return shifted(context, floored(context, times, fixed.width, fixed.origin), isEnd ? fixed.width : 0);
  return byPeriod(context, times, (ms) => ({ start: floor(ms), end: next(ms), value: isEnd ? next(ms) : floor(ms) }));
}

/** A time's ceiling is the end of the bucket that holds the millisecond before it. */
const rounding = (isUp: boolean): Rule =>
  ofTime(({ context, args }, times, [period = null, origin = null, zone = null]) => {
    const buckets = roundingBuckets(period, origin, args[2]?.type !== "STRING", zone);
    return buckets
      ? nearTimes(context, bucketEdges(context, shifted(context, times(), isUp ? -1 : 0), buckets, isUp))
      : undefined;
  });

const CLOCK_FIELDS = new Map<string, [unit: number, cycle: number]>([
  ["MILLISECOND", [1, SECOND]],
  ["SECOND", [SECOND, MINUTE]],
  ["MINUTE", [MINUTE, HOUR]],
  ["HOUR", [HOUR, DAY]],
]);

const DATE_FIELDS = new Set("DAY DOW ISODOW DOY WEEK MONTH QUARTER YEAR ISOYEAR DECADE CENTURY MILLENNIUM".split(" "));

const extract = ofTime(({ context, byKey }, times, [given, zone = null]) => {
  const name = given?.toUpperCase() ?? "";
  if (name === "EPOCH") return dividedLongs(context, times(), constantStep(context, BigInt(SECOND), "long"), false);
  if (DATE_FIELDS.has(name)) return byKey(floored(context, localTimes(context, times(), zoneOf(zone)), DAY));
  const field = CLOCK_FIELDS.get(name);
  if (!field) return undefined;
  return strictStep(context, "long", [localTimes(context, times(), zoneOf(zone))], (output, [values]) =>
    context.arena.kernels.clockFields(values!, context.size, field[0], field[1], output),
  );
});

/** A pattern with only these letters prints the same for this long on the zone's clocks. */
const RESOLUTIONS: [letters: RegExp, length: number][] = [
  [/^[GCYyxweEDMd]*$/, DAY],
  [/^[GCYyxweEDMdaKhHk]*$/, HOUR],
  [/^[GCYyxweEDMdaKhHkm]*$/, MINUTE],
  [/^[GCYyxweEDMdaKhHkms]*$/, SECOND],
];

const format = ofTime(({ context, byKey }, times, [pattern, zone = null]) => {
  const letters = pattern?.replace(/'[^']*'|[^A-Za-z]/g, "");
  const length = letters === undefined ? undefined : RESOLUTIONS.find(([allowed]) => allowed.test(letters))?.[1];
  return length ? byKey(floored(context, localTimes(context, times(), zoneOf(zone)), length)) : undefined;
});

const shift = ofTime(({ context, args }, times, [text, , zone = null]) => {
  const count = args[2]!.constant;
  if (!text || typeof count !== "bigint") return undefined;
  const period = parsePeriod(text);
  const isElapsed = periodMonths(period) === 0 && (periodDays(period) === 0 || zoneOf(zone).fixedOffset !== null);
  const isForward = Object.values(period).every((amount) => amount >= 0);
  const ms = averageLength(period) * Number(count);
  return isElapsed && isForward && Math.abs(ms) < FURTHEST_TIME ? shifted(context, times(), ms) : undefined;
});

export const TIME_RULES: Record<string, Rule> = {
  timestamp_floor: rounding(false),
  timestamp_ceil: rounding(true),
  timestamp_extract: extract,
  timestamp_format: format,
  timestamp_shift: shift,
};
