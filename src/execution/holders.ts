// Getting holders for the segments of a query, and getting them again when the cache lets a reader down.
import { ThawError } from "../core/errors.ts";
import { fingerprintOf, type Fingerprint } from "../core/fingerprint.ts";
import { emptyStats } from "../core/query-stats.ts";
import { firstIndex } from "../core/search.ts";
import { holderRows, rowAt, sliceHolder, type HolderData } from "../cursor/holder-data.ts";
import { builtInEngine } from "../engine/engines.ts";
import { rowsSink, type ProbingSink } from "../engine/join/inline-probes.ts";
import type { Lease } from "../loader/index.ts";
import { routeOf, ROUTES } from "../loader/pool.ts";
import type { Stage } from "../plan/stage.ts";
import type { Execution } from "./execution.ts";
import type { BareDescriptor, QuerySpec } from "./peers.ts";

/** What the stage asks of each segment. A custom engine's code runs only on the actors. */
export async function specOf(
  execution: Execution,
  { source, filter, virtualColumns, context, sink }: Stage,
): Promise<QuerySpec> {
  const probe = (sink as ProbingSink).probes?.[0];
  const reader = probe ? rowsSink(probe.columns) : sink;
  const own = reader.kind === "custom" ? await execution.run("spec", { sink }) : builtInEngine(reader).spec(reader);
  return {
    ...own,
    filter,
    virtualColumns,
    sparseColumns: source.kind === "table" ? source.sparseColumns : [],
    queryContext: context,
  };
}

/** A segment's tasks prefer one actor, whose block cache then has its blocks. */
export const affinityOf = ({ segment }: BareDescriptor): number => routeOf(segment.id) / ROUTES;

/** Half-open, in block numbers. `from` may have a fraction. */
export type BlockRange = { from: number; until: number };

export const EVERY_BLOCK: BlockRange = { from: 0, until: Infinity };

export const rangeOf = ({ blocks, firstRow, blockRows }: HolderData): BlockRange => ({
  from: Math.max(blocks[0]!, firstRow / blockRows),
  until: blocks.at(-1)! + 1,
});

export function narrowHolder(holder: HolderData, { from, until }: BlockRange): HolderData {
  const position = (block: number): number =>
    firstIndex(holder.blocks.length, (index) => holder.blocks[index]! + 1 > block);
  const sliced = sliceHolder(holder, position(from), position(until));
  return Number.isInteger(from) ? sliced : { ...sliced, firstRow: rowAt(holder, from) };
}

/** Cuts a holder into the fewest equal parts that have about `rows` rows at most. */
export function splitHolder(holder: HolderData, rows: number): HolderData[] {
  const { length } = holder.blocks;
  const count = Math.min(length, Math.ceil(holderRows(holder) / rows));
  const edge = (part: number): number => Math.round((part * length) / count);
  return Array.from({ length: count }, (_, part) => sliceHolder(holder, edge(part), edge(part + 1)));
}

function countHolder({ stats }: Execution["options"], { projection, selection }: HolderData): void {
  if (selection) stats.indexedSegments++;
  if (projection === null) return;
  const entry = stats.projections.find(({ name }) => name === projection);
  if (entry) entry.segments++;
  else stats.projections.push({ name: projection, segments: 1 });
}

export function countScanned({ options: { stats } }: Execution, holder: HolderData): void {
  stats.blocksScanned += holder.blocks.length;
  stats.rowsScanned += holderRows(holder);
}

const fingerprints = new WeakMap<QuerySpec, Fingerprint | undefined>();

/** The segment's holders, each pinned until the next is asked for. Unless `isCounted`, only what they fetch is counted. */
export async function* holdersOf(
  execution: Execution,
  { segment, interval }: BareDescriptor,
  spec: QuerySpec,
  isCounted: boolean,
): AsyncGenerator<HolderData> {
  const { signal, priority, stats, trace } = execution.options;
  if (!fingerprints.has(spec)) fingerprints.set(spec, fingerprintOf(spec));
  const own = isCounted ? stats : emptyStats();
  const leases: AsyncIterable<Lease> = execution.services.loader.acquire(
    segment,
    { ...spec, interval },
    { signal, priority, stats: own, trace },
    fingerprints.get(spec),
  );
  let isFirst = true;
  try {
    for await (const lease of leases) {
      try {
        if (isCounted && isFirst) countHolder(execution.options, lease.holder);
        isFirst = false;
        yield lease.holder;
      } finally {
        lease.release();
      }
    }
  } finally {
    if (!isCounted) {
      stats.requests += own.requests;
      stats.bytesFetched += own.bytesFetched;
    }
  }
}

const MAX_REFETCHES = 3;

/** Rethrows the error unless it is a damaged cache file and fetching that again is still worth a try. */
export function forgetDamagedFile({ services }: Execution, error: unknown, attempt: number): void {
  if (!(error instanceof ThawError) || error.code !== "damagedCache") throw error;
  services.loader.invalidate(String(error.details.path));
  if (attempt >= MAX_REFETCHES) throw error;
}
