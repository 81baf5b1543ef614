// What a rewritten segment must keep of the ones that it is made from, and which of those can be merged. No I/O.
import { isDeepStrictEqual } from "node:util";
import { typedColumns, type SegmentSchema } from "../catalog/schemas.ts";
import { ThawError } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { isNumericType, JSON_TYPE, TIME_COLUMN, type ColumnSchema } from "../core/types.ts";
import { JSON_EXPANSION } from "../ingest/build/spill.ts";
import { parseProjection } from "../plan/projections.ts";
import { mergeHabits, type SegmentHeader, type SegmentMetadata, type StoredColumn } from "../segment/header.ts";
import { indexPays } from "../segment/write.ts";

export type Shape = ReturnType<typeof shapeOf>;

function dictionaryBytes({ type, layout }: StoredColumn, { files }: SegmentHeader): number {
  if (layout.kind !== "coded") return 0;
  let bytes = 0;
  for (const { firstFile, pageRows } of layout.dictionaries)
    for (let page = 0; page < pageRows.length; page++) bytes += files.decodedBytes[firstFile + page]!;
  return type === JSON_TYPE ? bytes * JSON_EXPANSION : bytes;
}

const hasIndex = ({ layout }: StoredColumn): boolean =>
  layout.kind === "coded" && layout.dictionaries[0]!.firstIndexFile !== null;

/** Whether the writer, left to itself, gives this column an index. */
function meritsIndex({ layout }: StoredColumn, rows: number): boolean {
  if (layout.kind !== "coded" || layout.codec !== "text" || layout.dictionaries.length > 1) return false;
  return indexPays(rows, layout.dictionaries[0]!.pageStarts.at(-1)! - 1);
}

const namesOf = (columns: readonly { name: string }[]): string[] => columns.map(({ name }) => name);

export function shapeOf(schema: SegmentSchema, header: SegmentHeader) {
  const { rows, blockRows, ordering, columns } = header.tables[0]!;
  const stored = columns.filter(({ path }) => path === null);
  return {
    ...schema,
    order: ordering.map(({ column }) => column),
    /** The columns with a bitmap index, and those whose index was turned off. The header does not tell for the rest. */
    indexed: namesOf(stored.filter(hasIndex)),
    unindexed: namesOf(stored.filter((column) => !hasIndex(column) && meritsIndex(column, rows))),
    blockRows,
    rows,
    /** What the dictionaries take in memory during a build. */
    dictionaryBytes: stored.reduce((sum, column) => sum + dictionaryBytes(column, header), 0),
  };
}

/** What the rows take in memory once they are joined, when every row has every column. */
export function memoryBytes({ columns, rows, dictionaryBytes: dictionaries }: Shape): number {
  return rows * columns.reduce((sum, { type }) => sum + (isNumericType(type) ? 9 : 4), 0) + dictionaries;
}

export const union = (...lists: readonly string[][]): string[] => [...new Set(lists.flat())];

export const startsWith = (list: readonly string[], prefix: readonly string[]): boolean =>
  prefix.every((name, index) => list[index] === name);

/** Widening a type would turn 7 into "7", or round a long. So would making a column multi-value, in `strlen(x)`. */
function mergeColumns(a: readonly ColumnSchema[], b: readonly ColumnSchema[]): ColumnSchema[] | undefined {
  const merged = new Map(a.map((column) => [column.name, column]));
  for (const column of b) {
    const seen = merged.get(column.name) ?? column;
    if (seen.type !== column.type || seen.multiValue !== column.multiValue) return undefined;
    merged.set(column.name, column);
  }
  return [...merged.values()];
}

type Aggregators = SegmentMetadata["aggregators"];

/** Options that Druid records and a spec may leave out, and on which stored states need not agree to be merged. */
const INCIDENTAL_OPTION = /^(isInput\w+|shouldFinalize|round|maxStringBytes|hash|stringEncoding)$/;

