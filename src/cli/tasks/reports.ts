// Formats task reports as text.
import type { SegmentSummary } from "../../catalog/segments.ts";
import { counted, formatBytes } from "../../core/amounts.ts";
import type { TaskIngestReport } from "../../jobs/ingest-work.ts";
import type { Commit } from "../../maintenance/history.ts";
import type { MaintenanceReport, MaintenanceType } from "../../maintenance/index.ts";
import { tableLines } from "../terminal.ts";

const INTERVALS_SHOWN = 3;

/** Turns the names of a task's fields into those of flags. */
type Reword = (text: string) => string;

const quoted = (name: string): string => JSON.stringify(name);

export function intervalsText(intervals: readonly string[]): string {
  const shown = intervals.slice(0, INTERVALS_SHOWN).map((interval) => interval.replaceAll("T00:00:00.000Z", ""));
  const more = intervals.length - shown.length;
  return shown.join(", ") + (more > 0 ? ` and ${counted(more, "more interval")}` : "");
}

type Stored = { rows: number; segments: number; segmentsCut?: number; bytes: number; intervals: string[] };

const storedText = ({ rows, segments, segmentsCut, bytes, intervals }: Stored): string =>
  segments === 0
    ? "no rows"
    : `${counted(rows, "row")} (${segmentsCut ? "part of " : ""}${counted(segments, "segment")}, ${formatBytes(bytes)}) in ${intervalsText(intervals)}`;

export const segmentsText = (summary: SegmentSummary): string =>
  (summary.segmentsCut > 0 && !summary.isExact ? "at most " : "") + storedText(summary);

const objectsText = ({ objects, bytes }: { objects: number; bytes: number }, kind: string): string =>
  `${counted(objects, `${kind} object`)} (${formatBytes(bytes)})`;

const ifAny = (count: number | null, line: string): string[] => (count ? [line] : []);

const undoLines = (version: number | null): string[] => ifAny(version, `To undo it: thaw restore --commit ${version}`);

const columnLines = (columns: readonly { name: string; type: string; sqlType?: string }[]): string[] =>
  tableLines(
    [{ name: "column" }, { name: "type" }],
    columns.map(({ name, type, sqlType }) => [name, sqlType ?? type]),
  );

const HISTORY_COLUMNS = ["commit", "time", "kind", "datasource", "rows added", "rows removed", "intervals", "id"];

function historyRow(entry: Commit): string[] {
  const { commit, time, kind, undoes, dataSource, rowsAdded, rowsRemoved, isExact, intervals, id } = entry;
  const rows = [rowsAdded, rowsRemoved].map((count) =>
    count === null ? "erased" : count === 0 ? "" : `${isExact ? "" : "at most "}${count}`,
  );
  const action = undoes === null ? kind : `${kind} of ${undoes}`;
  return [
    String(commit),
    time.replace(/\.\d+/, ""),
    action,
    dataSource ?? "",
    ...rows,
    intervalsText(intervals),
    id ?? "",
  ];
}

const kindText = (kind: string): string => `${kind.startsWith("a") ? "an" : "a"} ${kind}`;

function importLines({ dryRun, dataSources, rules, lookups, notes, problems }: MaintenanceReport<"import">): string[] {
  const verb = dryRun ? "Would import" : "Imported";
  return [
    ...(dataSources.length === 0 ? ["Druid has no used segments."] : []),
    ...dataSources.flatMap(({ dataSource, segments, unchanged, rows, bytesRead, bytesWritten, replaced }) => [
      segments === 0
        ? `There is nothing new in ${quoted(dataSource)}.`
        : `${verb} into ${quoted(dataSource)}: ${counted(rows, "row")} from ${counted(segments, "segment")}, ` +
          `${formatBytes(bytesRead)} in Druid and ${formatBytes(bytesWritten)} here.`,
      ...ifAny(unchanged, `  It already has ${counted(unchanged, "segment")}.`),
      ...ifAny(
        replaced.length,
        `  ${dryRun ? "Would hide" : "Hid"} what Druid has replaced or dropped in ${intervalsText(replaced)}.`,
      ),
    ]),
    ...ifAny(rules.length, `${verb} the rules of ${rules.map(quoted).join(", ")}.`),
    ...ifAny(lookups.length, `${verb} the lookups ${lookups.map(quoted).join(", ")}.`),
    ...notes,
    ...problems.map((problem) => `Cannot read ${problem}`),
  ];
}

