// Smile, Jackson's binary JSON, in which Druid keeps the documents of a JSON column. The one package for it rounds longs.
import { MAX_JSON_DEPTH } from "../../core/json.ts";
import { formatFloat } from "../../core/numbers.ts";
import { emptyObject, type Value } from "../../core/values.ts";
import { ByteReader, damaged } from "./bytes.ts";

const SIGNATURE = ":)\n";
const [END_ARRAY, END_OBJECT, END_TEXT] = [0xf9, 0xfb, 0xfc];
/** A list of shared strings starts again when it has this many. */
const MAX_SHARED = 1024;

const scratch = new DataView(new ArrayBuffer(8));

const zigzag = (value: bigint): bigint => (value >> 1n) ^ -(value & 1n);

function remember(shared: string[], text: string): string {
  if (shared.length === MAX_SHARED) shared.length = 0;
  shared.push(text);
  return text;
}

function recall(shared: string[], index: number): string {
  if (index >= shared.length) throw damaged("a JSON document refers to a string that it lacks");
  return shared[index]!;
}

class SmileReader extends ByteReader {
  readonly #keys: string[] = [];
  readonly #strings: string[] = [];

  value(depth: number): Value {
    if (depth > MAX_JSON_DEPTH) throw damaged(`a JSON document is nested deeper than ${MAX_JSON_DEPTH} levels`);
    const token = this.byte();
    if (token >= 0x40 && token < 0xc0) return remember(this.#strings, this.text((token & 63) + (token < 0x80 ? 1 : 2)));
    if (token >= 0xc0 && token < 0xe0) return zigzag(BigInt(token & 31));
    if (token > 0 && token < 0x20) return recall(this.#strings, token - 1);
    if (token >= 0xec && token <= 0xef) return recall(this.#strings, (token & 3) * 256 + this.byte());
    switch (token) {
      case 0x20:
        return "";
      case 0x21:
        return null;
      case 0x22:
      case 0x23:
        return token === 0x23;
      case 0x24:
      case 0x25:
        return zigzag(this.#varint());
      case 0x26: {
        const whole = this.#bigInteger();
        return BigInt.asIntN(64, whole) === whole ? whole : Number(whole);
      }
      case 0x28:
        scratch.setBigUint64(0, this.#sevenBitGroups(5));
        return Number(formatFloat(scratch.getFloat32(4)));
      case 0x29:
        scratch.setBigUint64(0, this.#sevenBitGroups(10));
        return scratch.getFloat64(0);
      case 0x2a: {
        const scale = zigzag(this.#varint());
        return Number(`${this.#bigInteger()}e${-scale}`);
      }
      case 0xe0:
      case 0xe4:
        return this.textUntil(END_TEXT);
      case 0xe8:
        return this.#escapedBytes().toString("base64");
      case 0xfd:
        return this.take(Number(this.#varint())).toString("base64");
      case 0xf8:
        return this.#array(depth + 1);
      case 0xfa:
        return this.#object(depth + 1);
      default:
        throw damaged(`a JSON document has the token ${token}`);
    }
  }

  #array(depth: number): Value {
    const array: Value[] = [];
    while (this.peek() !== END_ARRAY) array.push(this.value(depth));
    this.skip(1);
    return array;
  }

  #object(depth: number): Value {
    const object = emptyObject();
    for (let token = this.byte(); token !== END_OBJECT; token = this.byte())
      object[this.#key(token)] = this.value(depth);
    return object;
  }

  #key(token: number): string {
    if (token >= 0x80 && token < 0xf8) return remember(this.#keys, this.text((token & 63) + (token < 0xc0 ? 1 : 2)));
    if (token >= 0x40 && token < 0x80) return recall(this.#keys, token & 63);
    if (token >= 0x30 && token <= 0x33) return recall(this.#keys, (token & 3) * 256 + this.byte());
    if (token === 0x34) return remember(this.#keys, this.textUntil(END_TEXT));
    if (token === 0x20) return "";
    throw damaged(`a JSON document has the token ${token} for a key`);
  }

  /** Seven bits a byte, highest first, and six in the last, which has its high bit set. */
  #varint(): bigint {
    for (let [value, length] = [0n, 0]; length < 10; length++) {
      const byte = this.byte();
      if (byte >= 128) return (value << 6n) | BigInt(byte & 63);
      value = (value << 7n) | BigInt(byte);
    }
    throw damaged("a number has no end");
  }

  #sevenBitGroups(count: number): bigint {
    let value = 0n;
    for (let i = 0; i < count; i++) value = (value << 7n) | BigInt(this.byte());
    return value;
  }

  /** Up to seven bytes are stored as one more: seven bits in each, and what is left over in the last. */
  #escapedBytes(): Buffer {
    const bytes: number[] = [];
    for (let left = Number(this.#varint()); left > 0; left -= 7) {
      const count = Math.min(left, 7);
      const bits = (this.#sevenBitGroups(count) << BigInt(count)) | BigInt(this.byte());
      for (let i = count - 1; i >= 0; i--) bytes.push(Number((bits >> BigInt(8 * i)) & 0xffn));
    }
    return Buffer.from(bytes);
  }

  #bigInteger(): bigint {
    const bytes = this.#escapedBytes();
    return BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString("hex")}`));
  }
}

export function parseSmile(bytes: Buffer): Value {
  const reader = new SmileReader(bytes);
  if (reader.text(SIGNATURE.length) !== SIGNATURE) throw damaged("a JSON document lacks Smile's signature");
  reader.skip(1);
  return reader.value(0);
}
