import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import type { Entry, Revision } from "../catalog/log-format.ts";
import type { Decision } from "../catalog/publication.ts";
import {
  changeForRestoration,
  checkNoDropRule,
  hasEffectIn,
  hiddenDescriptors,
  lineageOf,
  planRestoration,
  type Lineage,
  type Restoration,
  type Undone,
} from "../catalog/restore.ts";
import { planReversal } from "../catalog/revert.ts";
import type { SegmentDescriptor, SegmentSummary } from "../catalog/segments.ts";
import type { State } from "../catalog/state.ts";
import { invalidInput, ThawError } from "../core/errors.ts";
import { ETERNITY } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";
import { validate } from "../core/validation.ts";
import { amendKeepingValues } from "../ingest/job/widening.ts";
import { dataSourceName, intervalField, requestSchema, type MaintenanceKind, type StoreServices } from "./kind.ts";
import { summarizeExactly } from "./visible-rows.ts";

/** A commit with the rows that undoing it shows again and those that it hides, or else why it cannot be undone. */
export type Restorable = {
  commit: number;
  kind: string;
  dataSource: string;
  shows: SegmentSummary;
  hides: SegmentSummary | null;
  conflict: string | null;
};

export type RestoreReport = {
  type: "restore";
  dryRun: boolean;
  /** Null in a dry run. */
  version: number | null;
  /** The commit that was undone. A dry run lists all that fit, the latest first. */
  commits: Restorable[];
};

/** A `Restorable` whose rows are yet to be counted. */
type Undoing = Omit<Restorable, "shows" | "hides"> & { shows: SegmentDescriptor[]; hides: SegmentDescriptor[] | null };

const counted = async (services: StoreServices, undoing: Undoing): Promise<Restorable> => ({
  ...undoing,
  shows: await summarizeExactly(services, undoing.shows),
  hides: undoing.hides && (await summarizeExactly(services, undoing.hides)),
});

const MAX_LISTED = 100;

const schema = requestSchema("restore", {
  dataSource: dataSourceName.optional(),
  interval: intervalField,
  /** The commit to undo; by default the latest drop or replace in the interval. */
  commit: z.int().min(1).optional(),
  /** Goes ahead although a delete has run since. */
  force: z.boolean().default(false),
  /** Goes ahead although a column's stored values will read as another type. */
  allowTypeChanges: z.boolean().default(false),
});
export type RestoreRequest = z.output<typeof schema>;

/** A commit that the request could mean. `plan` throws a conflict if it cannot be undone. */
type Candidate = Undone & { plan(): Restoration; hidden(): SegmentDescriptor[] };

const revisionCandidate = (lineage: Lineage, revision: Revision, { interval, force }: RestoreRequest): Candidate => ({
  ...revision,
  plan: () => planRestoration(lineage, revision, interval, force),
  hidden: () => hiddenDescriptors(lineage, revision, interval),
});

function namedCandidate(state: State, entry: Entry, request: RestoreRequest): Candidate {
  const { version, kind } = entry;
  const { dataSource, interval, force } = request;
  const refusal = (reason: string) => new ThawError("conflict", `Commit ${version} cannot be undone: ${reason}`);
  if (!("add" in entry) || kind === "compact" || kind === "merge")
    throw refusal(`it is ${kind === "rules" || kind === "lookups" ? `a change of ${kind}` : `a ${kind}`}`);
  if (dataSource !== undefined && entry.dataSource !== dataSource)
    throw invalidInput(
      `commit: ${version} changed ${JSON.stringify(entry.dataSource)}, not ${JSON.stringify(dataSource)}`,
    );
  if (kind === "append" || kind === "attach" || kind === "delete")
    return { ...entry, plan: () => planReversal(state, entry, interval, force), hidden: () => [] };
  const revision = state.revisions.get(String(version));
  if (revision === undefined) throw refusal("a vacuum has erased what it would restore");
  // The rows would be hidden with no delete on record to keep later restores from showing them.
  if (state.revisions.get(String(revision.undoes))?.kind === "delete")
    throw refusal("it undid a delete; run that delete again");
  return revisionCandidate(lineageOf(state, revision.dataSource), revision, request);
}

