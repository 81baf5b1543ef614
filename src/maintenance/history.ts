// The log's commits as a user needs them, to see what happened and to choose one to undo. Routine commits are left out.
import { z } from "zod";
import type { DataEntry, Entry, StoredDescriptor } from "../catalog/log-format.ts";
import { readHistory, statEntries } from "../catalog/log.ts";
import { isJobMark } from "../catalog/publication.ts";
import type { SegmentDescriptor } from "../catalog/segments.ts";
import type { State } from "../catalog/state.ts";
import { condense } from "../core/interval.ts";
import { formatInterval, formatTimestamp } from "../core/time/iso.ts";
import { validate } from "../core/validation.ts";
import { withStorage, type DeepStorage } from "../storage/deep/index.ts";
import { requireDataSource } from "./drop.ts";
import { isImport } from "../ingest/import/marks.ts";
import { dataSourceName, requestSchema, type MaintenanceKind, type StoreServices } from "./kind.ts";
import { summarizeExactly } from "./visible-rows.ts";

export type Commit = {
  commit: number;
  kind: Exclude<Entry["kind"], "create" | "revert" | "stream" | "merge" | "erase"> | "import";
  /** ISO 8601, by the store's clock. */
  time: string;
  /** Null for a vacuum of every datasource, and for a change of lookups or of a supervisor. */
  dataSource: string | null;
  /** The id that an ingestion was given. */
  id: string | null;
  /** The commit that a restore undid. */
  undoes: number | null;
  intervals: string[];
  /** Null once a vacuum has erased the segments that would tell. */
  rowsAdded: number | null;
  rowsRemoved: number | null;
  /** False if the commit affected part of a segment that cannot be read. The row counts are then upper bounds. */
  isExact: boolean;
};

/** The latest commit comes first. */
export type HistoryReport = { type: "history"; commits: Commit[] };

const schema = requestSchema("history", {
  dataSource: dataSourceName.optional(),
  limit: z.int().min(1).max(10_000).default(50),
  before: z.int().min(1).optional(),
});
export type HistoryRequest = z.output<typeof schema>;

type Counts = Pick<Commit, "rowsAdded" | "rowsRemoved" | "isExact">;

/** Looks the segments up in `state` at once, before it can change. */
async function rowsOf(services: StoreServices, state: State, entry: DataEntry): Promise<Counts> {
  const own = new Map(entry.segments.map((record) => [record.id, record]));
  async function count(references: StoredDescriptor[]) {
    const descriptors = references.flatMap(({ segment: id, ...interval }): SegmentDescriptor[] => {
      const segment = own.get(id) ?? state.segments.get(id)?.record;
      return segment ? [{ segment, interval }] : [];
    });
    if (descriptors.length < references.length) return { rows: null, isExact: true };
    return summarizeExactly(services, descriptors);
  }
  const [added, removed] = await Promise.all([count(entry.add), count(entry.remove)]);
  const isExact = added.isExact && removed.isExact;
  if (entry.kind !== "delete") return { rowsAdded: added.rows, rowsRemoved: removed.rows, isExact };
  // A delete rewrites the rows that it keeps, so those are subtracted.
  return { rowsAdded: 0, rowsRemoved: removed.rows && removed.rows - added.rows!, isExact };
}

const dataSourceOf = (entry: Entry): string | null => ("dataSource" in entry ? entry.dataSource : null);

async function describe(
  services: StoreServices,
  state: State,
  entry: Exclude<Entry, { kind: "create" }>,
  modifiedAt: number,
): Promise<Commit> {
  const [{ version: commit, kind }, dataSource] = [entry, dataSourceOf(entry)];
  const isOfImport = "add" in entry && isImport(entry);
  const shownKind = (isOfImport ? "import" : kind === "revert" ? "restore" : kind) as Commit["kind"];
  const common = { commit, kind: shownKind, time: formatTimestamp(modifiedAt), dataSource };
  if (!("add" in entry))
    return { ...common, id: null, undoes: null, intervals: [], rowsAdded: 0, rowsRemoved: 0, isExact: true };
  return {
    ...common,
    id: entry.appendId === null || isOfImport || isJobMark(entry.appendId) ? null : entry.appendId,
    undoes: "undoes" in entry ? entry.undoes : null,
    intervals: condense([...entry.add, ...entry.remove]).map(formatInterval),
    ...(await rowsOf(services, state, entry)),
  };
}

async function latestCommits(
  storage: DeepStorage,
  services: StoreServices,
  request: HistoryRequest,
  signal: AbortSignal,
) {
  const { catalog } = services;
  const { dataSource, limit, before = Infinity } = request;
  await catalog.refresh();
  const last = Math.min(catalog.version(), before - 1);
  const entries: Exclude<Entry, { kind: "create" }>[] = [];
  for await (const entry of readHistory(storage, 0, last)) {
    signal.throwIfAborted();
    const isOther =
      entry.kind === "lookups" || entry.kind === "supervisor" || (dataSourceOf(entry) ?? dataSource) !== dataSource;
    if (entry.kind === "create" || (dataSource !== undefined && isOther)) continue;
    if (entries.push(entry) === limit) break;
  }
  // A dropped datasource has a history, but a misspelt one has none.
  const isUnknown = before === Infinity && entries.length < limit && entries.every((e) => dataSourceOf(e) === null);
  if (dataSource !== undefined && isUnknown) requireDataSource(catalog, dataSource);
  const dated = await statEntries(
    storage,
    entries.map(({ version }) => version),
  );
  const times = new Map(dated.map(({ version, modifiedAt }) => [version, modifiedAt]));
  // The counting is awaited outside the catalog's turn, which would hold up commits.
  const described = await catalog.inspect((state) =>
    entries.map((entry) => describe(services, state, entry, times.get(entry.version)!)),
  );
  return Promise.all(described);
}

export const history: MaintenanceKind<HistoryRequest, HistoryReport, StoreServices> = {
  parse: (input) => validate(schema, input, ""),

  run: async (services, request, { signal }) => ({
    type: "history",
    commits: await withStorage(services.deepStorage, (storage) => latestCommits(storage, services, request, signal)),
  }),
};
