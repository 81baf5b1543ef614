// Which of a datasource's used segments Druid shows, and in which parts of their intervals. No I/O.
import { isDeepStrictEqual } from "node:util";
import { invalidInput } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { condense, type Interval } from "../../core/interval.ts";
import { firstIndex, indexesBelow } from "../../core/search.ts";
import { compareOrdered } from "../../core/values.ts";
import type { ListedSegment } from "./listing.ts";

/** For each layer, the parts of its intervals that no layer before it covers. It takes time near linear in their number. */
export function uncoveredParts(layers: readonly (readonly Interval[])[]): Interval[][] {
  const edges = [...new Set(layers.flat().flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  // Gap `g` lies between edges `g` and `g + 1`. Once it is covered, `next[g]` leads towards a later gap that is not.
  const next = indexesBelow(edges.length);
  function freeFrom(gap: number): number {
    let free = gap;
    while (next[free] !== free) free = next[free] = next[next[free]!]!;
    return free;
  }
  function cover({ start, end }: Interval): Interval[] {
    const parts: Interval[] = [];
    const first = firstIndex(edges.length, (i) => edges[i]! >= start);
    for (let gap = freeFrom(first); edges[gap]! < end; gap = freeFrom(gap)) {
      parts.push({ start: edges[gap]!, end: edges[gap + 1]! });
      next[gap] = gap + 1;
    }
    return parts;
  }
  return layers.map((intervals) => condense(intervals.flatMap(cover)));
}

/** The partitions of one version of one time chunk. `name` tells it from all others of its datasource. */
export type Chunk = { name: string; segments: ListedSegment[]; visible: Interval[] };

const isTombstone = ({ loadSpec, shardSpec }: ListedSegment): boolean =>
  loadSpec.type === "tombstone" || shardSpec.type === "tombstone";

/** The partitions that a segment is, or that it replaces. */
function rootsOf({ partition, shardSpec }: ListedSegment): { start: number; end: number; minor: number } {
  const { startRootPartitionId: start, endRootPartitionId: end, minorVersion } = shardSpec;
  return { start: start ?? partition, end: end ?? partition + 1, minor: minorVersion ?? 0 };
}

/** Under segment locks, a group with a higher minor version replaces some partitions, once all of it is there. */
function withoutReplaced(segments: ListedSegment[]): ListedSegment[] {
  const groups = [...groupBy(segments, (segment) => JSON.stringify(rootsOf(segment))).values()];
  const whole = groups.filter((group) => group.length >= (group[0]!.shardSpec.atomicUpdateGroupSize ?? 1));
  const replacing = whole.map((group) => rootsOf(group[0]!)).filter(({ minor }) => minor > 0);
  return whole.flat().filter((segment) => {
    const { start, end, minor } = rootsOf(segment);
    return !replacing.some((other) => other.minor > minor && other.start <= start && end <= other.end);
  });
}

/** Old `single` specs do not count their partitions. They are all there if their bounds meet, from first to last. */
function boundsMeet(sorted: ListedSegment[]): boolean {
  const specs = sorted.map(({ shardSpec }) => shardSpec).filter(({ type }) => type === "single");
  const [starts, ends] = [specs.map(({ start }) => start ?? null), specs.map(({ end }) => end ?? null)];
  return isDeepStrictEqual([...starts, null], [null, ...ends]);
}

/** Druid shows nothing of a chunk that lacks one of the partitions that were published together. */
function isComplete(all: ListedSegment[], shown: ListedSegment[]): boolean {
  const core = all.reduce(
    (most, { shardSpec }) => Math.max(most, shardSpec.numCorePartitions ?? shardSpec.partitions ?? 0),
    0,
  );
  const isUncounted = all.every(
    ({ shardSpec }) => shardSpec.type !== "single" || (shardSpec.numCorePartitions ?? -1) < 0,
  );
  if (isUncounted && !boundsMeet(all.toSorted((a, b) => a.partition - b.partition))) return false;
  const [present] = condense(shown.map(rootsOf));
  return present !== undefined && (core === 0 || (present.start === 0 && present.end >= core));
}

function requireDistinctVersions(firsts: readonly ListedSegment[]): void {
  for (const ofVersion of groupBy(firsts, ({ version }) => version).values()) {
    const sorted = ofVersion.toSorted((a, b) => a.interval.start - b.interval.start);
    const later = sorted.findIndex(({ interval }, i) => i > 0 && interval.start < sorted[i - 1]!.interval.end);
    if (later > 0)
      throw invalidInput(
        `the segments ${sorted[later - 1]!.id} and ${sorted[later]!.id} overlap, and neither is the later version`,
      );
  }
}

/** Tombstones hide what is under them, and are then left out. `incomplete` has a segment of each chunk that lacks some. */
export function druidTimeline(listed: readonly ListedSegment[]): { chunks: Chunk[]; incomplete: string[] } {
  const nameOf = ({ interval, version }: ListedSegment): string => `${interval.start}/${interval.end}/${version}`;
  const versions = [...groupBy(listed, nameOf)].map(([name, segments]) => {
    const all = [...new Map(segments.map((segment) => [segment.partition, segment])).values()];
    const shown = withoutReplaced(all).sort((a, b) => a.partition - b.partition);
    return { name, first: all[0]!, shown, isComplete: isComplete(all, shown) };
  });
  const complete = versions
    .filter((one) => one.isComplete)
    .sort((a, b) => compareOrdered(b.first.version, a.first.version));
  requireDistinctVersions(complete.map(({ first }) => first));
  const visible = uncoveredParts(complete.map(({ first }) => [first.interval]));
  return {
    chunks: complete
      .map(({ name, shown }, i) => ({
        name,
        segments: shown.filter((segment) => !isTombstone(segment)),
        visible: visible[i]!,
      }))
      .filter((chunk) => chunk.segments.length > 0 && chunk.visible.length > 0),
    incomplete: versions.filter((one) => !one.isComplete).map(({ first }) => first.id),
  };
}
