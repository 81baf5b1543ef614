// Decodes a Parquet column chunk that has at most one value a row into arrays in the arena, with no object for a value.
import { brotliDecompressSync, crc32, gunzipSync } from "node:zlib";
import type { ColumnMetaData, CompressionCodec, Compressors, ParquetType } from "hyparquet";
import { compressors as libraryCompressors, decompressLz4, decompressLz4Raw } from "hyparquet-compressors";
import { parquetHeader } from "hyparquet/src/column.js";
import type { CodedData } from "../../core/batch.ts";
import { invalidInput } from "../../core/errors.ts";
import type { Arena } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { codeSpans } from "../../kernels/spans.ts";
import { decompress, requireLength } from "../../segment/zstd.ts";
import { viewOf } from "./chunks.ts";

// The pages of a Parquet column chunk: where they are, their checksums and their compression.

type Page = ReturnType<typeof parquetHeader> & { bytes: Uint8Array };

export const COMPRESSORS: Compressors = {
  SNAPPY: libraryCompressors.SNAPPY!,
  // The library refuses a block of no bytes, such as the dictionary of a column of nulls.
  LZ4: (bytes, length) => (length > 0 ? decompressLz4(bytes, length) : new Uint8Array(0)),
  LZ4_RAW: (bytes, length) => (length > 0 ? decompressLz4Raw(bytes, length) : new Uint8Array(0)),
  GZIP: (bytes, maxOutputLength) => gunzipSync(bytes, { maxOutputLength: maxOutputLength || 1 }),
  BROTLI: (bytes, maxOutputLength) => brotliDecompressSync(bytes, { maxOutputLength: maxOutputLength || 1 }),
  ZSTD(bytes, length) {
    const output = new Uint8Array(length);
    decompress(bytes, output);
    return output;
  },
};

/** Fills `output` exactly, or throws. */
function decompressInto(codec: CompressionCodec, bytes: Uint8Array, output: Uint8Array): void {
  if (output.length === 0) return;
  if (codec === "ZSTD") return decompress(bytes, output);
  const plain = codec === "UNCOMPRESSED" ? bytes : COMPRESSORS[codec]!(bytes, output.length);
  requireLength(plain.length, output.length);
  output.set(plain);
}

/** `group` is the bytes of the row group, which starts at `offset` in the file. Throws if a checksum fails. */
export function pagesOf(column: ColumnMetaData, group: Uint8Array, offset: number): Page[] {
  const start = Number(column.dictionary_page_offset || column.data_page_offset) - offset;
  const chunk = group.subarray(start, start + Number(column.total_compressed_size));
  const reader = { view: viewOf(chunk), offset: 0 };
  const pages: Page[] = [];
  for (let values = 0; values < column.num_values;) {
    const header = parquetHeader(reader);
    const bytes = chunk.subarray(reader.offset, (reader.offset += header.compressed_page_size));
    requireLength(bytes.length, header.compressed_page_size);
    if (header.crc !== undefined && crc32(bytes) !== header.crc >>> 0)
      throw invalidInput(`a page of the column ${JSON.stringify(column.path_in_schema.join("."))} fails its checksum`);
    pages.push({ ...header, bytes });
    values += (header.data_page_header ?? header.data_page_header_v2)?.num_values ?? 0;
  }
  return pages;
}

/** A row has a value if its definition level is `defined`. */
export type Chunk = { type: ParquetType; codec: CompressionCodec; pages: Page[]; defined: number };

/** `values` is the address of a long or a double for each row, or for byte strings a column of them. */
export type Leaf = { levels: Uint32Array | null; nulls: Uint8Array | null; values: Ptr | CodedData };

type Range = { at: Ptr; end: Ptr };

const damaged = (): Error => new Error("a page is damaged");

function checked(range: Range, bytes: number): Ptr {
  if (!(bytes >= 0 && bytes <= range.end - range.at)) throw damaged();
  return range.at;
}

/** Each reads `count` values into 8 bytes apiece: a long, a double or a span. */
const PLAIN_READERS: Partial<Record<ParquetType, (arena: Arena, from: Range, count: number, to: Ptr) => unknown>> = {
  INT32: ({ kernels }, from, count, to) => kernels.widenInts(checked(from, count * 4), count, to),
  INT64: ({ kernels }, from, count, to) => kernels.unpackLongs(checked(from, count * 8), 8, 0n, count, to),
  FLOAT: ({ kernels }, from, count, to) => kernels.widenFloats(checked(from, count * 4), count, to),
  DOUBLE: ({ kernels }, from, count, to) => kernels.unpackLongs(checked(from, count * 8), 8, 0n, count, to),
  BYTE_ARRAY({ kernels }, { at, end }, count, to) {
    if (!kernels.findByteArrays(at, end, count, to)) throw damaged();
  },
  BOOLEAN({ memory, words }, from, count, to) {
    const at = checked(from, Math.ceil(count / 8));
    words.fill(0, to / 4, to / 4 + count * 2);
    for (let i = 0; i < count; i++) memory[to + i * 8] = (memory[at + (i >> 3)]! >> (i & 7)) & 1;
  },
};

