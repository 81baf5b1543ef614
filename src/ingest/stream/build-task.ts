// What an ingestion thread does with one batch of a stream: it parses the payloads, leaves out the bad messages, and
// builds and uploads segments of the rest.
import { rm } from "node:fs/promises";
import type { PositionCounts } from "../../catalog/positions.ts";
import type { NewSegment } from "../../catalog/publication.ts";
import { newSegmentIdentity } from "../../catalog/segments.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import { mapConcurrently } from "../../storage/deep/concurrently.ts";
import { openDeepStorage, type DeepStorage, type DeepStorageConfig } from "../../storage/deep/index.ts";
import { byChunk, planDimensions, requireFewSegments } from "../build/plan.ts";
import { buildSegments } from "../build/segments.ts";
import { openSlices } from "../build/spill.ts";
import { CONCURRENT_UPLOADS, type ThreadContext } from "../job/upload.ts";
import type { JobSpec } from "../spec.ts";
import type { MessageFormat } from "./kafka/message-text.ts";
import { parseGoodRows, type ParsedPayloads } from "./parse-payloads.ts";
import { PayloadLines, type Payload, type Rejection } from "./payloads.ts";

export type BatchInput = {
  jobSpec: JobSpec;
  messageFormat: MessageFormat | undefined;
  payloads: Payload[];
  /** Where parsed rows wait. */
  file: string;
  /** The object that the rejected messages go to, if there are any. */
  rejectedKey: string;
  /** Only the outcomes are wanted. */
  dryRun: boolean;
};

export type PayloadOutcome = PositionCounts & { rejections: Rejection[] };

/** `keys` are all the objects that were written. */
export type BuiltBatch = { segments: NewSegment[]; keys: string[]; outcomes: PayloadOutcome[] };

/** A new client for each batch would connect, and look for credentials, several times a second. */
let opened: { config: string; storage: Promise<DeepStorage> } | undefined;

function storageFor(deepStorage: DeepStorageConfig): Promise<DeepStorage> {
  const config = JSON.stringify(deepStorage);
  if (opened?.config !== config) {
    void opened?.storage.then((storage) => storage.close());
    opened = { config, storage: openDeepStorage(deepStorage) };
  }
  return opened.storage;
}

function segmentsOf({ jobSpec, discovered, subcolumns, booleanWords, slices }: ParsedPayloads) {
  // Known columns go in the datasource's order, or every order of keys would make another schema.
  const known = [...jobSpec.dimensions.known.keys()].filter((name) => discovered.has(name));
  const dimensions = planDimensions(jobSpec, new Set([...known, ...discovered]), subcolumns, booleanWords);
  const chunks = byChunk(slices);
  requireFewSegments(chunks.length);
  return chunks
    .flatMap((own) => buildSegments(openSlices(own), own[0]!.chunk!, jobSpec, dimensions))
    .map(({ record, parts }) => ({
      segment: { ...newSegmentIdentity(jobSpec.dataSource), ...record, isStreamed: true as const },
      parts,
    }));
}

export async function buildBatch({ deepStorage }: ThreadContext, input: BatchInput): Promise<BuiltBatch> {
  const { payloads, messageFormat, file, rejectedKey } = input;
  const texts = payloads.map((payload) => new PayloadLines(payload, messageFormat));
  try {
    const parsed = parseGoodRows(input.jobSpec, texts, file);
    const outcomes = texts.map(({ rejections, empty }, i) => {
      const { rows, skipped } = parsed.payloadCounts[i]!;
      return { rows, skipped: skipped + empty, rejected: rejections.size, rejections: [...rejections.values()] };
    });
    if (input.dryRun) return { segments: [], keys: [], outcomes };
    const built = segmentsOf(parsed);
    const objects = built.map(({ segment: { key }, parts }) => ({ key, parts }));
    const kept = texts
      .flatMap((text) => text.keptMessages())
      .map((message) => Buffer.from(`${JSON.stringify(message)}\n`));
    if (kept.length > 0) objects.push({ key: rejectedKey, parts: [Buffer.concat(kept)] });
    const storage = await storageFor(deepStorage);
    await mapConcurrently(objects, CONCURRENT_UPLOADS, ({ key, parts }) => storage.write(key, parts));
    return { segments: built.map(({ segment }) => segment), keys: objects.map(({ key }) => key), outcomes };
  } finally {
    discardBuffers([...new Set(payloads.map(({ bytes }) => bytes.buffer as ArrayBuffer))]);
    await rm(file, { force: true });
  }
}
