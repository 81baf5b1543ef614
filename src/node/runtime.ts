import { hostname } from "node:os";
import type { JobRecord } from "../catalog/jobs.ts";
import type { Rule } from "../catalog/rules.ts";
import { planReload, type Reload } from "../config/reload.ts";
import type { Config } from "../config/settings.ts";
import { ThawError } from "../core/errors.ts";
import { stringifyJson } from "../core/json.ts";
import { packageVersion } from "../core/package-files.ts";
import { bitmapClass } from "../cursor/bitmaps.ts";
import { explainQuery, isSqlRequest } from "../execution/explain.ts";
import { prepareNative } from "../execution/run.ts";
import { prepareSql, type PreparedSql } from "../execution/sql/index.ts";
import type { ServerRow } from "../execution/sql/sys-node.ts";
import { BuildQueue } from "../ingest/job/build-queue.ts";
import { externalReader } from "../ingest/job/external.ts";
import type { WriteRows } from "../ingest/stream/rows.ts";
import { Admission, type AdmissionLimits } from "../jobs/admission.ts";
import { startQuery, type QueryOptions, type QueryWork, type RunningQuery } from "../jobs/query.ts";
import { JobRegistry } from "../jobs/registry.ts";
import { prepareTask } from "../jobs/task-types.ts";
import {
  LISTED_TASKS,
  newTaskId,
  requireFreeId,
  requireRoom,
  retentionRecord,
  startTask,
  taskStateOf,
  type RunningTask,
  type TaskService,
  type TaskState,
} from "../jobs/task.ts";
import type { LoaderStatus } from "../loader/index.ts";
import { applyRetention, previewRetention, type RetentionReport } from "../maintenance/drop.ts";
import type { Cluster } from "./cluster.ts";
import { lookupService } from "./lookups.ts";
import { createLogger, logLevelOf, startServices, type Role, type Services } from "./services.ts";
import { Streams } from "./streams.ts";
import { supervisorService } from "./supervisors.ts";

const admissionLimits = (config: Config): AdmissionLimits => ({
  maxRunning: config["query.maxRunning"],
  maxQueued: config["query.maxQueued"],
});

const allowedPathsOf = (config: Config): string[] => [
  ...config["ingest.allowedPaths"],
  ...config["ingest.allowedBuckets"],
];

export type RunningSql = RunningQuery & Pick<PreparedSql, "columns" | "contentType" | "hasHeader">;

export type TaskOptions = {
  signal?: AbortSignal;
  /** A trusted caller may read whatever this process can. Any other is held to the `ingest.allowed…` settings. */
  isTrusted: boolean;
  /** The job's id if the task names none. Unlike the task's own, the log does not keep it. */
  defaultId?: string;
  /** One attempt at a job from the cluster's queue. All attempts with the same token publish at most once. */
  attempt?: { id: string; token: string; allowedPaths: string[] };
};

/** What a node is holding and doing at this moment. */
export type NodeStatus = LoaderStatus & {
  /** The last commit that the node has seen. */
  commit: number;
  runningQueries: number;
  /** How many of the running queries are waiting for admission. */
  queuedQueries: number;
  runningTasks: number;
  /** False if the optional package `roaring` cannot load. Filters then scan, and give the same answers. */
  usesBitmapIndexes: boolean;
};

