// A datasource's visible descriptors, in a B-tree that is ordered by start time. A commit copies only the nodes on the
// paths that it changes, so it costs the same however many segments there are, and a query keeps the tree that it began with.
import { groupBy } from "../core/group-by.ts";
import { condense, intersect, overlaps, type Interval } from "../core/interval.ts";
import { firstIndex, indexesBelow } from "../core/search.ts";
import type { SegmentDescriptor } from "./segments.ts";

/** `rank` is the segment's place in commit order. */
export type RankedDescriptor = SegmentDescriptor & { rank: number };

/** A leaf has only `descriptors`, and any other node only `children`. The other fields summarize all that is below. */
export type Timeline = {
  descriptors: readonly RankedDescriptor[];
  children: readonly Timeline[];
  first: RankedDescriptor;
  /** Lets a search skip a node, so that one descriptor which spans years does not slow the search for a day. */
  latestEnd: number;
  latestRank: number;
  /** The newest descriptor of each schema, newest first. */
  newestBySchema: readonly RankedDescriptor[];
};

export type TimelineEdit = { descriptor: RankedDescriptor; isAdded: boolean };

const FAN_OUT = 32;

const inOrder = (a: RankedDescriptor, b: RankedDescriptor): number =>
  a.interval.start - b.interval.start || a.rank - b.rank;

const newestFirst = (a: RankedDescriptor, b: RankedDescriptor): number =>
  b.segment.interval.start - a.segment.interval.start || a.rank - b.rank;

function nodeOf(descriptors: readonly RankedDescriptor[], children: readonly Timeline[]): Timeline {
  const candidates = [...descriptors, ...children.flatMap((child) => child.newestBySchema)].sort(newestFirst);
  return {
    descriptors,
    children,
    first: descriptors[0] ?? children[0]!.first,
    latestEnd: Math.max(...descriptors.map(({ interval }) => interval.end), ...children.map((c) => c.latestEnd)),
    latestRank: Math.max(...descriptors.map(({ rank }) => rank), ...children.map((c) => c.latestRank)),
    newestBySchema: Array.from(groupBy(candidates, ({ segment }) => segment.schema).values(), ([newest]) => newest!),
  };
}

/** Cuts the items into even runs that each fit in a node. */
function runsOf<T>(items: readonly T[]): T[][] {
  const count = Math.ceil(items.length / FAN_OUT);
  const edge = (run: number): number => Math.floor((run * items.length) / count);
  return indexesBelow(count).map((run) => items.slice(edge(run), edge(run + 1)));
}

const parentsOf = (nodes: readonly Timeline[]): Timeline[] => runsOf(nodes).map((run) => nodeOf([], run));

function editedLeaves(descriptors: readonly RankedDescriptor[], edits: readonly TimelineEdit[]): Timeline[] {
  const removed = new Set<RankedDescriptor>();
  const added: RankedDescriptor[] = [];
  for (const { descriptor, isAdded } of edits) {
    if (isAdded) added.push(descriptor);
    else removed.add(descriptors.find((own) => inOrder(own, descriptor) === 0)!);
  }
  const sorted = [...descriptors.filter((own) => !removed.has(own)), ...added].sort(inOrder);
  return runsOf(sorted).map((run) => nodeOf(run, []));
}

/** The nodes that take this one's place: none if it is emptied, and several if it overflows. */
function editedNodes({ descriptors, children }: Timeline, edits: readonly TimelineEdit[]): Timeline[] {
  if (children.length === 0) return editedLeaves(descriptors, edits);
  const byChild = groupBy(edits, ({ descriptor }) =>
    Math.max(0, firstIndex(children.length, (i) => inOrder(children[i]!.first, descriptor) > 0) - 1),
  );
  return parentsOf(children.flatMap((child, i) => (byChild.has(i) ? editedNodes(child, byChild.get(i)!) : child)));
}

/** Removals apply first. A timeline without descriptors is undefined. */
export function editTimeline(timeline: Timeline | undefined, edits: readonly TimelineEdit[]): Timeline | undefined {
  let nodes = timeline ? editedNodes(timeline, edits) : editedLeaves([], edits);
  while (nodes.length > 1) nodes = parentsOf(nodes);
  return nodes[0];
}

function search(
  timeline: Timeline,
  mayHold: (node: Timeline) => boolean,
  visit: (descriptor: RankedDescriptor) => void,
): void {
  if (!mayHold(timeline)) return;
  for (const descriptor of timeline.descriptors) visit(descriptor);
  for (const child of timeline.children) search(child, mayHold, visit);
}

const reaches = ({ first, latestEnd }: Timeline, wanted: Interval): boolean =>
  first.interval.start < wanted.end && latestEnd > wanted.start;

/** Clipped to the intervals; by start time, then commit order. */
export function descriptorsIn(timeline: Timeline, intervals: readonly Interval[]): SegmentDescriptor[] {
  const found: RankedDescriptor[] = [];
  for (const wanted of condense(intervals))
    search(
      timeline,
      (node) => reaches(node, wanted),
      ({ segment, interval: visible, rank }) => {
        const interval = intersect(visible, wanted);
        if (interval) found.push({ segment, interval, rank });
      },
    );
  // Clipping can give descriptors the same start that had different ones.
  return found.sort(inOrder).map(({ segment, interval }) => ({ segment, interval }));
}

/** The descriptors that overlap any of the intervals, whole and in the same order. */
export function descriptorsOverlapping(timeline: Timeline, intervals: readonly Interval[]): SegmentDescriptor[] {
  const found: SegmentDescriptor[] = [];
  search(
    timeline,
    (node) => intervals.some((wanted) => reaches(node, wanted)),
    ({ segment, interval }) => {
      if (intervals.some((wanted) => overlaps(interval, wanted))) found.push({ segment, interval });
    },
  );
  return found;
}

/** The descriptors of the segments that were committed after the one with this rank. */
export function descriptorsAfter(timeline: Timeline, rank: number): RankedDescriptor[] {
  const found: RankedDescriptor[] = [];
  search(
    timeline,
    (node) => node.latestRank > rank,
    (descriptor) => {
      if (descriptor.rank > rank) found.push(descriptor);
    },
  );
  return found;
}

/** The fingerprints of the visible segments' schemas, the latest segment's first. */
export const schemasNewestFirst = (timeline: Timeline | undefined): string[] =>
  timeline?.newestBySchema.map(({ segment }) => segment.schema) ?? [];
