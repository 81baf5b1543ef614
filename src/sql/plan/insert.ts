// INSERT and REPLACE: what a query's columns are stored as, and how they are laid out.
import { z } from "zod";
import { invalidInput } from "../../core/errors.ts";
import { ALL, bucketsOf, parseGranularity, type Granularity } from "../../core/granularity.ts";
import { ETERNITY, type Interval } from "../../core/interval.ts";
import { flag, integer, readFields, readObject } from "../../core/json-fields.ts";
import { parseJson } from "../../core/json.ts";
import { elementOf, isArray, isInteger, isInterval, isSketch, isText, isTime } from "../../core/logical-types.ts";
import { formatInterval } from "../../core/time/iso.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import { suggestion, validate } from "../../core/validation.ts";
import { columnExpr, exprColumns, literal, retyped, valueOf, type Expr } from "../../expression/ast.ts";
import { call } from "../../expression/build.ts";
import { storedColumn, type TableColumn } from "../../plan/table.ts";
import { floorGranularity, selectedTimes } from "../../plan/time-filters.ts";
import { cast, type Settings } from "../casts.ts";
import { errorAt, located, quoted, type Position } from "../errors.ts";
import type { InsertPlan } from "../plan-types.ts";
import type { Expression, Insert } from "../syntax/ast.ts";
import type { Planner } from "./planner.ts";
import type { Output, Relation } from "./relation.ts";
import { hashedAsStored, unfinalized, withoutUnnesting } from "./rollup.ts";

const CONTEXT = {
  finalizeAggregations: flag.default(true),
  groupByEnableMultiValueUnnesting: flag.default(true),
  arrayIngestMode: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["array", "mvd"]))
    .default("array"),
  rowsPerSegment: integer(1).optional(),
  forceSegmentSortByTime: flag.default(true),
  segmentSortOrder: z.union([z.string(), z.array(z.string())]).default([]),
  failOnEmptyInsert: flag.optional(),
  allowTypeChanges: flag.default(false),
};

type Context = z.output<z.ZodObject<typeof CONTEXT>>;

const TIME: Output = { name: TIME_COLUMN, expr: columnExpr(TIME_COLUMN, "TIMESTAMP") };

/** Time chunks are in UTC whatever the query's zone is, unless TIME_FLOOR names one. */
function granularityOf(expression: Expression, planner: Planner, { zone }: Settings): Granularity {
  const expr = planner.bindOver([TIME], expression);
  const word = valueOf(expr);
  if (typeof word === "string") {
    const spec = /^P/i.test(word) ? { type: "period", period: word } : word.replace(/^ALL TIME$/i, "ALL");
    if (!/^none$/i.test(word)) return located(expression.at, () => parseGranularity(spec, "PARTITIONED BY"));
  }
  const floor = floorGranularity(expr);
  if (floor?.type !== "period")
    throw errorAt(expression.at, "PARTITIONED BY takes HOUR, DAY, MONTH, YEAR, ALL, a period or a floor of __time");
  return floor.timeZone === zone && expression.args.length < 4 ? { ...floor, timeZone: "UTC" } : floor;
}

function replacedIntervals({ overwrite }: Insert, granularity: Granularity, planner: Planner): Interval[] | null {
  if (overwrite === null || overwrite === "all") return overwrite && [ETERNITY];
  const intervals = selectedTimes(planner.bindOver([TIME], overwrite));
  if (!intervals?.length)
    throw errorAt(overwrite.at, "OVERWRITE WHERE must select some time by comparing __time with constant timestamps");
  const { floor } = bucketsOf(granularity);
  const isEdge = (time: number): boolean => time === ETERNITY.start || time === ETERNITY.end || floor(time) === time;
  const cut = intervals.find(({ start, end }) => !isEdge(start) || !isEdge(end));
  if (!cut) return intervals;
  throw errorAt(
    overwrite.at,
    `OVERWRITE WHERE selects ${formatInterval(cut)}, which is not aligned with the time chunks of PARTITIONED BY`,
  );
}

function namedOutputs({ columns, target }: Insert, outputs: Output[], at: Position): Output[] {
  if (columns && columns.length !== outputs.length)
    throw errorAt(target.at, `the list names ${columns.length} columns, but the query has ${outputs.length}`);
  const names = columns?.map(({ text }) => text) ?? outputs.map(({ name }) => name);
  return outputs.map(({ expr }, index) => {
    const [name, place] = [names[index]!, columns?.[index]!.at ?? at];
    if (/^(EXPR\$\d+)?$/.test(name)) throw errorAt(place, `column ${index + 1} needs a name; give it one with AS`);
    if (names.indexOf(name) < index) throw errorAt(place, `two columns are named ${quoted(name)}`);
    if (isInterval(expr.type)) throw errorAt(place, `column ${quoted(name)} is an interval, which cannot be stored`);
    return { name, expr };
  });
}

