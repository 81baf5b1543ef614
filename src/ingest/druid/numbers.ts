// Druid's columns of ints, longs, floats and doubles, decoded whole into typed arrays.
import { ByteReader, damaged, requireCount, unknown, type InternalFiles } from "./bytes.ts";
import { BLOCK_BYTES, blockReader, LZF, NONE } from "./compression.ts";
import { checkIndex, readGenericIndexed } from "./lists.ts";

/** What every part of a column is read with. */
export type Layout = { files: InternalFiles; isLittle: boolean };

type Blocks = { count: number; perBlock: number; compression: number; bits: number };

/** Checks that the blocks can hold all the values, and only then gives a function that visits each block. */
function blocksOf(reader: ByteReader, { files }: Layout, { count, perBlock, compression, bits }: Blocks) {
  type Visit = (bytes: Buffer, first: number, length: number) => void;
  const sized = (bytes: Buffer, length: number): Buffer => new ByteReader(bytes).take(Math.ceil((length * bits) / 8));
  if (compression === NONE) {
    const all = sized(reader.rest(), count);
    return (visit: Visit) => visit(all, 0, count);
  }
  const [blocks, decompress] = [readGenericIndexed(reader, files), blockReader(compression)];
  if (perBlock * bits > 8 * BLOCK_BYTES || blocks.length * perBlock < count)
    throw damaged(`${blocks.length} blocks of ${perBlock} values cannot hold ${count}`);
  return (visit: Visit) => {
    for (let first = 0; first < count; first += perBlock) {
      const length = Math.min(perBlock, count - first);
      visit(sized(decompress(blocks.at(first / perBlock) ?? Buffer.alloc(0)), length), first, length);
    }
  };
}

function unpackInts(bytes: Buffer, width: number, isLittle: boolean, out: Uint32Array): Uint32Array {
  if (width === 1) out.set(bytes.subarray(0, out.length));
  else if (width === 2 && isLittle)
    for (let i = 0; i < out.length; i++) out[i] = bytes[2 * i]! | (bytes[2 * i + 1]! << 8);
  else
    for (let i = 0; i < out.length; i++)
      out[i] = isLittle ? bytes.readUIntLE(i * width, width) : bytes.readUIntBE(i * width, width);
  return out;
}

function widthOf(reader: ByteReader): number {
  const width = reader.byte();
  if (width < 1 || width > 4) throw damaged(`its ints have ${width} bytes`);
  return width;
}

/** Only the offsets of a multi-value column's third version have a `fixedWidth`, and do not state it. */
export function readCompressedInts(reader: ByteReader, layout: Layout, expected: number, fixedWidth?: 4): Uint32Array {
  reader.version("a column of ints", 2);
  const width = fixedWidth ?? widthOf(reader);
  const [count, perBlock, compression] = [reader.count(), reader.count(), reader.byte()];
  requireCount("values", count, expected);
  const eachBlock = blocksOf(reader, layout, { count, perBlock, compression, bits: 8 * width });
  const ints = new Uint32Array(count);
  eachBlock((bytes, first, length) => unpackInts(bytes, width, layout.isLittle, ints.subarray(first, first + length)));
  return ints;
}

const bigEndianInts = (reader: ByteReader, width: number, count: number): Uint32Array =>
  unpackInts(reader.take(width * count), width, false, new Uint32Array(count));

export function readPlainInts(reader: ByteReader, expected: number): Uint32Array {
  reader.version("a column of ints", 0);
  const width = widthOf(reader);
  return bigEndianInts(new ByteReader(reader.take(reader.count())), width, expected);
}

/** Row `r` has the values from `offsets[r]` up to `offsets[r + 1]`. */
export type IntLists = { offsets: Uint32Array; values: Uint32Array };

export function readPlainIntLists(reader: ByteReader, rows: number): IntLists {
  reader.version("a multi-value column", 1);
  const width = widthOf(reader);
  const body = new ByteReader(reader.take(reader.count()));
  requireCount("rows", body.count(), rows);
  const offsets = new Uint32Array(rows + 1);
  offsets.set(
    bigEndianInts(body, 4, rows).map((end) => end / width),
    1,
  );
  return { offsets, values: bigEndianInts(body, width, offsets[rows]!) };
}

export function readCompressedIntLists(reader: ByteReader, layout: Layout, rows: number): IntLists {
  const version = reader.version("a multi-value column", 2, 3);
  const offsets = readCompressedInts(reader, layout, rows + 1, version === 3 ? 4 : undefined);
  return { offsets, values: readCompressedInts(reader, layout, offsets[rows]!) };
}

