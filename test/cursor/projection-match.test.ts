import { describe, expect, test } from "vitest";
import { columnOfValues } from "../../src/core/batch.ts";
import { ALL, bucketsOf } from "../../src/core/granularity.ts";
import { ETERNITY } from "../../src/core/interval.ts";
import { stringifyValue } from "../../src/core/json.ts";
import type { Value } from "../../src/core/values.ts";
import { chooseTable } from "../../src/cursor/projection-match.ts";
import { bindAggregator, emptyState, stateType } from "../../src/expression/aggregators/index.ts";
import type { CursorBuildSpec } from "../../src/plan/cursor-build-spec.ts";
import { compileFilter } from "../../src/expression/filters/index.ts";
import type { NativeQuery } from "../../src/native/model.ts";
import { parseQuery } from "../../src/native/parse/index.ts";
import { parseProjection } from "../../src/plan/projections.ts";
import { withVirtualColumns } from "../../src/expression/virtual-columns.ts";
import { decodeHeader } from "../../src/segment/read.ts";
import { writeSegment } from "../../src/segment/write.ts";
import { selectorsOver, type Row, type Types } from "../support/aggregation.ts";

type Table = { types: Types; rows: Row[] };
type Aggregation = Pick<
  CursorBuildSpec,
  "filter" | "interval" | "virtualColumns" | "groupingColumns" | "granularity" | "aggregators"
>;

const START = Date.UTC(2024, 0, 1);

/** Every 17 minutes from 00:10 on the first day, into the third. */
const BASE: Table = {
  types: { __time: "LONG", city: "STRING", kind: "STRING", tags: "MULTI", n: "LONG", ratio: "FLOAT" },
  rows: Array.from({ length: 200 }, (_, i) => ({
    __time: BigInt(START + (10 + 17 * i) * 60_000),
    city: ["oslo", "Oslo", "rome", null][i % 4]!,
    kind: ["a", "b", "c"][i % 3]!,
    tags: [["x", "y"], "x", null, ["y", "z"], "z"][i % 5]!,
    n: i % 7 === 0 ? null : BigInt(i % 11),
    ratio: Math.fround((i % 3) / 10),
  })),
};

/** One row for each bucket and key, with multi-value keys kept whole. */
function aggregate({ types, rows }: Table, spec: Aggregation): Table {
  let row: Row;
  const resolve = withVirtualColumns(
    spec.virtualColumns,
    selectorsOver(types, () => row),
  );
  const matches = spec.filter ? compileFilter(spec.filter, resolve) : () => true;
  const accumulators = spec.aggregators!.map((aggregator) => bindAggregator(aggregator, resolve));
  const groups = new Map<string, { keys: Row; states: unknown[] }>();
  for (row of rows) {
    const time = Number(row.__time ?? spec.interval.start);
    if (time < spec.interval.start || time >= spec.interval.end || matches() !== true) continue;
    const keys: Row = Object.fromEntries(spec.groupingColumns.map((name) => [name, resolve(name).get()]));
    keys.bucket = bucketsOf(spec.granularity).floor(time);
    const group = groups.get(stringifyValue(keys)) ?? { keys, states: accumulators.map((a) => a.start()) };
    groups.set(stringifyValue(keys), { keys, states: accumulators.map((a, i) => a.add(group.states[i])) });
  }
  const keyType = (name: string) => (resolve(name).multiValue ? "MULTI" : (resolve(name).type ?? "STRING"));
  return {
    types: Object.fromEntries([
      ...spec.groupingColumns.map((name) => [name, keyType(name)]),
      ...spec.aggregators!.map((aggregator) => [aggregator.name, stateType(aggregator)]),
    ]),
    rows: [...groups.values()].map(({ keys, states }) => ({
      ...keys,
      ...Object.fromEntries(spec.aggregators!.map(({ name }, i) => [name, accumulators[i]!.state(states[i])])),
    })),
  };
}

function project(json: object): Table {
  const projection = parseProjection(json, "projection");
  const groupingColumns = projection.groupingColumns.map(({ name }) => name);
  const { types, rows } = aggregate(BASE, { ...projection, groupingColumns, interval: ETERNITY, granularity: ALL });
  const rename = <T>(record: Record<string, T>) =>
    Object.fromEntries(
      Object.entries(record).map(([name, value]) => [name === projection.timeColumn ? "__time" : name, value]),
    );
  return { types: rename(types), rows: rows.map(rename) };
}

