// From a sample to an ordinary `index_parallel` task.
import { invalidInput } from "../../core/errors.ts";
import { bucketsOf, granularityToJson, parseGranularity } from "../../core/granularity.ts";
import { stringifyJson } from "../../core/json.ts";
import { parseInterval } from "../../core/time/iso.ts";
import { TIME_COLUMN, type ColumnSchema, type ColumnType, type LongSqlType } from "../../core/types.ts";
import { atField, suggestion } from "../../core/validation.ts";
import type { Value } from "../../core/values.ts";
import type { ParseHints, SegmentMetadata } from "../../segment/header.ts";
import { formatValue } from "../rows/fit.ts";
import { EXACT_DIGITS } from "../rows/numerals.ts";
import { MAX_DISCOVERED, tooManyDimensions } from "../rows/row-table.ts";
import { DATE_ORDERS } from "../rows/written-dates.ts";
import type { ParsedRequest } from "./request.ts";
import type { Cell, Sample } from "./sample-types.ts";
import { guessGranularity, guessTime, isDeclaredTime, replacedDays, timeOptions, type TimeGuess } from "./time.ts";
import { guessSeparator, guessTextColumn, guessTypedColumn, type ColumnGuess, type Evidence } from "./types.ts";

/** What the datasource already has, if anything. `columns` leaves out those that have never had a value. */
export type ExistingSchema = { columns: ColumnSchema[]; parseHints: ParseHints; metadata?: SegmentMetadata[] };

export type GuessedSchema = {
  format: string;
  /** Null if every row takes `defaultTime`. */
  timeColumn: string | null;
  timeFormat: string;
  columns: { name: string; type: ColumnType; sqlType?: LongSqlType }[];
};

/** Rows without a time, such as units or totals, say nothing of the types. */
function valueColumns(sample: Sample, time: TimeGuess, request: ParsedRequest): Map<string, Cell[]> {
  const isData = ({ row }: Cell): boolean => request.defaultTime !== undefined || time.times.has(row);
  const columns = new Map([...sample.columns].map(([name, cells]) => [name, cells.filter(isData)]));
  for (const name of request.columnTypes.keys()) {
    if (name === time.column) throw invalidInput(`columnTypes: ${formatValue(name)} is the time column`);
    if (columns.has(name)) continue;
    // It may be a column that starts after the sample.
    const hint = suggestion(name, [...sample.columns.keys()]);
    sample.notes.push(`columnTypes names ${formatValue(name)}, which the first rows lack${hint || "."}`);
    columns.set(name, []);
  }
  if (time.column !== null) columns.delete(time.column);
  if (columns.size > MAX_DISCOVERED) throw tooManyDimensions();
  if (columns.has(""))
    throw invalidInput("a field has an empty name, which a column cannot have; a spec can exclude it");
  return columns;
}

function guessColumns(sample: Sample, time: TimeGuess, request: ParsedRequest, existing: ExistingSchema) {
  const columns = valueColumns(sample, time, request);
  const before = new Map(existing.columns.map((column) => [column.name, column]));
  // Folders are text unless told otherwise, since `month=10` would be a number and `month=09` a code.
  const ofFolder = (name: string) => (sample.folderColumns.includes(name) && !before.has(name) ? "string" : undefined);
  const evidenceOf = (name: string): Evidence => ({
    given: request.columnTypes.get(name) ?? ofFolder(name),
    existing: before.get(name),
    declared: sample.declared.get(name),
  });
  const { delimiter } = sample.format;
  if (delimiter === undefined)
    return { guesses: [...columns].map(([name, cells]) => guessTypedColumn(name, cells, evidenceOf(name))) };

  const mayBeNumbers = ([name]: [string, Cell[]]): boolean =>
    !/^(string|json|auto)$/i.test(evidenceOf(name).given ?? before.get(name)?.type ?? "");
  const { numerals } = existing.parseHints;
  const separator =
    request.decimalSeparator ?? guessSeparator(new Map([...columns].filter(mayBeNumbers)), delimiter, numerals);
  if (separator === "," && !request.decimalSeparator)
    sample.notes.push("Numbers are read with a decimal comma; see decimalSeparator.");
  else if (numerals.includes(",") && !request.decimalSeparator)
    sample.notes.push("Numbers are read with a decimal point, though earlier ones had a comma; see decimalSeparator.");
  return {
    guesses: [...columns].map(([name, cells]) =>
      guessTextColumn(name, cells, evidenceOf(name), separator, sample.notes),
    ),
    decimalSeparator: separator ?? undefined,
  };
}

