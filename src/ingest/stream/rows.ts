// Rows that a program sends, over HTTP or through a writer. Like an ingestion without a spec, they need no schema.
import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { Catalog } from "../../catalog/index.ts";
import { producerSource, type Advance } from "../../catalog/positions.ts";
import { checkName } from "../../catalog/publication.ts";
import { asBuffer } from "../../core/batch.ts";
import { invalidInput, resourceLimit, ThawError } from "../../core/errors.ts";
import { stringifyJson } from "../../core/json.ts";
import { validate } from "../../core/validation.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import type { ParsedRequest } from "../guess/request.ts";
import { takeSample } from "../guess/sample.ts";
import { taskFromSample } from "../guess/task.ts";
import { joined } from "../input/chunks.ts";
import { jsonSplits } from "../input/json-documents.ts";
import { bytesInput } from "../input/sources.ts";
import { MAX_ROW_BYTES } from "../input/splits.ts";
import { existingOf } from "../job/guess.ts";
import { parseIngestSpec } from "../spec.ts";
import { hasFailed, type StreamSpec } from "./batch.ts";
import type { StreamHub } from "./hub.ts";
import { countLines, type RowsPayload } from "./payloads.ts";
import { MAX_SIFTED_ROWS, parseReading, READING_SHAPE, type ReadingOptions } from "./reading-options.ts";

const requestSchema = z
  .strictObject({
    ...READING_SHAPE,
    producer: z.string().min(1).max(255).optional(),
    sequence: z
      .int()
      .min(0)
      .max(Number.MAX_SAFE_INTEGER - 1)
      .optional(),
    badRows: z.enum(["fail", "keep"]).default("fail"),
  })
  .refine(({ producer, sequence }) => (producer === undefined) === (sequence === undefined), {
    error: "producer and sequence must be given together",
  });

export type RowsRequest = ReadingOptions & { producer?: string; sequence?: number; badRows?: "fail" | "keep" };

export type RowsReport = {
  rows: number;
  /** The commit that holds the rows or, for a duplicate, a later one. */
  version: number;
  /** An earlier request with this producer and sequence was committed, so this one added nothing. */
  duplicate: boolean;
  /** With `badRows: "keep"`: the rows that were kept aside. */
  badRows: { line: number; reason: string }[];
};

const SAMPLE_BYTES = 64 << 10;
const REMEMBERED_SPECS = 1000;
const JSON_TEXT = { encoding: "auto", assumeNewlineDelimited: false };
/** One signal for all requests would have so many listeners that Node warns of a leak. */
const neverAborted = (): AbortSignal => new AbortController().signal;

/** JSON lines, however the body is compressed, encoded or laid out. `lineNumbers` is empty if they are its own lines. */
async function linesOf(body: Uint8Array): Promise<{ bytes: Buffer; lineNumbers: number[] }> {
  const [parts, lineNumbers] = [[] as Uint8Array[], [] as number[][]];
  let total = 0;
  const reading = { splitBytes: MAX_ROW_BYTES / 2, signal: neverAborted(), onRead() {} };
  for await (const split of jsonSplits(JSON_TEXT, bytesInput("the body", body), reading)) {
    if ((total += split.bytes.length) > MAX_ROW_BYTES)
      throw resourceLimit(`the rows of one request are over the limit of ${MAX_ROW_BYTES >> 20} MiB`);
    parts.push(split.bytes);
    lineNumbers.push(split.lineNumbers ?? []);
  }
  return { bytes: parts.length === 1 ? asBuffer(parts[0]!) : joined(parts), lineNumbers: lineNumbers.flat() };
}

