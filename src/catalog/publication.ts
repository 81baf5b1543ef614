// Turns a request to append or replace into a change to the log, or a conflict. No I/O.
import { invalidInput, ThawError } from "../core/errors.ts";
import { condense, type Interval } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";
import { partsIn } from "./intervals.ts";
import type { Change, DataChange, Erasure, StoredDescriptor } from "./log-format.ts";
import { storedSchema, type SegmentSchema } from "./schemas.ts";
import type { SegmentRecord } from "./segments.ts";
import { appendKey, historiesOf, isVisible, type State } from "./state.ts";

/** What to commit, if anything, and what to tell the caller. */
export type Decision<T> = { change: Change | null; result: T };

export type NewSegment = Omit<SegmentRecord, "schema"> & { schema: SegmentSchema };

export type Publication = {
  dataSource: string;
  /** Already in deep storage. */
  segments: NewSegment[];
  /** The intervals whose rows are hidden. Empty to append. */
  replace: Interval[];
  /** The catalog's version when the job began. */
  startedAt: number;
  /** A second publication with the same id, to the same datasource, adds nothing. */
  appendId?: string;
  /** A digest of the input, by which a later job under the id knows whether it is the same. */
  input?: string;
  /** The last commit with this `appendId`, if none of its rows are left. The id may then be used again. */
  supersedes?: number;
};

/** An unpaired surrogate has no UTF-8 form, so other nodes would read another name. */
export function checkName(field: string, name: string): void {
  if (name === "" || !name.isWellFormed()) throw invalidInput(`${field}: must be valid Unicode, and not empty`);
}

/**
 * An automatic compaction changes no rows, so a replace need not conflict with it. That holds only while the state has the
 * segments that it replaced, which tell whether any of their rows are newer than the replace.
 */
function isTraceableCompaction({ replacements, segments }: State, version: number): boolean {
  return replacements.get(String(version))?.segments.every((id) => segments.has(id)) ?? false;
}

function descriptorsToRemove(state: State, { dataSource, replace, startedAt }: Publication): StoredDescriptor[] {
  const intervals = condense(replace);
  const remove: StoredDescriptor[] = [];
  if (intervals.length === 0) return remove;
  for (const history of historiesOf(state, dataSource)) {
    for (const span of history.spans) {
      for (const overlap of partsIn(span, intervals)) {
        const changedIn = [span.removedIn, span.addedIn].find(
          (version) => version !== null && version > startedAt && !isTraceableCompaction(state, version),
        );
        if (changedIn) {
          throw new ThawError(
            "conflict",
            `Cannot replace ${formatInterval(overlap)} of ${JSON.stringify(dataSource)}: commit ${changedIn} ` +
              `${changedIn === span.addedIn ? "added" : "removed"} rows there after this job began. Nothing was published; ` +
              "run the job again to replace what is there now",
          );
        }
        if (isVisible(span)) remove.push({ segment: history.record.id, ...overlap });
      }
    }
  }
  return remove;
}

/** A vacuum may list many keys, and every commit asks about them. */
const erasedKeys = new WeakMap<Erasure, Set<string>>();

function hasErased(erasure: Erasure, segments: readonly NewSegment[]): boolean {
  const keys = erasedKeys.get(erasure) ?? new Set(erasure.keys);
  erasedKeys.set(erasure, keys);
  return segments.some(({ key }) => keys.has(key));
}

/** A vacuum erases old objects that no commit names, which may include those that a slow job is about to publish. */
function checkNotErased(state: State, segments: readonly NewSegment[], startedAt: number): void {
  if (segments.length === 0) return;
  for (const erasure of state.erasures.values()) {
    const { version, keys: erased } = erasure;
    if (erased === null ? version <= startedAt : !hasErased(erasure, segments)) continue;
    throw new ThawError(
      "conflict",
      `The vacuum in commit ${version} ${erased ? "erased" : "may have erased"} segments of this job, which outlasted ` +
        "its grace period. Nothing was published; run the job again",
    );
  }
}

