// Druid's `druid` input source, which gives an ingestion the rows of a datasource.
import { z } from "zod";
import { clip } from "../catalog/intervals.ts";
import { invalidInput } from "../core/errors.ts";
import { emptyStats } from "../core/query-stats.ts";
import { parseInterval } from "../core/time/iso.ts";
import { isBinaryType, TIME_COLUMN, type ColumnSchema } from "../core/types.ts";
import { atField } from "../core/validation.ts";
import { Execution, mapAhead } from "../execution/execution.ts";
import { parseFilter } from "../expression/filters/index.ts";
import type { Input } from "../ingest/input/splits.ts";
import type { IngestSpec } from "../ingest/spec.ts";
import { nonEmpty, readOptions, unparsed } from "../ingest/spec/options.ts";
import { parseTimestampSpec } from "../ingest/rows/timestamps.ts";
import { requireDataSource } from "../maintenance/drop.ts";
import type { TaskDependencies } from "../maintenance/kind.ts";
import { inputsIn } from "../maintenance/rewrite-inputs.ts";
import { EVERY_ROW, readRows } from "../maintenance/rewrite-rows.ts";
import { PRIORITY } from "../maintenance/rewrite.ts";

const PATH = "spec.ioConfig.inputSource";
/** Rows take several times as much as text. */
const GROUP_BYTES = 2 ** 20;
const GROUPS_AHEAD = 2;

export type StoredSource = ReturnType<typeof parseStoredSource>;

export function parseStoredSource(input: unknown) {
  const shape = { dataSource: nonEmpty, interval: z.string(), filter: unparsed };
  // Druid ignores its lists of dimensions and metrics too.
  const others = { ignored: ["type", "dimensions", "metrics"], refused: ["segments"] };
  const { dataSource, interval, filter } = readOptions(input, PATH, shape, others);
  return {
    dataSource,
    interval: atField(`${PATH}.interval`, () => parseInterval(interval)),
    filter: filter === undefined ? null : parseFilter(filter, `${PATH}.filter`),
  };
}

/** Discovery would store a sketch as the text of its bytes. */
function requireStatesUsed({ dimensions }: IngestSpec, states: ColumnSchema[]): void {
  const stray = dimensions.discovery && states.find(({ name }) => !dimensions.exclusions.includes(name));
  if (stray)
    throw invalidInput(
      `column ${JSON.stringify(stray.name)} is ${stray.type}; name it in metricsSpec or in dimensionExclusions`,
    );
}

/** The spec, with the rows that the datasource has now as its input. Actors write them as JSON lines. */
export function readingStored(
  services: TaskDependencies,
  spec: IngestSpec,
  source: StoredSource,
  signal: AbortSignal,
): IngestSpec {
  const [{ catalog }, { dataSource, interval, filter }] = [services, source];
  atField(PATH, () => requireDataSource(catalog, dataSource));
  const [columns, snapshot] = [catalog.columnsOf(dataSource), catalog.snapshot()];
  const states = columns.filter(({ type }) => isBinaryType(type));
  requireStatesUsed(spec, states);
  const inputs = inputsIn(catalog, dataSource, interval).map((input) => ({
    ...input,
    visible: clip(input.visible, [interval]),
  }));
  async function* open(): AsyncGenerator<Uint8Array> {
    await using execution = new Execution(
      services,
      { signal, priority: PRIORITY, stats: emptyStats(), onProgress() {} },
      { snapshot },
    );
    const groups = readRows(execution, inputs, { ...EVERY_ROW, filter }, GROUP_BYTES);
    for await (const { encoded } of mapAhead(execution, groups, GROUPS_AHEAD, (batches) =>
      execution.run("jsonLines", { batches }),
    ))
      yield* encoded;
  }
  const input: Input = { name: `datasource ${JSON.stringify(dataSource)}`, bytes: 0, open };
  // Whatever format the spec names, as Druid's own examples name several, a stored time is in milliseconds.
  const timestamp =
    spec.timestamp.column === TIME_COLUMN
      ? parseTimestampSpec({ column: TIME_COLUMN, format: "millis" }, "")
      : spec.timestamp;
  return { ...spec, source: [input], timestamp, stateFields: new Map(states.map(({ name, type }) => [name, type])) };
}
