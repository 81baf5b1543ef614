// Makes a store on loopback behave like a distant one, and counts what passes. It has a thread of its own, so it keeps
// its pace while the caller's thread is busy or blocked.
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

/** What AWS documents for S3. */
export const DISTANT_STORE = { firstByteMs: 30, connectionBytesPerSecond: 80e6 };

/** Timers fire late, and a sender may catch up by this much. Idle time beyond it earns nothing. */
const CATCH_UP_MS = 10;

const COUNTS = ["requests", "bytes", "writes", "lists"];
const [REQUESTS, BYTES, WRITES, LISTS] = COUNTS.keys();

/** Returns a function that takes a number of bytes, and gives the time at which the link will have carried them. */
function link(bytesPerSecond, freeAt) {
  return (bytes) => (freeAt = Math.max(freeAt, performance.now() - CATCH_UP_MS) + (bytes / bytesPerSecond) * 1000);
}

function at(time, action) {
  const wait = time - performance.now();
  if (wait >= 1) setTimeout(() => action(), wait);
  else action();
}

function serve({ target, firstByteMs, connectionBytesPerSecond, totalBytesPerSecond, counts }) {
  const agent = new Agent({ keepAlive: true });
  const sharedLink = link(totalBytesPerSecond, 0);

  function relay(answer, response) {
    const ownLink = link(connectionBytesPerSecond, performance.now());
    response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
    let [isHolding, hasEnded] = [false, false];
    answer.on("end", () => (isHolding ? (hasEnded = true) : response.end()));
    answer.on("data", (chunk) => {
      answer.pause();
      isHolding = true;
      at(Math.max(ownLink(chunk.length), sharedLink(chunk.length)), () => {
        isHolding = false;
        if (response.destroyed) return;
        Atomics.add(counts, BYTES, BigInt(chunk.length));
        if (hasEnded) response.end(chunk);
        else if (response.write(chunk)) answer.resume();
        else response.once("drain", () => answer.resume());
      });
    });
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) => {
    const firstByteAt = performance.now() + firstByteMs;
    Atomics.add(counts, REQUESTS, 1n);
    // The Host header passes unchanged, since the signature covers it.
    const { method, url: path, headers } = incoming;
    if (method === "PUT" || method === "POST") Atomics.add(counts, WRITES, 1n);
    else if (path.includes("list-type=")) Atomics.add(counts, LISTS, 1n);
    const onward = request(target, { agent, method, path, headers }, (answer) => {
      answer.on("error", () => response.destroy());
      at(firstByteAt, () => relay(answer, response));
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => response.writableFinished || onward.destroy());
    incoming.pipe(onward);
  });
  server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
}

/**
 * `target` is the store's URL. `pace` overrides `DISTANT_STORE`, and may add `totalBytesPerSecond`, a cap on all
 * connections together. Only responses are paced and counted.
 */
export async function startProxy(target, pace = {}) {
  const counts = new BigInt64Array(new SharedArrayBuffer(8 * COUNTS.length));
  const proxy = { target, counts, totalBytesPerSecond: Infinity, ...DISTANT_STORE, ...pace };
  const worker = new Worker(import.meta.filename, { workerData: { proxy } });
  const [port] = await once(worker, "message");
  return {
    url: `http://127.0.0.1:${port}`,
    /** Since the start. */
    counts: () => Object.fromEntries(COUNTS.map((name, i) => [name, Number(Atomics.load(counts, i))])),
    close: () => worker.terminate(),
  };
}

if (!isMainThread && workerData?.proxy) serve(workerData.proxy);
