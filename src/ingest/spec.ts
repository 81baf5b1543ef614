// Druid's `index_parallel` task. docs/ingestion.md describes every option.
import { z } from "zod";
import { invalidInput } from "../core/errors.ts";
import { MAX_BLOCK_ROWS } from "../segment/write.ts";
import { parseInputFormat, type InputFormat } from "./input/formats.ts";
import type { Input } from "./input/splits.ts";
import { parseInputSource, type InputSource } from "./input/sources.ts";
import { parseDataSchema, type DataSchema } from "./spec/data-schema.ts";
import type { Dimension } from "./spec/dimensions.ts";
import { nonEmpty, readOptions, readType, unparsed } from "./spec/options.ts";

type Tuning = ReturnType<typeof parseTuning>;

/** The part of a spec that is sent to the threads. It leaves out the input source, which may hold the whole input. */
export type JobSpec = DataSchema &
  Tuning & {
    format: InputFormat;
    folderColumns: string[];
    storeEmptyColumns: boolean;
    /**
     * What an input without rows does: succeed, fail as there is no datasource yet, or fail so as not to hide stored
     * rows.
     */
    whenEmpty: "succeed" | "fail" | "keepRows";
  };

export type IngestSpec = JobSpec & {
  /** Where to find the inputs, or the inputs themselves if they are already open, as a stream is. */
  source: InputSource | Input[];
  /** The idempotency key: a second job with the same id and input changes nothing. */
  appendId: string | undefined;
  /** Lets the job widen a column's type even where stored values then read differently. */
  allowTypeChanges: boolean;
  /** What the new rows take the place of: nothing, the time chunks that they fall in, or all of `intervals`. */
  replaces: "nothing" | "chunks" | "intervals";
};

export const DEFAULT_SEGMENT_ROWS = 5_000_000;

const TASK_TYPES = { index_parallel: true, index: true };
const PARTITIONINGS = { dynamic: true, hashed: true, single_dim: true, range: true };

/** Druid writes -1 for "not set". */
const rowLimit = z.preprocess((rows) => (rows === -1 ? undefined : rows), z.int().positive().optional());
const ROW_LIMITS = { maxRowsPerSegment: rowLimit, targetRowsPerSegment: rowLimit, targetPartitionSize: rowLimit };

/** The most rows of a segment, wherever in a `tuningConfig` that is written. */
export function rowLimitOf(input: unknown, path: string): number | undefined {
  const options = readOptions(input, path, { ...ROW_LIMITS, partitionsSpec: unparsed }, { ignored: "any" });
  const partitionsSpec = options.partitionsSpec ?? { type: "dynamic" };
  const partitions = readOptions(partitionsSpec, `${path}.partitionsSpec`, ROW_LIMITS, { ignored: "any" });
  readType({ type: "dynamic", ...partitionsSpec }, `${path}.partitionsSpec`, PARTITIONINGS);
  return [partitions, options].flatMap(
    (limits) => limits.maxRowsPerSegment ?? limits.targetRowsPerSegment ?? limits.targetPartitionSize ?? [],
  )[0];
}

export function parseTuning(input: unknown, path: string) {
  const shape = {
    blockRows: z.int().min(16).max(MAX_BLOCK_ROWS).multipleOf(16).default(MAX_BLOCK_ROWS),
    forceGuaranteedRollup: z.boolean().default(false),
    refuseRowsOutsideIntervals: z.boolean().default(false),
    reportParseExceptions: z.boolean().default(false),
    maxParseExceptions: z.union([z.number(), z.bigint()]).transform(Number).pipe(z.number().min(0)).default(0),
    maxSavedParseExceptions: z.int().min(0).default(10),
  };
  const options = readOptions(input, path, shape, { ignored: "any" });
  return {
    maxRowsPerSegment: rowLimitOf(input, path) ?? DEFAULT_SEGMENT_ROWS,
    blockRows: options.blockRows,
    forceGuaranteedRollup: options.forceGuaranteedRollup,
    refuseRowsOutsideIntervals: options.refuseRowsOutsideIntervals,
    maxParseExceptions: options.reportParseExceptions ? 0 : options.maxParseExceptions,
    maxSavedParseExceptions: Math.min(options.maxSavedParseExceptions, 1000),
  };
}

/** Tells Parquet which of its unannotated byte arrays are text. */
export function withStringColumns(format: InputFormat, dimensions: Dimension[]): InputFormat {
  const stringColumns = dimensions.filter(({ kind }) => kind === "string").map(({ name }) => name);
  return format.type === "parquet" ? { ...format, stringColumns } : format;
}

const IO_CONFIG = {
  inputSource: unparsed,
  inputFormat: unparsed,
  folderColumns: z.array(nonEmpty).default([]),
  appendToExisting: z.boolean().default(false),
  dropExisting: z.boolean().default(false),
};

function parseIoConfig(input: unknown, path: string, schema: DataSchema) {
  const options = readOptions(input, path, IO_CONFIG, { ignored: ["type"], refused: ["firehose"] });
  const { inputSource, inputFormat, folderColumns, appendToExisting, dropExisting } = options;
  if (dropExisting && appendToExisting)
    throw invalidInput(`${path}.dropExisting: cannot be combined with appendToExisting`);
  if (dropExisting && schema.intervals === null)
    throw invalidInput(`${path}.dropExisting: needs granularitySpec.intervals, to say what to drop`);
  const format = parseInputFormat(inputFormat, `${path}.inputFormat`);
  return {
    source: parseInputSource(inputSource, `${path}.inputSource`),
    format: withStringColumns(format, schema.dimensions.declared),
    folderColumns,
    replaces: appendToExisting ? "nothing" : dropExisting ? "intervals" : "chunks",
  } as const;
}

export const TASK_CONTEXT = {
  storeEmptyColumns: z.boolean().default(true),
  allowTypeChanges: z.boolean().default(false),
  appendId: nonEmpty.max(255).optional(),
};

export function parseIngestSpec(input: unknown): IngestSpec {
  readType(input, "", TASK_TYPES);
  const fields = { id: nonEmpty.optional(), spec: unparsed, context: unparsed };
  const task = readOptions(input, "", fields, { ignored: "any" });
  const parts = { dataSchema: unparsed, ioConfig: unparsed, tuningConfig: unparsed, context: unparsed };
  const spec = readOptions(task.spec, "spec", parts, { ignored: ["type"] });
  const schema = parseDataSchema(spec.dataSchema, "spec.dataSchema");
  const io = parseIoConfig(spec.ioConfig, "spec.ioConfig", schema);
  const context = readOptions(task.context ?? spec.context ?? {}, "context", TASK_CONTEXT, { ignored: "any" });
  return {
    ...schema,
    ...io,
    ...parseTuning(spec.tuningConfig ?? {}, "spec.tuningConfig"),
    storeEmptyColumns: context.storeEmptyColumns,
    allowTypeChanges: context.allowTypeChanges,
    whenEmpty: "fail",
    appendId: context.appendId ?? (io.replaces === "nothing" ? task.id : undefined),
  };
}
