// Takes one batch of a stream from payloads to a commit. A submission that cannot be committed is taken out and the rest
// is built again, so that it fails no other.
import type { Logger } from "pino";
import type { Catalog } from "../../catalog/index.ts";
import { NO_COUNTS, type Advance } from "../../catalog/positions.ts";
import { ERROR_KINDS, ThawError } from "../../core/errors.ts";
import type { DeepStorageConfig } from "../../storage/deep/index.ts";
import { metricsFor, storedSchemas } from "../job/existing.ts";
import { discard, isRefusal } from "../job/run.ts";
import { wideningCheck } from "../job/widening.ts";
import type { JobSpec } from "../spec.ts";
import type { BatchInput, BuiltBatch, PayloadOutcome } from "./build-task.ts";
import { fitToColumns } from "./fit.ts";
import type { MessageFormat } from "./kafka/message-text.ts";
import type { Payload } from "./payloads.ts";
import type { Publication, Publisher } from "./publisher.ts";
import { newRejectedKey } from "./rejected.ts";

/** How a stream's payloads become segments. Streams with the same `key` share their batches. */
export type StreamSpec = { key: string; jobSpec: JobSpec; messageFormat?: MessageFormat; allowTypeChanges: boolean };

/** `version` is the commit that holds the rows or, for a duplicate, a later one. */
export type Receipt = PayloadOutcome & { version: number; isDuplicate: boolean };

/** A payload that is committed whole, with its source's position if it has one. */
export type Submission = {
  payload: Payload;
  advance?: Advance;
  resolve: (receipt: Receipt) => void;
  reject: (error: unknown) => void;
};

export type BatchServices = {
  catalog: Catalog;
  deepStorage: DeepStorageConfig;
  logger: Logger;
  publisher: Publisher;
  /** Runs `buildBatch` on an ingestion thread. */
  runBuild(input: Omit<BatchInput, "file">): Promise<BuiltBatch>;
};

/** `fixed` names the columns that the batch must not widen. */
export type Batch<Entry = Submission> = { spec: StreamSpec; submissions: Entry[]; fixed: ReadonlySet<string> };

type Built = BuiltBatch & { startedAt: number };

export const duplicateReceipt = (version: number): Receipt => ({
  ...NO_COUNTS,
  rejections: [],
  version,
  isDuplicate: true,
});

export async function build(
  services: BatchServices,
  { spec, submissions, fixed }: Batch<Pick<Submission, "payload">>,
  { dryRun = false } = {},
): Promise<Built> {
  const { catalog } = services;
  const { dataSource } = spec.jobSpec;
  const startedAt = catalog.version();
  const columns = spec.allowTypeChanges ? [] : storedSchemas(catalog, dataSource).columns;
  const built = await services.runBuild({
    jobSpec: { ...fitToColumns(spec.jobSpec, columns, fixed), metrics: metricsFor(catalog, spec.jobSpec) },
    messageFormat: spec.messageFormat,
    payloads: submissions.map(({ payload }) => payload),
    rejectedKey: newRejectedKey(dataSource),
    dryRun,
  });
  return { ...built, startedAt };
}

/** A request that a bad row has failed. It has no rows in the batch, and does not use up its sequence number. */
export const hasFailed = ({ payload }: Pick<Submission, "payload">, { rejected }: PayloadOutcome): boolean =>
  rejected > 0 && payload.kind === "rows" && !payload.keepsBadRows;

/** Publishes, and first checks against the stored values any type that the batch widens. */
async function publish(services: BatchServices, { spec, submissions }: Batch, built: Built) {
  const { segments, startedAt, outcomes } = built;
  const moving = submissions.flatMap((submission, i) => {
    const { advance } = submission;
    return advance && !hasFailed(submission, outcomes[i]!) ? [{ submission, advance, counts: outcomes[i]! }] : [];
  });
  const check = spec.allowTypeChanges ? null : wideningCheck(services.deepStorage, undefined);
  const batch = { dataSource: spec.jobSpec.dataSource, segments, startedAt, advances: moving, check };
  for (;;) {
    const publication: Publication = await services.publisher.publish(batch);
    if (publication.kind === "refused") throw publication.error;
    if (publication.kind === "committed") return publication;
    if (publication.kind === "misplaced")
      return { verdicts: new Map(publication.verdicts.map((verdict, i) => [moving[i]!.submission, verdict])) };
    await check!.verify(publication.widenings);
  }
}

/** Settles what it can of the batch, and returns the batches that are left to try, in order. */
async function attempt(services: BatchServices, batch: Batch, building: Promise<Built>): Promise<Batch[]> {
  const { submissions } = batch;
  const built = await services.publisher.expect(building);
  const discardBuilt = async () => (built.keys.length > 0 ? discard(services, built.keys) : undefined);
  const published = await publish(services, batch, built).catch(async (error: unknown) => {
    // Segments that a commit may name must stay.
    if (isRefusal(error)) await discardBuilt();
    throw error;
  });
  if ("version" in published) {
    for (const [i, { resolve }] of submissions.entries())
      resolve({ ...built.outcomes[i]!, version: published.version, isDuplicate: false });
    return [];
  }
  await discardBuilt();
  const left = { follows: [] as Submission[], undecided: [] as Submission[] };
  for (const submission of submissions) {
    const verdict = published.verdicts.get(submission) ?? "follows";
    if (verdict === "duplicate") submission.resolve(duplicateReceipt(services.catalog.version()));
    else if (verdict instanceof ThawError) submission.reject(verdict);
    else left[verdict].push(submission);
  }
  return [left.follows, left.undecided].filter((own) => own.length > 0).map((own) => ({ ...batch, submissions: own }));
}

/** The batches to try after a failure that the rows may have caused. Without any, the submissions fail. */
function remediesFor(batch: Batch, error: unknown): Batch[] {
  if (!(error instanceof ThawError) || ERROR_KINDS[error.code].status !== 400) return [];
  const { submissions, fixed } = batch;
  const column = error.details.widens as string | undefined;
  if (column !== undefined && !fixed.has(column)) return [{ ...batch, fixed: new Set([...fixed, column]) }];
  if (submissions.length === 1) return [];
  const half = submissions.length >> 1;
  return [submissions.slice(0, half), submissions.slice(half)].map((own) => ({ ...batch, submissions: own }));
}

/** Resolves once each submission is settled. `building` may have been started while earlier batches were committed. */
export async function settle(services: BatchServices, batch: Batch, building = build(services, batch)): Promise<void> {
  const left = await attempt(services, batch, building).catch((error: unknown) => {
    const remedies = remediesFor(batch, error);
    if (remedies.length === 0) for (const { reject } of batch.submissions) reject(error);
    return remedies;
  });
  for (const next of left) await settle(services, next);
}
