// Druid's list of used segments, as its metadata API gives it.
import { z } from "zod";
import { invalidInput } from "../../core/errors.ts";
import type { Interval } from "../../core/interval.ts";
import { isObject } from "../../core/json-fields.ts";
import { parseInterval } from "../../core/time/iso.ts";
import { atField, validate } from "../../core/validation.ts";

const whole = z.int().nonnegative();

const SHARD_SPEC = z.object({
  type: z.string().default("none"),
  partitionNum: whole.nullish(),
  /** How many partitions were published together. `single` and `range` specs call it `numCorePartitions`. */
  partitions: whole.nullish(),
  numCorePartitions: z.int().nullish(),
  // The bounds of a `single` spec. Null is unbounded.
  start: z.unknown().optional(),
  end: z.unknown().optional(),
  // Those of `numbered_overwrite`, which replaces a range of partitions within a version.
  partitionId: whole.nullish(),
  startRootPartitionId: whole.nullish(),
  endRootPartitionId: whole.nullish(),
  minorVersion: whole.nullish(),
  atomicUpdateGroupSize: z.int().nullish(),
});

const SEGMENT = z.object({
  dataSource: z.string().min(1),
  interval: z.string(),
  version: z.string(),
  shardSpec: SHARD_SPEC.nullish(),
  loadSpec: z.looseObject({ type: z.string() }),
});

export type LoadSpec = z.output<typeof SEGMENT>["loadSpec"];

export type ListedSegment = {
  /** As Druid writes it. */
  id: string;
  dataSource: string;
  interval: Interval;
  version: string;
  partition: number;
  shardSpec: z.output<typeof SHARD_SPEC>;
  loadSpec: LoadSpec;
};

export function parseSegment(json: unknown, path: string): ListedSegment {
  const { dataSource, version, loadSpec, ...given } = validate(SEGMENT, json, path);
  const interval = atField(`${path}.interval`, () => parseInterval(given.interval));
  const shardSpec = given.shardSpec ?? { type: "none" };
  const partition = shardSpec.partitionId ?? shardSpec.partitionNum ?? 0;
  const name = [dataSource, given.interval.replace("/", "_"), version, ...(partition > 0 ? [partition] : [])];
  return { id: name.join("_"), dataSource, interval, version, partition, shardSpec, loadSpec };
}

/** Also takes the API's other two shapes: datasources that hold their `segments`, and a `dataSegment` with its status. */
export function parseListing(json: unknown, path: string): ListedSegment[] {
  if (isObject(json) && Array.isArray(json.segments)) return parseListing(json.segments, `${path}.segments`);
  if (!Array.isArray(json)) throw invalidInput(`${path}: expected a list of segments`);
  return json.flatMap((item: unknown, index) => {
    const at = `${path}[${index}]`;
    if (!isObject(item)) throw invalidInput(`${at}: expected a segment and not just its id; ask Druid with ?full`);
    if (item.used === false) return [];
    return Array.isArray(item.segments) ? parseListing(item, at) : parseSegment(item.dataSegment ?? item, at);
  });
}
