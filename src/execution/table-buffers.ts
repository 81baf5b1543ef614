// Shared memory for joins' tables. Fresh memory costs a page fault for every 4 KiB, which takes longer than building the
// table, and is freed only once every thread has collected its garbage. So a finished join leaves its buffer to the next.
import { LRUCache } from "lru-cache";

const MIN_BYTES = 2 ** 16;
const MAX_IDLE = 32;
const IDLE_MS = 10_000;

export type TableBuffers = ReturnType<typeof tableBuffers>;

/** `onDropped` is told of each buffer that is left to the garbage collector. */
export function tableBuffers(maxIdleBytes: number, onDropped: (bytes: number) => void) {
  const idle = new LRUCache<SharedArrayBuffer, number>({
    max: MAX_IDLE,
    maxSize: Math.ceil(maxIdleBytes),
    sizeCalculation: (bytes) => bytes,
    ttl: IDLE_MS,
    ttlAutopurge: true,
    dispose: (bytes, _buffer, reason) => reason !== "delete" && onDropped(bytes),
  });
  return {
    /** Its content is arbitrary. Sizes are powers of two, since pages that are never touched cost nothing. */
    take(bytes: number): SharedArrayBuffer {
      const size = 2 ** Math.ceil(Math.log2(Math.max(bytes, MIN_BYTES)));
      const buffer = [...idle.keys()].find(({ byteLength }) => byteLength === size) ?? new SharedArrayBuffer(size);
      idle.delete(buffer);
      return buffer;
    },
    /** No task may still be reading it. */
    giveBack(buffer: SharedArrayBuffer): void {
      if (!idle.set(buffer, buffer.byteLength).has(buffer)) onDropped(buffer.byteLength);
    },
  };
}
