// Collects a thread's garbage sooner than V8 would. V8 lets about 100 MiB gather on each thread, which is more than a small
// budget allows, and does not count shared memory at all.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** Collecting more often than for this much would take longer than the work that makes the garbage. */
export const MIN_GARBAGE_BYTES = 8 * 2 ** 20;

let collector: (() => void) | undefined;
/** The least that has been in use since the last collection. */
let liveBytes = Infinity;

function bytesInUse(): number {
  const { used_heap_size: heap, external_memory: buffers } = getHeapStatistics();
  return heap + buffers;
}

export function collectGarbage(): void {
  // Only a context that is made while the flag is set has the function, and another thread may clear it meanwhile.
  while (!collector) {
    setFlagsFromString("--expose-gc");
    collector = runInNewContext("globalThis.gc") as typeof collector;
    setFlagsFromString("--no-expose-gc");
  }
  collector();
  liveBytes = bytesInUse();
}

export function collectGarbageAbove(bytes: number): void {
  const used = bytesInUse();
  liveBytes = Math.min(liveBytes, used);
  if (used - liveBytes > Math.max(bytes, MIN_GARBAGE_BYTES)) collectGarbage();
}
