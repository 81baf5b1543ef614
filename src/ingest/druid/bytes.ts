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

/** Numbers are big-endian, as Java's are, unless a call asks for `isLittle`. Reading past the end throws. */
export class ByteReader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#at;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (!(length >= 0 && length <= this.remaining))
      throw damaged(`a part claims ${length} bytes where ${this.remaining} are left`);
    return (this.#at += length) - length;
  }

  take(length: number): Buffer {
    return this.#bytes.subarray(this.skip(length), this.#at);
  }

  rest(): Buffer {
    return this.take(this.remaining);
  }

  /** The next byte, without passing it. */
  peek(): number | undefined {
    return this.#bytes[this.#at];
  }

  byte(): number {
    return this.#bytes[this.skip(1)]!;
  }

  short(isLittle = false): number {
    return isLittle ? this.#bytes.readUInt16LE(this.skip(2)) : this.#bytes.readUInt16BE(this.skip(2));
  }

  int(isLittle = false): number {
    return isLittle ? this.#bytes.readInt32LE(this.skip(4)) : this.#bytes.readInt32BE(this.skip(4));
  }

  /** An int that counts something. */
  count(isLittle = false): number {
    const count = this.int(isLittle);
    if (count < 0) throw damaged(`a count is ${count}`);
    return count;
  }

  long(isLittle = false): bigint {
    return isLittle ? this.#bytes.readBigInt64LE(this.skip(8)) : this.#bytes.readBigInt64BE(this.skip(8));
  }

  double(isLittle = false): number {
    return isLittle ? this.#bytes.readDoubleLE(this.skip(8)) : this.#bytes.readDoubleBE(this.skip(8));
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
    return this.#bytes.toString("utf8", this.skip(length), this.#at);
  }

  /** Also passes the byte that ends the text. */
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
