import { invalidInput, type ThawError } from "../core/errors.ts";

export type Token = {
  kind: "name" | "quotedName" | "string" | "long" | "double" | "null" | "arrayType" | "symbol" | "end";
  /** Without quotes, and with escapes resolved. */
  text: string;
  start: number;
};

const SPACE = /[ \t\r\n]*/y;

/** The first that matches wins. */
const UNQUOTED: [Token["kind"], RegExp][] = [
  ["arrayType", /(?:<(?:LONG|DOUBLE|STRING)>|ARRAY<[\w<>]{1,100}>)(?=\s*\[)/y],
  ["double", /\d+(?:\.\d*(?:[eE][+-]?\d+)?|[eE][+-]?\d+)|(?:NaN|Infinity)(?![\w$])/y],
  ["long", /\d+/y],
  ["null", /null(?![\w$])/y],
  ["name", /[A-Za-z_$][\w$]*/y],
  ["symbol", /->|[<>=!]=|&&|\|\||[-+*/%^!<>()[\],]/y],
];

const ESCAPES = new Map(
  Object.entries({ "'": "'", '"': '"', "\\": "\\", "/": "/", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" }),
);

export const syntaxError = (offset: number, problem: string): ThawError =>
  invalidInput(`invalid expression at position ${offset + 1}: ${problem}`);

export function matchAt(pattern: RegExp, source: string, offset: number): string | undefined {
  pattern.lastIndex = offset;
  return pattern.test(source) ? source.slice(offset, pattern.lastIndex) : undefined;
}

function readEscape(source: string, backslash: number): [text: string, end: number] {
  const simple = ESCAPES.get(source.charAt(backslash + 1));
  if (simple !== undefined) return [simple, backslash + 2];
  const unicode = matchAt(/u[0-9a-fA-F]{4}/y, source, backslash + 1);
  if (unicode !== undefined) return [String.fromCharCode(parseInt(unicode.slice(1), 16)), backslash + 6];
  throw syntaxError(backslash, `unknown escape ${source.slice(backslash, backslash + 2)}; write a backslash as \\\\`);
}

function readQuoted(source: string, start: number): [Token, end: number] {
  const quote = source[start];
  let text = "";
  let copied = start + 1;
  for (let at = copied; at < source.length;) {
    if (source[at] === quote) {
      text += source.slice(copied, at);
      return [{ kind: quote === "'" ? "string" : "quotedName", text, start }, at + 1];
    }
    if (source[at] === "\\") {
      const [escaped, end] = readEscape(source, at);
      text += source.slice(copied, at) + escaped;
      at = copied = end;
    } else at++;
  }
  throw syntaxError(start, "the quote is never closed");
}

function readToken(source: string, start: number): [Token, end: number] {
  if (start === source.length) return [{ kind: "end", text: "", start }, start];
  if (source[start] === "'" || source[start] === '"') return readQuoted(source, start);
  for (const [kind, pattern] of UNQUOTED) {
    const text = matchAt(pattern, source, start);
    if (text !== undefined) return [{ kind, text, start }, start + text.length];
  }
  throw syntaxError(start, `unexpected character ${JSON.stringify(source[start])}`);
}

/** The last token is always of kind `end`. */
export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; tokens.at(-1)?.kind !== "end";) {
    const [token, end] = readToken(source, at + matchAt(SPACE, source, at)!.length);
    tokens.push(token);
    at = end;
  }
  return tokens;
}