/** A spec widens its intervals to whole chunks, which here would replace more than was asked. */
function requireWholeChunks(text: string, granularity: unknown): void {
  const { start, end } = atField("interval", () => parseInterval(text));
  const { floor } = bucketsOf(parseGranularity(granularity, "segmentGranularity"));
  if (floor(start) !== start || floor(end) !== end)
    throw invalidInput(
      "interval: must start and end at the edges of time chunks; write it with the offset of timeZone, or set a finer segmentGranularity",
    );
}

const NO_ROLLUP = { queryGranularity: granularityToJson(parseGranularity("none", "")), rollup: false };

/** Segments keep only how their metrics merge, not which fields they were made from, so only a spec can add to them. */
function rollupOf({ metadata = [] }: ExistingSchema, dataSource: string, notes: string[]) {
  const metrics = new Set(metadata.flatMap(({ aggregators }) => aggregators.map(({ name }) => String(name))));
  if (metrics.size > 0)
    throw invalidInput(
      `${dataSource} has metrics (${[...metrics].map(formatValue).join(", ")}), which rows loaded without a spec would lack; ` +
        "load this input with the spec that has its metricsSpec, or into another datasource",
    );
  const [first = NO_ROLLUP, ...others] = metadata.map(({ queryGranularity, rollup }) => ({ queryGranularity, rollup }));
  const isLikeFirst = (other: object): boolean => stringifyJson(other) === stringifyJson(first);
  if (isLikeFirst(NO_ROLLUP) || !others.every(isLikeFirst)) return { queryGranularity: "none", rollup: false };
  notes.push(`The datasource's queryGranularity${first.rollup ? " and rollup apply" : " applies"} to these rows too.`);
  return first;
}

const PREVIEW_ROWS = 20;

/** Each is a row's time, and then its values as the input has them, in the order of the schema's columns. */
function firstRows({ columns }: Sample, { times }: TimeGuess, schema: GuessedSchema): Value[][] {
  const cellsOf = (name: string): Cell[] => columns.get(name)?.slice(0, 10 * PREVIEW_ROWS) ?? [];
  const cells = schema.columns.map(({ name }) => new Map(cellsOf(name).map(({ row, value }) => [row, value])));
  const rows = new Set(times.size > 0 ? times.keys() : cells.flatMap((column) => [...column.keys()]));
  return [...rows]
    .slice(0, PREVIEW_ROWS)
    .map((row) => [times.get(row) ?? null, ...cells.map((column) => column.get(row) ?? null)]);
}

