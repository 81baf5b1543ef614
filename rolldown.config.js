// Run with `node`, since the rolldown command cannot be kept from listing its output.
// Each thread loads its code afresh, and loading it as a few files takes half the time of loading it as hundreds.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "rolldown";
import { parseSync, Visitor } from "rolldown/utils";
import { bundleConsole } from "./rolldown.console.js";

const workers = readdirSync("workers").map((file) => [basename(file, ".ts"), `workers/${file}`]);
const zodLicence = `/*! This file includes zod.\n\n${readFileSync("node_modules/zod/LICENSE", "utf8")}*/`;

await build({
  // An application's engine runs inside a worker, and must share that worker's copy of the code and of its arena.
  input: { ...Object.fromEntries(workers), engine: "src/engine/index.ts" },
  platform: "node",
  transform: { target: "node20" },
  // Zod is hundreds of files too. Other packages are few files, or native.
  external: (id, importer) => importer !== undefined && /^[@a-z]/.test(id) && !/^(zod|@oxc-project)/.test(id),
  output: {
    dir: "dist/workers",
    cleanDir: true,
    banner: ({ moduleIds }) => (moduleIds.some((id) => /[\\/]zod[\\/]/.test(id)) ? zodLicence : ""),
  },
});

/**
 * On Node 20, `{ ...a, b }` gives every object a hidden class of its own. That takes forty times as long as it should, and
 * defeats the inline caches of all code that reads the object. `{ ...null, ...a, b }` means the same, and does neither.
 */
function withQuickSpreads(file, code) {
  const starts = [0];
  const ObjectExpression = ({ properties: [first, second] }) => {
    if (second && first.type === "SpreadElement" && first.argument.type !== "Literal") starts.push(first.start);
  };
  new Visitor({ ObjectExpression }).visit(parseSync(file, code).program);
  return starts.map((start, index) => code.slice(start, starts[index + 1])).join("...null, ");
}

for (const name of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const file = `dist/${name}`;
  if (/^(src|workers).*\.js$/.test(name)) writeFileSync(file, withQuickSpreads(file, readFileSync(file, "utf8")));
}

await bundleConsole();
