import { availableParallelism, totalmem, homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { averageLength, parsePeriod } from "../core/time/period.ts";
import { SECRET_HASH } from "./secret-hash.ts";

/** NaN for text that is not a size. */
function parseSize(text: string): number {
  const [, amount, prefix = " ", binary] =
    /^(-?\d+(?:\.\d+)?) ?(?:([kmgt])(i)?b|b)?$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** " kmgt".indexOf(prefix));
}

const NOT_A_SIZE = "expected a number of bytes, or a size such as 64MiB";
const size = z
  .union([z.number(), z.string().transform(parseSize)], NOT_A_SIZE)
  .refine(Number.isSafeInteger, NOT_A_SIZE);

const sizeOfAtLeast = (least: string) => size.refine((bytes) => bytes >= parseSize(least), `must be at least ${least}`);

function integer(min: number, max: number) {
  const problem = `expected a whole number from ${min} to ${max}`;
  return z.int(problem).min(min, problem).max(max, problem);
}

/** The longest delay that `setTimeout` takes. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

const text = z.string().min(1, "must not be empty");
const threads = integer(1, 1024);
const milliseconds = integer(0, MAX_TIMER_MS);
const listOf = (item: z.ZodType<string, string>) =>
  z
    .union([z.array(z.string()), z.string().transform((only) => [only])], "expected a list of strings")
    .pipe(z.array(item));

/** It ends in a slash, so that allowing `s3://logs` does not allow `s3://logs-private`. */
const bucketPrefix = text
  .regex(/^(s3:\/\/)?[\w.-]+(\/|$)/, "expected s3://bucket or s3://bucket/prefix")
  .transform((url) => `s3://${url.replace(/^s3:\/\//, "").replace(/\/?$/, "/")}`);

function isPeriod(given: string): boolean {
  try {
    return averageLength(parsePeriod(given)) >= 0;
  } catch {
    return false;
  }
}

const period = text.refine(isPeriod, "expected an ISO 8601 period such as P7D");

/** A comma or a missing space in YAML makes a secret part of a key, so an unknown key is not quoted. */
const objectWithSecret = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: ({ code }) => (code === "unrecognized_keys" ? `the keys are ${Object.keys(shape).join(", ")}` : undefined),
  });

const secretHash = text.regex(SECRET_HASH, "expected what `thaw hash-secret` prints");

const user = objectWithSecret({
  name: text.regex(/^[^:]*$/, "must not hold a colon"),
  password: text.optional(),
  passwordHash: secretHash.optional(),
  token: text.regex(/^[!-~]*$/, "must be printable ASCII without spaces").optional(),
  tokenHash: secretHash.optional(),
  role: z.enum(["read-only", "read-write"]).default("read-only"),
}).refine(
  ({ password, passwordHash, token, tokenHash }) =>
    [password, passwordHash, token, tokenHash].filter(Boolean).length === 1,
  "needs either a password or a token: one of password, passwordHash, token and tokenHash",
);

export type User = z.output<typeof user>;

/** A name may have several entries, which is how a secret is replaced without a gap. */
const users = z.array(user, "expected a list of users").refine((all) => {
  const credentials = all.map(
    ({ name, password, passwordHash, token, tokenHash }) =>
      token ?? tokenHash ?? `${name}: ${password ?? passwordHash}`,
  );
  return new Set(credentials).size === all.length;
}, "two entries have the same credentials");

const addressRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], "expected an IP address or a CIDR range");

const natsUrl = text
  .refine((url) => !url.includes("@"), "credentials go in cluster.credentials, not in the URL")
  .regex(/^(nats|tls):\/\/[^\s/]+\/?$/, "expected nats://host:port or tls://host:port")
  .refine((url) => URL.canParse(url), "expected nats://host:port or tls://host:port");

/** NATS's own tools take several servers as one text with commas. */
const natsUrls = z
  .union([z.array(z.string()), z.string().transform((urls) => urls.split(/\s*,\s*/))], "expected a URL or a list")
  .pipe(z.array(natsUrl).min(1, "must not be empty"));

function resolvePath(baseDir: string, path: string): string {
  if (path.startsWith("file:///")) return fileURLToPath(path);
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : resolve(baseDir, path);
}

