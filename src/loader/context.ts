// The steps that all loader calls share: pinning a segment's files and loading them, within the query's fetch budget.
import { resourceLimit } from "../core/errors.ts";
import type { CacheIndex } from "../storage/cache/cache-index.ts";
import { checkSegmentId } from "../storage/cache/folder.ts";
import { storeReads, type Need, type Placement } from "../storage/cache/placement.ts";
import type { SpaceQueue, SpaceRequest } from "../storage/cache/space-queue.ts";
import { bytesOfRanges, type FetchSettings } from "../storage/fetch-plan.ts";
import { untilAborted } from "./abort.ts";
import type { AcquisitionOrder } from "./acquisition-order.ts";
import type { Batcher } from "./batcher.ts";
import { charge, ReservationNeeded, type Budget } from "./budget.ts";
import { isDamagedCache, type LoadedFiles, type Loads, type Pins } from "./loads.ts";
import { storedSegment, type LoadOptions, type Requester, type SegmentSource } from "./types.ts";

export type LoaderServices = {
  index: CacheIndex;
  space: SpaceQueue;
  loads: Loads;
  cursors: Batcher;
  settings: FetchSettings;
  maxHotBytes: number;
};

export type Query = Requester & Budget & { order: AcquisitionOrder };

/** One loader call for one segment. `fetchedHead` is set once the call has had to fetch the head itself. */
export type LoadContext = ReturnType<typeof newLoadContext>;

/** Up to this size, a second round trip costs more than the bytes that it would save. */
export const SMALL_SEGMENT_BYTES = 256 << 10;

/** Recovering from a wiped cache takes three attempts: one meets the damage, one finds its extent, one fetches. */
const MAX_ATTEMPTS = 5;

type Use<T> = (files: LoadedFiles) => Promise<T>;

export function newLoadContext(
  services: LoaderServices,
  source: SegmentSource,
  query: Query,
  { signal, stats, trace }: LoadOptions,
  maxFetchBytes = Infinity,
) {
  checkSegmentId(source.id);
  const segment = storedSegment(source);
  return { segment, query, stats, trace, services, signal, maxFetchBytes, reservedBytes: 0, fetchedHead: false };
}

/** How much a query reads first. Reading a small segment whole is a kind of bridging, so it obeys the same settings. */
export function headBytesOf({ segment, services: { settings, index } }: LoadContext): number {
  const { virtualStorageCoalesceGapBytes: gap, virtualStorageMaxFetchRunBytes: maxRun } = settings;
  const limit = Math.min(SMALL_SEGMENT_BYTES, gap, maxRun > 0 ? maxRun : Infinity, index.maxBytes / 16);
  return !segment.hasProjections && segment.bytes <= limit ? segment.bytes : segment.headerBytes;
}

/** `headBytes` is how much to read if the cache has no head of the segment. */
export async function withHead<T>(context: LoadContext, headBytes: number, use: Use<T>): Promise<T> {
  const { maxBytes } = context.services.index;
  if (headBytes > maxBytes) {
    throw resourceLimit(
      `the header of segment ${context.segment.key} needs ${headBytes} bytes of cache, but cache.maxBytes is ${maxBytes}`,
    );
  }
  // This pin is brief and waits for no other, so it never counts as read-ahead.
  const request = urgentRequest(context, { segmentId: context.segment.id, headBytes, data: null }, headBytes);
  const { value, pins } = await withPins(context, request, use);
  pins.release();
  return value;
}

export const urgentRequest = (context: LoadContext, need: Need, minBytes: number): SpaceRequest<Pins> => ({
  need,
  minBytes,
  urgency: () => "now",
  take: (placement) => pinFiles(context, need, placement),
});

export function pinFiles(context: LoadContext, need: Need, placement: Placement): Pins {
  charge(context, bytesOfRanges(storeReads(need, placement)));
  context.fetchedHead ||= !placement.head;
  return context.services.loads.pin(context, need, placement);
}

/** Runs `use` on pinned, usable files, and hands over the pins. Damage to the cache is mended by starting again. */
export async function withPins<T>(
  context: LoadContext,
  request: SpaceRequest<Pins>,
  use: Use<T>,
): Promise<{ value: T; pins: Pins }> {
  const { signal } = context;
  const { space, index } = context.services;
  for (let attempt = 1; ; attempt++) {
    signal.throwIfAborted();
    let pins: Pins | undefined;
    while (!pins) {
      try {
        pins = space.tryTake(request) ?? (await timed(context, space.wait(request, signal)));
      } catch (error) {
        if (!(error instanceof ReservationNeeded)) throw error;
        await timed(context, untilAborted(error.reserve(), signal));
      }
    }
    try {
      const files = pins.files instanceof Promise ? await timed(context, untilAborted(pins.files, signal)) : pins.files;
      // An abort does not cut this short: the pins must outlast the task that reads them.
      const value = await use(files);
      signal.throwIfAborted();
      return { value, pins };
    } catch (error) {
      if (isDamagedCache(error)) index.invalidate(String(error.details.path));
      pins.release();
      signal.throwIfAborted();
      if (!isDamagedCache(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

async function timed<T>({ stats }: LoadContext, waiting: Promise<T>): Promise<T> {
  const start = performance.now();
  try {
    return await waiting;
  } finally {
    stats.waitMs += performance.now() - start;
  }
}