/** The first rows settle how times are read. Each column is stored only in the batches that have it. */
async function guessSpec(catalog: Catalog, request: ParsedRequest, lines: Buffer): Promise<StreamSpec> {
  await catalog.refresh();
  const existing = existingOf(catalog, request.dataSource);
  const head = bytesInput("the rows", lines.subarray(0, lines.indexOf("\n", SAMPLE_BYTES) + 1 || lines.length));
  const sample = await takeSample(
    [head],
    { ...request, maxParseExceptions: Infinity },
    neverAborted(),
    existing.parseHints.timeColumn,
  );
  const { task } = taskFromSample(sample, request, existing, { type: "inline", data: " " });
  const { source: _source, dimensions, ...guessed } = parseIngestSpec(task);
  const typed = dimensions.declared.filter(
    ({ name, kind }) => kind === "sql" || kind === "guessed" || request.columnTypes.has(name),
  );
  const exclusions = dimensions.exclusions.filter((name) => !dimensions.declared.some((one) => one.name === name));
  const known = new Map(typed.map((dimension) => [dimension.name, dimension]));
  const { allowTypeChanges } = guessed;
  const jobSpec = { ...guessed, dimensions: { ...dimensions, declared: [], exclusions, known } };
  return { key: stringifyJson([guessed, typed]), jobSpec, allowTypeChanges };
}

/** For rows that are all rejected before they are parsed. */
function specOfNothing(dataSource: string): StreamSpec {
  const ioConfig = { inputSource: { type: "inline", data: " " }, inputFormat: { type: "json" } };
  const jobSpec = parseIngestSpec({
    type: "index_parallel",
    spec: { dataSchema: { dataSource, timestampSpec: {} }, ioConfig },
  });
  return { key: stringifyJson([dataSource]), jobSpec, allowTypeChanges: false };
}

export type WriteRows = (dataSource: string, body: Uint8Array, request: RowsRequest) => Promise<RowsReport>;

/** The function resolves once the rows are committed. */
export function rowWriting(catalog: Catalog, hub: StreamHub): WriteRows {
  /** By datasource, options and parse hints: a spec that has read a request without fault. */
  const specs = new LRUCache<string, StreamSpec>({ max: REMEMBERED_SPECS });

  return async (dataSource, body, given) => {
    const { producer, sequence, badRows, ...options } = validate(requestSchema, given, "");
    const request = parseReading(dataSource, options);
    if (producer !== undefined) checkName("producer", producer);
    hub.requireRoom(body.length);
    const { bytes, lineNumbers } = await linesOf(body);
    if (!bytes.some((byte) => byte > 0x20)) throw invalidInput("the request holds no rows");
    const payload: RowsPayload = { kind: "rows", bytes, keepsBadRows: badRows === "keep" };
    // Splitting has added a line break of its own at the end.
    if (payload.keepsBadRows && countLines(bytes.subarray(0, -1)) > MAX_SIFTED_ROWS)
      throw resourceLimit(`badRows: with "keep", a request may have at most ${MAX_SIFTED_ROWS} lines`);

    // A datasource that has been dropped has no hints, so the next rows settle their own time column.
    const keyNow = (): string => stringifyJson([dataSource, options, existingOf(catalog, dataSource).parseHints]);
    const spec =
      specs.get(keyNow()) ??
      (await guessSpec(catalog, request, bytes).catch((error: unknown) => {
        if (!payload.keepsBadRows || !(error instanceof ThawError) || error.code !== "invalidInput") throw error;
        payload.refusal = error.message;
        return specOfNothing(dataSource);
      }));
    const advance: Advance | undefined =
      producer === undefined
        ? undefined
        : {
            dataSource,
            source: producerSource(producer),
            partition: "",
            from: sequence!,
            next: sequence! + 1,
            checksum: crc32(body),
          };
    hub.requireRoom(bytes.length);
    const receipt = await hub.submit(spec, payload, advance);
    // The sender of a duplicate has not had the answer that named its bad rows.
    const rejections =
      receipt.isDuplicate && payload.keepsBadRows ? await hub.rejectionsIn(spec, payload) : receipt.rejections;
    // The lines are a copy of the body. Left to the collector, they would set off a full collection every few requests.
    discardBuffers([bytes.buffer as ArrayBuffer]);

    const bad = rejections.map(({ line, reason }) => ({ line: lineNumbers[line - 1] ?? line, reason }));
    if (receipt.rows > 0) specs.set(keyNow(), spec);
    if (hasFailed({ payload }, receipt)) throw invalidInput(`line ${bad[0]!.line}: ${bad[0]!.reason}`);
    return { rows: receipt.rows, version: receipt.version, duplicate: receipt.isDuplicate, badRows: bad };
  };
}
