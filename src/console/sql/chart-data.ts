// Which chart suits a result, and its points.
import { groupBy } from "../../core/group-by.ts";
import { stringifyValue } from "../../core/json.ts";
import type { Value } from "../../core/values.ts";
import { formatTime } from "../format.ts";
import { cellText, type Result } from "./result.ts";
import { isNumeric, isTime } from "./words.ts";

export const MAX_SERIES = 8;

export type ChartType = "Line" | "Points" | "Bars";

/** Each number is a column's index. The columns of `by` tell series apart, or label bars along with `x`. */
export type ChartShape = { type: ChartType; x: number; y: number; by: number[] };

export const columnsWhere = ({ columns }: Result, test: (sqlType: string) => boolean): number[] =>
  columns.flatMap(({ sqlType }, at) => (test(sqlType) ? [at] : []));

/** Only time makes a line unasked: a number beside a measure is as likely to be an id as a quantity. */
export function shapeOf(result: Result): ChartShape | undefined {
  const [time] = columnsWhere(result, isTime);
  const x = time ?? 0;
  const numbers = columnsWhere(result, isNumeric);
  const others = numbers.filter((at) => at !== x);
  const isId = (at: number): boolean => /(^|_)(id|ID)$|[a-z]Id$/.test(result.columns[at]!.name);
  const y = others.find((at) => !isId(at)) ?? others[0] ?? numbers[0];
  if (y === undefined) return undefined;
  const by = result.columns.flatMap((_, at) =>
    at !== x && at !== y && (!numbers.includes(at) || isId(at)) ? [at] : [],
  );
  return { type: time === undefined ? "Bars" : "Line", x, y, by };
}

/** Null for what cannot be drawn: null itself, and "NaN" and "Infinity", which come as strings. */
export const plotted = (cell: Value): number | null =>
  typeof cell === "bigint" || typeof cell === "number" ? Number(cell) : null;

/** Text that could be taken for null, or could not be seen, is quoted. */
const labelText = (cell: Value): string =>
  cell === null ? "NULL" : typeof cell === "string" && /^(null|\s*|'.*')$/is.test(cell) ? `'${cell}'` : cellText(cell);

export const labelOf = (row: Value[], columns: readonly number[]): string =>
  columns.map((at) => labelText(row[at]!)).join(" · ");

/** A place on the x axis. `text` has every digit, which `at` may not. */
type Place = { at: number; text: string };

/** `values` has null where the line breaks, and undefined where it passes another series' repeated place. */
export type Series = { label: string; values: (number | null | undefined)[]; texts: (string | undefined)[] };

export type Lines = { places: Place[]; series: Series[]; seriesLeftOut: number; rowsLeftOut: number };

/** Months, and days on which clocks change, differ in length by less than this factor. */
const UNEVEN_STEP = 1.2;

const HOUR_MS = 3_600_000;

/** A month, a day and a millisecond, and how far a number of them may be from its mean length. */
const TIME_UNITS = [
  { ms: 730.5 * HOUR_MS, slack: 72 * HOUR_MS },
  { ms: 24 * HOUR_MS, slack: HOUR_MS },
  { ms: 1, slack: 0 },
];

const commonDivisor = (a: number, b: number): number => (b === 0 ? a : commonDivisor(b, a % b));

/** The longest period of which every step is a multiple. Rows at hours 0, 21 and 43 are hourly, with gaps. */
function grainOf(steps: readonly number[]): number {
  const { ms } = TIME_UNITS.find(({ ms, slack }) =>
    steps.every((step) => Math.abs(step - Math.max(Math.round(step / ms), 1) * ms) <= slack),
  )!;
  return ms * steps.map((step) => Math.round(step / ms)).reduce(commonDivisor);
}

/** The longest distance that a line may cross. Two places alone do not tell whether a step lies between them. */
function longestStep(places: readonly Place[], areTimes: boolean): number {
  const steps = places.flatMap(({ at }, i) => (i > 0 && at > places[i - 1]!.at ? [at - places[i - 1]!.at] : []));
  return steps.length < 2 ? 0 : UNEVEN_STEP * (areTimes ? grainOf(steps) : Math.min(...steps));
}

function placeOf(cell: Value): Place {
  if (typeof cell !== "string") return { at: plotted(cell) ?? NaN, text: cellText(cell) };
  const at = Date.parse(cell);
  return { at, text: formatTime(at) };
}

/** The largest series. Rows are never added up: two with the same `x` are two points. */
export function linesOf({ rows }: Result, { x, y, by }: Omit<ChartShape, "type">): Lines {
  const points = rows
    .map((row) => ({ ...placeOf(row[x]!), row, key: stringifyValue(by.map((at) => row[at]!)) }))
    .filter(({ at }) => Number.isFinite(at))
    .sort((a, b) => a.at - b.at);
  const groups = Array.from(
    groupBy(points, ({ key }) => key),
    ([key, own]) => ({
      key,
      label: labelOf(own[0]!.row, by),
      size: own.reduce((sum, { row }) => sum + Math.abs(plotted(row[y]!) ?? 0), 0),
    }),
  );
  const largest = groups.sort((a, b) => b.size - a.size).slice(0, MAX_SERIES);
  const series = new Map(largest.map(({ key, label }): [string, Series] => [key, { label, values: [], texts: [] }]));

  const places: Place[] = [];
  function addPlace(place: Place, filler: null | undefined): void {
    places.push(place);
    for (const { values } of series.values()) values.push(filler);
  }
  const step = longestStep(
    points,
    points.every(({ row }) => typeof row[x] === "string"),
  );
  for (const { at, text, row, key } of points) {
    const own = series.get(key);
    if (!own) continue;
    const last = places.at(-1);
    if (last && at - last.at > step) addPlace({ at: (at + last.at) / 2, text: "" }, null);
    if (last?.text !== text) addPlace({ at, text }, null);
    else if (own.texts.length === places.length) addPlace({ at, text }, undefined);
    own.values[places.length - 1] = plotted(row[y]!);
    own.texts[places.length - 1] = labelText(row[y]!);
  }
  return {
    places,
    series: [...series.values()],
    seriesLeftOut: groups.length - series.size,
    rowsLeftOut: rows.length - points.length,
  };
}

/** The points that no line reaches, which must be drawn as dots. */
export function lonePoints(values: Series["values"]): number[] {
  const given = values.flatMap((value, at) => (value === undefined ? [] : [{ value, at }]));
  const isGap = (i: number): boolean => (given[i]?.value ?? null) === null;
  return given.flatMap(({ at }, i) => (!isGap(i) && isGap(i - 1) && isGap(i + 1) ? [at] : []));
}
