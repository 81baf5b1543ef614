// However a table is stored and a query is run, the answer is that of the naive evaluator.
// THAW_TEST_SEED draws other data and queries, and THAW_TEST_RUNS sets how many queries of each kind a dataset gets.
import { readdirSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { QueryStats, Thaw } from "../../src/index.ts";
import { importsOf } from "../support/imports.ts";
import { openThaw, query as run } from "../support/thaw.ts";
import { drawDataset } from "./datasets.ts";
import { show } from "./difference.ts";
import { queriesOver, toNative } from "./draw-queries.ts";
import { EDGE_QUERIES } from "./edge-queries.ts";
import { judgeOf, mayOverflow } from "./judge.ts";
import { type StoredTable, storeInEveryLayout } from "./layouts.ts";
import type { Query } from "./naive/model.ts";

const SEED = Number(process.env.THAW_TEST_SEED ?? 1);
const RUNS = Number(process.env.THAW_TEST_RUNS ?? 6);

// To stay quick, the usual run deals each query's contexts out among the layouts. A longer one tries every pair.
const TRIES_EVERY_PAIR = process.env.THAW_TEST_RUNS !== undefined;

const DATASETS = [
  { name: "around 1970", from: "1969-12-30", until: "1970-01-02", rows: 300, runs: RUNS },
  { name: "as clocks go forward", from: "2021-03-13", until: "2021-03-16", rows: 240, runs: RUNS },
  { name: "large as clocks go back", from: "2021-10-29", until: "2021-11-09", rows: 6_000, runs: Math.ceil(RUNS / 2) },
];

const CONTEXTS: object[] = [
  {},
  { vectorize: false },
  { bitmapIndexes: "always" },
  { bitmapIndexes: "never" },
  { pruneBlocks: false },
  { noProjections: true },
  // Each table has room for a share of its rows, so that results are divided, spilled and sorted in ranges.
  { maxQueryMemory: "scarce" },
];

let thaw: Thaw;
const history: { context: object; stats: QueryStats; rows: number }[] = [];

beforeAll(async () => void (thaw = await openThaw()));
afterAll(() => thaw.close());

const scarceMemory = ({ segments }: StoredTable) => 32 * segments.reduce((sum, { rows }) => sum + rows.length, 0);

/** How the answers from one table depart from the naive one, context by context. */
async function faultsOf(query: Query, table: StoredTable, contexts = CONTEXTS): Promise<string[]> {
  const judge = judgeOf(query, table);
  const verdicts = contexts.map(async (context) => {
    const own = "maxQueryMemory" in context ? { maxQueryMemory: scarceMemory(table) } : context;
    const { rows, stats } = await run(thaw, toNative(query, table.dataSource, own));
    history.push({ context, stats, rows: rows.length });
    return judge(rows);
  });
  const faultOfError = (error: Error) =>
    error.message.includes("integer overflow") && mayOverflow(query, table) ? undefined : String(error);
  const faults = await Promise.all(verdicts.map((verdict) => verdict.catch(faultOfError)));
  return faults.flatMap((fault, i) => (fault ? [`${table.layout}, ${show(contexts[i])}: ${fault}`] : []));
}

let turn = 0;

function isAlwaysRight(queries: fc.Arbitrary<Query>, tables: StoredTable[]) {
  // Shrinking tries hundreds of queries, so it keeps to the table that failed.
  let failed: StoredTable | undefined;
  return fc.asyncProperty(queries, async (query) => {
    turn++;
    for (const table of failed ? [failed] : tables) {
      const dealt = CONTEXTS.filter((_, i) => tables[(i + turn) % tables.length] === table);
      const faults = await faultsOf(query, table, failed || TRIES_EVERY_PAIR ? CONTEXTS : dealt);
      if (faults.length === 0) continue;
      failed = table;
      throw new Error(faults.join("\n"));
    }
  });
}

describe.each(DATASETS.map((shape, i) => ({ ...shape, seed: SEED * 100 + i * 10 })))("$name", (shape) => {
  const span = { start: Date.parse(shape.from), end: Date.parse(shape.until) };
  const dataset = drawDataset(shape.name, span, shape.rows, shape.seed);
  let tables: StoredTable[];
  beforeAll(async () => void (tables = await storeInEveryLayout(thaw, dataset)));

  for (const [i, [kind, queries]] of Object.entries(queriesOver(dataset)).entries()) {
    test(kind, { timeout: RUNS * 20_000 }, async () => {
      const property = isAlwaysRight(queries, tables);
      const outcome = await fc.check(property, { seed: shape.seed + i, numRuns: shape.runs, unbiased: true });
      const smallest = outcome.counterexample && show(toNative(outcome.counterexample[0], shape.name));
      expect(outcome.failed, `THAW_TEST_SEED=${SEED}\n${smallest}\n${String(outcome.errorInstance)}\n`).toBe(false);
    });
  }

  if (shape.name !== DATASETS[0]!.name) return;
  test.each(EDGE_QUERIES)("$name", async ({ query }) => {
    const appended = tables.find(({ layout }) => layout === "appended segments")!;
    expect(await faultsOf(query, appended)).toEqual([]);
  });
});

test("the naive evaluator shares no code with what it judges", () => {
  const folder = "test/query-model/naive/";
  const imports = readdirSync(new URL("naive", import.meta.url)).flatMap((file) => importsOf(folder + file));
  const outside = imports.map(({ specifier }) => specifier).filter((specifier) => !specifier.startsWith(folder));
  expect(outside).toEqual(["temporal-polyfill"]);
});

describe("over the whole run", () => {
  test.each([
    { shortcut: "block pruning", off: { pruneBlocks: false }, uses: (stats: QueryStats) => stats.blocksPruned },
    { shortcut: "bitmap indexes", off: { bitmapIndexes: "never" }, uses: (stats: QueryStats) => stats.indexedSegments },
    { shortcut: "projections", off: { noProjections: true }, uses: (stats: QueryStats) => stats.projections.length },
  ])("$shortcut served many queries, and none that turned it off", ({ off, uses }) => {
    const served = history.filter(({ stats }) => uses(stats) > 0);
    expect(served.length).toBeGreaterThan(RUNS);
    expect(served.map(({ context }) => context)).not.toContainEqual(off);
  });

  test("queries spilled when memory was scarce, and only then", () => {
    const spilled = history.filter(({ stats }) => stats.bytesSpilled > 0);
    expect(spilled.length).toBeGreaterThan(RUNS);
    expect(spilled.filter(({ context }) => !("maxQueryMemory" in context))).toEqual([]);
  });

  test("most answers had rows", () => {
    expect(history.filter(({ rows }) => rows > 0).length).toBeGreaterThan(history.length / 2);
  });
});
