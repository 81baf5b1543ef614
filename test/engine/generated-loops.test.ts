// Generated loops against the row interpreter, on a table whose blocks have every encoding and width, with and without
// nulls. THAW_TEST_SEED draws other rows and queries, and THAW_TEST_RUNS multiplies how many.
import { afterAll, beforeAll, expect, test } from "vitest";
import { LONG_MAX, LONG_MIN } from "../../src/core/values.ts";
import { drawing } from "../cursor/draw-expressions.ts";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

const SEED = Number(process.env.THAW_TEST_SEED ?? 1);
const QUERIES = 60 * Number(process.env.THAW_TEST_RUNS ?? 1);
const BLOCK_ROWS = 304;
// The last block is short, and no multiple of the rows that a loop takes at a time.
const ROWS = 30 * BLOCK_ROWS + 7;

const { below, pick, random } = drawing(SEED);

/** Offsets of 0, 1, 2, 4 and 8 bytes. Each reaches both ends of its width. */
const SPANS = [0, 255, 65_535, 2 ** 32 - 1, 2 ** 36];
const offset = (block: number) => pick([0, 1, random(), random()]) * SPANS[block % SPANS.length]!;
const whole = (block: number) => Math.round(offset(block)) - 100;

const DOUBLES = [
  (block) => whole(block),
  (block) => whole(block) / 100,
  () => random() * 1000 - 500,
  () => pick([0, -0, 0.5, 2.5, -2.675, 2 ** 53]),
];

const COLUMNS = {
  long: ["long", (block) => whole(block)],
  narrow: ["long", () => below(6) - 2],
  edge: ["long", (block) => pick([LONG_MIN, LONG_MAX, LONG_MAX - 200n, -1n, 0n, 2n ** 53n + 1n].slice(block % 6))],
  double: ["double", (block) => DOUBLES[block % DOUBLES.length]!(block)],
  odd: ["double", () => pick([NaN, Infinity, -Infinity, -0, 5e-324, 1e300, 2 ** 63, 1])],
  float: ["float", () => pick([0.1, -0, 16_777_216, random()])],
  few: ["string", () => pick(["a", "b", "7"])],
  many: ["string", (block) => `v${below(1 + 40 * block)}`],
} as const;

function rowAt(n: number) {
  const block = Math.floor(n / BLOCK_ROWS);
  const isNull = (name: string) => name !== "narrow" && (block === 28 || (block % 3 === 1 && below(4) === 0));
  const cells = Object.entries(COLUMNS).map(([name, [, value]]) => [name, isNull(name) ? null : value(block)]);
  return { __time: n * 100, ...Object.fromEntries(cells) };
}

function number(depth: number): string {
  const leaves = ["long", "long", "narrow", "narrow", "edge", "double", "odd", "float", "3", "-1", "0.25", "null"];
  if (depth === 0) return pick([...leaves, "strlen(few)"]);
  const [a, b] = [() => number(below(depth)), () => number(below(depth))];
  return pick([
    () => `(${a()} ${pick(["+", "-", "*", "/", "%"])} ${b()})`,
    () => `${pick(["greatest", "least", "nvl", "safe_divide", "bitwiseXor"])}(${a()}, ${b()})`,
    () => `${pick(["abs", "floor", "round", "-"])}(${a()})`,
    () => `cast(${a()}, '${pick(["LONG", "DOUBLE"])}')`,
    () => `case_searched(${truth(depth - 1)}, ${a()}, ${truth(depth - 1)}, ${b()}, narrow)`,
  ])();
}

const truth = (depth: number): string =>
  pick([
    () => `(${number(depth)} ${pick(["<", "<=", "==", "!=", ">"])} ${number(0)})`,
    () => `(few == '${pick(["a", "7"])}')`,
    () => `isnull(${number(depth)})`,
    () => `(notnull(long) ${pick(["&&", "||"])} like(many, '%1%'))`,
  ])();

