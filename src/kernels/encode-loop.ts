// Writes a loop over rows as a WebAssembly module, in the binary format of the specification's chapter 5.
import { ACCESSES, OPCODES, type Term, type ValueType } from "./terms.ts";

/** For each row, `value` is written where `target` reads. The value may be computed from the target. */
export type Store = { target: Term<"load">; value: Term };

/** Each parameter takes this much of the memory that the loop is given, in the order of their list. */
export const PARAMETER_BYTES = 8;

const TYPE_CODES: Record<ValueType, number> = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c };
const [LOOP, NO_RESULT, END, BRANCH_IF, GET, SET, TEE] = [0x03, 0x40, 0x0b, 0x0d, 0x20, 0x21, 0x22];
const [I32_CONST, I64_CONST, F64_CONST, I32_LT_U] = [0x41, 0x42, 0x44, 0x49];

/** The loop's arguments, and then its first locals. `ROWS` is the address of a list of rows, or else the first row. */
const [PARAMETERS, ROWS, COUNT, POSITION, ROW] = [0, 1, 2, 3, 4];

/** Signed LEB128. For a number that is not negative, it is also a valid unsigned one. */
function leb128(number: number | bigint): number[] {
  const bytes: number[] = [];
  for (let rest = BigInt(number); ; rest >>= 7n) {
    const low = Number(rest & 0x7fn);
    if (rest >= -64n && rest < 64n) return [...bytes, low];
    bytes.push(low | 0x80);
  }
}

const sized = (bytes: number[]): number[] => [...leb128(bytes.length), ...bytes];
const name = (text: string): number[] => sized([...Buffer.from(text)]);
const section = (id: number, bytes: number[]): number[] => [id, ...sized(bytes)];
const local = (opcode: number, index: number): number[] => [opcode, ...leb128(index)];

/** An alignment of 2^0 promises nothing about the address. */
const memoryAccess = (opcode: number, offset: number): number[] => [opcode, 0, ...leb128(offset)];

function literal({ type, value }: Term<"literal">): number[] {
  if (type === "f64") return [F64_CONST, ...new Uint8Array(Float64Array.of(value as number).buffer)];
  return [type === "i32" ? I32_CONST : I64_CONST, ...leb128(value)];
}

const isSameForAllRows = (term: Term): boolean =>
  term.kind !== "index" && term.kind !== "variant" && term.args.every(isSameForAllRows);

function functionBody(stores: readonly Store[], parameters: readonly Term[], isListed: boolean): number[] {
  const [code, types]: [number[], ValueType[]] = [[], ["i32", "i32"]];
  const locals = new Map<Term, number>();
  /** Takes the term's value off the stack, into a local of its own. */
  const keep = (term: Term): void => {
    locals.set(term, COUNT + types.push(term.type));
    code.push(...local(SET, locals.get(term)!));
  };
  function push(term: Term): void {
    if (term.kind === "literal") return void code.push(...literal(term));
    if (term.kind === "index") return void code.push(...local(GET, term.name === "row" ? ROW : POSITION));
    if (!locals.has(term)) {
      for (const arg of term.kind === "variant" ? [term.expand(term.choose())] : term.args) push(arg);
      if (term.kind === "instruction") code.push(...OPCODES[term.name]);
      if (term.kind === "load") code.push(...memoryAccess(ACCESSES[term.access].load, term.offset));
      keep(term);
    }
    code.push(...local(GET, locals.get(term)!));
  }
  const write = ({ target, value }: Store): void => {
    for (const term of [target.args[0]!, value]) push(term);
    code.push(...memoryAccess(ACCESSES[target.access].store, target.offset));
  };

  for (const [index, term] of parameters.entries()) {
    code.push(...local(GET, PARAMETERS), ...memoryAccess(ACCESSES[term.type].load, index * PARAMETER_BYTES));
    keep(term);
  }
  // A target that all rows share, such as the sum of one group, stays in a register until the loop ends.
  const shared = stores.filter(({ target }) => isSameForAllRows(target));
  for (const { target } of shared) {
    push(target);
    keep(target);
  }

  code.push(LOOP, NO_RESULT, ...local(GET, ROWS), ...local(GET, POSITION));
  if (isListed) code.push(I32_CONST, 4, ...OPCODES["i32.mul"], ...OPCODES["i32.add"], ...memoryAccess(ACCESSES.i32.load, 0));
  else code.push(...OPCODES["i32.add"]);
  code.push(...local(SET, ROW));
  for (const store of stores) if (!shared.includes(store)) write(store);
  for (const { value } of shared) push(value);
  for (const { target } of shared.toReversed()) code.push(...local(SET, locals.get(target)!));
  code.push(...local(GET, POSITION), I32_CONST, 1, ...OPCODES["i32.add"], ...local(TEE, POSITION));
  code.push(...local(GET, COUNT), I32_LT_U, BRANCH_IF, 0, END);

  for (const { target } of shared) write({ target, value: target });
  return [...leb128(types.length), ...types.flatMap((type) => [1, TYPE_CODES[type]]), ...code, END];
}

/**
 * A module that imports `env.memory` and exports `loop(parameters, rows, count)`, for a `count` above zero. It has the
 * variants that its terms choose at this moment.
 */
export function encodeLoop(stores: readonly Store[], parameters: readonly Term[], isListed: boolean): Uint8Array {
  const { i32 } = TYPE_CODES;
  return Uint8Array.from([
    ...Buffer.from("\0asm\x01\0\0\0"),
    ...section(1, [1, 0x60, 3, i32, i32, i32, 0]),
    ...section(2, [1, ...name("env"), ...name("memory"), 2, 0, 0]),
    ...section(3, [1, 0]),
    ...section(7, [1, ...name("loop"), 0, 0]),
    ...section(10, [1, ...sized(functionBody(stores, parameters, isListed))]),
    // The function's name, for profiles.
    ...section(0, [...name("name"), ...section(1, [1, 0, ...name("generatedLoop")])]),
  ]);
}
