// Druid's segments as the folders of its deep storage show them, for when its metadata store is gone. The folders do not
// say which segments were dropped, or were left by a task that failed, so only an unambiguous history is accepted.
import { resolve } from "node:path";
import { invalidInput } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { findLocalFiles } from "../input/local-files.ts";
import { isS3Url, listS3Objects, parseS3Url } from "../input/s3-objects.ts";
import type { Access } from "../input/splits.ts";
import { parseSegment, type ListedSegment, type LoadSpec } from "./listing.ts";

/** `datasource/start_end/version/partition/`, perhaps a random folder, and then an archive or the files of one. */
const SEGMENT_FILE =
  /(?:^|\/)([^/]+)\/([^/_]+)_([^/_]+)\/([^/]+)\/(\d+)\/(?:[^/]+\/){0,2}(index\.zip|version\.bin|druid\.segment)$/;

function loadSpecOf(location: string): LoadSpec {
  return isS3Url(location) ? { type: "s3_zip", ...parseS3Url(location, "source") } : { type: "local", path: location };
}

async function filesUnder(source: string, access: Access): Promise<string[]> {
  if (!isS3Url(source)) {
    const files = await findLocalFiles(
      { folder: { baseDir: resolve(source), filter: "*" }, files: [] },
      access.allowedPaths,
    );
    return files.map(({ name }) => name.replaceAll("\\", "/"));
  }
  const locations = [parseS3Url(source.replace(/\/?$/, "/"), "source")];
  const objects = await listS3Objects({ locations, isPrefix: true, objectGlob: null, connection: null }, access);
  return objects.map(({ name }) => name);
}

export async function listDeepStorage(source: string, access: Access): Promise<ListedSegment[]> {
  const segments = (await filesUnder(source, access)).flatMap((file) => {
    const [, dataSource, start, end, version, partition, name] = SEGMENT_FILE.exec(file) ?? [];
    if (name === undefined && /\/(index\.zip|version\.bin|druid\.segment)$/.test(file))
      throw invalidInput(`${file} is not in a folder such as DATASOURCE/START_END/VERSION/PARTITION`);
    if (name === undefined) return [];
    const loadSpec = loadSpecOf(name === "index.zip" ? file : file.slice(0, -name.length));
    const shardSpec = { type: "linear", partitionNum: Number(partition) };
    return parseSegment({ dataSource, interval: `${start}/${end}`, version, shardSpec, loadSpec }, file);
  });
  if (segments.length === 0) throw invalidInput(`there is no Druid segment under ${source}`);
  return segments;
}

const ambiguous = (problem: string) =>
  invalidInput(`${problem}, and only Druid's metadata tells which is used; import from a list of the used segments`);

/** The segments are of one datasource. */
export function requireUnambiguous(segments: readonly ListedSegment[]): void {
  for (const [id, copies] of groupBy(segments, (segment) => segment.id))
    if (copies.length > 1) throw ambiguous(`deep storage has ${copies.length} copies of the segment ${id}`);
  let furthest: ListedSegment | undefined;
  for (const segment of segments.toSorted((a, b) => a.interval.start - b.interval.start)) {
    if (furthest && segment.interval.start < furthest.interval.end && segment.version !== furthest.version)
      throw ambiguous(`deep storage has two versions of the same time, ${furthest.id} and ${segment.id}`);
    if (!furthest || segment.interval.end > furthest.interval.end) furthest = segment;
  }
}
