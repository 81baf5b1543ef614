// Exact percentiles over frames, in n log n time however wide the frames are. The rows are sorted by value once, and a
// Fenwick tree counts which places of that order are in the frame.
import type { BatchColumn, DoubleData, LongData } from "../../core/batch.ts";
import type { Value } from "../../core/values.ts";
import { percentileOf, type Options } from "../../expression/aggregators/percentile.ts";
import { scratch } from "../../kernels/arena.ts";
import { inOrderOf, rankedRows } from "../sort.ts";
import type { Frames } from "./frames.ts";

/** `counted` is 1 for each row of `column` that takes part, and 0 for the others. */
export function framePercentiles(
  column: BatchColumn,
  counted: Uint8Array,
  { starts, ends }: Frames,
  options: Options,
): Value[] {
  const [{ values }, rows] = [column.data as LongData | DoubleData, counted.length];
  const order = rankedRows(rows, [inOrderOf(column)], Infinity);
  const [placeOf, tree] = [scratch(Int32Array, rows), scratch(Int32Array, rows + 1)];
  for (const [place, row] of order.entries()) placeOf[row] = place;
  let [first, end, size] = [0, 0, 0];

  function count(row: number, change: 1 | -1): void {
    if (counted[row] === 0) return;
    size += change;
    for (let node = placeOf[row]! + 1; node <= rows; node += node & -node) tree[node]! += change;
  }
  function valueAt(index: number): number | bigint {
    let [place, left] = [0, index];
    for (let step = 1 << (31 - Math.clz32(rows)); step > 0; step >>= 1)
      if (place + step <= rows && tree[place + step]! <= left) left -= tree[(place += step)]!;
    return values[order[place]!]!;
  }
  return Array.from(starts, (start, index) => {
    const until = Math.max(ends[index]!, start);
    while (end < until) count(end++, 1);
    while (first > start) count(--first, 1);
    while (first < start) count(first++, -1);
    while (end > until) count(--end, -1);
    return size === 0 ? null : percentileOf(size, valueAt, options);
  });
}
