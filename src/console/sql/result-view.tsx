import { useState } from "preact/hooks";
import { counted } from "../../core/amounts.ts";
import type { Value } from "../../core/values.ts";
import { type Column, Switch, Table } from "../widgets.tsx";
import { Cell } from "./cell.tsx";
import { Chart } from "./chart.tsx";
import type { Result } from "./result.ts";
import { isNumeric } from "./words.ts";

const tableColumns = ({ columns }: Result): Column<Value[]>[] =>
  columns.map(({ name, sqlType }, at) => ({
    title: [name, <small>{sqlType}</small>],
    kind: isNumeric(sqlType) ? "number" : undefined,
    cell: (row) => <Cell value={row[at]!} column={name} />,
  }));

type Props = { id: string; result: Result; isDark: boolean; onDownload: () => void };

export function ResultView({ id, result, isDark, onDownload }: Props) {
  const [view, setView] = useState("Table");
  const rows = counted(result.rows.length, "row");
  return (
    <section class="card result" aria-label="Result">
      <div class="toolbar">
        <Switch label="Show as" names={["Table", "Chart"]} value={view} onChange={setView} />
        <span class="note">{result.isCut ? `The first ${rows}; there are more` : rows}</span>
        <button class="end" onClick={onDownload}>
          {result.isCut ? "Run again for a CSV of all rows" : "Download CSV"}
        </button>
      </div>
      {view === "Table" ? (
        <Table key={id} label="Rows" columns={tableColumns(result)} rows={result.rows} />
      ) : (
        // The user's choice of chart lasts for as long as results have the same columns.
        <Chart key={JSON.stringify(result.columns)} result={result} isDark={isDark} />
      )}
    </section>
  );
}
