// Queries read a column as the widest type that any segment has for it, so one new segment can change how all the
// others read: 64-bit ids merge as doubles, and 10 sorts before 9 as text. A job that would do that is refused.
import type { Catalog } from "../../catalog/index.ts";
import { without } from "../../catalog/intervals.ts";
import type { DataChange } from "../../catalog/log-format.ts";
import type { Decision } from "../../catalog/publication.ts";
import { mergeColumns, typedColumns, type SegmentSchema } from "../../catalog/schemas.ts";
import type { SegmentRecord } from "../../catalog/segments.ts";
import { sketchHashesOf } from "../../catalog/sketch-hashes.ts";
import { historiesOf, isVisible, type State } from "../../catalog/state.ts";
import { schemasNewestFirst } from "../../catalog/timeline.ts";
import { parsedSchema } from "../../catalog/views.ts";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { elementType, isArrayType, JSON_TYPE, type ColumnSchema } from "../../core/types.ts";
import { atField } from "../../core/validation.ts";
import type { Value } from "../../core/values.ts";
import { commonHash, type SketchHash } from "../../expression/sketches/hash.ts";
import { readEntries } from "../../segment/read-blocks.ts";
import { entryValue } from "../../segment/read-dictionary.ts";
import { decodeFile, decodeHeader } from "../../segment/read.ts";
import { mapConcurrently } from "../../storage/deep/concurrently.ts";
import { withStorage, type DeepStorage } from "../../storage/deep/index.ts";
import type { DeepStorageConfig } from "../../storage/deep/types.ts";
import { isExactDouble } from "../rows/fit.ts";
import { subcolumnName } from "../rows/subcolumns.ts";
import type { IngestSpec } from "../spec.ts";
import type { ParsedInput } from "./findings.ts";

export type Widening = { dataSource: string; segment: SegmentRecord; from: ColumnSchema; to: ColumnSchema };
type Columns = Map<string, ColumnSchema>;

const CONCURRENT_READS = 16;
const WIDEST_EXACT_LONG = 2n ** 53n;

const typeName = ({ type, sqlType }: ColumnSchema): string => sqlType ?? type;

/** A date reads the same as a timestamp, and an array as JSON. */
const mayChangeValues = ({ from, to }: Pick<Widening, "from" | "to">): boolean =>
  typeName(from) !== typeName(to) && !to.sqlType && !(isArrayType(from.type) && to.type === JSON_TYPE);

/** An empty array fits any array type, and small longs fit doubles. */
const arraySurvives = (array: Value[], { to }: Widening): boolean =>
  array.every(
    (item) => item === null || (typeof item === "bigint" && elementType(to.type) === "DOUBLE" && isExactDouble(item)),
  );

/** Goes by the header's null counts and bounds, and for arrays by the dictionary. */
async function changesValues(storage: DeepStorage, widening: Widening) {
  const { from, to } = widening;
  const { key, headerBytes } = widening.segment;
  const label = storage.describe(key);
  const header = decodeHeader(await storage.readRange(key, { start: 0, end: headerBytes }), label);
  const { rows, columns } = header.tables[0]!;
  const { layout } = columns.find(({ name, path }) => name === from.name && path === null)!;
  if (layout.nullCounts.reduce((sum, count) => sum + count, 0) === rows) return false;
  if (layout.kind === "long" && typeName(from) === "LONG" && to.type === "DOUBLE")
    return layout.min.some((min) => min < -WIDEST_EXACT_LONG) || layout.max.some((max) => max > WIDEST_EXACT_LONG);
  if (layout.kind !== "coded" || !isArrayType(from.type)) return true;
  for (const { firstFile, pageStarts } of layout.dictionaries)
    for (let page = 0; page + 1 < pageStarts.length; page++) {
      const file = firstFile + page;
      const stored = await storage.readRange(key, {
        start: header.fileOffsets[file]!,
        end: header.fileOffsets[file + 1]!,
      });
      const entries = readEntries(decodeFile(header, file, stored, label));
      const dictionary = { codec: layout.codec, pageStarts, page: () => entries };
      for (let id = pageStarts[page]!; id < pageStarts[page + 1]!; id++)
        if (!arraySurvives((entryValue(dictionary, id) ?? []) as Value[], widening)) return true;
    }
  return false;
}

function refusal({ from, to, dataSource }: Widening): Error {
  const effect =
    from.type === "LONG" && to.type === "DOUBLE" && !from.sqlType
      ? "round its longs beyond 2^53"
      : "change its stored values";
  return new ThawError(
    "invalidInput",
    `this would turn column ${JSON.stringify(from.name)} of ${dataSource} from ${typeName(from)} into ${typeName(to)}, ` +
      `and so ${effect}; load it as ${typeName(from)} or under another name, replace all of the datasource, or set allowTypeChanges`,
    { details: { widens: from.name } },
  );
}

/** Throws if the job's own longs would be rounded once the datasource has the `merged` columns. */
export function requireExactInput(
  { dimensions }: IngestSpec,
  { wideSubcolumns, subcolumns }: ParsedInput,
  merged: Columns,
) {
  const guessed = dimensions.declared.filter(({ kind }) => kind === "guessed" || kind === "undecided");
  for (const { name, type } of merged.values()) {
    const isWide = wideSubcolumns.has(subcolumnName("long", name)) || wideSubcolumns.has(subcolumnName("metric", name));
    const hasFractions =
      type !== "STRING" && subcolumns.has(subcolumnName("double", name)) && guessed.some((one) => one.name === name);
    if (isWide && (type === "DOUBLE" || hasFractions))
      throw invalidInput(
        `column ${JSON.stringify(name)} would hold both doubles and longs beyond 2^53, which a double would round; ` +
          "correct the input, or give the column the type string, or double to accept the rounding",
      );
  }
}

