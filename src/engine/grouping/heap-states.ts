// The states of aggregators that no generated loop computes, such as sketches. They are objects, which the row
// interpreter updates.
import { columnOfValues, type BatchColumn } from "../../core/batch.ts";
import { resourceLimit } from "../../core/errors.ts";
import type { SelectorFactory } from "../../core/values.ts";
import type { VectorContext } from "../../cursor/vector-context.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import { bindAggregator, type Aggregator } from "../../expression/aggregators/index.ts";
import type { Ptr } from "../../kernels/kernels.ts";
import { stateSchema } from "./states.ts";

/** What any state takes on the heap, with its place in a table and its bytes when it is handed over. */
const STATE_OVERHEAD = 400;
/** However small the query's budget is, a state may be this large. */
const MIN_STATE_LIMIT = 2 ** 24;

/** Binds an aggregator so that it counts the memory of its states. One state cannot spill, so a large one is refused. */
export function metered(aggregator: Aggregator, resolve: SelectorFactory, control: CursorControl) {
  const accumulator = bindAggregator(aggregator, resolve);
  const limit = Math.max(control.maxStateBytes ?? Infinity, MIN_STATE_LIMIT);
  const bytesOf = (state: unknown): number =>
    accumulator.heapBytes?.(state) ?? (typeof state === "string" ? state.length : 0);
  let total = 0;
  return {
    ...accumulator,
    totalBytes: (): number => total,
    start: (): unknown => {
      total += STATE_OVERHEAD;
      return accumulator.start();
    },
    add: (state: unknown): unknown => {
      const before = bytesOf(state);
      const next = accumulator.add(state);
      const after = bytesOf(next);
      total += after - before;
      if (after <= limit) return next;
      throw resourceLimit(
        `${aggregator.type} needs more than the limit of ${limit} bytes for one group; raise processing.maxQueryMemory, or aggregate fewer values in each group`,
      );
    },
  };
}

/** One aggregator's state for every group. */
export class HeapStates {
  /** Roughly how much memory its states have taken. */
  readonly bytes: () => number;
  readonly #context: VectorContext;
  readonly #aggregator: Aggregator;
  readonly #accumulator: ReturnType<typeof metered>;
  readonly #states = new Map<number, unknown>();

  constructor(context: VectorContext, aggregator: Aggregator) {
    context.control.noteFallback(`aggregator ${aggregator.type}`);
    this.#context = context;
    this.#aggregator = aggregator;
    this.#accumulator = metered(aggregator, context.rowSelector, context.control);
    this.bytes = this.#accumulator.totalBytes;
  }

  /** Accumulates the current vector. `groups` has each row's group as a long. */
  add(groups: Ptr): void {
    const [context, accumulator, states] = [this.#context, this.#accumulator, this.#states];
    for (context.row = 0; context.row < context.size; context.row++) {
      const group = context.arena.words[groups / 4 + 2 * context.row]!;
      const state = states.get(group);
      const next = accumulator.add(state === undefined ? accumulator.start() : state);
      if (next !== state) states.set(group, next);
    }
  }

  /** Gives the states of the listed groups, and starts again with none. */
  take(groups: Uint32Array): BatchColumn {
    const values = Array.from(groups, (group) => this.#accumulator.state(this.#states.get(group)));
    this.#states.clear();
    return columnOfValues(stateSchema(this.#aggregator), values);
  }
}
