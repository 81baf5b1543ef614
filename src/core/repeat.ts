import { setTimeout as sleep } from "node:timers/promises";

/** Calls `work`, which must not reject, `everyMs` after its last call ended, until the signal aborts. */
export async function repeat(work: () => Promise<unknown>, everyMs: number, signal: AbortSignal): Promise<void> {
  while (await sleep(everyMs, true, { signal, ref: false }).catch(() => false)) await work();
}

/** Waits `ms`, or until the signal aborts. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => {});
