// What the seeded tables share. A table is `{ name, version, columns, segmentGranularity, projections, rowWriter }`:
// `columns` are all but `time`, and `rowWriter(rows)` gives a function from each row's number, in turn, to its JSON. A table of
// a fixed size has `rows()`, which yields them as objects, instead. Tables that are joined are `{ name, version, tables }`.
import { createWriteStream, existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const LINES_PER_WRITE = 2000;

/** One to one, so that a value's popularity says nothing about its place in sort order. */
export function scramble(value) {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

/** Gives numbers from 0 up to 1. */
export function seededRandom(seed) {
  const state = Int32Array.of(seed);
  return () => {
    state[0] += 0x9e3779b9;
    return scramble(state[0]) / 2 ** 32;
  };
}

export const listOf = (length, valueAt) => Array.from({ length }, (_, i) => valueAt(i));

/** From each column's type in Thaw and in DuckDB. */
export const columnsOf = (types) => Object.entries(types).map(([name, [type, sqlType]]) => ({ name, type, sqlType }));

/** `version` is raised whenever a table's rows change, so that no file cached before is taken for it. */
export const cachedName = ({ name, version, rowWriter }, rows) => `${name}-v${version}${rowWriter ? `-${rows}` : ""}`;

function* jsonRows(table, rows) {
  if (table.rows) for (const row of table.rows()) yield JSON.stringify(row);
  else for (let row = 0, write = table.rowWriter(rows); row < rows; row++) yield write(row);
}

function* lines(table, rows) {
  let [text, count] = ["", 0];
  for (const row of jsonRows(table, rows)) {
    text += `${row}\n`;
    if (++count % LINES_PER_WRITE > 0) continue;
    yield text;
    text = "";
  }
  yield text;
}

/** The path of the table as JSON lines, written if it is not in `folder` yet. */
export async function jsonFile(table, folder, rows) {
  const file = join(folder, `${cachedName(table, rows)}.jsonl`);
  if (existsSync(file)) return file;
  await mkdir(folder, { recursive: true });
  const partial = `${file}.${process.pid}.partial`;
  await pipeline(lines(table, rows), createWriteStream(partial));
  await rename(partial, file);
  return file;
}

/** The Thaw task that loads `jsonFile`'s file, or a Parquet file of `selectFromJson`. */
export const ingestTask = ({ name, columns, segmentGranularity, projections }, file) => ({
  type: "index_parallel",
  spec: {
    dataSchema: {
      dataSource: name,
      timestampSpec: { column: file.endsWith(".parquet") ? "__time" : "time", format: "millis" },
      dimensionsSpec: {
        dimensions: columns.map(({ name, type }) => ({
          name,
          type,
          ...(type === "timestamp" && { format: "millis" }),
        })),
      },
      granularitySpec: { segmentGranularity, queryGranularity: "none", rollup: false },
      projections,
    },
    ioConfig: {
      type: "index_parallel",
      inputSource: { type: "local", files: [file] },
      inputFormat: { type: file.endsWith(".parquet") ? "parquet" : "json" },
    },
  },
});

/** The DuckDB query that reads `jsonFile`'s file, whose path is its parameter. */
export function selectFromJson({ columns }) {
  const types = columns
    .map(({ name, sqlType }) => `${name}: '${sqlType === "TIMESTAMP" ? "BIGINT" : sqlType}'`)
    .join(", ");
  const selected = columns.map(({ name, sqlType }) =>
    sqlType === "TIMESTAMP" ? `epoch_ms(${name}) AS ${name}` : name,
  );
  return `SELECT epoch_ms(time) AS __time, ${selected.join(", ")}
    FROM read_json($1, format = 'newline_delimited', columns = {time: 'BIGINT', ${types}})`;
}
