// What earlier imports brought. Each commit of an import carries marks, which the log keeps as it keeps append ids. So
// they are in the bucket, commit with their rows, and outlast any compaction of those rows.
import { clip } from "../../catalog/intervals.ts";
import type { DataEntry, Revision } from "../../catalog/log-format.ts";
import type { State } from "../../catalog/state.ts";
import { condense, type Interval } from "../../core/interval.ts";

/** From its commit on, `intervals` hold these partitions of Druid's chunk, until a later mark covers them. */
export type Mark = {
  intervals: Interval[];
  /** Null where Druid no longer shows anything. */
  chunk: string | null;
  /** As ranges, since a chunk may have thousands. */
  partitions: Interval[];
  /** The partitions have no rows in the intervals. */
  isEmpty?: boolean;
};

/** The catalog forgets its oldest ids, but none that starts with `attach:`. */
const PREFIX = "attach:druid:";

export const rangesOf = (partitions: readonly number[]): Interval[] =>
  condense(partitions.map((start) => ({ start, end: start + 1 })));

/** The commit that the mark follows makes it unique, so that it never takes the place of an earlier one. */
export const markText = (mark: Mark, after: number): string => PREFIX + JSON.stringify({ ...mark, after });

const isMark = (appendId: string | null): boolean => appendId?.startsWith(PREFIX) ?? false;

export const isImport = (entry: DataEntry): boolean => ("marks" in entry ? entry.marks : [entry.appendId]).some(isMark);

type CommittedMark = Mark & { version: number };

const importMarks = ({ appends }: State, dataSource: string, since: number): CommittedMark[] =>
  [...appends.values()]
    .filter((append) => append.version > since && append.dataSource === dataSource && isMark(append.appendId))
    .map(({ appendId, version }) => ({ ...(JSON.parse(appendId.slice(PREFIX.length)) as Mark), version }));

export const hasImportSince = (state: State, dataSource: string, since: number): boolean =>
  importMarks(state, dataSource, since).length > 0;

/** No chunk of Druid's has this name, so the next import replaces the imported rows under a mark that has it. */
const UNKNOWN_CHUNK = "unknown";

/** The first commit whose mark the revision may have made untrue. */
function firstOutdatedBy({ revisions }: State, { kind, undoes }: Revision): number {
  if (kind === "drop") return 0;
  if (undoes === null) return Infinity;
  const undone = revisions.get(String(undoes))?.kind;
  return undone === "delete" ? Infinity : undone === "restore" ? 0 : undoes;
}

/** The datasource's marks, the latest first. A drop or a restore of imported rows counts as one, of an unknown chunk. */
export function marksIn(state: State, dataSource: string): CommittedMark[] {
  const marks = importMarks(state, dataSource, -1);
  const changes = [...state.revisions.values()].flatMap((revision) => {
    const [{ version }, first] = [revision, firstOutdatedBy(state, revision)];
    if (revision.dataSource !== dataSource || first > version) return [];
    const outdated = marks.filter((mark) => first <= mark.version && mark.version < version);
    const intervals = clip(revision.intervals, condense(outdated.flatMap((mark) => mark.intervals)));
    return intervals.length > 0 ? [{ intervals, chunk: UNKNOWN_CHUNK, partitions: [], version }] : [];
  });
  return [...marks, ...changes].sort((a, b) => b.version - a.version);
}