const filter = () =>
  pick([
    () => ({
      type: "range",
      column: pick(["long", "double", "edge"]),
      matchValueType: "LONG",
      lower: below(300) - 150,
    }),
    () => ({ type: "equals", column: "narrow", matchValueType: "LONG", matchValue: below(3) }),
    () => ({ type: "in", dimension: "few", values: ["a", pick(["7", null])] }),
    () => ({ type: "not", field: { type: "null", column: pick(["long", "odd", "many"]) } }),
    () => ({ type: "or", fields: [filter(), filter()] }),
  ])();

function drawQuery() {
  const input = () => number(below(3));
  // Terms of one sign make a sum's overflow, and its rounding, independent of the order in which they are added.
  const aggregators = [
    () => ({ type: "count" }),
    () => ({ type: "longSum", ...pick([{ fieldName: pick(["long", "narrow"]) }, { expression: `abs(${input()})` }]) }),
    () => ({ type: "doubleSum", ...pick([{ fieldName: "double" }, { expression: `abs(${input()})` }]) }),
    () => ({ type: pick(["longMin", "longMax", "doubleMin", "doubleMax"]), expression: input() }),
  ];
  const aggregations = Array.from({ length: pick([1, 2, 3, 20]) }, (_, i) => {
    const aggregator = { name: `a${i}`, ...pick(aggregators)() };
    return below(3) ? aggregator : { type: "filtered", filter: filter(), aggregator };
  });
  const keys = [
    "few",
    "many",
    "label",
    "shouted",
    ...["narrow", "long", "edge"].map((dimension) => ({ type: "default", dimension, outputType: "LONG" })),
  ];
  return {
    queryType: "groupBy",
    dataSource: "encodings",
    intervals: ["1970/1971"],
    granularity: pick(["all", "all", "minute"]),
    virtualColumns: Object.entries({ label: `if(${truth(0)}, 'yes', 'no')`, shouted: "upper(few)" }).map(
      ([name, expression]) => ({ type: "expression", name, expression }),
    ),
    filter: below(2) ? filter() : undefined,
    dimensions: [...new Set(Array.from({ length: pick([0, 0, 1, 1, 2, 3]) }, () => pick(keys)))],
    aggregations,
  };
}

let thaw;
beforeAll(async () => {
  thaw = await openThaw();
  await ingestRows(thaw, {
    dataSource: "encodings",
    rows: Array.from({ length: ROWS }, (_, n) => rowAt(n)),
    dimensionsSpec: { dimensions: Object.entries(COLUMNS).map(([name, [type]]) => ({ name, type })) },
    tuningConfig: { blockRows: BLOCK_ROWS },
  });
});
afterAll(() => thaw.close());

const rowsOf = (native: object, vectorize: boolean) =>
  query(thaw, { ...native, context: { vectorize } }).then(
    ({ rows }) => rows.map(({ timestamp, event }) => ({ timestamp, ...event })),
    (error) => (error.code === "invalidInput" ? "fails" : Promise.reject(error)),
  );

const isClose = (a: unknown, b: unknown) =>
  typeof a === "number" && typeof b === "number" && Math.abs(a - b) <= 1e-11 * Math.abs(b) + 1e-6;

test("random groupings give the row interpreter's answers", { timeout: QUERIES * 2000 }, async () => {
  let answered = 0;
  for (let run = 0; run < QUERIES; run++) {
    const native = drawQuery();
    const [expected, found] = await Promise.all([rowsOf(native, false), rowsOf(native, true)]);
    if (expected !== "fails" && found !== "fails") {
      answered++;
      const sums = native.aggregations
        .map((own: any) => own.aggregator ?? own)
        .filter(({ type }) => type === "doubleSum");
      for (const [index, row] of found.entries())
        for (const { name } of sums) if (isClose(row[name], expected[index]?.[name])) row[name] = expected[index][name];
    }
    expect(found, `THAW_TEST_SEED=${SEED}: ${JSON.stringify(native)}`).toEqual(expected);
  }
  expect(answered).toBeGreaterThan(QUERIES / 3);
});
