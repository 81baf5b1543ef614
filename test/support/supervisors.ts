// Supervisor specs, and librdkafka's broker for tests, which .ci/install-kafka provides.
import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { vi } from "vitest";
import { PACKAGE_ROOT } from "../../src/core/package-files.ts";

export const SUPERVISORS = "/druid/indexer/v1/supervisor";

type Parts = { ioConfig?: object; properties?: object; dataSchema?: object };

/** Reads the topic `name` from its start into the datasource `name`. The time is in `time`, and other columns are discovered. */
export const supervisorSpec = (name: string, address: string, { ioConfig, properties, dataSchema }: Parts = {}) => ({
  type: "kafka",
  spec: {
    dataSchema: {
      dataSource: name,
      timestampSpec: { column: "time", format: "auto" },
      dimensionsSpec: { useSchemaDiscovery: true },
      granularitySpec: { rollup: false },
      ...dataSchema,
    },
    ioConfig: {
      topic: name,
      inputFormat: { type: "json" },
      consumerProperties: { "bootstrap.servers": address, ...properties },
      useEarliestOffset: true,
      ...ioConfig,
    },
  },
});

export const messageOf = (n: number): string => JSON.stringify({ time: "2025-03-01T12:00:00Z", n });

const KCAT = join(PACKAGE_ROOT, ".cache/kafka/conda/bin/kcat");

/** Each topic comes into being with four partitions when it is first written to. */
export async function startTestBroker() {
  // The broker lives inside a producer, for as long as that waits for input.
  const child = spawn(KCAT, ["-P", "-b", "127.0.0.1:1", "-t", "unused", "-X", "test.mock.num.brokers=3"]);
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (log += text));
  const address = await vi.waitUntil(() => /replaced with (127[\d.:,]+)\s/.exec(log)?.[1], { timeout: 30_000 });
  return {
    address,
    async produce(topic: string, partition: number, values: string[], options: string[] = []): Promise<void> {
      const producing = promisify(execFile)(KCAT, [
        "-P",
        "-b",
        address,
        "-t",
        topic,
        "-p",
        String(partition),
        ...options,
      ]);
      producing.child.stdin!.end(values.map((value) => `${value}\n`).join(""));
      await producing;
    },
    close: () => void child.kill("SIGKILL"),
  };
}
