// Ranges of a stored column's numbers or ids, tested on its blocks as they are packed.
import { orderedBits } from "../core/numbers.ts";
import { addressOf } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { dictionaryIndex, rowsInBlock } from "../segment/header.ts";
import { leafVerdict, type Verdict } from "./block-bounds.ts";
import { fewRanges, packedPasses, rangeTest, type RangeTest } from "./number-ranges.ts";
import type { PackedBlock } from "./packed-table.ts";
import type { Leaf, NumberRange, NumberRanges, Passing } from "./predicate.ts";
import { newMask, newValues } from "./steps/step.ts";
import type { StoredVectors, VectorContext } from "./vector-context.ts";

export type StoredRanges = { stored: StoredVectors; passing: Passing & { kind: "numbers" | "ids" } };

export function storedRangesOf(context: VectorContext, { passing }: Leaf): StoredRanges | undefined {
  if (!passing || passing.kind === "strings" || context.virtual(passing.column)) return undefined;
  const stored = context.stored(passing.column);
  return stored && { stored, passing };
}

/** A decimal's whole number is below this in size. */
const DECIMAL_LIMIT = 2 ** 51;
const MAX_DECIMAL_RANGES = 16;

/** The whole numbers that give doubles in these ranges when they are divided by `10^scale`. */
function decimalRanges(ranges: readonly NumberRange[], scale: number): NumberRange[] {
  const firstAbove = (bound: bigint): bigint => {
    let [low, high] = [-DECIMAL_LIMIT, DECIMAL_LIMIT];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (orderedBits(middle / 10 ** scale) > bound) high = middle;
      else low = middle + 1;
    }
    return BigInt(low);
  };
  return ranges
    .map(({ min, max }) => ({ min: firstAbove(min - 1n), max: firstAbove(max) - 1n }))
    .filter(({ min, max }) => min <= max);
}

/** `whole` is for unpacked values: ids, longs or ordered doubles. `packed` is for the current block's, if any are. */
type ForValues<T> = { whole: () => T; packed: (block: PackedBlock) => T | undefined };

/** `prepare` is called once for each list of ranges that the blocks turn out to need. */
function forValues<T>(
  context: VectorContext,
  { passing }: StoredRanges,
  prepare: (ranges: NumberRanges) => T,
): ForValues<T> {
  const known = new Map<number, T>();
  const preparedFor = (key: number, ranges: () => NumberRanges): T =>
    known.get(key) ?? known.set(key, prepare(ranges())).get(key)!;
  if (passing.kind === "ids") {
    const ofDictionary = (): T => {
      const index = dictionaryIndex(passing.ranges, context.block);
      return preparedFor(index, () => passing.ranges[index]!);
    };
    return { whole: ofDictionary, packed: ofDictionary };
  }
  const { ranges } = passing;
  const whole = (): T => preparedFor(-1, () => ranges);
  const packed: ForValues<T>["packed"] = ({ form, scale }) => {
    if (form === "offsets") return whole();
    const isDecimal = form === "decimal" && Array.isArray(ranges) && ranges.length <= MAX_DECIMAL_RANGES;
    return isDecimal ? preparedFor(scale, () => decimalRanges(ranges, scale)) : undefined;
  };
  return { whole, packed };
}

const verdictOf = ({ table, block }: VectorContext, { passing, stored: { column } }: StoredRanges): Verdict =>
  column.layout ? leafVerdict(passing, column.layout, block, rowsInBlock(table, block)) : undefined;

/** Writes to `hits` which rows are in range, and returns their null flags, or 0. */
function hitMarker(context: VectorContext, ranges: StoredRanges): (hits: Ptr) => Ptr {
  const { stored } = ranges;
  const tests = forValues(context, ranges, (each): RangeTest => rangeTest(context.arena, each));
  const orderedValues = newValues(context);
  const markWhole = context.perBlock(() => tests.whole()(stored.column.kind === "coded" ? 4 : 8, 0n));
  const markPacked = context.perBlock(() => {
    const block = stored.block();
    return tests.packed(block)?.(block.width, block.base);
  });
  return (hits) => {
    const mark = context.rows ? undefined : markPacked();
    if (mark) {
      const { values, width, nulls } = stored.block();
      mark(values + context.start * width, context.size, hits);
      return nulls && nulls + context.start;
    }
    const vector = stored.get();
    if (vector.kind === "coded") {
      markWhole()(vector.ids.byteOffset, context.size, hits);
      return 0;
    }
    if (vector.kind === "double")
      context.arena.kernels.doublesToOrdered(vector.values.byteOffset, context.size, orderedValues);
    markWhole()(vector.kind === "double" ? orderedValues : vector.values.byteOffset, context.size, hits);
    return addressOf(vector.nulls);
  };
}

export function narrowStored(context: VectorContext, ranges: StoredRanges): (mask: Ptr) => void {
  const { kernels } = context.arena;
  const [hits, mark] = [newMask(context), hitMarker(context, ranges)];
  const verdictOfBlock = context.perBlock(() => verdictOf(context, ranges));
  const withNulls = ranges.passing.nulls ? kernels.orMasks : kernels.subtractMasks;
  return (mask) => {
    const verdict = verdictOfBlock();
    if (verdict === false) kernels.fillMask(mask, context.size, false);
    if (verdict !== undefined) return;
    const nulls = mark(hits);
    if (nulls) withNulls(hits, nulls, context.size, hits);
    kernels.andMasks(mask, hits, context.size, mask);
  };
}

/**
 * Clears the bits of the block's failing rows, in a few passes over all of them. It says whether it could: many ranges,
 * and doubles that are not decimals, are tested a vector at a time.
 */
export type NarrowBlock = (bits: Ptr, rows: number) => boolean;

/** `hits` has room for a block's bits. */
export function narrowStoredBlock(context: VectorContext, ranges: StoredRanges, hits: Ptr): NarrowBlock {
  const { kernels } = context.arena;
  const rangesOf = forValues(context, ranges, (each) => each);
  return (bits, rows) => {
    const [verdict, bytes] = [verdictOf(context, ranges), Math.ceil(rows / 8)];
    if (verdict === false) kernels.fillMask(bits, bytes, false);
    if (verdict !== undefined) return true;
    const block = ranges.stored.block();
    const { values, width, base, nulls } = block;
    const passing = rangesOf.packed(block);
    const few = passing && fewRanges(passing, width);
    if (!few) return false;
    const passes = packedPasses(few, width, base);
    kernels.fillMask(hits, bytes, width === 0 && passes.length > 0);
    if (width > 0) for (const { low, span } of passes) kernels.setRangeBits(values, width, rows, low, span, hits);
    if (nulls) kernels.putMaskedBits(nulls, rows, ranges.passing.nulls, hits);
    kernels.andMasks(bits, hits, bytes, bits);
    return true;
  };
}
