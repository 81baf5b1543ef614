// The download threads, called through comlink. A dead one is replaced, and its tasks are sent again.
import { MessageChannel, Worker } from "node:worker_threads";
import { type Endpoint, wrap } from "comlink";
import type { Logger } from "pino";
import { internalError, messageOf, ThawError } from "../core/errors.ts";
import { builtFile } from "../core/package-files.ts";
import type { DeepStorageConfig } from "../storage/deep/index.ts";
import type { DownloadTasks, ThreadSetup } from "./thread/tasks.ts";

/** In place of comlink's `Remote`, which turns a promise of an `Outcome` into a union of promises. */
type RemoteTasks = {
  [K in keyof DownloadTasks]: (...args: Parameters<DownloadTasks[K]>) => Promise<Awaited<ReturnType<DownloadTasks[K]>>>;
};

export type Task<T> = (tasks: RemoteTasks) => Promise<T>;

/** A task that has seen this many threads die is probably what kills them. */
const MAX_DEATHS = 3;

/** A scan of cold data evicts files all the time, and the threads hear of them together. */
const FORGET_AFTER_MS = 1000;

export const closedError = (): ThawError => new ThawError("unavailable", "Thaw is shutting down");

class ThreadDeath extends Error {}

class DownloadThread {
  readonly #worker: Worker;
  readonly #tasks: RemoteTasks;
  /** A comlink call never settles once its thread is dead, so each is failed from here. */
  readonly #pending = new Set<(death: ThreadDeath) => void>();

  constructor(deepStorage: DeepStorageConfig, onExit: (cause: string) => void) {
    const { port1, port2 } = new MessageChannel();
    this.#worker = new Worker(builtFile("workers/download.js"), {
      workerData: { port: port2, deepStorage } satisfies ThreadSetup,
      transferList: [port2],
      // Flags of the host process, such as --input-type, can stop a worker from starting.
      execArgv: [],
    });
    this.#tasks = wrap<DownloadTasks>(port1 as unknown as Endpoint);
    // Only a thread with work to do keeps the process alive.
    port1.unref();
    this.#worker.unref();

    let crash: string | undefined;
    this.#worker.on("error", (error) => (crash = messageOf(error)));
    this.#worker.on("exit", (code) => {
      const cause = crash ?? `exit code ${code}`;
      port1.close();
      onExit(cause);
      for (const fail of this.#pending) fail(new ThreadDeath(cause));
    });
  }

  async run<T>(task: Task<T>): Promise<T> {
    let fail!: (death: ThreadDeath) => void;
    const result = new Promise<T>((resolve, reject) => {
      fail = reject;
      task(this.#tasks).then(resolve, reject);
    });
    if (this.#pending.add(fail).size === 1) this.#worker.ref();
    try {
      return await result;
    } finally {
      this.#pending.delete(fail);
      if (this.#pending.size === 0) this.#worker.unref();
    }
  }

  stop(): Promise<unknown> {
    // Counted as pending, or the last task's answer could let the process exit before the thread has.
    this.#pending.add(() => {});
    this.#worker.ref();
    return this.#worker.terminate();
  }
}

export class DownloadPool {
  readonly #deepStorage: DeepStorageConfig;
  readonly #logger: Logger;
  /** A dead thread's place stays empty until a task needs it, so one that cannot start does not restart for ever. */
  readonly #threads: (DownloadThread | undefined)[];
  /** By thread, the bytes that its reads in flight will decode to. */
  readonly #pendingBytes: number[];
  readonly #forgotten = new Set<string>();
  #isClosed = false;

  constructor(size: number, deepStorage: DeepStorageConfig, logger: Logger) {
    this.#threads = Array.from({ length: size });
    this.#pendingBytes = this.#threads.map(() => 0);
    this.#deepStorage = deepStorage;
    this.#logger = logger;
  }

  get size(): number {
    return this.#threads.length;
  }

  async start(): Promise<void> {
    await Promise.all(this.#threads.map((_, route) => this.run(route, (tasks) => tasks.ready())));
  }

  /** Equal routes lead to the same thread, and consecutive ones to different threads. */
  async run<T>(route: number, task: Task<T>): Promise<T> {
    for (let deaths = 1; ; deaths++) {
      if (this.#isClosed) throw closedError();
      try {
        return await this.#threadAt(route % this.#threads.length).run(task);
      } catch (error) {
        if (!(error instanceof ThreadDeath)) throw error;
        if (deaths === MAX_DEATHS) throw internalError(`download threads died ${deaths} times: ${error.message}`);
      }
    }
  }

  /** Runs a read that decodes to `bytes`. It keeps to its route unless another thread has clearly less to decode. */
  async runRead<T>(route: number, bytes: number, task: Task<T>): Promise<T> {
    const pendingBytes = this.#pendingBytes;
    const [usual, least] = [route % this.size, Math.min(...pendingBytes)];
    const place = pendingBytes[usual]! - least <= bytes / 2 ? usual : pendingBytes.indexOf(least);
    pendingBytes[place]! += bytes;
    try {
      return await this.run(place, task);
    } finally {
      pendingBytes[place]! -= bytes;
    }
  }

  setCredentials(credentials: DeepStorageConfig["credentials"]): void {
    this.#deepStorage.credentials = credentials;
    // A thread that dies meanwhile is replaced by one that starts with them.
    this.#tellAll((tasks) => tasks.setCredentials(credentials));
  }

  /** Tells the threads, shortly, that a cache file is gone. */
  forget(path: string): void {
    if (this.#forgotten.add(path).size > 1) return;
    setTimeout(() => {
      this.#tellAll((tasks) => tasks.forget(this.#forgotten));
      this.#forgotten.clear();
    }, FORGET_AFTER_MS).unref();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#threads.map(async (thread) => thread?.stop()));
  }

  #tellAll(task: Task<void>): void {
    if (!this.#isClosed) for (const thread of this.#threads) thread?.run(task).catch(() => {});
  }

  #threadAt(place: number): DownloadThread {
    return (this.#threads[place] ??= new DownloadThread(this.#deepStorage, (cause) => {
      this.#threads[place] = undefined;
      if (!this.#isClosed) this.#logger.warn({ cause }, "a download thread died and will be replaced");
    }));
  }
}

export const ROUTES = 2 ** 24;

/** A segment keeps to one thread, which then has its header decoded. This is the FNV-1a hash. */
export function routeOf(segmentId: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < segmentId.length; i++) hash = Math.imul(hash ^ segmentId.charCodeAt(i), 0x01000193);
  return hash >>> 8;
}
