// What the command and Druid's routes can do with supervisors.
import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import type { Decision } from "../catalog/publication.ts";
import type { State } from "../catalog/state.ts";
import { decideReset, decideSupervisor, decideTermination, requireSupervisor } from "../catalog/supervisors.ts";
import type { Offsets, SupervisorRecord } from "../catalog/supervisors.ts";
import { invalidInput } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { validate } from "../core/validation.ts";
import { loadKafkaLibrary } from "../ingest/stream/kafka/client.ts";
import { parseSupervisorSpec } from "../ingest/stream/kafka/spec.ts";
import { statusOf, streamOf, type SupervisorStatus } from "../ingest/stream/kafka/status.ts";
import type { Supervisors } from "../ingest/stream/kafka/supervisor.ts";
import { readRejected, type RejectedMessage } from "../ingest/stream/rejected.ts";
import { withStorage, type DeepStorageConfig } from "../storage/deep/index.ts";

/** `spec` is what was submitted, and can be submitted again. */
export type SupervisorDescription = SupervisorStatus & { spec: object };

export type SupervisorService = {
  list(): Promise<SupervisorDescription[]>;
  get(id: string): Promise<SupervisorDescription>;
  /** Creates a supervisor or replaces its spec, and gives its id. */
  submit(spec: unknown): Promise<string>;
  setSuspended(id: string, isSuspended: boolean): Promise<void>;
  /** Takes the body of Druid's `resetOffsets`. Without one, it forgets every offset. */
  reset(id: string, offsets?: unknown): Promise<void>;
  terminate(id: string): Promise<void>;
  /** The latest messages and rows that the datasource's streams have rejected. */
  rejected(dataSource: string): Promise<RejectedMessage[]>;
};

const LISTED_REJECTIONS = 100;

const resetSchema = z.object({ partitions: z.object({ partitionOffsetMap: z.record(z.string(), z.int().min(0)) }) });

function offsetsOf(record: SupervisorRecord, input: unknown): Offsets {
  const { topic } = streamOf(record);
  const entries = Object.entries(validate(resetSchema, input, "").partitions.partitionOffsetMap);
  if (entries.length === 0) throw invalidInput("partitions.partitionOffsetMap: must not be empty");
  return new Map(
    entries.map(([label, offset]) => {
      if ((topic ? /^(0|[1-9]\d*)$/ : /^[\w.-]+:(0|[1-9]\d*)$/).test(label))
        return [topic ? `${topic}:${label}` : label, offset];
      throw invalidInput(
        `partition ${JSON.stringify(label)}: expected ${topic ? "a number" : "a topic, a colon and a number"}`,
      );
    }),
  );
}

/** `running` is undefined in a process that runs no supervisors. */
export function describeSupervisors(state: State, running: Supervisors | undefined): SupervisorDescription[] {
  return Array.from(state.supervisors.values(), (record) => ({
    ...statusOf(state, record, running?.healthOf(record.id)),
    spec: { ...(parseJson(record.json) as object), suspended: record.isSuspended },
  }));
}

/** Each call starts from the latest commit. */
export function supervisorService(
  open: () => { catalog: Catalog; deepStorage: DeepStorageConfig; running: Supervisors | undefined },
): SupervisorService {
  async function amend(decide: (state: State) => Decision<void>): Promise<void> {
    await open().catalog.amend(decide);
  }
  async function list(): Promise<SupervisorDescription[]> {
    const { catalog, running } = open();
    await catalog.refresh();
    return describeSupervisors(catalog.state(), running);
  }
  return {
    list,
    async get(id) {
      const all = await list();
      requireSupervisor(open().catalog.state(), id);
      return all.find((own) => own.id === id)!;
    },
    async submit(input) {
      const { id, json, isSuspended, jobSpec } = parseSupervisorSpec(input);
      if (open().running) loadKafkaLibrary();
      await amend((state) =>
        decideSupervisor(state, { id, dataSource: jobSpec.dataSource, json, isSuspended, failure: null }),
      );
      return id;
    },
    setSuspended: (id, isSuspended) =>
      amend((state) => decideSupervisor(state, { ...requireSupervisor(state, id), isSuspended, failure: null })),
    reset: (id, input) =>
      amend((state) =>
        decideReset(state, id, input === undefined ? undefined : offsetsOf(requireSupervisor(state, id), input)),
      ),
    terminate: (id) => amend((state) => decideTermination(state, id)),
    rejected: (dataSource) =>
      withStorage(open().deepStorage, (storage) => readRejected(storage, dataSource, LISTED_REJECTIONS)),
  };
}
