// The interface between a node and its cluster. src/cluster/ implements it over NATS.
import { z } from "zod";
import type { Peers } from "../execution/peers.ts";
import type { JobControl } from "../jobs/job.ts";
import type { RunningTask, TaskService, TaskState, TaskWork } from "../jobs/task.ts";
import type { Ownership } from "../loader/hot-segments.ts";

/** What a node reports of itself. Nodes of other releases read it, so fields may be added but never changed. */
export const nodeFacts = z.object({
  id: z.string(),
  host: z.string(),
  url: z.string().nullable(),
  version: z.string(),
  startedAt: z.number(),
  threads: z.number(),
  commit: z.number(),
  runningQueries: z.number(),
  runningTasks: z.number(),
  /** Shards of other nodes' queries: running now, and served since the node started. */
  runningShards: z.number(),
  shardsServed: z.number(),
  cacheBytes: z.number(),
  hotBytes: z.number(),
});

export type NodeDescription = z.output<typeof nodeFacts> & { isSelf: boolean; state: NodeState };
export type NodeState = "live" | "draining" | "silent" | "incompatible";

/** While the queue is not shared, each task runs on the node that takes it. */
export type QueueStatus = { state: "shared"; replicas: number } | { state: "unavailable"; cause: string };

/** A node that fell silent without saying that it was leaving, and has not been heard since. */
export type LostNode = Pick<NodeDescription, "id" | "host" | "url"> & { lostAt: number };

/** `queue` and `lost` are absent without a cluster. */
export type ClusterStatus = {
  nats: "off" | "connected" | "unreachable";
  queue?: QueueStatus;
  nodes: NodeDescription[];
  lost?: LostNode[];
};

export type Cluster = {
  peers: Peers;
  ownership: Ownership;
  taskService: TaskService;
  /** Lets the other nodes report on a task that is tied to this one. */
  follow(task: RunningTask): void;
  /** Registers an upload's `isStarved`, which tells whether the task is waiting for its sender. */
  watchUpload(id: string, isStarved: () => boolean): void;
  /** Resolves once the cluster's earlier tasks that this one must follow have ended, or cannot be asked after. */
  awaitEarlier(job: JobControl, work: TaskWork): Promise<void>;
  /**
   * Returns a function that tells whether the named work, such as a partition to read, falls to this node. Nodes may briefly
   * disagree, so the work must be safe to do twice.
   */
  shareOfWork(): (work: string) => boolean;
  /** Resolves once the live nodes have seen this node's commits, or have had their time to. */
  spreadCommits(): Promise<void>;
  /** The tasks that are queued or running on any node. */
  unfinishedTasks(): TaskState[];
  status(): ClusterStatus;
  /** Stops taking new work. Running work continues, and a queued job that is aborted goes back to the queue. */
  drain(): void;
  /** Resolves once this node's tasks have ended, and the others have been told. */
  leave(): Promise<void>;
};
