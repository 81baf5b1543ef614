import { randomBytes } from "node:crypto";
import { groupBy } from "../core/group-by.ts";
import { condense, type Interval } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";

/** What a query needs to know of a segment before it has read any of it. */
export type SegmentRecord = {
  id: string;
  /** The segment's object in deep storage. */
  key: string;
  interval: Interval;
  rows: number;
  bytes: number;
  headerBytes: number;
  /** The times of the earliest and the latest row. */
  minTime: number;
  maxTime: number;
  /** The fingerprint of its schema. */
  schema: string;
  /** Set if a stream wrote it, or it was merged from such segments. These are merged in the background. */
  isStreamed?: true;
};

/** The rows of `segment` that lie in `interval`. A replace can hide part of a segment and leave the rest. */
export type SegmentDescriptor = { segment: SegmentRecord; interval: Interval };

/** 128 random bits, as 32 characters that are safe in any file name. */
export const randomId = (): string => randomBytes(16).toString("hex");

export const referenceTo = ({ segment, interval: { start, end } }: SegmentDescriptor) => ({
  segment: segment.id,
  start,
  end,
});

export const SEGMENTS = "segments/";
export const SEGMENT_SUFFIX = ".thaw";

/** Several datasources may share a folder, so nothing reads a name back from it. */
export const segmentFolder = (dataSource: string): string =>
  `${SEGMENTS}${dataSource.slice(0, 64).replace(/[^\w-]/g, "_") || "_"}/`;

export function newSegmentIdentity(dataSource: string): { id: string; key: string } {
  const id = randomId();
  return { id, key: segmentFolder(dataSource) + id + SEGMENT_SUFFIX };
}

/** Totals for a report. From the log alone, a partly included segment is counted whole. */
export type SegmentSummary = ReturnType<typeof summarizeVisible>;

type Sized = Pick<SegmentRecord, "minTime" | "maxTime" | "rows" | "bytes">;

/** Summarizes distinct segments, each with its visible intervals. */
export function summarizeVisible(parts: readonly { segment: Sized; visible: readonly Interval[] }[]) {
  const total = (field: "rows" | "bytes"): number => parts.reduce((sum, { segment }) => sum + segment[field], 0);
  const segmentsCut = parts.filter(({ segment, visible }) => !coversAllRows(visible, segment)).length;
  return {
    intervals: condense(parts.flatMap(({ visible }) => visible)).map(formatInterval),
    segments: parts.length,
    /** How many of the segments also have rows outside the descriptors, which makes `bytes` an upper bound. */
    segmentsCut,
    /** False if `rows` is an upper bound too. */
    isExact: segmentsCut === 0,
    rows: total("rows"),
    bytes: total("bytes"),
  };
}

export const coversAllRows = (visible: readonly Interval[], { minTime, maxTime }: Sized): boolean =>
  visible.some(({ start, end }) => start <= minTime && maxTime < end);

/** A segment, and the intervals of it that count. */
export type VisiblePart = { segment: Omit<SegmentRecord, "schema">; visible: readonly Interval[] };

export const visibleParts = (descriptors: readonly SegmentDescriptor[]) =>
  Array.from(
    groupBy(descriptors, ({ segment }) => segment),
    ([segment, own]) => ({ segment, visible: condense(own.map(({ interval }) => interval)) }),
  );

export const summarize = (descriptors: readonly SegmentDescriptor[]): SegmentSummary =>
  summarizeVisible(visibleParts(descriptors));
