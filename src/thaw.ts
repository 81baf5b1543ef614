import type { Table } from "apache-arrow";
import { z } from "zod";
import {
  QueryHandle,
  refusedJob,
  TaskHandle,
  WriteHandle,
  type IngestJob,
  type Job,
  type MaintenanceJob,
  type QueryJob,
  type SqlJob,
} from "./api/handles.ts";
import type { JobHost } from "./api/host.ts";
import {
  lookupMapOf,
  nativeQueryOf,
  readRulesOptions,
  readSqlOptions,
  readSubmitOptions,
  sqlBodyOf,
  taskOf,
  type IngestRequest,
  type LookupEntries,
  type MaintenanceRequest,
  type QueryRequest,
  type RulesOptions,
  type SqlOptions,
  type SqlRequest,
  type SubmitOptions,
} from "./api/requests.ts";
import { snapshot, snapshotRequest } from "./api/snapshot.ts";
import { RowWriter, type WriterOptions } from "./api/writer.ts";
import type { Rule } from "./catalog/rules.ts";
import { DaemonClient, type ConnectOptions } from "./client/index.ts";
import { configFromObject, loadConfig } from "./config/load.ts";
import type { ThawConfig } from "./config/settings.ts";
import { invalidInput, ThawError } from "./core/errors.ts";
import { emptyStats } from "./core/query-stats.ts";
import { validate } from "./core/validation.ts";
import { isSqlRequest, type Explanation } from "./execution/explain.ts";
import type { SqlParameter } from "./execution/sql/parameters.ts";
import { noIngestProgress } from "./jobs/ingest-work.ts";
import { chunksOf } from "./jobs/response-body.ts";
import { parseJoinedRows, parseRowLines } from "./jobs/row-chunks.ts";
import { SQL_TASK } from "./jobs/sql-work.ts";
import { noMaintenanceProgress, TASK_TYPES, unknownType } from "./jobs/task-types.ts";
import type { RetentionReport } from "./maintenance/drop.ts";
import { isMaintenanceType, type MaintenanceType } from "./maintenance/index.ts";
import type { LookupSummary } from "./node/lookups.ts";
import { Runtime, type NodeStatus } from "./node/runtime.ts";
import { writeTarget } from "./sql/index.ts";

type Row = Record<string, unknown>;
type AnyJob = Job<unknown, object>;

const CONNECT_MS = 30_000;

const typed = z.object({ type: z.string() });

const noProgress = (type: string): object => (isMaintenanceType(type) ? noMaintenanceProgress() : noIngestProgress());

/** A daemon decides for itself what its caller may read. */
const trusted = (options: SubmitOptions) => ({ ...options, reads: "any" as const });

function refusal(type: string, error: unknown): AnyJob {
  if (type === "query") return refusedJob(error, emptyStats());
  if (type === "sql") return Object.assign(refusedJob(error, emptyStats()), { columns: [] });
  return refusedJob(error, noProgress(type));
}

/** A Thaw node inside this process, or a daemon's. */
export class Thaw implements AsyncDisposable {
  readonly #host: JobHost;
  readonly #writers = new Set<RowWriter>();
  #closing: Promise<void> | undefined;

  private constructor(host: JobHost) {
    this.#host = host;
  }

  /** Takes settings, or the path of a YAML file of them. Its threads keep the process alive until it is closed. */
  static async open(config?: ThawConfig | string): Promise<Thaw> {
    const isFile = typeof config === "string" || config === undefined;
    return new Thaw(await Runtime.open(isFile ? loadConfig(config, process.env) : configFromObject(config)));
  }

  /** Runs jobs on the daemon at `url`. Rejects unless that answers and accepts the credentials. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Thaw> {
    const client = new DaemonClient(String(url), options);
    try {
      await client.status(AbortSignal.timeout(CONNECT_MS));
    } catch (error) {
      await client.close();
      throw error;
    }
    return new Thaw(client);
  }

  /** Starts a job on a copy of the request, which the caller may then reuse. It never throws: a malformed request gives a job that has failed. */
  submit<R = Row>(request: QueryRequest, options?: SubmitOptions): QueryJob<R>;
  submit<R = Row>(request: SqlRequest, options?: SubmitOptions): SqlJob<R>;
  submit<Type extends MaintenanceType>(
    request: { type: Type } & MaintenanceRequest,
    options?: SubmitOptions,
  ): MaintenanceJob<Type>;
  submit(request: IngestRequest, options?: SubmitOptions): IngestJob;
  submit(request: { type: string }, options: SubmitOptions = {}): AnyJob {
    try {
      return this.#start(validate(typed, request, "job").type, snapshotRequest(request), readSubmitOptions(options));
    } catch (error) {
      return refusal(request?.type, error);
    }
  }

