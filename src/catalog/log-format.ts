// What the log's objects hold. docs/storage.md specifies the bytes.
import { setImmediate } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { Packr } from "msgpackr";
import { messageOf, ThawError } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import type { StoredEntries } from "../engine/lookup-updates.ts";
import type { StoredSchema } from "./schemas.ts";
import type { SegmentRecord } from "./segments.ts";

/** A segment descriptor as the log stores it, with the segment's id in place of its record. */
export type StoredDescriptor = Interval & { segment: string };

export type DataChange = {
  dataSource: string;
  appendId: string | null;
  /** In an ingestion with an id: a digest of its input and options. */
  input?: string;
  /** The schemas and segments that no earlier entry has. */
  schemas: StoredSchema[];
  segments: SegmentRecord[];
  /** Removals apply first. */
  remove: StoredDescriptor[];
  add: StoredDescriptor[];
} & (
  | { kind: "append" | "replace" | "drop" }
  /** What an automatic compaction replaces is erased without being asked for. */
  | { kind: "compact"; isAutomatic?: true }
  /** An automatic compaction of streamed segments alone. It has no revision. */
  | { kind: "merge" }
  /** `scope` is where the condition was applied, whether or not it matched. */
  | { kind: "delete"; scope: Interval }
  /** A `revert` is the restore of an append or an attach, which has no revision. */
  | { kind: "restore" | "revert"; undoes: number }
  /** `marks` identify the files, and are remembered as append ids are. */
  | { kind: "attach"; marks: string[] }
);

export type VacuumChange = {
  kind: "vacuum";
  /** Null for all of them. */
  dataSource: string | null;
  /** Commits up to this one can no longer be undone. */
  horizon: number;
  /** The objects to erase. Segments with these keys leave the state. */
  keys: string[];
  /** The key lists of the vacuums up to this version expire. */
  forgets: number;
};

/** How far a producer, or a supervisor in one partition, has got in writing to a datasource. */
export type Position = {
  dataSource: string;
  /** `producer:` or `supervisor:`, and then its name. */
  source: string;
  /** Empty for a producer. */
  partition: string;
  /** The sequence numbers or offsets from `first` up to `next` are committed. */
  first: number;
  next: number;
  /** The rows that were ingested, the rows and tombstones that were left out on purpose, and the bad messages. */
  rows: number;
  skipped: number;
  rejected: number;
  /** The CRC-32 of a producer's last request. */
  checksum?: number;
};

/** What one stream adds. Each segment is visible in all of its interval. */
export type StreamAppend = Pick<DataChange, "dataSource" | "schemas" | "segments"> & { positions: Position[] };

export type StreamChange = { kind: "stream"; appends: StreamAppend[] };

/** Each field lists the keys of the items that leave the state's table of that name. */
export type Removals = { [T in keyof Items]?: string[] };

/** Forgets what automatic compactions replaced, once its objects are deleted, and the oldest ids. */
export type EraseChange = { kind: "erase"; removals: Removals };

/** `json` is the text of its spec. `failure` says why it has stopped by itself. */
export type StoredSupervisor = {
  id: string;
  dataSource: string;
  json: string;
  isSuspended: boolean;
  failure: string | null;
};

/** `supervisor` is null to terminate it. `forgets` are the keys of the positions that a reset removes. */
export type SupervisorChange = {
  kind: "supervisor";
  name: string;
  supervisor: StoredSupervisor | null;
  positions: Position[];
  forgets: string[];
};

/** `json` is the text of a datasource's automatic compaction config, or null to remove it. */
export type AutoCompactionChange = { kind: "autoCompaction"; dataSource: string; json: string | null };

/** An automatic compaction, with the ids of the segments that it replaced. It stays in the state until they are erased. */
export type Replacement = { version: number; dataSource: string; isStreamed: boolean; segments: string[] };

/** `json` is the text of a list of rules. */
export type StoredRules = { dataSource: string; json: string };

