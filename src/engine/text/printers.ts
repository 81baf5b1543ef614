// A column's cells as texts in the arena, printed by kernels a few hundred rows at a time.
import type { CodedData, DoubleData, LongData } from "../../core/batch.ts";
import { timeZone } from "../../core/time/zone.ts";
import { LONG_MAX } from "../../core/values.ts";
import type { Arena } from "../../kernels/arena.ts";
import { CELL_BYTES, type Ptr } from "../../kernels/kernels.ts";
import { dictionaryTexts, textOf } from "../../kernels/texts.ts";

/** Few enough that all of a wide table's cells stay in the processor's cache until they are joined. */
export const PRINTED_ROWS = 512;

/** Text that is longer than this for so few rows is left to the row interpreter. */
export const MAX_PRINTED_BYTES = 2 ** 21;

/**
 * Writes the texts of `count` rows from `start` on, and marks in `fallbacks`, which is clear, those that it leaves to the
 * row interpreter. What it allocates is freed once the texts have been used.
 */
export type Print = (start: number, count: number, texts: Ptr, fallbacks: Ptr) => void;

/** Prepares to print in an arena. */
export type Printer = (arena: Arena) => Print;

type NumberData = LongData | DoubleData;

/** `print` is given the rows' values, and room for their cells. */
const ofNumbers =
  (
    { values, nulls }: NumberData,
    nullText: string,
    prepare: (arena: Arena) => (values: Ptr, count: number, cells: Ptr, texts: Ptr, fallbacks: Ptr) => void,
  ): Printer =>
  (arena) => {
    const [print, whenNull] = [prepare(arena), textOf(arena, Buffer.from(nullText))];
    return (start, count, texts, fallbacks) => {
      print(
        arena.copyIn(values.subarray(start, start + count)),
        count,
        arena.allocate(count * CELL_BYTES),
        texts,
        fallbacks,
      );
      if (!nulls) return;
      const mask = arena.copyIn(nulls.subarray(start, start + count));
      arena.kernels.fillMasked(texts, mask, count, whenNull, texts);
      arena.kernels.subtractMasks(fallbacks, mask, count, fallbacks);
    };
  };

export const longPrinter = (data: LongData, nullText: string): Printer =>
  ofNumbers(
    data,
    nullText,
    ({ kernels }) =>
      (values, count, cells, texts) =>
        kernels.printLongs(values, count, cells, texts),
  );

export const booleanPrinter = (data: LongData, nullText: string): Printer =>
  ofNumbers(data, nullText, (arena) => {
    const { kernels } = arena;
    const [yes, no] = [textOf(arena, Buffer.from("true")), textOf(arena, Buffer.from("false"))];
    return (values, count, _, texts) => {
      const positive = arena.zeros(count);
      kernels.markRange(values, 8, count, 1n, LONG_MAX - 1n, positive);
      kernels.fillLongs(texts, count, no);
      kernels.fillMasked(texts, positive, count, yes, texts);
    };
  });

const [LEAST_POWER, GREATEST_POWER] = [-292, 324];
let powersOfTen: BigUint64Array | undefined;

/** The table that `shortestDigits` describes, low half first. */
function listPowersOfTen(): BigUint64Array {
  const table = new BigUint64Array(2 * (GREATEST_POWER - LEAST_POWER + 1));
  for (let power = LEAST_POWER; power <= GREATEST_POWER; power++) {
    const shift = 127 - Math.floor(power * Math.log2(10));
    const part = (sign: number): bigint =>
      (10n ** BigInt(Math.max(sign * power, 0))) << BigInt(Math.max(sign * shift, 0));
    const leading = (part(1) + part(-1) - 1n) / part(-1);
    table.set([leading, leading >> 64n], 2 * (power - LEAST_POWER));
  }
  return table;
}

export const doublePrinter = (data: DoubleData, isFloat: boolean, nullText: string): Printer =>
  ofNumbers(data, nullText, (arena) => {
    const powers = arena.copyIn((powersOfTen ??= listPowersOfTen()));
    return (values, count, cells, texts, fallbacks) =>
      arena.kernels.printDoubles(values, count, isFloat, powers, cells, texts, fallbacks);
  });

export const timePrinter = (data: LongData, zoneId: string, isQuoted: boolean, nullText: string): Printer =>
  ofNumbers(data, nullText, (arena) => {
    const zone = timeZone(zoneId);
    const offsets = arena.array(Uint32Array, PRINTED_ROWS).fill(zone.fixedOffset ?? 0);
    const { words, kernels } = arena;
    return (values, count, cells, texts, fallbacks) => {
      for (let row = 0, at = values / 4; zone.fixedOffset === null && row < count; row++, at += 2)
        offsets[row] = zone.offsetAt((words[at + 1]! | 0) * 2 ** 32 + words[at]!);
      kernels.printTimes(values, offsets.byteOffset, count, isQuoted, cells, texts, fallbacks);
    };
  });

/** How a dictionary's bytes are written: as they are, or as a string of either syntax. */
export type Quoting = "none" | "json" | "csv";

export const entryPrinter =
  ({ ids, dictionary }: CodedData, quoting: Quoting, nullText: string): Printer =>
  (arena) => {
    const { kernels } = arena;
    const [entries, whenNull] = [dictionaryTexts(arena, dictionary), textOf(arena, Buffer.from(nullText))];
    return (start, count, texts, fallbacks) => {
      const [rowIds, nulls] = [arena.copyIn(ids.subarray(start, start + count)), arena.zeros(count)];
      kernels.gatherLongs(entries, 8, 0n, rowIds, count, texts);
      const length = kernels.totalLength(texts, count);
      if (length > MAX_PRINTED_BYTES) return kernels.fillMask(fallbacks, count, true);
      const bytes = arena.allocate(2 * (length + count));
      if (quoting === "json") kernels.printJsonStrings(texts, count, bytes, texts, fallbacks);
      if (quoting === "csv") kernels.printCsvFields(texts, count, bytes, texts);
      kernels.markRange(rowIds, 4, count, 0n, 0n, nulls);
      kernels.fillMasked(texts, nulls, count, whenNull, texts);
    };
  };
