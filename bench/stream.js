// Streams against batch ingestion, with the store 30 ms away, and the catalog's cost at a million segments.
import { parseArgs } from "node:util";
import { startMinio } from "./minio.js";
import { startProxy } from "./proxy.js";
import { catalog } from "./stream/catalog.js";
import { day } from "./stream/day.js";
import { latency } from "./stream/latency.js";
import { throughput } from "./stream/throughput.js";

const PARTS = { latency, throughput, day, catalog };

const { values } = parseArgs({
  options: {
    parts: { type: "string", default: Object.keys(PARTS).join() },
    seconds: { type: "string", default: "20" },
    rows: { type: "string", default: "2000000" },
    // This many leaves each tier of segments about half full, as it is on average.
    commits: { type: "string", default: "1562" },
    days: { type: "string", default: "1" },
    segments: { type: "string", default: "1000000" },
  },
});
const { parts, ...sizes } = values;
const unknown = parts.split(",").find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined) throw new Error(`--parts: expected any of ${Object.keys(PARTS).join(", ")}`);

process.env.AWS_EC2_METADATA_DISABLED = "true";
const minio = await startMinio();
const proxy = await startProxy(minio.url);
try {
  const options = Object.fromEntries(Object.entries(sizes).map(([name, text]) => [name, Number(text)]));
  for (const name of parts.split(",")) await PARTS[name]({ ...options, proxy });
} finally {
  await proxy.close();
  await minio.close();
}
