import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { ThawError } from "../core/errors.ts";
import { groupBy } from "../core/group-by.ts";
import { ETERNITY } from "../core/interval.ts";
import { parseInterval } from "../core/time/iso.ts";
import { atField, validate } from "../core/validation.ts";
import { druidStatusOf } from "../execution/sql/sys-node.ts";
import type { IngestReport } from "../ingest/job/run.ts";
import { SQL_TASK, sqlTaskOf } from "../jobs/sql-work.ts";
import type { TaskState } from "../jobs/task.ts";
import { isMaintenanceType } from "../maintenance/index.ts";
import type { KillReport } from "../maintenance/kill.ts";
import type { Runtime } from "../node/runtime.ts";
import { restrictedTo, WRITERS_ONLY } from "./authentication.ts";
import { jsonBody, sqlBody } from "./body.ts";

const listParameters = z.strictObject({
  state: z.enum(["running", "complete", "waiting", "pending"]).optional(),
  datasource: z.string().optional(),
  type: z.string().optional(),
  createdTimeInterval: z.string().optional(),
  max: z.coerce.number().int().min(0).optional(),
  pretty: z.string().optional(),
});

const runParameters = z.object({ createdAt: z.coerce.number().int().optional() });

/** A task as Druid describes it. */
function taskStatus(task: TaskState) {
  const { id, type, dataSource, status, createdAt, finishedAt, error } = task;
  const [isRunning, statusCode] = [status === "running", druidStatusOf(task)];
  return {
    id,
    groupId: id,
    type,
    createdTime: new Date(createdAt).toISOString(),
    statusCode,
    status: statusCode,
    runnerStatusCode: isRunning ? "RUNNING" : "NONE",
    duration: finishedAt === null ? -1 : finishedAt - createdAt,
    dataSource,
    errorMsg: error,
  };
}

const rowStats = (report: IngestReport) => ({
  processed: report.rows,
  processedBytes: report.bytesRead,
  processedWithError: 0,
  thrownAway: report.rowsFilteredOut + report.rowsOutsideIntervals,
  unparseable: report.rowsUnparseable,
});

const unparseableEvents = ({ badRows }: IngestReport, timeOfExceptionMillis: number | null) =>
  badRows.map(({ input, line, reason }) => ({
    input: `${input}, line ${line}`,
    errorType: "unparseable",
    details: [reason],
    timeOfExceptionMillis,
  }));

/** Rows can be queried from the moment that they are committed, so no task waits for its segments. */
function ingestionPayload({ report, error, finishedAt }: TaskState) {
  const ingested = report && "badRows" in (report as object) ? (report as IngestReport) : undefined;
  return {
    ingestionState: report ? "COMPLETED" : "BUILD_SEGMENTS",
    unparseableEvents: ingested ? { buildSegments: unparseableEvents(ingested, finishedAt) } : {},
    rowStats: ingested ? { buildSegments: rowStats(ingested) } : {},
    errorMsg: error,
    segmentAvailabilityConfirmed: Boolean(report) && !(report as { dryRun?: boolean }).dryRun,
    segmentAvailabilityWaitTimeMs: 0,
  };
}

function taskReports(task: TaskState) {
  const { id, type, error, report } = task;
  if (type === SQL_TASK) {
    const { status, createdTime: startTime, duration: durationMs } = taskStatus(task);
    const errorReport = error === null ? undefined : { taskId: id, error: { errorMessage: error } };
    const payload = { status: { status, startTime, durationMs, errorReport } };
    return { multiStageQuery: { type: "multiStageQuery", taskId: id, payload }, thaw: report };
  }
  if (type === "kill" && report) {
    const payload = { numSegmentsKilled: (report as KillReport).segments, numBatchesProcessed: 1 };
    return { killUnusedSegments: { type: "killUnusedSegments", taskId: id, payload }, thaw: report };
  }
  if (isMaintenanceType(type) && type !== "compact") return { thaw: report };
  const payload = ingestionPayload(task);
  return { ingestionStatsAndErrors: { type: "ingestionStatsAndErrors", taskId: id, payload }, thaw: report };
}

type ById = { Params: { id: string } };

export function taskRoutes(app: FastifyInstance, runtime: Runtime): void {
  // A read-only user can submit no task, so every task is someone else's.
  const statesFor = (request: FastifyRequest): TaskState[] =>
    restrictedTo(request) === undefined ? runtime.taskService.states() : [];

  app.post("/druid/indexer/v1/task", async (request) => ({
    task: await runtime.taskService.submit(jsonBody(request)),
  }));

  app.post("/druid/v2/sql/task", async (request, reply) => {
    const taskId = await runtime.taskService.submit(await sqlTaskOf(runtime.services, sqlBody(request)));
    return reply.code(202).send({ taskId, state: "RUNNING" });
  });

  app.get<ById>("/druid/indexer/v1/task/:id/status", WRITERS_ONLY, async ({ params: { id } }) => ({
    task: id,
    status: taskStatus(await runtime.taskService.state(id)),
  }));

  app.get<ById>("/druid/indexer/v1/task/:id/reports", WRITERS_ONLY, async ({ params: { id } }) => {
    const record = await runtime.taskService.state(id);
    if (record.status === "running") throw new ThawError("notFound", `task ${JSON.stringify(id)} has no report yet`);
    return taskReports(record);
  });

  app.post<ById>("/druid/indexer/v1/task/:id/shutdown", async ({ params: { id }, query }) => {
    const { createdAt } = validate(runParameters, query, "");
    if (createdAt !== undefined && createdAt !== (await runtime.taskService.state(id)).createdAt)
      throw new ThawError(
        "conflict",
        `that run of task ${JSON.stringify(id)} has ended, and a later one was not canceled`,
      );
    await runtime.taskService.cancel(id);
    return { task: id };
  });

  app.get("/thaw/v1/tasks", statesFor);
  app.get<ById>("/thaw/v1/tasks/:id", WRITERS_ONLY, async ({ params: { id }, query }) => {
    const { createdAt } = validate(runParameters, query, "");
    const latest = await runtime.taskService.state(id);
    return createdAt === undefined || createdAt === latest.createdAt ? latest : runtime.taskState(id, createdAt);
  });

  app.get("/druid/indexer/v1/tasks", (request) => {
    const { state, datasource, type, createdTimeInterval: text, max } = validate(listParameters, request.query, "");
    const created =
      text === undefined ? ETERNITY : atField("createdTimeInterval", () => parseInterval(text.replace("_", "/")));
    const isWanted = (task: TaskState) =>
      // As in Druid, the interval applies only to tasks that have ended.
      (task.status === "running" || (created.start <= task.createdAt && task.createdAt < created.end)) &&
      (state === undefined || state === (task.status === "running" ? "running" : "complete")) &&
      (datasource === undefined || datasource === task.dataSource) &&
      (type === undefined || type === task.type);
    // Druid has one task for each id.
    const latest = Array.from(groupBy(statesFor(request), ({ id }) => id).values(), ([newest]) => newest!);
    return latest.filter(isWanted).slice(0, max).map(taskStatus);
  });
}
