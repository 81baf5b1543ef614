// Runs one job that loads rows, and measures it.
import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

/** SQL that Thaw and DuckDB both answer, to show that two loads hold the same rows. */
export function totalsOf({ columns }) {
  const totals = { long: (name) => `SUM(${name})`, string: (name) => `COUNT(DISTINCT ${name})` };
  const list = columns.flatMap(({ name, type }) => totals[type]?.(`"${name}"`) ?? []);
  return `SELECT ${["COUNT(*)", ...list].map((total, i) => `CAST(${total} AS VARCHAR) AS t${i}`).join(", ")}`;
}

/** In a process of its own, at the default settings. The time includes starting its threads. `sql` runs afterwards. */
export async function runJob(job, sql, folder) {
  const dataDir = await mkdtemp(join(folder, "thaw-"));
  const script = join(import.meta.dirname, "ingest.node.js");
  try {
    return JSON.parse(
      (await promisify(execFile)(process.execPath, [script, JSON.stringify({ dataDir, job, sql })])).stdout,
    );
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
}
