import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { compress } from "../support/zstd.ts";
import { valuesOfColumn } from "../../src/core/batch.ts";
import { parseJsonValue } from "../../src/core/json.ts";
import { parseInputFormat, readSplits } from "../../src/ingest/input/formats.ts";
import { JsonLinesReader } from "../../src/ingest/input/json-lines.ts";
import { findLocalFiles } from "../../src/ingest/input/local-files.ts";
import { InputRecord } from "../../src/ingest/input/record.ts";
import { SubcolumnBuilders } from "../../src/ingest/rows/subcolumns.ts";
import { removeFolder, temporaryFolder } from "../support/folders.ts";
import { tableOf } from "../support/ingest.ts";

function readLine(line: string | Buffer): object {
  const bytes = Buffer.concat([Buffer.from(line), Buffer.from("\n")]);
  const record = new InputRecord(bytes);
  new JsonLinesReader(bytes, record).next();
  return Object.fromEntries(record.present.map((field) => [field.name, field.get()]));
}

describe("JSON lines", () => {
  test("reads what the general parser reads", () => {
    const decimal = fc.stringMatching(/^-?(0|[1-9]\d{0,17})(\.\d{1,18})?([eE][+-]?\d{1,2})?$/);
    const value = fc.oneof(decimal, fc.json({ maxDepth: 2 }));
    const property = fc.property(fc.array(fc.tuple(fc.string(), value)), (fields) => {
      const line = ` {${fields.map(([key, text]) => `${JSON.stringify(key)} :\t${text}`).join(", ")}}\r`;
      expect(Object.entries(readLine(line))).toEqual(Object.entries(parseJsonValue(line) as object));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("accepts a damaged line only if JSON.parse does", () => {
    const line = String.raw`{"a":[1,-2.5e3,{"b":null,"c":"\u00e9\""}],"d":true,"e":"x\n","f":0.5}`;
    const accepts = (read: () => unknown): boolean => {
      try {
        return Boolean(read());
      } catch {
        return false;
      }
    };
    for (let at = 0; at < line.length; at++) {
      for (const char of ["", ...'"\\,:{}[]0.-e x'.split("")]) {
        const text = line.slice(0, at) + char + line.slice(at + 1);
        const bytes = Buffer.from(`${text}\n`);
        const isRead = accepts(() => new JsonLinesReader(bytes, new InputRecord(bytes)).next());
        expect(isRead, text).toBe(accepts(() => JSON.parse(text)));
      }
    }
  });

  test.each([
    ['{"a":1,}', "invalid JSON at column 8: expected a quoted key"],
    ['{"a":1} {"a":2}', "each line must hold one JSON object"],
    ['{"a":1}\r{"a":2}', "a carriage return alone"],
    ["{", "each line must hold one JSON object"],
    ['[{"a":1}]', "each line must hold one JSON object"],
    [`{"a":${"[".repeat(10_000)}`, "deeper than the limit of 500"],
    [Buffer.from('{"a":"caf\xe9"}', "latin1"), "not valid UTF-8"],
  ])("explains fault %#", (line, reason) => expect(() => readLine(line)).toThrow(reason));

  test("counts blank lines, and goes on after a bad one", () => {
    const { badRows, lines, values } = tableOf(["", '{"a":"x"}\r', " \r", '{"a":"y\\', '{"b":"z"}', ""]);
    expect([badRows.map(({ line }) => line), lines, values.a]).toEqual([[4], 6, ["x", null]]);
  });
});

test("a subcolumn's dictionary is distinct and in UTF-16 order", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", "\0", "é", "\uff5e", "\u{1f600}"), maxLength: 6 });
  const property = fc.property(fc.array(text, { minLength: 1, maxLength: 400, size: "max" }), (texts) => {
    const subcolumns = new SubcolumnBuilders();
    for (const [row, value] of texts.entries()) subcolumns.setValue(row, value);
    const [column] = subcolumns.finish("x", texts.length);
    const sorted = [...new Set(texts)].sort();
    expect(valuesOfColumn(column!)).toEqual(texts);
    expect(column!.data).toMatchObject({ ids: Uint32Array.from(texts, (value) => sorted.indexOf(value) + 1) });
  });
  fc.assert(property, { seed: 2, numRuns: 40 });
});

describe("splits", () => {
  const text = `{"a":"é"}\n{"a":"${"long".repeat(20)}"}\n{"a":2}`;
  async function splitsOf(bytes: Buffer, chunkBytes: number): Promise<string[]> {
    const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, i) =>
      bytes.subarray(i * chunkBytes, (i + 1) * chunkBytes),
    );
    const input = { name: "in.json", bytes: bytes.length, open: () => Readable.from(chunks) };
    const splits: string[] = [];
    for await (const split of readSplits(input, parseInputFormat({ type: "json", encoding: "auto" }, ""), {
      splitBytes: 16,
      signal: new AbortController().signal,
      onRead() {},
    }))
      splits.push(Buffer.from(split.bytes).toString());
    return splits;
  }

  test.each([
    ["plain", Buffer.from(text)],
    ["with a byte order mark", Buffer.from(`\ufeff${text}`)],
    ["gzipped", gzipSync(`\ufeff${text}`)],
    ["in UTF-16", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["in gzipped big-endian UTF-16", gzipSync(Buffer.from(`\ufeff${text}`, "utf16le").swap16())],
    [
      "in two zstd frames",
      Buffer.concat([text.slice(0, 20), text.slice(20)].map((part) => compress(Buffer.from(part)))),
    ],
    ["in two gzip members", Buffer.concat([gzipSync(text.slice(0, 20)), gzipSync(text.slice(20))])],
  ])("of input %s are whole lines", async (_name, bytes) => {
    for (const chunkBytes of [1, 1000]) {
      const splits = await splitsOf(bytes, chunkBytes);
      expect(splits.join("")).toBe(`${text}\n`);
      expect(splits.length).toBeGreaterThan(1);
      expect(splits.filter((split) => !split.endsWith("\n"))).toEqual([]);
    }
  });

  test.each([
    [gzipSync(text).subarray(0, -9), "in.json: the gzip data is cut short"],
    [gzipSync(text).fill(0, 20, 24), "gzip data"],
    [Buffer.concat([gzipSync(text), Buffer.from("\n{}\n")]), "gzip data"],
    [Buffer.from(`\ufeff${text}`, "utf16le").subarray(0, -1), "in.json: the text is not valid utf-16le"],
    [compress(Buffer.from(text)).subarray(0, -2), "in.json: the zstd data is cut short"],
    [Buffer.concat([compress(Buffer.from(text)), Buffer.from("\n{}\n{}\n")]), "damaged zstd data"],
    [Buffer.from("fd377a585a00", "hex"), "xz compression is not supported"],
  ])("refuses input %#", (bytes, message) => expect(splitsOf(bytes, 1000)).rejects.toThrow(message));
});

describe("local files", () => {
  const root = temporaryFolder();
  afterAll(() => removeFolder(root));
  const at = (path: string): string => `${root}/${path}`;
  for (const folder of ["data/sub", "data-private"]) mkdirSync(at(folder), { recursive: true });
  for (const file of ["data/a.json", "data/a_json", "data/sub/b.json", "data-private/c.json"])
    writeFileSync(at(file), "{}");
  symlinkSync(at("data-private/c.json"), at("data/out.link"));
  symlinkSync(at("data-private/none.json"), at("data/broken.link"));
  symlinkSync(at("data-private"), at("data/private"));
  symlinkSync(at("data"), at("data/sub/loop"));

  const inFolder = (baseDir: string, filter: string) => ({ folder: { baseDir: at(baseDir), filter }, files: [] });
  const listed = (...files: string[]) => ({ folder: null, files: files.map(at) });
  const allowed = [join(root, "data")];

  test.each([
    [inFolder("data", "*.json"), allowed, ["data/a.json", "data/sub/b.json"]],
    [inFolder("data", "?_json"), allowed, ["data/a_json"]],
    [inFolder("data", "*.json"), null, ["data/a.json", "data/private/c.json", "data/sub/b.json"]],
    [listed("data/a.json", "data/sub/loop/a.json"), allowed, ["data/a.json"]],
    [listed("data/out.link"), null, ["data/out.link"]],
  ])("finds %#", async (source, allowedPaths, want) =>
    expect((await findLocalFiles(source, allowedPaths)).map(({ name }) => relative(root, name))).toEqual(want),
  );

  test.each([
    listed("data-private/c.json"),
    listed("data-private/none.json"),
    listed("data/../data-private/c.json"),
    listed("data/out.link"),
    listed("data/broken.link"),
    listed("data/private/c.json"),
    listed("data/private/none.json"),
    inFolder("data", "out.*"),
    inFolder("data", "broken.*"),
    inFolder(".", "*"),
    inFolder("none", "*"),
  ])("forbids %#, whether or not it exists", (source) =>
    expect(findLocalFiles(source, allowed)).rejects.toMatchObject({
      code: "forbidden",
      message: expect.stringMatching(/ is outside the folders in ingest.allowedPaths$/),
    }),
  );

  test.each([
    [listed("data/none.json"), "none.json: no such file or folder"],
    [listed("data/sub"), "it is a folder"],
    [inFolder("data", "*.csv"), 'has a name that matches "*.csv"'],
  ])("explains %#", (source, message) => expect(findLocalFiles(source, allowed)).rejects.toThrow(message));
});
