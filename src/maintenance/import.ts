// Brings Druid's segments, rules and lookups, and on a later run what has changed. docs/import.md is the reference.
import { z } from "zod";
import { clip } from "../catalog/intervals.ts";
import { checkName } from "../catalog/publication.ts";
import { summarize } from "../catalog/segments.ts";
import { invalidInput } from "../core/errors.ts";
import { groupBy } from "../core/group-by.ts";
import { ETERNITY, overlaps } from "../core/interval.ts";
import { suggestion, validate } from "../core/validation.ts";
import { requireUnambiguous } from "../ingest/import/deep-listing.ts";
import { marksIn } from "../ingest/import/marks.ts";
import { planSteps } from "../ingest/import/plan.ts";
import { publisherFor } from "../ingest/import/publish.ts";
import { runSteps } from "../ingest/import/run.ts";
import { lookupsToSet, rulesToSet } from "../ingest/import/settings.ts";
import { openSource, type DruidSource } from "../ingest/import/sources.ts";
import { druidTimeline } from "../ingest/import/timeline.ts";
import { withAccess } from "../ingest/input/splits.ts";
import { dataSourceName, intervalField, requestSchema } from "./kind.ts";
import type { MaintenanceKind, MaintenanceOptions, TaskDependencies } from "./kind.ts";

const schema = requestSchema("import", {
  /** A coordinator's URL, a file that lists the used segments, or that list itself. */
  source: z.union([z.string().min(1), z.array(z.unknown())]),
  /** `source` is a folder or an `s3://` prefix of Druid's deep storage. */
  fromDeepStorage: z.boolean().default(false),
  dataSource: dataSourceName.optional(),
  interval: intervalField,
  /** The names of columns and projections, and the ids of segments, to leave out. */
  skip: z.array(z.string()).default([]),
  rules: z.boolean().default(true),
  lookups: z.boolean().default(true),
  allowTypeChanges: z.boolean().default(false),
});
export type ImportRequest = z.output<typeof schema>;

const newTally = (dataSource: string, unchanged: number) => ({
  dataSource,
  /** Druid's segments that were read, and those that earlier imports had brought. */
  segments: 0,
  unchanged,
  rows: 0,
  bytesRead: 0,
  bytesWritten: 0,
  /** Where rows of earlier imports were hidden, since Druid has replaced or dropped them. */
  replaced: [] as string[],
});

export type ImportReport = {
  type: "import";
  dryRun: boolean;
  dataSources: ReturnType<typeof newTally>[];
  /** The names whose rules were set, and the lookups. */
  rules: string[];
  lookups: string[];
  /** What cannot be read. Only a dry run has any, since a real one fails at the first. */
  problems: string[];
  notes: string[];
};

async function chosenDataSources(source: DruidSource, { dataSource }: ImportRequest) {
  const all = await source.dataSources();
  if (dataSource === undefined || all.includes(dataSource)) return dataSource ? [dataSource] : all;
  throw invalidInput(
    `dataSource: Druid has no used segment of ${JSON.stringify(dataSource)}${suggestion(dataSource, all)}`,
  );
}

async function planDataSource(
  services: TaskDependencies,
  request: ImportRequest,
  source: DruidSource,
  dataSource: string,
) {
  const [{ catalog }, { interval: within, skip }] = [services, request];
  checkName("dataSource", dataSource);
  const listed = (await source.segments(dataSource)).filter(({ interval }) => overlaps(interval, within));
  if (request.fromDeepStorage) requireUnambiguous(listed);
  const timeline = druidTimeline(listed);
  const chunks = timeline.chunks
    .map(({ name, segments, visible }) => ({
      name,
      segments: segments.filter(({ id }) => !skip.includes(id)),
      visible: clip(visible, [within]),
    }))
    .filter(({ segments, visible }) => segments.length > 0 && visible.length > 0);
  return catalog.inspect((state) => {
    const marks = marksIn(state, dataSource);
    const hasRows = (interval = ETERNITY): boolean => catalog.descriptors(dataSource, [interval]).length > 0;
    const steps = planSteps({ dataSource, chunks, within, marks, hasRows });
    // Types differ between the segments of many a Druid datasource, and Druid widens them as Thaw does.
    const allowTypeChanges = request.allowTypeChanges || marks.length > 0 || !hasRows();
    const target = { dataSource, plannedAt: catalog.version(), firstImport: marks.at(-1)?.version, allowTypeChanges };
    const unchanged =
      chunks.flatMap(({ segments }) => segments).length - new Set(steps.flatMap(({ segments }) => segments)).size;
    const notes = [
      ...timeline.incomplete.map(
        (id) => `Left out ${id} and its other partitions: some are missing, so Druid shows none.`,
      ),
      ...listed.filter(({ id }) => skip.includes(id)).map(({ id }) => `Skipped ${JSON.stringify(id)}.`),
    ];
    return { steps, publisher: publisherFor(services, target), tally: newTally(dataSource, unchanged), notes };
  });
}

