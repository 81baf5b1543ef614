// Which of a datasource's rows came from Druid. A later import may replace those, and must leave all others.
import type { Catalog } from "../../catalog/index.ts";
import type { DataEntry } from "../../catalog/log-format.ts";
import type { SegmentDescriptor } from "../../catalog/segments.ts";
import { ThawError } from "../../core/errors.ts";
import { overlaps } from "../../core/interval.ts";
import { formatInterval } from "../../core/time/iso.ts";
import { isImport } from "./marks.ts";

/** A segment that is not listed has only rows that were written in Thaw. */
type Origins = Map<string, "druid" | "mixed">;

/** A rewrite's segments have the rows that it removed from their times. A replace's may have been made from those. */
function follow(origins: Origins, entry: DataEntry): void {
  if (isImport(entry)) for (const { id } of entry.segments) origins.set(id, "druid");
  const isReplace = entry.kind === "replace" && !isImport(entry);
  if (!isReplace && entry.kind !== "compact" && entry.kind !== "delete") return;
  for (const { id, interval } of entry.segments) {
    const sources = entry.remove.filter((part) => overlaps(part, interval)).map(({ segment }) => origins.get(segment));
    const isOnlyDruids = !isReplace && sources.every((origin) => origin === "druid");
    if (sources.some(Boolean)) origins.set(id, isOnlyDruids ? "druid" : "mixed");
  }
}

/** Follows the log from the commit `first`, which is no later than the datasource's first import. */
export function traceOrigins(catalog: Catalog, dataSource: string, first: number) {
  const origins: Origins = new Map();
  let seen = first - 1;
  /** The imported ones among the descriptors. Throws if one has rows of both kinds. */
  return async (descriptors: SegmentDescriptor[]): Promise<SegmentDescriptor[]> => {
    const latest = catalog.version();
    for await (const entry of catalog.changesSince(seen, dataSource)) follow(origins, entry);
    seen = latest;
    const mixed = descriptors.find(({ segment }) => origins.get(segment.id) === "mixed");
    if (!mixed) return descriptors.filter(({ segment }) => origins.has(segment.id));
    throw new ThawError(
      "conflict",
      `Druid has changed ${formatInterval(mixed.interval)} of ${JSON.stringify(dataSource)}, where a compaction or a replace has ` +
        "mixed its rows with rows written here. To take Druid's rows alone, drop that interval and import again",
    );
  };
}