/** One version of a lookup. Its entries are in the object `key`, and `digest` is that object's SHA-256. */
export type LookupRecord = {
  name: string;
  key: string;
  entries: number;
  bytes: number;
  digest: string;
  /** As Druid's routes gave them. */
  version: string | null;
  tiers: string[];
};

/** `remove` lists the keys of the records that go out of use. */
export type LookupsChange = { kind: "lookups"; set: LookupRecord[]; remove: string[] };

/** A record stays after its removal, until a vacuum erases its object. */
export type LookupHistory = { record: LookupRecord; removedIn: number | null };

/** Entry 0, and no other, is a `create`. */
export type Change =
  | { kind: "create"; storeId: string }
  | DataChange
  | VacuumChange
  | LookupsChange
  | ({ kind: "rules" } & StoredRules)
  | StreamChange
  | EraseChange
  | SupervisorChange
  | AutoCompactionChange;

/** The kinds that streams commit by the thousand. A reader of the log's history skips them. */
export const isRoutine = ({ kind }: Pick<Change, "kind">): boolean =>
  kind === "stream" || kind === "merge" || kind === "erase";

export type Entry = Change & {
  version: number;
  /** Random, so that a writer can recognise its own entry. */
  id: string;
  /** The id of the entry before; null for the first. */
  parent: string | null;
  /** In a routine entry: the version of the last entry that is not routine. */
  skipsTo?: number;
};

export type DataEntry = Entry & DataChange;

/** A part of a segment, with the versions that showed it and, unless it is still visible, hid it. */
export type VisibilitySpan = Interval & { addedIn: number; removedIn: number | null };

export type SegmentHistory = { dataSource: string; record: SegmentRecord; spans: VisibilitySpan[] };

export type AppendRecord = { dataSource: string; appendId: string; version: number };

/** A commit that hid or restored rows. It can be undone until a vacuum's horizon reaches it. */
export type Revision = {
  version: number;
  kind: Exclude<DataChange["kind"], "append" | "attach" | "revert" | "merge">;
  dataSource: string;
  /** The intervals in which the commit has not been undone. For a delete, its scope. */
  intervals: Interval[];
  /** The commit that a restore undid. */
  undoes: number | null;
};

/** The objects that a vacuum erased. Null means that its list, and all earlier ones, have expired. */
export type Erasure = { version: number; horizon: number; keys: string[] | null };

/** The last entry that a state includes. */
export type Head = { storeId: string; version: number; entryId: string; skipsTo?: number };

/** Everything that the entries up to `head` add up to. Segments are in commit order. */
export type Checkpoint = { head: Head } & { [T in keyof Items]: Items[T][] };

/** What each of a state's tables holds. */
export type Items = {
  schemas: StoredSchema;
  segments: SegmentHistory;
  appends: AppendRecord;
  revisions: Revision;
  erasures: Erasure;
  rules: StoredRules;
  lookups: LookupHistory;
  /** `version` is that of the item's last change. */
  positions: Position & { version: number };
  supervisors: StoredSupervisor & { version: number };
  autoCompactions: { dataSource: string; json: string };
  replacements: Replacement;
};

type Contents = { entry: Entry; checkpoint: Checkpoint; head: Head; lookup: StoredEntries };

const MAGIC: Record<keyof Contents, string> = { entry: "THWL", checkpoint: "THWC", head: "THWH", lookup: "THWK" };
const FORMAT_VERSION = 1;
/** A release without these tables must not start from a checkpoint that uses one, since its own would then lose it. */
const LATER_TABLES = ["lookups", "positions", "supervisors", "autoCompactions", "replacements"];
const FORMAT_WITH_LATER_TABLES = 2;
const CHECKSUM_AT = 4;
const FORMAT_AT = 8;
const PAYLOAD_AT = 12;
const MAP_32 = 0xdf;
const ARRAY_32 = 0xdd;
/** Packing this many of a checkpoint's items takes a few milliseconds. */
const ITEMS_PER_PART = 500;
const LARGE_PART_BYTES = 16 << 10;

const packr = new Packr({ useRecords: false, mapsAsObjects: true, int64AsType: "number" });

