// Correlated subqueries in the places where they are hard to plan. Every expected value is worked out by hand.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Thaw } from "../../src/index.ts";
import { ingestRows, openThaw } from "../support/thaw.ts";

// Customer 1 has two orders, 2 and 3 have one, and 4 has none.
const WITH_ORDERS = "WITH o(id, customer, qty) AS (VALUES (10, 1, 2), (11, 1, 0), (12, 2, 3), (13, 3, 6))\n";
const ORDER = "(SELECT o.id FROM o WHERE customer = c.id)";
const ORDERS = "(SELECT COUNT(*) FROM o WHERE customer = c.id)";

let thaw: Thaw;

beforeAll(async () => {
  thaw = await openThaw();
  const rows = [["a", "b"], ["b"], [], ["c", "d"]].map((tags, at) => ({ __time: at, id: at + 1, tags }));
  const dimensionsSpec = { dimensions: [{ type: "long", name: "id" }, "tags"] };
  await ingestRows(thaw, { dataSource: "c", rows, dimensionsSpec });
});
afterAll(() => thaw.close());

/** Each case gives the cells of its result, row after row. */
function answers(cases: [string, unknown[]][]): void {
  test.each(cases)("%s", async (sql, expected) => {
    for (const optimizePlan of [true, false]) {
      const rows = await thaw.sql(WITH_ORDERS + sql, [], { context: { optimizePlan } });
      expect(rows.flatMap((row) => Object.values(row))).toEqual(expected);
    }
  });
}

const byCustomer = (item: string): string => `SELECT ${item} FROM c ORDER BY c.id`;
const byOrder = (item: string): string => `SELECT ${item} FROM o ORDER BY o.id`;

describe("a subquery skips the rows that do not ask for it", () => {
  answers([
    [byCustomer(`CASE WHEN id > 1 THEN ${ORDER} END`), [null, 12, 13, null]],
    [byCustomer(`CASE id WHEN 1 THEN 0 ELSE ${ORDER} END`), [0, 12, 13, null]],
    [byCustomer(`CASE WHEN ${ORDERS} = 1 THEN ${ORDER} ELSE -1 END`), [-1, 12, 13, -1]],
    [byCustomer(`NULLIF(CASE WHEN id > 1 THEN ${ORDER} END, 12)`), [null, null, 13, null]],
    [byCustomer(`CASE WHEN id > 1 THEN ${ORDER} END IN (SELECT 12)`), [null, true, false, null]],
    [byCustomer(`COALESCE(CASE WHEN id = 1 THEN 0 END, ${ORDER})`), [0, 12, 13, null]],
    [byCustomer(`SUM(CASE WHEN id > 1 THEN ${ORDER} END) OVER ()`), [25, 25, 25, 25]],
    [byCustomer("CASE WHEN id > 1 THEN (SELECT DISTINCT qty FROM o WHERE customer = c.id) END"), [null, 3, 6, null]],
    [`SELECT SUM(CASE WHEN id > 1 THEN ${ORDER} END), MAX(${ORDER}) FILTER (WHERE id = 2) FROM c`, [25, 12]],
    [`SELECT SUM(${ORDERS}) FILTER (WHERE id = 1), SUM(${ORDERS}) FROM c`, [2, 4]],
    [
      `SELECT qty FROM c LEFT JOIN o p ON p.id = CASE WHEN c.id > 1 THEN ${ORDER} END ORDER BY c.id`,
      [null, 3, 6, null],
    ],
    [byOrder("CASE WHEN qty > 0 THEN (SELECT SUM(c.id * 6 / qty) FROM c) END"), [30, null, 20, 10]],
    [byOrder("CASE WHEN qty > 0 THEN (SELECT COUNT(*) / qty FROM c) END"), [2, null, 1, 0]],
    [byOrder("CASE WHEN qty > 0 THEN EXISTS (SELECT 1 FROM c WHERE c.id = 12 / qty) END"), [false, null, true, true]],
    [
      byOrder("CASE WHEN qty > 0 THEN 6 / qty IN (SELECT id FROM c WHERE id <= customer) END"),
      [false, null, true, true],
    ],
  ]);

  test("but fails, at its place, for a row that does", () =>
    expect(thaw.sql(WITH_ORDERS + byCustomer(`CASE WHEN id < 3 THEN ${ORDER} END`))).rejects.toThrow(
      "line 2, column 31: a subquery that is used as a value gave more than one row",
    ));
});

