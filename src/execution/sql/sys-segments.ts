import type { Catalog, SegmentSchema } from "../../catalog/index.ts";
import { ETERNITY } from "../../core/interval.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import { TIME_COLUMN } from "../../core/types.ts";
import type { SqlTable } from "../../sql/plan-types.ts";
import { druidSegmentId } from "../source.ts";
import { long, metadataTable, text } from "./metadata-table.ts";

export function columnNames({ columns, metadata }: SegmentSchema): { dimensions: string[]; metrics: string[] } {
  const metrics = metadata.aggregators.map(({ name }) => String(name));
  const dimensions = columns.map(({ name }) => name).filter((name) => name !== TIME_COLUMN && !metrics.includes(name));
  return { dimensions, metrics };
}

/** A schema's column names, as two JSON arrays. */
function columnLists(catalog: Catalog, fingerprint: string): { dimensions: string; metrics: string } {
  const { dimensions, metrics } = columnNames(catalog.schemaOf(fingerprint));
  return { dimensions: JSON.stringify(dimensions), metrics: JSON.stringify(metrics) };
}

function visibleSegments(catalog: Catalog, now: number) {
  const hot = new Set(catalog.hotSegments(now).map(({ id }) => id));
  const lists = new Map<string, ReturnType<typeof columnLists>>();
  return catalog.dataSources().flatMap((dataSource) => {
    const segments = new Map(catalog.descriptors(dataSource, [ETERNITY]).map(({ segment }) => [segment.id, segment]));
    return [...segments.values()].map((segment) => {
      if (!lists.has(segment.schema)) lists.set(segment.schema, columnLists(catalog, segment.schema));
      return { dataSource, segment, replicas: hot.has(segment.id) ? 1 : 0, ...lists.get(segment.schema)! };
    });
  });
}

export const sysSegments = (catalog: Catalog, now: number): SqlTable =>
  metadataTable(() => visibleSegments(catalog, now), {
    segment_id: text(({ dataSource, segment }) => druidSegmentId(dataSource, segment)),
    datasource: text(({ dataSource }) => dataSource),
    start: text(({ segment }) => formatTimestamp(segment.interval.start)),
    end: text(({ segment }) => formatTimestamp(segment.interval.end)),
    size: long(({ segment }) => segment.bytes),
    version: text(({ segment }) => segment.id),
    partition_num: long(() => 0),
    num_replicas: long(({ replicas }) => replicas),
    num_rows: long(({ segment }) => segment.rows),
    is_active: long(() => 1),
    is_published: long(() => 1),
    is_available: long(() => 1),
    is_realtime: long(() => 0),
    is_overshadowed: long(() => 0),
    shard_spec: text(() => null),
    dimensions: text(({ dimensions }) => dimensions),
    metrics: text(({ metrics }) => metrics),
    last_compaction_state: text(() => null),
    replication_factor: long(({ replicas }) => replicas),
  });
