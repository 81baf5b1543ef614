// Druid's kill task: erases, with no grace period, the segments in an interval that nothing shows any more.
import { z } from "zod";
import { historiesOf, isVisible, type State } from "../catalog/state.ts";
import { contains } from "../core/interval.ts";
import { parseInterval } from "../core/time/iso.ts";
import { atField } from "../core/validation.ts";
import { readOptions } from "../ingest/spec/options.ts";
import { withStorage } from "../storage/deep/index.ts";
import { dataSourceName, type MaintenanceKind, type StoreServices } from "./kind.ts";

/** `version` is null if nothing was committed. */
export type KillReport = {
  type: "kill";
  dataSource: string;
  dryRun: boolean;
  version: number | null;
  segments: number;
  bytes: number;
};

const OPTIONS = {
  type: z.literal("kill"),
  dataSource: dataSourceName,
  interval: z.string(),
  dryRun: z.boolean().default(false),
};

/** Those that are refused would narrow or widen what is erased. */
const OTHERS = {
  ignored: ["context", "batchSize", "groupId", "resource"],
  refused: ["versions", "limit", "maxUsedStatusLastUpdatedTime", "markAsUnused"],
};

function parse(input: unknown) {
  const request = readOptions(input, "", OPTIONS, OTHERS);
  return { ...request, interval: atField("interval", () => parseInterval(request.interval)) };
}

export type KillRequest = ReturnType<typeof parse>;

function decideKill(state: State, { dataSource, interval }: KillRequest) {
  const unused = historiesOf(state, dataSource).filter(
    ({ record, spans }) => contains(interval, record.interval) && !spans.some(isVisible),
  );
  // No commit up to the last that hid one of these segments can be undone without them.
  const horizon = unused
    .flatMap(({ spans }) => spans)
    .reduce((latest, { removedIn }) => Math.max(latest, removedIn!), 0);
  const records = unused.map(({ record }) => record);
  const change = { kind: "vacuum", dataSource, horizon, keys: records.map(({ key }) => key), forgets: 0 } as const;
  return { change: records.length > 0 ? change : null, result: records };
}

export const kill: MaintenanceKind<KillRequest, KillReport, StoreServices> = {
  parse,

  async run({ catalog, deepStorage }, request) {
    const { type, dataSource, dryRun } = request;
    // Once the keys are in the log nothing can come to name them. Any that a failure leaves are orphans, for a vacuum.
    const { version, result } = await catalog.amend((state) => decideKill(state, request), { dryRun });
    if (!dryRun) await withStorage(deepStorage, (storage) => storage.delete(result.map(({ key }) => key)));
    return {
      type,
      dataSource,
      dryRun,
      version,
      segments: result.length,
      bytes: result.reduce((sum, { bytes }) => sum + bytes, 0),
    };
  },
};
