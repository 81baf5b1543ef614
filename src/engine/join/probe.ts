// Probes a hash join's table with a batch, and gives the rows of the result.
import type { Batch, BatchColumn, LongData } from "../../core/batch.ts";
import { invalidInput } from "../../core/errors.ts";
import { batchSource } from "../../cursor/row-source.ts";
import type { CursorControl } from "../../cursor/vectors.ts";
import { exprColumns } from "../../expression/ast.ts";
import { scratch, withArena } from "../../kernels/arena.ts";
import type { Join, JoinKey, Kept, RowSteps } from "../../plan/stage.ts";
import { concatBatches, longColumnOf, rowsBetween, wordsOf } from "../batches.ts";
import type { RowRange } from "../engine.ts";
import { openBatch, refTo, type BatchRef } from "../exchange/batch-ref.ts";
import { partitionByColumns } from "../exchange/tasks.ts";
import { expand, stepRows, takeColumns, type Expanded, type Expanding, type Resume } from "../expansion.ts";
import { collectRows } from "../scan/collect-rows.ts";
import type { BuildSide } from "./build.ts";
import { firstMatches } from "./hash-table.ts";
import { keyColumn, keyWords } from "./keys.ts";

/** The result may be in the arena if it `isTemporary`. */
export type Probing = { join: Join; side: BuildSide; isTemporary?: boolean };

/** Rows of the probe and of the build side that go together, in the order of the probe's. */
type Pairs = { probe: Uint32Array; build: Uint32Array; count: number };

const POSITION = "\0position";

/** Like `listPairs`, for a table whose keys are unique. The loop has no branch for the processor to mispredict. */
function listMatches(matches: Int32Array, at: Resume, pairs: Pairs): void {
  const { probe, build } = pairs;
  let { row } = at;
  let count = 0;
  for (; row < matches.length && count < probe.length; row++) {
    probe[count] = row;
    build[count] = matches[row]! - 1;
    count += Number(matches[row] !== 0);
  }
  at.row = probe.length === 0 ? matches.length : row;
  pairs.count = count;
}

/** Lists the pairs with equal keys from `at` on, until there is no room. `at.within` is the link of the chain to go on at. */
function listPairs({ join, side }: Probing, matches: Int32Array, at: Resume, pairs: Pairs): void {
  const [{ probe, build }, { next }, { matched }] = [pairs, side.table, side];
  // Without pairs or a further condition, one match says all about a probe row, and a chain need be flagged only once.
  const needsAll = join.givesPairs || join.residual !== null;
  let [row, link, count] = [at.row, at.within, 0];
  for (; row < matches.length; row++) {
    link ||= matches[row]!;
    if (!needsAll && link !== 0 && matched !== null && link === matches[row] && matched[link - 1] !== 0) link = 0;
    for (; link !== 0 && count < probe.length; link = needsAll || matched !== null ? next[link]! : 0) {
      probe[count] = row;
      build[count++] = link - 1;
    }
    if (link !== 0) break;
  }
  [at.row, at.within, pairs.count] = [row, link, count];
}

function pairedColumns(
  input: Batch,
  side: BuildSide,
  names: readonly string[],
  { probe, build, count }: Pairs,
  isTemporary = false,
): BatchColumn[] {
  return [
    ...takeColumns(input, names, probe.subarray(0, count), isTemporary),
    ...takeColumns(side.batch, names, build.subarray(0, count), isTemporary),
  ];
}

function keepPassing(input: Batch, side: BuildSide, residual: RowSteps, pairs: Pairs, control: CursorControl): void {
  const names = [residual.filter!, ...residual.virtualColumns.map(({ expr }) => expr)].flatMap(exprColumns);
  const positions = longColumnOf(POSITION, rowsBetween(0, pairs.count));
  const batch = { rows: pairs.count, columns: [...pairedColumns(input, side, names, pairs, true), positions] };
  const source = batchSource(batch, { ...residual, canVectorize: residual.context.vectorize !== false }, control);
  const wanted = { columns: [POSITION], positions: null, limit: Infinity, enough: { rows: Infinity, bytes: Infinity } };
  let count = 0;
  for (const { columns } of collectRows(source, wanted, control).batches) {
    const passed = wordsOf(columns[0]!.data as LongData);
    for (let at = 0; at < passed.length; at += 2, count++) {
      pairs.probe[count] = pairs.probe[passed[at]!]!;
      pairs.build[count] = pairs.build[passed[at]!]!;
    }
  }
  pairs.count = count;
}

const flagsOf = (name: string | null, flags: ArrayLike<number>): BatchColumn[] =>
  name === null ? [] : [longColumnOf(name, flags)];

const isKept = (kept: Kept, hasMatch: boolean): boolean => kept === "marked" || hasMatch === (kept === "matched");

/**
 * Goes through the probe rows from `first` up to `at.row`, whose pairs are now all known. Gives the pairs, if the join
 * gives any, and between them the rows that it keeps on their own, each paired with the build side's row of nulls.
 */
