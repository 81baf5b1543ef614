// Turns what a join's build side holds into filters on its probe side, as near to the scans as they can go. There they
// prune segments and blocks before anything is fetched.
import type { Interval } from "../core/interval.ts";
import { fromNativeType } from "../core/logical-types.ts";
import type { ColumnType } from "../core/types.ts";
import type { Value } from "../core/values.ts";
import { columnExpr, conjuncts, FALSE, leafExpr, literal, type Expr } from "../expression/ast.ts";
import { allOf, anyOf, comparison } from "../expression/build.ts";
import { listedValues, type ValueList } from "../expression/filters/value-list.ts";
import type { Join, Stage, StageSource } from "./stage.ts";
import { floorGranularity, intersection, isTimeColumn, possibleTimes } from "./time-filters.ts";
import { toFilter } from "./typed-filters.ts";

/** What a key must be among. `values` are left out where they are too many, or all that there are in the range. */
export type KeyBounds = { type: ColumnType; least: Value; greatest: Value; values: ValueList | null };

function conditionOn(subject: Expr, { type, least, greatest, values }: KeyBounds): Expr {
  const logical = fromNativeType(type);
  if (least === null) return FALSE;
  if (values) return leafExpr({ type: "inType", extraction: null, tuning: null, matchType: type, values }, subject);
  return allOf([
    comparison(">=", subject, literal(least, logical)),
    comparison("<=", subject, literal(greatest, logical)),
  ]);
}

/** The segments that rows with these keys can be in, if the key is the time or a floor of it. */
function narrowed(intervals: Interval[], key: Expr, bounds: KeyBounds): Interval[] {
  const isFew = bounds.values !== null && bounds.values.length <= 1000;
  const each = (value: Value): KeyBounds => ({ ...bounds, least: value, greatest: value, values: null });
  const ranges =
    isFew && (isTimeColumn(key) || floorGranularity(key))
      ? listedValues(bounds.values!).map(each)
      : [{ ...bounds, values: null }];
  return bounds.type === "LONG"
    ? intersection([intervals, possibleTimes(anyOf(ranges.map((range) => conditionOn(key, range))))])
    : intervals;
}

/** Whether the source's column of that name is just its input's, and dropping the input's other rows changes none of these. */
function passesOn(source: StageSource, name: string): boolean {
  if (source.kind === "window") return source.window.partitionBy.includes(name);
  // A join may then pad a row that had a match, but the row is dropped above either way.
  if (source.kind === "join") return !source.join.isSingle || outputOf(source.inputs[0]!, name) !== undefined;
  return source.kind === "exchange" || source.kind === "unnest";
}

const outputOf = ({ sink }: Stage, name: string): string | undefined =>
  sink.kind === "custom" ? undefined : sink.outputs.find((output) => output.name === name)?.column;

/** The stage without some of the rows whose output `name` is outside the bounds. */
function withKeyFilter(stage: Stage, name: string, bounds: KeyBounds): Stage {
  const { source, sink, virtualColumns } = stage;
  if (stage.isShared || sink.kind === "custom" || sink.kind === "search" || sink.limit < Infinity || sink.offset > 0)
    return stage;
  let column = outputOf(stage, name);
  if (sink.kind === "aggregate") {
    const key =
      sink.subtotals || sink.buckets ? undefined : sink.dimensions.find(({ outputName }) => outputName === column);
    column = key?.outputType === bounds.type && !key.extraction ? key.column : undefined;
  }
  if (column === undefined) return stage;
  const computed = virtualColumns.find((own) => own.name === column);
  if (source.kind !== "table") {
    if (computed || !("inputs" in source) || !passesOn(source, column)) return stage;
    return {
      ...stage,
      source: { ...source, inputs: source.inputs.map((input) => withKeyFilter(input, column, bounds)) },
    };
  }
  const subject = columnExpr(column, fromNativeType(bounds.type));
  const filter = allOf([...conjuncts(stage.filter), ...conjuncts(toFilter(conditionOn(subject, bounds), null))]);
  return {
    ...stage,
    filter,
    source: { ...source, intervals: narrowed(source.intervals, computed?.expr ?? subject, bounds) },
  };
}

/** `bounds` has an entry for each of the join's keys, or none at all. */
export const withKeyFilters = (probe: Stage, { keys }: Join, bounds: (KeyBounds | null)[]): Stage =>
  bounds.reduce((stage, own, index) => (own ? withKeyFilter(stage, keys[index]!.probe, own) : stage), probe);

export type JoinSource = StageSource & { kind: "join" };

/**
 * The joins along the probe side whose build sides can run before this one's, since no key above them filters them.
 * `filtered` is the probe side with the key filters of the joins above this one.
 */
export function independentJoins({ inputs, join }: JoinSource, filtered = inputs[0]!): JoinSource[] {
  const { source, isShared } = inputs[0]!;
  if (source.kind !== "join" || isShared) return [];
  // Any bounds show where a filter would go, since it leaves every other stage the same object.
  const bounds = join.keys.map(({ type }) => ({ type, least: null, greatest: null, values: null }));
  const [probe, build] = (withKeyFilters(filtered, join, bounds).source as JoinSource).inputs;
  return [...(build === source.inputs[1] ? [source] : []), ...independentJoins(source, probe)];
}
