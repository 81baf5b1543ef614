// A coordinator's rules and lookups.
import { DEFAULT_RULES, parseRules } from "../../catalog/rules.ts";
import { messageOf, ThawError } from "../../core/errors.ts";
import { isObject } from "../../core/json-fields.ts";
import { parseUpdate, type LookupUpdate } from "../../engine/lookup-updates.ts";

/** What Thaw has no equal of is named in `problems`, and keeps nothing else from coming. */
type Read<T> = { items: T[]; problems: string[] };

function readEach<T>(reads: [subject: string, read: () => T][]): Read<T> {
  const result: Read<T> = { items: [], problems: [] };
  for (const [subject, read] of reads)
    try {
      result.items.push(read());
    } catch (error) {
      if (!(error instanceof ThawError)) throw error;
      result.problems.push(`Left out ${subject}: ${messageOf(error)}`);
    }
  return result;
}

/** Every node has all the data, so to broadcast is to load. Left out, the rule would let a drop rule after it apply. */
const asLoadRule = (rule: unknown): unknown =>
  isObject(rule) && typeof rule.type === "string" ? { ...rule, type: rule.type.replace(/^broadcast/, "load") } : rule;

/**
 * Druid's default rules could drop the rows of a datasource that is not being imported (`hasOthers`), or whose own rules are left
 * out. In those cases each of Druid's gets a copy of them instead.
 */
export function rulesToSet(
  all: Record<string, unknown>,
  dataSources: string[],
  hasOthers: boolean,
): Read<{ name: string; rules: ReturnType<typeof parseRules> }> {
  const listOf = (name: string): unknown[] => (Object.hasOwn(all, name) ? [all[name]].flat() : []);
  const lists = hasOthers
    ? dataSources.map((name) => [name, [...listOf(name), ...listOf(DEFAULT_RULES)]] as const)
    : [...dataSources, DEFAULT_RULES].map((name) => [name, listOf(name)] as const);
  const read = readEach(
    lists
      .filter(([name, list]) => list.length > 0 || Object.hasOwn(all, name))
      .map(([name, list]) => [
        `the rules of ${JSON.stringify(name)}`,
        () => ({ name, rules: parseRules(list.map(asLoadRule), "rules") }),
      ]),
  );
  return hasOthers || read.problems.length === 0 ? read : rulesToSet(all, dataSources, true);
}

export const lookupsToSet = (byTier: Record<string, unknown>): Read<LookupUpdate> =>
  readEach(
    Object.entries(byTier).flatMap(([tier, lookups]) =>
      Object.entries(isObject(lookups) ? lookups : {}).map(([name, spec]): [string, () => LookupUpdate] => [
        `the lookup ${JSON.stringify(name)}`,
        () => parseUpdate(spec, tier, name, ""),
      ]),
    ),
  );
