// Finds the tables and columns that names refer to.
import { invalidInput } from "../../core/errors.ts";
import { suggestion } from "../../core/validation.ts";
import type { Expr } from "../../expression/ast.ts";
import { errorAt, quoted } from "../errors.ts";
import type { SqlEnvironment, SqlTable } from "../plan-types.ts";
import type { Expression, Name } from "../syntax/ast.ts";
import type { Output } from "./relation.ts";

export type ColumnReference = Expression<"name" | "expanded">;

export const DEFAULT_SCHEMA = "druid";
export const LOOKUP_SCHEMA = "lookup";

export type FoundTable = { schema: string; name: string; table: SqlTable };

/** `others` are the names that WITH has given, for suggestions. */
export function findTable(parts: Name[], environment: SqlEnvironment, others: string[]): FoundTable {
  // Every schema is in the catalog `druid`.
  const path = parts.length === 3 && parts[0]!.text === DEFAULT_SCHEMA ? parts.slice(1) : parts;
  const { text, at } = path.at(-1)!;
  if (path.length > 2)
    throw errorAt(parts[0]!.at, `table ${quoted(parts.map((part) => part.text).join("."))} not found`);
  const schema = path.length === 2 ? path[0]!.text : DEFAULT_SCHEMA;
  const table = environment.findTable(schema, text);
  if (table) return { schema, name: text, table };
  if (!environment.schemas.includes(schema))
    throw errorAt(path[0]!.at, `schema ${quoted(schema)} not found${suggestion(schema, environment.schemas)}`);
  throw errorAt(
    at,
    `table ${quoted(text)} not found${suggestion(text, [...others, ...environment.tableNames(schema)])}`,
  );
}

/** Whether these are the last parts of the name of the column's table. */
const isIn = ({ table = [], isHidden }: Output, parts: string[]): boolean =>
  parts.length === 0 ? !isHidden : parts.every((part, i) => part === table.at(i - parts.length));

/** The columns of a FROM clause. */
export class Columns {
  readonly outputs: Output[];
  readonly #byName = new Map<string, Output[]>();

  constructor(outputs: Output[]) {
    this.outputs = outputs;
    for (const output of outputs)
      (this.#byName.get(output.name) ?? this.#byName.set(output.name, []).get(output.name)!).push(output);
  }

  /** The positions of the columns that `table.*` stands for. */
  positionsIn(table: string[]): number[] {
    const found = this.outputs.flatMap((output, index) => (isIn(output, table) ? index : []));
    if (found.length > 0 || table.length === 0) return found;
    const tables = this.outputs.flatMap((output) => output.table?.at(-1) ?? []);
    throw invalidInput(
      `table ${quoted(table.join("."))} is not in FROM${suggestion(table.at(-1)!, [...new Set(tables)])}`,
    );
  }

  matches(parts: string[]): Output[] {
    return this.#byName.get(parts.at(-1)!)?.filter((output) => isIn(output, parts.slice(0, -1))) ?? [];
  }

  has(reference: ColumnReference): boolean {
    return reference.kind === "expanded" || this.matches(reference.parts).length > 0;
  }

  /** A name that a table of this clause qualifies is never looked for further out. */
  hasTableOf({ parts }: Expression<"name">): boolean {
    return parts.length > 1 && this.outputs.some((output) => isIn(output, parts.slice(0, -1)));
  }

  find(parts: string[], isQuoted = false): Output {
    const [[output, other], name] = [this.matches(parts), parts.at(-1)!];
    if (other) throw invalidInput(`column ${quoted(name)} is ambiguous`);
    if (output) return output;
    const hint = suggestion(
      name,
      this.positionsIn(parts.slice(0, -1)).map((index) => this.outputs[index]!.name),
    );
    throw invalidInput(
      `column ${quoted(name)} not found${isQuoted && parts.length === 1 ? "; text goes in single quotes" : ""}${hint}`,
    );
  }

  get(reference: ColumnReference): Expr {
    return (
      reference.kind === "expanded" ? this.outputs[reference.index]! : this.find(reference.parts, reference.isQuoted)
    ).expr;
  }

  nameOf(reference: ColumnReference): string {
    return reference.kind === "expanded" ? this.outputs[reference.index]!.name : reference.parts.at(-1)!;
  }
}

export function checkUnique(names: readonly Name[], clause: string): void {
  const seen = new Set<string>();
  for (const { text, at } of names) {
    if (seen.has(text)) throw errorAt(at, `${clause} names ${quoted(text)} twice`);
    seen.add(text);
  }
}
