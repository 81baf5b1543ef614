// Which objects a vacuum may erase. No I/O.
import { condense } from "../core/interval.ts";
import type { StoredObject } from "../storage/deep/index.ts";
import { without } from "./intervals.ts";
import type { VisibilitySpan } from "./log-format.ts";
import type { NumberedObject } from "./log.ts";
import { LOOKUP_SUFFIX } from "./lookup-objects.ts";
import { SEGMENT_SUFFIX, type SegmentRecord } from "./segments.ts";
import { isVisible, type State } from "./state.ts";

/** How long the log's state remembers what was erased. A job that has run for longer cannot publish. */
const ERASURES_KEPT_MS = 30 * 24 * 3600_000;

/** What a vacuum saw in the store. Times are by the store's clock. */
export type StoreListing = {
  now: number;
  /** When entry 0 was written. */
  logStartedAt: number;
  /** The entries from `firstVersionOfInterest` on, or a sample of them. */
  entries: NumberedObject[];
  /** What lies in the folders of segments and of lookups. */
  objects: StoredObject[];
};

export type VacuumPolicy = { dataSource: string | null; graceMs: number; force: boolean };

export type Totals = { objects: number; bytes: number };

export type VacuumPlan = ReturnType<typeof decideVacuum>["result"];

const totalsOf = (objects: readonly { bytes: number }[]): Totals => ({
  objects: objects.length,
  bytes: objects.reduce((sum, { bytes }) => sum + bytes, 0),
});

/** The oldest commit whose age a vacuum needs to know. */
export function firstVersionOfInterest({ head, revisions, erasures, lookups }: State): number {
  const [revision] = revisions.values();
  const erasure = [...erasures.values()].find(({ keys }) => keys !== null);
  const latest = [...lookups.values()].reduce((least, own) => Math.min(least, own.removedIn ?? least), head.version);
  return Math.min(latest, revision?.version ?? Infinity, erasure?.version ?? Infinity);
}

/** The last version up to which every commit was made by the time `cutoff`. */
function lastVersionBy(entries: readonly NumberedObject[], cutoff: number): number {
  const firstLater = entries.findIndex(({ modifiedAt }) => modifiedAt > cutoff);
  if (firstLater === 0) return entries[0]!.version - 1;
  return entries.at(firstLater < 0 ? -1 : firstLater - 1)?.version ?? 0;
}

function hidesRows({ minTime, maxTime }: SegmentRecord, spans: readonly VisibilitySpan[]): boolean {
  const hidden = without(spans, condense(spans.filter(isVisible)));
  return hidden.some(({ start, end }) => start <= maxTime && minTime < end);
}

export function decideVacuum(state: State, listing: StoreListing, { dataSource, graceMs, force }: VacuumPolicy) {
  const cutoff = listing.now - graceMs;
  const horizon = lastVersionBy(listing.entries, cutoff);
  const histories = [...state.segments.values()];
  const unused: { key: string; bytes: number }[] = [];
  const withinGrace: typeof unused = [];
  const partlyHidden: typeof unused = [];
  for (const { dataSource: owner, record, spans } of histories) {
    const hiddenIn = spans.reduce((latest, span) => Math.max(latest, span.removedIn ?? Infinity), 0);
    if (dataSource !== null && owner !== dataSource) continue;
    if (hiddenIn < Infinity) (hiddenIn <= horizon ? unused : withinGrace).push(record);
    else if (hidesRows(record, spans)) partlyHidden.push(record);
  }
  const lookups = [...state.lookups.values()];
  for (const { record, removedIn } of dataSource === null ? lookups : [])
    if (removedIn !== null) (removedIn <= horizon ? unused : withinGrace).push(record);

  const named = new Set([...histories, ...lookups].map(({ record }) => record.key));
  const orphaned: StoredObject[] = [];
  const olderThanLog: StoredObject[] = [];
  for (const object of listing.objects) {
    if (named.has(object.key) || ![SEGMENT_SUFFIX, LOOKUP_SUFFIX].some((suffix) => object.key.endsWith(suffix)))
      continue;
    if (object.modifiedAt > cutoff) withinGrace.push(object);
    else (object.modifiedAt < listing.logStartedAt && !force ? olderThanLog : orphaned).push(object);
  }

  const keys = [...unused, ...orphaned].map(({ key }) => key);
  const forgets = Math.min(horizon, lastVersionBy(listing.entries, listing.now - ERASURES_KEPT_MS));
  return {
    change: keys.length > 0 ? ({ kind: "vacuum", dataSource, horizon, keys, forgets } as const) : null,
    result: {
      keys,
      /** Segments and lookups that have been hidden for the whole grace period, and objects as old that no commit names. */
      unused: totalsOf(unused),
      orphaned: totalsOf(orphaned),
      /** Unused and orphaned objects that are still within the grace period. */
      withinGrace: totalsOf(withinGrace),
      /** Orphans from before the log began, which a lost log would leave behind. Only `force` erases them. */
      olderThanLog: totalsOf(olderThanLog),
      /** Segments that are in use, and may hold rows that a drop or a replace has hidden. A compaction frees those. */
      partlyHidden: totalsOf(partlyHidden),
    },
  };
}
