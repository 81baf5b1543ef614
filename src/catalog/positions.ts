// Exactly once for streams: rows are committed only if they start where their source's last commit ended. No I/O.
import { ThawError } from "../core/errors.ts";
import type { Position } from "./log-format.ts";
import { positionKey, type State } from "./state.ts";

export type PositionCounts = Pick<Position, "rows" | "skipped" | "rejected">;

/** The sequence numbers or offsets from `from` up to `next`, which some rows came from. */
export type Advance = Pick<Position, "dataSource" | "source" | "partition" | "next" | "checksum"> & {
  from: number;
  /** The supervisor that read them, and the version of its last change. Any later change refuses them. */
  supervisor?: { id: string; version: number };
};

/** An advance is `undecided` if it does not follow one that is yet to be committed. It is judged again after that one. */
export type Verdict = "follows" | "duplicate" | "undecided" | ThawError;

const PRODUCER = "producer:";

export const producerSource = (name: string): string => PRODUCER + name;
export const supervisorSource = (id: string): string => `supervisor:${id}`;
export const isOfProducer = ({ source }: Position): boolean => source.startsWith(PRODUCER);

export const NO_COUNTS: PositionCounts = { rows: 0, skipped: 0, rejected: 0 };

export const addCounts = (a: PositionCounts, b: PositionCounts): PositionCounts => ({
  rows: a.rows + b.rows,
  skipped: a.skipped + b.skipped,
  rejected: a.rejected + b.rejected,
});

function judgeRequest({ source, from, checksum }: Advance, position: Position | undefined): Verdict {
  if (position === undefined || position.next === from) return "follows";
  const isLast = from === position.next - 1;
  if (from >= position.first && from < position.next && (!isLast || checksum === position.checksum)) return "duplicate";
  const problem = isLast ? `${from} was committed with other rows` : `${from} is out of order`;
  return new ThawError(
    "conflict",
    `sequence: ${problem}; the next of the producer ${JSON.stringify(source.slice(PRODUCER.length))} is ${position.next}`,
  );
}

function judgeMessages(state: State, { supervisor, partition, from }: Advance, position?: Position): Verdict {
  if (state.supervisors.get(supervisor!.id)?.version !== supervisor!.version)
    return new ThawError("conflict", "the supervisor has been changed");
  return position?.next === from ? "follows" : new ThawError("conflict", `another node has read ${partition}`);
}

/** `pending` holds the positions that earlier rows of the same commit have reached. */
export function judge(state: State, advance: Advance, pending: ReadonlyMap<string, Position> = new Map()): Verdict {
  const key = positionKey(advance);
  const position = pending.get(key) ?? state.positions.get(key);
  const verdict = advance.supervisor ? judgeMessages(state, advance, position) : judgeRequest(advance, position);
  return verdict !== "follows" && pending.has(key) ? "undecided" : verdict;
}

/** The position after an advance that follows `before`. */
export function advanced(before: Position | undefined, advance: Advance, counts: PositionCounts): Position {
  const { dataSource, source, partition, from, next, checksum } = advance;
  const totals = addCounts(before ?? NO_COUNTS, counts);
  const first = before?.first ?? from;
  return { dataSource, source, partition, first, next, ...totals, ...(checksum !== undefined && { checksum }) };
}
