// The row interpreter, evaluated once for each distinct input and then looked up by kernels.
import { codecFor, NULL_FLAG } from "../../core/batch.ts";
import { ThawError } from "../../core/errors.ts";
import { isNumericType } from "../../core/types.ts";
import type { Selector, Value } from "../../core/values.ts";
import type { Arena } from "../../kernels/arena.ts";
import { STATES, type Ptr } from "../../kernels/kernels.ts";
import { reusedRoom } from "../../kernels/texts.ts";
import type { VectorContext, StoredVectors } from "../vector-context.ts";
import type { CodedVector, VectorDictionary } from "../vectors.ts";
import { newDictionary, type ComputedDictionary } from "./computed-dictionary.ts";
import { formOf, newValues, newMask, unionMaker, unlessEmpty, type StepVector, type Step } from "./step.ts";

/** Writes a value, which is not null, as the 64 bits at an address. With a dictionary they are its id. */
export function writeValue(
  { words, longs, doubles }: Arena,
  at: Ptr,
  value: Value,
  dictionary?: ComputedDictionary,
): void {
  if (dictionary) [words[at / 4], words[at / 4 + 1]] = [dictionary.idOf(value), 0];
  else if (typeof value === "bigint") longs[at / 8] = value;
  else doubles[at / 8] = value as number;
}

/** Evaluates the row interpreter at `context.row`, writes its value to an address, and returns its state. */
function evaluator(arena: Arena, selector: Selector, dictionary: ComputedDictionary | undefined): (at: Ptr) => number {
  return (at) => {
    let value: Value;
    arena.words[at / 4] = arena.words[at / 4 + 1] = 0;
    try {
      value = selector.get();
    } catch (error) {
      if (error instanceof ThawError) return STATES.failed;
      throw error;
    }
    if (value === null) return NULL_FLAG;
    // Half a surrogate pair would change on its way to UTF-8, which a later function could tell.
    if (typeof value === "string" && !value.isWellFormed()) return STATES.failed;
    writeValue(arena, at, value, dictionary);
    return 0;
  };
}

/** A step whose `fill` writes each row's value and state. The states are 0 if every row has a value. */
function stepOfStates(
  context: VectorContext,
  selector: Selector,
  dictionary: ComputedDictionary | undefined,
  fill: (wanted: Ptr, values: Ptr) => { states: Ptr; fallbacks: Ptr },
): Step {
  const [values, nulls, fallbacks, either] = [
    newValues(context),
    newMask(context),
    newMask(context),
    unionMaker(context),
  ];
  const get = (wanted: Ptr): StepVector => {
    const filled = fill(wanted, values);
    if (!filled.states) return { values, nulls: 0, fallbacks: filled.fallbacks };
    context.arena.kernels.splitStates(filled.states, context.size, nulls, fallbacks);
    return {
      values,
      nulls: unlessEmpty(context, nulls),
      fallbacks: either(unlessEmpty(context, fallbacks), filled.fallbacks),
    };
  };
  return dictionary ? { form: "id", get, dictionary } : { form: formOf(selector.type), get };
}

const dictionaryFor = ({ arena }: VectorContext, selector: Selector): ComputedDictionary | undefined =>
  isNumericType(selector.type) ? undefined : newDictionary(arena, codecFor(selector));

/** Once one entry in this many has been met, kernels going through all of them beats the row interpreter going on. */
const ENTRIES_PER_MISS = 512;
/** With this many wanted rows in one vector, that is bound to happen. */
const MANY_ROWS = 128;

export type EntryLearner = {
  /** A new dictionary has this many entries, of which nothing is known. */
  restart?: (size: number) => void;
  /** Gives the state of the entry at `context.row`. */
  learnOne: (id: number) => number;
  /** Writes the states of all the entries that kernels can tell. */
  learnAll?: ((states: Ptr) => void) | undefined;
};

/** The rows as ids: those of one coded column, or one for each combination of several columns'. */
export type Entries = {
  /** This object is replaced whenever the ids come to refer to another dictionary. */
  current: () => { readonly size: number };
  ids: () => Uint32Array;
  lookUp: StoredVectors["lookUp"];
  /** False if no row of the current block has id 0. */
  mayHaveFirst: () => boolean;
};

export const entriesOf = (context: VectorContext, { column, get, lookUp }: StoredVectors): Entries => ({
  current: () => column.dictionary(context.block),
  ids: () => (get() as CodedVector).ids,
  lookUp,
  mayHaveFirst: () => column.layout?.nullCounts[context.block] !== 0,
});

