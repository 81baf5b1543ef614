// Finds entries in a dictionary. The hash table is in shared memory, so that all actors can use one.
import { dictionarySize, entryReader, type Dictionary } from "./batch.ts";
import { firstIndex } from "./search.ts";

/** A dictionary, and a table with open addressing from its entries' bytes to their ids. */
export type EntryIndex = { dictionary: Dictionary; slots: Int32Array };

const sharedInts = (length: number): Int32Array => new Int32Array(new SharedArrayBuffer(4 * length));

/** A power of two that leaves a table of `count` entries at most half full. */
export const capacityFor = (count: number): number => 2 ** Math.ceil(Math.log2(2 * count + 2));

function hashEntry({ offsets, bytes }: Dictionary, id: number): number {
  let hash = 0x811c9dc5;
  for (let at = offsets[id]!, end = offsets[id + 1]!; at < end; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  return hash ^ (hash >>> 15);
}

export function indexEntries(dictionary: Dictionary, zeros = sharedInts): EntryIndex {
  const size = dictionarySize(dictionary);
  const slots = zeros(capacityFor(size));
  const mask = slots.length - 1;
  for (let id = 1; id < size; id++) {
    let slot = hashEntry(dictionary, id) & mask;
    while (slots[slot] !== 0) slot = (slot + 1) & mask;
    slots[slot] = id;
  }
  return { dictionary, slots };
}

function isSameEntry(a: Dictionary, aId: number, b: Dictionary, bId: number): boolean {
  let [at, other] = [a.offsets[aId]!, b.offsets[bId]!];
  const end = a.offsets[aId + 1]!;
  if (end - at !== b.offsets[bId + 1]! - other) return false;
  while (at < end && a.bytes[at] === b.bytes[other++]) at++;
  return at === end;
}

export const ABSENT = -1;

/** For each of the dictionary's entries, its id in the index. */
export function translate(dictionary: Dictionary, { dictionary: known, slots }: EntryIndex): Int32Array {
  const ids = new Int32Array(dictionarySize(dictionary));
  const mask = slots.length - 1;
  for (let id = 1; id < ids.length; id++) {
    let slot = hashEntry(dictionary, id) & mask;
    while (slots[slot] !== 0 && !isSameEntry(dictionary, id, known, slots[slot]!)) slot = (slot + 1) & mask;
    ids[id] = slots[slot] || ABSENT;
  }
  return ids;
}

/** Gives the id of a text in the index, or 0 if it is not there. */
export function entryFinder({ dictionary, slots }: EntryIndex): (text: string) => number {
  let bytes = Buffer.alloc(0);
  const sought: Dictionary = { codec: "text", offsets: new Uint32Array(2), bytes };
  const mask = slots.length - 1;
  return (text) => {
    if (bytes.length < 3 * text.length) sought.bytes = bytes = Buffer.alloc(6 * text.length);
    sought.offsets[1] = bytes.write(text);
    let slot = hashEntry(sought, 0) & mask;
    while (slots[slot] !== 0 && !isSameEntry(sought, 0, dictionary, slots[slot]!)) slot = (slot + 1) & mask;
    return slots[slot]!;
  };
}

/** As `entryFinder`, by a binary search of a dictionary of text that has no index. */
export function sortedEntryId(dictionary: Dictionary, text: string): number {
  const entry = entryReader(dictionary);
  const low = 1 + firstIndex(dictionarySize(dictionary) - 1, (at) => (entry(at + 1) as string) >= text);
  return low < dictionarySize(dictionary) && entry(low) === text ? low : 0;
}
