// The coordinator's routes that operators' scripts call. Every visible segment is used, and as good as loaded.
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import type { SegmentDescriptor, SegmentRecord } from "../catalog/segments.ts";
import { invalidInput, ThawError, unsupported } from "../core/errors.ts";
import { groupBy } from "../core/group-by.ts";
import { contains, ETERNITY, type Interval } from "../core/interval.ts";
import { formatInterval, formatTimestamp, parseInterval } from "../core/time/iso.ts";
import { atField, validate } from "../core/validation.ts";
import { druidSegmentId } from "../execution/source.ts";
import { columnNames } from "../execution/sql/sys-segments.ts";
import { TIER } from "../execution/sql/sys-node.ts";
import { readOptions } from "../ingest/spec/options.ts";
import { decideDrop, requireDataSource } from "../maintenance/drop.ts";
import type { Runtime } from "../node/runtime.ts";
import { READS } from "./authentication.ts";
import { jsonBody } from "./body.ts";

const BASE = "/druid/coordinator/v1";
const [SERVED, USED] = [`${BASE}/datasources`, `${BASE}/metadata/datasources`];

type Route = {
  Params: { name: string; id: string; interval: string };
  Querystring: { simple?: string; full?: string; datasources?: string | string[] };
};

const intervalOf = (text: string): Interval => atField("interval", () => parseInterval(text));

/** In a path, an interval has an underscore for its slash. */
const slashed = (interval: string): string => interval.replace("_", "/");

const totalsOf = (segments: SegmentRecord[]) => ({
  count: segments.length,
  size: segments.reduce((sum, { bytes }) => sum + bytes, 0),
});

function listings(catalog: Catalog) {
  function segmentsOf(name: string, intervals = [ETERNITY]): SegmentRecord[] {
    requireDataSource(catalog, name);
    return [...new Set(catalog.descriptors(name, intervals).map(({ segment }) => segment))];
  }
  function describe(dataSource: string, segment: SegmentRecord) {
    const { dimensions, metrics } = columnNames(catalog.schemaOf(segment.schema));
    return {
      dataSource,
      interval: formatInterval(segment.interval),
      version: segment.id,
      loadSpec: { type: "thaw", key: segment.key },
      dimensions: dimensions.join(),
      metrics: metrics.join(),
      shardSpec: { type: "numbered", partitionNum: 0, partitions: 0 },
      size: segment.bytes,
      identifier: druidSegmentId(dataSource, segment),
    };
  }
  const described = (name: string) => segmentsOf(name).map((segment) => describe(name, segment));
  return {
    segmentsOf,
    describe,
    described,
    whole: (name: string) => ({ name, properties: {}, segments: described(name) }),
    summary: (name: string) => {
      const segments = segmentsOf(name);
      const { count, size } = totalsOf(segments);
      const minTime = formatTimestamp(
        segments.reduce((least, { interval }) => Math.min(least, interval.start), Infinity),
      );
      const maxTime = formatTimestamp(segments.reduce((most, { interval }) => Math.max(most, interval.end), -Infinity));
      return {
        tiers: { [TIER]: { size, replicatedSize: size, segmentCount: count } },
        segments: { count, size, replicatedSize: size, minTime, maxTime },
      };
    },
  };
}

function loadStatus(names: string[], { simple, full }: Route["Querystring"]): object {
  const each = (value: number) => Object.fromEntries(names.map((name) => [name, value]));
  return full !== undefined ? { [TIER]: each(0) } : each(simple === undefined ? 100 : 0);
}

