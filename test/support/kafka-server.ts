// A one-node server of Kafka's protocol, for consumers only. Unlike librdkafka's test broker it has TLS, SASL, aborted
// transactions, gaps between offsets and deleted messages. It speaks the oldest version of each request that has those.
import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer as createTlsServer, type TlsOptions } from "node:tls";

export type Message = {
  value: string | Buffer | null;
  key?: string;
  headers?: Record<string, string>;
  timestamp?: number;
};

type Batch = { first: number; last: number; bytes: Buffer };
type Transaction = { producer: number; first: number };

const int16 = (value: number) => Buffer.from(Int16Array.of(value).buffer).reverse();
const int32 = (value: number) => Buffer.from(Int32Array.of(value).buffer).reverse();
const int64 = (value: number) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer).reverse();
const join = (...parts: Buffer[]) => Buffer.concat(parts);
const string = (text: string) => join(int16(Buffer.byteLength(text)), Buffer.from(text));
const sized = (bytes: Buffer) => join(int32(bytes.length), bytes);
const array = (items: Buffer[]) => join(int32(items.length), ...items);
const [ZERO, NULL_STRING] = [Buffer.of(0), int16(-1)];

function varint(value: number): Buffer {
  const bytes = [];
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return Buffer.of(...bytes, rest);
}

const field = (value: string | Buffer | null | undefined) =>
  value === null || value === undefined ? varint(-1) : join(varint(Buffer.byteLength(value)), Buffer.from(value));

const [TRANSACTIONAL, CONTROL] = [0x10, 0x20];

/** A batch of one record. Its checksum is left at zero, which clients do not check by default. */
function batchOf(
  offset: number,
  message: Omit<Message, "key"> & { key?: string | Buffer },
  flags = 0,
  producer = -1,
): Batch {
  const headers = Object.entries(message.headers ?? {}).map(([name, value]) => join(field(name), field(value)));
  const record = join(
    ZERO,
    varint(0),
    varint(0),
    field(message.key),
    field(message.value),
    varint(headers.length),
    ...headers,
  );
  const time = int64(message.timestamp ?? 0);
  const body = join(int16(flags), int32(0), time, time, int64(producer), int16(0), int32(0), int32(1), field(record));
  return {
    first: offset,
    last: offset,
    bytes: join(int64(offset), sized(join(int32(0), Buffer.of(2), int32(0), body))),
  };
}

export class Partition {
  low = 0;
  high = 0;
  batches: Batch[] = [];
  readonly aborted: Transaction[] = [];
  open: Transaction | undefined;

  /** Consumers of committed messages read up to here. */
  get stable(): number {
    return this.open?.first ?? this.high;
  }

  append(...messages: (Message | string)[]): void {
    for (const given of messages) {
      const message = typeof given === "string" ? { value: given } : given;
      this.batches.push(batchOf(this.high++, message, this.open ? TRANSACTIONAL : 0, this.open?.producer));
    }
  }

  begin(): void {
    this.open = { producer: 1000 + this.high, first: this.high };
  }

  end(outcome: "commit" | "abort"): void {
    const marker = { key: join(int16(0), int16(outcome === "commit" ? 1 : 0)), value: join(int16(0), int32(0)) };
    this.batches.push(batchOf(this.high++, marker, TRANSACTIONAL | CONTROL, this.open!.producer));
    if (outcome === "abort") this.aborted.push(this.open!);
    this.open = undefined;
  }

  /** As retention does. */
  deleteBefore(offset: number): void {
    this.low = offset;
    this.batches = this.batches.filter(({ last }) => last >= offset);
  }
}

function readerOf(bytes: Buffer) {
  let at = 0;
  const take = (length: number) => bytes.subarray(at, (at += Math.max(0, length)));
  const read = {
    skip: take,
    int8: () => take(1).readInt8(),
    int16: () => take(2).readInt16BE(),
    int32: () => take(4).readInt32BE(),
    int64: () => Number(take(8).readBigInt64BE()),
    string: () => take(read.int16()).toString(),
    array: <T>(item: () => T): T[] | null => {
      const length = read.int32();
      return length < 0 ? null : Array.from({ length }, item);
    },
  };
  return read;
}

type Reader = ReturnType<typeof readerOf>;

/** By the request's key: the versions on offer. A client looks for Produce before it takes batches of this format. */
const VERSIONS = { 0: [3, 3], 1: [4, 4], 2: [1, 2], 3: [4, 4], 17: [0, 1], 18: [0, 0], 36: [0, 0] };
const ERRORS = { offsetOutOfRange: 1, unknownTopic: 3, unsupportedVersion: 35, authenticationFailed: 58 };

