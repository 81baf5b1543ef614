// Beside the editor: the datasources, each with its columns and a few queries to try, or the queries of the past.
import { useState } from "preact/hooks";
import { formatBytes } from "../../core/amounts.ts";
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import { formatMoment } from "../format.ts";
import { Switch } from "../widgets.tsx";
import { startersFor } from "./starters.ts";
import type { PastQuery } from "./tabs.ts";
import { quoteName } from "./words.ts";

type Actions = { onInsert: (text: string) => void; onRun: (sql: string) => void };

function Entry({ source, all, onInsert, onRun }: Actions & { source: DataSourceSummary; all: DataSourceSummary[] }) {
  const [isOpen, setOpen] = useState(source === all[0]);
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary title={source.name}>
        <b>{source.name}</b>
        <small>{formatBytes(source.bytes)}</small>
      </summary>
      {isOpen && (
        <>
          <div class="starters">
            {startersFor(source, all).map(({ title, sql }) => (
              <button title={sql} onClick={() => onRun(sql)}>
                {title}
              </button>
            ))}
          </div>
          {source.columns.map(({ name, sqlType }) => (
            <button class="quiet column" title={`Insert ${name}`} onClick={() => onInsert(quoteName(name))}>
              <span>{name}</span>
              <small>{sqlType}</small>
            </button>
          ))}
        </>
      )}
    </details>
  );
}

const HistoryList = ({ history, onOpen }: Pick<SidebarProps, "history" | "onOpen">) => (
  <>
    {history.map(({ sql, at }) => (
      <button class="quiet past" title={sql} onClick={() => onOpen(sql)}>
        <small>{formatMoment(at)}</small>
        <code>{sql.slice(0, 300)}</code>
      </button>
    ))}
    {history.length === 0 && <p class="note">What you run, and the tabs that you close, will be kept here.</p>}
  </>
);

type SidebarProps = Actions & { dataSources: DataSourceSummary[]; history: PastQuery[]; onOpen: (sql: string) => void };

export function Sidebar({ dataSources, history, onOpen, ...actions }: SidebarProps) {
  const [view, setView] = useState("Tables");
  return (
    <aside class="card tables" aria-label="Tables and history">
      <Switch label="List" names={["Tables", "History"]} value={view} onChange={setView} />
      {view === "History" ? (
        <HistoryList history={history} onOpen={onOpen} />
      ) : (
        dataSources.map((source) => <Entry key={source.name} source={source} all={dataSources} {...actions} />)
      )}
    </aside>
  );
}
