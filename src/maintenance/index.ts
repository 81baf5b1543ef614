// The jobs that look after stored data. docs/maintenance.md is the operator's guide.
import { z } from "zod";
import { invalidInput } from "../core/errors.ts";
import { suggestion, validate } from "../core/validation.ts";
import { attach } from "./attach.ts";
import { compact } from "./compact.ts";
import { deleteRows } from "./delete.ts";
import { drop } from "./drop.ts";
import { history } from "./history.ts";
import { importDruid } from "./import.ts";
import { kill } from "./kill.ts";
import type { MaintenanceKind, MaintenanceOptions, TaskDependencies } from "./kind.ts";
import { restore } from "./restore.ts";
import { vacuum } from "./vacuum.ts";
import { verify } from "./verify.ts";

const KINDS = {
  attach,
  compact,
  delete: deleteRows,
  restore,
  vacuum,
  verify,
  drop,
  history,
  import: importDruid,
  kill,
};

export type MaintenanceType = keyof typeof KINDS;
export type MaintenanceRequest<T extends MaintenanceType = MaintenanceType> = ReturnType<(typeof KINDS)[T]["parse"]>;
export type MaintenanceReport<T extends MaintenanceType = MaintenanceType> = Awaited<
  ReturnType<(typeof KINDS)[T]["run"]>
>;

export const MAINTENANCE_TYPES = Object.keys(KINDS) as MaintenanceType[];

export const isMaintenanceType = (type: string): type is MaintenanceType => Object.hasOwn(KINDS, type);

export function parseMaintenance(input: unknown): MaintenanceRequest {
  const { type } = validate(z.object({ type: z.string() }), input, "");
  if (isMaintenanceType(type)) return KINDS[type].parse(input);
  throw invalidInput(`type: ${JSON.stringify(type)} is no kind of maintenance${suggestion(type, MAINTENANCE_TYPES)}`);
}

export function runMaintenance(
  services: TaskDependencies,
  request: MaintenanceRequest,
  options: MaintenanceOptions,
): Promise<MaintenanceReport> {
  const kind: MaintenanceKind<MaintenanceRequest, MaintenanceReport> = KINDS[request.type];
  return kind.run(services, request, options);
}
