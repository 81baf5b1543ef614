// A datasource's segments over time. A bar's height is its size, and its coloured part is what is cached.
import { useRef, useState } from "preact/hooks";
import { counted, formatBytes } from "../../core/amounts.ts";
import type { Interval } from "../../core/interval.ts";
import type { SegmentGroup } from "../../server/console/data-sources.ts";
import { formatInterval, formatShare, formatTime, percent } from "../format.ts";
import { useMarkCursor } from "../hooks.ts";

/** A pointer that moves less than this has clicked. */
const DRAG_PIXELS = 6;

const describe = (bar: SegmentGroup): string =>
  `${formatInterval(bar)}: ${counted(bar.segments, "segment")}, ${bar.isExact ? "" : "at most "}${counted(bar.rows, "row")}, ` +
  `${formatBytes(bar.bytes)}, ${formatShare(bar.cachedBytes, bar.bytes)} cached`;

type Props = { bars: SegmentGroup[]; onZoom: (interval: Interval) => void; onZoomOut: () => void };

export function Timeline({ bars, onZoom, onZoomOut }: Props) {
  const { at, choose, onKeyDown: moveCursor } = useMarkCursor(bars.length);
  const plot = useRef<HTMLDivElement>(null);
  const [drag, setDrag] = useState<{ from: number; to: number }>();
  const start = Math.min(...bars.map((bar) => bar.start));
  const end = Math.max(...bars.map((bar) => bar.end));
  const most = Math.max(...bars.map((bar) => bar.bytes));
  const chosen = at === undefined ? undefined : bars[at];

  const timeAt = ({ clientX }: PointerEvent): number => {
    const { left, width } = plot.current!.getBoundingClientRect();
    return Math.round(start + Math.max(0, Math.min(1, (clientX - left) / width)) * (end - start));
  };
  /** Of bars that overlap, the later is drawn in front. */
  const barAt = (time: number): number => {
    const distances = bars.map((bar) => Math.max(0, bar.start - time, time - bar.end));
    return distances.lastIndexOf(Math.min(...distances));
  };
  const zoomTo = (bar: Interval): void => onZoom({ start: bar.start, end: bar.end });

  function onPointerDown(event: PointerEvent): void {
    if (event.button !== 0) return;
    plot.current!.setPointerCapture(event.pointerId);
    setDrag({ from: timeAt(event), to: timeAt(event) });
  }
  function onPointerMove(event: PointerEvent): void {
    choose(barAt(timeAt(event)));
    if (drag) setDrag({ ...drag, to: timeAt(event) });
  }
  function onPointerUp(event: PointerEvent): void {
    if (!drag) return;
    setDrag(undefined);
    const [from, to] = [Math.min(drag.from, timeAt(event)), Math.max(drag.from, timeAt(event))];
    const pixels = ((to - from) / (end - start)) * plot.current!.clientWidth;
    if (pixels < DRAG_PIXELS) zoomTo(bars[barAt(from)]!);
    else if (bars.some((bar) => bar.start < to && from < bar.end)) onZoom({ start: from, end: to });
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Enter" && chosen) zoomTo(chosen);
    else if (event.key === "Escape") onZoomOut();
    else moveCursor(event);
  }
  const across = (from: number, to: number) => ({
    left: percent(Math.min(from, to) - start, end - start),
    width: percent(Math.abs(to - from), end - start),
  });

  return (
    <div class="timeline">
      <div class="axis">{formatBytes(most)}</div>
      <div
        class="plot"
        ref={plot}
        tabIndex={0}
        role="application"
        aria-label="Timeline of segments. Arrow keys choose a bar, Enter zooms in, and Escape zooms out."
        {...{ onKeyDown, onPointerDown, onPointerMove, onPointerUp }}
        onPointerCancel={() => setDrag(undefined)}
        onPointerLeave={() => choose(undefined)}
      >
        {bars.map((bar) => (
          <div
            class={bar === chosen ? "bar cold chosen" : "bar cold"}
            style={{ ...across(bar.start, bar.end), height: percent(bar.bytes, most) }}
          >
            {bar.cachedBytes > 0 && <div class="cached" style={{ height: percent(bar.cachedBytes, bar.bytes) }} />}
          </div>
        ))}
        {drag && <div class="selection" style={across(drag.from, drag.to)} />}
      </div>
      <div class="axis">
        <span>{formatTime(start)}</span>
        <span>{formatTime(end)}</span>
      </div>
      <p class="readout" aria-live="polite">
        {chosen ? describe(chosen) : "Point at a bar to see it. Click or drag to zoom in."}
      </p>
    </div>
  );
}
