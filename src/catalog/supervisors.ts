// Decides what a change of a supervisor commits. No I/O.
import { ThawError } from "../core/errors.ts";
import { suggestion } from "../core/validation.ts";
import type { Items, Position, StoredSupervisor, SupervisorChange } from "./log-format.ts";
import { NO_COUNTS, supervisorSource } from "./positions.ts";
import type { Decision } from "./publication.ts";
import { positionKey, type State } from "./state.ts";

export type SupervisorRecord = Items["supervisors"];

/** By partition: the offset of the next message to read. */
export type Offsets = ReadonlyMap<string, number>;

type Named = Pick<StoredSupervisor, "id" | "dataSource">;

const placeOf = ({ id, dataSource }: Named, partition: string) => ({
  dataSource,
  source: supervisorSource(id),
  partition,
});

export const positionOf = (state: State, supervisor: Named, partition: string): Position | undefined =>
  state.positions.get(positionKey(placeOf(supervisor, partition)));

export function positionsOf(state: State, { id, dataSource }: Named): Position[] {
  const source = supervisorSource(id);
  return [...state.positions.values()].filter((own) => own.source === source && own.dataSource === dataSource);
}

export function requireSupervisor(state: State, id: string): SupervisorRecord {
  const supervisor = state.supervisors.get(id);
  if (supervisor) return supervisor;
  const hint = suggestion(id, [...state.supervisors.keys()]);
  throw new ThawError("notFound", `there is no supervisor ${JSON.stringify(id)}${hint}`);
}

const positionsAt = (state: State, supervisor: Named, offsets: Offsets): Position[] =>
  Array.from(offsets, ([partition, next]) => {
    const { rows, skipped, rejected } = positionOf(state, supervisor, partition) ?? NO_COUNTS;
    return { ...placeOf(supervisor, partition), first: next, next, rows, skipped, rejected };
  });

function changeTo(given: StoredSupervisor, extra: Partial<SupervisorChange> = {}): Decision<void> {
  const { id, dataSource, json, isSuspended, failure } = given;
  const supervisor = { id, dataSource, json, isSuspended, failure };
  return {
    change: { kind: "supervisor", name: id, supervisor, positions: [], forgets: [], ...extra },
    result: undefined,
  };
}

const NO_CHANGE: Decision<void> = { change: null, result: undefined };

/** Creates a supervisor, or changes it. It goes on from the offsets that it has. */
export function decideSupervisor(state: State, wanted: StoredSupervisor): Decision<void> {
  const old = state.supervisors.get(wanted.id);
  if (old && old.dataSource !== wanted.dataSource)
    throw new ThawError(
      "conflict",
      `the supervisor ${JSON.stringify(old.id)} writes to ${JSON.stringify(old.dataSource)}; terminate it, or give this one another id`,
    );
  const isSame = old?.json === wanted.json && old.isSuspended === wanted.isSuspended && old.failure === wanted.failure;
  return isSame ? NO_CHANGE : changeTo(wanted);
}

/** Its offsets stay, so that a later supervisor with the same id and datasource reads no message twice. */
export const decideTermination = (state: State, id: string): Decision<void> =>
  changeTo(requireSupervisor(state, id), { supervisor: null });

/** Moves some partitions to the given offsets or, without any, forgets all of them. */
export function decideReset(state: State, id: string, offsets?: Offsets): Decision<void> {
  const supervisor = { ...requireSupervisor(state, id), failure: null };
  if (offsets) return changeTo(supervisor, { positions: positionsAt(state, supervisor, offsets) });
  return changeTo(supervisor, { forgets: positionsOf(state, supervisor).map(positionKey) });
}

const isCurrent = (state: State, { id, version }: SupervisorRecord): boolean =>
  state.supervisors.get(id)?.version === version;

/** Records where the partitions that have no position are to start. No partition is read before it has one. */
export function decideStart(state: State, supervisor: SupervisorRecord, offsets: Offsets): Decision<void> {
  const missing = new Map([...offsets].filter(([partition]) => !positionOf(state, supervisor, partition)));
  if (missing.size === 0 || !isCurrent(state, supervisor)) return NO_CHANGE;
  const positions = positionsAt(state, supervisor, missing);
  const append = { dataSource: supervisor.dataSource, schemas: [], segments: [], positions };
  return { change: { kind: "stream", appends: [append] }, result: undefined };
}

/** Stops the supervisor on every node, unless it has been changed meanwhile. */
export const decideFailure = (state: State, supervisor: SupervisorRecord, failure: string): Decision<void> =>
  isCurrent(state, supervisor) ? changeTo({ ...supervisor, failure }) : NO_CHANGE;