function listingRoutes(app: FastifyInstance, catalog: Catalog): void {
  const { segmentsOf, describe, described, whole, summary } = listings(catalog);
  const listed = ({ params: { name }, query }: FastifyRequest<Route>, intervals?: Interval[]) =>
    segmentsOf(name, intervals).map((segment) => (query.full === undefined ? druidSegmentId : describe)(name, segment));

  app.get<Route>(SERVED, ({ query }) =>
    catalog.dataSources().map((name) => {
      if (query.full !== undefined) return whole(name);
      return query.simple === undefined ? name : { name, properties: summary(name) };
    }),
  );
  app.get<Route>(USED, ({ query }) =>
    catalog.dataSources().map((name) => (query.full === undefined ? name : whole(name))),
  );
  app.get<Route>(`${SERVED}/:name`, ({ params, query }) => (query.full === undefined ? summary : whole)(params.name));
  app.get<Route>(`${USED}/:name`, ({ params }) => whole(params.name));
  for (const base of [SERVED, USED]) {
    app.get<Route>(`${base}/:name/segments`, (request) => listed(request));
    app.get<Route>(`${base}/:name/segments/:id`, ({ params: { name, id } }) => {
      const segment = segmentsOf(name).find((one) => druidSegmentId(name, one) === id);
      if (!segment) throw new ThawError("notFound", `there is no segment ${JSON.stringify(id)}`);
      return base === USED ? describe(name, segment) : { metadata: describe(name, segment), servers: [] };
    });
  }
  app.post<Route>(`${USED}/:name/segments`, READS, (request) =>
    listed(request, validate(z.array(z.string()), jsonBody(request), "").map(intervalOf)),
  );
  app.get<Route>(`${BASE}/metadata/segments`, ({ query: { datasources } }) =>
    catalog.dataSources().flatMap((name) => ([datasources ?? name].flat().includes(name) ? described(name) : [])),
  );

  function byInterval({ params: { name }, query }: FastifyRequest<Route>, within: Interval) {
    const segments = segmentsOf(name).filter(({ interval }) => contains(within, interval));
    const groups = [...groupBy(segments.toReversed(), ({ interval }) => formatInterval(interval))];
    const withMetadata = (own: SegmentRecord[]) =>
      Object.fromEntries(own.map((one) => [druidSegmentId(name, one), { metadata: describe(name, one), servers: [] }]));
    const show = query.full !== undefined ? withMetadata : query.simple !== undefined ? totalsOf : undefined;
    return { segments, groups, details: show && Object.fromEntries(groups.map(([text, own]) => [text, show(own)])) };
  }
  app.get<Route>(`${SERVED}/:name/intervals`, (request) => {
    const { groups, details } = byInterval(request, ETERNITY);
    return details ?? groups.map(([text]) => text);
  });
  app.get<Route>(`${SERVED}/:name/intervals/:interval`, (request) => {
    const { segments, details } = byInterval(request, intervalOf(slashed(request.params.interval)));
    return details ?? segments.map((segment) => druidSegmentId(request.params.name, segment));
  });

  app.get<Route>(`${BASE}/loadstatus`, ({ query }) => loadStatus(catalog.dataSources(), query));
  app.get<Route>(`${SERVED}/:name/loadstatus`, ({ params: { name }, query }, reply) =>
    catalog.dataSources().includes(name) ? loadStatus([name], query) : reply.code(204).send(),
  );
}

const UNUSED = { interval: z.string().optional(), segmentIds: z.array(z.string()).optional() };

function markingRoutes(app: FastifyInstance, runtime: Runtime): void {
  const { catalog } = runtime.services;
  /** To mark segments unused is to drop them, which a restore undoes. */
  async function markUnused(name: string, isChosen: (descriptor: SegmentDescriptor) => boolean) {
    const { result } = await catalog.amend(() =>
      decideDrop(name, catalog.descriptors(name, [ETERNITY]).filter(isChosen)),
    );
    const numChangedSegments = new Set(result.map(({ segment }) => segment.id)).size;
    return { numChangedSegments, segmentStateChanged: numChangedSegments > 0 };
  }
  const markIds = (name: string, ids: Set<string>) =>
    markUnused(name, ({ segment }) => ids.has(druidSegmentId(name, segment)));

  app.post<Route>(`${SERVED}/:name/markUnused`, (request) => {
    const { interval, segmentIds } = readOptions(jsonBody(request), "", UNUSED, { refused: ["versions"] });
    if ((interval === undefined) === (segmentIds === undefined))
      throw invalidInput("give either interval or segmentIds");
    if (interval === undefined) return markIds(request.params.name, new Set(segmentIds));
    // As in Druid, a segment that lies partly outside the interval stays.
    const within = intervalOf(interval);
    return markUnused(request.params.name, ({ segment }) => contains(within, segment.interval));
  });
  app.delete<Route>(`${SERVED}/:name/segments/:id`, ({ params }) => markIds(params.name, new Set([params.id])));
  app.delete<Route>(`${SERVED}/:name`, ({ params, query }) => {
    // Older releases of Druid take `kill` and an `interval` here, and ignoring those would drop the whole datasource.
    readOptions({ ...query }, "", {}, { ignored: ["pretty"] });
    return markUnused(params.name, () => true);
  });
  app.delete<Route>(`${SERVED}/:name/intervals/:interval`, async ({ params: { name, interval } }) => ({
    task: await runtime.taskService.submit({ type: "kill", dataSource: name, interval: slashed(interval) }),
  }));
  for (const route of [`${SERVED}/:name`, `${SERVED}/:name/markUsed`, `${SERVED}/:name/segments/:id`])
    app.post(route, () => Promise.reject(unsupported("marking segments used, in place of a restore task,")));
}

export function coordinatorRoutes(app: FastifyInstance, runtime: Runtime): void {
  listingRoutes(app, runtime.services.catalog);
  markingRoutes(app, runtime);
}
