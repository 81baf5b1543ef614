// Reads the whole log, as a node without checkpoints would, and checks the checkpoints against it.
import { isDeepStrictEqual } from "node:util";
import { ThawError } from "../core/errors.ts";
import { mapConcurrently } from "../storage/deep/concurrently.ts";
import type { DeepStorage } from "../storage/deep/index.ts";
import { deltaOf } from "./entry-delta.ts";
import { damagedLog, decodeLogObject, encodeCheckpoint } from "./log-format.ts";
import { entryKey, listCheckpoints, listEntries, readEntry } from "./log.ts";
import { applyDelta, checkpointOf, emptyState, type State } from "./state.ts";

const CONCURRENT_READS = 32;

export type LogAudit = { entries: number; checkpoints: number; problems: string[] };

/** Returns a `damagedData` error instead of throwing it. Other errors are thrown. */
export async function orDamage<T>(work: () => T | Promise<T>): Promise<T | ThawError> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof ThawError && error.code === "damagedData") return error;
    throw error;
  }
}

async function checkCheckpoint(storage: DeepStorage, key: string, state: State | undefined): Promise<void> {
  const bytes = await storage.read(key);
  // A writer has pruned this checkpoint since it was listed.
  if (bytes === undefined) return;
  const location = storage.describe(key);
  const stored = decodeLogObject("checkpoint", bytes, location);
  if (state === undefined) return;
  const expected = Buffer.concat(await encodeCheckpoint(checkpointOf(state)));
  if (!isDeepStrictEqual(stored, decodeLogObject("checkpoint", expected, location)))
    throw damagedLog(location, "disagrees with the entries before it");
}

/** `head` is a version that is known to exist. `checkStopped` throws to end the audit early. */
export async function auditLog(storage: DeepStorage, head: number, checkStopped: () => void): Promise<LogAudit> {
  const checkpoints = await listCheckpoints(storage, 0);
  const listed = [...checkpoints, ...(await listEntries(storage, head))];
  const last = listed.reduce((latest, { version }) => Math.max(latest, version), head);
  const problems: string[] = [];
  // After a damaged entry the state is unknown, and only checksums can be checked.
  let state: State | undefined = emptyState("");

  async function checkEntry(version: number, entry: Awaited<ReturnType<typeof readEntry>> | ThawError): Promise<void> {
    const location = storage.describe(entryKey(version));
    const damage = await orDamage(() => {
      if (entry === undefined) throw damagedLog(location, "is missing");
      if (entry instanceof ThawError) throw entry;
      if (state) applyDelta(state, deltaOf(state, entry, location));
    });
    if (!damage) return;
    problems.push(damage.message);
    state = undefined;
  }

  for (let first = 0; first <= last; first += CONCURRENT_READS) {
    checkStopped();
    const versions = Array.from({ length: Math.min(CONCURRENT_READS, last + 1 - first) }, (_, i) => first + i);
    const entries = await mapConcurrently(versions, CONCURRENT_READS, (version) =>
      orDamage(() => readEntry(storage, version)),
    );
    for (const [i, version] of versions.entries()) {
      await checkEntry(version, entries[i]);
      const checkpoint = checkpoints.find((object) => object.version === version);
      const damage = checkpoint && (await orDamage(() => checkCheckpoint(storage, checkpoint.key, state)));
      if (damage) problems.push(damage.message);
    }
  }
  return { entries: last + 1, checkpoints: checkpoints.length, problems };
}
