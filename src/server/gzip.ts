// Gzip in both directions. Fastify's plugin for it does not reach the responses of queries, which bypass its reply.
import type { Duplex } from "node:stream";
import { promisify } from "node:util";
import { constants, createGzip, gunzip, gzip } from "node:zlib";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { invalidInput, resourceLimit, unsupported } from "../core/errors.ts";

/** The quickest level, and no chunk is held back for the next. */
const OPTIONS = { level: 1, flush: constants.Z_SYNC_FLUSH, chunkSize: 2 ** 16 };

export const gzipped = (body: string | Uint8Array): Promise<Buffer> => promisify(gzip)(body, OPTIONS);

export const gzipStream = (): Duplex => createGzip(OPTIONS);

/** Whether the response is to be gzipped. If so, it sets the headers that say so. */
export function startsGzip({ request, raw }: FastifyReply): boolean {
  raw.setHeader("Vary", "Accept-Encoding");
  const isAccepted = /(^|,)\s*gzip\s*(;\s*q=(?!0(\.0*)?\s*(,|$))|,|$)/i.test(request.headers["accept-encoding"] ?? "");
  if (isAccepted) raw.setHeader("Content-Encoding", "gzip");
  return isAccepted;
}

/** The body of a request, decompressed. The route's limit applies to both its sizes. */
async function plainBody({ headers, routeOptions }: FastifyRequest, body: Buffer): Promise<Buffer> {
  const encoding = headers["content-encoding"]?.trim().toLowerCase() || "identity";
  if (encoding === "identity") return body;
  if (encoding !== "gzip") throw unsupported(`the Content-Encoding ${JSON.stringify(encoding)}`);
  const maxOutputLength = routeOptions.bodyLimit;
  return promisify(gunzip)(body, { maxOutputLength }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_BUFFER_TOO_LARGE")
      throw invalidInput(`the request body is not valid gzip: ${error.message}`);
    throw resourceLimit(`the request body is over the limit of ${maxOutputLength / 2 ** 20} MiB once decompressed`);
  });
}

/** Uploads read the request themselves, and know gzip by its bytes. */
export function useGzip(app: FastifyInstance): void {
  app.addContentTypeParser("*", { parseAs: "buffer" }, plainBody);
  app.addHook("onSend", async ({ url }, reply, payload) =>
    url.startsWith("/druid/") && typeof payload === "string" && startsGzip(reply) ? gzipped(payload) : payload,
  );
}
