// Collects a split's parsed rows, column by column.
import type { Batch, BatchColumn } from "../../core/batch.ts";
import { invalidInput, resourceLimit } from "../../core/errors.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { takeRows } from "../../engine/batches.ts";
import { JSON_TEXT, NULL, VALUE, type Field, type InputRecord, type ColumnReader } from "../input/record.ts";
import type { DataSchema } from "../spec/data-schema.ts";
import { discoveredDimension, type Dimension, type DimensionsSpec } from "../spec/dimensions.ts";
import { dimensionWriter, convertColumn, type FieldWriter } from "./dimension-writers.ts";
import { isContainer, withFieldName } from "./fit.ts";
import { hasValues, asBatchColumns, SubcolumnBuilders, NumberBuilder } from "./subcolumns.ts";
import { metricColumn, type MetricColumn } from "./metrics.ts";

/** `whole` holds the subcolumns for all of the split's rows if the reader is columnar. The builders then go unused. */
type DimensionColumn = {
  dimension: Dimension;
  field: Field;
  write: FieldWriter;
  subcolumns: SubcolumnBuilders;
  whole: BatchColumn[] | null;
};

/** How many words such as NA were read as null in a column, and how many such as inf as numbers that are not finite. */
export type WordCount = { column: string; nulls: number; notFinite: number };

export const MAX_DISCOVERED = 2000;

export const tooManyDimensions = () =>
  resourceLimit(
    `the input has more than the limit of ${MAX_DISCOVERED} discovered dimensions; list the dimensions, or keep such fields in one json dimension`,
  );

/** An object, or an array that holds more than scalars. */
function isNested(field: Field): boolean {
  if (field.kind === JSON_TEXT) return field.depth > 1 || field.bytes[field.start] === 0x7b;
  if (field.kind !== VALUE) return false;
  return Array.isArray(field.value) ? field.value.some(isContainer) : isContainer(field.value);
}

export class RowTable {
  rows = 0;
  /** In the order in which they were first seen. */
  readonly discovered: DimensionColumn[] = [];
  /** Fields with nested values, which string discovery passes over. */
  readonly skipped = new Set<string>();
  #stateBytes = 0;
  #times = new NumberBuilder();
  readonly #record: InputRecord;
  readonly #dimensions: DimensionsSpec;
  readonly #discovery: "string" | "auto" | null;
  readonly #declared: DimensionColumn[];
  /** The declared columns that are written row by row. */
  #byRow: DimensionColumn[];
  #columnar: ColumnReader | null = null;
  /** With a columnar input: the input row that each row of the table came from. */
  #inputRows = new Uint32Array(0);
  readonly #metrics: MetricColumn[];
  readonly #exclusions: Set<string>;
  readonly #flattened: Field[];
  /** By field id: its column, or null if it is excluded. */
  readonly #columnOfField: (DimensionColumn | null | undefined)[] = [];

  constructor({ dimensions, metrics, stateFields }: DataSchema, record: InputRecord, flattened: Field[]) {
    this.#record = record;
    this.#flattened = flattened;
    this.#dimensions = dimensions;
    this.#discovery = dimensions.discovery;
    this.#exclusions = new Set(dimensions.exclusions);
    this.#declared = dimensions.declared.map((dimension) => this.#column(dimension));
    this.#byRow = this.#declared;
    this.#metrics = metrics.map((metric) => metricColumn(metric, record, stateFields));
  }

