// The datasources of `thaw serve --sample`: a week of visits to an invented web shop, the same on every machine, and
// the countries that they came from.
import type { Runtime } from "../node/runtime.ts";

const DATA_SOURCE = "sample";
const COUNTRIES_SOURCE = "sample_countries";
const ROWS = 100_000;
const START = Date.UTC(2025, 0, 6);
const HOUR_MS = 3_600_000;
const WEEK_HOURS = 7 * 24;
/** A sale opens on Thursday at 15:00 UTC. */
const SALE_HOUR = 3 * 24 + 15;

/** The busiest first. Each has its name, its region, and the offset of its largest city from UTC in January. */
const COUNTRIES = (
  [
    ["US", "United States", "Americas", -5],
    ["IN", "India", "Asia-Pacific", 5.5],
    ["DE", "Germany", "Europe", 1],
    ["BR", "Brazil", "Americas", -3],
    ["GB", "United Kingdom", "Europe", 0],
    ["JP", "Japan", "Asia-Pacific", 9],
    ["FR", "France", "Europe", 1],
    ["NG", "Nigeria", "Africa", 1],
    ["CA", "Canada", "Americas", -5],
    ["MX", "Mexico", "Americas", -6],
    ["AU", "Australia", "Asia-Pacific", 11],
    ["SE", "Sweden", "Europe", 1],
  ] as const
).map(([country, name, region, utcOffset]) => ({ country, name, region, utcOffset }));
const DEVICES = ["phone", "desktop", "tablet"];
const PAGES = ["/", "/search", "/tents", "/boots", "/stoves", "/maps", "/basket", "/checkout"];

export const SAMPLE_QUERY = {
  queryType: "topN",
  dataSource: DATA_SOURCE,
  intervals: "2025-01-06/P1W",
  granularity: "all",
  dimension: "country",
  metric: "revenue",
  threshold: 3,
  aggregations: [
    { type: "count", name: "visits" },
    { type: "longSum", name: "revenue", fieldName: "revenue" },
  ],
};

export const SAMPLE_SQL = `SELECT device, COUNT(*) AS visits FROM ${DATA_SOURCE} GROUP BY 1`;

const MOST_TRAFFIC = 4;

/** How busy the shop is, up to `MOST_TRAFFIC`: most in the local evening, more at the weekend, and most of all in the sale. */
function trafficAt(hour: number, utcOffset: number): number {
  const daily = 0.55 + 0.45 * Math.cos((2 * Math.PI * (hour + utcOffset - 18)) / 24);
  const weekend = hour + utcOffset >= 5 * 24 ? 1.4 : 1;
  const sale = hour < SALE_HOUR ? 1 : 1 + 2.5 * Math.exp((SALE_HOUR - hour) / 3);
  return daily * weekend * sale;
}

function sampleLines(): string {
  let state = 1;
  // Park and Miller's generator.
  const random = () => (state = (state * 48271) % 0x7fffffff) / 0x7fffffff;
  const skewed = <T>(values: T[]) => values[Math.floor(random() ** 2 * values.length)]!;
  return Array.from({ length: ROWS }, () => {
    const [{ country, utcOffset }, page] = [skewed(COUNTRIES), skewed(PAGES)];
    let hour: number;
    do hour = random() * WEEK_HOURS;
    while (random() * MOST_TRAFFIC > trafficAt(hour, utcOffset));
    const visit = {
      time: START + Math.floor(hour * HOUR_MS),
      country,
      device: skewed(DEVICES),
      page,
      user: `user-${Math.floor(random() ** 2 * 20_000)}`,
      loadSeconds: Math.round(20 + 400 * random() ** 4) / 100,
      revenue: page === "/checkout" ? Math.ceil(random() * 300) : null,
    };
    return `${JSON.stringify(visit)}\n`;
  }).join("");
}

const countriesTask = () => ({
  type: "ingest",
  dataSource: COUNTRIES_SOURCE,
  rows: COUNTRIES,
  defaultTime: new Date(START).toISOString(),
});

const sampleTask = () => ({
  type: "index_parallel",
  spec: {
    dataSchema: {
      dataSource: DATA_SOURCE,
      timestampSpec: { column: "time", format: "millis" },
      dimensionsSpec: {
        dimensions: [
          "country",
          "device",
          "page",
          "user",
          { name: "loadSeconds", type: "double" },
          { name: "revenue", type: "long" },
        ],
      },
      granularitySpec: { segmentGranularity: "day", queryGranularity: "none", rollup: false },
    },
    ioConfig: {
      type: "index_parallel",
      inputSource: { type: "inline", data: sampleLines() },
      inputFormat: { type: "json" },
    },
  },
});

/** Leaves a datasource alone if one of its name exists. */
export async function ingestSample(runtime: Runtime, signal: AbortSignal): Promise<void> {
  for (const [name, task] of Object.entries({ [DATA_SOURCE]: sampleTask, [COUNTRIES_SOURCE]: countriesTask }))
    if (!runtime.services.catalog.dataSources().includes(name))
      await runtime.task(task(), { signal, isTrusted: true }).report;
}
