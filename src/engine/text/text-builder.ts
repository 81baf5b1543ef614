// Rows as text. Many rows are printed and joined by kernels, so that no string is made for a cell or a row.
import { resourceLimit } from "../../core/errors.ts";
import { withArena, type Arena } from "../../kernels/arena.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { textOf } from "../../kernels/texts.ts";
import type { EncodedRows } from "../engine.ts";
import { MAX_PRINTED_BYTES, PRINTED_ROWS, type Print, type Printer } from "./printers.ts";

export type RowEncoder = (row: number) => string;

/** `formatRow` is the reference, and writes whatever the printer leaves. */
export type Cells = { formatRow: RowEncoder; printer?: Printer };

/** The fixed texts and the cells that make up each row, in order. */
export type RowTemplate = readonly (string | Cells)[];

/** Setting kernels up costs more than the row interpreter does for fewer rows than this. */
const MIN_PRINTED_ROWS = 48;

/** Text up to this long is held as a string; a whole response might pass the longest that V8 allows. */
const PENDING_LENGTH = 1 << 16;

/** Text needs a bound of its own: a long value that many rows repeat is small in a batch, but large once printed. */
const MAX_CHUNK_BYTES = 512 * 2 ** 20;

/** Fills a vector of texts for some rows. False if they are too long for that. */
type Column = { texts: Ptr; fill: (start: number, count: number) => boolean };

function constantColumn(arena: Arena, text: string): Column {
  const texts = arena.allocate(PRINTED_ROWS * 8);
  arena.kernels.fillLongs(texts, PRINTED_ROWS, textOf(arena, Buffer.from(text)));
  return { texts, fill: () => true };
}

function cellColumn(arena: Arena, { formatRow, printer }: Cells): Column {
  const { kernels, words, buffer } = arena;
  const [texts, fallbacks, rows] = [
    arena.allocate(PRINTED_ROWS * 8),
    arena.allocate(PRINTED_ROWS),
    arena.array(Uint32Array, PRINTED_ROWS),
  ];
  const print: Print | undefined = printer?.(arena);
  const fill: Column["fill"] = (start, count) => {
    kernels.fillMask(fallbacks, count, !print);
    print?.(start, count, texts, fallbacks);
    let room = MAX_PRINTED_BYTES;
    for (let i = 0, found = kernels.maskToRows(fallbacks, count, 0, rows.byteOffset); i < found; i++) {
      const [text, at] = [formatRow(start + rows[i]!), texts / 4 + 2 * rows[i]!];
      if ((room -= 3 * text.length) < 0) return false;
      words[at] = arena.allocate(3 * text.length);
      words[at + 1] = buffer.write(text, words[at], 3 * text.length);
    }
    return true;
  };
  return { texts, fill };
}

function withTextsMerged(template: RowTemplate): RowTemplate {
  const merged: (string | Cells)[] = [];
  for (const part of template) {
    if (typeof part === "string" && typeof merged.at(-1) === "string") merged.push(`${merged.pop() as string}${part}`);
    else if (part !== "") merged.push(part);
  }
  return merged;
}

/** The result has a buffer of its own, so that it can be transferred. */
export function joinBytes(parts: readonly Uint8Array[]): EncodedRows {
  const bytes = new Uint8Array(Buffer.allocUnsafeSlow(parts.reduce((sum, { length }) => sum + length, 0)).buffer);
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

export class TextBuilder {
  readonly #arena: Arena;
  readonly #parts: Uint8Array[] = [];
  /** What follows the parts: `held` bytes in the arena, and then the pending string. */
  readonly #holding: Ptr;
  readonly #capacity: number;
  #held = 0;
  #pending = "";
  #length = 0;
  #prepared: { template: RowTemplate; columns: Column[]; vectors: Ptr } | undefined;

  constructor(arena: Arena) {
    this.#arena = arena;
    this.#capacity = Math.min(8 * MAX_PRINTED_BYTES, arena.capacity / 8);
    this.#holding = arena.allocate(this.#capacity);
  }

  append(text: string): void {
    this.#pending += text;
    if (this.#pending.length > PENDING_LENGTH) this.#flush();
  }

  /** Appends rows `start` up to `end`, with `separator` between them. A template has the same one every time. */
  appendRows(template: RowTemplate, start: number, end: number, separator = ","): void {
    const appendByRow = (from: number, until: number): void => {
      for (let row = from; row < until; row++) {
        let text = row > start ? separator : "";
        for (const part of template) text += typeof part === "string" ? part : part.formatRow(row);
        this.append(text);
      }
    };
    if (end - start < MIN_PRINTED_ROWS) return appendByRow(start, end);
    appendByRow(start, start + 1);
    if (this.#prepared?.template !== template) this.#prepare(template, separator);
    for (let from = start + 1; from < end; from += PRINTED_ROWS) {
      const count = Math.min(PRINTED_ROWS, end - from);
      if (!this.#arena.scope(() => this.#print(from, count))) appendByRow(from, from + count);
    }
  }

  finish(): EncodedRows {
    this.#flush();
    return joinBytes([...this.#parts, this.#arena.memory.subarray(this.#holding, this.#holding + this.#held)]);
  }

  #prepare(template: RowTemplate, separator: string): void {
    const [arena] = [this.#arena];
    const columns = withTextsMerged([separator, ...template]).map((part) =>
      typeof part === "string" ? constantColumn(arena, part) : cellColumn(arena, part),
    );
    this.#prepared = { template, columns, vectors: arena.copyIn(Uint32Array.from(columns, ({ texts }) => texts)) };
  }

  #print(start: number, count: number): boolean {
    const [arena, capacity] = [this.#arena, this.#capacity];
    const { columns, vectors } = this.#prepared!;
    let length = 0;
    for (const { texts, fill } of columns) {
      if (!fill(start, count) || (length += arena.kernels.totalLength(texts, count)) > capacity) return false;
    }
    this.#flush();
    arena.kernels.joinTexts(vectors, columns.length, count, this.#reserve(length), arena.allocate(count * 8));
    return true;
  }

  #count(bytes: number): void {
    if ((this.#length += bytes) > MAX_CHUNK_BYTES)
      throw resourceLimit("one chunk of the result passes the limit of 512 MiB; its rows are too wide");
  }

  #release(): void {
    this.#parts.push(this.#arena.copyOut(Uint8Array, this.#holding, this.#held));
    this.#held = 0;
  }

  /** Where the next bytes go, of which there are at most `capacity`. */
  #reserve(bytes: number): Ptr {
    this.#count(bytes);
    if (this.#held + bytes > this.#capacity) this.#release();
    return this.#holding + (this.#held += bytes) - bytes;
  }

  #flush(): void {
    if (this.#pending === "") return;
    const bytes = Buffer.from(this.#pending);
    this.#pending = "";
    if (bytes.length <= this.#capacity) return this.#arena.write(bytes, this.#reserve(bytes.length));
    this.#count(bytes.length);
    this.#release();
    this.#parts.push(bytes);
  }
}

export const buildText = (write: (text: TextBuilder) => void): EncodedRows =>
  withArena((arena) => {
    const text = new TextBuilder(arena);
    write(text);
    return text.finish();
  });
