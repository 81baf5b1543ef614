import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { describe, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../src/core/package-files.ts";
import { importsIn, importsOf, runtimeGraph } from "./support/imports.ts";

/** Each may import only from itself and those before it. */
const LAYERS = [
  "core",
  "config",
  "kernels",
  "expression",
  "plan",
  "native",
  "sql",
  "segment",
  "cursor",
  "engine",
  "storage",
  "catalog",
  "loader",
  "execution",
  "ingest",
  "maintenance",
  "jobs",
  "node",
  "cluster",
  "api",
  "client",
  "thaw.ts",
  "server",
  "cli",
  "console",
  "index.ts",
];

/** -1 for a file in none of them. */
const layerOf = (file: string): number => (file.startsWith("src/") ? LAYERS.indexOf(file.split("/")[1]!) : -1);

function breaksOrder(file: string, specifier: string): boolean {
  // The package's own name is another way to reach its last layer.
  if (/^(workers|test|bench|dist|thawdb)(\/|$)/.test(specifier)) return true;
  return layerOf(specifier) > layerOf(file);
}

/** The cycles that a depth-first search meets. There is at least one in each group of files that import each other. */
function cyclesIn(graph: Map<string, string[]>): string[] {
  const seen = new Set<string>();
  function search(file: string, path: string[]): string[] {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file].join(" -> ")];
    if (seen.has(file)) return [];
    seen.add(file);
    return (graph.get(file) ?? []).flatMap((next) => search(next, [...path, file]));
  }
  return [...graph.keys()].flatMap((file) => search(file, []));
}

describe("layers", () => {
  const sources = readdirSync(join(PACKAGE_ROOT, "src"), { recursive: true, encoding: "utf8" })
    .filter((path) => /\.tsx?$/.test(path))
    .map((path) => `src/${path.replaceAll(sep, "/")}`);

  test("every source file is in one", () => {
    expect(sources).toContain("src/core/errors.ts");
    expect(sources.filter((file) => layerOf(file) < 0)).toEqual([]);
  });

  test("a folder imports only from those before it, even for types", () => {
    // The kernels are AssemblyScript, which is not all valid TypeScript and is compiled on its own.
    const typeScript = sources.filter((file) => !file.startsWith("src/kernels/assembly/"));
    const offences = typeScript.flatMap((file) =>
      importsOf(file)
        .filter(({ specifier }) => breaksOrder(file, specifier))
        .map(({ specifier }) => `${file} -> ${specifier}`),
    );
    expect(offences).toEqual([]);
  });

  test("no file imports itself, even by way of others or for types", () => {
    const files = sources.filter((file) => !file.startsWith("src/kernels/assembly/"));
    const graph = new Map(files.map((file) => [file, importsOf(file).map(({ specifier }) => specifier)]));
    expect(cyclesIn(graph)).toEqual([]);
  });

  test("the search for cycles finds one", () => {
    const graph = new Map(Object.entries({ a: ["b", "d"], b: ["c"], c: ["b", "zod"], d: ["c"] }));
    expect(cyclesIn(graph)).toEqual(["b -> c -> b"]);
  });

  test.each([
    ["src/engine/a.ts", "src/storage/deep/index.ts", true],
    ["src/cli/a.ts", "src/index.ts", true],
    ["src/node/a.ts", "workers/processing.ts", true],
    ["src/storage/deep/a.ts", "src/engine/index.ts", false],
    ["src/core/time/a.ts", "src/core/errors.ts", false],
    ["src/core/a.ts", "zod", false],
  ])("%s importing %s breaks the order: %s", (file, specifier, want) =>
    expect(breaksOrder(file, specifier)).toBe(want),
  );
});

const STORAGE_OR_NETWORK = /^(src\/(storage|catalog)\/|@aws-sdk\/|@smithy\/|(node:)?(https?|http2|net|tls)$)/;

const routesToStorage = (entry: string): string[] =>
  [...runtimeGraph(entry)].filter(([module]) => STORAGE_OR_NETWORK.test(module)).map(([, chain]) => chain);

describe("processing threads cannot reach storage", () => {
  test.each(["workers/processing.ts", "src/engine/index.ts"])("%s loads no storage client", (entry) =>
    expect(routesToStorage(entry)).toEqual([]),
  );

  test("the same search finds the client where there is one", () =>
    expect(routesToStorage("src/storage/deep/index.ts")).toContainEqual(
      expect.stringMatching(/ -> @aws-sdk\/client-s3$/),
    ));
});

describe("finding imports", () => {
  test.each([
    ['import a from "m";', false],
    ['import "m";', false],
    ['import { type A } from "m";', false],
    ['export * from "m";', false],
    ['export { a } from "m";', false],
    ['async function f() { return (await import("m")).a; }', false],
    ["void import(`m`);", false],
    ['const a = require("m");', false],
    ['import type { A } from "m";', true],
    ['export type { A } from "m";', true],
    ['type A = typeof import("m");', true],
  ])("%s", (source, isTypeOnly) => expect(importsIn(source)).toEqual([{ specifier: "m", isTypeOnly }]));

  test("ignores comments and strings", () =>
    expect(importsIn(`// import "m"\nexport const a = 'import("m")';`)).toEqual([]));
});

test("no two kernels share a name, which would silently hide one of them", () => {
  const folder = join(PACKAGE_ROOT, "src/kernels/assembly");
  const names = readdirSync(folder).flatMap(
    (file) => readFileSync(join(folder, file), "utf8").match(/(?<=^export function )\w+/gm) ?? [],
  );
  expect(names).toContain("sumPacked");
  expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
});
