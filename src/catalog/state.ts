// The state that the log describes: a head and a few keyed tables.
import type { Checkpoint, Head, Items, Position, Removals, SegmentHistory } from "./log-format.ts";
import { emptyIndex, updateIndex, type SegmentIndex } from "./segment-index.ts";

export { isVisible } from "./segment-index.ts";

export type Table = keyof Items;
type Tables = { [T in Table]: Map<string, Items[T]> };

/** Each table is in commit order, under the keys of `KEYS`. An item is replaced, never changed. */
export type State = { head: Head; index: SegmentIndex } & Tables;

/** The items that an entry wrote and removed, and its new head. Removals apply first. */
export type Delta = { head: Head; removals?: Removals } & DeltaItems;
export type DeltaItems = { [T in Table]?: Items[T][] };

/** The version of a log that has no entry yet. */
export const NO_VERSION = -1;

export const appendKey = (dataSource: string, appendId: string): string => JSON.stringify([dataSource, appendId]);

export const positionKey = (position: Pick<Position, "dataSource" | "source" | "partition">): string =>
  JSON.stringify([position.dataSource, position.source, position.partition]);

export const KEYS: { [T in Table]: (item: Items[T]) => string } = {
  schemas: (schema) => schema.fingerprint,
  segments: (history) => history.record.id,
  appends: (append) => appendKey(append.dataSource, append.appendId),
  revisions: (revision) => String(revision.version),
  erasures: (erasure) => String(erasure.version),
  rules: (rules) => rules.dataSource,
  lookups: (history) => history.record.key,
  positions: positionKey,
  supervisors: (supervisor) => supervisor.id,
  autoCompactions: (config) => config.dataSource,
  replacements: (replacement) => String(replacement.version),
};

export const TABLES = Object.keys(KEYS) as Table[];

export const byTable = <V>(valueOf: (table: Table) => V): Record<Table, V> =>
  Object.fromEntries(TABLES.map((table) => [table, valueOf(table)])) as Record<Table, V>;

export const historiesOf = (state: State, dataSource: string): SegmentHistory[] =>
  Array.from(state.index.ranks.get(dataSource)?.keys() ?? [], (id) => state.segments.get(id)!);

export const itemCount = (state: State): number => TABLES.reduce((sum, table) => sum + state[table].size, 0);

export const emptyState = (storeId: string): State => ({
  head: { storeId, version: NO_VERSION, entryId: "" },
  index: emptyIndex(),
  ...byTable(() => new Map()),
});

function fill<T extends Table>(tables: Tables, table: T, items: DeltaItems): void {
  for (const item of items[table] ?? []) tables[table].set(KEYS[table](item), item);
}

export function applyDelta(state: State, delta: Delta): void {
  state.head = delta.head;
  updateIndex(state.index, [
    ...(delta.removals?.segments ?? []).map((id) => ({ before: state.segments.get(id) })),
    ...(delta.segments ?? []).map((after) => ({ before: state.segments.get(after.record.id), after })),
  ]);
  for (const table of TABLES) {
    for (const key of delta.removals?.[table] ?? []) state[table].delete(key);
    fill(state, table, delta);
  }
}

export function stateOf(checkpoint: Checkpoint): State {
  const state = emptyState(checkpoint.head.storeId);
  applyDelta(state, checkpoint);
  return state;
}

export const checkpointOf = (state: State): Checkpoint =>
  ({ head: state.head, ...byTable((table) => [...state[table].values()]) }) as Checkpoint;
