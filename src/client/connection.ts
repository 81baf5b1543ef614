// HTTP to one daemon. `fetch` is unsuitable: it times out on long waits, and collapses a name such as ".." in a path.
import * as http from "node:http";
import * as https from "node:https";
import { unescape } from "node:querystring";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { urlToHttpOptions } from "node:url";
import { z } from "zod";
import { invalidInput, messageOf, ThawError, type ErrorCode } from "../core/errors.ts";
import { parseJson, stringifyJson } from "../core/json.ts";
import { validate } from "../core/validation.ts";
import type { JobControl } from "../jobs/job.ts";
import { decodeFrames, FRAMES_TYPE, isErrorCode, type Frame, type JobUpdate } from "./frames.ts";

export type ConnectOptions = {
  /** For basic authentication. They may also stand in the URL. */
  user?: string;
  password?: string;
  /** For bearer authentication. */
  token?: string;
  /** The certificates to trust in place of Node's own, in PEM form. */
  ca?: string | Uint8Array;
};

export type Call = {
  method?: "POST" | "DELETE";
  body?: unknown;
  /** Sent as they are, in place of `body`. */
  bytes?: Uint8Array;
  /** Sent in place of `body`, while the answer is read. */
  frames?: AsyncIterable<Uint8Array>;
  /** Whether the call changes nothing, and so may be sent twice. */
  onlyReads: boolean;
  signal?: AbortSignal;
};

const optionsSchema = z.strictObject({
  user: z.string().optional(),
  password: z.string().optional(),
  token: z
    .string()
    .regex(/^[!-~]+$/, "must be printable ASCII without spaces")
    .optional(),
  ca: z
    .union([z.string(), z.instanceof(Uint8Array).transform((bytes) => Buffer.from(bytes).toString())])
    .refine((pem) => pem.includes("-----BEGIN "), "expected the contents of a PEM file")
    .optional(),
});

