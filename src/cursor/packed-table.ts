// Blocks in the arena, where kernels can read them: from a holder's pinned files, or from a batch in memory.
import { findColumn, type Batch, type CodedData, type ColumnData } from "../core/batch.ts";
import { internalError } from "../core/errors.ts";
import type { ColumnInfo } from "../core/types.ts";
import { longBounds, type Arena } from "../kernels/arena.ts";
import { asOnePage } from "../kernels/dictionaries.ts";
import type { Ptr } from "../kernels/kernels.ts";
import { dictionaryTexts, reusedRoom } from "../kernels/texts.ts";
import { dictionaryIndex, type ColumnLayout } from "../segment/header.ts";
import { HEAD_BYTES, readHead, type FileHead } from "../segment/internal-file.ts";
import type { CachingReader } from "./block-cache.ts";
import type { HolderData } from "./holder-data.ts";
import { BYTES_PER_READ, fixedDictionary, type OpenTable } from "./stored-table.ts";
import type { VectorDictionary } from "./vectors.ts";

/** `nulls` is 0 if the block has no null flags. */
export type PackedBlock = FileHead & { values: Ptr; nulls: Ptr };

export type PackedColumn = ColumnInfo & {
  kind: ColumnData["kind"];
  /** Null for a batch. */
  layout: ColumnLayout | null;
  /** Only a batch's long column has this. It reads every value, since no layout gives the bounds. */
  findBounds?: () => [min: bigint, max: bigint];
  /** Whether any block may have null flags. */
  hasNullFlags: boolean;
  /** Overwrites the block loaded before. Given ascending `rows`, it may leave the others' values arbitrary. */
  load: (block: number, rows: Uint32Array | null) => PackedBlock;
  dictionary: (block: number) => VectorDictionary;
  /** The address of a text for each entry of the block's dictionary, good until another dictionary's is asked for. */
  texts: (block: number) => Ptr;
};

export type PackedTable = { rows: number; blockRows: number; column: (name: string) => PackedColumn | undefined };

/** Eight bytes a value at the most, and one for its null flag. */
const blockBuffer = (arena: Arena, rows: number): Ptr => arena.allocate(HEAD_BYTES + rows * 9);

/** Copies a block to `buffer`. Given a few ascending `rows`, it copies only the parts that hold them. */
function readBlock(arena: Arena, reader: CachingReader, fileId: number, buffer: Ptr, rows: Uint32Array | null): Ptr {
  const length = reader.length(fileId);
  const read = (start: number, end: number): void => reader.readPart(fileId, start, end, arena.memory, buffer + start);
  const isSparse =
    rows !== null &&
    Math.min(rows.length * BYTES_PER_READ, (rows.at(-1)! - rows[0]!) * 8) < length / 2 - BYTES_PER_READ;
  read(0, isSparse ? HEAD_BYTES : length);
  const { count, width } = readHead(arena.memory, buffer);
  const tailStart = HEAD_BYTES + count * width;
  for (let [from, i] = [0, 1]; isSparse && i <= rows.length; i++) {
    if (i < rows.length && (rows[i]! - rows[i - 1]!) * width < BYTES_PER_READ) continue;
    const [first, end] = [rows[from]!, rows[i - 1]! + 1];
    read(HEAD_BYTES + first * width, HEAD_BYTES + end * width);
    if (length > tailStart) read(tailStart + first, tailStart + end);
    from = i;
  }
  return buffer;
}

function blockAt(arena: Arena, address: Ptr, length: number): PackedBlock {
  const { count, width, form, scale, base } = readHead(arena.memory, address);
  const tailStart = HEAD_BYTES + count * width;
  const nulls = length > tailStart ? address + tailStart : 0;
  return { count, width, form, scale, base, values: address + HEAD_BYTES, nulls };
}

