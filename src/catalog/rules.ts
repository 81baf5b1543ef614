// Druid's load and drop rules: which segments are kept in the cache, and which are dropped.
import { z } from "zod";
import { invalidInput, unsupported } from "../core/errors.ts";
import { contains, ETERNITY, type Interval, overlaps } from "../core/interval.ts";
import { parseJson } from "../core/json.ts";
import { parseInterval } from "../core/time/iso.ts";
import { addPeriod, averageLength, parsePeriod } from "../core/time/period.ts";
import { atField, validate } from "../core/validation.ts";
import type { State } from "./state.ts";

/** The name under which the rules of last resort are set. */
export const DEFAULT_RULES = "_default";
const MAX_RULES = 1000;

const load = {
  tieredReplicants: z.record(z.string(), z.int().min(0)).nullish(),
  useDefaultTierForNull: z.boolean().nullish(),
};
const byInterval = { interval: z.string() };
const byPeriod = { period: z.string(), includeFuture: z.boolean().nullish() };

const ruleSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("loadForever"), ...load }),
  z.strictObject({ type: z.literal("loadByInterval"), ...byInterval, ...load }),
  z.strictObject({ type: z.literal("loadByPeriod"), ...byPeriod, ...load }),
  z.strictObject({ type: z.literal("dropForever") }),
  z.strictObject({ type: z.literal("dropByInterval"), ...byInterval }),
  z.strictObject({ type: z.literal("dropByPeriod"), ...byPeriod }),
  z.strictObject({ type: z.literal("dropBeforeByPeriod"), period: z.string() }),
]);

/** In Druid's JSON form. */
export type Rule = z.infer<typeof ruleSchema>;

export type RuleOutcome = "hot" | "cold" | "dropped";

/** What `_default` holds until it is set. */
const COLD_FOREVER: Rule[] = [{ type: "loadForever", tieredReplicants: {}, useDefaultTierForNull: false }];

/** The rules set for a datasource, or for `_default`. */
export function rulesIn(state: State, dataSource: string): Rule[] {
  const stored = state.rules.get(dataSource);
  if (stored) return parseJson(stored.json) as Rule[];
  return dataSource === DEFAULT_RULES ? structuredClone(COLD_FOREVER) : [];
}

function parseRule(input: unknown, path: string): Rule {
  const { type } = validate(z.object({ type: z.string() }), input, path);
  if (type.startsWith("broadcast")) throw unsupported(`${path}.type: the rule ${JSON.stringify(type)}`);
  const rule = validate(ruleSchema, input, path);
  if ("interval" in rule) atField(`${path}.interval`, () => parseInterval(rule.interval));
  // A negative period would have dropBeforeByPeriod drop everything.
  if ("period" in rule && averageLength(atField(`${path}.period`, () => parsePeriod(rule.period))) < 0) {
    throw invalidInput(`${path}.period: must not be negative`);
  }
  return rule;
}

export const parseRules = (input: unknown, path: string): Rule[] =>
  validate(z.array(z.unknown()).max(MAX_RULES), input, path).map((rule, i) => parseRule(rule, `${path}[${i}]`));

function reachOf(rule: Rule, now: number): Interval {
  if ("interval" in rule) return parseInterval(rule.interval);
  if (!("period" in rule)) return ETERNITY;
  const edge = addPeriod(now, parsePeriod(rule.period), -1);
  if (rule.type === "dropBeforeByPeriod") return { start: ETERNITY.start, end: edge };
  return { start: edge, end: (rule.includeFuture ?? true) ? ETERNITY.end : now };
}

/** Druid's default for a load rule that names no tier. */
const DEFAULT_REPLICAS = 2;

/** How many nodes keep a segment hot; null if it is dropped. Thaw has one tier, so the tiers' counts add up. */
function replicasOf(rule: Rule): number | null {
  if (rule.type !== "loadForever" && rule.type !== "loadByInterval" && rule.type !== "loadByPeriod") return null;
  const { tieredReplicants: tiers, useDefaultTierForNull } = rule;
  if (tiers) return Object.values(tiers).reduce((sum, count) => sum + count, 0);
  return (useDefaultTierForNull ?? true) ? DEFAULT_REPLICAS : 0;
}

/** The first rule that matches decides. A load rule needs only to overlap the interval; a drop rule must contain it. */
export function replicasBy(rules: readonly Rule[], now: number): (interval: Interval) => number | null {
  const verdicts = rules.map((rule) => ({ reach: reachOf(rule, now), replicas: replicasOf(rule) }));
  return (interval) => {
    const verdict = verdicts.find(({ reach, replicas }) => (replicas === null ? contains : overlaps)(reach, interval));
    return verdict ? verdict.replicas : 0;
  };
}

const outcomeOf = (replicas: number | null): RuleOutcome =>
  replicas === null ? "dropped" : replicas > 0 ? "hot" : "cold";

/** A descriptor can have this outcome only if it overlaps one of these intervals. */
export const reachesOf = (rules: readonly Rule[], outcome: Exclude<RuleOutcome, "cold">, now: number): Interval[] =>
  rules.filter((rule) => outcomeOf(replicasOf(rule)) === outcome).map((rule) => reachOf(rule, now));

export function ruleEvaluator(rules: readonly Rule[], now: number): (interval: Interval) => RuleOutcome {
  const replicasIn = replicasBy(rules, now);
  return (interval) => outcomeOf(replicasIn(interval));
}
