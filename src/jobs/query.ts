import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { ThawError } from "../core/errors.ts";
import { emptyStats, type QueryStats } from "../core/query-stats.ts";
import type { QueryContext } from "../plan/context.ts";
import { MAX_TIMER_MS } from "../config/settings.ts";
import type { QueryOptions as RunOptions } from "../execution/execution.ts";
import { sharedNow } from "../core/thread-time.ts";
import { Trace, type Wait } from "../core/trace.ts";
import type { Admission } from "./admission.ts";
import { JobControl } from "./job.ts";
import { ReadAhead } from "./read-ahead.ts";

/** Caps on what a caller may ask for. A `maxTimeout` of zero is no cap. */
export type QueryLimits = { maxPriority: number; maxTimeout: number };

export type QueryOptions = {
  signal?: AbortSignal;
  priority?: number;
  /** The name of a daemon's caller. */
  user?: string;
  limits?: QueryLimits;
  /** The files that EXTERN may read: all that this process can, those in the `ingest.allowed…` settings, or none. */
  reads?: "any" | "allowed";
};

/** A native query, a SQL query or an explanation, checked and ready to run. */
export type QueryWork = {
  id: string | null | undefined;
  queryType: string;
  context: QueryContext;
  run(options: RunOptions): AsyncIterable<Uint8Array>;
};

export type RunningQuery = {
  job: JobControl;
  queryType: string;
  user: string | undefined;
  stats: QueryStats;
  trace: Trace;
  /** How long the query waited for admission. */
  queuedMs: () => number;
  /** What the work yields; undefined after the last. For one reader only. */
  nextChunk: () => Promise<Uint8Array | undefined>;
  /** Resolves, whatever the outcome, once the query holds nothing. */
  finished: Promise<void>;
};

function limitTime(job: JobControl, wanted: number, maxTimeout = 0): NodeJS.Timeout | undefined {
  const timeout = Math.min(wanted || Infinity, maxTimeout || Infinity);
  if (timeout === Infinity) return undefined;
  const cap = timeout === wanted ? "" : ", the most that query.maxTimeout allows a read-only user";
  const expire = () => job.abort(new ThawError("timeout", `query ${job.id} timed out after ${timeout} ms${cap}`));
  return setTimeout(expire, Math.min(timeout, MAX_TIMER_MS));
}

export function startQuery(
  query: QueryWork,
  options: QueryOptions & { defaultTimeout: number; logger: Logger; admission: Admission },
): RunningQuery {
  const job = new JobControl(query.id ?? randomUUID());
  const stats = emptyStats();
  const trace = new Trace();
  const chunks = new ReadAhead();
  const timer = limitTime(job, query.context.timeout ?? options.defaultTimeout, options.limits?.maxTimeout);
  const { queryType } = query;
  const { user } = options;
  const priority = Math.min(options.priority ?? query.context.priority ?? 0, options.limits?.maxPriority ?? Infinity);
  const permit = options.admission.permitFor(job, priority);
  let queuedMs = 0;

  function traced(kind: Wait, wait: Promise<unknown>): Promise<unknown> {
    const start = sharedNow();
    return wait.finally(() => trace.addWait(kind, start));
  }

  async function produce(): Promise<void> {
    const { signal } = job;
    const admitted = permit.enter();
    // Without a wait, the query sees the data as it was when it was submitted.
    if (admitted) await traced("waitForAdmission", admitted).finally(() => (queuedMs = Date.now() - job.createdAt));
    const onProgress = (done: number, total: number) => job.reportProgress(done, total);
    for await (const chunk of query.run({ signal, priority, stats, trace, onProgress })) {
      signal.throwIfAborted();
      if (!chunks.put(chunk)) await traced("waitForReader", permit.waitForReader(chunks.room(signal)));
    }
    signal.throwIfAborted();
  }

  function finish(): void {
    clearTimeout(timer);
    permit.leave();
    trace.finish();
    // Digits below a microsecond are noise.
    for (const key of ["waitMs", "computeMs"] as const) stats[key] = Math.round(stats[key] * 1000) / 1000;
    chunks.end(job.error);
    job.log(options.logger, "query", { queryId: job.id, queryType, user, queuedMs, stats });
  }

  const finished = job.run(options.signal, produce).then(finish, finish);
  return { job, queryType, user, stats, trace, queuedMs: () => queuedMs, nextChunk: () => chunks.take(), finished };
}
