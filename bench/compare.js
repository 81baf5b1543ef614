import { inspect } from "node:util";
import { deserialize, serialize } from "node:v8";
import { tableFromIPC } from "apache-arrow";

/** A sum of doubles depends on the order of adding. */
const RELATIVE_TOLERANCE = 1e-9;

/** DuckDB's type decides: its counts and sums of integers are bigint and its times Date, and both must match exactly. */
function isSameCell(given, expected) {
  if (expected instanceof Date) return (typeof given === "string" ? Date.parse(given) : given) === expected.getTime();
  if (typeof expected !== "bigint" && typeof expected !== "number") return given === expected;
  if (typeof given !== "bigint" && typeof given !== "number") return false;
  if (typeof expected === "bigint") return String(given) === String(expected);
  return Math.abs(Number(given) - expected) <= RELATIVE_TOLERANCE * Math.abs(expected);
}

const linesOf = (body) => body.toString().split("\n").filter(Boolean);

/** The rows of a response in each `resultFormat`. No exported value needs quotes in CSV. */
const DECODERS = {
  array: (body) => JSON.parse(body.toString()),
  objectLines: (body) => linesOf(body).map((line) => Object.values(JSON.parse(line))),
  csv: (body) =>
    linesOf(body).map((line) => line.split(",").map((cell) => (Number.isNaN(Number(cell)) ? cell : Number(cell)))),
  arrow(body) {
    const table = tableFromIPC(body);
    const columns = table.schema.fields.map((_, i) => [...table.getChildAt(i)]);
    return columns[0].map((_, row) => columns.map((column) => column[row]));
  },
};

/** An export's first column is its time, which few rows share. */
function inOneOrder(rows) {
  const keyed = rows.map((row) => ({ time: new Date(row[0]).getTime(), row }));
  const rest = ({ row }) => row.slice(1).join();
  return keyed.sort((a, b) => a.time - b.time || (rest(a) < rest(b) ? -1 : 1)).map(({ row }) => row);
}

/** Returns a function that throws unless a response's body holds DuckDB's rows, in their order unless it is an export. */
export function answerChecker({ name, exportAs }, duckDbRows) {
  const ordered = exportAs ? inOneOrder : (rows) => rows;
  // On the heap, a million rows would have this process's garbage collector at work while a response is being timed.
  const serialized = serialize(ordered(duckDbRows));
  let lastRight;
  return (body, system = "Thaw", format = exportAs ?? "array") => {
    if (lastRight?.equals(body)) return;
    const [rows, expected] = [ordered(DECODERS[format](body)), deserialize(serialized)];
    if (rows.length !== expected.length)
      throw new Error(`${name}: ${system} gave ${rows.length} rows and DuckDB ${expected.length}`);
    for (const [i, row] of rows.entries()) {
      if (row.length === expected[i].length && row.every((cell, j) => isSameCell(cell, expected[i][j]))) continue;
      throw new Error(`${name}, row ${i}: ${system} gave ${inspect(row)} and DuckDB ${inspect(expected[i])}`);
    }
    lastRight = body;
  };
}
