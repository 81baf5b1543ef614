// A stand-in for a Druid cluster: segments on disk, and a coordinator that lists them.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { saveSegment, writeV9 } from "./druid-writer.js";
import { temporaryFolder } from "./folders.ts";

/** A used segment as Druid's metadata API lists it. */
export const listed = (path: string, fields: object = {}) => ({
  dataSource: "t",
  interval: "2024-01-01/P1D",
  version: "v1",
  shardSpec: { type: "numbered", partitionNum: 0, partitions: 0 },
  loadSpec: { type: "local", path },
  ...fields,
});

export const noonOf = (day: number): number => Date.UTC(2024, 0, day, 12);

export const timeColumn = (values: number[]) => ({ name: "__time", type: "long", values });

/** A segment over these days of January 2024, with one row in each, whose `id` is `name` and the day. */
export function daysSegment(name: string, days: number[], fields: object = {}) {
  const columns = [timeColumn(days.map(noonOf)), { name: "id", type: "string", values: days.map((day) => name + day) }];
  const interval = `2024-01-${String(days[0]).padStart(2, "0")}/P${days.length}D`;
  return listed(saveSegment(temporaryFolder(), writeV9(columns)), { interval, ...fields });
}

export type DruidState = {
  segments: { dataSource: string }[];
  rules?: object;
  lookups?: object;
  authorization?: string;
};

/** Answers from `state` as it is at each request, until the test ends. */
export async function startCoordinator(state: DruidState): Promise<{ url: string; methods: Set<string> }> {
  function answerTo(route: string): unknown {
    const dataSource = /^metadata\/datasources\/([^/]+)\/segments\?full$/.exec(route)?.[1];
    if (dataSource) return state.segments.filter((segment) => segment.dataSource === decodeURIComponent(dataSource));
    const names = [...new Set(state.segments.map((segment) => segment.dataSource))];
    return {
      "metadata/datasources": names,
      "metadata/segments": state.segments,
      rules: state.rules,
      "lookups/config/all": state.lookups,
    }[route];
  }
  const methods = new Set<string>();
  const server = createServer(({ method, url, headers }, response) => {
    methods.add(method!);
    const answer = answerTo(url!.replace("/druid/coordinator/v1/", ""));
    const status = headers.authorization !== state.authorization ? 401 : answer === undefined ? 404 : 200;
    response.writeHead(status, { connection: "close" }).end(status === 200 ? JSON.stringify(answer) : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, methods };
}
