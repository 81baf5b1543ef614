// Maintenance over a catalog alone, with no threads.
import { pino } from "pino";
import type { Catalog } from "../../src/catalog/index.ts";
import { DAY } from "../../src/core/time/calendar.ts";
import { drop } from "../../src/maintenance/drop.ts";
import type { MaintenanceOptions } from "../../src/maintenance/kind.ts";
import { restore } from "../../src/maintenance/restore.ts";
import { vacuum, vacuumStore } from "../../src/maintenance/vacuum.ts";
import type { DeepStorage } from "../../src/storage/deep/index.ts";
import { openNode } from "./catalogs.ts";

export const OPTIONS: MaintenanceOptions = {
  signal: new AbortController().signal,
  threads: 1,
  allowedPaths: null,
  onProgress() {},
};

export const logger = pino({ level: "silent" });

export const openInMemory = (storage: DeepStorage): Promise<Catalog> => openNode(storage, { databaseFile: ":memory:" });

/** Days are counted from the epoch. */
export const days = (first: number, end: number) => ({ start: first * DAY, end: end * DAY });

export const daysText = (first: number, end: number): string =>
  [first, end].map((day) => new Date(day * DAY).toISOString()).join("/");

/** No segment has an object to read, so one that is cut counts whole. */
export const unread = (catalog: Catalog) => ({ catalog, visibleRows: async () => undefined });

export const runDrop = async (catalog: Catalog, request: object = {}) =>
  drop.run(unread(catalog), drop.parse({ type: "drop", dataSource: "events", ...request }), OPTIONS);

export const runRestore = async (catalog: Catalog, request: object = {}) =>
  restore.run(unread(catalog), restore.parse({ type: "restore", dataSource: "events", ...request }), OPTIONS);

export const runVacuum = async (storage: DeepStorage, catalog: Catalog, request: object = {}) =>
  vacuumStore(storage, { catalog, logger }, vacuum.parse({ type: "vacuum", ...request }), OPTIONS);

/** Copies the log first, so that no segment is older than it. */
export async function copyStore(from: DeepStorage, to: DeepStorage): Promise<void> {
  for (const { key } of await from.list("")) await to.write(key, [(await from.read(key))!]);
}