export function taskFromSample(sample: Sample, request: ParsedRequest, existing: ExistingSchema, inputSource: object) {
  const { dataSource, replace = false, interval, appendId, allowTypeChanges } = request;
  if (sample.rows === 0 && existing.columns.length === 0) throw invalidInput(`${sample.name} holds no rows`);
  const rollup = sample.rows > 0 ? rollupOf(existing, dataSource, sample.notes) : NO_ROLLUP;
  const time = guessTime(sample, request, existing.parseHints);
  const { guesses, decimalSeparator } = guessColumns(sample, time, request, existing);
  const segmentGranularity =
    request.segmentGranularity ?? (replace ? replacedDays(time, sample, request) : guessGranularity(time, sample));
  if (interval !== undefined) requireWholeChunks(interval, segmentGranularity);
  const added = guesses.filter(({ name }) => !existing.columns.some((column) => column.name === name));
  if (existing.columns.length > 0 && added.length > 0)
    sample.notes.push(`New columns in ${dataSource}: ${added.map(({ name }) => formatValue(name)).join(", ")}.`);
  for (const { name, type } of guesses) {
    const before = existing.columns.find((column) => column.name === name)?.type ?? type;
    const isEmpty = !sample.columns.get(name)?.length;
    if (before !== type && !isEmpty)
      sample.notes.push(
        `Column ${formatValue(name)} is ${type} here and was ${before}; queries read it as the wider type.`,
      );
  }

  for (const { name, type } of guesses) {
    const isLong = ({ value }: Cell): boolean =>
      String(value as number).replace(/^[-0.]+|\.|e.*/g, "").length > EXACT_DIGITS;
    if (type === "DOUBLE" && sample.declared.get(name) === "decimal" && sample.columns.get(name)!.some(isLong))
      sample.notes.push(
        `The decimals in ${formatValue(name)} are rounded to doubles; for every digit, make it string in columnTypes.`,
      );
  }

  function dimensionOf({ name, sqlType, dimension }: ColumnGuess): object {
    if (!sqlType || sqlType === "BOOLEAN") return dimension;
    const dateOrders = request.dateOrder ? [request.dateOrder] : DATE_ORDERS.filter((order) => order === time.format);
    const zone = sqlType === "DATE" ? undefined : time.timeZone;
    return { ...dimension, ...timeOptions(name, sample.columns.get(name) ?? [], sample, dateOrders, zone) };
  }
  // Parquet's times arrive as milliseconds, whose digits would mean nothing in a column of text.
  const transforms = guesses
    .filter(({ name, type }) => type === "STRING" && isDeclaredTime(sample.declared.get(name)))
    .map(({ name }) => {
      const pattern = sample.declared.get(name) === "date" ? ", 'yyyy-MM-dd'" : "";
      return { type: "expression", name, expression: `timestamp_format(${JSON.stringify(name)}${pattern})` };
    });

  const textColumns = guesses.filter(({ type }) => type === "STRING").map(({ name }) => name);
  const emptyStringColumns =
    sample.format.type === "csv" ? (sample.format.emptyStringColumns ?? textColumns) : undefined;
  const flattenSpec = time.keys && { fields: [{ type: "tree", name: time.column, nodes: time.keys }] };

  const task = {
    type: "index_parallel",
    spec: {
      dataSchema: {
        dataSource,
        timestampSpec: {
          column: time.column ?? TIME_COLUMN,
          format: time.format,
          guessed: time.guessed,
          timeZone: time.timeZone,
          missingValue: request.defaultTime,
        },
        transformSpec: transforms.length > 0 ? { transforms } : undefined,
        dimensionsSpec: { dimensions: guesses.map(dimensionOf), useSchemaDiscovery: true, guessed: true },
        granularitySpec: {
          segmentGranularity,
          ...rollup,
          intervals: interval && [interval],
        },
      },
      ioConfig: {
        type: "index_parallel",
        inputSource,
        inputFormat: { ...sample.format, decimalSeparator, emptyStringColumns, flattenSpec },
        folderColumns: sample.folderColumns.length > 0 ? sample.folderColumns : undefined,
        appendToExisting: !replace,
        dropExisting: interval !== undefined,
      },
      tuningConfig: {
        type: "index_parallel",
        maxParseExceptions: request.maxParseExceptions,
        refuseRowsOutsideIntervals: interval === undefined ? undefined : true,
      },
    },
    context: appendId || allowTypeChanges ? { appendId, allowTypeChanges } : undefined,
  };
  const schema: GuessedSchema = {
    format: sample.format.type,
    timeColumn: time.column,
    timeFormat: time.format,
    columns: guesses.map(({ name, type, sqlType }) => ({ name, type, ...(sqlType && { sqlType }) })),
  };
  // As it would be read back from a file: without the options that are not set.
  return {
    task: JSON.parse(JSON.stringify(task)) as object,
    schema,
    notes: sample.notes,
    firstRows: firstRows(sample, time, schema),
  };
}
