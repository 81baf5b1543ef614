// Reads a Druid segment in this thread.
import { valuesOfColumn } from "../../src/core/batch.ts";
import { ThawError } from "../../src/core/errors.ts";
import { rowsBetween } from "../../src/engine/batches.ts";
import { openSegment } from "../../src/ingest/import/convert.ts";

export function readSegment(files: Map<string, Buffer>) {
  const lazily = (bytes: Buffer) => ({
    length: bytes.length,
    read: (start: number, end: number) => bytes.subarray(start, end),
  });
  const segment = openSegment(new Map([...files].map(([name, bytes]) => [name, lazily(bytes)])));
  const rows = rowsBetween(0, Math.min(segment.rows, 1e6));
  return Object.fromEntries(
    segment.names.map((name) => {
      const column = segment.open(name);
      return [name, column && valuesOfColumn({ ...column, name, data: column.read(rows) })];
    }),
  );
}

/**
 * Changes a few bytes of the segment, or cuts a file short, `runs` times. Gives how many copies were refused, and throws
 * if one fails with anything but an error about its input.
 */
export function fuzz(files: Map<string, Buffer>, seed: number, runs: number): number {
  let [state, refused] = [seed, 0];
  const below = (limit: number) => (state = (state * 48_271) % 2_147_483_647) % limit;
  const names = [...files.keys()].flatMap((name) =>
    Array.from({ length: Math.ceil(files.get(name)!.length / 2000) }, () => name),
  );
  for (let run = 0; run < runs; run++) {
    const name = names[below(names.length)]!;
    const bytes = Buffer.from(files.get(name)!);
    for (let changes = 1 + below(3); changes > 0; changes--)
      bytes[below(bytes.length)] = [0, 0x7f, 0xff, below(256)][below(4)]!;
    try {
      readSegment(new Map(files).set(name, below(20) === 0 ? bytes.subarray(0, below(bytes.length)) : bytes));
    } catch (error) {
      const isAboutInput =
        error instanceof ThawError && ["invalidInput", "unsupported", "resourceLimit"].includes(error.code);
      if (!isAboutInput) throw new Error(`run ${run} of the seed ${seed}, in ${name}`, { cause: error });
      refused++;
    }
  }
  return refused;
}
