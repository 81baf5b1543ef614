// What the library's users pass to it.
import { z } from "zod";
import { isObject } from "../core/json-fields.ts";
import { validate } from "../core/validation.ts";
import { typedParameters, type SqlParameter } from "../execution/sql/parameters.ts";
import type { IngestRequest as IngestFields } from "../ingest/guess/request.ts";

export type SubmitOptions = {
  /** Aborting it cancels the job. */
  signal?: AbortSignal;
  /** Queries with a higher number go first. Overrides the query's `context.priority`. */
  priority?: number;
};

export type SqlOptions = SubmitOptions & {
  /** Druid's query context, such as `{ sqlTimeZone: "Europe/Berlin" }`. */
  context?: Record<string, unknown>;
  format?: "rows" | "arrow";
};

/** A dry run reports what the rules would drop, and sets nothing. */
export type RulesOptions = { dryRun?: boolean };

/** `query` is a Druid native query. */
export type QueryRequest = { type: "query"; query: object };

export type SqlRequest = {
  type: "sql";
  query: string;
  parameters?: readonly SqlParameter[];
  context?: Record<string, unknown>;
};

/** A dry run reads and checks all that the task would, and writes nothing. */
type TaskFields = { id?: string; dryRun?: boolean };

/** `spec` is a Druid `index_parallel` task, or that task's own `spec`. The task may also be submitted as it is. */
export type IngestRequest =
  | ({ type: "ingest" } & TaskFields & (Omit<IngestFields, "appendId" | "uploads"> | { spec: object }))
  | { type: "index_parallel"; spec: object; [key: string]: unknown };

/** The fields of each kind of maintenance. An interval is ISO 8601 text, and is all time if absent. */
type MaintenanceFields = {
  compact: {
    dataSource: string;
    interval?: string;
    maxRowsPerSegment?: number;
    segmentGranularity?: string | object;
    sortOrder?: string[];
    projections?: object[];
    dropProjections?: string[];
  };
  delete: { dataSource: string; interval?: string } & (
    { filter: object } | { where: string; parameters?: readonly SqlParameter[] }
  );
  drop: { dataSource: string; interval?: string };
  restore: { dataSource?: string; interval?: string; commit?: number; force?: boolean; allowTypeChanges?: boolean };
  vacuum: { dataSource?: string; gracePeriod?: string; force?: boolean };
  verify: { dataSource?: string; interval?: string };
  attach: { dataSource: string; files: readonly string[]; force?: boolean; allowTypeChanges?: boolean };
  import: {
    source: string | readonly object[];
    fromDeepStorage?: boolean;
    dataSource?: string;
    interval?: string;
    skip?: readonly string[];
    rules?: boolean;
    lookups?: boolean;
    allowTypeChanges?: boolean;
  };
  kill: { dataSource: string; interval: string };
  history: { dataSource?: string; limit?: number; before?: number };
};

export type MaintenanceRequest<Type extends keyof MaintenanceFields = keyof MaintenanceFields> = {
  [T in Type]: { type: T } & TaskFields & MaintenanceFields[T];
}[Type];

const anObject = z.custom<object>((value) => typeof value === "object" && value !== null, "expected an object");

const submitOptions = z.strictObject({ signal: z.instanceof(AbortSignal).optional(), priority: z.int().optional() });
const sqlOptions = submitOptions.extend({ context: anObject.optional(), format: z.enum(["rows", "arrow"]).optional() });
const rulesOptions = z.strictObject({ dryRun: z.boolean().optional() });
const queryRequest = z.strictObject({ type: z.string(), query: anObject });
const specRequest = z.strictObject({ spec: anObject, id: z.string().optional(), dryRun: z.boolean().optional() });
const sqlRequest = z.strictObject({
  type: z.string(),
  query: z.string(),
  parameters: z.array(z.unknown()).default([]),
  context: anObject.optional(),
});

export const readSubmitOptions = (options: unknown): SubmitOptions => validate(submitOptions, options, "options");

export const readSqlOptions = (options: unknown) => validate(sqlOptions, options, "options");

export const readRulesOptions = (options: unknown): RulesOptions => validate(rulesOptions, options, "options");

export const nativeQueryOf = (request: unknown): object => validate(queryRequest, request, "job").query;

/** The body of a request to Druid's SQL API. A program has no use for arrays or JSON as text, so they stay values. */
export function sqlBodyOf(request: unknown, resultFormat: "objectLines" | "arrow") {
  const { query, parameters, context } = validate(sqlRequest, request, "job");
  return {
    query,
    resultFormat,
    parameters: typedParameters(parameters),
    context: { sqlStringifyArrays: false, sqlStringifyJson: false, ...context },
  };
}

export function taskOf(request: { type: string }): object {
  const { type, ...given } = request;
  // Parameters get their SQL types here, because JSON would turn a Date into a string.
  if (type === "delete" && "parameters" in given && Array.isArray(given.parameters))
    return { ...request, parameters: typedParameters(given.parameters) };
  if (type !== "ingest" || !("spec" in given)) return request;
  const { spec, ...fields } = validate(specRequest, given, "job");
  return { ...("dataSchema" in spec ? { type: "index_parallel", spec } : spec), ...fields };
}

/** Numbers become text. A key whose value is null is left out. */
export type LookupEntries =
  Readonly<Record<string, string | number | null>> | ReadonlyMap<string | number, string | number | null>;

export function lookupMapOf(entries: LookupEntries): object {
  return entries instanceof Map
    ? Object.fromEntries(entries)
    : validate(z.custom<object>(isObject, "expected an object or a Map"), entries, "entries");
}
