// Computes the change that each kind of log entry makes to the catalog's state. No I/O.
import { condense, contains, subtract, type Interval } from "../core/interval.ts";
import { without } from "./intervals.ts";
import {
  damagedLog,
  isRoutine,
  newerLog,
  type DataChange,
  type Entry,
  type EraseChange,
  type LookupHistory,
  type LookupsChange,
  type Replacement,
  type Revision,
  type SegmentHistory,
  type StreamChange,
  type SupervisorChange,
  type VacuumChange,
  type VisibilitySpan,
} from "./log-format.ts";
import { isVisible, NO_VERSION, type Delta, type DeltaItems, type State } from "./state.ts";

type Effect = Omit<Delta, "head">;

/** Undefined unless all of `descriptor` is visible. The hidden part stays on record, for restoring and for conflicts. */
function hide(spans: VisibilitySpan[], { start, end }: Interval, version: number): VisibilitySpan[] | undefined {
  const whole = spans.find((span) => isVisible(span) && contains(span, { start, end }));
  if (whole === undefined) return undefined;
  const remainders = subtract(whole, { start, end }).map((rest) => ({ ...whole, ...rest }));
  return [...spans.filter((span) => span !== whole), ...remainders, { ...whole, start, end, removedIn: version }];
}

function changedSegments(state: State, change: DataChange, version: number, location: string): SegmentHistory[] {
  const { dataSource } = change;
  const changed = new Map<string, SegmentHistory>();
  for (const record of change.segments) changed.set(record.id, { dataSource, record, spans: [] });

  function update(id: string, next: (spans: VisibilitySpan[]) => VisibilitySpan[] | undefined): void {
    const history = changed.get(id) ?? state.segments.get(id);
    const spans = history && next(history.spans);
    if (!history || !spans) throw damagedLog(location, `names a descriptor of segment ${id} that does not exist`);
    changed.set(id, { ...history, spans });
  }

  for (const descriptor of change.remove) update(descriptor.segment, (spans) => hide(spans, descriptor, version));
  for (const { segment, start, end } of change.add) {
    update(segment, (spans) => [...spans, { start, end, addedIn: version, removedIn: null }]);
  }
  return [...changed.values()];
}

function changedRevisions(state: State, change: DataChange, version: number, location: string): Revision[] {
  const { kind, dataSource } = change;
  if (kind === "append" || kind === "attach" || kind === "merge") return [];
  const intervals = change.kind === "delete" ? [change.scope] : condense([...change.remove, ...change.add]);
  if (kind !== "restore" && kind !== "revert") return [{ version, kind, dataSource, intervals, undoes: null }];
  const { undoes } = change;
  const restore: Revision = { version, kind: "restore", dataSource, intervals, undoes };
  if (kind === "revert") return [restore];
  const undone = state.revisions.get(String(undoes));
  if (undone === undefined) throw damagedLog(location, `undoes commit ${undoes}, which cannot be undone`);
  return [{ ...undone, intervals: without(undone.intervals, intervals) }, restore];
}

function replacementsIn(change: DataChange, version: number): Replacement[] {
  const { kind, dataSource, remove } = change;
  if (kind !== "merge" && !(change.kind === "compact" && change.isAutomatic)) return [];
  const segments = [...new Set(remove.map(({ segment }) => segment))];
  return [{ version, dataSource, isStreamed: kind === "merge", segments }];
}

function dataItems(state: State, change: DataChange, version: number, location: string): DeltaItems {
  const { dataSource, appendId, schemas } = change;
  const appendIds = change.kind === "attach" ? change.marks : appendId === null ? [] : [appendId];
  return {
    schemas,
    segments: changedSegments(state, change, version, location),
    appends: appendIds.map((id) => ({ dataSource, appendId: id, version })),
    revisions: changedRevisions(state, change, version, location),
    replacements: replacementsIn(change, version),
  };
}

const streamItems = ({ appends }: StreamChange, version: number): DeltaItems => ({
  schemas: appends.flatMap(({ schemas }) => schemas),
  segments: appends.flatMap(({ dataSource, segments }) =>
    segments.map((record) => ({
      dataSource,
      record,
      spans: [{ ...record.interval, addedIn: version, removedIn: null }],
    })),
  ),
  positions: appends.flatMap(({ positions }) => positions.map((position) => ({ ...position, version }))),
});