describe("a multi-value string of the outer query", () =>
  answers([
    [
      "SELECT id FROM c WHERE EXISTS (SELECT 1 FROM UNNEST(MV_TO_ARRAY(tags)) t(tag) WHERE tag = 'b') ORDER BY 1",
      [1, 2],
    ],
    [byCustomer("(SELECT COUNT(*) FROM o WHERE customer >= c.id AND tags = 'b')"), [4, 2, 0, 0]],
    [
      "SELECT tag FROM c LEFT JOIN UNNEST(MV_TO_ARRAY(tags)) t(tag) ON tag > 'a' ORDER BY id, tag",
      ["b", "b", null, "c", "d"],
    ],
    [`SELECT SUM(${ORDERS}) FILTER (WHERE tags = 'b') FROM c`, [3]],
    [`SELECT SUM(${ORDERS}) FILTER (WHERE STRING_TO_MV(id || ',x', ',') = 'x') FROM c`, [4]],
    [
      byCustomer("CASE WHEN id < 4 THEN EXISTS (SELECT 1 FROM o WHERE customer = c.id AND tags = 'b') END"),
      [true, true, false, null],
    ],
  ]));

describe("a subquery in the ON of an outer join may read both sides", () =>
  answers([
    [
      "SELECT p.id FROM c LEFT JOIN o p ON p.id IN (SELECT MAX(id) FROM o WHERE customer = c.id) ORDER BY c.id",
      [11, 12, 13, null],
    ],
    [
      `SELECT p.id FROM o p RIGHT JOIN c ON p.customer = c.id
        AND NOT EXISTS (SELECT 1 FROM o WHERE customer = c.id AND qty > p.qty) ORDER BY c.id`,
      [10, 12, 13, null],
    ],
  ]));

describe("keys and rows of values", () =>
  answers([
    [`SELECT ${ORDERS}, COUNT(*) FROM c GROUP BY ${ORDERS} ORDER BY 1`, [0, 1, 1, 2, 2, 1]],
    [`SELECT EXISTS ${ORDER}, COUNT(*) FROM c GROUP BY ALL ORDER BY 1`, [false, 1, true, 3]],
    ["SELECT 2024, customer, COUNT(*) FROM o WHERE customer = 1 GROUP BY ALL", [2024, 1, 2]],
    ["SELECT 'none', COUNT(*) FROM o WHERE qty < 0 GROUP BY ALL", ["none", 0]],
    ["SELECT 7 FROM o GROUP BY ALL", [7]],
    [byOrder("(customer, qty) = (1, 2)"), [true, false, false, false]],
    [byOrder("(customer, NULL) <> (1, 2)"), [null, null, true, true]],
  ]));

test.each([
  ["SELECT id FROM c ANTI JOIN c d USING (id)", "line 1, column 18: there is no ANTI JOIN; use WHERE NOT EXISTS"],
  ["SELECT 1 FROM c LEFT SEMI JOIN c d ON TRUE", "line 1, column 22: there is no SEMI JOIN; use WHERE EXISTS"],
  ["SELECT 1 FROM c JOIN c d USING (id, id)", 'line 1, column 37: USING names "id" twice'],
  ["WITH a AS (SELECT 1), a AS (SELECT 2) SELECT * FROM a", 'line 1, column 23: WITH names "a" twice'],
  ["SELECT 1 FROM c WINDOW w AS (), w AS (ORDER BY id)", 'line 1, column 33: WINDOW names "w" twice'],
  ["SELECT id + 1 total, RANK() OVER (ORDER BY total) FROM c", '"total" not found'],
  ["SELECT (1, 2) = (1, 2, 3)", "= compares 2 values with 3"],
])("%s is refused", (sql, message) => expect(thaw.sql(sql)).rejects.toThrow(message));
