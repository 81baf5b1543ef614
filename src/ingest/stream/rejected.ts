// The messages that could not be ingested. Each batch that has any writes one object of JSON lines, and none is ever erased.
import { crc32 } from "node:zlib";
import { randomId, segmentFolder, SEGMENTS } from "../../catalog/segments.ts";
import { DAY, HOUR, MINUTE } from "../../core/time/calendar.ts";
import type { DeepStorage } from "../../storage/deep/index.ts";

/** A Kafka message has its place. Bytes that are not UTF-8 are in the field that ends in `Base64`. */
export type RejectedMessage = {
  topic?: string;
  partition?: number;
  offset?: number;
  reason: string;
  key?: string;
  keyBase64?: string;
  value?: string;
  valueBase64?: string;
};

/** Datasources whose names differ only in unusual characters share a folder of segments, but not one of these. */
export const rejectedFolder = (dataSource: string): string =>
  /^[\w-]{1,64}$/.test(dataSource)
    ? `rejected/${dataSource}/`
    : `rejected/${segmentFolder(dataSource).slice(SEGMENTS.length, -1)}.${crc32(dataSource).toString(16)}/`;

/** Keys sort by the time of writing. */
const keyAt = (dataSource: string, time: number): string =>
  rejectedFolder(dataSource) + new Date(time).toISOString().replace(/[-:.]/g, "");

export const newRejectedKey = (dataSource: string): string =>
  `${keyAt(dataSource, Date.now())}-${randomId().slice(0, 8)}.jsonl`;

/** A busy stream's folder is too large to list for its last few objects, so the listings reach back in steps. */
async function* keysNewestFirst(storage: DeepStorage, dataSource: string): AsyncGenerator<string> {
  const [folder, now] = [rejectedFolder(dataSource), Date.now()];
  let last: string | undefined;
  for (const age of [MINUTE, HOUR, DAY, now]) {
    for (const { key } of (await storage.list(folder, keyAt(dataSource, now - age))).reverse())
      if (last === undefined || key < last) yield (last = key);
  }
}

/** The latest ones, newest first. A Kafka message that was written twice, before and after a crash, is given once. */
export async function readRejected(
  storage: DeepStorage,
  dataSource: string,
  limit: number,
): Promise<RejectedMessage[]> {
  const found = new Map<unknown, RejectedMessage>();
  for await (const key of keysNewestFirst(storage, dataSource)) {
    const lines = Buffer.from((await storage.read(key)) ?? [])
      .toString()
      .split("\n")
      .slice(0, -1);
    for (const line of lines.reverse()) {
      const message = JSON.parse(line) as RejectedMessage;
      const { topic, partition, offset } = message;
      found.set(topic === undefined ? message : `${topic} ${partition} ${offset}`, message);
      if (found.size === limit) return [...found.values()];
    }
  }
  return [...found.values()];
}
