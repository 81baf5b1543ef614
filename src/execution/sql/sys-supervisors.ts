import { stringifyJson } from "../../core/json.ts";
import type { SqlTable } from "../../sql/plan-types.ts";
import { long, metadataTable, text } from "./metadata-table.ts";

export type SupervisorRow = {
  id: string;
  dataSource: string;
  state: string;
  detailedState: string;
  healthy: boolean;
  stream: string;
  suspended: boolean;
  spec: object;
};

export const sysSupervisors = (supervisors: () => SupervisorRow[]): SqlTable =>
  metadataTable(supervisors, {
    supervisor_id: text(({ id }) => id),
    datasource: text(({ dataSource }) => dataSource),
    state: text(({ state }) => state),
    detailed_state: text(({ detailedState }) => detailedState),
    healthy: long(({ healthy }) => Number(healthy)),
    type: text(() => "kafka"),
    source: text(({ stream }) => stream),
    suspended: long(({ suspended }) => Number(suspended)),
    spec: text(({ spec }) => stringifyJson(spec)),
  });
