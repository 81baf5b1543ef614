// Apache DataSketches' own library reads Thaw's sketches, and Thaw reads the library's. `.ci/run` installs it.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";
import type { Value } from "../../src/core/values.ts";
import { parseAggregator } from "../../src/expression/aggregators/index.ts";
import { quantileOf } from "../../src/expression/sketches/distribution.ts";
import { readDistribution } from "../../src/expression/sketches/quantiles.ts";
import { mergeStates, stateOfValues } from "../support/aggregation.ts";

const PYTHON = join(PACKAGE_ROOT, ".cache/datasketches/bin/python");

/** Runs a program that has the library as `ds`, `values`, and Thaw's sketch of them as `thaws`. It gives `result`. */
function python(program: string, values: Value[], type: string, sketch: Value): any {
  const script = `
import base64, json, sys, datasketches as ds
given = json.load(sys.stdin)
values, thaws = [${{ LONG: "int", DOUBLE: "float", STRING: "str" }[type]}(v) for v in given["values"]], base64.b64decode(given["sketch"])
def filled(sketch):
    for value in values: sketch.update(value)
    return sketch
${program}
print(json.dumps(result, default=lambda b: base64.b64encode(b).decode()))`;
  const input = JSON.stringify({
    values: values.map(String),
    sketch: Buffer.from(sketch as Uint8Array).toString("base64"),
  });
  return JSON.parse(execFileSync(PYTHON, ["-I", "-c", script], { input, maxBuffer: 2 ** 26 }).toString());
}

const VALUES = {
  LONG: (i: number) => BigInt(i - 5),
  DOUBLE: (i: number) => i / 4,
  STRING: (i: number) => `üser ${"x".repeat(i % 40)}${i}`,
};
const CASES = [
  ["LONG", 1],
  ["STRING", 7],
  ["DOUBLE", 8],
  ["STRING", 384],
  ["LONG", 385],
  ["STRING", 200_000],
] as const;

function built(aggregator: object, type: keyof typeof VALUES, count: number) {
  const metric = parseAggregator({ name: "a", fieldName: "x", ...aggregator }, "");
  const values = Array.from({ length: count }, (_, i) => VALUES[type](i));
  const merged = (...states: Value[]) =>
    mergeStates(
      metric,
      states.map((state) => (typeof state === "string" ? Buffer.from(state, "base64") : state)),
    );
  return { values, own: stateOfValues(metric, type, values), merged };
}

describe.skipIf(!existsSync(PYTHON))("DataSketches", () => {
  test.each(CASES)("an HLL sketch of %s × %d has the same registers in both", (type, count) => {
    const { values, own, merged } = built({ type: "HLLSketchBuild", stringEncoding: "utf8" }, type, count);
    const program = `
own = [filled(ds.hll_sketch(12, kind)) for kind in (ds.HLL_4, ds.HLL_6, ds.HLL_8)]
def union(*sketches):
    union = ds.hll_union(12)
    for sketch in sketches: union.update(sketch)
    return union.get_estimate()
read = ds.hll_sketch.deserialize(thaws)
result = [read.get_estimate(), union(read, own[0]), union(own[1], own[0]), [b for s in own for b in (s.serialize_compact(), s.serialize_updatable())]]`;
    const [estimate, mixed, alone, theirs] = python(program, values, type, own);
    expect(Math.abs(estimate / count - 1)).toBeLessThan(0.05);
    expect(Math.abs(mixed / alone - 1)).toBeLessThan(0.02);
    for (const state of theirs) expect(merged(state, state)).toEqual(own);
  });

  test.each(CASES)("a theta sketch of %s × %d has the same hashes in both", (type, count) => {
    const { values, own, merged } = built({ type: "thetaSketch", size: 256 }, type, count);
    const program = `
own, read = filled(ds.update_theta_sketch(8)), ds.compact_theta_sketch.deserialize(thaws)
own.trim()
result = [sorted(read) == sorted(own), read.get_estimate() == own.get_estimate(), own.compact().serialize(), own.compact(False).serialize(), own.compact().serialize(compress=True)]`;
    const [sameHashes, sameEstimate, ...theirs] = python(program, values, type, own);
    expect([sameHashes, sameEstimate]).toEqual([true, true]);
    for (const state of theirs) expect(merged(state)).toEqual(own);
  });

  test.each([1, 255, 256, 100_000])("a quantiles sketch of %d values is read by both", (count) => {
    const { values, own, merged } = built({ type: "quantilesDoublesSketch" }, "DOUBLE", count);
    const program = `
read = ds.quantiles_doubles_sketch.deserialize(thaws)
result = [read.n, read.get_max_value(), read.get_quantile(0.5), filled(ds.quantiles_doubles_sketch(128)).serialize()]`;
    const [n, max, median, theirs] = python(program, values, "DOUBLE", own);
    const distribution = readDistribution(merged(theirs) as Uint8Array);
    expect([n, max, distribution.count, distribution.max]).toEqual([count, values.at(-1), count, values.at(-1)]);
    for (const found of [median, quantileOf(distribution, 0.5)])
      expect(Math.abs(4 * found - count / 2)).toBeLessThanOrEqual(1 + 0.02 * count);
  });
});
