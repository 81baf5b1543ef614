// SQL completion: tables after FROM and JOIN, and elsewhere the statement's aliases and columns, functions and keywords.
import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { findQueries } from "../../cli/sql/statements.ts";
import type { TableColumn } from "../../server/console/data-sources.ts";
import type { Routine } from "../../sql/plan-types.ts";
import { KEYWORDS, quoteName, RESERVED, TYPES } from "./words.ts";

export type Vocabulary = {
  /** A datasource has no `schema`. */
  tables: { schema?: string; name: string; columns: TableColumn[] }[];
  functions: Routine[];
};

/** A comment, a string, a quoted name, a word, or any other character. Each may be unfinished. */
const TOKEN = /--.*|\/\*[^]*?(?:\*\/|$)|'(?:[^']|'')*'?|"(?:[^"]|"")*"?|[\p{L}\p{N}_$]+|\S/gu;

const isName = (token: string): boolean => /^["\p{L}_]/u.test(token);
const unquoted = (token: string): string => (token[0] === '"' ? token.slice(1, -1).replaceAll('""', '"') : token);

function nameOption(name: string, isQuoted: boolean, more: Partial<Completion>, prefix = ""): Completion {
  // What has been typed is matched against the label, its opening quote included.
  const label = isQuoted ? `"${name}` : prefix + name;
  const apply = isQuoted ? `"${name.replaceAll('"', '""')}"` : prefix + quoteName(name);
  return { label, displayLabel: isQuoted ? name : undefined, apply, ...more };
}

type Token = { text: string; from: number };

/** Those of the statement that the cursor is in. */
function tokensAround(script: string, pos: number): Token[] {
  const ends = findQueries(script).flatMap(({ end, isEnded }) => (isEnded ? [end] : []));
  const start = ends.findLast((end) => end <= pos) ?? 0;
  const statement = script.slice(
    start,
    ends.find((end) => end > pos),
  );
  return Array.from(statement.matchAll(TOKEN), ({ 0: text, index }) => ({ text, from: start + index }));
}

/** The names that a statement makes: its columns' aliases, its WITH queries, and the table that each alias stands for. */
function namesIn(tokens: readonly Token[]) {
  const words = tokens.map(({ text }) => text).filter((text) => !/^(--|\/\*)/.test(text));
  const is = (at: number, pattern: RegExp): boolean => pattern.test(words[at] ?? "");
  const nameAt = (at: number): string | undefined =>
    words[at] && isName(words[at]) && !RESERVED.has(words[at].toUpperCase()) ? unquoted(words[at]) : undefined;
  const names = { columns: new Set<string>(), queries: new Set<string>(), tables: new Map<string, string>() };
  for (const at of words.keys()) {
    const name = nameAt(at);
    if (name === undefined) continue;
    if (is(at + 1, /^AS$/i) && is(at + 2, /^\($/)) names.queries.add(name);
    const aliased = is(at - 1, /^AS$/i) ? at - 2 : at - 1;
    const table = nameAt(aliased);
    const before = is(aliased - 1, /^\.$/) ? aliased - 3 : aliased - 1;
    if (table !== undefined && is(before, /^(FROM|JOIN)$/i)) names.tables.set(name, table);
    else if (is(at - 1, /^AS$/i) || is(at - 1, /^\)$/) || table !== undefined) names.columns.add(name);
  }
  return names;
}

export function complete(
  { tables, functions }: Vocabulary,
  { state, pos, explicit }: Pick<CompletionContext, "state" | "pos" | "explicit">,
): CompletionResult | null {
  const tokens = tokensAround(state.doc.toString(), pos);
  const touched = tokens.find(({ text, from }) => from < pos && pos <= from + text.length);
  if (touched && /^('|--|\/\*|\d)/.test(touched.text)) return null;
  const typed = touched && isName(touched.text) ? touched : undefined;
  const from = typed?.from ?? pos;
  const [last, beforeLast] = tokens.filter((token) => token.from < from).reverse();
  const qualifier = last?.text === "." && beforeLast && isName(beforeLast.text) ? unquoted(beforeLast.text) : undefined;
  const wantsTable = /^(FROM|JOIN)$/i.test(last?.text ?? "");
  if (last?.text.toUpperCase() === "AS" && !explicit) return null;
  if (!typed && !explicit && qualifier === undefined && !wantsTable) return null;

  const isQuoted = typed?.text[0] === '"';
  const named = new Set(tokens.filter(({ text }) => isName(text)).map(({ text }) => unquoted(text)));
  const inQuery = tables.filter(({ schema, name }) => named.has(name) && (!schema || named.has(schema)));
  const own = namesIn(tokens.filter((token) => token !== typed));
  const qualified = inQuery.filter(({ name }) => name === (own.tables.get(qualifier ?? "") ?? qualifier));
  const reached = [qualified, inQuery, tables.filter(({ schema }) => !schema)].find((some) => some.length > 0) ?? [];
  const types = new Map(reached.flatMap(({ columns }) => columns.map(({ name, sqlType }) => [name, sqlType])));
  const aliases = qualified.length > 0 ? [] : [...own.columns, ...(qualifier === undefined ? own.tables.keys() : [])];
  const columnOptions = [
    ...aliases
      .filter((name) => !types.has(name))
      .map((name) => nameOption(name, isQuoted, { detail: "alias", boost: 70 })),
    ...Array.from(types, ([name, detail]) => nameOption(name, isQuoted, { type: "property", detail, boost: 50 })),
  ];
  const tableOptions = (wanted: Vocabulary["tables"], isQualified: boolean): Completion[] =>
    wanted.map(({ schema, name }) =>
      nameOption(name, isQuoted, { type: "class", boost: schema ? 0 : 60 }, schema && !isQualified ? `${schema}.` : ""),
    );

  function options(): Completion[] {
    if (qualifier !== undefined) {
      const inSchema = tables.filter(({ schema = "druid" }) => schema === qualifier);
      return inSchema.length > 0 ? tableOptions(inSchema, true) : columnOptions;
    }
    const reachable = tables.filter(({ schema }) => !schema || !isQuoted);
    if (wantsTable)
      return tableOptions([...Array.from(own.queries, (name) => ({ name, columns: [] })), ...reachable], false);
    if (isQuoted) return columnOptions;
    return [
      ...columnOptions,
      ...functions.map(({ name, signatures }) => ({
        label: name,
        apply: `${name}(`,
        type: "function",
        detail: signatures.slice(name.length),
      })),
      ...[...KEYWORDS, ...TYPES].map((label) => ({ label, type: "keyword", boost: 10 })),
    ];
  }
  // A closing quote that is already there is replaced with the rest.
  const to = isQuoted && state.sliceDoc(pos, pos + 1) === '"' ? pos + 1 : pos;
  const replacing = (option: Completion): Completion => ({
    ...option,
    apply: (view, _option, start) => {
      const insert = option.apply as string;
      view.dispatch({ changes: { from: start, to, insert }, selection: { anchor: start + insert.length } });
    },
  });
  return { from, options: to === pos ? options() : options().map(replacing) };
}
