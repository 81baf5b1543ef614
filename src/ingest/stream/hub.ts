// A node's streams. Payloads wait until the next tick or until there are enough of them, and then go as one batch for each
// stream. A stream builds several batches at once, and commits them in order.
import { join } from "node:path";
import type { Piscina } from "piscina";
import { addCounts, judge, NO_COUNTS, type Advance } from "../../catalog/positions.ts";
import { ThawError, unwrap, type Outcome } from "../../core/errors.ts";
import { newIngestThreads } from "../job/pool.ts";
import type { IngestServices } from "../job/run.ts";
import { build, duplicateReceipt, hasFailed, settle } from "./batch.ts";
import type { BatchServices, Receipt, StreamSpec, Submission } from "./batch.ts";
import type { BatchInput, BuiltBatch } from "./build-task.ts";
import type { Payload, Rejection } from "./payloads.ts";
import { Publisher } from "./publisher.ts";

export type HubOptions = Omit<IngestServices, "limits"> & {
  /** The least time between ticks. */
  commitMs: number;
  maxPendingBytes: number;
};

/** A stream with this much waiting does not wait for the tick. */
const FULL_BATCH_BYTES = 4 << 20;
const MAX_BATCH_BYTES = 32 << 20;

/** What a payload costs in memory besides its bytes. */
const PAYLOAD_OVERHEAD_BYTES = 1024;

type Stream = {
  spec: StreamSpec;
  queue: Submission[];
  queuedBytes: number;
  /** A tick has passed, and the queue has not been taken since. */
  isDue: boolean;
  batchesRunning: number;
  /** Resolves once the batches that have begun are settled. */
  settled: Promise<void>;
};

const sizeOf = ({ payload }: Pick<Submission, "payload">): number => payload.bytes.length + PAYLOAD_OVERHEAD_BYTES;

export class StreamHub {
  /** What this node has committed since it started. */
  totals = { ...NO_COUNTS, bytes: 0 };
  /** The payloads that have been taken and not yet settled. */
  pendingBytes = 0;
  readonly #options: HubOptions;
  readonly #services: BatchServices;
  readonly #streams = new Map<string, Stream>();
  #threads: Piscina | undefined;
  #spillFiles = 0;
  #timer: NodeJS.Timeout | undefined;
  #lastTick = -Infinity;
  #isClosed = false;

  constructor(options: HubOptions) {
    this.#options = options;
    this.#services = { ...options, publisher: new Publisher(options.catalog), runBuild: (input) => this.#build(input) };
  }

  /** Whether rows are arriving faster than they can be stored. */
  get isBehind(): boolean {
    return this.pendingBytes > MAX_BATCH_BYTES;
  }

  /** Throws if so much is waiting that `bytes` more must not be taken. A lone payload always has room. */
  requireRoom(bytes: number): void {
    const { maxPendingBytes } = this.#options;
    if (this.pendingBytes === 0 || this.pendingBytes + bytes <= maxPendingBytes) return;
    throw new ThawError(
      "capacityExceeded",
      `more rows are waiting to be stored than stream.maxPendingBytes (${maxPendingBytes}) allows; send these again shortly`,
    );
  }

