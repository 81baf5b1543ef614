import { useRef, useState } from "preact/hooks";
import { intervalsText } from "../../cli/tasks/reports.ts";
import type { Commit } from "../../maintenance/history.ts";
import { formatMoment, formatRows } from "../format.ts";
import { linkTo } from "../hooks.ts";
import { type Column, Problem, Table } from "../widgets.tsx";
import { UndoDialog, useDryRun } from "./maintenance.tsx";

const PAGE_COMMITS = 20;
const UNDOABLE: Commit["kind"][] = ["append", "replace", "drop", "delete", "attach", "restore"];

const rowsText = (rows: number | null, { isExact }: Commit): string =>
  rows === null ? "erased" : rows === 0 ? "" : formatRows({ rows, isExact });

const OWNER: Column<Commit> = {
  title: "Datasource",
  cell: ({ kind, dataSource }) =>
    dataSource !== null && <a href={linkTo(kind === "rules" ? "rules" : "datasources", dataSource)}>{dataSource}</a>,
};

/** The commits of one datasource, or of all. `version` is the daemon's latest commit. */
export function History({ dataSource, version }: { dataSource?: string; version: number | undefined }) {
  const [befores, setBefores] = useState<number[]>([]);
  const [undoing, setUndoing] = useState<Commit>();
  const task = { type: "history", dataSource, limit: PAGE_COMMITS, before: befores.at(-1) } as const;
  const { data, error } = useDryRun(task, version);
  const latest = useRef<Commit[]>([]);
  const commits = (latest.current = data?.commits ?? latest.current);
  return (
    <section class="card">
      <h2>History</h2>
      <Problem message={error} />
      <Table
        label="History"
        rows={commits}
        keyOf={({ commit }) => commit}
        columns={[
          { title: "Commit", kind: "number", cell: ({ commit }) => commit },
          { title: "Time", cell: ({ time }) => formatMoment(Date.parse(time)) },
          { title: "Kind", cell: ({ kind, undoes }) => (undoes === null ? kind : `${kind} of ${undoes}`) },
          ...(dataSource === undefined ? [OWNER] : []),
          { title: "Rows added", kind: "number", cell: (commit) => rowsText(commit.rowsAdded, commit) },
          { title: "Rows removed", kind: "number", cell: (commit) => rowsText(commit.rowsRemoved, commit) },
          { title: "Intervals", kind: "wide", cell: ({ intervals }) => intervalsText(intervals) },
          {
            title: "",
            cell: (commit) =>
              UNDOABLE.includes(commit.kind) && <button onClick={() => setUndoing(commit)}>Undo</button>,
          },
        ]}
      />
      {(befores.length > 0 || commits.length === PAGE_COMMITS) && (
        <div class="pager">
          {befores.length > 0 && <button onClick={() => setBefores(befores.slice(0, -1))}>Later</button>}
          {commits.length === PAGE_COMMITS && (
            <button onClick={() => setBefores([...befores, commits.at(-1)!.commit])}>Earlier</button>
          )}
        </div>
      )}
      {undoing && <UndoDialog commit={undoing} onClose={() => setUndoing(undefined)} />}
    </section>
  );
}
