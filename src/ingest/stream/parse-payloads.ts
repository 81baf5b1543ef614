// Parses a batch's payloads on an ingestion thread, and rejects their bad messages.
import { NO_COUNTS, type PositionCounts } from "../../catalog/positions.ts";
import { groupBy } from "../../core/group-by.ts";
import type { Batch } from "../../core/batch.ts";
import { firstIndex } from "../../core/search.ts";
import { withArena } from "../../kernels/arena.ts";
import { pack } from "../build/plan.ts";
import { SpillFile } from "../build/spill.ts";
import { jsonColumnReader } from "../input/json-columns.ts";
import { addFindings, nothingParsed, type ParsedInput } from "../job/findings.ts";
import { parseSplit, rowProcessor } from "../rows/parse-split.ts";
import { subcolumnName } from "../rows/subcolumns.ts";
import type { JobSpec } from "../spec.ts";
import { discoveredDimension, type Dimension } from "../spec/dimensions.ts";
import type { PayloadLines } from "./payloads.ts";

/** `jobSpec` is the spec by which the rows were read in the end. */
export type ParsedPayloads = ParsedInput & { jobSpec: JobSpec; payloadCounts: PositionCounts[] };

/** More text than this at once leaves the columnar reader room for too few columns. */
const SPLIT_BYTES = 8 << 20;
/** A pass stops at this many bad rows, and each further pass at four times as many. */
const FIRST_PASS_BAD_ROWS = 1000;

/** Parses some payloads as one split, and rejects the messages that have a bad row. */
function parsePass(jobSpec: JobSpec, texts: readonly PayloadLines[], spill: SpillFile, maxBadRows: number) {
  const lineEnds: number[] = [];
  for (const { lines } of texts) lineEnds.push((lineEnds.at(-1) ?? 0) + lines);
  const payloadCounts = texts.map(() => ({ ...NO_COUNTS }));
  const [subcolumns, firstSlice] = [new Set<string>(), spill.slices.length];
  function emit(batch: Batch): void {
    for (const { name } of batch.columns) subcolumns.add(name);
    spill.add(batch, { mayMix: false });
  }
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
        if (outcome === "processed") payloadCounts[payload]!.rows++;
        else payloadCounts[payload]!.skipped++;
        return outcome;
      };
    };
    return parseSplit(
      { ...jobSpec, maxParseExceptions: maxBadRows, maxSavedParseExceptions: maxBadRows },
      reader,
      emit,
      counting,
    );
  });
  const payloadOf = ({ line }: { line: number }): number => firstIndex(lineEnds.length, (i) => lineEnds[i]! >= line);
  for (const [payload, badRows] of groupBy(summary.badRows, payloadOf))
    texts[payload]!.reject(badRows.map(({ line, reason }) => ({ line: line - (lineEnds[payload - 1] ?? 0), reason })));
  return { ...summary, payloadCounts, subcolumns: [...subcolumns], slices: spill.slices.slice(firstSlice) };
}

function parseAll(jobSpec: JobSpec, texts: readonly PayloadLines[], spill: SpillFile): ParsedPayloads {
  const parsed: ParsedPayloads = { ...nothingParsed(), jobSpec, payloadCounts: [] };
  for (const split of pack(texts, ({ text }) => text.length + 1, SPLIT_BYTES))
    // A bad row takes the other rows of its message with it, so the split is parsed again until none is bad.
    for (let maxBadRows = FIRST_PASS_BAD_ROWS; ; maxBadRows *= 4) {
      const pass = parsePass(jobSpec, split, spill, maxBadRows);
      if (pass.badRows.length > 0) continue;
      addFindings(parsed, pass);
      parsed.payloadCounts = parsed.payloadCounts.concat(pass.payloadCounts);
      break;
    }
  return parsed;
}

/** A column with both fractions and longs beyond 2^53 would round the longs. In the spec returned, it takes only longs. */
function keepingLongsExact({ jobSpec, wideSubcolumns, subcolumns, discovered }: ParsedPayloads): JobSpec | undefined {
  const { dimensions } = jobSpec;
  const wouldRound = ({ name, kind }: Dimension): boolean =>
    kind === "guessed" &&
    wideSubcolumns.has(subcolumnName("long", name)) &&
    subcolumns.has(subcolumnName("double", name));
  const asLong = (one: Dimension): Dimension => (wouldRound(one) ? { ...one, kind: "typed", type: "LONG" } : one);
  const found = Array.from(discovered, (name) => discoveredDimension(dimensions, name)).filter(wouldRound);
  if (found.length === 0 && !dimensions.declared.some(wouldRound)) return undefined;
  const known = new Map([...dimensions.known, ...found.map((one) => [one.name, asLong(one)] as const)]);
  return { ...jobSpec, dimensions: { ...dimensions, declared: dimensions.declared.map(asLong), known } };
}

/** The rows of the good messages are spilled to `file`. */
export function parseGoodRows(jobSpec: JobSpec, texts: readonly PayloadLines[], file: string): ParsedPayloads {
  const spill = new SpillFile(file, jobSpec.segmentGranularity);
  const parsed = parseAll(jobSpec, texts, spill);
  const stricter = keepingLongsExact(parsed);
  return stricter ? parseAll(stricter, texts, spill) : parsed;
}