/** For columns that have one dictionary each, of these sizes. */
export function combinationsOf(
  context: VectorContext,
  columns: readonly StoredVectors[],
  sizes: readonly number[],
): Entries {
  const { kernels } = context.arena;
  const [combined, all] = [context.newIds(), { size: sizes.reduce((product, size) => product * size) }];
  const idsOf = (index: number): Ptr => (columns[index]!.get() as CodedVector).ids.byteOffset;
  const ids = context.perVector(() => {
    for (let i = 1; i < columns.length; i++)
      kernels.pairCodes(
        i === 1 ? idsOf(0) : combined.byteOffset,
        idsOf(i),
        sizes[i]!,
        context.size,
        combined.byteOffset,
      );
    return combined;
  });
  const lookUp: Entries["lookUp"] = (table, output) =>
    kernels.gatherBytes(table, ids().byteOffset, context.size, output);
  return { current: () => all, ids, lookUp, mayHaveFirst: () => true };
}

/** Memoizes a state for each dictionary entry. Gives the rows' states, computing any that a wanted row lacks. */
export function entryStates(context: VectorContext, input: Entries, learner: EntryLearner): (wanted: Ptr) => Ptr {
  const { kernels, memory } = context.arena;
  const [room, states] = [reusedRoom(context.arena), newMask(context)];
  let dictionary: ReturnType<Entries["current"]> | undefined;
  let [table, missesLeft] = [0, 0];
  const isWorthAll = (wanted: Ptr): boolean =>
    missesLeft < Infinity && (--missesLeft < 0 || kernels.countMask(wanted, context.size) >= MANY_ROWS);
  return (wanted) => {
    const current = input.current();
    if (current !== dictionary) {
      [dictionary, table, missesLeft] = [current, room(current.size), current.size / ENTRIES_PER_MISS];
      memory.fill(STATES.unknown, table, table + current.size);
      learner.restart?.(current.size);
    }
    input.lookUp(table, states);
    for (let row = 0; (row = kernels.nextUnknown(states, wanted, row, context.size)) < context.size;) {
      const id = input.ids()[row]!;
      const isNew = memory[table + id] === STATES.unknown;
      if (isNew && learner.learnAll && isWorthAll(wanted)) {
        missesLeft = Infinity;
        learner.learnAll(table);
        input.lookUp(table, states);
        row = 0;
        continue;
      }
      context.row = row;
      if (isNew) memory[table + id] = learner.learnOne(id);
      memory[states + row] = memory[table + id]!;
    }
    return states;
  };
}

/** Computes a step for each entry of the current dictionary, and hands over each vector with its first entry's id. */
export type OverEntries = {
  context: VectorContext;
  step: Step;
  forEach: (use: (evaluated: StepVector, first: number) => void) => void;
};

/** Memoizes a selector by dictionary entry. `overEntries` computes the same with kernels, if any exist. */
export function byEntry(context: VectorContext, selector: Selector, input: Entries, overEntries?: OverEntries): Step {
  const { arena } = context;
  const { kernels } = arena;
  const dictionary = overEntries?.step.dictionary ?? dictionaryFor(context, selector);
  const [room, evaluate] = [reusedRoom(arena), evaluator(arena, selector, dictionary)];
  let table: Ptr = 0;
  /** The entries of which all but the first are known to have a value, so that their states need no looking up. */
  let whole: unknown;
  function learnAll(states: Ptr): void {
    let lacking = 0;
    overEntries!.forEach(({ values, nulls, fallbacks }, first) => {
      const [count, skipped] = [overEntries!.context.size, Number(first === 0)];
      kernels.unpackLongs(values, 8, 0n, count, table + first * 8);
      kernels.joinStates(nulls || context.noRow, fallbacks || context.noRow, count, states + first);
      for (const mask of [nulls, fallbacks]) if (mask) lacking += kernels.countMask(mask + skipped, count - skipped);
    });
    if (lacking === 0) whole = input.current();
  }
  const statesOf = entryStates(context, input, {
    restart: (size) => {
      whole = undefined;
      kernels.fillLongs((table = room(size * 8)), size, 0n);
    },
    learnOne: (id) => evaluate(table + id * 8),
    learnAll: overEntries && learnAll,
  });
  return stepOfStates(context, selector, dictionary, (wanted, values) => {
    const states = whole === input.current() && !input.mayHaveFirst() ? 0 : statesOf(wanted);
    kernels.gatherLongs(table, 8, 0n, input.ids().byteOffset, context.size, values);
    return { states, fallbacks: 0 };
  });
}

/** Stands for null among keys. A key that really has these bits is a fallback row. */
const NULL_KEY = -0x7fff_ffff_ffff_cfc7n;

