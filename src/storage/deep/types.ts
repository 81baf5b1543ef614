export type RetryPolicy = {
  /** Tries of one request, the first included. */
  attempts: number;
  /** The pause after the first failure. It doubles with each further one. */
  firstDelayMs: number;
  /** A request that makes no progress for this long is abandoned and tried again. */
  stallMs: number;
  /** A request that the store throttles is tried for this long, even after `attempts` tries. */
  throttledMs: number;
};

export type DeepStorageConfig = {
  /** `s3://bucket/prefix`, or the absolute path of a folder. */
  url: string;
  endpoint?: string;
  region?: string;
  /** On by default when there is an endpoint. */
  forcePathStyle?: boolean;
  /** Without these, the AWS SDK's usual chain supplies them. They are read again when the store refuses them. */
  credentials?: { accessKeyId: string; secretAccessKey: string };
  retry?: Partial<RetryPolicy>;
  /** The least time without progress after which a range read from S3 is sent a second time. Off if absent or zero. */
  hedgeAfterMs?: number;
};

/** Half-open: `end` is the first byte left out. */
export type ByteRange = { start: number; end: number };

export type ReadOptions = {
  signal?: AbortSignal;
  /** Called for each request sent, retries included. */
  onRequest?: () => void;
  /** Called as bytes arrive, with their number. */
  onBytes?: (count: number) => void;
  /** Takes the bytes as they arrive, in order and each once, and may keep them. The result is then empty. */
  onChunk?: (chunk: Uint8Array) => void;
};

/** `modifiedAt` is in milliseconds since the epoch, by the store's clock. */
export type StoredObject = { key: string; bytes: number; modifiedAt: number };

/** One version of an object. */
export type InputObject = { key: string; bytes: number; etag?: string };

/** A multipart upload or, in a folder, a staged file. `startedAt` is by the store's clock. */
export type UnfinishedUpload = { key: string; id: string; startedAt: number };

/**
 * Immutable objects under `/`-separated keys. An object appears whole or not at all, and is durable once its write
 * returns. Transient faults are retried; a permanent one is a ThawError, and an abort throws the signal's reason.
 */
export type DeepStorage = {
  /** The URL or path of a key, for messages. */
  describe(key: string): string;
  /** Exactly the bytes of the range, in a buffer of their own. Throws if the object is missing or too short. */
  readRange(key: string, range: ByteRange, options?: ReadOptions): Promise<Uint8Array>;
  /** Undefined if there is no such object. */
  read(key: string): Promise<Uint8Array | undefined>;
  /** Stores the parts, in order, as one object. */
  write(key: string, parts: readonly Uint8Array[], signal?: AbortSignal): Promise<void>;
  /**
   * False if the key exists. That includes an earlier try of this very call whose answer was lost, and a call that
   * throws may have taken effect too: read the object back to learn whose it is.
   */
  create(key: string, bytes: Uint8Array): Promise<boolean>;
  /** The objects whose keys begin with `prefix` and sort after the key `after`, in key order. */
  list(prefix: string, after?: string): Promise<StoredObject[]>;
  /** Only in a store where `list` reads a whole folder, however few keys it gives. Undefined if there is no such object. */
  stat?(key: string): Promise<StoredObject | undefined>;
  /** A key that does not exist is no error. */
  delete(keys: readonly string[]): Promise<void>;
  /** The store's clock, to the second or better. It writes nothing. */
  now(): Promise<number>;
  /** The writes that are under way or were cut short. They take space, but show in no listing of objects. */
  listUploads(): Promise<UnfinishedUpload[]>;
  /** An upload that has ended is no error. */
  abortUpload(upload: UnfinishedUpload): Promise<void>;
  /** Abandons the requests in flight and frees the connections. */
  close(): void;
};
