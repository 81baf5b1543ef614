// Each input row becomes the state of each metric over that row alone. Rollup then only has to combine states.
import { columnOfValues, type BatchColumn } from "../../core/batch.ts";
import { isNumericType, type ColumnType } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { nullColumn } from "../../engine/batches.ts";
import { exprColumns } from "../../expression/ast.ts";
import { bindAggregator, kernelOperation, stateType, type Aggregator } from "../../expression/aggregators/index.ts";
import { NULL, type InputRecord } from "../input/record.ts";
import { writerOfType } from "./dimension-writers.ts";
import { fitValue } from "./fit.ts";
import { subcolumnName, SubcolumnBuilders } from "./subcolumns.ts";
import { asAuto, asPlain, compilePerType, type FieldView } from "./row-types.ts";
import { compileRowFilter } from "./transforms.ts";

/** Roughly what a byte array costs before its content, which is held once as bytes and twice over as hexadecimal. */
const OBJECT_BYTES = 200;

export type MetricColumn = {
  name: string;
  /** Returns the bytes that the state takes beyond a number's. Throws if the input does not fit. */
  write(row: number): number;
  unset(row: number): void;
  /** Hands over the column, and starts again from row 0. */
  finish(rows: number): BatchColumn;
};

/** The type that an aggregator such as `longSum` or `floatLast` reads its value as. */
function valueType({ type }: Aggregator): "LONG" | "FLOAT" | "DOUBLE" | undefined {
  return (["LONG", "FLOAT", "DOUBLE"] as const).find((numeric) => type.startsWith(numeric.toLowerCase()));
}

type StateFields = ReadonlyMap<string, ColumnType>;

const asState =
  (type: ColumnType): FieldView["view"] =>
  (value) => ({ type, multiValue: false, value });

function inputViews(metric: Aggregator, record: InputRecord, states?: StateFields): FieldView[] {
  const type = valueType(metric);
  return metric.inputs.flatMap((input, i): FieldView[] => {
    if (input.kind !== "column") return exprColumns(input).map((name) => ({ field: record.field(name), view: asAuto }));
    if (states?.has(input.name)) return [{ field: record.field(input.name), view: asState(states.get(input.name)!) }];
    const view = type && i === 0 ? (value: Value) => asAuto(fitValue(value, type)) : asPlain;
    return [{ field: record.field(input.name), view }];
  });
}

function stateOfRow(metric: Aggregator, record: InputRecord, states?: StateFields): () => Value {
  const unfiltered = { ...metric, filter: null };
  const matches = metric.filter && compileRowFilter(metric.filter, record);
  const accumulator = compilePerType(inputViews(metric, record, states), (resolve) =>
    bindAggregator(unfiltered, resolve),
  );
  const noRows = kernelOperation(metric)?.op === "count" ? 0n : null;
  return () => {
    if (matches && !matches()) return noRows;
    const bound = accumulator();
    return bound.state(bound.add(bound.start()));
  };
}

function numberWriter(metric: Aggregator, record: InputRecord, subcolumns: SubcolumnBuilders): (row: number) => void {
  const operation = metric.filter ? undefined : kernelOperation(metric);
  const [input] = metric.inputs;
  if (operation?.op === "count") return (row) => subcolumns.long.setInteger(row, 1);
  if (operation && input?.kind === "column") {
    const field = record.field(input.name);
    const write = writerOfType(valueType(metric) ?? operation.type);
    return (row) => field.kind > NULL && write(subcolumns, row, field);
  }
  const state = stateOfRow(metric, record);
  return (row) => subcolumns.setValue(row, state());
}

export function metricColumn(metric: Aggregator, record: InputRecord, stateFields: StateFields): MetricColumn {
  const { name } = metric;
  const schema = { name: subcolumnName("metric", name), type: stateType(metric), multiValue: false };
  if (isNumericType(schema.type)) {
    const subcolumns = new SubcolumnBuilders();
    const write = numberWriter(metric, record, subcolumns);
    return {
      name,
      write(row) {
        write(row);
        return 0;
      },
      unset: (row) => subcolumns.unset(row),
      finish(rows) {
        const [subcolumn] = subcolumns.finish(name, rows);
        return subcolumn ? { ...schema, data: subcolumn.data } : nullColumn(schema, rows);
      },
    };
  }
  const state = stateOfRow(metric, record, stateFields);
  const states: Value[] = [];
  return {
    name,
    write: (row) => OBJECT_BYTES + 3 * (((states[row] = state()) as Uint8Array | null)?.length ?? 0),
    unset: (row) => void states.splice(row),
    finish: () => columnOfValues(schema, states.splice(0)),
  };
}
