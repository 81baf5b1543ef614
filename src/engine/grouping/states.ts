// Counts, sums, minimums and maximums by group. A group's states lie side by side, and one generated loop finds a row's
// group, computes the aggregators' inputs and updates them all.
import type { BatchColumn } from "../../core/batch.ts";
import { longOverflow } from "../../core/numbers.ts";
import { isNumericType, type ColumnSchema } from "../../core/types.ts";
import { LONG_MAX, LONG_MIN } from "../../core/values.ts";
import { selectorOf } from "../../cursor/steps/compile.ts";
import type { StoredVectors, VectorContext } from "../../cursor/vector-context.ts";
import { numberTerms } from "../../cursor/vector-expressions.ts";
import { passingRows } from "../../cursor/filter-terms.ts";
import { SAFE_MAGNITUDE } from "../../cursor/vectors.ts";
import { kernelOperation, stateType, type Aggregator } from "../../expression/aggregators/index.ts";
import { literal } from "../../expression/ast.ts";
import { doubleToBits } from "../../expression/functions/bitwise.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { Loop, type Store } from "../../kernels/loop.ts";
import {
  and,
  extreme,
  f64,
  fixed,
  i32,
  i64,
  load,
  needVectors,
  not,
  op,
  parameter,
  select,
  TRUE,
  type Term,
} from "../../kernels/terms.ts";
import { copyNumbersOut, GrowingArray, maskOfZeros } from "./arena-arrays.ts";
import type { KeyCoder } from "./key-coders.ts";

export const stateSchema = (aggregator: Aggregator): ColumnSchema => ({
  name: aggregator.name,
  type: stateType(aggregator),
  multiValue: false,
});

/** What a row gives an aggregator. It `isUsed` unless it is null or fails the aggregator's filter. A count has no `input`. */
export type StateInput = { aggregator: Aggregator; isUsed: Term; input?: Input };

type Input = {
  op: "sum" | "min" | "max";
  value: Term;
  mayOverflow: boolean;
  /** For a sum of all of a stored column's values. */
  summed: StoredVectors | undefined;
};

const ALWAYS_NULL = literal(null, "BIGINT");

/** Undefined unless a generated loop computes the aggregator over this context's columns. */
export function stateInput(context: VectorContext, aggregator: Aggregator): StateInput | undefined {
  const [operation, [expr]] = [kernelOperation(aggregator), aggregator.inputs];
  if (!operation) return undefined;
  const { type } = operation.op === "count" ? { type: null } : selectorOf(context, expr!);
  if (type !== null && !isNumericType(type)) return undefined;
  const filter = aggregator.filter && passingRows(context, aggregator.filter);
  const passes = filter?.passes ?? TRUE;
  if (operation.op === "count") return { aggregator, isUsed: passes };
  // The filter may be there to keep a row from the expression.
  const { value, isNull, magnitude } = numberTerms(context, type ? expr! : ALWAYS_NULL, operation.type, filter?.mask);
  const isUsed = and(passes, not(isNull));
  const mayOverflow =
    operation.op === "sum" && value.type === "i64" && magnitude * context.table.rows >= SAFE_MAGNITUDE;
  const stored = expr!.kind === "column" ? context.stored(expr!.name) : undefined;
  const isPlainSum = operation.op === "sum" && isUsed === TRUE && !mayOverflow && stored?.terms.value === value;
  return {
    aggregator,
    isUsed,
    input: { op: operation.op, value, mayOverflow, summed: isPlainSum ? stored : undefined },
  };
}

/** One 64-bit word of a group's states. A count takes its low half. */
type Slot = { type: "i32" | "i64" | "f64"; initial: bigint; next: (state: Term) => Term; input?: Input };

const counting = (isUsed: Term): Slot => ({ type: "i32", initial: 0n, next: (count) => op("i32.add", count, isUsed) });

