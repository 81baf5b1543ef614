// First queries for a datasource, made from its schema.
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import { formatMoment } from "../format.ts";
import { quoteName } from "./words.ts";

const WEEK_MS = 7 * 86_400_000;
/** Beyond this, a starter keeps to the last week, so that a first click is never a large download. */
const SMALL_BYTES = 256 * 2 ** 20;
const YEAR_10000 = Date.UTC(10_000, 0, 1);

export type Starter = { title: string; sql: string };

/** A table whose rows all have one time describes things, and one that has a text column of the same name can join it. */
function joinTo({ name, columns }: DataSourceSummary, others: DataSourceSummary[]) {
  for (const other of others.filter((each) => each.name !== name && each.minTime === each.maxTime)) {
    const texts = other.columns.filter(({ sqlType }) => sqlType === "VARCHAR").map((column) => column.name);
    const key = texts.find((text) => columns.some((column) => column.name === text));
    const label = texts.findLast((text) => text !== key);
    if (key !== undefined && label !== undefined) return { table: other.name, key: quoteName(key), label };
  }
  return undefined;
}

export function startersFor(source: DataSourceSummary, others: DataSourceSummary[] = []): Starter[] {
  const { name, columns, bytes, start, end } = source;
  const since = end - WEEK_MS;
  const isCut = bytes > SMALL_BYTES && since > Math.max(start, 0) && end < YEAR_10000;
  const from = `FROM ${quoteName(name)}${isCut ? `\nWHERE __time >= TIMESTAMP '${formatMoment(since)}'` : ""}`;
  const weeks = isCut ? 1 : (end - start) / WEEK_MS;
  const [period, unit] = weeks <= 2 ? ["PT1H", "hour"] : weeks <= 150 ? ["P1D", "day"] : ["P1M", "month"];
  const text = columns.find(({ sqlType }) => sqlType === "VARCHAR")?.name;
  const overTime = `SELECT TIME_FLOOR(__time, '${period}') AS "${unit}", COUNT(*) AS "rows"`;
  const starters = [
    { title: `Rows by ${unit}`, sql: `${overTime}\n${from}\nGROUP BY 1\nORDER BY 1` },
    { title: "Latest rows", sql: `SELECT *\n${from}\nORDER BY __time DESC\nLIMIT 100` },
  ];
  if (text === undefined) return starters;
  const top = `SELECT ${quoteName(text)}, COUNT(*) AS "rows"\n${from}\nGROUP BY 1\nORDER BY 2 DESC\nLIMIT 20`;
  starters.push({ title: `Top ${text}`, sql: top });
  const join = isCut ? undefined : joinTo(source, others);
  if (!join) return starters;
  const joined = [
    `SELECT TIME_FLOOR(t.__time, '${period}') AS "${unit}", j.${quoteName(join.label)}, COUNT(*) AS "rows"`,
    `FROM ${quoteName(name)} t JOIN ${quoteName(join.table)} j ON t.${join.key} = j.${join.key}`,
    "GROUP BY 1, 2\nORDER BY 1",
  ];
  return [...starters, { title: `Join for ${join.label}`, sql: joined.join("\n") }];
}

/** What the editor holds on a first visit. */
export const firstQuery = ([first]: DataSourceSummary[]): string => (first ? startersFor(first)[0]!.sql : "");
