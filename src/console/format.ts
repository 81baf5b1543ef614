// Shares, durations and times, as people read them. Result cells never pass through here: they keep every digit.
import { formatCount } from "../core/amounts.ts";
import type { Interval } from "../core/interval.ts";

const threeDigits = (value: number): string =>
  value >= 100 ? String(Math.round(value)) : String(Number(value.toPrecision(3)));

export const formatRows = ({ rows, isExact }: { rows: number; isExact: boolean }): string =>
  (isExact ? "" : "at most ") + formatCount(rows);

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${threeDigits(Number(ms.toFixed(2)))} ms`;
  if (ms < 120_000) return `${threeDigits(ms / 1000)} s`;
  return ms < 7_200_000 ? `${threeDigits(ms / 60_000)} min` : `${threeDigits(ms / 3_600_000)} h`;
}

/** Only none is 0%, and only all is 100%. */
export function formatShare(part: number, whole: number): string {
  if (part <= 0 || part >= whole) return part <= 0 ? "0%" : "100%";
  return part < whole / 100 ? "<1%" : `${Math.min(99, Math.round((100 * part) / whole))}%`;
}

/** In UTC, without the fields at the end that are zero. */
export function formatTime(ms: number): string {
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) return `${ms} ms`;
  return date
    .toISOString()
    .replace("T", " ")
    .replace(/( 00:00:00\.000|:00\.000|\.000)?Z$/, "");
}

export const formatMoment = (ms: number): string => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

export const formatInterval = ({ start, end }: Interval): string => `${formatTime(start)} to ${formatTime(end)}`;

/** Text that is shown as a name, so that an empty one or its spaces can be seen. */
export const quoted = (name: string): string => `“${name}”`;

/** For a width or an offset in CSS. */
export const percent = (part: number, whole: number): string => `${whole > 0 ? (100 * part) / whole : 0}%`;
