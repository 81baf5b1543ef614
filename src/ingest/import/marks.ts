// What earlier imports brought. Each commit of an import carries marks, which the log keeps as it keeps append ids. So
// they are in the bucket, commit with their rows, and outlast any compaction of those rows.
import type { DataEntry } from "../../catalog/log-format.ts";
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

/** The datasource's marks that were committed after the commit `since`, the latest first. */
export const marksIn = ({ appends }: State, dataSource: string, since = -1): (Mark & { version: number })[] =>
  [...appends.values()]
    .filter((append) => append.version > since && append.dataSource === dataSource && isMark(append.appendId))
    .map(({ appendId, version }) => ({ ...(JSON.parse(appendId.slice(PREFIX.length)) as Mark), version }))
    .sort((a, b) => b.version - a.version);
