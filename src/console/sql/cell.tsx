import { useState } from "preact/hooks";
import { counted } from "../../core/amounts.ts";
import type { Value } from "../../core/values.ts";
import { Dialog } from "../dialog.tsx";
import { cellText } from "./result.ts";

/** A table shows a cell's first line, up to this length. */
const SHORT_CELL = /^.{0,80}/u;

/** Indents JSON by its tokens. Parsing it would round its longs. */
export function indented(text: string): string {
  try {
    if (typeof JSON.parse(text) !== "object") return text;
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.min(depth, 40))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newLine());
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    return token === "," ? token + newLine() : token === ":" ? ": " : token.trim();
  });
}

export function Cell({ value, column }: { value: Value; column: string }) {
  const [isOpen, setOpen] = useState(false);
  if (value === null || value === "") return <i class="note">{value === null ? "null" : "empty"}</i>;
  const text = cellText(value);
  const [start] = SHORT_CELL.exec(text)!;
  if (start === text) return <span>{text}</span>;
  return (
    <>
      <button class="quiet long-cell" title="Open" onClick={() => setOpen(true)}>
        {start}…
      </button>
      {isOpen && (
        <Dialog title={column} onClose={() => setOpen(false)}>
          <pre tabIndex={0}>{indented(text)}</pre>
          <div class="toolbar">
            <span class="note">{counted(text.length, "character")}</span>
            <button class="end" onClick={() => setOpen(false)}>
              Close
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
