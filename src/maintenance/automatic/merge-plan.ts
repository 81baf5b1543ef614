// Which of a time chunk's streamed segments are merged next. They are merged in tiers of size, so that a row is rewritten
// once for each fivefold growth of its segment, and a chunk holds few segments of each size. No I/O.
import { groupBy } from "../../core/group-by.ts";
import { pack } from "../../ingest/build/plan.ts";

type Sized = { segment: { rows: number } };

/** A larger factor rewrites rows less often, and leaves queries more segments to open. */
const TIER_FACTOR = 5;
const LEAST_INPUTS: Record<Pace, number> = { quiet: 2, steady: TIER_FACTOR, behind: 50 };
/** A quiet chunk's segment is rewritten for the sake of smaller ones only if it has at most this many times their rows. */
const MAX_REWRITE_RATIO = 10;
/** Bounds the time of one merge, and the size of its log entry. */
const MAX_INPUTS = 200;

const rowsOf = ({ segment }: Sized): number => segment.rows;

const tierOf = (input: Sized): number => rowsOf(input).toString(TIER_FACTOR).length;

/** The smallest segments, up to one that is too large to be worth rewriting for their sake. */
function worthMerging<T extends Sized>(smallestFirst: readonly T[]): T[] {
  let [smaller, count] = [0, 0];
  for (const [i, input] of smallestFirst.entries()) {
    if (rowsOf(input) <= smaller * MAX_REWRITE_RATIO) count = i + 1;
    smaller += rowsOf(input);
  }
  return smallestFirst.slice(0, count);
}

/** A `quiet` chunk expects no more rows, and is merged further. While streams are `behind`, merges wait as long as they can. */
export type Pace = "quiet" | "steady" | "behind";

/** Sets of segments that are due, smallest first. */
export function dueMerges<T extends Sized>(inputs: readonly T[], pace: Pace): T[][] {
  const sorted = inputs.toSorted((a, b) => rowsOf(a) - rowsOf(b));
  const tiers = [...groupBy(sorted, (input) => tierOf(input)).values()];
  const sets = pace === "quiet" ? [worthMerging(sorted)] : tiers;
  return sets.filter(({ length }) => length >= LEAST_INPUTS[pace]).flatMap((set) => pack(set, () => 1, MAX_INPUTS));
}
