// Format v10: one file, `druid.segment`, which starts with JSON that describes all the rest.
import { z } from "zod";
import { columnOfValues, type BatchColumn } from "../../core/batch.ts";
import { castValue } from "../../core/cast.ts";
import { ALL, granularityToJson, NONE as NO_GRANULARITY } from "../../core/granularity.ts";
import type { Json } from "../../core/json-fields.ts";
import { toValue } from "../../core/json.ts";
import { firstIndex } from "../../core/search.ts";
import { TIME_COLUMN, widenType, type ColumnType } from "../../core/types.ts";
import { concatBatches } from "../../engine/batches.ts";
import { parseVirtualColumns } from "../../expression/virtual-columns.ts";
import { timeFloorOf } from "../../plan/projections.ts";
import { ByteReader, checked, damaged, readJson, requireCount, unknown } from "./bytes.ts";
import { DESCRIPTOR, gather, type OpenColumn, type Rows } from "./column.ts";
import { decompressorOf, NONE } from "./compression.ts";
import { internalFiles, readRange, type SegmentFiles } from "./files.ts";
import { checkIndex } from "./lists.ts";
import { OBJECTS, openColumn, ORDERING, PROJECTION, type DruidSegment } from "./segment.ts";

export const V10_FILE = "druid.segment";

const MAX_HEADER_BYTES = 2 ** 28;

const size = z.int().nonnegative();
const names = z.array(z.string()).default([]);

const HEADER = z.object({
  containers: z.array(z.object({ startOffset: size })),
  files: z.record(z.string(), z.object({ container: size, startOffset: size, size })),
  columnDescriptors: z.record(z.string(), z.unknown()),
  projections: z.array(z.object({ numRows: size, schema: z.looseObject({ type: z.string() }) })),
});

const BASE_TABLE = z.object({
  type: z.enum(["base-table", "base-table-rollup", "clustered-value-groups-base-table"]),
  virtualColumns: OBJECTS,
  columns: names,
  groupingColumns: names,
  aggregators: OBJECTS,
  ordering: ORDERING,
  clusteringColumns: z
    .array(z.object({ name: z.string(), type: z.enum(["STRING", "LONG", "FLOAT", "DOUBLE"]) }))
    .default([]),
  clusteringDictionaries: z.record(z.string(), z.array(z.unknown())).default({}),
  sharedColumns: names,
  groups: z.array(z.object({ ids: z.array(size), numRows: size.default(0) })).default([]),
});

type BaseTable = z.output<typeof BASE_TABLE>;

/** `end` is where the containers start. */
function readHeader(stored: SegmentFiles): { header: z.output<typeof HEADER>; end: number } {
  const read = (start: number, length: number): Buffer =>
    readRange(stored, { file: V10_FILE, start, end: start + length });
  const head = new ByteReader(read(0, 10));
  head.version("a segment", 10);
  const [compression, length] = [head.byte(), head.count(true)];
  if (length > MAX_HEADER_BYTES) throw damaged(`its header claims ${length} bytes`);
  if (compression === NONE) return { header: readJson(HEADER, read(6, length)), end: 6 + length };
  const [packed, json] = [read(10, head.count(true)), Buffer.allocUnsafeSlow(length)];
  requireCount("bytes of header", decompressorOf(compression)(packed, json), length);
  return { header: readJson(HEADER, json), end: 10 + packed.length };
}

/** The query granularity is kept as the expression that floors the time. */
function granularityIn(virtualColumns: Json[]): unknown {
  const floor = virtualColumns.filter(({ name }) => name === "__virtualGranularity");
  const expr = parseVirtualColumns(floor, "virtualColumns")[0]?.expr;
  return granularityToJson(expr?.kind === "literal" ? ALL : ((expr && timeFloorOf(expr)) ?? NO_GRANULARITY));
}

/** A clustering column is stored only as each group's one value. */
function openClustering(
  { clusteringColumns, clusteringDictionaries }: BaseTable,
  index: number,
  ids: number[],
): OpenColumn {
  const { name, type } = clusteringColumns[index]!;
  const dictionary = clusteringDictionaries[type.toLowerCase()] ?? [];
  const value = castValue(toValue(dictionary[checkIndex(ids[index] ?? Infinity, dictionary.length)]), type);
  const one = columnOfValues({ name, type, multiValue: false }, [value]).data;
  return { type, multiValue: false, sortsAlike: true, read: (rows) => gather(one, new Uint32Array(rows.length)) };
}

