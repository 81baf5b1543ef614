// This node's id, and the scope and protocol that decide which nodes form a cluster with it.
import { createHash, randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { serialize } from "node:v8";
import { statEntries } from "../catalog/log.ts";
import { packageVersion } from "../core/package-files.ts";
import type { Services } from "../node/services.ts";
import { withStorage } from "../storage/deep/index.ts";

export const randomName = (): string => randomBytes(8).toString("hex");

export const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 32);

/** The node's id is stored beside the cache, so that after a restart the node owns the same segments. */
export async function nodeIdOf({ ownsDataDir }: Services, dataDir: string): Promise<string> {
  if (!ownsDataDir) return randomName();
  const file = join(dataDir, "node-id");
  const kept = (await readFile(file, "utf8").catch(() => "")).trim();
  if (kept !== "") return kept;
  const id = randomName();
  await writeFile(file, `${id}\n`);
  return id;
}

/**
 * Nodes meet only if they have the same scope. A copy of a store has the original's id, and may have its URL too. The
 * endpoint tells most copies apart, and the time at which the store received the log's first entry tells apart those
 * behind one address, such as `localhost`. `clusterName` stands in for endpoints that all lead to one store.
 */
export async function scopeOf({ catalog, deepStorage }: Services, clusterName: string | undefined): Promise<string> {
  const [first] = await withStorage(deepStorage, (storage) => statEntries(storage, [0]));
  const place = [clusterName ?? deepStorage.endpoint ?? "", deepStorage.url].map((part) => part.replace(/\/+$/, ""));
  const createdAt = Math.floor((first?.modifiedAt ?? 0) / 1000);
  return digestOf(JSON.stringify([catalog.storeId, ...place, createdAt])).slice(0, 16);
}

/** Shards carry parsed queries and aggregators' states, which any release may change, in a format of V8's own. */
export const protocolName = (): string => `${packageVersion()} ${serialize(null)[1]}`;