  /** Runs SQL, with `parameters` in place of its question marks, and gives the whole result. A write gives its report as one row. */
  sql(
    text: string,
    parameters: readonly SqlParameter[] | undefined,
    options: SqlOptions & { format: "arrow" },
  ): Promise<Table>;
  sql<R = Row>(
    text: string,
    parameters?: readonly SqlParameter[],
    options?: SqlOptions & { format?: "rows" },
  ): Promise<R[]>;
  async sql(text: string, parameters?: readonly SqlParameter[], options: SqlOptions = {}): Promise<Table | unknown[]> {
    const { format, context, ...submitOptions } = readSqlOptions(options);
    const request = snapshot({ type: "sql", query: text, parameters, context });
    if (format !== "arrow") return this.#startSql(request, submitOptions).result;
    const chunks: Uint8Array[] = [];
    for await (const chunk of chunksOf(this.#host.sql(sqlBodyOf(request, "arrow"), trusted(submitOptions))))
      chunks.push(chunk);
    // The library takes a third of a second to load.
    const { tableFromIPC } = await import("apache-arrow");
    return tableFromIPC(chunks);
  }

  /** A stream that takes rows one by one, and makes each visible within about a second. Throws for a bad name or option. */
  writer(dataSource: string, options: WriterOptions = {}): RowWriter {
    if (this.#closing) throw new ThawError("unavailable", "Thaw is closed");
    const writer = new RowWriter(this.#host.writeRows, dataSource, options);
    this.#writers.add(writer);
    return writer.once("close", () => this.#writers.delete(writer));
  }

  /** What a native query, or SQL as `{ query, parameters, context }`, would fetch. It reads no column data. */
  async explain(query: object, options: SubmitOptions = {}): Promise<Explanation> {
    const input = snapshot(isSqlRequest(query) ? sqlBodyOf({ type: "sql", ...query }, "objectLines") : query);
    const job = new QueryHandle(this.#host.explain(input, trusted(readSubmitOptions(options))), parseJoinedRows);
    return (await job.result)[0] as Explanation;
  }

  /** The load and drop rules of each datasource that has any, and of `_default`. */
  rules(): Promise<Record<string, Rule[]>> {
    return this.#host.rules();
  }

  /** Replaces the rules of a datasource, or of `_default`. What they drop is dropped at once, and reported. */
  async setRules(dataSource: string, rules: readonly Rule[], options: RulesOptions = {}): Promise<RetentionReport> {
    if (typeof dataSource !== "string") throw invalidInput("dataSource: expected a string");
    return this.#host.setRules(dataSource, snapshot(rules), readRulesOptions(options));
  }

  /** The lookups, by name. */
  lookups(): Promise<LookupSummary[]> {
    return this.#host.lookups.list();
  }

  /** The keys and values of a lookup. */
  async lookup(name: string): Promise<Record<string, string>> {
    return this.#host.lookups.get(validate(z.string(), name, "name"));
  }

  /** Creates a lookup, or replaces all of its entries. */
  async setLookup(name: string, entries: LookupEntries): Promise<void> {
    return this.#host.lookups.set(validate(z.string(), name, "name"), lookupMapOf(entries));
  }

  async deleteLookup(name: string): Promise<void> {
    return this.#host.lookups.delete(validate(z.string(), name, "name"));
  }

  async status(): Promise<NodeStatus> {
    return this.#host.status();
  }

  /**
   * Closes the writers, fails the jobs that are still running, and stops every thread or connection. A daemon goes on.
   * Rejects, once all has stopped, if a writer could not store its rows.
   */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const open = [...this.#writers].filter((writer) => !writer.destroyed);
    const drained = open.length > 0 ? await Promise.allSettled(open.map((writer) => writer.close())) : [];
    await this.#host.close();
    for (const outcome of drained) if (outcome.status === "rejected") throw outcome.reason;
  }

  #start(type: string, request: { type: string }, options: SubmitOptions): AnyJob {
    if (type === "query") return new QueryHandle(this.#host.query(nativeQueryOf(request), options), parseJoinedRows);
    if (type === "sql") return this.#startSql(request, options);
    if (!TASK_TYPES.includes(type)) throw unknownType("job.type", type, ["query", "sql", ...TASK_TYPES]);
    const task = this.#host.task(taskOf(request), { signal: options.signal, isTrusted: true });
    return new TaskHandle(task, noProgress(type));
  }

  #startSql(request: object, options: SubmitOptions): Job<unknown[], object> {
    const body = sqlBodyOf(request, "objectLines");
    const { query, parameters, context } = body;
    if (writeTarget(query)) {
      const task = { type: SQL_TASK, query, parameters, context };
      return new WriteHandle(this.#host.task(task, { signal: options.signal, isTrusted: true }), noIngestProgress());
    }
    const running = this.#host.sql(body, trusted(options));
    return Object.assign(new QueryHandle(running, parseRowLines), { columns: running.columns });
  }
}
