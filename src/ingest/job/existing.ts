// What a datasource's stored rows mean for a job that adds to them.
import type { Catalog } from "../../catalog/index.ts";
import { without } from "../../catalog/intervals.ts";
import { typedColumns, type SegmentSchema } from "../../catalog/schemas.ts";
import { hashOptionsOf } from "../../catalog/sketch-hashes.ts";
import { ETERNITY, type Interval } from "../../core/interval.ts";
import type { ColumnSchema } from "../../core/types.ts";
import { stateType, type Aggregator } from "../../expression/aggregators/index.ts";
import { hashedLike } from "../../expression/aggregators/sketches.ts";
import { isHashedType } from "../../expression/sketches/stored-hashes.ts";
import type { IngestSpec, JobSpec } from "../spec.ts";
import { parseDimension, type Dimension } from "../spec/dimensions.ts";

/** `columns` leaves out those that have never had a value. */
export function storedSchemas(
  catalog: Catalog,
  dataSource: string,
): { schemas: SegmentSchema[]; columns: ColumnSchema[] } {
  const schemas = catalog.snapshot().schemasOf(dataSource).toReversed();
  const typed = new Set(schemas.flatMap(typedColumns).map(({ name }) => name));
  return { schemas, columns: catalog.columnsOf(dataSource).filter(({ name }) => typed.has(name)) };
}

/** The dimension that adds to a stored column without changing its type, where `auto` might change it. */
function dimensionFor({ name, type, sqlType }: ColumnSchema, { format }: IngestSpec): Dimension | undefined {
  if (!sqlType) return type === "LONG" ? { name, indexed: true, kind: "auto", prefersLong: true } : undefined;
  const time = sqlType === "BOOLEAN" ? {} : { guessed: format.type !== "parquet" };
  return parseDimension({ name, type: sqlType, ...time }, "dimensions");
}

function whenEmpty(catalog: Catalog, { dataSource, replaces, intervals }: IngestSpec): IngestSpec["whenEmpty"] {
  if (catalog.columnsOf(dataSource).length === 0) return "fail";
  return replaces === "intervals" && catalog.descriptors(dataSource, intervals!).length > 0 ? "keepRows" : "succeed";
}

/** The metrics, with their sketches hashed as are those of the datasource's rows outside the `replaced` intervals. */
export function metricsFor(
  catalog: Catalog,
  { dataSource, metrics }: JobSpec,
  replaced: Interval[] = [],
): Aggregator[] {
  if (!metrics.some((metric) => isHashedType(stateType(metric)))) return metrics;
  const keptSchemas = () => {
    const kept = catalog.descriptors(dataSource, without([ETERNITY], replaced));
    return [...new Set(kept.map(({ segment }) => segment.schema))].map(catalog.schemaOf);
  };
  const stored = hashOptionsOf(replaced.length > 0 ? keptSchemas() : catalog.snapshot().schemasOf(dataSource));
  return metrics.map((metric) => hashedLike(metric, stored.get(metric.name)));
}

/** Gives the datasource's types to the dimensions whose spec leaves the type open, and its SQL types to appended longs. */
export function fitToDataSource(catalog: Catalog, spec: IngestSpec): IngestSpec {
  const columns = spec.allowTypeChanges ? [] : storedSchemas(catalog, spec.dataSource).columns;
  const stored = new Map(columns.flatMap((column) => dimensionFor(column, spec) ?? []).map((one) => [one.name, one]));
  const declared = spec.dimensions.declared.map((dimension) => {
    const fitted = stored.get(dimension.name);
    const isLong = dimension.kind === "typed" && dimension.type === "LONG";
    const takesIt = dimension.kind === "auto" || (isLong && fitted?.kind === "sql" && spec.replaces === "nothing");
    return fitted && takesIt ? { ...fitted, indexed: dimension.indexed } : dimension;
  });
  const known = spec.dimensions.discovery === "auto" ? stored : new Map<string, Dimension>();
  const dimensions = { ...spec.dimensions, declared, known };
  const metrics = metricsFor(catalog, spec, spec.replaces === "intervals" ? spec.intervals! : []);
  return { ...spec, dimensions, metrics, whenEmpty: whenEmpty(catalog, spec) };
}
