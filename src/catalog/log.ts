// The log's objects in deep storage.
import { pMapIterable } from "p-map";
import type { Logger } from "pino";
import { messageOf, ThawError } from "../core/errors.ts";
import { indexesBelow } from "../core/search.ts";
import { mapConcurrently } from "../storage/deep/concurrently.ts";
import type { DeepStorage, StoredObject } from "../storage/deep/index.ts";
import {
  type Checkpoint,
  damagedLog,
  decodeLogObject,
  encodeCheckpoint,
  encodeLogObject,
  type Entry,
  type Head,
  isRoutine,
} from "./log-format.ts";
import { checkpointOf, itemCount, type State } from "./state.ts";

const ENTRIES = "log/commits/";
const CHECKPOINTS = "log/checkpoints/";
const PROBE_KEY = "log/probe";
const PROBE = Buffer.from("Thaw's test of conditional writes\n");
/** The head record lies outside `log/`, so that it survives if that folder loses entries or is rolled back. */
export const HEAD_KEY = "head";
const DIGITS = 16;
const CONCURRENT_READS = 32;

const LEAST_CHECKPOINT_INTERVAL = 32;
const CHECKPOINT_ITEMS_PER_COMMIT = 32;

/**
 * A new node reads the latest checkpoint and fewer than this many entries after it. The interval grows with the state, so
 * that each commit's share of a checkpoint does not.
 */
export const checkpointInterval = (state: State): number =>
  Math.max(LEAST_CHECKPOINT_INTERVAL, itemCount(state) / CHECKPOINT_ITEMS_PER_COMMIT);

/** From this many entries on, listing all of them is avoided. */
const LONG_LOG = 1000;
/** Where the end of the log is found by asking for entries by name, this many missing ones in a row mark it. */
const PROBES = 8;
/** Each sampled entry is this much further from the head than the one before. */
const SAMPLE_GROWTH = 1.05;

/** The second checkpoint serves a node that listed it a moment ago, or that finds the latest damaged. */
const CHECKPOINTS_KEPT = 2;

export type NumberedObject = StoredObject & { version: number };

const numberedKey = (folder: string, version: number): string => folder + String(version).padStart(DIGITS, "0");

export const entryKey = (version: number): string => numberedKey(ENTRIES, version);

/** Other files, such as a file manager leaves, are ignored. Not every store lists in key order, so this sorts. */
async function listNumbered(storage: DeepStorage, folder: string, from: number): Promise<NumberedObject[]> {
  const objects = await storage.list(folder, from > 0 ? numberedKey(folder, from - 1) : undefined);
  return objects
    .map((object) => ({ ...object, version: Number(object.key.slice(folder.length)) }))
    .filter(({ key, version }) => Number.isInteger(version) && version >= from && key === numberedKey(folder, version))
    .sort((a, b) => a.version - b.version);
}

/** The entries with these versions, as a listing would give them. Missing ones are left out. */
export async function statEntries(storage: DeepStorage, versions: readonly number[]): Promise<NumberedObject[]> {
  const found = await mapConcurrently(versions, CONCURRENT_READS, async (version) => {
    const key = entryKey(version);
    const object = storage.stat ? await storage.stat(key) : (await storage.list(key)).find((own) => own.key === key);
    return object ? [{ ...object, version }] : [];
  });
  return found.flat();
}

export async function listEntries(storage: DeepStorage, from: number): Promise<NumberedObject[]> {
  if (!storage.stat || from < LONG_LOG) return listNumbered(storage, ENTRIES, from);
  const entries: NumberedObject[] = [];
  for (let next = from; ; next += PROBES) {
    const found = await statEntries(
      storage,
      indexesBelow(PROBES).map((step) => next + step),
    );
    if (found.length === 0) return entries;
    entries.push(...found);
  }
}

/** The entries from `from` on or, if those are many, a sample that is densest at the version `head`. */
export function sampleEntries(storage: DeepStorage, from: number, head: number): Promise<NumberedObject[]> {
  if (head - from < LONG_LOG) return listEntries(storage, from);
  const versions: number[] = [];
  for (let back = 0; head - back > from; back = Math.ceil(back * SAMPLE_GROWTH) || 1) versions.push(head - back);
  return statEntries(storage, [from, ...versions.reverse()]);
}

export const listCheckpoints = (storage: DeepStorage, from: number): Promise<NumberedObject[]> =>
  listNumbered(storage, CHECKPOINTS, from);

export async function readEntry(storage: DeepStorage, version: number): Promise<Entry | undefined> {
  const key = entryKey(version);
  const bytes = await storage.read(key);
  return bytes && decodeLogObject("entry", bytes, storage.describe(key));
}

export async function requireEntry(storage: DeepStorage, version: number): Promise<Entry> {
  const entry = await readEntry(storage, version);
  if (entry === undefined)
    throw damagedLog(storage.describe(entryKey(version)), "is missing, though later entries exist");
  return entry;
}

export const versionsAfter = (version: number, last: number): number[] =>
  Array.from({ length: last - version }, (_, i) => version + 1 + i);

