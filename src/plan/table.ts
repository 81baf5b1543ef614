// What a planner knows of the tables that a query can name.
import { isTime, nativeType, type LogicalType } from "../core/logical-types.ts";
import type { ColumnSchema, LongSqlType } from "../core/types.ts";
import type { HashOptions } from "../expression/aggregators/sketches.ts";

export type TableColumn = ColumnSchema & {
  /** Some segments hold it in another type than the table's. */
  isDrifted?: boolean;
  /** Some segments lack it. */
  isSparse?: boolean;
  /** Some segments hold the states of an aggregator in it. */
  isMetric?: boolean;
  /** How its sketches were hashed. */
  hashOptions?: HashOptions;
};

/** The column that holds values of the type. */
export const storedColumn = (name: string, type: LogicalType): ColumnSchema => ({
  name,
  type: nativeType(type),
  multiValue: false,
  ...((type === "BOOLEAN" || isTime(type)) && { sqlType: type as LongSqlType }),
});

/** Files that a query reads, as an ingestion spec describes them. Times without an offset are in `timeZone`. */
export type ExternalInput = {
  inputSource: unknown;
  inputFormat: unknown;
  timeZone: string;
  maxParseExceptions: number;
};

/** The columns of datasources that are read as one. A datasource that does not exist has none. */
export type DescribeTables = (names: readonly string[]) => TableColumn[];
