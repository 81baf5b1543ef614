import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { TLSSocket } from "node:tls";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { ThawError, unsupported } from "../core/errors.ts";
import type { QueryStats } from "../core/query-stats.ts";
import type { RunningQuery } from "../jobs/query.ts";
import { discardBuffers } from "../kernels/discard.ts";
import { chunksOf, responseArray, type Body } from "../jobs/response-body.ts";
import type { Runtime } from "../node/runtime.ts";
import { queryOptionsFor, READS, restrictedTo } from "./authentication.ts";
import { jsonBody, SILENCE_MS, sqlBody } from "./body.ts";
import type { QueryLog } from "./console/query-log.ts";
import { gzipped, gzipStream, startsGzip } from "./gzip.ts";

const MAX_CONTEXT_BYTES = 7 * 1024;
const NOT_PRINTABLE_ASCII = /[^ -~]/g;

const asciiJson = (data: unknown): string =>
  JSON.stringify(data).replace(NOT_PRINTABLE_ASCII, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** The statistics as a header value. The lists, which hold users' names, are left out if they make it too long. */
export function responseContext(stats: QueryStats): string {
  const whole = asciiJson(stats);
  if (whole.length < MAX_CONTEXT_BYTES) return whole;
  const counters = Object.entries(stats).filter(([, value]) => typeof value === "number");
  return asciiJson({ ...Object.fromEntries(counters), truncated: true });
}

const idHeader = (id: string): string => id.toWellFormed().replace(/[^ -~]+/g, encodeURIComponent);

/** A small result is two chunks: its rows and its ending. Buffering them lets its statistics go in a header. */
const CHUNKS_HELD = 3;

const MIN_FREED_BYTES = 2 ** 18;

/**
 * Frees a sent chunk at once. Otherwise an export would trigger a full garbage collection every few dozen megabytes.
 */
function freeIfLarge(chunk: Uint8Array): void {
  const isOwn = chunk.length >= MIN_FREED_BYTES && chunk.length === chunk.buffer.byteLength;
  if (isOwn) discardBuffers([chunk.buffer as ArrayBuffer]);
}

async function* startingWith(held: Uint8Array[], rest: Body): Body {
  while (held.length > 0) yield held.shift()!;
  yield* rest;
}

/** Takes each chunk only once the one before has been sent. */
const senderTo = (response: FastifyReply["raw"]): Writable => {
  const sender = new Writable({
    write: (chunk: Uint8Array, _, onSent) =>
      response.write(chunk, (error) => {
        if (!error) freeIfLarge(chunk);
        onSent(error);
      }),
  });
  response.once("close", () => sender.destroy());
  return response.destroyed ? sender.destroy() : sender;
};

/** Once the status is sent, only a broken connection can tell the client that it holds a part and not the whole. */
function breakOff(response: FastifyReply["raw"]): void {
  const { socket } = response;
  // In HTTP/1.0, which proxies often speak, a close is how a whole answer ends. TLS marks a proper close by itself.
  if (!response.chunkedEncoding && socket && !socket.destroyed && !(socket instanceof TLSSocket))
    socket.resetAndDestroy();
  response.destroy();
}

async function answer(query: RunningQuery, body: Body, headers: Record<string, string>, reply: FastifyReply) {
  const { job, stats, finished } = query;
  const response = reply.raw;
  response.setHeader("X-Druid-Query-Id", idHeader(job.id));
  response.once("close", () => job.cancel());
  if (response.destroyed) job.cancel();
  // The query's own timeout no longer limits how long its last bytes wait.
  void finished.then(() => response.setTimeout(SILENCE_MS));

  const held: Uint8Array[] = [];
  for (let next; held.length < CHUNKS_HELD && !(next = await body.next()).done;) held.push(next.value);
  const isGzipped = startsGzip(reply);
  reply.hijack();
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  if (held.length < CHUNKS_HELD) {
    response.setHeader("X-Druid-Response-Context", responseContext(stats));
    response.end(isGzipped ? await gzipped(Buffer.concat(held)) : Buffer.concat(held));
    return;
  }
  const stop = (): void => breakOff(response);
  job.signal.addEventListener("abort", stop);
  if (job.signal.aborted) stop();
  const [chunks, sender] = [startingWith(held, body), senderTo(response)];
  await (isGzipped ? pipeline(chunks, gzipStream(), sender) : pipeline(chunks, sender)).then(
    () => response.end(),
    stop,
  );
}

const JSON_HEADERS = { "Content-Type": "application/json" };

type ById = { Params: { id: string } };

export function queryRoutes(app: FastifyInstance, runtime: Runtime, log: QueryLog): void {
  const asCaller = (request: FastifyRequest) => queryOptionsFor(request, runtime.config);
  const cancel = (request: FastifyRequest<ById>): boolean =>
    runtime.queries.cancel(request.params.id, restrictedTo(request));

  app.post("/druid/v2", READS, (request, reply) => {
    const query = log.record("native", request, () => runtime.query(jsonBody(request), asCaller(request)));
    return answer(query, responseArray(query), JSON_HEADERS, reply);
  });

  app.post("/druid/v2/sql", READS, (request, reply) => {
    const query = log.record("sql", request, () => runtime.sql(sqlBody(request), asCaller(request)));
    reply.raw.setHeader("X-Druid-SQL-Query-Id", idHeader(query.job.id));
    const headers = {
      "Content-Type": query.contentType,
      ...(query.hasHeader && { "X-Druid-SQL-Header-Included": "yes" }),
    };
    return answer(query, chunksOf(query), headers, reply);
  });

  app.post("/thaw/v1/explain", READS, (request, reply) => {
    const query = log.record("explain", request, () => runtime.explain(jsonBody(request), asCaller(request)));
    return answer(query, chunksOf(query), JSON_HEADERS, reply);
  });

  for (const name of ["statements", "avatica", "avatica-protobuf"])
    app.post(`/druid/v2/sql/${name}`, READS, () => Promise.reject(unsupported(`/druid/v2/sql/${name}`)));

  app.delete<ById>("/druid/v2/:id", READS, (request, reply) => {
    cancel(request);
    return reply.code(202).send();
  });

  // Unlike the route above, Druid's says whether there was such a query.
  app.delete<ById>("/druid/v2/sql/:id", READS, (request, reply) => {
    if (!cancel(request))
      throw new ThawError("notFound", `no running query has the id ${JSON.stringify(request.params.id)}`);
    return reply.code(202).send();
  });

  app.get<ById>("/thaw/v1/queries/:id", (request) => {
    const { id } = request.params;
    const query = runtime.queries.find(id, restrictedTo(request));
    if (!query) throw new ThawError("notFound", `no recent query has the id ${JSON.stringify(id)}`);
    const { status, progress, error } = query.job;
    return { id, status, progress, error: error?.message ?? null, errorCode: error?.code ?? null, stats: query.stats };
  });
}
