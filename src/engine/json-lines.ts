// Stored rows as the JSON lines that an ingestion reads, for a task whose input is a datasource.
import { cellReader, type Batch } from "../core/batch.ts";
import { storedJson } from "../core/json.ts";

export function jsonLines({ batches }: { batches: Batch[] }): { encoded: Uint8Array[] } {
  const encoded = batches.map(({ rows, columns }) => {
    const fields = columns.map(({ name, data }) => ({ key: `${JSON.stringify(name)}:`, cell: cellReader(data) }));
    const lineOf = (_: unknown, row: number): string =>
      `{${fields.map(({ key, cell }) => key + storedJson(cell(row))).join()}}\n`;
    return new TextEncoder().encode(Array.from({ length: rows }, lineOf).join(""));
  });
  return { encoded };
}