async function copySettings(
  { catalog }: TaskDependencies,
  request: ImportRequest,
  source: DruidSource,
  chosen: string[],
) {
  const hasOthers = catalog.dataSources().some((name) => !chosen.includes(name));
  const rules = rulesToSet((request.rules && (await source.rules?.())) || {}, chosen, hasOthers);
  const lookups = lookupsToSet((request.lookups && (await source.lookups?.())) || {});
  const byName = groupBy(lookups.items, ({ name }) => name);
  if (!request.dryRun) {
    for (const { name, rules: list } of rules.items) await catalog.setRules(name, list);
    for (const tiers of byName.values()) await catalog.setLookups(tiers);
  }
  return {
    rules: rules.items.map(({ name }) => name),
    lookups: [...byName.keys()],
    notes: [...rules.problems, ...lookups.problems],
  };
}

async function runImport(
  services: TaskDependencies,
  request: ImportRequest,
  source: DruidSource,
  options: MaintenanceOptions,
): Promise<ImportReport> {
  const { type, dryRun, skip } = request;
  const names = await chosenDataSources(source, request);
  const plans = new Map<string, Awaited<ReturnType<typeof planDataSource>>>();
  for (const name of names) plans.set(name, await planDataSource(services, request, source, name));
  const settings = await copySettings(services, request, source, names);

  const steps = [...plans.values()]
    .flatMap((plan) => plan.steps)
    .sort((a, b) => b.intervals.at(-1)!.end - a.intervals.at(-1)!.end);
  const [problems, notes] = [
    [] as string[],
    new Set([...[...plans.values()].flatMap((plan) => plan.notes), ...settings.notes]),
  ];
  const total = steps.reduce((sum, { segments }) => sum + segments.length, 0);
  let done = 0;
  options.onProgress(done, total);
  await runSteps({ ...services, threads: options.threads }, steps, {
    ...options,
    skip,
    dryRun,
    publishers: new Map([...plans].map(([name, { publisher }]) => [name, publisher])),
    onConverted({ dataSource }, converted) {
      const { tally } = plans.get(dataSource)!;
      tally.segments++;
      tally.bytesRead += converted.bytesRead;
      for (const { rows, bytes } of converted.segments)
        [tally.rows, tally.bytesWritten] = [tally.rows + rows, tally.bytesWritten + bytes];
      problems.push(...converted.problems.map(({ message }) => message));
      for (const name of converted.skipped) notes.add(`Skipped ${JSON.stringify(name)} of ${dataSource}.`);
      for (const name of converted.unmergeable)
        notes.add(
          `Thaw cannot merge the metric ${JSON.stringify(name)} of ${dataSource}, so compaction will not roll up its rows.`,
        );
      options.onProgress(++done, total);
    },
    onReplaced: ({ dataSource }, hidden) =>
      void plans.get(dataSource)!.tally.replaced.push(...summarize(hidden).intervals),
  });
  return {
    type,
    dryRun,
    dataSources: [...plans.values()].map(({ tally }) => tally),
    ...settings,
    problems,
    notes: [...notes],
  };
}

export const importDruid: MaintenanceKind<ImportRequest, ImportReport> = {
  parse: (input) => validate(schema, input, ""),

  run: (services, request, options) =>
    withAccess({ allowedPaths: options.allowedPaths, deepStorage: services.deepStorage }, async (access) =>
      runImport(services, request, await openSource(request, access, options.signal), options),
    ),
};
