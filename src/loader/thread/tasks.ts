// What a download thread can be asked to do. Each task carries all it needs, so a new thread can redo a dead one's.
import type { MessagePort } from "node:worker_threads";
import { type Endpoint, expose } from "comlink";
import { failure, type Outcome, outcomeOf } from "../../core/errors.ts";
import { ranSince, sharedNow, type ThreadTime } from "../../core/thread-time.ts";
import type { CacheFile } from "../../segment/pinned-files.ts";
import { verifyCacheFile } from "../../storage/cache/cache-file.ts";
import { type DeepStorage, type DeepStorageConfig, openDeepStorage } from "../../storage/deep/index.ts";
import { CursorTasks } from "./cursors.ts";
import { type ReadCost, type FetchOrder, fetchToCache } from "./fetch.ts";
import { HeaderLru } from "./headers.ts";

export type ThreadSetup = { port: MessagePort; deepStorage: DeepStorageConfig };

export type CursorCall = { task: keyof CursorTasks; args: unknown[] };
export type CursorReply = { outcome: Outcome<unknown>; ran: ThreadTime };

export type DownloadTasks = ReturnType<typeof downloadTasks>;

function downloadTasks(storage: DeepStorage, config: DeepStorageConfig) {
  const headers = new HeaderLru();
  const cursors = new CursorTasks(headers);
  const fetches = new Map<string, AbortController>();

  /** Answers once the thread has started. */
  function ready(): void {}

  function setCredentials(credentials: DeepStorageConfig["credentials"]): void {
    config.credentials = credentials;
  }

  /** The cost is returned beside the outcome, because a failed read has a cost too. */
  async function fetch(order: FetchOrder): Promise<{ outcome: Outcome<CacheFile>; cost: ReadCost; ran: ThreadTime }> {
    const start = sharedNow();
    const controller = new AbortController();
    const cost = { requests: 0, bytesFetched: 0 };
    fetches.set(order.stem, controller);
    const context = { storage, headers, signal: controller.signal, cost };
    const outcome = await outcomeOf(() => fetchToCache(context, order));
    fetches.delete(order.stem);
    return { outcome, cost, ran: ranSince(start) };
  }

  function abortFetch(stem: string): void {
    fetches.get(stem)?.abort();
  }

  function verify(path: string, bytes: number, known: CacheFile | null): Promise<Outcome<CacheFile>> {
    return outcomeOf(() => verifyCacheFile(path, bytes, known));
  }

  function callAll(calls: CursorCall[]): CursorReply[] {
    return calls.map(({ task, args }) => {
      const start = sharedNow();
      try {
        const value: unknown = Reflect.apply(cursors[task], cursors, args);
        return { outcome: { ok: true, value }, ran: ranSince(start) };
      } catch (error) {
        return { outcome: failure(error), ran: ranSince(start) };
      }
    });
  }

  const forget = (paths: ReadonlySet<string>): void => cursors.forget(paths);

  return { ready, setCredentials, forget, fetch, abortFetch, verify, callAll };
}

export async function serveDownloadTasks({ port, deepStorage }: ThreadSetup): Promise<void> {
  expose(downloadTasks(await openDeepStorage(deepStorage), deepStorage), port as unknown as Endpoint);
}
