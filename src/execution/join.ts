// Runs a hash join. The build side runs first, and its keys then filter the probe side before that is fetched. A build
// side that is too large for memory is partitioned by its keys, as is the probe side, and the partitions are joined in turn.
import { resourceLimit } from "../core/errors.ts";
import { indexesBelow } from "../core/search.ts";
import type { StageReader } from "../core/trace.ts";
import { totalBytes, totalRows, type BatchRef } from "../engine/exchange/batch-ref.ts";
import { MAX_PARTITIONS } from "../engine/exchange/partition.ts";
import { EXPANSION_ROWS } from "../engine/expansion.ts";
import { rowsSink, type InlineProbe, type ProbingSink } from "../engine/join/inline-probes.ts";
import { canMultiply, type Probing, type SidePartitioning } from "../engine/join/probe.ts";
import { independentJoins, withKeyFilters, type JoinSource } from "../plan/key-filters.ts";
import { dropsUnmatched, type Join, type Sink, type Stage } from "../plan/stage.ts";
import { collectRefs, expandLoads, loadsOf, loadsToPartition, stepsOf } from "./exchange.ts";
import { eachAhead, Execution, mapAhead } from "./execution.ts";
import type { ResultChunk } from "./finish.ts";
import { buildTable, fits, roomForTable, tableBytes, withTable, type JoinTable } from "./join-table.ts";
import { inLoads } from "./memory.ts";

export type RunStage = (stage: Stage) => AsyncGenerator<BatchRef>;

/** How to run an input, a stage that gives the join's own stage's result, and that stage over the join's rows. */
type Runners = {
  /** The join's own stage, in the trace. */
  reader: StageReader | undefined;
  input: (stage: Stage, reader: StageReader | undefined) => AsyncGenerator<BatchRef>;
  result: (stage: Stage) => AsyncGenerator<ResultChunk>;
  over: (rows: AsyncIterable<BatchRef>) => AsyncGenerator<ResultChunk>;
};

type Rows = AsyncIterable<BatchRef> | BatchRef[];

const MIN_SEEDS = 4;

async function partitions(execution: Execution, partitioning: SidePartitioning, rows: Rows): Promise<BatchRef[][]> {
  const all = indexesBelow(partitioning.parts).map((): BatchRef[] => []);
  await eachAhead(execution, loadsToPartition(execution, rows), async ({ inputs }) => {
    for (const ref of (await execution.run("partitionSide", { ...partitioning, inputs })).outputs)
      all[ref.partition!]!.push(ref);
  });
  return all;
}

const probedRows = (execution: Execution, probing: Probing, probe: Rows): AsyncGenerator<BatchRef> =>
  expandLoads(execution, probe, (expanding) => execution.run("probe", { ...probing, ...expanding }));

/** The rows that probing gave, and then those that the join keeps of its build side. */
async function* withBuildRows(
  execution: Execution,
  { join, side }: Probing,
  rows: AsyncIterable<BatchRef>,
): AsyncGenerator<BatchRef> {
  yield* rows;
  for (let from = 0; join.keeps.build && from < side.rows; from += EXPANSION_ROWS)
    yield* (
      await execution.run("keptBuildRows", {
        join,
        side,
        range: { from, until: Math.min(from + EXPANSION_ROWS, side.rows) },
      })
    ).outputs;
}

async function* joinInMemory(
  execution: Execution,
  join: Join,
  build: BatchRef[],
  probe: Rows,
): AsyncGenerator<BatchRef> {
  const table = await buildTable(execution, join, build, false);
  const probing = { join, side: table.side };
  yield* withTable(table, withBuildRows(execution, probing, probedRows(execution, probing, probe)));
}

async function* joinPartitions(
  execution: Execution,
  join: Join,
  build: BatchRef[],
  probe: Rows,
  depth: number,
): AsyncGenerator<BatchRef> {
  if (totalRows(build) === 0 && dropsUnmatched(join)) return;
  if (fits(execution, build)) return yield* joinInMemory(execution, join, build, probe);
  const parts = Math.min(Math.ceil((2 * tableBytes(build)) / roomForTable(execution)), MAX_PARTITIONS);
  const partitioning = { keys: join.keys, seed: depth, parts };
  const built = join.keys.length > 0 ? await partitions(execution, { ...partitioning, side: "build" }, build) : [build];
  // A few keys can fall into one partition by chance, but hardly for several seeds.
  if (join.keys.length === 0 || (depth >= MIN_SEEDS - 1 && built.filter((refs) => refs.length > 0).length === 1))
    return yield* joinInPasses(execution, join, built.flat(), probe);
  const probed = await partitions(execution, { ...partitioning, side: "probe" }, probe);
  for (const [index, refs] of built.entries()) {
    yield* joinPartitions(execution, join, refs, probed[index]!, depth + 1);
    await execution.take(probed[index]!);
  }
}

