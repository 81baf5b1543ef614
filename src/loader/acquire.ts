// Turns a segment and a spec into holders: reads the header, plans, reserves cache space, fetches and constructs.
import type { SegmentHeader } from "../segment/header.ts";
import type { Placement } from "../storage/cache/placement.ts";
import { filesWithin, sizeOfFiles, type FileLayout } from "../storage/fetch-plan.ts";
import type { Acquisition } from "./acquisition-order.ts";
import { headBytesOf, pinFiles, withHead, withPins, type LoadContext } from "./context.ts";
import type { Pins } from "./loads.ts";
import type { BlockRange, Reading, SegmentPlan } from "./thread/cursors.ts";
import type { Lease } from "./types.ts";

export const readHeader = (context: LoadContext): Promise<SegmentHeader> =>
  withHead(context, headBytesOf(context), ({ head }) => context.services.cursors.call(context, "header", head));

export const planSegment = (context: LoadContext, reading: Reading, headBytes: number): Promise<SegmentPlan> =>
  withHead(context, headBytes, ({ head }) => {
    const { index, cursors } = context.services;
    const limits = {
      cacheBytes: index.capacity,
      hotBytes: index.hotBytes,
      headBytes: Math.max(head.file.size, headBytesOf(context)),
    };
    return cursors.call(context, "plan", head, reading, limits);
  });

function countSegment({ stats }: LoadContext, prunedBlocks: number, isPruned: boolean): void {
  stats.segments++;
  stats.blocksPruned += prunedBlocks;
  if (isPruned) stats.segmentsPruned++;
}

/** Tells the query's order of the pins, and of their release, which may be asked for more than once. */
function granted({ query: { order } }: LoadContext, acquisition: Acquisition, isLast: boolean, unpin: () => void) {
  let isHeld = true;
  order.granted(acquisition, isLast);
  return (): void => {
    if (!isHeld) return;
    isHeld = false;
    unpin();
    order.released(acquisition);
  };
}

/**
 * The leases of a segment whose files are all cached, by one message and with no pin until its answer. Undefined if
 * anything is amiss, which the steps of an uncached segment then mend or report.
 */
async function leaseCached(
  context: LoadContext,
  reading: Reading,
  acquisition: Acquisition,
): Promise<Lease[] | undefined> {
  const { segment, query, services } = context;
  const file = services.index.entriesOf(segment.id).head?.verified;
  if (!file) return undefined;
  const cached = await services.cursors.call(context, "constructCached", { segment, file }, reading).catch(() => null);
  context.signal.throwIfAborted();
  const entries = cached && services.index.entriesOfFiles([file, ...cached.files]);
  if (!entries || !services.space.mayPin(entries, query.order.urgencyOf(acquisition))) return undefined;
  countSegment(context, cached.prunedBlocks, !cached.built);
  context.stats.bytesFromCache += cached.storedBytes;
  const release = granted(context, acquisition, true, services.loads.pinCached(entries, query));
  if (!cached.built) release();
  return cached.built ? [{ ...cached.built, release }] : [];
}

export async function* acquire(context: LoadContext, reading: Reading): AsyncGenerator<Lease> {
  const { segment, query, services } = context;
  const acquisition = query.order.begin();
  services.index.countAwaiting(segment.id, 1);
  try {
    const cached = await leaseCached(context, reading, acquisition);
    if (cached) return yield* cached;
    const plannedForBytes = services.index.maxBytes;
    const { layout, ranges, prunedBlocks } = await planSegment(context, reading, headBytesOf(context));
    countSegment(context, prunedBlocks, ranges.length === 0);
    const claim = { reading, acquisition, layout, plannedForBytes };
    for (const range of ranges) yield await leaseRange(context, claim, range, range === ranges.at(-1));
  } finally {
    services.index.countAwaiting(segment.id, -1);
    query.order.stopAsking(acquisition);
  }
}

type RangeClaim = { reading: Reading; acquisition: Acquisition; layout: FileLayout; plannedForBytes: number };

async function leaseRange(context: LoadContext, claim: RangeClaim, range: BlockRange, isLast: boolean): Promise<Lease> {
  const { reading, acquisition, layout, plannedForBytes } = claim;
  const { segment } = context;
  const { order } = context.query;
  const { index, cursors } = context.services;
  const { files } = range;
  const need = { segmentId: segment.id, headBytes: headBytesOf(context), data: { layout, files } };
  const take = (placement: Placement): Pins => {
    const pins = pinFiles(context, need, placement);
    return { ...pins, release: granted(context, acquisition, isLast, pins.release) };
  };
  const minBytes = index.entriesOf(segment.id).head?.isHot ? 0 : range.bytes;
  const request = { need, minBytes, plannedForBytes, urgency: () => order.urgencyOf(acquisition), take };
  // Construction is a task of its own on the pool, however soon the files were ready.
  const { value, pins } = await withPins(context, request, ({ head, runs }) =>
    cursors.call(context, "construct", head, reading, range, runs),
  );
  const hadWholeSegment = !context.fetchedHead && pins.placement.head?.bytes === segment.bytes;
  context.stats.bytesFromCache += bytesFromCache(pins.placement, layout, files, hadWholeSegment);
  return { ...value, release: pins.release };
}

export function bytesFromCache(
  { reused }: Placement,
  { offsets }: FileLayout,
  files: Uint32Array,
  isWholeCached: boolean,
): number {
  if (isWholeCached) return sizeOfFiles(offsets, files);
  return reused.reduce((sum, run) => sum + sizeOfFiles(offsets, filesWithin(files, run.files)), 0);
}
