// Chooses each column's type, and how the numbers in delimited text are written.
import { invalidInput } from "../../core/errors.ts";
import { isArrayType, JSON_TYPE, type ColumnSchema, type ColumnType, type LongSqlType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { commonType, formatValue, isContainer, isExactDouble } from "../rows/fit.ts";
import { exactNumber, isCode, readsBothWays } from "../rows/numerals.ts";
import { areBooleanWords, booleanOfWord, isMissingWord } from "../rows/words.ts";
import { SQL_TYPES } from "../spec/dimensions.ts";
import type { ColumnTypeName } from "./request.ts";
import type { Cell, DeclaredType } from "./sample-types.ts";
import { isDeclaredTime } from "./time.ts";

type Separator = "." | ",";

/** `dimension` is for the task's `dimensionsSpec`, and `type` is what it is expected to store. */
export type ColumnGuess = { name: string; type: ColumnType; sqlType?: LongSqlType; dimension: object };

/** What is known of a column besides its values: the user's type, the stored type and the file's declared type. */
export type Evidence = { given?: ColumnTypeName; existing?: ColumnSchema; declared?: DeclaredType };

const isNumber = (cell: Cell, separator: Separator | null): boolean =>
  typeof cell.value === "string" && exactNumber(cell.value, separator) !== undefined;

const isNumberValue = (value: Value): value is bigint | number =>
  typeof value === "bigint" || typeof value === "number";

const isMissing = ({ value }: Cell): boolean => typeof value === "string" && isMissingWord(value);

const areNumbers = (cells: Cell[], separator: Separator | null): boolean =>
  cells.length > 0 && cells.every((cell) => isNumber(cell, separator) || isMissing(cell));

/**
 * Guesses the decimal separator; null means plain numbers with no grouping. A column votes for a separator if its
 * values are numbers with that one and not with the other. `columns` leaves out known text columns. Without votes, the
 * parse hints in `earlier` decide.
 */
export function guessSeparator(columns: Map<string, Cell[]>, delimiter: string, earlier: string[]): Separator | null {
  const votes = { ".": false, ",": false };
  let ambiguous: { name: string; cell: Cell } | undefined;
  let usuallyFraction: typeof ambiguous;
  let hasGroups = false;
  for (const [name, cells] of columns) {
    const marked = cells.filter(({ value }) => typeof value === "string" && /[.,]/.test(value));
    const hasComma = marked.some(({ value }) => (value as string).includes(","));
    const [asPoint, asComma] = [".", ","].map((mark) => marked.length > 0 && areNumbers(cells, mark as Separator));
    hasGroups ||= asPoint! && hasComma;
    // Points alone, as in an IP address, do not show that a comma would be the decimal separator.
    if (asPoint !== asComma) votes[asPoint ? "." : ","] ||= asPoint! || hasComma;
    else if (asPoint) {
      const example = { name, cell: marked.find(({ value }) => readsBothWays(value as string)) ?? marked[0]! };
      if (hasComma || delimiter === ";") ambiguous ??= example;
      else usuallyFraction ??= example;
    }
  }
  if (!votes["."] && !votes[","]) {
    const hadCommas = earlier.includes(",");
    if (hadCommas && earlier.length === 1) return ",";
    if (!hadCommas && earlier.includes(".")) return ".";
    if (hadCommas) ambiguous ??= usuallyFraction;
  }
  if (votes["."] !== votes[","]) ambiguous = undefined;
  // Without semicolons, a column of lists such as "1,2" must not turn another's 1.250 into thousands.
  if (votes[","] && !votes["."]) ambiguous = usuallyFraction;
  if (ambiguous)
    throw invalidInput(
      `${ambiguous.cell.row.place}: ${formatValue(ambiguous.cell.value)} in column ${formatValue(ambiguous.name)} is ambiguous: ` +
        'it may be a fraction or have thousands; set decimalSeparator to "." or ","',
    );
  if (votes[","] && (!votes["."] || delimiter === ";")) return ",";
  return votes["."] && (hasGroups || delimiter === ";") ? "." : null;
}

const GIVEN_TYPES: Record<Exclude<ColumnTypeName, "auto">, ColumnType> = {
  string: "STRING",
  long: "LONG",
  double: "DOUBLE",
  float: "FLOAT",
  json: JSON_TYPE,
  boolean: "LONG",
  timestamp: "LONG",
  date: "LONG",
};

const fixed = (name: string, type: keyof typeof GIVEN_TYPES): ColumnGuess => ({
  name,
  type: GIVEN_TYPES[type],
  ...(type in SQL_TYPES && { sqlType: SQL_TYPES[type as keyof typeof SQL_TYPES] }),
  dimension: { name, type },
});

const automatic = (name: string, type: ColumnType | null): ColumnGuess => ({
  name,
  type: type ?? "STRING",
  dimension: { name, type: "auto" },
});

const castTo = (name: string, type: ColumnType): ColumnGuess => ({
  name,
  type,
  dimension: { name, type: "auto", castToType: type },
});

const numeric = (name: string, type: "LONG" | "DOUBLE"): ColumnGuess => ({
  name,
  type,
  dimension: { name, type: type.toLowerCase(), guessed: true },
});

const isBoolean = ({ value }: Cell): boolean =>
  typeof value === "boolean" || (typeof value === "string" && booleanOfWord(value) !== undefined);

/** Whether the value is a time as `Date.toJSON` writes it. Such a value prints the same as text and as a TIMESTAMP. */
const isInstant = ({ value }: Cell): boolean =>
  typeof value === "string" && /^\d{4}-.{18}Z$/.test(value) && new Date(value).toJSON() === value;

const areInstants = (cells: Cell[]): boolean => cells.length > 0 && cells.every(isInstant);

/** Whole numbers that were written as doubles, such as 42.0, are longs where a double could not hold the others. */
function numberType(numbers: (bigint | number)[], existing: ColumnSchema | undefined): ColumnType | null {
  const needsLong = existing?.type === "LONG" || numbers.some((n) => typeof n === "bigint" && !isExactDouble(n));
  const areWhole = numbers.every((n) => typeof n === "bigint" || Number.isSafeInteger(n) || Number.isNaN(n));
  return needsLong && areWhole && numbers.length > 0 ? "LONG" : commonType(numbers);
}

/** `found` is the type of the sampled values. A value that does not fit the result fails the job, with its line. */
function asBefore({ name, type, multiValue }: ColumnSchema, found: ColumnType | null, cells: Cell[]): ColumnGuess {
  if (type === JSON_TYPE) return fixed(name, "json");
  if (type === "FLOAT") return fixed(name, "float");
  if (type === "STRING" && (multiValue || (found !== "STRING" && !cells.some(({ value }) => isContainer(value)))))
    return fixed(name, "string");
  if (type === "LONG" || type === "DOUBLE")
    return cells.some(isBoolean) ? fixed(name, type === "LONG" ? "long" : "double") : numeric(name, type);
  const isWhole = (item: unknown): boolean => item === null || typeof item === "bigint" || Number.isSafeInteger(item);
  const fits =
    found === type || found === null || cells.every(({ value }) => Array.isArray(value) && value.every(isWhole));
  return isArrayType(type) && fits && !type.includes("ARRAY<ARRAY") ? castTo(name, type) : automatic(name, found);
}

function choose(name: string, found: ColumnType | null, cells: Cell[], evidence: Evidence): ColumnGuess | undefined {
  const { given, existing, declared } = evidence;
  if (given) return given === "auto" ? automatic(name, found) : fixed(name, given);
  const isTime = isDeclaredTime(declared);
  if (existing?.sqlType === "BOOLEAN") return fixed(name, "boolean");
  if (existing?.sqlType === "DATE" && (!isTime || declared === "date")) return fixed(name, "date");
  if (existing?.sqlType) return fixed(name, "timestamp");
  if (existing)
    return existing.type === "LONG" && found === "DOUBLE" ? numeric(name, "DOUBLE") : asBefore(existing, found, cells);
  if (declared === "long") return numeric(name, "LONG");
  if (declared === "double" || declared === "decimal") return numeric(name, "DOUBLE");
  return declared && fixed(name, declared === "instant" || declared === "localTime" ? "timestamp" : declared);
}

/** JSON has no NaN or infinities, so Thaw, like Druid, writes them as these strings. */
const NON_FINITE = new Set<unknown>(["NaN", "Infinity", "-Infinity"]);

/** Whether the values are arrays of numbers, some of which are written as text because they are not finite. */
function areArraysWithNonFinite(values: Value[]): boolean {
  const items = values.flat().filter((item) => item !== null);
  const numbers = items.filter((item) => !NON_FINITE.has(item));
  const hasOnlyNumbers = numbers.length > 0 && numbers.every(isNumberValue);
  return hasOnlyNumbers && numbers.length < items.length && values.every(Array.isArray);
}

/** For formats whose values have types. All but plain numbers, booleans and times are `auto`, which keeps whatever comes later. */
export function guessTypedColumn(name: string, cells: Cell[], evidence: Evidence): ColumnGuess {
  const values = cells.map(({ value }) => value);
  const numbers = cells.flatMap((cell): Value[] =>
    NON_FINITE.has(cell.value) ? [Number(cell.value)] : isMissing(cell) ? [] : [cell.value],
  );
  const isPlain = values.some((value) => typeof value !== "string") && numbers.every(isNumberValue);
  const isDoubles = areArraysWithNonFinite(values);
  const found = isPlain ? numberType(numbers, evidence.existing) : isDoubles ? "ARRAY<DOUBLE>" : commonType(values);
  const chosen = choose(name, found, cells, evidence);
  if (chosen) return chosen;
  if (isDoubles) return castTo(name, "ARRAY<DOUBLE>");
  if (isPlain && (found === "LONG" || found === "DOUBLE")) return numeric(name, found);
  if (found === "LONG" && values.every((value) => typeof value === "boolean")) return fixed(name, "boolean");
  if (areInstants(cells)) return fixed(name, "timestamp");
  return found === JSON_TYPE ? fixed(name, "json") : automatic(name, found);
}

export function guessTextColumn(
  name: string,
  all: Cell[],
  evidence: Evidence,
  separator: Separator | null,
  notes: string[],
): ColumnGuess {
  const cells = all.filter((cell) => !isMissing(cell));
  const numbers = cells.map(({ value }) => (typeof value === "string" ? exactNumber(value, separator) : undefined));
  const others = cells.filter((_, i) => numbers[i] === undefined);
  const isNumeric = others.length === 0 && numbers.some((number) => Number.isFinite(Number(number)));
  const found = isNumeric
    ? numberType(numbers as (bigint | number)[], evidence.existing)
    : cells.length > 0
      ? "STRING"
      : null;
  const chosen = choose(name, found, cells, evidence);
  const isNumberType = found === "LONG" || found === "DOUBLE";
  if (isNumberType && !evidence.given && evidence.existing?.type === "STRING")
    notes.push(`Column ${formatValue(name)} holds numbers here, but is text in the datasource and stays so.`);
  if (chosen) return chosen;
  if (isNumberType) return numeric(name, found);
  if (found === null) {
    notes.push(`Column ${formatValue(name)} has no value in the first rows, so later values will decide its type.`);
    return { name, type: "STRING", dimension: { name, type: "auto", guessed: true } };
  }
  if (areBooleanWords(cells.map(({ value }) => value as string))) return fixed(name, "boolean");
  if (areInstants(cells)) return fixed(name, "timestamp");
  // Whole numbers with a few words among them may be codes, and 1.2.3 a version. Fractions are quantities.
  const stray = others.find(({ value }) => !/^[+-]?[\d.,]+(e[+-]?\d+)?$/i.test(value as string));
  if (
    stray &&
    others.length * 2 <= cells.length &&
    numbers.some((number) => typeof number === "number" && number % 1 !== 0 && Number.isFinite(number))
  )
    throw invalidInput(
      `${stray.row.place}: ${formatValue(stray.value)} in column ${formatValue(name)} is not a number, though most of its values are; ` +
        "correct it, list it in nullValues, or make the column string in columnTypes",
    );
  const [odd] = others;
  const looksNumeric =
    others.length * 2 <= cells.length || cells.every(({ value }) => /^\W*\d[\d\s.,]*\W*$/.test(formatValue(value)));
  if (odd && looksNumeric && !isCode(odd.value as string))
    notes.push(
      `Column ${formatValue(name)} is text, since ${odd.row.place} has ${formatValue(odd.value)}; see columnTypes, nullValues and decimalSeparator.`,
    );
  return fixed(name, "string");
}
