// A key coder gives each distinct key a small number, so that a group's state can be found by indexing an array.
// Dictionary ids and narrow longs are such numbers already; anything else goes through a hash table.
import type { ColumnData } from "../../core/batch.ts";
import type { VectorContext } from "../../cursor/vector-context.ts";
import type { NumberedBuckets } from "../../cursor/granularizer.ts";
import { vectorAt, vectorOf } from "../../cursor/steps/fused.ts";
import type { StoredTerms } from "../../cursor/stored-terms.ts";
import type { idTerms } from "../../cursor/vector-expressions.ts";
import type { NumberVector, VectorSelector } from "../../cursor/vectors.ts";
import { addressOf } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { element, fixed, i32, i64, op, POSITION, select, type Term } from "../../kernels/terms.ts";
import { copyNumbersOut, maskOfZeros } from "./arena-arrays.ts";
import { KeyTable, type TableLimits } from "./key-table.ts";

export type KeyCoder = {
  /** A row's code, an i32. */
  code: Term;
  /** The code of all of the current vector's rows, if they are seen to have the same. */
  sameCode?: () => number | undefined;
  /** The codes so far are below this, the current vector's too. */
  size: () => number;
  grows: boolean;
  /** Whether the current vector is of another dictionary than the ones before it. */
  isOutdated: () => boolean;
  /** The keys, column by column. It may allocate. */
  decode: (codes: Ptr, count: number) => ColumnData[];
};

const never = (): boolean => false;

const codesAt = (address: () => Ptr): Term => element("i32", vectorAt(address), POSITION);

export const NO_KEY: KeyCoder = {
  code: i32(0),
  sameCode: () => 0,
  size: () => 1,
  grows: false,
  isOutdated: never,
  decode: () => [],
};

export const STRIPES = 4;

/**
 * A key that is only a row's place in a cycle. Paired with a key of few values, it keeps neighbouring rows out of one
 * state, where each update would wait for the last.
 */
export const STRIPE: KeyCoder = {
  ...NO_KEY,
  code: op("i32.and", POSITION, i32(STRIPES - 1)),
  sameCode: undefined,
  size: () => STRIPES,
};

export function dictionaryCoder(context: VectorContext, { id, dictionary }: ReturnType<typeof idTerms>): KeyCoder {
  const first = dictionary();
  return {
    code: id,
    size: () => dictionary().size,
    grows: first.grows,
    isOutdated: () => dictionary() !== first,
    decode: (codes, count) => [first.extract(context.arena.view(Uint32Array, codes, count))],
  };
}

export function bucketCoder({ arena }: VectorContext, { starts, same, numbers }: NumberedBuckets): KeyCoder {
  const decode = (codes: Ptr, count: number): ColumnData[] => {
    const values = arena.allocate(count * 8);
    arena.kernels.gatherLongs(arena.copyIn(starts), 8, 0n, codes, count, values);
    return [copyNumbersOut(arena, "long", values, 0, count)];
  };
  return { code: codesAt(numbers), sameCode: same, size: () => starts.length, grows: false, isOutdated: never, decode };
}

/** For longs from `min` to `max`. Code 0 is null. */
export function offsetCoder(
  { arena }: VectorContext,
  { value, isNull }: StoredTerms,
  min: bigint,
  max: bigint,
): KeyCoder {
  const [base, size] = [min - 1n, Number(max - min) + 2];
  return {
    code: select(isNull, i32(0), op("i32.wrap_i64", op("i64.sub", value, fixed("i64", base)))),
    size: () => size,
    grows: false,
    isOutdated: never,
    decode: (codes, count) => {
      const values = arena.allocate(count * 8);
      arena.kernels.unpackLongs(codes, 4, base, count, values);
      return [copyNumbersOut(arena, "long", values, maskOfZeros(arena, codes, 4, count), count)];
    },
  };
}

