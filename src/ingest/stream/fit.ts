// A stream's few rows say little of a column's type, so each batch takes the types that the datasource has. A row that
// does not fit them is bad, and the batch's segments can be merged with the earlier ones.
import { isArrayType, JSON_TYPE, TIME_COLUMN, type ColumnSchema } from "../../core/types.ts";
import { MAX_DISCOVERED } from "../rows/row-table.ts";
import type { JobSpec } from "../spec.ts";
import { dimensionOfKind, parseDimension, type Dimension } from "../spec/dimensions.ts";

/** Numbers may widen from longs to doubles, and arrays of longs to any array, unless the column `isFixed`. */
function dimensionFor({ name, type, multiValue, sqlType }: ColumnSchema, isFixed: boolean): Dimension | undefined {
  const common = { name, indexed: true };
  if (sqlType) return parseDimension({ name, type: sqlType, ...(sqlType !== "BOOLEAN" && { guessed: true }) }, name);
  if (multiValue) return dimensionOfKind(name, "string");
  if (type === "DOUBLE" || (type === "LONG" && !isFixed))
    return { ...common, kind: "guessed", type, takesBooleans: true };
  if (type === "ARRAY<LONG>" && !isFixed) return dimensionOfKind(name, "auto");
  const isStorable = type === JSON_TYPE || isArrayType(type) || !type.includes("<");
  return isStorable ? { ...common, kind: "typed", type } : undefined;
}

/** Whether the spec's dimension already gives what the column holds. */
function agrees(dimension: Dimension, { type, sqlType }: ColumnSchema): boolean {
  if (dimension.kind === "sql") return dimension.sqlType === sqlType;
  return dimension.kind === "string" && type === "STRING";
}

/** `fixed` names the columns whose stored values forbid a wider type. A declared type is left as it is. */
export function fitToColumns(spec: JobSpec, columns: readonly ColumnSchema[], fixed: ReadonlySet<string>): JobSpec {
  const { declared, discovery, known } = spec.dimensions;
  const stored = new Map(columns.filter(({ name }) => name !== TIME_COLUMN).map((column) => [column.name, column]));
  function fitted(dimension: Dimension): Dimension {
    const column = stored.get(dimension.name);
    const own = column && !agrees(dimension, column) ? dimensionFor(column, fixed.has(column.name)) : undefined;
    return own ? { ...own, indexed: dimension.indexed } : dimension;
  }
  const discoverable = discovery === null ? [] : [...stored.keys()];
  const found = discoverable.map(
    (name) => [name, fitted(known.get(name) ?? dimensionOfKind(name, discovery!))] as const,
  );
  const dimensions = {
    ...spec.dimensions,
    declared: declared.map((dimension) => (dimension.kind === "auto" ? fitted(dimension) : dimension)),
    known: new Map([...found, ...[...known].filter(([name]) => !stored.has(name))]),
    maxUnknown: Math.max(0, MAX_DISCOVERED - stored.size),
  };
  return { ...spec, dimensions };
}