function segmentWith(...projections: object[]) {
  const specs = projections.map((json, i) => ({ name: `p${i + 1}`, ...json }));
  const tables = [BASE, ...specs.map(project)];
  const inputs = tables.map(({ types, rows }, i) => {
    const columns = Object.keys(types).map((name) => {
      const { type, multiValue } = selectorsOver(types, () => ({}))(name);
      return columnOfValues(
        { name, type: type!, multiValue },
        rows.map((row) => row[name] ?? null),
      );
    });
    const projection = i === 0 ? null : { name: `p${i}`, spec: JSON.stringify(specs[i - 1]) };
    return { batch: { rows: rows.length, columns }, ordering: [], indexed: [], projection };
  });
  const metadata = { aggregators: [], queryGranularity: "none", rollup: false, timestampSpec: null, sketchHashes: [] };
  const { parts } = writeSegment({ interval: { start: START, end: Date.UTC(2024, 1, 1) }, metadata, tables: inputs });
  return { tables, header: decodeHeader(Buffer.concat(parts), "segment") };
}

function specOf(fields: object): CursorBuildSpec {
  const json = { queryType: "groupBy", dataSource: "t", intervals: "2024/2025", aggregations: [count], ...fields };
  const { intervals, dimensions, context, ...query } = parseQuery(json) as NativeQuery<"groupBy">;
  const groupingColumns = dimensions.map(({ column }) => column);
  return {
    ...query,
    interval: intervals[0]!,
    groupingColumns,
    physicalColumns: [],
    preferredOrdering: [],
    queryContext: context,
  };
}

const virtual = (name: string, expression: string, outputType?: string) => ({
  type: "expression",
  name,
  expression,
  outputType,
});
const groupedBy = (name: string, expression: string, outputType?: string) => ({
  virtualColumns: [virtual(name, expression, outputType)],
  dimensions: [{ dimension: name, outputName: "out" }],
});
const is = (dimension: string, value: string | null) => ({ type: "selector", dimension, value });
const both = (...fields: object[]) => ({ type: "and", fields });
const of = (type: string, fieldName: string, options: object = {}) => ({
  type,
  name: `${type}_${fieldName}`,
  fieldName,
  ...options,
});
const only = (filter: object, aggregator: object, name = "some") => ({ type: "filtered", name, filter, aggregator });
const count = { type: "count", name: "rows" };

const HOURLY = {
  virtualColumns: [virtual("hour", "timestamp_floor(__time, 'PT1H')", "LONG")],
  groupingColumns: [{ type: "long", name: "hour" }, "city", "tags"],
  aggregators: [
    count,
    of("longSum", "n", { name: "n" }),
    of("stringLast", "kind"),
    of("HLLSketchBuild", "kind"),
    only(is("kind", "a"), of("longMax", "n")),
  ],
};
const COMPUTED = {
  virtualColumns: [
    virtual("v0", "upper(city)"),
    virtual("v1", "n * 2"),
    virtual("loud", "upper(tags)"),
    virtual("kind", "lower(city)"),
  ],
  groupingColumns: ["v0", "loud", "kind", "ratio", "ghost"],
  aggregators: [count, of("longSum", "v1", { name: "twice" })],
};
const FILTERED = { filter: both(is("kind", "a"), is("tags", "x")), groupingColumns: ["city"], aggregators: [count] };
const RAW_TIME = { groupingColumns: ["kind", "__time"], aggregators: [count] };

type Case = [name: string, matches: boolean, query: object];

