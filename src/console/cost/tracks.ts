// Lays a trace's spans out by thread.
import type { TaskName } from "../../engine/actor.ts";
import type { Span, Wait } from "../../core/trace.ts";

type Pool = "Download" | "Processing" | "Remote" | "Waiting";

/** `swatch` is a class in the style sheet. */
export type Category = { label: string; swatch: string; pool: Pool };

const READ_HEAD: Category = { label: "Header or small segment", swatch: "head", pool: "Download" };
const PREPARE: Category = { label: "Plan, decode, build holder", swatch: "prepare", pool: "Download" };
const SHARD: Category = { label: "Shard", swatch: "shard", pool: "Processing" };
const MERGE: Category = { label: "Merge, sort", swatch: "merge", pool: "Processing" };
const JOIN: Category = { label: "Join", swatch: "join", pool: "Processing" };
const ENCODE: Category = { label: "Encode", swatch: "encode", pool: "Processing" };

const OTHER: Category = { label: "Other work", swatch: "other", pool: "Processing" };

type Kind = [title: string, category: Category];

const LOADER_KINDS: Record<string, Kind> = {
  readHeader: ["Header read", READ_HEAD],
  readWhole: ["Read of a whole segment", READ_HEAD],
  readRange: ["Range read", { label: "Range read", swatch: "wanted", pool: "Download" }],
  decode: ["Decoding", PREPARE],
  header: ["Opening a header", PREPARE],
  plan: ["Planning", PREPARE],
  construct: ["Holder construction", PREPARE],
};

/** A task that has no row here is shown as other work, under its own name. */
const ACTOR_KINDS: Partial<Record<TaskName | "remoteShard", Kind>> = {
  shard: ["Shard", SHARD],
  scan: ["Scan", SHARD],
  batchShard: ["Shard of an inner result", SHARD],
  batchScan: ["Scan of an inner result", SHARD],
  remoteShard: ["Shard on another node", { ...SHARD, pool: "Remote" }],
  merge: ["Merge", MERGE],
  advance: ["Merge of one part", MERGE],
  partition: ["Partitioning for a merge", MERGE],
  spill: ["Spilling to disk", MERGE],
  sample: ["Sampling for a sort", MERGE],
  splitters: ["Choosing a sort's parts", MERGE],
  partitionInOrder: ["Partitioning for a sort", MERGE],
  sort: ["Sorting", MERGE],
  finish: ["Final merge", MERGE],
  build: ["Building a join's table", JOIN],
  probe: ["Probing a join", JOIN],
  encode: ["Encoding", ENCODE],
};

const wait = (title: string, label: string, swatch: string): Kind => [title, { label, swatch, pool: "Waiting" }];

const WAIT_KINDS: Record<Wait | "mainLoop", Kind> = {
  waitForAdmission: wait("Waiting for other queries to end (query.maxRunning)", "Wait: admission", "wait-admission"),
  waitForThread: wait("Waiting for a processing thread", "Wait: a thread", "wait-thread"),
  waitForReader: wait("Waiting for the client to read", "Wait: the client", "wait-reader"),
  mainLoop: wait(
    "Waiting for the main loop, a download thread, or a read that another query began",
    "Wait: other",
    "wait-scheduling",
  ),
};

const KINDS = new Map(Object.entries({ ...LOADER_KINDS, ...ACTOR_KINDS, ...WAIT_KINDS }));

export const titleOf = ({ kind }: Span): string => KINDS.get(kind)?.[0] ?? kind;
export const categoryOf = ({ kind }: Span): Category => KINDS.get(kind)?.[1] ?? OTHER;

/** One thread's spans. A download thread runs many reads at once, so overlapping spans go on separate rows. */
export type Track = { title: string; rows: number; marks: { span: Span; row: number }[] };

/** `spans` ascend by start. */
function pack(title: string, spans: readonly Span[]): Track {
  const rowEnds: number[] = [];
  const marks = spans.map((span) => {
    const free = rowEnds.findIndex((end) => end <= span.start);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = span.end;
    return { span, row };
  });
  return { title, rows: rowEnds.length, marks };
}

const isWait = (span: Span): boolean => categoryOf(span).pool === "Waiting";

/** A shorter share of the query could not be seen. */
const LEAST_WAIT_SHARE = 0.01;

/**
 * The spans of work, and a span for each stretch in which there was none, named for the recorded wait that covers most
 * of it. A task's wait for a thread says nothing while the query's other tasks are keeping the threads busy.
 */
export function withIdleStretches(spans: readonly Span[], durationMs: number): Span[] {
  const [work, waits] = [spans.filter((span) => !isWait(span)), spans.filter(isWait)];
  const idle: Span[] = [];
  let start = 0;
  for (const { start: end, end: busyUntil } of [...work, { start: durationMs, end: durationMs }]) {
    if (end - start > LEAST_WAIT_SHARE * durationMs) {
      const cause = waits.find((each) => Math.min(end, each.end) - Math.max(start, each.start) > (end - start) / 2);
      const nothing = { thread: 0, count: 1, bytes: 0, wantedBytes: 0, segment: undefined, offset: undefined };
      idle.push({ kind: cause?.kind ?? "mainLoop", start, end, busyMs: end - start, ...nothing });
    }
    start = Math.max(start, busyUntil);
  }
  return [...work, ...idle].sort((a, b) => a.start - b.start);
}

export function tracksOf(spans: readonly Span[]): Track[] {
  return (["Download", "Processing", "Remote", "Waiting"] as const).flatMap((pool) => {
    const pooled = spans.filter((span) => categoryOf(span).pool === pool);
    const threads = [...new Set(pooled.map(({ thread }) => thread))].sort((a, b) => a - b);
    return threads.map((thread) =>
      pack(
        pool === "Remote" ? "Other nodes" : pool === "Waiting" ? pool : `${pool} #${thread}`,
        pooled.filter((span) => span.thread === thread),
      ),
    );
  });
}
