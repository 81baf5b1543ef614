// The rules, by the plans that they give. `orders` has a million rows, `shops` a thousand and `regions` ten.
import { expect, test } from "vitest";
import { DEFAULT_CONTEXT } from "../../src/plan/context.ts";
import { optimize } from "../../src/plan/rules/index.ts";
import { readOptions } from "../../src/sql/options.ts";
import { Planner } from "../../src/sql/plan/planner.ts";
import { queryOf } from "../../src/sql/plan/relation.ts";
import { parseStatement } from "../../src/sql/syntax/statements.ts";
import { printPlan } from "./print.ts";

const TABLES = {
  orders: [1_000_000, "__time", "shop", "qty", "list"],
  returns: [1_000_000, "__time", "shop", "qty", "list"],
  shops: [1000, "id", "region", "size"],
  regions: [10, "code", "tax"],
};

/** Without the ids' numbers and quotes. */
function planOf(sql: string): string {
  const findTable = (_schema: string, table: string): any => {
    const [rowCount, ...names] = TABLES[table];
    return {
      rowCount,
      columns: names.map((name) => ({ name, type: name === "list" ? "ARRAY<LONG>" : "LONG", multiValue: false })),
    };
  };
  const environment: any = {
    parameters: [],
    context: {},
    now: () => 0,
    schemas: ["druid"],
    tableNames: () => [],
    findTable,
  };
  const relation = new Planner(environment, readOptions({}, 0)).plan((parseStatement(sql) as any).query);
  return printPlan(optimize(queryOf(relation), DEFAULT_CONTEXT).plan).replace(/#\d+|"/g, "");
}

test.each([
  {
    rule: "a filter goes below a grouping by its key, and unread aggregates go",
    sql: "SELECT shop FROM (SELECT shop, SUM(qty) FROM orders GROUP BY 1) WHERE shop = 7",
    plan: ["aggregate key = shop", "  filter shop == 7", "    scan orders, shop"],
  },
  {
    rule: "a filter stays above a limit",
    sql: "SELECT qty FROM (SELECT qty FROM orders LIMIT 5) WHERE qty > 1",
    plan: ["filter qty > 1", "  limit 5", "    scan orders, qty"],
  },
  {
    rule: "a sort that nothing sees goes",
    sql: "SELECT SUM(qty) FROM (SELECT qty FROM orders ORDER BY shop)",
    plan: ["aggregate longSum = longSum(qty)", "  scan orders, qty"],
  },
  {
    rule: "tables that line up are one scan",
    sql: "SELECT qty FROM orders UNION ALL SELECT qty FROM returns",
    plan: ["project qty = qty", "  scan orders + returns, qty"],
  },
  { rule: "constants need no scan", sql: "SELECT 1 + 1", plan: ["values 1 rows, 0"] },
  {
    rule: "the small tables are joined first, and are the build side",
    sql: "SELECT qty FROM regions, orders, shops WHERE shop = id AND region = code AND tax = 0",
    plan: [
      "join inner, shop == id",
      "  scan orders, shop, qty",
      "  join inner, region == code",
      "    scan shops, id, region",
      "    filter tax == 0",
      "      scan regions, code, tax",
    ],
  },
  {
    rule: "an outer join whose padded rows are dropped is an inner one",
    sql: "SELECT qty FROM orders LEFT JOIN shops ON shop = id WHERE size > 3",
    plan: ["join inner, shop == id", "  scan orders, shop, qty", "  filter size > 3", "    scan shops, id, size"],
  },
  {
    rule: "an outer join keeps a condition on its kept side, and builds the smaller one",
    sql: "SELECT qty FROM shops LEFT JOIN orders ON shop = id AND size > 3 AND qty > 1",
    plan: [
      "join left, (shop == id) && (size > 3), builds left",
      "  scan shops, id, size",
      "  filter qty > 1",
      "    scan orders, shop, qty",
    ],
  },
  {
    rule: "a key is taken out of an OR, and each side gets what the OR implies",
    sql: "SELECT qty FROM orders, shops WHERE (shop = id AND qty = 1 AND size = 2) OR (shop = id AND qty = 3 AND size = 4)",
    plan: [
      "join inner, (shop == id) && (((qty == 1) && (size == 2)) || ((qty == 3) && (size == 4)))",
      "  filter (qty == 1) || (qty == 3)",
      "    scan orders, shop, qty",
      "  filter (size == 2) || (size == 4)",
      "    scan shops, id, size",
    ],
  },
  {
    rule: "NOT EXISTS is an anti join",
    sql: "SELECT qty FROM orders WHERE NOT EXISTS (SELECT 1 FROM shops WHERE id = shop)",
    plan: ["join anti, id == shop", "  scan orders, shop, qty", "  scan shops, id"],
  },
  {
    rule: "a condition on an element keeps other arrays from being unnested",
    sql: "SELECT qty FROM orders, UNNEST(list) AS u(e) WHERE e = 5 AND qty > 1",
    plan: [
      "filter element == 5",
      "  unnest element = list",
      "    filter (qty > 1) && array_overlap(list, ARRAY<LONG>[5])",
      "      scan orders, qty, list",
    ],
  },
  {
    rule: "a limit on a rank reaches the window",
    sql: "SELECT qty FROM orders QUALIFY RANK() OVER (PARTITION BY shop ORDER BY qty DESC) <= 3",
    plan: ["filter rank <= 3", "  window rank, per shop, qty descending, first 3", "    scan orders, shop, qty"],
  },
])("$rule", ({ sql, plan }) => expect(planOf(sql).split("\n")).toEqual(plan));
