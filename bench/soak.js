// Keeps a real daemon busy and in trouble, and judges whether it stays right, level and responsive.
// docs/performance.md describes the run. It exits with 1 if any check fails.
import { once, setMaxListeners } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { figure, mebibytes, median, printTable } from "./measure.js";
import { clientsOf } from "./soak/clients.js";
import { drawQuery, EVENT_TYPES, generateEvents, randomSource, unrulyQuery } from "./soak/events.js";
import { launch, LEDGER_BYTES, startStore } from "./soak/rig.js";
import { changingTable } from "./soak/stream.js";
import { troublemaker } from "./soak/troubles.js";

const { values: flags } = parseArgs({
  options: { minutes: { type: "string", default: "10" }, seed: { type: "string", default: "1" } },
});
const durationMs = Number(flags.minutes) * 60_000;
if (!(durationMs > 0) || !/^\d+$/.test(flags.seed)) throw new Error("usage: soak [--minutes N] [--seed N]");

const EVENT_ROWS = 200_000;
const SAMPLES = 120;
/** Few, because each collects the garbage, which a daemon in service is not helped with. */
const HEAP_SAMPLES = 10;
const ANSWERS_BETWEEN_KILLS = 20;
const HEALTH_LIMIT_MS = 100;
const MiB = 2 ** 20;

/** The daemon is reloaded with each in turn. Both caches are smaller than the data, so reads never stop. */
const TUNINGS = [
  { cache: { maxBytes: 2 * MiB }, query: { maxRunning: 4 }, storage: { virtualStorageCoalesceGapBytes: 0 } },
  { cache: { maxBytes: 3 * MiB }, query: { maxRunning: 32 }, download: { concurrency: 8 } },
];

/** How far each may rise from the run's second third to its last. The first third is warming up. */
const TRENDS = [
  { name: "resident memory, MiB", key: "residentBytes", show: mebibytes, slack: (before) => before * 0.1 },
  { name: "main thread's live memory, MiB", key: "heapBytes", show: mebibytes, slack: (before) => before * 0.1 },
  { name: "file descriptors", key: "descriptors", show: figure, slack: () => 10 },
];

/** A run in which one of these never happened has not tested it. */
const MUST_HAPPEN = [
  "right answers",
  "queries stopped on purpose",
  "tasks",
  "storage faults",
  "threads killed",
  "reloads",
];

const counts = new Map();
const count = (what) => void counts.set(what, (counts.get(what) ?? 0) + 1);
function complain(what, details) {
  count(what);
  console.error(`${what}: ${details}`);
}

const random = randomSource(Number(flags.seed));
const folder = mkdtempSync(join(tmpdir(), "thaw-soak-"));
const store = await startStore();
const daemon = await launch(folder, store.config("soak"), TUNINGS[0]);
const died = (status) => {
  console.error(`The daemon ended by itself with ${status}. Its log is ${folder}/thaw.log`);
  process.exit(1);
};
let isStopping = false;
void daemon.exited.then((status) => isStopping || died(status));
const troubles = troublemaker({ store, daemon, random, count });
const clients = clientsOf({ daemon, troubles, random, count, complain });
const events = generateEvents(EVENT_ROWS, random);
const stream = changingTable(clients.complete);

async function sample() {
  const page = await text(await daemon.send("GET", "/metrics"));
  const metric = (name) => Number(new RegExp(`^${name} (\\S+)`, "m").exec(page)[1]);
  return {
    residentBytes: metric("process_resident_memory_bytes"),
    descriptors: metric("process_open_fds"),
  };
}

async function soak() {
  const over = AbortSignal.timeout(durationMs);
  setMaxListeners(0, over);
  async function repeat(pauseMs, act) {
    while (await sleep(pauseMs(), true, { signal: over }).catch(() => false)) await act();
  }
  const about = (ms) => () => ms / 2 + random(ms);
  const anyQuery = () => (random(5) === 0 ? stream.drawQuery() : drawQuery(events, random));
  const querying = (manner, pauseMs) => repeat(about(pauseMs), () => clients[manner](anyQuery()));
  const samples = { residentBytes: [], descriptors: [], heapBytes: [] };
  const record = (values) => Object.entries(values).forEach(([key, value]) => samples[key].push(value));
  let reloads = 0;
  let answersAtLastKill = 0;
  /** On a slow machine, killing by the clock alone would leave no thread the time to start. */
  async function killIfRecovered() {
    const answers = counts.get("right answers") ?? 0;
    if (answers < answersAtLastKill + ANSWERS_BETWEEN_KILLS) return;
    answersAtLastKill = answers;
    await troubles.kill();
  }

  const atStart = await sample();
  const health = new Worker(new URL("soak/health.js", import.meta.url), { workerData: daemon.url });
  troubles.begin();
  await Promise.all([
    ...[1, 2, 3, 4].map(() => querying("patient", 100)),
    ...["slow", "hasty", "leaving", "canceling"].map((manner) => querying(manner, 300)),
    repeat(about(500), stream.advance),
    repeat(about(5000), killIfRecovered),
    repeat(about(45_000), troubles.outage),
    repeat(about(60_000), () => clients.ask(unrulyQuery("spin"), { timeout: 3000, expected: ["timeout"] })),
    repeat(about(60_000), () => clients.ask(unrulyQuery("crash"), { expected: ["internal"] })),
    repeat(about(10_000), () => (daemon.reload(TUNINGS[++reloads % TUNINGS.length]), count("reloads"))),
    repeat(
      () => durationMs / SAMPLES,
      async () => record(await sample()),
    ),
    repeat(
      () => durationMs / HEAP_SAMPLES,
      async () => record({ heapBytes: await daemon.command("heapBytes") }),
    ),
  ]);
  troubles.end();
  health.postMessage("stop");
  const [healthTimes] = await once(health, "message");
  await health.terminate();
  return { atStart, samples, healthTimes, cacheLimit: TUNINGS[reloads % TUNINGS.length].cache.maxBytes };
}

