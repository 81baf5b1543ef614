// Druid's automatic compaction config of a datasource. docs/compaction.md describes every option.
import { z } from "zod";
import type { Catalog } from "../../catalog/index.ts";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { parseJson, stringifyJson } from "../../core/json.ts";
import { averageLength, parsePeriod } from "../../core/time/period.ts";
import { atField } from "../../core/validation.ts";
import { rowLimitOf } from "../../ingest/spec.ts";
import { dataSourceName } from "../../ingest/spec/data-schema.ts";
import { readOptions, unparsed } from "../../ingest/spec/options.ts";
import { compact } from "../compact.ts";

export type AutoCompaction = ReturnType<typeof parseAutoCompaction>;

const OPTIONS = {
  dataSource: dataSourceName,
  skipOffsetFromLatest: z.string().default("P1D"),
  maxRowsPerSegment: z.int().positive().optional(),
  tuningConfig: unparsed,
  granularitySpec: unparsed,
  projections: unparsed,
};

/** A compaction that nobody watches must change no answer, so the options that would are refused. */
const OTHERS = {
  ignored: ["type", "taskPriority", "inputSegmentSizeBytes", "taskContext", "engine", "ioConfig"],
  refused: ["dimensionsSpec", "metricsSpec", "transformSpec"],
};

export function parseAutoCompaction(input: unknown) {
  const { dataSource, skipOffsetFromLatest, tuningConfig, granularitySpec, projections, ...options } = readOptions(
    input,
    "",
    OPTIONS,
    OTHERS,
  );
  const skipOffset = atField("skipOffsetFromLatest", () => parsePeriod(skipOffsetFromLatest));
  if (averageLength(skipOffset) < 0) throw invalidInput("skipOffsetFromLatest: must not be negative");
  const { segmentGranularity } = readOptions(
    granularitySpec ?? {},
    "granularitySpec",
    { segmentGranularity: unparsed },
    { refused: ["queryGranularity", "rollup"] },
  );
  const maxRowsPerSegment = rowLimitOf(tuningConfig ?? {}, "tuningConfig") ?? options.maxRowsPerSegment;
  const request = compact.parse({ type: "compact", dataSource, maxRowsPerSegment, segmentGranularity, projections });
  return { skipOffset, request };
}

/** As they were given. */
export const autoCompactionConfigs = (catalog: Catalog): Promise<{ dataSource: string }[]> =>
  catalog.inspect(({ autoCompactions }) =>
    Array.from(autoCompactions.values(), ({ json }) => parseJson(json) as { dataSource: string }),
  );

export const noConfig = (dataSource: string): ThawError =>
  new ThawError("notFound", `${JSON.stringify(dataSource)} has no automatic compaction config`);

export async function setAutoCompaction(catalog: Catalog, config: unknown): Promise<void> {
  const [{ dataSource }, json] = [parseAutoCompaction(config).request, stringifyJson(config)];
  await catalog.amend((state) => ({
    change: state.autoCompactions.get(dataSource)?.json === json ? null : { kind: "autoCompaction", dataSource, json },
    result: undefined,
  }));
}

export async function removeAutoCompaction(catalog: Catalog, dataSource: string): Promise<void> {
  await catalog.amend((state) => {
    if (!state.autoCompactions.has(dataSource)) throw noConfig(dataSource);
    return { change: { kind: "autoCompaction", dataSource, json: null }, result: undefined };
  });
}
