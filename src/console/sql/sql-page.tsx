import { useEffect, useRef, useState } from "preact/hooks";
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import type { ConsoleSetup } from "../../server/console/index.ts";
import { linkTo } from "../hooks.ts";
import { Empty, NoData, Problem } from "../widgets.tsx";
import type { Editor } from "./editor.ts";
import { QueryTab } from "./query-tab.tsx";
import { Sidebar } from "./sidebar.tsx";
import { firstQuery } from "./starters.ts";
import { type Tab, useHistory, useTabs } from "./tabs.ts";

const Welcome = () => (
  <Empty title="Run a query">
    <p>Write one above, or try one from the list of tables. Tab takes a completion.</p>
    <p>What a query fetches stays in the cache. Run it twice, and compare the costs.</p>
  </Empty>
);

/** A comment on the first line names a tab. Otherwise its first table does. */
const titleOf = ({ sql }: Tab): string =>
  (/^\s*--\s*(\S.*)/.exec(sql) ?? /\bFROM\s+"?([\p{L}\p{N}_.]+)/iu.exec(sql) ?? /(\S.*)/.exec(sql))?.[1]!.slice(
    0,
    40,
  ) ?? "New query";

type Props = {
  setup: ConsoleSetup;
  dataSources: DataSourceSummary[];
  /** The SQL in the page's link. It is opened, and never run. */
  linked: string | null;
  isShown: boolean;
  isDark: boolean;
};

export function SqlPage({ setup, dataSources, linked, isShown, isDark }: Props) {
  const { tabs, current, isSaved, select, edit, add, open, close } = useTabs(setup.user, firstQuery(dataSources));
  const past = useHistory(setup.user);
  const editors = useRef(new Map<Tab, Editor>()).current;
  /** The tab that a starter asks to run. Each request is a new object. */
  const [started, start] = useState<{ tab: Tab }>();

  useEffect(() => {
    if (linked === null) return;
    open(linked);
    // Otherwise loading the page again would open it once more.
    location.replace(linkTo("sql"));
  }, [linked]);

  function insert(text: string): void {
    editors.get(current)!.insert(text);
    editors.get(current)!.focus();
  }
  function closeTab(tab: Tab): void {
    past.add(tab.sql);
    close(tab);
  }

  return (
    <div class="sql-page">
      <div class="stack">
        <div class="tabs" role="group" aria-label="Query tabs">
          {tabs.map((tab, at) => (
            <span key={tab.id} class={tab === current ? "tab current" : "tab"}>
              <button aria-pressed={tab === current} title={tab.sql.slice(0, 300)} onClick={() => select(tab)}>
                <small>{at + 1}</small> {titleOf(tab)}
              </button>
              <button aria-label={`Close tab ${at + 1}`} onClick={() => closeTab(tab)}>
                ×
              </button>
            </span>
          ))}
          <button class="quiet" aria-label="New tab" onClick={() => add("")}>
            +
          </button>
        </div>
        <Problem
          message={
            isSaved ? undefined : "The browser cannot store this text, so it will be gone when the page is closed."
          }
        />
        {tabs.map((tab) => (
          <QueryTab
            key={tab.id}
            {...{ setup, dataSources, isDark }}
            text={tab.sql}
            isShown={isShown && tab === current}
            runRequest={started?.tab === tab ? started : undefined}
            onEditor={(editor) => (editor ? editors.set(tab, editor) : editors.delete(tab))}
            onChange={(sql) => edit(tab, sql)}
            onRun={past.add}
          >
            {dataSources.length === 0 ? <NoData mayWrite={setup.mayWrite} /> : <Welcome />}
          </QueryTab>
        ))}
      </div>
      <Sidebar
        dataSources={dataSources}
        history={past.queries}
        onInsert={insert}
        onOpen={open}
        onRun={(sql) => start({ tab: open(sql) })}
      />
    </div>
  );
}
