// Drawn queries that are large enough for the shortcuts of filtering, grouping and sorting. Expected rows are worked out here.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { drawing } from "../cursor/draw-expressions.ts";
import { ingestRows, openThaw } from "../support/thaw.ts";

const { below, pick } = drawing(Number(process.env.THAW_TEST_SEED ?? 1));
const DAY = 86_400_000;
const orNull = (oneIn, value) => (below(oneIn) === 0 ? null : value);
const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));

// Each column's offsets have another width. Doubles are eighths, whose sums are exact in any order.
const ROWS = listOf(45_003, (id) => ({
  __time: (id % 3) * DAY + id * 1000,
  id,
  steady: Math.floor(id / 20_000),
  tiny: below(200) - 100,
  short: orNull(9, below(60_000) - 500),
  int: below(4e9) - 2e9,
  long: orNull(7, below(40_000) * 1_000_000_007),
  eighths: orNull(5, (below(80_000) - 9000) / 8),
  shop: orNull(4, `shop-${below(30)}`),
  kind: pick(["a", "bb", "é"]),
  // The first day's blocks have no null.
  name:
    id % 3 > 0 && below(40) === 0 ? null : `${pick(["v", "Gäst", "a-rather-long-prefix-"])}${below(9000).toString(7)}`,
  // Nearly unique, so each block has a dictionary of its own.
  token: `t${(id * 7919) % 44_001}`,
}));
const NUMBERS = ["steady", "tiny", "short", "int", "long", "eighths"];

let thaw;
beforeAll(async () => {
  thaw = await openThaw({ processing: { threads: 2 } });
  const typeOf = (name) => (name === "eighths" ? "double" : [...NUMBERS, "id"].includes(name) ? "long" : "string");
  const dimensions = Object.keys(ROWS[0]).flatMap((name) => (name === "__time" ? [] : { name, type: typeOf(name) }));
  // No block is a whole number of vectors, nor of 64-bit words.
  await ingestRows(thaw, {
    dataSource: "t",
    rows: ROWS,
    dimensionsSpec: { dimensions },
    tuningConfig: { blockRows: 6160 },
  });
});
afterAll(() => thaw.close());

async function sql(text, context = {}) {
  const job = thaw.submit({ type: "sql", query: text, context });
  return (await job.result).map((row) => Object.values(row));
}

const compare = (a, b) => (a === b ? 0 : a === null || (b !== null && a < b) ? -1 : 1);
const sumOf = (values) => (values.length > 0 ? values.reduce((a, b) => a + b) : null);
const present = (rows, column) => rows.map((row) => row[column]).filter((value) => value !== null);
const someValue = (column) => pick(ROWS)[column] ?? someValue(column);
const literal = (value) => (typeof value === "string" ? `'${value}'` : String(value));

/** A condition is its SQL and its test, which gives null for unknown. */
const ofValue = (column, text, holds) => [
  `"${column}" ${text}`,
  (row) => (row[column] === null ? null : holds(row[column])),
];
const CONDITIONS = [
  (column) => {
    const [low, high] = [someValue(column), someValue(column)].sort(compare);
    return ofValue(column, `BETWEEN ${literal(low)} AND ${literal(high)}`, (value) => value >= low && value <= high);
  },
  (column) => {
    const values = new Set(listOf(pick([1, 3, 12, 300]), () => someValue(column)));
    return ofValue(column, `IN (${[...values].map(literal).join(", ")})`, (value) => values.has(value));
  },
  (column) => [`"${column}" IS NULL`, (row) => row[column] === null],
  () => {
    const column = pick(["name", "token"]);
    const text = someValue(column);
    const start = below(text.length);
    const piece = text.slice(start, start + 1 + below(18)).replace(/./g, (char) => (below(6) === 0 ? "_" : char));
    const pattern = pick([`%${piece}%`, `${piece}%`, `%${piece}`, `%${piece}%1%`, piece]);
    const expression = new RegExp(`^${pattern.replaceAll("%", ".*").replaceAll("_", ".")}$`);
    return ofValue(column, `LIKE '${pattern}'`, (value) => expression.test(value));
  },
];

function drawCondition() {
  const [text, holds] = pick(CONDITIONS)(pick([...NUMBERS, "shop", "name", "token"]));
  return below(3) > 0 ? [text, holds] : [`NOT (${String(text)})`, (row) => (holds(row) === null ? null : !holds(row))];
}

function drawFilter(conditions) {
  const drawn = listOf(conditions, drawCondition);
  const where = drawn.map(([text]) => `(${text})`).join(" AND ") || "TRUE";
  return { where, rows: ROWS.filter((row) => drawn.every(([, holds]) => holds(row))) };
}