const MAINTENANCE: { [T in MaintenanceType]: (report: MaintenanceReport<T>) => string[] } = {
  compact: ({ dryRun, dataSource, removed, added }) =>
    removed.segments === 0
      ? [`There is nothing to compact in ${quoted(dataSource)}.`]
      : [
          `${dryRun ? "Would compact" : "Compacted"} in ${quoted(dataSource)}: ${segmentsText(removed)}.`,
          ...(added ? [`In their place: ${storedText(added)}.`] : []),
        ],
  delete: ({ dryRun, dataSource, rowsDeleted, removed, version }) => [
    `${dryRun ? "Would delete" : "Deleted"} ${counted(rowsDeleted, "row")} from ${quoted(dataSource)}` +
      (rowsDeleted > 0 ? `, in ${counted(removed.segments, "segment")}.` : "."),
    ...undoLines(version),
  ],
  drop: (report) => [
    `${report.dryRun ? "Would drop" : "Dropped"} from ${quoted(report.dataSource)}: ${segmentsText(report)}.`,
    ...undoLines(report.version),
  ],
  history: ({ commits }) =>
    commits.length === 0
      ? ["There are no commits."]
      : tableLines(
          HISTORY_COLUMNS.map((name) => ({ name })),
          commits.map(historyRow),
        ),
  restore: ({ dryRun, commits, version }) =>
    commits.length === 0
      ? ["There is no drop or replace to undo."]
      : commits.flatMap(({ commit, kind, dataSource, shows, hides, conflict }) => [
          `${conflict ? "Cannot undo" : dryRun ? "Can undo" : "Undid"} commit ${commit}, ${kindText(kind)} in ${quoted(dataSource)}:`,
          ...(conflict === null && shows.segments === 0
            ? []
            : [`  ${conflict ?? `${dryRun ? "would bring" : "brought"} back ${segmentsText(shows)}`}`]),
          ...(hides?.segments
            ? [
                `  ${dryRun ? "would hide" : "hid"} ${segmentsText(hides)}`,
                ...undoLines(kind === "delete" ? null : version),
              ]
            : []),
        ]),
  vacuum: ({ dryRun, gracePeriod, unused, orphaned, withinGrace, olderThanLog, partlyHidden, abandonedUploads }) => [
    `${dryRun ? "Would erase" : "Erased"} ${objectsText(unused, "unused")} and ${objectsText(orphaned, "orphaned")}.`,
    ...ifAny(
      abandonedUploads,
      `${dryRun ? "Would end" : "Ended"} ${counted(abandonedUploads ?? 0, "abandoned upload")}.`,
    ),
    ...ifAny(withinGrace.objects, `The grace period of ${gracePeriod} spares ${objectsText(withinGrace, "other")}.`),
    ...ifAny(olderThanLog.objects, `Only --force erases ${objectsText(olderThanLog, "orphaned")} older than the log.`),
    ...ifAny(
      partlyHidden.objects,
      `Hidden rows remain in ${objectsText(partlyHidden, "partly visible")}. To erase them, run thaw compact and vacuum again.`,
    ),
  ],
  verify({ dryRun, logEntries, segments, bytes }) {
    const checked = `${counted(logEntries, "commit")} and ${counted(segments, "segment")} (${formatBytes(bytes)})`;
    return [dryRun ? `Would check ${checked}.` : `Checked ${checked}, and found no damage.`];
  },
  import: importLines,
  kill: ({ dryRun, segments, bytes }) => [
    `${dryRun ? "Would erase" : "Erased"} ${objectsText({ objects: segments, bytes }, "unused")}.`,
  ],
  attach: (report) => [
    ...(report.segments > 0 ? [...columnLines(report.columns), ""] : []),
    `${report.dryRun ? "Would attach" : "Attached"} to ${quoted(report.dataSource)}: ${segmentsText(report)}.`,
    ...ifAny(report.hidden, `Left out ${counted(report.hidden, "file")} that their store does not show.`),
    ...ifAny(report.alreadyAttached, `It already has ${counted(report.alreadyAttached, "other file")}.`),
  ],
};

function schemaLines({ schema, rows, notes = [] }: TaskIngestReport, reword: Reword): string[] {
  if (!schema || rows === 0) return [];
  const { format, timeColumn, timeFormat, columns } = schema;
  const time = timeColumn === null ? "no time column" : `__time from ${quoted(timeColumn)} (${timeFormat})`;
  return [`Read as ${format}, with ${time}.`, ...notes.map(reword), "", ...columnLines(columns), ""];
}

const replacementLines = ({ replaced, dryRun, version }: TaskIngestReport): string[] =>
  replaced?.segments
    ? [`${dryRun ? "Would replace" : "Replaced"} ${segmentsText(replaced)}.`, ...undoLines(version)]
    : [];

function ingestLines(report: TaskIngestReport, reword: Reword): string[] {
  const { dataSource, rows, rowsStored, rowsFilteredOut, rowsOutsideIntervals, rowsUnparseable } = report;
  if (report.duplicate)
    return [`Added nothing: commit ${report.version} already loaded this input into ${quoted(dataSource)}.`];
  const stored = storedText({ ...report, bytes: report.bytesWritten });
  return [
    ...schemaLines(report, reword),
    `${report.dryRun ? "Would ingest" : "Ingested"} into ${quoted(dataSource)}: ${stored}.`,
    ...replacementLines(report),
    ...ifAny(rows - rowsStored, `Rollup made ${counted(rowsStored, "row")} of them.`),
    ...ifAny(rowsFilteredOut, `The filter left out ${counted(rowsFilteredOut, "row")}.`),
    ...ifAny(rowsOutsideIntervals, `Left out ${counted(rowsOutsideIntervals, "row")} outside the task's intervals.`),
    ...ifAny(report.skippedFields.length, `Left out the nested fields ${report.skippedFields.map(quoted).join(", ")}.`),
    ...report.specialValues.flatMap(({ column, nulls, notFinite }) => [
      ...ifAny(nulls, `In ${quoted(column)}, read ${counted(nulls, "value")} such as NA as null.`),
      ...ifAny(notFinite, `In ${quoted(column)}, read ${counted(notFinite, "value")} as infinite or NaN.`),
    ]),
    ...ifAny(rowsUnparseable, `Left out ${counted(rowsUnparseable, "bad row")}:`),
    ...report.badRows.map(({ input, line, reason }) => `  ${input}, line ${line}: ${reword(reason)}`),
  ];
}

const maintenanceLines = <T extends MaintenanceType>(type: T, report: MaintenanceReport<T>): string[] =>
  MAINTENANCE[type](report);

export function reportLines(report: object, reword: Reword = (text) => text): string[] {
  if ("recovered" in report && "version" in report)
    return [
      `Published in commit ${String(report.version)}. The rest of the report was lost with the node that ran it.`,
    ];
  if (!("type" in report)) return ingestLines(report as TaskIngestReport, reword);
  return maintenanceLines((report as MaintenanceReport).type, report as MaintenanceReport);
}
