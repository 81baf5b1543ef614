// From a header and a spec to what must be read: the table, its blocks, and their files. Pure, and before any fetch.
import { contains, type Interval } from "../core/interval.ts";
import { fromNativeType } from "../core/logical-types.ts";
import { firstIndex, indexesBelow } from "../core/search.ts";
import { TIME_COLUMN } from "../core/types.ts";
import { aggregatorColumns } from "../expression/aggregators/index.ts";
import { exprColumns, literal, valueOf, type Filter } from "../expression/ast.ts";
import { timeFilter } from "../expression/filters/index.ts";
import type { CursorBuildSpec } from "../plan/cursor-build-spec.ts";
import {
  blockCount,
  dictionaryIndex,
  rowsInBlock,
  type ColumnLayout,
  type DictionaryLayout,
  type SegmentHeader,
  type StoredTable,
} from "../segment/header.ts";
import { pagesAround } from "../segment/read-dictionary.ts";
import { leafVerdict, predicateVerdict, type Verdict } from "./block-bounds.ts";
import { pushDownFields } from "./field-pushdown.ts";
import { chooseIndexes, pagesOfRange } from "./index-choice.ts";
import {
  combine,
  constant,
  leavesOf,
  mapLeaves,
  toPredicate,
  type Passing,
  type Predicate,
  type StringRange,
} from "./predicate.ts";
import { chooseTable } from "./projection-match.ts";
import { columnsByName, storedInputs, typeResolver } from "./table-columns.ts";

export type CursorPlan = ReturnType<typeof planCursor>;

/** The span of the rows in these blocks; undefined for a projection that keeps no time. */
export function timeSpan(layout: ColumnLayout | undefined, blocks: Iterable<number>): Interval | undefined {
  if (layout?.kind !== "long") return undefined;
  const span = { start: Infinity, end: -Infinity };
  for (const block of blocks) {
    span.start = Math.min(span.start, Number(layout.min[block]));
    span.end = Math.max(span.end, Number(layout.max[block]) + 1);
  }
  return span;
}

function intervalFilter(table: StoredTable, interval: Interval): Filter | null {
  const span = timeSpan(columnsByName(table.columns).get(TIME_COLUMN)?.layout, indexesBelow(blockCount(table)));
  if (!span || contains(interval, span)) return null;
  return timeFilter([interval]);
}

/** Cuts the list of candidate blocks off where enough rows are certain to pass to meet the query's limit. */
function withinLimit(
  table: StoredTable,
  blocks: number[],
  { firstRows }: CursorBuildSpec,
  passesWhole: (block: number) => boolean,
): number[] {
  if (!firstRows || firstRows.count === Infinity) return blocks;
  const [key, ...others] = firstRows.orderBy;
  const isStoredOrder = key?.column === TIME_COLUMN && others.length === 0 && table.ordering[0]?.column === TIME_COLUMN;
  if (key && !isStoredOrder) return blocks;
  const isFromEnd = key !== undefined && key.descending !== table.ordering[0]!.descending;
  let certain = 0;
  const last = (isFromEnd ? blocks.toReversed() : blocks).findIndex(
    (block) => (certain += passesWhole(block) ? rowsInBlock(table, block) : 0) >= firstRows.count,
  );
  return last < 0 ? blocks : isFromEnd ? blocks.slice(-last - 1) : blocks.slice(0, last + 1);
}

/** Drops the blocks in which no row can pass or be needed, and the leaves that then need no testing. */
function prune(
  table: StoredTable,
  spec: CursorBuildSpec,
  predicate: Predicate,
): { blocks: number[]; predicate: Predicate } {
  const layoutOf = layoutFinder(table, spec);
  const verdict = (passing: Passing, block: number): Verdict => {
    const layout = layoutOf(passing.column);
    return layout && leafVerdict(passing, layout, block, rowsInBlock(table, block));
  };
  const verdicts = indexesBelow(blockCount(table)).map((block) =>
    predicateVerdict(predicate, (passing) => verdict(passing, block)),
  );
  const possible = [...verdicts.keys()].filter((block) => verdicts[block] !== false);
  const blocks = withinLimit(table, possible, spec, (block) => verdicts[block] === true);
  const settled = mapLeaves(predicate, (leaf) => {
    const { passing } = leaf;
    const first = passing && blocks.length > 0 ? verdict(passing, blocks[0]!) : undefined;
    return first !== undefined && blocks.every((block) => verdict(passing!, block) === first) ? constant(first) : leaf;
  });
  return { blocks, predicate: settled };
}

type LayoutOf = (column: string) => ColumnLayout | undefined;

/** A virtual column hides a stored one of the same name. */
function layoutFinder(table: StoredTable, spec: CursorBuildSpec): LayoutOf {
  const columns = columnsByName(table.columns);
  return (name) => (spec.virtualColumns.some((column) => column.name === name) ? undefined : columns.get(name)?.layout);
}

function columnsRead(table: StoredTable, spec: CursorBuildSpec, residual: Predicate): string[] {
  const everything = (): string[] =>
    [...table.columns.filter(({ path }) => !path), ...spec.virtualColumns].map(({ name }) => name);
  const names = [
    ...(spec.physicalColumns ?? everything()),
    ...spec.groupingColumns,
    ...(spec.aggregators?.flatMap(aggregatorColumns) ?? spec.virtualColumns.map(({ name }) => name)),
    ...(spec.granularity.type === "all" ? [] : [TIME_COLUMN]),
    // Ranges of strings are tested on ids, which takes only the dictionary's pages around their bounds.
    ...leavesOf(residual).flatMap(({ filter, passing }) => (passing?.kind === "strings" ? [] : exprColumns(filter))),
  ];
  return storedInputs(names, spec.virtualColumns).filter((name) => columnsByName(table.columns).has(name));
}

