// Filtering a whole block, one condition after another: over its bits while many rows are left, then over a list of them.
import { testedColumn } from "../expression/filters/index.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { fewRanges } from "./number-ranges.ts";
import { combine, leavesOf, type Leaf, type Predicate } from "./predicate.ts";
import { narrowStoredBlock, storedRangesOf, type NarrowBlock } from "./stored-filter.ts";
import type { VectorContext } from "./vector-context.ts";
import { compileNarrow, type Narrow } from "./vector-filter.ts";
import { VECTOR_ROWS } from "./vectors.ts";

/** The cost of testing one row, relative to gathering one row from a list. */
const COSTS = { simd: 1 / 64, lookup: 1 / 4, computed: 3 / 4 };

/** `tested` and `dropped` count rows. */
type Stage = { narrow: Narrow; narrowBlock: NarrowBlock | undefined; cost: number; tested: number; dropped: number };

/** A leaf's cost for each row. Undefined if the leaf can throw, since it then must not be reordered. */
function costIfSafe(context: VectorContext, leaf: Leaf): number | undefined {
  const { passing } = storedRangesOf(context, leaf) ?? {};
  if (passing) {
    const few = fewRanges(passing.kind === "ids" ? passing.ranges[0]! : passing.ranges, 4);
    return few ? COSTS.simd : COSTS.lookup;
  }
  const [filter, column] = [leaf.filter.leaf, testedColumn(leaf.filter)];
  const isMatch = (filter.type === "like" || filter.type === "search") && !filter.extraction;
  return isMatch && column !== undefined && !context.virtual(column) ? COSTS.computed : undefined;
}

/** Runs of stages. Those of one run may go in any order. Neighbours that might fail are one stage, to share steps. */
function stagesOf(context: VectorContext, predicate: Predicate, spareBits: Ptr): Stage[][] {
  const runs: { isSafe: boolean; parts: { part: Predicate; cost: number }[] }[] = [];
  for (const part of predicate.kind === "and" ? predicate.parts : [predicate]) {
    const cost = leavesOf(part).reduce((sum, leaf) => sum + (costIfSafe(context, leaf) ?? NaN), 0);
    const isSafe = !Number.isNaN(cost);
    if (runs.at(-1)?.isSafe !== isSafe) runs.push({ isSafe, parts: [] });
    runs.at(-1)!.parts.push({ part, cost });
  }
  const stage = (part: Predicate, cost: number): Stage => {
    const stored = part.kind === "leaf" ? storedRangesOf(context, part) : undefined;
    // Stored ranges are mostly tested a block at a time, and then need no test of vectors.
    let narrow = stored ? undefined : compileNarrow(context, part);
    return {
      narrow: (mask) => (narrow ??= compileNarrow(context, part))(mask),
      narrowBlock: stored && narrowStoredBlock(context, stored, spareBits),
      cost: Math.min(cost, COSTS.computed),
      tested: 2,
      dropped: 1,
    };
  };
  return runs.map(({ isSafe, parts }) => {
    const all = parts.map(({ part }) => part);
    return isSafe ? parts.map(({ part, cost }) => stage(part, cost)) : [stage(combine("and", all), COSTS.computed)];
  });
}

const costOfDropping = ({ cost, tested, dropped }: Stage): number => (cost * tested) / dropped;

/**
 * Lists at `rows` the passing rows of the context's block, and counts them. The candidates are the first `count` of the
 * block or, if `isListed`, of that list. If all of the block's rows pass, the list may be left unwritten.
 */
export type BlockFilter = (rows: Ptr, count: number, isListed: boolean) => number;

export function blockFilter(context: VectorContext, predicate: Predicate): BlockFilter {
  const { arena, table } = context;
  const { kernels } = arena;
  const newBits = (): Ptr => arena.allocate(Math.min(table.rows, table.blockRows) / 8);
  const [bits, runs] = [newBits(), stagesOf(context, predicate, newBits())];
  const [mask, positions] = [context.newMask().byteOffset, context.newIds().byteOffset];

  function narrowBits({ narrow, narrowBlock }: Stage, blockRows: number): number {
    context.control.checkCanceled();
    if (narrowBlock?.(bits, blockRows)) return kernels.countBits(bits, blockRows);
    for (let position = 0; position < blockRows; position += VECTOR_ROWS) {
      const [own, size] = [bits + position / 8, Math.min(VECTOR_ROWS, blockRows - position)];
      context.control.checkCanceled();
      context.moveTo(0, position, size);
      kernels.bitsToMask(own, size, mask);
      narrow(mask);
      kernels.keepMaskedBits(mask, size, own);
    }
    return kernels.countBits(bits, blockRows);
  }

  function narrowList({ narrow }: Stage, rows: Ptr, count: number): number {
    let passed = 0;
    context.offer(rows, count);
    for (let position = 0; position < count; position += VECTOR_ROWS) {
      context.control.checkCanceled();
      context.moveTo(rows, position, Math.min(VECTOR_ROWS, count - position));
      kernels.fillMask(mask, context.size, true);
      narrow(mask);
      const found = kernels.maskToRows(mask, context.size, 0, positions);
      kernels.gatherIds(context.rows, 4, 0, positions, found, rows + passed * 4);
      passed += found;
    }
    return passed;
  }

  return (rows, candidates, isListed) => {
    let count = candidates;
    const stages = runs.flatMap((run) => run.sort((a, b) => costOfDropping(a) - costOfDropping(b)));
    if (!isListed) kernels.setEveryBit(bits, count);
    for (const stage of stages) {
      // Once no row is left, the later columns' blocks are not even read.
      if (count === 0) return 0;
      if (!isListed && count < candidates * stage.cost) {
        kernels.bitsToRows(bits, candidates, count, rows);
        isListed = true;
      }
      const passed = isListed ? narrowList(stage, rows, count) : narrowBits(stage, candidates);
      stage.tested += count;
      stage.dropped += count - passed;
      count = passed;
    }
    if (!isListed && count > 0 && count < candidates) kernels.bitsToRows(bits, candidates, count, rows);
    return count;
  };
}
