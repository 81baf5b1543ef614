import fc from "fast-check";
import { expect, test } from "vitest";
import { deltaOf } from "../../src/catalog/entry-delta.ts";
import { decidePublication, type NewSegment } from "../../src/catalog/publication.ts";
import { applyDelta, emptyState } from "../../src/catalog/state.ts";
import { createViews } from "../../src/catalog/views.ts";
import type { Interval } from "../../src/core/interval.ts";
import type { ColumnType } from "../../src/core/types.ts";
import { schemaWith, segment } from "../support/catalogs.ts";

/** A catalog without a store. */
function inMemory() {
  const state = emptyState("store");
  applyDelta(state, deltaOf(state, { kind: "create", storeId: "store", version: 0, id: "0", parent: null }, "log"));
  function commit(segments: NewSegment[], replace: Interval[] = []) {
    const { version, entryId } = state.head;
    const { change } = decidePublication(state, { dataSource: "events", segments, replace, startedAt: version });
    if (change === null) return;
    applyDelta(
      state,
      deltaOf(state, { ...change, version: version + 1, id: `${version + 1}`, parent: entryId }, "log"),
    );
  }
  return { ...createViews(() => state), commit };
}

const INSTANTS = 24;
const interval = fc
  .uniqueArray(fc.nat(INSTANTS), { minLength: 2, maxLength: 2 })
  .map((ends) => ({ start: Math.min(...ends), end: Math.max(...ends) }));
const intervals = fc.array(interval, { maxLength: 3 });
const holds = (list: Interval[], time: number) => list.some(({ start, end }) => start <= time && time < end);

test("the descriptors agree with a model that tracks every instant", () => {
  const steps = fc.array(fc.record({ add: intervals, replace: intervals, ask: intervals }), { maxLength: 12 });
  const property = fc.property(steps, (history) => {
    const catalog = inMemory();
    let model: string[][] = Array.from({ length: INSTANTS }, () => []);
    for (const [step, { add, replace, ask }] of history.entries()) {
      const added = add.map(({ start, end }, i) => segment(`${100 + step}.${i}`, start, end));
      catalog.commit(added, replace);
      model = model.map((ids, time) => [
        ...(holds(replace, time) ? [] : ids),
        ...added.filter((one) => holds([one.interval], time)).map(({ id }) => id),
      ]);
      const descriptors = catalog.descriptors("events", ask);
      const idsAt = (time: number) => descriptors.filter((p) => holds([p.interval], time)).map((p) => p.segment.id);
      expect(model.map((_, time) => idsAt(time).sort())).toEqual(model.map((ids, t) => (holds(ask, t) ? ids : [])));
      const order = descriptors.map((descriptor) => `${100 + descriptor.interval.start} ${descriptor.segment.id}`);
      expect(order).toEqual(order.toSorted());
    }
  });
  fc.assert(property, { seed: 7, numRuns: 150 });
});

test("a tree of many levels agrees with a list, and a snapshot outlasts later commits", () => {
  const random = fc.sample(fc.nat(5000), { seed: 3, numRuns: 4000 });
  const catalog = inMemory();
  let list: { id: string; start: number; end: number }[] = [];
  const kept = [];
  for (let step = 0; step < 40; step++) {
    const starts = random.slice(step * 100, step * 100 + 100);
    const added = starts.map((start, i) => ({ id: String(10_000 + step * 100 + i), start, end: start + 1 }));
    const replace = step % 3 === 2 ? [{ start: starts[0]!, end: starts[0]! + 700 }] : [];
    catalog.commit(
      added.map(({ id, start, end }) => segment(id, start, end)),
      replace,
    );
    list = [...list.filter(({ start }) => !holds(replace, start)), ...added];
    kept.push({ snapshot: catalog.snapshot(), list });
  }
  expect(list.length).toBeGreaterThan(32 * 32);
  for (const { snapshot, list: then } of kept) {
    const want = then.filter(({ start }) => start >= 1000 && start < 4000).sort((a, b) => a.start - b.start);
    const found = snapshot.descriptors("events", [{ start: 1000, end: 4000 }]);
    expect(found.map((descriptor) => descriptor.segment.id)).toEqual(want.map(({ id }) => id));
    expect(snapshot.rowCount("events")).toBe(2 * then.length);
  }
});

const withColumn = (type: ColumnType, multiValue = false) => schemaWith([{ name: "x", type, multiValue }]);

test.each<{ older: ColumnType; newer: ColumnType; want: ColumnType }>([
  { older: "LONG", newer: "FLOAT", want: "DOUBLE" },
  { older: "STRING", newer: "DOUBLE", want: "STRING" },
  { older: "ARRAY<LONG>", newer: "STRING", want: "ARRAY<STRING>" },
  { older: "COMPLEX<json>", newer: "ARRAY<LONG>", want: "COMPLEX<json>" },
  { older: "COMPLEX<hyperUnique>", newer: "COMPLEX<thetaSketch>", want: "COMPLEX<thetaSketch>" },
])("$older followed by $newer is $want", ({ older, newer, want }) => {
  const catalog = inMemory();
  catalog.commit([segment("a", 0, 1, withColumn(older)), segment("b", 1, 2, withColumn(newer))]);
  expect(catalog.columnsOf("events")).toEqual([{ name: "x", type: want, multiValue: false }]);
});

test("a string is multi-valued if it is in any segment", () => {
  const catalog = inMemory();
  catalog.commit([segment("a", 0, 1, withColumn("STRING", true)), segment("b", 1, 2, withColumn("LONG"))]);
  expect(catalog.columnsOf("events")).toEqual([{ name: "x", type: "STRING", multiValue: true }]);
});

test("columns are ordered from the latest interval back, and leave with their last segment", () => {
  const named = (...names: string[]) => schemaWith(names.map((name) => ({ name, type: "LONG", multiValue: false })));
  const catalog = inMemory();
  const names = () => catalog.columnsOf("events").map(({ name }) => name);
  catalog.commit([segment("late", 5, 6, named("c", "a"))]);
  catalog.commit([segment("early", 0, 1, named("a", "b", "c")), segment("appended", 5, 6, named("d", "c"))]);
  expect(names()).toEqual(["c", "a", "d", "b"]);
  catalog.commit([], [{ start: 5, end: 6 }]);
  expect(names()).toEqual(["a", "b", "c"]);
});
