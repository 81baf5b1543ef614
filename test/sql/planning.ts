// Planning alone, over a table that has columns and no rows.
import type { ColumnType } from "../../src/core/types.ts";
import { planSql } from "../../src/sql/index.ts";
import type { SqlEnvironment, SqlPlan } from "../../src/sql/plan-types.ts";

const COLUMNS: Record<string, ColumnType> = {
  __time: "LONG",
  shop: "STRING",
  qty: "LONG",
  price: "DOUBLE",
  ratio: "FLOAT",
  tags: "STRING",
  sizes: "ARRAY<LONG>",
  doc: "COMPLEX<json>",
  users: "COMPLEX<HLLSketch>",
  v0: "LONG",
};

const TABLES = ["orders", "returns"];

export function plan(sql: string, more: Partial<SqlEnvironment> = {}): SqlPlan {
  const columns = Object.entries(COLUMNS).map(([name, type]) => ({ name, type, multiValue: name === "tags" }));
  return planSql(sql, {
    parameters: [],
    context: {},
    now: () => Date.UTC(2024, 5, 15, 12),
    schemas: ["druid"],
    tableNames: () => TABLES,
    findTable: (schema, name) =>
      schema === "druid" && TABLES.includes(name)
        ? {
            columns: columns.map((column) => (column.name === "__time" ? { ...column, sqlType: "TIMESTAMP" } : column)),
          }
        : undefined,
    ...more,
  });
}

/** Plans to the end, as if every subquery gave no rows. */
export function lastStage(sql: string, more?: Partial<SqlEnvironment>) {
  const steps = plan(sql, more).stages();
  let step = steps.next();
  while (!step.done) step = steps.next([]);
  return step.value;
}

/** The cells that EXPLAIN gives. */
export function explain(sql: string, context: Record<string, unknown> = {}): any[] {
  const { source } = lastStage(`EXPLAIN PLAN FOR ${sql}`, { context }) as any;
  return source.rows[0].map((cell) => JSON.parse(cell));
}

/** The JSON of the last native query. */
export const nativeJson = (sql: string, context?: Record<string, unknown>): any =>
  explain(sql, context)[0].at(-1).query;
