// What is asked of a quantiles sketch or a histogram, once its values are in order.

/** `values` ascend, and `atMost[i]` of the `count` values are no greater than `values[i]`. */
export type Distribution = { count: number; min: number; max: number; values: number[]; atMost: number[] };

/** The first index whose element passes a test that, once passed, all later ones pass. */
function firstPassing(sorted: number[], passes: (element: number) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(sorted[middle]!)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The least value that `fraction` of the values are no greater than; NaN if there are none. */
export function quantileOf({ count, min, max, values, atMost }: Distribution, fraction: number): number {
  if (count === 0) return NaN;
  if (fraction === 0 || fraction === 1) return fraction === 0 ? min : max;
  return values[firstPassing(atMost, (rows) => rows / count >= fraction)]!;
}

export function countBelow({ count, min, max, values, atMost }: Distribution, limit: number): number {
  if (limit <= min || limit > max) return limit <= min ? 0 : count;
  return atMost[firstPassing(values, (value) => value >= limit) - 1] ?? 0;
}

/** How many values fall before, between and after the split points. A point belongs to the bin that it starts. */
export function histogramOf(distribution: Distribution, splitPoints: number[]): number[] {
  const below = [0, ...splitPoints.map((point) => countBelow(distribution, point)), distribution.count];
  return below.slice(1).map((rows, i) => rows - below[i]!);
}

/** The points that cut the values' range into bins of equal width. */
export const evenSplitPoints = ({ min, max }: Distribution, bins: number): number[] =>
  Array.from({ length: bins - 1 }, (_, i) => min + ((max - min) / bins) * (i + 1));
