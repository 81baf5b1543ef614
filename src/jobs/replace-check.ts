// A replace that names no interval takes every time chunk in which it has a row. One stray row, such as a late one from
// the day before, would then cost that chunk all its others.
import type { Catalog } from "../catalog/index.ts";
import type { NewSegment } from "../catalog/publication.ts";
import { summarize } from "../catalog/segments.ts";
import { invalidInput } from "../core/errors.ts";
import type { Interval } from "../core/interval.ts";
import { formatInterval } from "../core/time/iso.ts";
import { summarizeExactly, type RowCounting } from "../maintenance/visible-rows.ts";

type Replace = { dataSource: string; segments: readonly NewSegment[]; intervalField: string };

/** Refuses a replace of several chunks that would leave one of them with less than half as many rows as it has. */
export async function requireNoStrayRows(
  services: { catalog: Catalog } & RowCounting,
  replace: Replace,
): Promise<void> {
  const chunks = new Map<number, { interval: Interval; rows: number }>();
  for (const { interval, rows } of replace.segments)
    chunks.set(interval.start, { interval, rows: rows + (chunks.get(interval.start)?.rows ?? 0) });
  if (chunks.size < 2) return;
  for (const { interval, rows } of chunks.values()) {
    const descriptors = services.catalog.descriptors(replace.dataSource, [interval]);
    if (2 * rows >= summarize(descriptors).rows) continue;
    const { rows: existing } = await summarizeExactly(services, descriptors);
    if (2 * rows >= existing) continue;
    const chunk = formatInterval(interval).replaceAll("T00:00:00.000Z", "");
    throw invalidInput(
      `${replace.intervalField}: is required, because this replace would leave ${chunk} with ${rows} of the input's rows ` +
        `in place of the ${existing} that it has. If those are late rows, take them out of the input and append them. ` +
        "If that time is to be replaced too, give an interval that covers all of the input",
    );
  }
}
