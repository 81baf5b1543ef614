// The segments that a compaction or a delete reads.
import type { Catalog } from "../catalog/index.ts";
import type { NewSegment } from "../catalog/publication.ts";
import { coversAllRows, summarizeVisible, type SegmentDescriptor, type SegmentSummary } from "../catalog/segments.ts";
import { groupBy } from "../core/group-by.ts";
import { condense, overlaps, type Interval } from "../core/interval.ts";

/** A segment with all of its visible intervals. Rewriting only some would keep a vacuum from erasing its object. */
export type RewriteInput = {
  segment: NewSegment;
  visible: Interval[];
  /** Empty for a segment that the job itself has written. */
  descriptors: SegmentDescriptor[];
  /** Whether every row is known to be visible. */
  isWhole: boolean;
};

function inputOf(catalog: Catalog, descriptors: SegmentDescriptor[]): RewriteInput {
  const { segment } = descriptors[0]!;
  const visible = condense(descriptors.map(({ interval }) => interval));
  const isWhole = coversAllRows(visible, segment);
  return { segment: { ...segment, schema: catalog.schemaOf(segment.schema) }, visible, descriptors, isWhole };
}

/** The segments with a visible descriptor in `interval`, by start time, then commit order. */
export function inputsIn(catalog: Catalog, dataSource: string, interval: Interval): RewriteInput[] {
  const chunks = condense(catalog.overlapping(dataSource, [interval]).map(({ segment }) => segment.interval));
  const bySegment = groupBy(catalog.descriptors(dataSource, chunks), ({ segment }) => segment.id);
  return [...bySegment.values()]
    .filter((descriptors) => descriptors.some((descriptor) => overlaps(descriptor.interval, interval)))
    .map((descriptors) => inputOf(catalog, descriptors));
}

export const isPublished = ({ descriptors }: RewriteInput): boolean => descriptors.length > 0;

export const totalRows = (inputs: readonly RewriteInput[]): number =>
  inputs.reduce((sum, { segment }) => sum + segment.rows, 0);

export const summarizeInputs = (inputs: readonly RewriteInput[]): SegmentSummary => ({
  ...summarizeVisible(inputs),
  segmentsCut: inputs.filter(({ isWhole }) => !isWhole).length,
});