const CASES: [string, object, Case[]][] = [
  [
    "hourly",
    HOURLY,
    [
      ["a total", true, {}],
      ["no columns at all", true, { aggregations: [] }],
      ["days by a dimension", true, { granularity: "day", dimensions: ["city"], aggregations: [of("longSum", "n")] }],
      ["a multi-value dimension and filter", true, { dimensions: ["tags"], filter: is("tags", "y") }],
      ["minutes", false, { granularity: "minute" }],
      ["days in a whole-hour zone", true, { granularity: { type: "period", period: "P1D", timeZone: "Europe/Oslo" } }],
      ["days in a half-hour zone", false, { granularity: { type: "period", period: "P1D", timeZone: "Asia/Kolkata" } }],
      ["an aligned interval", true, { intervals: "2024-01-01T05/2024-01-02T07" }],
      ["an unaligned start", false, { intervals: "2024-01-01T00:11/2025" }],
      ["an unaligned end", false, { intervals: "2024/2024-01-02T07:30" }],
      ["an unaligned interval around all rows", true, { intervals: "2024-01-01T00:10/2024-01-03T08:34" }],
      ["a coarser floor", true, groupedBy("d", "timestamp_floor(__time, 'P1D', null, 'UTC') + 1")],
      ["the same floor", true, groupedBy("city", "timestamp_floor(__time, 'PT1H')")],
      ["a finer floor", false, groupedBy("hour", "timestamp_floor(__time, 'PT30M')")],
      ["a floor with an offset origin", false, groupedBy("d", "timestamp_floor(__time, 'P1D', 60000)")],
      ["raw time as a dimension", false, { dimensions: [{ dimension: "__time", outputName: "t" }] }],
      [
        "raw time in a filter",
        false,
        { filter: { type: "interval", dimension: "__time", intervals: ["2024-01-01T00:20/2025"] } },
      ],
      ["the greatest time", false, { aggregations: [of("longMax", "__time")] }],
      ["a dimension that it lacks", false, { dimensions: ["kind"] }],
      ["a base column named like its sum", false, { dimensions: ["n"] }],
      ["a filter on a base column named like its sum", false, { filter: is("n", "3") }],
      [
        "a missing column named like its count",
        true,
        { dimensions: [{ dimension: "some", outputName: "out" }], filter: is("rows", null) },
      ],
      ["a missing column named like its time", true, { dimensions: ["hour"] }],
      ["a virtual column that hides its dimension", false, groupedBy("city", "upper(kind)")],
      ["a virtual dimension that hides a state in use", false, groupedBy("rows", "upper(city)")],
      [
        "a filtered virtual column named like a state",
        true,
        { virtualColumns: [virtual("rows", "upper(city)")], filter: is("rows", "OSLO") },
      ],
      [
        "a sum of a virtual column named like the summed one",
        false,
        { virtualColumns: [virtual("n", "strlen(city)")], aggregations: [of("longSum", "n")] },
      ],
      ["another type of sum", false, { aggregations: [of("floatSum", "n")] }],
      ["small longs summed as doubles", true, { aggregations: [of("doubleSum", "n")] }],
      ["the last value", true, { granularity: "day", aggregations: [of("stringLast", "kind")] }],
      ["the first value", false, { aggregations: [of("stringFirst", "kind")] }],
      ["the last value by another time", false, { aggregations: [of("stringLast", "kind", { timeColumn: "n" })] }],
      ["a rounded sketch", true, { aggregations: [of("HLLSketchBuild", "kind", { round: true })] }],
      ["a finer sketch", false, { aggregations: [of("HLLSketchBuild", "kind", { lgK: 14 })] }],
      [
        "an aggregator filtered on its dimension",
        true,
        { dimensions: ["city"], aggregations: [only(is("city", "rome"), count)] },
      ],
      ["an aggregator filtered on another column", false, { aggregations: [only(is("kind", "a"), count)] }],
      ["its filtered aggregator", true, { aggregations: [only(is("kind", "a"), of("longMax", "n"), "most")] }],
      ["that aggregator with another filter", false, { aggregations: [only(is("kind", "b"), of("longMax", "n"))] }],
      ["that aggregator unfiltered", false, { aggregations: [of("longMax", "n")] }],
    ],
  ],
  [
    "computed",
    COMPUTED,
    [
      ["its expression under another name", true, groupedBy("v1", "upper(city)", "STRING")],
      ["its name for another expression", false, groupedBy("v0", "reverse(city)")],
      ["its name for another of its columns", true, groupedBy("v0", "lower(city)")],
      ["its name for a function of that column", false, groupedBy("v0", "concat(upper(city), '!')")],
      ["a function of its expression", true, groupedBy("w", "concat(upper(city), '!')")],
      ["its expression cast", true, groupedBy("w", "upper(city)", "LONG")],
      ["the base column that it hides", false, { dimensions: ["kind"] }],
      ["a float under another name", true, groupedBy("w", "ratio", "FLOAT")],
      ["a float as a double", true, groupedBy("w", "ratio")],
      ["a column that both lack", true, { dimensions: ["ghost"] }],
      ["its sum, written inline", true, { aggregations: [{ type: "longSum", name: "s", expression: "n*2" }] }],
      [
        "its sum with a double constant",
        false,
        { aggregations: [{ type: "longSum", name: "s", expression: "n*2.0" }] },
      ],
      ["its multi-value expression", true, groupedBy("w", "upper(tags)")],
      ["part of a multi-value expression", false, groupedBy("w", "concat(upper(tags), upper(tags))")],
      [
        "two copies of its multi-value expression",
        false,
        {
          virtualColumns: [virtual("a", "upper(tags)"), virtual("b", "upper(tags)"), virtual("w", "concat(a, b)")],
          dimensions: ["w"],
        },
      ],
      [
        "a lambda whose parameter has its column's name",
        true,
        {
          virtualColumns: [virtual("u", "upper(city)"), virtual("w", "map((v0) -> concat(v0, u), ['q'])")],
          dimensions: ["w"],
        },
      ],
      ["days, without a time column", false, { granularity: "day" }],
      ["part of the rows, without a time column", false, { intervals: "2024-01-02/2025" }],
    ],
  ],
  [
    "filtered",
    FILTERED,
    [
      ["its filter", true, { filter: both(is("tags", "x"), is("kind", "a")) }],
      ["its filter and more", true, { filter: both(is("kind", "a"), both(is("city", "rome"), is("tags", "x"))) }],
      ["half of its filter", false, { filter: is("kind", "a") }],
      ["no filter", false, {}],
      [
        "its filter as an alternative",
        false,
        { filter: { type: "or", fields: [FILTERED.filter, is("city", "rome")] } },
      ],
      ["its filter on a hidden column", false, { virtualColumns: [virtual("kind", "city")], filter: FILTERED.filter }],
    ],
  ],
  [
    "raw-time",
    RAW_TIME,
    [
      ["any interval and buckets", true, { granularity: "minute", intervals: "2024-01-01T00:11/2024-01-01T09:59:01" }],
      ["any function of time", true, groupedBy("w", "__time % 7")],
    ],
  ],
];

