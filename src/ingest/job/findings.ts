// What parsing has found in a job's input so far.
import type { Slice } from "../build/spill.ts";
import type { parseSplit } from "../rows/parse-split.ts";
import { MAX_DISCOVERED, type WordCount } from "../rows/row-table.ts";

/** For Parquet, `line` is the number of the row. */
export type BadRow = { input: string; line: number; reason: string };

type SplitResult = ReturnType<typeof parseSplit> & { slices: Slice[]; subcolumns: string[] };

export type ParsedInput = ReturnType<typeof nothingParsed>;

export const nothingParsed = () => ({
  /** In input order. */
  slices: [] as Slice[],
  subcolumns: new Set<string>(),
  /** The subcolumns with longs that a double cannot hold. */
  wideSubcolumns: new Set<string>(),
  /** By subcolumn: the words from `booleanWordsIn`. */
  booleanWords: new Map<string, Set<string>>(),
  words: new Map<string, WordCount>(),
  discovered: new Set<string>(),
  skipped: new Set<string>(),
  counts: { processed: 0, filteredOut: 0, outsideIntervals: 0, unparseable: 0 },
  badRows: [] as BadRow[],
  inputs: 0,
  bytesRead: 0,
});

/** Adds a split's slices, and what it showed of the columns. */
export function addFindings(parsed: ParsedInput, split: SplitResult): void {
  parsed.slices.push(...split.slices);
  for (const subcolumn of split.subcolumns) parsed.subcolumns.add(subcolumn);
  for (const subcolumn of split.wideSubcolumns) parsed.wideSubcolumns.add(subcolumn);
  for (const [name, word] of split.booleanWords)
    parsed.booleanWords.set(name, (parsed.booleanWords.get(name) ?? new Set<string>()).add(word));
  for (const { column, nulls, notFinite } of split.words) {
    const sum = parsed.words.get(column) ?? { nulls: 0, notFinite: 0 };
    parsed.words.set(column, { column, nulls: sum.nulls + nulls, notFinite: sum.notFinite + notFinite });
  }
  for (const name of split.discovered) parsed.discovered.add(name);
  for (const name of split.skipped) if (parsed.skipped.size < MAX_DISCOVERED) parsed.skipped.add(name);
}
