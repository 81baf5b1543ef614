// Writes Druid's segments, for the tests and the benchmark of the import. It follows Druid's writers and shares no code
// with Thaw's reader.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";

const byte = (...values) => Buffer.from(values);
const joined = (...parts) => Buffer.concat([].concat(...parts));
const json = (value) => Buffer.from(JSON.stringify(value));
const int = (...values) => little(Int32Array, values).swap32();
const sized = (bytes) => joined(int(bytes.length), bytes);
const vbyte = (value) => (value < 128 ? byte(value | 128) : joined(byte(value & 127), vbyte(value >> 7)));
const asList = (value) => (Array.isArray(value ?? []) ? (value ?? []) : [value]);
const chunked = (list, size) =>
  Array.from({ length: Math.ceil(list.length / size) }, (_, i) => list.slice(i * size, (i + 1) * size));

function little(Type, values) {
  const bytes = Buffer.allocUnsafe(values.length * Type.BYTES_PER_ELEMENT);
  new Type(bytes.buffer, bytes.byteOffset, values.length).set(values);
  return bytes;
}

function ends(parts) {
  let end = 0;
  return parts.map(({ length }) => (end += length));
}

/** Greedy, with a table of the last place of each four bytes. */
function lz4(input) {
  const [out, table] = [Buffer.alloc(input.length + (input.length >> 7) + 16), new Int32Array(4096).fill(-1)];
  let [to, anchor] = [0, 0];
  function extend(length) {
    for (let rest = length - 15; rest >= 0; rest -= 255) out[to++] = Math.min(rest, 255);
  }
  function literals(end, match) {
    out[to++] = (Math.min(end - anchor, 15) << 4) | Math.min(match, 15);
    extend(end - anchor);
    while (anchor < end) out[to++] = input[anchor++];
  }
  for (let at = 0; at + 12 < input.length; at++) {
    const slot = Math.imul(input.readInt32LE(at), 0x9e3779b1) >>> 20;
    const earlier = table[slot];
    table[slot] = at;
    let length = 0;
    while (earlier >= 0 && at + length + 5 < input.length && input[earlier + length] === input[at + length]) length++;
    if (length < 4) continue;
    literals(at, length - 4);
    to = out.writeUInt16LE(at - earlier, to);
    extend(length - 4);
    at = (anchor += length) - 1;
  }
  literals(input.length, 0);
  return out.subarray(0, to);
}

const LZ4 = 1;
const [ABSENT, PRESENT] = [int(-1), int(0)];
const marked = (entry) => (entry === null ? ABSENT : Buffer.concat([PRESENT, Buffer.from(entry)]));

function genericIndexed(entries) {
  const values = entries.map(marked);
  return joined(byte(1, 0), sized(joined(int(values.length), little(Int32Array, ends(values)).swap32(), values)));
}

/** The second version, with two entries in each file. */
function splitIndexed(entries, name, files) {
  const groups = chunked(entries.map(marked), 2);
  files.set(`${name}_header`, little(Int32Array, groups.flatMap(ends)));
  for (const [i, group] of groups.entries()) files.set(`${name}_value_${i}`, joined(group));
  return joined(byte(2, 0), int(1, entries.length), sized(Buffer.from(name)));
}

function frontCoded(entries) {
  const buckets = chunked(
    entries.filter((entry) => entry !== null).map((entry) => Buffer.from(entry)),
    4,
  ).map((bucket) =>
    joined(
      bucket.map((entry, i) => {
        let shared = 0;
        while (i > 0 && shared < entry.length && entry[shared] === bucket[i - 1][shared]) shared++;
        return joined(i > 0 ? [vbyte(shared)] : [], vbyte(entry.length - shared), entry.subarray(shared));
      }),
    ),
  );
  const [body, nulls] = [joined(little(Int32Array, ends(buckets).slice(0, -1)), buckets), Number(entries[0] === null)];
  return joined(byte(0x7f, 1, 1, 4, nulls), vbyte(entries.length - nulls), vbyte(body.length), body);
}

function blocks(bytes, width) {
  const perBlock = 2 ** Math.floor(Math.log2(65_536 / width));
  const compressed = chunked(bytes, perBlock * width).map(lz4);
  return joined(int(bytes.length / width, perBlock), byte(LZ4), genericIndexed(compressed));
}

function compressedInts(values) {
  const width = Math.max(1, Math.ceil(Math.log2(values.reduce((a, b) => Math.max(a, b), 0) + 1) / 8));
  const bytes = Buffer.alloc(values.length * width);
  for (let i = 0; i < values.length; i++) bytes.writeUIntLE(values[i], i * width, width);
  return joined(byte(2, width), blocks(bytes, width));
}

