// Scans, streamed: the next rows are read only when the consumer has taken the ones before.
import { batchBytes, type Batch } from "../../core/batch.ts";
import { TIME_COLUMN, type OrderBy } from "../../core/types.ts";
import type { HolderData } from "../../cursor/holder-data.ts";
import { CHUNK_ROWS, type EncodedRows, type ResultRows } from "../../engine/engine.ts";
import type { ScannedRows } from "../../engine/scan/encode.ts";
import { scanSpec, type Scan } from "../../engine/scan/scan.ts";
import { finishQuery, forActors } from "./aggregate.ts";
import { mapAhead, type Execution } from "./execution.ts";
import {
  countScanned,
  forgetDamagedFile,
  holdersOf,
  narrowHolder,
  querySpec,
  splitHolder,
  type QuerySpec,
} from "./holders.ts";
import { fromOwner, headerOf, sentPiece, type Shard } from "./shards.ts";
import { columnNames, rowSpan, withRows, type BarePiece, type QueryPiece } from "./source.ts";

const SLICE_ROWS = 524_288;
const MAX_PIECES_AHEAD = 16;
const MAX_PAUSE_MS = 500;
/** An element of the response stays under its `batchSize` only where its rows would take more than this. */
const MAX_ELEMENT_BYTES = 64 * 2 ** 20;

/** `remaining` counts down the rows that are still wanted, those to be skipped included. */
type Scanning = { execution: Execution; query: Scan; spec: QuerySpec; remaining: number };

/** Some rows, and the first block that they leave unread. */
type Scanned = { batches: Batch[]; nextBlock: number };

async function* holderBatches(scanning: Scanning, holder: HolderData): AsyncGenerator<Scanned> {
  const { execution } = scanning;
  const query = forActors(scanning.query);
  const scan = async (slice: HolderData): Promise<Scanned & { rest: HolderData }> => {
    const { batches, resumeAt } = await execution.run("scan", { query, holder: slice, limit: scanning.remaining });
    const nextBlock = resumeAt ?? slice.blocks.at(-1)! + 1;
    execution.options.stats.shards++;
    countScanned(execution, narrowHolder(slice, { from: 0, until: nextBlock }));
    return { batches, nextBlock, rest: narrowHolder(slice, { from: nextBlock, until: Infinity }) };
  };
  for await (let scanned of mapAhead(
    execution,
    splitHolder(holder, SLICE_ROWS),
    execution.services.processing.threads,
    scan,
  )) {
    yield scanned;
    while (scanned.rest.blocks.length > 0) yield (scanned = await scan(scanned.rest));
  }
}

async function* pieceBatches(
  scanning: Scanning,
  piece: BarePiece,
  firstBlock: number,
  isCounted: boolean,
): AsyncGenerator<Scanned> {
  for await (const holder of holdersOf(scanning.execution, piece, { ...scanning.spec, firstBlock }, isCounted)) {
    yield* holderBatches(scanning, holder);
  }
}

/** A reader that pauses loses its pins, which other queries may be waiting for, and takes them again when it goes on. */
async function* storedOrder(scanning: Scanning, piece: BarePiece, from: number): AsyncGenerator<Scanned> {
  const { execution } = scanning;
  for (let [firstBlock, failures, isFirst] = [from, 0, from === 0]; ; isFirst = false) {
    const reading = pieceBatches(scanning, piece, firstBlock, isFirst);
    const pause = { timer: undefined as NodeJS.Timeout | undefined, hasLetGo: false };
    const letGo = (): void => {
      pause.hasLetGo = true;
      void execution.track(reading.return(undefined));
    };
    try {
      for await (const { batches, nextBlock } of reading) {
        firstBlock = nextBlock;
        pause.timer = setTimeout(letGo, MAX_PAUSE_MS).unref();
        yield { batches, nextBlock };
        clearTimeout(pause.timer);
      }
      if (!pause.hasLetGo) return;
    } catch (error) {
      forgetDamagedFile(execution, error, failures++);
    } finally {
      clearTimeout(pause.timer);
    }
  }
}

/** For another node's scan. */
export async function* scanHere(execution: Execution, shard: Shard<"scan">): AsyncGenerator<Scanned> {
  const scanning: Scanning = { execution, query: shard.query, spec: shard.spec, remaining: shard.limit };
  for await (const scanned of storedOrder(scanning, shard.piece, shard.firstBlock)) {
    yield scanned;
    for (const { rows } of scanned.batches) scanning.remaining -= rows;
    if (scanning.remaining <= 0) return;
  }
}

/** If the owner fails, another node goes on from the first block that it left unread. */
async function* ownersBatches(scanning: Scanning, piece: QueryPiece): AsyncGenerator<Batch> {
  const { execution, query, spec } = scanning;
  let firstBlock = 0;
  const rest = (): Shard => {
    const limit = scanning.remaining;
    return { kind: "scan", query: forActors(query), spec, piece: sentPiece(piece), firstBlock, limit };
  };
  for await (const scanned of fromOwner(execution, piece.segment, rest, () =>
    storedOrder(scanning, piece, firstBlock),
  )) {
    firstBlock = scanned.nextBlock;
    yield* scanned.batches;
  }
}

