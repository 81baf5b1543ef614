// The library's writer: it gathers rows into requests, and sends each again until it is known to be committed.
import { randomUUID } from "node:crypto";
import { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { callbackify } from "node:util";
import { z } from "zod";
import { asThawError, invalidInput, messageOf, type ErrorCode } from "../core/errors.ts";
import { validate } from "../core/validation.ts";
import { lineOfRow } from "../ingest/input/streams.ts";
import { MAX_SIFTED_ROWS, parseReading, READING_SHAPE, type ReadingOptions } from "../ingest/stream/reading-options.ts";
import type { WriteRows } from "../ingest/stream/rows.ts";
import { snapshot } from "./snapshot.ts";

export type WriterOptions = ReadingOptions & {
  /** How long rows are sent again while the store or the daemon is failing or overloaded. */
  retryMs?: number;
};

/** `index` counts the writer's rows from 0. `json` is the row as it was sent, unless it could not be written as JSON. */
export type BadRow = { index: number; reason: string; json?: string };

type Callback = (error?: Error | null) => void;

/** Requests of one producer must come one after another, so a writer is several producers. */
type Producer = { name: string; sequence: number };

type Row = { index: number; line: string };

const MAX_REQUESTS = 8;
const REQUEST_CHARACTERS = 4 << 20;
/** A longer row would not fit in a request to a daemon. */
const MAX_ROW_CHARACTERS = 4 << 20;
/** With `MAX_REQUESTS`, this keeps a producer free for as long as a commit usually takes. */
const GATHER_MS = 100;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;
const TRANSIENT: readonly ErrorCode[] = ["storageFailure", "unavailable", "capacityExceeded", "timeout"];

const optionsSchema = z.strictObject({ ...READING_SHAPE, retryMs: z.number().min(0).default(60_000) });

/** A writable stream of objects. It emits `badRow` for each row that it cannot store. */
export class RowWriter extends Writable {
  readonly #send: (body: Uint8Array, producer: Producer) => ReturnType<WriteRows>;
  readonly #retryMs: number;
  readonly #idle: Producer[] = Array.from({ length: MAX_REQUESTS }, () => ({ name: randomUUID(), sequence: 0 }));
  readonly #requests = new Set<Promise<void>>();
  #written = 0;
  #gathered: Row[] = [];
  #characters = 0;
  #timer: NodeJS.Timeout | undefined;
  /** The gathered rows are to be sent as soon as a producer is free. */
  #isDue = false;
  #resume: Callback | undefined;
  /** The bad rows that no listener has heard of, and no flush has reported. */
  #unreported: { first: BadRow; count: number } | undefined;

  /** Throws for a bad name or option. */
  constructor(writeRows: WriteRows, dataSource: string, options: WriterOptions) {
    super({ objectMode: true });
    const { retryMs, ...reading } = validate(optionsSchema, snapshot(options), "options");
    parseReading(dataSource, reading);
    this.#retryMs = retryMs;
    this.#send = (body, { name: producer, sequence }) =>
      writeRows(dataSource, body, { ...(reading as ReadingOptions), producer, sequence, badRows: "keep" });
  }

  /** Takes the row's values now. Returns false when the writer is full; wait for `drain` then. */
  override write(row: unknown, callback?: Callback): boolean;
  override write(row: unknown, encoding: BufferEncoding, callback?: Callback): boolean;
  override write(row: unknown, ...rest: unknown[]): boolean {
    const index = this.#written++;
    return super.write(
      { index, line: this.#lineOf(row, index) },
      rest.find((arg) => typeof arg === "function") as Callback,
    );
  }

  override end(callback?: () => void): this;
  override end(row: unknown, callback?: () => void): this;
  override end(row: unknown, encoding: BufferEncoding, callback?: () => void): this;
  override end(...args: unknown[]): this {
    if (typeof args[0] !== "function" && args[0] !== undefined && args[0] !== null) this.write(args[0]);
    return super.end(args.find((arg) => typeof arg === "function") as () => void);
  }

  /** Resolves once the rows written so far are visible. Rejects if any was bad, unless `badRow` has a listener. */
  async flush(): Promise<void> {
    if (this.writableEnded || this.destroyed) return this.close();
    await this.#receivingErrors(async () => {
      // An empty line passes through the stream's own buffer behind the rows that wait there.
      await new Promise<void>((resolve, reject) =>
        super.write({ index: -1, line: "" }, (error) => (error ? reject(error) : resolve())),
      );
      await this.#sendAll();
    });
    this.#reportBadRows();
  }

  /** Flushes, and takes no more rows. */
  async close(): Promise<void> {
    if (this.errored) throw this.errored;
    if (!this.writableEnded && !this.destroyed) this.end();
    await finished(this);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  override _write(row: Row, _encoding: string, resume: Callback): void {
    if (row.line !== "") {
      this.#gathered.push(row);
      this.#characters += row.line.length;
      this.#timer ??= setTimeout(() => this.#sendGathered(), GATHER_MS);
    }
    if (this.#isFull) this.#sendGathered();
    if (this.#isFull) this.#resume = resume;
    else resume();
  }

  override _final(done: Callback): void {
    callbackify(() => this.#sendAll().then(() => this.#reportBadRows()))(done);
  }

  override _destroy(error: Error | null, done: Callback): void {
    clearTimeout(this.#timer);
    this.#gathered = [];
    this.#resume?.(error);
    this.#resume = undefined;
    done(error);
  }

  get #isFull(): boolean {
    return this.#characters >= REQUEST_CHARACTERS || this.#gathered.length >= MAX_SIFTED_ROWS;
  }

  /** An error that a caller is waiting for must not also end the process as an unheard `error` event. */
  async #receivingErrors(work: () => Promise<void>): Promise<void> {
    const ignore = (): void => {};
    this.once("error", ignore);
    await work();
    this.off("error", ignore);
  }

  #lineOf(row: unknown, index: number): string {
    try {
      const line = lineOfRow(row);
      if (line.length <= MAX_ROW_CHARACTERS) return line;
      throw invalidInput(`the row is longer than the limit of ${MAX_ROW_CHARACTERS} characters`);
    } catch (error) {
      this.#noteBadRow({ index, reason: messageOf(error) });
      return "";
    }
  }

  #noteBadRow(badRow: BadRow): void {
    if (!this.emit("badRow", badRow)) (this.#unreported ??= { first: badRow, count: 0 }).count++;
  }

  #reportBadRows(): void {
    if (!this.#unreported) return;
    const { first, count } = this.#unreported;
    this.#unreported = undefined;
    const others = count > 1 ? ` (and ${count - 1} more)` : "";
    throw invalidInput(`row ${first.index} was left out${others}, and the other rows are stored: ${first.reason}`);
  }

  async #sendAll(): Promise<void> {
    const last = this.#gathered.at(-1);
    this.#sendGathered();
    while (last && this.#gathered.length > 0 && this.#gathered[0]!.index <= last.index)
      await Promise.race(this.#requests);
    await Promise.all(this.#requests);
    if (this.destroyed && !this.writableFinished) throw this.errored ?? invalidInput("the writer was destroyed");
  }

  #sendGathered(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isDue = this.#gathered.length > 0;
    const producer = this.#isDue ? this.#idle.pop() : undefined;
    if (!producer) return;
    const [rows, resume] = [this.#gathered, this.#resume];
    [this.#gathered, this.#characters, this.#isDue, this.#resume] = [[], 0, false, undefined];
    const request: Promise<void> = this.#commit(rows, producer)
      .catch((error: unknown) => void this.destroy(asThawError(error)))
      .finally(() => {
        this.#requests.delete(request);
        this.#idle.push(producer);
        if (this.#isDue) this.#sendGathered();
      });
    this.#requests.add(request);
    resume?.();
  }

  async #commit(rows: Row[], producer: Producer): Promise<void> {
    const body = Buffer.from(rows.map(({ line }) => line).join(""));
    let deadline: number | undefined;
    for (let delay = FIRST_RETRY_MS; !this.destroyed; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
      const outcome = await this.#send(body, producer).catch(asThawError);
      if (!(outcome instanceof Error)) {
        producer.sequence++;
        for (const { line, reason } of outcome.badRows) {
          const { index, line: json } = rows[line - 1]!;
          this.#noteBadRow({ index, reason, json: json.trimEnd() });
        }
        return;
      }
      // The time for retries starts at the first failure, or one stalled request could use all of it up.
      deadline ??= Date.now() + this.#retryMs;
      if (!TRANSIENT.includes(outcome.code) || Date.now() + delay > deadline) throw outcome;
      await sleep(delay);
    }
  }
}