const bytesIn = (path) =>
  readdirSync(path, { recursive: true })
    .map((name) => statSync(join(path, name), { throwIfNoEntry: false }))
    .reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);

/** What the daemon still holds once it has nothing to do. */
async function leftovers() {
  await clients.patient(stream.drawQuery());
  // Damage fails the task.
  await clients.complete({ type: "verify" });
  await sleep(2000);
  const { runningQueries, pinnedBytes, readsInFlight } = await clients.call("GET", "/thaw/v1/status");
  const [spillBytes, cacheBytes] = ["spill", "cache"].map((name) => bytesIn(join(folder, "data", name)));
  return { held: { runningQueries, pinnedBytes, readsInFlight, spillBytes }, cacheBytes };
}

const percentile = (times, share) => times.toSorted((a, b) => a - b)[Math.ceil(times.length * share) - 1] ?? NaN;

function judge({ atStart, samples, healthTimes, cacheLimit }, { held, cacheBytes }, exitStatus) {
  const load = `load average ${figure(loadavg()[0])} on ${availableParallelism()} cores`;
  const printCount = printTable(`${flags.minutes} minutes, seed ${flags.seed}, ${load}`, ["What happened", "Times"]);
  for (const [what, times] of counts) printCount(what, figure(times));
  const printTime = printTable("Milliseconds", ["Of", "Median", "p99", "Longest"]);
  for (const [name, times] of [
    ["/status/health", healthTimes],
    ["a cancel, until its query ends", clients.cancelTimes],
  ])
    printTime(name, ...[0.5, 0.99, 1].map((share) => figure(percentile(times, share))));

  const none = (what, amount) => [what, amount, 0, amount === 0];
  const healthP99 = percentile(healthTimes, 0.99);
  const growth = Math.max(...samples.residentBytes) - atStart.residentBytes;
  const checks = [
    ...["wrong answers", "unexplained failures"].map((what) => none(what, counts.get(what) ?? 0)),
    none("kinds of work that never happened", MUST_HAPPEN.filter((what) => !counts.has(what)).length),
    ["/status/health at p99, ms", figure(healthP99), HEALTH_LIMIT_MS, healthP99 < HEALTH_LIMIT_MS],
    [
      "peak resident memory over that at the start, MiB",
      mebibytes(growth),
      mebibytes(LEDGER_BYTES),
      growth <= LEDGER_BYTES,
    ],
    ...TRENDS.map(({ name, key, show, slack }) => {
      const third = Math.floor(samples[key].length / 3);
      const [before, after] = [samples[key].slice(third, -third), samples[key].slice(-third)].map(median);
      const limit = before + slack(before);
      return [name, `${show(before)} to ${show(after)}`, show(limit), after <= limit];
    }),
    ...Object.entries(held).map(([name, amount]) => none(`${name}, when idle`, amount)),
    ["cache folder, MiB", mebibytes(cacheBytes), mebibytes(cacheLimit), cacheBytes <= cacheLimit],
    none("exit status after SIGTERM", exitStatus),
  ];
  const printCheck = printTable("Checks", ["Check", "Measured".padStart(14), "Limit", "Verdict"]);
  for (const [name, measured, limit, passes] of checks) printCheck(name, measured, limit, passes ? "ok" : "FAILED");
  return checks.every(([, , , passes]) => passes);
}

await daemon.command("spareFirstAndLast");
await clients.complete({
  type: "ingest",
  dataSource: "events",
  timeFormat: "millis",
  columnTypes: EVENT_TYPES,
  rows: events,
});
await stream.advance();
console.log(`Soaking ${daemon.url} for ${flags.minutes} minutes. Its log is ${folder}/thaw.log`);
const run = await soak();
const idle = await leftovers();
isStopping = true;
const hasPassed = judge(run, idle, await daemon.stop("SIGTERM"));
await store.close();
if (hasPassed) rmSync(folder, { recursive: true });
process.exitCode = hasPassed ? 0 : 1;
