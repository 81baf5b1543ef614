// An S3 endpoint on loopback that records its requests and misbehaves on demand.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { DeepStorageConfig } from "../../src/storage/deep/index.ts";
import { memoryBucket } from "./s3-memory.ts";
import {
  type Backend,
  CREDENTIALS,
  errorResponse,
  type HttpRequest,
  type HttpResponse,
  parseTarget,
  REGION,
  signed,
} from "./s3-protocol.ts";

export type S3Request = {
  method: string;
  /** The object's key in the bucket, the configured prefix included. Empty for a listing. */
  key: string;
  /** Half-open. */
  range: { start: number; end: number } | undefined;
  /** The size of the body uploaded or, once a GET or listing has been answered, of the body sent back. */
  bytes: number;
  query: URLSearchParams;
};

export type Fault =
  /** The store is not reached. `stall` never answers. */
  | { type: "error"; status: number; code: string; headers?: Record<string, string> }
  | { type: "reset" | "stall" }
  /** The store carries the request out, and then the connection is reset. */
  | { type: "lostResponse" }
  /** Half the body is sent, and then the connection is closed or falls silent. */
  | { type: "shortBody" | "stalledBody" }
  /** One bit in the middle of the body is flipped. */
  | { type: "corruptBody" }
  /** The store does not see the `Range` header, or `If-Match` and `If-None-Match`. */
  | { type: "ignoreRange" | "ignoreCondition" };

/** Sees each request before the store does. It may delay it by returning a promise. */
export type Interceptor = (
  request: S3Request,
  body: Buffer,
) => Fault | undefined | void | Promise<Fault | undefined | void>;

export type S3Server = {
  config(prefix: string): DeepStorageConfig;
  /** In order of arrival. A test may empty it. */
  requests: S3Request[];
  /** Replaces the interceptor; without an argument, removes it. */
  intercept(interceptor?: Interceptor): void;
  close(): Promise<void>;
};

export async function bodyOf(message: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of message) chunks.push(chunk);
  return Buffer.concat(chunks);
}

function recordOf({ method, url, headers, body }: HttpRequest): S3Request {
  const { key, query } = parseTarget(url);
  const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? "") ?? [];
  const range = first === undefined ? undefined : { start: Number(first), end: Number(last) + 1 };
  return { method, key, range, bytes: body.length, query };
}

function withoutHeader(request: HttpRequest, name: string): HttpRequest {
  const { [name]: _dropped, ...headers } = request.headers;
  return signed({ ...request, headers });
}

async function answer(backend: Backend, request: HttpRequest, fault: Fault | undefined): Promise<HttpResponse> {
  if (fault?.type === "error") return { ...errorResponse(fault.status, fault.code), headers: fault.headers ?? {} };
  if (fault?.type === "ignoreRange") return backend(withoutHeader(request, "range"));
  if (fault?.type === "ignoreCondition")
    return backend(withoutHeader(withoutHeader(request, "if-match"), "if-none-match"));
  return backend(request);
}

/** Returns how many bytes of the body were sent. */
function deliver(outgoing: ServerResponse, { status, headers, body }: HttpResponse, fault: Fault | undefined): number {
  if (fault?.type === "lostResponse") {
    outgoing.destroy();
    return 0;
  }
  outgoing.writeHead(status, { "content-length": body.length, ...headers });
  const middle = body.length >> 1;
  if (fault?.type === "shortBody" || fault?.type === "stalledBody") {
    outgoing.write(body.subarray(0, middle), () => fault.type === "shortBody" && outgoing.socket?.end());
    return middle;
  }
  outgoing.end(fault?.type === "corruptBody" ? body.map((byte, i) => (i === middle ? byte ^ 1 : byte)) : body);
  return body.length;
}

/** Puts the recording and the faults in front of a store that holds `bucket`. */
export async function serveBucket(bucket: string, backend: Backend): Promise<S3Server> {
  const requests: S3Request[] = [];
  let interceptor: Interceptor | undefined;

  async function handle(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const headers = incoming.headers as Record<string, string>;
    const request = { method: incoming.method!, url: incoming.url!, headers, body: await bodyOf(incoming) };
    const record = recordOf(request);
    requests.push(record);
    const fault = (await interceptor?.(record, request.body)) ?? undefined;
    if (fault?.type === "stall") return;
    if (fault?.type === "reset") return void outgoing.destroy();
    const sent = deliver(outgoing, await answer(backend, request, fault), fault);
    if (request.method === "GET") record.bytes = sent;
  }

  const server = createServer((incoming, outgoing) => void handle(incoming, outgoing).catch(() => outgoing.destroy()));
  // Closing an idle connection just as a client reuses it would add a retry to the requests that tests count.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    config: (prefix) => ({
      url: `s3://${bucket}/${prefix}`,
      endpoint,
      region: REGION,
      forcePathStyle: true,
      credentials: { ...CREDENTIALS },
    }),
    requests,
    intercept: (next) => void (interceptor = next),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export const startS3Server = (): Promise<S3Server> => serveBucket("thaw", memoryBucket("thaw"));
