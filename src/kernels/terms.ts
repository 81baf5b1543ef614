// What a generated loop computes for one row, as a graph of WebAssembly instructions. A term has no branch and no null,
// and must not trap, so it may be computed for any row. A condition is an i32 that is 0 or 1.
import type { Ptr } from "./kernels.ts";

export type ValueType = "i32" | "i64" | "f32" | "f64";

/** Opcodes by the names that the WebAssembly specification gives them. Of these, the result is a condition. */
const TESTS = {
  "i32.eqz": [0x45],
  "i32.gt_u": [0x4b],
  "i64.eqz": [0x50],
  "i64.eq": [0x51],
  "i64.lt_s": [0x53],
  "i64.le_u": [0x58],
  "f64.eq": [0x61],
  "f64.lt": [0x63],
  "f64.ge": [0x66],
};

/** Of the others, the result has the type that the name starts with. `select` has that of its first two arguments. */
export const OPCODES = {
  ...TESTS,
  select: [0x1b],
  "i32.add": [0x6a],
  "i32.sub": [0x6b],
  "i32.mul": [0x6c],
  "i32.and": [0x71],
  "i32.or": [0x72],
  "i32.shr_u": [0x76],
  "i64.add": [0x7c],
  "i64.sub": [0x7d],
  "i64.mul": [0x7e],
  "i64.div_s": [0x7f],
  "i64.rem_s": [0x81],
  "i64.and": [0x83],
  "i64.or": [0x84],
  "i64.xor": [0x85],
  "i64.shl": [0x86],
  "i64.shr_s": [0x87],
  "i64.shr_u": [0x88],
  "f64.abs": [0x99],
  "f64.ceil": [0x9b],
  "f64.floor": [0x9c],
  "f64.sqrt": [0x9f],
  "f64.add": [0xa0],
  "f64.sub": [0xa1],
  "f64.mul": [0xa2],
  "f64.div": [0xa3],
  "f64.min": [0xa4],
  "f64.max": [0xa5],
  "f64.copysign": [0xa6],
  "i32.wrap_i64": [0xa7],
  "i64.extend_i32_u": [0xad],
  "f32.demote_f64": [0xb6],
  "f64.convert_i32_s": [0xb7],
  "f64.convert_i64_s": [0xb9],
  "f64.promote_f32": [0xbb],
  "i64.reinterpret_f64": [0xbd],
  "f64.reinterpret_i64": [0xbf],
  "i64.trunc_sat_f64_s": [0xfc, 0x06],
};

export type Instruction = keyof typeof OPCODES;

/** The ways in which memory holds a value. A narrow integer is unsigned. */
export const ACCESSES = {
  byte: { type: "i32", bytes: 1, load: 0x2d, store: 0x3a },
  i32: { type: "i32", bytes: 4, load: 0x28, store: 0x36 },
  u8: { type: "i64", bytes: 1, load: 0x31, store: 0x3c },
  u16: { type: "i64", bytes: 2, load: 0x33, store: 0x3d },
  u32: { type: "i64", bytes: 4, load: 0x35, store: 0x3e },
  i64: { type: "i64", bytes: 8, load: 0x29, store: 0x37 },
  f32: { type: "f32", bytes: 4, load: 0x2a, store: 0x38 },
  f64: { type: "f64", bytes: 8, load: 0x2b, store: 0x39 },
} as const;

export type Access = keyof typeof ACCESSES;

type Kinds = {
  instruction: { name: Instruction };
  /** A part of the code, so never a value from a query: those are parameters. */
  literal: { value: number | bigint };
  /**
   * Read from memory when the loop starts. `value` is given the mask of the rows that are wanted. Unless it `isOfVector`,
   * it holds for all of a block.
   */
  parameter: { value: (wanted: Ptr) => number | bigint; isOfVector: boolean };
  /** A row's place in its vector, or in its block. */
  index: { name: "position" | "row" };
  /** Its arguments are an address and, if that is an array's, an index. */
  load: { access: Access; offset: number };
  /** A term that depends on how a block is encoded. `name`, `choose()` and `args` must decide what `expand` gives. */
  variant: { name: string; choose: () => number; expand: (chosen: number) => Term };
};

export type Term<K extends keyof Kinds = keyof Kinds> = {
  [P in K]: { kind: P; type: ValueType; args: readonly Term[] } & Kinds[P];
}[K];

