// The metadata database: a disposable copy of the log's state, and this node's jobs.
import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { crc32 } from "node:zlib";
import type { Logger } from "pino";
import { messageOf, orFail } from "../core/errors.ts";
import { JOBS_TABLE, openJobStore } from "./jobs.ts";
import type { Checkpoint, Head, Items } from "./log-format.ts";
import { closeDatabase, openDatabase, sqliteCodeOf, type Database } from "./sqlite.ts";
import {
  byTable,
  checkpointOf,
  KEYS,
  NO_VERSION,
  TABLES,
  type Delta,
  type DeltaItems,
  type State,
  type Table,
} from "./state.ts";

// The catalog's state as SQLite tables.

type Row = { key: string; json: string; checksum: number };
type StoredHead = { head: Head; counts: Partial<Record<Table, number>> };

// SQLite checks its pages' structure but not their contents, so each row has a checksum and the head counts the rows.
const STATE_TABLES = ["head", ...TABLES]
  .map(
    (table) =>
      `CREATE TABLE IF NOT EXISTS ${table} (key TEXT PRIMARY KEY, json TEXT NOT NULL, checksum INTEGER NOT NULL);`,
  )
  .join("\n");

function readRows<T>(database: Database, table: string): T[] {
  const rows = database.prepare(`SELECT * FROM ${table} ORDER BY rowid`).all() as Row[];
  return rows.map(({ json, checksum }) => {
    if (crc32(json) !== checksum) throw new Error(`a row of the table ${table} fails its checksum`);
    return JSON.parse(json) as T;
  });
}

/** An update keeps its rowid, and so segments stay in commit order. */
function writeRows<T>(database: Database, table: string, items: readonly T[], keyOf: (item: T) => string): void {
  if (items.length === 0) return;
  const upsert = database.prepare(
    `INSERT INTO ${table} VALUES (@key, @json, @checksum)
     ON CONFLICT (key) DO UPDATE SET json = excluded.json, checksum = excluded.checksum`,
  );
  for (const item of items) {
    const json = JSON.stringify(item);
    upsert.run({ key: keyOf(item), json, checksum: crc32(json) });
  }
}

function deleteRows(database: Database, table: string, keys: readonly string[]): void {
  if (keys.length === 0) return;
  const remove = database.prepare(`DELETE FROM ${table} WHERE key = ?`);
  for (const key of keys) remove.run(key);
}

/** Undefined if nothing was ever saved. Throws if the tables are damaged. */
function readState(database: Database): Checkpoint | undefined {
  const [stored] = readRows<StoredHead>(database, "head");
  if (stored === undefined) return undefined;
  const tables = byTable((table) => {
    const items = readRows(database, table);
    const count = stored.counts[table] ?? 0;
    if (items.length !== count) throw new Error(`the table ${table} has ${items.length} rows in place of ${count}`);
    return items;
  });
  return { head: stored.head, ...tables } as Checkpoint;
}

function clearState(database: Database): void {
  for (const table of ["head", ...TABLES]) database.exec(`DELETE FROM ${table}`);
}

/** `state` already includes `delta`. */
function writeDelta(database: Database, state: State, delta: Delta): void {
  for (const table of TABLES) deleteRows(database, table, delta.removals?.[table] ?? []);
  const items: DeltaItems = delta;
  const write = <T extends Table>(table: T): void =>
    writeRows<Items[T]>(database, table, items[table] ?? [], KEYS[table]);
  for (const table of TABLES) write(table);
  const counts = byTable((table) => state[table].size);
  writeRows<StoredHead>(database, "head", [{ head: state.head, counts }], () => "head");
}

/** A database with any other layout is rebuilt. */
const LAYOUT_VERSION = 3;
/** This layout lacks only some tables of the state. Adding them keeps the history of jobs. */
const LAYOUT_WITHOUT_LOOKUPS = 2;

export type MetadataDatabase = ReturnType<typeof connect>;

function prepareLayout(database: Database): void {
  // A power cut may lose the last transactions but cannot tear one, and the log supplies them again.
  database.pragma("journal_mode = WAL");
  database.pragma("synchronous = NORMAL");
  const layout = database.pragma("user_version", { simple: true });
  if (layout === 0)
    database.exec(`BEGIN; ${STATE_TABLES} ${JOBS_TABLE} PRAGMA user_version = ${LAYOUT_VERSION}; COMMIT`);
  else if (layout === LAYOUT_WITHOUT_LOOKUPS)
    database.exec(`BEGIN; ${STATE_TABLES} PRAGMA user_version = ${LAYOUT_VERSION}; COMMIT`);
  else if (layout !== LAYOUT_VERSION) throw new Error("it was written by another release");
  const verdict = database.pragma("quick_check(1)", { simple: true });
  if (verdict !== "ok") throw new Error(String(verdict));
}

function connect(database: Database, logger: Logger) {
  prepareLayout(database);
  let saved = readState(database);
  let savedEntryId = saved?.head.entryId;
  const write = database.transaction((state: State, delta: Delta | undefined) => {
    if (delta === undefined) clearState(database);
    if (state.head.version !== NO_VERSION) writeDelta(database, state, delta ?? checkpointOf(state));
  });
  return {
    /** Returns the state that the database held when it was opened. Later calls return undefined. */
    takeSaved(): Checkpoint | undefined {
      const taken = saved;
      saved = undefined;
      return taken;
    },
    /**
     * Saves `state`. If the database is at the entry `step.before`, only `step.delta` is written. It never throws: the
     * log is the source of truth, so a commit must not fail because of this copy.
     */
    save(state: State, step?: { before: string; delta: Delta }) {
      if (!database.isOpen || state.head.entryId === savedEntryId) return;
      try {
        write(state, step?.before === savedEntryId ? step?.delta : undefined);
        savedEntryId = state.head.entryId;
      } catch (error) {
        logger.warn({ file: database.location(), cause: messageOf(error) }, "cannot update the metadata database");
      }
    },
    jobs: openJobStore(database, logger),
    close: () => closeDatabase(database),
  };
}

function openFile(file: string, logger: Logger): MetadataDatabase {
  mkdirSync(dirname(file), { recursive: true });
  const database = openDatabase(file);
  try {
    return connect(database, logger);
  } catch (error) {
    database.close();
    throw error;
  }
}

/** A full disk or a missing permission says nothing about the file, and deleting it would lose the job history. */
const isEnvironmental = (error: unknown): boolean =>
  !(error instanceof Error) ||
  "syscall" in error ||
  /^SQLITE_(BUSY|FULL|IOERR|CANTOPEN|PERM|READONLY|NOMEM)/.test(sqliteCodeOf(error));

function openOrRebuild(file: string, logger: Logger): MetadataDatabase {
  try {
    return openFile(file, logger);
  } catch (error) {
    if (isEnvironmental(error)) throw error;
    logger.warn({ file, cause: messageOf(error) }, "rebuilding the metadata database from deep storage");
    for (const suffix of ["-wal", "-shm", ""]) rmSync(file + suffix, { force: true });
    return openFile(file, logger);
  }
}

export const openMetadataDatabase = (file: string, logger: Logger): MetadataDatabase =>
  orFail("storageFailure", `Cannot open the metadata database ${file}`, () => openOrRebuild(file, logger));
