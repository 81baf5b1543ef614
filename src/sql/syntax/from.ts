// The grammar of FROM: tables, table functions and joins.
import { errorAt, unsupportedAt } from "../errors.ts";
import { checkNesting } from "../limits.ts";
import type { Alias, From, Name } from "./ast.ts";
import { parseTableFunction } from "./external.ts";
import { Parser } from "./parser.ts";
import { parsePivot, seesPivot } from "./pivots.ts";
import { seesQualify } from "./windows.ts";

export const parseColumnNames = (parser: Parser): Alias["columns"] =>
  parser.sees("(") ? parser.parenthesized(() => parser.list(() => parser.name("a column"))) : null;

/** Joins of other dialects, and what to write for each. Read as an alias, the word would silently give an inner join. */
const FOREIGN_JOINS = {
  SEMI: "WHERE EXISTS (…)",
  ANTI: "WHERE NOT EXISTS (…)",
  ASOF: "JOIN LATERAL (… ORDER BY … LIMIT 1)",
};

function refuseForeignJoin(parser: Parser): void {
  for (const [word, instead] of Object.entries(FOREIGN_JOINS))
    if (parser.sees(word, "JOIN") || (word === "ASOF" && parser.sees(word, "LEFT", "JOIN")))
      throw errorAt(parser.at, `there is no ${word} JOIN; use ${instead}`);
}

function parseAlias(parser: Parser): Alias | null {
  refuseForeignJoin(parser);
  if (seesPivot(parser) || seesQualify(parser) || (!parser.accept("AS") && !parser.seesName())) return null;
  return { name: parser.name("an alias"), columns: parseColumnNames(parser) };
}

function parseAppend(parser: Parser): Name[] {
  parser.expect("APPEND");
  const table = (): Name => {
    if (parser.peek().kind !== "string") throw parser.unexpected("a table's name in single quotes");
    return parser.next();
  };
  return parser.parenthesized(() => parser.list(table));
}

function parseTable(parser: Parser): From {
  const table = parsePlainTable(parser);
  return seesPivot(parser) ? parsePivot(parser, table, parseAlias) : table;
}

/** Whether the parenthesis that comes next holds a query, and not a join: `((SELECT 1) a JOIN b ON …)` is a join. */
function holdsQuery(parser: Parser, ahead = 1): boolean {
  const { keyword } = parser.peek(ahead);
  if (keyword !== "(") return ["SELECT", "WITH", "VALUES"].includes(keyword);
  let after = ahead + 1;
  for (let open = 1; open > 0 && parser.peek(after).kind !== "end"; after++)
    open += Number(parser.peek(after).keyword === "(") - Number(parser.peek(after).keyword === ")");
  const next = parser.peek(after).keyword;
  return next === ")"
    ? parser.nested(() => holdsQuery(parser, ahead + 1))
    : ["UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"].includes(next);
}

function parsePlainTable(parser: Parser): From {
  const { at } = parser;
  const isLateral = parser.accept("LATERAL");
  if (parser.sees("TABLE", "(", "APPEND") && parser.accept("TABLE"))
    return { kind: "append", at, tables: parser.parenthesized(() => parseAppend(parser)), alias: parseAlias(parser) };
  if (parser.sees("TABLE", "("))
    return { kind: "external", at, call: parseTableFunction(parser), alias: parseAlias(parser) };
  if (parser.sees("UNNEST", "(") && parser.accept("UNNEST")) {
    const [array, other] = parser.parenthesized(() => parser.expressions());
    if (other) throw unsupportedAt(other.at, "UNNEST of several arrays");
    return {
      kind: "unnest",
      at,
      array: array!,
      hasOrdinal: parser.accept("WITH", "ORDINALITY"),
      alias: parseAlias(parser),
    };
  }
  if (parser.sees("("))
    return holdsQuery(parser)
      ? { kind: "query", at, query: parser.parenthesized(() => parser.query()), isLateral, alias: parseAlias(parser) }
      : parser.parenthesized(() => parseFrom(parser));
  const parts = [parser.name("a table")];
  while (parser.accept(".")) parts.push(parser.anyName("a table"));
  return { kind: "table", at, parts, alias: parseAlias(parser) };
}

const JOIN_TYPES = { INNER: "inner", CROSS: "inner", LEFT: "left", RIGHT: "right", FULL: "full" } as const;

/** The join of `left` with the table that follows, if one does. */
function parseJoin(parser: Parser, left: From): From | undefined {
  const { at } = parser;
  if (parser.accept(","))
    return { kind: "join", at, type: "inner", left, right: parseTable(parser), on: null, using: null };
  const isNatural = parser.accept("NATURAL");
  const word = parser.acceptOneOf("INNER", "CROSS", "LEFT", "RIGHT", "FULL");
  refuseForeignJoin(parser);
  if (!isNatural && !word && !parser.sees("JOIN")) return undefined;
  parser.accept("OUTER");
  parser.expect("JOIN");
  const join = {
    kind: "join",
    at,
    type: JOIN_TYPES[word ?? "INNER"],
    left,
    right: parseTable(parser),
    on: null,
    using: null,
  } as const;
  if (isNatural) return { ...join, using: "natural" };
  if (word === "CROSS") return join;
  if (parser.accept("USING"))
    return { ...join, using: parser.parenthesized(() => parser.list(() => parser.name("a column"))) };
  if (!parser.accept("ON")) throw parser.unexpected("ON or USING");
  return { ...join, on: parser.expression() };
}

export function parseFrom(parser: Parser): From {
  let from = parseTable(parser);
  for (let depth = 1, join = parseJoin(parser, from); join; join = parseJoin(parser, from)) {
    checkNesting(depth++, join.at);
    from = join;
  }
  return from;
}
