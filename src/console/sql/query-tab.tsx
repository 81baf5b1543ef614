// One query tab: its editor, its result and its cost. It keeps running while another tab is shown.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isWrite } from "../../cli/sql/statements.ts";
import { counted } from "../../core/amounts.ts";
import { messageOf } from "../../core/errors.ts";
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import type { ConsoleSetup } from "../../server/console/index.ts";
import type { LoggedQuery } from "../../server/console/query-log.ts";
import { postJson, withParameters } from "../api.ts";
import { Cost, useTrace } from "../cost/cost.tsx";
import { Dialog, DialogButton } from "../dialog.tsx";
import { linkTo, usePolled } from "../hooks.ts";
import { JobDialog } from "../jobs/job.tsx";
import { Problem, Status } from "../widgets.tsx";
import { createEditor, type Editor } from "./editor.ts";
import { ResultView } from "./result-view.tsx";
import { csvFile, type CsvFile, type Result } from "./result.ts";
import { fetchCsv, fetchResult } from "./run.ts";
import { type Attempt, useRunner } from "./use-runner.ts";

type Answer = { id: string; sql: string; result: Result };

const RUN_KEYS = /Mac|iP/.test(navigator.platform) ? "⌘ Enter" : "Ctrl+Enter";

const LOOK_AGAIN_MS = 300;

type CostProps = { setup: ConsoleSetup; resultRows: number | undefined };

function TracedCost({ number, setup, resultRows }: CostProps & { number: number }) {
  const { data: query } = useTrace(number);
  return query ? (
    <section class="card" aria-label="Cost">
      <div class="toolbar">
        <h2>Cost</h2>
        {query.status !== "succeeded" && <Status {...query} />}
      </div>
      <Cost query={query} settings={setup.fetchSettings} resultRows={resultRows} />
    </section>
  ) : null;
}

/** The daemon may not have heard of a running query yet, and never hears the id of one that it refused. */
function CostOf({ attempt: { id, status }, ...props }: CostProps & { attempt: Attempt }) {
  const { data } = usePolled<LoggedQuery[]>(withParameters("thaw/v1/queries", { id }), {
    version: status,
    everyMs: (found) => (found.length === 0 && status === "running" ? LOOK_AGAIN_MS : undefined),
  });
  return data?.[0] ? <TracedCost key={status} number={data[0].number} {...props} /> : null;
}

/** A download has a runner of its own, so that running a query does not stop it. */
function useDownload() {
  const { attempt, isRunning, start, cancel } = useRunner();
  const [notice, setNotice] = useState<string>();
  function save({ parts, notice }: CsvFile): void {
    const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "result.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    setNotice(notice());
  }
  function download({ sql, result }: Answer): void {
    if (isRunning) return;
    void start(sql, async (query) => {
      const file = result.isCut ? await fetchCsv(query) : csvFile();
      if (!result.isCut) file.add(result);
      save(file);
    });
  }
  const status = isRunning ? (
    <p class="toolbar note">
      Fetching the CSV… <button onClick={cancel}>Stop the download</button>
    </p>
  ) : attempt?.error ? (
    <Problem message={`The CSV was not saved. ${attempt.error}`} />
  ) : (
    attempt?.status === "succeeded" && notice && <p class="note">{notice}</p>
  );
  return { download, status };
}

const LinkDialog = ({ sql, onClose }: { sql: string; onClose: () => void }) => (
  <Dialog title="A link to this query" onClose={onClose}>
    <input
      aria-label="Link"
      readOnly
      value={location.origin + location.pathname + linkTo("sql", sql)}
      onFocus={({ currentTarget }) => currentTarget.select()}
    />
    <div class="toolbar">
      <span class="note">It holds the text, and opens it in a new tab without running it.</span>
      <button class="end" onClick={onClose}>
        Close
      </button>
    </div>
  </Dialog>
);

