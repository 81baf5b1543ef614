// Values of any length that lie back to back across compressed blocks. Blocks are decompressed as values are asked for,
// since such a column can be many times the size of its segment.
import { ByteReader, damaged, requireCount } from "./bytes.ts";
import { BLOCK_BYTES, blockReader, LZ4 } from "./compression.ts";
import { checkIndex, type ByteList } from "./lists.ts";
import type { Layout } from "./numbers.ts";

/** `bytes` is what the values take together, once decompressed. */
export type Blobs = ByteList & { bytes: number };

/** Reads a range of the bytes that the blocks make. The next call may overwrite what it gives. */
type Stream = (start: number, end: number) => Buffer;

/** Far more than any value that Thaw could store. */
const MAX_VALUE_BYTES = 2 ** 28;

/** Block `b` is the bytes of `data` from `offsets[b]` up to `offsets[b + 1]`. */
function streamOf(data: Buffer, offsets: number[], compression: number, blockBytes: number): Stream {
  const decompress = blockReader(compression);
  let loaded: { block: number; bytes: Buffer } | undefined;
  function partFrom(start: number, end: number): Buffer {
    const block = checkIndex(Math.floor(start / blockBytes), offsets.length - 1);
    if (loaded?.block !== block)
      loaded = { block, bytes: decompress(data.subarray(offsets[block], offsets[block + 1])) };
    const [from, to] = [start % blockBytes, Math.min(end - block * blockBytes, blockBytes)];
    if (to > loaded.bytes.length) throw damaged("a block is cut short");
    return loaded.bytes.subarray(from, to);
  }
  return (start, end) => {
    if (!(start >= 0 && start <= end && end - start <= MAX_VALUE_BYTES && end <= (offsets.length - 1) * blockBytes))
      throw damaged("a value lies outside its column");
    if (start === end) return data.subarray(0, 0);
    if ((start % blockBytes) + end - start <= blockBytes) return partFrom(start, end);
    const whole = Buffer.allocUnsafe(end - start);
    for (let at = start; at < end;) at += partFrom(at, end).copy(whole, at - start);
    return whole;
  };
}

function intsIn(bytes: Buffer, isLittle: boolean): number[] {
  const reader = new ByteReader(bytes);
  return Array.from({ length: Math.floor(bytes.length / 4) }, () => reader.count(isLittle));
}

/** `endOf(-1)` is where the first value starts. */
function blobsOf(values: Stream, length: number, endOf: (index: number) => number): Blobs {
  const at = (index: number): Buffer => values(endOf(checkIndex(index, length) - 1), endOf(index));
  return { length, at, bytes: endOf(length - 1) };
}

const longAt = (longs: Stream, index: number, isLittle: boolean): number =>
  Number(new ByteReader(longs(8 * index, 8 * index + 8)).long(isLittle));

function readBlockStream(reader: ByteReader, isLittle: boolean): Stream {
  reader.version("a stream of blocks", 1);
  const [compression, blockBytes] = [reader.byte(), reader.count()];
  if (blockBytes === 0 || blockBytes > BLOCK_BYTES) throw damaged(`its blocks have ${blockBytes} bytes`);
  const ends = intsIn(reader.take(4 * reader.count()), isLittle);
  return streamOf(reader.rest(), [0, ...ends], compression, blockBytes);
}

/** CompressedVariableSizedBlobColumn: raw JSON, and compressed complex metrics. */
export function readBlobColumn(name: string, { files, isLittle }: Layout, rows: number): Blobs {
  const head = files.read(name);
  head.version("a column of blobs", 1);
  requireCount("values", head.count(), rows);
  const ends = readBlockStream(files.read(`${name}_offsets`), isLittle);
  const values = readBlockStream(files.read(`${name}_compressed`), isLittle);
  return blobsOf(values, rows, (index) => (index < 0 ? 0 : longAt(ends, index, isLittle)));
}

function readCellStream(outer: ByteReader): Stream {
  const reader = new ByteReader(outer.take(outer.count(true)));
  const offsets = intsIn(reader.take(reader.count(true)), true);
  return streamOf(reader.take(reader.count(true)), offsets, LZ4, BLOCK_BYTES);
}

/** What Druid's CellWriter writes: the values of first and last aggregators. */
export function readCells(reader: ByteReader, rows: number): Blobs {
  const [starts, values] = [readCellStream(reader), readCellStream(reader)];
  return blobsOf(values, rows, (index) => longAt(starts, index + 1, true));
}
