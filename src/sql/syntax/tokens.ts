// SQL text as tokens.
import { matchAt } from "../../expression/tokens.ts";
import { errorAt, quoted, type Position } from "../errors.ts";

/** `keyword` is what the grammar matches: a word in upper case, a symbol, or "" for any other token. */
export type Token = {
  kind: "word" | "identifier" | "string" | "number" | "symbol" | "end";
  text: string;
  keyword: string;
  at: Position;
};

const BLANK = /\s+|(?:--|\/\/)[^\n]*/y;
const NUMBER = /(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?/y;
const PLAIN_TOKENS = [
  ["word", /[\p{L}_$][\p{L}\p{M}\p{N}_$]*/uy],
  ["symbol", /<>|!=|<=|>=|\|\||::|=>|[-+*/%=<>(),.;:?[\]]/y],
] as const;
const OPENING_QUOTE = /(?:[uU]&)?['"]|[nN]'/y;

/** The escapes of `U&'…'`: `\XXXX`, `\+XXXXXX` and `\\`. */
function unescapeUnicode(body: string, at: Position): string {
  return body.replace(
    /\\(?:\\|([\da-f]{4})|\+(0[\da-f]{5}|10[\da-f]{4}))?/gi,
    (escape, short?: string, long?: string) => {
      if (escape === "\\") throw errorAt(at, "a backslash in a Unicode string must begin \\XXXX, \\+XXXXXX or \\\\");
      return escape === "\\\\" ? "\\" : String.fromCodePoint(parseInt(short ?? long!, 16));
    },
  );
}

type Scanned = { token?: Token; end: number };

function scanQuoted(source: string, start: number, opening: string, at: Position): Scanned {
  const quote = opening.at(-1)!;
  const kind = quote === "'" ? "string" : "identifier";
  let close = source.indexOf(quote, start + opening.length);
  while (close >= 0 && source[close + 1] === quote) close = source.indexOf(quote, close + 2);
  if (close < 0) throw errorAt(at, `this ${kind} has no closing ${quote}`);
  const body = source.slice(start + opening.length, close).replaceAll(quote + quote, quote);
  const text = opening.includes("&") ? unescapeUnicode(body, at) : body;
  return { token: { kind, text, keyword: "", at }, end: close + 1 };
}

function scan(source: string, start: number, at: Position): Scanned {
  // A long list is little but commas and numbers, so they are tried first.
  if (source[start] === ",") return { token: { kind: "symbol", text: ",", keyword: ",", at }, end: start + 1 };
  const digits = matchAt(NUMBER, source, start);
  if (digits) return { token: { kind: "number", text: digits, keyword: "", at }, end: start + digits.length };
  const blank = matchAt(BLANK, source, start);
  if (blank) return { end: start + blank.length };
  if (source.startsWith("/*", start)) {
    const close = source.indexOf("*/", start + 2);
    if (close < 0) throw errorAt(at, "this comment has no closing */");
    return { end: close + 2 };
  }
  const opening = matchAt(OPENING_QUOTE, source, start);
  if (opening) return scanQuoted(source, start, opening, at);
  for (const [kind, pattern] of PLAIN_TOKENS) {
    const text = matchAt(pattern, source, start);
    if (text) return { token: { kind, text, keyword: text.toUpperCase(), at }, end: start + text.length };
  }
  const hint = source[start] === "`" ? "; names are quoted with double quotes" : "";
  throw errorAt(at, `unexpected character ${quoted(String.fromCodePoint(source.codePointAt(start)!))}${hint}`);
}

/** Ends with the `end` token, over and over. Tokens are made on demand, since a long list has millions. */
export function* tokenize(source: string): Generator<Token, never> {
  let [offset, line, lineStart] = [0, 1, 0];
  const position = (): Position => ({ line, column: offset - lineStart + 1 });
  while (offset < source.length) {
    const { token, end } = scan(source, offset, position());
    if (token) yield token;
    for (; offset < end; offset++) if (source[offset] === "\n") [line, lineStart] = [line + 1, offset + 1];
  }
  for (;;) yield { kind: "end", text: "", keyword: "", at: position() };
}
