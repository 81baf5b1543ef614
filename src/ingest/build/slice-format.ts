// The format of a batch in a spill file: each array is narrowed and lightly compressed. The work is done in the arena,
// so spilling allocates almost nothing. Only the process that wrote a file reads it.
import { deserialize, serialize } from "node:v8";
import { asBuffer, dictionarySize } from "../../core/batch.ts";
import type { Batch, BatchColumn, Codec, ColumnData } from "../../core/batch.ts";
import { longBounds, type Arena } from "../../kernels/arena.ts";
import { compressBound, compressInto, decompressUpTo } from "../../segment/zstd.ts";
import { widthFor } from "../../segment/write-blocks.ts";

/** How a packed column is encoded. Its values are offsets from `base`, of `width` bytes each. */
type Layout = { width: number; base: bigint } & (
  { kind: "long" | "double"; hasNulls: boolean } | { kind: "coded"; codec: Codec; entries: number; bytes: number }
);

/** A column in a spill file. Its arrays are the slice's bytes from `start` up to `end`. */
export type PackedSubcolumn = Omit<BatchColumn, "data"> & { layout: Layout; start: number; end: number };

/** This zstd level is fast on incompressible data, and still shrinks the runs of nulls in sparse columns. */
const COMPRESSION_LEVEL = -50;
const LENGTH_BYTES = 4;

function narrowed(arena: Arena, data: ColumnData, rows: number): { layout: Layout; arrays: ArrayBufferView[] } {
  const { kernels } = arena;
  const pack = (longs: number, base: bigint, width: number): Uint8Array => {
    kernels.packLongs(longs, rows, base, width, longs);
    return arena.view(Uint8Array, longs, rows * width);
  };
  if (data.kind === "coded") {
    const { codec, offsets, bytes } = data.dictionary;
    const [entries, longs] = [dictionarySize(data.dictionary), arena.allocate(rows * 8)];
    const width = widthFor(BigInt(entries - 1));
    kernels.unpackLongs(arena.copyIn(data.ids), 4, 0n, rows, longs);
    const layout = { kind: data.kind, width, base: 0n, codec, entries, bytes: bytes.length };
    return { layout, arrays: [pack(longs, 0n, width), offsets, bytes] };
  }
  const longs = arena.copyIn(data.values);
  const [base, max] = longBounds(longs, rows);
  const width = widthFor(max - base);
  const layout = { kind: data.kind, width, base, hasNulls: data.nulls !== null };
  return { layout, arrays: [pack(longs, base, width), ...(data.nulls ? [data.nulls] : [])] };
}

/** The batch has at least one row. The bytes are in the arena, and end in a list of the columns, at `contentsAt`. */
export function packSlice(arena: Arena, { rows, columns }: Batch): { bytes: Uint8Array; contentsAt: number } {
  const most = columns.map(({ data }) => {
    const dictionary = data.kind === "coded" ? data.dictionary.bytes.length + data.dictionary.offsets.byteLength : 0;
    return compressBound(rows * 9 + dictionary) + 1024;
  });
  const names = columns.reduce((sum, { name }) => sum + name.length * 3, 0);
  const output = arena.array(
    Uint8Array,
    most.reduce((sum, bytes) => sum + bytes, names + 1024),
  );
  const view = new DataView(output.buffer, output.byteOffset, output.length);
  let at = 0;
  const packed = columns.map(({ data, ...schema }) =>
    arena.scope((): PackedSubcolumn => {
      const [{ layout, arrays }, start] = [narrowed(arena, data, rows), at];
      for (const array of arrays) {
        const length = compressInto(asBuffer(array), output.subarray(at + LENGTH_BYTES), COMPRESSION_LEVEL);
        view.setUint32(at, length, true);
        at += LENGTH_BYTES + length;
      }
      return { ...schema, layout, start, end: at };
    }),
  );
  const contents = serialize(packed);
  output.set(contents, at);
  return { bytes: output.subarray(0, at + contents.length), contentsAt: at };
}

export const readContents = (contents: Uint8Array): PackedSubcolumn[] => deserialize(contents) as PackedSubcolumn[];

/** `read` gives the column's bytes, which it may put in the arena. The result is in the arena. */
export function unpackSubcolumn(
  arena: Arena,
  { layout }: PackedSubcolumn,
  rows: number,
  read: () => Uint8Array,
): ColumnData {
  const { width, base } = layout;
  const values = arena.allocate(rows * (layout.kind === "coded" ? 4 : 8));
  const unpackBeside = (others: ArrayBufferView[]): void =>
    arena.scope(() => {
      const [input, packed] = [asBuffer(read()), arena.array(Uint8Array, rows * width)];
      let at = 0;
      for (const array of [packed, ...others]) {
        const start = at + LENGTH_BYTES;
        at = start + input.readUInt32LE(at);
        decompressUpTo(input.subarray(start, at), asBuffer(array));
      }
      if (layout.kind === "coded") arena.kernels.unpackIds(packed.byteOffset, width, 0, rows, values);
      else arena.kernels.unpackLongs(packed.byteOffset, width, base, rows, values);
    });
  if (layout.kind === "coded") {
    const [offsets, bytes] = [arena.array(Uint32Array, layout.entries + 1), arena.array(Uint8Array, layout.bytes)];
    unpackBeside([offsets, bytes]);
    const dictionary = { codec: layout.codec, offsets, bytes };
    return { kind: "coded", ids: arena.view(Uint32Array, values, rows), dictionary };
  }
  const nulls = layout.hasNulls ? arena.array(Uint8Array, rows) : null;
  unpackBeside(nulls ? [nulls] : []);
  return layout.kind === "long"
    ? { kind: "long", values: arena.view(BigInt64Array, values, rows), nulls }
    : { kind: "double", values: arena.view(Float64Array, values, rows), nulls };
}