const supervisorEffect = ({ name, supervisor, positions, forgets }: SupervisorChange, version: number): Effect => ({
  supervisors: supervisor ? [{ ...supervisor, version }] : [],
  positions: positions.map((position) => ({ ...position, version })),
  removals: { supervisors: supervisor ? [] : [name], positions: forgets },
});

function changedLookups(state: State, change: LookupsChange, version: number, location: string): LookupHistory[] {
  const removed = change.remove.map((key) => {
    const history = state.lookups.get(key);
    if (!history) throw damagedLog(location, `removes the lookup ${key}, which does not exist`);
    return { ...history, removedIn: version };
  });
  return [...removed, ...change.set.map((record) => ({ record, removedIn: null }))];
}

function checkUnused(state: State, ids: readonly string[], location: string): void {
  const inUse = ids.find((id) => state.segments.get(id)?.spans.some(isVisible) ?? true);
  if (inUse !== undefined) throw damagedLog(location, `erases segment ${inUse}, which is in use`);
}

function eraseEffect(state: State, { removals }: EraseChange, location: string): Effect {
  checkUnused(state, removals.segments ?? [], location);
  return { removals };
}

function keysWhere<T>(table: ReadonlyMap<string, T>, test: (item: T) => boolean): string[] {
  const keys: string[] = [];
  for (const [key, item] of table) if (test(item)) keys.push(key);
  return keys;
}

function vacuumEffect(state: State, vacuum: VacuumChange, version: number, location: string): Effect {
  const { dataSource, horizon, keys, forgets } = vacuum;
  const erased = new Set(keys);
  const lookups = keys.filter((key) => state.lookups.has(key));
  const lookup = lookups.find((key) => state.lookups.get(key)!.removedIn === null);
  if (lookup) throw damagedLog(location, `erases ${lookup}, which is in use`);
  const segments = keysWhere(state.segments, ({ record }) => erased.has(record.key));
  checkUnused(state, segments, location);
  const isPassed = (revision: Revision): boolean =>
    revision.version <= horizon && (dataSource === null || revision.dataSource === dataSource);
  const erasures = keysWhere(state.erasures, (erasure) => erasure.version <= forgets);
  const lastForgotten = state.erasures.get(erasures.pop() ?? "");
  return {
    erasures: [...(lastForgotten ? [{ ...lastForgotten, keys: null }] : []), { version, horizon, keys }],
    removals: { segments, lookups, erasures, revisions: keysWhere(state.revisions, isPassed) },
  };
}

/** What the next entry, found at `location`, does to `state`. Throws if it does not follow from it. */
export function deltaOf(state: State, entry: Entry, location: string): Delta {
  const { version, kind } = entry;
  const isFirst = state.head.version === NO_VERSION;
  const follows = isFirst ? kind === "create" : kind !== "create" && entry.parent === state.head.entryId;
  if (version !== state.head.version + 1 || !follows) throw damagedLog(location, "does not follow the entry before it");
  const head = {
    storeId: state.head.storeId,
    version,
    entryId: entry.id,
    ...(isRoutine(entry) && { skipsTo: entry.skipsTo }),
  };
  switch (entry.kind) {
    case "create":
      return { head: { ...head, storeId: entry.storeId } };
    case "append":
    case "attach":
    case "replace":
    case "compact":
    case "merge":
    case "delete":
    case "drop":
    case "restore":
    case "revert":
      return { ...dataItems(state, entry, version, location), head };
    case "vacuum":
      return { ...vacuumEffect(state, entry, version, location), head };
    case "stream":
      return { ...streamItems(entry, version), head };
    case "erase":
      return { ...eraseEffect(state, entry, location), head };
    case "supervisor":
      return { ...supervisorEffect(entry, version), head };
    case "autoCompaction":
      return entry.json === null
        ? { removals: { autoCompactions: [entry.dataSource] }, head }
        : { autoCompactions: [{ dataSource: entry.dataSource, json: entry.json }], head };
    case "rules":
      return { rules: [{ dataSource: entry.dataSource, json: entry.json }], head };
    case "lookups":
      return { lookups: changedLookups(state, entry, version, location), head };
    default:
      entry satisfies never;
      throw newerLog(location, `a commit of the kind ${JSON.stringify(kind)}`);
  }
}
