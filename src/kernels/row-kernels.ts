// The kernels that filter rows, compute expressions and print results. Each is described where it is written.

/** An address in the arena. */
type Ptr = number;
/** WebAssembly returns booleans as 0 and 1. */
type Bool = number;

export const RELATIONS = { equal: 0, less: 1 } as const;
/** The states of a memoized result, besides a mask's two bytes for true and false. */
export const STATES = { unknown: 1, failed: 2 } as const;
/** The room that a printed number or time is given. */
export const CELL_BYTES = 32;
/** In a pattern, this matches every byte. */
export const ANY_BYTE = 0xff;

export type RowKernels = {
  // numbers.ts
  remainderOfDoubles: (a: Ptr, b: Ptr, count: number, output: Ptr) => void;
  doublesToLongs: (values: Ptr, count: number, output: Ptr) => void;
  doublesToOrdered: (values: Ptr, count: number, output: Ptr) => void;
  orderedToDoubles: (values: Ptr, count: number, output: Ptr) => void;
  isUniform: (values: Ptr, count: number) => Bool;
  narrowIds: (values: Ptr, count: number, ids: Ptr) => void;

  // ranges.ts
  markRange: (values: Ptr, width: number, count: number, low: bigint, span: bigint, hits: Ptr) => void;
  setRangeBits: (values: Ptr, width: number, count: number, low: bigint, span: bigint, bits: Ptr) => void;
  searchRanges: (values: Ptr, count: number, mins: Ptr, maxes: Ptr, ranges: number, hits: Ptr) => void;
  fillSieve: (mins: Ptr, maxes: Ptr, ranges: number, sieve: Ptr, bits: number) => void;
  sieveSlots: (values: Ptr, count: number, bits: number, slots: Ptr) => void;
  confirmRanges: (values: Ptr, count: number, mins: Ptr, maxes: Ptr, ranges: number, hits: Ptr) => void;
  setPointBits: (points: Ptr, count: number, first: bigint, bits: Ptr) => void;
  lookUpBits: (values: Ptr, width: number, count: number, bias: bigint, bits: Ptr, last: number, hits: Ptr) => void;
  lookUpClamped: (values: Ptr, width: number, count: number, bias: bigint, table: Ptr, last: number, hits: Ptr) => void;
  lookUpBytes: (values: Ptr, width: number, count: number, table: Ptr, hits: Ptr) => void;

  // masks.ts
  fillMask: (mask: Ptr, count: number, isSet: boolean) => void;
  copyMask: (mask: Ptr, count: number, output: Ptr) => void;
  invertMask: (mask: Ptr, count: number, output: Ptr) => void;
  andMasks: (a: Ptr, b: Ptr, count: number, output: Ptr) => void;
  orMasks: (a: Ptr, b: Ptr, count: number, output: Ptr) => void;
  subtractMasks: (a: Ptr, b: Ptr, count: number, output: Ptr) => void;
  countMask: (mask: Ptr, count: number) => number;
  maskToRows: (mask: Ptr, count: number, firstRow: number, rows: Ptr) => number;
  setEveryBit: (bits: Ptr, count: number) => void;
  countBits: (bits: Ptr, count: number) => number;
  putMaskedBits: (mask: Ptr, count: number, isSet: boolean, bits: Ptr) => void;
  keepMaskedBits: (mask: Ptr, count: number, bits: Ptr) => void;
  bitsToMask: (bits: Ptr, count: number, mask: Ptr) => void;
  bitsToRows: (bits: Ptr, count: number, passing: number, rows: Ptr) => void;

  // print.ts
  printLongs: (values: Ptr, count: number, cells: Ptr, texts: Ptr) => void;
  printDoubles: (
    values: Ptr,
    count: number,
    isFloat: boolean,
    powers: Ptr,
    cells: Ptr,
    texts: Ptr,
    fallbacks: Ptr,
  ) => void;
  printTimes: (
    times: Ptr,
    offsets: Ptr,
    count: number,
    isQuoted: boolean,
    cells: Ptr,
    texts: Ptr,
    fallbacks: Ptr,
  ) => void;
  printJsonStrings: (texts: Ptr, count: number, bytes: Ptr, output: Ptr, fallbacks: Ptr) => void;
  printCsvFields: (texts: Ptr, count: number, bytes: Ptr, output: Ptr) => void;
  unmaskedBits: (mask: Ptr, count: number, bits: Ptr) => void;

  // remember.ts
  nextUnknown: (states: Ptr, mask: Ptr, row: number, count: number) => number;
  splitStates: (states: Ptr, count: number, nulls: Ptr, fallbacks: Ptr) => void;
  joinStates: (mask: Ptr, fallbacks: Ptr, count: number, states: Ptr) => void;
  recall: (
    keys: Ptr,
    keyCount: number,
    mask: Ptr,
    row: number,
    count: number,
    slots: Ptr,
    bits: number,
    values: Ptr,
    states: Ptr,
  ) => number;
  remember: (keys: Ptr, keyCount: number, row: number, slots: Ptr, bits: number, values: Ptr, states: Ptr) => void;

  // texts.ts
  entryTexts: (offsets: Ptr, bytes: Ptr, count: number, texts: Ptr) => void;
  totalLength: (texts: Ptr, count: number) => number;
  textLengths: (texts: Ptr, count: number, output: Ptr) => void;
  markNonAscii: (texts: Ptr, count: number, mask: Ptr) => void;
  sliceTexts: (texts: Ptr, count: number, skipped: number, length: number, isFromEnd: boolean, output: Ptr) => void;
  trimTexts: (texts: Ptr, count: number, isTrimmed: Ptr, fromStart: boolean, fromEnd: boolean, output: Ptr) => void;
  changeCase: (texts: Ptr, count: number, firstLetter: number, bytes: Ptr, output: Ptr) => void;
  joinTexts: (parts: Ptr, partCount: number, count: number, bytes: Ptr, output: Ptr) => void;
  findTexts: (texts: Ptr, parts: Ptr, count: number, output: Ptr) => void;
  replaceTexts: (texts: Ptr, count: number, from: Ptr, to: Ptr, bytes: Ptr, output: Ptr) => void;
  markLike: (texts: Ptr, count: number, pieces: Ptr, pieceCount: number, mask: Ptr) => void;
  compareTexts: (relation: number, a: Ptr, b: Ptr, count: number, mask: Ptr) => void;
  internTexts: (
    texts: Ptr,
    nulls: Ptr,
    count: number,
    slots: Ptr,
    bits: number,
    entries: Ptr,
    size: number,
    ids: Ptr,
  ) => number;
  moveTextSlots: (old: Ptr, oldBits: number, slots: Ptr, bits: number) => void;
  sortByText: (entries: Ptr, ids: Ptr, count: number, spare: Ptr) => void;
  writeEntries: (entries: Ptr, ids: Ptr, count: number, offsets: Ptr, bytes: Ptr, places: Ptr) => void;
  rankIds: (ids: Ptr, count: number, size: number, marks: Ptr, kept: Ptr) => number;

  // times.ts
  floorTimes: (times: Ptr, count: number, origin: bigint, width: bigint, output: Ptr) => void;
  clockFields: (times: Ptr, count: number, unit: number, cycle: number, output: Ptr) => void;
  lookUpPeriods: (
    times: Ptr,
    row: number,
    count: number,
    starts: Ptr,
    ends: Ptr,
    values: Ptr,
    periods: number,
    output: Ptr,
  ) => number;
};
