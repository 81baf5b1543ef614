// Finds the time column and its format.
import { invalidInput } from "../../core/errors.ts";
import { DAY } from "../../core/time/calendar.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { suggestion } from "../../core/validation.ts";
import { valueAtPath } from "../../expression/json-path.ts";
import type { ParseHints } from "../../segment/header.ts";
import { formatValue } from "../rows/fit.ts";
import { isStorableTime, timeFormat } from "../rows/timestamps.ts";
import { namesLocalZone } from "../rows/zone-names.ts";
import type { ParsedRequest } from "./request.ts";
import type { Cell, DeclaredType, Sample, SampleRow } from "./sample-types.ts";

/** `column` is null if every row takes `defaultTime`. `times` has the rows whose time could be read. */
export type TimeGuess = {
  column: string | null;
  /** For a time within a JSON column: the keys that lead to it. */
  keys?: string[];
  format: string;
  guessed?: true;
  timeZone?: string;
  times: Map<SampleRow, number>;
};

const DATE_FORMATS = ["iso", "written", "dmy", "mdy", "ymd"];

/** Each covers the years 1973 to 2286, or for the last two the years 1900 to 2099, so no number has two readings. */
const NUMBER_FORMATS = new Map([
  ["posix", /^[1-9]\d{8,9}(\.\d+)?$/],
  ["millis", /^[1-9]\d{11,12}(\.\d+)?$/],
  ["micro", /^[1-9]\d{14,15}$/],
  ["nano", /^[1-9]\d{17,18}$/],
  ["yyyyMMdd", /^(19|20)\d{6}$/],
  ["yyyyMMddHHmmss", /^(19|20)\d{12}$/],
]);

/** Whether a column's name suggests a time. Numbers alone do not, since they may be ids. */
export const soundsLikeTime = (name: string): boolean =>
  /(^|[^a-z])(t|ts|dt|at|day|date|time|datetime|timestamp|epoch|created|updated|when)([^a-z]|$)/.test(
    name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase(),
  );

const textOf = ({ value }: Cell): string => (typeof value === "object" ? "" : String(value).trim());

function timesIn(cells: Cell[], format: string, zone: string, shape?: RegExp): Map<SampleRow, number> {
  const read = timeFormat(format, zone).text;
  const times = new Map<SampleRow, number>();
  for (const cell of cells) {
    const text = textOf(cell);
    const time = !shape || shape.test(text) ? read(text) : undefined;
    if (time !== undefined && isStorableTime(time)) times.set(cell.row, time);
  }
  return times;
}

/** The pattern that a value must match to count as a time. ISO 8601 alone would also accept `2024` or `12-01`. */
const shapeOf = (format: string) => (format === "iso" ? /^\d{4}-(\d\d(-\d\d|$)|W\d\d)/ : NUMBER_FORMATS.get(format));

/** The formats that read the most values, if that is at least half of them. */
function bestFormats(cells: Cell[], formats: string[]): string[] {
  const counts = formats.map((format) => timesIn(cells, format, "UTC", shapeOf(format)).size);
  const most = Math.max(...counts, 1);
  return most * 2 >= cells.length ? formats.filter((_, i) => counts[i] === most) : [];
}

const SCREENED_VALUES = 40;

/** Screening on a few values first spares trying every format on every value of every column. */
function formatsOf(cells: Cell[], mayBeNumbers: boolean): string[] {
  const formats = [...DATE_FORMATS, ...(mayBeNumbers ? NUMBER_FORMATS.keys() : [])];
  const screened = bestFormats(cells.slice(0, SCREENED_VALUES), formats);
  if (screened.length === 0) return [];
  const isIso = screened[0] === "iso" && timesIn(cells, "iso", "UTC", shapeOf("iso")).size === cells.length;
  return isIso ? ["iso"] : bestFormats(cells, formats);
}

export const isDeclaredTime = (declared: DeclaredType | undefined): boolean =>
  declared === "instant" || declared === "localTime" || declared === "date";

const listed = (names: Iterable<string>): string => [...names].slice(0, 30).map(formatValue).join(", ");

