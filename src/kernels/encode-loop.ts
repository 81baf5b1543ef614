// Writes a loop over rows as a WebAssembly module, in the binary format of the specification's chapter 5.
import { indexesBelow } from "../core/search.ts";
import { ACCESSES, OPCODES, type Term, type ValueType } from "./terms.ts";

/** For each row, `value` is written where `target` reads. The value may be computed from the target. */
export type Store = { target: Term<"load">; value: Term };

/** Each parameter takes this much of the memory that the loop is given, in the order of their list. */
export const PARAMETER_BYTES = 8;

const TYPE_CODES: Record<ValueType, number> = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c };
const [BLOCK, LOOP, NO_RESULT, END, BRANCH, BRANCH_IF] = [0x02, 0x03, 0x40, 0x0b, 0x0c, 0x0d];
const [GET, SET, I32_CONST, I64_CONST, F64_CONST] = [0x20, 0x21, 0x41, 0x42, 0x44];

/** The loop's arguments, and then its first local. `ROWS` is the address of a list of rows, or else the first row. */
const [PARAMETERS, ROWS, COUNT, POSITION] = [0, 1, 2, 3];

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

/** Rows are taken this many at a time, unless each takes so much code that the loop's own cost does not count. */
const UNROLLED_ROWS = 4;
const MAX_UNROLLED_BYTES = 1024;

const plus = (number: number): number[] => [I32_CONST, ...leb128(number), ...OPCODES["i32.add"]];

/** Turns an address and an index, which are on the stack, into the address of that element. */
const indexing = (bytes: number): number[] => [I32_CONST, bytes, ...OPCODES["i32.mul"], ...OPCODES["i32.add"]];

/** Writes a function's instructions. Each term is computed once for a row, into a local of its own. */
class FunctionWriter {
  code: number[] = [];
  readonly localTypes: ValueType[] = ["i32"];
  readonly #isListed: boolean;
  /** The terms that were computed before the loop. */
  readonly #outer = new Map<Term, number>();
  #locals = this.#outer;
  /** How far the current row is ahead of `POSITION`. */
  #ahead = 0;

  constructor(isListed: boolean) {
    this.#isListed = isListed;
  }

  /** Takes the term's value off the stack, into a new local. */
  keep(term: Term): void {
    this.#locals.set(term, COUNT + this.localTypes.push(term.type));
    this.code.push(...local(SET, this.#locals.get(term)!));
  }

  push(term: Term): void {
    const { code } = this;
    if (term.kind === "literal") return void code.push(...literal(term));
    if (term.kind === "index") return void code.push(...plus(this.#pushIndex(term)));
    if (!this.#locals.has(term)) {
      if (term.kind === "load") code.push(...memoryAccess(ACCESSES[term.access].load, this.#pushAddress(term)));
      else for (const arg of term.kind === "variant" ? [term.expand(term.choose())] : term.args) this.push(arg);
      if (term.kind === "instruction") code.push(...OPCODES[term.name]);
      this.keep(term);
    }
    code.push(...local(GET, this.#locals.get(term)!));
  }

  write({ target, value }: Store): void {
    const offset = this.#pushAddress(target);
    this.push(value);
    this.code.push(...memoryAccess(ACCESSES[target.access].store, offset));
  }

  /** Gives the code of the stores for one row. The `shared` ones go to their targets' locals. */
  row(stores: readonly Store[], shared: readonly Store[], ahead: number): number[] {
    const before = this.code;
    [this.code, this.#locals, this.#ahead] = [[], new Map(this.#outer), ahead];
    for (const store of stores) if (!shared.includes(store)) this.write(store);
    for (const { value } of shared) this.push(value);
    const code = [...this.code, ...shared.toReversed().flatMap(({ target }) => local(SET, this.#outer.get(target)!))];
    [this.code, this.#locals] = [before, this.#outer];
    return code;
  }

  /** Gives what is still to be added to the index. Neighbouring rows then share an address, and differ in its offset. */
  #pushIndex({ name: index }: Term<"index">): number {
    this.code.push(...(index === "row" ? local(GET, ROWS) : []), ...local(GET, POSITION));
    if (index === "position") return this.#ahead;
    if (this.#isListed) this.code.push(...indexing(4), ...memoryAccess(ACCESSES.i32.load, 4 * this.#ahead));
    else this.code.push(...OPCODES["i32.add"]);
    return this.#isListed ? 0 : this.#ahead;
  }

  /** Gives the offset from that address. */
  #pushAddress({ access, args: [address, index], offset }: Term<"load">): number {
    this.push(address!);
    if (!index) return offset;
    const [ahead, { bytes }] = [this.#pushIndex(index as Term<"index">), ACCESSES[access]];
    this.code.push(...indexing(bytes));
    return offset + ahead * bytes;
  }
}

/** Runs the code of these rows for as long as there are so many left. */
function loopOf(rows: number[][]): number[] {
  const next = [...local(GET, POSITION), ...plus(rows.length)];
  const exit = [...next, ...local(GET, COUNT), ...OPCODES["i32.gt_u"], BRANCH_IF, 1];
  return [
    BLOCK,
    NO_RESULT,
    LOOP,
    NO_RESULT,
    ...exit,
    ...rows.flat(),
    ...next,
    ...local(SET, POSITION),
    BRANCH,
    0,
    END,
    END,
  ];
}

function functionBody(stores: readonly Store[], parameters: readonly Term[], isListed: boolean): number[] {
  const writer = new FunctionWriter(isListed);
  for (const [index, term] of parameters.entries()) {
    writer.code.push(...local(GET, PARAMETERS), ...memoryAccess(ACCESSES[term.type].load, index * PARAMETER_BYTES));
    writer.keep(term);
  }
  // A target that all rows share, such as the sum of one group, stays in a register until the loop ends.
  const shared = stores.filter(({ target }) => isSameForAllRows(target));
  for (const { target } of shared) {
    writer.push(target);
    writer.keep(target);
  }
  const single = writer.row(stores, shared, 0);
  const unrolled =
    single.length > MAX_UNROLLED_BYTES
      ? []
      : loopOf(indexesBelow(UNROLLED_ROWS).map((ahead) => writer.row(stores, shared, ahead)));
  writer.code = [...writer.code, ...unrolled, ...loopOf([single])];
  for (const { target } of shared) writer.write({ target, value: target });
  const { localTypes, code } = writer;
  return [...leb128(localTypes.length), ...localTypes.flatMap((type) => [1, TYPE_CODES[type]]), ...code, END];
}

/**
 * A module that imports `env.memory` and exports `loop(parameters, rows, count)`. It has the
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
