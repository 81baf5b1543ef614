// Estimates what `acquire` would read, by planning the same steps without reserving or fetching anything.
import type { CursorBuildSpec } from "../plan/cursor-build-spec.ts";
import { place, storeReads } from "../storage/cache/placement.ts";
import type { ByteRange } from "../storage/deep/index.ts";
import { bytesOfRanges, planReads, storedRange, type FileLayout } from "../storage/fetch-plan.ts";
import { bytesFromCache, planSegment } from "./acquire.ts";
import { headBytesOf, type LoadContext } from "./context.ts";
import type { BlockRange } from "./thread/cursors.ts";

export type SegmentEstimate = Awaited<ReturnType<typeof estimate>>;

const total = (numbers: readonly number[]): number => numbers.reduce((sum, number) => sum + number, 0);

/** An upper bound on the reads: caching, splitting and a lack of space can only make them smaller. */
function widestReads({ services: { settings } }: LoadContext, layout: FileLayout, { files }: BlockRange): ByteRange[] {
  const unsplit = { ...settings, virtualStorageMaxFetchRunBytes: 0 };
  return planReads(layout, files, [], unsplit).map((run) => storedRange(layout, run));
}

export async function estimate(context: LoadContext, spec: CursorBuildSpec) {
  const { segment } = context;
  const { index, settings } = context.services;
  const { layout, ranges, prunedBlocks, projection } = await planSegment(
    context,
    { spec, fingerprint: undefined },
    segment.headerBytes,
  );
  const headBytes = headBytesOf(context);
  const priced = ranges.map(({ files }) => {
    const need = { segmentId: segment.id, headBytes, data: { layout, files } };
    const placement = place(index, need, settings);
    const cached = bytesFromCache(placement, layout, files, placement.head?.bytes === segment.bytes);
    return { reads: storeReads(need, placement), cached };
  });
  const widest = bytesOfRanges(ranges.flatMap((range) => widestReads(context, layout, range)));
  return {
    projection,
    blocks: total(ranges.map(({ start, end }) => end - start)),
    blocksPruned: prunedBlocks,
    /** With the cache as it is. */
    reads: priced.flatMap(({ reads }) => reads),
    bytesFromCache: total(priced.map(({ cached }) => cached)),
    /** The most that it could fetch, whatever is cached by then. */
    maxBytes: Math.max(headBytes, segment.headerBytes + widest),
  };
}