/** The part of a change that introduces `segments` and shows them, each in its `visible` intervals or else whole. */
export function additionOf(
  state: State,
  dataSource: string,
  added: readonly (NewSegment & { visible?: Interval[] })[],
  startedAt: number,
): Omit<DataChange, "kind"> {
  checkName("dataSource", dataSource);
  checkNotErased(state, added, startedAt);
  const newSchemas = new Map<string, string>();
  const segments = added.map((segment): SegmentRecord => {
    const { id, key, interval, rows, bytes, headerBytes, minTime, maxTime, isStreamed } = segment;
    if (state.segments.has(id)) throw new ThawError("conflict", `Segment ${id} has already been published`);
    const { fingerprint, json } = storedSchema(segment.schema);
    if (!state.schemas.has(fingerprint)) newSchemas.set(fingerprint, json);
    const { start, end } = interval;
    const sizes = { rows, bytes, headerBytes, minTime, maxTime };
    return { id, key, interval: { start, end }, ...sizes, schema: fingerprint, ...(isStreamed && { isStreamed }) };
  });
  return {
    dataSource,
    appendId: null,
    schemas: [...newSchemas].map(([fingerprint, json]) => ({ fingerprint, json })),
    segments,
    remove: [],
    add: added.flatMap(({ id, interval, visible = [interval] }) =>
      visible.map(({ start, end }) => ({ segment: id, start, end })),
    ),
  };
}

function checkNoRestoreSince(state: State, { dataSource, startedAt }: Publication): void {
  for (const revision of state.revisions.values()) {
    if (revision.kind !== "restore" || revision.dataSource !== dataSource || revision.version <= startedAt) continue;
    throw new ThawError(
      "conflict",
      `The restore in commit ${revision.version} may have brought back the rows of this id after this job began. ` +
        "Nothing was published; run the job again",
    );
  }
}

/** The result is the commit that used the append id before, if one did. */
export function decidePublication(state: State, publication: Publication): Decision<number | undefined> {
  const { dataSource, segments, replace, startedAt, appendId = null, input, supersedes } = publication;
  if (appendId !== null) {
    checkName("appendId", appendId);
    const earlier = state.appends.get(appendKey(dataSource, appendId));
    if (earlier && earlier.version !== supersedes) return { change: null, result: earlier.version };
    if (earlier) checkNoRestoreSince(state, publication);
  }
  const change: DataChange = {
    kind: replace.length > 0 ? "replace" : "append",
    ...additionOf(state, dataSource, segments, startedAt),
    appendId,
    ...(input !== undefined && { input }),
    remove: descriptorsToRemove(state, publication),
  };
  const isEmpty = change.add.length === 0 && change.remove.length === 0 && appendId === null;
  return { change: isEmpty ? null : change, result: undefined };
}

// Idempotency tokens: a job may run several times, even at once, and commits once. A token is stored as an append id.

const markOf = (token: string): string => `job:${token}`;

export const isJobMark = (appendId: string): boolean => appendId.startsWith(markOf(""));

/** Searches all datasources, because a restore does not know its datasource in advance. */
export function commitWithToken({ appends }: State, token: string): number | undefined {
  const mark = markOf(token);
  for (const { appendId, version } of appends.values()) if (appendId === mark) return version;
  return undefined;
}

/** Adds the token to a decision's change. Attachments, vacuums and changes with an append id are idempotent already. */
export const idempotent =
  <T>(token: string, decide: (state: State) => Decision<T>) =>
  (state: State): Decision<T> => {
    const earlier = commitWithToken(state, token);
    if (earlier !== undefined) throw new ThawError("conflict", `This job has already published, in commit ${earlier}`);
    const { change, result } = decide(state);
    const isUnmarked = change !== null && "appendId" in change && change.appendId === null && change.kind !== "attach";
    return { change: isUnmarked ? { ...change, appendId: markOf(token) } : change, result };
  };
