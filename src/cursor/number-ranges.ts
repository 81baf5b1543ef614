// Testing longs against sorted ranges, by whichever way suits how many and how wide the ranges are.
import { LONG_MAX, LONG_MIN } from "../core/values.ts";
import type { Arena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { otherNumbers, type NumberRange } from "./predicate.ts";
import { VECTOR_ROWS } from "./vectors.ts";

/** Writes to `hits` which of `count` values, packed as a block's are, lie in the ranges. */
export type MarkValues = (values: Ptr, count: number, hits: Ptr) => void;

/** Makes the test for values of this width and base. */
export type RangeTest = (width: number, base: bigint) => MarkValues;

/** Each range is one SIMD pass over the values' bytes. Past this many bytes a row, one lookup for each is quicker. */
const MAX_PASS_BYTES = 32;
/** A table with a byte for each number between the first range and the last must stay in the processor's cache. */
const MAX_TABLE_BYTES = 2n ** 21n;
const MAX_SIEVED_VALUES = 2n ** 17n;
/** So few of a sieve's bytes are set that it lets hardly any wrong value through. */
const SIEVE_BYTES_PER_VALUE = 32;
/** A short list can afford a sparser sieve than that. */
const MIN_SIEVE_BITS = 15;
/** A table has this many zeros on either side, so that values of up to two bytes need no check of their bounds. */
const TABLE_MARGIN = 2 ** 16;

/** The ranges as offsets from a base, cut to what the width can hold. Eight bytes hold any long, wrapped around. */
export function packedPasses(
  ranges: readonly NumberRange[],
  width: number,
  base: bigint,
): { low: bigint; span: bigint }[] {
  const top = base + (1n << BigInt(8 * width)) - 1n;
  const cut = ({ min, max }: NumberRange): NumberRange => ({
    min: min > base ? min : base,
    max: max < top ? max : top,
  });
  return (width === 8 ? ranges : ranges.map(cut))
    .filter(({ min, max }) => min <= max)
    .map(({ min, max }) => ({ low: min - base, span: max - min }));
}

function byPasses({ kernels }: Arena, ranges: readonly NumberRange[], width: number, base: bigint): MarkValues {
  const passes = packedPasses(ranges, width, base);
  return (values, count, hits) => {
    // A block of width 0 holds one value, which is either in a range or not.
    kernels.fillMask(hits, count, width === 0 && passes.length > 0);
    if (width > 0) for (const { low, span } of passes) kernels.markRange(values, width, count, low, span, hits);
  };
}

function byTable(arena: Arena, ranges: readonly NumberRange[]): RangeTest {
  const { kernels } = arena;
  const first = ranges[0]!.min;
  const size = Number(ranges.at(-1)!.max - first) + 1;
  const table = arena.zeros(size + 2 * TABLE_MARGIN) + TABLE_MARGIN;
  for (const { min, max } of ranges)
    arena.memory.fill(0xff, table + Number(min - first), table + Number(max - first) + 1);
  return (width, base) => {
    const bias = base - first;
    if (width > 2) return (values, count, hits) => kernels.lookUpClamped(values, width, count, bias, table, size, hits);
    const start = table + Math.min(Math.max(Number(bias), -TABLE_MARGIN), size);
    return (values, count, hits) => kernels.lookUpBytes(values, width, count, start, hits);
  };
}

function bySearch(arena: Arena, ranges: readonly NumberRange[]): RangeTest {
  const { kernels } = arena;
  const mins = arena.copyIn(BigInt64Array.from(ranges, ({ min }) => min));
  const maxes = arena.copyIn(BigInt64Array.from(ranges, ({ max }) => max));
  const [longs, slots] = [arena.allocate(VECTOR_ROWS * 8), arena.allocate(VECTOR_ROWS * 4)];
  const listed = ranges.reduce((sum, { min, max }) => sum + max - min + 1n, 0n);
  const bits = Math.max(Math.ceil(Math.log2(Number(listed) * SIEVE_BYTES_PER_VALUE)), MIN_SIEVE_BITS);
  const sieve = listed > MAX_SIEVED_VALUES ? 0 : arena.zeros(2 ** bits);
  if (sieve) kernels.fillSieve(mins, maxes, ranges.length, sieve, bits);
  return (width, base) => (values, count, hits) => {
    kernels.unpackLongs(values, width, base, count, longs);
    if (!sieve) return kernels.searchRanges(longs, count, mins, maxes, ranges.length, hits);
    kernels.sieveSlots(longs, count, bits, slots);
    kernels.gatherBytes(sieve, slots, count, hits);
    kernels.confirmRanges(longs, count, mins, maxes, ranges.length, hits);
  };
}

function manyRanges(arena: Arena, ranges: readonly NumberRange[]): RangeTest {
  // NOT IN is a list too, of what lies between its ranges.
  const isInverted = ranges[0]!.min === LONG_MIN && ranges.at(-1)!.max === LONG_MAX;
  const listed = isInverted ? otherNumbers(ranges) : ranges;
  const test = (listed.at(-1)!.max - listed[0]!.min < MAX_TABLE_BYTES ? byTable : bySearch)(arena, listed);
  if (!isInverted) return test;
  return (width, base) => {
    const mark = test(width, base);
    return (values, count, hits) => {
      mark(values, count, hits);
      arena.kernels.invertMask(hits, count, hits);
    };
  };
}

/** Whether SIMD passes test values of this width, which is several times quicker than any other way. */
export const isFewRanges = (ranges: readonly unknown[], width: number): boolean =>
  ranges.length * Math.max(width, 2) <= MAX_PASS_BYTES;

export function rangeTest(arena: Arena, ranges: readonly NumberRange[]): RangeTest {
  let many: RangeTest | undefined;
  return (width, base) =>
    isFewRanges(ranges, width)
      ? byPasses(arena, ranges, width, base)
      : (many ??= manyRanges(arena, ranges))(width, base);
}
