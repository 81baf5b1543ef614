// Turns a Kafka message into JSON lines, whatever its format, so that one parser reads every stream. A message is read
// alone, so that an unclosed quote or brace cannot swallow the next one.
import { isUtf8 } from "node:buffer";
import { asBuffer } from "../../../core/batch.ts";
import { invalidInput } from "../../../core/errors.ts";
import { storedJson } from "../../../core/json.ts";
import type { Value } from "../../../core/values.ts";
import { DelimitedReader } from "../../input/delimited.ts";
import type { InputFormat } from "../../input/formats.ts";
import { asJsonLines } from "../../input/json-documents.ts";
import { CLOSE_OBJECT, JsonLinesReader, NEWLINE, OPEN_OBJECT, SPACE } from "../../input/json-lines.ts";
import { InputRecord, type RowReader } from "../../input/record.ts";

export type TextFormat = InputFormat<"json" | "csv" | "tsv">;

/** The columns that Druid's `kafka` input format adds. A null `headerEncoding` or `keyFormat` leaves those out. */
export type EnvelopeFormat = {
  keyFormat: TextFormat | null;
  headerEncoding: string | null;
  headerColumnPrefix: string;
  keyColumnName: string;
  timestampColumnName: string;
  topicColumnName: string;
  partitionColumnName?: string;
  offsetColumnName?: string;
};

export type MessageFormat = { value: TextFormat; envelope: EnvelopeFormat | null };

export type Envelope = {
  timestamp: number | null;
  key: Uint8Array | null;
  headers: [name: string, value: Uint8Array][];
};

type Origin = { topic: string; partition: number; offsets: number[]; envelopes: Envelope[] };

type Fields = [name: string, value: Value][];

const LINE_BREAK = Buffer.from("\n");
const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

const membersOf = (fields: Fields): string =>
  fields.map(([name, value]) => `${JSON.stringify(name)}:${storedJson(value)}`).join(",");

function rowsOf(reader: RowReader): Fields[] {
  const [rows, { record }] = [[] as Fields[], reader];
  while (reader.next()) rows.push(record.present.slice(0, record.count).map((field) => [field.name, field.get()]));
  return rows;
}

function delimitedRows(format: InputFormat<"csv" | "tsv">, bytes: Buffer): Fields[] {
  if (!isUtf8(bytes)) throw invalidInput("the text is not UTF-8");
  return rowsOf(new DelimitedReader(format, { bytes: Buffer.concat([bytes, LINE_BREAK]), columns: format.columns! }));
}

/** Whether the bytes can be a line as they are. A brace in a string may give a false no, which only costs time. */
function isLoneObject(bytes: Buffer): boolean {
  if (bytes[0] !== OPEN_OBJECT || bytes.at(-1) !== CLOSE_OBJECT || bytes.includes(NEWLINE)) return false;
  for (let at = bytes.indexOf(CLOSE_OBJECT); at < bytes.length - 1; at = bytes.indexOf(CLOSE_OBJECT, at)) {
    do at++;
    while (bytes[at]! <= SPACE);
    if (bytes[at] === OPEN_OBJECT) return false;
  }
  return true;
}

/** Each line starts with its opening brace. */
function jsonLines(bytes: Buffer): Buffer[] {
  if (isLoneObject(bytes)) return [bytes];
  const text = asJsonLines(bytes.subarray(0, 3).equals(BYTE_ORDER_MARK) ? bytes.subarray(3) : bytes);
  const lines: Buffer[] = [];
  for (let start = 0, end; start < text.length; start = end + 1)
    lines.push(text.subarray(start, (end = text.indexOf(NEWLINE, start))));
  return lines;
}

/** As in Druid, a key's value is the first field of its first row. */
function keyValue(format: TextFormat, key: Buffer): Value {
  if (format.type !== "json") return delimitedRows(format, key)[0]?.[0]?.[1] ?? null;
  const text = asJsonLines(key);
  return rowsOf(new JsonLinesReader(text, new InputRecord(text)))[0]?.[0]?.[1] ?? null;
}

function envelopeFields(format: EnvelopeFormat, origin: Origin, message: number): Fields {
  const { keyFormat, headerEncoding, headerColumnPrefix, partitionColumnName, offsetColumnName } = format;
  const { timestamp, key, headers } = origin.envelopes[message]!;
  const fields: Fields = [
    [format.timestampColumnName, timestamp === null ? null : BigInt(timestamp)],
    [format.topicColumnName, origin.topic],
  ];
  if (partitionColumnName) fields.push([partitionColumnName, BigInt(origin.partition)]);
  if (offsetColumnName) fields.push([offsetColumnName, BigInt(origin.offsets[message]!)]);
  if (keyFormat && key) fields.push([format.keyColumnName, keyValue(keyFormat, asBuffer(key))]);
  if (headerEncoding === null) return fields;
  const decoder = new TextDecoder(headerEncoding);
  return [
    ...fields,
    ...headers.map(([name, value]): Fields[number] => [headerColumnPrefix + name, decoder.decode(value)]),
  ];
}

/** The row's own fields come last, so that they outweigh the envelope's fields of the same name. */
function withMembers(members: string, line: Buffer): Buffer {
  const isEmpty = /^\{\s*\}$/.test(line.toString("latin1", 0, 64));
  return Buffer.concat([Buffer.from(`{${members}${isEmpty ? "" : ","}`), line.subarray(1)]);
}

/**
 * The message's rows, each as a line without its line break. A tombstone has none or, in the `kafka` format, one with
 * the envelope's fields alone. Throws if the message cannot be divided into rows.
 */
export function messageText(format: MessageFormat, value: Buffer, origin: Origin, message: number): Buffer[] {
  const lines =
    format.value.type === "json"
      ? jsonLines(value)
      : delimitedRows(format.value, value).map((fields) => Buffer.from(`{${membersOf(fields)}}`));
  if (format.envelope === null) return lines;
  const members = membersOf(envelopeFields(format.envelope, origin, message));
  return (value.length > 0 ? lines : [Buffer.from("{}")]).map((line) => withMembers(members, line));
}
