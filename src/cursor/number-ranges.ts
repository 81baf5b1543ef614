// Testing longs against sorted ranges, by whichever way suits how many and how wide the ranges are.
import type { Arena } from "../kernels/arena.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { Loop } from "../kernels/loop.ts";
import { element, fixed, i32, load, maskByte, op, parameter, POSITION, select, TRUE } from "../kernels/terms.ts";
import { packRanges, type NumberRange, type NumberRanges, type PackedRanges } from "./predicate.ts";
import { packedLong } from "./stored-terms.ts";
import { VECTOR_ROWS } from "./vectors.ts";

/** Writes to `hits` which of `count` values, packed as a block's are, lie in the ranges. */
export type MarkValues = (values: Ptr, count: number, hits: Ptr) => void;

/** Makes the test for values of this width and base. */
export type RangeTest = (width: number, base: bigint) => MarkValues;

/** Each range is one SIMD pass over the values' bytes. Past this many bytes a row, one lookup for each is quicker. */
const MAX_PASS_BYTES = 32;
/** A table with a byte for each number between the first range and the last must stay in the processor's cache. */
const MAX_TABLE_BYTES = 2n ** 21n;
const MAX_TABLE_BITS = 2n ** 25n;
const MAX_BYTE_FLAGS = 2 ** 18;
const MAX_SIEVED_VALUES = 2 ** 18;
/** The sieve is a Bloom filter with one hash. This many bytes for each value keep false positives rare. */
const SIEVE_BYTES_PER_VALUE = 32;
/** A short list can afford a sparser sieve than that. */
const MIN_SIEVE_BITS = 15;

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

/** Looks values up in a table of flags for the `size` numbers from `first` on. The flag after those is not set. */
function lookingUp(table: Ptr, first: bigint, size: number, isBytes: boolean): RangeTest {
  const now = { values: 0, hits: 0, bias: 0n };
  const loops = new Map<number, Loop>();
  function loopFor(width: number): Loop {
    const [start, last] = [fixed("i32", table), fixed("i64", BigInt(size))];
    const offset = packedLong(
      width,
      parameter("i32", () => now.values),
      parameter("i64", () => now.bias),
    );
    const at = op("i32.wrap_i64", select(op("i64.le_u", offset, last), offset, last));
    const byte = load("byte", op("i32.add", start, isBytes ? at : op("i32.shr_u", at, i32(3))));
    const flag = isBytes ? byte : maskByte(op("i32.and", op("i32.shr_u", byte, op("i32.and", at, i32(7))), TRUE));
    return new Loop([
      {
        target: element(
          "byte",
          parameter("i32", () => now.hits),
          POSITION,
        ),
        value: flag,
      },
    ]);
  }
  return (width, base) => {
    const bias = BigInt.asIntN(64, base - first);
    if (!loops.has(width)) loops.set(width, loopFor(width));
    return (values, count, hits) => {
      [now.values, now.hits, now.bias] = [values, hits, bias];
      loops.get(width)!.run({ rows: 0, start: 0, size: count }, 0);
    };
  };
}

/** A flag for each number from the first range to the last. It is a bit if bytes would not stay in the processor's cache. */
function byTable(arena: Arena, { mins, maxes }: PackedRanges): RangeTest {
  const first = mins[0]!;
  const size = Number(maxes.at(-1)! - first) + 1;
  const isBytes = mins !== maxes || size <= MAX_BYTE_FLAGS;
  const table = arena.zeros((isBytes ? size : size >>> 3) + 1);
  if (mins === maxes)
    arena.scope(() => arena.kernels.flagPoints(arena.copyIn(mins), mins.length, first, isBytes, table));
  else
    for (const [i, min] of mins.entries())
      arena.memory.fill(0xff, table + Number(min - first), table + Number(maxes[i]! - first) + 1);
  return lookingUp(table, first, size, isBytes);
}

function bySearch(arena: Arena, ranges: PackedRanges): RangeTest {
  const { kernels } = arena;
  const [{ length }, arePoints] = [ranges.mins, ranges.mins === ranges.maxes];
  const mins = arena.copyIn(ranges.mins);
  const maxes = arePoints ? mins : arena.copyIn(ranges.maxes);
  const [longs, slots] = [arena.allocate(VECTOR_ROWS * 8), arena.allocate(VECTOR_ROWS * 4)];
  const listed = arePoints ? length : ranges.mins.reduce((sum, min, i) => sum + Number(ranges.maxes[i]! - min) + 1, 0);
  const bits = Math.max(Math.ceil(Math.log2(listed * SIEVE_BYTES_PER_VALUE)), MIN_SIEVE_BITS);
  const sieve = listed > MAX_SIEVED_VALUES ? 0 : arena.zeros(2 ** bits);
  if (sieve) kernels.fillSieve(mins, maxes, length, sieve, bits);
  return (width, base) => (values, count, hits) => {
    kernels.unpackLongs(values, width, base, count, longs);
    if (!sieve) return kernels.searchRanges(longs, count, mins, maxes, length, hits);
    kernels.sieveSlots(longs, count, bits, slots);
    kernels.gatherBytes(sieve, slots, count, hits);
    kernels.confirmRanges(longs, count, mins, maxes, length, hits);
  };
}

function manyRanges(arena: Arena, ranges: PackedRanges): RangeTest {
  const span = ranges.maxes.at(-1)! - ranges.mins[0]!;
  const test = (span < (ranges.mins === ranges.maxes ? MAX_TABLE_BITS : MAX_TABLE_BYTES) ? byTable : bySearch)(
    arena,
    ranges,
  );
  if (!ranges.isInverted) return test;
  return (width, base) => {
    const mark = test(width, base);
    return (values, count, hits) => {
      mark(values, count, hits);
      arena.kernels.invertMask(hits, count, hits);
    };
  };
}

/** The ranges, if they are so few that SIMD passes test values of this width, which is the quickest way by far. */
export const fewRanges = (ranges: NumberRanges, width: number): NumberRange[] | undefined =>
  Array.isArray(ranges) && ranges.length * Math.max(width, 2) <= MAX_PASS_BYTES ? ranges : undefined;

export function rangeTest(arena: Arena, ranges: NumberRanges): RangeTest {
  let many: RangeTest | undefined;
  return (width, base) => {
    const few = fewRanges(ranges, width);
    if (few) return byPasses(arena, few, width, base);
    return (many ??= manyRanges(arena, Array.isArray(ranges) ? packRanges(ranges) : ranges))(width, base);
  };
}
