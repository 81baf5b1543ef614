// The members of the cluster, as this node sees them.
import { useState } from "preact/hooks";
import { formatBytes, formatCount } from "../core/amounts.ts";
import type { ClusterStatus, LostNode, NodeDescription } from "../node/cluster.ts";
import { formatMoment } from "./format.ts";
import { tabStore } from "./storage.ts";
import { type Column, Empty, Problem, Status, Table } from "./widgets.tsx";

const COUNTERS = {
  threads: "Threads",
  commit: "Commit",
  runningQueries: "Queries",
  runningTasks: "Jobs",
  runningShards: "Shards",
  shardsServed: "Shards served",
} satisfies Partial<Record<keyof NodeDescription, string>>;

const COLUMNS: Column<NodeDescription>[] = [
  { title: "Node", cell: ({ id, isSelf }) => [<code>{id}</code>, isSelf && <span class="badge">this one</span>] },
  { title: "State", cell: ({ state }) => <Status status={state} progress={0} /> },
  // Another node wrote its URL, so that is not made a link.
  { title: "Address", kind: "wide", cell: ({ url, host }) => url ?? host },
  { title: "Version", cell: ({ version }) => version },
  { title: "Started", cell: ({ startedAt }) => formatMoment(startedAt) },
  ...Object.entries(COUNTERS).map(([field, title]): Column<NodeDescription> => ({
    title,
    kind: "number",
    cell: (node) => formatCount(node[field as keyof typeof COUNTERS]),
  })),
  { title: "Cache", kind: "number", cell: ({ cacheBytes }) => formatBytes(cacheBytes) },
];

const lostText = ({ id, host, url, lostAt }: LostNode): string =>
  `The node ${id} at ${url ?? host} stopped answering at ${formatMoment(lostAt)} UTC, and the others have taken over its work.`;

/** The notice on other pages. The page of nodes keeps it after it has been dismissed. */
export function LostNodes({ cluster: { lost = [] } }: { cluster: ClusterStatus }) {
  const [seenUntil, dismiss] = useState(tabStore().get<number>("lostSeenUntil") ?? 0);
  const unseen = lost.filter(({ lostAt }) => lostAt > seenUntil);
  if (unseen.length === 0) return null;
  function onClick(): void {
    const latest = Math.max(...unseen.map(({ lostAt }) => lostAt));
    tabStore().set("lostSeenUntil", latest);
    dismiss(latest);
  }
  return (
    <div class="toolbar">
      <Problem message={unseen.map(lostText).join("\n")} />
      <button onClick={onClick}>Dismiss</button>
    </div>
  );
}

export function NodesPage({ cluster: { nats, queue, nodes, lost = [] } }: { cluster: ClusterStatus }) {
  if (nats === "off") return <Empty title="This daemon runs alone">Set cluster.nats to make a cluster.</Empty>;
  return (
    <section class="card">
      <h1>Nodes</h1>
      {nats === "unreachable" && <Problem message="NATS cannot be reached, so this node answers queries alone." />}
      {queue?.state === "unavailable" && (
        <Problem message={`Jobs are not shared, so each runs where it is submitted: ${queue.cause}`} />
      )}
      <Problem message={lost.map(lostText).join("\n")} />
      <Table label="Nodes" rows={nodes} keyOf={({ id }) => id} columns={COLUMNS} />
    </section>
  );
}
