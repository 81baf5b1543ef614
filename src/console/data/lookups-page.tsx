import { useState } from "preact/hooks";
import { counted, formatBytes, formatCount } from "../../core/amounts.ts";
import type { LookupSummary } from "../../node/lookups.ts";
import { request } from "../api.ts";
import { Confirm, DialogButton } from "../dialog.tsx";
import { quoted } from "../format.ts";
import { linkTo, usePolled } from "../hooks.ts";
import { quoteName } from "../sql/words.ts";
import { Empty, Field, Problem, Table, TextArea, TextInput } from "../widgets.tsx";

const ROUTE = "thaw/v1/lookups";
const pathOf = (name: string): string => `${ROUTE}/${encodeURIComponent(name)}`;

/** A larger lookup is left to SQL and to the command. */
const MAX_SHOWN_ENTRIES = 20_000;

type Entries = Record<string, string>;

type EditProps = {
  name?: string;
  entries?: Entries;
  existing: LookupSummary[];
  onSaved: (name: string) => void;
  onClose: () => void;
};

function EditDialog({ name: given, entries, existing, onSaved, onClose }: EditProps) {
  const [name, setName] = useState(given ?? "");
  const [text, setText] = useState(entries ? JSON.stringify(entries, null, 2) : "");
  const replaced = existing.find((lookup) => lookup.name === name);
  async function save(): Promise<void> {
    await request(pathOf(name), { method: "POST", body: text });
    onClose();
    onSaved(name);
  }
  return (
    <Confirm
      title={
        replaced ? `Replace the ${counted(replaced.entries, "entry", "entries")} of ${quoted(name)}?` : "New lookup"
      }
      action="Save"
      onConfirm={name && text.trim() ? save : undefined}
      onClose={onClose}
    >
      {given === undefined && (
        <Field label="Name">
          <TextInput value={name} onChange={setName} />
        </Field>
      )}
      <Field label="Keys and values, as JSON">
        <TextArea value={text} onChange={setText} placeholder={'{ "DE": "Germany", "JP": "Japan" }'} />
      </Field>
      <p class="note">
        For a CSV file, use <code>thaw lookup</code>.
      </p>
    </Confirm>
  );
}

type Shared = { existing: LookupSummary[]; mayWrite: boolean; version: string; onSaved: (name?: string) => void };

function EntryList({ name, mayWrite, version, ...shared }: Shared & { name: string }) {
  const { data: entries, error } = usePolled<Entries>(pathOf(name), { everyMs: () => undefined, version });
  const [sought, seek] = useState("");
  if (!entries) return <Problem message={error} />;
  const matches = (text: string): boolean => text.toLowerCase().includes(sought.toLowerCase());
  return (
    <>
      <div class="toolbar">
        <TextInput aria-label="Search" placeholder="Search" value={sought} onChange={seek} />
        {mayWrite && (
          <DialogButton label="Edit" dialog={(onClose) => <EditDialog {...{ name, entries, onClose, ...shared }} />} />
        )}
      </div>
      <Table
        key={sought}
        label="Entries"
        rows={Object.entries(entries).filter((entry) => entry.some(matches))}
        columns={[
          { title: "Key", cell: ([key]) => key },
          { title: "Value", kind: "wide", cell: ([, value]) => value },
        ]}
      />
    </>
  );
}

function Detail({ lookup: { name, entries }, ...shared }: Shared & { lookup: LookupSummary }) {
  const remove = () => request(pathOf(name), { method: "DELETE" }).then(() => shared.onSaved());
  const question = (onClose: () => void) => (
    <Confirm title={`Delete the lookup ${quoted(name)}?`} action="Delete" onConfirm={remove} onClose={onClose}>
      <p>It has {counted(entries, "entry", "entries")}. Queries that use it will fail, and this cannot be undone.</p>
    </Confirm>
  );
  return (
    <section class="card">
      <div class="toolbar">
        <a href={linkTo("lookups")}>Lookups</a> /<h1>{name}</h1>
        <a class="button primary end" href={linkTo("sql", `SELECT k, v\nFROM lookup.${quoteName(name)}\nLIMIT 100`)}>
          Query it
        </a>
        {shared.mayWrite && <DialogButton label="Delete" dialog={question} />}
      </div>
      {entries <= MAX_SHOWN_ENTRIES ? (
        <EntryList name={name} {...shared} />
      ) : (
        <p>Its {formatCount(entries)} entries are too many to list here.</p>
      )}
    </section>
  );
}

type Props = { name: string | null; mayWrite: boolean; commit: number | undefined };

export function LookupsPage({ name, mayWrite, commit }: Props) {
  const [saves, setSaves] = useState(0);
  const version = `${commit} ${saves}`;
  const { data: existing, error } = usePolled<LookupSummary[]>(ROUTE, { everyMs: () => undefined, version });
  if (!existing) return <Problem message={error} />;
  function onSaved(shown?: string): void {
    setSaves(saves + 1);
    location.hash = linkTo("lookups", shown);
  }
  const lookup = existing.find((each) => each.name === name);
  if (lookup) return <Detail {...{ lookup, existing, mayWrite, version, onSaved }} />;
  return (
    <section class="card">
      <div class="toolbar">
        <h1>Lookups</h1>
        <span class="end">
          {mayWrite && (
            <DialogButton label="New lookup" dialog={(onClose) => <EditDialog {...{ existing, onSaved, onClose }} />} />
          )}
        </span>
      </div>
      {existing.length === 0 ? (
        <Empty title="There are no lookups">A lookup maps keys to values, as in LOOKUP(country, 'names').</Empty>
      ) : (
        <Table
          label="Lookups"
          rows={existing}
          columns={[
            { title: "Name", kind: "wide", cell: (row) => <a href={linkTo("lookups", row.name)}>{row.name}</a> },
            { title: "Entries", kind: "number", cell: ({ entries }) => formatCount(entries) },
            { title: "Size", kind: "number", cell: ({ bytes }) => formatBytes(bytes) },
          ]}
        />
      )}
    </section>
  );
}
