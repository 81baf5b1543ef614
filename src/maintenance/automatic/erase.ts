// Erases what automatic compactions replaced, once their grace period has passed by the store's clock.
import { decideErasure, erasableSegments, expiredIds } from "../../catalog/erasure.ts";
import type { Catalog } from "../../catalog/index.ts";
import type { Replacement } from "../../catalog/log-format.ts";
import { statEntries } from "../../catalog/log.ts";
import { partitioned } from "../../core/search.ts";
import type { DeepStorage } from "../../storage/deep/index.ts";

/** In milliseconds: for merges of streamed segments, and for other automatic compactions. */
export type GracePeriods = { streamed: number; batch: number };

/** Bounds the size of one log entry. */
const REPLACEMENTS_PER_COMMIT = 500;

/** The first of `replacements`, which are in commit order, that were committed by the time `cutoff`. */
async function committedBy(storage: DeepStorage, replacements: Replacement[], cutoff: number): Promise<Replacement[]> {
  let [low, high] = [0, replacements.length];
  while (low < high) {
    // The oldest is tried first, since most often not even that one is due.
    const middle = low === 0 ? 0 : (low + high) >>> 1;
    const [entry] = await statEntries(storage, [replacements[middle]!.version]);
    if (entry && entry.modifiedAt <= cutoff) low = middle + 1;
    else high = middle;
  }
  return replacements.slice(0, low);
}

/** Returns how many segments it erased. With nothing waiting to be erased, it sends no request. */
export async function eraseReplaced(
  storage: DeepStorage,
  catalog: Catalog,
  grace: GracePeriods,
  signal: AbortSignal,
): Promise<number> {
  const [streamed, batch] = partitioned([...catalog.state().replacements.values()], ({ isStreamed }) => isStreamed);
  const now = streamed.length + batch.length > 0 ? await storage.now() : 0;
  const due = [
    ...(await committedBy(storage, streamed, now - grace.streamed)),
    ...(await committedBy(storage, batch, now - grace.batch)),
  ];
  if (due.length === 0 && Object.values(expiredIds(catalog.state())).flat().length === 0) return 0;
  let erased = 0;
  do {
    const some = due.splice(0, REPLACEMENTS_PER_COMMIT);
    // The objects go first, so that a crash leaves none that the log has forgotten. No commit can show them again.
    const segments = some.flatMap((replacement) => erasableSegments(catalog.state(), replacement));
    await storage.delete(segments.map(({ record }) => record.key));
    erased += (await catalog.amend((state) => decideErasure(state, some))).result;
  } while (due.length > 0 && !signal.aborted);
  return erased;
}
