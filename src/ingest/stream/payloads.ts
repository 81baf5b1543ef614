// What a stream is given, and how an ingestion thread turns it into JSON lines. A message is the part of a payload that
// is taken or rejected as a whole.
import { isUtf8 } from "node:buffer";
import { asBuffer } from "../../core/batch.ts";
import { ThawError } from "../../core/errors.ts";
import { firstIndex } from "../../core/search.ts";
import { NEWLINE } from "../input/json-lines.ts";
import { messageText, type Envelope, type MessageFormat } from "./kafka/message-text.ts";

/** JSON lines that end with a line break. With `keepsBadRows` each line is a message, and otherwise all are one. */
export type RowsPayload = {
  kind: "rows";
  bytes: Uint8Array;
  keepsBadRows: boolean;
  /** Why none of the rows can be read, if that is known already. */
  refusal?: string;
};

/** Messages of one partition. Their values lie end to end in `bytes`. `envelopes` is empty unless the format needs it. */
export type KafkaPayload = {
  kind: "kafka";
  topic: string;
  partition: number;
  bytes: Uint8Array;
  ends: number[];
  offsets: number[];
  envelopes: Envelope[];
};

export type Payload = RowsPayload | KafkaPayload;

/** `line` counts from 1. It is 0 for a Kafka message that could not be turned into lines. */
export type Rejection = { message: number; line: number; reason: string };

export function countLines(text: Buffer): number {
  let lines = 0;
  for (let at = text.indexOf(NEWLINE); at >= 0; at = text.indexOf(NEWLINE, at + 1)) lines++;
  return lines;
}

const valueAt = ({ bytes, ends }: KafkaPayload, message: number): Buffer =>
  asBuffer(bytes).subarray(ends[message - 1] ?? 0, ends[message]);

/** Bytes that are not UTF-8 are kept in base64, under another name. */
const textField = (name: string, bytes: Uint8Array | null | undefined): object =>
  !bytes
    ? {}
    : isUtf8(bytes)
      ? { [name]: asBuffer(bytes).toString() }
      : { [`${name}Base64`]: asBuffer(bytes).toString("base64") };

const LINE_BREAK = Buffer.from("\n");

/** A payload as JSON lines. Rejecting a message blanks its lines, so that the others keep their numbers. */
export class PayloadLines {
  readonly text: Buffer;
  readonly lines: number;
  /** By message. */
  readonly rejections = new Map<number, Rejection>();
  /** Tombstones and empty messages. */
  readonly empty: number = 0;
  readonly #payload: Payload;
  /** For Kafka: how many lines the messages up to and including each one have. */
  readonly #lineEnds: number[] = [];
  /** The text of each rejected line of rows. */
  readonly #badLines = new Map<number, Buffer>();

  constructor(payload: Payload, format: MessageFormat | undefined) {
    this.#payload = payload;
    if (payload.kind === "rows") {
      this.text = asBuffer(payload.bytes);
      this.lines = countLines(this.text);
      if (payload.refusal !== undefined) this.#rejectAll(payload.refusal);
      return;
    }
    const parts: Buffer[] = [];
    for (let message = 0; message < payload.ends.length; message++) {
      const lines = this.#linesOf(payload, message, format!);
      if (lines.length === 0 && !this.rejections.has(message)) this.empty++;
      for (const line of lines) parts.push(line, LINE_BREAK);
      this.#lineEnds.push(parts.length / 2);
    }
    this.text = Buffer.concat(parts);
    this.lines = parts.length / 2;
  }

  /** Whether a bad row fails the whole payload, which its sender is told. Otherwise rejected messages are kept. */
  get failsWhole(): boolean {
    return this.#payload.kind === "rows" && !this.#payload.keepsBadRows;
  }

  /** Only the first reason for each message is kept. */
  reject(badRows: readonly { line: number; reason: string }[]): void {
    for (const { line, reason } of badRows) {
      const message = this.#messageAt(line);
      if (!this.rejections.has(message)) this.rejections.set(message, { message, line, reason });
    }
    for (let [line, start] = [1, 0]; start < this.text.length; line++) {
      const end = this.text.indexOf(NEWLINE, start);
      const message = this.#messageAt(line);
      if (this.rejections.has(message)) {
        if (!this.#badLines.has(message)) this.#badLines.set(message, Buffer.from(this.text.subarray(start, end)));
        this.text.fill(" ", start, end);
      }
      start = end + 1;
    }
  }

  /** The rejected messages, as they are kept in deep storage. */
  keptMessages(): object[] {
    const payload = this.#payload;
    if (this.failsWhole) return [];
    return [...this.rejections.values()]
      .sort((a, b) => a.message - b.message)
      .map(({ message, reason }) => {
        if (payload.kind === "rows") return { reason, ...textField("value", this.#badLines.get(message)) };
        const { topic, partition, offsets, envelopes } = payload;
        const key = textField("key", envelopes[message]?.key);
        return {
          topic,
          partition,
          offset: offsets[message],
          reason,
          ...key,
          ...textField("value", valueAt(payload, message)),
        };
      });
  }

  #rejectAll(reason: string): void {
    const lines = this.text.toString("latin1").split("\n");
    this.reject(lines.flatMap((text, index) => (text.trim() === "" ? [] : [{ line: index + 1, reason }])));
  }

  #messageAt(line: number): number {
    if (this.#payload.kind === "rows") return this.failsWhole ? 0 : line - 1;
    return firstIndex(this.#lineEnds.length, (message) => this.#lineEnds[message]! >= line);
  }

  #linesOf(payload: KafkaPayload, message: number, format: MessageFormat): Buffer[] {
    try {
      return messageText(format, valueAt(payload, message), payload, message);
    } catch (error) {
      if (!(error instanceof ThawError)) throw error;
      this.rejections.set(message, { message, line: 0, reason: error.message });
      return [];
    }
  }
}
