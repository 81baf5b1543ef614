import { expect, onTestFinished, test } from "vitest";
import { ingestRows, openThaw, query } from "../support/thaw.ts";

const BUILT = ["HLLSketchBuild", "hyperUnique", "thetaSketch", "quantilesDoublesSketch"];
const LOADED = [
  { type: "HLLSketchMerge" },
  { type: "hyperUnique", isInputHyperUnique: true },
  { type: "thetaSketch", isInputThetaSketch: true },
  { type: "quantilesDoublesSketch" },
];

test("sketches that a query gives as base64 load again, and count a value in both once", async () => {
  const thaw = await openThaw();
  onTestFinished(() => thaw.close());
  const built = BUILT.map((type, i) => ({ type, name: `s${i}`, fieldName: "user" }));
  const shape = { granularitySpec: { rollup: true }, dimensionsSpec: { dimensions: ["site"] } };
  const append = (dataSource: string, users: number[]) =>
    ingestRows(thaw, {
      ...shape,
      dataSource,
      appendToExisting: true,
      metricsSpec: built,
      rows: users.map((user) => ({ __time: "2024-01-01", site: "a", user })),
    });
  await append("first", [1, 2, 3]);
  const { rows } = await query(thaw, { queryType: "scan", dataSource: "first", intervals: "2024/2025" });
  const metricsSpec = LOADED.map((metric, i) => ({ ...metric, name: `s${i}`, fieldName: `s${i}` }));
  await ingestRows(thaw, { ...shape, dataSource: "second", metricsSpec, rows: rows[0].events });
  await append("second", [3, 4]);
  const counts = [0, 1, 2].map((i) => `APPROX_COUNT_DISTINCT(s${i}) AS s${i}`);
  expect(await thaw.sql(`SELECT ${counts.join(", ")}, APPROX_QUANTILE_DS(s3, 0.5) AS s3 FROM second`)).toEqual([
    { s0: 4, s1: 4, s2: 4, s3: 3 },
  ]);
});
