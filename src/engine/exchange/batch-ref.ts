// How a batch travels through an exchange: in memory, or spilled to a file of its query's. The main loop passes these
// references from task to task, and only actors open them.
import { appendFileSync, closeSync, mkdirSync, openSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { MessageChannel, MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { crc32 } from "node:zlib";
import { Packr, RESET_BUFFER_MODE } from "msgpackr";
import { batchBuffers, batchBytes, columnOfValues, type Batch } from "../../core/batch.ts";
import { messageOf, ThawError } from "../../core/errors.ts";
import type { ColumnSchema } from "../../core/types.ts";
import type { Value } from "../../core/values.ts";
import { discardBuffers } from "../../kernels/discard.ts";
import { sliceBatch } from "../batches.ts";

export type Extent = { path: string; offset: number; length: number; checksum: number };

export type BatchRef = {
  /** Both are zero for a custom engine's partial result, which is never partitioned or spilled. */
  rows: number;
  bytes: number;
  data:
    | { batch: Batch }
    | { port: MessagePort }
    | { spilled: Extent }
    | { values: { columns: ColumnSchema[]; rows: Value[][] } }
    | { custom: unknown };
  /** The first of the batch's rows that counts, where an offset has skipped some. `rows` counts from there. */
  start?: number;
  /** Which partition it is, if it has been partitioned. */
  partition?: number;
  /** Another task will want it too, so a task gets a copy. */
  isShared?: boolean;
  /** For a native response: the one segment that its rows are from, and the time buckets that they fill. */
  segmentId?: string | null;
  buckets?: number[] | null;
};

export const refTo = (batch: Batch): BatchRef => ({ rows: batch.rows, bytes: batchBytes(batch), data: { batch } });

export const customRef = (custom: unknown): BatchRef => ({ rows: 0, bytes: 0, data: { custom } });

/**
 * Puts a batch in a message that waits, unread, on a port of its own. Buffers that a thread receives count towards its
 * next full garbage collection, so the main loop would stall over and over just for passing large results on.
 */
export function refOnPort(batch: Batch): BatchRef {
  const { port1, port2 } = new MessageChannel();
  const ref = { ...refTo(batch), data: { port: port2 } };
  port1.postMessage(batch, batchBuffers([batch]));
  port1.close();
  return ref;
}

/** Empty partitions are left out. */
export const partitionRefs = (partitions: readonly Batch[]): BatchRef[] =>
  partitions.flatMap((batch, partition) => (batch.rows > 0 ? [{ ...refOnPort(batch), partition }] : []));

export const totalBytes = (refs: readonly BatchRef[]): number => refs.reduce((sum, { bytes }) => sum + bytes, 0);

export const totalRows = (refs: readonly BatchRef[]): number => refs.reduce((sum, { rows }) => sum + rows, 0);

export const canSpill = ({ data }: BatchRef): boolean => "batch" in data || "port" in data;

export const portsOf = (refs: readonly BatchRef[]): MessagePort[] =>
  refs.flatMap(({ data }) => ("port" in data ? [data.port] : []));

export type Transferable = ArrayBuffer | MessagePort;

export const transferablesOf = (refs: readonly BatchRef[]): Transferable[] => [
  ...batchBuffers(refs.flatMap(({ data, isShared }) => ("batch" in data && !isShared ? [data.batch] : []))),
  ...portsOf(refs),
];

const packer = new Packr({ useRecords: false, moreTypes: true, mapsAsObjects: true, copyBuffers: true });

function onDisk<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new ThawError("storageFailure", `the query cannot spill to ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Writes the batches to one new file, and says where each is. */
export function spill(refs: readonly BatchRef[], path: string): Extent[] {
  onDisk(path, () => mkdirSync(dirname(path), { recursive: true }));
  let end = 0;
  return refs.map((ref) => {
    const packed = packer.pack(wholeBatch(ref), RESET_BUFFER_MODE);
    onDisk(path, () => appendFileSync(path, packed));
    end += packed.length;
    return { path, offset: end - packed.length, length: packed.length, checksum: crc32(packed) };
  });
}

function readExtent({ path, offset, length, checksum }: Extent): Buffer {
  const packed = Buffer.allocUnsafeSlow(length);
  const file = openSync(path, "r");
  try {
    if (readSync(file, packed, 0, length, offset) === length && crc32(packed) === checksum) return packed;
    throw new Error("what was read back differs from what was written");
  } finally {
    closeSync(file);
  }
}

/** The batch is kept in the reference, since a port gives it only once and the task has to free it. */
function wholeBatch(ref: BatchRef): Batch {
  const { data } = ref;
  let batch: Batch;
  if ("port" in data) {
    batch = receiveMessageOnPort(data.port)!.message as Batch;
    data.port.close();
  } else if ("spilled" in data) {
    const packed = onDisk(data.spilled.path, () => readExtent(data.spilled));
    batch = packer.unpack(packed) as Batch;
    discardBuffers([packed.buffer as ArrayBuffer]);
  } else if ("values" in data) {
    const { columns, rows } = data.values;
    batch = {
      rows: rows.length,
      columns: columns.map((schema, index) =>
        columnOfValues(
          schema,
          rows.map((row) => row[index]!),
        ),
      ),
    };
  } else return (data as { batch: Batch }).batch;
  ref.data = { batch };
  return batch;
}

/** Rows `start` up to `end` of a batch. */
export type BatchRows = Pick<BatchRef, "segmentId"> & { batch: Batch; start: number; end: number };

export function openRows(ref: BatchRef): BatchRows {
  const { start = 0, rows, segmentId } = ref;
  return { batch: wholeBatch(ref), start, end: start + rows, segmentId };
}

export function openBatch(ref: BatchRef): Batch {
  const { batch, start, end } = openRows(ref);
  return end - start < batch.rows ? sliceBatch(batch, start, end) : batch;
}

export const openPartial = (ref: BatchRef): unknown => ("custom" in ref.data ? ref.data.custom : openBatch(ref));

/** Frees the memory of a task's input at once, but for what it is sending on. An export is mostly garbage otherwise. */
export function discardRefs(refs: readonly BatchRef[], sent: readonly Transferable[]): void {
  const kept = new Set(sent);
  const batches = refs.flatMap(({ data }) => ("batch" in data ? data.batch : []));
  discardBuffers(batchBuffers(batches).filter((buffer) => buffer.byteLength > 0 && !kept.has(buffer)));
  for (const port of portsOf(refs)) if (!kept.has(port)) port.close();
}
