// This node's connection to NATS, made again whenever it is lost.
import { randomInt } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type ConnectionOptions, type Msg, type NatsConnection } from "@nats-io/transport-node";
import type { Logger } from "pino";
import { messageOf, ThawError } from "../core/errors.ts";
import { pause } from "../core/repeat.ts";

/** One connection. Its signal aborts when it ends, and nothing that was begun on it goes on. */
export type Session = { nats: NatsConnection; signal: AbortSignal };

export type LinkOptions = {
  connectOptions: () => ConnectionOptions[];
  /** The same for all the nodes of one store, and part of the name of everything that they share. */
  scope: string;
  /** How long another node may be silent. */
  timeoutMs: number;
  logger: Logger;
};

export const BEATS_PER_TIMEOUT = 5;

export const unreachable = (): ThawError => new ThawError("unavailable", "NATS cannot be reached");

/** Sends a message that may be lost, ignoring the error that the client throws after its connection has closed. */
export function ifConnected(send: () => unknown): void {
  try {
    send();
  } catch {
    // The session is about to end.
  }
}

/** It starts at a random server, so that nodes spread over them. The errors are in the servers' order. */
async function connectToAny(servers: ConnectionOptions[]): Promise<NatsConnection> {
  const first = randomInt(servers.length);
  const errors: string[] = [];
  for (let tries = 0; tries < servers.length; tries++) {
    const at = (first + tries) % servers.length;
    try {
      return await connect(servers[at]);
    } catch (error) {
      errors[at] = `${String(servers[at]!.servers)}: ${messageOf(error)}`;
    }
  }
  throw new Error(errors.join("; "));
}

export class Link {
  readonly scope: string;
  readonly timeoutMs: number;
  /** The heartbeat interval. */
  readonly beatMs: number;
  readonly logger: Logger;
  session: Session | undefined;

  readonly #connectOptions: LinkOptions["connectOptions"];
  readonly #starters: ((session: Session) => void | Promise<void>)[] = [];
  readonly #closer = new AbortController();
  #lastTrouble: string | undefined;

  constructor(options: LinkOptions) {
    this.scope = options.scope;
    this.timeoutMs = options.timeoutMs;
    this.beatMs = Math.ceil(options.timeoutMs / BEATS_PER_TIMEOUT);
    this.logger = options.logger;
    this.#connectOptions = options.connectOptions;
  }

  subject(name: string): string {
    return `thaw.${this.scope}.${name}`;
  }

  /** `start` is called for each new session, once the starters that were added before it have resolved. */
  onSession(start: (session: Session) => void | Promise<void>): void {
    this.#starters.push(start);
  }

  /** Subscribes to the subject. An error from `handle` is logged and otherwise ignored. */
  listen({ nats }: Session, subject: string, handle: (message: Msg) => unknown): { unsubscribe(): void } {
    const warn = (error: unknown) => this.logger.warn({ subject, cause: messageOf(error) }, "a NATS message failed");
    const safely = async (message: Msg) => handle(message);
    return nats.subscribe(subject, {
      callback: (error, message) => (error ? warn(error) : void safely(message).catch(warn)),
    });
  }

  /** Resolves once the first try has succeeded or failed. */
  open(): Promise<void> {
    return new Promise((resolve) => void this.#stayConnected(resolve));
  }

  async close(): Promise<void> {
    this.#closer.abort();
    const nats = this.session?.nats;
    if (!nats) return;
    await Promise.race([nats.flush().catch(() => {}), sleep(this.beatMs, undefined, { ref: false })]);
    await nats.close();
  }

  async #stayConnected(onTried: () => void): Promise<void> {
    const { signal } = this.#closer;
    while (!signal.aborted) {
      const cause = await this.#runSession(onTried).catch(messageOf);
      if (!signal.aborted && cause !== this.#lastTrouble)
        this.logger.warn({ cause }, "NATS cannot be reached, so this node works alone");
      this.#lastTrouble = cause;
      onTried();
      await pause(this.beatMs * (0.5 + Math.random() / 2), signal);
    }
  }

  /** Runs one connection until it closes, and returns the reason. */
  async #runSession(onStarted: () => void): Promise<string> {
    const nats = await connectToAny(this.#connectOptions());
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const closed = nats.closed().finally(() => {
      this.session = undefined;
      controller.abort(unreachable());
    });
    try {
      this.#closer.signal.throwIfAborted();
      const session = (this.session = { nats, signal: controller.signal });
      this.logger.info({ server: nats.getServer() }, "connected to NATS");
      for (const start of this.#starters) await start(session);
      this.#lastTrouble = undefined;
      onStarted();
      return messageOf((await closed) ?? "the connection was closed");
    } finally {
      await nats.close();
      await closed;
    }
  }
}
