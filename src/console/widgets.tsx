import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../core/amounts.ts";
import { formatShare, percent } from "./format.ts";
import { linkTo } from "./hooks.ts";

export const Problem = ({ message }: { message: string | null | undefined }) =>
  message ? (
    <p class="problem" role="alert">
      {message}
    </p>
  ) : null;

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    {children}
  </div>
);

export const NoData = ({ mayWrite }: { mayWrite: boolean }) => (
  <Empty title="There is no data yet">
    {mayWrite && (
      <p>
        <a href={linkTo("load")}>Load a CSV, JSON or Parquet file</a>, or start the daemon with{" "}
        <code>thaw serve --sample</code>.
      </p>
    )}
  </Empty>
);

/** Without a share it only shows that work goes on. The key keeps an earlier value from staying on the element. */
export const Progress = ({ share }: { share: number | undefined }) =>
  share === undefined ? (
    <progress key="unknown" aria-label="Progress" />
  ) : (
    <progress aria-label="Progress" value={share} />
  );

export const Status = ({ status, progress }: { status: string; progress: number }) => (
  <span class={`status ${status}`}>
    {status}
    {/* A job that has read all of its input may still have much to write, so a full bar would mislead. */}
    {status === "running" && (progress < 1 ? <Progress share={progress || undefined} /> : ", finishing")}
  </span>
);

export const Meter = ({ part, whole }: { part: number; whole: number }) => (
  <span class="meter track">
    <span class="cached" style={{ width: percent(part, whole) }} />
  </span>
);

export const CacheMeter = ({ cachedBytes, bytes }: { cachedBytes: number; bytes: number }) => (
  <span class="cache-meter">
    <Meter part={cachedBytes} whole={bytes} />
    {formatShare(cachedBytes, bytes)}
  </span>
);

export type Figure = [label: string, value: string, note?: string];

export const Figures = ({ figures }: { figures: Figure[] }) => (
  <dl class="figures">
    {figures.map(([label, value, note]) => (
      <div>
        <dt>{label}</dt>
        <dd>{value}</dd>
        {note && <dd class="note">{note}</dd>}
      </div>
    ))}
  </dl>
);

export const Legend = ({ entries }: { entries: [swatch: string, label: string][] }) => (
  <ul class="legend">
    {entries.map(([swatch, label]) => (
      <li>
        <span class={`swatch ${swatch}`} />
        {label}
      </li>
    ))}
  </ul>
);

type Paging = { page: number; pageSize: number; total: number; onPage: (page: number) => void };

export function Pager({ page, pageSize, total, onPage }: Paging) {
  if (total <= pageSize && page === 0) return null;
  const end = Math.min(total, (page + 1) * pageSize);
  // A disabled button would drop the keyboard's focus on reaching the last page.
  const step = (label: string, to: number, isPossible: boolean) => (
    <button aria-disabled={!isPossible} onClick={() => isPossible && onPage(to)}>
      {label}
    </button>
  );
  return (
    <div class="pager">
      <span>
        {formatCount(Math.min(end, page * pageSize + 1))}–{formatCount(end)} of {formatCount(total)}
      </span>
      {step("Previous", page - 1, page > 0)}
      {step("Next", page + 1, end < total)}
    </div>
  );
}

export type Column<Row> = {
  title: ComponentChildren;
  cell: (row: Row) => ComponentChildren;
  /** `number` is set to the right. `wide` takes the room that is left, and is cut short. */
  kind?: "number" | "wide";
};

type TableProps<Row> = {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  /** For rows that move, so that focus moves with them. */
  keyOf?: (row: Row) => string | number;
};

const PAGE_ROWS = 100;

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row>) {
  const [page, setPage] = useState(0);
  return (
    <>
      <div class="table" role="region" aria-label={label} tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map(({ title, kind }) => (
                <th class={kind} scope="col">
                  {title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS).map((row) => (
              <tr key={keyOf?.(row)}>
                {columns.map(({ cell, kind }) => (
                  <td class={kind}>{cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager page={page} pageSize={PAGE_ROWS} total={rows.length} onPage={setPage} />
    </>
  );
}

export const Field = ({
  label,
  isMarked,
  children,
}: {
  label: string;
  isMarked?: boolean;
  children: ComponentChildren;
}) => (
  <label class={isMarked ? "field marked" : "field"}>
    <span>{label}</span>
    {children}
  </label>
);

type Editing = { value: string; onChange: (value: string) => void; "aria-label"?: string };

export const TextInput = ({
  onChange,
  ...rest
}: Editing & { placeholder?: string; type?: "password"; autocomplete?: string }) => (
  <input {...rest} spellcheck={false} onInput={({ currentTarget }) => onChange(currentTarget.value)} />
);

export const TextArea = ({ onChange, ...rest }: Editing & { placeholder?: string }) => (
  <textarea {...rest} rows={14} spellcheck={false} onInput={({ currentTarget }) => onChange(currentTarget.value)} />
);

export const Select = ({ onChange, options, ...rest }: Editing & { options: [value: string, label: string][] }) => (
  <select {...rest} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
    {options.map(([value, label]) => (
      <option value={value}>{label}</option>
    ))}
  </select>
);

export const Switch = ({ label, names, value, onChange }: Editing & { label: string; names: string[] }) => (
  <span class="switch" role="group" aria-label={label}>
    {names.map((name) => (
      <button aria-pressed={name === value} onClick={() => onChange(name)}>
        {name}
      </button>
    ))}
  </span>
);
