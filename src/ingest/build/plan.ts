// Decides which spilled rows are built together. Pure, and given slices in input order, so that the same input makes
// the same segments on any number of threads.
import { resourceLimit } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { isSubcolumnOf, SUBCOLUMN_KINDS, subcolumnName, type SubcolumnKind } from "../rows/subcolumns.ts";
import { areBooleanWords } from "../rows/words.ts";
import type { JobSpec } from "../spec.ts";
import { dimensionOfKind, discoveredDimension, parseDimension, type Dimension } from "../spec/dimensions.ts";
import type { PlannedDimension } from "./segments.ts";
import type { Slice } from "./spill.ts";

const MAX_SEGMENTS = 100_000;

export function requireFewSegments(count: number): void {
  if (count <= MAX_SEGMENTS) return;
  throw resourceLimit(
    `the task would write more than the limit of ${MAX_SEGMENTS} segments; choose a coarser segmentGranularity or a larger maxRowsPerSegment`,
  );
}

/** Estimates what slices take in memory once they are joined, when every row has every subcolumn. */
export function sizeEstimator(subcolumns: ReadonlySet<string>): (slices: readonly Slice[]) => number {
  let rowBytes = 0;
  for (const subcolumn of subcolumns)
    rowBytes += isSubcolumnOf("text", subcolumn) || isSubcolumnOf("json", subcolumn) ? 4 : 9;
  return (slices) => slices.reduce((sum, { rows, dictionaryBytes }) => sum + rows * rowBytes + dictionaryBytes, 0);
}

/** Groups consecutive items as evenly as possible. No group exceeds `maxSize`, unless a single item does. */
export function pack<T>(items: readonly T[], sizeOf: (item: T) => number, maxSize: number): T[][] {
  const total = items.reduce((sum, item) => sum + sizeOf(item), 0);
  const target = total / Math.ceil(total / maxSize);
  const runs: T[][] = [];
  let size = Infinity;
  for (const item of items) {
    if (size >= target || size + sizeOf(item) > maxSize) {
      runs.push([]);
      size = 0;
    }
    runs.at(-1)!.push(item);
    size += sizeOf(item);
  }
  return runs;
}

/** Groups slices by time chunk, earliest first. Each slice must lie in a single chunk. */
export const byChunk = (slices: readonly Slice[]): Slice[][] =>
  [...groupBy(slices, ({ chunk }) => chunk!)].sort(([a], [b]) => a - b).map(([, ofChunk]) => ofChunk);

export function planDimensions(
  jobSpec: JobSpec,
  discovered: Iterable<string>,
  subcolumns: ReadonlySet<string>,
  booleanWords: ReadonlyMap<string, ReadonlySet<string>> = new Map(),
): PlannedDimension[] {
  const uses = (kind: SubcolumnKind, { name }: Dimension): boolean => subcolumns.has(subcolumnName(kind, name));
  /** An `auto` column needs JSON's own booleans, while a guessed column of text cells takes words for them. */
  function holdsBooleans(dimension: Dimension): boolean {
    if (
      dimension.kind === "auto" ? dimension.prefersLong || !jobSpec.dimensions.guessed : dimension.kind !== "undecided"
    )
      return false;
    const kind = dimension.kind === "auto" ? "json" : "text";
    const words = booleanWords.get(subcolumnName(kind, dimension.name)) ?? [];
    const hasOthers = SUBCOLUMN_KINDS.some((other) => other !== kind && other !== "raw" && uses(other, dimension));
    return !hasOthers && areBooleanWords([...words]);
  }
  // One fraction or one word anywhere in the input decides the type in every segment.
  function decided(dimension: Dimension): Dimension {
    const { name, indexed } = dimension;
    if (holdsBooleans(dimension)) return parseDimension({ name, type: "boolean", createBitmapIndex: indexed }, "");
    if (dimension.kind !== "guessed" && dimension.kind !== "undecided") return dimension;
    if (uses("text", dimension) || uses("json", dimension)) return { ...dimensionOfKind(name, "string"), indexed };
    if (uses("double", dimension)) return { name, indexed, kind: "guessed", type: "DOUBLE" };
    if (dimension.kind === "guessed") return dimension;
    if (uses("long", dimension)) return { name, indexed, kind: "guessed", type: "LONG" };
    return { ...dimensionOfKind(name, uses("raw", dimension) ? "string" : "auto"), indexed };
  }
  const found = [...discovered].map((name) => discoveredDimension(jobSpec.dimensions, name));
  return [...jobSpec.dimensions.declared, ...found].map((given) => {
    const dimension = decided(given);
    const { kind } = dimension;
    // Words such as NA, with no other value, are kept as text and leave the type open. Beside numbers they read as null.
    const isUntyped =
      (given.kind === "auto" || given.kind === "undecided") &&
      !SUBCOLUMN_KINDS.some((subcolumn) => subcolumn !== "raw" && uses(subcolumn, dimension));
    // An `auto` column that is empty in just some segments would be STRING there, and widen the datasource's.
    const keepEmpty = kind === "auto" ? isUntyped : kind !== "string" || jobSpec.storeEmptyColumns;
    return { ...dimension, keepEmpty, isUntyped };
  });
}
