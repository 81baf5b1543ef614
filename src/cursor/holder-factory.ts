// Construction: the work that all of a segment's cursors share, done once, after the fetch, on the download pool.
import { asBuffer } from "../core/batch.ts";
import { internalError } from "../core/errors.ts";
import { requireRole } from "../core/thread-role.ts";
import { TIME_COLUMN, type OrderBy } from "../core/types.ts";
import { MAX_UNPACKED } from "../expression/filters/value-list.ts";
import { discardBuffers } from "../kernels/discard.ts";
import type { ColumnLayout, SegmentHeader, StoredTable } from "../segment/header.ts";
import { PinnedReader, type PinnedFiles } from "../segment/pinned-files.ts";
import { idFinder, pagedDictionary, pageOfId } from "../segment/read-dictionary.ts";
import { bitmapClass, type Bitmap } from "./bitmaps.ts";
import { flattened, type Flattened } from "./flattened.ts";
import { rowAt, selectedBetween, type HolderData, type StoredParts } from "./holder-data.ts";
import { dictionariesOf, stringLeaves, type CursorPlan, type StringsPassing } from "./plan.ts";
import { constant, mapLeaves, packRanges, passesAll, type Predicate } from "./predicate.ts";
import { columnsByName, readableName } from "./table-columns.ts";

type CodedLayout = ColumnLayout & { kind: "coded" };
/** Half-open. Null is id 0. */
type IdRange = { from: number; until: number };
type Dictionaries = { reader: PinnedReader; layoutOf: (column: string) => CodedLayout };

/** Loaded as the thread starts, so that no query waits for it. Where it is missing, no plan uses an index. */
const RoaringBitmap32 = bitmapClass()!;

function lookUp({ column, nulls, ranges }: StringsPassing, dictionaryIndex: number, stored: Dictionaries): IdRange[] {
  const { codec, dictionaries } = stored.layoutOf(column);
  const layout = dictionaries[dictionaryIndex]!;
  const findId = idFinder(pagedDictionary(codec, layout, stored.reader), layout);
  const idFrom = (text: string | null): number => (text === null ? layout.pageStarts.at(-1)! : findId(text));

  const found: IdRange[] = nulls ? [{ from: 0, until: 1 }] : [];
  for (const range of ranges) {
    const [from, until, last] = [idFrom(range.from), idFrom(range.until), found.at(-1)];
    if (last?.until === from) last.until = until;
    else if (from < until) found.push({ from, until });
  }
  return found;
}

/** Turns ranges of strings into ranges of ids, in each dictionary that the blocks use. */
function resolveStrings(predicate: Predicate, blocks: Uint32Array, stored: Dictionaries): Predicate {
  return mapLeaves(predicate, (leaf) => {
    if (leaf.passing?.kind !== "strings") return leaf;
    const layout = stored.layoutOf(leaf.passing.column);
    const found: IdRange[][] = layout.dictionaries.map(() => []);
    for (const index of dictionariesOf(layout, blocks)) found[index] = lookUp(leaf.passing, index, stored);
    if (found.every((ids) => ids.length === 0)) return constant(false);
    const ranges = found.map((ids) => {
      const closed = ids.map(({ from, until }) => ({ min: BigInt(from), max: BigInt(until - 1) }));
      return closed.length > MAX_UNPACKED ? packRanges(closed) : closed;
    });
    return { ...leaf, passing: { ...leaf.passing, kind: "ids", ranges } };
  });
}

function matchingRows(predicate: Predicate, stored: Dictionaries): Bitmap {
  if (predicate.kind === "and" || predicate.kind === "or") {
    const parts = predicate.parts.map((part) => matchingRows(part, stored));
    return predicate.kind === "or"
      ? RoaringBitmap32.orMany(parts)
      : parts.reduce((rows, part) => rows.andInPlace(part));
  }
  const passing = predicate.kind === "leaf" ? predicate.passing : null;
  if (passing?.kind !== "strings") throw internalError("only ranges of strings have bitmap indexes");

  const layout = stored.layoutOf(passing.column).dictionaries[0]!;
  const index = pagedDictionary("binary", { ...layout, firstFile: layout.firstIndexFile! }, stored.reader);
  const rows = new RoaringBitmap32();
  for (const { from, until } of lookUp(passing, 0, stored)) {
    for (let id = from; id < until; id++) {
      const page = pageOfId(layout.pageStarts, id);
      const { offsets, bytes } = index.page(page);
      const at = id - layout.pageStarts[page]!;
      rows.orInPlace(RoaringBitmap32.deserialize(asBuffer(bytes.subarray(offsets[at], offsets[at + 1])), "portable"));
    }
  }
  return rows;
}

/** As in Druid, only data that is sorted by time first is ever reversed. */
const wantsReversal = ([stored]: OrderBy[], [preferred]: OrderBy[]): boolean =>
  stored?.column === TIME_COLUMN && preferred?.column === TIME_COLUMN && preferred.descending !== stored.descending;

/** By the pinned files, which belong to one plan. */
const knownParts = new WeakMap<PinnedFiles, Flattened<StoredParts>>();

function storedParts(
  { ordering, columns }: StoredTable,
  plan: CursorPlan,
  pinned: PinnedFiles,
): Flattened<StoredParts> {
  if (knownParts.has(pinned)) return knownParts.get(pinned)!;
  const planned = new Set([TIME_COLUMN, ...plan.columns, ...stringLeaves(plan.residual).map(({ column }) => column)]);
  const parts = flattened({
    ordering,
    columns: columns.filter((column) => planned.has(readableName(column))).map(flattened),
    unplannedColumns: columns.filter(({ name, path }) => !path && !planned.has(name)).map(({ name }) => name),
    pinned,
  });
  knownParts.set(pinned, parts);
  return parts;
}

function makeCursorHolder(header: SegmentHeader, plan: CursorPlan, pinned: PinnedFiles): HolderData {
  requireRole("download", "CursorHolder construction");
  const { spec } = plan;
  const { projection, rows, blockRows, ordering, columns } = header.tables[plan.table]!;
  const pages: ArrayBuffer[] = [];
  using reader = new PinnedReader(pinned, (page) => pages.push(page));
  const stored: Dictionaries = { reader, layoutOf: (name) => columnsByName(columns).get(name)!.layout as CodedLayout };

  const selection = passesAll(plan.indexed) ? null : matchingRows(plan.indexed, stored).toUint32Array();
  const residual = resolveStrings(plan.residual, plan.blocks, stored);
  // Index pages are freed at once; otherwise they cause a full garbage collection every few queries.
  discardBuffers(pages);
  const mayHaveRows = (block: number): boolean =>
    (residual.kind !== "constant" || residual.passes) &&
    (!selection || selectedBetween(selection, block * blockRows, (block + 1) * blockRows).length > 0);

  const isReversed = wantsReversal(ordering, spec.preferredOrdering);
  return {
    projection: projection?.name ?? null,
    rows,
    blockRows,
    stored: storedParts(header.tables[plan.table]!, plan, pinned),
    isReversed,
    canVectorize: !isReversed && spec.queryContext.vectorize !== false,
    virtualColumns: spec.virtualColumns,
    aggregators: spec.aggregators ?? [],
    blocks: plan.blocks.filter(mayHaveRows),
    firstRow: rowAt({ blockRows }, spec.firstBlock ?? 0),
    selection,
    residual,
  };
}

export const CursorHolderFactory = { makeCursorHolder };