const NO_ARGS: readonly Term[] = [];

export const POSITION: Term<"index"> = { kind: "index", type: "i32", args: NO_ARGS, name: "position" };
export const ROW: Term<"index"> = { kind: "index", type: "i32", args: NO_ARGS, name: "row" };

export const i32 = (value: number): Term => ({ kind: "literal", type: "i32", args: NO_ARGS, value });
export const i64 = (value: bigint): Term => ({ kind: "literal", type: "i64", args: NO_ARGS, value });
export const f64 = (value: number): Term => ({ kind: "literal", type: "f64", args: NO_ARGS, value });

export const [FALSE, TRUE] = [i32(0), i32(1)];

export function op(name: Instruction, ...args: Term[]): Term {
  const type = name === "select" ? args[0]!.type : name in TESTS ? "i32" : (name.slice(0, 3) as ValueType);
  return { kind: "instruction", type, args, name };
}

export const parameter = (type: ValueType, value: Term<"parameter">["value"], isOfVector = false): Term => ({
  kind: "parameter",
  type,
  args: NO_ARGS,
  value,
  isOfVector,
});

/** A parameter that is the same for every run of the loop, such as a query's constant. */
export const fixed = (type: ValueType, value: number | bigint): Term => parameter(type, () => value);

export const load = (access: Access, address: Term, offset = 0): Term<"load"> => ({
  kind: "load",
  type: ACCESSES[access].type,
  args: [address],
  access,
  offset,
});

/** The element at `index` of the array at `start`. */
export const element = (access: Access, start: Term, index: Term<"index">): Term<"load"> => ({
  ...load(access, start),
  args: [start, index],
});

/** Whether the mask at `start` is set at `index`. */
export const isMasked = (start: Term, index: Term<"index">): Term => op("i32.and", element("byte", start, index), TRUE);

/** Whether any of the terms reads a vector. If none does, a loop of them can take any number of a block's rows. */
export function needVectors(terms: readonly Term[]): boolean {
  const reached = new Set(terms);
  for (const term of reached) {
    if (term.kind === "parameter" && term.isOfVector) return true;
    for (const arg of term.args) reached.add(arg);
  }
  return false;
}

export const maskByte = (condition: Term): Term => op("i32.sub", FALSE, condition);

export const not = (a: Term): Term => (a === TRUE ? FALSE : a === FALSE ? TRUE : op("i32.eqz", a));

export const and = (a: Term, b: Term): Term =>
  a === TRUE || b === FALSE || a === b ? b : b === TRUE || a === FALSE ? a : op("i32.and", a, b);

export const or = (a: Term, b: Term): Term =>
  a === FALSE || b === TRUE || a === b ? b : b === FALSE || a === TRUE ? a : op("i32.or", a, b);

export function select(condition: Term, ifTrue: Term, ifFalse: Term): Term {
  if (condition === TRUE || ifTrue === ifFalse) return ifTrue;
  if (condition === FALSE) return ifFalse;
  if (ifTrue.type !== "f64") return op("select", ifTrue, ifFalse, condition);
  // V8 compiles a choice between doubles to a branch, which the processor cannot predict.
  const [a, b] = [op("i64.reinterpret_f64", ifTrue), op("i64.reinterpret_f64", ifFalse)];
  return op("f64.reinterpret_i64", op("select", a, b, condition));
}

/** Whether a long is from `low` to `low + span`. The range may wrap around. */
export const isWithin = (long: Term, low: Term, span: Term): Term => op("i64.le_u", op("i64.sub", long, low), span);

/** The greater or the lesser of two longs or doubles. As in Java, NaN wins either way, and -0 is less than 0. */
export function extreme(isGreater: boolean, a: Term, b: Term): Term {
  if (a.type === "f64") return op(isGreater ? "f64.max" : "f64.min", a, b);
  return select(isGreater ? op("i64.lt_s", b, a) : op("i64.lt_s", a, b), a, b);
}

/** A double as the long that `orderedBits` gives for it. */
export function orderedLong(double: Term): Term {
  // Adding zero turns -0 into 0.
  const own = op("i64.reinterpret_f64", op("f64.add", double, f64(0)));
  const bits = select(op("f64.eq", double, double), own, i64(0x7ff8_0000_0000_0000n));
  return op("i64.xor", bits, op("i64.shr_u", op("i64.shr_s", bits, i64(63n)), i64(1n)));
}
