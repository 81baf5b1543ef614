// The Kafka client. It is native code, so it is an optional package that is loaded when the first supervisor needs it.
// Thaw keeps its offsets in the log, so it joins no consumer group and commits nothing to Kafka.
import type { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { messageOf, ThawError } from "../../../core/errors.ts";
import type { ClientSettings } from "./properties.ts";

export type TopicPartition = { topic: string; partition: number };

/** The offset of a message, or of the next one to read. */
export type PartitionOffset = TopicPartition & { offset: number };

/** A tombstone has a null value. Each header is an object with one key. */
export type KafkaMessage = PartitionOffset & {
  value: Buffer | null;
  key?: Buffer | null;
  timestamp?: number;
  headers?: Record<string, Buffer>[];
};

/** The broker has the offsets from `low` up to `high`. */
export type Watermarks = { low: number; high: number };

export type KafkaClient = {
  /** Those of the client's topic, or of all. */
  partitions(): Promise<TopicPartition[]>;
  watermarks(partition: TopicPartition): Promise<Watermarks>;
  /** Reads these partitions from these offsets. */
  assign(offsets: PartitionOffset[]): void;
  /** The messages that have arrived, without waiting. After an error, the client must not be used again. */
  poll(): Promise<KafkaMessage[]>;
  /** How far `poll` has got. That may be past its last message, since transactions take offsets of their own. */
  positions(): PartitionOffset[];
  close(): Promise<void>;
};

type Callback<T> = (error: Error | null, value: T) => void;
type Metadata = { topics: { name: string; partitions: { id: number }[] }[] };
type MetadataRequest = { topic?: string; allTopics: boolean; timeout: number };

/** What Thaw uses of the package's `KafkaConsumer`. */
type Consumer = EventEmitter & {
  connect(request: MetadataRequest, done: Callback<Metadata>): void;
  getMetadata(request: MetadataRequest, done: Callback<Metadata>): void;
  queryWatermarkOffsets(
    topic: string,
    partition: number,
    ms: number,
    done: Callback<{ lowOffset: number; highOffset: number }>,
  ): void;
  setDefaultConsumeTimeout(ms: number): void;
  assign(offsets: PartitionOffset[]): void;
  consume(most: number, done: Callback<KafkaMessage[]>): void;
  position(): Partial<PartitionOffset>[];
  disconnect(done: Callback<unknown>): void;
};

type Library = { KafkaConsumer: new (settings: object, topicSettings: object) => Consumer };

const PACKAGE = "@confluentinc/kafka-javascript";
const REQUEST_MS = 5000;
const MESSAGES_PER_POLL = 5000;

const DEFAULTS = {
  "client.id": "thaw",
  // The client needs a group's name even though it joins none.
  "group.id": "thaw",
  "isolation.level": "read_committed",
  "enable.auto.commit": false,
  "enable.auto.offset.store": false,
  "allow.auto.create.topics": false,
  "fetch.wait.max.ms": 100,
  "fetch.queue.backoff.ms": 20,
  event_cb: true,
};

/** Throws, saying how to install it, if the package cannot be loaded. */
export function loadKafkaLibrary(): Library {
  try {
    return createRequire(import.meta.url)(PACKAGE) as Library;
  } catch (cause) {
    const problem = messageOf(cause).split("\n")[0];
    throw new ThawError(
      "unsupported",
      `Reading Kafka needs a client beside Thaw: run "npm install ${PACKAGE}" (${problem})`,
      { cause },
    );
  }
}

/** A call that waits for a broker holds one of Node's four threads for files, so the process makes one at a time. */
let lastBrokerCall: Promise<unknown> = Promise.resolve();

function inTurn<T>(call: (done: Callback<T>) => void): Promise<T> {
  const result = lastBrokerCall.then(() => promisify(call)());
  lastBrokerCall = result.catch(() => {});
  return result;
}

/** Without a `topic`, the client asks the brokers about all of them. */
export async function connectKafka(settings: ClientSettings, topic: string | undefined): Promise<KafkaClient> {
  // Unless `allTopics` is false, the package asks for the whole cluster's metadata even when a topic is named.
  const request = { ...(topic && { topic }), allTopics: !topic, timeout: REQUEST_MS };
  // An offset that the broker lacks is an error, where the default would skip to the end.
  const consumer = new (loadKafkaLibrary().KafkaConsumer)(
    { ...DEFAULTS, ...settings },
    { "auto.offset.reset": "error" },
  );
  /** A failed call says only that the brokers are down. The cause, such as a wrong password, is in the client's log. */
  let lastFailure = "";
  consumer.on("event.error", () => {});
  consumer.on("event.log", ({ fac, message }: { fac: string; message: string }) => {
    if (fac === "FAIL") lastFailure = message.replace(/^\[thrd:.*?\]: /, "");
  });
  function explain(cause: unknown): never {
    const problem = [messageOf(cause), lastFailure].filter(Boolean).join(": ");
    throw new ThawError("unavailable", `Kafka at ${settings["bootstrap.servers"]}: ${problem}`, { cause });
  }
  const ask = <T>(call: (done: Callback<T>) => void): Promise<T> => inTurn(call).catch(explain);

  const close = (): Promise<void> => new Promise((resolve) => consumer.disconnect(() => resolve()));

  try {
    await ask<Metadata>((done) => consumer.connect(request, done));
  } catch (error) {
    // Native code holds on to a consumer until it is disconnected, even if it never connected.
    await close();
    throw error;
  }
  consumer.setDefaultConsumeTimeout(0);
  return {
    async partitions() {
      const { topics } = await ask<Metadata>((done) => consumer.getMetadata(request, done));
      lastFailure = "";
      return topics.flatMap(({ name, partitions }) => partitions.map(({ id }) => ({ topic: name, partition: id })));
    },
    async watermarks({ topic, partition }) {
      const { lowOffset: low, highOffset: high } = await ask<{ lowOffset: number; highOffset: number }>((done) =>
        consumer.queryWatermarkOffsets(topic, partition, REQUEST_MS, done),
      );
      return { low, high };
    },
    assign: (offsets) => consumer.assign(offsets),
    poll: () =>
      promisify((done: Callback<KafkaMessage[]>) => consumer.consume(MESSAGES_PER_POLL, done))().catch(explain),
    positions: () => consumer.position().filter((own): own is PartitionOffset => own.offset !== undefined),
    close,
  };
}
