// Cache keys for plain data, such as a request or the spec of a cursor.
import { hash } from "node:crypto";
import { Serializer } from "node:v8";

/** Values with the same `key` are equal. `bytes` is the size of the serialized value. */
export type Fingerprint = { key: string; bytes: number };

/** Larger values are seldom repeated, and a cache would keep much memory for each. */
const MAX_BYTES = 2 ** 16;

/** Undefined for a value that is too large, or that holds shared memory or anything else that cannot be cloned. */
export function fingerprintOf(value: object): Fingerprint | undefined {
  const serializer = new Serializer();
  try {
    serializer.writeValue(value);
  } catch {
    return undefined;
  }
  const bytes = serializer.releaseBuffer();
  return bytes.length > MAX_BYTES ? undefined : { key: hash("sha256", bytes, "base64"), bytes: bytes.length };
}
