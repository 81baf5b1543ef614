// Who gets a core first. The main loop, the download threads and spare actors do short steps that a query is waiting for, so
// they come before the regular actors, which come before ingestion.
import { getPriority, setPriority } from "node:os";

const NICER_BY = { processing: 4, ingest: 8 };
const NICEST = 19;

/** Only on Linux is a priority the thread's own, and not the whole process's. */
export function lowerPriority(role: keyof typeof NICER_BY): void {
  try {
    if (process.platform === "linux") setPriority(Math.min(getPriority() + NICER_BY[role], NICEST));
  } catch {
    // A sandbox may refuse it, and the thread works as well without.
  }
}
