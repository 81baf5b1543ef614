// Decides who gets cache space next. A request is granted whole, or waits holding nothing.
import { resourceLimit } from "../../core/errors.ts";
import type { FetchSettings } from "../fetch-plan.ts";
import type { CacheIndex, Entry } from "./cache-index.ts";
import { type Need, place, type Placement } from "./placement.ts";

/**
 * `now`: the query has nothing earlier to work on. The other two are read-ahead. `next`: all that comes earlier in the
 * query has been granted. `later`: some of that is still to be.
 */
export type Urgency = "now" | "next" | "later";

/**
 * How much of the cache may be pinned once a request is granted. Read-ahead leaves half, so a query that uses its
 * segments in order is never blocked by its own later ones, and a scan never needs the protected entries' space.
 * Out of order it gets only enough that one slow header does not hold up the segments behind it.
 */
const PINNED_SHARE: Record<Urgency, number> = { now: 1, next: 1 / 2, later: 1 / 16 };

export type SpaceRequest<T> = {
  need: Need;
  /** The least that it would pin. */
  minBytes: number;
  /**
   * The cache's size when the request was planned. It still applies if a reload shrinks the cache, so the query
   * succeeds.
   */
  plannedForBytes?: number;
  urgency: () => Urgency;
  /** Pins and reserves what the placement lists, before anything else can change the cache. */
  take: (placement: Placement) => T;
};

type Waiter = { request: SpaceRequest<unknown>; grant(placement: Placement): void; fail(reason: unknown): void };

export type SpaceQueue = ReturnType<typeof createSpaceQueue>;

/**
 * Requests are served in order of arrival, so that small ones cannot starve a large one. One that needs no new space
 * may overtake, and anything may overtake read-ahead.
 */
export function createSpaceQueue(index: CacheIndex, settings: FetchSettings) {
  const waiters = new Set<Waiter>();
  /** Whether an urgent request is waiting, so that no other may take new space. */
  let isBlocked = false;
  let isPassDue = false;
  let closedBy: Error | undefined;

  /** Grants the request now, or else leaves it to be passed to `wait`. */
  function tryTake<T>(request: SpaceRequest<T>): T | undefined {
    if (closedBy) throw closedBy;
    const placement = placeNow(request);
    return placement && request.take(placement);
  }

  /** Whether entries that are cached already may be pinned now. */
  const mayPin = (entries: readonly Entry[], urgency: Urgency): boolean =>
    !closedBy && index.pinnedBytesWith(entries, 0) <= index.capacity * PINNED_SHARE[urgency];

  function wait<T>(request: SpaceRequest<T>, signal: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        waiters.delete(waiter);
        signal.removeEventListener("abort", onAbort);
      };
      const onAbort = (): void => {
        waiter.fail(signal.reason);
        reconsider();
      };
      const waiter: Waiter = {
        request,
        grant: (placement) => {
          resolve(request.take(placement));
          leave();
        },
        fail: (reason) => {
          reject(reason);
          leave();
        },
      };
      signal.addEventListener("abort", onAbort);
      waiters.add(waiter);
      isBlocked ||= request.urgency() === "now";
    });
  }

  /** To be called when pins are released or urgencies change. The pass is deferred, as a grant itself leads here. */
  function reconsider(): void {
    if (isPassDue || (waiters.size === 0 && !isBlocked)) return;
    isPassDue = true;
    queueMicrotask(() => grantWaiters());
  }

  function grantWaiters(): void {
    isPassDue = false;
    isBlocked = false;
    for (const waiter of waiters) {
      try {
        const placement = placeNow(waiter.request);
        if (placement) waiter.grant(placement);
        else if (waiter.request.urgency() === "now") isBlocked = true;
      } catch (error) {
        waiter.fail(error);
      }
      if (isBlocked) return;
    }
  }

  /** Fails every request, waiting or still to come. */
  function close(reason: Error): void {
    closedBy = reason;
    for (const waiter of waiters) waiter.fail(reason);
  }

  function placeNow({ need, minBytes, plannedForBytes = 0, urgency }: SpaceRequest<unknown>): Placement | undefined {
    const capacity = Math.max(index.capacity, plannedForBytes - index.hotBytes);
    // The request fitted when it was planned, but load rules may have taken the space since.
    if (minBytes > capacity) {
      throw resourceLimit(
        `segment ${need.segmentId} needs ${minBytes} bytes of cache at once, but load rules leave ${capacity}`,
      );
    }
    const share = PINNED_SHARE[urgency()];
    const limit = capacity * share;
    // Thousands may wait to read ahead, so they are turned away before any planning.
    if (share < 1 && index.pinnedBytes + minBytes > limit) return undefined;
    const placement = place(index, need, settings);
    const needsSpace = !placement.head || placement.reads.length > 0;
    return placement.pinnedBytes > limit || (needsSpace && isBlocked) ? undefined : placement;
  }

  return { tryTake, mayPin, wait, reconsider, close };
}
