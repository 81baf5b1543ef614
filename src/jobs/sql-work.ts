// INSERT, REPLACE and DELETE as tasks.
import { z } from "zod";
import { MAX_TIMER_MS } from "../config/settings.ts";
import { invalidInput, ThawError } from "../core/errors.ts";
import { ETERNITY } from "../core/interval.ts";
import { validate } from "../core/validation.ts";
import { planText, type SqlText } from "../execution/sql/index.ts";
import { parseSqlRequest } from "../execution/sql/request.ts";
import { externalReader } from "../ingest/job/external.ts";
import { nothingParsed } from "../ingest/job/findings.ts";
import { reportOf } from "../ingest/job/run.ts";
import { dataSourceName } from "../ingest/spec/data-schema.ts";
import { deleteRows, type DeleteReport } from "../maintenance/delete.ts";
import { runInsert } from "../maintenance/insert.ts";
import type { TaskDependencies } from "../maintenance/kind.ts";
import { summarizeExactly } from "../maintenance/visible-rows.ts";
import { located } from "../sql/errors.ts";
import { writeTarget } from "../sql/index.ts";
import { noIngestProgress, type TaskIngestReport } from "./ingest-work.ts";
import type { TaskContext, TaskWork } from "./task.ts";

/** Druid's name for a task that runs a SQL statement. */
export const SQL_TASK = "query_controller";

export type SqlWriteReport = TaskIngestReport | DeleteReport;

const SQL_TASK_FIELDS = z.strictObject({
  query: z.unknown(),
  parameters: z.unknown().optional(),
  context: z.unknown().optional(),
});

function targetOf({ query, context }: SqlText): string {
  const target = writeTarget(query);
  if (!target) throw invalidInput("only INSERT, REPLACE and DELETE run as tasks; send a query to POST /druid/v2/sql");
  if (context.readOnly) throw new ThawError("forbidden", "this statement writes, but the context says readOnly");
  return located(target.at, () => validate(dataSourceName, target.text, "the table's name"));
}

/** The task for the body of a request to Druid's SQL API. Throws unless it can be planned against the latest commit. */
export async function sqlTaskOf(services: TaskDependencies, body: unknown): Promise<object> {
  const { query, parameters, context } = parseSqlRequest(body);
  targetOf({ query, parameters, context });
  await services.catalog.refresh();
  const external = externalReader(services, { threads: 1, allowedPaths: [] });
  planText({ ...services, external }, { query, parameters, context });
  return { type: SQL_TASK, query, parameters, context };
}

/** The statement is planned when its turn comes, so it may read what an earlier task writes. */
export function sqlWork(given: TaskDependencies, fields: object): TaskWork {
  const request = parseSqlRequest(validate(SQL_TASK_FIELDS, fields, ""));
  const dataSource = targetOf(request);
  const stats = noIngestProgress();

  async function run(context: TaskContext): Promise<SqlWriteReport> {
    const parsed = nothingParsed();
    const services = { ...given, logger: context.logger, external: externalReader(given, context, parsed) };
    const { catalog } = services;
    await catalog.refresh();
    const plan = planText(services, request);
    const { write, queryContext } = plan;
    using limit = timeLimit(context.signal, queryContext.timeout);
    const options = { ...context, signal: limit.signal };
    if (write!.kind === "DELETE")
      return await deleteRows.run(
        services,
        { type: "delete", dataSource, interval: ETERNITY, dryRun: false, statement: request },
        options,
      );
    const replaced =
      write!.replaces && (await summarizeExactly(services, catalog.descriptors(dataSource, write!.replaces)));
    const onRows = (rows: number) => void Object.assign(stats, { rows, bytesRead: parsed.bytesRead });
    const { version, segments } = await runInsert(services, { ...plan, write: write! }, { ...options, onRows });
    const report = { ...reportOf(parsed, segments), rows: stats.rows };
    return { dataSource, dryRun: false, version, duplicate: false, ...report, replaced };
  }
  return { type: SQL_TASK, dataSource, buildsSegments: true, isRepeatable: false, reads: null, stats, run };
}

/** A write has a time limit only if its context sets one. */
function timeLimit(outer: AbortSignal, ms: number | undefined): Disposable & { signal: AbortSignal } {
  const stop = new AbortController();
  const expire = () => stop.abort(new ThawError("timeout", `the statement timed out after ${ms} ms`));
  const timer = ms ? setTimeout(expire, Math.min(ms, MAX_TIMER_MS)) : undefined;
  return { signal: AbortSignal.any([outer, stop.signal]), [Symbol.dispose]: () => clearTimeout(timer) };
}
