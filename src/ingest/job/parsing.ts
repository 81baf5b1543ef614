// A job's parse phase: every input is cut into splits, which the threads parse and spill.
import type { Hash } from "node:crypto";
import { invalidInput } from "../../core/errors.ts";
import { folderValues } from "../input/folder-columns.ts";
import { readSplits } from "../input/formats.ts";
import type { Input, InputSplit, ReadContext } from "../input/splits.ts";
import type { RowCounts } from "../rows/parse-split.ts";
import { MAX_DISCOVERED, tooManyDimensions } from "../rows/row-table.ts";
import type { JobSpec } from "../spec.ts";
import type { Waiting } from "./build-queue.ts";
import { addFindings, nothingParsed, type BadRow, type ParsedInput } from "./findings.ts";
import type { IngestPool } from "./pool.ts";
import type { NamedSplit, TaskOutput } from "./tasks.ts";

export type IngestProgress = { bytesRead: number; bytesTotal: number; rows: number } & Waiting;

/** `place` is shared by the splits of one input, and counts the lines of those that have been taken in. */
type PendingSplit<Result> = Pick<InputSplit, "linesSkipped" | "lineNumbers"> & {
  place: { input: string; lines: number };
  bytes: number;
  result: Promise<Result>;
};

/** What a job's parse and build phases share. */
export type Workshop = {
  jobSpec: JobSpec;
  pool: IngestPool;
  threads: number;
  newSpillFile: () => string;
  limits: { splitBytes: number; buildBytes: number };
};

/** Parquet's row groups can be far larger than splits of text. */
const MAX_PENDING_BYTES = 256 << 20;

const describe = ({ input, line, reason }: BadRow, { format }: JobSpec): string =>
  `${input}, ${format.type === "parquet" ? "row" : "line"} ${line}: ${reason}`;

function addSplitResult(
  parsed: ParsedInput,
  split: TaskOutput<"parse">,
  input: string,
  lineInInput: (line: number) => number,
  jobSpec: JobSpec,
): void {
  for (const count of Object.keys(parsed.counts) as (keyof RowCounts)[]) parsed.counts[count] += split.counts[count];
  const badRows = split.badRows.map(({ line, reason }) => ({ input, line: lineInInput(line), reason }));
  const allowed = jobSpec.maxParseExceptions;
  if (parsed.counts.unparseable > allowed) {
    const excess =
      allowed > 0 && Number.isFinite(parsed.counts.unparseable)
        ? ` (more bad rows than the ${allowed} that maxParseExceptions allows)`
        : "";
    throw invalidInput(describe(badRows.at(-1)!, jobSpec) + excess);
  }
  parsed.badRows.push(...badRows.slice(0, jobSpec.maxSavedParseExceptions - parsed.badRows.length));
  addFindings(parsed, split);
  if (parsed.discovered.size > MAX_DISCOVERED) throw tooManyDimensions();
}

function requireRows({ counts, badRows }: ParsedInput, inputs: Input[], jobSpec: JobSpec): void {
  if (counts.processed + counts.filteredOut + counts.outsideIntervals > 0) return;
  const what = inputs.length === 1 ? inputs[0]!.name : "the input";
  if (counts.unparseable === 0 && jobSpec.whenEmpty === "succeed") return;
  if (counts.unparseable === 0) {
    const reason =
      jobSpec.whenEmpty === "keepRows" ? ", and replacing would empty the interval; if that is meant, drop it" : "";
    throw invalidInput(`${what} holds no rows${reason}`);
  }
  throw invalidInput(
    `every row of ${what} is bad${badRows[0] ? `, starting with ${describe(badRows[0], jobSpec)}` : ""}`,
  );
}

/** The input's splits, each added to `digest`. That does not depend on the file's name or its compression. */
export async function* splitsOf(
  input: Input,
  jobSpec: JobSpec,
  reading: ReadContext,
  digest?: Hash,
): AsyncGenerator<InputSplit> {
  const ofFolders = folderValues(input.name).filter(([name]) => jobSpec.folderColumns.includes(name));
  let isFirst = true;
  for await (const split of readSplits(input, jobSpec.format, reading)) {
    if (isFirst) digest?.update(JSON.stringify([split.columns, ofFolders]));
    isFirst = false;
    digest?.update(split.bytes);
    yield { ...split, folderValues: ofFolders };
  }
}

type ParseOptions = { signal: AbortSignal; onProgress: (progress: IngestProgress) => void; digest?: Hash };

/** Gives what `run` makes of each split, in input order, and adds it to `parsed`. */
export async function* parseSplits<Result extends TaskOutput<"parse">>(
  { jobSpec, threads, limits }: Pick<Workshop, "jobSpec" | "threads"> & { limits: { splitBytes: number } },
  inputs: Input[],
  parsed: ParsedInput,
  { signal, onProgress, digest }: ParseOptions,
  run: (split: NamedSplit, transfer: ArrayBuffer[]) => Promise<Result>,
): AsyncGenerator<Result> {
  parsed.inputs += inputs.length;
  const bytesTotal = inputs.reduce((sum, { bytes }) => sum + bytes, 0);
  const pending: PendingSplit<Result>[] = [];
  const pendingBytes = (): number => pending.reduce((sum, { bytes }) => sum + bytes, 0);

  // Results are taken in input order, which gives each line its number and makes the first bad row the one reported.
  async function takeOldest(): Promise<Result> {
    const { place, result, linesSkipped = 0, lineNumbers } = pending.shift()!;
    const split = await result;
    place.lines += linesSkipped;
    addSplitResult(parsed, split, place.input, (line) => lineNumbers?.[line - 1] ?? place.lines + line, jobSpec);
    place.lines += split.lines;
    onProgress({
      bytesRead: parsed.bytesRead,
      bytesTotal: bytesTotal && Math.max(bytesTotal, parsed.bytesRead),
      rows: parsed.counts.processed,
    });
    return split;
  }

  onProgress({ bytesRead: 0, bytesTotal, rows: 0 });
  const reading = {
    splitBytes: limits.splitBytes,
    signal,
    onRead: (bytes: number) => void (parsed.bytesRead += bytes),
  };
  for (const input of inputs) {
    const place = { input: input.name, lines: 0 };
    for await (const { linesSkipped, lineNumbers, ...split } of splitsOf(input, jobSpec, reading, digest)) {
      const { length: bytes, buffer } = split.bytes;
      const result = run({ split, name: input.name }, [buffer as ArrayBuffer]);
      // A failure is thrown when `takeOldest` reaches this split, unless an earlier one has ended the job.
      result.catch(() => {});
      pending.push({ place, result, bytes, linesSkipped, lineNumbers });
      while (pending.length > threads * 2 || (pending.length > 1 && pendingBytes() > MAX_PENDING_BYTES))
        yield takeOldest();
    }
  }
  while (pending.length > 0) yield takeOldest();
}

export async function parseInputs(job: Workshop, inputs: Input[], options: ParseOptions): Promise<ParsedInput> {
  const parsed = nothingParsed();
  const splits = parseSplits(job, inputs, parsed, options, (split, transfer) =>
    job.pool.run("parse", { ...split, file: job.newSpillFile() }, transfer),
  );
  for await (const _ of splits);
  requireRows(parsed, inputs, job.jobSpec);
  return parsed;
}