function roaring(rows) {
  const keys = [...new Set(rows.map((row) => row >> 16))];
  const lows = keys.map((key) => rows.filter((row) => row >> 16 === key).map((row) => row & 0xffff));
  const containers = lows.map((own) => {
    if (own.length <= 4096) return little(Uint16Array, own);
    const bits = Buffer.alloc(8192);
    for (const low of own) bits[low >> 3] |= 1 << (low & 7);
    return bits;
  });
  const starts = [0, ...ends(containers)].slice(0, -1).map((start) => start + 8 + 8 * keys.length);
  const heads = little(Uint16Array, [].concat(...keys.map((key, i) => [key, lows[i].length - 1])));
  return joined(little(Int32Array, [12_346, keys.length]), heads, little(Int32Array, starts), containers);
}

const ORDER = { byteOrder: "LITTLE_ENDIAN", bitmapSerdeFactory: { type: "roaring" } };

const numbers =
  (type, Type, cast) =>
  ({ values }) => {
    const nulls = [...values.keys()].filter((row) => values[row] === null);
    const stored = blocks(
      little(
        Type,
        values.map((value) => cast(value ?? 0)),
      ),
      Type.BYTES_PER_ELEMENT,
    );
    const bytes = joined(sized(joined(byte(2), stored)), nulls.length > 0 ? [sized(roaring(nulls))] : []);
    return { valueType: type.toUpperCase(), part: { type: `${type}V2`, ...ORDER }, bytes };
  };

/** `dictionary` is `frontCoded` or `split`. With `indexed`, the bitmaps are written too, as Druid does by default. */
function strings({ name, values, dictionary, indexed }, files) {
  const isMulti = values.some(Array.isArray);
  const flat = isMulti ? values.flatMap((value) => value ?? []) : values;
  const distinct = new Set(flat);
  const entries = [...(distinct.delete(null) ? [null] : []), ...[...distinct].sort((a, b) => (a < b ? -1 : 1))];
  const idOf = new Map(entries.map((entry, id) => [entry, id]));
  const ids = flat.map((value) => idOf.get(value));
  const offsets = isMulti
    ? [byte(3, 2), blocks(little(Int32Array, [0, ...ends(values.map((value) => asList(value)))]), 4)]
    : [];
  const rowsOf = entries.map(() => []);
  if (indexed)
    for (const [row, value] of values.entries()) for (const one of asList(value)) rowsOf[idOf.get(one)].push(row);
  const list = { frontCoded, split: splitIndexed }[dictionary] ?? genericIndexed;
  const head = joined(byte(2), int((isMulti ? 2 : 0) | (indexed ? 0 : 4)), list(entries, `${name}.dim_values`, files));
  const bytes = joined(head, offsets, compressedInts(ids), indexed ? [genericIndexed(rowsOf.map(roaring))] : []);
  return { valueType: "STRING", part: { type: "stringDictionary", ...ORDER }, bytes };
}

function smile(value) {
  const text = (string, token) => joined(byte(token), Buffer.from(string), byte(0xfc));
  if (value === null || typeof value === "boolean") return byte(value === null ? 0x21 : 0x22 + Number(value));
  if (typeof value === "string") return text(value, 0xe4);
  if (typeof value === "number") return byte(0xc0 + (value < 0 ? -2 * value - 1 : 2 * value));
  if (Array.isArray(value)) return joined(byte(0xf8), value.map(smile), byte(0xf9));
  return joined(
    byte(0xfa),
    Object.entries(value).flatMap(([key, item]) => [text(key, 0x34), smile(item)]),
    byte(0xfb),
  );
}

function blockStream(bytes) {
  const compressed = chunked(bytes, 65_536).map(lz4);
  return joined(byte(1, LZ4), int(65_536, compressed.length), little(Int32Array, ends(compressed)), compressed);
}

/** Their numbers are whole, from -16 to 15. */
function documents({ name, values }, files) {
  const raw = values.map((value) => (value === null ? byte() : joined(Buffer.from(":)\n\u0001"), smile(value))));
  files.set(`${name}.__raw`, joined(byte(1), int(raw.length)));
  files.set(`${name}.__raw_offsets`, blockStream(little(BigInt64Array, ends(raw).map(BigInt))));
  files.set(`${name}.__raw_compressed`, blockStream(joined(raw)));
  const part = { type: "nestedCommonFormat", logicalType: "COMPLEX<json>", ...ORDER };
  return { valueType: "COMPLEX", part, bytes: joined(byte(0), vbyte(Buffer.byteLength(name)), Buffer.from(name)) };
}

