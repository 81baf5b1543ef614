// What the nodes of a store keep in JetStream: a work queue of jobs, and a key-value bucket of the tasks' states.
import {
  AckPolicy,
  jetstream,
  JetStreamApiCodes,
  JetStreamApiError,
  RetentionPolicy,
  StorageType,
  type Consumer,
  type JetStreamClient,
  type JetStreamManager,
} from "@nats-io/jetstream";
import { Kvm, type KV } from "@nats-io/kv";
import { nanos } from "@nats-io/transport-node";
import { messageOf } from "../../core/errors.ts";
import { DAY } from "../../core/time/calendar.ts";
import { untilAborted } from "../../loader/abort.ts";
import type { QueueStatus } from "../../node/cluster.ts";
import { pause } from "../../core/repeat.ts";
import { unreachable, type Link, type Session } from "../link.ts";

/** How many jobs of each class a node runs at once. One that builds segments takes every ingestion thread. */
export const CONCURRENCY = { builds: 1, light: 4 };

export type JobClass = keyof typeof CONCURRENCY;

export const JOB_CLASSES = Object.keys(CONCURRENCY) as JobClass[];

export const STATES_KEPT_MS = 7 * DAY;

export type Opened = Session & {
  client: JetStreamClient;
  states: KV;
  consumers: Map<JobClass, Consumer>;
  replicas: number;
};

/** The largest body of a message, less room for its headers. */
export const maxBodyBytes = (nats: Session["nats"]): number => nats.info!.max_payload - 512;

export const hasCode = (error: unknown, ...codes: number[]): boolean =>
  error instanceof JetStreamApiError && codes.includes(error.code);

/**
 * Raises the streams to the wanted number of replicas, and returns the fewest that one has afterwards. It never lowers
 * them, since an operator may have added some. A cluster with too few servers refuses, and can still share the queue.
 */
async function replicate(manager: JetStreamManager, streams: string[], wanted: number): Promise<number> {
  async function raise(stream: string): Promise<number> {
    const found = await manager.streams.info(stream);
    if (found.config.num_replicas >= wanted) return found.config.num_replicas;
    return (await manager.streams.update(stream, { num_replicas: wanted }).catch(() => found)).config.num_replicas;
  }
  return Math.min(...(await Promise.all(streams.map(raise))));
}

/** Creates the streams, consumers and bucket that are missing, and updates the rest to match the settings. */
async function open(link: Link, session: Session, wantedReplicas: number): Promise<Opened> {
  const client = jetstream(session.nats, { timeout: link.timeoutMs });
  const manager = await client.jetstreamManager();
  const name = `thaw-jobs-${link.scope}`;
  await manager.streams.info(name).catch((error: unknown) => {
    if (!hasCode(error, JetStreamApiCodes.StreamNotFound)) throw error;
    const subjects = [link.subject("jobs.*")];
    return manager.streams.add({ name, subjects, retention: RetentionPolicy.Workqueue, storage: StorageType.File });
  });
  const consumers = new Map<JobClass, Consumer>();
  for (const jobClass of JOB_CLASSES) {
    const ack_wait = nanos(link.timeoutMs);
    // From 2.10 on, NATS refuses to add a consumer that exists with other settings.
    const { config } = await manager.consumers.info(name, jobClass).catch((error: unknown) => {
      if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
      return manager.consumers.add(name, {
        durable_name: jobClass,
        filter_subject: link.subject(`jobs.${jobClass}`),
        ack_policy: AckPolicy.Explicit,
        ack_wait,
        max_ack_pending: -1,
      });
    });
    if (config.ack_wait !== ack_wait) await manager.consumers.update(name, jobClass, { ack_wait });
    consumers.set(jobClass, await client.consumers.get(name, jobClass));
  }
  // A direct read may come from a replica that is behind.
  const states = await new Kvm(client).create(`thaw-tasks-${link.scope}`, { ttl: STATES_KEPT_MS, allow_direct: false });
  const wanted = session.nats.info?.cluster ? wantedReplicas : 1;
  const raise = () => replicate(manager, [name, `KV_thaw-tasks-${link.scope}`], wanted);
  const opened = { ...session, client, states, consumers, replicas: await raise() };

  /** Keeps trying to add replicas, since the missing servers may still be starting. */
  async function keepRaising(): Promise<void> {
    link.logger.warn({ replicas: opened.replicas }, "NATS has too few servers for cluster.replicas");
    while (opened.replicas < wanted) {
      await pause(link.timeoutMs, session.signal);
      if (session.signal.aborted) return;
      opened.replicas = await raise().catch(() => opened.replicas);
    }
  }
  if (opened.replicas < wanted) void keepRaising();
  return opened;
}

export type Streams = ReturnType<typeof openStreams>;

/** The signal that `onOpened` is given aborts when the streams are opened anew. */
export function openStreams(link: Link, replicas: number, onOpened: (opened: Opened) => Promise<void>) {
  let opening: { opened: Promise<Opened>; controller: AbortController } | undefined;
  let lastTrouble: string | undefined;
  let latest: Opened | undefined;

  link.onSession(async ({ signal }) => {
    signal.addEventListener("abort", () => reset());
    await use(() => Promise.resolve()).catch(() => {});
  });

  /** Rejects at once if NATS is away, or goes away meanwhile. */
  async function use<T>(work: (opened: Opened) => Promise<T>): Promise<T> {
    const { session } = link;
    if (!session) throw unreachable();
    const opened = await untilAborted(openOnce(session), session.signal);
    return untilAborted(work(opened), session.signal);
  }

  function status(): QueueStatus {
    const opened = latest;
    if (opened && !opened.signal.aborted) return { state: "shared", replicas: opened.replicas };
    const cause = link.session ? (lastTrouble ?? "JetStream has not answered yet") : unreachable().message;
    return { state: "unavailable", cause };
  }

  /** Makes the next `use` open the streams again. */
  function reset(): void {
    opening?.controller.abort(unreachable());
    opening = undefined;
  }

  function openOnce(session: Session): Promise<Opened> {
    if (opening) return opening.opened;
    const controller = new AbortController();
    const opened = open(link, { ...session, signal: controller.signal }, replicas).then(async (streams) => {
      await onOpened(streams);
      lastTrouble = undefined;
      latest = streams;
      return streams;
    });
    opened.catch((error: unknown) => {
      if (controller.signal.aborted) return;
      reset();
      const cause = messageOf(error);
      if (cause !== lastTrouble)
        link.logger.warn({ cause }, "JetStream cannot be used, so tasks run on the node that takes them");
      lastTrouble = cause;
    });
    opening = { opened, controller };
    return opened;
  }

  return { use, status, reset };
}
