import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { counted } from "../../core/amounts.ts";
import { formatTime, percent } from "../format.ts";
import { Empty, Field, Select } from "../widgets.tsx";
import {
  type ChartShape,
  type ChartType,
  columnsWhere,
  labelOf,
  linesOf,
  lonePoints,
  MAX_SERIES,
  plotted,
  shapeOf,
} from "./chart-data.ts";
import type { Result } from "./result.ts";
import { isNumeric, isTime } from "./words.ts";

const HEIGHT = 280;
const MAX_BARS = 50;
const HOUR_MS = 3_600_000;
/** Each can be told from the others, and from both themes' backgrounds. */
const COLOURS = ["#2f86d6", "#e8821e", "#1fa37a", "#c95bb0", "#b39a12", "#8672e0", "#dd5252", "#7d8b99"];

const shortNumber = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

type Props = { result: Result; shape: ChartShape };

/** An axis that left zero out would make the least change look large. */
const fromZero = (_plot: uPlot, min: number | null, max: number | null): [number, number] =>
  min || max ? [1.05 * Math.min(0, min!), 1.05 * Math.max(0, max!)] : [0, 1];

/** A date is written where it changes, and the time of day below a day's step. */
const timeLabels = (_plot: uPlot, ticks: number[]): string[] =>
  ticks.map((ms, at) => {
    const [date, time] = formatTime(ms).split(" ");
    return time === undefined ? date! : at === 0 ? `${time}\n${date}` : time;
  });

