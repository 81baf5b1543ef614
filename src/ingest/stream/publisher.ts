// Commits the batches of all of a node's streams, as many as are ready in one log entry.
import type { Catalog } from "../../catalog/index.ts";
import type { Position, StreamAppend } from "../../catalog/log-format.ts";
import { advanced, judge, type Advance, type PositionCounts, type Verdict } from "../../catalog/positions.ts";
import { additionOf, type Decision, type NewSegment } from "../../catalog/publication.ts";
import { positionKey, type State } from "../../catalog/state.ts";
import { asThawError, type ThawError } from "../../core/errors.ts";
import type { Widening, WideningCheck } from "../job/widening.ts";

export type Publishable = {
  dataSource: string;
  segments: NewSegment[];
  /** The catalog's version before the segments were written. */
  startedAt: number;
  /** In the order of their rows. */
  advances: { advance: Advance; counts: PositionCounts }[];
  /** Null if types may change. */
  check: WideningCheck | null;
};

/** A batch is committed whole or not at all. `verdicts` has one for each of its advances. */
export type Publication =
  | { kind: "committed"; version: number }
  | { kind: "misplaced"; verdicts: Verdict[] }
  | { kind: "widens"; widenings: Widening[] }
  | { kind: "refused"; error: ThawError };

/** How long a batch waits for those of other streams that are being built. */
const LINGER_MS = 100;

function decideBatches(state: State, batches: readonly Publishable[]): Decision<(Publication | undefined)[]> {
  const appends: StreamAppend[] = [];
  let pending = new Map<string, Position>();

  function take({ dataSource, segments, startedAt, advances, check }: Publishable): Publication | undefined {
    const [reached, own] = [new Map(pending), new Map<string, Position>()];
    const verdicts = advances.map(({ advance, counts }) => {
      const [key, verdict] = [positionKey(advance), judge(state, advance, reached)];
      if (verdict !== "follows") return verdict;
      const position = advanced(reached.get(key) ?? state.positions.get(key), advance, counts);
      for (const positions of [reached, own]) positions.set(key, position);
      return verdict;
    });
    if (verdicts.some((verdict) => verdict !== "follows")) return { kind: "misplaced", verdicts };
    const addition = additionOf(state, dataSource, segments, startedAt);
    // Two streams of one datasource may give a new column different types, so they are checked together.
    const others = appends.filter((append) => append.dataSource === dataSource);
    const widenings = check?.unchecked(state, {
      ...addition,
      schemas: [addition, ...others].flatMap(({ schemas }) => schemas),
      segments: [addition, ...others].flatMap((append) => append.segments),
    });
    if (widenings?.length) return { kind: "widens", widenings };
    pending = reached;
    if (segments.length > 0 || own.size > 0)
      appends.push({
        dataSource,
        schemas: addition.schemas,
        segments: addition.segments,
        positions: [...own.values()],
      });
    return undefined;
  }

  const result = batches.map((batch): Publication | undefined => {
    try {
      return take(batch);
    } catch (error) {
      return { kind: "refused", error: asThawError(error) };
    }
  });
  return { change: appends.length > 0 ? { kind: "stream", appends } : null, result };
}

type Waiting = { batch: Publishable; resolve: (publication: Publication) => void; reject: (error: unknown) => void };

export class Publisher {
  readonly #catalog: Catalog;
  #waiting: Waiting[] = [];
  /** How many streams are building the batch that they will publish next. */
  #expected = 0;
  #isCommitting = false;
  #linger: NodeJS.Timeout | undefined;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  /** Makes other batches wait a little for the one that is being built. */
  async expect<T>(building: Promise<T>): Promise<T> {
    this.#expected++;
    try {
      return await building;
    } finally {
      this.#expected--;
    }
  }

  /** Rejects if the commit fails. It may then have taken effect all the same, as the error's details tell. */
  publish(batch: Publishable): Promise<Publication> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ batch, resolve, reject });
      this.#commitWhenReady();
    });
  }

  #commitWhenReady(): void {
    if (this.#isCommitting || this.#waiting.length === 0) return;
    if (this.#expected === 0) void this.#commit();
    else this.#linger ??= setTimeout(() => void this.#commit(), LINGER_MS);
  }

  async #commit(): Promise<void> {
    const waiting = this.#waiting;
    clearTimeout(this.#linger);
    [this.#waiting, this.#linger, this.#isCommitting] = [[], undefined, true];
    try {
      const batches = waiting.map(({ batch }) => batch);
      const { version, result } = await this.#catalog.amendAhead((state) => decideBatches(state, batches));
      const committed = { kind: "committed", version: version ?? this.#catalog.version() } as const;
      for (const [i, { resolve }] of waiting.entries()) resolve(result[i] ?? committed);
    } catch (error) {
      for (const { reject } of waiting) reject(error);
    }
    this.#isCommitting = false;
    this.#commitWhenReady();
  }
}
