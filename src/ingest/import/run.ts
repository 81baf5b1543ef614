// Converts the segments of an import's steps on the ingestion pool, and commits them in order as they are ready.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pMapIterable } from "p-map";
import type { SegmentDescriptor } from "../../catalog/segments.ts";
import { ThawError } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { startIngestPool } from "../job/pool.ts";
import { DEFAULT_LIMITS, discard, newSpillFolder, type IngestServices } from "../job/run.ts";
import type { Conversion, Converted } from "./convert.ts";
import type { Step } from "./plan.ts";
import type { Progress, Publisher } from "./publish.ts";

type Options = Pick<Conversion, "skip" | "dryRun" | "allowedPaths"> & {
  signal: AbortSignal;
  publishers: Map<string, Publisher>;
  onConverted: (step: Step, converted: Converted) => void;
  onReplaced: (step: Step, hidden: SegmentDescriptor[]) => void;
};

/** How many segments may be converted while an earlier, larger one is not. Only their records are in memory. */
const MAX_AHEAD = 256;

/** A commit takes all that has become ready during the one before, so commits keep up however small the segments are. */
function commitQueue({ publishers, onReplaced }: Options, onFailure: (error: unknown) => void) {
  const waiting: Progress[] = [];
  let last = Promise.resolve();
  async function commitWaiting(): Promise<void> {
    for (const [dataSource, all] of groupBy(waiting.splice(0), ({ step }) => step.dataSource)) {
      const [publisher, added] = [publishers.get(dataSource)!, all.filter(({ step }) => step.kept !== null)];
      if (added.length > 0) await publisher.add(added);
      for (const progress of all)
        if (progress.step.kept === null) onReplaced(progress.step, await publisher.replace(progress));
    }
  }
  return {
    push(progress: Progress): void {
      waiting.push(progress);
      (last = last.then(commitWaiting)).catch(onFailure);
    },
    drained: () => last,
  };
}

/** A step that replaces rows is committed whole, and any other a segment at a time. */
export async function runSteps(services: IngestServices, steps: readonly Step[], options: Options): Promise<void> {
  const { deepStorage, threads, limits: { buildBytes } = DEFAULT_LIMITS } = services;
  const { skip, dryRun, allowedPaths, publishers } = options;
  const [folder, failure] = [await newSpillFolder(services.spillDir), new AbortController()];
  const signal = AbortSignal.any([options.signal, failure.signal]);
  const pool = startIngestPool({ deepStorage }, threads, signal);
  const commits = commitQueue(options, (error) => failure.abort(error));
  /** The keys of the segments that are stored, and that no commit has been asked for. */
  const unclaimed = new Set<string>();

  const units = steps.flatMap((step) =>
    (step.segments.length > 0 ? step.segments : [null]).map((segment, i) => ({ step, segment, done: i + 1 })),
  );
  async function convert({ step, segment, done }: (typeof units)[number], index: number) {
    const task = {
      intervals: step.intervals,
      skip,
      dryRun,
      allowedPaths,
      buildBytes,
      folder: join(folder, String(index)),
    };
    const converted = segment && (await pool.run("importSegment", { ...task, segment }));
    if (!dryRun) for (const { key } of converted?.segments ?? []) unclaimed.add(key);
    return { step, done, converted };
  }
  try {
    let segments: Progress["segments"] = [];
    for await (const { step, done, converted } of pMapIterable(units, convert, {
      concurrency: 2 * threads,
      backpressure: 2 * threads + MAX_AHEAD,
    })) {
      signal.throwIfAborted();
      const problem = converted?.problems[0];
      if (problem && !dryRun) throw new ThawError(problem.code, problem.message);
      if (converted) options.onConverted(step, converted);
      segments.push(...(converted?.segments ?? []));
      if (step.kept === null && done < step.segments.length) continue;
      for (const { key } of segments) unclaimed.delete(key);
      if (!dryRun) commits.push({ step, done, segments });
      else if (step.kept === null) options.onReplaced(step, await publishers.get(step.dataSource)!.replacedBy(step));
      segments = [];
    }
  } finally {
    await pool.close();
    await rm(folder, { recursive: true, force: true });
    if (unclaimed.size > 0) await discard(services, [...unclaimed]);
    await commits.drained();
  }
}
