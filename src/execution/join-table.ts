// A hash join's table, from the main loop: whether it fits in the query's memory, and its life there.
import { totalBytes, totalRows, type BatchRef } from "../engine/exchange/batch-ref.ts";
import type { BuildSide } from "../engine/join/build.ts";
import type { KeyBounds } from "../plan/key-filters.ts";
import type { Join } from "../plan/stage.ts";
import type { Execution } from "./execution.ts";

/** A table takes about this much for each row, besides the row itself. */
const BYTES_PER_ROW = 28;

export const tableBytes = (refs: BatchRef[]): number => totalBytes(refs) + BYTES_PER_ROW * totalRows(refs);

/** Tables that are still in use leave less for the next, but never so little that partitions become tiny. */
export function roomForTable({ memory: { shares, reservedBytes }, services }: Execution): number {
  const free = Math.max((shares.heldBytes - reservedBytes) / 2, shares.heldBytes / 16);
  return Math.min(free, services.processing.arenaBytes / 4);
}

export const fits = (execution: Execution, build: BatchRef[]): boolean =>
  tableBytes(build) <= roomForTable(execution) || totalRows(build) <= 1;

/** A table `isUnused` once every task that reads it has ended. Only then may another join have its buffer. */
export type JoinTable = { side: BuildSide; bounds: (KeyBounds | null)[]; release: (isUnused: boolean) => void };

export async function buildTable(
  execution: Execution,
  join: Join,
  inputs: BatchRef[],
  wantsBounds: boolean,
): Promise<JoinTable> {
  const {
    memory,
    services: { ledger },
  } = execution;
  using _building = memory.reserve(tableBytes(inputs));
  const buffer = ledger.tableBuffers.take(tableBytes(inputs));
  const { side, bounds, newBytes } = await execution.run("build", { join, inputs, wantsBounds, buffer });
  const reserved = memory.reserve(side.bytes);
  function release(isUnused: boolean): void {
    reserved[Symbol.dispose]();
    if (isUnused) ledger.tableBuffers.giveBack(buffer);
    ledger.releaseShared(isUnused ? newBytes : side.bytes, memory.shares.heldBytes);
  }
  return { side, bounds, release };
}

/** Gives the chunks, which are all that reads the table, and then releases it. */
export async function* withTable<T>({ release }: JoinTable, chunks: AsyncIterable<T>): AsyncGenerator<T> {
  let isDone = false;
  try {
    yield* chunks;
    isDone = true;
  } finally {
    // After an error or an early return, a task may still be running.
    release(isDone);
  }
}
