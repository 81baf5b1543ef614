import { z } from "zod";
import type { Catalog } from "../catalog/index.ts";
import { checkName, type Decision } from "../catalog/publication.ts";
import { DEFAULT_RULES, parseRules, ruleEvaluator } from "../catalog/rules.ts";
import { referenceTo, type SegmentDescriptor, type SegmentSummary } from "../catalog/segments.ts";
import { ThawError } from "../core/errors.ts";
import { ETERNITY } from "../core/interval.ts";
import { suggestion, validate } from "../core/validation.ts";
import { dataSourceName, intervalField, requestSchema, type MaintenanceKind } from "./kind.ts";
import { summarizeExactly, type RowCounting } from "./visible-rows.ts";

type Needs = { catalog: Catalog } & RowCounting;

/** `version` is null if nothing was committed. */
export type DropReport = { type: "drop"; dataSource: string; dryRun: boolean; version: number | null } & SegmentSummary;

const schema = requestSchema("drop", { dataSource: dataSourceName, interval: intervalField });
export type DropRequest = z.output<typeof schema>;

export function decideDrop(
  dataSource: string,
  descriptors: readonly SegmentDescriptor[],
): Decision<readonly SegmentDescriptor[]> {
  const remove = descriptors.map(referenceTo);
  const change = { kind: "drop" as const, dataSource, appendId: null, schemas: [], segments: [], remove, add: [] };
  return { change: remove.length > 0 ? change : null, result: descriptors };
}

export function requireDataSource(catalog: Catalog, dataSource: string): void {
  const known = catalog.dataSources();
  if (known.includes(dataSource)) return;
  const hint = suggestion(dataSource, known);
  throw new ThawError("notFound", `dataSource: there is no datasource ${JSON.stringify(dataSource)}${hint}`);
}

export const drop: MaintenanceKind<DropRequest, DropReport, Needs> = {
  parse: (input) => validate(schema, input, ""),

  async run(services, { type, dataSource, interval, dryRun }, { signal }) {
    const { catalog } = services;
    function decide() {
      signal.throwIfAborted();
      requireDataSource(catalog, dataSource);
      return decideDrop(dataSource, catalog.descriptors(dataSource, [interval]));
    }
    const { version, result } = await catalog.amend(decide, { dryRun });
    return { type, dataSource, dryRun, version, ...(await summarizeExactly(services, result)) };
  },
};

/** `version` is null in a dry run. */
export type RetentionReport = { dropped: ({ dataSource: string; version: number | null } & SegmentSummary)[] };

/**
 * Commits what the drop rules drop, one commit a datasource. `now` is by this node's clock, which may run ahead, so rows
 * must be due by the store's clock too. With nothing due, it sends no request.
 */
export async function applyRetention(services: Needs, now: number): Promise<RetentionReport> {
  const { catalog } = services;
  const dropped: RetentionReport["dropped"] = [];
  let storeTime: number | undefined;
  for (const dataSource of catalog.dataSources()) {
    if (catalog.descriptorsByRules(dataSource, "dropped", now).length === 0) continue;
    const time = (storeTime ??= await catalog.storeTime());
    const due = () => {
      const byStoreClock = ruleEvaluator([...catalog.rules(dataSource), ...catalog.rules(DEFAULT_RULES)], time);
      const byOwnClock = catalog.descriptorsByRules(dataSource, "dropped", now);
      return byOwnClock.filter(({ interval }) => byStoreClock(interval) === "dropped");
    };
    // Judged again on the latest state, in case another writer has changed the rules.
    const { version, result } = await catalog.amend(() => decideDrop(dataSource, due()));
    if (version !== null) dropped.push({ dataSource, version, ...(await summarizeExactly(services, result)) });
  }
  return { dropped };
}

/** What `applyRetention` would drop if `owner`, a datasource or `_default`, had the rules in `input`. */
export async function previewRetention(
  services: Needs,
  owner: string,
  input: unknown,
  now: number,
): Promise<RetentionReport> {
  const { catalog } = services;
  checkName("dataSource", owner);
  const proposed = parseRules(input, "rules");
  const rulesOf = (name: string) => (name === owner ? proposed : catalog.rules(name));
  const verdicts = await catalog.inspect(() =>
    catalog.dataSources().map((dataSource) => {
      const outcomeIn = ruleEvaluator([...rulesOf(dataSource), ...rulesOf(DEFAULT_RULES)], now);
      const all = catalog.descriptors(dataSource, [ETERNITY]);
      return { dataSource, due: all.filter(({ interval }) => outcomeIn(interval) === "dropped") };
    }),
  );
  const dropped: RetentionReport["dropped"] = [];
  for (const { dataSource, due } of verdicts)
    if (due.length > 0) dropped.push({ dataSource, version: null, ...(await summarizeExactly(services, due)) });
  return { dropped };
}
