// The first bytes of a segment: a fixed preamble, then the header as compressed MessagePack.
import { crc32 } from "node:zlib";
import { Packr } from "msgpackr";
import { asBuffer } from "../core/batch.ts";
import { parseJson, stringifyJson } from "../core/json.ts";
import type { SegmentHeader, SegmentMetadata } from "./header.ts";
import { compress, decompress } from "./zstd.ts";

export const FORMAT_VERSION = 1;

const MAGIC = "THAW";
const CHECKSUM_AT = 16;
const PREAMBLE_BYTES = 20;

/** The metadata holds users' own keys, which MessagePack maps would not keep as they are. */
type PackedHeader = Omit<SegmentHeader, "fileOffsets" | "metadata"> & { metadata: string };

const packr = new Packr({ useRecords: false, moreTypes: true, mapsAsObjects: true });

const checksumOf = (bytes: Buffer): number =>
  crc32(bytes.subarray(PREAMBLE_BYTES), crc32(bytes.subarray(0, CHECKSUM_AT)));

export function packHeader(header: Omit<SegmentHeader, "fileOffsets">): Uint8Array {
  const packed = packr.pack({ ...header, metadata: stringifyJson(header.metadata) } satisfies PackedHeader);
  const bytes = compress(packed, PREAMBLE_BYTES);
  bytes.write(MAGIC, 0, "latin1");
  bytes.writeUInt32LE(FORMAT_VERSION, 4);
  bytes.writeUInt32LE(bytes.length - PREAMBLE_BYTES, 8);
  bytes.writeUInt32LE(packed.length, 12);
  bytes.writeUInt32LE(checksumOf(bytes), CHECKSUM_AT);
  return bytes;
}

/** Throws a plain Error that says what is wrong with the bytes. */
export function unpackHeader(start: Uint8Array): SegmentHeader {
  const bytes = asBuffer(start);
  if (bytes.length < PREAMBLE_BYTES || bytes.toString("latin1", 0, 4) !== MAGIC) throw new Error("it is not a segment");
  const version = bytes.readUInt32LE(4);
  if (version !== FORMAT_VERSION) {
    throw new Error(`it claims format version ${version}, and this release of Thaw reads version ${FORMAT_VERSION}`);
  }
  const headerBytes = PREAMBLE_BYTES + bytes.readUInt32LE(8);
  if (bytes.length < headerBytes || checksumOf(bytes.subarray(0, headerBytes)) !== bytes.readUInt32LE(CHECKSUM_AT)) {
    throw new Error("its header fails its checksum");
  }
  const packed = Buffer.allocUnsafeSlow(bytes.readUInt32LE(12));
  decompress(bytes.subarray(PREAMBLE_BYTES, headerBytes), packed);
  const header = packr.unpack(packed) as PackedHeader;

  const fileOffsets = new Float64Array(header.files.storedBytes.length + 1).fill(headerBytes);
  for (const [id, length] of header.files.storedBytes.entries()) fileOffsets[id + 1] = fileOffsets[id]! + length;
  return { ...header, metadata: parseJson(header.metadata) as SegmentMetadata, fileOffsets };
}
