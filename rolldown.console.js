// Bundles the console, with its libraries and their licences, into dist/console.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

const OUT = "dist/console";
/** A later sheet overrides an earlier one. */
const STYLES = [
  "node_modules/uplot/dist/uPlot.min.css",
  ...["base", "widgets", "pictures", "sql", "narrow"].map((name) => `src/console/styles/${name}.css`),
];
const read = (path) => readFileSync(path, "utf8");

function noticeOf(folder) {
  const { name, version } = JSON.parse(read(`${folder}/package.json`));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (!file) throw new Error(`${name} has no licence file to ship`);
  return `${name} ${version}\n\n${read(`${folder}/${file}`).trim()}\n`;
}

export async function bundleConsole() {
  const { output } = await build({
    input: { app: "src/console/main.tsx" },
    platform: "browser",
    output: {
      dir: OUT,
      cleanDir: true,
      minify: true,
      postBanner: "/*! The licences of the libraries in this file are in licenses.txt, beside it. */",
    },
  });
  cpSync("src/console/static", OUT, { recursive: true });
  writeFileSync(`${OUT}/app.css`, STYLES.map(read).join("\n"));

  const packageOf = (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? [];
  const folders = [...new Set(output[0].moduleIds.flatMap(packageOf))].sort((a, b) => a.localeCompare(b));
  writeFileSync(`${OUT}/licenses.txt`, folders.map(noticeOf).join(`\n${"-".repeat(80)}\n\n`));
  // tsc checks the console with the rest, but what it writes of it imports packages that are not installed with Thaw.
  rmSync("dist/src/console", { recursive: true, force: true });
}
