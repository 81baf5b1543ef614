// What one query did on each thread, and when. It is always recorded, so it must be cheap, and bounded however long
// the query runs.
import { sharedNow, type ThreadTime } from "./thread-time.ts";

/** What a span records besides its times. */
export type SpanFacts = {
  segment?: string;
  /** Where in the segment's object a read begins. */
  offset?: number;
  bytes?: number;
  /** The part of a range read that the query asked for. The rest was bridged. */
  wantedBytes?: number;
};

/** Times are milliseconds since the query began. A span with a `count` above 1 sums up that many neighbours. */
export type Span = ThreadTime & {
  /** A kind of read, or the name of a task. */
  kind: string;
  count: number;
  /** The durations of its parts, which may overlap or leave gaps. */
  busyMs: number;
  bytes: number;
  wantedBytes: number;
  segment: string | undefined;
  offset: number | undefined;
};

/** One stage of the plan as it ran. Its times include those of the stages that it reads. */
export type StageRun = {
  title: string;
  /** What is done to the source's rows, in order. */
  steps: string[];
  /** The rows that it has given. Null for a small result that was encoded in the task that finished it. */
  rows: number | null;
  start: number;
  end: number | null;
  inputs: StageRun[];
};

/** Lists the stages that one stage reads. */
export type StageReader = Pick<StageRun, "inputs">;

/** Why a query stood still. Each is the kind of a span that belongs to no thread. */
export type Wait = "waitForAdmission" | "waitForThread" | "waitForReader";

/** A shorter wait is only the time that a message takes. */
const LEAST_WAIT_MS = 1;

export const MAX_SPANS = 1024;

const FINEST_CELL_MS = 0.1;

/** Joins the spans of one thread and kind that begin within the same cell of time. */
function joinNeighbours(spans: readonly Span[], cellMs: number): Span[] {
  const cells = new Map<string, Span>();
  for (const span of spans) {
    const key = `${span.thread} ${span.kind} ${Math.floor(span.start / cellMs)}`;
    const joined = cells.get(key);
    if (!joined) {
      cells.set(key, span);
      continue;
    }
    joined.start = Math.min(joined.start, span.start);
    joined.end = Math.max(joined.end, span.end);
    joined.count += span.count;
    joined.busyMs += span.busyMs;
    joined.bytes += span.bytes;
    joined.wantedBytes += span.wantedBytes;
    joined.offset = undefined;
    if (joined.segment !== span.segment) joined.segment = undefined;
  }
  return [...cells.values()];
}

/** When a trace is full it merges neighbouring spans. Its counts, bytes and busy times stay exact. */
export class Trace {
  /** In no particular order. */
  spans: Span[] = [];
  /** The subqueries, in the order that they ran, and then the stage that gives the result. */
  readonly stages: StageRun[] = [];
  readonly #origin = sharedNow();
  #finishedAt: number | undefined;
  #cellMs = FINEST_CELL_MS;
  #limit = MAX_SPANS;

  get durationMs(): number {
    return (this.#finishedAt ?? sharedNow()) - this.#origin;
  }

  add(kind: string, { thread, start, end }: ThreadTime, facts: SpanFacts = {}): void {
    if (this.spans.length >= this.#limit) this.#coarsen();
    const { segment, offset, bytes = 0, wantedBytes = 0 } = facts;
    const times = { start: start - this.#origin, end: end - this.#origin, busyMs: end - start };
    this.spans.push({ kind, thread, ...times, count: 1, bytes, wantedBytes, segment, offset });
  }

  /** The times are by `sharedNow`. */
  addWait(kind: Wait, start: number, end = sharedNow()): void {
    if (end - start >= LEAST_WAIT_MS) this.add(kind, { thread: 0, start, end });
  }

  addStage(title: string, steps: string[], reader: StageReader | undefined): StageRun {
    const stage = { title, steps, rows: 0, start: this.durationMs, end: null, inputs: [] };
    (reader?.inputs ?? this.stages).push(stage);
    return stage;
  }

  finish(): void {
    this.#finishedAt = sharedNow();
  }

  #coarsen(): void {
    const latest = this.spans.reduce((most, { start }) => Math.max(most, start), 0);
    this.#cellMs = Math.max(this.#cellMs, latest / MAX_SPANS);
    this.spans = joinNeighbours(this.spans, this.#cellMs);
    while (this.spans.length > MAX_SPANS / 2 && this.#cellMs <= latest)
      this.spans = joinNeighbours(this.spans, (this.#cellMs *= 2));
    // With hundreds of threads, even one span for each thread and kind may be more than half the limit.
    this.#limit = Math.max(MAX_SPANS, 2 * this.spans.length);
  }
}
