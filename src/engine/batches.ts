// Cutting and joining batches.
import {
  codecFor,
  columnOfValues,
  findColumn,
  NULL_FLAG,
  valuesOfColumn,
  type Batch,
  type BatchColumn,
  type CodedData,
  type ColumnData,
  type DoubleData,
  type LongData,
} from "../core/batch.ts";
import { castValue } from "../core/cast.ts";
import { invalidInput } from "../core/errors.ts";
import { formatFloat } from "../core/numbers.ts";
import { isBinaryType, isNumericType, JSON_TYPE, widenType, type ColumnSchema } from "../core/types.ts";
import { threadArena, withArena, type Arena } from "../kernels/arena.ts";
import { asOnePage, concatCoded, extractEntries } from "../kernels/dictionaries.ts";
import type { Output } from "../plan/stage.ts";

type NumberData = LongData | DoubleData;

function numberData(kind: NumberData["kind"], buffer: ArrayBuffer, nulls: Uint8Array | null): NumberData {
  return kind === "long"
    ? { kind, values: new BigInt64Array(buffer), nulls }
    : { kind, values: new Float64Array(buffer), nulls };
}

/** Numbers as pairs of 32-bit words, which copy without a bigint being made. */
export const wordsOf = ({ values }: NumberData): Int32Array =>
  new Int32Array(values.buffer, values.byteOffset, values.length * 2);

export function nullColumn(
  { name, type, multiValue }: ColumnSchema,
  rows: number,
  codec = codecFor({ type, multiValue }),
): BatchColumn {
  const data: ColumnData = isNumericType(type)
    ? numberData(type === "LONG" ? "long" : "double", new ArrayBuffer(rows * 8), new Uint8Array(rows).fill(NULL_FLAG))
    : {
        kind: "coded",
        ids: new Uint32Array(rows),
        dictionary: { codec, offsets: new Uint32Array(2), bytes: new Uint8Array(0) },
      };
  return { name, type, multiValue, data };
}

export const longColumn = (name: string, values: BigInt64Array): BatchColumn => ({
  name,
  type: "LONG",
  multiValue: false,
  data: { kind: "long", values, nulls: null },
});

/** A LONG column of whole numbers that a double holds exactly. */
export function longColumnOf(name: string, numbers: ArrayLike<number>): BatchColumn {
  const words = new Int32Array(2 * numbers.length);
  for (let row = 0; row < numbers.length; row++) {
    words[2 * row] = numbers[row]!;
    words[2 * row + 1] = Math.floor(numbers[row]! / 2 ** 32);
  }
  return longColumn(name, new BigInt64Array(words.buffer));
}

/** The nearest doubles, until the arena's scope ends. A null's is zero. */
export function doublesOf(data: NumberData): Float64Array {
  if (data.kind === "double") return data.values;
  const [words, doubles] = [wordsOf(data), threadArena().array(Float64Array, data.values.length)];
  for (let row = 0; row < doubles.length; row++) doubles[row] = words[2 * row + 1]! * 2 ** 32 + (words[2 * row]! >>> 0);
  return doubles;
}

/** A dictionary of up to this many bytes is cheaper to pass on whole than to cut down to the entries in use. */
const SMALL_DICTIONARY_BYTES = 2 ** 14;

function gatherWords(from: Int32Array, rows: Uint32Array, to: Int32Array): void {
  for (let i = 0, at = 0; i < rows.length; i++, at += 2) {
    const row = rows[i]! << 1;
    to[at] = from[row]!;
    to[at + 1] = from[row + 1]!;
  }
}

function gatherIds(from: Uint32Array, rows: Uint32Array, to: Uint32Array): void {
  for (let i = 0; i < rows.length; i++) to[i] = from[rows[i]!]!;
}

