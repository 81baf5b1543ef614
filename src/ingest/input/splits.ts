// Cuts an input into splits of whole rows that threads can parse side by side.
import type { FileMetaData } from "hyparquet";
import { resourceLimit } from "../../core/errors.ts";
import type { ByteRange, DeepStorageConfig } from "../../storage/deep/types.ts";
import { abortable, joined, type Chunks } from "./chunks.ts";
import { decompressed } from "./compression.ts";
import { asUtf8 } from "./encoding.ts";
import type { FolderValues } from "./folder-columns.ts";

// What an input source yields, and what it may read.

/** One file, S3 object, stream or inline text. */
export type Input = {
  name: string;
  /** What `open` gives, before any decompression; 0 if that is not known. */
  bytes: number;
  open(): AsyncIterable<Uint8Array>;
  /** Gives bytes that own their memory. A stream has no ranges, and can be opened only once. */
  readRange?: (range: ByteRange, signal?: AbortSignal) => Promise<Uint8Array>;
};

/** The folders and `s3://` prefixes that may be read, or null for a caller who may read anything. */
export type AllowedPaths = readonly string[] | null;

/** `onClose` is given what must be done once the inputs have been read. */
export type Access = {
  allowedPaths: AllowedPaths;
  deepStorage: DeepStorageConfig;
  onClose: (close: () => unknown) => void;
};

/** Runs `work` with access to inputs, and closes what it opened. */
export async function withAccess<T>(given: Omit<Access, "onClose">, work: (access: Access) => Promise<T>): Promise<T> {
  const closers: (() => unknown)[] = [];
  try {
    return await work({ ...given, onClose: (close) => void closers.push(close) });
  } finally {
    for (const close of closers) await close();
  }
}

/** A part of one input that a thread parses alone. Text is UTF-8, ends with a line break and has its own buffer. */
export type InputSplit = {
  bytes: Uint8Array;
  /** Delimited text: the names of this input's columns. */
  columns?: string[];
  /** Parquet: which rows of the bytes to read, and how. */
  rowGroup?: RowGroupPart;
  /** Columns that the folders above the input give to all its rows. */
  folderValues?: FolderValues;
  /** Lines just before the split that belong to no split, such as a header. */
  linesSkipped?: number;
  /** Where the text was rearranged: the line of the input that each of its lines came from. */
  lineNumbers?: number[];
};

export type ReadContext = {
  splitBytes: number;
  signal: AbortSignal;
  onRead: (bytes: number) => void;
  /** Parquet: passes over the row groups before the last. */
  onlyEnd?: boolean;
};

export const MAX_ROW_BYTES = 64 << 20;
const NEWLINE = Buffer.from("\n");

export const rowTooLong = () =>
  resourceLimit(`a row is longer than the limit of ${MAX_ROW_BYTES} bytes, or a quote is never closed`);

async function* counted(chunks: Chunks, onRead: (bytes: number) => void): Chunks {
  for await (const chunk of chunks) {
    onRead(chunk.length);
    yield chunk;
  }
}

export const textOf = (input: Input, encoding: string, { signal, onRead }: ReadContext): Chunks =>
  asUtf8(decompressed(counted(abortable(input.open(), signal), onRead)), encoding);

/** `lastRowEnd` is given bytes from the start of a row, and says where their last whole row ends, or 0. */
export async function* cutAtRows(
  text: Chunks,
  splitBytes: number,
  lastRowEnd: (bytes: Buffer) => number,
): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  let cutAt = splitBytes;
  for await (const chunk of text) {
    for (let at = 0; at < chunk.length; at += splitBytes) {
      held.push(chunk.subarray(at, at + splitBytes));
      heldBytes += held.at(-1)!.length;
      if (heldBytes < cutAt) continue;
      const bytes = joined(held);
      const end = lastRowEnd(bytes);
      held = [Buffer.from(bytes.subarray(end))];
      heldBytes -= end;
      if (heldBytes > MAX_ROW_BYTES) throw rowTooLong();
      cutAt = Math.min(Math.max(splitBytes, heldBytes * 2), MAX_ROW_BYTES + 1);
      if (end > 0) yield bytes.subarray(0, end);
    }
  }
  if (heldBytes > 0) yield joined([...held, NEWLINE]);
}

/** `metadata` lists just this row group, whose bytes start at `offset` in the file. Its first `rows` are wanted. */
export type RowGroupPart = { metadata: FileMetaData; offset: number; rows: number };
