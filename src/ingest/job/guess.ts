// Ingestion without a spec: samples the input and writes the task that a user would have.
import { createWriteStream } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Catalog } from "../../catalog/index.ts";
import { invalidInput, messageOf, ThawError } from "../../core/errors.ts";
import { mergeHabits } from "../../segment/header.ts";
import { parseIngestRequest, type ParsedRequest, type UploadedFile } from "../guess/request.ts";
import { SAMPLE_BYTES, takeSample } from "../guess/sample.ts";
import { taskFromSample, type ExistingSchema } from "../guess/task.ts";
import { abortable, prefixed, readHead, type Chunks } from "../input/chunks.ts";
import { withInputName } from "../input/formats.ts";
import { globMatcher, literalStart } from "../input/globs.ts";
import { expandName, isHiddenPath } from "../input/local-files.ts";
import { isParquet } from "../input/parquet.ts";
import { findS3Object, isS3Url, parseS3Url } from "../input/s3-objects.ts";
import { bytesInput, fileInput, listInputs } from "../input/sources.ts";
import type { Access, Input } from "../input/splits.ts";
import { bytesOfStream, linesOfRows } from "../input/streams.ts";
import { parseIngestSpec, type IngestSpec } from "../spec.ts";
import { storedSchemas } from "./existing.ts";
import { newSpillFolder, type IngestOptions, type IngestServices } from "./run.ts";

// Finds the inputs that a request without a spec names.

/** `sampled` are copies of `inputs` that can be read repeatedly. `inputSource` is what a saved spec would name. */
type RequestInputs = { inputs: Input[]; sampled: Input[]; inputSource: object };

type InputContext = Access & { signal: AbortSignal; spillDir: string };

/** How much of a stream is buffered for sampling: more than the sample takes, in any encoding and with read-ahead. */
export const STREAM_HEAD_BYTES = 4 * SAMPLE_BYTES;

/** Parquet is read from its end, so a stream of it goes to disk first. */
async function savedInput(name: string, chunks: Chunks, context: InputContext): Promise<Input> {
  const folder = await newSpillFolder(context.spillDir);
  context.onClose(() => rm(folder, { recursive: true, force: true }));
  const path = join(folder, "input");
  await pipeline(chunks, createWriteStream(path, { mode: 0o600 })).catch((cause: NodeJS.ErrnoException) => {
    if (cause.syscall !== "write" && cause.path !== path) throw cause;
    throw new ThawError("storageFailure", `cannot write ${path}: ${messageOf(cause)}`, { cause });
  });
  return fileInput({ name, path, bytes: (await stat(path)).size, isPipe: false });
}

async function streamInputs(name: string, chunks: Chunks, context: InputContext, bytes = 0): Promise<RequestInputs> {
  const iterator = abortable(chunks, context.signal);
  // Not awaited, since the stream may have stalled in the middle of a read.
  context.onClose(() => void iterator.return(undefined).catch(() => {}));
  const inputSource = { type: "local", files: [name] };
  try {
    const head = await readHead(iterator, STREAM_HEAD_BYTES);
    const open = () => prefixed(head, iterator);
    if (!isParquet(head)) return { inputs: [{ name, bytes, open }], sampled: [bytesInput(name, head)], inputSource };
    const inputs = [await savedInput(name, open(), context)];
    return { inputs, sampled: inputs, inputSource };
  } catch (error) {
    context.signal.throwIfAborted();
    throw withInputName({ name }, error);
  }
}

/** Every file is sampled before any is parsed, so they all go to disk first. */
async function uploadedInputs(uploads: AsyncIterable<UploadedFile>, context: InputContext): Promise<RequestInputs> {
  const inputs: Input[] = [];
  for await (const { name, chunks } of abortable(uploads, context.signal))
    inputs.push(await savedInput(name, abortable(chunks, context.signal), context));
  return { inputs, sampled: inputs, inputSource: { type: "local", files: inputs.map(({ name }) => name) } };
}