/** If the result `isTemporary`, it is in the arena, and may share a dictionary with `data`. */
function takeData(data: ColumnData, rows: Uint32Array, isTemporary: boolean): ColumnData {
  const [{ length }, arena] = [rows, threadArena()];
  if (data.kind === "coded") {
    const { dictionary, ids: from } = data;
    const gathered = (): CodedData => {
      const ids = arena.array(Uint32Array, length);
      if (arena.holds(from))
        arena.scope(() => arena.kernels.gatherIds(from.byteOffset, 4, 0, arena.locate(rows), length, ids.byteOffset));
      else gatherIds(from, rows, ids);
      return { ...data, ids };
    };
    const isSmall = dictionary.bytes.length + dictionary.offsets.byteLength <= SMALL_DICTIONARY_BYTES;
    return isTemporary && isSmall ? gathered() : withArena(() => extractEntries(asOnePage(dictionary), gathered().ids));
  }
  const to = isTemporary ? arena.array(Int32Array, 2 * length) : new Int32Array(2 * length);
  if (isTemporary && arena.holds(data.values))
    arena.scope(() =>
      arena.kernels.gatherLongs(data.values.byteOffset, 8, 0n, arena.locate(rows), length, to.byteOffset),
    );
  else gatherWords(wordsOf(data), rows, to);
  const [from, nulls] = [data.nulls, data.nulls && new Uint8Array(length)];
  if (nulls) for (let i = 0; i < length; i++) nulls[i] = from![rows[i]!]!;
  const values = new (data.kind === "long" ? BigInt64Array : Float64Array)(
    to.buffer as ArrayBuffer,
    to.byteOffset,
    length,
  );
  return { kind: data.kind, values, nulls: nulls?.includes(NULL_FLAG) ? nulls : null } as ColumnData;
}

/** Copies the listed rows, in the order given. The result shares no memory with `batch`, unless it `isTemporary`. */
export const takeRows = (batch: Batch, rows: Uint32Array, isTemporary = false): Batch => ({
  rows: rows.length,
  columns: batch.columns.map((column) => ({ ...column, data: takeData(column.data, rows, isTemporary) })),
});

export function rowsBetween(start: number, end: number): Uint32Array {
  const rows = new Uint32Array(Math.max(end - start, 0));
  for (let i = 0; i < rows.length; i++) rows[i] = start + i;
  return rows;
}

export const sliceBatch = (batch: Batch, start: number, end: number): Batch =>
  takeRows(batch, rowsBetween(start, Math.min(end, batch.rows)));

/** Adds the columns, in place of any that have their names. */
export const withColumns = ({ rows, columns }: Batch, added: readonly BatchColumn[]): Batch => ({
  rows,
  columns: [...columns.filter((column) => !added.some(({ name }) => name === column.name)), ...added],
});

/** A stage's result. An output that no column stands behind is left out, and so reads as null. */
export const selectOutputs = (
  rows: number,
  columnOf: (name: string) => BatchColumn | undefined,
  outputs: readonly Output[],
): Batch => ({
  rows,
  columns: outputs.flatMap(({ name, column }) => {
    const found = columnOf(column);
    return found ? { ...found, name } : [];
  }),
});

export const renameColumns = (batch: Batch, rename: (name: string, index: number) => string): Batch => ({
  rows: batch.rows,
  columns: batch.columns.map((column, index) => ({ ...column, name: rename(column.name, index) })),
});

function concatNumbers(arena: Arena, parts: readonly NumberData[], rows: number): NumberData {
  const values = arena.allocate(rows * 8);
  const nulls = parts.some((part) => part.nulls) ? arena.view(Uint8Array, arena.zeros(rows), rows) : null;
  let row = 0;
  for (const part of parts) {
    arena.write(part.values, values + row * 8);
    if (part.nulls) nulls!.set(part.nulls, row);
    row += part.values.length;
  }
  return parts[0]!.kind === "long"
    ? { kind: "long", values: arena.view(BigInt64Array, values, rows), nulls }
    : { kind: "double", values: arena.view(Float64Array, values, rows), nulls };
}

export function copyData(data: ColumnData): ColumnData {
  if (data.kind !== "coded") return numberData(data.kind, data.values.slice().buffer, data.nulls?.slice() ?? null);
  const { codec, offsets, bytes } = data.dictionary;
  return {
    kind: "coded",
    ids: data.ids.slice(),
    dictionary: { codec, offsets: offsets.slice(), bytes: bytes.slice() },
  };
}