function readHead(reader: ByteReader): Omit<Blocks, "bits"> {
  const version = reader.version("a column of numbers", 1, 2);
  return { count: reader.count(), perBlock: reader.count(), compression: version === 1 ? LZF : reader.byte() };
}

/** How many values a column of longs has. */
export const countLongs = (reader: ByteReader): number => readHead(reader).count;

/** The values' bytes, in this machine's order. */
function readFixed(reader: ByteReader, layout: Layout, head: Omit<Blocks, "bits">, width: 4 | 8): ArrayBuffer {
  const eachBlock = blocksOf(reader, layout, { ...head, bits: 8 * width });
  const values = Buffer.from(new ArrayBuffer(head.count * width));
  eachBlock((bytes, first) => values.set(bytes, first * width));
  if (!layout.isLittle) values[width === 8 ? "swap64" : "swap32"]();
  return values.buffer;
}

export function readDoubles(reader: ByteReader, layout: Layout, rows: number, width: 4 | 8): Float64Array {
  const head = readHead(reader);
  requireCount("values", head.count, rows);
  const values = readFixed(reader, layout, head, width);
  return width === 8 ? new Float64Array(values) : new Float64Array(new Float32Array(values));
}

const PACKED_BITS = [1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64];

/** The number of at most 32 bits that starts at `bit`, highest bit first. */
function bitsAt(bytes: Buffer, bit: number, bits: number): number {
  const [start, end] = [Math.floor(bit / 8), Math.ceil((bit + bits) / 8)];
  let value = 0;
  for (let at = start; at < end; at++) value = (value << 8) | bytes[at]!;
  return bits === 32 ? value >>> 0 : (value >>> (8 * end - bit - bits)) & ((1 << bits) - 1);
}

/** `store` is given each row's packed number as two halves, and the index of its low word in `words`. */
type Packing = { bits: number; store: (words: Int32Array, at: number, low: number, high: number) => void };

const halvesOf = (longs: bigint[]): Uint32Array => new Uint32Array(BigInt64Array.from(longs).buffer);

function deltaPacking(reader: ByteReader): Packing {
  const [base, bits] = [halvesOf([reader.long()]), reader.int()];
  if (!PACKED_BITS.includes(bits)) throw damaged(`its longs have ${bits} bits`);
  return {
    bits,
    store(words, at, low, high) {
      words[at] = base[0]! + low;
      words[at + 1] = base[1]! + high + (base[0]! + low > 0xffffffff ? 1 : 0);
    },
  };
}

const MAX_TABLE_SIZE = 256;

function tablePacking(reader: ByteReader): Packing {
  const length = checkIndex(reader.count(), MAX_TABLE_SIZE + 1);
  const table = halvesOf(Array.from({ length }, () => reader.long()));
  return {
    bits: PACKED_BITS.find((bits) => 2 ** bits >= length)!,
    store(words, at, index) {
      words[at] = table[2 * checkIndex(index, length)]!;
      words[at + 1] = table[2 * index + 1]!;
    },
  };
}

const PACKINGS = [deltaPacking, tablePacking];
const UNPACKED = 0xff;
/** Taking this from the compression's id says that an encoding's id follows. */
const ENCODING_FLAG = 126;

export function readLongs(reader: ByteReader, layout: Layout, rows: number): BigInt64Array {
  const head = readHead(reader);
  requireCount("values", head.count, rows);
  const hasEncoding = head.compression >= 0x80 && head.compression < NONE;
  if (hasEncoding) head.compression = (head.compression + ENCODING_FLAG) & 0xff;
  const encoding = hasEncoding ? reader.byte() : UNPACKED;
  if (encoding === UNPACKED) return new BigInt64Array(readFixed(reader, layout, head, 8));
  if (!PACKINGS[encoding]) throw unknown("the long encoding with the id", encoding);
  reader.version("a long encoding", 1);
  const { bits, store } = PACKINGS[encoding](reader);
  const eachBlock = blocksOf(reader, layout, { ...head, bits });
  const [words, highBits] = [new Int32Array(2 * rows), Math.max(bits - 32, 0)];
  eachBlock((bytes, first, length) => {
    for (let i = 0; i < length; i++) {
      const low = bitsAt(bytes, i * bits + highBits, bits - highBits);
      store(words, 2 * (first + i), low, highBits && bitsAt(bytes, i * bits, highBits));
    }
  });
  return new BigInt64Array(words.buffer);
}
