// The options that say how a writer's or a request's rows are read.
import { parseIngestRequest, type IngestRequest, type ParsedRequest } from "../guess/request.ts";
import { unparsed } from "../spec/options.ts";

/** `parseReading` checks the values. */
export const READING_SHAPE = {
  timeColumn: unparsed,
  timeFormat: unparsed,
  timeZone: unparsed,
  dateOrder: unparsed,
  columnTypes: unparsed,
  segmentGranularity: unparsed,
  allowTypeChanges: unparsed,
};

/** Each option means what it does in an ingestion without a spec. */
export type ReadingOptions = Pick<IngestRequest, keyof typeof READING_SHAPE>;

/** The most lines of a request whose bad rows are kept, since its answer may list them all. */
export const MAX_SIFTED_ROWS = 100_000;

/** Throws for a bad name or option. */
export function parseReading(dataSource: unknown, options: object): ParsedRequest {
  const request = parseIngestRequest({ ...options, dataSource: dataSource ?? "", rows: [], format: "json" });
  return { ...request, segmentGranularity: request.segmentGranularity ?? "day" };
}
