// Commits an import's steps, each with the mark that says what it brought.
import { isDeepStrictEqual } from "node:util";
import type { DataChange } from "../../catalog/log-format.ts";
import { additionOf, type NewSegment } from "../../catalog/publication.ts";
import { referenceTo, type SegmentDescriptor } from "../../catalog/segments.ts";
import type { State } from "../../catalog/state.ts";
import { ThawError } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { condense } from "../../core/interval.ts";
import type { IngestServices } from "../job/run.ts";
import { amendKeepingValues } from "../job/widening.ts";
import { hasImportSince, markText, rangesOf } from "./marks.ts";
import { traceOrigins } from "./origins.ts";
import type { Step } from "./plan.ts";

/** A step, or the start of one that replaces nothing. `done` counts its Druid segments so far. */
export type Progress = { step: Step; done: number; segments: NewSegment[] };

export type Publisher = ReturnType<typeof publisherFor>;

type Target = {
  dataSource: string;
  /** The commit from which the steps were planned, and the datasource's first import if it had one by then. */
  plannedAt: number;
  firstImport: number | undefined;
  allowTypeChanges: boolean;
};

export function publisherFor(services: Pick<IngestServices, "catalog" | "deepStorage">, target: Target) {
  const [{ catalog }, { dataSource, plannedAt, allowTypeChanges }] = [services, target];
  const importedAmong = traceOrigins(catalog, dataSource, target.firstImport ?? plannedAt + 1);
  let lastCommit = plannedAt;

  function markOf({ step, done, segments }: Progress): string {
    const { intervals, chunk, kept } = step;
    const partitions = condense([
      ...(kept ?? []),
      ...rangesOf(step.segments.slice(0, done).map(({ partition }) => partition)),
    ]);
    const isEmpty = segments.length === 0 && (kept === null || catalog.descriptors(dataSource, intervals).length === 0);
    return markText({ intervals, chunk, partitions, ...(isEmpty && { isEmpty }) }, lastCommit);
  }

  function additions(state: State, all: Progress[]) {
    if (hasImportSince(state, dataSource, lastCommit))
      throw new ThawError(
        "conflict",
        `another import is writing to ${JSON.stringify(dataSource)}; run this one again once it has ended`,
      );
    const segments = all.flatMap(({ step, segments: own }) =>
      own.map((segment) => ({ ...segment, visible: step.intervals })),
    );
    return additionOf(state, dataSource, segments, plannedAt);
  }

  async function commit(decide: (state: State) => DataChange | null): Promise<boolean> {
    const { version } = await amendKeepingValues(services, (state) => ({ change: decide(state), result: undefined }), {
      allowTypeChanges,
    });
    lastCommit = version ?? lastCommit;
    return version !== null;
  }

  return {
    /** The imported rows that a step would hide. */
    replacedBy: ({ intervals }: Step): Promise<SegmentDescriptor[]> =>
      importedAmong(catalog.descriptors(dataSource, intervals)),

    /** One commit for steps that only add rows. */
    async add(given: Progress[]): Promise<void> {
      const all = [...groupBy(given, ({ step }) => step).values()].map((ofStep) => ({
        ...ofStep.at(-1)!,
        segments: ofStep.flatMap(({ segments }) => segments),
      }));
      await commit((state) => ({ kind: "attach", ...additions(state, all), marks: all.map(markOf) }));
    },

    /** Gives what it hid. Tracing rows takes I/O, so it starts again if another writer changes them meanwhile. */
    async replace(progress: Progress): Promise<SegmentDescriptor[]> {
      const shown = () => catalog.descriptors(dataSource, progress.step.intervals);
      for (;;) {
        const before = shown();
        const hidden = await importedAmong(before);
        const replacing = (state: State): DataChange | null =>
          isDeepStrictEqual(shown(), before)
            ? {
                kind: "replace",
                ...additions(state, [progress]),
                appendId: markOf(progress),
                remove: hidden.map(referenceTo),
              }
            : null;
        if (await commit(replacing)) return hidden;
      }
    },
  };
}
