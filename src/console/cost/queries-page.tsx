// The recent queries of all clients or, for a read-only user, their own.
import { useState } from "preact/hooks";
import { formatBytes, formatCount } from "../../core/amounts.ts";
import type { ConsoleSetup } from "../../server/console/index.ts";
import type { LoggedQuery, QueryTrace } from "../../server/console/query-log.ts";
import { Empty, Problem, Status, Table } from "../widgets.tsx";
import { request } from "../api.ts";
import { formatDuration, formatMoment } from "../format.ts";
import { linkTo, useAction, usePolled } from "../hooks.ts";
import { Cost, useTrace } from "./cost.tsx";

type Props = { setup: ConsoleSetup };

const clientOf = ({ user, address }: LoggedQuery): string => (user === null ? address : `${user} at ${address}`);

/** SQL comes as a field of JSON, or as the whole body. */
const hasWholeSql = ({ kind, text, body, isBodyCut }: QueryTrace): boolean =>
  !isBodyCut && (text !== body || (kind === "sql" && !/^\s*\{/.test(body)));

function QueryDetail({ number, setup }: Props & { number: string }) {
  const { data: query, error } = useTrace(number);
  const cancel = useAction();
  return (
    <section class="card">
      <div class="toolbar">
        <a href={linkTo("queries")}>Queries</a> /
        <h1>{query ? `Query of ${formatMoment(query.createdAt)}` : "Query"}</h1>
        {query && <Status {...query} />}
        {query?.status === "running" && (
          <button
            onClick={() => cancel.run(() => request(`thaw/v1/traces/${query.number}/cancel`, { method: "POST" }))}
          >
            Cancel query
          </button>
        )}
        {query && hasWholeSql(query) && (
          <a class="button end" href={linkTo("sql", query.text)}>
            Open in the editor
          </a>
        )}
      </div>
      <Problem message={error ?? cancel.error ?? query?.error} />
      {query && (
        <>
          <p class="note">
            From {clientOf(query)}
            {query.id !== null && `, with the id ${query.id}`}
          </p>
          <pre tabIndex={0}>{query.isBodyCut ? `${query.text}…` : query.text}</pre>
          {query.text !== query.body && (
            <details>
              <summary>The whole request</summary>
              <pre>{query.body}</pre>
            </details>
          )}
          {query.id !== null && <Cost query={query} settings={setup.fetchSettings} />}
        </>
      )}
    </section>
  );
}

const ORDERS = new Map<string, (query: LoggedQuery) => number>([
  ["Newest", ({ number }) => number],
  ["Slowest", ({ durationMs }) => durationMs],
  ["Most fetched", ({ stats }) => stats.bytesFetched],
]);

function QueryList({ seesAll }: { seesAll: boolean }) {
  const [order, setOrder] = useState("Newest");
  const [paused, setPaused] = useState<LoggedQuery[]>();
  const { data, error } = usePolled<LoggedQuery[]>("thaw/v1/queries", { everyMs: 2000 });
  if (data?.length === 0)
    return (
      <Empty title="No query has run yet">{seesAll ? "Those of every client" : "Yours"} will be listed here.</Empty>
    );
  const rank = ORDERS.get(order)!;
  return (
    <section class="card">
      <div class="toolbar">
        <h1>Recent queries</h1>
        <label class="end">
          Order{" "}
          <select value={order} onChange={({ currentTarget }) => setOrder(currentTarget.value)}>
            {Array.from(ORDERS.keys(), (name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
        <button onClick={() => setPaused(paused ? undefined : data)}>{paused ? "Resume" : "Pause"}</button>
      </div>
      <Problem message={error} />
      <Table
        label="Recent queries"
        rows={(paused ?? data ?? []).toSorted((a, b) => rank(b) - rank(a))}
        keyOf={({ number }) => number}
        columns={[
          { title: "Started", cell: ({ createdAt }) => formatMoment(createdAt) },
          { title: "Status", cell: (query) => <Status {...query} /> },
          {
            title: "Query",
            kind: "wide",
            cell: ({ number, kind, text }) => (
              <a href={linkTo("queries", number)}>
                <code>{kind === "explain" ? `explain: ${text}` : text.trim() || "(empty)"}</code>
              </a>
            ),
          },
          { title: "Client", cell: clientOf },
          { title: "Time", kind: "number", cell: ({ durationMs }) => formatDuration(durationMs) },
          { title: "Requests", kind: "number", cell: ({ stats }) => formatCount(stats.requests) },
          { title: "Fetched", kind: "number", cell: ({ stats }) => formatBytes(stats.bytesFetched) },
          { title: "Rows scanned", kind: "number", cell: ({ stats }) => formatCount(stats.rowsScanned) },
        ]}
      />
    </section>
  );
}

export const QueriesPage = ({ number, ...props }: Props & { number: string | null }) =>
  number === null ? <QueryList seesAll={props.setup.mayWrite} /> : <QueryDetail number={number} {...props} />;
