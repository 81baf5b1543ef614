// Format v9: `meta.smoosh` lists the internal files, which lie in numbered `.smoosh` files.
import { z } from "zod";
import { TIME_COLUMN } from "../../core/types.ts";
import { atField } from "../../core/validation.ts";
import { ByteReader, damaged, readJson, unknown, type InternalFiles } from "./bytes.ts";
import { DESCRIPTOR } from "./column.ts";
import { internalFiles, readRange, type SegmentFiles, type FileRange } from "./files.ts";
import { readGenericIndexed, textsOf } from "./lists.ts";
import { countLongs } from "./numbers.ts";
import { splitNumbers } from "./numeric-columns.ts";
import { OBJECTS, openColumn, ORDERING, PROJECTION, type DruidMetadata, type DruidSegment } from "./segment.ts";

function rangesIn(listing: string): Map<string, FileRange> {
  const [head, ...lines] = listing.trimEnd().split(/\r?\n/);
  if (!head!.startsWith("v1,")) throw damaged("meta.smoosh does not start with its version");
  return new Map(
    lines.map((line) => {
      const [, name, file, start, end] = /^(.*),(\d+),(\d+),(\d+)$/s.exec(line) ?? [];
      if (name === undefined) throw damaged(`meta.smoosh has the line ${JSON.stringify(line.slice(0, 80))}`);
      return [name, { file: `${file!.padStart(5, "0")}.smoosh`, start: Number(start), end: Number(end) }];
    }),
  );
}

/** Columns that have only nulls are in lists of their own, which have a null in the place of each other column. */
function namesIn(files: InternalFiles): { dimensions: string[]; columns: string[] } {
  const reader = files.read("index.drd");
  const list = (): (string | null)[] => textsOf(readGenericIndexed(reader, files));
  const [columns, dimensions] = [list(), list()];
  // The interval, and the type of the bitmaps.
  reader.skip(16);
  if (reader.remaining > 0) reader.skip(reader.count());
  function withEmpty(others: (string | null)[]): string[] {
    const rest = others.values();
    const places = reader.remaining > 0 ? list() : [];
    const names = [...places.map((name) => name ?? rest.next().value), ...rest];
    return names.filter((name): name is string => Boolean(name));
  }
  return { columns: withEmpty(columns), dimensions: withEmpty(dimensions) };
}

const METADATA = z.object({
  aggregators: OBJECTS,
  queryGranularity: z.unknown().optional(),
  rollup: z.boolean().nullish(),
  timestampSpec: z.record(z.string(), z.unknown()).nullish(),
  ordering: ORDERING.nullish(),
  projections: z.array(z.object({ schema: PROJECTION })).nullish(),
});

function metadataIn(files: InternalFiles): DruidMetadata {
  if (!files.has("metadata.drd")) return { aggregators: [], projections: [] };
  const metadata = atField("metadata.drd", () => readJson(METADATA, files.read("metadata.drd").rest()));
  return { ...metadata, projections: (metadata.projections ?? []).map(({ schema }) => schema) };
}

export function openV9(stored: SegmentFiles): DruidSegment {
  const version = new ByteReader(readRange(stored, { file: "version.bin" })).int();
  if (version !== 9) throw unknown("the segment format", version);
  const files = internalFiles(stored, rangesIn(readRange(stored, { file: "meta.smoosh" }).toString()));
  const [{ dimensions, columns }, metadata] = [atField("index.drd", () => namesIn(files)), metadataIn(files)];
  function described(name: string) {
    const reader = files.read(name);
    return { descriptor: readJson(DESCRIPTOR, reader.take(reader.count())), reader };
  }
  const rows = atField(`column "${TIME_COLUMN}"`, () => {
    const { descriptor, reader } = described(TIME_COLUMN);
    return countLongs(splitNumbers({ reader, type: descriptor.parts[0].type })[0]);
  });
  const metrics = metadata.aggregators.flatMap(({ name }) => columns.find((column) => column === name) ?? []);
  return {
    rows,
    names: [...new Set([TIME_COLUMN, ...dimensions, ...metrics, ...columns])],
    metadata,
    open(name) {
      const { descriptor, reader } = described(name);
      return openColumn(descriptor, reader, files, rows);
    },
  };
}
