import { useState } from "preact/hooks";
import type { TaskState } from "../../jobs/task.ts";
import { Confirm } from "../dialog.tsx";
import { formatDuration, formatMoment, quoted } from "../format.ts";
import { linkTo, usePolled } from "../hooks.ts";
import { Empty, Figures, Problem, Status, Table } from "../widgets.tsx";
import { cancelJob, linkToRun, Report, useJob, workDone } from "./job.tsx";

function durationOf({ status, createdAt, finishedAt }: TaskState): string {
  const end = status === "running" ? Date.now() : finishedAt;
  return end === null ? "" : formatDuration(Math.max(0, end - createdAt));
}

const typeOf = ({ type, dryRun }: TaskState): string => (dryRun ? `${type} (dry run)` : type);

/** Rows move as jobs start and end, so a click only chooses a job, and the question names it. */
function useCancel() {
  const [chosen, choose] = useState<TaskState>();
  const close = (): void => choose(undefined);
  return {
    button: (task: TaskState) => task.status === "running" && <button onClick={() => choose(task)}>Cancel job</button>,
    question: chosen && (
      <Confirm
        title={`Cancel the ${typeOf(chosen)} of ${chosen.dataSource === null ? "all datasources" : quoted(chosen.dataSource)}?`}
        action="Cancel this job"
        onConfirm={() => cancelJob(chosen.id, chosen.createdAt).then(close)}
        onClose={close}
      >
        <p>
          It started at {formatMoment(chosen.createdAt)}, and has the id <code>{chosen.id}</code>.
        </p>
      </Confirm>
    ),
  };
}

function JobDetail({ run }: { run: string }) {
  const [, createdAt, id = ""] = /^(?:(\d{13}) )?(.*)$/s.exec(run)!;
  const { data: task, error } = useJob(id, createdAt);
  const cancel = useCancel();
  return (
    <section class="card">
      <div class="toolbar">
        <a href={linkTo("jobs")}>Jobs</a> /<h1>{id}</h1>
        {task && <Status {...task} />}
        {task && cancel.button(task)}
      </div>
      <Problem message={error ?? task?.error} />
      {task?.node !== undefined && <p class="note">{task.node === null ? "In the queue" : `On node ${task.node}`}</p>}
      {task && (
        <Figures
          figures={[
            ["Type", typeOf(task)],
            ["Datasource", task.dataSource ?? "all"],
            ["Time", durationOf(task), `from ${formatMoment(task.createdAt)}`],
            ["Work", workDone(task) || "none"],
          ]}
        />
      )}
      <Report report={task?.report} />
      {!!task?.report && (
        <details>
          <summary>The report as JSON</summary>
          <pre tabIndex={0}>{JSON.stringify(task.report, null, 2)}</pre>
        </details>
      )}
      {cancel.question}
    </section>
  );
}

function JobList() {
  const { data: tasks, error } = usePolled<TaskState[]>("thaw/v1/tasks", {
    everyMs: (all) => (all.some(({ status }) => status === "running") ? 1000 : 3000),
  });
  const cancel = useCancel();
  if (tasks?.length === 0)
    return <Empty title="No job has run here">Ingestion, compaction and other maintenance will be listed here.</Empty>;
  return (
    <section class="card">
      <h1>Jobs</h1>
      <Problem message={error} />
      <Table
        label="Jobs"
        rows={tasks ?? []}
        keyOf={linkToRun}
        columns={[
          { title: "Started", cell: (task) => <a href={linkToRun(task)}>{formatMoment(task.createdAt)}</a> },
          { title: "Status", cell: (task) => <Status {...task} /> },
          { title: "Type", cell: typeOf },
          { title: "Datasource", cell: ({ dataSource }) => dataSource ?? "all" },
          {
            title: "Id",
            cell: ({ id }) => <code title={id}>{id.replace(/(?<=_[\da-f]{8})-[\da-f-]{27}$/, "…")}</code>,
          },
          { title: "Time", kind: "number", cell: durationOf },
          {
            title: "Work",
            kind: "wide",
            cell: (task) => (task.error ? <span class="error">{task.error}</span> : workDone(task)),
          },
          { title: "", cell: cancel.button },
        ]}
      />
      {cancel.question}
    </section>
  );
}

export const JobsPage = ({ run }: { run: string | null }) => (run === null ? <JobList /> : <JobDetail run={run} />);