  /** Resolves once the payload is committed, or known to have been. It must not be changed until then. */
  async submit(spec: StreamSpec, payload: Payload, advance?: Advance): Promise<Receipt> {
    const { catalog } = this.#options;
    if (this.#isClosed) throw new ThawError("unavailable", "Thaw is closed");
    if (advance && judge(catalog.state(), advance) === "duplicate") return duplicateReceipt(catalog.version());
    const [stream, bytes] = [this.#streamFor(spec), sizeOf({ payload })];
    this.pendingBytes += bytes;
    try {
      const receipt = await new Promise<Receipt>((resolve, reject) => {
        stream.queue.push({ payload, advance, resolve, reject });
        stream.queuedBytes += bytes;
        this.#startBatches(stream);
        this.#timer ??= setTimeout(() => this.#tick(), Math.max(0, this.#nextTick() - performance.now()));
      });
      if (!receipt.isDuplicate && !hasFailed({ payload }, receipt))
        this.totals = { ...addCounts(this.totals, receipt), bytes: this.totals.bytes + payload.bytes.length };
      return receipt;
    } finally {
      this.pendingBytes -= bytes;
    }
  }

  /** The bad rows of a payload, of which nothing is stored. */
  async rejectionsIn(spec: StreamSpec, payload: Payload): Promise<Rejection[]> {
    const batch = { spec, submissions: [{ payload }], fixed: new Set<string>() };
    return (await build(this.#services, batch, { dryRun: true })).outcomes[0]!.rejections;
  }

  /** Commits what has been taken, and takes no more. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#tick();
    while (this.#streams.size > 0) await Promise.all(Array.from(this.#streams.values(), ({ settled }) => settled));
    await this.#threads?.destroy();
  }

  #nextTick(): number {
    return this.#lastTick + this.#options.commitMs;
  }

  #streamFor(spec: StreamSpec): Stream {
    const empty = { spec, queue: [], queuedBytes: 0, isDue: false, batchesRunning: 0, settled: Promise.resolve() };
    if (!this.#streams.has(spec.key)) this.#streams.set(spec.key, empty);
    return this.#streams.get(spec.key)!;
  }

  #tick(): void {
    clearTimeout(this.#timer);
    [this.#timer, this.#lastTick] = [undefined, performance.now()];
    for (const stream of this.#streams.values()) {
      stream.isDue = stream.queue.length > 0;
      this.#startBatches(stream);
    }
  }

  #startBatches(stream: Stream): void {
    // One batch more than there are threads, so that none is idle while a batch is being committed.
    while ((stream.isDue || stream.queuedBytes >= FULL_BATCH_BYTES) && stream.batchesRunning <= this.#options.threads) {
      const batch = { spec: stream.spec, submissions: this.#takeBatch(stream), fixed: new Set<string>() };
      const building = build(this.#services, batch);
      // A failure is handled when the batch's turn comes.
      building.catch(() => {});
      stream.batchesRunning++;
      stream.settled = stream.settled.then(async () => {
        await settle(this.#services, batch, building);
        stream.batchesRunning--;
        this.#startBatches(stream);
        if (stream.batchesRunning === 0 && stream.queue.length === 0) this.#streams.delete(stream.spec.key);
      });
    }
  }

  #takeBatch(stream: Stream): Submission[] {
    let [count, bytes] = [0, 0];
    while (count < stream.queue.length && bytes < MAX_BATCH_BYTES) bytes += sizeOf(stream.queue[count++]!);
    stream.queuedBytes -= bytes;
    stream.isDue &&= count < stream.queue.length;
    return stream.queue.splice(0, count);
  }

  #startThreads(): Piscina {
    const threads = newIngestThreads(this.#options.threads);
    return threads.on("error", (error) => {
      this.#options.logger.error({ err: error }, "a stream's thread has failed");
      if (threads.threads.length > 0 || this.#threads !== threads) return;
      // Batches would wait for ever for threads that cannot start. This fails them, and the next batch tries new threads.
      this.#threads = undefined;
      void threads.destroy();
    });
  }

  /** Streams have threads of their own, so that a long ingestion task does not delay them. */
  async #build(given: Omit<BatchInput, "file">): Promise<BuiltBatch> {
    const { deepStorage, spillDir } = this.#options;
    const input = { ...given, file: join(spillDir, `stream-${this.#spillFiles++}`) };
    const context = { deepStorage, stopped: new Int32Array(1) };
    this.#threads ??= this.#startThreads();
    return unwrap(await (this.#threads.run({ context, name: "buildBatch", input }) as Promise<Outcome<BuiltBatch>>));
  }
}
