// The metrics of streams and of automatic compaction. Only read-write users make supervisors, so their ids are few.
import { Counter, Gauge, type Registry } from "prom-client";
import { ThawError } from "../core/errors.ts";
import type { Streams } from "../node/streams.ts";
import type { SupervisorDescription } from "../node/supervisors.ts";

/** A name that ends in `_total` is a counter's. `read` gives nothing while the value is unknown. */
type Row<From> = [name: string, help: string, read: (from: From) => number | null | undefined];

const OF_NODE: Row<Streams>[] = [
  ["stream_rows_total", "Rows that this node's streams have committed", ({ hub }) => hub.totals.rows],
  ["stream_bytes_total", "Bytes of input that this node's streams have committed", ({ hub }) => hub.totals.bytes],
  ["stream_skipped_total", "Rows that a filter left out, and tombstones", ({ hub }) => hub.totals.skipped],
  [
    "stream_rejected_total",
    "Bad messages and rows that were kept aside in deep storage",
    ({ hub }) => hub.totals.rejected,
  ],
  ["stream_pending_bytes", "Input that this node has taken and not yet committed", ({ hub }) => hub.pendingBytes],
  ["compaction_backlog_segments", "Segments that this node is due to compact", ({ upkeep }) => upkeep?.backlog()],
  [
    "compactions_total",
    "Automatic compactions that this node has committed",
    ({ upkeep }) => upkeep?.totals().compactions,
  ],
  ["compaction_failures_total", "Automatic compactions that failed", ({ upkeep }) => upkeep?.totals().failures],
  [
    "segments_erased_total",
    "Compacted segments that this node has erased",
    ({ upkeep }) => upkeep?.totals().segmentsErased,
  ],
];

/** These are the same on every node of a cluster. */
const OF_SUPERVISOR: Row<SupervisorDescription>[] = [
  ["supervisor_lag_messages", "Offsets that are in Kafka and not yet committed", ({ aggregateLag }) => aggregateLag],
  ["supervisor_healthy", "Whether the supervisor is free of errors", ({ healthy }) => Number(healthy)],
  ["supervisor_rows_total", "Rows that the supervisor has ingested", ({ rowStats }) => rowStats.processed],
  ["supervisor_rejected_total", "Messages that the supervisor has kept aside", ({ rowStats }) => rowStats.unparseable],
];

export function addStreamMetrics(registry: Registry, streams: Streams): void {
  function add<From>(rows: Row<From>[], labelNames: string[], sources: () => [labels: object, from: From][]): void {
    for (const [name, help, read] of rows) {
      const options = {
        name: `thaw_${name}`,
        help,
        labelNames,
        registers: [registry],
        collect(): void {
          metric.reset();
          try {
            for (const [labels, from] of sources()) {
              const value = read(from);
              if (typeof value === "number") metric.inc(labels, value);
            }
          } catch (error) {
            // While the log is damaged the catalog gives no answers, and the other metrics must still be served.
            if (!(error instanceof ThawError)) throw error;
          }
        },
      };
      const metric: Pick<Counter, "reset" | "inc"> = name.endsWith("_total")
        ? new Counter(options)
        : new Gauge(options);
    }
  }
  add(OF_NODE, [], () => [[{}, streams]]);
  add(OF_SUPERVISOR, ["supervisor"], () => streams.describeSupervisors().map((own) => [{ supervisor: own.id }, own]));
}