/** Reads several entries at a time, and gives them in order. After a failure the caller has those before it, and goes on from there. */
export const readEntries = (storage: DeepStorage, versions: readonly number[]): AsyncIterable<Entry> =>
  pMapIterable(versions, (version) => requireEntry(storage, version), { concurrency: CONCURRENT_READS });

/** Reads the entries from the version `last` back to the one after `after`, without the routine ones. */
export async function* readHistory(storage: DeepStorage, after: number, last: number): AsyncGenerator<Entry> {
  // After a skip, one entry is read. Reading ahead pays only in a run of entries that are all wanted.
  for (let [next, ahead] = [last, 1]; next > after;) {
    const versions = versionsAfter(Math.max(after, next - ahead), next).reverse();
    for await (const entry of readEntries(storage, versions)) {
      if (!isRoutine(entry)) yield entry;
      next = entry.skipsTo ?? entry.version - 1;
      ahead = isRoutine(entry) ? 1 : Math.min(2 * ahead, CONCURRENT_READS);
    }
  }
}

/** Reads the head record, which names a recent commit. Only it can show that the log's last entries are lost. */
export async function readHead(storage: DeepStorage, logger: Logger): Promise<Head | undefined> {
  const bytes = await storage.read(HEAD_KEY);
  try {
    return bytes && decodeLogObject("head", bytes, storage.describe(HEAD_KEY));
  } catch (error) {
    logger.warn({ cause: messageOf(error) }, "ignoring a head that cannot be read; the next commit replaces it");
    return undefined;
  }
}

export const writeHead = (storage: DeepStorage, head: Head): Promise<void> =>
  storage.write(HEAD_KEY, [encodeLogObject("head", head)]);

/** The date that the store gives to an object written now. For a shared folder that is the file server's time. */
export async function stampedTime(storage: DeepStorage): Promise<number> {
  await storage.write(PROBE_KEY, [PROBE]);
  const [probe] = await storage.list(PROBE_KEY);
  if (probe) return probe.modifiedAt;
  throw new ThawError("storageFailure", `${storage.describe(PROBE_KEY)} was written, but the store does not list it`);
}

/** On a store that ignored the condition, two writers would overwrite each other's commits and both report success. */
export async function probeConditionalCreate(storage: DeepStorage): Promise<void> {
  const create = (): Promise<boolean> => storage.create(PROBE_KEY, PROBE);
  if ((await create()) && (await create())) {
    throw new ThawError(
      "storageFailure",
      `Refusing to write to ${storage.describe("")}: the store does not honour If-None-Match, which commits rely on`,
    );
  }
}

/** `details.outcome` tells the caller to keep the entry's segments: even now, a delayed request could commit them. */
const unknownOutcome = (error: unknown): ThawError =>
  new ThawError("storageFailure", `${messageOf(error)}. The commit is unconfirmed, and may or may not take effect`, {
    cause: error,
    details: { outcome: "unknown" },
  });

/** Tries to create `entry`, and returns the entry that has its version: this one or another writer's. */
export async function proposeEntry(storage: DeepStorage, entry: Entry): Promise<Entry> {
  const key = entryKey(entry.version);
  let failure: unknown = new Error(`${storage.describe(key)} is said to exist, but cannot be found`);
  try {
    if (await storage.create(key, encodeLogObject("entry", entry))) return entry;
  } catch (error) {
    failure = error;
  }
  // Neither a refusal nor an error proves that the write was lost: only its answer may have been.
  const winner = await readEntry(storage, entry.version).catch((error: unknown) => {
    throw unknownOutcome(error);
  });
  if (winner === undefined) throw unknownOutcome(failure);
  return winner;
}

/** The latest usable checkpoint that is ahead of `head`. Passing one over is safe, since the entries are all kept. */
export async function readCheckpoint(
  storage: DeepStorage,
  head: Head,
  logger: Logger,
): Promise<Checkpoint | undefined> {
  for (const { key } of (await listCheckpoints(storage, head.version + 1)).reverse()) {
    const bytes = await storage.read(key);
    try {
      const checkpoint = bytes && decodeLogObject("checkpoint", bytes, storage.describe(key));
      if (checkpoint?.head.storeId === head.storeId) return checkpoint;
    } catch (error) {
      logger.warn({ cause: messageOf(error) }, "skipping a checkpoint that cannot be read");
    }
  }
  return undefined;
}

/** Writes a checkpoint unless another writer has left a recent one. Returns the version of the latest. */
export async function ensureCheckpoint(storage: DeepStorage, state: State): Promise<number> {
  const existing = await listCheckpoints(storage, 0);
  const latest = existing.at(-1)?.version ?? 0;
  // The version and the tables are taken in one turn of the event loop, since commits may change `state` at any await.
  const { version } = state.head;
  if (version - latest < checkpointInterval(state)) return latest;
  await storage.write(numberedKey(CHECKPOINTS, version), await encodeCheckpoint(checkpointOf(state)));
  await storage.delete(existing.slice(0, 1 - CHECKPOINTS_KEPT).map(({ key }) => key));
  return version;
}