/** Reads a dictionary's pages straight into the arena, and keeps them there until another dictionary is wanted. */
function textLoader(arena: Arena, reader: CachingReader, layout: ColumnLayout): PackedColumn["texts"] {
  const room = reusedRoom(arena);
  let [loaded, texts] = [-1, 0];
  return (block) => {
    if (layout.kind !== "coded") throw internalError("a column of numbers has no dictionary");
    const index = dictionaryIndex(layout.dictionaries, block);
    if (index === loaded) return texts;
    const { firstFile, pageStarts, pageRows } = layout.dictionaries[index]!;
    const lengths = Array.from(pageRows, (_, page) => reader.length(firstFile + page));
    const textBytes = 8 * pageStarts.at(-1)!;
    [loaded, texts] = [index, room(lengths.reduce((sum, length) => sum + length, textBytes))];
    let at = texts + textBytes;
    for (const [page, length] of lengths.entries()) {
      const cached = reader.locate(firstFile + page);
      const [first, offsets] = [pageStarts[page]!, (cached || at) + HEAD_BYTES];
      const entries = pageStarts[page + 1]! - first;
      if (!cached) reader.readInto(firstFile + page, arena.memory, at);
      arena.kernels.entryTexts(offsets, offsets + 4 * (entries + 1), entries, texts + 8 * first);
      at += length;
    }
    return texts;
  };
}

export function packHolder(
  arena: Arena,
  { rows, blockRows }: HolderData,
  { reader, column: open }: OpenTable,
): PackedTable {
  const column = (name: string): PackedColumn | undefined => {
    const opened = open(name);
    if (!opened) return undefined;
    const { layout } = opened;
    const buffer = blockBuffer(arena, Math.min(rows, blockRows));
    const load: PackedColumn["load"] = (block, wanted) => {
      const fileId = layout.firstFile + block;
      const extent = reader.extentOf(fileId);
      const address = reader.locate(fileId, extent) || readBlock(arena, reader, fileId, buffer, wanted);
      return blockAt(arena, address, extent.length);
    };
    const hasNullFlags = layout.kind !== "coded" && layout.nullCounts.some((count) => count > 0);
    return { ...opened, kind: layout.kind, hasNullFlags, load, texts: textLoader(arena, reader, layout) };
  };
  return { rows, blockRows, column };
}

export const BATCH_BLOCK_ROWS = 16_384;

export function packBatch(arena: Arena, batch: Batch): PackedTable {
  const column = (name: string): PackedColumn | undefined => {
    const found = findColumn(batch, name);
    if (!found) return undefined;
    const { type, multiValue, data } = found;
    const buffer = blockBuffer(arena, Math.min(batch.rows, BATCH_BLOCK_ROWS));
    const [elements, flags] = data.kind === "coded" ? [data.ids, null] : [data.values, data.nulls];
    const load = (block: number): PackedBlock => {
      const start = block * BATCH_BLOCK_ROWS;
      const part = elements.subarray(start, start + BATCH_BLOCK_ROWS);
      const values = arena.holds(part) ? part.byteOffset : buffer;
      const nulls = flags ? buffer + part.byteLength : 0;
      if (values === buffer) arena.write(part, buffer);
      if (flags) arena.write(flags.subarray(start, start + BATCH_BLOCK_ROWS), nulls);
      const form = data.kind === "double" ? "float64" : "offsets";
      return { count: part.length, width: part.BYTES_PER_ELEMENT, form, scale: 0, base: 0n, values, nulls };
    };
    const whole = data.kind === "coded" ? fixedDictionary(asOnePage(data.dictionary)) : undefined;
    const dictionary = (): VectorDictionary => {
      if (!whole) throw internalError(`column "${name}" has no dictionary`);
      return whole;
    };
    let resident: Ptr = 0;
    const texts = (): Ptr => (resident ||= dictionaryTexts(arena, (data as CodedData).dictionary));
    const findBounds = () => arena.scope(() => longBounds(arena.locate(elements), batch.rows));
    const reading = { load, dictionary, texts, ...(data.kind === "long" && { findBounds }) };
    return { type, multiValue, kind: data.kind, layout: null, hasNullFlags: flags !== null, ...reading };
  };
  return { rows: batch.rows, blockRows: BATCH_BLOCK_ROWS, column };
}
