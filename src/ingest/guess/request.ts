// The options of an ingestion without a spec. docs/ingestion.md describes each of them.
import { basename } from "node:path";
import { z } from "zod";
import { invalidInput } from "../../core/errors.ts";
import { parseIsoTimestamp } from "../../core/time/iso.ts";
import { timeZone } from "../../core/time/zone.ts";
import { atField, validate } from "../../core/validation.ts";
import { ESCAPES } from "../input/cells.ts";
import { encodingName } from "../input/encoding.ts";
import { literalStart } from "../input/globs.ts";
import { timeFormat } from "../rows/timestamps.ts";
import { DATE_ORDERS } from "../rows/written-dates.ts";
import { dataSourceName } from "../spec/data-schema.ts";
import { DIMENSION_TYPES } from "../spec/dimensions.ts";
import { nonEmpty, readOptions } from "../spec/options.ts";

export type ColumnTypeName = (typeof DIMENSION_TYPES)[number];
const typeName = z.string().toLowerCase().pipe(z.enum(DIMENSION_TYPES));

const has = (key: symbol) => (value: unknown) => typeof value === "object" && value !== null && key in value;
const isAsyncIterable = has(Symbol.asyncIterator);

/** A file that a client uploads. Its chunks must be read before the next file is requested. */
export type UploadedFile = { name: string; chunks: AsyncIterable<Uint8Array> };

const SHAPE = z
  .object({
    files: z.array(nonEmpty).min(1, "must not be empty"),
    data: z.string(),
    stream: z.custom<AsyncIterable<Uint8Array | string>>(isAsyncIterable, "expected a stream or an async iterable"),
    // Only for progress, which a stream of unknown length cannot show.
    streamBytes: z.int().min(0),
    rows: z.custom<AsyncIterable<object> | Iterable<object>>(
      (value) => isAsyncIterable(value) || has(Symbol.iterator)(value),
      "expected an iterable of objects",
    ),
    // The contents of `files`, when a daemon's client has read and uploaded them.
    uploads: z.custom<AsyncIterable<UploadedFile>>(isAsyncIterable, "is for Thaw's own client"),
    name: nonEmpty,
    dataSource: nonEmpty,
    replace: z.boolean(),
    interval: nonEmpty,
    appendId: nonEmpty.max(255),
    segmentGranularity: z.union([nonEmpty, z.looseObject({})]),
    maxParseExceptions: z.int().min(0),
    allowTypeChanges: z.boolean(),
    format: z.enum(["json", "csv", "tsv", "parquet"]),
    encoding: encodingName,
    delimiter: nonEmpty.transform((text) => (text === "\\t" || text === "tab" ? "\t" : text)),
    escape: z.enum(ESCAPES),
    rowsPath: nonEmpty,
    binaryAsString: z.boolean(),
    skipHeaderRows: z.int().min(0),
    columns: z.array(nonEmpty).min(1, "must not be empty"),
    allowShortRows: z.boolean(),
    nullValues: z.array(z.string()),
    decimalSeparator: z.enum([".", ","]),
    timeColumn: nonEmpty,
    timeFormat: nonEmpty,
    dateOrder: z.enum(DATE_ORDERS),
    timeZone: nonEmpty,
    defaultTime: nonEmpty.refine((text) => parseIsoTimestamp(text) !== undefined, "expected an ISO 8601 time"),
    // Not `z.record`, which would drop a column named `__proto__`.
    columnTypes: z.custom<Record<string, ColumnTypeName>>(
      (value) => typeof value === "object" && !Array.isArray(value),
      "expected an object of column names and types",
    ),
  })
  .partial();

export type IngestRequest = z.input<typeof SHAPE>;

export type ParsedRequest = Omit<z.output<typeof SHAPE>, "columnTypes"> & {
  dataSource: string;
  columnTypes: Map<string, ColumnTypeName>;
};

const INPUT_FIELDS = ["files", "data", "stream", "rows"] as const;

/** `logs/clicks.csv.gz` gives `clicks`. Several files, or a pattern, give nothing: the next run might differ. */
function nameFrom({ files = [], name = files.length === 1 ? files[0] : undefined }: IngestRequest): string {
  const base = basename(name ?? "");
  if (base === "" || /[*?]/.test(base.slice(literalStart(base).length)))
    throw invalidInput("dataSource: is required unless there is just one file to name it after");
  return base.replace(/\.(gz|zstd?)$/i, "").replace(/(?<=.)\.\w+$/, "");
}

export function parseIngestRequest(input: unknown): ParsedRequest {
  const { columnTypes = {}, ...request } = readOptions(input, "", SHAPE.shape);
  if (INPUT_FIELDS.filter((key) => request[key] !== undefined).length !== 1)
    throw invalidInput(`an ingestion needs exactly one of ${INPUT_FIELDS.join(", ")}`);
  if (request.interval !== undefined && !request.replace) throw invalidInput("interval: applies only with replace");
  if (request.timeFormat !== undefined && request.dateOrder !== undefined)
    throw invalidInput("dateOrder: cannot be combined with timeFormat");
  atField("timeZone", () => timeZone(request.timeZone ?? "UTC"));
  atField("timeFormat", () => timeFormat(request.timeFormat ?? "auto", "UTC"));
  const types = Object.entries(columnTypes).map(
    ([name, type]) => [name, validate(typeName, type, `columnTypes.${name}`)] as const,
  );
  const dataSource = validate(dataSourceName, request.dataSource ?? nameFrom(request), "dataSource");
  return { ...request, dataSource, columnTypes: new Map(types) };
}