function timeOf(outputs: Output[], granularity: Granularity, at: Position): Expr {
  const time = outputs.find(({ name }) => name === TIME_COLUMN)?.expr;
  if (!time && granularity.type === ALL.type) return literal(0n, "TIMESTAMP");
  if (!time) throw errorAt(at, "the query needs a column named __time, unless it is PARTITIONED BY ALL");
  if (isTime(time.type) || isInteger(time.type)) return retyped(time, "TIMESTAMP");
  throw errorAt(at, `__time must be a TIMESTAMP, not ${time.type}; convert it with TIME_PARSE or MILLIS_TO_TIMESTAMP`);
}

function storedExpr(expr: Expr, settings: Settings, { arrayIngestMode }: Context): Expr {
  // A date is computed as midnight in the query's zone, and stored as midnight in UTC.
  if (expr.type === "DATE" && settings.zone !== "UTC")
    return cast(cast(expr, "VARCHAR", settings), "DATE", { ...settings, zone: "UTC" });
  const isMultiValue = arrayIngestMode === "mvd" && isArray(expr.type) && isText(elementOf(expr.type));
  return isMultiValue ? call("array_to_mv", "VARCHAR", [expr]) : expr;
}

function requestedOrder({ segmentSortOrder: given }: Context, names: string[]): string[] {
  const path = "context.segmentSortOrder";
  const list =
    typeof given !== "string" ? given : given.trim().startsWith("[") ? parseJson(given) : given.match(/[^,\s][^,]*/g);
  const order = validate(z.array(z.string().trim()), list ?? [], path);
  const stray = order.find((name) => !names.includes(name));
  if (stray) throw invalidInput(`${path}: there is no column ${quoted(stray)}${suggestion(stray, names)}`);
  return order;
}

/** Segments are sorted by stored columns, so an expression stands for the columns that it reads. */
function clusterColumns(key: Expression, outputs: Output[], planner: Planner): string[] {
  const columns = outputs.map(({ name, expr }) => ({ name, expr: columnExpr(name, expr.type) }));
  const expr = key.kind === "number" ? columns[Number(key.digits) - 1]?.expr : planner.bindOver(columns, key);
  if (!expr) throw errorAt(key.at, `the query has ${outputs.length} columns`);
  if (isSketch(expr.type)) throw errorAt(key.at, `cannot cluster by ${expr.type}`);
  return exprColumns(expr);
}

/** Gives the rows to store, with `__time` first. `at` is where the query is. */
export function planInsert(
  insert: Insert,
  query: Relation & { at: Position },
  planner: Planner,
  settings: Settings & { given: Record<string, unknown>; stored: TableColumn[] },
): { relation: Relation; write: InsertPlan } {
  const context = readFields(CONTEXT, readObject(settings.given, "context"), "context");
  const granularity = granularityOf(insert.partitionedBy, planner, settings);
  const named = hashedAsStored(
    { plan: query.plan, outputs: namedOutputs(insert, query.outputs, query.at) },
    insert.overwrite === "all" ? [] : settings.stored,
    !context.finalizeAggregations,
  );
  const { relation, rollup } = context.finalizeAggregations ? { relation: named, rollup: null } : unfinalized(named);
  const outputs = [
    { name: TIME_COLUMN, expr: timeOf(relation.outputs, granularity, query.at) },
    ...relation.outputs
      .filter(({ name }) => name !== TIME_COLUMN)
      .map(({ name, expr }) => ({ name, expr: storedExpr(expr, settings, context) })),
  ];
  const sortable = outputs.filter(({ expr }) => !isSketch(expr.type)).map(({ name }) => name);
  const order = [
    ...(context.forceSegmentSortByTime ? [TIME_COLUMN] : []),
    ...requestedOrder(context, sortable),
    ...insert.clusteredBy.flatMap((key) => clusterColumns(key, relation.outputs, planner)),
    ...sortable.filter((name) => !rollup?.aggregators.some((metric) => metric.name === name)),
  ];
  const write: InsertPlan = {
    kind: insert.kind,
    dataSource: insert.target.text,
    columns: outputs.map(({ name, expr }) => storedColumn(name, name === TIME_COLUMN ? "BIGINT" : expr.type)),
    untyped: outputs.filter(({ expr }) => expr.type === "NULL").map(({ name }) => name),
    granularity,
    replaces: replacedIntervals(insert, granularity, planner),
    order: [...new Set(order)],
    rollup,
    rowsPerSegment: context.rowsPerSegment,
    failOnEmptyInsert: context.failOnEmptyInsert,
    allowTypeChanges: context.allowTypeChanges,
  };
  const plan = context.groupByEnableMultiValueUnnesting ? named.plan : withoutUnnesting(named.plan);
  return { relation: { plan, outputs }, write };
}
