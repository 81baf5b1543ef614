// Asks a Druid coordinator or router for its metadata. Every request is a GET.
import { z } from "zod";
import { invalidInput, messageOf, orFail, ThawError } from "../../core/errors.ts";
import { atField, validate } from "../../core/validation.ts";
import { parseListing, type ListedSegment } from "./listing.ts";

export const isCoordinatorUrl = (source: string): boolean => /^https?:\/\//i.test(source);

export type Coordinator = ReturnType<typeof coordinatorAt>;

/** A user and a password in the URL are sent as basic authentication, and never appear in a message. */
export function coordinatorAt(source: string, signal: AbortSignal) {
  if (!URL.canParse(source)) throw invalidInput("source: is not a valid URL");
  const { origin, pathname, search, hash, username, password } = new URL(source);
  // One of these signs in a password ends the host early, so that the user would be taken for the host.
  if ((pathname + search + hash).includes("@"))
    throw invalidInput("source: in a user or a password, write / as %2F, ? as %3F, # as %23 and @ as %40");
  const credentials = orFail("invalidInput", "source", () => decodeURIComponent(`${username}:${password}`));
  const headers = username ? { authorization: `Basic ${Buffer.from(credentials).toString("base64")}` } : undefined;
  const base = `${origin}${pathname.replace(/\/(druid\/coordinator\/.*|unified-console\.html)?$/, "")}/druid/coordinator/v1`;

  /** `absent` stands for a 404, which is Druid's answer where nothing has been set. */
  async function get(route: string, absent?: unknown): Promise<unknown> {
    const url = `${base}/${route}`;
    const unreachable = (error: unknown): never => {
      throw new ThawError("unavailable", `cannot read ${url}: ${messageOf((error as Error).cause ?? error)}`);
    };
    const response = await fetch(url, { headers, signal }).catch(unreachable);
    const text = await response.text().catch(unreachable);
    if (response.status === 404 && absent !== undefined) return absent;
    if (response.ok) return orFail("invalidInput", `${url} did not give JSON`, (): unknown => JSON.parse(text));
    // A coordinator that is not the leader redirects to the one that is, and credentials do not follow to another host.
    const answering = new URL(response.url).origin;
    const remedy = ![401, 403].includes(response.status)
      ? ""
      : answering === origin
        ? "; put a user who may read it in the URL, as user:password@host"
        : `; it redirects to ${answering}, so import from there`;
    throw invalidInput(`${url} answered with the status ${response.status}${remedy}`);
  }

  const byName = async (route: string) => validate(z.record(z.string(), z.unknown()), await get(route, {}), route);
  return {
    dataSources: async () => validate(z.array(z.string()), await get("metadata/datasources"), "metadata/datasources"),
    async segments(dataSource: string): Promise<ListedSegment[]> {
      const json = await get(`metadata/datasources/${encodeURIComponent(dataSource)}/segments?full`);
      return atField(`the segments of ${JSON.stringify(dataSource)}`, () => parseListing(json, ""));
    },
    rules: () => byName("rules"),
    lookups: () => byName("lookups/config/all"),
  };
}
