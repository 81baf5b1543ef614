// A function of one column whose dictionary is small. The row interpreter computes it for every entry at the start, and a
// generated loop then looks each row up in that table.
import { ThawError } from "../../core/errors.ts";
import type { ColumnInfo } from "../../core/types.ts";
import type { SelectorFactory, Value } from "../../core/values.ts";
import { FALSE, fixed, i32, load, op, type Access, type Term } from "../../kernels/terms.ts";
import type { StoredVectors, VectorContext } from "../vector-context.ts";
import { closedDictionary } from "./computed-dictionary.ts";
import { entryContext } from "./entry-context.ts";
import { fusedStep } from "./fused.ts";
import { formOf, type Step } from "./step.ts";

/** Interpreting one entry costs about as much as this many rows gain by the table. */
const MIN_ROWS_PER_ENTRY = 2048;

/** Infinity for a column of numbers, or with a dictionary for each block. */
export function dictionarySize({ column: { kind, layout, dictionary } }: StoredVectors): number {
  const hasOne = layout ? layout.kind === "coded" && layout.dictionaries.length === 1 : kind === "coded";
  return hasOne ? dictionary(0).size : Infinity;
}

/** Undefined if the dictionary is too large, or if any entry fails: it may be one that no wanted row has. */
export function valuesOfEntries(
  outer: VectorContext,
  input: StoredVectors,
  bind: (resolve: SelectorFactory) => () => Value,
): Value[] | undefined {
  if (dictionarySize(input) * MIN_ROWS_PER_ENTRY > outer.table.rows) return undefined;
  const { context, forEach } = entryContext(outer, input);
  const [evaluate, values] = [bind(context.rowSelector), [] as Value[]];
  try {
    forEach(() => {
      for (context.row = 0; context.row < context.size; context.row++) values.push(evaluate());
    });
  } catch (error) {
    if (error instanceof ThawError) return undefined;
    throw error;
  }
  return values;
}

type Table = Uint8Array | BigInt64Array | Float64Array;

/** The element of `table` at the row's id. */
export function lookedUp({ arena }: VectorContext, input: StoredVectors, table: Table): Term {
  const access: Access = table instanceof Uint8Array ? "byte" : table instanceof Float64Array ? "f64" : "i64";
  const [start, id] = [arena.copyIn(table), op("i32.wrap_i64", input.terms.value)];
  return load(access, op("i32.add", fixed("i32", start), op("i32.mul", id, i32(table.BYTES_PER_ELEMENT))));
}

/** `values` are the results by entry, of a number or a string. Undefined if a string has no form in UTF-8. */
export function tabulatedStep(
  context: VectorContext,
  input: StoredVectors,
  { type }: ColumnInfo,
  values: Value[],
): Step | undefined {
  const present = values.filter((value) => value !== null);
  const nulls = Uint8Array.from(values, (value) => Number(value === null));
  const isNull = nulls.includes(1) && (input.column.layout?.nullCounts.some(Boolean) !== false || nulls.includes(1, 1));
  const stepOf = (form: Step["form"], table: Table): Step =>
    fusedStep(context, form, [], {
      value: lookedUp(context, input, table),
      isNull: isNull ? lookedUp(context, input, nulls) : FALSE,
      isFallback: FALSE,
    });
  if (formOf(type) === "double") return stepOf("double", Float64Array.from(values, Number));
  if (type === "LONG") {
    const magnitude = present.reduce<number>((most, value) => Math.max(most, Math.abs(Number(value))), 0);
    return {
      ...stepOf(
        "long",
        BigInt64Array.from(values, (value) => (value ?? 0n) as bigint),
      ),
      magnitude,
    };
  }
  if (!present.every((value): value is string => typeof value === "string" && value.isWellFormed())) return undefined;
  const dictionary = closedDictionary(context.arena, present);
  const ids = BigInt64Array.from(values, (value) => (value === null ? 0n : BigInt(dictionary.idOf(value))));
  return { ...stepOf("id", ids), dictionary };
}
