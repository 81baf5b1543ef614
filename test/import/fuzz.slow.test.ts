// The reader against damaged copies of segments that Druid wrote, which have the layouts that no test here can write.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { openPromise } from "yauzl";
import { fuzz } from "./read.ts";

const SHARED = join(import.meta.dirname, "../../../shared/druid-segments/current");
const [SEED, RUNS] = [Number(process.env.THAW_TEST_SEED ?? 1), Number(process.env.THAW_TEST_RUNS ?? 60)];

async function filesOf(name: string): Promise<Map<string, Buffer>> {
  if (name === "v10") return new Map([["druid.segment", readFileSync(join(SHARED, name, "druid.segment"))]]);
  const [zip, files] = [await openPromise(join(SHARED, name, "index.zip")), new Map<string, Buffer>()];
  for await (const entry of zip.eachEntry())
    files.set(entry.fileName, await buffer(await zip.openReadStreamPromise(entry)));
  return files;
}

test
  .skipIf(!existsSync(SHARED))
  .each([
    "auto-noraw",
    "complex-compressed",
    "concise",
    "frontcoded-v0",
    "longauto",
    "lzf",
    "none",
    "sketches",
    "v10",
    "zstd",
  ])("a damaged copy of %s is read or refused as bad input", async (name) =>
  expect(fuzz(await filesOf(name), SEED, RUNS)).toBeGreaterThan(0),
);
