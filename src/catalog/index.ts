import type { Logger } from "pino";
import { MAX_TIMER_MS } from "../config/settings.ts";
import { invalidInput, messageOf, ThawError } from "../core/errors.ts";
import { stringifyJson } from "../core/json.ts";
import { repeat } from "../core/repeat.ts";
import type { LookupUpdate } from "../engine/lookup-updates.ts";
import type { LookupTable } from "../expression/lookups.ts";
import type { DeepStorage } from "../storage/deep/index.ts";
import { openMetadataDatabase } from "./database.ts";
import type { JobStore } from "./jobs.ts";
import type { DataEntry, Entry, LookupRecord } from "./log-format.ts";
import { readHistory, requireEntry, stampedTime } from "./log.ts";
import { encodeLookup, lookupCache } from "./lookup-objects.ts";
import { decideLookups } from "./lookups.ts";
import { checkName, commitWithToken, idempotent, type Decision } from "./publication.ts";
import { createReplica, type Replica } from "./replica.ts";
import { parseRules } from "./rules.ts";
import type { State } from "./state.ts";
import { createViews, type Views } from "./views.ts";

export type { NewSegment } from "./publication.ts";
export type { SegmentSchema } from "./schemas.ts";
export type { SegmentRecord } from "./segments.ts";

/** `version` is null if nothing was committed. */
export type Amended<T> = { version: number | null; result: T };

/** The views answer from memory. While the log is known to be damaged they throw, as their answer would be stale. */
export type Catalog = Views & {
  readonly storeId: string;
  /** The number of the last commit that this node has seen. */
  version(): number;
  /** Reads the entry of a commit that this node has seen. */
  entry(version: number): Promise<Entry>;
  /** Reads the changes of a datasource's data after the commit `version`, in order, without the routine ones. */
  changesSince(version: number, dataSource: string): AsyncIterable<DataEntry>;
  /** The time by the store's clock, which does not depend on this node's. It writes one small object. */
  storeTime(): Promise<number>;
  /** Resolves once every commit made before the call is visible. */
  refresh(): Promise<void>;
  /** Takes a list of rules in Druid's JSON form, for a datasource or for `_default`. */
  setRules(dataSource: string, rules: unknown): Promise<void>;
  /** Creates or replaces lookups, all in one commit. */
  setLookups(updates: readonly LookupUpdate[]): Promise<void>;
  /** The entries of a lookup, which need not be of a commit that this node has seen. */
  lookupTable(record: LookupRecord): Promise<LookupTable>;
  /** Calls `read` with the latest state, which it must not keep. */
  inspect<T>(read: (state: State) => T): Promise<T>;
  /**
   * Commits the change that `decide` derives from the latest state, and retries if another writer commits first. After
   * an error whose `details.outcome` is "unknown" the commit may yet take effect, so its segments must not be deleted.
   */
  amend<T>(decide: (state: State) => Decision<T>, options?: { dryRun: boolean }): Promise<Amended<T>>;
  /**
   * As `amend`, for a routine change. It first tries the state that this node has, without reading the log, so that a
   * lone writer's commit is one request.
   */
  amendAhead<T>(decide: (state: State) => Decision<T>): Promise<Amended<T>>;
  /**
   * A catalog whose commits carry an idempotency token. The first commit with the token, on any node, succeeds, and
   * later ones conflict.
   */
  withToken(token: string): Catalog;
  /** The commit that was made with this token, if any was. */
  commitWithToken(token: string): Promise<number | undefined>;
  /** Calls `listener` after this node has seen new commits, its own included. Returns a function that stops that. */
  onChange(listener: () => void): () => void;
  jobs: JobStore;
  /** Resolves once no checkpoint is being written. Without this, a short-lived process would never finish a large one. */
  finishCheckpoint(): Promise<void>;
  /** Leaves deep storage open. */
  close(): void;
};

export type CatalogOptions = {
  storage: DeepStorage;
  databaseFile: string;
  /** How often to poll the log for other writers' commits. Zero turns polling off. */
  refreshMs: number;
  logger: Logger;
  /** Leaves an empty store without a log until something is committed, as a dry run must. */
  defersLog?: boolean;
};

const isUnreadableLog = (error: unknown): error is ThawError =>
  error instanceof ThawError && (error.code === "damagedData" || error.code === "unsupported");

async function commitDecision<T>(replica: Replica, decide: (state: State) => Decision<T>): Promise<Amended<T>> {
  for (;;) {
    const { change, result } = decide(replica.state);
    if (change === null) return { version: null, result };
    if (await replica.commit(change)) return { version: replica.state.head.version, result };
    // Every lost race is another writer's commit, so the store as a whole always makes progress.
    await replica.catchUp();
  }
}

/** Polls the log until the signal aborts. Only the start and the end of a run of failures are logged. */
function poll(refresh: () => Promise<void>, { refreshMs, logger }: CatalogOptions, signal: AbortSignal): void {
  let isFailing = false;
  async function read(): Promise<void> {
    try {
      await refresh();
      if (isFailing) logger.info("the commit log can be read again");
      isFailing = false;
    } catch (error) {
      if (!isFailing && !signal.aborted) logger.warn({ cause: messageOf(error) }, "cannot look for new commits");
      isFailing = true;
    }
  }
  void repeat(read, Math.min(refreshMs, MAX_TIMER_MS), signal);
}