/** A URL is an object, a folder of objects or a glob. `s3://b/day=1` does not take in `s3://b/day=10`. */
async function objectsAt(url: string, access: Access): Promise<Input[]> {
  const { bucket, key } = parseS3Url(url, "files");
  const named = await findS3Object({ bucket, key }, access);
  if (named) return [named];
  const start = literalStart(key);
  const folder = `s3://${bucket}/${start.slice(0, start.lastIndexOf("/") + 1)}`;
  const listed = await listInputs(
    { type: "s3", locations: [{ bucket, key: start }], isPrefix: true, objectGlob: null, connection: null },
    access,
  );
  const pattern = url.slice(folder.length);
  const matches = globMatcher(start !== key ? pattern : pattern === "" ? "**" : `${pattern}/**`);
  const found = listed.filter(({ name }) => {
    const path = name.slice(folder.length);
    return matches(path) && (isHiddenPath(pattern) || !isHiddenPath(path));
  });
  if (found.length === 0) throw invalidInput(`no object matches ${url}`);
  return found;
}

/** `encodeURI` leaves `?` and `#` as they are, and in a key they are ordinary characters. */
const encodeUri = (url: string): string => encodeURI(url).replace(/[?#]/g, encodeURIComponent);

async function s3Inputs(urls: string[], access: Access): Promise<RequestInputs> {
  const found = new Map<string, Input>();
  for (const url of urls) for (const input of await objectsAt(url, access)) found.set(input.name, input);
  const inputs = [...found.values()];
  return { inputs, sampled: inputs, inputSource: { type: "s3", uris: [...found.keys()].map(encodeUri) } };
}

async function localInputs(names: string[], context: InputContext): Promise<RequestInputs> {
  const files: string[][] = [];
  for (const name of names) files.push(await expandName(name, context.allowedPaths));
  const inputs = await listInputs({ type: "local", folder: null, files: files.flat() }, context);
  const pipe = inputs.find(({ readRange }) => !readRange);
  if (pipe && inputs.length > 1) throw invalidInput(`${pipe.name} is a pipe, which must be the only input`);
  if (pipe) return streamInputs(pipe.name, pipe.open(), context);
  return { inputs, sampled: inputs, inputSource: { type: "local", files: inputs.map(({ name }) => resolve(name)) } };
}

async function requestInputs(request: ParsedRequest, context: InputContext): Promise<RequestInputs> {
  const { files, data, stream, rows, uploads, name } = request;
  if (uploads) return uploadedInputs(uploads, context);
  if (stream) return streamInputs(name ?? "the stream", bytesOfStream(stream), context, request.streamBytes);
  if (rows) return streamInputs(name ?? "rows", linesOfRows(rows), context);
  if (data !== undefined) {
    const inputs = [bytesInput(name ?? "inline data", Buffer.from(data))];
    return { inputs, sampled: inputs, inputSource: { type: "inline", data } };
  }
  if (files!.every(isS3Url)) return s3Inputs(files!, context);
  if (files!.some(isS3Url)) throw invalidInput("files: cannot mix local files with S3 objects");
  return localInputs(files!, context);
}

export type GuessedTask = Awaited<ReturnType<typeof guessTask>>;

export function existingOf(catalog: Catalog, dataSource: string): ExistingSchema {
  const { schemas, columns } = storedSchemas(catalog, dataSource);
  const metadata = schemas.map((schema) => schema.metadata);
  return { columns, parseHints: mergeHabits(metadata.map(({ habits }) => habits)), metadata };
}

/**
 * `task` is the `index_parallel` task as JSON, in which a stream is a file that has to be supplied. `spec` runs it, once,
 * on the inputs that were sampled. `notes` are sentences on the choices made. Call `cleanUp` whether or not it was run.
 */
export async function guessTask(
  { catalog, deepStorage, spillDir }: Pick<IngestServices, "catalog" | "deepStorage" | "spillDir">,
  input: unknown,
  { signal, allowedPaths }: Pick<IngestOptions, "signal" | "allowedPaths">,
) {
  const request = parseIngestRequest(input);
  const closers: (() => unknown)[] = [];
  async function cleanUp(): Promise<void> {
    for (const close of closers.splice(0)) await close();
  }
  try {
    const onClose = (close: () => unknown) => void closers.push(close);
    const found = await requestInputs(request, { allowedPaths, deepStorage, spillDir, signal, onClose });
    await catalog.refresh();
    const existing = existingOf(catalog, request.dataSource);
    const withFormat = request.rows ? ({ ...request, format: "json" } as const) : request;
    const sample = await takeSample(found.sampled, withFormat, signal, existing.parseHints.timeColumn);
    const guessed = taskFromSample(sample, request, existing, found.inputSource);
    const spec: IngestSpec = { ...parseIngestSpec(guessed.task), source: found.inputs };
    return { ...guessed, spec, cleanUp };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}
