import { useState } from "preact/hooks";
import { formatBytes, formatCount } from "../../core/amounts.ts";
import type { Interval } from "../../core/interval.ts";
import type { DataSourceSummary, SegmentGroup, SegmentListing } from "../../server/console/data-sources.ts";
import { withParameters } from "../api.ts";
import { formatInterval, formatRows, formatShare, formatTime } from "../format.ts";
import { linkTo, usePolled } from "../hooks.ts";
import { startersFor } from "../sql/starters.ts";
import { CacheMeter, type Column, Empty, Figures, Legend, NoData, Pager, Problem, Table } from "../widgets.tsx";
import { History } from "./history.tsx";
import { CompactDialog, DropDialog } from "./maintenance.tsx";
import { Timeline } from "./timeline.tsx";

type Amounts = Omit<SegmentGroup, "segments">;

const timeText = (ms: number | null): string => (ms === null ? "" : formatTime(ms));

const AMOUNT_COLUMNS: Column<Amounts>[] = [
  { title: "First row", cell: ({ minTime }) => timeText(minTime) },
  { title: "Last row", cell: ({ maxTime }) => timeText(maxTime) },
  { title: "Rows", kind: "number", cell: formatRows },
  { title: "Size", kind: "number", cell: ({ bytes }) => formatBytes(bytes) },
  { title: "Cached", cell: (amounts) => <CacheMeter {...amounts} /> },
];

function Segments({ dataSource, version }: { dataSource: string; version: string }) {
  const [{ zooms, page }, setView] = useState({ zooms: [] as Interval[], page: 0 });
  const zoom = zooms.at(-1);
  const path = withParameters("thaw/v1/segments", { dataSource, ...zoom, page });
  const { data, error } = usePolled<SegmentListing>(path, { everyMs: 5000, keepsPrevious: true, version });
  if (!data) return <Problem message={error} />;
  const zoomOut = (): void => setView({ zooms: zooms.slice(0, -1), page: 0 });
  const zoomIn = (to: Interval): void => {
    if (data.timeline.length > 1 && (to.start !== zoom?.start || to.end !== zoom.end))
      setView({ zooms: [...zooms, to], page: 0 });
  };
  return (
    <>
      <section class="card">
        <div class="toolbar">
          <h2>Timeline</h2>
          {zoom && <button onClick={zoomOut}>Zoom out</button>}
          <Legend
            entries={[
              ["cached", "Cached"],
              ["cold", "Only in deep storage"],
            ]}
          />
        </div>
        <Problem message={error} />
        {data.total > 0 && <Timeline bars={data.timeline} onZoom={zoomIn} onZoomOut={zoomOut} />}
      </section>
      <section class="card">
        <h2>Segments{zoom && `, ${formatInterval(zoom)}`}</h2>
        <Table
          label="Segments"
          rows={data.segments}
          columns={[
            { title: "Time chunk", cell: formatInterval },
            ...AMOUNT_COLUMNS.slice(2),
            { title: "", cell: ({ isHot }) => isHot && <span class="badge">load rule</span> },
            { title: "Object", kind: "wide", cell: ({ key }) => <code title={key}>{key}</code> },
          ]}
        />
        <Pager {...data} page={page} onPage={(to) => setView({ zooms, page: to })} />
      </section>
    </>
  );
}

function DataSource({ source }: { source: DataSourceSummary }) {
  const { name, bytes, cachedBytes, segments, columns, minTime, maxTime } = source;
  return (
    <>
      <Figures
        figures={[
          ["Rows", formatRows(source), minTime === null ? "" : `${formatTime(minTime)} to ${timeText(maxTime)}`],
          ["Size", formatBytes(bytes), "in deep storage"],
          ["Segments", formatCount(segments), `${formatBytes(bytes / segments)} on average`],
          ["Cached", formatShare(cachedBytes, bytes), formatBytes(cachedBytes)],
        ]}
      />
      <div class="beside">
        <div>
          <Segments dataSource={name} version={`${segments} ${source.rows}`} />
        </div>
        <section class="card">
          <h2>Schema</h2>
          <Table
            label="Columns"
            rows={columns}
            columns={[
              { title: "Column", kind: "wide", cell: (column) => <span title={column.name}>{column.name}</span> },
              { title: "Type", cell: ({ sqlType }) => <code>{sqlType}</code> },
            ]}
          />
        </section>
      </div>
    </>
  );
}

type Props = { dataSources: DataSourceSummary[]; mayWrite: boolean; commit: number | undefined };

/** A datasource that is dropped keeps its page, for the history that can bring it back. */
function Detail({ dataSources, mayWrite, commit, name }: Props & { name: string }) {
  const [Question, ask] = useState<typeof DropDialog>();
  const source = dataSources.find((each) => each.name === name);
  return (
    <>
      <div class="toolbar">
        <a href={linkTo("datasources")}>Datasources</a> /<h1>{name}</h1>
        <span class="toolbar end">
          {source && (
            <a class="button primary" href={linkTo("sql", startersFor(source)[0]!.sql)}>
              Query it
            </a>
          )}
          <a class="button" href={linkTo("rules", name)}>
            Rules
          </a>
          {source && mayWrite && <button onClick={() => ask(() => CompactDialog)}>Compact</button>}
          {source && mayWrite && <button onClick={() => ask(() => DropDialog)}>Drop</button>}
        </span>
      </div>
      {source ? <DataSource source={source} /> : <Empty title="No datasource of this name has rows" />}
      {mayWrite && <History dataSource={name} version={commit} />}
      {Question && <Question dataSource={name} onClose={() => ask(undefined)} />}
    </>
  );
}

const List = ({ dataSources }: Pick<Props, "dataSources">) => (
  <section class="card">
    <h1>Datasources</h1>
    <Table
      label="Datasources"
      rows={dataSources}
      keyOf={(source) => source.name}
      columns={[
        { title: "Name", kind: "wide", cell: (row) => <a href={linkTo("datasources", row.name)}>{row.name}</a> },
        { title: "Columns", kind: "number", cell: ({ columns }) => formatCount(columns.length) },
        { title: "Segments", kind: "number", cell: ({ segments }) => formatCount(segments) },
        ...AMOUNT_COLUMNS,
      ]}
    />
  </section>
);

export function DataSourcesPage({ name, ...props }: Props & { name: string | null }) {
  const { dataSources, mayWrite, commit } = props;
  if (name !== null) return <Detail key={name} name={name} {...props} />;
  return (
    <>
      {dataSources.length === 0 ? <NoData mayWrite={mayWrite} /> : <List dataSources={dataSources} />}
      {mayWrite && !!commit && <History version={commit} />}
    </>
  );
}
