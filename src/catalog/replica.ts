import type { Logger } from "pino";
import { messageOf, ThawError } from "../core/errors.ts";
import type { DeepStorage } from "../storage/deep/index.ts";
import type { MetadataDatabase } from "./database.ts";
import { deltaOf } from "./entry-delta.ts";
import { type Change, damagedLog, type Entry, type Head, isRoutine } from "./log-format.ts";
import {
  checkpointInterval,
  ensureCheckpoint,
  entryKey,
  HEAD_KEY,
  listEntries,
  type NumberedObject,
  probeConditionalCreate,
  proposeEntry,
  readCheckpoint,
  readEntries,
  readEntry,
  readHead,
  versionsAfter,
  writeHead,
} from "./log.ts";
import { randomId } from "./segments.ts";
import { applyDelta, type Delta, emptyState, itemCount, NO_VERSION, type State, stateOf } from "./state.ts";

const stampOf = ({ key, bytes, modifiedAt }: NumberedObject): string => `${key} ${bytes} ${modifiedAt}`;

/** Routine commits come several times a second, so they check the log and record its head only this often. */
const ROUTINE_CHECK_MS = 10_000;

/** A commit waits for the checkpoint of a state up to this size. A larger one would delay the commits behind it. */
const MAX_AWAITED_CHECKPOINT_ITEMS = 10_000;

export type Replica = ReturnType<typeof createReplica>;

/** This node's copy of what the log says, in memory and in the metadata database. Calls must not overlap. */
export function createReplica(storage: DeepStorage, database: MetadataDatabase, logger: Logger) {
  /** Until the log has a first entry, the store id is the one that this node would give it. */
  let state: State = emptyState(randomId());
  let isProbed = false;
  let latestCheckpoint = 0;
  let checkpointing: Promise<void> | undefined;
  /** The size and date of the last entry when it was last read. While they stay the same, it is not read again. */
  let headStamp = "";
  /** When this node last made a commit with every check. */
  let checkedAt = -Infinity;
  const isCheckDue = (): boolean => performance.now() - checkedAt > ROUTINE_CHECK_MS;

  /** Starts from the database or a checkpoint, whichever is further on, and reads the rest of the log. */
  async function load(): Promise<void> {
    const [first, known] = await Promise.all([readEntry(storage, 0), readHead(storage, logger)]);
    if (first) applyDelta(state, deltaFor(first));
    const saved = database.takeSaved();
    if (saved?.head.storeId === state.head.storeId) state = stateOf(saved);
    const checkpoint = first && (await readCheckpoint(storage, state.head, logger));
    if (checkpoint) state = stateOf(checkpoint);
    await catchUp();
    await checkNotCutShort(known);
    if (saved && saved.head.storeId !== state.head.storeId) {
      logger.warn({ store: storage.describe("") }, "resetting the metadata database of another store");
      database.jobs.clear();
    }
    database.save(state);
  }

  /** Costs one listing when nothing has changed. */
  async function catchUp(): Promise<void> {
    const listing = await listEntries(storage, state.head.version);
    await checkHead(listing[0]);
    const last = listing.at(-1);
    if (last === undefined) return;
    // Entries are read by number, so that a gap shows, and so that one which a listing raced past is still found.
    for await (const entry of readEntries(storage, versionsAfter(state.head.version, last.version)))
      install(deltaFor(entry));
    headStamp = stampOf(last);
  }

  /** Gives the store its id, unless it has one. */
  async function createLog(): Promise<void> {
    if (state.head.version === NO_VERSION) await commit({ kind: "create", storeId: state.head.storeId });
  }

  /** False if another writer took the next version. Either way, the state then includes that version. */
  async function commit(change: Change): Promise<boolean> {
    if (!isProbed) await probeConditionalCreate(storage);
    isProbed = true;
    const isChecked = !isRoutine(change) || isCheckDue();
    if (isChecked) await checkNotCutShort(await readHead(storage, logger));
    const { version, entryId, skipsTo = version } = state.head;
    const link = { parent: version === NO_VERSION ? null : entryId, ...(isRoutine(change) && { skipsTo }) };
    const entry = { version: version + 1, id: randomId(), ...link, ...change };
    // Checked before it is written: an entry that does not apply would stop every node for good.
    const delta = deltaFor(entry);
    const winner = await proposeEntry(storage, entry);
    const hasWon = winner.id === entry.id;
    install(hasWon ? delta : deltaFor(winner));
    if (hasWon && isChecked) await recordHead();
    if (hasWon) await checkpointIfDue();
    return hasWon;
  }

  function locate(version: number): string {
    return storage.describe(entryKey(version));
  }

  function deltaFor(entry: Entry): Delta {
    return deltaOf(state, entry, locate(state.head.version + 1));
  }

  function install(delta: Delta): void {
    const before = state.head.entryId;
    applyDelta(state, delta);
    database.save(state, { before, delta });
  }

  /** A commit on top of a log that has lost its end would hide the loss, and a vacuum would erase the lost segments. */
  async function checkNotCutShort(known: Head | undefined): Promise<void> {
    const { storeId, version } = state.head;
    if (known?.storeId !== storeId || known.version <= version || (await readEntry(storage, known.version))) return;
    throw damagedLog(
      locate(known.version),
      `is missing, and the log ends at commit ${version}. Copy the lost entries back. To go on without them, delete ` +
        `${storage.describe(HEAD_KEY)}, and attach their segments before a vacuum erases them`,
    );
  }

  async function recordHead(): Promise<void> {
    // Entry 0 holds no data, so its loss needs no record. A failed write is retried by the next commit.
    if (state.head.version === 0) return;
    checkedAt = performance.now();
    await writeHead(storage, state.head).catch((error: unknown) =>
      logger.warn({ cause: messageOf(error) }, "cannot record the log's head"),
    );
  }

  /** Notices a log that was cut short, rolled back or replaced since this node last read it. */
  async function checkHead(listed: NumberedObject | undefined): Promise<void> {
    const { version, entryId } = state.head;
    if (version === NO_VERSION || (listed?.version === version && stampOf(listed) === headStamp)) return;
    const entry = await readEntry(storage, version);
    if (entry?.id === entryId) return;
    throw new ThawError(
      "damagedData",
      `The commit log is damaged: ${locate(version)} ${entry ? "is not the entry that it was" : "is missing"}. ` +
        "If the store was replaced on purpose, restart Thaw; if it was rolled back on purpose, first delete its " +
        `later checkpoints, ${storage.describe(HEAD_KEY)} and the metadata database`,
    );
  }

  async function checkpointIfDue(): Promise<void> {
    if (checkpointing || state.head.version - latestCheckpoint < checkpointInterval(state)) return;
    checkpointing = writeCheckpoint().finally(() => (checkpointing = undefined));
    if (itemCount(state) <= MAX_AWAITED_CHECKPOINT_ITEMS) await checkpointing;
  }

  async function writeCheckpoint(): Promise<void> {
    try {
      latestCheckpoint = await ensureCheckpoint(storage, state);
    } catch (error) {
      // The commit stands, and the next one tries again.
      logger.warn({ cause: messageOf(error) }, "cannot write or prune checkpoints");
    }
  }

  return {
    get state() {
      return state;
    },
    isCheckDue,
    finishCheckpoint: async (): Promise<void> => checkpointing,
    load,
    catchUp,
    createLog,
    commit,
  };
}
