// Starting a job, and following it to its end.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { reportLines } from "../../cli/tasks/reports.ts";
import { counted, formatBytes } from "../../core/amounts.ts";
import type { TaskState } from "../../jobs/task.ts";
import { postJson, request, withParameters } from "../api.ts";
import { Confirm, Dialog } from "../dialog.tsx";
import { linkTo, type Loaded, usePolled } from "../hooks.ts";
import { Problem, Status } from "../widgets.tsx";

type Counters = { rows?: number; bytesRead?: number; done?: number; total?: number; waitingFor?: string | null };

export function workDone({ stats, report, status }: TaskState): string {
  const { rows, bytesRead, done, total, waitingFor } = (stats ?? report ?? {}) as Counters;
  if (waitingFor && status === "running") return `Waiting for ${waitingFor}`;
  if (rows !== undefined) return counted(rows, "row") + (bytesRead ? `, ${formatBytes(bytesRead)} read` : "");
  return total ? `${done} of ${total}` : "";
}

/** An id may be used again, so a run is named by its start too. */
export const linkToRun = ({ id, createdAt }: TaskState): string => linkTo("jobs", `${createdAt} ${id}`);

/** Without `createdAt`, the latest run. */
export const useJob = (id: string, createdAt?: string): Loaded<TaskState> =>
  usePolled<TaskState>(withParameters(`thaw/v1/tasks/${encodeURIComponent(id)}`, createdAt ? { createdAt } : {}), {
    everyMs: ({ status }) => (status === "running" ? 400 : undefined),
  });

/** With `createdAt`, only that run. */
export const cancelJob = (id: string, createdAt?: number): Promise<Response> =>
  request(withParameters(`druid/indexer/v1/task/${encodeURIComponent(id)}/shutdown`, createdAt ? { createdAt } : {}), {
    method: "POST",
  });

export const submitTask = async (task: object): Promise<string> =>
  (await postJson<{ task: string }>("druid/indexer/v1/task", task)).task;

/** A report in the command's words. */
export const Report = ({ report }: { report: unknown }) =>
  report ? <pre tabIndex={0}>{reportLines(report).join("\n")}</pre> : null;

function JobOutcome({ id }: { id: string }) {
  const { data: task, error } = useJob(id);
  return (
    <>
      {task && (
        <div class="toolbar">
          <Status {...task} />
          {task.status === "running" && <span class="note">{workDone(task)}</span>}
          <a href={linkToRun(task)}>See the job</a>
        </div>
      )}
      <Problem message={error ?? task?.error} />
      <Report report={task?.report} />
    </>
  );
}

type Props = {
  title: string;
  action: string;
  /** Gives the job's id. Undefined while there is nothing to do. */
  submit: (() => Promise<string>) | undefined;
  onClose: () => void;
  children: ComponentChildren;
};

/** Asks first, and then shows the job until it is closed. The job goes on regardless. */
export function JobDialog({ submit, ...props }: Props) {
  const [id, setId] = useState<string>();
  if (id === undefined) return <Confirm {...props} onConfirm={submit && (() => submit().then(setId))} />;
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <JobOutcome id={id} />
      <div class="toolbar">
        <button class="end" onClick={props.onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