function LineChart({ result, shape, isDark }: Props & { isDark: boolean }) {
  const { type, x, y, by } = shape;
  const box = useRef<HTMLDivElement>(null);
  const { places, series, seriesLeftOut, rowsLeftOut } = useMemo(() => linesOf(result, shape), [result, shape]);
  useEffect(() => {
    const element = box.current!;
    // A canvas cannot use the style sheet's variables, so the box carries the colours.
    const { color: stroke, borderColor, fontFamily } = getComputedStyle(element);
    const rule = { stroke: borderColor, width: 1 };
    const axis = { stroke, grid: rule, ticks: rule, font: `12px ${fontFamily}` };
    const time = isTime(result.columns[x]!.sqlType);
    const margin = time ? HOUR_MS : Math.max(1, Math.abs(places[0]?.at ?? 0) / 10);
    const options: uPlot.Options = {
      width: element.clientWidth,
      height: HEIGHT,
      ms: 1,
      padding: [12, 36, 0, 0],
      tzDate: (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC"),
      scales: {
        x: { time, range: (_plot, min, max) => (min < max ? [min, max] : [min - margin, max + margin]) },
        y: { range: fromZero },
      },
      axes: [
        { ...axis, space: 90, ...(time && { values: timeLabels }) },
        { ...axis, size: 60, values: (_plot, ticks) => ticks.map((tick) => shortNumber.format(tick)) },
      ],
      // The legend reads the cells' own text, since a double cannot hold every long.
      series: [
        { label: result.columns[x]!.name, value: (_plot, _value, _series, at) => places[at ?? -1]?.text ?? "" },
        ...series.map(({ label, values, texts }, index): uPlot.Series => ({
          label: by.length > 0 ? label : result.columns[y]!.name,
          stroke: COLOURS[index],
          width: 1.75,
          value: (_plot, _value, _series, at) => texts[at ?? -1] ?? "",
          ...(type === "Points" && { paths: () => null }),
          points: {
            show: type === "Points",
            filter: type === "Line" ? lonePoints(values) : null,
            size: 6,
            fill: COLOURS[index],
          },
        })),
      ],
    };
    const plot = new uPlot(options, [places.map(({ at }) => at), ...series.map(({ values }) => values)], element);
    const resizer = new ResizeObserver(() => {
      if (element.clientWidth > 0) plot.setSize({ width: element.clientWidth, height: HEIGHT });
    });
    resizer.observe(element);
    return () => {
      resizer.disconnect();
      plot.destroy();
    };
  }, [series, isDark]);
  return (
    <>
      <div class="line-chart" ref={box} role="img" aria-label="Chart. The table has the same values." />
      {seriesLeftOut > 0 && (
        <p class="note">
          These are the {MAX_SERIES} largest of {counted(MAX_SERIES + seriesLeftOut, "series", "series")}.
        </p>
      )}
      {rowsLeftOut > 0 && <p class="note">Left out: {counted(rowsLeftOut, "row")} with no place on the x axis.</p>}
    </>
  );
}

function BarChart({ result, shape: { x, y, by } }: Props) {
  const labels = [x, ...by];
  const rows = result.rows.slice(0, MAX_BARS);
  const values = rows.map((row) => plotted(row[y]!) ?? 0);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  return (
    <>
      <div class="bar-chart">
        {rows.map((row, at) => (
          <>
            <span title={labelOf(row, labels)}>{labelOf(row, labels)}</span>
            <div>
              <div
                style={{
                  marginLeft: percent(Math.min(0, values[at]!) - least, most - least),
                  width: percent(Math.abs(values[at]!), most - least),
                }}
              />
            </div>
            <span class="number">{labelOf(row, [y])}</span>
          </>
        ))}
      </div>
      {result.rows.length > MAX_BARS && (
        <p class="note">
          These are the first {MAX_BARS} of {counted(result.rows.length, "row")}.
        </p>
      )}
    </>
  );
}

function Choices({ result, shape, onChange }: Props & { onChange: (shape: ChartShape) => void }) {
  const { type, x, y, by } = shape;
  const optionsOf = (columns: number[]): [string, string][] =>
    columns.map((at) => [String(at), result.columns[at]!.name]);
  const all = columnsWhere(result, () => true);
  const placed = columnsWhere(result, (sqlType) => isNumeric(sqlType) || isTime(sqlType));
  const usual = shapeOf(result)!.by;
  const splits = optionsOf(all.filter((at) => at !== x && at !== y));
  if (usual.length > 1) splits.push([usual.join(), usual.map((at) => result.columns[at]!.name).join(", ")]);
  function change(changes: Partial<ChartShape>): void {
    const next = { ...shape, ...changes };
    if (next.type !== "Bars" && !placed.includes(next.x)) next.x = placed.find((at) => at !== next.y) ?? next.y;
    const isTaken = next.by.includes(next.x) || next.by.includes(next.y);
    onChange(isTaken ? { ...next, by: [] } : next);
  }
  return (
    <div class="toolbar choices">
      <Field label="Type">
        <Select
          value={type}
          options={["Line", "Points", "Bars"].map((name) => [name, name])}
          onChange={(name) => change({ type: name as ChartType })}
        />
      </Field>
      <Field label={type === "Bars" ? "Label" : "X"}>
        <Select
          value={String(x)}
          options={optionsOf(type === "Bars" ? all : placed)}
          onChange={(at) => change({ x: Number(at) })}
        />
      </Field>
      <Field label="Value">
        <Select
          value={String(y)}
          options={optionsOf(columnsWhere(result, isNumeric))}
          onChange={(at) => change({ y: Number(at) })}
        />
      </Field>
      {splits.length > 0 && (
        <Field label="Split by">
          <Select
            value={by.join()}
            options={[["", "Nothing"], ...splits]}
            onChange={(list) => change({ by: list ? list.split(",").map(Number) : [] })}
          />
        </Field>
      )}
    </div>
  );
}

export function Chart({ result, isDark }: { result: Result; isDark: boolean }) {
  const [shape, choose] = useState(() => shapeOf(result));
  if (!shape || result.rows.length === 0)
    return <Empty title="Nothing to draw">A chart needs rows with a number.</Empty>;
  return (
    <>
      <Choices result={result} shape={shape} onChange={choose} />
      {result.isCut && (
        <p class="problem">
          This is only the first {counted(result.rows.length, "row")} of the result. Group or filter to draw all of it.
        </p>
      )}
      {shape.type === "Bars" ? (
        <BarChart result={result} shape={shape} />
      ) : (
        <LineChart result={result} shape={shape} isDark={isDark} />
      )}
    </>
  );
}
