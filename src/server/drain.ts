// Graceful shutdown: the daemon refuses new work, and keeps answering requests about the work that it has.
import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { ThawError } from "../core/errors.ts";
import type { Runtime } from "../node/runtime.ts";
import { accessOf } from "./authentication.ts";

/** Time for a client that polls a task to learn how it ended. */
const LAST_POLL_MS = 1000;

/** Returns the function that drains. That resolves once every job has ended, by itself or at `server.drainMs`. */
export function prepareDrain(app: FastifyInstance, runtime: Runtime): () => Promise<void> {
  let isDraining = false;
  app.addHook("onRequest", (request, reply, done) => {
    const startsWork = request.method === "POST" && !request.routeOptions.url?.endsWith("/shutdown");
    // The open routes are health checks, whose failure tells a load balancer to look elsewhere.
    if (!isDraining || !(startsWork || accessOf(request) === "open")) return done();
    reply.header("Connection", "close");
    done(new ThawError("unavailable", "Thaw is shutting down"));
  });

  const unfinished = () => [...runtime.queries.running(), ...runtime.tasks.running()];
  return async () => {
    isDraining = true;
    runtime.cluster?.drain();
    const hadTasks = runtime.tasks.count() > 0;
    const drainMs = runtime.config["server.drainMs"];
    let stopping: NodeJS.Timeout | undefined;
    function stopAll(): void {
      const late = new ThawError("unavailable", `Thaw is shutting down, and server.drainMs (${drainMs}) has passed`);
      for (const { job } of unfinished()) job.abort(late);
      // A request whose body was still arriving may yet start a job.
      stopping = setTimeout(stopAll, LAST_POLL_MS);
    }
    stopping = setTimeout(stopAll, drainMs);
    for (let jobs; (jobs = unfinished()).length > 0;) await Promise.all(jobs.map(({ finished }) => finished));
    clearTimeout(stopping);
    if (hadTasks) await sleep(LAST_POLL_MS);
  };
}
