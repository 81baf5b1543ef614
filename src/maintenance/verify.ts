import { z } from "zod";
import { orDamage } from "../catalog/audit.ts";
import type { Catalog } from "../catalog/index.ts";
import { readLookup } from "../catalog/lookup-objects.ts";
import { SEGMENTS, type SegmentRecord } from "../catalog/segments.ts";
import { isVisible } from "../catalog/state.ts";
import { ThawError } from "../core/errors.ts";
import { formatInterval } from "../core/time/iso.ts";
import { validate } from "../core/validation.ts";
import { mapConcurrently } from "../storage/deep/concurrently.ts";
import { withStorage, type DeepStorage } from "../storage/deep/index.ts";
import { requireDataSource } from "./drop.ts";
import { TASKS_PER_THREAD, withInspector } from "./inspection-pool.ts";
import { dataSourceName, intervalField, requestSchema, type MaintenanceKind, type StoreServices } from "./kind.ts";

/** What was found sound or, in a dry run, would be read. Damage fails the job. */
export type VerifyReport = { type: "verify"; dryRun: boolean; logEntries: number; segments: number; bytes: number };

type UsedSegment = { dataSource: string; segment: SegmentRecord };

const MAX_PROBLEMS_SHOWN = 100;

const schema = requestSchema("verify", { dataSource: dataSourceName.optional(), interval: intervalField });
export type VerifyRequest = z.output<typeof schema>;

function usedSegments(catalog: Catalog, { dataSource: only, interval }: VerifyRequest): UsedSegment[] {
  if (only !== undefined) requireDataSource(catalog, only);
  return (only === undefined ? catalog.dataSources() : [only]).flatMap((dataSource) => {
    const segments = new Set(catalog.descriptors(dataSource, [interval]).map(({ segment }) => segment));
    return [...segments].map((segment) => ({ dataSource, segment }));
  });
}

const bytesOf = (used: readonly UsedSegment[]): number => used.reduce((sum, { segment }) => sum + segment.bytes, 0);

/** Returns a function that says what the listing alone shows to be wrong with a segment, or null. */
async function listingCheck(storage: DeepStorage): Promise<(segment: SegmentRecord) => string | null> {
  const sizes = new Map((await storage.list(SEGMENTS)).map(({ key, bytes }) => [key, bytes]));
  return ({ key, bytes }) => {
    const size = sizes.get(key);
    if (size === bytes) return null;
    return `segment ${storage.describe(key)} ${size === undefined ? "is missing" : `holds ${size} bytes instead of ${bytes}`}`;
  };
}

async function lookupProblems(storage: DeepStorage, catalog: Catalog): Promise<string[]> {
  const problems: string[] = [];
  for (const record of catalog.snapshot().lookups.values()) {
    const outcome = await orDamage(() => readLookup(storage, record));
    if (outcome instanceof ThawError) problems.push(outcome.message);
  }
  return problems;
}

function damageFound(problems: string[]): ThawError {
  const count = problems.length;
  const lines = problems.slice(0, MAX_PROBLEMS_SHOWN);
  if (count > lines.length) lines.push(`and ${count - lines.length} more`);
  const message = [`${count} ${count === 1 ? "object is" : "objects are"} damaged or missing:`, ...lines].join("\n  ");
  return new ThawError("damagedData", message, { details: { problems: count } });
}

export const verify: MaintenanceKind<VerifyRequest, VerifyReport, StoreServices> = {
  parse: (input) => validate(schema, input, ""),

  async run({ catalog, deepStorage }, request, options) {
    const { type, dryRun } = request;
    const usedNow = () => catalog.refresh().then(() => usedSegments(catalog, request));
    const atStart = await usedNow();
    const head = catalog.version();
    if (dryRun) return { type, dryRun, logEntries: head + 1, segments: atStart.length, bytes: bytesOf(atStart) };

    return withInspector(deepStorage, options, async (inspect) => {
      const { entries, problems } = await inspect("checkLog", head);
      // A long log takes hours to read, in which a stream's segments are merged and erased.
      const used = await usedNow();
      const bytes = bytesOf(used);
      const checkListed = await withStorage(deepStorage, listingCheck);
      let done = 0;
      const found = await mapConcurrently(used, options.threads * TASKS_PER_THREAD, async ({ dataSource, segment }) => {
        const problem = checkListed(segment) ?? (await inspect("checkSegment", segment));
        options.onProgress((done += segment.bytes), bytes);
        if (problem === null) return [];
        return [{ segment, text: `${problem} (${JSON.stringify(dataSource)}, ${formatInterval(segment.interval)})` }];
      });
      // A segment that has gone out of use meanwhile may have been erased, which is no damage.
      const damaged = await catalog.inspect(({ segments }) =>
        found.flat().filter(({ segment }) => segments.get(segment.id)?.spans.some(isVisible)),
      );
      const all = [...problems, ...damaged.map(({ text }) => text)];
      if (request.dataSource === undefined)
        all.push(...(await withStorage(deepStorage, (storage) => lookupProblems(storage, catalog))));
      if (all.length > 0) throw damageFound(all);
      return { type, dryRun, logEntries: entries, segments: used.length, bytes };
    });
  },
};
