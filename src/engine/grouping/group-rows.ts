// Grouping by the row interpreter: the reference for group-vectors.ts.
import { codecFor, CODECS, columnOfValues } from "../../core/batch.ts";
import { stringifyValue } from "../../core/json.ts";
import { isNumericType, TIME_COLUMN, type ColumnSchema } from "../../core/types.ts";
import type { Selector, Value } from "../../core/values.ts";
import { CursorGranularizer } from "../../cursor/granularizer.ts";
import { heapBudget } from "../../cursor/heap-budget.ts";
import type { Cursor } from "../../cursor/row-cursor.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import { apply1 } from "../../expression/functions/definition.ts";
import type { Grouping, Groups } from "./grouping.ts";
import { metered } from "./heap-states.ts";
import { stateSchema } from "./states.ts";

type Key = { schema: ColumnSchema; get: () => Value; toText: (value: Value) => string };

function keyOf(name: string, selector: Selector): Key {
  const { type, multiValue, get } = selector;
  // Zero is added to a double so that -0 joins the group of 0.
  const normalized = type === "FLOAT" || type === "DOUBLE" ? apply1(get, (value) => (value as number) + 0) : get;
  const toText = isNumericType(type) ? stringifyValue : CODECS[codecFor(selector)].encode;
  return { schema: { name, type: type ?? "STRING", multiValue }, get: normalized, toText };
}

export function groupRows(cursor: Cursor, grouping: Grouping, control: CursorControl): Groups {
  const keys = grouping.keys.map((name) => keyOf(name, cursor.columnSelector(name)));
  if (grouping.buckets) {
    const bucket = new CursorGranularizer(grouping.buckets.granularity).rowBuckets(cursor);
    keys.unshift(keyOf(TIME_COLUMN, { type: "LONG", multiValue: false, get: () => BigInt(bucket()) }));
  }
  const accumulators = grouping.aggregators.map((aggregator) => metered(aggregator, cursor.columnSelector, control));
  const heapBytes = (): number => accumulators.reduce((sum, { totalBytes }) => sum + totalBytes(), 0);

  const groups = new Map<string, { values: Value[]; states: unknown[] }>();
  const keep = heapBudget();
  let block = cursor.block();
  for (; !cursor.isDone(); cursor.advance()) {
    if (cursor.block() !== block && grouping.isFull(groups.size, cursor.block(), heapBytes())) break;
    block = cursor.block();
    const values = keys.map(({ get }) => get());
    const identity = JSON.stringify(values.map((value, index) => (value === null ? null : keys[index]!.toText(value))));
    if (!groups.has(identity))
      groups.set(keep(identity), { values, states: accumulators.map((accumulator) => accumulator.start()) });
    const { states } = groups.get(identity)!;
    for (const [index, accumulator] of accumulators.entries()) states[index] = accumulator.add(states[index]);
  }

  const rows = [...groups.values()];
  const columns = [
    ...keys.map(({ schema }, index) =>
      columnOfValues(
        schema,
        rows.map(({ values }) => values[index]!),
      ),
    ),
    ...grouping.aggregators.map((aggregator, index) =>
      columnOfValues(
        stateSchema(aggregator),
        rows.map(({ states }) => accumulators[index]!.state(states[index])),
      ),
    ),
  ];
  return {
    batches: rows.length > 0 ? [{ rows: rows.length, columns }] : [],
    resumeAt: cursor.isDone() ? undefined : cursor.block(),
  };
}
