import { RE2JS } from "re2js";
import { invalidInput, messageOf } from "../core/errors.ts";

/** The part of a LIKE pattern between two `%`: its characters, with null for `_`. */
type LikePiece = (string | null)[];

export function likePieces(pattern: string, escape: string | null): LikePiece[] {
  const chars = Array.from(pattern);
  const pieces: LikePiece[] = [[]];
  for (let at = 0; at < chars.length; at++) {
    const char = chars[at]!;
    if (char === escape) {
      if (++at < chars.length) pieces.at(-1)!.push(chars[at]!);
    } else if (char === "%") pieces.push([]);
    else pieces.at(-1)!.push(char === "_" ? null : char);
  }
  return pieces;
}

/** The leftmost match of each piece is always good enough, so it never backtracks. */
function piecesMatcher([first = "", ...middle]: string[]): (text: string) => boolean {
  const last = middle.pop();
  if (last === undefined) return (text) => text === first;
  return (text) => {
    const end = text.length - last.length;
    if (end < first.length || !text.startsWith(first) || !text.endsWith(last)) return false;
    let at = first.length;
    for (const piece of middle) {
      const found = text.indexOf(piece, at);
      at = found + piece.length;
      if (found < 0 || at > end) return false;
    }
    return true;
  };
}

/** SQL's LIKE. */
export function likeMatcher(pattern: string, escape: string | null = null): (text: string) => boolean {
  if (escape !== null && escape.length > 1)
    throw invalidInput(`the escape must be one character, not ${JSON.stringify(escape)}`);
  const pieces = likePieces(pattern, escape);
  if (!pieces.some((piece) => piece.includes(null))) return piecesMatcher(pieces.map((piece) => piece.join("")));
  const sources = pieces.map((piece) => piece.map((char) => (char === null ? "." : RE2JS.quote(char))).join(""));
  const regex = compileRegex(`(?s)${sources.join(".*")}`);
  return (text) => regex.matches(text);
}

/** Matches in linear time. `test` searches, `matches` wants the whole text, and `matcher` gives groups. */
export function compileRegex(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    const needsBacktracking = /\(\?(?:<?[=!]|>)|\\[1-9]|[*+?}]\+/.test(pattern);
    const hint = needsBacktracking ? " (lookaround, backreferences and possessive matching are not supported)" : "";
    throw invalidInput(`invalid regular expression ${JSON.stringify(pattern)}: ${messageOf(error)}${hint}`);
  }
}
