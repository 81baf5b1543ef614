// How an ingestion thread writes the segments that it has built.
import type { NewSegment } from "../../catalog/publication.ts";
import { ThawError } from "../../core/errors.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import { mapConcurrently } from "../../storage/deep/concurrently.ts";
import { withStorage, type DeepStorageConfig } from "../../storage/deep/index.ts";

/** The same for all of a job's tasks. `stopped[0]` turns 1 when the job fails or is canceled. */
export type ThreadContext = { deepStorage: DeepStorageConfig; stopped: Int32Array };

export const CONCURRENT_UPLOADS = 16;
const STOP_POLL_MS = 100;

const stopError = (): ThawError => new ThawError("canceled", "the job has stopped");

export function checkStopped({ stopped }: ThreadContext): void {
  if (Atomics.load(stopped, 0)) throw stopError();
}

export async function upload(
  { deepStorage, stopped }: ThreadContext,
  built: { segment: NewSegment; parts: Uint8Array[] }[],
): Promise<NewSegment[]> {
  const stop = new AbortController();
  const watch = setInterval(() => Atomics.load(stopped, 0) && stop.abort(stopError()), STOP_POLL_MS);
  await withStorage(deepStorage, (store) =>
    mapConcurrently(built, CONCURRENT_UPLOADS, ({ segment, parts }) => store.write(segment.key, parts, stop.signal)),
  ).finally(() => clearInterval(watch));
  // Each part but the header has a buffer of its own. Left to the collector, they would outlast the next build.
  discardBuffers(built.flatMap(({ parts }) => parts.slice(1).map(({ buffer }) => buffer as ArrayBuffer)));
  return built.map(({ segment }) => segment);
}
