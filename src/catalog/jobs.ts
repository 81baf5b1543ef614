import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { messageOf } from "../core/errors.ts";
import { parseJson, stringifyJson } from "../core/json.ts";
import type { Database } from "./sqlite.ts";

export type JobStatus = "running" | "succeeded" | "failed" | "canceled";

export type JobRecord = {
  id: string;
  type: string;
  dataSource: string;
  status: JobStatus;
  /** Milliseconds since the epoch. */
  createdAt: number;
  finishedAt: number | null;
  error: string | null;
  /** Any JSON data. */
  report: unknown;
};

/** This node's job history. It is the only local data that cannot be rebuilt from deep storage. */
export type JobStore = ReturnType<typeof openJobStore>;

export const JOBS_TABLE = `
  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, type TEXT NOT NULL, dataSource TEXT NOT NULL, status TEXT NOT NULL,
    createdAt INTEGER NOT NULL, finishedAt INTEGER, error TEXT, report TEXT NOT NULL
  );
  CREATE INDEX jobsByAge ON jobs (createdAt);`;

/** Enough for a week of jobs at one a minute. */
const JOBS_KEPT = 10_000;
const INTERRUPTED = "Thaw stopped while this job was running; its data was published whole or not at all";

type JobRow = Omit<JobRecord, "report"> & { report: string };

const recordOf = (row: JobRow): JobRecord => ({ ...row, report: parseJson(row.report) });

export function openJobStore(database: Database, logger: Logger) {
  const file = database.location();
  // One process owns the database, so whatever it says is running died with the last one.
  database
    .prepare("UPDATE jobs SET status = 'failed', finishedAt = ?, error = ? WHERE status = 'running'")
    .run(Date.now(), INTERRUPTED);
  const upsert = database.prepare(
    "INSERT OR REPLACE INTO jobs VALUES (@id, @type, @dataSource, @status, @createdAt, @finishedAt, @error, @report)",
  );
  const prune = database.prepare(
    `DELETE FROM jobs WHERE status <> 'running'
     AND createdAt < (SELECT createdAt FROM jobs ORDER BY createdAt DESC LIMIT 1 OFFSET ${JOBS_KEPT - 1})`,
  );
  const byId = database.prepare("SELECT * FROM jobs WHERE id = ?");
  const newest = database.prepare("SELECT * FROM jobs ORDER BY createdAt DESC, rowid DESC LIMIT ?");
  /** Records waiting to be written. A full disk must not stop a task, such as the vacuum that would free space. */
  const unsaved = new LRUCache<string, JobRecord>({ max: JOBS_KEPT });
  return {
    /** Replaces any record with the same id. Never throws. */
    save(record: JobRecord) {
      unsaved.set(record.id, record);
      try {
        for (const pending of [...unsaved.rvalues()] as JobRecord[]) {
          upsert.run({ ...pending, report: stringifyJson(pending.report) });
          unsaved.delete(pending.id);
        }
        prune.run();
      } catch (error) {
        const facts = { file, cause: messageOf(error) };
        logger.warn(facts, "cannot write the job history; it is kept in memory");
      }
    },
    get(id: string) {
      const row = byId.get(id) as JobRow | undefined;
      return unsaved.peek(id) ?? (row && recordOf(row));
    },
    /** The newest first. */
    list(limit: number) {
      const saved = (newest.all(limit) as JobRow[]).filter(({ id }) => !unsaved.has(id));
      return [...unsaved.values(), ...saved.map(recordOf)].sort((a, b) => b.createdAt - a.createdAt).slice(0, limit);
    },
    clear: () => database.exec("DELETE FROM jobs"),
  };
}
