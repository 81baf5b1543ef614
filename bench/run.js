// The benchmark. docs/performance.md describes its parts, each of which prints a Markdown table.
import { availableParallelism, cpus } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { busy } from "./parts/busy.js";
import { clients } from "./parts/clients.js";
import { cold } from "./parts/cold.js";
import { memory } from "./parts/memory.js";
import { rows, threads } from "./parts/scaling.js";
import { joins, warm } from "./parts/warm.js";
import { QUERIES, queriesNamed } from "./queries/index.js";

const PARTS = { warm, joins, cold, threads, rows, clients, busy, memory };

const USAGE = `npm run bench -- [--parts a,b] [--only a,b] [--rows N] [--runs N] [--threads N] [--reuse] [--cache DIR] [--profile DIR]
  --parts    any of ${Object.keys(PARTS).join(", ")}
  --only     basic, a table (events, lineorder, tpch, star), or any of ${QUERIES.map(({ name }) => name).join(", ")}
  --reuse    keep the tables that an earlier run loaded
  --cache    where input files and loaded tables are kept
  --profile  run each query again under the profiler, and keep each thread's profile in this folder`;

function readOptions() {
  const { values } = parseArgs({
    options: {
      parts: { type: "string", default: Object.keys(PARTS).join(",") },
      only: { type: "string" },
      rows: { type: "string", default: "10000000" },
      runs: { type: "string" },
      threads: { type: "string", default: String(availableParallelism()) },
      reuse: { type: "boolean", default: false },
      cache: { type: "string", default: join(import.meta.dirname, ".cache") },
      profile: { type: "string" },
    },
  });
  const [rows, runs, threads] = ["rows", "runs", "threads"].map((name) => {
    if (values[name] === undefined) return undefined;
    const number = Number(values[name]);
    if (!Number.isSafeInteger(number) || number < 1) throw new Error(`--${name} must be a whole number above zero`);
    return number;
  });
  const parts = values.parts.split(",").map((name) => {
    if (!Object.hasOwn(PARTS, name)) throw new Error(`there is no part named "${name}"`);
    return PARTS[name];
  });
  const chosen = values.only && [...new Set(values.only.split(",").flatMap(queriesNamed))];
  const [cache, profile] = [resolve(values.cache), values.profile && resolve(values.profile)];
  return { parts, chosen, rows, runs, threads, reuse: values.reuse, cache, profile };
}

let options;
try {
  options = readOptions();
} catch (error) {
  console.error(`${error.message}\n${USAGE}`);
  process.exit(2);
}
console.log(
  `${options.rows.toLocaleString("en-US")} rows, ${options.threads} threads, ${cpus()[0]?.model}, Node ${process.version}`,
);
for (const part of options.parts) await part(options);
console.log("\nEvery answer matched.");
