// What an ingestion thread does with one batch of a stream: it parses the payloads, leaves out the bad messages, and
// builds and uploads segments of the rest.
import { rm } from "node:fs/promises";
import { NO_COUNTS, type PositionCounts } from "../../catalog/positions.ts";
import type { NewSegment } from "../../catalog/publication.ts";
import { newSegmentIdentity } from "../../catalog/segments.ts";
import { groupBy } from "../../core/group-by.ts";
import { firstIndex } from "../../core/search.ts";
import { withArena } from "../../kernels/arena.ts";
import { mapConcurrently } from "../../storage/deep/concurrently.ts";
import { openDeepStorage, type DeepStorage, type DeepStorageConfig } from "../../storage/deep/index.ts";
import { byChunk, planDimensions } from "../build/plan.ts";
import { buildSegments } from "../build/segments.ts";
import { openSlices, SpillFile } from "../build/spill.ts";
import { jsonColumnReader } from "../input/json-columns.ts";
import { CONCURRENT_UPLOADS, type ThreadContext } from "../job/upload.ts";
import { parseSplit, rowProcessor } from "../rows/parse-split.ts";
import { subcolumnName } from "../rows/subcolumns.ts";
import type { JobSpec } from "../spec.ts";
import { discoveredDimension, type Dimension } from "../spec/dimensions.ts";
import type { MessageFormat } from "./kafka/message-text.ts";
import { PayloadLines, type Payload, type Rejection } from "./payloads.ts";

export type BatchInput = {
  jobSpec: JobSpec;
  messageFormat: MessageFormat | undefined;
  payloads: Payload[];
  /** Where parsed rows wait. */
  file: string;
  /** The object that the rejected messages go to, if there are any. */
  rejectedKey: string;
};

export type PayloadOutcome = PositionCounts & { rejections: Rejection[] };

/** `keys` are all the objects that were written. */
export type BuiltBatch = { segments: NewSegment[]; keys: string[]; outcomes: PayloadOutcome[] };

/** A pass stops at this many bad rows, and each further pass at four times as many. */
const FIRST_PASS_BAD_ROWS = 1000;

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

function parsePass(jobSpec: JobSpec, texts: readonly PayloadLines[], file: string, maxBadRows: number) {
  const lineEnds: number[] = [];
  for (const { lines } of texts) lineEnds.push((lineEnds.at(-1) ?? 0) + lines);
  const counts = texts.map(() => ({ ...NO_COUNTS }));
  const spill = new SpillFile(file, jobSpec.segmentGranularity);
  const subcolumns = new Set<string>();
  const lenient = { ...jobSpec, maxParseExceptions: maxBadRows, maxSavedParseExceptions: maxBadRows };
  const summary = withArena((arena) => {
    const reader = jsonColumnReader(
      arena,
      texts.length > 1 ? Buffer.concat(texts.map(({ text }) => text)) : texts[0]!.text,
    );
    const counting: typeof rowProcessor = (...parts) => {
      const processRow = rowProcessor(...parts);
      let payload = 0;
      return () => {
        const outcome = processRow();
        while (reader.line > lineEnds[payload]!) payload++;
        if (outcome === "processed") counts[payload]!.rows++;
        else counts[payload]!.skipped++;
        return outcome;
      };
    };
    return parseSplit(
      lenient,
      reader,
      (batch) => {
        for (const { name } of batch.columns) subcolumns.add(name);
        spill.add(batch, { mayMix: false });
      },
      counting,
    );
  });
  const badRows = summary.badRows.map(({ line, reason }) => {
    const payload = firstIndex(lineEnds.length, (i) => lineEnds[i]! >= line);
    return { payload, line: line - (lineEnds[payload - 1] ?? 0), reason };
  });
  return { ...summary, badRows, counts, subcolumns, slices: spill.slices };
}

type Parsed = ReturnType<typeof parsePass>;

/** A column with both fractions and longs beyond 2^53 would round the longs. It takes only longs instead. */
function keepingLongsExact(jobSpec: JobSpec, { wideSubcolumns, subcolumns, discovered }: Parsed): JobSpec | undefined {
  const { dimensions } = jobSpec;
  const wouldRound = ({ name, kind }: Dimension): boolean =>
    kind === "guessed" &&
    wideSubcolumns.includes(subcolumnName("long", name)) &&
    subcolumns.has(subcolumnName("double", name));
  const asLong = (one: Dimension): Dimension => (wouldRound(one) ? { ...one, kind: "typed", type: "LONG" } : one);
  const found = discovered.map((name) => discoveredDimension(dimensions, name)).filter(wouldRound);
  if (found.length === 0 && !dimensions.declared.some(wouldRound)) return undefined;
  const known = new Map([...dimensions.known, ...found.map((one) => [one.name, asLong(one)] as const)]);
  return { ...jobSpec, dimensions: { ...dimensions, declared: dimensions.declared.map(asLong), known } };
}

/** Parses again until no row is bad, because a bad row takes the other rows of its message with it. */
async function parseGoodRows(given: JobSpec, texts: readonly PayloadLines[], file: string) {
  for (let [jobSpec, maxBadRows] = [given, FIRST_PASS_BAD_ROWS]; ; maxBadRows *= 4) {
    const parsed = parsePass(jobSpec, texts, file, maxBadRows);
    for (const [payload, badRows] of groupBy(parsed.badRows, (row) => row.payload)) texts[payload]!.reject(badRows);
    if (parsed.badRows.length === 0) {
      const stricter = keepingLongsExact(jobSpec, parsed);
      if (!stricter) return { jobSpec, parsed };
      jobSpec = stricter;
    }
    await rm(file, { force: true });
  }
}

function segmentsOf(jobSpec: JobSpec, { discovered, subcolumns, booleanWords, slices }: Parsed) {
  // Known columns go in the datasource's order, or every order of keys would make another schema.
  const seen = new Set(discovered);
  const ordered = new Set([...[...jobSpec.dimensions.known.keys()].filter((name) => seen.has(name)), ...discovered]);
  const words = Array.from(
    groupBy(booleanWords, ([name]) => name),
    ([name, own]) => [name, new Set(own.map(([, word]) => word))] as const,
  );
  const dimensions = planDimensions(jobSpec, ordered, subcolumns, new Map(words));
  return byChunk(slices)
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
    const { jobSpec, parsed } = await parseGoodRows(input.jobSpec, texts, file);
    const built = segmentsOf(jobSpec, parsed);
    const objects = built.map(({ segment: { key }, parts }) => ({ key, parts }));
    const kept = texts
      .flatMap((text) => text.keptMessages())
      .map((message) => Buffer.from(`${JSON.stringify(message)}\n`));
    if (kept.length > 0) objects.push({ key: rejectedKey, parts: [Buffer.concat(kept)] });
    const storage = await storageFor(deepStorage);
    await mapConcurrently(objects, CONCURRENT_UPLOADS, ({ key, parts }) => storage.write(key, parts));
    const outcomes = texts.map(({ rejections, empty }, i) => {
      const { rows, skipped } = parsed.counts[i]!;
      return { rows, skipped: skipped + empty, rejected: rejections.size, rejections: [...rejections.values()] };
    });
    return { segments: built.map(({ segment }) => segment), keys: objects.map(({ key }) => key), outcomes };
  } finally {
    await rm(file, { force: true });
  }
}
