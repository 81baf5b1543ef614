// The types of the grouping operator. group-vectors.ts runs it on vectors and group-rows.ts on plain values.
import type { Batch } from "../../core/batch.ts";
import type { Granularity } from "../../core/granularity.ts";
import type { Interval } from "../../core/interval.ts";
import type { Aggregator } from "../../expression/aggregators/index.ts";

export type Grouping = {
  /** Unless this is null, a row's time bucket is the first key. `span` covers the rows' times. */
  buckets: { granularity: Granularity; span: Interval; isSortedByTime: boolean } | null;
  /** A multi-value row is one key. */
  keys: string[];
  aggregators: Aggregator[];
  /** With this many groups, a grouping whose keys seldom repeat may give up, so that its rows are passed on unmerged. */
  mayRepeatFrom: number;
  /** A table whose states take this much of the heap becomes a batch, and a new table starts. */
  maxHeapBytes?: number;
  /** Asked between blocks and tables, with the groups so far, where the rest start and the size of the states. True stops it there. */
  isFull: (groups: number, block: number, heapBytes: number) => boolean;
};

/** The key columns and then the aggregators' states. Unless `mayRepeat`, no two rows have the same key. */
export type GroupBatch = Batch & { mayRepeat?: boolean };

/** `resumeAt` is the first block that was left unread, if any was. It `hasGivenUp` if that was for keys that seldom repeat. */
export type Groups = { batches: GroupBatch[]; resumeAt: number | undefined; hasGivenUp?: boolean };
