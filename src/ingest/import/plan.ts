// What an import must do so that a datasource shows what Druid does, given what earlier imports brought. No I/O.
import { partsIn, without } from "../../catalog/intervals.ts";
import { groupBy } from "../../core/group-by.ts";
import { condense, type Interval } from "../../core/interval.ts";
import { firstIndex } from "../../core/search.ts";
import type { ListedSegment } from "./listing.ts";
import { rangesOf, type Mark } from "./marks.ts";
import { uncoveredParts, type Chunk } from "./timeline.ts";

/** One part of a chunk, or of what Druid no longer shows. The segments' rows in `intervals` are added. */
export type Step = Pick<Mark, "intervals" | "chunk"> & {
  dataSource: string;
  segments: ListedSegment[];
  /** The chunk's partitions that are there already, and stay. Null if what was imported there before must go. */
  kept: Interval[] | null;
};

type Held = Interval & { mark: Mark };

/** What the datasource holds from Druid, in order of time. A mark whose rows have all been dropped holds nothing. */
function heldBy(marks: readonly Mark[], hasRows: (interval: Interval) => boolean): Held[] {
  return uncoveredParts(marks.map(({ intervals }) => intervals))
    .flatMap((parts, i) => parts.map((part) => ({ ...part, mark: marks[i]! })))
    .filter(({ mark, ...part }) => mark.chunk !== null && (mark.isEmpty || hasRows(part)))
    .sort((a, b) => a.start - b.start);
}

const heldIn = (held: readonly Held[], { start, end }: Interval): Held[] =>
  held
    .slice(
      firstIndex(held.length, (i) => held[i]!.end > start),
      firstIndex(held.length, (i) => held[i]!.start >= end),
    )
    .map((part) => ({ start: Math.max(part.start, start), end: Math.min(part.end, end), mark: part.mark }));

function stepsOfChunk({ name, segments, visible }: Chunk, held: readonly Held[]): Omit<Step, "dataSource">[] {
  const partitions = rangesOf(segments.map(({ partition }) => partition));
  const parts = visible.flatMap((interval) => heldIn(held, interval));
  const staying = parts.filter(({ mark }) => mark.chunk === name && without(mark.partitions, partitions).length === 0);
  const grown = [...groupBy(staying, ({ mark }) => JSON.stringify(mark.partitions)).values()].map((alike) => {
    const kept = alike[0]!.mark.partitions;
    const added = segments.filter(
      ({ partition }) => partsIn({ start: partition, end: partition + 1 }, kept).length === 0,
    );
    return { intervals: condense(alike), chunk: name, segments: added, kept };
  });
  const rest = { intervals: without(visible, condense(staying)), chunk: name, segments };
  return [...grown, { ...rest, kept: parts.length > staying.length ? null : [] }].filter(
    (step) => step.intervals.length > 0 && step.segments.length > 0,
  );
}

type Situation = {
  dataSource: string;
  /** Already cut to `within`, outside which nothing changes. */
  chunks: Chunk[];
  within: Interval;
  /** The latest first. */
  marks: readonly Mark[];
  hasRows: (interval: Interval) => boolean;
};

export function planSteps({ dataSource, chunks, within, marks, hasRows }: Situation): Step[] {
  const held = heldIn(heldBy(marks, hasRows), within);
  const gone = without(condense(held), condense(chunks.flatMap(({ visible }) => visible)));
  const removal = gone.length > 0 ? [{ intervals: gone, chunk: null, segments: [], kept: null }] : [];
  return [...chunks.flatMap((chunk) => stepsOfChunk(chunk, held)), ...removal].map((step) => ({ ...step, dataSource }));
}