function authorizationOf(url: URL, options: z.output<typeof optionsSchema>): http.OutgoingHttpHeaders {
  // Unlike `decodeURIComponent`, this leaves a stray percent sign as it is.
  const { user = unescape(url.username), password = unescape(url.password), token } = options;
  if (token !== undefined && (user || password)) throw invalidInput("give either a token, or a user and a password");
  if (token !== undefined) return { Authorization: `Bearer ${token}` };
  return user || password ? { Authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` } : {};
}

/** For an error whose body has one of Druid's older labels in place of a code, or comes from a proxy. */
const CODES_BY_STATUS: Partial<Record<number, ErrorCode>> = {
  400: "resourceLimit",
  401: "unauthorized",
  403: "forbidden",
  413: "resourceLimit",
  429: "capacityExceeded",
  504: "timeout",
};

async function failureOf(response: http.IncomingMessage, address: string): Promise<ThawError> {
  const status = response.statusCode!;
  const body = (await text(response)
    .then(JSON.parse)
    .catch(() => null)) as { errorCode?: unknown; errorMessage?: string } | null;
  const message = body?.errorMessage ?? `${address} answered with status ${status}`;
  if (isErrorCode(body?.errorCode)) return new ThawError(body.errorCode, message);
  return new ThawError(CODES_BY_STATUS[status] ?? "unavailable", message, { cause: { status } });
}

export class Connection {
  /** The daemon's URL without credentials, for messages. */
  readonly address: string;
  readonly #transport: typeof http | typeof https;
  readonly #prefix: string;
  readonly #options: https.RequestOptions;
  readonly #agent: http.Agent;
  readonly #requests = new Set<http.ClientRequest>();
  #isClosed = false;

  /** With `isFresh`, the daemon looks for other processes' commits before each answer. */
  constructor(address: string, options: ConnectOptions, isFresh: boolean) {
    if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
      throw invalidInput("expected a URL such as http://127.0.0.1:8888");
    const url = new URL(address);
    const checked = validate(optionsSchema, options, "options");
    if (checked.ca !== undefined && url.protocol !== "https:") throw invalidInput("options.ca: needs an https URL");
    const headers = { ...authorizationOf(url, checked), ...(isFresh && { "Cache-Control": "no-cache" }) };
    const { hostname, port } = urlToHttpOptions(new URL(url.origin));
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.address = url.origin + this.#prefix;
    this.#transport = url.protocol === "https:" ? https : http;
    this.#options = { hostname, port, ca: checked.ca, headers };
    this.#agent = new this.#transport.Agent({ keepAlive: true });
  }

  /** Resolves once a successful answer has begun. */
  async send(route: string, call: Call): Promise<http.IncomingMessage> {
    const response = await this.#request(route, call);
    if (response.statusCode !== 200) throw await failureOf(response, this.address + route);
    return response;
  }

  async json<T>(route: string, call: Call = { onlyReads: true }): Promise<T> {
    const response = await this.send(route, call);
    const body = await text(response).catch((cause: unknown) => Promise.reject(this.lost(cause)));
    try {
      return structuredClone(parseJson(body)) as T;
    } catch (cause) {
      throw new ThawError("unavailable", `${this.address} does not answer as Thaw does`, { cause });
    }
  }

  lost(cause: unknown): ThawError {
    return new ThawError("unavailable", `lost the connection to ${this.address}: ${messageOf(cause)}`, { cause });
  }

  close(): void {
    this.#isClosed = true;
    for (const request of this.#requests) request.destroy(new Error("Thaw is closed"));
    this.#agent.destroy();
  }

  #request(route: string, call: Call): Promise<http.IncomingMessage> {
    const { method, body, bytes, frames, onlyReads, signal } = call;
    const content = body === undefined ? bytes : stringifyJson(body);
    const headers = {
      ...(this.#options.headers as http.OutgoingHttpHeaders),
      "Content-Type": frames ? FRAMES_TYPE : "application/json",
      // Were the daemon to close the connection after an early answer to an upload, that answer might be lost.
      Connection: "keep-alive",
    };
    // A kept connection may be closing just as it is used, so a call that cannot be repeated gets a new one.
    const agent = onlyReads ? this.#agent : false;
    return new Promise((resolve, reject) => {
      const options = { ...this.#options, path: this.#prefix + route, method, headers, agent, signal };
      const request = this.#transport.request(options);
      let isAnswered = false;
      this.#requests.add(request);
      request.on("close", () => this.#requests.delete(request));
      // Aborting a request whose answer is complete frees its socket, and so takes Node's listener off it, before the
      // socket's error is emitted.
      request.on("socket", (socket) => request.reusedSocket || socket.on("error", () => {}));
      request.on("response", (response) => {
        isAnswered = true;
        if (!onlyReads) response.on("end", () => request.destroy());
        resolve(response);
      });
      request.on("error", (cause: NodeJS.ErrnoException) => {
        const wasStale = request.reusedSocket && (cause.code === "ECONNRESET" || cause.code === "EPIPE");
        if (wasStale && !isAnswered && !this.#isClosed) return resolve(this.#request(route, call));
        const reason = cause.message || cause.code;
        reject(new ThawError("unavailable", `cannot reach ${this.address}: ${reason}`, { cause }));
      });
      // A failure to send shows as that of the request or of its response.
      if (frames) pipeline(frames, request).catch(() => {});
      else request.end(content);
    });
  }
}

/** The frames of a daemon's answer, each applied to the job's progress and `stats`. Throws unless the last is there. */
export async function* follow(
  connection: Connection,
  response: AsyncIterable<Uint8Array>,
  { job, stats }: { job: JobControl; stats: object },
): AsyncGenerator<Frame<JobUpdate>> {
  let hasEnded = false;
  try {
    for await (const frame of decodeFrames<JobUpdate>(response)) {
      job.progress = frame.header.progress;
      Object.assign(stats, frame.header.stats);
      hasEnded = frame.header.status !== "running";
      yield frame;
    }
  } catch (cause) {
    if (!hasEnded) throw connection.lost(cause);
  }
  if (!hasEnded) throw connection.lost("the answer is incomplete");
}

export function throwIfFailed({ error }: JobUpdate): void {
  // A later daemon may have codes that this client does not.
  if (error)
    throw new ThawError(isErrorCode(error.code) ? error.code : "internal", error.message, { details: error.details });
}
