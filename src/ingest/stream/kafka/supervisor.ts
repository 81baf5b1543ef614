// One version of one supervisor, running on this node. Every node watches the brokers, so that any can report the lag, and
// reads its own share of the partitions.
import type { Logger } from "pino";
import type { Catalog } from "../../../catalog/index.ts";
import { decideFailure, positionOf, type SupervisorRecord } from "../../../catalog/supervisors.ts";
import { asThawError, ThawError } from "../../../core/errors.ts";
import { parseJson } from "../../../core/json.ts";
import { pause } from "../../../core/repeat.ts";
import type { StreamHub } from "../hub.ts";
import { connectKafka, type KafkaClient } from "./client.ts";
import { clientSettings } from "./properties.ts";
import { Reading } from "./reading.ts";
import { parseSupervisorSpec, type SupervisorSpec } from "./spec.ts";
import { missingOffset, recordStarts, takeSurvey, type Survey } from "./survey.ts";

export type SupervisorServices = {
  catalog: Catalog;
  hub: StreamHub;
  logger: Logger;
  /** Returns a function that tells whether some work is this node's, among the nodes that there are now. */
  share: () => (work: string) => boolean;
  /** How often the brokers are asked for partitions and their ends. Waits after a failure are in proportion. */
  surveyMs: number;
};

export type SupervisorError = { time: number; error: ThawError };

/** What this node knows that the log does not. `isFailing` is true from an error until the next success. */
export type SupervisorHealth = {
  survey: Survey | undefined;
  surveyedAt: number | undefined;
  isFailing: boolean;
  recentErrors: SupervisorError[];
};

const IDLE_POLL_MS = 50;
const RECENT_ERRORS = 10;
/** A failure to commit that has not come again after this many surveys is over, even if no message has shown that. */
const FORGIVEN_AFTER_SURVEYS = 4;

const connect = ({ properties, topic }: SupervisorSpec): Promise<KafkaClient> =>
  connectKafka(clientSettings(properties, process.env), topic);

class Supervisor {
  readonly record: SupervisorRecord;
  readonly #services: SupervisorServices;
  readonly #stopper = new AbortController();
  readonly #running: Promise<void>;
  #survey: Survey | undefined;
  #surveyedAt: number | undefined;
  #isDisconnected = false;
  #readFailedAt = -Infinity;
  #recentErrors: SupervisorError[] = [];

  constructor(services: SupervisorServices, record: SupervisorRecord) {
    this.record = record;
    this.#services = services;
    this.#running = this.#run();
  }

  get health(): SupervisorHealth {
    const isFailing =
      this.#isDisconnected || Date.now() - this.#readFailedAt < FORGIVEN_AFTER_SURVEYS * this.#services.surveyMs;
    return { survey: this.#survey, surveyedAt: this.#surveyedAt, isFailing, recentErrors: this.#recentErrors };
  }

  /** Resolves once what was read has been committed, or has failed to be. */
  stop(): Promise<void> {
    this.#stopper.abort();
    return this.#running;
  }

  get #isActive(): boolean {
    return !this.record.isSuspended && this.record.failure === null;
  }