export const damagedLog = (location: string, problem: string): ThawError =>
  new ThawError("damagedData", `The commit log is damaged: ${location} ${problem}`);

export const newerLog = (location: string, feature: string): ThawError =>
  new ThawError("unsupported", `${location} has ${feature}, which this release cannot read; upgrade Thaw`);

function littleEndian(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

/** The bytes before the payload. `checksum` is of the format version and the payload. */
function preambleOf(type: keyof Contents, format: number, checksum: number): Buffer {
  return Buffer.concat([Buffer.from(MAGIC[type], "latin1"), littleEndian(checksum), littleEndian(format)]);
}

export function encodeLogObject<K extends Exclude<keyof Contents, "checkpoint">>(
  type: K,
  content: Contents[K],
): Uint8Array {
  const payload = packr.pack(content);
  const checksum = crc32(payload, crc32(littleEndian(FORMAT_VERSION)));
  return Buffer.concat([preambleOf(type, FORMAT_VERSION, checksum), payload]);
}

/** MessagePack's start of a map or an array: a marker, and the number of members in 32 bits, big-endian. */
const collectionStart = (marker: number, members: number): Buffer =>
  Buffer.concat([Buffer.of(marker), littleEndian(members).reverse()]);

/** A checkpoint's MessagePack map, a few items at a time. */
function* checkpointParts(head: Head, tables: [name: string, items: unknown[]][]): Generator<Buffer> {
  yield Buffer.concat([collectionStart(MAP_32, 1 + tables.length), packr.pack("head"), packr.pack(head)]);
  for (const [name, items] of tables) {
    yield Buffer.concat([packr.pack(name), collectionStart(ARRAY_32, items.length)]);
    for (let at = 0; at < items.length; at += ITEMS_PER_PART) {
      const some = items.slice(at, at + ITEMS_PER_PART);
      // The items go without the start of their own array, which is one byte for up to 15 members and otherwise three.
      yield packr.pack(some).subarray(some.length <= 15 ? 1 : 3);
    }
  }
}

/** Gives the object in parts. A large checkpoint takes seconds, so the event loop gets a turn after each large part. */
export async function encodeCheckpoint({ head, ...all }: Checkpoint): Promise<Uint8Array[]> {
  // The later tables are left out when empty, so that a store which uses none of them stays in the first format.
  const tables = Object.entries(all).filter(([name, items]) => items.length > 0 || !LATER_TABLES.includes(name));
  const isLater = tables.some(([name]) => LATER_TABLES.includes(name)) || head.skipsTo !== undefined;
  const format = isLater ? FORMAT_WITH_LATER_TABLES : FORMAT_VERSION;
  const parts: Buffer[] = [];
  let checksum = crc32(littleEndian(format));
  for (const part of checkpointParts(head, tables)) {
    parts.push(part);
    checksum = crc32(part, checksum);
    if (part.length >= LARGE_PART_BYTES) await setImmediate();
  }
  return [preambleOf("checkpoint", format, checksum), ...parts];
}

export function decodeLogObject<K extends keyof Contents>(type: K, stored: Uint8Array, location: string): Contents[K] {
  const bytes = Buffer.from(stored.buffer, stored.byteOffset, stored.length);
  if (bytes.length <= PAYLOAD_AT || bytes.toString("latin1", 0, CHECKSUM_AT) !== MAGIC[type]) {
    throw damagedLog(location, `is not a log ${type}`);
  }
  if (bytes.readUInt32LE(CHECKSUM_AT) !== crc32(bytes.subarray(FORMAT_AT))) {
    throw damagedLog(location, "fails its checksum");
  }
  const format = bytes.readUInt32LE(FORMAT_AT);
  if (format !== FORMAT_VERSION && (format !== FORMAT_WITH_LATER_TABLES || type !== "checkpoint"))
    throw newerLog(location, `format version ${format}`);
  try {
    return packr.unpack(bytes.subarray(PAYLOAD_AT)) as Contents[K];
  } catch (error) {
    throw damagedLog(location, `cannot be decoded: ${messageOf(error)}`);
  }
}
