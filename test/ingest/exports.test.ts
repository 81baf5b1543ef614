// What other programs export, and what Thaw exports itself, loads with the values that were written.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { tableFromArrays, tableToIPC } from "apache-arrow";
import { afterAll, describe, expect, test } from "vitest";
import { temporaryFolder } from "../support/folders.ts";
import { guessAndRead } from "../support/guess.ts";
import { newTable } from "../support/tables.ts";
import { openThaw } from "../support/thaw.ts";

const bucket = temporaryFolder();
const thaw = await openThaw({ deepStorage: { url: bucket } });
afterAll(() => thaw.close());

const valuesOf = async (text: string, options?: object) => (await guessAndRead(text, options)).values;

describe("Spark's CSV", () => {
  const csv = (...cells: string[]) => `t,x,n\n${cells.map((cell) => `2024-03-01,${cell},1\n`).join("")}`;

  test.each([
    [
      [String.raw`"say \"hi\", twice"`, String.raw`"E:\\old\\"`, String.raw`a\b`, '""'],
      ['say "hi", twice', "E:\\old\\", "a\\b", ""],
    ],
    [
      [String.raw`"27\""`, '"a,\nb"', String.raw`"\"\""`],
      ['27"', "a,\nb", '""'],
    ],
    [
      [String.raw`"C:\"`, '"a ""b"""'],
      ["C:\\", 'a "b"'],
    ],
  ])("%j", async (cells, want) => expect((await valuesOf(csv(...cells))).x).toEqual(want));

  test("one part with escapes settles the others", async () => {
    const [folder, table] = [temporaryFolder(), newTable(thaw)];
    writeFileSync(join(folder, "part-0.csv"), csv(String.raw`"a,\\b"`));
    writeFileSync(join(folder, "part-1.csv"), csv(String.raw`"b \"c\""`));
    await table.add(undefined, { files: [folder] });
    expect(await table.select("x", "ORDER BY x")).toEqual([["a,\\b"], ['b "c"']]);
  });
});

test("Python's NaN and Infinity", async () => {
  const lines = ['0.5, "doc": {"a": [NaN]}', "NaN", 'Infinity, "word": "NaN"', "-Infinity"];
  const { x, doc, word } = await valuesOf(lines.map((rest) => `{"t": "2024-03-01", "x": ${rest}}\n`).join(""));
  expect([x, doc![0], word![2]]).toEqual([[0.5, NaN, Infinity, -Infinity], { a: [NaN] }, "NaN"]);
});

describe("rows within an object", () => {
  const feature = (time: number, mag: number) => ({ type: "Feature", properties: { mag, time, place: 'a "]" b' } });
  const quakes = (...features: object[]) => ({
    type: "FeatureCollection",
    metadata: { count: 2 },
    features,
    bbox: [1, 2],
  });

  test("GeoJSON, with a nested time that later files need not name", async () => {
    const table = newTable(thaw);
    await table.add(JSON.stringify(quakes(feature(1709251200000, 1.5), feature(1709251260000, 2)), null, 2), {
      timeColumn: "properties.time",
    });
    await table.add(JSON.stringify(quakes(feature(1709337600000, 3))).replaceAll('{"type":"Feature",', "\n$&"));
    expect(await table.select("__time, JSON_VALUE(properties, '$.mag')")).toEqual([
      ["2024-03-01T00:00:00.000Z", "1.5"],
      ["2024-03-01T00:01:00.000Z", "2"],
      ["2024-03-02T00:00:00.000Z", "3"],
    ]);
  });

  test("an API's answer is unwrapped, a row with an array is not, and a doubt is refused", async () => {
    const items = '[{"t":"2024-03-01","x":1},{"t":"2024-03-02","x":2}]';
    expect((await valuesOf(`{"ok":true,"data":{"items":${items}}}`)).x).toEqual([1n, 2n]);
    expect((await valuesOf('{"t":"2024-03-01","x":7,"items":[{"sku":"a"}]}')).x).toEqual([7n]);
    const both = `{"made":"2024-04-01","x":7,"items":${items}}`;
    await expect(valuesOf(both)).rejects.toThrow("name the array of rows with rowsPath");
    expect((await valuesOf(both, { rowsPath: "items" })).x).toEqual([1n, 2n]);
    expect((await valuesOf(both, { timeColumn: "made" })).x).toEqual([7n]);
    await expect(valuesOf(both, { rowsPath: "item" })).rejects.toThrow("no array at item");
    await expect(valuesOf(`{"items":${items}`)).rejects.toThrow("cut short");
  });
});

test.each(["file", "stream"] as const)("an Arrow %s is called by its name", (kind) =>
  expect(guessAndRead(Buffer.from(tableToIPC(tableFromArrays({ x: [1.5] }), kind)))).rejects.toThrow(
    `this is an Arrow ${kind}`,
  ),
);

describe("Thaw's own export", () => {
  const command = (format: string, table: string) =>
    promisify(execFile)(
      process.execPath,
      [
        join(import.meta.dirname, "../../dist/src/cli/main.js"),
        "sql",
        "--format",
        format,
        `SELECT * FROM ${table} ORDER BY __time`,
      ],
      {
        cwd: temporaryFolder(),
        env: { ...process.env, THAW_DEEP_STORAGE_URL: bucket },
      },
    );

  test("loads back from JSON and from the library's rows", async () => {
    const rows = [
      {
        __time: "2024-03-01T00:00:00.000Z",
        doc: { a: { b: [1, "x\\"] }, id: 9007199254740993n },
        list: ["a", "b"],
        paid: true,
        due: "2024-05-01T10:00:00.000Z",
        id: 1234567890123456789n,
        ratio: 0.5,
        ratios: [0.25, null, 2],
        text: '{"a":1}',
      },
      {
        __time: "2024-03-02T00:00:00.000Z",
        doc: "plain",
        list: [],
        paid: false,
        due: null,
        id: 1,
        ratio: "Infinity",
        ratios: ["NaN", 1.5],
        text: "",
      },
    ];
    const [table, byCommand, byLibrary] = [newTable(thaw), newTable(thaw), newTable(thaw)];
    await table.add(rows);
    await byCommand.add((await command("json", table.dataSource)).stdout);
    await byLibrary.add(await thaw.sql(`SELECT * FROM ${table.dataSource}`));
    for (const copy of [table, byCommand, byLibrary]) {
      expect(await thaw.sql(`SELECT * FROM ${copy.dataSource} ORDER BY __time`)).toEqual(rows);
      expect(await copy.types()).toMatchObject({
        doc: "COMPLEX<json>",
        paid: "BOOLEAN",
        due: "TIMESTAMP",
        ratio: "DOUBLE",
        ratios: "ARRAY",
        text: "VARCHAR",
      });
    }
  });

  test("loads back from CSV, which says where it guarded a formula", async () => {
    const texts = ["+4930123456", "", null, " a ", "NA", "-", "=1+1"];
    const [table, copy] = [newTable(thaw), newTable(thaw)];
    await table.add(texts.map((x, i) => ({ t: `2024-03-01T00:0${i}Z`, x })));
    const { stdout, stderr } = await command("csv", table.dataSource);
    await copy.add(stdout);
    expect((await copy.select("x")).flat()).toEqual(texts.with(-1, "'=1+1"));
    expect(stderr).toContain("In 1 cell, a ' was put before text");
  });
});