  /** An estimate that leaves out text, which cannot exceed the input. */
  get bytes(): number {
    return (
      this.rows * 9 * (1 + this.#declared.length + this.discovered.length + this.#metrics.length) + this.#stateBytes
    );
  }

  get wordCounts(): WordCount[] {
    return [...this.#declared, ...this.discovered]
      .map(({ field }) => ({ column: field.name, nulls: field.nullWords, notFinite: field.nonFiniteWords }))
      .filter(({ nulls, notFinite }) => nulls + notFinite > 0);
  }

  #column(dimension: Dimension): DimensionColumn {
    const field = this.#record.slot(dimension.name);
    return {
      dimension,
      field,
      write: dimensionWriter(dimension, field),
      subcolumns: new SubcolumnBuilders(),
      whole: null,
    };
  }

  /**
   * Takes whole columns for the fields that no step reads row by row. Call it after every step has asked for its
   * fields.
   */
  takeColumnsFrom(columnar: ColumnReader): void {
    this.#columnar = columnar;
    this.#inputRows = new Uint32Array(columnar.rows);
    for (const column of this.#declared) this.#readAsColumn(column, columnar);
    this.#byRow = this.#declared.filter(({ whole }) => !whole);
    const declared = new Set(this.#declared.map(({ field }) => field));
    for (const field of columnar.fields) {
      const mayBeDiscovered = this.#discovery !== null && !this.#exclusions.has(field.name);
      if (!field.isUsed && !declared.has(field) && !mayBeDiscovered) columnar.skipField(field);
    }
  }

  #readAsColumn(column: DimensionColumn, columnar: ColumnReader): void {
    const { field, dimension } = column;
    const subcolumns = field.isUsed ? undefined : columnar.subcolumnsOf(field);
    const written = subcolumns && convertColumn(dimension, subcolumns);
    if (!written) return;
    column.whole = asBatchColumns(field.name, written);
    columnar.skipField(field);
  }

  /** Adds the record's row, or throws and adds nothing. Its first `discoverable` fields may become dimensions. */
  add(time: number, discoverable: number): void {
    const row = this.rows;
    const known = this.discovered.length;
    try {
      for (const field of this.#flattened) if (this.#discovery) this.#discover(field);
      for (let i = 0; i < discoverable && this.#discovery; i++) {
        const field = this.#record.present[i]!;
        if (this.#flattened.length > 0 && this.#flattened.includes(field)) continue;
        if (this.#discovery === "auto" || (field.kind > NULL && !isNested(field))) this.#discover(field);
        else if (field.kind > NULL && !this.#exclusions.has(field.name)) this.skipped.add(field.name);
      }
      for (const column of this.#byRow) this.#write(column);
      for (const metric of this.#metrics) this.#writeMetric(metric);
    } catch (error) {
      for (const { field } of this.discovered.splice(known)) this.#columnOfField[field.id] = undefined;
      for (const { subcolumns } of [...this.#declared, ...this.discovered]) subcolumns.unset(row);
      for (const metric of this.#metrics) metric.unset(row);
      throw error;
    }
    this.#times.setInteger(this.rows++, time);
    if (this.#columnar === null) return;
    this.#inputRows[row] = this.#columnar.row;
    for (let i = known; i < this.discovered.length; i++) this.#readAsColumn(this.discovered[i]!, this.#columnar);
  }

  #discover(field: Field): void {
    let column = this.#columnOfField[field.id];
    if (column === undefined) {
      column = this.#exclusions.has(field.name)
        ? null
        : this.#column(discoveredDimension(this.#dimensions, field.name));
      if (column && field.name === "")
        throw invalidInput('a field has an empty name; to leave it out, put "" in dimensionExclusions');
      if (column && this.discovered.length >= this.#dimensions.maxUnknown) this.#requireRoomFor(field);
      if (column) this.discovered.push(column);
      this.#columnOfField[field.id] = column;
    }
    if (column) this.#write(column);
  }

  #requireRoomFor({ name }: Field): void {
    const { known, maxUnknown } = this.#dimensions;
    if (known.has(name) || this.discovered.filter(({ field }) => !known.has(field.name)).length < maxUnknown) return;
    throw tooManyDimensions();
  }

  #write({ field, write, subcolumns }: DimensionColumn): void {
    try {
      if (field.kind > NULL) write(subcolumns, this.rows, field);
    } catch (error) {
      throw withFieldName("field", field.name, error);
    }
  }

  #writeMetric(metric: MetricColumn): void {
    try {
      this.#stateBytes += metric.write(this.rows);
    } catch (error) {
      throw withFieldName("metric", metric.name, error);
    }
  }

  #subcolumnsOf({ field, subcolumns, whole }: DimensionColumn, rows: number): BatchColumn[] {
    if (!whole) return subcolumns.finish(field.name, rows);
    const all = { rows: this.#columnar!.rows, columns: whole };
    return rows === all.rows ? whole : takeRows(all, this.#inputRows.subarray(0, rows)).columns;
  }

  /** Hands over the rows so far as `__time`, subcolumns and metrics' states, and starts again. */
  finish(): Batch {
    const { rows } = this;
    const times = this.#times;
    [this.rows, this.#stateBytes, this.#times] = [0, 0, new NumberBuilder()];
    const subcolumns = [...this.#declared, ...this.discovered].flatMap((column) => this.#subcolumnsOf(column, rows));
    return {
      rows,
      columns: [
        { name: TIME_COLUMN, type: "LONG", multiValue: false, data: times.finish(rows, "long") },
        // A subcolumn that only dropped rows have used must not count towards a type.
        ...subcolumns.filter(({ data }) => hasValues(data)),
        ...this.#metrics.map((metric) => metric.finish(rows)),
      ],
    };
  }
}