type Check = {
  allowTypeChanges: boolean;
  dryRun?: boolean;
  /** Checks the segments that the change adds, in place of reading them from deep storage. */
  checkAdded?: (merged: Columns) => void;
};

type Addition = Pick<DataChange, "dataSource" | "schemas" | "segments" | "add" | "remove">;

/** Segments and the fingerprints of their schemas. The segments are listed only if a column widens. */
type SegmentSet = { fingerprints: string[]; list: () => SegmentRecord[] };

const setOf = (segments: SegmentRecord[]): SegmentSet => ({
  fingerprints: [...new Set(segments.map(({ schema }) => schema))],
  list: () => segments,
});

/** The segments that stay visible. For an append this costs the same however many they are. */
function keptSegments(state: State, { dataSource, remove }: Addition): SegmentSet {
  const removed = groupBy(remove, ({ segment }) => segment);
  const list = (): SegmentRecord[] =>
    historiesOf(state, dataSource)
      .filter(({ record, spans }) => without(spans.filter(isVisible), removed.get(record.id) ?? []).length > 0)
      .map(({ record }) => record);
  if (remove.length > 0) return setOf(list());
  return { fingerprints: schemasNewestFirst(state.index.visible.get(dataSource)?.timeline), list };
}

/** Throws if a column would have sketches that cannot be merged, which would fail every query across them. */
function requireOneHash(dataSource: string, schemas: SegmentSchema[]): void {
  const hashes = new Map<string, SketchHash>();
  for (const { name, hash } of schemas.flatMap(sketchHashesOf)) {
    const where = `column ${JSON.stringify(name)} of ${dataSource}`;
    hashes.set(
      name,
      atField(where, () => commonHash(hashes.get(name) ?? null, hash)),
    );
  }
}

/** Each column of a segment that would be read as another type after the change. */
function wideningsIn(state: State, change: Addition, checkAdded: Check["checkAdded"]): Widening[] {
  const { dataSource } = change;
  const kept = keptSegments(state, change);
  const restored = change.add.flatMap(({ segment }) => state.segments.get(segment)?.record ?? []);
  const added = setOf([...change.segments, ...restored]);
  const schemaOf = (id: string): SegmentSchema =>
    parsedSchema(state.schemas.get(id) ?? change.schemas.find(({ fingerprint }) => fingerprint === id)!);
  const columnsOf = (fingerprints: string[]): Columns =>
    new Map(mergeColumns(fingerprints.map(schemaOf)).map((column) => [column.name, column]));
  const all = [...added.fingerprints, ...kept.fingerprints];
  requireOneHash(dataSource, all.map(schemaOf));
  const after = columnsOf(all);
  checkAdded?.(after);
  return (checkAdded ? [kept] : [kept, added]).flatMap(({ fingerprints, list }) => {
    const widened = [...columnsOf(fingerprints).values()]
      .map((from) => ({ from, to: after.get(from.name)! }))
      .filter(mayChangeValues);
    return widened.flatMap((types) =>
      list()
        .filter(({ schema }) => typedColumns(schemaOf(schema)).some(({ name }) => name === types.from.name))
        .map((segment) => ({ dataSource, segment, ...types })),
    );
  });
}

export type WideningCheck = ReturnType<typeof wideningCheck>;

/**
 * A decision cannot wait for I/O, so one with `unchecked` widenings must commit nothing. `verify` then reads their
 * segments, and the decision is made again on the latest state.
 */
export function wideningCheck(deepStorage: DeepStorageConfig, checkAdded: Check["checkAdded"]) {
  const checked = new Set<string>();
  const keyOf = ({ segment, from, to }: Widening): string => JSON.stringify([segment.id, from, to]);
  return {
    unchecked: (state: State, change: Addition): Widening[] =>
      wideningsIn(state, change, checkAdded).filter((widening) => !checked.has(keyOf(widening))),
    /** Throws if a widening would change stored values. The error's details name the column. */
    verify: (widenings: readonly Widening[]): Promise<unknown> =>
      withStorage(deepStorage, (storage) =>
        mapConcurrently(widenings, CONCURRENT_READS, async (widening) => {
          if (await changesValues(storage, widening)) throw refusal(widening);
          checked.add(keyOf(widening));
        }),
      ),
  };
}

/** `catalog.amend`, refusing a change that would alter how stored values read. */
export async function amendKeepingValues<T>(
  { catalog, deepStorage }: { catalog: Catalog; deepStorage: DeepStorageConfig },
  decide: (state: State) => Decision<T>,
  { allowTypeChanges, dryRun = false, checkAdded }: Check,
): Promise<{ version: number | null; result: T }> {
  const check = wideningCheck(deepStorage, checkAdded);
  for (;;) {
    let unchecked: Widening[] = [];
    const amended = await catalog.amend(
      (state) => {
        const { change, result } = decide(state);
        unchecked = change && "add" in change && !allowTypeChanges ? check.unchecked(state, change) : [];
        return { change: unchecked.length > 0 ? null : change, result };
      },
      { dryRun },
    );
    if (unchecked.length === 0) return amended;
    await check.verify(unchecked);
  }
}
