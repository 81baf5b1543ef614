// Exact row counts. The log knows only each segment's total, so a segment that is partly hidden has its times read.
import { LRUCache } from "lru-cache";
import {
  coversAllRows,
  summarizeVisible,
  visibleParts,
  type SegmentDescriptor,
  type SegmentSummary,
  type VisiblePart,
} from "../catalog/segments.ts";
import { ThawError } from "../core/errors.ts";
import { emptyStats } from "../core/query-stats.ts";
import { Execution, type QueryServices } from "../execution/execution.ts";
import { measureRows, type RowExtent } from "./rewrite-rows.ts";

export type RowCounting = {
  /** Undefined if the segment cannot be read in good time. A report must not fail for that: its commit may be made. */
  visibleRows: (part: VisiblePart) => Promise<RowExtent | undefined>;
};

const KEPT_COUNTS = 10_000;
const TIMEOUT_MS = 5000;

/** Segments never change, so neither does a count. */
export function rowCounter(services: () => QueryServices): RowCounting["visibleRows"] {
  const known = new LRUCache<string, RowExtent>({ max: KEPT_COUNTS });
  return async (part) => {
    const { segment, visible } = part;
    if (coversAllRows(visible, segment)) return segment;
    const key = JSON.stringify([segment.id, visible]);
    if (known.has(key)) return known.get(key);
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    try {
      // Other nodes may not know of a segment that is hidden.
      const local = { ...services(), peers: undefined };
      await using execution = new Execution(local, { signal, priority: 0, stats: emptyStats(), onProgress() {} });
      const extent = await measureRows(execution, part);
      known.set(key, extent);
      return extent;
    } catch (error) {
      if (signal.aborted || error instanceof ThawError) return undefined;
      throw error;
    }
  };
}

/** `summary` is of `parts`. It is returned as it is, with its upper bound, if one of them cannot be read. */
export async function withExactRows(
  { visibleRows }: RowCounting,
  summary: SegmentSummary,
  parts: readonly VisiblePart[],
): Promise<SegmentSummary> {
  if (summary.isExact) return summary;
  let rows = 0;
  for (const part of parts) {
    const extent = await visibleRows(part);
    if (!extent) return summary;
    rows += extent.rows;
  }
  return { ...summary, rows, isExact: true };
}

export function summarizeExactly(
  counting: RowCounting,
  descriptors: readonly SegmentDescriptor[],
): Promise<SegmentSummary> {
  const parts = visibleParts(descriptors);
  return withExactRows(counting, summarizeVisible(parts), parts);
}
