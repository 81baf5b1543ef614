// What one query cost, and where its time went.
import { counted, formatBytes, formatCount } from "../../core/amounts.ts";
import type { Span } from "../../core/trace.ts";
import type { QueryTrace } from "../../server/console/query-log.ts";
import type { FetchSettings } from "../../storage/fetch-plan.ts";
import { formatDuration, formatShare, percent } from "../format.ts";
import { type Loaded, usePolled } from "../hooks.ts";
import { Figures } from "../widgets.tsx";
import { PlanTree } from "./plan-tree.tsx";
import { Waterfall } from "./waterfall.tsx";

export const useTrace = (number: number | string): Loaded<QueryTrace> =>
  usePolled<QueryTrace>(`thaw/v1/traces/${encodeURIComponent(number)}`, {
    everyMs: ({ status }) => (status === "running" ? 500 : undefined),
  });

function Coalescing({ spans, settings }: { spans: Span[]; settings: FetchSettings }) {
  const reads = spans.filter(({ kind }) => kind === "readRange");
  const total = (field: "count" | "bytes" | "wantedBytes"): number => reads.reduce((sum, read) => sum + read[field], 0);
  const [bytes, wanted] = [total("bytes"), total("wantedBytes")];
  if (reads.length === 0) return null;
  return (
    <div class="coalescing">
      <h3>Coalescing</h3>
      <div class="meter wanted">
        <div class="bridged" style={{ width: percent(bytes - wanted, bytes) }} />
      </div>
      <p>
        {counted(total("count"), "range read")}: <b>{formatBytes(wanted)} wanted</b> and{" "}
        <b>{formatBytes(bytes - wanted)} bridged</b> ({formatShare(bytes - wanted, bytes)}).{" "}
        <span class="note">
          Gaps of up to {formatBytes(Math.max(0, settings.virtualStorageCoalesceGapBytes))} are read through to save a
          request: <code>storage.virtualStorageCoalesceGapBytes</code>
        </span>
      </p>
    </div>
  );
}

export function Cost({
  query,
  settings,
  resultRows,
}: {
  query: QueryTrace;
  settings: FetchSettings;
  resultRows?: number;
}) {
  const { stats, spans, stages, durationMs } = query;
  const projections = stats.projections.map(({ name, segments }) => `${name} (${counted(segments, "segment")})`);
  return (
    <>
      <Figures
        figures={[
          ["Time", formatDuration(durationMs), `${formatDuration(stats.computeMs)} computing`],
          ["Fetched", formatBytes(stats.bytesFetched), `in ${counted(stats.requests, "request")}`],
          ["From cache", formatBytes(stats.bytesFromCache)],
          ["Segments", formatCount(stats.segments), `${formatCount(stats.segmentsPruned)} pruned`],
          ["Blocks", formatCount(stats.blocksScanned), `${formatCount(stats.blocksPruned)} pruned`],
          ["Rows scanned", formatCount(stats.rowsScanned), `in ${counted(stats.shards, "shard")}`],
        ]}
      />
      {projections.length > 0 && <p>Answered from projections: {projections.join(", ")}</p>}
      {stats.bytesSpilled > 0 && <p>Spilled {formatBytes(stats.bytesSpilled)} to disk to stay within its memory.</p>}
      {stats.fallbacks.length > 0 && <p>Ran row by row, without a kernel: {stats.fallbacks.join(", ")}</p>}
      {stages.length > 0 && <PlanTree {...{ stages, durationMs, resultRows }} />}
      {spans.length > 0 && <Waterfall spans={spans} durationMs={durationMs} />}
      <Coalescing spans={spans} settings={settings} />
    </>
  );
}
