// A segment's internal files, which are ranges of the files on disk. Only the one that is being read is in memory.
import { closeSync, openSync, readSync } from "node:fs";
import { ByteReader, damaged, type InternalFiles } from "./bytes.ts";

/** The files of a segment's folder or archive, by name. */
export type DiskFiles = Map<string, { path: string; bytes: number }>;

export type FileRange = { file: string; start: number; end: number };

/** Druid maps each of its files with a Java int for a size. */
const MAX_FILE_BYTES = 2 ** 31 - 1;

/** The whole file, unless there is an `end`. */
export function readRange(disk: DiskFiles, { file, start = 0, end }: Partial<FileRange> & { file: string }): Buffer {
  const found = disk.get(file);
  if (!found) throw damaged(`${file} is missing`);
  const length = (end ?? found.bytes) - start;
  if (!(start >= 0 && length >= 0 && length <= MAX_FILE_BYTES && start + length <= found.bytes))
    throw damaged(`${file} has ${found.bytes} bytes, but a part of it is said to be from ${start} to ${end}`);
  const [bytes, descriptor] = [Buffer.allocUnsafeSlow(length), openSync(found.path, "r")];
  try {
    for (let at = 0, read; at < length; at += read)
      if ((read = readSync(descriptor, bytes, at, length - at, start + at)) === 0)
        throw damaged(`${file} is cut short`);
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}

export const internalFiles = (disk: DiskFiles, ranges: Map<string, FileRange>): InternalFiles => ({
  has: (name) => ranges.has(name),
  read(name) {
    const range = ranges.get(name);
    if (!range) throw damaged(`the internal file ${name} is missing`);
    return new ByteReader(readRange(disk, range));
  },
});