const complex = ({ type, values }) => ({
  valueType: "COMPLEX",
  part: { type: "complex", typeName: type },
  bytes: genericIndexed(values),
});

const WRITERS = {
  long: numbers("long", BigInt64Array, BigInt),
  double: numbers("double", Float64Array, Number),
  float: numbers("float", Float32Array, Number),
  string: strings,
  json: documents,
};

/** A type that is none of the writers' is a complex one, whose values are bytes. */
function writeColumn(column, files) {
  const { valueType, part, bytes } = (WRITERS[column.type] ?? complex)(column, files);
  return { descriptor: { valueType, parts: [part] }, bytes };
}

/**
 * The files of a v9 segment, by name. A column has a `name`, a `type` and `values`, and the first is `__time`. A smoosh file
 * ends once it has `smooshBytes`.
 */
export function writeV9(columns, { metadata = {}, smooshBytes = Infinity } = {}) {
  const files = new Map();
  for (const column of columns) {
    const { descriptor, bytes } = writeColumn(column, files);
    files.set(column.name, joined(sized(json(descriptor)), bytes));
  }
  const names = columns.slice(1).map(({ name }) => name);
  const dimensions = names.filter((name) => !metadata.aggregators?.some((metric) => metric.name === name));
  files.set(
    "index.drd",
    joined(genericIndexed(names), genericIndexed(dimensions), Buffer.alloc(16), sized(json({ type: "roaring" }))),
  );
  files.set("metadata.drd", json(metadata));
  const [smooshes, lines] = [[[]], []];
  for (const [name, bytes] of files) {
    if ((ends(smooshes.at(-1)).at(-1) ?? 0) >= smooshBytes) smooshes.push([]);
    const start = ends(smooshes.at(-1)).at(-1) ?? 0;
    lines.push(`${name},${smooshes.length - 1},${start},${start + bytes.length}\n`);
    smooshes.at(-1).push(bytes);
  }
  return new Map([
    ["version.bin", int(9)],
    ["meta.smoosh", Buffer.from(`v1,2147483647,${smooshes.length}\n${lines.join("")}`)],
    ...smooshes.map((parts, i) => [`${String(i).padStart(5, "0")}.smoosh`, joined(parts)]),
  ]);
}

/** The file of a v10 segment. Its columns' names start with their table's, and `schema` describes the base table. */
export function writeV10(columns, schema, numRows) {
  const [files, columnDescriptors] = [new Map(), {}];
  for (const column of columns) {
    const { descriptor, bytes } = writeColumn(column, files);
    files.set(column.name, bytes);
    columnDescriptors[column.name] = descriptor;
  }
  const fileEnds = ends([...files.values()]);
  const places = [...files].map(([name, { length }], i) => [
    name,
    { container: 0, startOffset: fileEnds[i] - length, size: length },
  ]);
  const header = json({
    containers: [{ startOffset: 0 }],
    files: Object.fromEntries(places),
    columnDescriptors,
    projections: [{ numRows, schema }],
  });
  return new Map([
    ["druid.segment", joined(byte(10, 0xfe), little(Int32Array, [header.length]), header, [...files.values()])],
  ]);
}

export function zip(files) {
  const [entries, directory] = [[], []];
  for (const [name, bytes] of files) {
    const [path, packed] = [Buffer.from(name), deflateRawSync(bytes)];
    const facts = joined(
      little(Uint16Array, [20, 0, 8, 0, 33]),
      little(Uint32Array, [crc32(bytes), packed.length, bytes.length, path.length]),
    );
    directory.push(
      joined(
        Buffer.from("PK\u0001\u0002\u0014\u0000"),
        facts,
        Buffer.alloc(10),
        little(Uint32Array, [ends(entries).at(-1) ?? 0]),
        path,
      ),
    );
    entries.push(joined(Buffer.from("PK\u0003\u0004"), facts, path, packed));
  }
  const sizes = little(Uint32Array, [ends(directory).at(-1), ends(entries).at(-1)]);
  return joined(
    entries,
    directory,
    Buffer.from("PK\u0005\u0006"),
    little(Uint16Array, [0, 0, files.size, files.size]),
    sizes,
    byte(0, 0),
  );
}

/** Gives the path for a loadSpec. */
export function saveSegment(folder, files, { isZipped = true } = {}) {
  mkdirSync(folder, { recursive: true });
  for (const [name, bytes] of isZipped ? [["index.zip", zip(files)]] : files) writeFileSync(join(folder, name), bytes);
  return isZipped ? join(folder, "index.zip") : folder;
}