function chooseColumn(sample: Sample, request: ParsedRequest, usedBefore: string[]): string | null {
  const { columns, declared } = sample;
  const { timeColumn, timeFormat: format } = request;
  if (timeColumn !== undefined && !columns.has(timeColumn)) {
    const hint = suggestion(timeColumn, [...columns.keys()]) || `; there are ${listed(columns.keys())}`;
    throw invalidInput(`timeColumn: no column is named ${formatValue(timeColumn)}${hint}`);
  }
  const usual = usedBefore.filter((name) => columns.has(name));
  const known = [timeColumn, TIME_COLUMN, usual.length === 1 ? usual[0] : undefined].find(
    (name) => name !== undefined && columns.has(name),
  );
  if (known !== undefined) return known;

  const holdsTimes = ([name, cells]: [string, Cell[]]): boolean =>
    format === undefined
      ? isDeclaredTime(declared.get(name)) || formatsOf(cells, soundsLikeTime(name)).length > 0
      : timesIn(cells, format, "UTC", format === "iso" ? shapeOf(format) : undefined).size * 2 > cells.length;
  const all = [...columns].filter(holdsTimes).map(([name]) => name);
  if (usedBefore.length > 0 && usual.length === 0) {
    if (request.defaultTime !== undefined && (all.length === 0 || usedBefore.includes(TIME_COLUMN))) return null;
    throw invalidInput(
      `the input lacks the datasource's time column, ${listed(usedBefore)}; ` +
        `if ${all.length === 1 ? "" : "one of "}${listed(all.length > 0 ? all : columns.keys())} has taken its place, name it with timeColumn`,
    );
  }
  // A time column in the files is more precise than a folder such as `day=2024-03-01`, and so is preferred.
  const inFiles = all.filter((name) => !sample.folderColumns.includes(name));
  const candidates = inFiles.length > 0 ? inFiles : all;
  if (candidates.length > 1)
    throw invalidInput(`several columns could be the time: ${listed(candidates)}; choose one with timeColumn`);
  if (candidates.length === 1 || request.defaultTime !== undefined) return candidates[0] ?? null;
  throw invalidInput(
    `no column holds times that can be recognised, among ${listed(columns.keys())}; name one with timeColumn (a.b for a nested one), ` +
      "and if need be its timeFormat, or give every row the same time with defaultTime",
  );
}

function chooseFormat(column: string, cells: Cell[], earlier: string[], notes: string[]): string {
  const formats = formatsOf(cells, true);
  const quoted = (cell: Cell): string =>
    `${cell.row.place}: ${formatValue(cell.value)} in column ${formatValue(column)}`;
  if (formats.length === 0)
    throw invalidInput(
      `${cells[0] ? quoted(cells[0]) : `column ${formatValue(column)}, which is empty,`} is not a time that can be recognised; ` +
        'set timeFormat to "posix", "millis", "excel" (for a spreadsheet\'s day numbers) or a Joda pattern',
    );
  const [format, other] = formats as [string, string?];
  if (other === undefined || (format !== "dmy" && format !== "mdy")) return format;
  const usual = earlier.filter((order) => formats.includes(order));
  if (usual.length === 1) {
    notes.push(`Dates are read in the order ${usual[0]}, as the datasource's were before; see dateOrder.`);
    return usual[0]!;
  }
  const unordered = timesIn(cells, "written", "UTC");
  const ordered = timesIn(cells, format, "UTC");
  const ambiguous = cells.filter(({ row }) => ordered.has(row) && !unordered.has(row));
  // No country writes the month first with points between, and a short year that comes first has dashes after it.
  const customary = other === "ymd" ? /^\d\d?[./]/ : /^\d\d?\.\d\d?\.\d{4}/;
  if (usual.length === 0 && ambiguous.every((cell) => customary.test(textOf(cell)))) {
    notes.push(`Dates such as ${formatValue(ambiguous[0]!.value)} are read in the order ${format}; see dateOrder.`);
    return format;
  }
  throw invalidInput(
    `${quoted(ambiguous[0]!)} is ambiguous: its day, month and year can be read in more than one order; ` +
      `set dateOrder to ${formats.map(formatValue).join(" or ")}`,
  );
}

/** The datasource's zone, if it has only one and the time column is the same. Otherwise throws if the zone `matters`. */
function usualZone(column: string, matters: boolean, { timeColumn, timeZone: zones }: ParseHints, notes: string[]) {
  if (zones.length === 1 && timeColumn.includes(column)) {
    if (matters) notes.push(`The time zone is ${zones[0]}, as the datasource's was before; see timeZone.`);
    return zones[0];
  }
  if (zones.length === 0 || !matters) return undefined;
  throw invalidInput(
    `the zone of column ${formatValue(column)} is ambiguous: the datasource's times, in ${listed(timeColumn)}, ` +
      `were read in ${listed(zones)}; set timeZone`,
  );
}

/** The values that a name such as `properties.time` stands for, where no column has that very name. */
function nestedCells({ columns }: Sample, name: string): Cell[] {
  const [root, ...keys] = name.split(".");
  return (columns.has(name) ? [] : (columns.get(root!) ?? [])).flatMap(({ row, value: document }) => {
    const value = valueAtPath(document, keys);
    return value === null ? [] : [{ row, value }];
  });
}