export async function openCatalog(options: CatalogOptions): Promise<Catalog> {
  const { storage, databaseFile, refreshMs, logger } = options;
  const database = openMetadataDatabase(databaseFile, logger);
  const replica = createReplica(storage, database, logger);
  try {
    await replica.load();
  } catch (error) {
    database.close();
    throw error;
  }
  // The log is created now, because the cache is tied to the store's id. A read-only node may fail to create it.
  if (!options.defersLog)
    await replica
      .createLog()
      .catch((error: unknown) => logger.warn({ cause: messageOf(error) }, "cannot start the log"));

  let damage: ThawError | undefined;
  let lastCall: Promise<unknown> = Promise.resolve();
  const listeners = new Set<() => void>();
  let announced = replica.state.head.version;

  function announce(): void {
    if (damage || announced === replica.state.head.version) return;
    announced = replica.state.head.version;
    for (const listener of listeners) {
      try {
        listener();
      } catch (error) {
        // The commit has succeeded, so a listener's error must not reach its writer.
        logger.error({ err: error }, "a listener for commits failed");
      }
    }
  }

  /** Runs `work` after all earlier calls have ended. */
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const call = lastCall.then(async () => {
      try {
        return await work();
      } catch (error) {
        if (isUnreadableLog(error)) damage = error;
        throw error;
      } finally {
        announce();
      }
    });
    lastCall = call.catch(() => undefined);
    return call;
  }

  async function catchUp(): Promise<void> {
    await replica.catchUp();
    damage = undefined;
  }

  async function commitOnLatest<T>(decide: (state: State) => Decision<T>): Promise<Amended<T>> {
    await catchUp();
    await replica.createLog();
    return commitDecision(replica, decide);
  }

  /** Callers share a look at the log that has not begun, since it sees all that was committed before they asked. */
  let nextRefresh: Promise<void> | undefined;
  const refresh = (): Promise<void> =>
    (nextRefresh ??= inTurn(() => {
      nextRefresh = undefined;
      return catchUp();
    }));
  const inspect: Catalog["inspect"] = (read) => inTurn(() => catchUp().then(() => read(replica.state)));
  const amend: Catalog["amend"] = (decide, options) =>
    options?.dryRun
      ? inspect((state) => ({ version: null, result: decide(state).result }))
      : inTurn(() => commitOnLatest(decide));
  const amendAhead: Catalog["amendAhead"] = (decide) =>
    inTurn(async () => {
      // Winning the next version proves that the state was the latest. A decision to commit nothing has no such proof.
      const { change, result } = damage || replica.isCheckDue() ? { change: null } : decide(replica.state);
      if (change && (await replica.commit(change))) return { version: replica.state.head.version, result: result! };
      return commitOnLatest(decide);
    });

  const polling = new AbortController();
  if (refreshMs > 0) poll(refresh, options, polling.signal);

  const catalog: Catalog = {
    ...createViews(() => {
      if (damage) throw damage;
      return replica.state;
    }),
    get storeId() {
      return replica.state.head.storeId;
    },
    version: () => replica.state.head.version,
    entry: (version) => requireEntry(storage, version),
    async *changesSince(version, dataSource) {
      const changes: DataEntry[] = [];
      for await (const entry of readHistory(storage, version, replica.state.head.version))
        if ("add" in entry && entry.dataSource === dataSource) changes.push(entry);
      yield* changes.reverse();
    },
    storeTime: () => stampedTime(storage),
    refresh,
    amend,
    amendAhead,
    async setRules(dataSource, rules) {
      checkName("dataSource", dataSource);
      const json = stringifyJson(parseRules(rules, "rules"));
      await amend((state) => ({
        change: state.rules.get(dataSource)?.json === json ? null : { kind: "rules", dataSource, json },
        result: undefined,
      }));
    },
    async setLookups(updates) {
      const encoded = new Map<string, ReturnType<typeof encodeLookup>>();
      for (const own of updates.map(encodeLookup)) {
        const { name, digest, tiers } = own.record;
        const twin = encoded.get(name)?.record;
        if (twin && twin.digest !== digest)
          throw invalidInput(`lookup ${JSON.stringify(name)} differs between tiers, which share it; use two names`);
        if (twin) twin.tiers.push(...tiers);
        else encoded.set(name, own);
      }
      for (const { record, object } of encoded.values()) await storage.write(record.key, [object]);
      const records = Array.from(encoded.values(), ({ record }) => record);
      await amend((state) => decideLookups(state, records));
    },
    lookupTable: lookupCache(storage),
    inspect,
    withToken: (token) => ({ ...catalog, amend: (decide, options) => amend(idempotent(token, decide), options) }),
    commitWithToken: (token) => catalog.inspect((state) => commitWithToken(state, token)),
    onChange(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    jobs: database.jobs,
    finishCheckpoint: replica.finishCheckpoint,
    close() {
      polling.abort();
      database.close();
    },
  };
  return catalog;
}
