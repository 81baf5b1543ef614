// What the planner is given, and what it gives back.
import type { Granularity } from "../core/granularity.ts";
import type { Interval } from "../core/interval.ts";
import type { ColumnSchema } from "../core/types.ts";
import type { Value } from "../core/values.ts";
import type { QueryContext } from "../plan/context.ts";
import type { SqlColumn } from "../plan/response.ts";
import type { Stage } from "../plan/stage.ts";
import type { LookupTables } from "../expression/lookups.ts";
import type { ExternalInput, TableColumn } from "../plan/table.ts";

/** A metadata table has `rows`, which are listed only if a query reads it. Any other is a datasource or a lookup. */
export type SqlTable = { columns: TableColumn[]; rows?: () => Value[][]; rowCount?: number };

export type SqlEnvironment = {
  parameters: { type: string; value: unknown }[];
  context: Record<string, unknown>;
  /** Gives the same time at every call. */
  now: () => number;
  schemas: string[];
  tableNames: (schema: string) => string[];
  findTable(schema: string, name: string): SqlTable | undefined;
  /** Throws if the source or the format is malformed. Without it, the statement may read no files. */
  checkExternal?: (external: ExternalInput) => void;
};

/** How stored rows merge: the JSON of each metric's aggregator, and of the granularity of their times. */
export type Rollup = { aggregators: Record<string, unknown>[]; queryGranularity: unknown };

export type InsertPlan = {
  kind: "INSERT" | "REPLACE";
  dataSource: string;
  /** One for each output of the last stage. The first is `__time`. */
  columns: ColumnSchema[];
  /** The columns that are a bare NULL. */
  untyped: string[];
  granularity: Granularity;
  /** Null for INSERT. */
  replaces: Interval[] | null;
  order: string[];
  rollup: Rollup | null;
  rowsPerSegment: number | undefined;
  failOnEmptyInsert: boolean | undefined;
  allowTypeChanges: boolean;
};

export type SqlPlan = {
  /** What is to be done with the rows, if they are not returned. */
  write?: InsertPlan | { kind: "DELETE"; dataSource: string };
  columns: SqlColumn[];
  /** The request's context, after SET. */
  context: Record<string, unknown>;
  queryContext: QueryContext;
  /** The lookups that its stages need. Given their entries, `stages` turns filters on their values into ones on keys. */
  lookups: Iterable<string>;
  /** Yields each subquery whose rows it must be given, and returns the stage whose outputs are the answer's columns. */
  stages(lookups?: LookupTables): Generator<Stage<"rows" | "aggregate">, Stage<"rows" | "aggregate">, Value[][]>;
  /** An error that a stage raised, with the place in the statement that it comes from, where that is known. */
  locate(error: unknown): unknown;
};

export type Routine = { name: string; isAggregator: boolean; signatures: string };
