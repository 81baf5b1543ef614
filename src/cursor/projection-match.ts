// Chooses the table of a segment that answers a spec. A wrong match is a silently wrong answer, so whatever is not
// known to be equivalent is read from the base table.
import { isDeepStrictEqual } from "node:util";
import { invalidInput, ThawError } from "../core/errors.ts";
import { bucketsOf, estimateBucketCount, isUnionOf, type Granularity } from "../core/granularity.ts";
import type { Interval } from "../core/interval.ts";
import { parseJson } from "../core/json.ts";
import { formatInterval } from "../core/time/iso.ts";
import { isBinaryType, TIME_COLUMN } from "../core/types.ts";
import { MISSING_COLUMN, type SelectorFactory } from "../core/values.ts";
import { aggregatorColumns } from "../expression/aggregators/index.ts";
import { hashedLike } from "../expression/aggregators/sketches.ts";
import { conjuncts, exprColumns, type Filter } from "../expression/ast.ts";
import { allOf } from "../expression/build.ts";
import type { CursorBuildSpec } from "../plan/cursor-build-spec.ts";
import { parseProjection, type ProjectionSpec } from "../plan/projections.ts";
import type { SegmentHeader, StoredTable } from "../segment/header.ts";
import { scopesOver, type Scope } from "./column-meanings.ts";
import { matchAggregator } from "./projection-aggregators.ts";
import { columnRewriter, type Candidate } from "./projection-columns.ts";

export type TableChoice = { table: number; spec: CursorBuildSpec };

const parsedSpecs = new WeakMap<StoredTable, ProjectionSpec>();

function projectionOf(table: StoredTable): ProjectionSpec {
  if (!parsedSpecs.has(table)) parsedSpecs.set(table, parseProjection(parseJson(table.projection!.spec), "projection"));
  return parsedSpecs.get(table)!;
}

/** A stored spec may have an expression that is now refused as ambiguous. The base table answers in its place. */
function isReadable(table: StoredTable): boolean {
  try {
    return Boolean(projectionOf(table));
  } catch (error) {
    if (error instanceof ThawError && error.code === "invalidInput") return false;
    throw error;
  }
}

const typesOf =
  ({ columns }: StoredTable): SelectorFactory =>
  (name) => {
    const column = columns.find((stored) => stored.name === name && stored.path === null);
    return column ? { type: column.type, multiValue: column.multiValue, get: () => null } : MISSING_COLUMN;
  };

/** Thaw 0.1 built a projection's sketches with its own hash, so they serve only a query that asks for that hash. */
function withThawHashes(projection: ProjectionSpec, { tables }: SegmentHeader): ProjectionSpec {
  const isSketch = (name: string): boolean => isBinaryType(typesOf(tables[0]!)(name).type);
  const aggregators = projection.aggregators.map((aggregator) =>
    aggregatorColumns(aggregator).some(isSketch) ? aggregator : hashedLike(aggregator, { hash: "thaw" }),
  );
  return { ...projection, aggregators };
}

/** From the first row's time to just after the last's. */
function spanOfRows({ tables, interval }: SegmentHeader): Interval {
  const layout = tables[0]!.columns.find(({ name, path }) => name === TIME_COLUMN && path === null)?.layout;
  if (layout?.kind !== "long" || layout.min.length === 0) return interval;
  const first = layout.min.reduce((a, b) => (a < b ? a : b));
  const last = layout.max.reduce((a, b) => (a > b ? a : b));
  return { start: Number(first), end: Number(last) + 1 };
}

/** The interval that selects the projection's rows for exactly the base rows in `wanted`. */
function matchInterval(wanted: Interval, rows: Interval, granularity: Granularity): Interval | undefined {
  const coversStart = wanted.start <= rows.start;
  const coversEnd = wanted.end >= rows.end;
  if (granularity.type === "all") return coversStart && coversEnd ? wanted : undefined;
  const buckets = bucketsOf(granularity);
  const isEdge = (time: number): boolean => buckets.floor(time) === time;
  if (!(coversStart || isEdge(wanted.start)) || !(coversEnd || isEdge(wanted.end))) return undefined;
  // The first row is stored under its bucket's start, which may be before the interval's.
  return coversStart ? { start: Math.min(wanted.start, buckets.floor(rows.start)), end: wanted.end } : wanted;
}

/** The query's conditions that the projection has not applied. The query must include all that it has applied. */
function remainingFilter(filter: Filter | null, query: Scope, candidate: Candidate): Filter | null | undefined {
  const applied = conjuncts(candidate.projection.filter).map((part) => candidate.scope.ofFilter(part));
  if (applied.length === 0) return filter;
  const parts = conjuncts(filter);
  const meanings = parts.map((part) => query.ofFilter(part));
  const isAmong = (list: unknown[], part: unknown): boolean => list.some((other) => isDeepStrictEqual(other, part));
  if (!applied.every((part) => isAmong(meanings, part))) return undefined;
  const fields = parts.filter((_, i) => !isAmong(applied, meanings[i]!));
  return fields.length > 0 ? allOf(fields) : null;
}

