// JSON whose rows are an array within an object, as in GeoJSON and the answers of most web APIs.
import { invalidInput } from "../../core/errors.ts";
import type { Chunks } from "./chunks.ts";
import { BACKSLASH, CLOSE_ARRAY, CLOSE_OBJECT, COLON, NEWLINE, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "./json-lines.ts";

const MAX_KEY_BYTES = 1024;

function keyOf(bytes: number[]): string {
  try {
    return JSON.parse(`"${Buffer.from(bytes).toString()}"`) as string;
  } catch {
    throw invalidInput("invalid JSON: a key has a bad escape, or is too long");
  }
}

/** Gives the array at `rowsPath` in each object of the text. Of the rest only line breaks stay, so that lines keep their numbers. */
export async function* arraysAt(text: Chunks, rowsPath: string): Chunks {
  /** The current key of each open object outside the rows; null for an array. */
  const keys: (string | null)[] = [];
  let lastString: number[] = [];
  let [isInString, isEscaped, isFound] = [false, false, false];
  let rowsDepth = 0;
  for await (const chunk of text) {
    const output = Buffer.allocUnsafe(chunk.length);
    let length = 0;
    for (const byte of chunk) {
      const wasInRows = rowsDepth > 0;
      if (isInString) {
        isInString = isEscaped || byte !== QUOTE;
        isEscaped = !isEscaped && byte === BACKSLASH;
        if (isInString && !wasInRows && lastString.length < MAX_KEY_BYTES) lastString.push(byte);
      } else if (byte === QUOTE) {
        isInString = true;
        if (!wasInRows) lastString = [];
      } else if (wasInRows) {
        rowsDepth += Number(byte === OPEN_ARRAY) - Number(byte === CLOSE_ARRAY);
      } else if (byte === OPEN_ARRAY && !keys.includes(null) && keys.join(".") === rowsPath) {
        [rowsDepth, isFound] = [1, true];
      } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        keys.push(byte === OPEN_OBJECT ? "" : null);
      } else if (byte === COLON) {
        keys[keys.length - 1] = keyOf(lastString);
      } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
        keys.pop();
        if (keys.length === 0 && !isFound) throw invalidInput(`rowsPath: an object has no array at ${rowsPath}`);
        isFound &&= keys.length > 0;
      }
      if (wasInRows || rowsDepth > 0 || byte === NEWLINE) output[length++] = byte;
    }
    yield output.subarray(0, length);
  }
  if (keys.length > 0) throw invalidInput("invalid JSON: the outer object is never closed; the input may be cut short");
}
