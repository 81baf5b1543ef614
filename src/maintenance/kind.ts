// The interface that every kind of maintenance implements, and the fields that their requests share.
import { z } from "zod";
import { ETERNITY } from "../core/interval.ts";
import { parseInterval } from "../core/time/iso.ts";
import { atField } from "../core/validation.ts";
import type { QueryServices } from "../execution/execution.ts";
import type { IngestServices } from "../ingest/job/run.ts";
import type { RowCounting } from "./visible-rows.ts";

/** The parts of a node that tasks run on. */
export type TaskDependencies = QueryServices & RowCounting & Omit<IngestServices, "threads">;

export type MaintenanceOptions = {
  signal: AbortSignal;
  threads: number;
  /** The folders, and `s3://` prefixes ending in a slash, that the request may read; null for a trusted local caller. */
  allowedPaths: string[] | null;
  onProgress: (done: number, total: number) => void;
};

/** A row of the table of kinds. `Report` is plain JSON. */
export type MaintenanceKind<Request, Report, Needs = TaskDependencies> = {
  parse(input: unknown): Request;
  run(services: Needs, request: Request, options: MaintenanceOptions): Promise<Report>;
};

/** Requests are strict objects: a misspelt `interval` or `dryRun` must not widen what a job destroys. */
export const requestSchema = <T extends string, Shape extends z.ZodRawShape>(type: T, shape: Shape) =>
  z.strictObject({ type: z.literal(type), dryRun: z.boolean().default(false), ...shape });

export const dataSourceName = z.string().min(1, "must not be empty");

/** ISO 8601 text. All time if absent. */
export const intervalField = z
  .string()
  .optional()
  .transform((text) => (text === undefined ? ETERNITY : atField("interval", () => parseInterval(text))));

export type StoreServices = Pick<TaskDependencies, "catalog" | "deepStorage" | "logger" | "visibleRows">;
