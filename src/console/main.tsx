// The console's shell: signing in, navigation, and the data that pages share.
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatBytes } from "../core/amounts.ts";
import type { ClusterStatus } from "../node/cluster.ts";
import type { NodeStatus } from "../node/runtime.ts";
import type { DataSourceSummary } from "../server/console/data-sources.ts";
import type { ConsoleSetup } from "../server/console/index.ts";
import { AUTHORIZATION } from "./api.ts";
import { QueriesPage } from "./cost/queries-page.tsx";
import { DataSourcesPage } from "./data/data-sources-page.tsx";
import { LookupsPage } from "./data/lookups-page.tsx";
import { RulesPage, useRuleDrafts } from "./data/rules-page.tsx";
import { StreamsPage } from "./data/streams-page.tsx";
import { linkTo, usePolled, useRoute, useThrottled } from "./hooks.ts";
import { JobsPage } from "./jobs/jobs-page.tsx";
import { LoadPage } from "./load/load-page.tsx";
import { LostNodes, NodesPage } from "./nodes-page.tsx";
import { SignIn, signOut } from "./sign-in.tsx";
import { SqlPage } from "./sql/sql-page.tsx";
import { tabStore } from "./storage.ts";
import { type Theme, useTheme } from "./theme.ts";
import { Empty, Meter, Problem } from "./widgets.tsx";

const PAGES = new Map([
  ["sql", "SQL"],
  ["datasources", "Datasources"],
  ["load", "Load data"],
  ["streams", "Streams"],
  ["lookups", "Lookups"],
  ["rules", "Rules"],
  ["queries", "Queries"],
  ["jobs", "Jobs"],
  ["nodes", "Nodes"],
]);

const WRITERS_PAGES = ["load", "jobs"];

/** How long the daemon may take to tell its status before it counts as frozen. */
const PATIENCE_MS = 5000;

/** A commit makes pages load their data again, and a stream commits every second. */
const RELOAD_MS = 4000;

const CacheGauge = ({ bytes, maxBytes }: { bytes: number; maxBytes: number }) => (
  <span class="cache-meter">
    Cache
    <Meter part={bytes} whole={maxBytes} />
    {formatBytes(bytes)} of {formatBytes(maxBytes)}
  </span>
);

function Console({ setup, theme, onRefused }: { setup: ConsoleSetup; theme: Theme; onRefused: () => void }) {
  const { page: wanted, item } = useRoute();
  const page = PAGES.has(wanted) ? wanted : "sql";
  const status = usePolled<NodeStatus>("thaw/v1/status", { everyMs: 2000, patienceMs: PATIENCE_MS });
  const commit = useThrottled(status.data?.commit, RELOAD_MS);
  // Summing every segment is not free, so only the page that shows how much is cached asks again without a commit.
  const { data: dataSources, error } = usePolled<DataSourceSummary[]>("thaw/v1/datasources", {
    everyMs: () => (page === "datasources" ? 5000 : undefined),
    version: `${commit} ${page}`,
  });
  const { data: cluster } = usePolled<ClusterStatus>("thaw/v1/nodes", {
    everyMs: ({ nats }) => (nats === "off" ? undefined : 2000),
  });
  const drafts = useRuleDrafts();
  useEffect(() => void (document.title = `${PAGES.get(page)} · Thaw`), [page]);
  useEffect(() => (status.status === 401 ? onRefused() : undefined), [status.status]);

  const { mayWrite, user } = setup;
  const isAllowed = (name: string): boolean => mayWrite || !WRITERS_PAGES.includes(name);
  const links = [...PAGES].filter(([name]) => (name === "nodes" ? cluster && cluster.nats !== "off" : isAllowed(name)));
  const running = new Map([
    ["queries", status.data?.runningQueries],
    ["jobs", status.data?.runningTasks],
  ]);

  return (
    <>
      <header>
        <span class="brand">
          <img src="console/icon.svg" alt="" width={24} height={24} />
          Thaw
        </span>
        <nav aria-label="Pages">
          {links.map(([name, title]) => (
            <a href={linkTo(name)} aria-current={name === page ? "page" : undefined}>
              {title}
              {!!running.get(name) && <span class="badge">{running.get(name)}</span>}
            </a>
          ))}
        </nav>
        <span class="facts">
          {status.data && <CacheGauge bytes={status.data.cacheBytes} maxBytes={setup.cacheMaxBytes} />}
          {user && <span>{mayWrite ? user : `${user} (read-only)`}</span>}
          {tabStore().get(AUTHORIZATION) !== undefined && (
            <button class="quiet" onClick={signOut}>
              Sign out
            </button>
          )}
          <button class="quiet" onClick={theme.toggle}>
            {theme.isDark ? "Light" : "Dark"} theme
          </button>
        </span>
      </header>
      <main>
        <Problem message={status.error ?? error} />
        {cluster && page !== "nodes" && <LostNodes cluster={cluster} />}
        {dataSources && (
          <>
            {/* These two stay while another page shows, so that their queries and uploads go on. */}
            <div hidden={page !== "sql"}>
              <SqlPage
                {...{ setup, dataSources }}
                linked={page === "sql" ? item : null}
                isShown={page === "sql"}
                isDark={theme.isDark}
              />
            </div>
            {mayWrite && (
              <div hidden={page !== "load"}>
                <LoadPage {...{ setup, dataSources }} />
              </div>
            )}
            {page === "datasources" && <DataSourcesPage {...{ dataSources, mayWrite, commit }} name={item} />}
            {page === "streams" && <StreamsPage mayWrite={mayWrite} id={item} />}
            {page === "lookups" && <LookupsPage {...{ mayWrite, commit }} name={item} />}
            {page === "rules" && <RulesPage {...{ dataSources, mayWrite, commit, drafts }} name={item} />}
            {page === "queries" && <QueriesPage setup={setup} number={item} />}
            {page === "jobs" && mayWrite && <JobsPage run={item} />}
            {page === "nodes" && cluster && <NodesPage cluster={cluster} />}
            {!isAllowed(page) && <Empty title="This page is for read-write users" />}
          </>
        )}
      </main>
      <footer>
        Thaw {setup.version} · Times are UTC ·{" "}
        {status.data?.usesBitmapIndexes === false &&
          "Bitmap indexes go unused, since the package roaring cannot load · "}
        <a href="console/licenses.txt">Licences</a>
      </footer>
    </>
  );
}

function App() {
  const theme = useTheme();
  const [attempts, setAttempts] = useState(0);
  const askAgain = (): void => setAttempts(attempts + 1);
  const setup = usePolled<ConsoleSetup>("console/setup", {
    everyMs: 60_000,
    version: String(attempts),
    patienceMs: PATIENCE_MS,
  });
  if (setup.status === 401) return <SignIn onSignedIn={askAgain} />;
  if (setup.data) return <Console setup={setup.data} theme={theme} onRefused={askAgain} />;
  return (
    <main>
      <Problem message={setup.error} />
    </main>
  );
}

render(<App />, document.getElementById("app")!);