  async #run(): Promise<void> {
    const { surveyMs } = this.#services;
    const { signal } = this.#stopper;
    while (!signal.aborted) {
      try {
        const spec = parseSupervisorSpec(parseJson(this.record.json));
        const client = await connect(spec);
        await Promise.all([this.#watch(client, spec), this.#isActive && this.#keepReading(client, spec)]);
        await client.close();
      } catch (error) {
        this.#isDisconnected = true;
        this.#note(error);
        await pause(surveyMs, signal);
      }
    }
  }

  /** The client connects again by itself, so a failed survey is only tried again. */
  async #watch(client: KafkaClient, spec: SupervisorSpec): Promise<void> {
    const { catalog, surveyMs } = this.#services;
    const { signal } = this.#stopper;
    for (; !signal.aborted; await pause(surveyMs, signal)) {
      try {
        const survey = await takeSurvey(client, spec);
        if (this.#isActive) await recordStarts(catalog, this.record, spec, survey);
        [this.#survey, this.#surveyedAt] = [survey, Date.now()];
        if (survey.size === 0) throw new ThawError("notFound", `Kafka has no topic ${spec.stream} that may be read`);
        this.#isDisconnected = false;
      } catch (error) {
        this.#isDisconnected = true;
        this.#note(error);
      }
    }
  }

  async #keepReading(client: KafkaClient, spec: SupervisorSpec): Promise<void> {
    const { signal } = this.#stopper;
    while (!signal.aborted) {
      try {
        await this.#read(spec);
      } catch (error) {
        // A conflict means that another node has read these messages, as when it has taken the partition over.
        const isOvertaken = error instanceof ThawError && error.code === "conflict";
        if (!isOvertaken) {
          this.#readFailedAt = Date.now();
          this.#note(error);
          await this.#stopIfOffsetsMissing(client).catch((cause: unknown) => this.#note(cause));
        }
        await pause(this.#services.surveyMs / (isOvertaken ? 5 : 1), signal);
      }
    }
  }

  /** The names of the partitions that this node is to read. */
  #ownPartitions(): string[] {
    const isOwn = this.#services.share();
    return [...(this.#survey?.keys() ?? [])].filter((name) => isOwn(`${this.record.id} ${name}`)).sort();
  }

  /** Returns when this node's partitions have changed, or at once if it has none. */
  async #read(spec: SupervisorSpec): Promise<void> {
    const { record } = this;
    const { catalog, hub, surveyMs } = this.#services;
    const { signal } = this.#stopper;
    const own = this.#ownPartitions();
    if (own.length === 0) return pause(IDLE_POLL_MS, signal);
    await catalog.refresh();
    if (signal.aborted) return;
    const starts = own.map((name) => {
      const { topic, partition } = this.#survey!.get(name)!;
      return { topic, partition, offset: positionOf(catalog.state(), record, name)!.next };
    });
    const { jobSpec, messageFormat, allowTypeChanges } = spec;
    const stream = { key: `${record.id} ${record.version}`, jobSpec, messageFormat, allowTypeChanges };
    const onCommit = (): void => void (this.#readFailedAt = -Infinity);
    const client = await connect(spec);
    const reading = new Reading({ client, hub, record, stream, onCommit }, starts);
    try {
      client.assign(starts);
      let before = { time: Date.now(), reached: new Map(reading.reached) };
      while (!signal.aborted && this.#ownPartitions().join() === own.join()) {
        if (!(await reading.step())) await pause(IDLE_POLL_MS, signal);
        if (this.#surveyedAt! - before.time < surveyMs) continue;
        this.#requireProgress(before.reached, reading.reached);
        before = { time: Date.now(), reached: new Map(reading.reached) };
      }
    } finally {
      await Promise.all([reading.drain(), client.close()]);
    }
  }

  /** The client drops a partition's error if it comes among other partitions' messages, and then only a standstill shows it. */
  #requireProgress(before: ReadonlyMap<string, number>, now: ReadonlyMap<string, number>): void {
    for (const [name, offset] of now) {
      const watermarks = this.#survey!.get(name);
      const problem = watermarks && offset === before.get(name) && missingOffset(name, offset, watermarks);
      if (problem) throw new ThawError("unavailable", problem);
    }
  }

  /** Going on from another offset would skip messages or repeat them, which is for the user to choose. */
  async #stopIfOffsetsMissing(client: KafkaClient): Promise<void> {
    const { record } = this;
    const { catalog } = this.#services;
    await catalog.refresh();
    for (const name of this.#ownPartitions()) {
      const offset = positionOf(catalog.state(), record, name)?.next;
      if (offset === undefined) continue;
      const problem = missingOffset(name, offset, await client.watermarks(this.#survey!.get(name)!));
      if (problem === undefined) continue;
      const failure = `Stopped: ${problem}. To go on, reset that partition to an offset that the broker has`;
      this.#services.logger.error({ supervisor: record.id, cause: problem }, "a supervisor has stopped");
      await catalog.amend((state) =>
        positionOf(state, record, name)?.next === offset
          ? decideFailure(state, record, failure)
          : { change: null, result: undefined },
      );
      return;
    }
  }

  #note(cause: unknown): void {
    if (this.#stopper.signal.aborted) return;
    const error = asThawError(cause);
    if (this.#recentErrors.at(-1)?.error.message !== error.message)
      this.#services.logger.warn({ supervisor: this.record.id, cause: error.message }, "a supervisor cannot go on");
    this.#recentErrors = [...this.#recentErrors, { time: Date.now(), error }].slice(-RECENT_ERRORS);
  }
}

export type Supervisors = ReturnType<typeof runSupervisors>;

/** Runs every supervisor that the log has, now or later. */
export function runSupervisors(services: SupervisorServices) {
  const { catalog } = services;
  const running = new Map<string, Supervisor>();
  const stopping = new Set<Promise<unknown>>();

  function stop(supervisor: Supervisor): void {
    running.delete(supervisor.record.id);
    const stopped: Promise<unknown> = supervisor.stop().then(() => stopping.delete(stopped));
    stopping.add(stopped);
  }

  function follow(): void {
    const { supervisors } = catalog.state();
    for (const own of running.values()) if (supervisors.get(own.record.id)?.version !== own.record.version) stop(own);
    for (const [id, record] of supervisors) if (!running.has(id)) running.set(id, new Supervisor(services, record));
  }

  const stopFollowing = catalog.onChange(follow);
  follow();
  return {
    healthOf: (id: string) => running.get(id)?.health,
    async close() {
      stopFollowing();
      for (const supervisor of running.values()) stop(supervisor);
      await Promise.all(stopping);
    },
  };
}
