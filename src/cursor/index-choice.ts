// Which parts of a filter to answer from bitmap indexes, judged from the header alone.
import { indexesBelow } from "../core/search.ts";
import type { QueryContext } from "../plan/context.ts";
import { usesBitmapIndex } from "../expression/filters/index.ts";
import type { ColumnLayout, DictionaryLayout } from "../segment/header.ts";
import { pagesAround } from "../segment/read-dictionary.ts";
import { bitmapClass } from "./bitmaps.ts";
import { combine, type Predicate, type StringRange } from "./predicate.ts";

/** Scanning a column is so quick that a bitmap wins only when it leaves few rows, and only if few are combined. */
const MAX_SELECTIVITY = 1 / 32;
const MAX_BITMAPS = 64;

/** The pages that may hold values of the range. */
export function pagesOfRange(dictionary: DictionaryLayout, { from, until }: StringRange): number[] {
  const [first] = pagesAround(dictionary, from);
  const last = until === null ? dictionary.pageRows.length - 1 : pagesAround(dictionary, until)[1];
  return indexesBelow(last - first + 1).map((index) => first + index);
}

type Estimate = { rows: number; bitmaps: number };

const total = (estimates: readonly Estimate[]): Estimate =>
  estimates.reduce((sum, { rows, bitmaps }) => ({ rows: sum.rows + rows, bitmaps: sum.bitmaps + bitmaps }), {
    rows: 0,
    bitmaps: 0,
  });

function estimateRange(dictionary: DictionaryLayout, range: StringRange): Estimate {
  const { pageRows, pageStarts } = dictionary;
  const ofPage = (page: number): Estimate => ({
    rows: pageRows[page]!,
    bitmaps: pageStarts[page + 1]! - pageStarts[page]!,
  });
  if (range.until !== `${range.from}\0`) return total(pagesOfRange(dictionary, range).map(ofPage));
  // Pages are cut by rows, so a common value has one to itself and is not mistaken for a rare one.
  const { rows, bitmaps } = ofPage(pagesAround(dictionary, range.from)[1]);
  return { rows: rows / bitmaps, bitmaps: 1 };
}

/** The rows and bitmaps that the predicate would read. Undefined unless indexes can answer all of it. */
function estimate(predicate: Predicate, layoutOf: (column: string) => ColumnLayout | undefined): Estimate | undefined {
  if (predicate.kind === "constant") return undefined;
  if (predicate.kind !== "leaf") {
    const parts = predicate.parts.map((part) => estimate(part, layoutOf));
    if (!parts.every((part) => part !== undefined)) return undefined;
    const sum = total(parts);
    return predicate.kind === "or"
      ? sum
      : { ...sum, rows: parts.reduce((least, { rows }) => Math.min(least, rows), sum.rows) };
  }
  const { passing, filter } = predicate;
  const layout = passing ? layoutOf(passing.column) : undefined;
  if (passing?.kind !== "strings" || layout?.kind !== "coded") return undefined;
  const dictionary = layout.dictionaries[0]!;
  if (dictionary.firstIndexFile === null || !usesBitmapIndex(filter.leaf, dictionary.pageStarts.at(-1)!))
    return undefined;
  const nulls = passing.nulls ? [{ rows: layout.nullCounts.reduce((sum, count) => sum + count, 0), bitmaps: 1 }] : [];
  // Each range takes a bitmap at least, so the ranges past the limit cannot change the choice.
  return total([
    ...nulls,
    ...passing.ranges.slice(0, MAX_BITMAPS + 1).map((range) => estimateRange(dictionary, range)),
  ]);
}

/** Splits a predicate in two, both of which a row must pass. */
export function chooseIndexes(
  predicate: Predicate,
  table: { rows: number; layoutOf: (column: string) => ColumnLayout | undefined },
  mode: QueryContext["bitmapIndexes"],
): { indexed: Predicate; residual: Predicate } {
  const pays = (conjunct: Predicate): boolean => {
    const cost = mode === "never" || !bitmapClass() ? undefined : estimate(conjunct, table.layoutOf);
    if (!cost || mode === "always") return cost !== undefined;
    return cost.rows <= table.rows * MAX_SELECTIVITY && cost.bitmaps <= MAX_BITMAPS;
  };
  const [indexed, residual]: [Predicate[], Predicate[]] = [[], []];
  for (const conjunct of predicate.kind === "and" ? predicate.parts : [predicate]) {
    (pays(conjunct) ? indexed : residual).push(conjunct);
  }
  return { indexed: combine("and", indexed), residual: combine("and", residual) };
}