/** Every setting, with its default. Relative paths resolve against `baseDir`. */
export function settingSchemas(baseDir: string) {
  const path = text.transform((given) => resolvePath(baseDir, given));
  return {
    "server.host": text.default("127.0.0.1"),
    "server.port": integer(0, 65535).default(8888),
    "server.users": users.default([]),
    "server.tls": z.strictObject({ certFile: path, keyFile: path }).optional(),
    "server.allowUnauthenticated": z.boolean().default(false),
    "server.allowedHosts": listOf(text.toLowerCase()).default([]),
    "server.trustedProxies": listOf(addressRange).default([]),
    "server.drainMs": milliseconds.default(20_000),
    dataDir: path.prefault(".thaw"),
    "deepStorage.url": text
      .regex(/^(s3:\/\/[^/]|file:\/\/\/|(?![a-z0-9]{2,}:\/))/i, "expected s3://bucket/prefix or a folder")
      .transform((url) => (/^s3:\/\//i.test(url) ? `s3${url.slice(2)}` : resolvePath(baseDir, url)))
      .optional(),
    "deepStorage.endpoint": z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" }).optional(),
    "deepStorage.region": text.optional(),
    "deepStorage.forcePathStyle": z.boolean().optional(),
    "deepStorage.credentials": objectWithSecret({ accessKeyId: text, secretAccessKey: text }).optional(),
    "deepStorage.refreshMs": milliseconds.optional(),
    "deepStorage.retry": z
      .strictObject({
        attempts: integer(1, 100),
        firstDelayMs: milliseconds,
        stallMs: integer(1, MAX_TIMER_MS),
        throttledMs: milliseconds,
      })
      .partial()
      .optional(),
    "storage.virtualStorageCoalesceGapBytes": size.prefault("1MiB"),
    "storage.virtualStorageMaxFetchRunBytes": size.prefault("64MiB"),
    "cache.dir": path.optional(),
    "cache.maxBytes": size.refine((bytes) => bytes > 0, "must be above zero").prefault("10GiB"),
    "download.threads": threads.default(2),
    "download.concurrency": integer(1, 4096).default(64),
    "download.hedgeAfterMs": milliseconds.default(500),
    "processing.threads": threads.default(availableParallelism()),
    // Addresses in the arena must fit a signed 32-bit integer.
    "processing.arenaBytes": sizeOfAtLeast("1MiB")
      .refine((bytes) => bytes <= parseSize("2047MiB"), "must be at most 2047MiB")
      .prefault("1GiB"),
    "processing.maxTotalMemory": sizeOfAtLeast("1KiB").optional(),
    "processing.maxQueryMemory": sizeOfAtLeast("1KiB").optional(),
    "ingest.threads": threads.default(availableParallelism()),
    "ingest.allowedPaths": listOf(path).default([]),
    "ingest.allowedBuckets": listOf(bucketPrefix).default([]),
    "maintenance.gracePeriod": period.default("P7D"),
    "maintenance.retentionEveryMs": milliseconds.default(600_000),
    "maintenance.autoCompact": z.boolean().default(true),
    "maintenance.vacuumEveryMs": milliseconds.default(0),
    "stream.commitMs": milliseconds.default(500),
    "stream.maxPendingBytes": sizeOfAtLeast("1KiB").prefault("256MiB"),
    "stream.quietMs": milliseconds.default(60_000),
    "stream.gracePeriod": period.default("PT1H"),
    "stream.runSupervisors": z.boolean().default(true),
    "stream.lagEveryMs": integer(50, 3_600_000).default(5000),
    "query.timeout": milliseconds.default(300_000),
    "query.maxTimeout": milliseconds.optional(),
    "query.maxPriority": z.int().default(0),
    "query.maxRunning": integer(1, 100_000).default(32),
    "query.maxQueued": integer(0, 100_000).default(1000),
    "cluster.nats": natsUrls.optional(),
    "cluster.credentials": z
      .union(
        [
          objectWithSecret({ user: text, password: text }),
          objectWithSecret({ token: text }),
          z.strictObject({ file: path }),
        ],
        { error: "expected { user, password }, { token } or { file }" },
      )
      .optional(),
    "cluster.tls": z
      .strictObject({ caFile: path, certFile: path, keyFile: path })
      .partial()
      .refine(({ certFile, keyFile }) => !certFile === !keyFile, "needs both certFile and keyFile, or neither")
      .optional(),
    "cluster.name": text.optional(),
    "cluster.replicas": integer(1, 5).default(3),
    "cluster.timeoutMs": integer(500, 600_000).default(5000),
    "log.level": z.enum(["silent", "error", "warn", "info", "debug"]).optional(),
    engines: z.record(text, path).default({}),
  };
}

type Schemas = ReturnType<typeof settingSchemas>;
export type SettingKey = keyof Schemas;

export const SETTING_KEYS = Object.keys(settingSchemas(".")) as SettingKey[];

/** The effective settings, validated and with absolute paths. */
export type Config = { readonly [K in SettingKey]: z.output<Schemas[K]> };

/** Under the configured dataDir even when another process owns that, so that both see the same data. */
export const deepStorageUrlOf = (config: Config): string =>
  config["deepStorage.url"] ?? join(config.dataDir, "deep-storage");

export const fetchSettingsOf = (config: Config) => ({
  virtualStorageCoalesceGapBytes: config["storage.virtualStorageCoalesceGapBytes"],
  virtualStorageMaxFetchRunBytes: config["storage.virtualStorageMaxFetchRunBytes"],
});

export const cacheDirOf = (config: Config): string => config["cache.dir"] ?? join(config.dataDir, "cache");

/** Each look costs a request, which S3 charges for. */
const REFRESH_MS = { s3: 5000, folder: 1000 };

export const refreshMsOf = (config: Config): number =>
  config["deepStorage.refreshMs"] ?? REFRESH_MS[config["deepStorage.url"]?.startsWith("s3://") ? "s3" : "folder"];

/** A quarter of the machine's or the container's memory leaves room for the page cache, ingestion and the heaps. */
export const maxTotalMemoryOf = (config: Config): number =>
  config["processing.maxTotalMemory"] ??
  Math.max(
    Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 4),
    config["processing.maxQueryMemory"] ?? 0,
  );

export const maxQueryMemoryOf = (config: Config): number =>
  Math.min(
    config["processing.maxQueryMemory"] ?? config["processing.threads"] * parseSize("1536MiB"),
    maxTotalMemoryOf(config),
  );

export const maxTimeoutOf = (config: Config): number => config["query.maxTimeout"] ?? config["query.timeout"];

type SectionOf<K> = K extends `${infer Section}.${string}` ? Section : never;

/** Settings as a user writes them: nested, and all optional. */
export type ThawConfig = {
  [K in Exclude<SettingKey, `${string}.${string}`>]?: z.input<Schemas[K]>;
} & {
  [S in SectionOf<SettingKey>]?: {
    [K in SettingKey as K extends `${S}.${infer Name}` ? Name : never]?: z.input<Schemas[K]>;
  };
};