/** A column that this segment lacks still has the table's type, so that compacting it with others changes no answer. */
function withAbsentColumns(spec: CursorBuildSpec, base: StoredTable): CursorBuildSpec {
  const absent = spec.sparseColumns?.filter(({ name }) => !columnsByName(base.columns).has(name)) ?? [];
  const nulls = absent.map(({ name, type }) => ({ name, expr: literal(null, fromNativeType(type)), outputType: type }));
  return nulls.length > 0 ? { ...spec, virtualColumns: [...nulls, ...spec.virtualColumns] } : spec;
}

export function planCursor(header: SegmentHeader, given: CursorBuildSpec) {
  const chosen = chooseTable(header, withAbsentColumns(given, header.tables[0]!));
  const table = header.tables[chosen.table]!;
  const columns = columnsByName(table.columns);
  const spec = pushDownFields(chosen.spec, columns);
  const { pruneBlocks, bitmapIndexes, vectorize } = spec.queryContext;
  const layoutOf = layoutFinder(table, spec);

  const resolve = typeResolver((name) => columns.get(name), spec.virtualColumns);
  const isAbsent = (name: string): boolean =>
    resolve(name).type === null ||
    spec.virtualColumns.some((column) => column.name === name && valueOf(column.expr) === null);
  const filters = [intervalFilter(table, spec.interval), spec.filter].filter((filter) => filter !== null);
  const whole = combine(
    "and",
    filters.map((filter) => toPredicate(filter, resolve, isAbsent)),
  );
  const { blocks, predicate } = pruneBlocks
    ? prune(table, spec, whole)
    : { blocks: indexesBelow(blockCount(table)), predicate: whole };

  const rows = blocks.reduce((sum, block) => sum + rowsInBlock(table, block), 0);
  const { indexed, residual: unindexed } = chooseIndexes(predicate, { rows, layoutOf }, bitmapIndexes);
  // Only a stored string column has ids to test. The row cursor is the reference, so it always tests values.
  const residual = mapLeaves(unindexed, (leaf) => {
    const keepsRanges = vectorize && (leaf.passing?.kind !== "strings" || layoutOf(leaf.passing.column));
    return keepsRanges ? leaf : { ...leaf, passing: null };
  });

  return {
    /** Indexes the header's tables. */
    table: chosen.table,
    /** The spec, rewritten for that table. Its filter and interval have become `indexed` and `residual`. */
    spec: { ...spec, filter: null } as CursorBuildSpec,
    blocks: Uint32Array.from(blocks).filter((block) => block + 1 > (spec.firstBlock ?? 0)),
    prunedBlocks: blockCount(table) - blocks.length,
    /** The stored columns whose values cursors will read. */
    columns: columnsRead(table, spec, residual),
    /** What bitmap indexes will answer, and what is left to test row by row. */
    indexed,
    residual,
  };
}

export type StringsPassing = Passing & { kind: "strings" };

export const stringLeaves = (predicate: Predicate): StringsPassing[] =>
  leavesOf(predicate).flatMap(({ passing }) => (passing?.kind === "strings" ? [passing] : []));

/** The indexes of the dictionaries that these blocks use. */
export const dictionariesOf = (layout: ColumnLayout, blocks: Uint32Array): number[] =>
  layout.kind === "coded" ? [...new Set(blocks.map((block) => dictionaryIndex(layout.dictionaries, block)))] : [];

/** The pages in which the ranges' bounds are looked up. A run of bounds that fall in the same pages is skipped. */
function lookupPages(dictionary: DictionaryLayout, ranges: readonly StringRange[]): number[] {
  const count = 2 * ranges.length - (ranges.at(-1)?.until === null ? 1 : 0);
  const around = (bound: number) => pagesAround(dictionary, ranges[bound >> 1]![bound % 2 ? "until" : "from"]!);
  const pages: number[] = [];
  for (let bound = 0; bound < count;) {
    const [first, last] = around(bound);
    for (let page = first; page <= last; page++) pages.push(page);
    bound = firstIndex(count, (later) => around(later)[1] > last);
  }
  return pages;
}

/** Every internal file that building the holder or reading its cursors may touch, ascending. */
export function plannedFiles(header: SegmentHeader, plan: CursorPlan): Uint32Array {
  const columns = columnsByName(header.tables[plan.table]!.columns);
  const files = new Set<number>();
  const add = (firstFile: number, offsets: Iterable<number>): void => {
    for (const offset of offsets) files.add(firstFile + offset);
  };
  const dictionaries = (name: string): DictionaryLayout[] => {
    const { layout } = columns.get(name)!;
    return layout.kind === "coded"
      ? dictionariesOf(layout, plan.blocks).map((index) => layout.dictionaries[index]!)
      : [];
  };

  const [scanned, indexed] = [stringLeaves(plan.residual), stringLeaves(plan.indexed)];
  for (const name of [...plan.columns, ...scanned.map(({ column }) => column)])
    add(columns.get(name)!.layout.firstFile, plan.blocks);
  for (const { firstFile, pageRows } of plan.columns.flatMap(dictionaries)) add(firstFile, pageRows.keys());
  for (const { column, ranges } of [...scanned, ...indexed]) {
    for (const dictionary of dictionaries(column)) add(dictionary.firstFile, lookupPages(dictionary, ranges));
  }
  for (const { column, ranges, nulls } of indexed) {
    for (const dictionary of dictionaries(column)) {
      add(dictionary.firstIndexFile!, [
        ...(nulls ? [0] : []),
        ...ranges.flatMap((range) => pagesOfRange(dictionary, range)),
      ]);
    }
  }
  return Uint32Array.from(files).sort();
}
