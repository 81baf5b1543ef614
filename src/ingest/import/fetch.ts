// Makes the files of a Druid segment readable on this machine. Druid's storage is only read.
import { mkdir, rm, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { invalidInput, ThawError } from "../../core/errors.ts";
import { validate } from "../../core/validation.ts";
import { fileOnDisk, type SegmentFiles } from "../druid/files.ts";
import type { Chunks } from "../input/chunks.ts";
import { expandName, findLocalFiles } from "../input/local-files.ts";
import { listS3Objects } from "../input/s3-objects.ts";
import type { Access } from "../input/splits.ts";
import type { LoadSpec } from "./listing.ts";
import { unzip, type Unzipping } from "./unzip.ts";

/** `folder` is made if it is needed, and removed on closing. `check` throws once the job has stopped. */
type Fetching = Access & { folder: string; memoryBytes: number; check: () => void };

type LocalFile = { name: string; path: string; bytes: number };

function saverFor({ folder, check, onClose }: Fetching): Unzipping["save"] {
  let count = 0;
  async function* checked(chunks: Chunks): Chunks {
    for await (const chunk of chunks) {
      check();
      yield chunk;
    }
  }
  return async (chunks) => {
    if (count === 0) onClose(() => rm(folder, { recursive: true, force: true }));
    const path = join(folder, String(count++));
    await mkdir(folder, { recursive: true });
    await writeFile(path, checked(chunks));
    return { path, bytes: (await stat(path)).size };
  };
}

async function localFiles(spec: LoadSpec, { allowedPaths }: Access): Promise<LocalFile[]> {
  const { path } = validate(z.object({ path: z.string().min(1) }), spec, "loadSpec");
  return findLocalFiles({ folder: null, files: await expandName(path, allowedPaths) }, allowedPaths);
}

const S3_LOCATION = z.object({ bucket: z.string().regex(/^[\w.-]+$/), key: z.string().min(1) });

/** A key that ends with a slash is a folder of files that are not zipped. */
async function bucketFiles(spec: LoadSpec, access: Access, save: Unzipping["save"]): Promise<LocalFile[]> {
  const location = validate(S3_LOCATION, spec, "loadSpec");
  const source = { locations: [location], isPrefix: location.key.endsWith("/"), objectGlob: null, connection: null };
  const files: LocalFile[] = [];
  for (const object of await listS3Objects(source, access))
    files.push({ name: object.name, ...(await save(object.open())) });
  return files;
}

const LOADERS = new Map([
  ["local", localFiles],
  ["s3_zip", bucketFiles],
]);

/** The files last until `fetching` is closed. `bytes` is the segment's size in Druid's storage. */
export async function fetchSegment(
  spec: LoadSpec,
  fetching: Fetching,
): Promise<{ files: SegmentFiles; bytes: number }> {
  const [load, save] = [LOADERS.get(spec.type), saverFor(fetching)];
  if (!load)
    throw new ThawError(
      "unsupported",
      `its loadSpec has the type ${JSON.stringify(spec.type)}, and only local and s3_zip can be read`,
    );
  const stored = await load(spec, fetching, save);
  const [archive, another] = stored.filter(({ name }) => name.endsWith(".zip"));
  const files = new Map(stored.map(({ name, path, bytes }) => [basename(name), fileOnDisk(path, bytes)]));
  if (another || files.size < stored.length)
    throw invalidInput("its loadSpec names a folder that holds more than one segment");
  if (archive) return { files: await unzip(archive.path, { ...fetching, save }), bytes: archive.bytes };
  return { files, bytes: stored.reduce((sum, { bytes }) => sum + bytes, 0) };
}
