// Druid's bitmaps of null rows, as null flags. Its other bitmaps are indexes, which Thaw builds for itself.
import { NULL_FLAG } from "../../core/batch.ts";
import { ByteReader, damaged, unknown } from "./bytes.ts";

/** Flags the rows from `start` up to `end`. */
type Mark = (start: number, end: number) => void;

function markBits(word: number, first: number, mark: Mark): void {
  for (let bit = 0; word >>> bit !== 0 && bit < 32; bit++) if ((word >>> bit) & 1) mark(first + bit, first + bit + 1);
}

const [COOKIE_WITHOUT_RUNS, COOKIE] = [12_346, 12_347];
const MAX_ARRAY_VALUES = 4096;

/** The portable format of the RoaringFormatSpec. */
function roaring(reader: ByteReader, mark: Mark): void {
  const [cookie, lastContainer] = [reader.short(true), reader.short(true)];
  if (cookie !== COOKIE && cookie !== COOKIE_WITHOUT_RUNS) throw damaged("a Roaring bitmap lacks its cookie");
  const containers = cookie === COOKIE ? lastContainer + 1 : reader.count(true);
  const runFlags = cookie === COOKIE ? reader.take(Math.ceil(containers / 8)) : undefined;
  const heads = new ByteReader(reader.take(4 * containers));
  if (!runFlags || containers >= 4) reader.skip(4 * containers);
  for (let container = 0; container < containers; container++) {
    const [base, values] = [heads.short(true) * 65_536, heads.short(true) + 1];
    const hasRuns = runFlags && (runFlags[container >> 3]! >> (container & 7)) & 1;
    if (!hasRuns && values > MAX_ARRAY_VALUES)
      for (let first = base; first < base + 65_536; first += 32) markBits(reader.int(true), first, mark);
    else
      for (let left = hasRuns ? reader.short(true) : values; left > 0; left--) {
        const start = base + reader.short(true);
        mark(start, start + 1 + (hasRuns ? reader.short(true) : 0));
      }
  }
}

/** A word is 31 bits as they are, or a run of blocks of 31 equal bits, in whose first one bit may be flipped. */
function concise(reader: ByteReader, mark: Mark): void {
  for (let first = 0; reader.remaining > 0; first += 31) {
    const word = reader.int();
    if (word < 0) {
      markBits(word & 0x7fffffff, first, mark);
      continue;
    }
    const [isOnes, flipped, moreBlocks] = [word >>> 30, (word >>> 25) & 31, word & 0x1ffffff];
    markBits((isOnes ? 0x7fffffff : 0) ^ (flipped && 1 << (flipped - 1)), first, mark);
    if (isOnes) mark(first + 31, first + 31 + 31 * moreBlocks);
    first += 31 * moreBlocks;
  }
}

const BITMAPS = new Map([
  ["roaring", roaring],
  ["concise", concise],
]);

/** Null if the bitmap is empty. */
export function readNullFlags(bytes: Buffer | null, type: string, rows: number): Uint8Array | null {
  const read = BITMAPS.get(type);
  if (!read) throw unknown("the bitmap type", type);
  let [flags, marked] = [null as Uint8Array | null, 0];
  if (bytes?.length)
    read(new ByteReader(bytes), (start, end) => {
      if (start < marked || end > rows) throw damaged("a bitmap has rows that are out of order, or do not exist");
      flags ??= new Uint8Array(rows);
      for (marked = start; marked < end; marked++) flags[marked] = NULL_FLAG;
    });
  return flags;
}
