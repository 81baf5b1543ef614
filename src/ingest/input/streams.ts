// Streams of bytes or objects that a caller hands over.
import { setImmediate } from "node:timers/promises";
import { invalidInput } from "../../core/errors.ts";
import { MAX_JSON_DEPTH } from "../../core/json.ts";
import type { Chunks } from "./chunks.ts";

const BATCH_CHARACTERS = 64 << 10;

/** Copies, since the producer may fill the same buffer again. */
export async function* bytesOfStream(stream: AsyncIterable<unknown>): Chunks {
  for await (const chunk of stream) {
    if (typeof chunk !== "string" && !(chunk instanceof Uint8Array))
      throw invalidInput("a stream must give bytes or text; objects go in rows");
    yield Buffer.from(chunk);
  }
}

/** Throws where `JSON.stringify` would quietly write null or `{}`. */
function jsonOf(data: unknown, depth: number): string {
  if (typeof data === "string") return JSON.stringify(data);
  if (data === null || data === undefined) return "null";
  if (typeof data === "number") return numberText(data);
  if (typeof data === "bigint" || typeof data === "boolean") return String(data);
  if (depth > MAX_JSON_DEPTH) throw invalidInput("a value holds itself, or is nested too deep");
  if (Array.isArray(data)) return `[${Array.from(data, (item) => jsonOf(item, depth + 1)).join(",")}]`;
  if (data instanceof Uint8Array) return `"${Buffer.from(data).toString("base64")}"`;
  if (data instanceof Date && Number.isNaN(data.getTime())) throw invalidInput("a Date is invalid");
  const { toJSON } = data as { toJSON?: unknown };
  if (typeof toJSON === "function") return jsonOf(toJSON.call(data), depth + 1);
  const kind = Object.prototype.toString.call(data).slice("[object ".length, -1);
  if (kind !== "Object") throw invalidInput(`a ${kind} cannot be stored`);
  const members = Object.entries(data).map(([key, value]) => `${JSON.stringify(key)}:${jsonOf(value, depth + 1)}`);
  return `{${members.join(",")}}`;
}

/** The digits of a large double are not those of the long that they would be read as. */
const numberText = (number: number): string =>
  Math.abs(number) > Number.MAX_SAFE_INTEGER ? number.toExponential() : String(number);

/** One line of JSON, with its line break. Throws for a value that JSON cannot hold. */
export function lineOfRow(row: unknown): string {
  if (typeof row !== "object" || row === null || Array.isArray(row)) throw invalidInput("a row must be an object");
  return `${jsonOf(row, 0)}\n`;
}

/** JSON lines, made as they are asked for. Row n is line n. */
export async function* linesOfRows(rows: AsyncIterable<unknown> | Iterable<unknown>): Chunks {
  let [text, line] = ["", 0];
  for await (const row of rows) {
    line++;
    try {
      text += lineOfRow(row);
    } catch (error) {
      throw invalidInput(`line ${line}: ${(error as Error).message}`);
    }
    if (text.length < BATCH_CHARACTERS) continue;
    yield Buffer.from(text);
    text = "";
    // A synchronous iterable would otherwise block the event loop.
    await setImmediate();
  }
  yield Buffer.from(text);
}
