// The one client of a daemon, behind `Thaw.connect` and the command's `--url`.
import type { HostedQuery, HostedSql, HostedTask, JobHost } from "../api/host.ts";
import { checkName } from "../catalog/publication.ts";
import type { Rule } from "../catalog/rules.ts";
import { ThawError } from "../core/errors.ts";
import type { QueryOptions } from "../jobs/query.ts";
import type { TaskState } from "../jobs/task.ts";
import type { RetentionReport } from "../maintenance/drop.ts";
import type { LookupService } from "../node/lookups.ts";
import type { NodeStatus } from "../node/runtime.ts";
import { Connection, type ConnectOptions } from "./connection.ts";
import type { QueryKind } from "./frames.ts";
import { startRemoteQuery } from "./query.ts";
import { remoteRowWriting, remoteSupervisors } from "./streams.ts";
import { shutDownTask, startRemoteTask } from "./task.ts";

// A daemon's lookups.

const ROUTE = "/thaw/v1/lookups";

function routeOf(name: string): string {
  checkName("the lookup's name", name);
  return `${ROUTE}/${encodeURIComponent(name)}`;
}

const remoteLookups = (open: () => Connection): LookupService => ({
  list: async () => open().json(ROUTE),
  get: async (name) => open().json(routeOf(name)),
  set: async (name, body) => {
    await open().json(routeOf(name), { method: "POST", body, onlyReads: false });
  },
  delete: async (name) => {
    await open().json(routeOf(name), { method: "DELETE", onlyReads: false });
  },
});

export type { ConnectOptions } from "./connection.ts";

const RULES_ROUTE = "/druid/coordinator/v1/rules";

type Started = Pick<HostedQuery, "job" | "finished">;

export class DaemonClient implements JobHost {
  readonly lookups = remoteLookups(() => this.#open());
  readonly supervisors = remoteSupervisors(() => this.#open());
  readonly writeRows = remoteRowWriting(() => this.#open());
  readonly #connection: Connection;
  readonly #running = new Set<Started>();
  /** Tasks go one after another, so that the daemon queues them in the order of their submission. */
  #lastAccepted: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  /** With `isFresh`, each call starts from the latest commit, even one that the daemon has not yet polled for. */
  constructor(url: string, options: ConnectOptions, { isFresh = false } = {}) {
    this.#connection = new Connection(url, options, isFresh);
  }

  query(input: unknown, options: QueryOptions = {}): HostedQuery {
    return this.#ask("query", input, options);
  }

  explain(input: unknown, options: QueryOptions = {}): HostedQuery {
    return this.#ask("explain", input, options);
  }

  sql(input: unknown, options: QueryOptions = {}): HostedSql {
    return this.#ask("sql", input, options);
  }

  task(input: unknown, { signal }: { signal?: AbortSignal }): HostedTask {
    const task = startRemoteTask(this.#open(), input, { signal, after: this.#lastAccepted });
    this.#lastAccepted = task.accepted;
    return this.#track(task);
  }

  async taskStates(): Promise<TaskState[]> {
    return this.#open().json("/thaw/v1/tasks");
  }

  async taskState(id: string): Promise<TaskState> {
    return this.#open().json(`/thaw/v1/tasks/${encodeURIComponent(id)}`);
  }

  /** Asks for any client's task to be stopped, and does not wait for that. */
  async shutDownTask(id: string): Promise<void> {
    await shutDownTask(this.#open(), id);
  }

  async rules(): Promise<Record<string, Rule[]>> {
    return this.#open().json(RULES_ROUTE);
  }

  async setRules(dataSource: string, rules: unknown, { dryRun = false } = {}): Promise<RetentionReport> {
    checkName("dataSource", dataSource);
    const route = `${RULES_ROUTE}/${encodeURIComponent(dataSource)}?dryRun=${dryRun}`;
    return this.#open().json(route, { method: "POST", body: rules ?? null, onlyReads: dryRun });
  }

  async status(signal?: AbortSignal): Promise<NodeStatus> {
    return this.#open().json("/thaw/v1/status", { onlyReads: true, signal });
  }

  /** Stops this client's jobs. The daemon goes on. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    const running = [...this.#running];
    for (const { job } of running) job.abort(new ThawError("unavailable", `Thaw closed before job ${job.id} finished`));
    await Promise.all(running.map(({ finished }) => finished));
    this.#connection.close();
  }

  #open(): Connection {
    if (this.#closing) throw new ThawError("unavailable", "Thaw is closed");
    return this.#connection;
  }

  #ask(kind: QueryKind, input: unknown, options: QueryOptions): HostedSql {
    return this.#track(startRemoteQuery(this.#open(), kind, input, options));
  }

  #track<Job extends Started>(started: Job): Job {
    this.#running.add(started);
    void started.finished.then(() => this.#running.delete(started));
    return started;
  }
}
