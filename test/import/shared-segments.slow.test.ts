// Segments that Druid wrote, with the rows that Druid reads from them. They live outside the repository.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseJson } from "../../src/core/json.ts";
import { parseAggregator } from "../../src/expression/aggregators/index.ts";
import { readHll } from "../../src/expression/sketches/hll.ts";
import { readDistribution } from "../../src/expression/sketches/quantiles.ts";
import { readSample } from "../../src/expression/sketches/theta-layouts.ts";
import { estimateSample } from "../../src/expression/sketches/theta.ts";
import { mergeStates, stateOfValues } from "../support/aggregation.ts";
import { listed } from "../support/druid.ts";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

const SHARED = join(import.meta.dirname, "../../../shared/druid-segments");
const ALL_TIME = "-146136543-09-08T08:23:32.096Z/146140482-04-24T15:36:27.903Z";
const namesIn = (folder: string): string[] => (existsSync(SHARED) ? readdirSync(join(SHARED, folder)) : []);
const folders = ["current", "older"].flatMap((age) => namesIn(age).map((name) => `${age}/${name}`));
const tableOf = (folder: string): string => folder.replace(/\W/g, "_");

const linesOf = (file: string): any[] =>
  gunzipSync(readFileSync(join(SHARED, file)))
    .toString()
    .trimEnd()
    .split("\n")
    .map(parseJson);

const bytesOf = (cell: unknown) => (cell === null ? null : Buffer.from(cell as string, "base64"));

/** What the cells of each type are compared as: Thaw's, and then Druid's. */
function comparable(type: string, cell: any, want: any): [unknown, unknown] {
  // Within 1%, where the sketches' own error is 1.6% and more. Thaw has another estimator for a merged HLL sketch.
  const estimate = (found: number): [unknown, unknown] => [
    found,
    expect.closeTo(want ?? 0, -Math.log10(Math.max(want, 1) / 50)),
  ];
  if (type === "COMPLEX<hyperUnique>" || type === "COMPLEX<HLLSketch>")
    return estimate(readHll(bytesOf(cell)).estimate());
  if (type === "COMPLEX<thetaSketch>") return estimate(estimateSample(readSample(bytesOf(cell))).estimate);
  if (type === "COMPLEX<quantilesDoublesSketch>") {
    const { count, min, max } = readDistribution(bytesOf(cell));
    return [count === 0 ? [0] : [count, min, max], want?.n ? [want.n, want.min, want.max] : [0]];
  }
  if (type.startsWith("COMPLEX<serializablePair")) {
    const state = bytesOf(cell);
    const value =
      state &&
      [() => null, () => parseJson(String(state.readBigInt64LE(12))), () => NaN, () => state.toString("utf8", 12)][
        state[11]!
      ]!();
    return [state && { lhs: parseJson(String(state.readBigInt64LE(3))), rhs: value }, want];
  }
  // Druid keeps the type of each value of a mixed column, which its SQL then casts.
  const text = (value: any) => (value === null || typeof value === "string" ? value : Number(value));
  const asNumber = (value: any, wanted: any) => (typeof text(wanted) === "number" ? Number(value) : value);
  if (type === "ARRAY<STRING>" && want !== null) {
    const list = [want].flat().map(text);
    return [cell.map((value: any, i: number) => asNumber(value, list[i])), list];
  }
  if (type === "STRING" && !Array.isArray(want)) return [asNumber(cell, want), text(want)];
  return type === "DOUBLE" ? [text(cell), text(want)] : [cell, want];
}

