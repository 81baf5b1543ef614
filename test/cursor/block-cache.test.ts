import { expect, test } from "vitest";
import { BlockCache } from "../../src/cursor/block-cache.ts";

const START = 65_536;
/** With its padding, a file of this length takes 10 KiB. */
const LENGTH = 10_240 - 128;

/** A cache with room for three files. Each call of the result is one query, and gives the files that it found cached. */
function openCache() {
  const cache = new BlockCache(START, START + 32_000);
  const contents = new Map<number, string>();
  let query = 0;
  return (files: string, allowance = Infinity) => {
    cache.useFor({ query: query++, allowance });
    const found = files.split("").map((file) => ({
      file,
      address: cache.locate(file, 0, LENGTH, (address) => contents.set(address, file)),
    }));
    const cached = found.filter(({ address }) => address !== 0);
    // No file that the query was given has been overwritten since.
    expect(cached.map(({ address }) => contents.get(address))).toEqual(cached.map(({ file }) => file));
    return cached.map(({ file }) => file).join("");
  };
}

test.each([
  ["a file is admitted when a second query reads it", ["aab", "a", "ab"], ["", "a", "ab"]],
  ["a scan larger than the cache admits nothing", ["abcd", "abcd", "abcd"], ["", "", ""]],
  ["the oldest file gives way", ["abc", "abc", "d", "d", "bca"], ["", "abc", "", "d", "bc"]],
  ["a file that the query is reading stays", ["abc", "abc", "d", "ad", "d"], ["", "abc", "", "a", "d"]],
])("%s", (_, queries, cached) => {
  const read = openCache();
  expect(queries.map((files) => read(files))).toEqual(cached);
});

test("a query adds no more than its allowance", () => {
  const read = openCache();
  expect([read("abc"), read("abc", 25_000), read("abc", 0)]).toEqual(["", "ab", "ab"]);
});