/** One node: its services and the jobs that run on them. The library, the daemon and the CLI are all built on this. */
export class Runtime {
  readonly services: Services;
  readonly queries = new JobRegistry<RunningQuery>();
  readonly tasks = new JobRegistry<RunningTask>();
  readonly lookups = lookupService(() => {
    this.#requireOpen();
    return this.services.catalog;
  });
  readonly streams: Streams;
  readonly supervisors = supervisorService(() => {
    this.#requireOpen();
    return { ...this.services, running: this.streams.supervisors };
  });
  /** Where the daemon listens, once it does. */
  url: string | null = null;
  readonly #startedAt = Date.now();
  readonly #role: Role;
  readonly #admission: Admission;
  readonly #buildQueue = new BuildQueue();
  #config: Config;
  #cluster: Cluster | undefined;
  /** Settles once the retention under way, and all before it, has ended. */
  #retention: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(config: Config, role: Role, services: Services) {
    this.#config = config;
    this.#role = role;
    this.#admission = new Admission(admissionLimits(config));
    this.services = services;
    this.streams = new Streams({
      services,
      config: () => this.#config,
      cluster: () => this.#cluster,
      tasks: this.tasks,
      vacuum: () => this.task({ type: "vacuum" }, { isTrusted: true }).report,
    });
    services.supervisors = () => this.streams.describeSupervisors();
    services.servers = () => this.#servers();
  }

  static async open(
    config: Config,
    role: Role = "library",
    joinCluster?: (runtime: Runtime) => Promise<Cluster>,
  ): Promise<Runtime> {
    const runtime = new Runtime(config, role, await startServices(config, role, createLogger(config, role)));
    try {
      if (joinCluster) runtime.services.join((runtime.#cluster = await joinCluster(runtime)));
      if (role === "daemon") runtime.streams.serve();
    } catch (error) {
      await runtime.close();
      throw error;
    }
    return runtime;
  }

  get cluster(): Cluster | undefined {
    return this.#cluster;
  }

  get taskService(): TaskService {
    return this.#cluster?.taskService ?? this.localTaskService;
  }

  /** Runs tasks on this node, whether or not it is in a cluster. */
  get localTaskService(): TaskService {
    return {
      submit: async (input, defaultId) => this.task(input, { isTrusted: false, defaultId }).job.id,
      state: async (id) => this.taskState(id),
      states: () => this.taskStates(),
      cancel: async (id) => void this.tasks.cancel(this.taskState(id).id),
    };
  }

  /** A reload replaces it, so read it where it is used. */
  get config(): Config {
    return this.#config;
  }

  /** Takes on those of the settings that can change without a restart. */
  reload(wanted: Config): Reload {
    this.#requireOpen();
    const reload = planReload(this.#config, wanted);
    const config = (this.#config = reload.config);
    this.services.logger.level = logLevelOf(config, this.#role);
    this.services.retune(config);
    this.#admission.setLimits(admissionLimits(config));
    return reload;
  }

  /** Each chunk is elements of Druid's response array, joined by commas. Throws if the query is malformed. */
  query(input: unknown, options: QueryOptions = {}): RunningQuery {
    this.#requireOpen();
    const prepared = prepareNative(this.services, input);
    return this.#startQuery({ ...prepared, id: prepared.context.queryId }, options);
  }

  /** Its one chunk is a native or SQL query's fetch plan, as JSON. Throws if the query is malformed. */
  explain(input: unknown, options: QueryOptions = {}): RunningQuery {
    const { services } = this;
    this.#requireOpen();
    const prepared = (isSqlRequest(input) ? prepareSql : prepareNative)(this.#servicesFor(options), input);
    const { context } = prepared;
    const run: QueryWork["run"] = async function* (running) {
      yield Buffer.from(stringifyJson(await explainQuery(services, prepared, running)));
    };
    return this.#startQuery({ id: context.queryId, queryType: "explain", context, run }, options);
  }

  /** Takes the body of a request to Druid's SQL API. The chunks are that of its response. Throws for bad SQL. */
  sql(request: unknown, options: QueryOptions = {}): RunningSql {
    this.#requireOpen();
    const prepared = prepareSql(this.#servicesFor(options), request);
    const { context, columns, contentType, hasHeader } = prepared;
    const work = { ...prepared, id: prepared.id ?? context.queryId, queryType: "sql" };
    return { ...this.#startQuery(work, options), columns, contentType, hasHeader };
  }

  /** Starts an ingestion or a maintenance job. Throws if the task is malformed. */
  task(input: unknown, { signal, isTrusted, defaultId, attempt }: TaskOptions): RunningTask {
    this.#requireOpen();
    const { config, services } = this;
    const catalog = attempt ? services.catalog.withToken(attempt.token) : services.catalog;
    const work = prepareTask({ ...services, catalog }, config, input);
    const id = attempt?.id ?? work.id ?? defaultId ?? newTaskId(work);
    const history = attempt ? undefined : services.catalog.jobs;
    requireFreeId(history?.get(id), work);
    if (!attempt) requireRoom(this.tasks.count());
    const allowed = attempt?.allowedPaths ?? allowedPathsOf(config);
    const task = startTask(work, {
      id,
      history,
      signal,
      logger: services.logger,
      threads: config["ingest.threads"],
      allowedPaths: isTrusted ? null : allowed,
      buildQueue: this.#buildQueue,
      awaitEarlier: (job) => (attempt ? undefined : this.#cluster?.awaitEarlier(job, work)),
    });
    if (!attempt) this.#cluster?.follow(task);
    return this.tasks.add(task);
  }

  /** Takes JSON lines, and resolves once they are committed. */
  readonly writeRows: WriteRows = async (dataSource, body, request) => {
    this.#requireOpen();
    return this.streams.writeRows(dataSource, body, request);
  };

  /** Of the latest run with this id, or of the one that began at `createdAt`. */
  taskState(id: string, createdAt?: number): TaskState {
    const record = this.services.catalog.jobs.get(id, createdAt);
    if (!record) throw new ThawError("notFound", `no task has the id ${JSON.stringify(id)}`);
    return this.#stateOf(record);
  }

  /** The latest tasks, newest first. Their reports, which may be large, are left out. */
  taskStates(): TaskState[] {
    return this.services.catalog.jobs
      .list(LISTED_TASKS)
      .map((record) => this.#stateOf({ ...record, report: undefined }));
  }

  #stateOf(record: JobRecord): TaskState {
    const recent = this.tasks.find(record.id);
    return taskStateOf(record, recent?.job.createdAt === record.createdAt ? recent : undefined);
  }

  /** The latest rules, by datasource, as Druid lists them. */
  async rules(): Promise<Record<string, Rule[]>> {
    this.#requireOpen();
    const { catalog } = this.services;
    await catalog.refresh();
    return Object.fromEntries(catalog.allRules().map(({ dataSource, rules }) => [dataSource, rules]));
  }

  /** What the new rules drop is dropped before this resolves. */
  async setRules(dataSource: string, rules: unknown, { dryRun }: { dryRun?: boolean } = {}): Promise<RetentionReport> {
    this.#requireOpen();
    if (dryRun) return previewRetention(this.services, dataSource, rules, Date.now());
    await this.services.catalog.setRules(dataSource, rules);
    return this.applyRetention();
  }

  async applyRetention(): Promise<RetentionReport> {
    this.#requireOpen();
    const applied = this.#retention.then(async () => {
      const now = Date.now();
      const report = await applyRetention(this.services, now);
      for (const dropped of report.dropped) {
        this.services.logger.info(dropped, "drop rules applied");
        this.services.catalog.jobs.save(retentionRecord(dropped, now));
      }
      return report;
    });
    this.#retention = applied.catch(() => {});
    return applied;
  }

  status(): NodeStatus {
    this.#requireOpen();

    return {
      commit: this.services.catalog.version(),
      runningQueries: this.queries.count(),
      queuedQueries: this.#admission.queued,
      runningTasks: this.tasks.count(),
      usesBitmapIndexes: bitmapClass() !== null,
      ...this.services.loader.status(),
    };
  }

  /** Stops the jobs that are still running, then every thread. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    const left = this.#cluster?.leave();
    const running = [...this.queries.running(), ...this.tasks.running()];
    for (const { job } of running) job.abort(new ThawError("unavailable", `Thaw closed before job ${job.id} finished`));
    await Promise.all([...running.map(({ finished }) => finished), this.#retention, left, this.streams.close()]);
    await this.services.close();
  }

  #requireOpen(): void {
    if (this.#closing) throw new ThawError("unavailable", "Thaw is closed");
  }

  #servicesFor({ reads }: QueryOptions): Services {
    const { services, config } = this;
    if (!reads) return services;
    const access = { threads: config["ingest.threads"], allowedPaths: reads === "any" ? null : allowedPathsOf(config) };
    // Only a read-only user may read no file, and such a user sees no tasks either.
    return { ...services, external: externalReader(services, access), tasks: () => this.taskService.states() };
  }

  #servers(): ServerRow[] {
    const own = {
      host: hostname(),
      url: this.url,
      version: packageVersion(),
      startedAt: this.#startedAt,
      cacheBytes: this.services.loader.status().cacheBytes,
      maxCacheBytes: this.config["cache.maxBytes"],
    };
    const others = this.#cluster?.status().nodes.filter(({ isSelf, state }) => !isSelf && state !== "silent") ?? [];
    return [own, ...others.map((node) => ({ ...node, maxCacheBytes: null }))];
  }

  #startQuery(work: QueryWork, options: QueryOptions): RunningQuery {
    const { logger } = this.services;
    const defaultTimeout = this.config["query.timeout"];
    return this.queries.add(startQuery(work, { ...options, logger, defaultTimeout, admission: this.#admission }));
  }
}
