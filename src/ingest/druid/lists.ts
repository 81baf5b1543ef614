// Druid's lists of byte strings: GenericIndexed, and front-coded dictionaries.
import { viewOf } from "../input/chunks.ts";
import { ByteReader, damaged, unknown, type InternalFiles } from "./bytes.ts";

/** What `at` gives may be overwritten by its next call. It throws for an index past the end. */
export type ByteList = {
  length: number;
  at: (index: number) => Buffer | null;
  /** For a list that lies in one piece: visits the entries that are not null, without making a Buffer of each. */
  each?: (visit: EntryVisitor) => void;
};

type EntryVisitor = (index: number, bytes: Buffer, start: number, end: number) => void;

/** Visits the entries that are not null, in order. */
export function forEachEntry({ length, at, each }: ByteList, visit: EntryVisitor): void {
  if (each) return each(visit);
  for (let index = 0; index < length; index++) {
    const entry = at(index);
    if (entry) visit(index, entry, 0, entry.length);
  }
}

export function checkIndex(index: number, length: number): number {
  if (index >= length) throw damaged(`it refers to entry ${index} of ${length}`);
  return index;
}

const NULL_MARKER = -1;

/** Each entry starts with an int, which marks it as null or says nothing. */
function isNullEntry(values: Buffer, start: number, end: number): boolean {
  if (start < 0 || start + 4 > end || end > values.length) throw damaged("an entry of a list lies outside it");
  return end === start + 4 && values.readInt32BE(start) === NULL_MARKER;
}

const entryBetween = (values: Buffer, start: number, end: number): Buffer | null =>
  isNullEntry(values, start, end) ? null : values.subarray(start + 4, end);

/** A list of over 2 GiB has its offsets in one file, and its entries in several. */
function splitList(reader: ByteReader, files: InternalFiles): ByteList {
  const [perFile, length, name] = [2 ** reader.count(), reader.count(), reader.text(reader.count())];
  const ends = files.read(`${name}_header`).take(4 * length);
  let loaded: { file: number; values: Buffer } | undefined;
  function at(index: number): Buffer | null {
    const file = Math.floor(checkIndex(index, length) / perFile);
    if (loaded?.file !== file) loaded = { file, values: files.read(`${name}_value_${file}`).rest() };
    const start = index % perFile === 0 ? 0 : ends.readInt32LE(4 * index - 4);
    return entryBetween(loaded.values, start, ends.readInt32LE(4 * index));
  }
  return { length, at };
}

export function readGenericIndexed(reader: ByteReader, files: InternalFiles): ByteList {
  const version = reader.version("a list", 1, 2);
  reader.skip(1);
  if (version === 2) return splitList(reader, files);
  const body = new ByteReader(reader.take(reader.count()));
  const length = body.count();
  const [ends, values] = [viewOf(body.take(4 * length)), body.rest()];
  const endOf = (index: number): number => (index < 0 ? 0 : ends.getInt32(4 * index));
  return {
    length,
    at: (index) => entryBetween(values, endOf(checkIndex(index, length) - 1), endOf(index)),
    each(visit) {
      for (let index = 0, start = 0, end; index < length; index++, start = end)
        if (!isNullEntry(values, start, (end = endOf(index)))) visit(index, values, start + 4, end);
    },
  };
}

type FrontCoding = {
  /** The bytes of one element of an entry. */
  width: number;
  /** Whether an entry shares its start with the one before it, and not with its bucket's first. */
  isIncremental: boolean;
  isLittle: boolean;
};

/** A front-coded list, from after its version byte. Entries come in buckets, and one is decoded at a time. */
export function readFrontCoded(reader: ByteReader, { width, isIncremental, isLittle }: FrontCoding): ByteList {
  const [perBucket, nulls, count] = [reader.byte(), Number(reader.byte() === 1), reader.vbyte()];
  const body = new ByteReader(reader.take(reader.vbyte()));
  if (perBucket === 0) throw damaged("a dictionary has buckets of no entries");
  const [ends, buckets] = [body.take(4 * Math.max(Math.ceil(count / perBucket) - 1, 0)), body.rest()];
  function decode(bucket: number): Buffer[] {
    const entries: Buffer[] = [];
    const stored = new ByteReader(buckets);
    if (bucket > 0) stored.skip(isLittle ? ends.readInt32LE(4 * bucket - 4) : ends.readInt32BE(4 * bucket - 4));
    while (entries.length < Math.min(perBucket, count - bucket * perBucket)) {
      const earlier = entries.at(isIncremental ? -1 : 0);
      const shared = earlier && new ByteReader(earlier).take(width * stored.vbyte());
      const rest = stored.take(width * stored.vbyte());
      entries.push(shared ? Buffer.concat([shared, rest]) : rest);
    }
    return entries;
  }
  let loaded: { bucket: number; entries: Buffer[] } | undefined;
  function at(index: number): Buffer | null {
    if (checkIndex(index, nulls + count) < nulls) return null;
    const bucket = Math.floor((index - nulls) / perBucket);
    if (loaded?.bucket !== bucket) loaded = { bucket, entries: decode(bucket) };
    return loaded.entries[(index - nulls) % perBucket]!;
  }
  return { length: nulls + count, at };
}

const ENCODED_DICTIONARY = 0x7f;
const [UTF8, FRONT_CODED] = [0, 1];

export function readStringDictionary(reader: ByteReader, files: InternalFiles, isLittle: boolean): ByteList {
  const encoding = reader.peek() === ENCODED_DICTIONARY ? reader.take(2)[1]! : UTF8;
  if (encoding === UTF8) return readGenericIndexed(reader, files);
  if (encoding !== FRONT_CODED) throw unknown("the dictionary encoding with the id", encoding);
  const isIncremental = reader.version("a front-coded dictionary", 0, 1) === 1;
  return readFrontCoded(reader, { width: 1, isIncremental, isLittle });
}

/** FixedIndexed: entries of one width, after a null that is not stored. */
export function readFixedIndexed(reader: ByteReader, width: number, isLittle: boolean): ByteList {
  reader.version("a list of numbers", 0);
  const [nulls, count] = [reader.byte() & 1, reader.count(isLittle)];
  const values = reader.take(width * count);
  const entry = (index: number): Buffer => values.subarray(width * index, width * (index + 1));
  return {
    length: nulls + count,
    at: (index) => (checkIndex(index, nulls + count) < nulls ? null : entry(index - nulls)),
  };
}

export const textsOf = ({ length, at }: ByteList): (string | null)[] =>
  Array.from({ length }, (_, index) => at(index)?.toString() ?? null);