function withKeptRows({ join, side }: Probing, pairs: Pairs, first: number, at: Resume): Pairs & { marks: Uint8Array } {
  const room = pairs.count + at.row - first;
  const [probe, build, marks] = [scratch(Uint32Array, room), scratch(Uint32Array, room), scratch(Uint8Array, room)];
  let [count, pair] = [0, 0];
  for (let row = first; row <= at.row; row++) {
    for (; pair < pairs.count && pairs.probe[pair] === row; pair++, at.count++) {
      if (!join.givesPairs) continue;
      probe[count] = row;
      build[count++] = pairs.build[pair]!;
    }
    if (join.isSingle && at.count > 1) throw invalidInput("a subquery that is used as a value gave more than one row");
    if (row === at.row) break;
    if (isKept(join.keeps.probe, at.count > 0)) {
      marks[count] = Number(at.count > 0);
      probe[count] = row;
      build[count++] = side.rows;
    }
    at.count = 0;
  }
  return { probe, build, count, marks: marks.subarray(0, count) };
}

/** Gives the function that joins the next rows of the input, at most `maxPairs` of them. */
export function startProbing(
  probing: Probing,
  input: Batch,
  maxPairs: number,
  control: CursorControl,
): (at: Resume) => Batch {
  const { join, side } = probing;
  const keys = join.keys.map((key, at) => ({
    ...key,
    data: keyColumn(input, key.probe, key).data,
    index: side.indexes[at],
  }));
  const matches = firstMatches(side.table, keyWords(keys, input.rows), input.rows);
  const room = Math.min(maxPairs, input.rows * (side.table.isUnique ? 1 : side.rows));
  const pairs = { probe: scratch(Uint32Array, room), build: scratch(Uint32Array, room), count: 0 };
  return (at) => {
    control.checkCanceled();
    const first = at.row;
    if (side.table.isUnique) listMatches(matches, at, pairs);
    else listPairs(probing, matches, at, pairs);
    if (join.residual && pairs.count > 0) withArena(() => keepPassing(input, side, join.residual!, pairs, control));
    if (side.matched) for (let pair = 0; pair < pairs.count; pair++) side.matched[pairs.build[pair]!] = 1;
    if (!join.keeps.probe && !join.givesPairs) return { rows: 0, columns: [] };
    const kept = join.keeps.probe ? withKeptRows(probing, pairs, first, at) : { ...pairs, marks: [] };
    // Where each row has come through once, as it often has after the key filter, the probe's columns need no copying.
    const isEveryRow = kept.count === input.rows && !canMultiply(probing);
    const own = isEveryRow ? input.columns.filter(({ name }) => join.columns.includes(name)) : [];
    const taken = pairedColumns(
      isEveryRow ? { ...input, columns: [] } : input,
      side,
      join.columns,
      kept,
      probing.isTemporary,
    );
    return { rows: kept.count, columns: [...own, ...taken, ...flagsOf(join.markColumn, kept.marks)] };
  };
}

/** Whether a probe row can give more than one row. */
export const canMultiply = ({ join, side }: Probing): boolean => join.givesPairs && !side.table.isUnique;

export const probeSide = (given: Probing & Expanding, control: CursorControl): Expanded =>
  expand(given, (input) => startProbing(given, input, stepRows(given.maxBytes, given.join.columns.length), control));

function keptRows(kept: Kept, matched: Uint8Array, { from, until }: RowRange): Uint32Array {
  const rows = scratch(Uint32Array, until - from);
  let count = 0;
  for (let row = from; row < until; row++) if (isKept(kept, matched[row] !== 0)) rows[count++] = row;
  return rows.subarray(0, count);
}

/** Once all probes are done: those of the build side's rows in `range` that the join keeps. The probe's columns are absent. */
export function keptBuildRows({ join, side, range }: Probing & { range: RowRange }): { outputs: BatchRef[] } {
  const matched = side.matched!;
  const rows = keptRows(join.keeps.build, matched, range);
  const columns = [
    ...takeColumns(side.batch, join.columns, rows),
    ...flagsOf(join.markColumn, join.markColumn === null ? [] : rows.map((row) => matched[row]!)),
  ];
  return { outputs: rows.length > 0 ? [refTo({ rows: rows.length, columns })] : [] };
}

export type SidePartitioning = { keys: JoinKey[]; side: "probe" | "build"; seed: number; parts: number };

/** For a join that is too large for one table. Rows with equal keys get the same partition, on either side. */
export function partitionSide({ keys, side, inputs, seed, parts }: SidePartitioning & { inputs: BatchRef[] }) {
  const batch = concatBatches(inputs.map(openBatch));
  const columns = keys.map((key) => keyColumn(batch, key[side], key));
  return { outputs: partitionByColumns(batch, columns, seed, parts) };
}
