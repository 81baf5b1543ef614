// Parts of a header as strings. A holder is copied twice on its way to an actor, for every query. A string is one
// allocation each time, where a column's layout is dozens.
import { deserialize, serialize } from "node:v8";
import { LRUCache } from "lru-cache";

export type Flattened<T> = string & { readonly of?: T };

const strings = new WeakMap<object, string>();

/** The value must never change. */
export function flattened<T extends object>(value: T): Flattened<T> {
  if (!strings.has(value)) strings.set(value, serialize(value).toString("latin1"));
  return strings.get(value)!;
}

/** Bounded by the strings' lengths. The values take a few times as much memory. */
const values = new LRUCache<string, object>({ maxSize: 2 ** 23, sizeCalculation: (_, text) => text.length });

/** The value may be shared with other queries, and must not be changed. */
export function restored<T extends object>(text: Flattened<T>): T {
  const known = values.get(text);
  if (known) return known as T;
  // Typed arrays may become views of these bytes, which must not be part of a pool that they would keep alive.
  const value = deserialize(Buffer.allocUnsafeSlow(text.length).fill(text, "latin1")) as T;
  values.set(text, value);
  return value;
}
