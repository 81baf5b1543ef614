// One ingestion for job.js. Threads belong to the process, so its CPU time and peak memory include theirs.
import { Thaw } from "../dist/src/index.js";
import { timed } from "./measure.js";

const { dataDir, job, sql } = JSON.parse(process.argv[2]);
const thaw = await Thaw.open({ dataDir });
try {
  const { value, ms, cpuMs } = await timed(() => thaw.submit(job).result);
  const peakBytes = process.resourceUsage().maxRSS * 1024;
  const totals = Object.values((await thaw.sql(sql))[0]);
  console.log(JSON.stringify({ ms, cpuMs, peakBytes, bytes: value.bytesWritten, segments: value.segments, totals }));
} finally {
  await thaw.close();
}