test("filters keep the right rows, at every width and density", async () => {
  for (let run = 0; run < 150; run++) {
    const { where, rows } = drawFilter(1 + below(3));
    const answer = await sql(`SELECT COUNT(*), SUM(id), SUM("int"), SUM(eighths) FROM t WHERE ${where}`);
    const sums = ["id", "int", "eighths"].map((column) => sumOf(present(rows, column)));
    expect(answer, where).toEqual([[rows.length, ...sums]]);
  }
});

const KEYS = [
  ...["tiny", "long", "eighths", "shop", "name", "token"].map((column) => [`"${column}"`, (row) => row[column]]),
  ["TIMESTAMP_TO_MILLIS(FLOOR(__time TO MINUTE))", (row) => row.__time - (row.__time % 60_000)],
  ["shop || '/' || kind", ({ shop, kind }) => shop && `${shop}/${kind}`],
  ["UPPER(SUBSTRING(name, 1, 3))", ({ name }) => name && name.slice(0, 3).toUpperCase()],
  ["LENGTH(shop)", ({ shop }) => shop && shop.length],
  ["LOWER(name)", ({ name }) => name && name.toLowerCase()],
  [`'#' || CAST(tiny AS VARCHAR)`, ({ tiny }) => `#${tiny}`],
];
const extreme = (values, sign) => values.reduce((a, b) => (a === null || sign * (b - a) > 0 ? b : a), null);
const ofKind = (rows) => rows.filter(({ kind }) => kind === "bb");
const AGGREGATES = [
  ["COUNT(*)", (rows) => rows.length],
  [`COUNT("short")`, (rows) => present(rows, "short").length],
  [`SUM("short")`, (rows) => sumOf(present(rows, "short"))],
  ["SUM(eighths)", (rows) => sumOf(present(rows, "eighths"))],
  [`SUM(eighths) FILTER (WHERE kind = 'bb')`, (rows) => sumOf(present(ofKind(rows), "eighths"))],
  [`SUM("int") FILTER (WHERE kind = 'bb')`, (rows) => sumOf(present(ofKind(rows), "int"))],
  [`SUM(CAST("short" AS DOUBLE))`, (rows) => sumOf(present(rows, "short"))],
  [`SUM(3 - "int" / 4.0)`, (rows) => sumOf(rows.map(({ int }) => 3 - int / 4))],
  [`SUM(7 * tiny + 1)`, (rows) => sumOf(rows.map(({ tiny }) => 7 * tiny + 1))],
  [`MIN("long")`, (rows) => extreme(present(rows, "long"), -1)],
  ["MAX(eighths)", (rows) => extreme(present(rows, "eighths"), 1)],
  ["COUNT(DISTINCT kind)", (rows) => new Set(present(rows, "kind")).size],
];

// With little memory a grouping gives up sooner, and its partials are divided.
describe.each([
  { memory: "ample", context: {} },
  { memory: "scarce", context: { maxQueryMemory: 2 ** 21 } },
])("with $memory memory", ({ context }) => {
  test("groups have the right keys and states", async () => {
    for (let run = 0; run < 24; run++) {
      const keys = [...new Set([KEYS[run % KEYS.length], ...listOf(below(3), () => pick(KEYS))])];
      const aggregates = listOf(1 + below(3), () => pick(AGGREGATES));
      const { where, rows } = drawFilter(below(2));
      const groups = new Map();
      for (const row of rows) {
        const key = JSON.stringify(keys.map(([, of]) => of(row)));
        (groups.get(key) ?? groups.set(key, []).get(key)).push(row);
      }
      const wanted = [...groups].map(([key, own]) => [...JSON.parse(key), ...aggregates.map(([, of]) => of(own))]);
      const outputs = [...keys, ...aggregates].map(([text]) => text).join(", ");
      const text = `SELECT ${outputs} FROM t WHERE ${where} GROUP BY ${keys.map((_, at) => at + 1).join(", ")}`;
      const [got, expected] = [await sql(text, context), wanted].map((all) =>
        all.map((row) => JSON.stringify(row)).sort(),
      );
      const at = expected.findIndex((row, index) => row !== got[index]);
      expect([got.length, got[at]], text).toEqual([expected.length, expected[at]]);
    }
  });
});

test("the first rows in an order are found among several segments", async () => {
  for (let run = 0; run < 40; run++) {
    const [column, sign, limit] = [pick(NUMBERS), pick([1, -1]), pick([1, 7, 300])];
    const { where, rows } = drawFilter(below(2));
    const order = `"${column}" ${sign > 0 ? "ASC NULLS FIRST" : "DESC NULLS LAST"}, id`;
    const text = `SELECT id FROM t WHERE ${where} ORDER BY ${order} LIMIT ${limit}`;
    const sorted = rows.toSorted((a, b) => sign * compare(a[column], b[column]) || a.id - b.id);
    expect(await sql(text), text).toEqual(sorted.slice(0, limit).map(({ id }) => [id]));
  }
});
