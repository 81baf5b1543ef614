// Which segments a compaction rewrites, and which of them together. No I/O.
import type { SegmentSchema } from "../catalog/schemas.ts";
import { bucketsOf, type Granularity } from "../core/granularity.ts";
import { groupBy } from "../core/group-by.ts";
import { contains, type Interval } from "../core/interval.ts";
import { TIME_COLUMN } from "../core/types.ts";
import { DEFAULT_SEGMENT_ROWS } from "../ingest/spec.ts";
import { isPublished, type RewriteInput } from "./rewrite-inputs.ts";
import { EVERY_ROW } from "./rewrite-rows.ts";
import { isSameProjection, memoryBytes, mergeShapes, startsWith, union, type Shape } from "./rewrite-shape.ts";
import type { Unit } from "./rewrite-unit.ts";

/** What segments should be like. A null or an empty list asks for no change. */
export type Target = {
  maxRowsPerSegment: number | null;
  segmentGranularity: Granularity | null;
  sortOrder: string[];
  projections: SegmentSchema["projections"];
  dropProjections: string[];
};

/** The inputs whose rows belong in `interval`, which is one time chunk unless they are to be split over several. */
export type Chunk = { interval: Interval; inputs: RewriteInput[] };

/** Inputs that would make one segment. `isNeeded` is false for a single input that already meets the target. */
type Pack = { inputs: RewriteInput[]; shape: Shape; bytes: number; isNeeded: boolean };

export function chunksOf(inputs: readonly RewriteInput[], { segmentGranularity }: Target): Chunk[] {
  const buckets = segmentGranularity && bucketsOf(segmentGranularity);
  const intervalOf = ({ segment: { interval, minTime, maxTime } }: RewriteInput): Interval =>
    buckets ? { start: buckets.floor(minTime), end: buckets.next(buckets.floor(maxTime)) } : interval;
  const chunks = groupBy(inputs, (input) => `${intervalOf(input).start}/${intervalOf(input).end}`);
  return Array.from(chunks.values(), (own) => ({ interval: intervalOf(own[0]!), inputs: own }));
}

function wantedProjections({ projections }: SegmentSchema, target: Target): SegmentSchema["projections"] {
  const replaced = [...target.dropProjections, ...target.projections.map(({ name }) => name)];
  return [...projections.filter(({ name }) => !replaced.includes(name)), ...target.projections];
}

function hasProjections(schema: SegmentSchema, target: Target): boolean {
  const wanted = wantedProjections(schema, target);
  return (
    wanted.length === schema.projections.length &&
    wanted.every((projection) => schema.projections.some((stored) => isSameProjection(projection, stored)))
  );
}

function isOneChunk({ interval, minTime }: RewriteInput["segment"], granularity: Granularity): boolean {
  const { floor, next } = bucketsOf(granularity);
  const chunk = { start: floor(minTime), end: next(floor(minTime)) };
  return contains(chunk, interval) && contains(interval, chunk);
}

/**
 * Whether the segment meets the target and has no hidden rows. Its sort order is only in the header, and is not
 * checked.
 */
function seemsRight(input: RewriteInput, target: Target): boolean {
  const { segment } = input;
  return (
    input.isWhole &&
    segment.rows <= (target.maxRowsPerSegment ?? Infinity) &&
    (target.segmentGranularity === null || isOneChunk(segment, target.segmentGranularity)) &&
    hasProjections(segment.schema, target)
  );
}

function isSorted({ order, columns }: Shape, { sortOrder }: Target): boolean {
  const present = sortOrder.filter((name) => columns.some((column) => column.name === name));
  return startsWith(order, present);
}

/** Whether the chunk can be passed over without reading a header. */
export function isSettled({ inputs: [input, ...others] }: Chunk, target: Target): boolean {
  return others.length === 0 && (!isPublished(input!) || (target.sortOrder.length === 0 && seemsRight(input!, target)));
}

const wantedShape = (shape: Shape, target: Target): Shape => ({
  ...shape,
  projections: wantedProjections(shape, target),
  order: target.sortOrder.length > 0 ? union(target.sortOrder, [TIME_COLUMN], shape.order) : shape.order,
});

/** A segment of more than half the target is left out of merges, or every small append would have it rewritten. */
export const isFull = (shape: Shape, { maxRowsPerSegment }: Target, buildBytes: number): boolean =>
  shape.rows > (maxRowsPerSegment ?? DEFAULT_SEGMENT_ROWS) / 2 || memoryBytes(shape) > buildBytes / 2;

/** `shapes` are those of the chunk's inputs. The result is empty once no two segments that remain would go into one. */
export function planChunk({ inputs }: Chunk, shapes: readonly Shape[], target: Target, buildBytes: number): Unit[] {
  const targetRows = target.maxRowsPerSegment ?? DEFAULT_SEGMENT_ROWS;
  const fullness = (rows: number, bytes: number): number => Math.max(rows / targetRows, bytes / buildBytes);
  const packs: Pack[] = [];

  function absorbs(pack: Pack, other: Pack): boolean {
    // The merged size is at least the sum, which is far cheaper to find.
    if (fullness(pack.shape.rows + other.shape.rows, pack.bytes + other.bytes) > 1) return false;
    const shape = mergeShapes(pack.shape, other.shape);
    if (!shape || memoryBytes(shape) > buildBytes) return false;
    pack.inputs.push(...other.inputs);
    [pack.shape, pack.bytes, pack.isNeeded] = [shape, memoryBytes(shape), true];
    return true;
  }

  for (const [index, input] of inputs.entries()) {
    const isNeeded = !seemsRight(input, target) || !isSorted(shapes[index]!, target);
    const shape = wantedShape(shapes[index]!, target);
    const alone = { inputs: [input], shape, bytes: memoryBytes(shape), isNeeded };
    if (!isNeeded && isFull(shape, target, buildBytes)) continue;
    if (!packs.some((pack) => absorbs(pack, alone))) packs.push(alone);
  }
  return packs
    .filter(({ isNeeded }) => isNeeded)
    .map((pack) => ({
      inputs: pack.inputs,
      shape: pack.shape,
      granularity: target.segmentGranularity,
      maxRowsPerSegment: target.maxRowsPerSegment ?? pack.shape.rows,
      kept: EVERY_ROW,
      rowsLeftOut: 0,
    }));
}
