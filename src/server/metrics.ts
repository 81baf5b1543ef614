// Prometheus metrics. No label holds the text of a query or a row, so the number of series is bounded.
import type { FastifyInstance } from "fastify";
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { QueryStats } from "../core/query-stats.ts";
import type { JobControl } from "../jobs/job.ts";
import type { ClusterStatus, NodeDescription, NodeState } from "../node/cluster.ts";
import type { Runtime } from "../node/runtime.ts";
import { addStreamMetrics } from "./stream-metrics.ts";

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

type Row<From> = [name: string, help: string, read: (from: From) => number];

/** Read at each scrape. */
const GAUGES: Row<Runtime>[] = [
  ["queries_running", "Queries that have not finished, the queued included", (r) => r.status().runningQueries],
  ["queries_queued", "Queries that wait for admission", (r) => r.status().queuedQueries],
  ["tasks_running", "Tasks that have not finished", (r) => r.status().runningTasks],
  ["actors_busy", "Processing threads at work", (r) => r.services.processing.status().busy],
  ["actor_tasks_queued", "Steps of queries that wait for a thread", (r) => r.services.processing.status().waiting],
  ["cache_bytes", "Bytes in the cache", (r) => r.status().cacheBytes],
  ["cache_max_bytes", "The setting cache.maxBytes", (r) => r.config["cache.maxBytes"]],
  ["cache_pinned_bytes", "Bytes of the cache that running queries hold", (r) => r.status().pinnedBytes],
  ["cache_hot_bytes", "Bytes of the cache that load rules hold", (r) => r.status().hotBytes],
  ["storage_reads_in_flight", "Reads of segments that are under way or queued", (r) => r.status().readsInFlight],
  ["commit", "The number of the last commit seen", (r) => r.status().commit],
];

const selfIn = ({ nodes }: ClusterStatus): NodeDescription => nodes.find(({ isSelf }) => isSelf)!;
const replicasIn = ({ queue }: ClusterStatus): number => (queue?.state === "shared" ? queue.replicas : 0);

const CLUSTER_GAUGES: Row<ClusterStatus>[] = [
  ["cluster_connected", "Whether NATS can be reached", ({ nats }) => Number(nats === "connected")],
  ["cluster_queue_replicas", "Replicas of the shared queue of jobs, or zero while it cannot be used", replicasIn],
  ["cluster_shards_running", "Shards that this node is running for other nodes", (c) => selfIn(c).runningShards],
];

const NODE_STATES: NodeState[] = ["live", "draining", "silent", "incompatible"];

/** Added to as each query ends. */
const QUERY_COSTS: Row<QueryStats>[] = [
  ["storage_requests_total", "Requests that queries sent to deep storage", (stats) => stats.requests],
  ["storage_fetched_bytes_total", "Bytes that queries fetched from deep storage", (stats) => stats.bytesFetched],
  ["storage_wait_seconds_total", "Time that queries' segments waited to be loaded", (stats) => stats.waitMs / 1000],
  ["cache_hit_bytes_total", "Stored bytes that queries found in the cache", (stats) => stats.bytesFromCache],
  ["rows_scanned_total", "Rows in the blocks that queries scanned", (stats) => stats.rowsScanned],
  ["compute_seconds_total", "Time on processing threads", (stats) => stats.computeMs / 1000],
];

const outcomeOf = (job: JobControl): string => job.error?.code ?? "succeeded";

/** The process's own metrics cannot be stopped once begun, so every server in a process shares them. */
let processMetrics: Registry | undefined;

function processRegistry(): Registry {
  if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
  return processMetrics;
}

export function metricsRoute(app: FastifyInstance, runtime: Runtime): void {
  const registry = Registry.merge([processRegistry()]);
  const named = (name: string, help: string) => ({ name: `thaw_${name}`, help, registers: [registry] });

  function addGauges<From>(rows: Row<From>[], from: () => From): void {
    for (const [name, help, read] of rows) {
      const gauge: Gauge = new Gauge({ ...named(name, help), collect: () => gauge.set(read(from())) });
    }
  }
  addGauges(GAUGES, () => runtime);
  addStreamMetrics(registry, runtime.streams);
  const { cluster } = runtime;
  if (cluster) {
    addGauges(CLUSTER_GAUGES, () => cluster.status());
    const nodes: Gauge = new Gauge({
      ...named("cluster_nodes", "Nodes of this store, this one included"),
      labelNames: ["state"],
      collect() {
        const known = cluster.status().nodes;
        for (const state of NODE_STATES) nodes.set({ state }, known.filter((node) => node.state === state).length);
      },
    });
    const served: Counter = new Counter({
      ...named("cluster_shards_served_total", "Shards that this node has run for other nodes"),
      collect() {
        served.reset();
        served.inc(selfIn(cluster.status()).shardsServed);
      },
    });
  }
  const replaced: Counter = new Counter({
    ...named("actors_replaced_total", "Processing threads that crashed, or were killed for being stuck"),
    labelNames: ["cause"],
    collect() {
      replaced.reset();
      for (const cause of ["crashed", "stuck"] as const)
        replaced.inc({ cause }, runtime.services.processing.status()[cause]);
    },
  });

  const costs = QUERY_COSTS.map(([name, help, read]) => ({ counter: new Counter(named(name, help)), read }));
  const durations = new Histogram({
    ...named("query_duration_seconds", "From a query's arrival to its end"),
    labelNames: ["type", "outcome"],
    buckets: SECONDS,
  });
  const queueing = new Histogram({ ...named("query_queued_seconds", "The wait for admission"), buckets: SECONDS });
  const tasks = new Counter({ ...named("tasks_total", "Tasks that have ended"), labelNames: ["outcome"] });
  const responses = new Counter({
    ...named("http_responses_total", "Responses sent whole"),
    labelNames: ["route", "status"],
  });

  const subscriptions = [
    runtime.queries.onFinished(({ job, queryType, stats, queuedMs }) => {
      durations.observe({ type: queryType, outcome: outcomeOf(job) }, (job.finishedAt! - job.createdAt) / 1000);
      queueing.observe(queuedMs() / 1000);
      for (const { counter, read } of costs) counter.inc(read(stats));
    }),
    runtime.tasks.onFinished(({ job }) => tasks.inc({ outcome: outcomeOf(job) })),
  ];
  app.addHook("onResponse", (request, reply, done) => {
    responses.inc({ route: request.routeOptions.url ?? "none", status: reply.statusCode });
    done();
  });
  app.addHook("onClose", async () => subscriptions.forEach((stop) => stop()));

  app.get("/metrics", async (_request, reply) =>
    // As bytes, which the JSON serializer leaves alone.
    reply.type(registry.contentType).send(Buffer.from(await registry.metrics())),
  );
}