export const copyBatch = <B extends Batch>(batch: B): B => ({
  ...batch,
  columns: batch.columns.map((column) => ({ ...column, data: copyData(column.data) })),
});

function concatColumn(arena: Arena, batches: readonly Batch[], name: string, rows: number): BatchColumn {
  const found = batches.map((batch) => findColumn(batch, name));
  const present = found.filter((column) => column !== undefined);
  const type = present.map((column) => column.type).reduce((a, b) => widenType(a, b)!);
  const other = present.find((column) => column.type !== type && (isBinaryType(type) || isBinaryType(column.type)));
  if (other) throw invalidInput(`column "${name}" is both ${type} and ${other.type}, which cannot be combined`);

  const schema = { name, type, multiValue: type === "STRING" && present.some((column) => column.multiValue) };
  const codecs = new Set(present.map(({ data }) => (data.kind === "coded" ? data.dictionary.codec : undefined)));
  const [only] = codecs;
  const codec = codecs.size === 1 && only && present.every((column) => column.type === type) ? only : codecFor(schema);
  const parts = found.map((column, index): ColumnData => {
    if (!column) return nullColumn(schema, batches[index]!.rows, codec).data;
    if (column.type === type && (column.data.kind !== "coded" || column.data.dictionary.codec === codec))
      return column.data;
    const values = valuesOfColumn(column).map((value) =>
      column.type === type ? value : castValue(value, type, column.type),
    );
    return columnOfValues(schema, values, codec).data;
  });
  return {
    ...schema,
    data: isNumericType(type)
      ? concatNumbers(arena, parts as NumberData[], rows)
      : concatCoded(arena, parts as CodedData[]),
  };
}

function concatWith(batches: readonly Batch[], concat: (name: string, rows: number) => BatchColumn): Batch {
  if (batches.length === 1) return batches[0]!;
  const rows = batches.reduce((sum, batch) => sum + batch.rows, 0);
  const names = new Set(batches.flatMap(({ columns }) => columns.map(({ name }) => name)));
  return { rows, columns: [...names].map((name) => concat(name, rows)) };
}

/** Columns are matched by name. One that a batch lacks is null there, and one whose type varies is widened. */
export const concatBatches = (batches: readonly Batch[]): Batch =>
  concatWith(batches, (name, rows) =>
    withArena((arena) => {
      const column = concatColumn(arena, batches, name, rows);
      return { ...column, data: copyData(column.data) };
    }),
  );

/** For a native scan, which returns what each segment stores: a column whose type varies becomes JSON, which holds both. */
export function concatUnchanged(batches: readonly Batch[]): Batch {
  const typeOf = new Map(batches.flatMap(({ columns }) => columns.map(({ name, type }) => [name, type] as const)));
  const mixed = new Set(
    batches.flatMap(({ columns }) =>
      columns.filter(({ name, type }) => typeOf.get(name) !== type).map(({ name }) => name),
    ),
  );
  const asJson = (column: BatchColumn): BatchColumn => {
    if (!mixed.has(column.name) || column.type === JSON_TYPE || isBinaryType(column.type)) return column;
    const values = valuesOfColumn(column).map((value) =>
      column.type === "FLOAT" && value !== null ? Number(formatFloat(value as number)) : value,
    );
    return columnOfValues({ name: column.name, type: JSON_TYPE, multiValue: false }, values);
  };
  return concatBatches(batches.map(({ rows, columns }) => ({ rows, columns: columns.map(asJson) })));
}

/**
 * Like `concatBatches`, but the batch lasts only while `use` runs. It is in the arena, whose pages are already mapped,
 * where fresh buffers would cost a page fault for every 4 KiB and then a garbage collection.
 */
export const withConcatenated = <T>(batches: readonly Batch[], use: (batch: Batch) => T): T =>
  withArena((arena) => use(concatWith(batches, (name, rows) => concatColumn(arena, batches, name, rows))));