describe.each(CASES)("the %s projection", (_name, projection, cases) => {
  const { header, tables } = segmentWith(projection);

  test.each(cases)("%s: %s", (_case, matches, query) => {
    const spec = specOf(query);
    const choice = chooseTable(header, spec);
    expect(choice.table).toBe(Number(matches));
    const answer = (table: Table, rewritten: CursorBuildSpec): string[] => {
      const empty = new Map<string, Value>(spec.aggregators!.map((a) => [a.name, emptyState(a)]));
      const cells = (row: Row) => Object.entries(row).map(([name, value]) => [name, value ?? empty.get(name) ?? null]);
      return aggregate(table, rewritten)
        .rows.map((row) => stringifyValue(cells(row)))
        .sort();
    };
    if (!matches) return expect(choice.spec).toBe(spec);
    expect(answer(BASE, spec)).not.toEqual([]);
    expect(answer(tables[1]!, choice.spec)).toEqual(answer(BASE, spec));
  });
});

describe("choosing", () => {
  const { header } = segmentWith(HOURLY, { groupingColumns: ["city"], aggregators: [count] });
  const choose = (query: object, overrides: Partial<CursorBuildSpec> = {}) =>
    chooseTable(header, { ...specOf(query), ...overrides }).table;

  test("takes the fewest rows, unless the context says otherwise", () => {
    expect(choose({})).toBe(2);
    expect(choose({ granularity: "day" })).toBe(1);
    expect(choose({ context: { useProjection: "p1" } })).toBe(1);
    expect(choose({ context: { noProjections: true, forceProjections: true } })).toBe(0);
  });

  test("reads raw rows and columns from the base table", () => {
    expect(choose({}, { aggregators: null })).toBe(0);
    expect(choose({}, { physicalColumns: null })).toBe(0);
    expect(choose({}, { physicalColumns: ["n"] })).toBe(0);
    expect(
      choose({}, { physicalColumns: ["city", "__time"], preferredOrdering: [{ column: "n", descending: true }] }),
    ).toBe(2);
  });

  test.each([
    [{ forceProjections: true }, "no projection of the segment for 2024-01-01"],
    [{ useProjection: "p2" }, "does not match the query"],
    [{ useProjection: "p3" }, 'has no projection "p3"'],
  ])("fails on %j", (context, message) => expect(() => choose({ dimensions: ["kind"], context })).toThrow(message));

  test("does not take a column that was cast on its way in for the original", () => {
    const cast = structuredClone(header);
    cast.tables[2]!.columns.find(({ name }) => name === "city")!.type = "LONG";
    expect(chooseTable(cast, specOf({ dimensions: ["city"] })).table).toBe(1);
  });
});

test("a projection's time column is its finest floor", () => {
  const virtualColumns = [virtual("day", "timestamp_floor(__time, 'P1D')"), ...HOURLY.virtualColumns];
  expect(parseProjection({ name: "p", virtualColumns, groupingColumns: ["day", "hour"] }, "p")).toMatchObject({
    timeColumn: "hour",
    granularity: { period: "PT1H" },
  });
});

test.each([
  [{ name: "__p", aggregators: [count] }, 'cannot start with "__"'],
  [{ name: "p" }, "needs groupingColumns or aggregators"],
  [{ name: "p", groupingColumns: ["rows"], aggregators: [count] }, 'p.aggregators[0]: duplicate name "rows"'],
  [{ name: "p", aggregators: [{ ...count, name: "__time" }] }, "cannot be named __time"],
])("refuses the projection %j", (json, message) => expect(() => parseProjection(json, "p")).toThrow(message));
