// Who is calling, and whether their role lets them.
import { createHash, timingSafeEqual } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { LRUCache } from "lru-cache";
import { matchesHash } from "../config/secret-hash.ts";
import { maxTimeoutOf, type Config, type User } from "../config/settings.ts";
import { ThawError } from "../core/errors.ts";
import type { QueryOptions } from "../jobs/query.ts";

// Finds the user behind an Authorization header, and slows down guessing.
//
// Credentials that are not yet known to be right wait in a queue for their address and user name, and a wrong guess
// holds that queue for a while. Nothing is shared between queues, so a guesser delays no other address or user.

/** Counted from the start of a check, and longer than hashing takes, so that timing does not tell which names exist. */
const WRONG_GUESS_MS = 500;
const MAX_QUEUED_GUESSES = 8;
const REMEMBERED_LOGINS = 10_000;

/** A token comes without a name. */
type Credentials = { name: string | null; secret: string };

/** Digests have one length, so comparing them tells nothing of a secret's. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** A malformed header gives an empty secret, which no user has. */
function parseCredentials(header: string): Credentials {
  const [, scheme = "", value = ""] = /^(basic|bearer) +(\S+)$/i.exec(header) ?? [];
  if (scheme.toLowerCase() !== "basic") return { name: null, secret: value };
  const [name, ...rest] = Buffer.from(value, "base64").toString().split(":");
  return { name: name!, secret: rest.join(":") };
}

async function isUser(user: User, { name, secret }: Credentials): Promise<boolean> {
  if (name !== null && name !== user.name) return false;
  const [plain, hash] = name === null ? [user.token, user.tokenHash] : [user.password, user.passwordHash];
  if (hash !== undefined) return matchesHash(secret, hash);
  return plain !== undefined && timingSafeEqual(digest(secret), digest(plain));
}

export class Authenticator {
  readonly users: readonly User[];
  /** Verified credentials, keyed by address too: otherwise a guesser could spot a right guess by its quick answer. */
  readonly #logins = new LRUCache<string, User>({ max: REMEMBERED_LOGINS });
  /** Each queue's checks, in order of arrival. Requests with the same credentials share one. */
  readonly #queues = new Map<string, Map<string, Promise<User | undefined>>>();

  constructor(users: readonly User[]) {
    this.users = users;
  }

  /** Undefined for wrong credentials. Throws if too many guesses are waiting already. */
  async authenticate(header: string, address: string): Promise<User | undefined> {
    const login = digest(`${address} ${header}`).toString("base64");
    const known = this.#logins.get(login);
    if (known) return known;

    const credentials = parseCredentials(header);
    const queueKey = JSON.stringify([address, credentials.name]);
    const queue = this.#queues.get(queueKey) ?? new Map<string, Promise<User | undefined>>();
    if (queue.has(login)) return queue.get(login);
    if (queue.size >= MAX_QUEUED_GUESSES)
      throw new ThawError("capacityExceeded", "too many wrong credentials came from this address; try again later");
    const checked = Promise.allSettled(queue.values())
      .then(() => this.#check(credentials, login))
      .finally(() => {
        queue.delete(login);
        if (queue.size === 0) this.#queues.delete(queueKey);
      });
    this.#queues.set(queueKey, queue.set(login, checked));
    return checked;
  }

  async #check(credentials: Credentials, login: string): Promise<User | undefined> {
    const penalty = sleep(WRONG_GUESS_MS, undefined, { ref: false });
    for (const user of this.users) {
      if (!(await isUser(user, credentials))) continue;
      this.#logins.set(login, user);
      return user;
    }
    return penalty;
  }
}

/** What a route asks of its caller: nothing, any role, or the read-write role. */
export type Access = "open" | "read" | "write";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    /** Null on an open route, and when no users are configured. */
    user: User | null;
  }
}

/** The options of a route that changes nothing although its method is not GET, such as a query's. */
export const READS = { config: { access: "read" } } as const;

/** The options of a GET route that read-only users may not call. */
export const WRITERS_ONLY = { config: { access: "write" } } as const;

export const OPEN = { config: { access: "open" } } as const;

/** A route that says nothing needs the read-write role unless it is a GET, so that a new one is never left open. */
export const accessOf = ({ routeOptions, method, is404 }: FastifyRequest): Access =>
  routeOptions.config.access ?? (is404 || method === "GET" || method === "HEAD" ? "read" : "write");

/** The name of a caller who may see and cancel only their own work. Undefined for one who may see everyone's. */
export const restrictedTo = ({ user }: FastifyRequest): string | undefined =>
  user?.role === "read-only" ? user.name : undefined;

export function queryOptionsFor(request: FastifyRequest, config: Config): QueryOptions {
  const limits = { maxPriority: config["query.maxPriority"], maxTimeout: maxTimeoutOf(config) };
  return { user: request.user?.name, ...(restrictedTo(request) === undefined ? { reads: "allowed" } : { limits }) };
}

/** Sets `request.user`, or throws. */
export async function authorize(
  request: FastifyRequest,
  reply: FastifyReply,
  authenticator: Authenticator,
): Promise<void> {
  const { users } = authenticator;
  const access = accessOf(request);
  if (users.length === 0 || access === "open") return;
  const header = request.headers.authorization;
  const user = header === undefined ? undefined : await authenticator.authenticate(header, request.ip);
  if (!user) {
    const hasPasswords = users.some(({ password, passwordHash }) => password ?? passwordHash);
    // A Basic challenge would make a browser open its own dialog over the console's form.
    const isBasic = hasPasswords && request.headers["x-requested-with"] !== "ThawConsole";
    reply.header("WWW-Authenticate", isBasic ? 'Basic realm="Thaw", charset="UTF-8"' : 'Bearer realm="Thaw"');
    const problem = header === undefined ? "this daemon needs a password or a token" : "the credentials are wrong";
    throw new ThawError("unauthorized", problem);
  }
  request.user = user;
  if (access === "write" && user.role !== "read-write")
    throw new ThawError("forbidden", `the user ${JSON.stringify(user.name)} is read-only`);
}
