// A job's build phase: spilled rows are gathered by time chunk, built into segments and uploaded.
import type { NewSegment } from "../../catalog/publication.ts";
import { newSegmentIdentity } from "../../catalog/segments.ts";
import { resourceLimit } from "../../core/errors.ts";
import { indexesBelow } from "../../core/search.ts";
import { formatTimestamp } from "../../core/time/iso.ts";
import { mapConcurrently } from "../../storage/deep/concurrently.ts";
import { byChunk, pack, planDimensions, sizeEstimator, requireFewSegments } from "../build/plan.ts";
import type { Slice } from "../build/spill.ts";
import type { ParsedInput } from "./findings.ts";
import type { Workshop } from "./parsing.ts";
import type { BuildGroup } from "./tasks.ts";

/** Small chunks share a task, so that their uploads overlap. Each counts as this much at least. */
const SMALL_CHUNK_BYTES = 256 << 10;
const BUNDLE_BYTES = 8 << 20;

/** Whatever the number of threads, the tasks that run at once hold no more rows than this many of the largest builds. */
const FULL_BUILDS = 3;

type SizeEstimator = (slices: readonly Slice[]) => number;

const rowsOf = (slices: readonly Slice[]): number => slices.reduce((sum, { rows }) => sum + rows, 0);

const groupsOf = ({ limits }: Workshop, slices: Slice[], sizeOf: SizeEstimator): Slice[][] =>
  pack(slices, (slice) => sizeOf([slice]), limits.buildBytes);

/** Without rollup a build goes a column at a time, so it can take this many times as much in less memory. */
const STREAMED_BUILD = 1.5;

/** How many tasks with these inputs may run at once. */
function concurrencyFor({ threads, limits }: Workshop, sizes: number[]): number {
  const largest = sizes.reduce((a, b) => Math.max(a, b), 1);
  return Math.min(threads, Math.max(1, Math.floor((FULL_BUILDS * limits.buildBytes) / largest)));
}

async function regroup(job: Workshop, groups: Slice[][], sizeOf: SizeEstimator): Promise<Slice[]> {
  const regrouped = await mapConcurrently(groups, concurrencyFor(job, groups.map(sizeOf)), (slices) =>
    job.pool.run("regroup", { slices, file: job.newSpillFile() }),
  );
  return regrouped.flat();
}

/** Rolls up a chunk that is too large to build at once, in parts, for as long as that shrinks it much. */
async function shrink(job: Workshop, slices: Slice[], sizeOf: SizeEstimator): Promise<Slice[][]> {
  const groups = groupsOf(job, slices, sizeOf);
  if (groups.length === 1) return groups;
  const smaller = await regroup(job, groups, sizeOf);
  if (groupsOf(job, smaller, sizeOf).length < groups.length) return shrink(job, smaller, sizeOf);
  if (!job.jobSpec.forceGuaranteedRollup) return groupsOf(job, smaller, sizeOf);
  throw resourceLimit(
    `forceGuaranteedRollup: the time chunk that starts at ${formatTimestamp(slices[0]!.chunk!)} is too large to roll up ` +
      "at once; choose a finer segmentGranularity, or turn the option off",
  );
}

/** Every key that may be written is in `keys` beforehand, so that a failed job knows what to remove. */
export async function buildAll(job: Workshop, parsed: ParsedInput, keys: string[]): Promise<NewSegment[]> {
  const { jobSpec, pool } = job;
  const sizeOf = sizeEstimator(parsed.subcolumns);
  const mixed = parsed.slices.filter(({ chunk }) => chunk === null);
  const unmixed = parsed.slices.filter(({ chunk }) => chunk !== null);
  const chunks = byChunk(unmixed.concat(await regroup(job, groupsOf(job, mixed, sizeOf), sizeOf)));

  const buildSizeOf: SizeEstimator = jobSpec.rollup ? sizeOf : (slices) => sizeOf(slices) / STREAMED_BUILD;
  const groups: Slice[][] = [];
  for (const slices of chunks)
    groups.push(...(jobSpec.rollup ? await shrink(job, slices, sizeOf) : groupsOf(job, slices, buildSizeOf)));
  const mostSegments = (slices: Slice[]): number => Math.ceil(rowsOf(slices) / jobSpec.maxRowsPerSegment);
  requireFewSegments(groups.reduce((sum, slices) => sum + mostSegments(slices), 0));

  const withIdentities = (slices: Slice[]): BuildGroup => {
    const identities = indexesBelow(mostSegments(slices)).map(() => newSegmentIdentity(jobSpec.dataSource));
    for (const { key } of identities) keys.push(key);
    return { slices, identities };
  };
  const dimensions = planDimensions(jobSpec, parsed.discovered, parsed.subcolumns, parsed.booleanWords);
  const bundles = pack(groups, (slices) => Math.max(sizeOf(slices), SMALL_CHUNK_BYTES), BUNDLE_BYTES);
  const concurrency = concurrencyFor(
    job,
    bundles.map((bundle) => buildSizeOf(bundle.flat())),
  );
  const built = await mapConcurrently(bundles, concurrency, (bundle) =>
    pool.run("build", { groups: bundle.map(withIdentities), dimensions }),
  );
  return built.flat();
}
