// Which hash made the sketches of each stored column. Rows that are added to a column must be hashed alike.
import type { HashOptions } from "../expression/aggregators/sketches.ts";
import type { SketchHash } from "../expression/sketches/hash.ts";
import { isHashedType } from "../expression/sketches/stored-hashes.ts";
import type { ColumnSchema } from "../core/types.ts";
import type { SegmentMetadata } from "../segment/header.ts";

type Schema = { columns: ColumnSchema[]; metadata: SegmentMetadata };

/** Segments that do not say are of Thaw 0.1, which had only its own hash. */
export const sketchHashesOf = ({ columns, metadata }: Schema): { name: string; hash: SketchHash }[] =>
  metadata.sketchHashes ?? columns.filter(({ type }) => isHashedType(type)).map(({ name }) => ({ name, hash: "thaw" }));

/** For each sketch column of these segments, the options with which an aggregator hashes as its rows were hashed. */
export function hashOptionsOf(schemas: readonly Schema[]): Map<string, HashOptions> {
  const options = new Map<string, HashOptions>();
  for (const schema of schemas)
    for (const { name, hash } of sketchHashesOf(schema)) {
      const metric = schema.metadata.aggregators.find((aggregator) => aggregator.name === name);
      const isUtf8 = metric?.stringEncoding === "utf8" || options.get(name)?.stringEncoding === "utf8";
      options.set(name, { hash: hash === "thaw" ? "thaw" : "druid", stringEncoding: isUtf8 ? "utf8" : "utf16le" });
    }
  return options;
}