export function guessTime(sample: Sample, request: ParsedRequest, earlier: ParseHints): TimeGuess {
  if (sample.rows === 0) {
    const timeZone = request.timeZone ?? (earlier.timeZone.length === 1 ? earlier.timeZone[0] : undefined);
    return { column: null, format: "auto", timeZone, times: new Map() };
  }
  const nested = (request.timeColumn === undefined ? earlier.timeColumn : [request.timeColumn])
    .map((name) => [name, nestedCells(sample, name)] as const)
    .filter(([, cells]) => cells.length > 0);
  const time = timeAmong({ ...sample, columns: new Map([...sample.columns, ...nested]) }, request, earlier);
  return nested.some(([name]) => name === time.column) ? { ...time, keys: time.column!.split(".") } : time;
}

function timeAmong(sample: Sample, request: ParsedRequest, earlier: ParseHints): TimeGuess {
  const column = chooseColumn(sample, request, earlier.timeColumn);
  if (column === null) return { column, format: "auto", timeZone: request.timeZone, times: new Map() };
  if (column !== TIME_COLUMN && sample.columns.has(TIME_COLUMN))
    throw invalidInput(`timeColumn: the input has a column named ${TIME_COLUMN}, whose values would be lost`);
  const cells = sample.columns.get(column)!;
  const declared = sample.declared.get(column);
  const isZoned = request.timeZone !== undefined || earlier.timeZone.length > 0;
  const stored = declared !== "instant" && isZoned ? "local" : "millis";
  const known = request.timeFormat ?? request.dateOrder ?? (isDeclaredTime(declared) ? stored : undefined);
  const format = known ?? chooseFormat(column, cells, earlier.dateOrder, sample.notes);
  const guessed = known === undefined || undefined;
  const inUtc = timesIn(cells, format, "UTC");
  const zoneMatters = (): boolean =>
    (request.replace && request.interval === undefined) ||
    [...timesIn(cells, format, "+01:00")].some(([row, time]) => inUtc.get(row) !== time);
  const timeZone = request.timeZone ?? (isZoned ? usualZone(column, zoneMatters(), earlier, sample.notes) : undefined);
  return { column, format, guessed, timeZone, times: timeZone ? timesIn(cells, format, timeZone) : inUtc };
}

/** The options of a `timestamp` or `date` dimension: how a column other than the time column writes its times. */
export function timeOptions(column: string, cells: Cell[], sample: Sample, dateOrders: string[], timeZone?: string) {
  const declared = sample.declared.get(column);
  if (isDeclaredTime(declared))
    return declared !== "instant" && timeZone ? { format: "local", timeZone } : { format: "millis" };
  const format = formatsOf(cells, true).length > 0 ? chooseFormat(column, cells, dateOrders, sample.notes) : "auto";
  return { format, timeZone, guessed: true };
}

/** The granularity of a replace: days in the user's zone. Throws if the times' offsets leave that zone in question. */
export function replacedDays({ column, timeZone }: TimeGuess, sample: Sample, request: ParsedRequest): unknown {
  const { columns } = sample;
  if (timeZone !== undefined) return { type: "period", period: "P1D", timeZone };
  const hasOffset = (cell: Cell): boolean =>
    namesLocalZone(textOf(cell)) || /:\d\d[\d.,]* ?(GMT)?[+-](?!00:?(00)?$)\d\d/.test(textOf(cell));
  const local =
    request.interval === undefined && column !== null
      ? (columns.get(column) ?? nestedCells(sample, column)).find(hasOffset)
      : undefined;
  if (!local) return "day";
  throw invalidInput(
    `${local.row.place}: ${formatValue(local.value)} has an offset or a zone, so it is ambiguous whose days to replace; set timeZone, or name the time with interval`,
  );
}

const FEW_CHUNKS = 100;
const SMALL_SEGMENT_ROWS = 50_000;

const middleOf = (times: number[]): number | undefined => times.toSorted((a, b) => a - b)[times.length >> 1];

/**
 * Days, unless that would scatter few rows over many segments. Input in no order shows its chunks in any sample; input
 * in order of time spans from its first rows to its last.
 */
export function guessGranularity({ column, format, times }: TimeGuess, { scale, lastRows }: Sample): string {
  const all = [...times.values()];
  const first = middleOf(all.slice(0, SCREENED_VALUES)) ?? 0;
  const last = middleOf([...timesIn(lastRows.get(column!) ?? [], format, "UTC").values()]) ?? first;
  const fits = (days: number): boolean => {
    const seen = new Set(all.map((time) => Math.floor(time / (days * DAY)))).size;
    const chunks = Math.max(seen, scale > 1 ? Math.abs(last - first) / (days * DAY) : 0);
    return chunks <= FEW_CHUNKS || (all.length * scale) / chunks >= SMALL_SEGMENT_ROWS;
  };
  return fits(1) ? "day" : fits(30) ? "month" : "year";
}