/** The first's aggregators, if the second has the same in any order. Strings are cut only to a length that both have. */
function mergeAggregators(a: Aggregators, b: Aggregators): Aggregators | undefined {
  const essentials = (list: Aggregators) =>
    new Set(
      list.map((json) => Object.fromEntries(Object.entries(json).filter(([key]) => !INCIDENTAL_OPTION.test(key)))),
    );
  if (!isDeepStrictEqual(essentials(a), essentials(b))) return undefined;
  return a.map((json) => {
    const { maxStringBytes, ...uncut } = json;
    return b.find(({ name }) => name === json.name)!.maxStringBytes === maxStringBytes ? json : uncut;
  });
}

function mergeMetadata(first: Shape, second: Shape): SegmentMetadata | undefined {
  const [a, b] = [first.metadata, second.metadata];
  const { queryGranularity, rollup } = a;
  const aggregators = mergeAggregators(a.aggregators, b.aggregators);
  if (!aggregators || rollup !== b.rollup || !isDeepStrictEqual(queryGranularity, b.queryGranularity)) return undefined;
  const columns = [first, second].flatMap(typedColumns);
  const sqlTypeOf = new Map(columns.map(({ name, sqlType }) => [name, sqlType]));
  if (columns.some(({ name, sqlType }) => sqlTypeOf.get(name) !== sqlType)) return undefined;
  const sqlTypes = [...sqlTypeOf].flatMap(([name, sqlType]) => (sqlType ? [{ name, sqlType }] : []));
  const typed = namesOf(columns);
  const untyped = [...new Set([a.untyped ?? [], b.untyped ?? []].flat())].filter((name) => !typed.includes(name));
  return {
    aggregators,
    queryGranularity,
    rollup,
    timestampSpec: isDeepStrictEqual(a.timestampSpec, b.timestampSpec) ? a.timestampSpec : null,
    habits: mergeHabits([a.habits, b.habits]),
    ...(untyped.length > 0 && { untyped }),
    ...(sqlTypes.length > 0 && { sqlTypes }),
  };
}

type Projections = SegmentSchema["projections"];

export const isSameProjection = (a: Projections[number], b: Projections[number]): boolean =>
  a.name === b.name && (a.spec === b.spec || isDeepStrictEqual(parseJson(a.spec), parseJson(b.spec)));

/** What a projection holds, however its spec was written: an imported one has Druid's defaults spelt out, and no types. */
function contentOf({ spec }: Projections[number]): unknown {
  try {
    const { groupingColumns, ...rest } = parseProjection(parseJson(spec), "projection");
    return { ...rest, groupingColumns: namesOf(groupingColumns) };
  } catch (error) {
    // A stored spec may have an expression that is now refused.
    if (error instanceof ThawError) return spec;
    throw error;
  }
}

function mergeProjections(a: Projections, b: Projections): Projections | undefined {
  const differ = (one: Projections[number], other: Projections[number]): boolean =>
    one.name === other.name && !isSameProjection(one, other) && !isDeepStrictEqual(contentOf(one), contentOf(other));
  if (b.some((projection) => a.some((other) => differ(projection, other)))) return undefined;
  return [...a, ...b.filter(({ name }) => !namesOf(a).includes(name))];
}

/** Sort columns before the time column were chosen by the user and must be kept. Those after it only break ties. */
function mergeOrders(a: string[], b: string[]): string[] | undefined {
  const leading = (order: string[]): string[] => order.slice(0, order.indexOf(TIME_COLUMN));
  if (startsWith(leading(a), leading(b))) return union(a, b);
  return startsWith(leading(b), leading(a)) ? union(b, a) : undefined;
}

/** The shape of one segment with the rows of both; undefined if that would change a value or lose something. */
export function mergeShapes(a: Shape, b: Shape): Shape | undefined {
  const columns = mergeColumns(a.columns, b.columns);
  const metadata = mergeMetadata(a, b);
  const projections = mergeProjections(a.projections, b.projections);
  const order = mergeOrders(a.order, b.order);
  if (!columns || !metadata || !projections || !order) return undefined;
  const indexed = union(a.indexed, b.indexed);
  return {
    columns,
    metadata,
    projections,
    order,
    indexed,
    unindexed: union(a.unindexed, b.unindexed).filter((name) => !indexed.includes(name)),
    blockRows: Math.max(a.blockRows, b.blockRows),
    rows: a.rows + b.rows,
    dictionaryBytes: a.dictionaryBytes + b.dictionaryBytes,
  };
}
