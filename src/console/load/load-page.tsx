// Loads a file: choose it, see how it reads, settle what is ambiguous, and upload it.
import { useRef, useState } from "preact/hooks";
import { counted, formatBytes } from "../../core/amounts.ts";
import { parseJsonValue } from "../../core/json.ts";
import type { Value } from "../../core/values.ts";
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import type { ConsoleSetup } from "../../server/console/index.ts";
import type { FilePreview } from "../../server/console/previews.ts";
import { request, withParameters } from "../api.ts";
import { Confirm } from "../dialog.tsx";
import { formatTime, quoted } from "../format.ts";
import { usePreview } from "../hooks.ts";
import { Cell } from "../sql/cell.tsx";
import { type Column, Field, Problem, Select, Table, TextInput } from "../widgets.tsx";
import { Loading } from "./loading.tsx";
import { inLabels, OptionFields, type Options, parametersOf } from "./options.tsx";

const COLUMN_TYPES = ["string", "long", "double", "boolean", "timestamp", "date", "json"];

const nameFrom = ({ name }: File): string => name.replace(/\.(gz|zstd?)$/i, "").replace(/(?<=.)\.\w+$/, "");

/** The daemon samples only the start of a stream, but Parquet is read from its end. */
async function previewOf(file: File, parameters: Options, headBytes: number, signal: AbortSignal) {
  const body = (await file.slice(0, 4).text()) === "PAR1" ? file : file.slice(0, headBytes);
  const response = await request(withParameters("console/file-preview", parameters), { method: "POST", body, signal });
  return parseJsonValue(await response.text()) as FilePreview;
}

type PreviewProps = {
  preview: FilePreview;
  types: Map<string, string>;
  onType: (column: string, type: string) => void;
};

function Preview({ preview: { schema, notes, firstRows }, types, onType }: PreviewProps) {
  const { format, timeColumn, timeFormat } = schema;
  const columns = schema.columns.map(({ name, type, sqlType }, at): Column<Value[]> => {
    const found: [string, string] = ["", types.has(name) ? "Automatic" : (sqlType ?? type).toLowerCase()];
    const options = [found, ...COLUMN_TYPES.map((each): [string, string] => [each, `as ${each}`])];
    return {
      title: [
        name,
        <Select
          aria-label={`Type of ${name}`}
          value={types.get(name) ?? ""}
          options={options}
          onChange={(next) => onType(name, next)}
        />,
      ],
      cell: (row) => <Cell value={row[at + 1]!} column={name} />,
    };
  });
  const time: Column<Value[]> = {
    title: ["__time", <small>UTC</small>],
    cell: ([ms]) => ms !== null && <span>{formatTime(Number(ms))}</span>,
  };
  return (
    <>
      <p>
        Read as {format}, with{" "}
        {timeColumn === null ? "no time column" : `the time from ${quoted(timeColumn)} (${timeFormat})`}.{" "}
        <span class="note">Other values are shown as the file has them.</span>
      </p>
      {notes.map((note) => (
        <p class="note">{inLabels(note)}</p>
      ))}
      <Table label="First rows" columns={[time, ...columns]} rows={firstRows} />
    </>
  );
}

type Props = { setup: ConsoleSetup; dataSources: DataSourceSummary[] };

function FileForm({ file, setup, dataSources, onDone }: Props & { file: File; onDone: () => void }) {
  const [options, setOptions] = useState<Options>({ dataSource: nameFrom(file) });
  const [types, setTypes] = useState(new Map<string, string>());
  const [step, setStep] = useState<"form" | "question" | "loading">("form");
  const [failure, setFailure] = useState<string>();
  const columnTypes = types.size > 0 ? JSON.stringify(Object.fromEntries(types)) : "";
  const parameters = parametersOf({ ...options, name: file.name, columnTypes });
  const { data, error } = usePreview(JSON.stringify(parameters), (signal) =>
    previewOf(file, parameters, setup.previewBytes, signal),
  );
  // The last preview stays, so that a type that does not fit can be changed back.
  const last = useRef<FilePreview>();
  const preview = (last.current = data ?? last.current);
  const existing = dataSources.find(({ name }) => name === options.dataSource);
  const chunk = options.segmentGranularity || "day";

  function set(name: string, value: string): void {
    setOptions({ ...options, [name]: value });
    setFailure(undefined);
  }
  const setType = (column: string, type: string): void =>
    setTypes(new Map([...new Map(types).set(column, type)].filter(([, each]) => each)));
  function onFailure(message: string): void {
    setFailure(message);
    setStep("form");
  }
  const problem = error ?? failure ?? "";
  const heading = (
    <div class="toolbar">
      <h1>{file.name}</h1>
      <span class="note">{formatBytes(file.size)}</span>
      {step !== "loading" && (
        <button class="end" onClick={onDone}>
          Choose another file
        </button>
      )}
    </div>
  );
  if (step === "loading")
    return (
      <section class="card">
        {heading}
        <Loading {...{ file, parameters, onFailure, onDone }} />
      </section>
    );
  return (
    <section class="card result">
      {heading}
      <div class="fields">
        <Field label="Datasource">
          <TextInput value={options.dataSource!} onChange={(name) => set("dataSource", name)} />
        </Field>
        {(existing || options.replace) && (
          <Field label={`It has ${counted(existing?.rows ?? 0, "row")}`}>
            <Select
              value={options.replace ?? ""}
              options={[
                ["", "Add to them"],
                ["true", `Replace the file's ${chunk}s`],
              ]}
              onChange={(mode) => set("replace", mode)}
            />
          </Field>
        )}
      </div>
      <OptionFields options={options} problem={problem} onChange={set} />
      <Problem message={inLabels(problem)} />
      <div class="toolbar">
        <button
          class="primary"
          aria-disabled={!data}
          onClick={() => data && setStep(options.replace ? "question" : "loading")}
        >
          Load
        </button>
        {!data && !error && <span class="note">Reading the file…</span>}
      </div>
      {preview && (
        <div class={data ? "stack" : "stack stale"}>
          <Preview preview={preview} types={types} onType={setType} />
        </div>
      )}
      {step === "question" && (
        <Confirm
          title={`Replace rows of ${quoted(data!.dataSource)}?`}
          action="Replace"
          onConfirm={async () => setStep("loading")}
          onClose={() => setStep("form")}
        >
          <p>
            {options.interval
              ? `All rows in ${options.interval} give`
              : `Every ${chunk} in which the file has a row gives`}{" "}
            way to the rows of {file.name}. The history can undo it.
          </p>
        </Confirm>
      )}
    </section>
  );
}

export function LoadPage(props: Props) {
  const [file, setFile] = useState<File>();
  const [problem, setProblem] = useState<string>();
  function choose(files: FileList | null | undefined): void {
    const isOne = files?.length === 1;
    setProblem(isOne ? undefined : "Choose one file. For several at once, use thaw ingest.");
    if (isOne) setFile(files[0]);
  }
  function onDrop(event: DragEvent): void {
    event.preventDefault();
    choose(event.dataTransfer?.files);
  }
  if (file) return <FileForm {...props} file={file} onDone={() => setFile(undefined)} />;
  return (
    <label class="card empty drop-zone" onDragOver={(event) => event.preventDefault()} onDrop={onDrop}>
      <h2>Drop a file here, or choose one</h2>
      <p>CSV, TSV, JSON or Parquet, plain or in gzip or zstd. You see how it reads before anything is loaded.</p>
      <input type="file" aria-label="File" onChange={({ currentTarget }) => choose(currentTarget.files)} />
      <Problem message={problem} />
    </label>
  );
}
