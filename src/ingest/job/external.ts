// EXTERN: a query reads files as an ingestion does, on ingestion threads, and gets their rows as batches.
import { refTo } from "../../engine/exchange/batch-ref.ts";
import { TIME_COLUMN, type ColumnSchema } from "../../core/types.ts";
import type { ExternalReader } from "../../execution/execution.ts";
import type { ExternalInput } from "../../plan/table.ts";
import { parseInputFormat, type InputFormat } from "../input/formats.ts";
import type { AllowedPaths } from "../input/splits.ts";
import { listInputs, parseInputSource } from "../input/sources.ts";
import { parseTuning, withStringColumns, type JobSpec } from "../spec.ts";
import { parseDataSchema } from "../spec/data-schema.ts";
import { parseDimension, type Dimension } from "../spec/dimensions.ts";
import { nothingParsed } from "./findings.ts";
import { parseSplits } from "./parsing.ts";
import { startIngestPool } from "./pool.ts";
import type { IngestServices } from "./run.ts";

/** Smaller than an ingestion's, since the splits that are read ahead wait in memory and not on disk. */
const SPLIT_BYTES = 2 << 20;

function dimensionOf({ name, type, sqlType }: ColumnSchema, format: InputFormat, zone: string): Dimension {
  const kind = sqlType ?? (name === TIME_COLUMN && type === "LONG" ? "TIMESTAMP" : type);
  if (kind === "STRING") return { name, indexed: false, kind: "string", multiValueHandling: "array" };
  if (kind === "BOOLEAN") return parseDimension({ name, type: kind }, "");
  if (kind !== "TIMESTAMP" && kind !== "DATE") return { name, indexed: false, kind: "typed", type };
  // Parquet declares the unit of its times. In text, a count that is not plausible as milliseconds is refused.
  const guessed = sqlType !== undefined && format.type !== "parquet";
  return parseDimension({ name, type: kind, guessed, timeZone: kind === "DATE" ? "UTC" : zone }, "");
}

function jobSpecOf({ inputFormat, timeZone, maxParseExceptions }: ExternalInput, columns: ColumnSchema[]): JobSpec {
  const format = parseInputFormat(inputFormat, "inputFormat");
  const declared = columns.map((column) => dimensionOf(column, format, timeZone));
  const schema = parseDataSchema({ dataSource: "external", timestampSpec: {} }, "");
  return {
    ...schema,
    ...parseTuning({}, ""),
    dimensions: { ...schema.dimensions, declared, discovery: null },
    format: withStringColumns(format, declared),
    maxParseExceptions,
    folderColumns: [],
    storeEmptyColumns: true,
    whenEmpty: "succeed",
  };
}

/** A reader for one statement. `parsed` counts the bytes and the bad rows of all that it reads. */
export function externalReader(
  { deepStorage }: Pick<IngestServices, "deepStorage">,
  { threads, allowedPaths }: { threads: number; allowedPaths: AllowedPaths },
  parsed = nothingParsed(),
): ExternalReader {
  return {
    check({ inputSource, inputFormat }) {
      parseInputSource(inputSource, "inputSource");
      parseInputFormat(inputFormat, "inputFormat");
    },
    async *read(execution, { external, columns }) {
      const { signal } = execution.options;
      const jobSpec = jobSpecOf(external, columns);
      const access = { allowedPaths, deepStorage, onClose: (close: () => unknown) => execution.defer(close) };
      const inputs = await listInputs(parseInputSource(external.inputSource, "inputSource"), access);
      const pool = startIngestPool({ jobSpec, deepStorage, dryRun: true }, threads, signal);
      // A reader that has all the rows it wants may drop this generator without ending it.
      let closing: Promise<void> | undefined;
      const close = (): Promise<void> => (closing ??= pool.close());
      execution.defer(close);
      try {
        const job = { jobSpec, threads, limits: { splitBytes: SPLIT_BYTES } };
        const splits = parseSplits(job, inputs, parsed, { signal, onProgress() {} }, (work, transfer) =>
          pool.run("readExternal", work, transfer),
        );
        for await (const { batches } of splits) {
          const refs = batches.map(refTo);
          await execution.memory.hold(refs);
          yield* refs;
        }
      } finally {
        await close();
      }
    },
  };
}
