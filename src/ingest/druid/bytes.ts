// Reading bytes that Druid wrote, none of whose sizes is trusted.
import type { z } from "zod";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { parseJson } from "../../core/json.ts";
import { atField, validate } from "../../core/validation.ts";

export const damaged = (problem: string): ThawError => invalidInput(`it is damaged: ${problem}`);

export const unknown = (what: string, found: string | number): ThawError =>
  new ThawError("unsupported", `${what} ${JSON.stringify(found)} cannot be read`);

/** The internal files of a segment, by name. Reading one that is missing throws. */
export type InternalFiles = { has(name: string): boolean; read(name: string): ByteReader };

/** Bytes that are fetched only as they are needed. `read` gives a range of them. */
export type LazyBytes = { length: number; read: (start: number, end: number) => Buffer };

const MIN_FETCHED_BYTES = 4096;

/** Numbers are big-endian, as Java's are, unless a call asks for `isLittle`. Reading past the end throws. */
export class ByteReader {
  readonly #source: Buffer | LazyBytes;
  /** The bytes that are at hand, where they start in the source, and the position within them. */
  #bytes: Buffer;
  #start = 0;
  #at = 0;

  constructor(source: Buffer | LazyBytes) {
    this.#source = source;
    this.#bytes = source instanceof Uint8Array ? source : Buffer.alloc(0);
  }

  get remaining(): number {
    return this.#source.length - this.#start - this.#at;
  }

  skip(length: number): void {
    this.#pass(length);
  }

  /** Puts the next bytes at hand, and returns where they start there. */
  #pass(length: number): number {
    if (!(length >= 0 && length <= this.remaining))
      throw damaged(`a part claims ${length} bytes where ${this.remaining} are left`);
    if (this.#at + length > this.#bytes.length) {
      [this.#start, this.#at] = [this.#start + this.#at, 0];
      const end = Math.min(this.#start + Math.max(length, MIN_FETCHED_BYTES), this.#source.length);
      this.#bytes = (this.#source as LazyBytes).read(this.#start, end);
    }
    return (this.#at += length) - length;
  }

  take(length: number): Buffer {
    const at = this.#pass(length);
    return this.#bytes.subarray(at, at + length);
  }

  rest(): Buffer {
    return this.take(this.remaining);
  }

  /** The next byte, without passing it. */
  peek(): number {
    this.#at = this.#pass(1);
    return this.#bytes[this.#at]!;
  }

  byte(): number {
    const at = this.#pass(1);
    return this.#bytes[at]!;
  }

  short(isLittle = false): number {
    const at = this.#pass(2);
    return isLittle ? this.#bytes.readUInt16LE(at) : this.#bytes.readUInt16BE(at);
  }

  int(isLittle = false): number {
    const at = this.#pass(4);
    return isLittle ? this.#bytes.readInt32LE(at) : this.#bytes.readInt32BE(at);
  }

  /** An int that counts something. */
  count(isLittle = false): number {
    const count = this.int(isLittle);
    if (count < 0) throw damaged(`a count is ${count}`);
    return count;
  }

  long(isLittle = false): bigint {
    const at = this.#pass(8);
    return isLittle ? this.#bytes.readBigInt64LE(at) : this.#bytes.readBigInt64BE(at);
  }

  double(isLittle = false): number {
    const at = this.#pass(8);
    return isLittle ? this.#bytes.readDoubleLE(at) : this.#bytes.readDoubleBE(at);
  }

  /** Druid's VByte: seven bits a byte, lowest first, with the high bit set in the last. */
  vbyte(): number {
    for (let value = 0, scale = 1; scale < 2 ** 35; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte >= 128) return value;
    }
    throw damaged("a number has no end");
  }

  text(length: number): string {
    const at = this.#pass(length);
    return this.#bytes.toString("utf8", at, at + length);
  }

  /** Also passes the byte that ends the text, which must be at hand. */
  textUntil(end: number): string {
    const text = this.text(this.#bytes.indexOf(end, this.#at) - this.#at);
    this.skip(1);
    return text;
  }

  /** Reads a version byte, which must be one of the `known`. */
  version(what: string, ...known: number[]): number {
    const version = this.byte();
    if (!known.includes(version)) throw unknown(`${what} of version`, version);
    return version;
  }
}

export const checked = <T>(schema: z.ZodType<T>, json: unknown): T =>
  atField("it is damaged", () => validate(schema, json, ""));

export const readJson = <T>(schema: z.ZodType<T>, bytes: Buffer): T =>
  checked(
    schema,
    atField("it is damaged", () => parseJson(bytes.toString())),
  );

/** A number that a file states must be the one that the rest of the segment implies. */
export function requireCount(what: string, found: number, expected: number): void {
  if (found !== expected) throw damaged(`it has ${found} ${what} where ${expected} are expected`);
}
