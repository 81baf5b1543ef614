// From a task's JSON to the work that it asks for.
import { z } from "zod";
import type { Config } from "../config/settings.ts";
import { invalidInput } from "../core/errors.ts";
import { suggestion, validate } from "../core/validation.ts";
import type { Waiting } from "../ingest/job/build-queue.ts";
import { externalReader } from "../ingest/job/external.ts";
import { isMaintenanceType, MAINTENANCE_TYPES, parseMaintenance, runMaintenance } from "../maintenance/index.ts";
import type { TaskDependencies } from "../maintenance/kind.ts";
import { asCompaction, changesRows, isDruidCompaction, parseDruidCompaction } from "./druid-compact.ts";
import { guessedWork, reindexingWork, specWork, urlsAmong } from "./ingest-work.ts";
import { SQL_TASK, sqlWork } from "./sql-work.ts";
import type { TaskContext, TaskWork } from "./task.ts";

/** In units of the task's own, such as segments. */
export type MaintenanceProgress = { done: number; total: number } & Waiting;

export const TASK_TYPES: readonly string[] = ["ingest", "index_parallel", ...MAINTENANCE_TYPES];

export const REWRITES: readonly string[] = ["compact", "delete"];
const BUILDERS: readonly string[] = [...REWRITES, "import"];

export const noMaintenanceProgress = (): MaintenanceProgress => ({ done: 0, total: 0 });

const identity = z.looseObject({
  type: z.string(),
  id: z.string().min(1).max(255).nullish(),
  dryRun: z.boolean().optional(),
});

export function unknownType(path: string, type: string, known: readonly string[]): Error {
  const hint = suggestion(type, known) || `; expected one of ${known.join(", ")}`;
  return invalidInput(`${path}: unknown type ${JSON.stringify(type)}${hint}`);
}

function maintenanceWork(services: TaskDependencies, config: Config, input: Record<string, unknown>): TaskWork {
  const request = parseMaintenance(
    input.type === "vacuum" ? { ...input, gracePeriod: input.gracePeriod ?? config["maintenance.gracePeriod"] } : input,
  );
  const stats = noMaintenanceProgress();
  const run = ({ logger, onProgress, ...options }: TaskContext) =>
    runMaintenance({ ...services, logger, external: externalReader(services, options) }, request, {
      ...options,
      onProgress(done, total) {
        Object.assign(stats, { done, total });
        onProgress(done, total);
      },
    });
  const { type, dryRun, dataSource = null } = request;
  // An import learns only as it runs where Druid's segments lie, and they may be on this node's disk.
  const reads = type === "import" ? null : "files" in request ? urlsAmong(request.files) : [];
  return { type, dataSource, dryRun, buildsSegments: BUILDERS.includes(type), isRepeatable: false, reads, stats, run };
}

type PreparedTask = TaskWork & { id?: string | null };

/** Throws if the task is malformed. */
export function prepareTask(services: TaskDependencies, config: Config, input: unknown): PreparedTask {
  const task = validate(identity, input, "");
  const { id, type, ...fields } = task;
  if (isDruidCompaction(task)) {
    const compaction = parseDruidCompaction(task);
    const work = changesRows(compaction)
      ? reindexingWork(services, compaction)
      : maintenanceWork(services, config, asCompaction(compaction));
    return { id, ...work };
  }
  if (isMaintenanceType(type)) return { id, ...maintenanceWork(services, config, { type, ...fields }) };
  if (type === SQL_TASK) return { id, ...sqlWork(services, fields) };
  if (type === "ingest") return { id, ...guessedWork(services, { id, ...fields }) };
  // A task of Druid's has a spec, and is refused by name if it is not a kind that Thaw runs.
  if (type === "index_parallel" || "spec" in task) return { id, ...specWork(services, task) };
  throw unknownType("type", type, TASK_TYPES);
}
