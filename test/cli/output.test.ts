import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { OUTPUT_FORMATS, type OutputFormat } from "../../src/cli/sql/formats.ts";
import { findQueries, textOf } from "../../src/cli/sql/statements.ts";
import { formatBytes } from "../../src/core/amounts.ts";
import { stringifyJson } from "../../src/core/json.ts";

/** Prints a response of lines that arrives in pieces of `size` bytes. */
function printed(format: OutputFormat, rows: unknown[], size = 3): Promise<string> {
  const body = Buffer.from(`${rows.map((row) => `${stringifyJson(row)}\n`).join("")}\n`);
  const pieces = Array.from({ length: Math.ceil(body.length / size) }, (_, i) =>
    body.subarray(i * size, (i + 1) * size),
  );
  return text(OUTPUT_FORMATS[format].print(Readable.from(pieces)));
}

describe("a table", () => {
  const table = async (rows: unknown[][], size?: number) =>
    (await printed("table", [["word", "n"], ["VARCHAR", "BIGINT"], ...rows], size)).split("\n");

  test("aligns text by its width on a screen, and numbers to the right", async () =>
    expect(
      await table([
        ["日本語", 9007199254740993n],
        ["e\u0301😀", -1],
        [null, null],
      ]),
    ).toEqual([
      "word                   n",
      "------  ----------------",
      "日本語  9007199254740993",
      "e\u0301😀                   -1",
      "NULL                NULL",
      "(3 rows)",
      "",
    ]));

  test.each([
    ["\u001b[2J", "\\u001b[2J"],
    ["a\r\nb\tc", "a\\r\\nb\\tc"],
    ["\u009b1m\u007f", "\\u009b1m\\u007f"],
    ["a\u202Eb\u2028", "a\\u202eb\\u2028"],
  ])("shows %j harmlessly, as a value or a name", async (given, shown) => {
    const [name, , value] = (await printed("table", [[given], ["VARCHAR"], [given]])).split("\n");
    expect([name, value]).toEqual([shown, shown]);
  });

  test("of no rows has its heading", async () =>
    expect(await table([])).toEqual(["word  n", "----  -", "(0 rows)", ""]));

  test("loses nothing past the rows that set its widths", async () => {
    const lines = await table([...Array.from({ length: 1500 }, () => ["a", 1]), ["much longer", 22]], 1000);
    expect([lines.length, ...lines.slice(-3)]).toEqual([1505, "much longer  22", "(1,501 rows)", ""]);
  });
});

beforeAll(() => void vi.spyOn(console, "error").mockReturnValue());

test.each<[unknown, string]>([
  ["=1+1", "'=1+1"],
  ["+A1", "'+A1"],
  ["-1+cmd|x", "'-1+cmd|x"],
  ["+49 (30) 123-456", "+49 (30) 123-456"],
  ["-", "-"],
  [" a ", '" a "'],
  [" @SUM(A1)", "' @SUM(A1)"],
  ["＝1", "'＝1"],
  ["\tx", `"\tx"`],
  ["a;=1", `"a;'=1"`],
  ['say "a",\nb', '"say ""a"",\nb"'],
  [-1.5, "-1.5"],
  [-9007199254740993n, "-9007199254740993"],
  [true, "true"],
  ["", '""'],
  [null, ""],
])("CSV writes case %# as a cell that is no formula", async (value, cell) =>
  expect(
    await printed("csv", [
      ["a", "=b"],
      [value, 0],
    ]),
  ).toBe(`a,'=b\n${cell},0\n`),
);

test.each([
  [[], "[]\n"],
  [[{ a: "é\n" }, { a: 9007199254740993n }], '[\n{"a":"é\\n"},\n{"a":9007199254740993}\n]\n'],
])("JSON is one array: case %#", async (rows, want) => expect(await printed("json", rows)).toBe(want));

test.each<[script: string, queries: string[], isEnded: boolean | undefined]>([
  ["SELECT 1", ["SELECT 1"], false],
  ["SELECT 1;; -- done", ["SELECT 1"], true],
  ["SELECT 1;\n  SELECT 2;", ["SELECT 1", "\n  SELECT 2"], true],
  [`SELECT 'a;''b' AS "c;" /* ; */ -- ;\n;`, [`SELECT 'a;''b' AS "c;" /* ; */ -- ;\n`], true],
  ["SELECT 'open;", ["SELECT 'open;"], false],
  ["SELECT 1 /* open;", ["SELECT 1 /* open;"], false],
  ["set a = 1; SET b = 2; SELECT 1;", ["set a = 1; SET b = 2; SELECT 1"], true],
  ["SET a = 1;", ["SET a = 1;"], false],
  [" -- nothing\n;", [], undefined],
])("the script %j is cut into its queries", (script, queries, isEnded) => {
  const found = findQueries(script);
  expect([found.map((query) => textOf(script, query)), found.at(-1)?.isEnded]).toEqual([queries, isEnded]);
});

test.each([
  [1, "1 byte"],
  [1023, "1,023 bytes"],
  [1536, "1.5 KiB"],
  [2 ** 50, "1024.0 TiB"],
])("%i bytes are %s", (bytes, want) => expect(formatBytes(bytes)).toBe(want));
