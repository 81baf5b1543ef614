// Collects a thread's garbage sooner than V8 would. V8 lets about 100 MiB gather on each thread, which is more than a small
// budget allows, and does not count shared memory at all.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** Collecting more often than for this much would take longer than the work that makes the garbage. */
export const MIN_GARBAGE_BYTES = 8 * 2 ** 20;

type Collector = (options?: { type: "minor" }) => void;

let collector: Collector | undefined;
/** The least that has been in use since the last full collection. */
let liveBytes = Infinity;

function bytesInUse(): number {
  const { used_heap_size: heap, external_memory: buffers } = getHeapStatistics();
  return heap + buffers;
}

function collect(...options: Parameters<Collector>): void {
  // Only a context that is made while the flag is set has the function, and another thread may clear it meanwhile.
  while (!collector) {
    setFlagsFromString("--expose-gc");
    collector = runInNewContext("globalThis.gc") as Collector | undefined;
    setFlagsFromString("--no-expose-gc");
  }
  collector(...options);
}

export function collectGarbage(): void {
  collect();
  liveBytes = bytesInUse();
}

export function collectGarbageAbove(bytes: number): void {
  const allowed = Math.max(bytes, MIN_GARBAGE_BYTES);
  liveBytes = Math.min(liveBytes, bytesInUse());
  if (bytesInUse() - liveBytes <= allowed / 2) return;
  // A full collection takes many times as long as a minor one, and throws compiled code away. The buffers that a minor
  // one finds dead are counted as freed only by the next.
  collect({ type: "minor" });
  collect({ type: "minor" });
  if (bytesInUse() - liveBytes > allowed) collectGarbage();
}
