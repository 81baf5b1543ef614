// Turns the outcome of a compaction or a delete into a change to the log, or a conflict. No I/O.
import { ThawError } from "../core/errors.ts";
import { contains, ETERNITY, overlaps, type Interval } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";
import type { Change, Revision } from "./log-format.ts";
import { additionOf, type Decision, type NewSegment } from "./publication.ts";
import { referenceTo, type SegmentDescriptor } from "./segments.ts";
import { isVisible, type State } from "./state.ts";

export type Rewrite = {
  kind: "compact" | "delete";
  dataSource: string;
  /** The descriptors that were read. */
  remove: SegmentDescriptor[];
  /** Already in deep storage. Each is shown in `visible`, or else in all of its interval. */
  add: (NewSegment & { visible?: Interval[] })[];
  /** The catalog's version when the job chose its descriptors. */
  startedAt: number;
  /** Where a delete applied its condition; by default, everywhere. Rows hidden there can no longer be restored. */
  scope?: Interval;
  /** Set for a compaction that nobody asked for. */
  isAutomatic?: boolean;
};

function conflict({ kind, dataSource }: Rewrite, interval: Interval, cause: string): ThawError {
  const action = kind === "compact" ? "compact" : "delete from";
  return new ThawError(
    "conflict",
    `Cannot ${action} ${formatInterval(interval)} of ${JSON.stringify(dataSource)}: ${cause} after this job began. ` +
      "Nothing was published; run the job again",
  );
}

function checkStillVisible(state: State, rewrite: Rewrite): void {
  for (const { segment, interval } of rewrite.remove) {
    const spans = state.segments.get(segment.id)?.spans ?? [];
    if (spans.some((span) => isVisible(span) && contains(span, interval))) continue;
    const removedIn = spans.findLast((span) => !isVisible(span) && overlaps(span, interval))?.removedIn;
    throw conflict(rewrite, interval, `${removedIn ? `commit ${removedIn}` : "another commit"} changed it`);
  }
}

/** Swaps descriptors for their rewritten form. Rows appended meanwhile stay. */
export const decideRewrite =
  (rewrite: Rewrite) =>
  (state: State): Decision<void> => ({ change: changeForRewrite(state, rewrite), result: undefined });

function changeForRewrite(state: State, rewrite: Rewrite): Change | null {
  const { kind, dataSource, startedAt, scope: { start, end } = ETERNITY } = rewrite;
  checkStillVisible(state, rewrite);
  const remove = rewrite.remove.map(referenceTo);
  const isMerge = rewrite.isAutomatic && rewrite.remove.every(({ segment }) => segment.isStreamed);
  const add = isMerge ? rewrite.add.map((segment) => ({ ...segment, isStreamed: true as const })) : rewrite.add;
  const descriptors = { ...additionOf(state, dataSource, add, startedAt), remove };
  const isEmpty = remove.length === 0 && descriptors.add.length === 0;
  if (kind === "compact" && isEmpty) return null;
  if (isMerge) return { kind: "merge", ...descriptors };
  if (kind === "compact") return { kind, ...descriptors, ...(rewrite.isAutomatic && { isAutomatic: true }) };

  const scope = { start, end };
  const isInScope = (revision: Revision): boolean =>
    revision.dataSource === dataSource &&
    revision.kind !== "compact" &&
    revision.intervals.some((interval) => overlaps(interval, scope));
  const undoable = [...state.revisions.values()].filter(isInScope);
  const restore = undoable.find((revision) => revision.kind === "restore" && revision.version > startedAt);
  if (restore) throw conflict(rewrite, scope, `commit ${restore.version} restored rows there`);
  const vacuum = [...state.erasures.values()].find(({ horizon }) => horizon > startedAt);
  if (vacuum)
    throw conflict(rewrite, scope, `the vacuum in commit ${vacuum.version} erased the record of changes made`);
  // Hidden rows were not searched, so even a delete that matched nothing must be on record to keep them hidden.
  const hiders = new Set(undoable.map(({ version }) => version));
  const guardsHiddenRows = (): boolean =>
    [...state.segments.values()].some(({ spans }) =>
      spans.some((span) => span.removedIn !== null && hiders.has(span.removedIn) && overlaps(span, scope)),
    );
  return isEmpty && !guardsHiddenRows() ? null : { kind, scope, ...descriptors };
}
