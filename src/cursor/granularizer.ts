// Cuts one cursor into time buckets. It labels rows and never seeks, so the rows may be in any order.
import { bucketsOf, estimateBucketCount, type Granularity } from "../core/granularity.ts";
import type { Interval } from "../core/interval.ts";
import { TIME_COLUMN } from "../core/types.ts";
import type { Ptr } from "../kernels/kernels.ts";
import type { Cursor } from "./row-cursor.ts";
import type { StoredVectors, VectorContext } from "./vector-context.ts";
import type { VectorCursor } from "./vector-cursor.ts";
import { VECTOR_ROWS, type LongVector, type VectorSelector } from "./vectors.ts";

/** Buckets by number. `same` is that of the whole vector, if it is seen to have one, and `numbers` has each row's. */
export type NumberedBuckets = { starts: BigInt64Array; same: () => number | undefined; numbers: () => Ptr };

/** Listing more buckets than this would cost more than it saves. */
const MAX_NUMBERED_BUCKETS = 16_384;

/** Gives the first and last value of a long column's vector, without unpacking the rest. */
function firstAndLast(context: VectorContext, column: StoredVectors): () => BigInt64Array {
  const { arena } = context;
  const [rows, found] = [arena.array(Uint32Array, 2), arena.array(BigInt64Array, 2)];
  const rowAt = (position: number): number =>
    context.rows ? arena.words[context.rows / 4 + position]! : context.start + position;
  return () => {
    const { values, width, base } = column.block();
    rows[0] = rowAt(0);
    rows[1] = rowAt(context.size - 1);
    arena.kernels.gatherLongs(values, width, base, rows.byteOffset, 2, found.byteOffset);
    return found;
  };
}

/** Gives the bucket that holds a time. Quickest when successive times share a bucket. */
function bucketFinder(granularity: Granularity): (time: number) => Interval {
  const buckets = bucketsOf(granularity);
  let last: Interval = { start: 0, end: 0 };
  return (time) => {
    if (time >= last.start && time < last.end) return last;
    const start = buckets.floor(time);
    return (last = { start, end: buckets.next(start) });
  };
}

/** Exported from `thawdb/engine`, so it uses only the documented members of a cursor. */
export class CursorGranularizer {
  readonly #isAll: boolean;
  readonly #bucketAt: (time: number) => Interval;

  constructor(granularity: Granularity) {
    this.#isAll = granularity.type === "all";
    this.#bucketAt = bucketFinder(granularity);
  }

  /** The start of the bucket that holds `time`. */
  bucketOf(time: number): number {
    return this.#bucketAt(time).start;
  }

  /** Gives the start of the bucket of the cursor's current row. */
  rowBuckets(cursor: Pick<Cursor, "columnSelector">): () => number {
    if (this.#isAll) return () => this.bucketOf(0);
    const time = cursor.columnSelector(TIME_COLUMN);
    return () => this.bucketOf(Number(time.get()));
  }

  /** Gives the start of the bucket of each row of the cursor's current vector. */
  vectorBuckets(cursor: Pick<VectorCursor, "size" | "vectorSelector">): VectorSelector<LongVector> {
    const time = this.#isAll ? undefined : (cursor.vectorSelector(TIME_COLUMN) as VectorSelector<LongVector>);
    const output: LongVector = { kind: "long", values: new BigInt64Array(VECTOR_ROWS), nulls: null };
    const get = (): LongVector => {
      const times = time?.get().values;
      for (let row = 0; row < cursor.size; row++) output.values[row] = BigInt(this.bucketOf(Number(times?.[row] ?? 0)));
      return output;
    };
    return { type: "LONG", multiValue: false, get };
  }
}

/** As `CursorGranularizer.vectorBuckets`, but in the arena, and by a kernel if the buckets have a fixed width. */
export function bucketStarts(cursor: VectorCursor, granularity: Granularity): VectorSelector<LongVector> {
  const [{ context }, { fixed }] = [cursor, bucketsOf(granularity)];
  const output = context.newNumbers("long") as LongVector;
  const byRow = new CursorGranularizer(granularity).vectorBuckets(cursor);
  const time = cursor.vectorSelector(TIME_COLUMN) as VectorSelector<LongVector>;
  const get = context.perVector(() => {
    const [from, to] = [time.get().values.byteOffset, output.values.byteOffset];
    if (fixed) context.arena.kernels.floorTimes(from, context.size, BigInt(fixed.origin), BigInt(fixed.width), to);
    else output.values.set(byRow.get().values);
    return output;
  });
  return { ...byRow, get };
}

/** Numbers the buckets of `span`, which must cover the cursor's rows. Undefined if there are too many. */
export function numberedBuckets(
  { context }: VectorCursor,
  granularity: Granularity,
  span: Interval,
  isSortedByTime: boolean,
): NumberedBuckets | undefined {
  if (estimateBucketCount(granularity, span) > MAX_NUMBERED_BUCKETS) return undefined;
  const [buckets, bucketAt] = [bucketsOf(granularity), bucketFinder(granularity)];
  const edges = [buckets.floor(span.start)];
  while (edges.at(-1)! < span.end) edges.push(buckets.next(edges.at(-1)!));
  const numberOf = new Map(edges.map((edge, number) => [edge, number]));
  /** The number of the bucket that holds both times, if one does. */
  const shared = (first: bigint, last: bigint): number | undefined => {
    const { start, end } = bucketAt(Number(first));
    return last < end ? numberOf.get(start) : undefined;
  };

  const time = context.stored(TIME_COLUMN)!;
  const { layout } = time.column;
  const starts = BigInt64Array.from(edges, BigInt);
  const [address, codes] = [context.arena.copyIn(starts), context.newIds().byteOffset];
  // A block that lies in one bucket needs its times neither read nor unpacked.
  const ofBlock = context.perBlock((block) =>
    layout?.kind === "long" ? shared(layout.min[block]!, layout.max[block]!) : undefined,
  );
  const ends = firstAndLast(context, time);
  const ofSorted = (): number | undefined => {
    const [first, last] = ends();
    return shared(first!, last!);
  };
  const same = context.perVector(() => ofBlock() ?? (isSortedByTime ? ofSorted() : undefined));
  const numbers = (): Ptr => {
    const [{ kernels }, only] = [context.arena, same()];
    if (only !== undefined) kernels.fillIds(codes, context.size, only);
    else
      kernels.bucketCodes((time.get() as LongVector).values.byteOffset, context.size, address, edges.length - 1, codes);
    return codes;
  };
  return { starts: starts.subarray(0, -1), same, numbers };
}
