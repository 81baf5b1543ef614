// How a field's value gets into a dimension's subcolumns. Each writer starts with the cases that need no allocation.
import type { DoubleData, LongData } from "../../core/batch.ts";
import { JSON_TYPE, type ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { DECIMAL, INTEGER, JSON_TEXT, TEXT, VALUE, type Field } from "../input/record.ts";
import type { Dimension } from "../spec/dimensions.ts";
import { guessedValue, numberInText, numericKind, readNumeral } from "./numerals.ts";
import { fitDouble, fitLong, fitValue, isContainer, javaText, toFloat } from "./fit.ts";
import { asDoubles, type SubcolumnBuilders, type Subcolumns } from "./subcolumns.ts";
import { sqlTypeWriter, convertSqlColumn } from "./sql-types.ts";
import { isMissingWord, isNullWord } from "./words.ts";

/** The field is neither absent nor null. Throws if its value does not fit. */
export type FieldWriter = (subcolumns: SubcolumnBuilders, row: number, field: Field) => void;

const writeAsIs: FieldWriter = (subcolumns, row, field) => {
  if (field.kind === TEXT) subcolumns.text.setBytes(row, field.view, field.start, field.end);
  else if (field.kind === INTEGER) subcolumns.long.setInteger(row, field.number);
  else if (field.kind === DECIMAL) subcolumns.double.setDouble(row, field.number);
  else if (field.kind === JSON_TEXT && !isNumberText(field)) {
    field.requireExact();
    subcolumns.json.setBytes(row, field.view, field.start, field.end);
  } else subcolumns.setValue(row, field.get());
};

const writeWholeAsLong: FieldWriter = (subcolumns, row, field) => {
  const number = field.kind === DECIMAL ? field.number : field.kind === VALUE ? field.value : null;
  if (Number.isSafeInteger(number)) subcolumns.long.setInteger(row, number as number);
  else writeAsIs(subcolumns, row, field);
};

const isNumberText = (field: Field): boolean => field.kind === JSON_TEXT && field.bytes[field.start]! <= 0x39;

/** Arrays and objects wait in the JSON subcolumn, to be turned into strings once for each distinct one. */
const writeString: FieldWriter = (subcolumns, row, field) => {
  if (field.kind === TEXT || (field.kind === JSON_TEXT && field.depth === 0))
    subcolumns.text.setBytes(row, field.view, field.start, field.end);
  else if (field.kind === INTEGER) subcolumns.text.setString(row, String(field.number));
  else if (field.kind === JSON_TEXT) writeAsIs(subcolumns, row, field);
  else {
    const value = field.get();
    subcolumns.setValue(row, isContainer(value) ? value : javaText(value));
  }
};

const numeralOf = (field: Field): Value =>
  field.kind === TEXT ? readNumeral(field.text(), field.numerals) : field.get();

const writeLong: FieldWriter = (subcolumns, row, field) => {
  if (numericKind(field) === INTEGER) subcolumns.long.setInteger(row, field.number);
  else subcolumns.long.setLong(row, fitLong(numeralOf(field)));
};

/** An integer too large for a long still fits a double, so it goes by its text. */
const numberOrText = (field: Field): Value => (isNumberText(field) ? field.text() : field.get());

function doubleOf(field: Field): number {
  const kind = numericKind(field);
  if (kind === DECIMAL || kind === INTEGER) return field.number;
  return fitDouble(kind === TEXT ? numeralOf(field) : numberOrText(field));
}

const TYPED_WRITERS = new Map<ColumnType, FieldWriter>([
  ["LONG", writeLong],
  ["DOUBLE", (subcolumns, row, field) => subcolumns.double.setDouble(row, doubleOf(field))],
  ["FLOAT", (subcolumns, row, field) => subcolumns.double.setDouble(row, toFloat(doubleOf(field)))],
  [JSON_TYPE, writeAsIs],
]);

export const writerOfType = (type: ColumnType): FieldWriter =>
  TYPED_WRITERS.get(type) ??
  ((subcolumns, row, field) => subcolumns.setValue(row, fitValue(numberOrText(field), type)));

/** A fraction in a column of longs waits in the subcolumn of doubles, and the column is widened when it is built. */
function guessedNumberWriter(type: "LONG" | "DOUBLE", takesBooleans = false): FieldWriter {
  return (subcolumns, row, field) => {
    const kind = numericKind(field);
    if (kind === INTEGER && type === "LONG") return subcolumns.long.setInteger(row, field.number);
    if (kind === INTEGER || (kind === DECIMAL && type === "DOUBLE"))
      return subcolumns.double.setDouble(row, field.number);
    const value = kind === DECIMAL ? field.number : numberOrText(field);
    const isWord = typeof value === "string";
    // A long has no NaN, and one missing value is no reason to make doubles of the rest.
    if (type === "LONG" ? Number.isNaN(value) || (isWord && isMissingWord(value)) : isWord && isNullWord(value))
      return field.countNullWord();
    const number = guessedValue(
      takesBooleans && typeof value === "boolean" ? Number(value) : value,
      type,
      field.numerals,
    );
    if (typeof number === "number" && !Number.isFinite(number)) field.nonFiniteWords++;
    subcolumns.setValue(row, number);
  };
}

const writeUndecided: FieldWriter = (subcolumns, row, field) => {
  if (field.kind !== TEXT) return writeString(subcolumns, row, field);
  const text = field.text();
  const number = isMissingWord(text) ? null : numberInText(text, field.numerals);
  if (number === undefined) return writeString(subcolumns, row, field);
  if (number === null) field.countNullWord();
  else if (!Number.isFinite(Number(number))) field.nonFiniteWords++;
  subcolumns.setValue(row, number);
  subcolumns.raw.setBytes(row, field.view, field.start, field.end);
};

export function dimensionWriter(dimension: Dimension, field: Field): FieldWriter {
  if (dimension.kind === "sql") return sqlTypeWriter(dimension, field);
  if (dimension.kind === "auto" && dimension.prefersLong) return writeWholeAsLong;
  if (dimension.kind === "undecided") return writeUndecided;
  if (dimension.kind === "guessed") return guessedNumberWriter(dimension.type, dimension.takesBooleans);
  return dimension.kind === "typed"
    ? writerOfType(dimension.type)
    : dimension.kind === "auto"
      ? writeAsIs
      : writeString;
}

/** Undefined if a value is too large for a float. */
function asFloats(data: DoubleData): DoubleData | undefined {
  const values = new Float64Array(new Float32Array(data.values));
  for (let row = 0; row < values.length; row++)
    if (Number.isFinite(values[row]) !== Number.isFinite(data.values[row])) return undefined;
  return { ...data, values };
}

/**
 * Converts a whole column from the subcolumns of an `auto` dimension to those of this one. Returns undefined if the
 * values must be converted one by one.
 */
export function convertColumn(dimension: Dimension, subcolumns: Subcolumns): Subcolumns | undefined {
  if (dimension.kind === "sql") return convertSqlColumn(dimension, subcolumns);
  const { long, double, text, json } = subcolumns;
  const type = "type" in dimension ? dimension.type : dimension.kind === "string" ? "STRING" : undefined;
  if (dimension.kind === "auto" && dimension.prefersLong && double) return undefined;
  if (dimension.kind === "auto" || type === JSON_TYPE) return subcolumns;
  if (type === "STRING") return long || double || json ? undefined : subcolumns;
  if (text || json) return undefined;
  if (type === "LONG") return double ? undefined : subcolumns;
  if (type !== "DOUBLE" && type !== "FLOAT") return undefined;
  const doubles = long
    ? asDoubles(long as LongData, double as DoubleData | undefined)
    : (double as DoubleData | undefined);
  const fitted = doubles && type === "FLOAT" ? asFloats(doubles) : doubles;
  return fitted && { double: fitted };
}