function rewriteSpec(
  spec: CursorBuildSpec,
  query: Scope,
  candidate: Candidate,
  rows: Interval,
): CursorBuildSpec | undefined {
  if (spec.aggregators === null || spec.physicalColumns === null) return undefined;
  const { timeColumn, granularity } = candidate.projection;
  const hasTime = timeColumn !== null;
  const storedSpan = { start: hasTime ? bucketsOf(granularity).floor(rows.start) : rows.start, end: rows.end };
  const canBucket = (coarse: Granularity): boolean =>
    coarse.type === "all" || (hasTime && isUnionOf(coarse, granularity, storedSpan));
  const interval = matchInterval(spec.interval, rows, granularity);
  if (!interval || !canBucket(spec.granularity)) return undefined;

  const rewriter = columnRewriter(query, candidate, canBucket);
  if (!spec.groupingColumns.every((name) => rewriter.keepName(name))) return undefined;
  // An engine reads `__time` itself only to bucket and clip rows, which the checks above allow for.
  if (!spec.physicalColumns.every((name) => name === TIME_COLUMN || rewriter.column(name) === name)) return undefined;
  const remaining = remainingFilter(spec.filter, query, candidate);
  const filter = remaining && rewriter.filter(remaining);
  if (filter === undefined) return undefined;
  const aggregators = spec.aggregators.map((aggregator) => matchAggregator(aggregator, query, candidate, rewriter));
  if (!aggregators.every((aggregator) => aggregator !== undefined)) return undefined;

  const states = aggregators.flatMap(({ inputs }) => inputs.flatMap(exprColumns));
  const virtualColumns = rewriter.virtualColumns(states);
  if (!virtualColumns) return undefined;
  return {
    ...spec,
    interval,
    filter,
    virtualColumns,
    aggregators,
    physicalColumns: spec.physicalColumns.filter((name) => hasTime || name !== TIME_COLUMN),
    preferredOrdering: spec.preferredOrdering.filter(({ column }, i) => hasTime && i === 0 && column === TIME_COLUMN),
  };
}

function bestProjection(header: SegmentHeader, spec: CursorBuildSpec): TableChoice | undefined {
  const { useProjection } = spec.queryContext;
  const tables = header.tables
    .filter(({ projection }) => projection && projection.name === (useProjection ?? projection.name))
    .filter(isReadable);
  if (tables.length === 0 || spec.aggregators === null) return undefined;

  const rows = spanOfRows(header);
  const buckets = (table: StoredTable): number => estimateBucketCount(projectionOf(table).granularity, header.interval);
  const width = (table: StoredTable): number => projectionOf(table).groupingColumns.length;
  tables.sort((a, b) => a.rows - b.rows || buckets(a) - buckets(b) || width(a) - width(b));

  const scopeOf = scopesOver(typesOf(header.tables[0]!));
  const query = scopeOf(spec.virtualColumns);
  for (const table of tables) {
    const projection = header.metadata.sketchHashes ? projectionOf(table) : withThawHashes(projectionOf(table), header);
    const rewritten = rewriteSpec(
      spec,
      query,
      { base: header.tables[0]!, table, projection, scope: scopeOf(projection.virtualColumns) },
      rows,
    );
    if (rewritten) return { table: header.tables.indexOf(table), spec: rewritten };
  }
  return undefined;
}

/**
 * The base table with the spec as it is, or a projection with the spec rewritten for its stored columns. Grouping
 * columns and aggregators keep their names and order; the interval may start earlier, without taking in more rows.
 */
export function chooseTable(header: SegmentHeader, spec: CursorBuildSpec): TableChoice {
  const { noProjections, forceProjections, useProjection } = spec.queryContext;
  if (noProjections) return { table: 0, spec };
  const choice = bestProjection(header, spec);
  if (choice || (!forceProjections && useProjection === undefined)) return choice ?? { table: 0, spec };

  const segment = `the segment for ${formatInterval(header.interval)}`;
  if (useProjection === undefined)
    throw invalidInput(`context.forceProjections: no projection of ${segment} matches the query`);
  throw invalidInput(
    header.tables.some(({ projection }) => projection?.name === useProjection)
      ? `context.useProjection: the projection "${useProjection}" of ${segment} does not match the query`
      : `context.useProjection: ${segment} has no projection "${useProjection}"`,
  );
}
