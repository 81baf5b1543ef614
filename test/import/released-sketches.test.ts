// The sketch columns of Thaw 0.1 have its own hash. `rolled` counts the users ann, bob and cat.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import { temporaryFolder } from "../support/folders.ts";
import { ingestRows, openThaw } from "../support/thaw.ts";

let thaw: Awaited<ReturnType<typeof openThaw>>;
beforeAll(async () => {
  const url = temporaryFolder();
  cpSync(join(PACKAGE_ROOT, "test/fixtures/bucket-1"), url, { recursive: true });
  thaw = await openThaw({ deepStorage: { url } });
  // A copy with the sketches alone, which SQL can append to.
  await thaw.sql(
    `INSERT INTO copied SELECT __time, "HLLSketchBuild", "hyperUnique", "thetaSketch", "quantilesDoublesSketch" FROM rolled PARTITIONED BY DAY`,
  );
});
afterAll(() => thaw.close());

const TYPES = ["HLLSketchBuild", "hyperUnique", "thetaSketch"];

async function countsIn(table: string): Promise<unknown[]> {
  const counts = TYPES.map((type) => `APPROX_COUNT_DISTINCT("${type}")`);
  const [row] = await thaw.sql(
    `SELECT ${counts.join()}, APPROX_QUANTILE_DS("quantilesDoublesSketch", 1) FROM ${table}`,
  );
  return Object.values(row!);
}

test("rows that a spec appends are hashed as the stored ones were", async () => {
  await ingestRows(thaw, {
    dataSource: "rolled",
    appendToExisting: true,
    metricsSpec: [
      ...TYPES.map((type) => ({ type, name: type, fieldName: "user" })),
      { type: "quantilesDoublesSketch", name: "quantilesDoublesSketch", fieldName: "n" },
    ],
    rows: ["ann", "dan"].map((user) => ({ __time: "2024-02-01", user, n: 50 })),
  });
  expect(await countsIn("rolled")).toEqual([4, 4, 4, 50]);
});

const insert = (sketches: string) =>
  thaw.sql(
    `SET finalizeAggregations = FALSE; INSERT INTO copied SELECT TIMESTAMP '2024-02-01' AS __time, ${sketches} PARTITIONED BY DAY`,
  );
const USERS = "FROM (VALUES ('ann'), ('dan')) AS t(u)";

test("so are those of an INSERT", async () => {
  await insert(
    `DS_HLL(u) AS "HLLSketchBuild", APPROX_COUNT_DISTINCT(u) AS "hyperUnique", DS_THETA(u) AS "thetaSketch" ${USERS}`,
  );
  expect(await countsIn("copied")).toEqual([4, 4, 4, 11]);
});

test("sketches of another hash are refused, and not stored", async () => {
  await thaw.sql(`INSERT INTO fresh SELECT DS_THETA(u) AS s ${USERS} PARTITIONED BY ALL`);
  const others = 'NULL AS "HLLSketchBuild", NULL AS "hyperUnique"';
  await expect(insert(`${others}, s AS "thetaSketch" FROM fresh`)).rejects.toThrow(
    /column "thetaSketch" of copied: cannot merge .* Thaw's own hash/,
  );
});
