// Sends a file, and follows its job to the end.
import { useEffect, useState } from "preact/hooks";
import { formatBytes } from "../../core/amounts.ts";
import { messageOf } from "../../core/errors.ts";
import { upload, withParameters } from "../api.ts";
import { linkTo } from "../hooks.ts";
import { cancelJob, Report, useJob, workDone } from "../jobs/job.tsx";
import { randomName } from "../sql/run.ts";
import { Progress } from "../widgets.tsx";
import type { Options } from "./options.tsx";

type LoadingProps = { file: File; parameters: Options; onFailure: (message: string) => void; onDone: () => void };

const CANCELED = "The load was canceled, and nothing was loaded.";

const Bar = ({ share, text, onCancel }: { share: number | undefined; text: string; onCancel: () => void }) => (
  <div class="toolbar loading">
    <Progress share={share} />
    <span role="status">{text}</span>
    <button onClick={onCancel}>Cancel</button>
  </div>
);

function Job({ id, onFailure, onDone }: Pick<LoadingProps, "onFailure" | "onDone"> & { id: string }) {
  const { data: task, error } = useJob(id);
  useEffect(
    () => (task?.error ? onFailure(task.status === "canceled" ? CANCELED : task.error) : undefined),
    [task?.error],
  );
  if (task?.status !== "succeeded") {
    const text = error ?? (task ? `${task.progress < 1 ? "Reading" : "Writing segments"}: ${workDone(task)}` : "");
    return (
      <Bar
        share={task && task.progress < 1 ? task.progress : undefined}
        text={text}
        onCancel={() => void cancelJob(id).catch(() => {})}
      />
    );
  }
  return (
    <>
      <Report report={task.report} />
      <div class="toolbar">
        <a class="button primary" href={linkTo("datasources", task.dataSource!)}>
          See {task.dataSource}
        </a>
        <button onClick={onDone}>Load another file</button>
      </div>
    </>
  );
}

/** The daemon takes the file as fast as it can parse it, so the upload's progress is the job's. */
export function Loading({ file, parameters, ...ending }: LoadingProps) {
  const [share, setShare] = useState(0);
  const [isSent, setSent] = useState(false);
  const [{ id, stopper }] = useState(() => ({ id: `load_${randomName()}`, stopper: new AbortController() }));
  useEffect(() => {
    const warn = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", warn);
    upload(withParameters("thaw/v1/ingest", { ...parameters, id }), file, stopper.signal, setShare)
      .finally(() => removeEventListener("beforeunload", warn))
      .then(
        () => setSent(true),
        (error) => stopper.signal.aborted || ending.onFailure(messageOf(error)),
      );
    return () => stopper.abort();
  }, []);
  /** Breaking off the upload is not enough: a job that waits its turn would still find the whole file in the socket. */
  async function cancel(): Promise<void> {
    const isKnown = await cancelJob(id).then(
      () => true,
      () => false,
    );
    stopper.abort();
    if (isKnown) setSent(true);
    else ending.onFailure("The upload was broken off. If the daemon had the whole file by then, Jobs will list it.");
  }
  if (isSent) return <Job id={id} {...ending} />;
  return (
    <Bar
      share={share}
      text={`Sent ${formatBytes(share * file.size)} of ${formatBytes(file.size)}`}
      onCancel={() => void cancel()}
    />
  );
}