/** The values that leave a state as it is. They stand in for the rows that are not used. */
const IDENTITIES = { sum: [0n, 0], min: [LONG_MAX, Infinity], max: [LONG_MIN, -Infinity] } as const;

function accumulating(isUsed: Term, input: Input): Slot {
  const [type, [long, double]] = [input.value.type as "i64" | "f64", IDENTITIES[input.op]];
  const value = select(isUsed, input.value, type === "i64" ? i64(long) : f64(double));
  const next = (state: Term): Term =>
    input.op === "sum" ? op(`${type}.add`, state, value) : extreme(input.op === "max", state, value);
  return { type, initial: type === "i64" ? long : doubleToBits(double), next, input };
}

/** The sign bit is set if a sum has wrapped: its sign then differs from those of both its terms. */
const wrapping = (sum: Term): Term => op("i64.and", op("i64.xor", sum.args[0]!, sum), op("i64.xor", sum.args[1]!, sum));

/** Fewer doubles than this are added one by one, which gives the very digits that Druid gives. */
const MIN_PACKED_DECIMALS = 256;
/** A block of decimals whose base is below this in size cannot overflow when it is added up as whole numbers. */
const MAX_DECIMAL_BASE = 2 ** 40;

/** Sums a stored column's vector into one state by SIMD, without unpacking it. It says whether that was possible. */
function sumPacked(
  { arena: { kernels }, rows, start, size }: VectorContext,
  stored: StoredVectors,
  state: Ptr,
): boolean {
  if (rows) return false;
  const { values, width, base, form, scale } = stored.block();
  const isDecimal = form === "decimal" && size >= MIN_PACKED_DECIMALS && Math.abs(Number(base)) < MAX_DECIMAL_BASE;
  if (width > 4 || (form !== "offsets" && !isDecimal)) return false;
  if (isDecimal) kernels.sumDecimals(values + start * width, width, base, size, 10 ** scale, state);
  else kernels.sumPacked(values + start * width, width, base, size, state);
  return true;
}

/** More slots than this are updated by several loops, which keeps each quick to compile. */
const MAX_LOOP_SLOTS = 16;

export class StateTable {
  readonly #context: VectorContext;
  readonly #coder: KeyCoder;
  /** The first counts the group's rows. */
  readonly #slots: Slot[] = [counting(TRUE)];
  /** Each aggregator's slot for the rows that it used, and for its value if it has one. */
  readonly #places = new Map<Aggregator, { count: number; value: number | undefined }>();
  readonly #states: GrowingArray;
  /** The address of a long that turns negative when a sum wraps. */
  readonly #wrapped: Ptr;
  #scattering: Loop[] | undefined;
  /** For a vector of one group, by the slots that are left to loops. */
  readonly #reducing = new Map<string, Loop[]>();
  #oneGroup: Ptr = 0;
  readonly #inputsNeedVectors: boolean;
  readonly #codeNeedsVectors: boolean;

