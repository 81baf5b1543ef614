// JSON that is not one object a line: an array of objects, or objects spread over lines. It is rewritten as JSON lines.
import { invalidInput } from "../../core/errors.ts";
import { joined, peek, type Chunks } from "./chunks.ts";
import {
  cutAtRows,
  MAX_ROW_BYTES,
  rowTooLong,
  textOf,
  type Input,
  type InputSplit,
  type ReadContext,
} from "./splits.ts";
import { arraysAt } from "./json-wrapper.ts";
import { BACKSLASH, CLOSE_OBJECT, NEWLINE, OPEN_OBJECT, QUOTE, RETURN, SPACE } from "./json-lines.ts";

const HEAD_BYTES = 64 << 10;

/** The parser's state between objects. `GRAMMAR` gives the next state for each character that is allowed. */
type Place = "outside" | "arrayStart" | "afterElement" | "afterComma";
const GRAMMAR: Record<Place, Record<string, Place>> = {
  outside: { "{": "outside", "[": "arrayStart" },
  arrayStart: { "{": "afterElement", "]": "outside" },
  afterElement: { ",": "afterComma", "]": "outside" },
  afterComma: { "{": "afterElement" },
};

/** Finds where each object ends. What is within an object is left for the reader of its line to check. */
class ObjectSplitter {
  /** The line on which each object began. */
  readonly lineNumbers: number[] = [];
  #line = 1;
  #place: Place = "outside";
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #isAfterReturn = false;

  get isWithinObject(): boolean {
    return this.#depth > 0;
  }

  rewrite(chunk: Uint8Array): Buffer {
    // An object has two braces, and gains one newline.
    const output = Buffer.allocUnsafe(Math.ceil(chunk.length * 1.5) + 1);
    let length = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      if (this.#isInString) {
        if (byte === NEWLINE || byte === RETURN) throw this.#fault("a string is not closed");
        this.#isInString = this.#isEscaped || byte !== QUOTE;
        this.#isEscaped = !this.#isEscaped && byte === BACKSLASH;
        output[length++] = byte;
        continue;
      }
      if (byte === RETURN || (byte === NEWLINE && !this.#isAfterReturn)) this.#line++;
      this.#isAfterReturn = byte === RETURN;
      if (byte === SPACE || byte === NEWLINE || byte === RETURN || byte === 0x09) {
        if (this.#depth > 0 && (length === 0 || output[length - 1] !== SPACE)) output[length++] = SPACE;
      } else if (this.#depth > 0 || this.#startsObject(byte)) {
        output[length++] = byte;
        if (byte === QUOTE) this.#isInString = true;
        else if (byte === OPEN_OBJECT) this.#depth++;
        else if (byte === CLOSE_OBJECT && --this.#depth === 0) output[length++] = NEWLINE;
      }
    }
    return output.subarray(0, length);
  }

  finish(): void {
    if (this.#depth > 0)
      throw invalidInput(`the object that starts on line ${this.lineNumbers.at(-1)} is never closed`);
    if (this.#place !== "outside") throw this.#fault('the array has no closing "]"; the input may be cut short');
  }

  #startsObject(byte: number): boolean {
    const char = String.fromCharCode(byte);
    const choices = GRAMMAR[this.#place];
    if (!Object.hasOwn(choices, char)) {
      const expected = Object.keys(choices).map((choice) => (choice === "{" ? "an object" : `"${choice}"`));
      throw this.#fault(`expected ${expected.join(" or ")}, found ${JSON.stringify(char)}`);
    }
    this.#place = choices[char]!;
    if (byte === OPEN_OBJECT) this.lineNumbers.push(this.#line);
    return byte === OPEN_OBJECT;
  }

  #fault(problem: string): Error {
    return invalidInput(`invalid JSON on line ${this.#line}: ${problem}`);
  }
}

/** Rewrites a whole text. */
export function asJsonLines(text: Uint8Array): Buffer {
  const splitter = new ObjectSplitter();
  const lines = splitter.rewrite(text);
  splitter.finish();
  return lines;
}

async function* documentSplits(text: Chunks, splitBytes: number): AsyncGenerator<InputSplit> {
  const splitter = new ObjectSplitter();
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  const { lineNumbers } = splitter;
  for await (const chunk of text) {
    for (let at = 0; at < chunk.length; at += splitBytes) {
      const lines = splitter.rewrite(chunk.subarray(at, at + splitBytes));
      const end = heldBytes + lines.length >= splitBytes ? lines.lastIndexOf(NEWLINE) + 1 : 0;
      if (end > 0) {
        const finished = lineNumbers.splice(0, lineNumbers.length - Number(splitter.isWithinObject));
        yield { bytes: joined([...held, lines.subarray(0, end)]), lineNumbers: finished };
        [held, heldBytes] = [[], 0];
      }
      held.push(Buffer.from(lines.subarray(end)));
      if ((heldBytes += lines.length - end) > MAX_ROW_BYTES + splitBytes) throw rowTooLong();
    }
  }
  splitter.finish();
  if (heldBytes > 0) yield { bytes: joined(held), lineNumbers };
}

/**
 * Whether the text has one object per line. A damaged first line counts as one, so that it can be skipped as a bad row.
 */
function isJsonLines(head: Buffer): boolean {
  const text = head.toString("latin1", 0, HEAD_BYTES).trimStart();
  if (/^\[\s*[{\]]/.test(text)) return false;
  const [first = "", second = ""] = text.replace(/"(?:[^"\\\n]|\\.)*"/g, '""').split(/\s*\n\s*/, 2);
  if (!first.startsWith("{")) return true;
  if (/\}\s*\{|\r/.test(first)) return false;
  return second === "" || second.startsWith("{") || first.split("{").length === first.split("}").length;
}

async function* lineSplits(text: Chunks, splitBytes: number): AsyncGenerator<InputSplit> {
  for await (const bytes of cutAtRows(text, splitBytes, (held) => held.lastIndexOf(NEWLINE) + 1)) yield { bytes };
}

export type JsonText = { encoding: string; assumeNewlineDelimited: boolean; rowsPath?: string | undefined };

/** Splits of JSON lines, however the input lays its objects out. */
export const jsonSplits = (format: JsonText, input: Input, reading: ReadContext): AsyncGenerator<InputSplit> =>
  format.rowsPath !== undefined
    ? documentSplits(arraysAt(textOf(input, format.encoding, reading), format.rowsPath), reading.splitBytes)
    : peek(textOf(input, format.encoding, reading), HEAD_BYTES, (head, text) =>
        (format.assumeNewlineDelimited || isJsonLines(head) ? lineSplits : documentSplits)(text, reading.splitBytes),
      );
