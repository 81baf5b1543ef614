// A partition that is too large for one task is sorted and cut into chunks. Each chunk is summarised first. It is then
// evaluated with its neighbours' rows, for frames with offsets, and with the summaries of the rest, for all others.
import type { Batch } from "../../core/batch.ts";
import { compareValues, type Value } from "../../core/values.ts";
import { exprColumns } from "../../expression/ast.ts";
import type { WindowStep } from "../../plan/stage.ts";
import { rowsBetween } from "../batches.ts";
import { takeColumns } from "../expansion.ts";
import { mergerOfStates, rowAggregator } from "./aggregates.ts";
import { columnReaders, keysAt, levelOf, runsOf, type Level, type Sorted } from "./frames.ts";

/** The rows at one end of a chunk that are alike. `states` has each call's aggregate of them, and `row` is the outermost. */
type EdgeRun = { key: Value[]; rows: number; peerGroups: number; states: Value[]; row: Batch };

export type ChunkSummary = Record<"head" | "tail", Record<Level, EdgeRun>>;

/** The rows outside a batch that are like its first row, or its last. `row` is the farthest of them. */
export type Beyond = Record<Level, { rows: number; peerGroups: number; states: Value[]; row: Batch | undefined }>;

const byLevel = <T>(make: (level: Level) => T): Record<Level, T> => ({
  partition: make("partition"),
  peers: make("peers"),
});

/** Peers are found only if a function asks for them. */
export function sortedRuns(batch: Batch, window: WindowStep): Sorted["runs"] {
  const partition = runsOf(batch, window.partitionBy);
  let peers = window.orderBy.length === 0 ? partition : undefined;
  return {
    partition,
    get peers() {
      return (peers ??= runsOf(batch, keysAt(window, "peers")));
    },
  };
}

const keyOf = (batch: Batch, window: WindowStep, level: Level, row: number): Value[] =>
  keysAt(window, level).map((name) => columnReaders(batch)(name)(row));

const isSameKey = (a: Value[], b: Value[]): boolean => compareValues(a, b) === 0;

export function summarize(batch: Batch, window: WindowStep, position: number): ChunkSummary {
  const runs = sortedRuns(batch, window);
  const edge = (row: number, bound: "start" | "end"): Record<Level, EdgeRun> =>
    byLevel((level) => {
      const rows = rowsBetween(runs[level].starts[row]!, runs[level].ends[row]!);
      const states = window.calls.map((call) => {
        if (call.kind !== "aggregate" || levelOf(call.frame[bound]) !== level) return null;
        const aggregate = rowAggregator({ batch, position }, call.aggregator);
        for (const each of rows) aggregate.add(each);
        return aggregate.state();
      });
      const peerGroups = rows.filter((each) => runs.peers.starts[each] === each).length;
      // A large partition has thousands of summaries, so they keep only the columns that a frame takes its value from.
      const names = window.calls.flatMap((call) =>
        call.kind === "value" && levelOf(call.frame[bound]) === level ? exprColumns(call.input) : [],
      );
      const outermost = {
        rows: 1,
        columns: takeColumns(batch, names, Uint32Array.of(rows.at(bound === "start" ? 0 : -1)!)),
      };
      return { key: keyOf(batch, window, level, row), rows: rows.length, peerGroups, states, row: outermost };
    });
  // A chunk's head is in the frames of earlier rows, which reach it by their ends.
  return { head: edge(0, "end"), tail: edge(batch.rows - 1, "start") };
}

export const NOTHING_BEYOND: Beyond = byLevel(() => ({ rows: 0, peerGroups: 0, states: [], row: undefined }));

/** For each chunk, the rows before it that are like its first. Given the chunks backwards, it is those after and its last. */
function passedRows(chunks: ChunkSummary[], { calls }: WindowStep, [front, back]: ("head" | "tail")[]): Beyond[] {
  const mergers = calls.map((call) => (call.kind === "aggregate" ? mergerOfStates(call.aggregator) : undefined));
  const passed = [NOTHING_BEYOND];
  for (const [index, chunk] of chunks.slice(0, -1).entries()) {
    const [own, next] = [chunk[back!], chunks[index + 1]![front!]];
    // A group of peers that goes on into the next chunk is counted there.
    const sharedGroups = Number(isSameKey(own.peers.key, next.peers.key));
    passed.push(
      byLevel((level) => {
        const run = own[level];
        if (!isSameKey(run.key, next[level].key)) return NOTHING_BEYOND[level];
        const earlier = (isSameKey(run.key, chunk[front!][level].key) ? passed[index]! : NOTHING_BEYOND)[level];
        return {
          rows: earlier.rows + run.rows,
          peerGroups: earlier.peerGroups + run.peerGroups - sharedGroups,
          states: run.states.map((state, call) => mergers[call]?.([earlier.states[call] ?? null, state]) ?? null),
          row: earlier.row ?? run.row,
        };
      }),
    );
  }
  return passed;
}

export const surroundings = ({ chunks, window }: { chunks: ChunkSummary[]; window: WindowStep }) => ({
  before: passedRows(chunks, window, ["head", "tail"]),
  after: passedRows(chunks.toReversed(), window, ["tail", "head"]).reverse(),
});
