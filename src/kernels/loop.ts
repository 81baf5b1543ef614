// Runs a loop that is generated from terms. One pass does the work that would take a kernel for each operator, and reads
// blocks as they are packed. Loops of the same shape share a module, whatever their constants.
import { LRUCache } from "lru-cache";
import { threadArena } from "./arena.ts";
import { encodeLoop, PARAMETER_BYTES, type Store } from "./encode-loop.ts";
import type { Ptr } from "./kernels.ts";
import type { Term } from "./terms.ts";

export type { Store };

/** `size` rows of a block: those listed at `rows` or, if that is 0, those from `start` on. */
export type LoopRows = { rows: Ptr; start: number; size: number };

type Compiled = (parameters: Ptr, rows: number, count: number) => void;

/** By shape and variants. A module takes some tens of kilobytes. */
const compiled = new LRUCache<string, Compiled>({ max: 512 });

function labelOf(term: Term): string {
  if (term.kind === "literal") return `${term.type} ${term.value}`;
  if (term.kind === "load") return `${term.access}@${term.offset}`;
  return term.kind === "parameter" ? term.type : term.name;
}

export class Loop {
  readonly #stores: readonly Store[];
  readonly #parameters: Term<"parameter">[] = [];
  readonly #variants: Term<"variant">[] = [];
  /** Every term once, after its arguments, with their numbers. */
  #shape = "";
  #last: { variants: string; run: Compiled } | undefined;

  constructor(stores: readonly Store[]) {
    const numbers = new Map<Term, number>();
    const numberOf = (term: Term): number => {
      if (numbers.has(term)) return numbers.get(term)!;
      const args = term.args.map(numberOf).join();
      if (term.kind === "parameter") this.#parameters.push(term);
      if (term.kind === "variant") this.#variants.push(term);
      this.#shape += `${labelOf(term)}(${args})`;
      return numbers.set(term, numbers.size).size - 1;
    };
    this.#stores = stores;
    const assignments = stores.map(({ target, value }) => `${numberOf(target)}=${numberOf(value)};`).join("");
    this.#shape += assignments;
  }

  run(rows: LoopRows, wanted: Ptr): void {
    // Computing a parameter may run other loops and allocate, so none is written before all are known.
    const values = this.#parameters.map(({ value }) => value(wanted));
    const run = this.#compiledFor(rows.rows !== 0);
    const arena = threadArena();
    const start = arena.borrow(values.length * PARAMETER_BYTES);
    for (let index = 0; index < values.length; index++) {
      const [{ type }, at] = [this.#parameters[index]!, start + index * PARAMETER_BYTES];
      if (type === "i32") arena.words[at / 4] = values[index] as number;
      else if (type === "i64") arena.longs[at / 8] = values[index] as bigint;
      else arena.doubles[at / 8] = values[index] as number;
    }
    run(start, rows.rows || rows.start, rows.size);
  }

  #compiledFor(isListed: boolean): Compiled {
    let variants = isListed ? "listed" : "";
    for (const { choose } of this.#variants) variants += ` ${choose()}`;
    if (this.#last?.variants === variants) return this.#last.run;
    let run = compiled.get(this.#shape + variants);
    if (!run) {
      run = threadArena().instantiate(encodeLoop(this.#stores, this.#parameters, isListed)).loop as Compiled;
      compiled.set(this.#shape + variants, run);
    }
    this.#last = { variants, run };
    return run;
  }
}
