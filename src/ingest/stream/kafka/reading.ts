// Reads some partitions from their committed offsets, until the node's share changes or something fails. Each payload
// starts where the one before it ended, so after one that fails to commit, no later one can.
import { supervisorSource } from "../../../catalog/positions.ts";
import type { SupervisorRecord } from "../../../catalog/supervisors.ts";
import { groupBy } from "../../../core/group-by.ts";
import { joined } from "../../input/chunks.ts";
import type { StreamSpec } from "../batch.ts";
import type { StreamHub } from "../hub.ts";
import type { KafkaPayload } from "../payloads.ts";
import type { KafkaClient, KafkaMessage, PartitionOffset, TopicPartition } from "./client.ts";
import type { Envelope } from "./message-text.ts";
import { partitionName } from "./survey.ts";

export type ReadingParts = {
  client: KafkaClient;
  hub: StreamHub;
  record: SupervisorRecord;
  stream: StreamSpec;
  onCommit: () => void;
};

/** Polling stops while this much is uncommitted on the node, so that supervisors that catch up leave room for other writers. */
const MAX_PENDING_BYTES = 96 << 20;
/** What a message costs in memory besides its value. */
const MESSAGE_OVERHEAD_BYTES = 64;
const NO_VALUE = Buffer.alloc(0);

const envelopeOf = ({ timestamp, key = null, headers = [] }: KafkaMessage): Envelope => ({
  timestamp: timestamp === undefined || timestamp < 0 ? null : timestamp,
  key,
  headers: headers.flatMap((header) => Object.entries(header)),
});

function payloadOf(
  { topic, partition }: TopicPartition,
  messages: KafkaMessage[],
  hasEnvelopes: boolean,
): KafkaPayload {
  const values = messages.map(({ value }) => value ?? NO_VALUE);
  let end = 0;
  return {
    kind: "kafka",
    topic,
    partition,
    bytes: joined(values),
    ends: values.map(({ length }) => (end += length)),
    offsets: messages.map(({ offset }) => offset),
    envelopes: hasEnvelopes ? messages.map(envelopeOf) : [],
  };
}

/** The client is assigned `starts`, and must be new: one that has read before could still give messages or positions from further on. */
export class Reading {
  /** By partition: the offset after the last one that was submitted. */
  readonly reached: Map<string, number>;
  readonly #parts: ReadingParts;
  readonly #pending = new Set<Promise<void>>();
  #pendingBytes = 0;
  #failure: { error: unknown } | undefined;

  constructor(parts: ReadingParts, starts: PartitionOffset[]) {
    this.#parts = parts;
    this.reached = new Map(starts.map((start) => [partitionName(start), start.offset]));
  }

  /** Submits the messages that have arrived, and tells whether there were any. Throws if an earlier one was not committed. */
  async step(): Promise<boolean> {
    const { client, hub } = this.#parts;
    // The hub counts only the values of messages, which understates what many small ones take.
    while (this.#pending.size > 0 && Math.max(this.#pendingBytes, hub.pendingBytes) > MAX_PENDING_BYTES)
      await Promise.race(this.#pending);
    if (this.#failure) throw this.#failure.error;
    const messages = await client.poll();
    for (const own of groupBy(messages, partitionName).values()) this.#submit(own[0]!, own, own.at(-1)!.offset + 1);
    if (messages.length > 0) return true;
    // Staying before a transaction's marker would show as lag, and as lost messages once the broker deletes the marker.
    for (const position of client.positions()) this.#submit(position, [], position.offset);
    return false;
  }

  /** Resolves once nothing more of this reading can be committed. */
  async drain(): Promise<void> {
    await Promise.all(this.#pending);
  }

  #submit(place: TopicPartition, messages: KafkaMessage[], next: number): void {
    const { hub, record, stream, onCommit } = this.#parts;
    const { id, version, dataSource } = record;
    const partition = partitionName(place);
    const from = this.reached.get(partition);
    if (from === undefined || next <= from) return;
    this.reached.set(partition, next);
    const fresh = messages.filter(({ offset }) => offset >= from);
    const payload = payloadOf(place, fresh, stream.messageFormat!.envelope !== null);
    const bytes = payload.bytes.length + fresh.length * MESSAGE_OVERHEAD_BYTES;
    const advance = { dataSource, source: supervisorSource(id), partition, from, next, supervisor: { id, version } };
    const submitted: Promise<void> = hub
      .submit(stream, payload, advance)
      .then(onCommit, (error: unknown) => void (this.#failure ??= { error }))
      .finally(() => {
        this.#pending.delete(submitted);
        this.#pendingBytes -= bytes;
      });
    this.#pending.add(submitted);
    this.#pendingBytes += bytes;
  }
}
