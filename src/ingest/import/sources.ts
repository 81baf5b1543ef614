// Where an import learns of Druid's segments: a coordinator, a file that lists them, or deep storage itself.
import { text } from "node:stream/consumers";
import { invalidInput, orFail, ThawError } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { atField } from "../../core/validation.ts";
import { withInputName } from "../input/formats.ts";
import { expandName, findLocalFiles } from "../input/local-files.ts";
import { isS3Url, listS3Objects, parseS3Url } from "../input/s3-objects.ts";
import { fileInput } from "../input/sources.ts";
import { textOf, type Access, type Input } from "../input/splits.ts";
import { coordinatorAt, isCoordinatorUrl, type Coordinator } from "./coordinator.ts";
import { listDeepStorage } from "./deep-listing.ts";
import { parseListing, type ListedSegment } from "./listing.ts";

export type DruidSource = {
  dataSources(): Promise<string[]>;
  segments(dataSource: string): Promise<ListedSegment[]>;
} & Partial<Pick<Coordinator, "rules" | "lookups">>;

function sourceOf(segments: ListedSegment[]): DruidSource {
  const byDataSource = groupBy(segments, ({ dataSource }) => dataSource);
  return { dataSources: async () => [...byDataSource.keys()], segments: async (name) => byDataSource.get(name)! };
}

async function listingFile(source: string, access: Access): Promise<Input> {
  const needsFlag = invalidInput(
    `${source} is not a file that lists segments. Druid's deep storage also holds segments that were dropped, so ` +
      "importing from it alone needs fromDeepStorage",
  );
  if (isS3Url(source)) {
    const locations = [parseS3Url(source, "source")];
    const inputs = await listS3Objects({ locations, isPrefix: true, objectGlob: null, connection: null }, access);
    return inputs.find(({ name }) => name === source) ?? Promise.reject(needsFlag);
  }
  const names = await expandName(source, access.allowedPaths);
  if (names[0] !== source) throw needsFlag;
  return fileInput((await findLocalFiles({ folder: null, files: names }, access.allowedPaths))[0]!);
}

async function readListing(source: string, access: Access, signal: AbortSignal): Promise<ListedSegment[]> {
  const input = await listingFile(source, access);
  const json = await text(textOf(input, "auto", { signal, splitBytes: 0, onRead() {} })).catch((error: unknown) => {
    throw withInputName(input, error);
  });
  const listing = orFail("invalidInput", `${source} is not JSON`, (): unknown => JSON.parse(json));
  return atField(source, () => parseListing(listing, ""));
}

type Request = { source: string | unknown[]; fromDeepStorage: boolean };

export async function openSource(
  { source, fromDeepStorage }: Request,
  access: Access,
  signal: AbortSignal,
): Promise<DruidSource> {
  if (typeof source !== "string") return sourceOf(parseListing(source, "source"));
  if (!isCoordinatorUrl(source))
    return sourceOf(await (fromDeepStorage ? listDeepStorage(source, access) : readListing(source, access, signal)));
  if (access.allowedPaths !== null)
    throw new ThawError(
      "forbidden",
      "a task sent over HTTP cannot name a host; give it a list of the segments, or run thaw import without --url",
    );
  return coordinatorAt(source, signal);
}
