// The query tabs and the history, which outlast the page. Nothing that was typed is ever overwritten.
import { useEffect, useRef, useState } from "preact/hooks";
import { lastingStore, tabStore } from "../storage.ts";
import { randomName } from "./run.ts";

/** `id` lasts as long as the page. `storedAs` is the tab's own key in storage, and changes if another page takes that. */
export type Tab = { id: string; storedAs: string; sql: string; createdAt: number };

export type PastQuery = { sql: string; at: number };

const KEPT_QUERIES = 100;
/** Browsers store about five million characters for an origin. */
const KEPT_CHARACTERS = 1_000_000;

function newTab(sql: string): Tab {
  const id = randomName();
  return { id, storedAs: id, sql, createdAt: Date.now() };
}

export function useHistory(user: string | null) {
  const store = lastingStore(user, "sql");
  const stored = (): PastQuery[] => store.get<PastQuery[]>("history") ?? [];
  const [queries, setQueries] = useState(stored);
  /** Set while storage is full or refused, so that the page at least keeps its own. */
  const unstored = useRef<PastQuery[]>();
  function add(text: string): void {
    const sql = text.trim();
    if (sql === "") return;
    let room = KEPT_CHARACTERS;
    // Another page may have added to it.
    const earlier = (unstored.current ?? stored()).filter((past) => past.sql !== sql && (room -= past.sql.length) > 0);
    const next = [{ sql, at: Date.now() }, ...earlier].slice(0, KEPT_QUERIES);
    unstored.current = store.set("history", next) ? undefined : next;
    setQueries(next);
  }
  return { queries, add };
}

export function useTabs(user: string | null, firstSql: string) {
  const store = lastingStore(user, "tab");
  const [, render] = useState({});
  const state = useRef<{ tabs: Tab[]; current: Tab; isSaved: boolean }>();
  if (!state.current) {
    const stored = store.keys().map((key) => ({ ...newTab(""), ...store.get<Partial<Tab>>(key), storedAs: key }));
    const tabs = stored.length > 0 ? stored.sort((a, b) => a.createdAt - b.createdAt) : [newTab(firstSql)];
    const current = tabs.find(({ storedAs }) => storedAs === tabStore().get("current")) ?? tabs.at(-1)!;
    state.current = { tabs, current, isSaved: true };
  }
  const own = state.current;

  function select(tab: Tab): void {
    own.current = tab;
    tabStore().set("current", tab.storedAs);
    render({});
  }
  function edit(tab: Tab, sql: string): void {
    tab.sql = sql;
    own.isSaved = store.set(tab.storedAs, { sql, createdAt: tab.createdAt });
    select(own.current);
  }
  function add(sql: string): Tab {
    const tab = newTab(sql);
    own.tabs = [...own.tabs, (own.current = tab)];
    edit(tab, sql);
    return tab;
  }
  /** Shows the tab that has this text, or a new one. */
  function open(sql: string): Tab {
    select(own.tabs.find((tab) => tab.sql === sql) ?? add(sql));
    return own.current;
  }
  function close(tab: Tab): void {
    const at = own.tabs.indexOf(tab);
    own.tabs = own.tabs.toSpliced(at, 1);
    store.remove(tab.storedAs);
    select(tab === own.current ? (own.tabs[at] ?? own.tabs.at(-1) ?? add("")) : own.current);
  }

  // When another page changes a tab that this one has too, this one keeps its own text under a new key.
  useEffect(() => {
    function onStorage({ key, newValue }: StorageEvent): void {
      const tab = own.tabs.find(({ storedAs }) => store.prefix + storedAs === key);
      if (!tab || newValue === null) return;
      tab.storedAs = randomName();
      edit(tab, tab.sql);
    }
    addEventListener("storage", onStorage);
    return () => removeEventListener("storage", onStorage);
  }, []);

  return { ...own, select, edit, add, open, close };
}