const dataHeaderOf = (page: Page) => page.data_page_header ?? page.data_page_header_v2;

export const canDecode = ({ type, pages, defined }: Chunk): boolean =>
  type in PLAIN_READERS &&
  pages.every((page, i) => {
    if (page.type === "DICTIONARY_PAGE") return i === 0;
    const hasRunLevels = defined === 0 || (page.data_page_header?.definition_level_encoding ?? "RLE") === "RLE";
    return hasRunLevels && /^(PLAIN|\w+_DICTIONARY)$/.test(dataHeaderOf(page)?.encoding ?? "");
  });

/** The page's levels and values, decompressed. In the second kind of data page only the values are compressed. */
function openPage(arena: Arena, page: Page, { codec, defined }: Chunk): { levels: Range; values: Range } {
  const v2 = page.data_page_header_v2;
  const ahead = v2 ? v2.repetition_levels_byte_length + v2.definition_levels_byte_length : 0;
  const bytes = arena.array(Uint8Array, page.uncompressed_page_size);
  const whole = { at: bytes.byteOffset, end: bytes.byteOffset + bytes.length };
  const at = checked(whole, ahead);
  bytes.set(page.bytes.subarray(0, ahead));
  decompressInto(
    v2?.is_compressed === false ? "UNCOMPRESSED" : codec,
    page.bytes.subarray(ahead),
    bytes.subarray(ahead),
  );
  if (!page.data_page_header || defined === 0)
    return {
      levels: { at: at + (v2?.repetition_levels_byte_length ?? 0), end: at + ahead },
      values: { ...whole, at: at + ahead },
    };
  const length = 4 + new DataView(bytes.buffer).getUint32(at, true);
  const end = checked(whole, length) + length;
  return { levels: { at: at + 4, end }, values: { ...whole, at: end } };
}

function readRuns(arena: Arena, { at, end }: Range, bits: number, count: number, to: Ptr, below: number): void {
  if (count === 0) return;
  const greatest = bits > 32 ? -1 : arena.kernels.unpackRuns(at, end, bits, count, to);
  if (greatest < 0 || greatest >= below) throw damaged();
}

export function decodeLeaf(arena: Arena, chunk: Chunk, rows: number): Leaf {
  const { kernels } = arena;
  const { type, pages, defined } = chunk;
  const readPlain = PLAIN_READERS[type]!;
  const dictionarySize = pages[0]?.dictionary_page_header?.num_values ?? 0;
  if (dictionarySize < 0) throw damaged();
  // `entries` holds the dictionary's values and then the plain ones. `choices` indexes it for each row that is not
  // null.
  const [entries, choices] = [arena.allocate((dictionarySize + rows) * 8), arena.allocate(rows * 4)];
  const [levels, nulls] = [arena.array(Uint32Array, rows), arena.array(Uint8Array, rows)];
  let [row, found, entryCount] = [0, 0, dictionarySize];

  function readPage(page: Page): void {
    const opened = openPage(arena, page, chunk);
    const header = dataHeaderOf(page);
    if (!header) return void readPlain(arena, opened.values, dictionarySize, entries);
    let count = header.num_values;
    if (!(count >= 0 && row + count <= rows)) throw damaged();
    if (defined > 0) {
      const to = levels.byteOffset + row * 4;
      readRuns(arena, opened.levels, 32 - Math.clz32(defined), count, to, defined + 1);
      count = kernels.flagUndefined(to, count, defined, nulls.byteOffset + row);
    }
    const { at, end } = opened.values;
    if (header.encoding === "PLAIN") {
      readPlain(arena, opened.values, count, entries + entryCount * 8);
      const chosen = arena.view(Uint32Array, choices + found * 4, count);
      for (let i = 0; i < count; i++) chosen[i] = entryCount + i;
      entryCount += count;
    } else readRuns(arena, { at: at + 1, end }, arena.memory[at]!, count, choices + found * 4, dictionarySize);
    row += header.num_values;
    found += count;
  }

  // Strings are spans that point into their pages, so those pages must stay in the arena.
  const isText = type === "BYTE_ARRAY";
  for (const page of pages) {
    if (isText) readPage(page);
    else arena.scope(() => readPage(page));
  }
  if (row < rows) throw new Error("a column lacks some rows");

  const coded = isText ? codeSpans(arena, entries, entryCount) : undefined;
  const values = coded ? choices : dictionarySize === 0 ? entries : arena.allocate(rows * 8);
  if (coded) kernels.gatherIds(coded.ids.byteOffset, 4, 0, choices, found, values);
  else if (dictionarySize > 0) kernels.gatherLongs(entries, 8, 0n, choices, found, values);
  if (found < rows) kernels.spreadOverNulls(values, coded ? 4 : 8, found, nulls.byteOffset, rows);
  return {
    levels: found < rows ? levels : null,
    nulls: found < rows ? nulls : null,
    values: coded ? { ...coded, ids: arena.view(Uint32Array, values, rows) } : values,
  };
}
