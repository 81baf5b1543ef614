// Complex columns: sketches, which keep their bytes, and the other states of aggregators, which are written again.
import { z } from "zod";
import { encodeValues } from "../../core/batch.ts";
import type { ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { timedToBytes } from "../../expression/aggregators/first-last.ts";
import { SPREAD } from "../../expression/aggregators/moments.ts";
import { HLL_LAYOUTS } from "../../expression/sketches/hll-layouts.ts";
import { readDistribution } from "../../expression/sketches/quantiles.ts";
import { readSample } from "../../expression/sketches/theta-layouts.ts";
import { readBlobColumn, readCells, type Blobs } from "./blobs.ts";
import { ByteReader, readJson, requireCount, unknown } from "./bytes.ts";
import type { ColumnSource, OpenColumn } from "./column.ts";
import { forEachEntry, readGenericIndexed } from "./lists.ts";
import { openDocuments, type NamedSource } from "./nested.ts";

/** Gives the state that Thaw stores for a value's bytes, which are not empty. Throws if they are malformed. */
type Converter = (bytes: Buffer) => Uint8Array | null;

const hllOf =
  (layout: keyof typeof HLL_LAYOUTS): Converter =>
  (bytes) =>
    HLL_LAYOUTS[layout].read(bytes).coupons?.length === 0 ? null : Buffer.from(bytes);

const HLL = { type: "COMPLEX<HLLSketch>", convert: hllOf("datasketches") } as const;
const HYPER_UNIQUE = { type: "COMPLEX<hyperUnique>", convert: hllOf("hyperUnique") } as const;
const THETA = {
  type: "COMPLEX<thetaSketch>",
  convert: (bytes: Buffer) => readSample(bytes).hash && Buffer.from(bytes),
} as const;

/** Druid has several names for a type, by the aggregator that wrote it. */
const STATES = new Map<string, { type: ColumnType; convert: Converter }>(
  Object.entries({
    HLLSketch: HLL,
    HLLSketchBuild: HLL,
    HLLSketchMerge: HLL,
    hyperUnique: HYPER_UNIQUE,
    preComputedHyperUnique: HYPER_UNIQUE,
    thetaSketch: THETA,
    thetaSketchBuild: THETA,
    thetaSketchMerge: THETA,
    quantilesDoublesSketch: {
      type: "COMPLEX<quantilesDoublesSketch>",
      convert: (bytes: Buffer) => (readDistribution(bytes).count === 0 ? null : Buffer.from(bytes)),
    },
    variance: {
      type: "COMPLEX<variance>",
      convert(bytes: Buffer) {
        const reader = new ByteReader(bytes);
        const [count, sum, squares] = [Number(reader.long()), reader.double(), reader.double()];
        return count === 0 ? null : SPREAD.toBytes([count, sum / count, squares]);
      },
    },
  }),
);

type ValueReader = (reader: ByteReader) => Value;

const nullable =
  (read: ValueReader): ValueReader =>
  (reader) =>
    reader.byte() === 1 ? null : read(reader);

const PAIR_VALUES = new Map<string, ValueReader>(
  Object.entries({
    serializablePairLongLong: nullable((reader) => reader.long(true)),
    serializablePairLongDouble: nullable((reader) => reader.double(true)),
    serializablePairLongFloat: nullable((reader) => reader.take(4).readFloatLE()),
    serializablePairLongString(reader: ByteReader) {
      // A length of 0 is null, and a negative one the empty string.
      const length = reader.int(true);
      return length === 0 ? null : reader.text(Math.max(length, 0));
    },
  }),
);

function stateColumn(type: ColumnType, blobs: Blobs, convert: Converter): OpenColumn {
  function stateAt(row: number): Value {
    const bytes = blobs.at(row);
    return bytes?.length ? convert(bytes) : null;
  }
  // A state is held as bytes, and twice over as hexadecimal while the states are sorted.
  const blobBytes = 3 * blobs.bytes + 200 * blobs.length;
  return {
    type,
    multiValue: false,
    sortsAlike: false,
    blobBytes,
    read: (rows) => encodeValues(Array.from(rows, stateAt), "binary"),
  };
}

const FILES_METADATA = z.object({ byteOrder: z.string(), fileNameBase: z.string() });

/** A column that lies in files of its own starts with JSON that says where. */
function namedSource(source: ColumnSource): NamedSource {
  const { byteOrder, fileNameBase } = readJson(FILES_METADATA, source.reader.take(source.reader.count()));
  return { ...source, isLittle: byteOrder === "LITTLE_ENDIAN", name: fileNameBase };
}

const COMPRESSED = 0x7f;

function readStates(source: ColumnSource): Blobs {
  const { reader, files, rows } = source;
  if (reader.peek() === COMPRESSED) {
    reader.skip(1);
    reader.version("a compressed complex column", 0);
    const named = namedSource(source);
    return readBlobColumn(`${named.name}.__complexColumn`, named, rows);
  }
  const list = readGenericIndexed(reader, files);
  requireCount("values", list.length, rows);
  let bytes = 0;
  forEachEntry(list, (_row, _source, start, end) => void (bytes += end - start));
  return { ...list, bytes };
}

const CELLS_VERSION = 3;
const INT_TIMES = 0x80;

/** Only strings have the older layout, which cannot tell the empty string from null. */
const convertOldPair: Converter = (bytes) => {
  const reader = new ByteReader(bytes);
  return timedToBytes({ time: reader.long(), value: reader.text(Math.max(reader.int(), 0)) || null });
};

/** A first or last value, with its time. */
function openPairs(source: ColumnSource, type: ColumnType, readValue: ValueReader): OpenColumn {
  const { reader, rows } = source;
  if (reader.peek() !== CELLS_VERSION && type.endsWith("String>"))
    return stateColumn(type, readStates(source), convertOldPair);
  reader.version("a column of first or last values", CELLS_VERSION);
  const [hasIntTimes, firstTime] = [reader.take(3)[0]! & INT_TIMES, reader.long(true)];
  return stateColumn(type, readCells(reader, rows), (bytes) => {
    const cell = new ByteReader(bytes);
    const time = BigInt.asIntN(64, firstTime + (hasIntTimes ? BigInt(cell.int(true)) : cell.long(true)));
    return timedToBytes({ time, value: readValue(cell) });
  });
}

export function openComplex(source: ColumnSource): OpenColumn {
  const typeName = source.typeName ?? "";
  if (typeName === "json") {
    source.reader.version("a JSON column", 3, 4, 5);
    return openDocuments(namedSource(source));
  }
  const [state, readValue] = [STATES.get(typeName), PAIR_VALUES.get(typeName)];
  if (state) return stateColumn(state.type, readStates(source), state.convert);
  if (readValue) return openPairs(source, `COMPLEX<${typeName}>`, readValue);
  throw unknown("the complex type", typeName);
}