describe.skipIf(!existsSync(SHARED))("segments that Druid wrote", () => {
  let thaw: Awaited<ReturnType<typeof openThaw>>;
  beforeAll(async () => {
    thaw = await openThaw();
    const source = folders.map((folder) => {
      const archive = join(SHARED, folder, "index.zip");
      const interval = folder.startsWith("current") ? "2024-02-29/P1D" : ALL_TIME;
      return listed(existsSync(archive) ? archive : join(SHARED, folder), { dataSource: tableOf(folder), interval });
    });
    await thaw.submit({ type: "import", source }).result;
  });
  afterAll(() => thaw.close());

  async function scan(folder: string) {
    const { rows } = await query(thaw, { queryType: "scan", dataSource: tableOf(folder), intervals: ALL_TIME });
    const types = new Map<string, string>(rows[0].rowSignature.map(({ name, type }: any) => [name, type]));
    return { types, events: rows.flatMap(({ events }) => events) };
  }

  test.each(folders.filter((folder) => existsSync(join(SHARED, folder, "rows.jsonl.gz"))))(
    "%s has Druid's rows, in its order",
    async (folder) => {
      const [{ types, events }, rows] = [await scan(folder), linesOf(`${folder}/rows.jsonl.gz`)];
      expect([...types.keys()].sort()).toEqual(Object.keys(rows[0]).sort());
      expect(events.length).toBe(rows.length);
      for (const [name, type] of types) {
        const pairs = rows.map((row, i) => comparable(type, events[i][name], row[name]));
        expect(
          pairs.map(([found]) => found),
          name,
        ).toEqual(pairs.map(([, want]) => want));
      }
    },
  );

  test.each([
    ["all-types", 4],
    ["multi-value", 6],
    ["hyper-unique", 3],
    ["nested-v3", 5],
    ["nested-v4", 1],
  ])("older/%s has %d rows", async (name, count) => expect((await scan(`older/${name}`)).events).toHaveLength(count));

  test.each(folders.filter((folder) => existsSync(join(SHARED, folder, "merged.json"))))(
    "%s merges as in Druid",
    async (folder) => {
      const want = JSON.parse(readFileSync(join(SHARED, folder, "merged.json"), "utf8"));
      // Each distinct count, with one standard error of its sketch.
      const errors = { hu: 1e-12, hll: 0.016, hll6: 0.033, hll8: 0.033, theta: 0.044 };
      const selected = { cnt: "SUM", lsum: "SUM", llast: "LATEST", sfirst: "EARLIEST" };
      const over = async (sql: string) =>
        (await thaw.sql(`SELECT ${sql} AS v FROM ${tableOf(folder)}`))[0]!.v as number;
      for (const [name, error] of Object.entries(errors).filter(([name]) => name in want))
        expect(Math.abs((await over(`APPROX_COUNT_DISTINCT(${name})`)) - want[name]), name).toBeLessThan(
          0.5 + error * want[name],
        );
      for (const [name, aggregate] of Object.entries(selected).filter(([name]) => name in want))
        expect(await over(`${aggregate}(${name})`), name).toBe(want[name].rhs ?? want[name]);
      // The values are even between 0 and 100, so an error of 1.7% in the rank, on each side, is one of 3.4 in the value.
      for (const [i, share] of want.quant ? [0.01, 0.25, 0.5, 0.75, 0.99].entries() : [])
        expect(Math.abs((await over(`APPROX_QUANTILE_DS(quant, ${share})`)) - want.quant.quantiles[i])).toBeLessThan(
          3.4,
        );
    },
  );

  test.each(["projection", "v10-projection"])("the projection of %s has Druid's rows", async (name) => {
    const { rows } = await query(thaw, {
      queryType: "groupBy",
      dataSource: tableOf(`current/${name}`),
      intervals: ALL_TIME,
      granularity: "hour",
      dimensions: ["city"],
      aggregations: [
        { type: "count", name: "n" },
        { type: "longSum", name: "total", fieldName: "qty" },
      ],
      context: { useProjection: "by_hour" },
    });
    const want = linesOf(`current/${name}/projection.jsonl.gz`).map(({ city, n, total }) => ({ city, n, total }));
    expect(rows.map(({ event }) => event)).toEqual(want);
  });

  test("a host that Druid counted is not counted again", async () => {
    const { events } = await scan("older/hyper-unique");
    const metric = parseAggregator({ type: "hyperUnique", name: "a", fieldName: "x" }, "");
    for (const { host, unique_hosts: stored } of events)
      expect(Buffer.from(stateOfValues(metric, "STRING", [host]) as Uint8Array)).toEqual(bytesOf(stored));
  });

  test("rows that are appended to a rollup are compacted with Druid's", async () => {
    const dataSource = "current_complex_compressed";
    const count = async () => (await thaw.sql(`SELECT COUNT(*) AS n, SUM(cnt) AS events FROM ${dataSource}`))[0];
    const over = (fieldName: string, types: Record<string, string>) =>
      Object.entries(types).map(([name, type]) => ({ name, type, fieldName }));
    const [{ __time, city, code }] = linesOf("current/complex-compressed/rows.jsonl.gz");
    await ingestRows(thaw, {
      dataSource,
      appendToExisting: true,
      granularitySpec: { rollup: true, queryGranularity: "hour" },
      dimensionsSpec: { dimensions: ["city", { type: "long", name: "code" }] },
      metricsSpec: [
        { type: "count", name: "cnt" },
        ...over("n", {
          lsum: "longSum",
          dsum: "doubleSum",
          fmax: "floatMax",
          llast: "longLast",
          quant: "quantilesDoublesSketch",
        }),
        ...over("user", { sfirst: "stringFirst", hu: "hyperUnique", hll: "HLLSketchBuild" }),
        { type: "thetaSketch", name: "theta", fieldName: "user", size: 512 },
      ],
      rows: [{ __time, city, code, n: 1, user: "ann" }],
    });
    expect(await count()).toEqual({ n: 301, events: 1857 });
    await thaw.submit({ type: "compact", dataSource }).result;
    expect(await count()).toEqual({ n: 300, events: 1857 });
  });

  // Java wrote each of the longs from 0 up to n.
  test.each(namesIn("sketches"))("%s counts its values, and none of them again", (file) => {
    const [, family, digits] = /^(hll|theta).*_n(\d+)_/.exec(file)!;
    const [count, stored] = [Number(digits), readFileSync(join(SHARED, "sketches", file))];
    const metric = parseAggregator(
      { type: family === "hll" ? "HLLSketchBuild" : "thetaSketch", name: "a", fieldName: "x", size: 4096 },
      "",
    );
    const own = stateOfValues(
      metric,
      "LONG",
      Array.from({ length: count }, (_, i) => BigInt(i)),
    );
    expect(mergeStates(metric, [stored, own])).toEqual(mergeStates(metric, [own, own]));
    const estimate = family === "hll" ? readHll(stored).estimate() : estimateSample(readSample(stored)).estimate;
    expect(Math.abs(estimate - count)).toBeLessThanOrEqual(0.03 * count);
  });
});
