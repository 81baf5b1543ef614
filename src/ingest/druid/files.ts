// A segment's files, and its internal files, which are ranges of those. Only what is being read need be in memory.
import { closeSync, openSync, readSync } from "node:fs";
import { ByteReader, damaged, type InternalFiles, type LazyBytes } from "./bytes.ts";

/** The files of a segment's folder or archive, by name. */
export type SegmentFiles = Map<string, LazyBytes>;

export type FileRange = { file: string; start: number; end: number };

/** Druid maps each of its files with a Java int for a size. */
const MAX_RANGE_BYTES = 2 ** 31 - 1;

export const fileOnDisk = (path: string, length: number): LazyBytes => ({
  length,
  read(start, end) {
    const [bytes, descriptor] = [Buffer.allocUnsafeSlow(end - start), openSync(path, "r")];
    try {
      for (let at = 0, read; at < bytes.length; at += read)
        if ((read = readSync(descriptor, bytes, at, bytes.length - at, start + at)) === 0)
          throw damaged("a file is cut short");
      return bytes;
    } finally {
      closeSync(descriptor);
    }
  },
});

/** The whole file, unless there is an `end`. */
function rangeOf(files: SegmentFiles, { file, start = 0, end }: Partial<FileRange> & { file: string }): LazyBytes {
  const found = files.get(file);
  if (!found) throw damaged(`${file} is missing`);
  const length = (end ?? found.length) - start;
  if (!(start >= 0 && length >= 0 && length <= MAX_RANGE_BYTES && start + length <= found.length))
    throw damaged(`${file} has ${found.length} bytes, but a part of it is said to be from ${start} to ${end}`);
  return { length, read: (from, until) => found.read(start + from, start + until) };
}

export const readRange = (...where: Parameters<typeof rangeOf>): Buffer => new ByteReader(rangeOf(...where)).rest();

export const internalFiles = (files: SegmentFiles, ranges: Map<string, FileRange>): InternalFiles => ({
  has: (name) => ranges.has(name),
  read(name) {
    const range = ranges.get(name);
    if (!range) throw damaged(`the internal file ${name} is missing`);
    return new ByteReader(rangeOf(files, range));
  },
});
