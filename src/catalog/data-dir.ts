import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { orFail } from "../core/errors.ts";
import { openDatabase, sqliteCodeOf, type Database } from "./sqlite.ts";

export type DataDirClaim = {
  /** Where this process may keep its metadata database, cache and spill. */
  dir: string;
  /** True if another process owns the data directory. `dir` is then a temporary folder that `release` deletes. */
  isPrivate: boolean;
  release(): void;
};

const LOCK_FILE = "lock";
const PRIVATE_FOLDERS = "private";
/** A private folder this young may belong to a process that is just about to lock it. */
const SETTLING_MS = 60_000;

/** Keeps each lock from the garbage collector, which would close it. */
const heldLocks = new Set<Database>();

/**
 * Node has no file locks, but SQLite takes the system's, which end with the process however it dies. Returns the
 * function that unlocks, or undefined if the folder is locked already.
 */
function tryLock(dir: string): (() => void) | undefined {
  const lock = openDatabase(join(dir, LOCK_FILE), 0);
  try {
    // A prepared statement would keep the lock past `close`, so these are only executed.
    lock.exec("PRAGMA journal_mode = MEMORY");
    // Only one connection gets the write lock. An exclusive one could be refused to both of two that start together.
    lock.exec("BEGIN IMMEDIATE");
  } catch (error) {
    lock.close();
    if (sqliteCodeOf(error).startsWith("SQLITE_BUSY")) return undefined;
    throw error;
  }
  heldLocks.add(lock);
  return () => {
    if (heldLocks.delete(lock)) lock.close();
  };
}

/** Deletes the private folders of processes that were killed. */
function sweep(parent: string): void {
  for (const name of existsSync(parent) ? readdirSync(parent) : []) {
    const dir = join(parent, name);
    try {
      const unlock = Date.now() - statSync(dir).mtimeMs > SETTLING_MS ? tryLock(dir) : undefined;
      if (unlock === undefined) continue;
      unlock();
      rmSync(dir, { recursive: true, force: true });
    } catch {
      // Its owner or another sweeper removed it first, or it is another user's. Neither should stop this process.
    }
  }
}

function claim(dataDir: string): DataDirClaim {
  mkdirSync(dataDir, { recursive: true });
  // Inside the data directory, since the system's temporary folder is often small or in memory.
  const parent = join(dataDir, PRIVATE_FOLDERS);
  sweep(parent);
  const release = tryLock(dataDir);
  if (release) return { dir: dataDir, isPrivate: false, release };
  mkdirSync(parent, { recursive: true });
  const dir = mkdtempSync(join(parent, `${process.pid}-`));
  const unlock = tryLock(dir);
  return {
    dir,
    isPrivate: true,
    release() {
      unlock?.();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

export const claimDataDir = (dir: string): DataDirClaim =>
  orFail("storageFailure", `dataDir: cannot use ${dir}`, () => claim(dir));
