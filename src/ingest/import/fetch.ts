// Puts the files of a Druid segment on local disk, unless they are there already. Druid's storage is only read.
import { createWriteStream } from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import { openPromise } from "yauzl";
import { z } from "zod";
import { messageOf, ThawError } from "../../core/errors.ts";
import { validate } from "../../core/validation.ts";
import { damaged } from "../druid/bytes.ts";
import type { DiskFiles } from "../druid/disk-files.ts";
import type { Chunks } from "../input/chunks.ts";
import { expandName, findLocalFiles } from "../input/local-files.ts";
import { listS3Objects } from "../input/s3-objects.ts";
import type { Access } from "../input/splits.ts";
import type { LoadSpec } from "./listing.ts";

/** `check` throws once the job has stopped. */
export type Fetching = Access & { folder: string; check: () => void };

/** A segment has a few. Files are saved under numbers, so no name in an archive can reach outside the folder. */
const MAX_FILES = 1000;

async function save(chunks: Chunks, path: string, { check }: Fetching): Promise<{ bytes: number; crc: number }> {
  let [bytes, crc] = [0, 0];
  async function* measured(): Chunks {
    for await (const chunk of chunks) {
      check();
      [bytes, crc] = [bytes + chunk.length, crc32(chunk, crc)];
      yield chunk;
    }
  }
  await pipeline(measured, createWriteStream(path, { highWaterMark: 1 << 20 }));
  return { bytes, crc };
}

async function unzip(archive: string, fetching: Fetching): Promise<DiskFiles> {
  const files: DiskFiles = new Map();
  const zip = await openPromise(archive);
  if (zip.entryCount > MAX_FILES) zip.close();
  if (zip.entryCount > MAX_FILES) throw damaged(`its archive has ${zip.entryCount} files`);
  for await (const entry of zip.eachEntry()) {
    const path = join(fetching.folder, `unzipped-${zip.entriesRead}`);
    const { bytes, crc } = await save(await zip.openReadStreamPromise(entry), path, fetching);
    if (crc !== entry.crc32) throw damaged(`${entry.fileName} fails its checksum`);
    files.set(basename(entry.fileName), { path, bytes });
  }
  return files;
}

async function localFiles(spec: LoadSpec, { allowedPaths }: Fetching): Promise<DiskFiles> {
  const { path } = validate(z.object({ path: z.string().min(1) }), spec, "loadSpec");
  const found = await findLocalFiles({ folder: null, files: await expandName(path, allowedPaths) }, allowedPaths);
  return new Map(found.map((file) => [basename(file.name), file]));
}

/** A key that ends with a slash is a folder of files that are not zipped. */
async function bucketFiles(spec: LoadSpec, fetching: Fetching): Promise<DiskFiles> {
  const location = validate(
    z.object({ bucket: z.string().regex(/^[\w.-]+$/), key: z.string().min(1) }),
    spec,
    "loadSpec",
  );
  const source = { locations: [location], isPrefix: location.key.endsWith("/"), objectGlob: null, connection: null };
  const files: DiskFiles = new Map();
  for (const [index, object] of (await listS3Objects(source, fetching)).entries()) {
    const path = join(fetching.folder, `fetched-${index}`);
    files.set(basename(object.name), { path, bytes: (await save(object.open(), path, fetching)).bytes });
  }
  return files;
}

const LOADERS = new Map([
  ["local", localFiles],
  ["s3_zip", bucketFiles],
]);

/** What the disk or the bucket refuses has a code. The rest is what the zip library finds wrong with an archive. */
function asArchiveError(error: unknown): never {
  const { code } = error as { code?: string };
  throw error instanceof ThawError || (code && !code.startsWith("Z_"))
    ? error
    : damaged(`its archive: ${messageOf(error)}`);
}

/** `bytes` is the segment's size in Druid's storage. */
export async function fetchSegment(spec: LoadSpec, fetching: Fetching): Promise<{ files: DiskFiles; bytes: number }> {
  const load = LOADERS.get(spec.type);
  if (!load)
    throw new ThawError(
      "unsupported",
      `its loadSpec has the type ${JSON.stringify(spec.type)}, and only local and s3_zip can be read`,
    );
  const stored = await load(spec, fetching);
  const archive = [...stored].find(([name]) => name.endsWith(".zip"))?.[1];
  if (archive) return { files: await unzip(archive.path, fetching).catch(asArchiveError), bytes: archive.bytes };
  return { files: stored, bytes: [...stored.values()].reduce((sum, { bytes }) => sum + bytes, 0) };
}
