// Prints text for a person. Stored data may hold control characters, so they are escaped before they reach a terminal.
import stringWidth from "string-width";

export const writeOutput = (bytes: Uint8Array | string): Promise<void> =>
  new Promise((resolve, reject) => process.stdout.write(bytes, (error) => (error ? reject(error) : resolve())));

/** Characters that a terminal would interpret, or that would reorder or break a line. */
const CONTROLS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const SHORT_ESCAPES = new Map([
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);

/** Shows each control character as an escape. */
export const harmless = (text: string): string =>
  text.replace(CONTROLS, (char) => SHORT_ESCAPES.get(char) ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const printLines = (lines: readonly string[]): Promise<void> =>
  writeOutput(lines.map((line) => `${harmless(line)}\n`).join(""));

/** One line, but for a list, whose items the message indents. */
export function printError(message: string): void {
  const lines = message.trim().split(/\n(?= {2})/);
  console.error(`thaw: ${lines.map((line) => harmless(line.replaceAll("\n", " "))).join("\n")}`);
}

// Rows of text in aligned columns.

/** A longer cell is shown whole, but does not widen the other rows. */
const WIDEST_COLUMN = 60;

const PLAIN = /^[ -~]*$/;

/** How many of a terminal's columns the text takes. A very long one is measured only until it is known to be too wide. */
const displayWidth = (text: string): number =>
  PLAIN.test(text) ? text.length : stringWidth(text.slice(0, 16 * WIDEST_COLUMN));

type TableColumn = { name: string; isNumeric?: boolean };

/** The columns are as wide as `sample` needs. `line` takes those rows and any others. */
export function tableLayout(columns: readonly TableColumn[], sample: readonly (readonly string[])[]) {
  const names = columns.map(({ name }) => name);
  const widths = names.map((_, index) =>
    [names, ...sample].reduce(
      (widest, row) => Math.max(widest, Math.min(displayWidth(harmless(row[index]!)), WIDEST_COLUMN)),
      1,
    ),
  );
  function pad(cell: string, index: number): string {
    const text = harmless(cell);
    const padding = " ".repeat(Math.max(0, widths[index]! - displayWidth(text)));
    return columns[index]!.isNumeric ? padding + text : index === columns.length - 1 ? text : text + padding;
  }
  const line = (row: readonly string[]): string => row.map(pad).join("  ");
  return { heading: [line(names), widths.map((width) => "-".repeat(width)).join("  ")], line };
}

export function tableLines(columns: readonly TableColumn[], rows: readonly (readonly string[])[]): string[] {
  const { heading, line } = tableLayout(columns, rows);
  return [...heading, ...rows.map(line)];
}
