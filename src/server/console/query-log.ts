// The queries that clients sent lately: who asked what, what it cost, and its trace.
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { asThawError, ThawError } from "../../core/errors.ts";
import { emptyStats, type QueryStats } from "../../core/query-stats.ts";
import type { Span, StageRun, Trace } from "../../core/trace.ts";
import { validate } from "../../core/validation.ts";
import { summaryOf, type JobSummary } from "../../jobs/job.ts";
import type { RunningQuery } from "../../jobs/query.ts";
import { READS, restrictedTo } from "../authentication.ts";

export const KEPT_QUERIES = 200;
const KEPT_BODY_BYTES = 16 * 1024;
const PREVIEW_LENGTH = 300;

type QueryKind = "sql" | "native" | "explain";

/** `number` names one query, where clients may repeat an `id`. One that was refused may have no `id`. */
export type LoggedQuery = ReturnType<typeof describe>;

export type QueryTrace = LoggedQuery & {
  /** The request, of which `text` is the SQL if there is any. */
  body: string;
  isBodyCut: boolean;
  spans: Span[];
  stages: StageRun[];
};

type Entry = {
  number: number;
  kind: QueryKind;
  user: string | null;
  address: string;
  body: string;
  isBodyCut: boolean;
  stats: QueryStats;
  job: Omit<JobSummary, "id"> & { id: string | null };
  trace?: Trace;
  /** Only while the query runs. */
  cancel?: () => void;
};

function textOf({ body }: Entry): string {
  try {
    const { query } = JSON.parse(body) as { query?: unknown };
    return typeof query === "string" ? query : body;
  } catch {
    return body;
  }
}

const toMicroseconds = (ms: number): number => Math.round(ms * 1000) / 1000;

function describe(entry: Entry, text: string) {
  const { number, kind, user, address, stats, job, trace } = entry;
  const { id, status, progress, createdAt } = job;
  const [error, durationMs] = [job.error?.message ?? null, toMicroseconds(trace?.durationMs ?? 0)];
  return { number, id, kind, text, user, address, status, progress, error, createdAt, durationMs, stats };
}

const rounded = (span: Span): Span => ({
  ...span,
  start: toMicroseconds(span.start),
  end: toMicroseconds(span.end),
  busyMs: toMicroseconds(span.busyMs),
});

/** Holds every running query, and those that ended last. It holds no result. */
export class QueryLog {
  readonly #running = new Set<Entry>();
  readonly #ended: Entry[] = [];
  /** Numbers follow the clock, so that a link from before a restart names no later query. */
  #lastNumber = 0;

  /** Calls `start`, and records the query whether that returns it or refuses it. */
  record<Query extends RunningQuery>(kind: QueryKind, request: FastifyRequest, start: () => Query): Query {
    const body = Buffer.isBuffer(request.body) ? request.body : Buffer.alloc(0);
    const asked = {
      number: (this.#lastNumber = Math.max(this.#lastNumber + 1, Date.now() * 1000)),
      kind,
      user: request.user?.name ?? null,
      address: request.ip,
      body: body.toString("utf8", 0, KEPT_BODY_BYTES),
      isBodyCut: body.length > KEPT_BODY_BYTES,
    };
    try {
      const query = start();
      const { job, stats, trace } = query;
      const entry: Entry = { ...asked, job, stats, trace, cancel: () => job.cancel() };
      this.#running.add(entry);
      void query.finished.then(() => this.#end(Object.assign(entry, { job: summaryOf(query.job), cancel: undefined })));
      return query;
    } catch (cause) {
      const error = asThawError(cause);
      const job = { ...summaryOf({ id: "", status: "failed", progress: 0, createdAt: Date.now(), error }), id: null };
      this.#end({ ...asked, job, stats: emptyStats() });
      throw cause;
    }
  }

  /** Newest first. */
  list(user: string | undefined, id?: string): LoggedQuery[] {
    return this.#entries(user)
      .filter(({ job }) => id === undefined || job.id === id)
      .sort((a, b) => b.number - a.number)
      .map((entry) => describe(entry, textOf(entry).slice(0, PREVIEW_LENGTH)));
  }

  trace(user: string | undefined, number: string): QueryTrace {
    const entry = this.#find(user, number);
    const spans = (entry.trace?.spans ?? []).map(rounded).sort((a, b) => a.start - b.start);
    const { body, isBodyCut, trace } = entry;
    return { ...describe(entry, textOf(entry)), body, isBodyCut, spans, stages: trace?.stages ?? [] };
  }

  /** Unlike an id, a number never stands for more than one query. */
  cancel(user: string | undefined, number: string): void {
    this.#find(user, number).cancel?.();
  }

  /** One user's queries, or everyone's. */
  #entries(user: string | undefined): Entry[] {
    return [...this.#running, ...this.#ended].filter((entry) => user === undefined || entry.user === user);
  }

  #find(user: string | undefined, number: string): Entry {
    const entry = this.#entries(user).find((each) => String(each.number) === number);
    if (entry) return entry;
    const otherwise = user === undefined ? "" : ", or is not yours";
    throw new ThawError(
      "notFound",
      `that query is not among the last ${KEPT_QUERIES} since the daemon started${otherwise}`,
    );
  }

  #end(entry: Entry): void {
    this.#running.delete(entry);
    if (this.#ended.push(entry) > KEPT_QUERIES) this.#ended.shift();
  }
}

const listParameters = z.strictObject({ id: z.string().optional() });

type ByNumber = { Params: { number: string } };

export function queryLogRoutes(app: FastifyInstance, log: QueryLog): void {
  app.get("/thaw/v1/queries", (request) =>
    log.list(restrictedTo(request), validate(listParameters, request.query, "").id),
  );
  app.get<ByNumber>("/thaw/v1/traces/:number", (request) => log.trace(restrictedTo(request), request.params.number));
  app.post<ByNumber>("/thaw/v1/traces/:number/cancel", READS, (request, reply) => {
    log.cancel(restrictedTo(request), request.params.number);
    return reply.code(202).send();
  });
}
