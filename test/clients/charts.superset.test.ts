// The real Superset against the daemon. Each chart must have the values that were worked out from VISIT_ROWS, and so must
// the same question asked directly. `.ci/superset` installs it and runs this.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { temporaryFolder } from "../support/folders.ts";
import { tableTask, useDaemon, VISITS } from "./daemon.ts";

const REGIONS = { de: "Europe", fr: "Europe", us: "Americas" };
const COUNTRIES = tableTask(
  { dataSource: "countries" },
  Object.entries(REGIONS).map(([code, region]) => ({ __time: "2024-01-01", code, region })),
);

const JOINED = "SELECT v.__time, v.bytes, c.region FROM visits v LEFT JOIN countries c ON v.country = c.code";
const RUNNING = `SELECT __time, "user", SUM(bytes) OVER (PARTITION BY "user" ORDER BY __time) AS so_far FROM visits`;
const DATASETS = { visits: {}, joined: { sql: JOINED }, running: { sql: RUNNING } };

const metric = (aggregate: string, column: string) => ({
  expressionType: "SIMPLE",
  aggregate,
  column: { column_name: column },
  label: `${aggregate} ${column}`,
});
const BYTES = metric("SUM", "bytes");
const timeAxis = (timeGrain: string) => ({
  columnType: "BASE_AXIS",
  expressionType: "SQL",
  sqlExpression: "__time",
  label: "__time",
  timeGrain,
});
const where = (col: string, op: string, val?: unknown) => ({ filters: [{ col, op, val }] });
const day = (date: string): number => Date.parse(`2024-${date}`);

const overTime = (grain: string, bucket: string, rows: [string, number][]) => ({
  name: `bytes by ${grain}`,
  dataset: "visits",
  query: { columns: [timeAxis(grain)], metrics: [BYTES] },
  direct: `SELECT TIMESTAMP_TO_MILLIS(${bucket}), SUM(bytes) FROM visits GROUP BY 1`,
  rows: rows.map(([date, bytes]) => [day(date), bytes]),
});

const filtered = (filter: object, condition: string, bytes: number) => ({
  name: `bytes where ${condition}`,
  dataset: "visits",
  query: { metrics: [BYTES], ...filter },
  direct: `SELECT SUM(bytes) FROM visits WHERE ${condition}`,
  rows: [[bytes]],
});

