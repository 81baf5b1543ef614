// Parts of a header as strings. A holder is copied twice on its way to an actor, for every query. A string is one
// allocation each time, where a column's layout is dozens.
import { deserialize, serialize } from "node:v8";

export type Flattened<T> = string & { readonly of?: T };

const strings = new WeakMap<object, string>();

/** The value must never change. */
export function flattened<T extends object>(value: T): Flattened<T> {
  if (!strings.has(value)) strings.set(value, serialize(value).toString("latin1"));
  return strings.get(value)!;
}

/** Restored, they take a few times as much memory. */
const MAX_REMEMBERED_CHARS = 2 ** 21;

const values = new Map<string, unknown>();
let rememberedChars = 0;

/** The value may be shared with other queries, and must not be changed. */
export function restored<T>(text: Flattened<T>): T {
  const known = values.get(text);
  if (known) return known as T;
  if ((rememberedChars += text.length) > MAX_REMEMBERED_CHARS) {
    values.clear();
    rememberedChars = text.length;
  }
  // Typed arrays may become views of these bytes, which must not be part of a pool that they would keep alive.
  const value = deserialize(Buffer.allocUnsafeSlow(text.length).fill(text, "latin1")) as T;
  values.set(text, value);
  return value;
}
