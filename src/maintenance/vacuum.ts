import type { Logger } from "pino";
import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import { sampleEntries, statEntries } from "../catalog/log.ts";
import { segmentFolder, SEGMENTS } from "../catalog/segments.ts";
import { decideVacuum, firstVersionOfInterest, type StoreListing, type VacuumPlan } from "../catalog/vacuum.ts";
import { invalidInput, messageOf } from "../core/errors.ts";
import { HOUR, MINUTE } from "../core/time/calendar.ts";
import { averageLength, parsePeriod } from "../core/time/period.ts";
import { atField, validate } from "../core/validation.ts";
import type { SegmentLoader } from "../loader/index.ts";
import { withStorage, type DeepStorage } from "../storage/deep/index.ts";
import {
  dataSourceName,
  requestSchema,
  type MaintenanceKind,
  type MaintenanceOptions,
  type StoreServices,
} from "./kind.ts";
import { LOOKUPS } from "../catalog/lookup-objects.ts";

export type VacuumReport = {
  type: "vacuum";
  dryRun: boolean;
  /** Null if nothing was committed. */
  version: number | null;
  gracePeriod: string;
  /** Uploads that were begun before the grace period and never finished. Null if the store would not list them. */
  abandonedUploads: number | null;
} & Omit<VacuumPlan, "keys">;

/** Far longer than a query's default timeout and a node's default refresh period together. */
const SHORTEST_SAFE_GRACE_MS = HOUR;
const KEYS_PER_STEP = 256;

const schema = requestSchema("vacuum", {
  dataSource: dataSourceName.optional(),
  gracePeriod: z.string().default("P7D"),
  /** Allows a short grace period, and erases orphans that are older than the log. */
  force: z.boolean().default(false),
});
export type VacuumRequest = z.output<typeof schema>;

const lengthOf = (gracePeriod: string): number => averageLength(atField("gracePeriod", () => parsePeriod(gracePeriod)));

async function listStore(
  storage: DeepStorage,
  catalog: Catalog,
  { dataSource, dryRun }: VacuumRequest,
): Promise<StoreListing> {
  const entries = await sampleEntries(storage, await catalog.inspect(firstVersionOfInterest), catalog.version());
  const folders = dataSource === undefined ? [SEGMENTS, LOOKUPS] : [segmentFolder(dataSource)];
  const objects = (await Promise.all(folders.map((folder) => storage.list(folder)))).flat();
  const [first] = await statEntries(storage, [0]);
  // S3 tells the time in whole seconds, so a listing may know better. A date far ahead was set by hand.
  const clock = await (dryRun ? storage.now() : catalog.storeTime());
  const now = [...entries, ...objects].reduce(
    (latest, { modifiedAt }) => (modifiedAt < clock + MINUTE ? Math.max(latest, modifiedAt) : latest),
    clock,
  );
  return { now, logStartedAt: first?.modifiedAt ?? Infinity, entries, objects };
}

/** Undefined if uploads cannot be listed, which needs its own permission and is not supported by every store. */
async function abandonedUploads(storage: DeepStorage, cutoff: number, logger: Logger) {
  try {
    return (await storage.listUploads()).filter(({ startedAt }) => startedAt <= cutoff);
  } catch (error) {
    logger.warn({ cause: messageOf(error) }, "cannot look for abandoned uploads");
    return undefined;
  }
}

export async function vacuumStore(
  storage: DeepStorage,
  { catalog, logger }: { catalog: Catalog; logger: Logger },
  request: VacuumRequest,
  { signal, onProgress }: MaintenanceOptions,
): Promise<VacuumReport> {
  const { type, dataSource, gracePeriod, force, dryRun } = request;
  const graceMs = lengthOf(gracePeriod);
  const listing = await listStore(storage, catalog, request);
  signal.throwIfAborted();
  // Once the list is in the log nothing can come to name these objects. Any that a failure leaves are orphans.
  const { version, result } = await catalog.amend(
    (state) => decideVacuum(state, listing, { dataSource: dataSource ?? null, graceMs, force }),
    { dryRun },
  );
  const { keys, ...totals } = result;
  for (let done = 0; done < keys.length && !dryRun; done += KEYS_PER_STEP) {
    signal.throwIfAborted();
    await storage.delete(keys.slice(done, done + KEYS_PER_STEP));
    onProgress(Math.min(done + KEYS_PER_STEP, keys.length), keys.length);
  }
  const abandoned = await abandonedUploads(storage, listing.now - graceMs, logger);
  for (const upload of dryRun ? [] : (abandoned ?? [])) await storage.abortUpload(upload);
  return { type, dryRun, version, gracePeriod, ...totals, abandonedUploads: abandoned?.length ?? null };
}

export const vacuum: MaintenanceKind<VacuumRequest, VacuumReport, StoreServices> = {
  parse(input) {
    const request = validate(schema, input, "");
    const graceMs = lengthOf(request.gracePeriod);
    if (graceMs < 0) throw invalidInput("gracePeriod: must not be negative");
    if (graceMs < SHORTEST_SAFE_GRACE_MS && !request.force && !request.dryRun) {
      throw invalidInput("gracePeriod: one under PT1H can fail running queries and jobs, and so needs force");
    }
    return request;
  },

  run: (services, request, options) =>
    withStorage(services.deepStorage, (storage) => vacuumStore(storage, services, request, options)),
};

/** Keeps the cache free of the segments that any node has erased. Returns a function that stops that. */
export function forgetErasedSegments(catalog: Catalog, loader: SegmentLoader): () => void {
  let erasedBefore = -1;
  function forget(): void {
    const { index, segments } = catalog.state();
    const erased = index.nextRank - segments.size;
    if (erased === erasedBefore) return;
    erasedBefore = erased;
    for (const id of loader.cachedSegments()) if (!catalog.hasSegment(id)) loader.forget(id);
  }
  forget();
  return catalog.onChange(forget);
}
