// What the catalog forgets without being asked: what automatic compactions replaced, and its oldest ids. No I/O.
import { groupBy } from "../core/group-by.ts";
import type { Removals, Replacement, SegmentHistory } from "./log-format.ts";
import { isOfProducer } from "./positions.ts";
import type { Decision } from "./publication.ts";
import type { State } from "./state.ts";

/** How many ids of loads, and how many producers, the catalog remembers. */
export const IDS_KEPT = 100_000;

/**
 * The segments that nothing but the compaction has ever hidden. No restore can show these again. One that a user dropped,
 * replaced or deleted from, even in part, is left for a vacuum.
 */
export const erasableSegments = (state: State, { version, segments }: Replacement): SegmentHistory[] =>
  segments
    .flatMap((id) => state.segments.get(id) ?? [])
    .filter(({ spans }) => spans.every(({ removedIn }) => removedIn === version));

/** The keys of the oldest items beyond `kept`, among those that may be forgotten. */
function oldestBeyond<T extends { version: number }>(
  table: Map<string, T>,
  kept: number,
  mayForget: (item: T) => boolean,
) {
  if (table.size <= kept) return [];
  const newestFirst = [...table].filter(([, item]) => mayForget(item)).sort(([, a], [, b]) => b.version - a.version);
  return newestFirst.slice(kept).map(([key]) => key);
}

/** The marks of attached files are kept, since forgetting one would let its file be attached twice. */
export const expiredIds = (state: State, kept = IDS_KEPT): Required<Pick<Removals, "appends" | "positions">> => ({
  appends: oldestBeyond(state.appends, kept, ({ appendId }) => !appendId.startsWith("attach:")),
  positions: oldestBeyond(state.positions, kept, isOfProducer),
});

/** The objects of the erasable segments of `due` are deleted already. The result is how many segments are forgotten. */
export function decideErasure(state: State, due: readonly Replacement[], idsKept = IDS_KEPT): Decision<number> {
  const left = due.filter(({ version }) => state.replacements.has(String(version)));
  const versions = left.map(({ version }) => String(version));
  const records = left.flatMap((replacement) => erasableSegments(state, replacement)).map(({ record }) => record);
  const bySchema = [...groupBy(records, ({ schema }) => schema)];
  const removals: Removals = {
    replacements: versions,
    // A restore follows rows back through a compaction's revision, which it cannot do once the inputs are gone.
    revisions: versions.filter((version) => state.revisions.has(version)),
    segments: records.map(({ id }) => id),
    schemas: bySchema.filter(([schema, own]) => own.length === state.index.schemaUses.get(schema)).map(([key]) => key),
    ...expiredIds(state, idsKept),
  };
  const isEmpty = Object.values(removals).every((keys) => keys.length === 0);
  return { change: isEmpty ? null : { kind: "erase", removals }, result: records.length };
}
