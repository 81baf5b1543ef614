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
  dryRun: boolean;
  /** The counters that it ended with. */
  stats: object | null;
};

/** This node's job history. It is the only local data that cannot be rebuilt from deep storage. */
export type JobStore = ReturnType<typeof openJobStore>;

export const JOBS_TABLE = `
  CREATE TABLE jobs (
    id TEXT NOT NULL, type TEXT NOT NULL, dataSource TEXT NOT NULL, status TEXT NOT NULL,
    createdAt INTEGER NOT NULL, finishedAt INTEGER, error TEXT, report TEXT NOT NULL,
    dryRun INTEGER NOT NULL, stats TEXT NOT NULL, PRIMARY KEY (id, createdAt)
  );
  CREATE INDEX jobsByAge ON jobs (createdAt);`;

/** The last release kept one record for each id, and neither of the last two columns. */
const UPGRADE = `
  BEGIN;
  ALTER TABLE jobs RENAME TO earlier;
  DROP INDEX jobsByAge;
  ${JOBS_TABLE}
  INSERT INTO jobs SELECT *, instr(report, '"dryRun":true') > 0, 'null' FROM earlier;
  DROP TABLE earlier;
  COMMIT`;

/** Enough for a week of jobs at one a minute. */
const JOBS_KEPT = 10_000;
const INTERRUPTED = "Thaw stopped while this job was running; its data was published whole or not at all";

type JobRow = Omit<JobRecord, "report" | "dryRun" | "stats"> & { report: string; dryRun: number; stats: string };

const recordOf = (row: JobRow): JobRecord => ({
  ...row,
  report: parseJson(row.report),
  dryRun: row.dryRun === 1,
  stats: parseJson(row.stats) as object | null,
});

const rowOf = (record: JobRecord): JobRow => ({
  ...record,
  report: stringifyJson(record.report),
  dryRun: Number(record.dryRun),
  stats: stringifyJson(record.stats),
});

/** A scheduler may use an id again, and each run has its own record. */
export const runKey = ({ id, createdAt }: Pick<JobRecord, "id" | "createdAt">): string => `${createdAt} ${id}`;

export function openJobStore(database: Database, logger: Logger) {
  const file = database.location();
  if (!database.prepare("SELECT 1 FROM pragma_table_info('jobs') WHERE name = 'stats'").get()) database.exec(UPGRADE);
  // One process owns the database, so whatever it says is running died with the last one.
  database
    .prepare("UPDATE jobs SET status = 'failed', finishedAt = ?, error = ? WHERE status = 'running'")
    .run(Date.now(), INTERRUPTED);
  const upsert = database.prepare(
    `INSERT OR REPLACE INTO jobs
     VALUES (@id, @type, @dataSource, @status, @createdAt, @finishedAt, @error, @report, @dryRun, @stats)`,
  );
  const prune = database.prepare(
    `DELETE FROM jobs WHERE status <> 'running'
     AND createdAt < (SELECT createdAt FROM jobs ORDER BY createdAt DESC LIMIT 1 OFFSET ${JOBS_KEPT - 1})`,
  );
  const byId = database.prepare("SELECT * FROM jobs WHERE id = ? AND createdAt <= ? ORDER BY createdAt DESC LIMIT 1");
  const newest = database.prepare("SELECT * FROM jobs ORDER BY createdAt DESC, rowid DESC LIMIT ?");
  /** Records waiting to be written. A full disk must not stop a task, such as the vacuum that would free space. */
  const unsaved = new LRUCache<string, JobRecord>({ max: JOBS_KEPT });
  return {
    /** Replaces any record of the same run. Never throws. */
    save(record: JobRecord) {
      unsaved.set(runKey(record), record);
      try {
        for (const pending of [...unsaved.rvalues()] as JobRecord[]) {
          upsert.run(rowOf(pending));
          unsaved.delete(runKey(pending));
        }
        prune.run();
      } catch (error) {
        const facts = { file, cause: messageOf(error) };
        logger.warn(facts, "cannot write the job history; it is kept in memory");
      }
    },
    /** The latest run with this id that began by `latestStart`. */
    get(id: string, latestStart = Number.MAX_SAFE_INTEGER) {
      const pending = [...unsaved.values()].find((record) => record.id === id && record.createdAt <= latestStart);
      const row = byId.get(id, latestStart) as JobRow | undefined;
      return pending ?? (row && recordOf(row));
    },
    /** The newest first. */
    list(limit: number) {
      const saved = (newest.all(limit) as JobRow[]).filter((row) => !unsaved.has(runKey(row)));
      return [...unsaved.values(), ...saved.map(recordOf)].sort((a, b) => b.createdAt - a.createdAt).slice(0, limit);
    },
    clear: () => database.exec("DELETE FROM jobs"),
  };
}
