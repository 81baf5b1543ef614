// What the catalog derives from its table of segments. Each commit updates it for the segments that the commit names.
import { groupBy } from "../core/group-by.ts";
import type { SegmentHistory, VisibilitySpan } from "./log-format.ts";
import { editTimeline, type Timeline, type TimelineEdit } from "./timeline.ts";

/** A datasource's visible segments. `rows` counts whole those that are partly hidden. It is replaced, never changed. */
export type VisibleData = { timeline: Timeline; rows: number };

export type SegmentIndex = {
  /** By datasource, then by segment id: the segment's place in commit order. */
  ranks: Map<string, Map<string, number>>;
  nextRank: number;
  /** Only the datasources that have visible rows. */
  visible: Map<string, VisibleData>;
  /** By fingerprint: how many segments have the schema, hidden ones included. */
  schemaUses: Map<string, number>;
};

/** `before` is absent for a new segment, and `after` for an erased one. */
export type SegmentChange = { before?: SegmentHistory; after?: SegmentHistory };

export const isVisible = (span: VisibilitySpan): boolean => span.removedIn === null;

export const emptyIndex = (): SegmentIndex => ({
  ranks: new Map(),
  nextRank: 0,
  visible: new Map(),
  schemaUses: new Map(),
});

const historyOf = ({ before, after }: SegmentChange): SegmentHistory => (after ?? before)!;

function countSchemaUse({ schemaUses }: SegmentIndex, fingerprint: string, step: number): void {
  const uses = (schemaUses.get(fingerprint) ?? 0) + step;
  if (uses > 0) schemaUses.set(fingerprint, uses);
  else schemaUses.delete(fingerprint);
}

function updateDataSource(index: SegmentIndex, dataSource: string, changes: readonly SegmentChange[]): void {
  const ranks = index.ranks.get(dataSource) ?? new Map<string, number>();
  const edits: TimelineEdit[] = [];
  let rows = index.visible.get(dataSource)?.rows ?? 0;

  function addEdits(history: SegmentHistory | undefined, isAdded: boolean): void {
    const spans = history?.spans.filter(isVisible) ?? [];
    if (spans.length === 0) return;
    const { record: segment } = history!;
    rows += isAdded ? segment.rows : -segment.rows;
    for (const { start, end } of spans)
      edits.push({ descriptor: { segment, interval: { start, end }, rank: ranks.get(segment.id)! }, isAdded });
  }

  for (const change of changes) {
    const { before, after } = change;
    const { id, schema } = historyOf(change).record;
    if (!before) ranks.set(id, index.nextRank++);
    addEdits(before, false);
    addEdits(after, true);
    if (!after) ranks.delete(id);
    if (!before || !after) countSchemaUse(index, schema, after ? 1 : -1);
  }

  if (ranks.size > 0) index.ranks.set(dataSource, ranks);
  else index.ranks.delete(dataSource);
  if (edits.length === 0) return;
  const timeline = editTimeline(index.visible.get(dataSource)?.timeline, edits);
  if (timeline) index.visible.set(dataSource, { timeline, rows });
  else index.visible.delete(dataSource);
}

/** New segments must be in commit order. */
export function updateIndex(index: SegmentIndex, changes: readonly SegmentChange[]): void {
  for (const [dataSource, own] of groupBy(changes, (change) => historyOf(change).dataSource))
    updateDataSource(index, dataSource, own);
}
