// Drop, compact and undo. Each shows its dry run, and goes ahead only if that has something to do.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { segmentsText } from "../../cli/tasks/reports.ts";
import type { Commit } from "../../maintenance/history.ts";
import type { MaintenanceReport, MaintenanceType } from "../../maintenance/index.ts";
import { postJson } from "../api.ts";
import { quoted } from "../format.ts";
import { usePreview } from "../hooks.ts";
import { JobDialog, submitTask } from "../jobs/job.tsx";
import { Field, Problem, Select, TextInput } from "../widgets.tsx";

export const useDryRun = <T extends MaintenanceType>(task: { type: T }, version: unknown = "") =>
  usePreview(JSON.stringify([task, version]), (signal) =>
    postJson<MaintenanceReport<T>>("console/dry-run", task, signal),
  );

type Verdict = { text: string; isPossible: boolean };

type Props<T extends MaintenanceType> = {
  title: string;
  action: string;
  task: { type: T; [field: string]: unknown };
  judge: (report: MaintenanceReport<T>) => Verdict;
  onClose: () => void;
  children?: ComponentChildren;
};

function MaintenanceDialog<T extends MaintenanceType>({ task, judge, children, ...dialog }: Props<T>) {
  const { data, error } = useDryRun(task);
  const verdict = data && judge(data);
  return (
    <JobDialog {...dialog} submit={verdict?.isPossible ? () => submitTask(task) : undefined}>
      {children}
      {error ? <Problem message={error} /> : <p role="status">{verdict?.text ?? "Working out what this would do…"}</p>}
    </JobDialog>
  );
}

type OfDataSource = { dataSource: string; onClose: () => void };

const IntervalField = (props: { value: string; onChange: (value: string) => void }) => (
  <Field label="Only this interval">
    <TextInput {...props} placeholder="All time; or such as 2025-01-06/P1D" />
  </Field>
);

export function DropDialog({ dataSource, onClose }: OfDataSource) {
  const [interval, setInterval] = useState("");
  const part = interval.trim() || undefined;
  return (
    <MaintenanceDialog
      title={`Drop ${part ?? "all"} of ${quoted(dataSource)}?`}
      action="Drop"
      task={{ type: "drop", dataSource, interval: part }}
      judge={(report) => ({
        isPossible: report.segments > 0,
        text: `This drops ${segmentsText(report)}. The history can undo it, until a vacuum erases the segments.`,
      })}
      onClose={onClose}
    >
      <IntervalField value={interval} onChange={setInterval} />
    </MaintenanceDialog>
  );
}

const GRANULARITIES = ["", "hour", "day", "month", "year"].map((name): [string, string] => [
  name,
  name || "As they are",
]);

export function CompactDialog({ dataSource, onClose }: OfDataSource) {
  const [interval, setInterval] = useState("");
  const [granularity, setGranularity] = useState("");
  return (
    <MaintenanceDialog
      title={`Compact ${quoted(dataSource)}?`}
      action="Compact"
      task={{
        type: "compact",
        dataSource,
        interval: interval.trim() || undefined,
        segmentGranularity: granularity || undefined,
      }}
      judge={({ removed }) => ({
        isPossible: removed.segments > 0,
        text: removed.segments > 0 ? `This rewrites ${segmentsText(removed)}.` : "There is nothing to compact.",
      })}
      onClose={onClose}
    >
      <IntervalField value={interval} onChange={setInterval} />
      <Field label="Time chunks">
        <Select value={granularity} onChange={setGranularity} options={GRANULARITIES} />
      </Field>
    </MaintenanceDialog>
  );
}

function judgeUndo({ commits: [undo] }: MaintenanceReport<"restore">): Verdict {
  const { conflict, shows, hides } = undo!;
  if (conflict !== null) return { isPossible: false, text: conflict };
  const effects = [
    shows.segments > 0 && `brings back ${segmentsText(shows)}`,
    hides?.segments && `hides ${segmentsText(hides)}`,
  ];
  return { isPossible: true, text: `This ${effects.filter(Boolean).join(", and ")}.` };
}

export const UndoDialog = ({
  commit: { commit, kind, dataSource },
  onClose,
}: {
  commit: Commit;
  onClose: () => void;
}) => (
  <MaintenanceDialog
    title={`Undo commit ${commit}, the ${kind} in ${quoted(dataSource!)}?`}
    action="Undo"
    task={{ type: "restore", dataSource, commit }}
    judge={judgeUndo}
    onClose={onClose}
  />
);
