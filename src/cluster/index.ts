// Makes a node one of several, by way of NATS. docs/scaling.md is the operator's guide. Only `thaw serve` imports this,
// and only when cluster.nats is set.
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { packageVersion } from "../core/package-files.ts";
import type { Ownership } from "../loader/hot-segments.ts";
import type { Cluster } from "../node/cluster.ts";
import type { Runtime } from "../node/runtime.ts";
import { followCommits } from "./commits.ts";
import { connectOptions } from "./connect-options.ts";
import { nodeIdOf, protocolName, randomName, scopeOf } from "./identity.ts";
import { openStateStore } from "./jobs/state-store.ts";
import { clusterTaskService } from "./jobs/task-service.ts";
import { createQueue } from "./jobs/queue.ts";
import { createRunner } from "./jobs/runner.ts";
import { Link } from "./link.ts";
import { trackMembers, type Members, type Member } from "./members.ts";
import { Rendezvous } from "./rendezvous.ts";
import { serveShards } from "./shards.ts";

/** Assigns hot segments to nodes. A node keeps its share while it is briefly silent, or while NATS is down. */
const ownershipAmong = (members: Members): Ownership => ({
  onChange: (listener) => members.onChange(listener),
  share() {
    const nodes = new Rendezvous([members.self, ...members.compatible()]);
    return (segmentId, replicas) => nodes.rankOf(members.self.id, segmentId) < replicas;
  },
});

/** Resolves whether or not NATS can be reached. `urlOf` gives the daemon's own URL, once it has one. */
export async function joinCluster(runtime: Runtime, urlOf: () => string | null): Promise<Cluster> {
  const { config, services } = runtime;
  const { catalog, loader, logger } = services;
  const self = { id: await nodeIdOf(services, config.dataDir), address: randomName(), protocol: protocolName() };
  const optionsNow = () => connectOptions(config, `thaw ${self.id}`);
  // Fails now if a credentials file is unreadable, which is a configuration error and not an outage.
  optionsNow();
  if (config["deepStorage.url"] === undefined)
    logger.warn("cluster.nats is set and deepStorage.url is not, so no other node can share this one's data");

  const [draining, leaving] = [new AbortController(), new AbortController()];
  setMaxListeners(0, draining.signal, leaving.signal);
  const fixed = { ...self, host: hostname(), version: packageVersion(), startedAt: Date.now() };
  function describe(): Member {
    const { cacheBytes, hotBytes } = loader.status();
    return {
      ...fixed,
      engines: [...services.engines.keys()],
      allowedBuckets: runtime.config["ingest.allowedBuckets"],
      isDraining: draining.signal.aborted,
      url: urlOf(),
      threads: services.processing.threads,
      commit: catalog.version(),
      runningQueries: runtime.queries.count(),
      runningTasks: runtime.tasks.count(),
      runningShards: shards.running,
      shardsServed: shards.served,
      cacheBytes,
      hotBytes,
    };
  }

  const timeoutMs = config["cluster.timeoutMs"];
  const scope = await scopeOf(services, config["cluster.name"]);
  const link = new Link({ connectOptions: optionsNow, scope, timeoutMs, logger });
  const members = trackMembers(link, self, describe);
  const commits = followCommits(link, members, catalog);
  const shards = serveShards(link, members, commits, services);
  // Heartbeats start after the other subscriptions, because nodes send work as soon as they hear of this one.
  link.onSession((session) => members.start(session));

  const stateStore = openStateStore(link, members, config["cluster.replicas"]);
  const parts = { runtime, link, members, commits, stateStore, draining: draining.signal, leaving: leaving.signal };
  const runner = createRunner(parts);
  const queue = createQueue(parts, runner);

  // Nodes with different scopes never meet. This log line shows the operator what the scope is made from.
  const { url: store, endpoint } = services.deepStorage;
  const name = config["cluster.name"];
  logger.info({ node: self.id, store, endpoint, name, storeId: catalog.storeId, scope }, "joining a cluster");
  await link.open();
  const working = queue.work();

  return {
    peers: shards,
    ownership: ownershipAmong(members),
    taskService: clusterTaskService(parts, runner, queue),
    follow: (task) => runner.follow(task),
    watchUpload: (id, isStarved) => runner.watchUpload(id, isStarved),
    awaitEarlier: (job, work) => runner.awaitEarlier(job, work),
    shareOfWork() {
      const nodes = new Rendezvous([self, ...members.compatible().filter(({ isDraining }) => !isDraining)]);
      return (work) => !draining.signal.aborted && nodes.ownerOf(work).id === self.id;
    },
    spreadCommits: () => commits.spread(),
    unfinishedTasks: () => stateStore.unfinished().map(({ state }) => state),
    status: () => ({
      nats: link.session ? "connected" : "unreachable",
      queue: stateStore.streams.status(),
      nodes: members.descriptions(),
      lost: members.lost(),
    }),
    drain() {
      draining.abort();
      members.announce();
    },
    async leave() {
      draining.abort();
      leaving.abort();
      await Promise.all([shards.close(), working, runner.settled()]);
      members.leave();
      await Promise.all([link.close(), commits.close()]);
    },
  };
}