/** For rows that keys do not tell apart: a table is built of one share of them at a time, and the probe side read for each. */
async function* joinInPasses(
  execution: Execution,
  join: Join,
  build: BatchRef[],
  probe: Rows,
): AsyncGenerator<BatchRef> {
  const room = roomForTable(execution);
  const shares = inLoads(build, (room * totalBytes(build)) / tableBytes(build));
  // Whether a probe row has a match would only be known after the last pass.
  if (join.keeps.probe && tableBytes(build) > 2 * room)
    throw resourceLimit(
      "an outer, semi or anti join has more rows with one key than fit in the query's memory (processing.maxQueryMemory)",
    );
  // A batch that waits on a port can be read only once.
  const opened = mapAhead(execution, loadsOf(execution, probe), 1, ({ inputs }) => execution.run("concat", { inputs }));
  const probed: BatchRef[] = [];
  for await (const { outputs } of opened) probed.push(Object.assign(outputs[0]!, { isShared: true }));
  for (const inputs of join.keeps.probe ? [build] : shares)
    yield* joinInMemory(
      execution,
      join,
      inputs,
      probed.map((ref) => ({ ...ref })),
    );
  await execution.take(probed);
}

const isEveryRow = (sink: Sink): sink is Sink<"rows"> =>
  isPlainRows(sink) && sink.limit === Infinity && sink.offset === 0;

const gathered = (stage: Stage): Stage =>
  isEveryRow(stage.sink) ? { ...stage, sink: { ...stage.sink, isGathered: true } } : stage;

const isPlainRows = (sink: Sink): sink is Sink<"rows"> => sink.kind === "rows" && sink.orderBy.length === 0;

/** The stage that reads the probe side, joins each task's rows in that task, and gives them to `reader`'s steps and sink. */
function withInlineProbe(probe: Stage<"rows">, probing: Probing, reader: Stage): Stage {
  const own: InlineProbe = { ...probing, columns: probe.sink.outputs, steps: stepsOf(reader) };
  const sink: ProbingSink = { ...reader.sink, probes: [own, ...((reader.sink as ProbingSink).probes ?? [])] };
  return { ...probe, sink };
}

/** A build side that is running. It gives a table or, if that would be empty or too large, its rows. */
type Build = StageReader & { built: Promise<JoinTable | BatchRef[]> };

function startBuild(execution: Execution, { inputs, join }: JoinSource, run: Runners): Build {
  const reader: StageReader = { inputs: [] };
  const built = collectRefs(run.input(gathered(inputs[1]!), reader)).then<JoinTable | BatchRef[]>((rows) =>
    totalRows(rows) > 0 && fits(execution, rows) ? buildTable(execution, join, rows, dropsUnmatched(join)) : rows,
  );
  return { ...reader, built: execution.track(built) };
}

/** The builds that a query has started before their joins' turn, by their stages. */
const earlyBuilds = new WeakMap<Execution, Map<Stage, Build>>();

/** Runs the join's build side. Those of the joins beneath it start too, so a star's dimensions are fetched side by side. */
function runBuild(execution: Execution, source: JoinSource, run: Runners): Build["built"] {
  if (!earlyBuilds.has(execution)) earlyBuilds.set(execution, new Map());
  const started = earlyBuilds.get(execution)!;
  for (const each of [source, ...independentJoins(source)])
    if (!started.has(each.inputs[1]!)) started.set(each.inputs[1]!, startBuild(execution, each, run));
  const { inputs, built } = started.get(source.inputs[1]!)!;
  started.delete(source.inputs[1]!);
  run.reader?.inputs.push(...inputs);
  return built;
}

/** The result of a stage whose source is a join. */
export async function* runJoin(
  execution: Execution,
  stage: Stage,
  source: JoinSource,
  run: Runners,
): AsyncGenerator<ResultChunk> {
  const [{ inputs, join }, built] = [source, await runBuild(execution, source, run)];
  if (Array.isArray(built))
    return yield* run.over(joinPartitions(execution, join, built, run.input(inputs[0]!, run.reader), 0));
  const probe = withKeyFilters(inputs[0]!, join, built.bounds);
  yield* withTable(built, probeTable(execution, stage, probe, { join, side: built.side }, run));
}

function probeTable(
  execution: Execution,
  stage: Stage,
  probe: Stage,
  probing: Probing,
  run: Runners,
): AsyncGenerator<ResultChunk> {
  const [{ join }, { sink }] = [probing, stage];
  // Other nodes do not have the table.
  const isHere = !execution.services.peers || probe.source.kind !== "table";
  if (!isHere || !isEveryRow(probe.sink) || canMultiply(probing) || join.keys.length === 0)
    return run.over(withBuildRows(execution, probing, probedRows(execution, probing, run.input(probe, run.reader))));
  if (!join.keeps.build && (isPlainRows(sink) || (sink.kind === "aggregate" && !sink.buckets)))
    return run.result(withInlineProbe(probe as Stage<"rows">, probing, stage));
  const outputs = [...join.columns, ...(join.markColumn ? [join.markColumn] : [])].map((name) => ({
    name,
    column: name,
  }));
  const joined = withInlineProbe(probe as Stage<"rows">, probing, {
    ...stage,
    filter: null,
    virtualColumns: [],
    sink: rowsSink(outputs),
  });
  return run.over(
    withBuildRows(execution, probing, run.input(join.givesPairs ? joined : gathered(joined), run.reader)),
  );
}
