// Lays a trace's spans out by thread.
import type { TaskName } from "../../engine/actor.ts";
import type { Span } from "../../core/trace.ts";

type Pool = "Download" | "Processing" | "Remote";

/** `swatch` is a class in the style sheet. */
export type Category = { label: string; swatch: string; pool: Pool };

const READ_HEAD: Category = { label: "Header or small segment", swatch: "head", pool: "Download" };
const PREPARE: Category = { label: "Plan, decode, build holder", swatch: "prepare", pool: "Download" };
const SHARD: Category = { label: "Shard", swatch: "shard", pool: "Processing" };
const MERGE: Category = { label: "Merge, sort", swatch: "merge", pool: "Processing" };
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
  encode: ["Encoding", ENCODE],
};

const KINDS = new Map(Object.entries({ ...LOADER_KINDS, ...ACTOR_KINDS }));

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

export const isWait = ({ kind }: Span): boolean => kind.startsWith("waitFor");

export function tracksOf(spans: readonly Span[]): Track[] {
  return (["Download", "Processing", "Remote"] as const).flatMap((pool) => {
    const pooled = spans.filter((span) => !isWait(span) && categoryOf(span).pool === pool);
    const threads = [...new Set(pooled.map(({ thread }) => thread))].sort((a, b) => a - b);
    return threads.map((thread) =>
      pack(
        pool === "Remote" ? "Other nodes" : `${pool} #${thread}`,
        pooled.filter((span) => span.thread === thread),
      ),
    );
  });
}
