// Cluster membership: each node sends a heartbeat request, and the nodes that reply are the members.
import type { Msg } from "@nats-io/transport-node";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { pause } from "../core/repeat.ts";
import { nodeFacts, type LostNode, type NodeDescription, type NodeState } from "../node/cluster.ts";
import { BEATS_PER_TIMEOUT, ifConnected, type Link, type Session } from "./link.ts";

/** A heartbeat's reply. Nodes of other releases read it, so fields may be added but never changed. */
const memberSchema = nodeFacts.extend({
  /** Names one run of the node's process, and is where its messages go. */
  address: z.string().regex(/^\w+$/),
  protocol: z.string(),
  engines: z.array(z.string()),
  allowedBuckets: z.array(z.string()),
  isDraining: z.boolean(),
});

export type Member = z.output<typeof memberSchema>;

/** A heartbeat may announce that its sender joins or leaves. */
const heartbeatSchema = z.object({ joins: memberSchema.optional(), leaves: z.string().optional() });

/** Missed heartbeats are counted rather than seconds, so that a node that was paused does not evict the others. */
type Known = { member: Member; missed: number; isSuspect: boolean };

/** A node that starts waits this long for the others to answer. */
const FIRST_HEARTBEAT_MS = 250;

const LOST_KEPT = { max: 100, ttl: 86_400_000 };

export type Members = ReturnType<typeof trackMembers>;

export function trackMembers(link: Link, self: Pick<Member, "id" | "address" | "protocol">, describe: () => Member) {
  const others = new Map<string, Known>();
  const lostNodes = new LRUCache<string, LostNode>(LOST_KEPT);
  const changeListeners = new Set<() => void>();
  const heartbeatListeners: ((member: Member) => void)[] = [];
  let hasWarnedOfDuplicate = false;
  let hasLeft = false;

  /** Resolves once the other nodes have had a moment to answer. */
  async function start(session: Session): Promise<void> {
    if (hasLeft) return;
    link.listen(session, link.subject("nodes"), (message) => answer(message));
    await heartbeat(session, { joins: describe() }, Math.min(FIRST_HEARTBEAT_MS, link.beatMs));
    void keepBeating(session);
  }

  /** The other nodes that speak this one's protocol. While NATS is away they stay as they were last seen. */
  function compatible(): Member[] {
    return [...others.values()].map(({ member }) => member).filter((member) => isCompatible(member));
  }

  /** The compatible nodes that can take work now. */
  function live(): Member[] {
    return [...others.values()].filter((known) => stateOf(known) === "live").map(({ member }) => member);
  }

  /** Every node, this one first. */
  function all(): Member[] {
    return [describe(), ...[...others.values()].map(({ member }) => member)];
  }

  function has(address: string): boolean {
    return address === self.address || at(address) !== undefined;
  }

  function idAt(address: string): string | undefined {
    return at(address)?.member.id;
  }

  /** Gives the node no more work until it next answers. */
  function suspect(address: string): void {
    const known = at(address);
    if (known) known.isSuspect = true;
  }

  function descriptions(): NodeDescription[] {
    return all()
      .map((member): NodeDescription => {
        const known = at(member.address);
        const state = known ? stateOf(known) : member.isDraining ? "draining" : "live";
        return { ...nodeFacts.parse(member), isSelf: !known, state };
      })
      .sort((a, b) => a.id.localeCompare(b.id));
  }

  /** Calls `listener` when a node has come or gone. Returns a function that stops that. */
  function onChange(listener: () => void): () => void {
    changeListeners.add(listener);
    return () => void changeListeners.delete(listener);
  }

  function onHeartbeat(listener: (member: Member) => void): void {
    heartbeatListeners.push(listener);
  }

  /** Sends this node's state to the others, ahead of their next heartbeat. */
  function announce(): void {
    tell({ joins: describe() });
  }

  /** Tells the others that this node is leaving, so that they need not wait for a timeout. */
  function leave(): void {
    hasLeft = true;
    tell({ leaves: self.address });
  }

  function tell(heartbeat: z.output<typeof heartbeatSchema>): void {
    ifConnected(() => link.session?.nats.publish(link.subject("nodes"), JSON.stringify(heartbeat)));
  }

  function at(address: string): Known | undefined {
    return [...others.values()].find(({ member }) => member.address === address);
  }

  function isCompatible({ protocol }: Member): boolean {
    return protocol === self.protocol;
  }

  function stateOf({ member, isSuspect }: Known): NodeState {
    if (!isCompatible(member)) return "incompatible";
    return isSuspect || !link.session ? "silent" : member.isDraining ? "draining" : "live";
  }

  async function keepBeating(session: Session): Promise<void> {
    const { beatMs } = link;
    while (!session.signal.aborted && !hasLeft) {
      await Promise.all([heartbeat(session, {}, beatMs), pause(beatMs, session.signal)]);
      if (session.signal.aborted) return;
      for (const known of others.values()) {
        if (known.missed++ < BEATS_PER_TIMEOUT) continue;
        const { id, host, url } = known.member;
        lostNodes.set(id, { id, host, url, lostAt: Date.now() });
        remove(known, "a node has fallen silent");
      }
    }
  }

  async function heartbeat(
    { nats }: Session,
    heartbeat: z.output<typeof heartbeatSchema>,
    maxWait: number,
  ): Promise<void> {
    try {
      const subject = link.subject("nodes");
      const options = { strategy: "timer", maxWait } as const;
      for await (const answer of await nats.requestMany(subject, JSON.stringify(heartbeat), options)) {
        const { data: member } = memberSchema.safeParse(answer.json());
        if (member) hear(member);
      }
    } catch {
      // The nodes that have not replied count as having missed this heartbeat.
    }
  }

  function answer(message: Msg): void {
    if (hasLeft) return;
    const { joins, leaves } = heartbeatSchema.parse(message.json());
    const leaver = leaves === undefined ? undefined : at(leaves);
    if (leaver) remove(leaver, "a node has left");
    if (joins) hear(joins);
    message.respond(JSON.stringify(describe()));
  }

  function hear(member: Member): void {
    const { id, host, version } = member;
    if (id === self.id) return checkForDuplicateId(member);
    const earlier = others.get(id);
    lostNodes.delete(id);
    others.set(id, { member, missed: 0, isSuspect: false });
    for (const listener of heartbeatListeners) listener(member);
    if (earlier?.member.protocol === member.protocol) return;
    if (isCompatible(member)) link.logger.info({ node: id, host }, "a node has joined");
    else link.logger.warn({ node: id, host, version }, "a node runs another version, and shares no queries");
    announceChange();
  }

  function checkForDuplicateId({ address, id, host }: Member): void {
    if (address === self.address || hasWarnedOfDuplicate) return;
    hasWarnedOfDuplicate = true;
    link.logger.warn({ node: id, host }, "another node has this one's id: delete node-id from a copied dataDir");
  }

  function remove({ member: { id, host } }: Known, why: string): void {
    others.delete(id);
    link.logger.info({ node: id, host }, why);
    announceChange();
  }

  function announceChange(): void {
    for (const listener of changeListeners) listener();
  }

  return {
    self,
    start,
    compatible,
    live,
    all,
    has,
    idAt,
    suspect,
    descriptions,
    lost: (): LostNode[] => [...lostNodes.values()],
    onChange,
    onHeartbeat,
    announce,
    leave,
  };
}