const CHARTS = [
  overTime("P1D", "FLOOR(__time TO DAY)", [
    ["01-01", 30],
    ["01-02", 30],
    ["01-07", 40],
    ["01-08", 50],
    ["04-01", 60],
  ]),
  overTime("P1W", "FLOOR(__time TO WEEK)", [
    ["01-01", 100],
    ["01-08", 50],
    ["04-01", 60],
  ]),
  overTime("P3M", "FLOOR(__time TO QUARTER)", [
    ["01-01", 150],
    ["04-01", 60],
  ]),
  filtered(where("country", "IN", ["fr", null]), "country = 'fr' OR country IS NULL", 60),
  filtered(where("page", "ILIKE", "%B"), "page = '/b'", 50),
  filtered(where("page", "==", "C:\\"), "page = 'C:\\'", 40),
  filtered(where("status", ">=", 400), "status >= 400", 60),
  filtered(
    where("__time", "TEMPORAL_RANGE", "2024-01-02 : 2024-01-08"),
    "TIME_IN_INTERVAL(__time, '2024-01-02/2024-01-08')",
    70,
  ),
  {
    name: "a table of metrics",
    dataset: "visits",
    query: {
      columns: ["country"],
      metrics: ["count", metric("AVG", "seconds"), metric("MAX", "status"), metric("COUNT_DISTINCT", "user")],
    },
    direct: `SELECT country, COUNT(*), AVG(seconds), MAX(status), COUNT(DISTINCT "user") FROM visits GROUP BY 1`,
    rows: [
      ["de", 3, expect.closeTo(8.5 / 3), 301, 2],
      ["fr", 1, 1.5, 404, 1],
      ["us", 1, 4.5, 200, 1],
      [null, 1, 3.5, 500, 1],
    ],
  },
  {
    name: "the top two pages",
    dataset: "visits",
    query: { columns: ["page"], metrics: [BYTES], orderby: [[BYTES, false]], row_limit: 2 },
    direct: "SELECT page, SUM(bytes) FROM visits GROUP BY 1 ORDER BY 2 DESC LIMIT 2",
    rows: [
      ["/a", 60],
      ["/c", 60],
    ],
  },
  {
    name: "the largest series alone, which Superset finds with a join",
    dataset: "visits",
    query: {
      columns: [timeAxis("P1M"), "country"],
      metrics: [BYTES],
      series_columns: ["country"],
      series_limit: 1,
      series_limit_metric: BYTES,
      order_desc: true,
    },
    direct:
      "SELECT TIMESTAMP_TO_MILLIS(FLOOR(__time TO MONTH)), country, SUM(bytes) FROM visits WHERE country = 'de' GROUP BY 1, 2",
    rows: [
      [day("01-01"), "de", 40],
      [day("04-01"), "de", 60],
    ],
  },
  {
    name: "a dataset that joins",
    dataset: "joined",
    query: { columns: ["region"], metrics: [BYTES] },
    direct: `SELECT region, SUM(bytes) FROM (${JOINED}) GROUP BY 1`,
    rows: [
      ["Europe", 120],
      ["Americas", 50],
      [null, 40],
    ],
  },
  {
    // pydruid tells types by values, so Superset takes a virtual dataset's times for text.
    name: "a dataset with a window",
    dataset: "running",
    query: { columns: ["__time", "so_far"], ...where("user", "==", "u2") },
    direct: `SELECT __time, so_far FROM (${RUNNING}) WHERE "user" = 'u2'`,
    rows: [
      ["2024-01-01T23:30:00.000Z", 20],
      ["2024-01-08T00:15:00.000Z", 70],
    ],
  },
  {
    name: "a metric with a window",
    dataset: "visits",
    query: {
      columns: ["user"],
      metrics: [{ expressionType: "SQL", sqlExpression: "RANK() OVER (ORDER BY SUM(bytes) DESC)", label: "place" }],
    },
    direct: `SELECT "user", RANK() OVER (ORDER BY SUM(bytes) DESC) FROM visits GROUP BY 1`,
    rows: [
      ["u2", 1],
      ["u4", 2],
      ["u1", 3],
      ["u3", 3],
    ],
  },
];

const daemon = useDaemon([VISITS, COUNTRIES]);
const folder = temporaryFolder();
let answers: any;

beforeAll(async () => {
  const [config, output] = [join(folder, "superset_config.py"), join(folder, "answers.json")];
  writeFileSync(
    config,
    'SECRET_KEY = "only-for-this-test"\nWTF_CSRF_ENABLED = False\nFEATURE_FLAGS = {"DRUID_JOINS": True}\n',
  );
  const session = promisify(execFile)(
    join(PACKAGE_ROOT, ".cache/superset/bin/python"),
    [join(import.meta.dirname, "superset_session.py"), output],
    { env: { ...process.env, SUPERSET_HOME: folder, SUPERSET_CONFIG_PATH: config, TZ: "UTC" }, maxBuffer: 2 ** 26 },
  );
  const uri = `druid://${daemon.url().host}/druid/v2/sql`;
  const charts = CHARTS.map(({ dataset, query }) => ({ dataset, query }));
  const sqlLab = `SELECT region, COUNT(*) AS n FROM (${JOINED}) WHERE region = 'Europe' GROUP BY 1`;
  session.child.stdin!.end(JSON.stringify({ uri, datasets: DATASETS, charts, sqlLab }));
  await session;
  answers = JSON.parse(readFileSync(output, "utf8"));
}, 600_000);

test("Superset lists the tables, and SQL Lab runs a join", () =>
  expect(answers).toMatchObject({ tables: ["countries", "visits"], sqlLab: [{ region: "Europe", n: 4 }] }));

test.each(CHARTS)("$name", async (chart) => {
  for (const rows of [answers.charts[CHARTS.indexOf(chart)], await daemon.sql(chart.direct)]) {
    expect(rows).toEqual(expect.arrayContaining(chart.rows as unknown[]));
    expect(rows).toHaveLength(chart.rows.length);
  }
});
