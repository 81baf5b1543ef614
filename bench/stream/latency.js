// From a writer's `write` to the end of the first query that reads the row, and the requests that this costs.
import { setTimeout as sleep } from "node:timers/promises";
import { figure, printTable } from "../measure.js";
import { withDaemon } from "./rig.js";

const ROWS_PER_STEP = 10;
const STEP_MS = 10;
const DAY_MS = 86_400_000;

/** Writes for this long, and gives the time at which each row was written. */
async function writeFor(writer, ms, written = []) {
  for (const end = performance.now() + ms; performance.now() < end; await sleep(STEP_MS))
    for (let i = 0; i < ROWS_PER_STEP; i++) {
      writer.write({ time: Date.now(), page: `/page/${written.length % 100}`, one: 1 });
      written.push(performance.now());
    }
  await writer.flush();
}

async function delaysOf(thaw, writer, ms) {
  const total = async () => (await thaw.sql("SELECT SUM(one) AS n FROM clicks"))[0].n;
  const [before, written, delays] = [await total(), [], []];
  const progress = { isWriting: true };
  const writing = writeFor(writer, ms, written).finally(() => (progress.isWriting = false));
  for (; progress.isWriting || delays.length < written.length; await sleep(STEP_MS)) {
    const seen = (await total()) - before;
    while (delays.length < seen) delays.push(performance.now() - written[delays.length]);
  }
  await writing;
  return delays.sort((a, b) => a - b);
}

async function requestsADay(proxy, work) {
  const [before, start] = [proxy.counts(), performance.now()];
  await work();
  const [after, scale] = [proxy.counts(), DAY_MS / (performance.now() - start)];
  const [all, writes, lists] = ["requests", "writes", "lists"].map((name) => (after[name] - before[name]) * scale);
  return [writes, lists, all - writes - lists].map((count) => figure(Math.round(count / 1000) * 1000));
}

export const latency = ({ proxy, seconds }) =>
  withDaemon({ proxy }, async ({ thaw }) => {
    const writer = thaw.writer("clicks");
    await writeFor(writer, 2000);
    const delays = await delaysOf(thaw, writer, seconds * 1000);
    const at = (share) => figure(delays[Math.floor(share * (delays.length - 1))]);
    printTable("From write to visible, in ms", ["", "Rows", "p50", "p99", "Most"])(
      "A connected writer",
      figure(delays.length),
      ...[0.5, 0.99, 1].map(at),
    );

    const printRow = printTable("Requests a day, without queries", ["", "Writes", "Listings", "Reads"]);
    printRow("A stream that never pauses", ...(await requestsADay(proxy, () => writeFor(writer, seconds * 500))));
    // The last merge, and the poll after it, are not part of being idle.
    await sleep(3000);
    printRow("An idle stream", ...(await requestsADay(proxy, () => sleep(5000))));
  });
