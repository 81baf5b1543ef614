// The kernels as TypeScript sees them. Each is described where it is written, in assembly/.
import type { InputKernels } from "./input-kernels.ts";
import type { RowKernels } from "./row-kernels.ts";

/** An address in the arena. */
export type Ptr = number;
/** WebAssembly returns booleans as 0 and 1. */
type Bool = number;

type ListedApart = RowKernels & InputKernels;

export type Kernels = ListedApart & {
  // aggregate.ts
  boundsOfLongs: (values: Ptr, count: number, bounds: Ptr) => void;
  occupiedGroups: (states: Ptr, words: number, size: number, groups: Ptr, starts: Ptr) => number;
  sumPacked: (packed: Ptr, width: number, base: bigint, count: number, state: Ptr) => void;
  sumDecimals: (packed: Ptr, width: number, base: bigint, count: number, divisor: number, state: Ptr) => void;

  // dictionary.ts
  listEntries: (offsets: Ptr, bytes: Ptr, size: number, skip: number, isText: boolean, records: Ptr) => void;
  mergeEntries: (
    a: Ptr,
    aCount: number,
    aNewIds: Ptr,
    b: Ptr,
    bCount: number,
    bNewIds: Ptr,
    skip: number,
    isText: boolean,
    merged: Ptr,
  ) => number;
  writeListed: (records: Ptr, count: number, offsets: Ptr, bytes: Ptr) => void;
  appendEntries: (
    pageOffsets: Ptr,
    pageBytes: Ptr,
    firstId: number,
    ids: Ptr,
    count: number,
    offsets: Ptr,
    bytes: Ptr,
  ) => void;

  // keys.ts
  bucketCodes: (times: Ptr, count: number, edges: Ptr, buckets: number, codes: Ptr) => void;
  pairCodes: (major: Ptr, minor: Ptr, minorSize: number, count: number, codes: Ptr) => void;
  unpairCodes: (codes: Ptr, minorSize: number, count: number, major: Ptr, minor: Ptr) => void;
  splitKeys: (keys: Ptr, count: number, major: Ptr, minor: Ptr) => void;
  hashCodes: (
    keys: Ptr,
    nulls: Ptr,
    count: number,
    slots: Ptr,
    bits: number,
    keyOfCode: Ptr,
    used: number,
    codes: Ptr,
  ) => number;
  rehash: (keyOfCode: Ptr, used: number, slots: Ptr, bits: number) => void;

  // pack.ts
  packLongs: (values: Ptr, count: number, base: bigint, width: number, packed: Ptr) => void;
  fillLongs: (output: Ptr, count: number, value: bigint) => void;
  unpackLongs: (packed: Ptr, width: number, base: bigint, count: number, output: Ptr) => void;
  fillIds: (output: Ptr, count: number, id: number) => void;
  unpackIds: (packed: Ptr, width: number, base: number, count: number, output: Ptr) => void;
  gatherLongs: (packed: Ptr, width: number, base: bigint, rows: Ptr, count: number, output: Ptr) => void;
  gatherIds: (packed: Ptr, width: number, base: number, rows: Ptr, count: number, output: Ptr) => void;
  gatherBytes: (bytes: Ptr, rows: Ptr, count: number, output: Ptr) => void;
  widenFloats: (floats: Ptr, count: number, output: Ptr) => void;
  unpackDoubles: (packed: Ptr, width: number, base: number, count: number, divisor: number, output: Ptr) => void;
  decimalsToDoubles: (values: Ptr, count: number, divisor: number) => void;
  fillMasked: (values: Ptr, mask: Ptr, count: number, filler: bigint, output: Ptr) => void;

  // partition.ts
  hashEntries: (offsets: Ptr, bytes: Ptr, size: number, hashes: Ptr) => void;
  mixHashes: (hashes: Ptr, values: Ptr, count: number) => void;
  hashesToPartitions: (hashes: Ptr, count: number, partCount: number, parts: Ptr) => void;
  narrowPartitions: (keys: Ptr, count: number, splitters: Ptr, lows: Ptr, highs: Ptr) => number;
  placeByPartition: (parts: Ptr, count: number, starts: Ptr, places: Ptr) => void;
  moveToPlaces: (values: Ptr, width: number, places: Ptr, count: number, output: Ptr) => void;
  partitionDictionary: (
    ids: Ptr,
    parts: Ptr,
    count: number,
    size: number,
    uses: Ptr,
    newIds: Ptr,
    starts: Ptr,
    entries: Ptr,
  ) => void;

  // shuffle.ts
  interleave: (input: Ptr, half: number, output: Ptr) => void;
  deinterleave: (input: Ptr, half: number, output: Ptr) => void;
  takeDifferences: (values: Ptr, count: number, width: number) => Bool;
  sumDifferences: (values: Ptr, count: number, width: number) => void;

  // tails.ts
  dropPrefixes: (offsets: Ptr, entries: number, bytes: Ptr, output: Ptr) => number;
  restorePrefixes: (offsets: Ptr, entries: number, input: Ptr, bytes: Ptr, size: number) => number;
  takeGaps: (values: Ptr, count: number) => void;

  // sort.ts
  countUp: (rows: Ptr, count: number) => void;
  flipBits: (keys: Ptr, count: number, bits: bigint) => void;
  sortRows: (keys: Ptr, rows: Ptr, count: number, spareKeys: Ptr, spareRows: Ptr) => void;
  leastRows: (keys: Ptr, count: number, wanted: number, heap: Ptr, rows: Ptr) => number;
};
