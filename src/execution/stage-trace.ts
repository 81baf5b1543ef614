// Records each stage that a query runs in its trace, for the console's plan tree.
import type { StageReader, StageRun, Trace } from "../core/trace.ts";
import type { ProbingSink } from "../engine/join/inline-probes.ts";
import type { Join, Stage, StageSource } from "../plan/stage.ts";
import type { ResultChunk } from "./finish.ts";

function joinTitle({ givesPairs, keeps: { probe, build }, keys }: Join): string {
  const kept = probe ?? build;
  if (!givesPairs) return kept === "matched" ? "Semi join" : kept === "unmatched" ? "Anti join" : "Mark join";
  if (kept) return probe && build ? "Full outer join" : "Outer join";
  return keys.length > 0 ? "Inner join" : "Cross join";
}

function titleOf(source: StageSource): string {
  switch (source.kind) {
    case "table":
      return `Scan ${source.tables.join(", ")}`;
    case "lookup":
      return `Scan lookup.${source.name}`;
    case "join":
      return joinTitle(source.join);
    case "exchange":
      return source.inputs.length > 1 ? "Union" : "Inner result";
    default:
      return { values: "Values", external: "Read files", unnest: "Unnest", window: "Window" }[source.kind];
  }
}

function stepsOf({ filter, sink }: Stage): string[] {
  const { probes = [] } = sink as ProbingSink;
  const steps = [...(filter ? ["filter"] : []), ...probes.map(() => "probe the join")];
  if (sink.kind === "custom") return [...steps, sink.engine];
  if (sink.kind !== "rows") steps.push(sink.kind);
  if (sink.orderBy.length > 0) steps.push("sort");
  return sink.limit === Infinity ? steps : [...steps, `limit ${sink.limit}`];
}

/** `run` is given the stage's record, which is the `reader` of the stages that it reads. */
export async function* traceStage(
  trace: Trace | undefined,
  stage: Stage,
  reader: StageReader | undefined,
  run: (own: StageRun | undefined) => AsyncGenerator<ResultChunk>,
): AsyncGenerator<ResultChunk> {
  if (!trace) return yield* run(undefined);
  const own = trace.addStage(titleOf(stage.source), stepsOf(stage), reader);
  try {
    for await (const chunk of run(own)) {
      own.rows = chunk instanceof Uint8Array ? null : own.rows! + chunk.rows;
      yield chunk;
    }
  } finally {
    own.end = trace.durationMs;
  }
}
