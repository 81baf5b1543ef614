// A node's streams, and the upkeep that they need. A daemon runs every supervisor and looks after the whole bucket. Any other
// process compacts only the datasources that it streams to.
import type { Config } from "../config/settings.ts";
import { StreamHub } from "../ingest/stream/hub.ts";
import { runSupervisors, type Supervisors } from "../ingest/stream/kafka/supervisor.ts";
import { rowWriting, type WriteRows } from "../ingest/stream/rows.ts";
import type { JobRegistry } from "../jobs/registry.ts";
import { REWRITES } from "../jobs/task-types.ts";
import type { RunningTask } from "../jobs/task.ts";
import type { Cluster } from "./cluster.ts";
import type { Services } from "./services.ts";
import { describeSupervisors, type SupervisorDescription } from "./supervisors.ts";
import { scheduleVacuum, startUpkeep, type Upkeep } from "./upkeep.ts";

export type StreamsParts = {
  services: Services;
  config: () => Config;
  cluster: () => Cluster | undefined;
  tasks: JobRegistry<RunningTask>;
  vacuum: () => Promise<unknown>;
};

export class Streams {
  readonly hub: StreamHub;
  supervisors: Supervisors | undefined;
  upkeep: Upkeep | undefined;
  readonly #parts: StreamsParts;
  readonly #write: WriteRows;
  readonly #stopper = new AbortController();
  /** Undefined in a daemon. */
  #written: Set<string> | undefined = new Set();
  #spreading: { version: number; done: Promise<void> } | undefined;

  constructor(parts: StreamsParts) {
    const config = parts.config();
    this.#parts = parts;
    this.hub = new StreamHub({
      ...parts.services,
      threads: config["ingest.threads"],
      commitMs: config["stream.commitMs"],
      maxPendingBytes: config["stream.maxPendingBytes"],
    });
    this.#write = rowWriting(parts.services.catalog, this.hub);
  }

  /** Takes on a daemon's duties. */
  serve(): void {
    const { services, config, vacuum } = this.#parts;
    this.#written = undefined;
    this.#startUpkeep();
    const ownVacuum = async () => (this.#share()("vacuum") ? vacuum() : undefined);
    scheduleVacuum(ownVacuum, config()["maintenance.vacuumEveryMs"], this.#stopper.signal);
    if (!config()["stream.runSupervisors"]) return;
    const surveyMs = config()["stream.lagEveryMs"];
    this.supervisors = runSupervisors({ ...services, hub: this.hub, share: () => this.#share(), surveyMs });
  }

  /** Resolves once the rows are committed, and the other nodes of a cluster have seen that. */
  readonly writeRows: WriteRows = async (dataSource, body, request) => {
    const report = await this.#write(dataSource, body, request);
    this.#written?.add(dataSource);
    this.#startUpkeep();
    const cluster = this.#parts.cluster();
    if (cluster && (this.#spreading?.version ?? -1) < report.version)
      this.#spreading = { version: this.#parts.services.catalog.version(), done: cluster.spreadCommits() };
    await this.#spreading?.done;
    return report;
  };

  /** As of the last commit that this node has seen. */
  describeSupervisors(): SupervisorDescription[] {
    return describeSupervisors(this.#parts.services.catalog.state(), this.supervisors);
  }

  /** Commits what has been read or taken. */
  async close(): Promise<void> {
    this.#stopper.abort();
    await this.supervisors?.close();
    await this.hub.close();
    await this.upkeep?.close({ finishes: this.#written !== undefined });
  }

  #share(): (work: string) => boolean {
    return this.#parts.cluster()?.shareOfWork() ?? (() => true);
  }

  /** Whether a user's compaction or delete of the datasource is under way, which an automatic one would make conflict. */
  #isBeingRewritten(name: string): boolean {
    const own = this.#parts.tasks.running().map(({ work }) => work);
    const others = this.#parts.cluster()?.unfinishedTasks() ?? [];
    return [...own, ...others].some(({ type, dataSource }) => dataSource === name && REWRITES.includes(type));
  }

  #startUpkeep(): void {
    const { services, config } = this.#parts;
    if (!config()["maintenance.autoCompact"] || this.#stopper.signal.aborted) return;
    this.upkeep ??= startUpkeep({
      services,
      config,
      isBehind: () => this.hub.isBehind,
      isOwn: (work) => this.#share()(work),
      mayCompact: (dataSource) => (this.#written?.has(dataSource) ?? true) && !this.#isBeingRewritten(dataSource),
    });
  }
}
