// Batches calls to the download threads. A message costs more than planning or building one holder, and a batch copies
// the query's spec only once.
import { unwrap } from "../core/errors.ts";
import { type DownloadPool, routeOf } from "./pool.ts";
import type { CursorTasks } from "./thread/cursors.ts";
import type { CursorCall, CursorReply } from "./thread/tasks.ts";
import type { Caller } from "./types.ts";

/** A batch is answered as a whole, so a larger one would keep the actors waiting. */
const MAX_CALLS = 32;

type Pending = { call: CursorCall; resolve: (reply: CursorReply) => void; reject: (error: unknown) => void };

export type Batcher = ReturnType<typeof createBatcher>;

export function createBatcher(pool: DownloadPool) {
  /** The calls not yet sent, by thread. */
  const pending = new Map<number, Pending[]>();

  async function call<K extends keyof CursorTasks>(
    { segment, trace }: Caller,
    task: K,
    ...args: Parameters<CursorTasks[K]>
  ): Promise<ReturnType<CursorTasks[K]>> {
    const { outcome, ran } = await new Promise<CursorReply>((resolve, reject) => {
      // A tick asked for by a microtask comes after all the other microtasks, and before any I/O.
      if (pending.size === 0) process.nextTick(() => flush());
      const route = routeOf(segment.id) % pool.size;
      if (!pending.has(route)) pending.set(route, []);
      pending.get(route)!.push({ call: { task, args }, resolve, reject });
    });
    if (task !== "constructCached") trace?.add(task, ran, { segment: segment.id });
    else if (outcome.ok && outcome.value) trace?.add("construct", ran, { segment: segment.id });
    return unwrap(outcome) as ReturnType<CursorTasks[K]>;
  }

  function flush(): void {
    for (const [route, calls] of pending) {
      while (calls.length > 0) send(route, calls.splice(0, MAX_CALLS));
    }
    pending.clear();
  }

  function send(route: number, batch: Pending[]): void {
    const calls = batch.map(({ call }) => call);
    pool
      .run(route, (tasks) => tasks.callAll(calls))
      .then(
        (replies) => batch.forEach(({ resolve }, at) => resolve(replies[at]!)),
        (error: unknown) => batch.forEach(({ reject }) => reject(error)),
      );
  }

  return { call };
}
