// Datasources and their segments, with how much of each is cached.
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { visibleParts } from "../../catalog/segments.ts";
import { ThawError } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { ETERNITY, overlaps, type Interval } from "../../core/interval.ts";
import { sqlTypeOf } from "../../core/logical-types.ts";
import { validate } from "../../core/validation.ts";
import { sqlTables } from "../../execution/sql/tables.ts";
import type { Services } from "../../node/services.ts";

export const MAX_BARS = 240;
const SEGMENTS_A_PAGE = 50;

/** Sizes are as stored in the bucket, `cachedBytes` too. A segment that is partly replaced takes its whole size. */
type Amounts = { rows: number; bytes: number; cachedBytes: number };

/** The times of the first and last visible rows. Unless `isExact`, they and `rows` take in hidden rows too. */
type Extent = { isExact: boolean; minTime: number | null; maxTime: number | null };

/** The interval is that of the time chunks, or of the rows where those have no end. */
export type SegmentResidency = Interval & Amounts & Extent & { id: string; key: string; isHot: boolean };
export type SegmentGroup = Interval & Amounts & Extent & { segments: number };

export type TableColumn = { name: string; sqlType: string };
export type DataSourceSummary = SegmentGroup & { name: string; columns: TableColumn[] };

export type SegmentListing = Awaited<ReturnType<typeof listSegments>>;

type Dependencies = Pick<Services, "catalog" | "loader" | "visibleRows">;

/** By start time. A segment that is partly hidden has its times read, once. */
async function segmentsOf({ catalog, loader, visibleRows }: Dependencies, dataSource: string) {
  const segments: SegmentResidency[] = [];
  for (const part of visibleParts(catalog.descriptors(dataSource, [ETERNITY]))) {
    const { segment, visible } = part;
    const extent = await visibleRows(part);
    const { rows, minTime, maxTime } = extent ?? segment;
    const [{ start }, { end }] = [visible[0]!, visible.at(-1)!];
    segments.push({
      id: segment.id,
      key: segment.key,
      start: start === ETERNITY.start ? Math.min(segment.minTime, end - 1) : start,
      end: end === ETERNITY.end ? Math.max(segment.maxTime, start) + 1 : end,
      rows,
      isExact: extent !== undefined,
      minTime: rows > 0 ? minTime : null,
      maxTime: rows > 0 ? maxTime : null,
      bytes: segment.bytes,
      cachedBytes: loader.cachedBytesOf(segment),
      isHot: loader.hotBytesOf(segment.id) > 0,
    });
  }
  return segments.sort((a, b) => a.start - b.start);
}

/** `segments` ascend by start, and are not empty. */
function sum(segments: readonly SegmentResidency[]): SegmentGroup {
  const total = (field: keyof Amounts): number => segments.reduce((sum, segment) => sum + segment[field], 0);
  const extreme = (field: "minTime" | "maxTime", pick: (a: number, b: number) => number): number | null =>
    segments.reduce<number | null>(
      (best, { [field]: time }) => (time === null ? best : pick(best ?? time, time)),
      null,
    );
  return {
    start: segments[0]!.start,
    end: segments.reduce((latest, { end }) => Math.max(latest, end), -Infinity),
    segments: segments.length,
    rows: total("rows"),
    isExact: segments.every(({ isExact }) => isExact),
    minTime: extreme("minTime", Math.min),
    maxTime: extreme("maxTime", Math.max),
    bytes: total("bytes"),
    cachedBytes: total("cachedBytes"),
  };
}

/**
 * One bar for each time chunk, or for each run of equally many chunks. Cutting time itself into equal cells would put
 * now two days and now three in a bar, and draw a pattern that is not in the data.
 */
function timelineOf(segments: readonly SegmentResidency[]): SegmentGroup[] {
  const sorted = segments.toSorted((a, b) => a.start - b.start || b.end - a.end);
  const chunks = [...groupBy(sorted, ({ start, end }) => `${start}/${end}`).values()];
  const width = Math.ceil(chunks.length / MAX_BARS);
  const length = chunks.length && Math.ceil(chunks.length / width);
  return Array.from({ length }, (_, bar) => sum(chunks.slice(bar * width, (bar + 1) * width).flat()));
}

export const columnsOf = ({ catalog }: Dependencies, schema: string, table: string): TableColumn[] =>
  (sqlTables(catalog, Date.now()).findTable(schema, table)?.columns ?? []).map(({ name, type, sqlType }) => {
    const known = sqlType ?? sqlTypeOf(type);
    return { name, sqlType: known === "OTHER" || known === "ARRAY" ? type : known };
  });

const listParameters = z.strictObject({
  dataSource: z.string(),
  start: z.coerce.number().default(ETERNITY.start),
  end: z.coerce.number().default(ETERNITY.end),
  page: z.coerce.number().int().min(0).default(0),
});

async function listSegments(services: Dependencies, parameters: unknown) {
  const { dataSource, page, ...interval } = validate(listParameters, parameters, "");
  const all = await segmentsOf(services, dataSource);
  if (all.length === 0) throw new ThawError("notFound", `there is no datasource ${JSON.stringify(dataSource)}`);
  const wanted = all.filter((segment) => overlaps(segment, interval));
  return {
    total: wanted.length,
    /** All the segments asked for, summed into at most `MAX_BARS` stretches of time. */
    timeline: timelineOf(wanted),
    /** One page of them. */
    segments: wanted.slice(page * SEGMENTS_A_PAGE, (page + 1) * SEGMENTS_A_PAGE),
    pageSize: SEGMENTS_A_PAGE,
  };
}

export function dataSourceRoutes(app: FastifyInstance, services: Dependencies): void {
  app.get("/thaw/v1/datasources", async () => {
    const summaries: DataSourceSummary[] = [];
    for (const name of services.catalog.dataSources()) {
      const segments = await segmentsOf(services, name);
      // It may have been dropped while another was being counted.
      if (segments.length > 0) summaries.push({ name, ...sum(segments), columns: columnsOf(services, "druid", name) });
    }
    return summaries;
  });
  app.get("/thaw/v1/segments", ({ query }) => listSegments(services, query));
}
