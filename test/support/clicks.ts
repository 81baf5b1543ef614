// A small table, and queries on it, for the tests of the library, the daemon and the command.
import { onTestFinished } from "vitest";
import type { S3Server } from "./s3-server.ts";
import { jsonLines, taskFor, type TaskParts } from "./thaw.ts";

/** One more than 2^53, so that a double would round it. */
export const BIG = 9007199254740993n;

export const CLICKS = [
  { __time: "2025-01-06T09:00:00Z", country: "DE", n: 3 },
  { __time: "2025-01-06T10:00:00Z", country: "JP", n: BIG },
  { __time: "2025-01-07T11:00:00Z", country: "DE", n: 4 },
];

export const inlineTask = (parts: TaskParts, rows: readonly (object | string)[] = CLICKS) =>
  taskFor({ type: "inline", data: jsonLines(rows) }, parts);

export const totalsQuery = (dataSource: string, context: object = {}) => ({
  queryType: "groupBy",
  dataSource,
  intervals: "2025-01-06/P1W",
  granularity: "all",
  dimensions: ["country"],
  aggregations: [{ type: "longSum", name: "total", fieldName: "n" }],
  context,
});

export const TOTALS = [
  { version: "v1", timestamp: "2025-01-06T00:00:00.000Z", event: { country: "DE", total: 7 } },
  { version: "v1", timestamp: "2025-01-06T00:00:00.000Z", event: { country: "JP", total: BIG } },
];

export const NUMBERED = Array.from({ length: 60_000 }, (_, n) => ({ __time: Date.UTC(2025, 0, 6) + n, n }));

/** Scans `NUMBERED`. With the default padding that is 48 MB, far more than the buffers on its way can hold. */
export const paddedScan = (dataSource: string, context: object = {}, padding = 800) => ({
  queryType: "scan",
  dataSource,
  intervals: "2025-01-06/P1W",
  virtualColumns: [{ type: "expression", name: "padding", expression: `'${"x".repeat(padding)}'` }],
  columns: ["n", "padding"],
  resultFormat: "compactedList",
  batchSize: 100,
  context,
});

/** Leaves reads of segments unanswered until the test ends. Resolves when the first arrives. */
export function stallSegmentReads(s3: S3Server): Promise<void> {
  onTestFinished(() => s3.intercept());
  return new Promise((stalled) =>
    s3.intercept(({ method, key }) => {
      if (method !== "GET" || !key.includes("/segments/")) return undefined;
      stalled();
      return { type: "stall" };
    }),
  );
}

/** `held` has the methods of the requests that wait for `release`. */
export function holdSegmentRequests(s3: S3Server) {
  const held = new Set<string>();
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  s3.intercept(({ key, method }) => (key.includes("/segments/") ? (held.add(method), released) : undefined));
  onTestFinished(() => release());
  return { held, release };
}