async function isStoredInOrder(
  { execution, query }: Scanning,
  [piece, ...others]: readonly QueryPiece[],
): Promise<boolean> {
  if (others.length > 0) return false;
  if (query.orderBy.length === 0) return true;
  const isVirtual = ({ column }: OrderBy): boolean => query.virtualColumns.some(({ name }) => name === column);
  if (query.orderBy.some((key) => key.descending || isVirtual(key))) return false;
  const { ordering } = (await headerOf(execution, piece!.segment, query.context.maxFetchBytes)).tables[0]!;
  return query.orderBy.every(({ column }, index) => ordering[index]?.column === column && !ordering[index].descending);
}

async function* groupBatches(scanning: Scanning, group: readonly QueryPiece[]): AsyncGenerator<Batch> {
  const { execution, query, remaining } = scanning;
  if (await isStoredInOrder(scanning, group)) {
    yield* ownersBatches(scanning, group[0]!);
    execution.advanceProgress(1);
    return;
  }
  const chunks = finishQuery(execution, { ...query, offset: 0, limit: remaining }, group, {
    unfinalized: [],
    encoding: null,
  });
  for await (const chunk of chunks) yield (chunk as ResultRows).batch;
}

/** The pieces in groups, such that every row of one group comes before every row of the next. */
function inGroups(pieces: readonly QueryPiece[], [first]: readonly OrderBy[]): QueryPiece[][] {
  if (!first) return pieces.map((piece) => [piece]);
  if (first.column !== TIME_COLUMN) return pieces.length > 0 ? [[...pieces]] : [];
  const groups: QueryPiece[][] = [];
  let end = -Infinity;
  for (const piece of pieces.toSorted((a, b) => rowSpan(a).start - rowSpan(b).start)) {
    if (rowSpan(piece).start >= end) groups.push([]);
    groups.at(-1)!.push(piece);
    end = Math.max(end, rowSpan(piece).end);
  }
  return first.descending ? groups.reverse() : groups;
}

/** Brings a piece into the cache and lets go of it: pins held for later could starve the piece being read now. */
export async function* prefetchHere(execution: Execution, { piece, spec }: Shard<"prefetch">): AsyncGenerator<null> {
  const holders = holdersOf(execution, piece, spec, false);
  await holders.next();
  await holders.return(undefined);
  yield null;
}

async function prefetch({ execution, spec }: Scanning, piece: QueryPiece): Promise<void> {
  const shard = { kind: "prefetch", spec, piece } as const;
  const sent = (): Shard => ({ ...shard, piece: sentPiece(piece) });
  for await (const _ of fromOwner(execution, piece.segment, sent, () => prefetchHere(execution, shard)));
}

/** Fills in `columns` as Druid does: the time, the virtual columns, and then the rest. */
export function withColumns(query: Scan, pieces: readonly QueryPiece[]): Scan {
  if (query.columns) return query;
  const stored = columnNames(pieces);
  const first = stored[0] === TIME_COLUMN ? [TIME_COLUMN] : [];
  return { ...query, columns: [...new Set([...first, ...query.virtualColumns.map(({ name }) => name), ...stored])] };
}

/** The scan's rows in order, with its offset and limit applied. */
export async function* scannedRows(
  execution: Execution,
  query: Scan,
  pieces: readonly QueryPiece[],
): AsyncGenerator<ScannedRows> {
  const spec = querySpec(query, scanSpec(query));
  const scanning: Scanning = { execution, query, spec, remaining: query.offset + query.limit };
  const groups = inGroups(withRows(pieces), query.orderBy);
  let [toSkip, prefetched] = [query.offset, 0];
  for (const [index, group] of groups.entries()) {
    // The look-ahead grows with what has been read, so a small limit fetches no segment that it does not need.
    const horizon = Math.min(index + Math.min(index, MAX_PIECES_AHEAD), groups.length - 1);
    for (prefetched = Math.max(prefetched, index); prefetched < horizon;) {
      void execution.track(prefetch(scanning, groups[++prefetched]![0]!));
    }
    const segmentId = group.length === 1 && query.orderBy.length === 0 ? group[0]!.segmentId() : null;
    for await (const batch of groupBatches(scanning, group)) {
      const [start, end] = [Math.min(toSkip, batch.rows), Math.min(scanning.remaining, batch.rows)];
      toSkip -= start;
      scanning.remaining -= end;
      if (start < end) yield { batch, start, end, segmentId };
      if (scanning.remaining === 0) return;
    }
  }
}

/** Regroups rows so that each encoding task gets a whole number of the response's elements. */
async function* inElements(rows: AsyncIterable<ScannedRows>, batchSize: number): AsyncGenerator<ScannedRows[]> {
  const size = batchSize * Math.ceil(CHUNK_ROWS / batchSize);
  let [parts, count, bytes] = [[] as ScannedRows[], 0, 0];
  for await (const part of rows) {
    for (let { start } = part; start < part.end;) {
      const end = Math.min(part.end, start + size - count);
      parts.push({ ...part, start, end });
      [count, bytes, start] = [count + end - start, bytes + batchBytes(part.batch), end];
      if (count < size && bytes < MAX_ELEMENT_BYTES) continue;
      yield parts;
      [parts, count, bytes] = [[], 0, 0];
    }
  }
  if (count > 0) yield parts;
}

export function runScan(execution: Execution, given: Scan, pieces: readonly QueryPiece[]): AsyncGenerator<EncodedRows> {
  const query = withColumns(given, pieces);
  const elements = inElements(scannedRows(execution, query, pieces), query.batchSize);
  return mapAhead(execution, elements, execution.services.processing.threads, (parts) =>
    execution.run("encodeScan", { query: forActors(query), parts }),
  );
}
