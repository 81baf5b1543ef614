import fc from "fast-check";
import { expect, test } from "vitest";
import { parseListing } from "../../src/ingest/import/listing.ts";
import { druidTimeline, uncoveredParts } from "../../src/ingest/import/timeline.ts";

const dayOf = (time: number) => new Date(time).getUTCDate();

/** Named by its path, over the days from `first` up to `end`. */
const segment = (path: string, [first, end]: number[], version: string, shardSpec: object = { type: "none" }) => ({
  dataSource: "t",
  interval: `2024-01-0${first}/2024-01-0${end}`,
  version,
  shardSpec,
  loadSpec: { type: path === "tombstone" ? path : "local", path },
});

const numbered = (partitionNum: number, partitions: number) => ({ type: "numbered", partitionNum, partitions });
const overwrite = (partitionId: number, atomicUpdateGroupSize: number) => ({
  type: "numbered_overwrite",
  partitionId,
  startRootPartitionId: 0,
  endRootPartitionId: 2,
  minorVersion: 1,
  atomicUpdateGroupSize,
});
const single = (path: string, partitionNum: number, start: string | null, end: string | null) =>
  segment(path, [1, 5], "v2", { type: "single", partitionNum, start, end, numCorePartitions: -1 });
const old = segment("old", [1, 5], "v1");
const three = [0, 1, 2].map((partition) => segment(`p${partition}`, [1, 2], "v1", numbered(partition, 2)));

test.each([
  ["a later version hides an earlier", [old, segment("new", [1, 5], "v2")], { new: "1-5" }],
  ["and a part of it", [old, segment("new", [2, 3], "v2")], { old: "1-2 3-5", new: "2-3" }],
  ["a tombstone hides", [old, segment("tombstone", [3, 5], "v2", { type: "tombstone" })], { old: "1-3" }],
  [
    "rows appended to a tombstone show",
    [old, segment("tombstone", [1, 5], "v2", { type: "tombstone" }), segment("new", [1, 5], "v2", numbered(1, 0))],
    { new: "1-5" },
  ],
  [
    "a version that lacks a core partition hides nothing",
    [old, segment("new", [1, 5], "v2", numbered(1, 2))],
    { old: "1-5" },
  ],
  [
    "nor does one of ranges",
    [old, segment("new", [1, 5], "v2", { type: "range", partitionNum: 0, numCorePartitions: 2 })],
    { old: "1-5" },
  ],
  [
    "nor one of single-dimension ranges that states no count and has a gap",
    [old, single("low", 0, null, "g"), single("high", 2, "p", null)],
    { old: "1-5" },
  ],
  [
    "which shows once they meet",
    [old, single("low", 0, null, "g"), single("high", 1, "g", null)],
    { low: "1-5", high: "1-5" },
  ],
  [
    "an unused segment hides nothing",
    [old, { dataSegment: segment("new", [1, 5], "v2"), used: false }],
    { old: "1-5" },
  ],
  [
    "appended partitions need not be consecutive",
    [three[0], three[1], segment("p7", [1, 2], "v1", numbered(7, 2))],
    { p0: "1-2", p1: "1-2", p7: "1-2" },
  ],
  [
    "a minor version replaces some partitions",
    [...three, segment("new", [1, 2], "v1", overwrite(32_768, 1))],
    { p2: "1-2", new: "1-2" },
  ],
  [
    "once it is whole",
    [...three, segment("new", [1, 2], "v1", overwrite(32_768, 2))],
    { p0: "1-2", p1: "1-2", p2: "1-2" },
  ],
])("%s", (_name, segments, want) => {
  const shown = druidTimeline(parseListing(segments, "")).chunks.flatMap((chunk) =>
    chunk.segments.map(({ loadSpec }) => [
      loadSpec.path,
      chunk.visible.map(({ start, end }) => `${dayOf(start)}-${dayOf(end)}`).join(" "),
    ]),
  );
  expect(Object.fromEntries(shown)).toEqual(want);
});

test("overlapping chunks of one version are refused", () =>
  expect(() => druidTimeline(parseListing([old, segment("other", [2, 3], "v1")], ""))).toThrow(
    "neither is the later version",
  ));

test.each([
  ["with its status", [{ dataSegment: old, overshadowed: false }]],
  ["within its datasource", [{ name: "t", segments: [old] }]],
])("a segment may be listed %s", (_name, listing) =>
  expect(parseListing(listing, "")).toEqual(parseListing([old], "")),
);

test("each instant goes to the first layer that covers it", () => {
  const interval = fc.tuple(fc.nat(20), fc.nat(8)).map(([start, length]) => ({ start, end: start + length }));
  const firstWith = (layers: { start: number; end: number }[][], time: number) =>
    layers.flatMap((layer, i) => (layer.some(({ start, end }) => start <= time && time < end) ? [i] : []));
  const property = fc.property(fc.array(fc.array(interval, { maxLength: 3 })), (layers) => {
    const parts = uncoveredParts(layers);
    for (let time = 0; time < 30; time++) expect(firstWith(parts, time)).toEqual(firstWith(layers, time).slice(0, 1));
  });
  fc.assert(property, { seed: 1 });
});