/** With `login`, clients must give that user and password by SASL PLAIN. */
export async function startKafkaServer({ tls, login }: { tls?: TlsOptions; login?: [string, string] } = {}) {
  const topics = new Map<string, Partition[]>();
  const sockets = new Set<Socket>();
  const describedTopics = new Set<string>();

  function metadata(read: Reader): Buffer {
    const node = array([int32(1)]);
    const described = (read.array(read.string) ?? [...topics.keys()]).map((name) => {
      describedTopics.add(name);
      const partitions = (topics.get(name) ?? []).map((_, id) => join(int16(0), int32(id), int32(1), node, node));
      return join(int16(topics.has(name) ? 0 : ERRORS.unknownTopic), string(name), ZERO, array(partitions));
    });
    const broker = join(int32(1), string("127.0.0.1"), int32(port), NULL_STRING);
    return join(int32(0), array([broker]), string("test"), int32(1), array(described));
  }

  /** Reads a request's list of topics and partitions, and answers with the same lists. */
  const forEachPartition = (read: Reader, answer: (partition: Partition) => Buffer): Buffer =>
    array(
      read.array(() => {
        const name = read.string();
        const answers = read.array(() => {
          const id = read.int32();
          return join(int32(id), answer(topics.get(name)![id]!));
        });
        return join(string(name), array(answers!));
      })!,
    );

  function listOffsets(read: Reader): Buffer {
    read.skip(4);
    const isCommitted = read.int8() === 1;
    const offsetOf = ({ low, stable, high }: Partition) => (read.int64() === -2 ? low : isCommitted ? stable : high);
    return join(
      int32(0),
      forEachPartition(read, (partition) => join(int16(0), int64(-1), int64(offsetOf(partition)))),
    );
  }

  async function fetch(read: Reader): Promise<Buffer> {
    await sleep(10);
    read.skip(16);
    const isCommitted = read.int8() === 1;
    const answers = forEachPartition(read, ({ low, high, stable, batches, aborted }) => {
      const [offset] = [read.int64(), read.int32()];
      const isInRange = offset >= low && offset <= high;
      const found = batches.filter(({ last }) => isInRange && last >= offset && last < (isCommitted ? stable : high));
      const transactions = (isCommitted ? aborted : []).map(({ producer, first }) =>
        join(int64(producer), int64(first)),
      );
      const records = sized(Buffer.concat(found.map(({ bytes }) => bytes)));
      return join(
        int16(isInRange ? 0 : ERRORS.offsetOutOfRange),
        int64(high),
        int64(stable),
        array(transactions),
        records,
      );
    });
    return join(int32(0), answers);
  }

  function serve(socket: Socket): void {
    let [held, isLoggedIn, answered] = [Buffer.alloc(0), !login, Promise.resolve()];
    async function answer(key: number, version: number, read: Reader): Promise<Buffer | undefined> {
      if (key === 18) {
        const ranges = Object.entries(VERSIONS).map(([own, range]) => join(...[Number(own), ...range].map(int16)));
        return join(int16(version > 0 ? ERRORS.unsupportedVersion : 0), array(ranges));
      }
      if (key === 17) return join(int16(0), array([string("PLAIN")]));
      if (key === 36) {
        isLoggedIn = read
          .skip(read.int32())
          .toString()
          .endsWith(`\0${login!.join("\0")}`);
        return join(int16(isLoggedIn ? 0 : ERRORS.authenticationFailed), string("wrong user or password"), int32(0));
      }
      return isLoggedIn ? { 1: fetch, 2: listOffsets, 3: metadata }[key]?.(read) : undefined;
    }
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    socket.on("data", (chunk: Buffer) => {
      for (held = join(held, chunk); held.length >= 4 && held.length >= 4 + held.readInt32BE();) {
        const read = readerOf(held.subarray(4, 4 + held.readInt32BE()));
        held = held.subarray(4 + held.readInt32BE());
        const [key, version, correlation] = [read.int16(), read.int16(), read.int32(), read.string()];
        answered = answered.then(async () => {
          const body = await answer(key, version, read);
          if (body) socket.write(sized(join(int32(correlation), body)));
          else socket.destroy();
        });
      }
    });
  }

  const server = (tls ? createTlsServer(tls, serve) : createServer(serve)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  return {
    address: `127.0.0.1:${port}`,
    /** The topics whose metadata clients have been given. */
    describedTopics,
    /** Adds a partition to the topic, which is made if it is new. */
    addPartition(topic: string): Partition {
      topics.set(topic, [...(topics.get(topic) ?? []), new Partition()]);
      return topics.get(topic)!.at(-1)!;
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
