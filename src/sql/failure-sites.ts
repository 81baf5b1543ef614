// Stages know nothing of the statement's text, so an error that a row causes is traced back to it afterwards.
import { ThawError } from "../core/errors.ts";
import { isInteger } from "../core/logical-types.ts";
import { valueOf, type Expr } from "../expression/ast.ts";
import { errorAt, type Position } from "./errors.ts";

const DIVISION_BY_ZERO = "division by zero";
const DIVISIONS = ["/", "%", "div"];
const MAX_PLACES_SHOWN = 4;

/** How the message begins if the call fails: a native function's errors start with its name. */
function causeOf({ name, args, type }: Expr<"call">): string | undefined {
  if (!DIVISIONS.includes(name)) return name;
  return isInteger(type) && Number(valueOf(args[1]) ?? 0) === 0 ? DIVISION_BY_ZERO : undefined;
}

export class FailureSites {
  readonly #places = new Map<string, Set<Position>>();

  add(expr: Expr, at: Position): void {
    const cause = expr.kind === "call" ? causeOf(expr) : undefined;
    if (cause !== undefined) this.addCause(cause, at);
  }

  /** `cause` is the error's message, up to its first colon. */
  addCause(cause: string, at: Position): void {
    this.#places.set(cause, (this.#places.get(cause) ?? new Set<Position>()).add(at));
  }

  /** Where several calls could have failed so, the message names the others too. */
  locate(error: unknown): unknown {
    if (!(error instanceof ThawError) || "line" in error.details) return error;
    const places = [...(this.#places.get(error.message.split(":")[0]!) ?? [])];
    const [first, ...others] = places.sort((a, b) => a.line - b.line || a.column - b.column);
    if (!first) return error;
    const shown = others.map(({ line, column }, i) => (i < MAX_PLACES_SHOWN ? `line ${line}, column ${column}` : "…"));
    const elsewhere = others.length > 0 ? ` (or at ${shown.slice(0, MAX_PLACES_SHOWN + 1).join("; ")})` : "";
    return errorAt(first, error.message + elsewhere, error.code);
  }
}
