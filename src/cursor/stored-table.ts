// A holder's columns, opened over its pinned files. Both kinds of cursor read through this.
import type { Codec } from "../core/batch.ts";
import { internalError } from "../core/errors.ts";
import type { ColumnInfo } from "../core/types.ts";
import type { Value } from "../core/values.ts";
import { extractEntries, type PagedDictionary } from "../kernels/dictionaries.ts";
import { dictionaryIndex, type ColumnLayout, type DictionaryLayout, type StoredColumn } from "../segment/header.ts";
import { HEAD_BYTES } from "../segment/internal-file.ts";
import type { PinnedReader } from "../segment/pinned-files.ts";
import { entryValue, pagedDictionary } from "../segment/read-dictionary.ts";
import type { CachingReader } from "./block-cache.ts";
import { restored } from "./flattened.ts";
import type { StoredParts } from "./holder-data.ts";
import { columnsByName } from "./table-columns.ts";
import type { VectorDictionary } from "./vectors.ts";

export type OpenColumn = ColumnInfo & { layout: ColumnLayout; dictionary: (block: number) => VectorDictionary };

export type OpenTable = ReturnType<typeof openTable>;

/** Up to this many entries, decoded values are kept; most rows then cost an array lookup. */
const MAX_REMEMBERED = 65_536;

/** `Array.from` visits every slot, which takes milliseconds for a large dictionary. */
function emptySlots(length: number): Value[] {
  const slots: Value[] = [];
  slots.length = length;
  return slots;
}

export function fixedDictionary(paged: PagedDictionary, index = 0): VectorDictionary {
  const size = paged.pageStarts.at(-1)!;
  let remembered: Value[] | undefined;
  return {
    size,
    index,
    grows: false,
    value: (id) =>
      size > MAX_REMEMBERED ? entryValue(paged, id) : ((remembered ??= emptySlots(size))[id] ??= entryValue(paged, id)),
    extract: (ids) => extractEntries(paged, ids),
  };
}

/** One more read from the page cache costs about as much as copying this many bytes. */
export const BYTES_PER_READ = 16_384;

function storedDictionary(codec: Codec, layout: DictionaryLayout, reader: PinnedReader): PagedDictionary {
  const source: PagedDictionary["source"] = ({ memory }, page) => {
    const fileId = layout.firstFile + page;
    const tail = HEAD_BYTES + 4 * (layout.pageStarts[page + 1]! - layout.pageStarts[page]! + 1);
    return {
      byteLength: reader.length(fileId),
      bytesPerCopy: BYTES_PER_READ,
      copyOffsets: (from, until, to) =>
        reader.readPart(fileId, HEAD_BYTES + 4 * from, HEAD_BYTES + 4 * until, memory, to),
      copyBytes: (start, end, to) => reader.readPart(fileId, tail + start, tail + end, memory, to),
    };
  };
  return { ...pagedDictionary(codec, layout, reader), source };
}

const plannedColumns = new WeakMap<StoredParts, StoredColumn[]>();

export function openTable(parts: StoredParts, reader: CachingReader) {
  if (!plannedColumns.has(parts)) plannedColumns.set(parts, parts.columns.map(restored));
  const planned = plannedColumns.get(parts)!;
  const column = (name: string): OpenColumn | undefined => {
    const stored = columnsByName(planned).get(name);
    if (!stored && parts.unplannedColumns.includes(name)) {
      throw internalError(`column "${name}" is not named by the CursorBuildSpec, so it was not pinned`);
    }
    if (!stored) return undefined;
    const { type, multiValue, layout } = stored;
    let current: VectorDictionary | undefined;
    const dictionary = (block: number): VectorDictionary => {
      if (layout.kind !== "coded") throw internalError(`column "${name}" has no dictionary`);
      const index = dictionaryIndex(layout.dictionaries, block);
      if (current?.index !== index)
        current = fixedDictionary(storedDictionary(layout.codec, layout.dictionaries[index]!, reader), index);
      return current;
    };
    return { type, multiValue, layout, dictionary };
  };
  return { reader, planned, column };
}
