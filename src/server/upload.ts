// An ingestion whose input is the request's body, of any size.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { isErrorCode, type Frame } from "../client/frames.ts";
import { invalidInput, messageOf, ThawError } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { atField, validate } from "../core/validation.ts";
import type { UploadedFile } from "../ingest/guess/request.ts";
import type { Runtime } from "../node/runtime.ts";

/** The other parameters are text. */
const JSON_PARAMETERS = new Set([
  "replace",
  "dryRun",
  "maxParseExceptions",
  "skipHeaderRows",
  "columns",
  "allowShortRows",
  "nullValues",
  "columnTypes",
  "allowTypeChanges",
  "binaryAsString",
]);

export const fieldsOf = (parameters: Record<string, unknown>): object =>
  Object.fromEntries(
    Object.entries(parameters).map(([name, text]) => [
      name,
      JSON_PARAMETERS.has(name) ? atField(name, () => parseJson(String(text))) : text,
    ]),
  );

/** A task that stops reading leaves the connection open, so that the client can be told which task it was. */
export async function* bodyOf(request: IncomingMessage): AsyncGenerator<Uint8Array> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch (cause) {
    throw invalidInput(`the upload broke off: ${messageOf(cause)}`);
  }
}

export const awaitsSender = (request: IncomingMessage): boolean => !request.complete && request.readableLength === 0;

export function leaveBodiesUnread(scope: FastifyInstance): void {
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser("*", (_request, _body, done) => done(null));
}

export function uploadRoute(app: FastifyInstance, runtime: Runtime): void {
  void app.register(async (scope) => {
    leaveBodiesUnread(scope);
    scope.post<{ Querystring: Record<string, unknown> }>("/thaw/v1/ingest", async ({ query, raw }) => {
      const streamBytes = Number(raw.headers["content-length"] ?? 0);
      const task = { ...fieldsOf(query), type: "ingest", stream: bodyOf(raw), streamBytes };
      const { job, finished } = runtime.task(task, { isTrusted: false });
      runtime.cluster?.watchUpload(job.id, () => awaitsSender(raw));
      await Promise.race([finished, once(raw, "end").catch(() => job.cancel())]);
      raw.resume();
      return { task: job.id };
    });
  });
}

// The frames that follow a task's first, as the input of its ingestion.

const uploadHeader = z.object({
  file: z.string().min(1).optional(),
  end: z.literal(true).optional(),
  error: z.object({ code: z.string().optional(), message: z.string() }).optional(),
});

export function uploadedInput(
  upload: "stream" | "files",
  frames: AsyncIterator<Frame<unknown>>,
): { stream: AsyncIterable<Uint8Array> } | { uploads: AsyncIterable<UploadedFile> } {
  let nextFile: string | undefined;

  /**
   * Yields bytes up to the next file or the end marker. A missing marker is an error, so a cut upload is never loaded.
   */
  async function* bytes(): AsyncGenerator<Uint8Array> {
    for (let next; !(next = await frames.next()).done;) {
      const { file, end, error } = validate(uploadHeader, next.value.header, "upload");
      if (error) throw isErrorCode(error.code) ? new ThawError(error.code, error.message) : new Error(error.message);
      if (file !== undefined && upload === "stream") throw invalidInput("upload.file: a stream has no files");
      nextFile = file;
      if (end || file !== undefined) return;
      if (next.value.payload) yield next.value.payload;
    }
    throw invalidInput("the upload broke off before its end");
  }

  async function* files(): AsyncGenerator<UploadedFile> {
    if (!(await bytes().next()).done || nextFile === undefined) throw invalidInput("upload.file: is required");
    for (let name; (name = nextFile) !== undefined;) yield { name, chunks: bytes() };
  }

  return upload === "stream" ? { stream: bytes() } : { uploads: files() };
}