function WriteDialog({ sql, onClose }: { sql: string; onClose: () => void }) {
  const submit = async () => (await postJson<{ taskId: string }>("druid/v2/sql/task", { query: sql })).taskId;
  return (
    <JobDialog title="Run this statement, which changes data?" action="Run it" submit={submit} onClose={onClose}>
      <pre>{sql}</pre>
    </JobDialog>
  );
}

type Props = {
  setup: ConsoleSetup;
  dataSources: DataSourceSummary[];
  text: string;
  isShown: boolean;
  isDark: boolean;
  /** The tab runs whenever this becomes another object. */
  runRequest: object | undefined;
  onEditor: (editor: Editor | undefined) => void;
  onChange: (text: string) => void;
  onRun: (sql: string) => void;
  /** Shown until the first run. */
  children: ComponentChildren;
};

export function QueryTab(props: Props) {
  const { setup, text, isShown, isDark, runRequest } = props;
  // The editor is made once, and must not keep the first props.
  const latest = useRef(props);
  latest.current = props;
  const box = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor>();
  const [answer, setAnswer] = useState<Answer>();
  const [write, setWrite] = useState<string>();
  const { attempt, isRunning, start, cancel } = useRunner();
  const csv = useDownload();

  function run(): void {
    const statement = editor.current!.statement();
    if (!statement) return;
    const { sql } = statement;
    latest.current.onRun(sql);
    if (isWrite(sql) && latest.current.setup.mayWrite) return setWrite(sql);
    void start(sql, async (query) => {
      // The last result stays until there is a new one, but must never pass for that of a query that failed.
      const result = await fetchResult(query).catch((error: unknown) => {
        setAnswer(undefined);
        editor.current!.showError(statement, messageOf(error));
        throw error;
      });
      query.signal.throwIfAborted();
      setAnswer({ id: query.id, sql, result });
    });
  }

  useLayoutEffect(() => {
    editor.current = createEditor(box.current!, {
      text,
      vocabulary: () => ({
        tables: [...latest.current.dataSources, ...setup.systemTables],
        functions: setup.functions,
      }),
      onRun: run,
      onChange: (changed) => latest.current.onChange(changed),
    });
    props.onEditor(editor.current);
    return () => {
      props.onEditor(undefined);
      editor.current!.destroy();
    };
  }, []);
  useEffect(() => runRequest && run(), [runRequest]);
  useEffect(() => {
    if (!isShown) return undefined;
    editor.current!.focus();
    // An Escape that closes a dialog or the list of completions is not meant for the query.
    function onKeyDown({ key, defaultPrevented }: KeyboardEvent): void {
      if (key === "Escape" && !defaultPrevented && !document.querySelector("dialog")) cancel();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [isShown]);

  const rows = answer?.id === attempt?.id ? answer?.result.rows.length : undefined;
  const outcome = {
    running: "Running…",
    canceled: "Canceled.",
    failed: "",
    succeeded: `Got ${counted(rows ?? 0, "row")}.`,
  };
  return (
    <div class="stack" hidden={!isShown}>
      <section class="card">
        <div class="editor" ref={box} />
        <div class="toolbar">
          <button class="primary" title="Runs the selection, or the statement at the cursor" onClick={run}>
            Run <kbd>{RUN_KEYS}</kbd>
          </button>
          <button aria-disabled={!isRunning} onClick={cancel}>
            Cancel <kbd>Esc</kbd>
          </button>
          <span class="note" role="status">
            {attempt && outcome[attempt.status]}
          </span>
          <span class="end">
            <DialogButton label="Link" dialog={(onClose) => <LinkDialog sql={text} onClose={onClose} />} />
          </span>
        </div>
        <Problem message={attempt?.error} />
        {csv.status}
      </section>
      {!attempt && props.children}
      {answer && (
        <div class={isRunning ? "stale" : undefined}>
          <ResultView {...answer} isDark={isDark} onDownload={() => csv.download(answer)} />
        </div>
      )}
      {attempt && <CostOf key={attempt.id} attempt={attempt} setup={setup} resultRows={rows} />}
      {write !== undefined && <WriteDialog sql={write} onClose={() => setWrite(undefined)} />}
    </div>
  );
}
