// A reader written from docs/segment-format.md alone. It shares no code with src/, so the two keep each other honest.
import assert from "node:assert/strict";
import { crc32 } from "node:zlib";
import { Unpackr } from "msgpackr";
import roaring from "roaring";
import { decompress } from "../support/zstd.ts";

function withPrefixes(stored: Buffer, starts: number[]): Buffer {
  const entries = [Buffer.alloc(0)];
  let at = starts.length - 1;
  for (let i = 0; i + 1 < starts.length; i++) {
    const rest = stored.subarray(at, (at += starts[i + 1] - starts[i] - stored[i]));
    entries.push(Buffer.concat([entries[i].subarray(0, stored[i]), rest]));
  }
  assert.equal(at, stored.length);
  return Buffer.concat(entries);
}

function fromGaps(stored: Buffer): Buffer {
  const [tail, half] = [Buffer.alloc(stored.length), stored.length / 2];
  for (let i = 0, sum = 0; i < half; i++) {
    sum = (sum + stored[i] + 256 * stored[half + i]) % 65_536;
    tail.writeUInt16LE(sum, 2 * i);
  }
  return tail;
}

export function openSegment(object: Buffer) {
  assert.equal(object.toString("latin1", 0, 4), "THAW");
  assert.equal(object.readUInt32LE(4), 1);
  const stored = object.subarray(20, 20 + object.readUInt32LE(8));
  assert.equal(crc32(Buffer.concat([object.subarray(0, 16), stored])), object.readUInt32LE(16));
  const packed = decompress(stored, object.readUInt32LE(12));
  assert.equal(packed.length, object.readUInt32LE(12));
  const header = new Unpackr({ useRecords: false }).unpack(packed);

  const starts = [20 + stored.length];
  for (const length of header.files.storedBytes) starts.push(starts.at(-1) + length);
  assert.equal(starts.at(-1), object.length);

  function file(id: number) {
    const bytes = object.subarray(starts[id], starts[id + 1]);
    assert.equal(crc32(bytes), header.files.checksums[id]);
    const [count, width] = [bytes.readUInt32LE(0), bytes[4]];
    const body = decompress(bytes.subarray(16), header.files.decodedBytes[id] + count);
    const elements: bigint[] = [];
    for (let i = 0; i < count; i++) {
      let element = 0n;
      for (let plane = 0; plane < width; plane++) element |= BigInt(body[plane * count + i]) << BigInt(8 * plane);
      elements.push(bytes[5] & 1 && i > 0 ? elements[i - 1] + element : element);
    }
    let tail: Buffer = body.subarray(count * width);
    if (bytes[5] & 2) tail = withPrefixes(tail, elements.map(Number));
    if (bytes[5] & 4) tail = fromGaps(tail);
    assert.equal(16 + count * width + tail.length, header.files.decodedBytes[id]);
    return {
      elements,
      form: bytes[6],
      scale: bytes[7],
      base: bytes.readBigInt64LE(8),
      tail,
    };
  }

  const entries = (firstFile: number, dictionary): Buffer[] =>
    [...dictionary.pageRows.keys()].flatMap((page) => {
      const { elements, tail } = file(firstFile + page);
      return elements.slice(1).map((end, i) => tail.subarray(Number(elements[i]), Number(end)));
    });

  /** Longs are bigint, doubles are number, and a coded value is its entry's bytes. */
  function values(layout): unknown[] {
    const dictionaries = layout.dictionaries?.map((dictionary) => entries(dictionary.firstFile, dictionary));
    return [...layout.nullCounts.keys()].flatMap((block) => {
      const { elements, form, scale, base, tail } = file(layout.firstFile + block);
      return elements.map((element, row) => {
        if (layout.kind === "coded") {
          return base + element === 0n
            ? null
            : dictionaries[dictionaries.length > 1 ? block : 0][Number(base + element)];
        }
        if (tail[row] === 0xff) return null;
        if (form === 1) return new Float32Array(Uint32Array.of(Number(element)).buffer)[0];
        if (form === 2) return new Float64Array(BigUint64Array.of(element).buffer)[0];
        return form === 3 ? Number(base + element) / 10 ** scale : base + element;
      });
    });
  }

  /** The rows of each value, by its text; null's are under null. */
  function index({ dictionaries: [dictionary] }): Map<string | null, number[]> {
    const bitmaps = entries(dictionary.firstIndexFile, dictionary);
    return new Map(
      entries(dictionary.firstFile, dictionary).map((entry, id) => [
        id === 0 ? null : entry.toString(),
        roaring.RoaringBitmap32.deserialize(bitmaps[id], "portable").toArray(),
      ]),
    );
  }

  return { header, file, entries, values, index };
}
