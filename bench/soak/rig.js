// What the soak runs against: a real daemon, and the tests' S3 server, which can be made to misbehave.
import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { openSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { rolldown } from "rolldown";

const fromRoot = (path) => join(import.meta.dirname, "../..", path);

export const LEDGER_BYTES = 512 * 2 ** 20;

export async function startStore() {
  // It is TypeScript, which Node 20 cannot run.
  const bundle = await rolldown({ input: fromRoot("test/support/s3-server.ts"), platform: "node" });
  const [{ code }] = (await bundle.generate({ format: "esm" })).output;
  await bundle.close();
  return (await import(`data:text/javascript,${encodeURIComponent(code)}`)).startS3Server();
}

/** Its files, `thaw.log` among them, go in `folder`. */
export async function launch(folder, deepStorage, tuning) {
  const configFile = join(folder, "thaw.json");
  const fixed = {
    dataDir: "data",
    server: { port: 0 },
    deepStorage: { ...deepStorage, refreshMs: 500, retry: { stallMs: 1000 } },
    processing: { threads: 2, maxTotalMemory: LEDGER_BYTES },
    ingest: { threads: 1 },
    engines: { unruly: fromRoot("test/server/unruly-engine.js") },
  };
  const configure = (settings) => writeFileSync(configFile, JSON.stringify({ ...fixed, ...settings }));
  configure(tuning);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("THAW_"));
  const child = fork(fromRoot("dist/src/cli/main.js"), ["serve", "--config", configFile], {
    execArgv: ["--expose-gc", "--import", new URL("probe.js", import.meta.url).href],
    stdio: ["ignore", "pipe", openSync(join(folder, "thaw.log"), "w"), "ipc"],
    env: { ...Object.fromEntries(inherited), AWS_EC2_METADATA_DISABLED: "true" },
  });
  const exited = once(child, "exit").then(([code, signal]) => code ?? signal);
  const [greeting] = await Promise.race([once(child.stdout, "data"), exited.then(() => [])]);
  if (!greeting) throw new Error(`the daemon did not start; see ${folder}/thaw.log`);
  const [url] = /http:\S+/.exec(greeting);

  const replies = new EventEmitter();
  let commands = 0;
  child.on("message", ({ id, result }) => replies.emit(id, result));

  /** Resolves when the headers have come. */
  const send = (method, path, body, signal) =>
    new Promise((resolve, reject) =>
      request(url + path, { method, signal }, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body)),
    );

  return {
    url,
    exited,
    send,
    async command(command, argument) {
      const id = String(commands++);
      child.send({ id, command, argument });
      return (await once(replies, id))[0];
    },
    reload(settings) {
      configure(settings);
      child.kill("SIGHUP");
    },
    stop: (signal) => (child.kill(signal), exited),
  };
}
