// The keys of the query context that planning reads.
import { z } from "zod";
import { invalidInput } from "../core/errors.ts";
import { flag, integer, readFields, readObject } from "../core/json-fields.ts";
import { parseIsoTimestamp } from "../core/time/iso.ts";
import { timeZone } from "../core/time/zone.ts";
import { atField } from "../core/validation.ts";
import { parseContext, type QueryContext } from "../plan/context.ts";
import type { Settings } from "./casts.ts";
import { quoted } from "./errors.ts";

export type Options = Settings & {
  usesLegacyFilters: boolean;
  outerLimit: number;
  context: QueryContext;
  /** The context of the native queries that EXPLAIN prints. */
  nativeContext: Record<string, unknown>;
};

const FIELDS = {
  sqlTimeZone: z.string().default("UTC"),
  sqlCurrentTimestamp: z.string().optional(),
  sqlOuterLimit: integer(0).optional(),
  sqlUseBoundAndSelectors: flag.default(false),
  useApproximateCountDistinct: flag.default(false),
};

/** These change which rows a native query gives, and in SQL the statement alone decides that. */
const SHAPING_KEYS = ["skipEmptyBuckets", "grandTotal", "sortByDimsFirst", "finalize"];

export function readOptions(context: Record<string, unknown>, now: () => number): Options {
  const fields = readFields(FIELDS, readObject(context, "context"), "context");
  const zone = atField("context.sqlTimeZone", () => timeZone(fields.sqlTimeZone).id);
  const fixedNow =
    fields.sqlCurrentTimestamp === undefined ? null : parseIsoTimestamp(fields.sqlCurrentTimestamp, zone);
  if (fixedNow === undefined)
    throw invalidInput(`context.sqlCurrentTimestamp: ${quoted(fields.sqlCurrentTimestamp!)} is not a timestamp`);
  return {
    zone,
    now: fixedNow === null ? now : () => fixedNow,
    approximateCountDistinct: fields.useApproximateCountDistinct,
    usesLegacyFilters: fields.sqlUseBoundAndSelectors,
    outerLimit: fields.sqlOuterLimit ?? Infinity,
    context: parseContext(context, "context"),
    nativeContext: Object.fromEntries(Object.entries(context).filter(([key]) => !SHAPING_KEYS.includes(key))),
  };
}
