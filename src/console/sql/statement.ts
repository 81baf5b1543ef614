// Which part of the editor's text is run.
import { findQueries } from "../../cli/sql/statements.ts";

/** `start` is where `sql` begins in the text. */
export type Statement = { sql: string; start: number };

/** The selection, or else the statement at the cursor. Between two, the cursor belongs to the one that ended on its line. */
export function statementAt(script: string, { from, to }: { from: number; to: number }): Statement | undefined {
  const selected = script.slice(from, to);
  if (selected.trim() !== "") return { sql: selected, start: from };
  const queries = findQueries(script);
  const begun = queries.findLast(({ start }) => start <= from);
  const isPast = !begun || script.slice(begun.end, from).includes("\n");
  const query = (isPast ? queries.find(({ start }) => start > from) : undefined) ?? begun;
  return query && { sql: script.slice(query.start, query.end - Number(query.isEnded)), start: query.start };
}
