// SQLite, with the API of node:sqlite, which Node 20 lacks.
import { DatabaseSync, enhance, type DatabaseSyncInstance, type EnhancedDatabaseSync } from "@photostructure/sqlite";

export type Database = EnhancedDatabaseSync<DatabaseSyncInstance>;

/** A statement waits up to `lockTimeoutMs` for another connection's lock. */
export const openDatabase = (file: string, lockTimeoutMs = 5000): Database =>
  enhance(new DatabaseSync(file, { timeout: lockTimeoutMs }));

/** The file stays open until the statements are garbage collected, so its write-ahead log is folded in now. */
export function closeDatabase(database: Database): void {
  if (!database.isOpen) return;
  try {
    database.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
  } catch {
    // On a full disk the log stays, and the next connection reads it.
  }
  database.close();
}

/** Such as SQLITE_BUSY. Empty if the error is not SQLite's. */
export const sqliteCodeOf = (error: unknown): string => (error as { sqliteCodeName?: string }).sqliteCodeName ?? "";