/** The groups of a clustered segment are tables of their own, which follow each other in the segment's order. */
function joinGroups(groups: { rows: number; column: OpenColumn | undefined }[]): OpenColumn | undefined {
  const columns = groups.flatMap(({ column }) => column ?? []);
  if (columns.length === 0) return undefined;
  function read(rows: Rows): BatchColumn["data"] {
    let first = 0;
    const batches = groups.map(({ rows: count, column }) => {
      const [start, end] = [first, (first += count)];
      const own = rows.subarray(...[start, end].map((edge) => firstIndex(rows.length, (i) => rows[i]! >= edge)));
      const data = column?.read(own.map((row) => row - start));
      return {
        rows: own.length,
        columns: data ? [{ name: "", type: column!.type, multiValue: column!.multiValue, data }] : [],
      };
    });
    return concatBatches(batches).columns[0]!.data;
  }
  const type = columns.reduce<ColumnType | null>((widest, column) => widenType(widest, column.type), null)!;
  return {
    type,
    multiValue: type === "STRING" && columns.some(({ multiValue }) => multiValue),
    sortsAlike: columns.every((column) => column.sortsAlike && column.type === type),
    isUnindexed: columns.every(({ isUnindexed }) => isUnindexed),
    blobBytes: columns.reduce((sum, { blobBytes = 0 }) => sum + blobBytes, 0),
    read,
  };
}

export function openV10(stored: SegmentFiles): DruidSegment {
  const { header, end } = readHeader(stored);
  const {
    containers,
    columnDescriptors,
    projections: [first, ...others],
  } = header;
  const ranges = Object.entries(header.files).map(([name, file]) => {
    const start = end + containers[checkIndex(file.container, containers.length)]!.startOffset + file.startOffset;
    return [name, { file: V10_FILE, start, end: start + file.size }] as const;
  });
  const files = internalFiles(stored, new Map(ranges));
  if (!first) throw damaged("it has no table");
  if (!BASE_TABLE.shape.type.safeParse(first.schema.type).success)
    throw unknown("the kind of table", first.schema.type);
  const base = checked(BASE_TABLE, first.schema);
  const { type, aggregators, ordering, groups, clusteringColumns } = base;
  if (base.sharedColumns.length > 0) throw unknown("a column that groups share, such as", base.sharedColumns[0]!);

  const openFile = (file: string, rows: number) =>
    openColumn(checked(DESCRIPTOR, columnDescriptors[file]), files.read(file), files, rows);
  function openGrouped(name: string): OpenColumn | undefined {
    const index = clusteringColumns.findIndex((column) => column.name === name);
    return joinGroups(
      groups.map(({ ids, numRows: rows }) => {
        const file = `__base$${ids.join("_")}/${name}`;
        if (index >= 0) return { rows, column: openClustering(base, index, ids) };
        // A group need not store a column in which it has only nulls.
        return {
          rows,
          column: files.has(file) || Object.hasOwn(columnDescriptors, file) ? openFile(file, rows) : undefined,
        };
      }),
    );
  }
  const isClustered = clusteringColumns.length > 0;
  if (isClustered)
    requireCount(
      "rows in groups",
      groups.reduce((sum, { numRows }) => sum + numRows, 0),
      first.numRows,
    );
  return {
    rows: first.numRows,
    names: [
      ...new Set([
        TIME_COLUMN,
        ...base.columns,
        ...base.groupingColumns,
        ...aggregators.map(({ name }) => String(name)),
      ]),
    ],
    metadata: {
      aggregators,
      queryGranularity: granularityIn(base.virtualColumns),
      rollup: type === "base-table-rollup",
      ordering,
      projections: others.map(({ schema }) => checked(PROJECTION, schema)),
    },
    open: (name) => (isClustered ? openGrouped(name) : openFile(`__base/${name}`, first.numRows)),
  };
}
