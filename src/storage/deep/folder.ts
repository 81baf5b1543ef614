import { randomUUID } from "node:crypto";
import { link, mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { messageOf, ThawError } from "../../core/errors.ts";
import { mapConcurrently } from "./concurrently.ts";
import { checkKey, missingObject, truncatedObject } from "./objects.ts";
import type { ByteRange, DeepStorage, ReadOptions, StoredObject } from "./types.ts";

/** Files are written here and then given their names, so that none is ever seen half written. */
const STAGING_FOLDER = "tmp";
const STAGED_KEY = new RegExp(`^${STAGING_FOLDER}/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`);
/** A long read is cut into steps, between which it reports progress and notices an abort. */
const READ_STEP_BYTES = 8 * 2 ** 20;
const CONCURRENT_CALLS = 16;

/** Gives `fallback` where `work` fails with the system error `code`. */
async function unless<T, F>(code: string, fallback: F, work: Promise<T>): Promise<T | F> {
  try {
    return await work;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === code) return fallback;
    throw error;
  }
}

async function explained<T>(verb: string, path: string, work: Promise<T>, signal?: AbortSignal): Promise<T> {
  try {
    return await work;
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof ThawError) throw error;
    throw new ThawError("storageFailure", `Cannot ${verb} ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** A new name survives a power cut only once the folder that holds it is flushed. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  await using folder = await open(path, "r");
  await folder.sync();
}

async function makeFolder(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true });
  if (firstMade === undefined) return;
  for (let made = path; made.length >= firstMade.length; made = dirname(made)) await syncFolder(dirname(made));
}

async function readFileRange(path: string, { start, end }: ByteRange, options: ReadOptions): Promise<Uint8Array> {
  options.signal?.throwIfAborted();
  options.onRequest?.();
  await using file = await unless("ENOENT", undefined, open(path, "r"));
  if (file === undefined) throw missingObject(path);
  const bytes = new Uint8Array(end - start);
  for (let filled = 0; filled < bytes.length;) {
    options.signal?.throwIfAborted();
    const step = Math.min(READ_STEP_BYTES, bytes.length - filled);
    const { bytesRead } = await file.read(bytes, filled, step, start + filled);
    if (bytesRead === 0) throw truncatedObject(path, end);
    options.onBytes?.(bytesRead);
    options.onChunk?.(bytes.subarray(filled, filled + bytesRead));
    filled += bytesRead;
  }
  return options.onChunk ? new Uint8Array(0) : bytes;
}

async function writeDurably(path: string, parts: readonly Uint8Array[], signal?: AbortSignal): Promise<void> {
  await using file = await open(path, "wx");
  await writeFile(file, parts, { signal });
  await file.sync();
}

export function openFolder(folder: string): DeepStorage {
  const root = resolve(folder);
  const pathOf = (key: string): string => join(root, checkKey(key));

  /** Writes a staged file, which `install` then names `path`. */
  async function put<T>(
    path: string,
    parts: readonly Uint8Array[],
    install: (staged: string) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const staged = join(root, STAGING_FOLDER, randomUUID());
    await makeFolder(dirname(staged));
    await makeFolder(dirname(path));
    try {
      await writeDurably(staged, parts, signal);
      const result = await install(staged);
      await syncFolder(dirname(path));
      return result;
    } finally {
      await rm(staged, { force: true });
    }
  }

  /** `parent` is empty or ends in a slash. */
  async function keysUnder(parent: string, prefix: string): Promise<string[]> {
    const keys: string[][] = [];
    for (const entry of await unless("ENOENT", [], readdir(join(root, parent), { withFileTypes: true }))) {
      const key = parent + entry.name;
      if (key.startsWith(prefix)) keys.push(entry.isDirectory() ? await keysUnder(`${key}/`, prefix) : [key]);
    }
    return keys.flat();
  }

  async function objectAt(key: string): Promise<StoredObject | undefined> {
    const file = await unless("ENOENT", undefined, stat(join(root, key)));
    return file && { key, bytes: file.size, modifiedAt: Math.floor(file.mtimeMs) };
  }

  async function list(prefix: string, after: string): Promise<StoredObject[]> {
    const keys = await keysUnder(prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix);
    const objects = await mapConcurrently(keys.filter((key) => key > after).sort(), CONCURRENT_CALLS, objectAt);
    return objects.filter((object) => object !== undefined);
  }

  return {
    describe: (key) => join(root, key),
    async readRange(key, range, options = {}) {
      const path = pathOf(key);
      return explained("read", path, readFileRange(path, range, options), options.signal);
    },
    async read(key) {
      const path = pathOf(key);
      return explained("read", path, unless("ENOENT", undefined, readFile(path)));
    },
    async write(key, parts, signal) {
      const path = pathOf(key);
      const replace = (staged: string): Promise<void> => rename(staged, path);
      await explained("write", path, put(path, parts, replace, signal), signal);
    },
    async create(key, bytes) {
      const path = pathOf(key);
      // Unlike a rename, a hard link fails if the name is taken.
      const claim = async (staged: string): Promise<boolean> =>
        (await unless("EEXIST", "taken", link(staged, path))) !== "taken";
      return explained("create", path, put(path, [bytes], claim));
    },
    list: (prefix, after = "") => explained("list", join(root, prefix), list(prefix, after)),
    stat: async (key) => explained("list", pathOf(key), objectAt(key)),
    async delete(keys) {
      await mapConcurrently(keys.map(pathOf), CONCURRENT_CALLS, (path) =>
        explained("delete", path, rm(path, { force: true })),
      );
    },
    now: () => Promise.resolve(Date.now()),
    async listUploads() {
      const staged = await explained("list", join(root, STAGING_FOLDER), list(`${STAGING_FOLDER}/`, ""));
      // The folder may be one that was there before Thaw, with other files in it.
      return staged
        .filter(({ key }) => STAGED_KEY.test(key))
        .map(({ key, modifiedAt }) => ({ key, id: key, startedAt: modifiedAt }));
    },
    abortUpload: ({ key }) => explained("delete", pathOf(key), rm(pathOf(key), { force: true })),
    close() {},
  };
}