/** Codes each vector of 64-bit keys by a hash table. */
function hashedCodes(
  context: VectorContext,
  table: KeyTable,
  keys: () => { values: Ptr; nulls: Ptr },
): Pick<KeyCoder, "code" | "size" | "grows"> {
  const output = context.newIds().byteOffset;
  const size = context.perVector(() => {
    const { values, nulls } = keys();
    return table.code(values, nulls, context.size, output);
  });
  const codes = (): Ptr => {
    size();
    return output;
  };
  return { code: codesAt(codes), size, grows: true };
}

export function hashCoder(
  context: VectorContext,
  selector: VectorSelector<NumberVector>,
  limits: TableLimits,
): KeyCoder {
  const { arena } = context;
  const [table, ordered] = [new KeyTable(arena, limits), context.newNumbers("long").values.byteOffset];
  const kind = selector.type === "LONG" ? "long" : "double";
  return {
    ...hashedCodes(context, table, () => {
      const { values, nulls } = selector.get();
      // NaN has many bit patterns, and is one group.
      if (kind === "double") arena.kernels.doublesToOrdered(values.byteOffset, context.size, ordered);
      return { values: kind === "double" ? ordered : values.byteOffset, nulls: addressOf(nulls) };
    }),
    isOutdated: never,
    decode: (codes, count) => {
      const values = table.keysOf(codes, count);
      if (kind === "double") arena.kernels.orderedToDoubles(values, count, values);
      return [copyNumbersOut(arena, kind, values, maskOfZeros(arena, codes, 4, count), count)];
    },
  };
}

/** A table with a slot for every possible key beats hashing until it has about as many slots as there are rows. */
export const maxDirectSlots = ({ likelyRows }: TableLimits): number =>
  Math.min(Math.max(2 * likelyRows, 4096), 2 ** 22);

/** One coder for two keys. Up to `maxSlots` combinations are numbered by arithmetic, and more by hashing. */
export function pairCoder(
  context: VectorContext,
  major: KeyCoder,
  minor: KeyCoder,
  maxSlots: number,
  limits: TableLimits,
): KeyCoder {
  const { arena } = context;
  const [size, minorSize] = major.grows || minor.grows ? [Infinity, 0] : [major.size() * minor.size(), minor.size()];
  const table = size <= maxSlots ? undefined : new KeyTable(arena, limits);
  const isOutdated = (): boolean => major.isOutdated() || minor.isOutdated();
  const decode: KeyCoder["decode"] = (codes, count) => {
    const [high, low] = [arena.allocate(count * 4), arena.allocate(count * 4)];
    if (table) arena.kernels.splitKeys(table.keysOf(codes, count), count, high, low);
    else arena.kernels.unpairCodes(codes, minorSize, count, high, low);
    const columns = major.decode(high, count);
    columns.push(...minor.decode(low, count));
    return columns;
  };
  if (!table) {
    const code = op("i32.add", op("i32.mul", major.code, fixed("i32", minorSize)), minor.code);
    return { code, size: () => size, grows: false, isOutdated, decode };
  }
  const [high, low] = [op("i64.extend_i32_u", major.code), op("i64.extend_i32_u", minor.code)];
  const keys = vectorOf(context, op("i64.or", op("i64.shl", high, i64(32n)), low));
  return { ...hashedCodes(context, table, () => ({ values: keys(), nulls: 0 })), isOutdated, decode };
}

/** A loop reads no more keys than this, however few values they have. */
const MAX_PAIRED = 16;

/** Keys are paired by arithmetic for as long as that fits a code, so that several take only one hash table. */
export const coderOfAll = (
  context: VectorContext,
  [first = NO_KEY, ...others]: readonly KeyCoder[],
  limits: TableLimits,
): KeyCoder =>
  others.reduce((major, minor, index) => {
    const isShallow = index % MAX_PAIRED < MAX_PAIRED - 1;
    const maxSlots = index === others.length - 1 ? maxDirectSlots(limits) : isShallow ? 2 ** 31 : 0;
    return pairCoder(context, major, minor, maxSlots, limits);
  }, first);