const FIRST_BITS = 14;
const MAX_TABLE_BYTES = 2 ** 26;

/** A hash table of results. When it is full it forgets them, and grows only if it has been of use. */
class Results {
  slots: Ptr = 0;
  bits: number;
  /** How many rows have been looked up, and how many of them added, since it last forgot. */
  lookups = 0;
  #added = 0;
  readonly #arena: Arena;
  readonly #slotBytes: number;
  readonly #room: (bytes: number) => Ptr;

  constructor(arena: Arena, keys: number, rows: number) {
    this.#arena = arena;
    this.#slotBytes = 16 + 8 * keys;
    this.#room = reusedRoom(arena);
    this.bits = Math.min(FIRST_BITS, Math.ceil(Math.log2(rows + 1)) + 1);
    while (this.bits > 2 && this.#slotBytes * 2 ** this.bits > MAX_TABLE_BYTES / 64) this.bits--;
    this.forget();
  }

  forget(): void {
    const bytes = this.#slotBytes * 2 ** this.bits;
    [this.slots, this.lookups, this.#added] = [this.#room(bytes), 0, 0];
    this.#arena.memory.fill(0, this.slots, this.slots + bytes);
  }

  /** Makes room for one more result. */
  reserve(): void {
    if (++this.#added <= 2 ** (this.bits - 1)) return;
    const mayGrow = this.#slotBytes * 2 ** (this.bits + 3) <= Math.min(MAX_TABLE_BYTES, this.#arena.capacity / 16);
    if (mayGrow && this.lookups > 1.1 * this.#added) this.bits += 3;
    this.forget();
  }
}

/** The inputs that a result is memoized by: steps of numbers, and the ids of coded columns. */
export type Keys = { steps: Step[]; columns: StoredVectors[] };

/** Memoizes a selector whose value depends only on the keys. */
export function byKeys(context: VectorContext, selector: Selector, { steps, columns }: Keys): Step {
  const { arena } = context;
  const { kernels, memory } = arena;
  const dictionary = dictionaryFor(context, selector);
  const evaluate = evaluator(arena, selector, dictionary);
  const buffers = [...steps, ...columns].map(() => newValues(context));
  const [keys, keyCount] = [arena.copyIn(Uint32Array.from(buffers)), buffers.length];
  const [states, unsure, learnable] = [newMask(context), newMask(context), newMask(context)];
  const results = new Results(arena, keyCount, context.table.rows);
  const dictionaries: VectorDictionary[] = [];

  const loadKeys = (wanted: Ptr): void => {
    const { size } = context;
    kernels.fillMask(unsure, size, false);
    for (const [i, step] of steps.entries()) {
      const { values, nulls, fallbacks } = step.get(wanted);
      kernels.markRange(values, 8, size, NULL_KEY, 0n, unsure);
      if (fallbacks) kernels.orMasks(unsure, fallbacks, size, unsure);
      if (nulls) kernels.fillMasked(values, nulls, size, NULL_KEY, buffers[i]!);
      else kernels.unpackLongs(values, 8, 0n, size, buffers[i]!);
    }
    for (const [i, column] of columns.entries()) {
      const vector = column.get() as CodedVector;
      if (dictionaries[i] && dictionaries[i] !== vector.dictionary) results.forget();
      dictionaries[i] = vector.dictionary;
      kernels.unpackLongs(vector.ids.byteOffset, 4, 0n, size, buffers[steps.length + i]!);
    }
  };

  const lookUp = (count: number, values: Ptr): void => {
    for (let row = 0; row < count; row++) {
      const missed = kernels.recall(keys, keyCount, learnable, row, count, results.slots, results.bits, values, states);
      results.lookups += missed - row + 1;
      if ((row = missed) === count) return;
      context.row = row;
      memory[states + row] = evaluate(values + row * 8);
      results.reserve();
      kernels.remember(keys, keyCount, row, results.slots, results.bits, values, states);
    }
  };

  return stepOfStates(context, selector, dictionary, (wanted, values) => {
    const { size } = context;
    loadKeys(wanted);
    kernels.subtractMasks(wanted, unsure, size, learnable);
    // Rows in time order mostly share a key such as their day.
    const isUniform = memory[learnable] !== 0 && buffers.every((buffer) => kernels.isUniform(buffer, size));
    lookUp(isUniform ? 1 : size, values);
    if (isUniform) {
      kernels.fillLongs(values, size, arena.longs[values / 8]!);
      memory.fill(memory[states]!, states, states + size);
    }
    return { states, fallbacks: unlessEmpty(context, unsure) };
  });
}