/** The latest first. `named` is the entry of the request's `commit`. */
function* candidates(state: State, request: RestoreRequest, named: Entry | undefined): Generator<Candidate> {
  if (named) return yield namedCandidate(state, named, request);
  const lineages = new Map<string, Lineage>();
  for (const revision of [...state.revisions.values()].reverse()) {
    const name = revision.dataSource;
    // Passing over restores makes each further one go back another step.
    if ((revision.kind !== "drop" && revision.kind !== "replace") || name !== (request.dataSource ?? name)) continue;
    if (!lineages.has(name)) lineages.set(name, lineageOf(state, name));
    const lineage = lineages.get(name)!;
    if (hasEffectIn(lineage, revision, request.interval)) yield revisionCandidate(lineage, revision, request);
  }
}

function undo(state: State, candidate: Candidate, { interval }: RestoreRequest): Decision<Undoing> {
  const { version: commit, kind, dataSource } = candidate;
  const restoration = candidate.plan();
  const { show, hide } = restoration;
  if (show.length === 0 && hide.length === 0) {
    const where = interval === ETERNITY ? "" : ` in ${formatInterval(interval)}`;
    throw new ThawError("conflict", `Nothing of commit ${commit} is left to undo${where}`);
  }
  checkNoDropRule(state, candidate, show, Date.now());
  return {
    change: changeForRestoration(candidate, restoration),
    result: { commit, kind, dataSource, shows: show, hides: hide, conflict: null },
  };
}

function listRestorable(state: State, request: RestoreRequest, named: Entry | undefined): Undoing[] {
  const listed: Undoing[] = [];
  for (const candidate of candidates(state, request, named)) {
    try {
      listed.push(undo(state, candidate, request).result);
    } catch (error) {
      if (!(error instanceof ThawError && error.code === "conflict")) throw error;
      const { version: commit, kind, dataSource } = candidate;
      const shows = candidate.hidden();
      listed.push({ commit, kind, dataSource, shows, hides: null, conflict: error.message });
    }
    if (listed.length === MAX_LISTED) break;
  }
  return listed;
}

function decideRestore(state: State, request: RestoreRequest, named: Entry | undefined): Decision<Undoing> {
  const [latest] = candidates(state, request, named);
  if (latest) return undo(state, latest, request);
  const where = request.interval === ETERNITY ? "" : ` in ${formatInterval(request.interval)}`;
  throw new ThawError(
    "notFound",
    `Nothing can be restored to ${JSON.stringify(request.dataSource)}${where}: no drop or replace has changed rows ` +
      "there, or each has been restored or vacuumed. To undo an append or a delete, find it in the history and name it with commit",
  );
}

async function entryOf(catalog: Catalog, commit: number): Promise<Entry> {
  await catalog.refresh();
  if (commit > catalog.version()) throw new ThawError("notFound", `commit: there is no commit ${commit}`);
  return catalog.entry(commit);
}

export const restore: MaintenanceKind<RestoreRequest, RestoreReport, StoreServices> = {
  parse(input) {
    const request = validate(schema, input, "");
    if (!request.dryRun && request.dataSource === undefined && request.commit === undefined) {
      throw invalidInput("dataSource: is required, unless commit is given or this is a dry run");
    }
    return request;
  },

  async run(services, request, { signal }) {
    const { catalog } = services;
    const { type, dryRun, commit } = request;
    const named = commit === undefined ? undefined : await entryOf(catalog, commit);
    if (dryRun) {
      const listed = await catalog.inspect((state) => listRestorable(state, request, named));
      const commits = await Promise.all(listed.map((undoing) => counted(services, undoing)));
      return { type, dryRun, version: null, commits };
    }
    function decide(state: State): Decision<Undoing> {
      signal.throwIfAborted();
      return decideRestore(state, request, named);
    }
    const { version, result } = await amendKeepingValues(services, decide, request);
    return { type, dryRun, version, commits: [await counted(services, result)] };
  },
};