  constructor(context: VectorContext, coder: KeyCoder, inputs: readonly StateInput[]) {
    const [slots, counts] = [this.#slots, new Map([[TRUE, 0]])];
    for (const { aggregator, isUsed, input } of inputs) {
      if (!counts.has(isUsed)) counts.set(isUsed, slots.push(counting(isUsed)) - 1);
      this.#places.set(aggregator, {
        count: counts.get(isUsed)!,
        value: input && slots.push(accumulating(isUsed, input)) - 1,
      });
    }
    this.#context = context;
    this.#coder = coder;
    this.#states = new GrowingArray(
      context.arena,
      slots.map(({ initial }) => initial),
    );
    this.#wrapped = context.arena.zeros(8);
    this.#inputsNeedVectors = needVectors(
      inputs.flatMap(({ isUsed, input }) => (input ? [isUsed, input.value] : isUsed)),
    );
    this.#codeNeedsVectors = needVectors([coder.code]);
  }

  /** Whether the current vector may be longer than vectors are. */
  takesAnyLength(): boolean {
    return !this.#inputsNeedVectors && (!this.#codeNeedsVectors || this.#coder.sameCode?.() !== undefined);
  }

  /** Accumulates the current vector. Its groups are below `size`. */
  add(size: number): void {
    const [context, slots, same] = [this.#context, this.#slots, this.#coder.sameCode?.()];
    const states = this.#states.reserve(size);
    const left: number[] = [];
    if (same !== undefined) {
      this.#oneGroup = states + same * 8 * slots.length;
      context.arena.words[this.#oneGroup / 4]! += context.size;
      for (let index = 1; index < slots.length; index++) {
        const summed = slots[index]!.input?.summed;
        if (!summed || !sumPacked(context, summed, this.#oneGroup + 8 * index)) left.push(index);
      }
    }
    for (const loop of same === undefined ? this.#scatteringLoops() : this.#reducingLoops(left))
      loop.run(context, context.everyRow);
    if (context.arena.words[this.#wrapped / 4 + 1]! >= 2 ** 31) throw longOverflow();
  }

  /** Lists the groups that have rows. They are good until the arena's scope ends. */
  occupied(size: number): OccupiedGroups {
    const { arena } = this.#context;
    const [codes, starts] = [arena.allocate(size * 4), arena.allocate(size * 4)];
    const count = arena.kernels.occupiedGroups(this.#states.address, this.#slots.length, size, codes, starts);
    return { count, codes, starts };
  }

  column(aggregator: Aggregator, { count, starts }: OccupiedGroups): BatchColumn {
    const [{ arena }, place] = [this.#context, this.#places.get(aggregator)!];
    const values = arena.allocate(count * 8);
    const gather = (slot: number): Ptr => {
      arena.kernels.gatherLongs(this.#states.address + 8 * slot, 8, 0n, starts, count, values);
      return values;
    };
    const mayBeNull = place.value !== undefined && place.count > 0;
    const nulls = mayBeNull ? maskOfZeros(arena, gather(place.count), 8, count) : 0;
    const slot = place.value ?? place.count;
    const kind = this.#slots[slot]!.type === "f64" ? "double" : "long";
    return { ...stateSchema(aggregator), data: copyNumbersOut(arena, kind, gather(slot), nulls, count) };
  }

  #scatteringLoops(): Loop[] {
    return (this.#scattering ??= this.#loops(
      [...this.#slots.keys()],
      op(
        "i32.add",
        parameter("i32", () => this.#states.address),
        op("i32.mul", this.#coder.code, i32(8 * this.#slots.length)),
      ),
    ));
  }

  #reducingLoops(slots: number[]): Loop[] {
    const key = slots.join();
    if (!this.#reducing.has(key))
      this.#reducing.set(
        key,
        this.#loops(
          slots,
          parameter("i32", () => this.#oneGroup),
        ),
      );
    return this.#reducing.get(key)!;
  }

  /** Loops that update these slots of the group whose states are at `group`. */
  #loops(slots: number[], group: Term): Loop[] {
    if (slots.length === 0) return [];
    const stores: Store[] = [];
    const wrapped = load("i64", fixed("i32", this.#wrapped));
    let anyWrapped: Term = wrapped;
    for (const index of slots.slice(0, MAX_LOOP_SLOTS)) {
      const { type, next, input } = this.#slots[index]!;
      const target = load(type, group, 8 * index);
      stores.push({ target, value: next(target) });
      if (input?.mayOverflow) anyWrapped = op("i64.or", anyWrapped, wrapping(stores.at(-1)!.value));
    }
    if (anyWrapped !== wrapped) stores.push({ target: wrapped, value: anyWrapped });
    return [new Loop(stores), ...this.#loops(slots.slice(MAX_LOOP_SLOTS), group)];
  }
}

/** `codes` are the groups' numbers, and `starts` say at which word each one's states start. */
export type OccupiedGroups = { count: number; codes: Ptr; starts: Ptr };
