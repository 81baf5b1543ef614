// Read-only views of the catalog's state. What they derive is kept until a commit changes the datasource.
import { internalError } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import { parseJson } from "../core/json.ts";
import type { TableColumn } from "../plan/table.ts";
import { lookupsOf, type Lookups } from "./lookups.ts";
import { DEFAULT_RULES, reachesOf, replicasBy, ruleEvaluator, rulesIn, type Rule, type RuleOutcome } from "./rules.ts";
import { describeColumns, mergeColumns, type SegmentSchema, type StoredSchema } from "./schemas.ts";
import type { VisibleData } from "./segment-index.ts";
import type { SegmentDescriptor } from "./segments.ts";
import type { State } from "./state.ts";
import { descriptorsIn, descriptorsOverlapping, schemasNewestFirst } from "./timeline.ts";

/** Whether a node is one of those that keep a segment hot. */
export type Share = (segmentId: string, replicas: number) => boolean;

/** The catalog at one commit. A query is planned against it, and reads it however long it runs. */
export type Snapshot = ReturnType<typeof snapshotOf>;

export type Views = ReturnType<typeof createViews>;

const describedColumns = new WeakMap<VisibleData, TableColumn[]>();
const parsedSchemas = new WeakMap<StoredSchema, SegmentSchema>();

export function parsedSchema(stored: StoredSchema): SegmentSchema {
  if (!parsedSchemas.has(stored)) parsedSchemas.set(stored, parseJson(stored.json) as SegmentSchema);
  return parsedSchemas.get(stored)!;
}

function snapshotOf(
  visible: ReadonlyMap<string, VisibleData>,
  schemaOf: (fingerprint: string) => SegmentSchema,
  lookups: Lookups,
) {
  const schemasOf = (name: string): SegmentSchema[] => schemasNewestFirst(visible.get(name)?.timeline).map(schemaOf);
  return {
    lookups,
    schemaOf,
    /** The schemas of the visible segments, newest first. */
    schemasOf,
    /** The rows of the visible segments, counting those that a later commit has hidden. */
    rowCount: (name: string) => visible.get(name)?.rows ?? 0,
    descriptors: (name: string, intervals: readonly Interval[]) =>
      visible.has(name) ? descriptorsIn(visible.get(name)!.timeline, intervals) : [],
    describe(names: readonly string[]) {
      const data = names.length === 1 ? visible.get(names[0]!) : undefined;
      const columns = (data && describedColumns.get(data)) ?? describeColumns(names.flatMap(schemasOf));
      if (data) describedColumns.set(data, columns);
      return columns;
    },
  };
}

export function createViews(currentState: () => State) {
  let latest: { entryId: string; snapshot: Snapshot } | undefined;

  function snapshot(): Snapshot {
    const state = currentState();
    const { entryId } = state.head;
    if (latest?.entryId !== entryId)
      latest = { entryId, snapshot: snapshotOf(new Map(state.index.visible), schemaOf, lookupsOf(state)) };
    return latest.snapshot;
  }

  function schemaOf(fingerprint: string): SegmentSchema {
    const stored = currentState().schemas.get(fingerprint);
    if (stored === undefined) throw internalError(`The catalog has no schema with the fingerprint ${fingerprint}`);
    return parsedSchema(stored);
  }

  const dataSources = (): string[] => [...currentState().index.visible.keys()].sort();

  const descriptors = (dataSource: string, intervals: readonly Interval[]): SegmentDescriptor[] =>
    snapshot().descriptors(dataSource, intervals);

  function overlapping(dataSource: string, intervals: readonly Interval[]): SegmentDescriptor[] {
    const data = currentState().index.visible.get(dataSource);
    return data ? descriptorsOverlapping(data.timeline, intervals) : [];
  }

  const rules = (dataSource: string): Rule[] => rulesIn(currentState(), dataSource);

  function descriptorsByRules(
    dataSource: string,
    outcome: Exclude<RuleOutcome, "cold">,
    now: number,
  ): SegmentDescriptor[] {
    if (currentState().rules.size === 0) return [];
    const all = [...rules(dataSource), ...rules(DEFAULT_RULES)];
    const outcomeIn = ruleEvaluator(all, now);
    const candidates = overlapping(dataSource, reachesOf(all, outcome, now));
    return candidates.filter(({ interval }) => outcomeIn(interval) === outcome);
  }

  return {
    /** The names of the datasources that have visible rows, sorted. */
    dataSources,
    /** Clipped to the intervals; by start time, then commit order. Empty for an unknown datasource. */
    descriptors,
    /** The same descriptors, not clipped. */
    overlapping,
    schemaOf,
    /** The columns of all the visible segments, merged. */
    columnsOf: (dataSource: string) => mergeColumns(snapshot().schemasOf(dataSource)),
    /** The datasources as they are now. Later commits do not change what it answers. */
    snapshot,
    /** The state as this node last saw it. The next commit changes it, so the caller must not keep it. */
    state: currentState,
    /** Whether the log names this segment, visible or not, and no vacuum has erased it. */
    hasSegment: (id: string) => currentState().segments.has(id),
    /** The rules set for this datasource, or for `_default`. */
    rules,
    /** Every list of rules that is not empty, and that of `_default`. */
    allRules: () =>
      [...new Set([DEFAULT_RULES, ...currentState().rules.keys()])]
        .map((dataSource) => ({ dataSource, rules: rules(dataSource) }))
        .filter((set) => set.rules.length > 0 || set.dataSource === DEFAULT_RULES),
    /** The visible descriptors for which the rules have this outcome at the time `now`. */
    descriptorsByRules,
    /** The segments under load rules with replicas, newest first. */
    hotSegments(now: number, share: Share = () => true) {
      const hot = dataSources().flatMap((dataSource) => {
        const replicasIn = replicasBy([...rules(dataSource), ...rules(DEFAULT_RULES)], now);
        const isShared = ({ segment, interval }: SegmentDescriptor): boolean =>
          share(segment.id, replicasIn(interval)!);
        return descriptorsByRules(dataSource, "hot", now).filter(isShared);
      });
      return [...new Set(hot.sort((a, b) => b.interval.start - a.interval.start).map(({ segment }) => segment))];
    },
  };
}
