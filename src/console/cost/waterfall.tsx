import { useMemo } from "preact/hooks";
import { formatBytes, formatCount } from "../../core/amounts.ts";
import type { Span } from "../../core/trace.ts";
import { formatDuration, percent } from "../format.ts";
import { useMarkCursor } from "../hooks.ts";
import { Legend } from "../widgets.tsx";
import { type Track, tracksOf, categoryOf, titleOf, withIdleStretches } from "./tracks.ts";

const ROW_PIXELS = { most: 18, least: 3 };
const TRACK_PIXELS = 130;

const bridgedBytes = ({ kind, bytes, wantedBytes }: Span): number => (kind === "readRange" ? bytes - wantedBytes : 0);

function describe(span: Span): string {
  const { count, busyMs, start, bytes, wantedBytes, offset, segment } = span;
  return [
    count > 1 ? `${titleOf(span)} × ${formatCount(count)}` : titleOf(span),
    `${formatDuration(busyMs)}${count > 1 ? " in all" : ""}, from ${formatDuration(start)}`,
    bytes > 0 && `${formatBytes(bytes)}${offset ? ` at byte ${formatCount(offset)}` : ""}`,
    span.kind === "readRange" && `${formatBytes(wantedBytes)} wanted, ${formatBytes(bridgedBytes(span))} bridged`,
    segment && `segment ${segment.slice(0, 8)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Round times from zero, six at most. */
function ticksUpTo(ms: number): number[] {
  const power = 10 ** Math.floor(Math.log10(ms / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => ms / each < 6)!;
  return Array.from({ length: Math.ceil((0.95 * ms) / step) }, (_, tick) => tick * step);
}

const rowPixels = ({ rows }: Track): number =>
  Math.max(ROW_PIXELS.least, Math.min(ROW_PIXELS.most, Math.floor(TRACK_PIXELS / rows)));

export function Waterfall({ spans: traced, durationMs }: { spans: Span[]; durationMs: number }) {
  const spans = useMemo(() => withIdleStretches(traced, durationMs), [traced]);
  const { at, choose, onKeyDown } = useMarkCursor(spans.length);
  const chosen = at === undefined ? undefined : spans[at];
  const whole = Math.max(durationMs, ...spans.map(({ end }) => end));
  const ticks = ticksUpTo(whole);
  const legend = new Map(spans.map(categoryOf).map(({ swatch, label }) => [swatch, label]));
  if (spans.some((span) => bridgedBytes(span) > 0)) legend.set("bridged", "Bridged share of a read");

  const mark = (span: Span, row: number, height: number) => (
    <div
      class={`mark ${categoryOf(span).swatch}${span === chosen ? " chosen" : ""}`}
      style={{
        left: percent(span.start, whole),
        width: percent(span.end - span.start, whole),
        top: row * height,
        height: height - 1,
        opacity: span.count > 1 ? 0.25 + 0.75 * Math.min(1, span.busyMs / (span.end - span.start)) : 1,
      }}
      onPointerEnter={() => choose(spans.indexOf(span))}
    >
      {bridgedBytes(span) > 0 && <div class="bridged" style={{ width: percent(bridgedBytes(span), span.bytes) }} />}
    </div>
  );

  return (
    <>
      <div class="toolbar">
        <h3>Waterfall</h3>
        <Legend entries={[...legend]} />
      </div>
      <div
        class="waterfall"
        tabIndex={0}
        role="application"
        aria-label="Waterfall of reads and tasks by thread. Arrow keys step through them."
        onKeyDown={onKeyDown}
      >
        <span />
        <div class="ticks">
          {ticks.map((ms) => (
            <span style={{ left: percent(ms, whole) }}>{formatDuration(ms)}</span>
          ))}
        </div>
        {tracksOf(spans).map((track) => (
          <>
            <span class="track-title">{track.title}</span>
            <div class="thread-track" style={{ height: track.rows * rowPixels(track) }}>
              {ticks.map((ms) => (
                <div class="grid" style={{ left: percent(ms, whole) }} />
              ))}
              {track.marks.map(({ span, row }) => mark(span, row, rowPixels(track)))}
            </div>
          </>
        ))}
      </div>
      {spans.some(({ count }) => count > 1) && (
        <p class="note">
          There were too many to keep apart, so a bar may stand for several. A pale one was mostly idle.
        </p>
      )}
      <p class="readout" aria-live="polite">
        {chosen ? describe(chosen) : "Point at a bar to see it, or step through them with the arrow keys."}
      </p>
    </>
  );
}
