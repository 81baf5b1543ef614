// What an ingestion thread does. Every task is complete in itself, so any thread can take any.
import type { NewSegment } from "../../catalog/index.ts";
import type { Batch } from "../../core/batch.ts";
import { outcomeOf, type Outcome } from "../../core/errors.ts";
import { requireRole } from "../../core/thread-role.ts";
import { buildSegments, rollUpLanes, type PlannedDimension } from "../../ingest/build/segments.ts";
import { openSlices, readSlices, SpillFile, type Slice } from "../../ingest/build/spill.ts";
import { aboutInput, openInColumns } from "../../ingest/input/formats.ts";
import type { Piece } from "../../ingest/input/pieces.ts";
import type { RowReader } from "../../ingest/input/record.ts";
import { parsePiece } from "../../ingest/rows/parse-piece.ts";
import type { Recipe } from "../../ingest/spec.ts";
import { withArena, type Arena } from "../../kernels/arena.ts";
import { rebuild, spillRows } from "./rewrite-tasks.ts";
import { checkStopped, upload, type ThreadSetting } from "./upload.ts";

/** A compaction or a delete has no recipe, and runs only the tasks that need none. */
export type JobSetting = ThreadSetting & { recipe: Recipe; dryRun: boolean };

/** Slices of one chunk, with enough identities for the most segments that they can make. */
export type BuildGroup = { slices: Slice[]; identities: { id: string; key: string }[] };

async function parse({ recipe }: JobSetting, { piece, name, file }: { piece: Piece; name: string; file: string }) {
  const refuse = (error: unknown): never => {
    throw aboutInput({ name }, error);
  };
  const open = await openInColumns(recipe.format, piece).catch(refuse);
  const spill = new SpillFile(file, recipe.segmentGranularity);
  const lanes = new Set<string>();
  function emit(batch: Batch): void {
    for (const column of batch.columns) lanes.add(column.name);
    spill.add(batch, { mayMix: true });
  }
  function readerIn(arena: Arena): RowReader {
    try {
      return open(arena);
    } catch (error) {
      return refuse(error);
    }
  }
  const summary = withArena((arena) => parsePiece(recipe, readerIn(arena), emit));
  return { ...summary, slices: spill.slices, lanes: [...lanes] };
}

/** Joins slices, rolls them up if the job does, and spills them again, one slice for each chunk. */
function regroup({ recipe }: JobSetting, { slices, file }: { slices: Slice[]; file: string }): Slice[] {
  const batch = readSlices(slices);
  const spill = new SpillFile(file, recipe.segmentGranularity);
  spill.add(recipe.rollup ? rollUpLanes(batch, recipe.metrics) : batch, { mayMix: false });
  return spill.slices;
}

async function build(
  setting: JobSetting,
  { groups, dimensions }: { groups: BuildGroup[]; dimensions: PlannedDimension[] },
): Promise<NewSegment[]> {
  const built = groups.flatMap(({ slices, identities }) => {
    checkStopped(setting);
    const segments = buildSegments(openSlices(slices), slices[0]!.chunk!, setting.recipe, dimensions);
    return segments.map(({ record, parts }, i) => ({ segment: { ...identities[i]!, ...record }, parts }));
  });
  return setting.dryRun ? built.map(({ segment }) => segment) : upload(setting, built);
}

const TASKS = { parse, regroup, build, spillRows, rebuild };

export type TaskName = keyof typeof TASKS;
export type TaskInput<K extends TaskName> = Parameters<(typeof TASKS)[K]>[1];
export type TaskOutput<K extends TaskName> = Awaited<ReturnType<(typeof TASKS)[K]>>;

export function runTask<K extends TaskName>(
  setting: JobSetting,
  name: K,
  input: TaskInput<K>,
): Promise<Outcome<unknown>> {
  return outcomeOf(() => {
    requireRole("ingest", "ingestion");
    checkStopped(setting);
    return (TASKS[name] as (setting: JobSetting, input: TaskInput<K>) => unknown)(setting, input);
  });
}
