// The values of an `in` or `inType` filter. A filter is copied to a thread for every segment and every shard, so a long
// list is packed once into shared memory, and each thread caches what it derives from it.
import { hash } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import { LRUCache } from "lru-cache";
import { compareValues, type Value } from "../../core/values.ts";
import { fitsLong } from "../decimal.ts";

/** `bytes` holds the values other than null: sorted 64-bit integers if `isLongs`, and otherwise a serialized array. */
export type PackedList = { bytes: Uint8Array; isLongs: boolean; length: number; hasNull: boolean; digest: string };

export type ValueList = Value[] | PackedList;

/** A list up to this long costs less to copy than to pack. */
export const MAX_UNPACKED = 1024;

/** A smaller list is copied with its messages, since shared memory is freed late and keeps plans from being reused. */
const MIN_SHARED_BYTES = 2 ** 15;

function packed(values: BigInt64Array | Uint8Array, length: number, hasNull: boolean): PackedList {
  const own = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  const bytes = own.length < MIN_SHARED_BYTES ? own.slice() : sharedBytes(own);
  const isLongs = values instanceof BigInt64Array;
  return { bytes, isLongs, length, hasNull, digest: `${isLongs} ${hasNull} ${hash("sha256", bytes, "base64")}` };
}

/** A copy that threads share when it is posted to them. */
export function sharedBytes({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array<SharedArrayBuffer> {
  const shared = new Uint8Array(new SharedArrayBuffer(byteLength));
  shared.set(new Uint8Array(buffer, byteOffset, byteLength));
  return shared;
}

/** The values may be in any order, and may repeat. */
export function valueList(values: Value[]): ValueList {
  if (values.length <= MAX_UNPACKED) return values;
  const hasNull = values.includes(null);
  const present = hasNull ? values.filter((value) => value !== null) : values;
  const isLongs = present.every((value) => typeof value === "bigint" && fitsLong(value));
  return packed(isLongs ? new BigInt64Array(present as bigint[]).sort() : serialize(present), values.length, hasNull);
}

/** For longs that are distinct and in order. */
export const sortedLongList = (longs: BigInt64Array): ValueList =>
  longs.length <= 32 ? [...longs] : packed(longs, longs.length, false);

/** Copies, since the bytes may not be aligned once they have come from another node. */
export const packedLongs = ({ bytes }: PackedList): BigInt64Array => new BigInt64Array(new Uint8Array(bytes).buffer);

export function listedValues(list: ValueList): Value[] {
  if (Array.isArray(list)) return list;
  const values: Value[] = list.isLongs ? Array.from(packedLongs(list)) : deserialize(list.bytes);
  if (list.hasNull) values.push(null);
  return values;
}

export const listsNull = (list: ValueList): boolean => (Array.isArray(list) ? list.includes(null) : list.hasNull);

/** A list that a native filter gives. Short ones are sorted, so that their order does not tell two filters apart. */
export const sortedList = (values: Value[]): ValueList =>
  values.length <= MAX_UNPACKED ? values.sort(compareValues) : valueList(values);

/** The cache's size is counted in values. Entries expire soon, since most lists serve one query. */
const derivations = new LRUCache<string, { result: unknown }>({
  maxSize: 2 ** 22,
  ttl: 5000,
  ttlAutopurge: true,
  updateAgeOnGet: true,
});

/** What `derive` gives, which for a packed list is computed once on each thread. `purpose` tells derivations apart. */
export function derivedFrom<T>(list: ValueList, purpose: string, derive: () => T): T {
  if (Array.isArray(list)) return derive();
  const key = `${list.digest} ${purpose}`;
  const entry = derivations.get(key) ?? { result: derive() };
  derivations.set(key, entry, { size: Math.min(list.length, derivations.maxSize) });
  return entry.result as T;
}
